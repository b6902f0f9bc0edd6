"""An earlier result as a normalised density: one that we ship, or anybody's chain."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains import nested_files
from cosmogain.chains.chain import Chain
from cosmogain.chains.loading import load
from cosmogain.chains.names import COSMOLOGICAL, EXTENSIONS, MODEL_PARAMETERS
from cosmogain.chains.ridge import Ridge
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.data import FOLDER, load_figures
from cosmogain.data.citations import entries
from cosmogain.stats import Density, Samples, fit_density
from cosmogain.stats.normal import Normal

COMPUTED, FORMAT = FOLDER / "posteriors.npz", 1
MODELS = {name: MODEL_PARAMETERS[name] for name in ("lcdm", "olcdm", "wcdm")}
_RANGES = {"omk": (-0.3, 0.3), "w": (-3, -0.3), "wa": (-3, 2)}
# WMAP and Planck saw the same sky, so no two of their likelihoods or posteriors are independent.
PRIMARY_CMB = frozenset({"the primary CMB"})

_LCDM_PARAMETERS = ("H0", "ombh2", "omch2", "logA", "ns", "tau")
# A ridge starts with the variables of the expansion history, whose bounds a marginal cannot do without.
_BACKGROUND = 4
_DRAWS = 50_000
_THEORY_INPUTS = ("H0", "ombh2", "omch2", "logA", "ns", "tau", "omk", "w", "wa", "mnu")
# These change late-time predictions too, wherever an analysis leaves their standard values.
BEYOND_STANDARD = {"nnu": 3.045, "meffsterile": 0.0, "nrun": 0.0, "nrunrun": 0.0}


@dataclass(frozen=True, eq=False)
class StoredPosterior:
    names: tuple[str, ...]
    fixed: Mapping[str, float]
    """The values that the analysis assumed."""
    approximation: str
    """How `density` differs from the posterior, to be shown beside any result."""
    known: Normal | Ridge | Samples
    files: tuple[Path, ...] = ()
    bibtex: str = ""
    surveys: frozenset[str] = frozenset()
    """Names for the measurements in it, as far as they are known."""
    source: str = ""

    @cached_property
    def density(self) -> Normal | Ridge | Density:
        return fit_density(self.known) if isinstance(self.known, Samples) else self.known


def is_built_in(source: str) -> bool:
    return source in load_figures("posteriors")


def stored_posterior(
    source: str, parameters: Sequence[str] | None = None, model: str = "lcdm"
) -> StoredPosterior:
    """`source` is a built-in name or a chain. Parameters that are not chosen are marginalised.

    `model` chooses among the built-in posteriors. A chain has the model that it was run with.
    """
    if not is_built_in(source):
        if source.isidentifier() and not any(Path().glob(f"{source}*")):
            raise InputError(
                f"{unknown('prior', source, load_figures('posteriors'))} Or give the path of a chain."
            )
        return _from_chain(load(source), parameters)
    figures = load_figures("posteriors")[source]
    if model not in built_in_models(source):
        raise _not_known_in(source, model)
    published = model == "lcdm" and "mean" in figures
    return replace(
        _built_in(source, model, parameters),
        files=(FOLDER / "posteriors.toml" if published else COMPUTED,),
        source=source,
        bibtex=entries(figures["cites"]),
        surveys=PRIMARY_CMB.union(figures.get("also_uses", ())),
    )


def built_in_models(source: str) -> Sequence[str]:
    return tuple(load_figures("posteriors")[source].get("models", MODELS))


def _not_known_in(source: str, model: str) -> InputError:
    freed = MODEL_PARAMETERS.get(model)
    if freed is None:
        return unknown(f"model for {source}", model, built_in_models(source))
    ranges = ", ".join(
        f"{name}: {{prior: {{min: {_RANGES[name][0]}, max: {_RANGES[name][1]}}}}}" for name in freed
    )
    return InputError(
        f"The prior {source} is built in for {', '.join(built_in_models(source))} only. It does not "
        f"constrain {' and '.join(freed)} in {model}, where its other parameters would shift too. Use a "
        "chain of that model. Or, to take the flat ΛCDM posterior as it is, give the study's model a "
        f"range: `models: {{{model}: {{{ranges}}}}}`."
    )


def _built_in(source: str, model: str, parameters: Sequence[str] | None) -> StoredPosterior:
    figures = load_figures("posteriors")[source]
    available = [*_LCDM_PARAMETERS, *MODELS[model]]
    names = tuple(dict.fromkeys(parameters or available))
    for name in names:
        if name not in available:
            raise unknown(f"parameter of {source} in {model}", name, available)
    fixed = {name: value for name, value in EXTENSIONS.items() if name not in available} | figures["fixed"]
    if model == "lcdm" and "mean" in figures:
        cov = np.array(figures["correlation"]) * np.outer(figures["sd"], figures["sd"])
        note = f"{source} is a Gaussian approximation to the flat ΛCDM posterior of {figures['citation']}."
        return StoredPosterior(names, fixed, note, _marginal(figures["params"], figures["mean"], cov, names))
    record, arrays = computed_posterior(source, model)
    note = f"{source} in {model} is {record['approximation']}, with priors {record['priors']}."
    if caveat := figures.get("caveats", {}).get(model):
        note += f" {caveat}"
    if model == "lcdm":
        return StoredPosterior(names, fixed, note, _marginal(record["variables"], **arrays, names=names))
    variables = tuple(record["variables"])
    ridge = Ridge(variables, variables, **arrays)
    if len(names) >= _BACKGROUND and set(names) == set(variables[: len(names)]):
        return StoredPosterior(names, fixed, note, ridge.leading(names))
    draws = Samples(ridge.sample(_DRAWS, 0), names=variables, bounds=ridge.bounds).select(names)
    return StoredPosterior(names, fixed, f"{note} This marginal is fitted to draws from it.", draws)


def computed_posterior(source: str, model: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """What scripts/cmb_posteriors.py stored: the record of how it was made, and its arrays."""
    with np.load(COMPUTED) as stored:
        contents = json.loads(stored["contents"].item())
        if contents["format"] != FORMAT:
            raise InputError(
                f"{COMPUTED} has format {contents['format']}, not {FORMAT}. Reinstall cosmogain."
            )
        key = f"{source}.{model}"
        arrays = {name.rpartition(".")[2]: stored[name] for name in stored if name.startswith(f"{key}.")}
    return contents["posteriors"][key], arrays


def _marginal(params: Sequence[str], mean: ArrayLike, cov: Array, names: Sequence[str]) -> Normal:
    chosen = [params.index(name) for name in names]
    return Normal(np.asarray(mean)[chosen], cov[np.ix_(chosen, chosen)])


def _from_chain(chain: Chain, parameters: Sequence[str] | None) -> StoredPosterior:
    names = [chain.find(name) or name for name in parameters] if parameters else _default_parameters(chain)
    varied = {*chain.columns, *chain.missing}
    fixed = {name: value for name, value in EXTENSIONS.items() if name not in varied}
    fixed |= {name: value for name, value in chain.fixed.items() if name in _THEORY_INPUTS}
    for name, standard in BEYOND_STANDARD.items():
        if not math.isclose(chain.fixed.get(name, standard), standard, rel_tol=3e-3):
            fixed[name] = chain.fixed[name]
    approximation = f"{chain.source} is approximated by a density fitted to its samples."
    return StoredPosterior(
        tuple(names),
        fixed,
        approximation,
        chain.samples(names),
        _files(chain),
        surveys=chain.surveys,
        source=chain.source,
    )


def _files(chain: Chain) -> tuple[Path, ...]:
    """A chain's source is a file, a folder, or the root of its files' names."""
    root = Path(chain.source)
    ends = "|".join([r"_+\d+\.(txt|fits)", r"\..+", *map(re.escape, nested_files.SUFFIXES)])
    pattern = re.compile(f"{re.escape(root.name)}({ends})?(\\.gz)?")
    found = [path for path in root.parent.iterdir() if path.is_file() and pattern.fullmatch(path.name)]
    return tuple(sorted(path.resolve() for path in found or root.rglob("*") if path.is_file()))


def _default_parameters(chain: Chain) -> Sequence[str]:
    """The cosmology in the parameters that every theory takes, if the chain fixes it in those."""
    inputs = [name for name in _THEORY_INPUTS if chain.find(name)]
    inputs += [name for name in (*BEYOND_STANDARD, "YHe") if name in chain.sampled]
    if "logA" not in inputs and chain.find("sigma8"):
        inputs.append("sigma8")
    sampled = [name for name in chain.sampled if name in COSMOLOGICAL or name in chain.cosmological]
    if "H0" in inputs and "omch2" in inputs and len(inputs) <= len(sampled):
        return inputs
    return sampled or chain.sampled
