"""The prior that runs have in common, as far as the tension statistics need it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.polynomials import count, monomials
from cosmogain.stats.samples.convergence import effective_size, mean_error
from cosmogain.stats.samples.weighted import Samples, require_spread

# A prior is flat if it has more than this fraction of the variance of a uniform one between its bounds.
_FLAT = 0.6
# Data compete with a prior if they leave a fraction of its variance in this range.
_COMPETING = 0.05, 0.85
# A parameter is touched if the data move one of its standardised moments by this much, and by 4 errors.
_LEAST_MOMENT, _DETECTED = 0.05, 4.0
_MOST_TERMS = 250


@dataclass(frozen=True, eq=False)
class SharedPrior:
    """Flat within `bounds` (d, 2), unless `draws` from it are given."""

    bounds: Array
    draws: Samples | None

    @classmethod
    def of(cls, run: Samples, draws: Samples | None) -> "SharedPrior":
        """The prior of this run's parameters."""
        if draws is not None:
            draws = draws.select(run.names)
            require_spread(draws, "prior")
        return cls(run.bounds, draws)

    @cached_property
    def flat(self) -> Array:
        """Which parameters have a flat prior."""
        if self.draws is None:
            return np.ones(len(self.bounds), dtype=bool)
        return np.asarray(12 * np.diag(self.draws.cov) > _FLAT * np.ptp(self.draws.values, axis=0) ** 2)

    @cached_property
    def precision(self) -> Array:
        """The inverse covariance, which is zero for an unbounded flat prior."""
        if self.draws is None:
            return np.diag(12 / np.diff(self.bounds)[:, 0] ** 2)
        return np.linalg.inv(self.draws.cov)

    def competes_with(self, runs: Sequence[Samples]) -> bool:
        """Whether in some run both the data and a prior that is not flat shape one parameter."""
        return any(
            ((_COMPETING[0] < left) & (left < _COMPETING[1] - 3 * math.sqrt(2 / effective_size(run)))).any()
            for run, left in zip(runs, self._variance_left(runs), strict=True)
        )

    def ties(self, a: Samples, b: Samples) -> bool:
        """Whether a prior that is not flat holds two posteriors closer than independent ones would be."""
        one, two = self._variance_left([a, b])
        return bool((2 * one * two / (one + two) > _COMPETING[0]).any())

    def constrained(self, a: Samples, b: Samples) -> list[str]:
        """The parameters that can show a tension between two runs.

        One cannot if a run leaves its flat prior as it is, or both leave any prior as it is: with the prior's
        distribution, whatever the other parameters are.
        """
        first, second = self._untouched(a, b), self._untouched(b, a)
        idle = np.where(self.flat, first | second, first & second)
        return [name for name, left_out in zip(a.names, idle, strict=True) if not left_out]

    def _variance_left(self, runs: Sequence[Samples]) -> list[Array]:
        """Each run's variances over the prior's, in the parameters whose prior is not flat."""
        variances = np.zeros(0) if self.draws is None else np.diag(self.draws.cov)[~self.flat]
        return [np.diag(run.cov)[~self.flat] / variances for run in runs]

    def _untouched(self, run: Samples, other: Samples) -> Array:
        """Which parameters a run leaves with the prior's distribution, within the other run's reach."""
        found = np.zeros(run.dim, dtype=bool)
        for axis, (low, high) in enumerate(run.bounds):
            if self.flat[axis] and high - low < np.inf:
                if not low <= other.mean[axis] <= high:
                    continue
                uniform = (run.values[:, axis] - low) / (high - low)
            elif self.flat[axis]:
                # No range is stated, so the edges are the run's own, if the other run keeps within them too.
                low, span = run.values[:, axis].min(), np.ptp(run.values[:, axis])
                if other.weights @ (np.abs((other.values[:, axis] - low) / span - 0.5) > 0.55) > 0.01:
                    continue
                uniform = (run.values[:, axis] - low) / span
            else:
                assert self.draws is not None
                order = np.argsort(column := self.draws.values[:, axis])
                uniform = np.interp(run.values[:, axis], column[order], np.cumsum(self.draws.weights[order]))
            # Orthonormal polynomials, whose means are zero for a uniform parameter.
            legendre = np.polynomial.legendre.legvander(2 * uniform - 1, 6)[:, 1:] * np.sqrt(
                np.arange(3, 15, 2)
            )
            found[axis] = all(
                abs(run.weights @ term) < max(_LEAST_MOMENT, _DETECTED * mean_error(run, term))
                for term in legendre.T
            ) and _independent(run, axis, legendre[:, :2])
        return found


def _independent(run: Samples, axis: int, targets: Array) -> bool:
    """Whether no polynomial in the other parameters predicts these standardised functions of one."""
    if run.dim == 1:
        return True
    size = effective_size(run)
    others = np.delete(run.values - run.mean, axis, axis=1)
    white = np.linalg.solve(np.linalg.cholesky((others.T * run.weights) @ others), others.T)
    degree = max([1, *(k for k in (2, 3, 4) if count(len(white), k) <= min(_MOST_TERMS, size / 10))])
    terms = monomials(white, degree)
    weighted = terms * run.weights
    covariances = weighted @ (targets - run.weights @ targets)
    explained = np.sum(covariances * np.linalg.lstsq(weighted @ terms.T, covariances, rcond=1e-10)[0], axis=0)
    by_chance = (len(terms) + _DETECTED * math.sqrt(2 * len(terms))) / size
    return bool(explained.max() < by_chance + _LEAST_MOMENT**2)
