"""Tail probabilities of weighted sums of χ², and their Gaussian equivalents."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError

_SADDLE_GRID = np.arange(-36, 36, 0.2)
_STEP = 0.04
_NODES = np.arange(0, 64, _STEP)
# How far the contour leans towards the side where e^(−sx) decays.
_LEAN = 0.25


def log_chi2_tail(weights: ArrayLike, x: float) -> float:
    """ln Pr(Σ λᵢ zᵢ² ≥ x) for standard normal zᵢ and weights λᵢ of either sign.

    The tail is ∫ e^(K(s) − sx) ds / (2πi s), with K = −½ Σ ln(1 − 2λᵢs). Along a hyperbola through the
    saddle point nothing cancels and the trapezoidal rule converges geometrically, so for x ≥ 0 the
    relative error is below 1e-10 however small the tail is.
    """
    lam = np.asarray(weights, dtype=float).ravel()
    if not (np.isfinite(lam).all() and math.isfinite(x)):
        raise InputError(f"A χ² tail needs finite weights and a finite threshold, got {lam} and {x}.")
    if x <= 0 and (lam >= 0).all():
        return 0.0
    if x < 0:
        rest = -math.expm1(log_chi2_tail(-lam, -x))
        return math.log(rest) if rest > 0 else -math.inf
    if (lam <= 0).all():
        return -math.inf
    # In these units the first branch point is at s = 1.
    x, lam = x / (2 * lam.max()), lam / lam.max()
    trial = 1 / (1 + np.exp(-_SADDLE_GRID))
    exponent = -0.5 * np.log1p(-np.outer(trial, lam)).sum(axis=1) - trial * x - np.log(trial)
    saddle = trial[exponent.argmin()]
    slopes = lam / (1 - lam * saddle)
    width = (0.5 * slopes @ slopes + saddle**-2) ** -0.5
    # Beyond this the integrand has fallen by e^(−40).
    t = _NODES[_LEAN * width * x * (np.cosh(_NODES) - 1) < 40 + len(lam)]
    step = width * (_LEAN * (np.cosh(t) - 1) + 1j * np.sinh(t))
    tangent = width * (_LEAN * np.sinh(t) + 1j * np.cosh(t))
    log_ratio = -0.5 * np.log(1 - np.outer(step, slopes)).sum(axis=1) - step * x
    integrand = (np.exp(log_ratio) / (1 + step / saddle) * tangent).imag
    integral = _STEP * (integrand.sum() - integrand[0] / 2) / np.pi
    return min(0.0, float(exponent.min() + np.log(integral)))


def chi2_tail(weights: ArrayLike, x: float) -> float:
    """Pr(Σ λᵢ zᵢ² ≥ x) for standard normal zᵢ and weights λᵢ of either sign."""
    return math.exp(log_chi2_tail(weights, x))


def sigma_from_log_p(log_p: float) -> float:
    """`sigma_from_p` for probabilities too small for a float."""
    if log_p > -700:  # scipy is slow to import
        return abs(NormalDist().inv_cdf(math.exp(log_p) / 2))
    from scipy.special import ndtri_exp

    return abs(float(ndtri_exp(log_p - math.log(2))))


def sigma_from_p(p: float) -> float:
    """The Gaussian deviation with this two-sided tail probability: 0.0455 is 2σ."""
    if not 0 <= p <= 1:
        raise InputError(f"A probability lies between 0 and 1, got {p}.")
    return sigma_from_log_p(math.log(p)) if p else math.inf
