"""An earlier result, used as a prior."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cobaya.typing import unset_params

from cosmogain.common.errors import InputError
from cosmogain.common.plugin import stop
from cosmogain.parameters import EXTENSIONS, THEORY_INPUTS, canonical, conversion, theta_arguments
from cosmogain.posteriors import validity
from cosmogain.posteriors.fitted_prior import h_squared_power
from cosmogain.posteriors.stored import is_built_in, stored_posterior
from cosmogain.probes.base import Probe
from cosmogain.theory.theta_prior import theta_slope

# YAML files drop these before any component sees them, so they are worked out from what the theory takes.
_FROM_INPUT = {name: conversion(name, source).formula for name, source in THEORY_INPUTS.items()}


class Posterior(Probe):
    r"""The normalised density of an earlier posterior: an approximation to Planck 2018 \cite{Planck:2018vyg},
    Planck 2015 \cite{Planck:2015fie} or WMAP9 \cite{Hinshaw:2012aka}, or a density fitted to a chain.

    Args:
        source: the name of a built-in posterior, or the path of a chain.
        model: the model in which the built-in posterior was found.
        parameters: those to keep. The rest are integrated out.
    """

    speed: float = 20_000
    source: str = "planck2015"
    model: str = "lcdm"
    parameters: list[str] | None = None

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The neutrinos and the running are those of the earlier analysis, not the theory's defaults."""
        with suppress(InputError):  # `initialize` reports it
            fixed = stored_posterior(str(input_options.get("source", cls.source))).fixed
            if carried := {n: x for n, x in fixed.items() if n in validity.STANDARD and n not in EXTENSIONS}:
                defaults["params"] = carried
        return defaults

    def initialize(self) -> None:
        given: object = self.parameters
        if isinstance(given, str):  # cobaya's type check takes a string for a list of strings
            raise InputError(f"`parameters` is a list: write [{given}].")
        if self.model != "lcdm" and not is_built_in(self.source):
            raise InputError(
                f"`model` chooses a built-in posterior, and {self.source} is none. Leave it out."
            )
        self._stored = stored_posterior(self.source, self.parameters, self.model)
        self._density, self._surveys = self._stored.density, self._stored.surveys
        self.files += self._stored.files
        self._cite_only(self._stored.bibtex)
        self.approximation = self._stored.approximation
        self.mpi_info("%s", self.approximation)

    def get_can_support_params(self) -> tuple[str, ...]:
        return self._stored.names

    def get_requirements(self) -> dict[str, None]:
        if self.input_params is unset_params:  # cobaya asks again once it has handed out the sampled ones
            return {}
        others = (name for name in self._stored.names if name not in self.input_params)
        return {THEORY_INPUTS.get(name, name): None for name in others}

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        run, names = self._stored.model_of(provider.model.info()), self._stored.names
        try:
            notes = self._stored.require_valid_in(run, "set `model: {}`")
        except InputError as error:
            raise stop(self.get_name(), error) from None
        for note in notes:
            self.mpi_info("%s", note)
        self.approximation = " ".join([self._stored.approximation, *notes])
        parameterization = provider.model.parameterization
        inputs, sampled = parameterization.input_params(), list(parameterization.sampled_params())
        # The density must be one in the run's variables. Along a geometric degeneracy, ∂θ/∂H0 changes
        # several times over.
        in_theta = "cosmomc_theta" in inputs or "thetastar" in inputs
        self._slope_power = ("theta_MC_100" in names and "H0" in inputs) - ("H0" in names and in_theta)
        self._h_power = 2 * h_squared_power(names, sampled) if "H0" in names else 0
        self._constants = {name: value for name, value in run.items() if isinstance(value, float)}
        self._usual = {
            n: canonical(n)
            for n in inputs
            if canonical(n) in (*EXTENSIONS, "mnu", "ombh2", "omch2") or n == "H0"
        }

    def logp(self, **params: float) -> float:
        point = {name: params[name] if name in params else self._value(name) for name in self._stored.names}
        log_pdf = float(self._density.log_pdf([*point.values()]))
        if log_pdf > -math.inf and self._h_power:
            log_pdf += self._h_power * math.log(point["H0"] / 100)
        if log_pdf > -math.inf and self._slope_power:
            run = self._constants | {self._usual[name]: self.provider.params[name] for name in self._usual}
            if arguments := theta_arguments(run | point):
                log_pdf += self._slope_power * math.log(theta_slope(*arguments[0]))
        return log_pdf

    def _value(self, name: str) -> float:
        """A parameter that is no input of this likelihood, from the theory."""
        return float(_FROM_INPUT.get(name, float)(self.provider.get_param(THEORY_INPUTS.get(name, name))))
