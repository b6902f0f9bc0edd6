"""The densities that a study draws from."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.stats import Density
from cosmogain.stats.normal import Normal

_BROAD_SHARE = 0.25


class _Samplable(Protocol):
    def sample(self, n: int, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True, eq=False)
class Guarded:
    """A fitted density, with a broad Gaussian for the tails that the fit did not see and may have cut off."""

    fitted: Density
    broad: Normal

    def log_pdf(self, points: Array) -> Array:
        fitted = math.log(1 - _BROAD_SHARE) + self.fitted.log_pdf(points)
        return np.asarray(np.logaddexp(fitted, math.log(_BROAD_SHARE) + self.broad.log_pdf(points)))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        broad = int(_BROAD_SHARE * n)
        return np.vstack([self.fitted.sample(n - broad, rng), draw(self.broad, broad, rng)])


Proposal = Normal | Guarded


def draw(density: Normal | _Samplable, count: int, rng: np.random.Generator) -> Array:
    """A Gaussian is drawn with a scrambled Sobol sequence, whose averages converge much faster."""
    if not isinstance(density, Normal):
        return density.sample(count, rng)
    unit = qmc.Sobol(density.mean.size, rng=rng).random(count)
    return density.from_standard(ndtri(unit + 2.0**-31))
