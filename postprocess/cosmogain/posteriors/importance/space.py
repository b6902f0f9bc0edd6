"""A prior in the coordinates in which it is sampled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr

from cosmogain.common.arrays import Array
from cosmogain.posteriors.stored import StoredPosterior
from cosmogain.stats.density.gaussian import Normal


class Space:
    """The stored posterior's parameters as they are, then each other one's normal score in its own prior.

    Scores have no bounds, and one that the data say nothing about stays exactly Gaussian.
    """

    def __init__(self, stored: StoredPosterior | None, priors: Mapping[str, Any]) -> None:
        """`priors` has a scipy distribution for every sampled parameter, in the model's order."""
        self._stored = stored
        shared = stored.names if stored else ()
        self.own = {name: prior for name, prior in priors.items() if name not in shared}
        self._split = len(shared)
        self.names = (*shared, *self.own)
        self._order = [self.names.index(name) for name in priors]
        self._scores = Normal(np.zeros(len(self.own)), np.eye(len(self.own)))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Quasi-random draws of the prior, in these coordinates."""
        # Each part has its own stream, so that a nuisance parameter leaves the cosmologies as they were.
        first, second = rng.spawn(2)
        parts = [self._stored.density.quasi_sample(count, first)] if self._stored else []
        if self.own:
            scores = self._scores.quasi_sample(count, second)
            # Two Sobol sequences in step are far from independent.
            parts.append(second.permutation(scores) if parts else scores)
        return np.hstack(parts)

    def log_pdf(self, points: Array) -> Array:
        """The prior's log-density in these coordinates."""
        total = self._scores.log_pdf(points[:, self._split :])
        return total + self._stored.density.log_pdf(points[:, : self._split]) if self._stored else total

    def to_params(self, points: Array) -> Array:
        """The points as values of the parameters, in the model's order."""
        params = points.copy()
        for column, prior in enumerate(self.own.values(), self._split):
            params[:, column] = prior.ppf(ndtr(np.clip(points[:, column], -8, 8)))
        return params[:, self._order]
