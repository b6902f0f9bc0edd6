"""An earlier result as a normalised density: one that we ship, or anybody's chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.loading import load
from cosmogain.chains.names import COSMOLOGICAL
from cosmogain.common.errors import InputError, unknown
from cosmogain.data import load_figures
from cosmogain.stats import Density, Samples, fit_density
from cosmogain.stats.normal import Normal

# A result that says nothing of these was made in flat ΛCDM.
_FLAT_LCDM = {"omk": 0.0, "w": -1.0, "wa": 0.0}
_THEORY_INPUTS = ("H0", "ombh2", "omch2", "logA", "ns", "tau", "omk", "w", "wa", "mnu")


@dataclass(frozen=True, eq=False)
class StoredPosterior:
    names: tuple[str, ...]
    fixed: Mapping[str, float]
    """The values that the analysis assumed."""
    approximation: str
    """How `density` differs from the posterior, to be shown beside any result."""
    known: Normal | Samples

    @cached_property
    def density(self) -> Normal | Density:
        return self.known if isinstance(self.known, Normal) else fit_density(self.known)


def stored_posterior(source: str, parameters: Sequence[str] | None = None) -> StoredPosterior:
    """`source` is a built-in name or a chain. Parameters that are not chosen are marginalised."""
    built_in = load_figures("posteriors")
    if source in built_in:
        return _gaussian(source, parameters)
    if source.isidentifier() and not any(Path().glob(f"{source}*")):
        raise InputError(f"{unknown('prior', source, built_in)} Or give the path of a chain.")
    return _from_chain(load(source), parameters)


def _gaussian(source: str, parameters: Sequence[str] | None) -> StoredPosterior:
    figures = load_figures("posteriors")[source]
    names = tuple(dict.fromkeys(parameters or figures["params"]))
    for name in names:
        if name not in figures["params"]:
            raise unknown(f"parameter of {source}", name, figures["params"])
    chosen = [figures["params"].index(name) for name in names]
    cov = np.array(figures["correlation"]) * np.outer(figures["sd"], figures["sd"])
    normal = Normal(np.array(figures["mean"])[chosen], cov[np.ix_(chosen, chosen)])
    approximation = (
        f"{source} is a Gaussian approximation to the flat ΛCDM posterior of {figures['citation']}."
    )
    return StoredPosterior(names, _FLAT_LCDM | figures["fixed"], approximation, normal)


def _from_chain(chain: Chain, parameters: Sequence[str] | None) -> StoredPosterior:
    names = [chain.find(name) or name for name in parameters] if parameters else _default_parameters(chain)
    varied = {*chain.columns, *chain.missing}
    fixed = {name: value for name, value in _FLAT_LCDM.items() if name not in varied}
    fixed |= {name: value for name, value in chain.fixed.items() if name in _THEORY_INPUTS}
    approximation = f"{chain.source} is approximated by a density fitted to its samples."
    return StoredPosterior(tuple(names), fixed, approximation, chain.samples(names))


def _default_parameters(chain: Chain) -> Sequence[str]:
    """The cosmology in the parameters that every theory takes, if the chain fixes it in those."""
    inputs = [name for name in _THEORY_INPUTS if chain.find(name)]
    if "logA" not in inputs and chain.find("sigma8"):
        inputs.append("sigma8")
    sampled = [name for name in chain.sampled if name in COSMOLOGICAL or name in chain.cosmological]
    if "omch2" in inputs and len(inputs) <= len(sampled):
        return inputs
    return sampled or chain.sampled
