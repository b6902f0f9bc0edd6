"""cobaya's MCMC, `post` and nested output. Its YAML is read as data: no tag, lambda or pickle is run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cosmogain.chains.chain import OPEN, Chain, Prior
from cosmogain.chains.formats.paths import on_disk
from cosmogain.chains.prepare.rows import at_unit_temperature, common_header, from_rows, read_files
from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import comments, read_text

_Block = dict[str, Any]


class _DataLoader(yaml.SafeLoader):
    """Reads what a tag such as `!!python/object` would have built as None."""


_DataLoader.add_constructor(None, lambda loader, node: None)


def header(path: Path) -> list[str]:
    """The column names, if cobaya wrote this file."""
    names = next((line.split() for line in comments(path) if "minuslogpost" in line), [])
    return names if names[:2] == ["weight", "minuslogpost"] else []


def sidecar(root: str, suffix: str) -> Path:
    """The file beside a run's rows that has this suffix."""
    return on_disk(root + suffix if root.endswith("/") else f"{root}.{suffix}")


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run's rows, with what its updated.yaml and .logZ say about them."""
    first, names = common_header({path: header(path) for path in files})
    declared = [name for name in names[2:] if name.partition("__")[0] not in ("chi2", "minuslogprior")]
    chain = from_rows(root, "cobaya", read_files(files, names, first), declared)
    chain = replace(chain, prior_normalised=chain.log_prior is not None)
    chain = at_unit_temperature(chain, temperature(chain))
    if (evidence := sidecar(root, "logZ")).is_file():
        found = load_yaml(evidence)
        ln_z, error = _number(found.get("logZ")), _number(found.get("logZstd"))
        chain = replace(chain, ln_z=ln_z, ln_z_err=error, ln_z_of_whole_box=True)
    model_file = sidecar(root, "updated.yaml")
    if not model_file.is_file():
        return chain.noting(f"Without {model_file.name}, the priors are unknown.")
    try:
        return replace(described(chain, load_yaml(model_file)), model_file=model_file)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{model_file} is not as cobaya writes it: {error}.") from None


def temperature(chain: Chain) -> float:
    """T from the columns, where only the log-posterior is divided by it. `post` output has none left."""
    if chain.log_posterior is None or chain.log_likelihood is None or chain.log_prior is None:
        return 1.0
    whole = chain.log_likelihood + chain.log_prior
    usable = np.isfinite(whole) & np.isfinite(chain.log_posterior) & (chain.log_posterior != 0)
    if not usable.any():
        return 1.0
    low, ratio, high = np.quantile(whole[usable] / chain.log_posterior[usable], [0.1, 0.5, 0.9])
    return float(f"{ratio:.6g}") if abs(ratio - 1) > 1e-3 and high - low < 1e-5 * ratio else 1.0


def post_options(chain: Chain) -> _Block | None:
    """The `post` block that made this chain, if one did."""
    if chain.model_file is None:
        return None
    path = on_disk(str(chain.model_file).removesuffix(".gz").removesuffix("updated.yaml") + "input.yaml")
    options = load_yaml(path).get("post") if path.is_file() else None
    return options if isinstance(options, dict) else None


