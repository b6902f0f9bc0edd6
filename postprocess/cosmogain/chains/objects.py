"""Chains that are already in memory, recognised without importing their libraries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import Chain
from cosmogain.chains.cobaya_files import temperature
from cosmogain.chains.nested_files import integrate
from cosmogain.chains.rows import Rows, by_turns, cooled, from_rows
from cosmogain.common.errors import InputError
from cosmogain.stats.interop import frame_names, getdist_lengths
from cosmogain.stats.samples import as_floats, default_names


def read(source: Any, names: Sequence[str] | None, weights: ArrayLike | None) -> Chain:
    if hasattr(source, "getParamNames"):
        return _from_getdist(source)
    if hasattr(source, "sampled_params"):
        chain = _from_frame(source.data, None)
        derived = frozenset(chain.columns.keys() - set(source.sampled_params))
        chain = replace(
            chain, source="cobaya's samples", format="cobaya", derived=derived, prior_normalised=True
        )
        return cooled(chain, temperature(chain))
    if hasattr(source, "columns"):
        return _from_frame(source, weights)
    if isinstance(source, Mapping):
        return _from_columns("the arrays", "arrays", source, weights)
    return _from_array(source, names, weights)


def _from_columns(
    source: str, format: str, data: Mapping[str, Any], weights: ArrayLike | None, lengths: Sequence[int] = ()
) -> Chain:
    given = {str(name): values for name, values in data.items()} | (
        {} if weights is None else {"weight": weights}
    )
    columns = {name: as_floats(values, f"values of {name}").copy() for name, values in given.items()}
    shapes = {values.shape for values in columns.values()}
    if len(shapes) != 1 or len(shape := min(shapes)) != 1 or not shape[0]:
        raise InputError(f"Expected columns and weights of one length, got shapes {sorted(shapes)}.")
    return from_rows(source, format, Rows(columns, tuple(lengths) or shape))


def _from_array(source: Any, names: Sequence[str] | None, weights: ArrayLike | None) -> Chain:
    values = as_floats(source, "samples")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim not in (2, 3):
        raise InputError(f"Expected (rows, parameters) or (steps, walkers, parameters), got {values.shape}.")
    names = default_names(values.shape[-1]) if names is None else names
    if len(set(names)) != values.shape[-1] or len(names) != values.shape[-1]:
        raise InputError(f"Expected {values.shape[-1]} different names, got {list(names)}.")
    columns = {name: values[..., index].ravel() for index, name in enumerate(names)}
    chain = _from_columns("the array", "array", columns, None if weights is None else np.ravel(weights))
    return by_turns(chain, values.shape[1]) if values.ndim == 3 else chain


def _from_getdist(source: Any) -> Chain:
    entries = source.getParamNames().names
    data = {entry.name: source.samples[:, index] for index, entry in enumerate(entries)}
    if source.loglikes is not None:
        data["minuslogpost"] = source.loglikes
    data.pop("chi2_prior", None)
    lengths = getdist_lengths(source)
    chain = _from_columns(source.getName() or "getdist's samples", "getdist", data, source.weights, lengths)
    lower, upper = source.ranges.lower, source.ranges.upper
    ranges = {name: (lower.get(name, -np.inf), upper.get(name, np.inf)) for name in source.ranges.names}
    chain = replace(
        chain,
        kind={"nested": "nested", "uncorrelated": "independent"}.get(source.sampler, "unknown"),  # type: ignore[arg-type]
        derived=frozenset(entry.name for entry in entries if entry.isDerived),
        fixed={name: low for name, (low, high) in ranges.items() if low == high and name not in data},
        bounds={name: (low, high) for name, (low, high) in ranges.items() if low < high and name in data},
        labels={entry.name: entry.label for entry in entries},
    )
    return cooled(chain, float(source.properties.params.get("temperature") or 1) if source.properties else 1)


def _from_frame(source: Any, weights: ArrayLike | None) -> Chain:
    """A data frame of pandas or anesthetic."""
    data = {
        name: source.iloc[:, index].to_numpy()
        for index, name in enumerate(frame_names(source))
        if source.dtypes.iloc[index].kind in "fiu"
    }
    if not hasattr(source, "get_weights"):
        return _from_columns("the data frame", "data frame", data, weights)
    label = str(getattr(source, "label", None) or "anesthetic's samples")
    chain = _from_columns(label, "anesthetic", data, source.get_weights())
    if "nlive" not in data or not hasattr(source, "logZ"):
        return chain
    error = integrate(source.beta * data["logL"], np.maximum(data["nlive"], 1))[2]
    return replace(chain, ln_z=float(source.logZ()), ln_z_err=error)
