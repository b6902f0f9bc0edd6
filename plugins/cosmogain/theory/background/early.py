"""Derived parameters of the early universe that inputs written for camb often list."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import constants
from scipy.optimize import brentq

from cosmogain.common.errors import InputError
from cosmogain.theory.background.expansion import Background
from cosmogain.theory.background.neutrinos import CRITICAL_DENSITY, STANDARD_NNU
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE, Redshifts

_EARLIEST = 50.0  # CAMB's limit on the redshift of reionisation
_STEP = 0.1
_MIDPOINTS = Redshifts(np.arange(_STEP / 2, _EARLIEST + 5, _STEP))
# σ_T c / H times the number density today, of hydrogen atoms that make up ω = 1.
_OPACITY = constants.value("Thomson cross section") * CRITICAL_DENSITY / 1.673575e-27
_OPACITY *= HUBBLE_DISTANCE * 1e6 * constants.parsec


def abundance(background: Background, params: Mapping[str, Any], name: str) -> float:
    """`Y_He`, `Y_p` or `DH`, from CAMB's table of nucleosynthesis."""
    from camb import bbn

    try:
        predictor = bbn.get_predictor(params.get("bbn_predictor"))
    except OSError:
        raise InputError(f"extra_args: CAMB has no bbn_predictor {params['bbn_predictor']!r}.") from None
    return float(getattr(predictor, name)(background.ombh2, background.neutrinos.nnu - STANDARD_NNU))


def reionisation_redshift(background: Background, params: Mapping[str, float]) -> float:
    """The redshift at which reionisation gives τ = ∫ σ_T n_e c dz / (1 + z) H, or NaN if none does.

    As in CAMB (Lewis 2008, PRD 78, 023002), the ionised fraction is a tanh in (1 + z)^1.5 of width 0.5 in z,
    and helium loses its second electron at z = 3.5.
    """
    if "tau" not in params:
        raise InputError("To compute the redshift of reionisation, `params` must give tau.")
    z, y_he = _MIDPOINTS.z, abundance(background, params, "Y_He")
    helium = y_he / (3.9715 * (1 - y_he))
    weights = (
        _OPACITY * _STEP / 2 * background.ombh2 * (1 - y_he) * (1 + z) ** 2 / background.hubble(_MIDPOINTS)
    )
    wanted = (params["tau"] - helium * weights.dot(1 + np.tanh((3.5 - z) / 0.4))) / (1 + helium)

    def excess(middle: float) -> float:
        steps = ((1 + middle) ** 1.5 - (1 + z) ** 1.5) / (0.75 * math.sqrt(1 + middle))
        return float(weights.dot(1 + np.tanh(steps)) - wanted)

    return float(brentq(excess, 0, _EARLIEST, xtol=1e-6)) if excess(0) < 0 < excess(_EARLIEST) else math.nan
