"""ln(posterior / prior) by logistic regression between their samples.

The ratio is the update's likelihood, which is smooth even where the two densities share sharp edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.linalg import gram, solve, whitener
from cosmogain.stats.polynomials import monomials, terms
from cosmogain.stats.samples.convergence import mean_error
from cosmogain.stats.samples.folds import fold_labels
from cosmogain.stats.samples.weighted import Samples

# (degree, in how many of the directions that changed most); each model also holds those before it.
_MODELS = ((0, 1), (1, None), (2, 10), (3, 2), (4, 2), (3, 3), (4, 3), (3, 5))
QUADRATIC = 2
# Far from the posterior the ratio need only stay small, and high powers would not let it.
_REACH = 8.0
_SEARCH_PENALTY = 4.0


@dataclass(frozen=True, eq=False)
class PooledSamples:
    """The rows of the prior followed by those of the posterior."""

    prior: Samples
    posterior: Samples
    old: Array
    """How many independent draws of the prior each row is worth."""
    new: Array
    shared: float = 0.0
    """The `shared_weight` of the two sets."""

    @classmethod
    def of(cls, prior: Samples, posterior: Samples, old_size: float, new_size: float) -> "PooledSamples":
        """The two sets, which are worth these numbers of independent draws."""
        old = np.r_[prior.weights * old_size, np.zeros(len(posterior))]
        new = np.r_[np.zeros(len(prior)), posterior.weights * new_size]
        return cls(prior, posterior, old, new)

    @cached_property
    def log_odds(self) -> float:
        """ln of the posterior's independent draws over the prior's."""
        return float(np.log(self.new.sum() / self.old.sum()))

    @cached_property
    def average(self) -> Array:
        """The weights of a mean over the posterior."""
        return np.asarray(self.new / self.new.sum())

    def loss(self, log_ratio: Array) -> float:
        """Minus the log-likelihood of telling which set each row came from."""
        logit = log_ratio + self.log_odds
        soft = np.log1p(np.exp(-np.minimum(np.abs(logit), 40)))
        return float(self.old @ (soft + np.maximum(logit, 0)) + self.new @ (soft - np.minimum(logit, 0)))

    def residuals(self, log_ratio: Array) -> tuple[Array, Array]:
        """Minus the derivative of each row's loss, and its second derivative.

        The latter adds up to the number of independent draws in the overlap.
        """
        chance = 1 / (1 + np.exp(-np.clip(log_ratio + self.log_odds, -40, 40)))
        expected = (self.old + self.new) * chance
        return self.new - expected, expected * (1 - chance)

    def error(self, influence: Array) -> float:
        """The standard error of the sum of the two sets' weighted means of `influence`."""
        n = len(self.prior)
        return float(
            np.hypot(mean_error(self.prior, influence[:n]), mean_error(self.posterior, influence[n:]))
        )

    def halves(self) -> list["PooledSamples"]:
        """Two independent halves. Alternate rows would not do: a Sobol sequence's lie in different places."""
        first = np.concatenate(
            [
                fold_labels(samples, 2) == 0 if samples.lengths is None else np.cumsum(samples.weights) < 0.5
                for samples in (self.prior, self.posterior)
            ]
        )
        if self.shared:
            # A row that both sets have must fall in the same half of each, so its own digits decide.
            column = np.r_[self.prior.values[:, 0], self.posterior.values[:, 0]]
            first = (1e4 * column / np.ptp(column)) % 1 < 0.5
        return [
            PooledSamples(self.prior, self.posterior, self.old * rows, self.new * rows)
            for rows in (first, ~first)
        ]


