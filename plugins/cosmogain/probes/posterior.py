"""An earlier result, used as a prior."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from cobaya.typing import unset_params

from cosmogain.chains.stored import BEYOND_STANDARD, MODELS, built_in_models, is_built_in, stored_posterior
from cosmogain.common.errors import InputError
from cosmogain.common.plugin import stop
from cosmogain.probes.base import Probe
from cosmogain.theory.theta_prior import theta_slope

# YAML files drop these before any component sees them, so they are worked out from what the theory takes.
_DROPPED: dict[str, tuple[str, Callable[[float], float]]] = {
    "logA": ("As", lambda amplitude: math.log(1e10 * amplitude)),
    "theta_MC_100": ("cosmomc_theta", lambda theta: 100 * theta),
}
_BACKGROUND = {"omk": 0.0, "w": -1.0, "wa": 0.0, "mnu": 0.06}


class Posterior(Probe):
    r"""The normalised density of an earlier posterior: an approximation to Planck 2018 \cite{Planck:2018vyg},
    Planck 2015 \cite{Planck:2015fie} or WMAP9 \cite{Hinshaw:2012aka}, or a density fitted to a chain.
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
            if carried := {name: fixed[name] for name in ("mnu", *BEYOND_STANDARD) if name in fixed}:
                defaults["params"] = carried
        return defaults

    @property
    def surveys(self) -> frozenset[str]:
        return self._stored.surveys

    def initialize(self) -> None:
        given: object = self.parameters
        if isinstance(given, str):  # cobaya's type check takes a string for a list of strings
            raise InputError(f"`parameters` is a list: write [{given}].")
        if self.model != "lcdm" and not is_built_in(self.source):
            raise InputError(
                f"`model` chooses a built-in posterior, and {self.source} is none. Leave it out."
            )
        self._stored = stored_posterior(self.source, self.parameters, self.model)
        self._density = self._stored.density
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
        return {_DROPPED[name][0] if name in _DROPPED else name: None for name in others}

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        parameterization = provider.model.parameterization
        inputs, constants = parameterization.input_params(), parameterization.constant_params()
        names, in_theta = self._stored.names, "cosmomc_theta" in inputs or "thetastar" in inputs
        # Along a geometric degeneracy ∂θ/∂H0 changes several times over, so the density must follow the run.
        self._slope_power = ("theta_MC_100" in names and "H0" in inputs) - ("H0" in names and in_theta)
        for name in MODELS[self.model]:
            if name in names and (name not in inputs or name in constants):
                raise stop(
                    self.get_name(),
                    f"{self.source} in {self.model} varies {name}, which this run does not. "
                    f"Sample {name}, or leave `model` out.",
                )
        for name, value in self._stored.fixed.items():
            if name in inputs and not math.isclose(constants.get(name, math.nan), value, abs_tol=1e-9):
                raise stop(
                    self.get_name(),
                    f"{self.source} was made with {name} = {value:g}, and is wrong for a run with any other. "
                    f"Fix {name} to that, or {self._remedy(name)}.",
                )

    def _remedy(self, name: str) -> str:
        for model in built_in_models(self.source) if is_built_in(self.source) else ():
            if name in MODELS[model] and self.model == "lcdm":
                return f"set `model: {model}`"
        return "set `source` to a chain of this run's model"

    def logp(self, **params: float) -> float:
        point = [params[name] if name in params else self._value(name) for name in self._stored.names]
        log_pdf = float(self._density.log_pdf(point))
        if self._slope_power and log_pdf > -math.inf:
            run = {**self.provider.params, **dict(zip(self._stored.names, point, strict=True))}
            rest = (run.get(name, default) for name, default in _BACKGROUND.items())
            log_pdf += self._slope_power * math.log(theta_slope(run["H0"], run["ombh2"], run["omch2"], *rest))
        return log_pdf

    def _value(self, name: str) -> float:
        basis, convert = _DROPPED.get(name, (name, float))
        return float(convert(self.provider.get_param(basis)))
