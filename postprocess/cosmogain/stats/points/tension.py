"""The tension of a linear Gaussian likelihood of x with other data whose posterior is x ~ N(0, 1)."""

import math

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats import thresholds
from cosmogain.stats.points.linearisation import Quadratic
from cosmogain.stats.points.pulls import Subset
from cosmogain.stats.tension.significance import log_chi2_tail
from cosmogain.stats.tension.suspiciousness import null_weights

_LEAST_GAIN = 1e-8


def surprise_log_p(likelihood: Quadratic, compared: Array) -> float | None:
    """ln p of the surprise (Seehars et al. 2014), or None if the likelihood adds nothing.

    It is measured along the orthonormal rows of `compared`. The mean moves by Δ, and if the data agree
    |Δ|² is a sum of χ² variables weighted by the eigenvalues of 1 − Σ, with Σ the joint covariance.
    """
    covariance = np.linalg.inv(np.eye(len(likelihood.slope)) + likelihood.precision)
    shift = compared @ covariance @ likelihood.slope
    weights = 1 - np.linalg.eigvalsh(compared @ covariance @ compared.T)
    weights = weights[weights > _LEAST_GAIN]
    return log_chi2_tail(weights, float(shift @ shift)) if weights.size else None


def suspiciousness_log_p(likelihood: Quadratic, prior: Quadratic) -> float | None:
    """ln p of the suspiciousness under a Gaussian `prior`, or None if no direction is shared.

    For Gaussians, −2 ln S is the loss in χ² at the peaks on joining the data, less its mean.
    """
    unit = np.eye(len(prior.slope))
    other = Quadratic(unit - prior.precision, -prior.slope)
    weights = null_weights([_root(other.precision), _root(likelihood.precision)], prior.precision)
    if weights.max() < thresholds.LEAST_SHARED_WEIGHT:
        return None
    both = other.times(likelihood)
    loss = likelihood.log_at(likelihood.times(prior).peak) - both.log_at(both.times(prior).peak)
    return log_chi2_tail(weights, 2 * loss)


def _root(precision: Array) -> Array:
    """R, with RᵀR the precision."""
    values, vectors = np.linalg.eigh(precision)
    return np.asarray(vectors.T * np.sqrt(np.maximum(values, 0))[:, None])


def group_log_p(whole: Subset, rest: Subset) -> float:
    """ln of the chance of a group's χ², given the other data and the rest of the points."""
    dof = whole.dof - rest.dof
    return log_chi2_tail([1.0], whole.chi2 - rest.chi2, dof=dof) if dof else 0.0


def of_several(log_p: float, tries: int) -> float:
    """ln [1 − (1 − p)^tries], Šidák's correction. For correlated Gaussian tests it errs on the safe side."""
    if log_p < -30 or log_p == 0:
        return min(0.0, log_p + math.log(tries))
    return math.log(-math.expm1(tries * math.log(-math.expm1(log_p))))
