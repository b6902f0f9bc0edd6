"""The density that a study draws from where a Gaussian will not do."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.stats.density.distribution import Distribution, Seed
from cosmogain.stats.density.gaussian import Normal

_BROAD_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class DefensiveMixture(Distribution):
    """A fitted density, with a broad Gaussian for the tails that the fit did not see and may have cut off."""

    fitted: Distribution
    broad: Normal

    @property
    def bounds(self) -> Array:
        return self.broad.bounds

    def log_pdf(self, points: ArrayLike) -> Array:
        fitted = math.log(1 - _BROAD_SHARE) + self.fitted.log_pdf(points)
        return np.asarray(np.logaddexp(fitted, math.log(_BROAD_SHARE) + self.broad.log_pdf(points)))

    def sample(self, n: int, rng: Seed = None) -> Array:
        broad, rng = int(_BROAD_SHARE * n), np.random.default_rng(rng)
        return np.vstack([self.fitted.sample(n - broad, rng), self.broad.quasi_sample(broad, rng)])
