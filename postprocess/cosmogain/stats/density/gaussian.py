"""The multivariate normal density."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.stats.density.distribution import (
    Distribution,
    Seed,
    sobol,
    unbounded,
)


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """N(mean, cov)."""

    mean: Array
    cov: Array

    @cached_property
    def bounds(self) -> Array:
        return unbounded(len(self.mean))

    @cached_property
    def _factor(self) -> Array:
        """The covariance's Cholesky factor."""
        return np.linalg.cholesky(self.cov)

    @cached_property
    def _whiten(self) -> Array:
        """The matrix that gives rows of offsets a unit covariance."""
        return np.linalg.inv(self._factor).T

    @cached_property
    def _log_peak(self) -> float:
        """ln p at the mean."""
        return -float(np.log(np.diag(self._factor) * math.sqrt(2 * math.pi)).sum())

    def log_pdf(self, points: ArrayLike) -> Array:
        white = (np.asarray(points) - self.mean).dot(self._whiten)
        return np.asarray(self._log_peak - 0.5 * np.vecdot(white, white))

    def sample(self, n: int, rng: Seed = None) -> Array:
        return self.from_standard(np.random.default_rng(rng).standard_normal((n, len(self.mean))))

    def quasi_sample(self, n: int, rng: Seed = None) -> Array:
        from scipy.special import ndtri

        return self.from_standard(ndtri(sobol(n, len(self.mean), rng)))

    def marginal(self, columns: Sequence[int]) -> "Normal":
        return Normal(self.mean[list(columns)], self.cov[np.ix_(columns, columns)])

    def from_standard(self, scores: Array) -> Array:
        """The points (n, d) that have these independent standard normal scores."""
        return np.asarray(self.mean + scores @ self._factor.T)
