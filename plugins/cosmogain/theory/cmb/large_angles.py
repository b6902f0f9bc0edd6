"""What late times add below ℓ = 170: the integrated Sachs-Wolfe effect, reionisation and curvature.

The addition is a regression on integrals along the line of sight, so it needs no form for w(a). The ISW
effect is linear in the decay of the potential, and its power is quadratic. Dark energy with the speed of
light clusters only outside the horizon, so the potential lies between two limits: D / a, and that which
conserves the comoving curvature, Φ ∝ 1 − (H / a) ∫ da / H (Bertschinger 2006).
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array
from cosmogain.theory.background import Background
from cosmogain.theory.cmb.line_of_sight import PATH, ROOT_A, LineOfSight
from cosmogain.theory.cmb.regression import regression

# The multipoles that are fitted. The addition has faded away by the last.
MULTIPOLES = np.r_[2:30, 30:60:5, 60:171:10]
_LN_WAVENUMBER = np.log((MULTIPOLES + 0.5) / 12_000 / 0.05)  # of the modes that they see, over the pivot
_LATE = int(PATH.z.searchsorted(25))
# dτ / dχ for ω_b = 1, with hydrogen and helium ionised: helium twice below z = 3.5.
_OPACITY = 1.74e-5 * (1.08 + 0.04 * (1 + np.tanh((3.5 - PATH.z) / 0.4))) / PATH.a**2
# From 1 / H to −(5 / 3a) ∫ da / H, which times H is the potential outside the horizon, less a constant.
_ANTIDERIVATIVE = CubicSpline(ROOT_A[::-1], np.diag(2 * ROOT_A)[::-1]).antiderivative()
_TO_OUTSIDE = (-5 / 3 / PATH.a[:, None] * _ANTIDERIVATIVE(ROOT_A))[:_LATE]
_ORDERS = np.arange(4)[:, None]
MOMENTS = [f"{limit}_{order}" for limit in ("decay", "clustering") for order in range(4)]
POWERS = [f"{pair}_{order}" for pair in ("decay²", "cross", "clustering²") for order in range(4)]


def variables(background: Background, path: LineOfSight, tau: float) -> dict[str, float]:
    """The integrals on which the addition depends, beside the variables of recombination."""
    depths = _OPACITY * path.steps
    ionised = float(np.interp(tau / background.ombh2, depths.cumsum() - depths / 2, path.comoving))
    # The quadrupole that is scattered at reionisation has the scale of the horizon then.
    horizon = (path.source - ionised) / background.transverse(max(ionised, 100.0))
    return {
        "scattered": math.expm1(tau) / 0.1,
        "horizon": math.tanh(math.log(horizon / 0.45) / 1.2) / 0.6,
        **dict(zip(MOMENTS + POWERS, _sachs_wolfe(path, math.exp(tau)), strict=True)),
    }


def _sachs_wolfe(path: LineOfSight, undamped: float) -> list[float]:
    """Moments in distance of the rate of decay of the potential, and of its square."""
    inside = (path.growth / PATH.a)[:_LATE]
    outside = path.hubble[:_LATE] * _TO_OUTSIDE.dot(1 / path.hubble)
    changes = undamped * np.diff([inside, outside - inside])
    distance = path.comoving[:_LATE] / path.source
    width = distance[1:] - distance[:-1]
    shapes = (2 * distance[1:] - width) ** _ORDERS * 3
    decay, clustering = changes
    squares = np.array([decay * decay, decay * clustering, clustering * clustering]) / width
    moments: list[float] = np.concatenate([changes, squares]).dot(shapes.T).ravel().tolist()
    return moments


def tilt(ns: float) -> Array:
    """How n_s scales the addition at each of `MULTIPOLES`, to a first approximation."""
    return np.asarray(np.exp((ns - 1) * _LN_WAVENUMBER))


def addition(given: Mapping[str, float], ns: float) -> Array:
    """D_ℓ [TT TE EE, `MULTIPOLES`] in μK² for A_s e^(−2τ) = 1."""
    return regression("large_angles")(given).reshape(3, -1) * tilt(ns)
