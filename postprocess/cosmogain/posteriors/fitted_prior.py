"""A chain as a prior: the parameters that carry its cosmology, and a density in them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import OPEN, Bounds, Chain
from cosmogain.chains.prepare.matching import unexplained
from cosmogain.chains.priors.formula import Formula
from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.parameters import CONVERTIBLE, PARAMETERS, completed, family, theta_arguments
from cosmogain.posteriors.validity import STANDARD, Physics, is_standard
from cosmogain.stats import Samples, fit_density
from cosmogain.stats.density.distribution import Distribution, Seed

_DENSITIES = ("omegam", "omegamh2", "ombh2", "omch2", "omegab", "omegac")
_OVER_H_SQUARED = frozenset({"omegam", "omegab", "omegac"})
_THEORY_BACKGROUND = ("H0", "ombh2", "omch2")
_BACKGROUND = ("H0", "theta_MC_100", "theta_s_100", *_DENSITIES, "rdrag", "hrdrag")
_POSITIVE = {*_BACKGROUND, *family("amplitude") - {"logA"}, "mnu"}
_NORMALISING_DRAWS = 20_000
# r_drag is taken to follow from ω_b and ω_c if they leave less than this fraction of its spread.
_DERIVED = 0.05


def with_conversions(chain: Chain, physics: Physics, *, theta: bool = False) -> Chain:
    """The chain with a column for each parameter that follows from its own, and if asked for θ."""
    columns = {name: values for name, values in chain.columns.items() if np.ptp(values) != 0}
    fixed = {name: float(chain.columns[name][0]) for name in chain.columns.keys() - columns} | {**chain.fixed}
    fixed |= {name: value for name, value in physics.items() if isinstance(value, float)}
    known = completed(fixed | columns)
    # The formula for θ knows curvature, w, wa and the neutrinos' mass, and nothing else.
    usual = all(name in ("omk", "w", "wa", "mnu") or is_standard(name, v) for name, v in physics.items())
    recorded = all(name in known for name in physics)
    if theta and usual and recorded and "theta_MC_100" not in known and (rows := theta_arguments(known)):
        known["theta_MC_100"] = angles(rows)
    added = {name: values for name, values in known.items() if name not in columns and np.ndim(values)}
    derived = None if chain.derived is None else chain.derived | added.keys()
    return replace(chain, columns=columns | added, fixed=fixed, derived=derived)


def angles(rows: Sequence[Sequence[float]]) -> Array:
    """100 θ_MC for each row of `theta_arguments`."""
    from cosmogain.theory.theta_prior import theta

    return np.array([theta(*row) for row in rows])


def default_parameters(chain: Chain, sampled: Sequence[str], physics: Physics) -> list[str]:
    """The whole cosmology of `with_conversions`' chain, with none of its parameters a function of others.

    They are those that every theory takes, if the chain fixes them. `sampled` are its original parameters.
    """
    free = [name for name, value in physics.items() if value is None and name in chain.columns]
    own = [name for name in _BACKGROUND if name in sampled]
    whole = all(name in chain.columns or name in chain.fixed for name in _THEORY_BACKGROUND)
    inputs = [name for name in _THEORY_BACKGROUND if name in chain.columns]
    if whole and len(inputs) <= len(own) + len(set(chain.missing) & set(_BACKGROUND)):
        chosen = inputs
        has_rdrag = own[-1:] in (["rdrag"], ["hrdrag"])
        if has_rdrag and unexplained(chain, chain.column("rdrag"), inputs + free) > _DERIVED:
            chosen.append("rdrag")
    else:
        chosen = []
        for name in own:
            known = completed({**chain.fixed, **dict.fromkeys(chosen, 1.0)})
            if name not in known and not (name.startswith("theta") and chosen):
                chosen.append(name)
    if family("amplitude") & {*sampled, *chain.missing}:
        # A_s gives the amplitude of matter's fluctuations only with the rest of the cosmology.
        order = ("logA", "sigma8", "S8") if whole else ("sigma8", "S8", "logA")
        chosen += [name for name in order if name in chain.columns][:1]
    chosen += [
        name for name in ("ns", "tau") if name in sampled or (name in chain.columns and "zre" in sampled)
    ]
    if not chosen and not any(name in PARAMETERS or name in chain.cosmological for name in sampled):
        return list(sampled)
    chosen += sorted(free, key=lambda name: [*STANDARD, name].index(name))
    return chosen or [name for name in sampled if name in PARAMETERS or name in chain.cosmological]


@dataclass(frozen=True, eq=False)
class Support:
    """Where a chain can have samples, and the parameters in which that region is simplest."""

    names: tuple[str, ...]
    variables: tuple[str, ...]
    """`names`, but with the densities that the chain sampled in place of ω_b and ω_c."""
    fixed: Mapping[str, float]
    limits: Mapping[str, Bounds]
    """For `variables`, and for the parameters that follow from them."""
    cuts: tuple[Callable[[Mapping[str, Any]], Array], ...]

    @classmethod
    def of(cls, chain: Chain, sampled: Sequence[str], names: Sequence[str]) -> "Support":
        """The support in `names` of a chain whose original parameters are `sampled`."""
        densities = [name for name in _DENSITIES if name in sampled]
        in_theory_inputs = {*names} & {"H0", *_DENSITIES} == {*_THEORY_BACKGROUND}
        swap = in_theory_inputs and len(densities) == 2 and {*densities} != {"ombh2", "omch2"}
        renamed = dict(zip(("ombh2", "omch2"), densities, strict=True)) if swap else {}
        # A mass that is marginalised has no value to convert with, and its mean is close enough.
        fixed = dict(chain.fixed)
        if "mnu" in chain.columns and "mnu" not in names:
            fixed["mnu"] = float(np.mean(chain.columns["mnu"]))
        example = completed({**fixed, **{name: chain.column(name)[:1] for name in names}})
        if not all(name in example for name in renamed.values()):
            renamed = {}
        limits = {}
        for name in (name for name, values in example.items() if np.ndim(values) and name in chain.columns):
            low, high = chain.bounds.get(name, OPEN)
            positive = name in _POSITIVE and np.nanmin(chain.columns[name]) >= 0
            limits[name] = max(low, 0.0) if positive else low, high
        cuts = []
        for text in chain.prior_functions.values():
            with suppress(Withheld):
                cut = _cut(Formula(text), chain)
                cut(example)
                cuts.append(cut)
        return cls(tuple(names), tuple(renamed.get(name, name) for name in names), fixed, limits, tuple(cuts))

    def values(self, names: Sequence[str], points: Array) -> dict[str, Any]:
        """The columns of points (n, d) by name, with every parameter that follows from them."""
        given = dict(zip(names, points.T, strict=True))
        return completed({**self.fixed, **given}) if CONVERTIBLE & given.keys() else {**self.fixed, **given}

    def contains(self, values: Mapping[str, Any]) -> Array:
        """Whether each row of `values` is within the limits and passes the cuts."""
        inside = np.ones(len(values[self.names[0]]), dtype=bool)
        for name, (low, high) in self.limits.items():
            inside &= (values[name] >= low) & (values[name] <= high)
        for cut in self.cuts:
            inside &= cut(values) > -np.inf
        return inside

    def fit(self, samples: Samples) -> "FittedPrior":
        """A density for samples of `names`, which is zero outside the support."""
        values = self.values(self.names, samples.values)
        bounds = np.array([self.limits.get(name, OPEN) for name in self.variables])
        table = np.clip(np.column_stack([values[name] for name in self.variables]), *bounds.T)
        density = fit_density(
            Samples(table, samples.weights, names=self.variables, bounds=bounds, lengths=samples.lengths)
        )
        inside = self.contains(self.values(self.variables, density.sample(_NORMALISING_DRAWS, 0)))
        limits = np.array([self.limits.get(name, OPEN) for name in self.names])
        return FittedPrior(density, self, limits, math.log(inside.mean()))


@dataclass(frozen=True, eq=False)
class FittedPrior(Distribution):
    """A normalised density in `support.names`."""

    fitted: Distribution
    support: Support
    bounds: Array
    log_inside: float
    """ln of the share of `fitted` that lies in the support."""

    def log_pdf(self, points: ArrayLike) -> Array:
        given, support = np.asarray(points, dtype=float), self.support
        values = support.values(support.names, given.reshape(-1, given.shape[-1]))
        log_pdf = self.fitted.log_pdf(np.column_stack([values[name] for name in support.variables]))
        if power := h_squared_power(support.variables, support.names):
            log_pdf = log_pdf + power * np.log(np.maximum((values["H0"] / 100) ** 2, 1e-300))
        log_pdf = np.where(support.contains(values), log_pdf - self.log_inside, -np.inf)
        return log_pdf.reshape(given.shape[:-1])

    def sample(self, n: int, rng: Seed = None) -> Array:
        generator, support = np.random.default_rng(rng), self.support
        draws = np.empty((0, len(support.names)))
        while len(draws) < n:
            values = support.values(support.variables, self.fitted.sample(n - len(draws), generator))
            more = np.column_stack([values[name] for name in support.names])
            draws = np.vstack([draws, more[support.contains(values)]])
        return draws


def h_squared_power(old: Sequence[str], new: Sequence[str]) -> int:
    """The power of h² that turns a density in `old` into one in `new`, where Ω = ω / h² takes ω's place."""
    count = sum(name in _DENSITIES for name in old)
    if not any(name in _DENSITIES for name in new):
        return 0
    return min(len(_OVER_H_SQUARED.intersection(new)), count) - len(_OVER_H_SQUARED.intersection(old))


def _cut(formula: Formula, chain: Chain) -> Callable[[Mapping[str, Any]], Array]:
    """One of cobaya's `prior:` functions, whose arguments have the names and units of the chain's file."""

    def cut(values: Mapping[str, Any]) -> Array:
        written = {
            theirs: values[ours] / by for ours, (theirs, by) in chain.renamed.items() if ours in values
        }
        return formula({**values, **written})

    return cut
