"""A cobaya model's best fit: the maximum of its likelihood times those priors that are measurements."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.models.evaluator import Evaluated, Evaluator
from cosmogain.stats.maximum import maximise

# These only say in which parameter a prior is flat, on which a best fit must not depend.
FLAT_PRIORS, JACOBIANS = ("uniform", "loguniform", "reciprocal"), ("flat_in_theta",)


@dataclass(frozen=True, eq=False)
class BestFit:
    """The maximum of likelihood × priors that are not flat, in the sampled parameters `names`."""

    names: tuple[str, ...]
    point: Array
    evaluated: Evaluated
    """One row: each likelihood's ln L there, the derived parameters and any residuals."""
    log_prior: float
    """ln of the priors that are not flat. A parameter's own counts from its median, as −(x − μ)² / 2σ²."""
    curvature: Array
    """Minus the Hessian of ln L + `log_prior`, with no negative eigenvalue. It may be singular."""
    converged: bool
    evaluations: int

    @property
    def log_like(self) -> float:
        """The total ln L."""
        return float(self.evaluated.log_like[0])


def best_fit(
    evaluator: Evaluator,
    starts: Array,
    *,
    cov: Array | None = None,
    widths: Array | None = None,
    bounds: Array | None = None,
    log_prior: Callable[[Array], Array] | None = None,
) -> BestFit:
    """The highest of the maxima that are reached from each of `starts` (k, d), within bounds and cuts.

    Args:
        evaluator: The model. The search is quicker if it collects residuals.
        starts: Points in the order of `evaluator.names`. Those of zero likelihood are passed over.
        cov: A guess at the posterior's covariance.
        widths: The scale of each parameter. By default it is half of its prior's central 68%.
        bounds: Limits (d, 2) in place of those of the priors.
        log_prior: A further log-density of points (n, d).

    Raises:
        Withheld: If the likelihood is zero at every start.
    """
    priors = list(evaluator.priors.values())
    shaped = {i: prior for i, prior in enumerate(priors) if prior.dist.name not in FLAT_PRIORS}
    at_medians = sum(prior.logpdf(prior.median()) for prior in shaped.values())
    functions = [i for i, name in enumerate(evaluator.model.prior) if i and name not in JACOBIANS]
    if widths is None:
        widths = np.array([np.ptp(prior.interval(0.68)) / 2 for prior in priors])
    if bounds is None:
        bounds = np.array([prior.support() for prior in priors], dtype=float)

    def measured(points: Array, found: Evaluated) -> Array:
        own = sum(prior.logpdf(points[:, i]) for i, prior in shaped.items()) - at_medians
        return np.asarray(
            own + found.log_priors[:, functions].sum(axis=1) + (log_prior(points) if log_prior else 0.0)
        )

    def log_density(points: Array) -> tuple[Array, Array]:
        found = evaluator(points)
        return found.log_like + measured(points, found), found.residuals

    starts = np.clip(np.atleast_2d(starts), *bounds.T)
    if not len(starts := starts[np.isfinite(log_density(starts)[0])]):
        raise Withheld("The likelihood is zero wherever the search for the best fit could start.")
    maxima = [maximise(log_density, start, widths, bounds, cov=cov) for start in starts]
    best = max(maxima, key=lambda maximum: maximum.value)
    found = evaluator(best.point[None])
    return BestFit(
        evaluator.names,
        best.point,
        found,
        float(measured(best.point[None], found)[0]),
        best.curvature,
        best.converged,
        sum(maximum.evaluations for maximum in maxima),
    )
