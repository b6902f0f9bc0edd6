"""Chains that are already in memory, recognised without importing their libraries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.cobaya import temperature
from cosmogain.chains.formats.getdist import KINDS, with_ranges
from cosmogain.chains.formats.nested import integrate
from cosmogain.chains.prepare.rows import at_unit_temperature, deinterleaved, from_columns
from cosmogain.common.errors import InputError
from cosmogain.stats.samples.adapters import getdist_lengths, numeric_columns
from cosmogain.stats.samples.weighted import Samples, as_floats, default_names


def read(source: Any, weights: ArrayLike | None) -> Chain:
    """The chain in an object of getdist, cobaya, anesthetic or pandas, in a mapping or in an array."""
    if hasattr(source, "getParamNames"):
        return _from_getdist(source)
    if isinstance(source, Samples):
        return _from_samples(source)
    if isinstance(source, Mapping) and _are_cobayas([source.get("sample")]):  # a sampler's `products()`
        return _from_cobaya([source["sample"]])
    if _are_cobayas(parts := source if isinstance(source, list | tuple) else [source]):
        return _from_cobaya(parts)
    if hasattr(source, "columns"):
        return _from_frame(source, weights)
    if isinstance(source, Mapping):
        if single := [
            name for name, values in source.items() if not np.iterable(values) or isinstance(values, str)
        ]:
            raise InputError(f"A mapping must hold columns, and {single[0]!r} is a single value.")
        return from_columns("the arrays", "arrays", source, weights=weights)
    return _from_array(source, weights)


def _are_cobayas(parts: Sequence[Any]) -> bool:
    return len(parts) > 0 and all(hasattr(part, "sampled_params") for part in parts)


def _from_cobaya(parts: Sequence[Any]) -> Chain:
    """The `SampleCollection` of each of a run's chains, as cobaya's `load_samples` gives them."""
    if any(list(part.data) != list(parts[0].data) for part in parts):
        raise InputError("These samples of cobaya have different columns, and so are not one run.")
    data = {name: np.concatenate([part.data[name] for part in parts]) for name in parts[0].data}
    sampled, lengths = parts[0].sampled_params, [len(part.data) for part in parts]
    chain = from_columns("cobaya's samples", "cobaya", data, lengths=lengths, declared=sampled)
    chain = replace(chain, derived=frozenset(chain.columns.keys() - set(sampled)), prior_normalised=True)
    return at_unit_temperature(chain, temperature(chain))


def _from_samples(source: Samples) -> Chain:
    """The `Samples` of `cosmogain.stats`, with their bounds."""
    columns = dict(zip(source.names, source.values.T, strict=True))
    chain = from_columns(
        "the samples",
        "arrays",
        columns,
        weights=source.weights,
        lengths=source.lengths or (),
        declared=source.names,
    )
    bounds = {
        name: (low, high) for name, (low, high) in zip(source.names, source.bounds.tolist(), strict=True)
    }
    return replace(chain, kind="mcmc" if source.lengths else "independent", bounds=bounds)


def _from_array(source: Any, weights: ArrayLike | None) -> Chain:
    """An array (rows, parameters) or (steps, walkers, parameters)."""
    values = as_floats(source, "samples")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim not in (2, 3):
        raise InputError(f"Expected (rows, parameters) or (steps, walkers, parameters), got {values.shape}.")
    columns = {name: values[..., index].ravel() for index, name in enumerate(default_names(values.shape[-1]))}
    weights = None if weights is None else np.ravel(weights)
    chain = from_columns("the array", "array", columns, weights=weights)
    return deinterleaved(chain, values.shape[1]) if values.ndim == 3 else chain


def _from_getdist(source: Any) -> Chain:
    """An `MCSamples`, with its ranges, labels and temperature."""
    entries = source.getParamNames().names
    data = {entry.name: source.samples[:, index] for index, entry in enumerate(entries)}
    if source.loglikes is not None:
        data["minuslogpost"] = source.loglikes
    data.pop("chi2_prior", None)
    title, lengths = source.getName() or "getdist's samples", getdist_lengths(source)
    sampled = [entry.name for entry in entries if not entry.isDerived and "chi2" not in entry.name]
    chain = from_columns(title, "getdist", data, weights=source.weights, lengths=lengths, declared=sampled)
    lower, upper = source.ranges.lower, source.ranges.upper
    ranges = {name: (lower.get(name, -np.inf), upper.get(name, np.inf)) for name in source.ranges.names}
    chain = replace(
        with_ranges(chain, ranges, data),
        kind=KINDS.get(source.sampler, "unknown"),
        derived=frozenset(entry.name for entry in entries if entry.isDerived),
        labels={entry.name: entry.label for entry in entries},
    )
    properties = source.properties.params if source.properties else {}
    return at_unit_temperature(chain, float(properties.get("temperature") or 1))


def _from_frame(source: Any, weights: ArrayLike | None) -> Chain:
    """A data frame of pandas or anesthetic."""
    data = numeric_columns(source)
    if not hasattr(source, "get_weights"):
        return from_columns("the data frame", "data frame", data, weights=weights)
    label = str(getattr(source, "label", None) or "anesthetic's samples")
    chain = from_columns(label, "anesthetic", data, weights=source.get_weights())
    if "nlive" not in data or not hasattr(source, "logZ"):
        return chain
    error = integrate(source.beta * data["logL"], np.maximum(data["nlive"], 1))[2]
    return replace(chain, ln_z=float(source.logZ()), ln_z_err=error)
