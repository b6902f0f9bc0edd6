"""The goodness of a best fit, with the effective degrees of freedom."""

import math
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats import thresholds
from cosmogain.stats.tension.significance import log_chi2_tail, sigma_from_log_p


@dataclass(frozen=True)
class Goodness:
    """The χ² of some data at the best fit, its expected value `dof`, and the chance of a larger one."""

    chi2: float
    points: int | None = None
    dof: float | None = None
    p_value: float | None = None
    n_sigma: float | None = None
    reason: str | None = None
    """Why there is no `p_value`."""


def fit_factor(jacobian: Array, prior_cov: Array) -> Array:
    """S with S Sᵀ = (JᵀJ + C⁻¹)⁻¹, for the whitened data's slopes J and the prior's covariance C."""
    root = np.linalg.cholesky(prior_cov)
    upper = np.linalg.qr(np.vstack([jacobian @ root, np.eye(len(root))]), mode="r")
    return np.asarray(root @ np.linalg.inv(upper))


def goodness(chi2: float, points: int, jacobian: Array, factor: Array) -> Goodness:
    """Q_MAP of Raveri & Hu 2019, for all the data or for a part of them.

    The residuals at the best fit have the covariance 1 − H, with H = J S Sᵀ Jᵀ. So χ² is a sum of χ²₁ that
    are weighted by its eigenvalues, and its mean is `points` − tr H. For all the data, tr H is the effective
    number of parameters.

    Args:
        chi2: That of these data at the best fit.
        points: How many measurements they are.
        jacobian: Their rows of J.
        factor: The `fit_factor` of all the data.
    """
    leverages = np.linalg.svd(jacobian @ factor, compute_uv=False)[:points].clip(max=1) ** 2
    weights = 1 - np.pad(leverages, (0, points - leverages.size))
    if (dof := float(weights.sum())) < thresholds.LEAST_DEGREES_OF_FREEDOM:
        return Goodness(chi2, points, dof, reason="The parameters can fit any values of these data.")
    log_p = log_chi2_tail(weights, chi2)
    return Goodness(chi2, points, dof, math.exp(log_p), sigma_from_log_p(log_p))


def square_root(curvature: Array) -> Array:
    """J with JᵀJ = `curvature`, less any negative part. It stands in for the slopes of whitened data."""
    scale = np.sqrt(np.abs(np.diag(curvature))).clip(1e-150)
    sizes, axes = np.linalg.eigh(curvature / np.outer(scale, scale))
    return np.asarray((axes * np.sqrt(sizes.clip(0))).T * scale)
