"""The delete-a-group jackknife, and the means and covariances of several runs under it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.samples.convergence import groups
from cosmogain.stats.samples.weighted import Samples

_GROUPS, _LEAST_GROUPS = 40, 8
# The elements of one run's covariances, which sets the number of groups above 300 parameters.
_MOST_ELEMENTS = 4_000_000


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Errors from replicas: a quantity's estimate from all samples, then from all but each group in turn.

    Replicas are stacked along the first axis, with the full estimate first.
    """

    factors: Array
    """(G − 1) / G for each replica of a set of G groups. The sets of independent runs follow each other."""

    @classmethod
    def of(cls, *counts: int) -> "Jackknife":
        """The jackknife over independent sets with these numbers of groups."""
        return cls(np.concatenate([np.full(count, (count - 1) / count) for count in counts]))

    def variance(self, replicas: Array) -> Array:
        """The sampling variance of each element."""
        return np.tensordot(self.factors, (replicas[1:] - replicas[0]) ** 2, 1)

    def covariance(self, replicas: Array) -> Array:
        """The sampling covariance of a vector."""
        offsets = replicas[1:] - replicas[0]
        return np.asarray((offsets.T * self.factors) @ offsets)

    def unbiased(self, replicas: Array) -> Array:
        """The estimate without its bias of order 1 / n (Quenouille 1956)."""
        return np.asarray(replicas[0] - np.tensordot(self.factors, replicas[1:] - replicas[0], 1))


@dataclass(frozen=True, eq=False)
class Moments:
    """Replicas of the means (run, replica, d) and covariances (run, replica, d, d) of several runs."""

    means: Array
    covs: Array
    jackknife: Jackknife


def moments(*runs: Samples) -> Moments:
    """The jackknife replicas of these runs. Runs that only weight the same rows differently share groups."""
    count = int(np.clip(_MOST_ELEMENTS // runs[0].dim ** 2, _LEAST_GROUPS, _GROUPS))
    same_rows = all(np.array_equal(run.values, runs[0].values) for run in runs[1:])
    parts = [groups(run, count) for run in (runs[:1] if same_rows else runs)]
    total, start = 1 + sum(map(len, parts)), 1
    means = np.array([np.tile(run.mean, (total, 1)) for run in runs])
    covs = np.array([np.tile(run.cov, (total, 1, 1)) for run in runs])
    for index, run in enumerate(runs):
        part = parts[0 if same_rows else index]
        for replica, (mean, cov) in enumerate(_without_each(run, part), start):
            means[index, replica], covs[index, replica] = mean, cov
        start += 0 if same_rows else len(part)
    return Moments(means, covs, Jackknife.of(*map(len, parts)))


def _without_each(samples: Samples, parts: Sequence[slice | Array]) -> Iterator[tuple[Array, Array]]:
    """The mean and covariance without each group of rows in turn."""
    squares = samples.weights @ samples.weights
    scatter = samples.cov * (1 - squares)
    for rows in parts:
        weights, offsets = samples.weights[rows], samples.values[rows] - samples.mean
        rest = max(1 - weights.sum(), 1e-12)
        shift = -(weights @ offsets) / rest
        cov = (scatter - (offsets.T * weights) @ offsets) / rest - np.outer(shift, shift)
        yield samples.mean + shift, cov / (1 - (squares - weights @ weights) / rest**2 or 1)