@dataclass(frozen=True, eq=False)
class DensityRatio:
    """ln ratio = offset + coefficients · features, at the rows of a pool."""

    pool: PooledSamples
    offset: Array
    features: Array
    coefficients: Array

    @cached_property
    def values(self) -> Array:
        """ln ratio at each row."""
        return np.asarray(self.offset + self.coefficients @ self.features)

    @cached_property
    def loss(self) -> float:
        """The logistic loss of this model."""
        return self.pool.loss(self.values)

    @property
    def mean(self) -> float:
        """The relative entropy, if the ratio is right."""
        return float(self.pool.average @ self.values)

    def sensitivities(self) -> tuple[Array, Array]:
        """The influence of each row on `mean`, and the derivative of `mean` by each row's offset."""
        pool = self.pool
        residuals, curvature = pool.residuals(self.values)
        leverage = solve(gram(self.features, curvature), self.features @ pool.average) @ self.features
        weights = np.r_[pool.prior.weights, pool.posterior.weights]
        influence = leverage * residuals / np.maximum(weights, 1e-300) + np.where(
            pool.new > 0, self.values, 0
        )
        return influence, pool.average - leverage * curvature

    def overfit(self) -> float:
        """The bias of `mean`, which is twice as large for half of the rows (Quenouille)."""
        halves = [
            fit_ratio(half, self.offset, self.features, self.coefficients) for half in self.pool.halves()
        ]
        return float(np.mean([half.mean for half in halves])) - self.mean


def polynomial_features(prior: Samples, posterior: Samples) -> tuple[Array, list[int]]:
    """Monomials (k, rows) of the pooled rows, and how many of them each model uses."""
    whiten = whitener(posterior.cov)
    variances, axes = np.linalg.eigh(whiten @ prior.cov @ whiten.T)
    to_axes = axes.T @ whiten
    shifts = to_axes @ (prior.mean - posterior.mean)
    order = np.argsort(-(np.log(variances) + (1 + shifts**2) / variances))
    y = to_axes[order] @ (np.vstack([prior.values, posterior.values]) - posterior.mean).T
    features: dict[tuple[int, ...], Array] = {}
    sizes = []
    for degree, most in _MODELS:
        variables = y[:most] if degree <= 2 else np.clip(y[:most], -_REACH, _REACH)
        for term, values in zip(terms(len(variables), degree), monomials(variables, degree), strict=True):
            features.setdefault(term, values)
        sizes.append(len(features))
    return np.array(list(features.values())), sizes


def fit_ratio(pool: PooledSamples, offset: Array, features: Array, start: Array) -> DensityRatio:
    """Logistic regression on the features (k, rows), by Newton's method from `start` padded with zeros."""
    ratio = DensityRatio(pool, offset, features, np.r_[start, np.zeros(len(features) - len(start))])
    for _ in range(30 if len(features) else 0):
        residuals, curvature = pool.residuals(ratio.values)
        slope = features @ residuals
        step = solve(gram(features, curvature), slope)
        trials = (DensityRatio(pool, offset, features, ratio.coefficients + step / 2**k) for k in range(12))
        if (better := next((trial for trial in trials if trial.loss < ratio.loss), None)) is None:
            break
        ratio = better
        if step @ slope < 0.5:
            break
    return ratio


def extended(ratio: DensityRatio, features: Array, sizes: Sequence[int]) -> DensityRatio:
    """The ratio with more of the features, for as long as a score test finds that they pay."""
    while larger := [size for size in sizes if size > len(ratio.features)]:
        residuals, curvature = ratio.pool.residuals(ratio.values)
        slope, information = features @ residuals, gram(features, curvature)
        penalties = np.array(larger) - len(ratio.features) + _SEARCH_PENALTY
        improvements = (
            np.array([solve(information[:k, :k], slope[:k]) @ slope[:k] / 2 for k in larger]) - penalties
        )
        best = improvements.argmax()
        if improvements[best] < 0:
            break
        trial = fit_ratio(ratio.pool, ratio.offset, features[: larger[best]], ratio.coefficients)
        if trial.loss > ratio.loss - penalties[best]:
            break
        ratio = trial
    return ratio
