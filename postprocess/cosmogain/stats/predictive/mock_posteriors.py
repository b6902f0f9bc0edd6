"""The relative entropy of many mock data sets at once, by importance sampling.

The draw that a mock was made from is an exact sample of its posterior. With it among the samples, the
estimate of ⟨ln L⟩ is unbiased and that of ln Z is too high; without it, ln Z is too low by as much, to first
order (the two bounds of Foster et al. 2020). So D uses their midpoint, and their gap shows any failure.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.linalg import chunks
from cosmogain.stats.predictive.prior_predictive import Predictive

_CELLS = 400_000


class Divergences(NamedTuple):
    """The relative entropy of each mock, with the diagnostics of its importance sampling."""

    nats: Array
    gap: Array
    """Between the two estimates of ln Z: about 1 / `size` if the samples cover the posterior."""
    size: Array
    """The effective number of samples."""
    variance: Array
    """Of `nats`, by the delta method for independent draws."""
    excess: Array
    """ln L at the truth less ⟨ln L⟩, whose mean is zero if L is right. It is zero where that is certain."""
    spreads: Array
    """The posterior variances (mocks, q) of the prior's `quantities`."""

    @classmethod
    def join(cls, parts: Iterable["Divergences"]) -> "Divergences":
        """The mocks of all parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def replaced(self, rows: Array, new: "Divergences") -> "Divergences":
        """A copy with new results for these mocks."""
        found = Divergences(*map(np.copy, self))
        for column, values in zip(found, new, strict=True):
            column[rows] = values
        return found


def posterior_weights(log_like: Array, log_ratio: Array | float) -> tuple[Array, Array]:
    """The normalised weights (mocks, n) of draws with this ln (prior / proposal), and each mock's ln Z."""
    logs = np.fmin(np.fmax(log_like + log_ratio, -1e30), 1e30)
    peak = logs.max(axis=1)
    weights = np.exp(logs - peak[:, None])
    total = weights.sum(axis=1)
    return weights / total[:, None], peak + np.log(total / logs.shape[1])


def from_own_draws(log_like: Array, log_ratio: Array | float, quantities: Array, mock: bool) -> Divergences:
    """Each data set's D from draws (mocks, n) of its own, of which a `mock`'s first is its truth."""
    log_like, count = np.fmax(log_like, -1e30), log_like.shape[1]
    weights, log_evidence = posterior_weights(log_like, log_ratio)
    gap = evidence_gap(weights[:, 0], 1 / count) * mock
    mean_log_like, size = np.vecdot(weights, log_like), 1 / np.vecdot(weights, weights)
    # A fitted edge of the prior can leave out a whole posterior. That rests on nothing, and its mock is lost.
    is_empty = ~(log_like + log_ratio > -1e30).any(axis=1)
    gap, size = np.where(is_empty, evidence_gap(np.ones(1), 0.0), gap), np.where(is_empty, 1.0, size)
    log_evidence = np.where(is_empty, mean_log_like, log_evidence)
    influence = weights * (log_like - mean_log_like[:, None] - 1) + 1 / count
    quantities = np.where(weights[..., None] > 0, quantities, 0)
    spreads = (weights[:, None] @ (quantities - weights[:, None] @ quantities) ** 2)[:, 0]
    return Divergences(
        mean_log_like - log_evidence + gap / 2,
        gap,
        size,
        np.vecdot(influence, influence),
        log_like[:, 0] - mean_log_like,
        _unbiased(spreads, size),
    )


def _unbiased(variances: Array, size: Array) -> Array:
    """Variances (mocks, q) with Bessel's correction for so many effective samples."""
    return np.asarray(np.maximum(variances, 0) / (1 - 1 / np.maximum(size, 2))[:, None])


def reweighted(source: Predictive, data: Array, truths: Array | None) -> Divergences:
    """Each data set's D, from the prior's draws. `truths` are those that made them."""
    y, log_prior, powers = source.y, source.log_weights, np.hstack([source.quantities, source.quantities**2])
    moments = np.zeros((len(data), powers.shape[1]))
    # ln(prior × L) = data · y − y²/2 + ln prior, in single precision, a block of mocks at a time.
    draws = np.vstack([y.T, log_prior - (y**2).sum(axis=1) / 2], dtype=np.float32)
    sets = np.hstack([data, np.ones((len(data), 1))], dtype=np.float32)
    prior, draws_log_prior = np.array([np.exp(log_prior), log_prior], dtype=np.float32)
    per_draw = np.array([np.ones(len(y)), log_prior], dtype=np.float32).T
    nats, own, sizes, variances = np.zeros((4, len(data)))
    for rows in chunks(len(data), max(32, _CELLS // len(y))):
        logs = sets[rows] @ draws
        logs -= logs.max(axis=1, keepdims=True)
        np.maximum(logs, -40, out=logs)
        weights = np.exp(logs)
        total, of_prior = (weights @ per_draw).astype(float).T
        mean_log_like = (np.vecdot(weights, logs) - of_prior) / total
        nats[rows] = mean_log_like - np.log(total)
        sizes[rows] = total**2 / np.vecdot(weights, weights)
        if powers.size:
            exact = weights.astype(float)
            moments[rows] = exact @ powers / exact.sum(axis=1, keepdims=True)
        if truths is not None:
            own[rows] = weights[np.arange(len(logs)), truths[rows]] / total
        # Each draw's influence on D. In place, because these passes take most of the time.
        logs -= draws_log_prior
        logs -= (mean_log_like + 1).astype(np.float32)[:, None]
        logs *= weights
        logs /= total.astype(np.float32)[:, None]
        logs += prior
        variances[rows] = np.vecdot(logs, logs)
    gap = evidence_gap(own, 0 if truths is None else np.exp(log_prior[truths]))
    means, squares = np.hsplit(moments, 2)
    spreads = _unbiased(squares - means**2, sizes)
    return Divergences(nats + gap / 2, gap, sizes, variances, np.zeros(len(data)), spreads)


def evidence_gap(own_share: Array, prior_share: Array | float) -> Array:
    """ln Z with the true draw less that without it, from its shares of the posterior and of the prior."""
    return np.asarray(np.log1p(-prior_share) - np.log(np.maximum(1 - own_share, 1e-9)))
