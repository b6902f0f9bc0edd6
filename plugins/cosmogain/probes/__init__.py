"""cobaya likelihoods."""

from cosmogain.probes.bao import BAO
from cosmogain.probes.h0 import H0
from cosmogain.probes.posterior import Posterior
from cosmogain.probes.shear import CFHTLenS
from cosmogain.probes.supernovae import JLA, SNLS

__all__ = ["BAO", "H0", "JLA", "SNLS", "CFHTLenS", "Posterior"]
