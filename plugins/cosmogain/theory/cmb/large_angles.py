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

from cosmogain.common.arrays import (
    Array,
    Scalars,
    clip,
    column,
    entries,
    functions,
    interpolate,
)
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
MOMENTS = [f"{limit}_{order}" for limit in ("decay", "clustering") for order in range(4)]
POWERS = [f"{pair}_{order}" for pair in ("decay²", "cross", "clustering²") for order in range(4)]
_INTEGRALS = MOMENTS + POWERS


def variables(background: Background, path: LineOfSight, tau: Scalars) -> dict[str, Scalars]:
    """The integrals on which the addition depends, beside the variables of recombination."""
    depths, maths = _OPACITY * path.steps, functions(background.h)
    ionised = interpolate(tau / background.ombh2, depths.cumsum(axis=-1) - depths / 2, path.comoving)
    # The quadrupole that is scattered at reionisation has the scale of the horizon then.
    horizon = (path.source - ionised) / background.transverse(clip(ionised, 100.0, math.inf))
    return {
        "scattered": maths.expm1(tau) / 0.1,
        "horizon": maths.tanh(maths.log(horizon / 0.45) / 1.2) / 0.6,
        **dict(zip(_INTEGRALS, entries(_sachs_wolfe(path, maths.exp(tau))), strict=True)),
    }


def _sachs_wolfe(path: LineOfSight, undamped: Scalars) -> Array:
    """Moments in distance of the rate of decay of the potential, and of its square."""
    inside = (path.growth / PATH.a)[..., :_LATE]
    outside = path.hubble[..., :_LATE] * (1 / path.hubble).dot(_TO_OUTSIDE.T)
    levels = np.array([inside, outside - inside, path.comoving[..., :_LATE]])
    steps = levels[..., 1:] - levels[..., :-1]
    (decay, clustering), width = column(undamped) * steps[:2], steps[2] / column(path.source)
    middle = levels[2, ..., 1:] * column(2 / path.source) - width
    shapes = np.array([middle**0, middle, square := middle * middle, square * middle])
    rate = decay / width
    terms = np.array([decay, clustering, decay * rate, clustering * rate, clustering * clustering / width])
    moments: Array = 3 * np.vecdot(terms[:, None], shapes)
    return moments.reshape(len(_INTEGRALS), *width.shape[:-1]).T


def tilt(ns: Scalars) -> Array:
    """How n_s scales the addition at each of `MULTIPOLES`, to a first approximation."""
    return np.asarray(np.exp(column(ns - 1) * _LN_WAVENUMBER))


def addition(given: Mapping[str, Scalars], ns: Scalars) -> Array:
    """D_ℓ [TT TE EE, `MULTIPOLES`] in μK² for A_s e^(−2τ) = 1. A batch's axis comes second."""
    fitted = regression("large_angles")(given)
    return np.asarray(fitted.reshape(*fitted.shape[:-1], 3, -1).swapaxes(0, -2) * tilt(ns))
