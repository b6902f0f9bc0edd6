"""Tail probabilities of weighted sums of χ², and their Gaussian equivalents."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError

_TRIALS = 1 / (1 + np.exp(-np.arange(-36, 36, 0.2)))
_STEP = 0.04
_NODES = np.arange(0, 64, _STEP)
# A hyperbola that leans towards the side where e^(−sx) decays.
_CONTOUR = 0.25 * (np.cosh(_NODES) - 1) + 1j * np.sinh(_NODES)
_TANGENT = 0.25 * np.sinh(_NODES) + 1j * np.cosh(_NODES)


@dataclass(frozen=True)
class Significance:
    """A tail probability that allows for sampling noise, and its two-sided Gaussian equivalent."""

    p_value: float
    n_sigma: float
    n_sigma_err: float
    """The total: how far the answer from endless chains may lie from `n_sigma`."""
    n_sigma_sys_err: float
    """The part of it that longer chains would not remove."""

    @classmethod
    def from_log_p(cls, log_p: float, error: float, systematic: float = 0.0) -> "Significance":
        """The significance of ln p, with a sampling and a systematic error in σ."""
        return cls(math.exp(log_p), sigma_from_log_p(log_p), math.hypot(error, systematic), systematic)

    def with_systematic(self, error: float) -> Self:
        """The same, with one more systematic error."""
        total, systematic = math.hypot(self.n_sigma_err, error), math.hypot(self.n_sigma_sys_err, error)
        return replace(self, n_sigma_err=total, n_sigma_sys_err=systematic)


def log_chi2_tail(weights: ArrayLike, x: float, *, dof: float = 1.0, noise: float = 0.0) -> float:
    """ln Pr(Σ λᵢ χ²ᵢ + ε ≥ x), for weights λᵢ of either sign.

    Each χ²ᵢ has `dof` degrees of freedom, and ε is Gaussian with the standard deviation `noise`.
    The tail is ∫ e^(K(s) − sx) ds / (2πi s), with K = −½ dof Σ ln(1 − 2λᵢs) + ½ (noise s)². Along a hyperbola
    through the saddle point nothing cancels and the trapezoidal rule converges geometrically, so for x ≥ 0
    the relative error is below 1e-10 however small the tail is.
    """
    lam = np.asarray(weights, dtype=float).ravel()
    if not (np.isfinite(lam).all() and math.isfinite(x)):
        raise InputError(f"A χ² tail needs finite weights and a finite threshold, got {lam} and {x}.")
    if x <= 0 and (lam >= 0).all() and not noise:
        return 0.0
    if x < 0:
        rest = -math.expm1(log_chi2_tail(-lam, -x, dof=dof, noise=noise))
        return math.log(rest) if rest > 0 else -math.inf
    if (lam <= 0).all() and not noise:
        return -math.inf
    # In these units the saddle point and no branch point lie below s = 1.
    unit = max(2 * lam.max(), noise**2 / (2 * (x + noise - dof * lam[lam < 0].sum())) if noise else 0.0)
    x, lam, spread = x / unit, 2 * lam / unit, (noise / unit) ** 2
    cumulants = spread * _TRIALS**2 - dof * np.log1p(-np.outer(_TRIALS, lam)).sum(axis=1)
    exponent = cumulants / 2 - _TRIALS * x - np.log(_TRIALS)
    saddle = _TRIALS[exponent.argmin()]
    if spread:  # a Gaussian's saddle can be narrower than the grid's step
        for _ in range(3):
            slopes = lam / (1 - lam * saddle)
            gradient = dof * slopes.sum() / 2 + spread * saddle - x - 1 / saddle
            step = gradient / (dof * slopes @ slopes / 2 + spread + saddle**-2)
            saddle = np.clip(saddle - step, saddle / 2, (1 + saddle) / 2)
    peak = (spread * saddle**2 - dof * np.log1p(-saddle * lam).sum()) / 2 - saddle * x - math.log(saddle)
    slopes = lam / (1 - lam * saddle)
    width = (dof * slopes @ slopes / 2 + spread + saddle**-2) ** -0.5
    # Beyond this the integrand has fallen by e^(−40).
    drift = x - spread * saddle
    fall = drift * width * _CONTOUR.real - spread * width**2 * (_CONTOUR**2).real / 2
    count = np.count_nonzero(fall < 40 + dof * len(lam))
    step = width * _CONTOUR[:count]
    log_ratio = (spread * step**2 - dof * np.log(1 - np.outer(step, slopes)).sum(axis=1)) / 2 - step * drift
    integrand = (np.exp(log_ratio) / (1 + step / saddle) * width * _TANGENT[:count]).imag
    integral = _STEP * (integrand.sum() - integrand[0] / 2) / np.pi
    return min(0.0, float(peak + np.log(integral)))


def log_mean(log_p: ArrayLike, weights: ArrayLike = 1.0) -> float:
    """ln of the weighted mean of probabilities given by their logarithms."""
    values, shares = np.broadcast_arrays(np.asarray(log_p, dtype=float), weights)
    return min(0.0, float(np.logaddexp.reduce(values + np.log(shares / shares.sum()))))


def chi2_tail(weights: ArrayLike, x: float) -> float:
    """Pr(Σ λᵢ zᵢ² ≥ `x`) for standard normal zᵢ and `weights` λᵢ of either sign. See `log_chi2_tail`."""
    return math.exp(log_chi2_tail(weights, x))


def sigma_from_log_p(log_p: float) -> float:
    """`sigma_from_p` for probabilities too small for a float."""
    if log_p > -700:  # scipy is slow to import
        return abs(NormalDist().inv_cdf(math.exp(log_p) / 2))
    from scipy.special import ndtri_exp

    return abs(float(ndtri_exp(log_p - math.log(2))))


def sigma_from_p(p: float) -> float:
    """Φ⁻¹(1 − p / 2): the Gaussian deviation with this two-sided tail probability. 0.0455 is 2σ."""
    if not 0 <= p <= 1:
        raise InputError(f"A probability lies between 0 and 1, got {p}.")
    return sigma_from_log_p(math.log(p)) if p else math.inf


def sigma_error(n_sigma: float, p_error: float) -> float:
    """The error in σ that follows, to first order, from an error in the two-sided tail probability."""
    return p_error * math.sqrt(math.pi / 2) * math.exp(n_sigma**2 / 2)
