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
from cosmogain.stats.density.flow.training_set import TrainingSet
from cosmogain.stats.density.mixture import grow_mixture, single_gaussian
from cosmogain.stats.polynomials import monomials
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.weighted import Samples

_ROWS = 2000
_LEAST_ROWS = 30
# The effective samples that it takes to tell the sign of a slope, and its size.
_FOR_SIGN, _FOR_SCALE = 10, 30
_MOST_DIMENSIONS = 10
_MOST_COMPONENTS = 6
# A column is left out if a linear fit to the others leaves less than the first share of its spread, or a
# quadratic less than the second share of that. No mixture follows so thin a sheet.
_DERIVED, _CURVED = 0.05, 0.35
# How far a slope may be from the truth through the misfit of q, as a factor.
_MISFIT = 1.2


@dataclass(frozen=True)
class Slope:
    """The slope t of a column against ln p: between `least` and `most`, give or take `error`.

    `least` is the regression's slope, which the noise of ln q dilutes. `most` is the inverse slope of ln q on
    the part of the column that the parameters explain, which that noise leaves alone.
    """

    least: float
    most: float
    error: float
    correlation: float
    curved: float
    """The correlation of the two, once their linear trends are taken out."""

    def allows(self, multiple: float) -> bool:
        """Whether the column is measured well, and can be this multiple of ln p."""
        least, most, error = self.least / multiple, self.most / multiple, self.error / abs(multiple)
        low, high = (least - 2 * error) / _MISFIT, (most + 2 * error) * _MISFIT
        return least > max(0.3, 5 * error) and low < 1 < high


@dataclass(frozen=True, eq=False)
class Subsample:
    """A few thousand rows that stand for all the samples, in parameters that are independent."""

    rows: Array
    weights: Array
    x: Array
    """(dim, rows), each with zero mean and unit variance."""
    effective: float

    @cached_property
    def training_set(self) -> TrainingSet:
        """The rows, as a density is fitted to them."""
        return TrainingSet(self.x, self.weights, self.effective)

    @cached_property
    def _fit(self) -> tuple[Array, bool]:
        """ln q at the rows, for a Gaussian mixture q in normal scores, and whether one component sufficed."""
        scores, log_jacobians = np.stack([_normal_scores(x, self.weights, self.effective) for x in self.x], 1)
        training = TrainingSet(scores, self.weights, self.effective)
        grown = [mixture for mixture, _ in islice(grow_mixture(training), _MOST_COMPONENTS - 1)]
        best = grown[-1] if grown else single_gaussian(training)
        return best.log_pdf(training.x.T) + log_jacobians.sum(axis=0), not grown

    @property
    def is_simple(self) -> bool:
        """Whether one Gaussian fits, but for hard bounds. The slopes are then accurate."""
        return self._fit[1]

    @property
    def shows_scale(self) -> bool:
        """Whether there are enough independent rows to measure a slope's size, beyond its sign."""
        return self.effective >= _FOR_SCALE

    def fitted(self, terms: Array, values: Array) -> Array:
        """The least-squares fit of `values`, at `rows`, by these terms (count, rows)."""
        scaled = terms * self.weights
        return np.asarray(np.linalg.lstsq(scaled @ terms.T, scaled @ values, rcond=1e-13)[0] @ terms)

    def sd(self, values: Array) -> float:
        """The weighted standard deviation of values at `rows`."""
        return float(np.sqrt((values - values @ self.weights) ** 2 @ self.weights))

    def skewness(self, values: Array) -> float:
        """The weighted skewness of a quantity given at each row."""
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
        shares = self.weights[usual] / self.weights[usual].sum()
        part = Subsample(self.rows[usual], shares, self.x[:, usual], 0)
        y, q = (v[usual] - v[usual] @ part.weights for v in (values, self._fit[0]))
        variance, covariance = part.sd(q) ** 2, float(y * q @ part.weights)
        least = covariance / variance
        terms = np.vstack([np.ones(len(q)), q, part.x, part.x**2])
        explained = part.sd(part.fitted(terms, y)) ** 2
        explained -= (part.sd(y) ** 2 - explained) * len(terms) / self.effective
        most = max(explained / abs(covariance or 1e-100), abs(least)) * np.sign(least)
        error = part.sd((y - least * q) * q) / variance / np.sqrt(self.effective)
        linear = monomials(part.x, 1)
        rest_y, rest_q = (v - part.fitted(linear, v) for v in (y, q))
        # What is left of a linear column is rounding.
        scale = max(part.sd(rest_y), 0.1 * part.sd(y)) * part.sd(rest_q)
        curved = float(rest_y * rest_q @ part.weights) / scale
        return Slope(least, float(most), float(error), least * part.sd(q) / part.sd(y), curved)


def _normal_scores(x: Array, weights: Array, effective: float) -> tuple[Array, Array]:
    """A parameter that ends at a hard bound as its normal score, by its histogram, and ln |d score / dx|."""
    outer, bins = np.clip(15 / effective, 0.02, 0.1), int(np.clip(effective / 50, 2, 12))
    levels = np.r_[0, np.linspace(outer, 1 - outer, bins + 1), 1]
    edges = np.quantile(x, levels, weights=weights, method="inverted_cdf")
    widths = np.diff(edges)
    # The outer share of a uniform distribution spans 3.5 σ times that share, and a Gaussian's about 1 σ.
    if min(widths[0], widths[-1]) > 0.13 + 3.5 * outer or not widths.all():
        return x, np.zeros(len(x))
    from scipy.special import ndtri

    score = ndtri(np.clip(np.interp(x, edges, levels), 0.5 / len(x), 1 - 0.5 / len(x)))
    density = (np.diff(levels) / widths)[np.searchsorted(edges[1:-1], x)]
    return score, np.log(density) + score**2 / 2


def systematic_rows(weights: Array, count: int) -> Array:
    """Systematic resampling: the rows at even steps of weight, heavy ones more than once."""
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum()))


def subsample(
    columns: Mapping[str, Array], names: Sequence[str], weights: Array, markov: bool
) -> Subsample | None:
    """The samples in the first of `names` that are independent; None if there are too few to judge by."""
    rows, counts = np.unique(systematic_rows(weights, _ROWS), return_counts=True)
    shares = counts / counts.sum()
    kept = np.ones((1, len(rows)))
    for name in names:
        values = columns[name][rows]
        if not (np.isfinite(values).all() and 1e-9 * np.abs(values).max() < np.ptp(values) < 1e100):
            continue
        # A flag or a label has no density.
        if len(np.unique(values)) < min(20, len(rows) / 2):
            continue
        so_far = Subsample(rows, shares, kept, 0)
        values = (values - values @ shares) / (so_far.sd(values) or 1)
        left = so_far.sd(values - so_far.fitted(kept, values))
        terms = monomials(kept[1:], 2) if 1 < len(kept) < np.sqrt(len(rows) / 3) else kept
        if left > _DERIVED and so_far.sd(values - so_far.fitted(terms, values)) > _CURVED * left:
            kept = np.vstack([kept, values])
        if len(kept) > _MOST_DIMENSIONS:
            break
    if len(kept) == 1 or len(rows) < _LEAST_ROWS:
        return None
    effective = effective_size(Samples(kept[1:].T, shares, lengths=[len(rows)] if markov else None))
    return Subsample(rows, shares, kept[1:], effective) if effective >= _FOR_SIGN else None
