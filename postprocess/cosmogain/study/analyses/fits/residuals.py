"""A model's whitened residuals and their slopes at single points."""

from collections.abc import Callable, Sequence

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.models.best_fit import FLAT_PRIORS
from cosmogain.models.build import quietly
from cosmogain.study.evaluator import TargetEvaluator
from cosmogain.study.importance.posterior import TargetPosterior

_STEP = 0.05  # of a parameter's σ with the others fixed
# A best fit's curvature holds the measured priors already. Widened so, they do not count a second time.
COUNTED = 1e3


def residuals_at(evaluator: TargetEvaluator, point: Array) -> tuple[float, dict[str, Array]]:
    """ln L, and the residuals of each likelihood that has them. There are none where ln L is −∞."""
    with quietly():
        ln_l = evaluator.log_like(point, cached=False)
    found = {name: getattr(like, "last_residual", None) for name, like in evaluator.probes.items()}
    return ln_l, {
        name: np.array(r, float, ndmin=1) for name, r in found.items() if r is not None and ln_l > -np.inf
    }


def slopes(vector: Callable[[Array], Array | None], point: Array, steps: Array, bounds: Array) -> Array:
    """∂ vector / ∂ point, by central differences; one-sided at a bound, or where `vector` gives None."""
    centre, columns = vector(point), []
    for index, shift in enumerate(np.diag(steps)):
        ends = [point - shift, point + shift]
        found = [vector(end) if bounds[index, 0] <= end[index] <= bounds[index, 1] else None for end in ends]
        if centre is None or not (sides := sum(each is not None for each in found)):
            raise Withheld("The likelihood is zero right beside the best fit.")
        low, high = (centre if each is None else each for each in found)
        columns.append((high - low) / (sides * steps[index]))
    return np.column_stack(columns)


def steps_of(run: TargetPosterior, curvature: Array) -> Array:
    """A small step in each sampled parameter, for the curvature of ln L at the best fit."""
    return np.asarray(_STEP / np.sqrt(np.diag(curvature) + 1 / np.diag(run.samples(run.evaluator.names).cov)))


def bounds_of(run: TargetPosterior) -> Array:
    """The limits (d, 2) of the sampled parameters."""
    return np.array([*map(run.bounds, run.evaluator.names)], dtype=float)


def prior_covariance(
    prior: TargetPosterior,
    run: TargetPosterior,
    names: Sequence[str],
    *,
    flat: float = 1.0,
    measured: float = 1.0,
) -> Array:
    """That of a stored prior's parameters, beside the variance of each other one's own prior.

    The priors that are `flat`, and those that count as `measured`, are widened by these factors.
    """
    stored, priors = prior.target.stored.names if prior.target.stored else (), run.evaluator.priors
    own = (1.0 if name in stored else priors[name].var() for name in names)
    covariance = np.diag(np.nan_to_num([*own], nan=1e30, posinf=1e30))
    if shared := [index for index, name in enumerate(names) if name in stored]:
        covariance[np.ix_(shared, shared)] = prior.samples([names[index] for index in shared]).cov
    widths = [flat if n not in stored and priors[n].dist.name in FLAT_PRIORS else measured for n in names]
    return np.asarray(covariance * np.outer(widths, widths))
