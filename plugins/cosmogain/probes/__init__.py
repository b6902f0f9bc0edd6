"""cobaya likelihoods."""

from cosmogain.common.points import PointLabels
from cosmogain.probes.bao import BAO
from cosmogain.probes.base import Batched
from cosmogain.probes.cmb.ground_based import ACTDR6, SPT3G
from cosmogain.probes.cmb.lensing import CMBLensing
from cosmogain.probes.cmb.planck2015 import Planck2015Lite
from cosmogain.probes.cmb.planck2015_lensing import PlanckLensing
from cosmogain.probes.cmb.planck2018 import Planck2018
from cosmogain.probes.cmb.wmap9 import WMAP9
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe
from cosmogain.probes.h0 import H0, SH0ES
from cosmogain.probes.posterior import Posterior
from cosmogain.probes.rsd import RSD
from cosmogain.probes.shear.likelihoods import CFHTLenS, Shear
from cosmogain.probes.shear.published import DESY3, KiDS1000, KiDSLegacy
from cosmogain.probes.shear.survey import LSST, Euclid, ShearSurvey
from cosmogain.probes.supernovae.likelihoods import (
    JLA,
    SNLS,
    DESDovekie,
    PantheonPlus,
    PantheonPlusSH0ES,
    Union3,
)
from cosmogain.probes.table.likelihood import Table
from cosmogain.probes.wigglez import WiggleZ

__all__ = [
    "ACTDR6",
    "BAO",
    "DESY3",
    "H0",
    "JLA",
    "LSST",
    "RSD",
    "SH0ES",
    "SNLS",
    "SPT3G",
    "WMAP9",
    "Batched",
    "CFHTLenS",
    "CMBLensing",
    "DESDovekie",
    "Euclid",
    "GaussianData",
    "GaussianProbe",
    "KiDS1000",
    "KiDSLegacy",
    "PantheonPlus",
    "PantheonPlusSH0ES",
    "Planck2015Lite",
    "Planck2018",
    "PlanckLensing",
    "PointLabels",
    "Posterior",
    "Shear",
    "ShearSurvey",
    "Table",
    "Union3",
    "WiggleZ",
]
