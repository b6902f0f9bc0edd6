"""Hard edges: finding them in the samples, and the truncation layer that removes them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.flow.training_set import TrainingSet
from cosmogain.stats.linalg import gram, solve
from cosmogain.stats.quantiles import quantiles

# The outermost slice of probability is about as wide as the next at an edge, 2.4 times as wide where the
# density falls linearly to zero, and over 5 times as wide in a Gaussian tail.
_EDGE_RATIO = 1.8
# A Gaussian this many times wider than the samples is flat between their edges.
_LEAST_PRECISION = 30.0**-2


def find_edges(data: TrainingSet, bounds: Array) -> Array:
    """The limits (dim, 2) that the points press against, declared or not; infinite where they thin out."""
    level = float(np.clip(60 / data.effective, 0.005, 0.1))
    edges = np.tile([-np.inf, np.inf], (data.dim, 1))
    for axis, values in enumerate(data.x):
        cuts = quantiles(values, data.weights, np.array([0, level, 2 * level, 1, 1 - level, 1 - 2 * level]))
        for side, (end, outer, inner) in enumerate(cuts.reshape(2, 3)):
            if abs(end - outer) < _EDGE_RATIO * abs(outer - inner):
                gap = (end - outer) / max(np.count_nonzero((values - outer) * (end - outer) >= 0), 1)
                declared = bounds[axis, side]
                edges[axis, side] = declared if abs(declared - end) <= 20 * abs(gap) else end + gap
    return edges


def edge_choices(data: TrainingSet, bounds: Array) -> Iterator[Array]:
    """The edges that are found, and the same without each that may be only the end of a ridge.

    An edge in one parameter of a thin ridge makes the others fall steeply, which few rows take for an edge.
    """
    yield (edges := find_edges(data, bounds))
    bounded = np.isfinite(edges)
    uncertain = (
        (bounded.sum(axis=1) == 1)
        & (bounded & (edges != bounds)).any(axis=1)
        & (_conditional_spread(data) < 0.6)
    )
    for axis in np.flatnonzero(uncertain)[:2] if bounded.sum() > 1 else ():
        yield np.where(np.arange(data.dim)[:, None] == axis, [-np.inf, np.inf], edges)


def _conditional_spread(data: TrainingSet) -> Array:
    """Each parameter's spread at fixed values of the others, over its whole spread."""
    return np.asarray(1 / np.linalg.norm(data.whitener, axis=0) / np.linalg.norm(data.factor, axis=1))


@dataclass(frozen=True, eq=False)
class TruncationLayer:
    """Maps one parameter from a truncated Gaussian to a whole one.

    The Gaussian's mean is linear in the `given` parameters, whose edges are removed later. The parameters
    with no edges left move along, so that their correlations with this one stay straight.
    """

    axis: int
    given: list[int]
    limits: Array
    natural: Array
    """The density is exp(natural · (1, given) x − precision x² / 2), with the precision last."""
    regression: Array
    """How far each parameter moves for a unit move of this one."""

    @property
    def size(self) -> int:
        return int(np.isfinite(self.limits).sum())

    def forward(self, x: Array) -> tuple[Array, Array]:
        from scipy.special import log_ndtr, ndtri_exp

        cut = _Truncated(self.natural, x[self.given], self.limits)
        t = cut.standardise(x[self.axis])
        # The smaller of the two tail masses keeps its digits; a point on the edge is put just inside.
        middle = log_ndtr(t)
        below = middle + np.log(np.maximum(-np.expm1(cut.log_low - middle), 1e-300)) - cut.log_mass
        above = cut.log_high + np.log(np.maximum(-np.expm1(middle - cut.log_high), 1e-300)) - cut.log_mass
        floor = np.minimum(cut.log_density(t) - 16, -16)
        z = ndtri_exp(np.maximum(np.minimum(below, above), floor)) * np.where(below < above, 1, -1) * cut.sign
        log_jacobian = cut.log_density(t) + (z * z + np.log(2 * np.pi)) / 2
        return x + self.regression[:, None] * (z - x[self.axis]), log_jacobian

    def inverse(self, x: Array) -> Array:
        from scipy.special import log_ndtr, ndtri_exp

        cut = _Truncated(self.natural, x[self.given], self.limits)
        t = ndtri_exp(np.logaddexp(cut.log_low, cut.log_mass + log_ndtr(cut.sign * x[self.axis])))
        value = np.clip(cut.mean + cut.sign * cut.sigma * t, *self.limits)
        return np.asarray(x + self.regression[:, None] * (value - x[self.axis]))

    def scores(self, x: Array) -> Array:
        return _Truncated(self.natural, x[self.given], self.limits).scores(x[self.axis], x[self.given])


