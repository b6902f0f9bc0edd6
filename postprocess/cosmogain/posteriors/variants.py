"""Other posteriors that a built-in one could as well have been. Their spread is its systematic error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from cosmogain.common.arrays import Array


@dataclass(frozen=True)
class Variant:
    """A reweighting in one `parameter`, by one of the last three fields. `what` names it in a note."""

    what: str
    parameter: str
    bounds: Sequence[float] | None = None
    """Other limits of the prior."""
    slope: float = 0.0
    """An error of ln L, for each unit of the parameter."""
    moments: Sequence[float] | None = None
    """A mean and standard deviation, reached by the reweighting of least relative entropy."""

    def log_weight(self, at: Array, draws: Array, weights: Array) -> Array:
        """ln of the variant's density over the posterior's, `at` values of the parameter.

        `draws` are the parameter's values in the posterior, and `weights` sum to 1.
        """
        values = np.concatenate([at, draws])
        log_weight = self.slope * values
        if self.bounds:
            log_weight = np.where((values > self.bounds[0]) & (values < self.bounds[1]), 0.0, -np.inf)
        if self.moments:
            from scipy.optimize import minimize

            scores = (values - self.moments[0]) / self.moments[1]
            terms = np.column_stack([scores, scores**2 - 1])
            best = minimize(lambda tilt: logsumexp(terms[len(at) :] @ tilt, b=weights), np.zeros(2))
            log_weight = terms @ best.x
        return np.asarray(log_weight[: len(at)] - logsumexp(log_weight[len(at) :], b=weights))
