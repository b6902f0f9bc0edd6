"""Importance-weighted draws of one target, and what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from cosmogain.common.arrays import Array
from cosmogain.models.evaluator import Evaluated
from cosmogain.stats.density.distribution import Distribution

# Every stage is drawn as this many independent sets, whose scatter gives the Monte Carlo error.
REPLICATES = 16


@dataclass(frozen=True, eq=False)
class Stage:
    """New points to evaluate. `proposal` is None for the prior itself."""

    proposal: Distribution | None
    log_discount: float
    """How much less all earlier stages count from now on."""
    beta: float
    """The inverse temperature: the proposal was aimed at prior × likelihood^beta."""
    points: Array
    params: Array
    log_prior: Array
    log_mixture: Array
    """ln Σ (discounted draws × density) over all stages so far, at the points of all of them."""


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    """The draws of all stages, weighted as one sample of their mixture (Veach & Guibas 1995)."""

    stages: tuple[Stage, ...]
    evaluated: Evaluated

    @cached_property
    def points(self) -> Array:
        return np.concatenate([stage.points for stage in self.stages])

    @cached_property
    def params(self) -> Array:
        return np.concatenate([stage.params for stage in self.stages])

    @cached_property
    def replicate(self) -> Array:
        """The independent set that each draw belongs to."""
        return np.concatenate(
            [np.arange(REPLICATES).repeat(len(s.points) // REPLICATES) for s in self.stages]
        )

    @cached_property
    def log_prior_weight(self) -> Array:
        """ln (prior / mixture). The weights sum to the share of the prior that cuts and theory leave."""
        shares = zip(self.stages, log_shares(self.stages), strict=True)
        log_prior = np.concatenate([stage.log_prior + share for stage, share in shares])
        # A flow can throw a point so far that no density reaches it.
        log_mixture = np.where(np.isfinite(log_prior), self.stages[-1].log_mixture, 0.0)
        return np.asarray(log_prior + self.evaluated.log_cuts - log_mixture)

    def log_weight(self, beta: float = 1.0) -> Array:
        """ln (prior × likelihood^beta / mixture). At beta = 1 the weights sum to the evidence."""
        log_like = self.evaluated.log_like
        tempered = beta * np.nan_to_num(log_like, neginf=0.0)
        return np.where(log_like > -np.inf, self.log_prior_weight + tempered, -np.inf)

    def effective_size(self, beta: float = 1.0) -> float:
        """Kish's effective sample size, (Σw)² / Σw²."""
        weights = normalised(self.log_weight(beta))
        return 1 / float(weights @ weights) if weights.any() else 0.0


def log_shares(stages: Sequence[Stage]) -> list[float]:
    """How much each stage counts, after the discounts of all later ones."""
    return [sum(later.log_discount for later in stages[index + 1 :]) for index in range(len(stages))]


def normalised(log_weights: Array) -> Array:
    """Weights that sum to one, or zeros if there are none."""
    if log_weights.max() == -np.inf:
        return np.zeros_like(log_weights)
    return np.asarray(np.exp(log_weights - logsumexp(log_weights)))
