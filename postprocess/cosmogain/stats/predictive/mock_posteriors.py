"""The relative entropy of many mock data sets at once, by importance sampling.

The draw that a mock was made from is an exact sample of its posterior. With it among the samples, the
estimate of ⟨ln L⟩ is unbiased and that of ln Z is too high; without it, ln Z is too low by as much, to first
order (the two bounds of Foster et al. 2020). So D uses their midpoint, and their gap shows any failure.
"""

from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.linalg import chunks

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


def reweighted(y: Array, log_prior: Array, data: Array, truths: Array | None) -> Divergences:
    """Each data set's D, from the prior's draws with predictions `y`. `truths` are those that made them."""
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
    return Divergences(nats + gap / 2, gap, sizes, variances)


def evidence_gap(own_share: Array, prior_share: Array | float) -> Array:
    """ln Z with the true draw less that without it, from its shares of the posterior and of the prior."""
    return np.asarray(np.log1p(-prior_share) - np.log(np.maximum(1 - own_share, 1e-9)))
