"""A prior that is flat in CosmoMC's θ, for a run that samples H0."""

import math
from functools import lru_cache

from cosmogain.theory.background import Background, W0Wa
from cosmogain.theory.background.acoustic import cosmomc_theta
from cosmogain.theory.background.neutrinos import STANDARD_NNU, shared_neutrinos

_STEP = 1e-4  # km/s/Mpc


@lru_cache(maxsize=4)
def theta(
    H0: float,
    ombh2: float,
    omch2: float,
    omk: float,
    w: float,
    wa: float,
    mnu: float,
    nnu: float = STANDARD_NNU,
) -> float:
    """100 θ_MC, or NaN for a universe with no big bang."""
    background = Background(H0 / 100, ombh2, omch2, omk, W0Wa(w, wa), shared_neutrinos(mnu, 1, nnu))
    return 100 * float(cosmomc_theta(background)) if background.has_big_bang() else math.nan


def theta_slope(H0: float, *rest: float) -> float:
    """|∂(100 θ_MC) / ∂H0|, for the arguments of `theta`."""
    return abs(theta(H0 + _STEP, *rest) - theta(H0, *rest)) / _STEP


def log_flat_in_theta(thetas: tuple[float, float], hubbles: tuple[float, float], *cosmology: float) -> float:
    """ln of a prior that is uniform over `thetas`, over one that is uniform over `hubbles`."""
    (low, high), slope = thetas, theta_slope(*cosmology)
    if not (low < theta(*cosmology) < high and slope > 0):
        return -math.inf
    return math.log(slope * (hubbles[1] - hubbles[0]) / (high - low))
