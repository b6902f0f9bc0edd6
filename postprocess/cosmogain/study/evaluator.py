"""A study's only contact with probes and theories: a cobaya model."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cosmogain.chains.checks import surveys
from cosmogain.chains.formats.record import plain_data
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.models.dependencies import Dependencies
from cosmogain.models.evaluator import Evaluated
from cosmogain.parameters import LABELS
from cosmogain.posteriors.validity import STANDARD
from cosmogain.stats.predictive.span import MOST_COLUMNS, Span
from cosmogain.study.importance.space import Space
from cosmogain.study.schema import Block

if TYPE_CHECKING:
    from cosmogain.study.plan.targets import Target


@contextmanager
def _quietly() -> Iterator[None]:
    """cobaya logs its errors to standard output, on every rank. We report them once."""
    from cobaya.log import LoggedError, NoLogging

    try:
        with NoLogging(logging.CRITICAL):
            yield
    except LoggedError as error:
        raise InputError(str(error)) from None


class TargetEvaluator:
    def __init__(self, info: Block, *, residuals: bool = True) -> None:
        from cobaya import get_model

        with _quietly():
            self._model = model = get_model(deepcopy(info))
        self.dependencies = Dependencies(model)
        self.info: Block = model.info()
        self.names: tuple[str, ...] = tuple(model.parameterization.sampled_params())
        self.priors: dict[str, Any] = dict(zip(self.names, model.prior.pdf, strict=True))
        self.labels: dict[str, str] = {**LABELS, **_written_labels(model.parameterization)}
        self.fixed: dict[str, float] = model.parameterization.constant_params()
        self.likelihoods = tuple(name for name in model.likelihood if name != "one")
        self._likelihoods = [model.likelihood[name] for name in self.likelihoods]
        self.settings: dict[str, Any] = plain_data(
            {block: model.info().get(block) or {} for block in ("params", "prior", "theory", "likelihood")}
        )
        self.unused = set(model.likelihood["one"].input_params).difference(
            model.prior.external_dependence, *model.parameterization.input_dependencies.values()
        )
        self._with_residuals = residuals
        parts = (*self._likelihoods, *model.theory.values())
        self.approximations = _sentences(parts, "approximation")
        self.residual_approximations = _sentences(parts, "residual_approximation")
        self.files: list[Path] = [path for like in self._likelihoods for path in getattr(like, "files", ())]
        self.bibtex = "\n".join(part.get_bibtex() or "" for part in parts)
        options = self.settings["likelihood"]
        self.surveys = frozenset().union(
            *(surveys.of_likelihood(n, model.likelihood[n], options[n]) for n in self.likelihoods)
        )
        self.mocks = [n for n in self.likelihoods if getattr(model.likelihood[n], "mock", None) is True]
        """The likelihoods whose data are mocks at no stated parameters."""
        self.needs_power = any(
            request.name in ("Pk_grid", "Pk_interpolator", "sigma8", "sigma8_z", "fsigma8", "Cl")
            for requests in model.requested().values()
            for request in requests
        )
        own = list(model.parameterization.derived_params())
        self._own = [index for index, name in enumerate(own) if not name.startswith("chi2__")]
        self._added: list[str] = []
        self.derived = tuple(own[index] for index in self._own)
        self.derive("H0", *["sigma8"] * self.needs_power)

    def derive(self, *names: str) -> None:
        """Also record those of these parameters that the theory can give."""
        offered = {name for theory in self._model.theory.values() for name in theory.get_can_provide_params()}
        known = {*self._model.parameterization.input_params(), *self.derived}
        if added := [name for name in names if name in offered and name not in known]:
            with _quietly():
                self._model.add_requirements(dict.fromkeys(added))
            self._added += added
            self.derived += tuple(added)

    def mocks_at(self, centre: Mapping[str, float]) -> dict[str, dict[str, float]]:
        """The option `mock` that puts each of `mocks` at these parameters.

        The others are at their values in flat ΛCDM, or else in the middle of their priors.
        """
        point = {name: prior.median() for name, prior in self.priors.items()}
        point |= {n: x for n, x in STANDARD.items() if n in point and self.priors[n].pdf(x) > 0} | dict(
            centre
        )
        inputs = self._model.parameterization.to_input([point[name] for name in self.names])
        theories = self._model.theory.values()
        taken = {name for theory in theories for name in theory.input_params}
        computed = {name for theory in theories for name in theory.get_can_provide_params()} - {"rdrag"}
        truths = {}
        for name in self.mocks:
            own = {p for p in self._model.likelihood[name].input_params if p in centre or p == "rdrag"}
            truths[name] = {p: float(inputs[p]) for p in sorted(taken | (own - computed))}
        return truths

    def log_cuts(self, points: Array) -> Array:
        """The sum of the `prior` block alone."""
        model = self._model
        return np.array([sum(model.prior.logps_external(model.parameterization.to_input(p))) for p in points])

    def __call__(self, points: Array, span: Span | None = None) -> Evaluated:
        """Rows of NaN are passed over. Long residuals are given as coordinates in `span`, or not at all."""
        log_like, log_cuts = np.full((2, len(points)), -np.inf)
        derived = np.zeros((len(points), len(self.derived)))
        log_likes = np.zeros((len(points), len(self._model.likelihood)))
        residuals: dict[int, Array] = {}
        with _quietly():
            for row in np.flatnonzero(np.isfinite(points).all(axis=1)).tolist():
                point = points[row]
                result = self._model.logposterior(point, cached=False, _no_check=True)
                if np.isnan(result.logpost) or result.logpost == np.inf:
                    raise InputError(
                        f"ln L is {result.logpost} at {dict(zip(self.names, point.tolist(), strict=True))}."
                    )
                if result.logpost > -np.inf:
                    log_like[row], log_cuts[row] = sum(result.loglikes), sum(result.logpriors[1:])
                    log_likes[row] = result.loglikes
                    derived[row] = [result.derived[i] for i in self._own] + self._model.provider.get_param(
                        self._added
                    )
                    if self._with_residuals and (found := self._residual(span)) is not None:
                        residuals[row] = found
        stacked = np.zeros((len(points), max(map(len, residuals.values()), default=0)), dtype=np.float32)
        for row, found in residuals.items():
            stacked[row, : len(found)] = found
        probes = [name in self.likelihoods for name in self._model.likelihood]
        return Evaluated(log_like, log_cuts, derived, stacked, log_likes[:, probes])

    def _residual(self, span: Span | None) -> Array | None:
        found: list[Any] = [getattr(like, "last_residual", None) for like in self._likelihoods]
        if not found or any(each is None for each in found):
            return None
        if (residual := np.concatenate(found)).size <= MOST_COLUMNS:
            return residual
        return np.asarray(span.coordinates(residual[None])[0]) if span else None


def _written_labels(parameterization: Any) -> dict[str, str]:
    info = {**parameterization.sampled_params_info(), **parameterization.derived_params_info()}
    return {name: param["latex"] for name, param in info.items() if param.get("latex")}


def _sentences(parts: tuple[Any, ...], attribute: str) -> list[str]:
    return [text for part in parts if isinstance(text := getattr(part, attribute, None), str)]


class Evaluators:
    """The cobaya model and the sampling space of each target, made on first use."""

    def __init__(self) -> None:
        self._evaluators: dict[str, TargetEvaluator] = {}

    def evaluator(self, target: "Target") -> TargetEvaluator:
        if target.model_key not in self._evaluators:
            try:
                self._evaluators[target.model_key] = TargetEvaluator(
                    target.info, residuals=target.stored is not None
                )
            except InputError as error:
                raise InputError(f"{target}: {error}") from None
        return self._evaluators[target.model_key]

    def space(self, target: "Target") -> Space:
        return Space(target.stored, self.evaluator(target).priors)
