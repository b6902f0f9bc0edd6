"""Samples from the objects that users already hold, recognised without importing their libraries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.cells import is_number
from cosmogain.parameters import lookup
from cosmogain.stats.samples.density_slope import subsample
from cosmogain.stats.samples.roles import SYMBOLS, grouped, label_numbers, role_of, split_columns
from cosmogain.stats.samples.unknown_columns import require_probability, suspects
from cosmogain.stats.samples.weighted import Samples, as_floats, default_names, pooled

_MAY_BE_TEXT = ("chain", "walker", "counter", "ignored")


def as_samples(source: Any, params: Sequence[str] | None = None) -> Samples:
    """The weighted samples in an object. Its columns have the roles that `chains.load` gives them.

    Args:
        source: `Samples`, a `Chain`, an array, a mapping, or an object of getdist, anesthetic or pandas.
        params: The parameters to keep; by default those that are not known to be derived.
    """
    if hasattr(source, "getParamNames"):
        return _from_getdist(source, params)
    if hasattr(source, "sampled"):
        samples: Samples = source.samples(params)
        return samples
    if hasattr(source, "columns") or isinstance(source, Mapping):
        return _from_columns(source, params)
    if isinstance(source, Samples):
        return source if params is None else source.select(params)
    values = as_floats(source, "samples")
    # The rows of a bare array may be a Markov chain; if they are not, no correlation will be found.
    rows = Samples(values)
    return as_samples(Samples(rows.values, pooled(rows.values, rows.weights), lengths=[len(rows)]), params)


def matched(first: Any, second: Any, params: Sequence[str] | None = None) -> tuple[Samples, Samples]:
    """Both sets of samples in `params`, or else in the parameters that they share.

    Columns without names are matched by position.
    """
    if isinstance(params, str):
        params = [name.strip() for name in params.split(",")]
    one, two = as_samples(first, params), as_samples(second, params)
    unnamed = [samples.names == default_names(samples.dim) for samples in (one, two)]
    if any(unnamed):
        if one.dim != two.dim:
            raise InputError(
                f"One set of samples has {one.dim} columns and the other {two.dim}, "
                "and without names they cannot be matched."
            )
        names = two.names if unnamed[0] else one.names
        return _renamed(one, names), _renamed(two, names)
    shared = [name for name in one.names if name in two.names]
    if not shared:
        raise InputError(f"The samples share no parameter: {list(one.names)} and {list(two.names)}.")
    return one.select(shared), two.select(shared)


def getdist_lengths(source: Any) -> list[int]:
    """The rows of each chain in an `MCSamples`."""
    lengths = [] if source.chain_offsets is None else np.diff(source.chain_offsets).tolist()
    # Thinning and filtering leave the offsets as they were.
    return lengths if sum(lengths) == len(source.samples) else [len(source.samples)]


def numeric_columns(source: Any) -> dict[str, Array]:
    """The numbers in a data frame or a mapping. Text is left out, unless it labels chains or walkers."""
    if isinstance(source, Mapping):
        given = [(str(name), values) for name, values in source.items()]
    else:
        labelled = source.columns.get_level_values(0).tolist()
        names = [f"x{label}" if isinstance(label, int) else str(label) for label in labelled]
        given = [(name, source.iloc[:, index]) for index, name in enumerate(names)]
        levels = [name for name in source.index.names if name in ("chain", "walker")]
        given += [(name, source.index.get_level_values(name)) for name in levels if name not in source]
    columns: dict[str, Array] = {}
    labels: dict[str, Array] = {}
    for name, values in given:
        if name in columns:
            raise InputError(f"Two columns are named {name!r}. Keep one.")
        role = role_of(name)
        needed = role.kind not in _MAY_BE_TEXT if role else is_spoilt_numbers(name, values)
        if needed or _has_numbers(values):
            columns[name] = as_floats(values, f"values of {name}")
        elif found := label_numbers(name, values):
            labels.setdefault(*found)
    return columns | {name: values for name, values in labels.items() if name not in columns}


def is_spoilt_numbers(name: str, cells: Any) -> bool:
    """Whether a column of text was meant as numbers: it is a known parameter, or has such as "0.3 eV"."""
    first = np.asarray(cells).ravel()[:20]
    if first.dtype.kind not in "OUS":
        return False
    return lookup(name) is not None or all(re.match(r"\W{0,2}\d+[.,]\d", str(cell)) for cell in first)


def _has_numbers(values: Any) -> bool:
    """Whether a column holds any numbers. Text among them is then a fault."""
    array = np.asarray(values)
    if array.dtype.kind in "OUS":
        return any(is_number(str(cell)) and str(cell) != "nan" for cell in array.ravel()[:100])
    return array.dtype.kind in "fiu"


def _renamed(samples: Samples, names: tuple[str, ...]) -> Samples:
    """The same samples under these names."""
    return samples if samples.names == names else replace(samples, names=names)


def _positions(wanted: Sequence[str], known: list[str]) -> list[int]:
    """Where each wanted parameter is. An unknown one is an error."""
    for name in wanted:
        if name not in known:
            raise unknown("parameter", name, known)
    return [known.index(name) for name in wanted]


def _from_getdist(source: Any, params: Sequence[str] | None) -> Samples:
    """An `MCSamples` in these parameters, or in its sampled ones."""
    known = source.getParamNames()
    names = known.getRunningNames() if params is None else params
    limits = np.array([(source.ranges.getLower(n), source.ranges.getUpper(n)) for n in names], dtype=float)
    return Samples(
        source.samples[:, _positions(names, known.list())],
        source.weights,
        names=names,
        bounds=np.where(np.isnan(limits), [-np.inf, np.inf], limits),
        lengths=getdist_lengths(source) if source.sampler == "mcmc" else None,
    )


def _from_columns(source: Any, params: Sequence[str] | None) -> Samples:
    """A data frame or a mapping, whose columns are told apart by their names and values."""
    columns = numeric_columns(source)
    if hasattr(source, "get_weights"):
        columns[" weight"] = source.get_weights()
    columns.pop("chi2_prior", None)
    found = split_columns("The samples", columns, params or ())
    names = list(columns) if params is None else params
    _positions(names, list(columns))
    if not names or len({values.shape for values in columns.values()}) != 1:
        raise InputError(f"Expected columns of parameters, all of one length, got {list(columns)}.")
    rows = len(columns[names[0]])
    order, lengths = grouped([rows], found.labels) or (np.arange(rows), [rows])
    samples = Samples(
        np.column_stack([columns[name][order] for name in names]),
        None if found.weights is None else found.weights[order],
        names=names,
        lengths=None if found.nested else lengths,
    )
    weights = np.ones(rows) if found.weights is None else found.weights
    for kind in ("log_posterior", "log_likelihood") if not hasattr(source, "get_weights") else ():
        if kind in found.roles and found.roles[kind].is_guess(SYMBOLS):
            few = subsample(columns, names, weights, not found.nested)
            require_probability("The samples", found.roles[kind], getattr(found, kind), few)
    has_likelihood = found.log_posterior is not None or found.log_likelihood is not None
    for suspect in suspects(columns, weights, not found.nested, params or ()):
        if suspect.is_weight or (params is None and not has_likelihood):
            raise suspect.question("The samples")
        samples = samples.select([name for name in samples.names if name != suspect.column])
    return samples
