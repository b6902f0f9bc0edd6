"""A run's prior as far as its files tell it, with none of their code run."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.priors.formula import Formula
from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.models.prior import from_cube
from cosmogain.parameters import PARAMETERS
from cosmogain.stats.marginal_likelihood.prior_volume import prior_fraction

# These fail only in the ways that `failure_risk` looks for.
_BOLTZMANN_CODES = ("camb", "classy")
_OUR_THEORIES = ("cosmogain.theory.Fast", "cosmogain.theory.CCL")
_TRIAL_DRAWS = 4096


def distribution(prior: Prior) -> Any:
    """The normalised scipy distribution."""
    import scipy.stats

    if prior.dist == "uniform":
        return scipy.stats.uniform(prior.low, prior.high - prior.low)
    if prior.dist == "norm":
        ends = (np.array([prior.low, prior.high]) - prior.args["loc"]) / prior.args["scale"]
        return scipy.stats.truncnorm(*ends, **prior.args)
    if not isinstance(family := getattr(scipy.stats, prior.dist, None), scipy.stats.rv_continuous):
        raise Withheld(f"The prior {prior} is of a kind that cannot be evaluated.")
    return family(**prior.args)


def ln_density(prior: Prior, values: Array) -> Array:
    """The normalised log-density of a prior. A value that rounding took past a limit counts as on it."""
    if prior.dist == "uniform":
        return np.full(len(values), -np.log(prior.high - prior.low))
    return np.asarray(distribution(prior).logpdf(np.clip(values, prior.low, prior.high)))


class StoredPrior:
    """The one-dimensional priors of the sampled parameters, and cobaya's `prior:` functions of them."""

    def __init__(self, chain: Chain, priors: Mapping[str, Prior]) -> None:
        self._chain, self._priors, self._settings = chain, priors, chain.settings

    def ln_functions(self, points: Array) -> Array:
        """The sum of the `prior:` functions at points (n, d)."""
        total = np.zeros(len(points))
        for name, text in self._chain.prior_functions.items():
            try:
                total += self._evaluate(text, points, ())
            except Withheld as cause:
                raise Withheld(f"The prior function {name!r} was not evaluated: {cause}.") from None
        return total

    def fraction(self, seed: int) -> Measured:
        """ln of the share of the one-dimensional priors that the `prior:` functions leave."""
        if not self._chain.prior_functions:
            return Measured(0.0, 0.0)
        return prior_fraction(len(self._priors), lambda u: self.ln_functions(self._from_cube(u)), seed=seed)

    def failure_risk(self) -> str | None:
        """Why the theory code may fail on part of the prior, if the run shows a cause."""
        priors, block = self._priors, self._settings.get("theory") or {}
        theories = [(options or {}).get("class") or name for name, options in block.items()]
        if self._settings and not theories:
            return None
        if unknown := [name for name in theories if name not in _BOLTZMANN_CODES + _OUR_THEORIES]:
            return f"nothing is known about its theory {unknown[0]}"
        if solved := next((name for name in ("theta_MC_100", "theta_s_100") if name in priors), None):
            return f"it samples {solved}, and the theory rejects points where H0 falls outside its range"
        if "omk" in priors and priors["omk"].low < 0:
            return "some closed universes have no big bang"
        reionises = not theories or any(name in _BOLTZMANN_CODES for name in theories)
        if reionises and "tau" in priors and distribution(priors["tau"]).ppf(0.99) > 0.2:
            return "a high tau has no redshift of reionisation"
        if np.any(self._trial_values("w") + self._trial_values("wa") > 0):
            return "w + wa can be positive"
        return "omch2 can be negative" if np.any(self._trial_values("omch2") < 0) else None

    @cached_property
    def _distributions(self) -> list[Any]:
        """Each parameter's prior, as a scipy distribution."""
        return [distribution(prior) for prior in self._priors.values()]

    def _from_cube(self, cube: Array) -> Array:
        """Points of the one-dimensional priors for points of the unit cube."""
        return from_cube(self._distributions, cube)

    def _trial_values(self, name: str) -> Array | float:
        """A parameter at draws from the prior that pass its cuts. One that the run never sets is standard."""
        entry = self._settings.get("params", {}).get(name)
        text = entry.get("value") if isinstance(entry, dict) else None
        if name not in self._priors and (name in self._chain.fixed or not isinstance(text, str)):
            return self._chain.fixed.get(name, PARAMETERS[name].standard or 0.0)
        points = self._from_cube(np.random.default_rng(0).random((_TRIAL_DRAWS, len(self._priors))))
        points = points[self.ln_functions(points) > -np.inf]
        if name in self._priors:
            return points[:, list(self._priors).index(name)]
        try:
            return self._evaluate(str(text), points, ())
        except Withheld as cause:
            raise Withheld(f"The parameter {name} was not evaluated: {cause}.") from None

    def _evaluate(self, text: str, points: Array, callers: tuple[str, ...]) -> Array:
        """A formula, whose arguments have the file's names and units and may be formulae themselves."""
        formula, chain = Formula(text), self._chain
        values: dict[str, Array | float] = {}
        for name, value in (*chain.fixed.items(), *zip(self._priors, points.T, strict=True)):
            original, factor = chain.as_written(name)
            if original in formula.arguments:
                values[original] = value / factor
        for name in formula.arguments:
            entry = self._settings["params"].get(name)
            definition = entry.get("value") if isinstance(entry, dict) else entry
            if name not in values and name not in callers and isinstance(definition, str):
                if len(callers) > 4:
                    raise Withheld("its parameters are defined through too many others")
                values[name] = self._evaluate(definition, points, (*callers, name))
        return formula(values)