def load_yaml(path: Path) -> _Block:
    """One of cobaya's YAML files as plain data."""
    try:
        content = yaml.load(read_text(path), _DataLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is empty, or is not as cobaya writes it.")
    return content


def _number(value: object) -> float | None:
    """A value as a float, or None. Plain YAML reads 1e-9 as text."""
    try:
        return float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else None
    except ValueError:
        return None


def described(chain: Chain, info: Mapping[str, Any]) -> Chain:
    """The chain with all that cobaya's updated input says about it."""
    params = {str(k): v if isinstance(v, dict) else {"value": v} for k, v in info.get("params", {}).items()}
    priors = {name: _prior(entry["prior"]) for name, entry in params.items() if entry.get("prior")}
    values = {name: _number(entry.get("value")) for name, entry in params.items() if name not in priors}
    theories, likelihoods = info.get("theory") or {}, info.get("likelihood") or {}
    sampler = next(iter(info.get("sampler") or {}), "").lower()
    if sampler == "mcmc":
        # cobaya's --force leaves the .logZ of an earlier nested run in place.
        chain = replace(chain, ln_z=None, ln_z_err=None)
    nested = chain.ln_z is not None or any(word in sampler for word in ("polychord", "nested", "nautilus"))
    functions = {str(name): str(text) for name, text in (info.get("prior") or {}).items()}
    inputs = {name: _inputs(entry) for name, entry in likelihoods.items()}
    theory_inputs = frozenset().union(*map(_inputs, theories.values()))
    # Feedback is a nuisance of the probes that ask for it, unless the theory gives it to every probe.
    if "mead2020_feedback" not in str(theories):
        theory_inputs -= frozenset().union(*inputs.values()) & {"HMCode_logT_AGN"}
    return chain.with_priors(
        priors,
        format="cobaya (CLASS)" if any("classy" in name for name in theories) else "cobaya",
        kind="nested" if nested else "mcmc" if sampler == "mcmc" else "unknown",
        derived=frozenset(chain.columns.keys() - priors.keys()) if priors else None,
        cosmological=_with_arguments(params, theory_inputs),
        fixed={name: value for name, value in values.items() if value is not None},
        prior_functions=functions,
        settings=info,
        labels={name: str(entry["latex"]) for name, entry in params.items() if entry.get("latex")},
        likelihoods=tuple(name for name in chain.likelihoods or likelihoods if name != "one"),
        inputs={name: _with_arguments(params, taken) for name, taken in inputs.items() if taken},
    )


def _inputs(component: _Block | None) -> frozenset[str]:
    """The parameters that a theory or a likelihood takes."""
    component = component or {}
    return frozenset(map(str, component.get("input_params") or _lambda_arguments(component.get("external"))))


def _lambda_arguments(text: object) -> set[str]:
    """The arguments of a lambda that is written as text."""
    match = re.match(r"lambda\s([\w\s,]+):", text) if isinstance(text, str) else None
    return set(match[1].replace(",", " ").split()) if match else set()


def _with_arguments(params: dict[str, _Block], names: frozenset[str]) -> frozenset[str]:
    """These parameters, and those of which they are functions, as logA is behind As."""
    found, waiting = set(names), set(names)
    while waiting:
        arguments = _lambda_arguments(params.get(waiting.pop(), {}).get("value"))
        waiting |= arguments - found
        found |= arguments
    return frozenset(found)


def _prior(entry: _Block | list[float]) -> Prior:
    """The prior in an entry of cobaya's `params` block."""
    if isinstance(entry, list):
        return Prior("uniform", float(min(entry)), float(max(entry)))
    dist = str(entry.get("dist", "uniform"))
    args = {key: float(value) for key, value in entry.items() if key not in ("dist", "periodic")}
    if dist == "truncnorm" and "min" in args:
        low, high = args.pop("min"), args.pop("max", np.inf)
        return Prior("norm", low, high, {"loc": 0.0, "scale": 1.0} | args)
    if "min" in args or "max" in args:
        low, high = args.pop("min", 0.0), args.pop("max", 1.0)
        if dist == "uniform":
            return Prior(dist, low, high)
        args |= {"loc": low, "scale": high - low}
    loc, scale = args.get("loc", 0.0), args.get("scale", 1.0)
    if dist == "uniform":
        return Prior(dist, loc, loc + scale)
    if dist in ("norm", "truncnorm"):
        low, high = args.get("a", OPEN[0]), args.get("b", OPEN[1])
        return Prior("norm", loc + low * scale, loc + high * scale, {"loc": loc, "scale": scale})
    import scipy.stats

    family = getattr(scipy.stats, dist, None)
    if not isinstance(family, scipy.stats.rv_continuous):
        raise ValueError(f"scipy.stats has no distribution {dist!r}")
    low, high = family.support(**args)
    return Prior(dist, float(low), float(high), args | {"loc": loc, "scale": scale})
