"""How a column falls off as the samples thin out, which tells a log-probability's sign and scale.

Samples of a density p, with ln p in a column, give a regression of that column on ln q with slope 1, for a
good fit q to the samples. A column of −ln p gives −1, and one of χ² gives −2. Parameters that have no column
add scatter and leave the slope alone. A prior that is not in the column makes the slope shallower.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.cloud import Cloud
from cosmogain.stats.convergence import effective_size
from cosmogain.stats.mixture import grow_mixture, single_gaussian
from cosmogain.stats.samples import Samples

_ROWS = 2000
_LEAST_SAMPLES = 50
_MOST_DIMENSIONS = 10
_MOST_COMPONENTS = 6
# A column is left out as derived if a linear fit to the others leaves less than this share of its spread.
_DERIVED = 0.05
# How far a slope may be from the truth through the misfit of q, as a factor.
_MISFIT = 1.2


@dataclass(frozen=True)
class Slope:
    """A column is t × ln p, with t between `least` and `most`, give or take `error`.

    `least` is the regression's slope, which the noise of ln q dilutes. `most` is the inverse slope of ln q on
    the part of the column that the parameters explain, which that noise leaves alone.
    """

    least: float
    most: float
    error: float
    correlation: float

    def allows(self, multiple: float) -> bool:
        """Whether the column is measured well, and can be this multiple of ln p."""
        least, most, error = self.least / multiple, self.most / multiple, self.error / abs(multiple)
        return (
            least > max(0.3, 5 * error) and (least - 2 * error) / _MISFIT < 1 < (most + 2 * error) * _MISFIT
        )


@dataclass(frozen=True, eq=False)
class Spread:
    """A few thousand rows that stand for all the samples, in parameters that are independent."""

    rows: Array
    weights: Array
    x: Array
    """(dim, rows), each with zero mean and unit variance."""
    effective: float

    @cached_property
    def cloud(self) -> Cloud:
        return Cloud(self.x, self.weights, self.effective)

    @cached_property
    def _fit(self) -> tuple[Array, bool]:
        grown = [mixture for mixture, _ in islice(grow_mixture(self.cloud), _MOST_COMPONENTS - 1)]
        return (grown[-1] if grown else single_gaussian(self.cloud)).log_pdf(self.x), not grown

    @property
    def is_gaussian(self) -> bool:
        """Whether one Gaussian fits, with tails in every parameter and so no walls."""
        return self._fit[1] and bool((self.x**4 @ self.weights > 2.6).all())

    def fitted(self, terms: Array, values: Array) -> Array:
        """The least-squares fit of `values`, at `rows`, by these terms (count, rows)."""
        scaled = terms * self.weights
        return np.asarray(np.linalg.lstsq(scaled @ terms.T, scaled @ values, rcond=1e-13)[0] @ terms)

    def sd(self, values: Array) -> float:
        return float(np.sqrt((values - values @ self.weights) ** 2 @ self.weights))

    def skewness(self, values: Array) -> float:
        return float(((values - values @ self.weights) / (self.sd(values) or 1)) ** 3 @ self.weights)

    def slope(self, values: Array) -> Slope | None:
        """The slope of `values`, at `rows`, against the samples' log-density; None if they do not vary."""
        finite = np.isfinite(values)
        if finite.mean() < 0.95:
            return None
        low, high = np.quantile(values[finite], [0.05, 0.95])
        if not 1e-9 * abs(high) + 1e-100 < high - low < 1e100:
            return None
        # The rows of a burn-in, or of a failed likelihood, lie far outside the rest.
        usual = finite & (np.abs(values - (low + high) / 2) < 5 * (high - low))
        part = Spread(self.rows[usual], self.weights[usual] / self.weights[usual].sum(), self.x[:, usual], 0)
        y, q = (v[usual] - v[usual] @ part.weights for v in (values, self._fit[0]))
        variance, covariance = part.sd(q) ** 2, float(y * q @ part.weights)
        least = covariance / variance
        terms = np.vstack([np.ones(len(q)), q, part.x, part.x**2])
        explained = part.sd(part.fitted(terms, y)) ** 2
        explained -= (part.sd(y) ** 2 - explained) * len(terms) / self.effective
        most = max(explained / abs(covariance or 1e-100), abs(least)) * np.sign(least)
        error = part.sd((y - least * q) * q) / variance / np.sqrt(self.effective)
        return Slope(least, float(most), float(error), least * part.sd(q) / part.sd(y))


def spread_rows(weights: Array, count: int) -> Array:
    """Rows at even steps of weight, heavy ones more than once."""
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum()))


def spread(columns: Mapping[str, Array], names: Sequence[str], weights: Array, markov: bool) -> Spread | None:
    """The samples in the first of `names` that are independent; None if there are too few to judge by."""
    rows, counts = np.unique(spread_rows(weights, _ROWS), return_counts=True)
    shares = counts / counts.sum()
    kept = np.ones((1, len(rows)))
    for name in names:
        values = columns[name][rows]
        if not (np.isfinite(values).all() and 1e-9 * np.abs(values).max() < np.ptp(values) < 1e100):
            continue
        # A flag or a label has no density.
        if len(np.unique(values)) < min(20, len(rows) / 2):
            continue
        so_far = Spread(rows, shares, kept, 0)
        values = (values - values @ shares) / (so_far.sd(values) or 1)
        if so_far.sd(values - so_far.fitted(kept, values)) > _DERIVED:
            kept = np.vstack([kept, values])
        if len(kept) > _MOST_DIMENSIONS:
            break
    if len(kept) == 1 or len(rows) < _LEAST_SAMPLES:
        return None
    effective = effective_size(Samples(kept[1:].T, shares, lengths=[len(rows)] if markov else None))
    return Spread(rows, shares, kept[1:], effective) if effective >= _LEAST_SAMPLES else None