class _Truncated:
    """A truncated Gaussian for each point, mirrored so that the interval lies mostly below its mean."""

    def __init__(self, natural: Array, given: Array, limits: Array) -> None:
        from scipy.special import log_ndtr

        self.sigma = natural[-1] ** -0.5
        self.mean = (natural[0] + (natural[1:-1] @ given if len(given) else np.zeros(1))) / natural[-1]
        self.sign = np.where(self.mean < limits.mean(), -1.0, 1.0)
        ends = [self.standardise(limit) for limit in limits]
        self.low, self.high = np.minimum(*ends), np.maximum(*ends)
        self.log_low, self.log_high = log_ndtr(self.low), log_ndtr(self.high)
        self.log_mass = self.log_high + np.log(-np.expm1(self.log_low - self.log_high))

    def standardise(self, x: Array) -> Array:
        """(x − mean) / σ, times `sign`."""
        return np.asarray(self.sign * (x - self.mean) / self.sigma)

    def log_density(self, t: Array) -> Array:
        """ln p(x) of the truncated Gaussian, at the standardised t."""
        return np.asarray(-t * t / 2 - self.log_mass - np.log(self.sigma * np.sqrt(2 * np.pi)))

    def scores(self, x: Array, given: Array) -> Array:
        """The derivatives of each point's log-density by the natural parameters."""
        low, high = np.clip([self.low, self.high], -1e4, 1e4)
        at_low, at_high = (self.sigma * np.exp(self.log_density(end)) for end in (low, high))
        mean = self.mean + self.sign * self.sigma * (at_low - at_high)
        variance = self.sigma**2 * (1 + low * at_low - high * at_high - (at_low - at_high) ** 2)
        return np.vstack([x - mean, (x - mean) * given, (variance + mean**2 - x * x) / 2])


def remove_edges(data: TrainingSet, edges: Array) -> tuple[list[TruncationLayer], TrainingSet]:
    """A layer for each parameter that has an edge, and the points after them all."""
    # A parameter that the others pin down is nearly Gaussian given them, so it goes first.
    bounded = [int(axis) for axis in np.argsort(_conditional_spread(data)) if np.isfinite(edges[axis]).any()]
    layers = []
    while bounded:
        axis, *given = bounded
        cov = data.factor @ data.factor.T
        regression = np.linalg.solve(cov[np.ix_(bounded, bounded)], cov[bounded])[0]
        regression[bounded] = np.eye(len(bounded))[0]
        layers.append(
            TruncationLayer(axis, given, edges[axis], _fit(data, axis, given, edges[axis]), regression)
        )
        data, bounded = data.through(layers[-1]), given
    return layers, data


def _fit(data: TrainingSet, axis: int, given: list[int], limits: Array) -> Array:
    """The most likely natural parameters, by Newton's method with the scores' covariance for curvature."""
    x, others, weights = data.x[axis], data.x[given], data.weights
    design = np.vstack([np.ones_like(x), others])
    line = solve(gram(design, weights), design @ (weights * x))
    natural = np.r_[line, 1] / (weights @ (x - line @ design) ** 2)
    least = _LEAST_PRECISION * natural[-1]

    def evaluate(natural: Array) -> tuple[_Truncated, float]:
        cut = _Truncated(natural, others, limits)
        return cut, float(weights @ cut.log_density(cut.standardise(x)))

    cut, value = evaluate(natural)
    for _ in range(30):
        scores = cut.scores(x, others)
        slope = scores @ weights
        information = gram(scores, weights) - np.outer(slope, slope)
        step = solve(information, slope)
        if natural[-1] + step[-1] < least:
            step[-1] = least - natural[-1]
            step[:-1] = solve(information[:-1, :-1], slope[:-1] - information[:-1, -1] * step[-1])
        if step @ slope < 0.02 / data.effective:
            break
        for fraction in (1, 0.5, 0.2, 0.05):
            trial, trial_value = evaluate(natural + fraction * step)
            if trial_value > value:
                natural, cut, value = natural + fraction * step, trial, trial_value
                break
        else:
            break
    return np.asarray(natural)
