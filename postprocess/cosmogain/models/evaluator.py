"""A cobaya model at many points: ln L for each likelihood, derived values and residuals."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.predictive.span import MOST_COLUMNS, Span, widened


class Evaluated(NamedTuple):
    """A row for each point. Where `log_like` is −∞, the tables hold zeros."""

    log_like: Array
    """The total ln L. It is −∞ where the likelihood is zero, and where the point is rejected."""
    log_cuts: Array
    """The sum of the `prior` block. It is −∞ only where the prior or a theory rejects the point.

    Such points are no part of the prior, which is renormalised. Those of zero likelihood remain part of it.
    """
    log_priors: Array
    """The one-dimensional priors together, then each function of the `prior` block."""
    log_likes: Array
    """A column for each likelihood."""
    derived: Array
    residuals: Array
    """Whitened. It has no columns unless every likelihood has Gaussian errors."""

    @classmethod
    def join(cls, parts: Sequence["Evaluated"]) -> "Evaluated":
        """The rows of all parts. One with no finite likelihood knows no residuals, and gets zeros."""
        width = max(part.residuals.shape[1] for part in parts)
        padded = (part._replace(residuals=widened(part.residuals, width)) for part in parts)
        return cls(*map(np.concatenate, zip(*padded, strict=True)))


class Evaluator:
    """Evaluates a cobaya `model` at points (n, d) of its sampled parameters, in the order of `names`.

    With `residuals`, it also collects each likelihood's `last_residual`.
    """

    def __init__(self, model: Any, *, residuals: bool = False) -> None:
        self.model = model
        self.names: tuple[str, ...] = tuple(model.parameterization.sampled_params())
        self.priors: dict[str, Any] = dict(zip(self.names, model.prior.pdf, strict=True))
        """A scipy distribution for each sampled parameter."""
        self.probes: dict[str, Any] = {name: like for name, like in model.likelihood.items() if name != "one"}
        self._theories = list(model.theory.values())
        self.theory_inputs = {name for theory in self._theories for name in theory.input_params}
        self.theory_outputs = {name for theory in self._theories for name in theory.get_can_provide_params()}
        self._with_residuals = residuals
        self._added: list[str] = []

    def __call__(self, points: Array, span: Span | None = None, *, cached: bool = False) -> Evaluated:
        """The model at each point. Rows of NaN are passed over, and count as rejected.

        Long residuals are given as coordinates in `span`, or not at all. `cached` lets cobaya reuse a
        component's last results, and may then take a zero likelihood for a rejection.
        """
        model = self.model
        ends = np.cumsum([len(model.prior), len(model.likelihood)])
        table = np.zeros(
            (len(points), ends[-1] + len(model.parameterization.derived_params()) + len(self._added))
        )
        positive = np.zeros(len(points), dtype=bool)
        log_cuts = np.full(len(points), -np.inf)
        residuals: dict[int, Array] = {}
        for row in np.flatnonzero(np.isfinite(points).all(axis=1)).tolist():
            before = self._states()
            result = model.logposterior(points[row], cached=cached, _no_check=True)
            if result.logpost != -np.inf:
                added = model.provider.get_param(self._added) if self._added else ()
                table[row], positive[row] = (
                    (*result.logpriors, *result.loglikes, *result.derived, *added),
                    True,
                )
                if self._with_residuals and (residual := self._short_residual(span)) is not None:
                    residuals[row] = residual
            # cobaya reports a theory's failure as zero likelihood, but only a success replaces its state.
            elif result.logprior > -np.inf and all(map(operator.is_not, before, self._states())):
                log_cuts[row] = sum(result.logpriors[1:])
        log_priors, log_likes, derived = np.split(table, ends, axis=1)
        log_cuts[positive] = log_priors[positive, 1:].sum(axis=1)
        log_like = np.where(positive, log_likes.sum(axis=1), -np.inf)
        stacked = np.zeros((len(points), max(map(len, residuals.values()), default=0)), dtype=np.float32)
        for row, residual in residuals.items():
            stacked[row, : len(residual)] = residual
        return Evaluated(log_like, log_cuts, log_priors, log_likes, derived, stacked)

    def computable(self, points: Array) -> Array:
        """Whether the prior and the theories accept each point. A likelihood of zero counts as accepted."""
        return np.isfinite(self(points).log_cuts)

    def log_like(self, point: Iterable[float], *, cached: bool = True) -> float:
        """The total ln L at one point, whatever the priors say of it."""
        return float(self.model.loglike(list(point), return_derived=False, cached=cached))

    def log_cuts(self, points: Array) -> Array:
        """The sum of the `prior` block at each point, which needs no theory."""
        inputs = map(self.model.parameterization.to_input, points)
        return np.array([sum(self.model.prior.logps_external(values)) for values in inputs], dtype=float)

    def residual(self) -> Array | None:
        """The whitened residuals of all likelihoods at the last point, or None unless each has them."""
        found: list[Any] = [getattr(like, "last_residual", None) for like in self.probes.values()]
        return np.concatenate(found) if found and all(each is not None for each in found) else None

    def product(self, name: str, redshifts: Array, point: Iterable[float]) -> Array:
        """One of cobaya's standard functions of redshift, such as Hubble, at one point."""
        self.model.add_requirements({name: {"z": redshifts}})
        self.log_like(point)
        return np.asarray(getattr(self.model.provider, f"get_{name}")(redshifts), dtype=float)

    def add_derived(self, names: Sequence[str]) -> None:
        """From now on, give these outputs of the theories as the last columns of `derived`."""
        self.model.add_requirements(dict.fromkeys(names))
        self._added += names

    def _states(self) -> list[object]:
        """Each theory's current state in cobaya."""
        return [getattr(theory, "_current_state", None) for theory in self._theories]

    def _short_residual(self, span: Span | None) -> Array | None:
        """The whitened residual, or if that is long its coordinates in `span`; None without one."""
        if (residual := self.residual()) is None or residual.size <= MOST_COLUMNS:
            return residual
        return np.asarray(span.coordinates(residual[None])[0]) if span else None
