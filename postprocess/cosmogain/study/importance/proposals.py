"""The densities that a study draws from."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.stats import Density
from cosmogain.stats.density.conditional_gaussian import ConditionalGaussian
from cosmogain.stats.density.gaussian import Normal

_BROAD_SHARE = 0.25


class _Samplable(Protocol):
    def sample(self, n: int, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True, eq=False)
class DefensiveMixture:
    """A fitted density, with a broad Gaussian for the tails that the fit did not see and may have cut off."""

    fitted: Density
    broad: Normal

    def log_pdf(self, points: Array) -> Array:
        fitted = math.log(1 - _BROAD_SHARE) + self.fitted.log_pdf(points)
        return np.asarray(np.logaddexp(fitted, math.log(_BROAD_SHARE) + self.broad.log_pdf(points)))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        broad = int(_BROAD_SHARE * n)
        return np.vstack([self.fitted.sample(n - broad, rng), draw(self.broad, broad, rng)])


Proposal = Normal | DefensiveMixture


def draw(density: Normal | _Samplable, count: int, rng: np.random.Generator) -> Array:
    """Where it can be, a density is drawn with a scrambled Sobol sequence, whose averages converge faster."""
    if isinstance(density, Normal):
        return density.from_standard(ndtri(_sobol(density.mean.size, count, rng)))
    if isinstance(density, ConditionalGaussian):
        tried, points = count, np.empty(0)
        while len(points) < count:
            tried *= 2
            unit = _sobol(len(density.names), tried, rng)
            points = density.from_standard(unit[:, 0], ndtri(unit[:, 1:]))
            points = points[density.contains(points)]
        return points[:count]
    return density.sample(count, rng)


def _sobol(dim: int, count: int, rng: np.random.Generator) -> Array:
    return np.asarray(qmc.Sobol(dim, rng=rng).random(count) + 2.0**-31)
