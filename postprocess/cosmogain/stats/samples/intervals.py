"""A parameter's credible intervals, or its limit where the posterior meets a bound of the prior."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from cosmogain.common.arrays import Array
from cosmogain.stats import thresholds
from cosmogain.stats.quantiles import quantiles
from cosmogain.stats.samples.weighted import Samples

Limit = Literal["upper", "lower", "unconstrained"]
_TAIL, _ONE_SIGMA = 0.025, float(ndtr(1) - ndtr(-1))
_LEVELS = np.linspace(_TAIL, 1 - _TAIL, 39)
_WINDOW = 8  # steps of `_LEVELS`: the peak's height is the mean over a fifth of the weight


@dataclass(frozen=True)
class Constraint:
    """One parameter's marginal posterior. `lower` and `upper` hold the central 68%."""

    mean: float
    sd: float
    median: float
    lower: float
    upper: float
    lower_95: float
    upper_95: float
    """These hold the central 95%. With a `limit`, one is the prior's bound and the other the 95% limit."""
    limit: Limit | None = None
    limit_68: float | None = None
    """None unless the posterior is so high at the bound that its 68% interval is one-sided too."""


def constraint(samples: Samples, prior: Samples | None = None, *, degenerate: bool = False) -> Constraint:
    """The 68% and 95% intervals of one parameter, or its one-sided limits.

    The posterior meets a bound if it is about as high there as a Gaussian is at the end of its 95% interval,
    which is getdist's rule. It is unconstrained if it meets both bounds, or hardly differs from the `prior`.
    So is a `degenerate` one that meets either bound, since the other parameters' priors would set its limit.
    """
    values, weights, (low, high) = samples.values[:, 0], samples.weights, samples.bounds[0].tolist()

    def at(*levels: float) -> list[float]:
        return [float(x) for x in quantiles(values, weights, np.array(levels))]

    median, lower, upper, lower_95, upper_95 = at(0.5, ndtr(-1), ndtr(1), _TAIL, 1 - _TAIL)
    mean, sd = float(samples.mean[0]), float(np.sqrt(samples.cov[0, 0]))
    central = Constraint(mean, sd, median, lower, upper, lower_95, upper_95)
    grid = quantiles(values, weights, _LEVELS)
    meets_low, meets_high = meets_bounds(samples)
    unchanged = prior and _gap(grid, prior) < thresholds.LEAST_CHANGE_OF_PRIOR
    if unchanged or meets_low + meets_high + degenerate > 1:
        return replace(central, limit="unconstrained")
    if any(meets_bounds(samples, thresholds.HEIGHT_AT_BOUND_68)):
        central = replace(central, limit_68=at(_ONE_SIGMA if meets_low else 1 - _ONE_SIGMA)[0])
    if meets_low:
        return replace(central, lower_95=low, upper_95=at(0.95)[0], limit="upper")
    if meets_high:
        return replace(central, lower_95=at(0.05)[0], upper_95=high, limit="lower")
    return central


def meets_bounds(samples: Samples, height: float = thresholds.HEIGHT_AT_BOUND) -> tuple[bool, bool]:
    """Whether one parameter's posterior is still high at its lower bound, and at its upper one."""
    grid, (low, high) = quantiles(samples.values[:, 0], samples.weights, _LEVELS), samples.bounds[0]
    widest = np.min(grid[_WINDOW:] - grid[:-_WINDOW]) / _WINDOW / height
    return bool(grid[0] - low < widest), bool(high - grid[-1] < widest)


def _gap(grid: Array, prior: Samples) -> float:
    """The largest difference between the prior's distribution function and that with these quantiles."""
    return float(np.abs(prior.weights @ (prior.values <= grid) - _LEVELS).max())
