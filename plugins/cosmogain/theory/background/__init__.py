"""The homogeneous universe: expansion rate, distances and the sound horizon.

Densities are physical (ω = Ω h²), lengths are in Mpc, and H is in units of 100 km/s/Mpc.
"""

from cosmogain.theory.background.dark_energy import LAMBDA, DarkEnergy, W0Wa
from cosmogain.theory.background.expansion import Background
from cosmogain.theory.background.neutrinos import Neutrinos
from cosmogain.theory.background.quadrature import TODAY, Redshifts, redshifts

__all__ = ["LAMBDA", "TODAY", "Background", "DarkEnergy", "Neutrinos", "Redshifts", "W0Wa", "redshifts"]
