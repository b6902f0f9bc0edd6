"""The multivariate normal density."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError


@dataclass(frozen=True, eq=False)
class Normal:
    mean: Array
    cov: Array

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.cov)

    @cached_property
    def _whiten(self) -> Array:
        return np.linalg.inv(self._factor).T

    @cached_property
    def _log_peak(self) -> float:
        return -float(np.log(np.diag(self._factor) * math.sqrt(2 * math.pi)).sum())

    def log_pdf(self, points: ArrayLike) -> Array:
        white = (np.asarray(points) - self.mean).dot(self._whiten)
        return np.asarray(self._log_peak - 0.5 * np.vecdot(white, white))

    def from_standard(self, scores: Array) -> Array:
        """The points (n, d) that have these independent standard normal scores."""
        return np.asarray(self.mean + scores @ self._factor.T)


def covariance_factor(covariance: Array, size: int, source: object) -> Array:
    """The lower factor of a covariance that is fit for `size` measurements."""
    if covariance.shape != (size, size):
        raise InputError(
            f"{source}: {size} measurements need a {size} x {size} covariance, "
            f"but it is {' x '.join(map(str, covariance.shape))}."
        )
    scale = np.sqrt(np.abs(np.diag(covariance)))
    if not (np.abs(covariance - covariance.T) <= 1e-3 * np.outer(scale, scale)).all():
        raise InputError(f"{source}: the covariance is not symmetric, or not finite.")
    try:
        return np.linalg.cholesky((covariance + covariance.T) / 2)
    except np.linalg.LinAlgError:
        raise InputError(f"{source}: the covariance is not positive definite.") from None
