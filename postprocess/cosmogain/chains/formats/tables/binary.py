"""What the binary formats share: their errors, their parts, and arrays that are not yet columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.getdist import read_paramnames
from cosmogain.chains.formats.paths import on_disk, root_of
from cosmogain.chains.formats.tables.text import completed, nested_columns
from cosmogain.chains.prepare import choices
from cosmogain.chains.prepare.rows import from_columns
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Aside
from cosmogain.common.tables.reading import require_size
from cosmogain.stats.samples.roles import role_of
from cosmogain.stats.samples.weighted import default_names

_SAMPLES = ("samples", "chain", "chains", "flat_samples", "flatchain", "points", "arr_0")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Libraries raise errors of many types for a damaged file."""
    require_size([path])
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path} as {kind}. It may be damaged or cut short: {cause}.") from None


def chosen_part(root: str, path: Path, parts: Sequence[str]) -> str:
    """The one run in a file, or the one that a root of the form FILE:PART names."""
    asked = root.removeprefix(f"{path}:") if root.startswith(f"{path}:") else None
    if asked in parts or (asked is None and len(parts) == 1):
        return parts[0] if asked is None else asked
    problem = f"holds {len(parts)} chains" if asked is None else f"has no chain named {asked}"
    raise InputError(f"{path} {problem}. Give one of: {', '.join(f'{path}:{part}' for part in parts)}.")


def from_table(path: Path, format: str, columns: Mapping[str, Any], **known: Any) -> Chain:
    """The chain of some named columns. `known` are the `lengths` and `declared` of `from_columns`."""
    if not min(map(len, columns.values()), default=0):
        raise InputError(f"{path} holds no samples.")
    return completed(from_columns(str(path), format, columns, **known), nested_columns(columns))


def flattened(name: str, values: Array, ndim: int) -> dict[str, Array]:
    """Arrays of `ndim` dimensions: one for each field of a record, and for each element of a vector."""
    if fields := values.dtype.names:
        return {key: part for field in fields for key, part in flattened(field, values[field], ndim).items()}
    if values.size == np.prod(values.shape[:ndim]):
        return {name: values.reshape(values.shape[:ndim])}
    return {f"{name}_{'_'.join(map(str, at))}": values[..., *at] for at in np.ndindex(values.shape[ndim:])}


def from_walkers(path: Path, format: str, arrays: Mapping[str, Array], declared: Sequence[str] = ()) -> Chain:
    """The chain of named arrays, each of the shape (walkers, steps)."""
    walkers, steps = next(iter(arrays.values())).shape
    columns = {name: values.ravel() for name, values in arrays.items()}
    return from_table(path, format, columns, lengths=(steps,) * walkers, declared=declared)


def column_names(path: Path, count: int, stored: Mapping[str, Any]) -> list[str]:
    """An array's column names: from ROOT.paramnames, a list beside it or the user; else x0, x1, …"""
    if (sidecar := on_disk(f"{root_of(path)}.paramnames")).is_file():
        names = list(read_paramnames(sidecar)[0])
        if count not in (len(names), len(names) + 2):
            raise InputError(f"{path} has {count} columns, but {sidecar} describes {len(names)}.")
        return names if count == len(names) else ["weight", "minuslogpost", *names]
    lists = {key: np.asarray(value) for key, value in stored.items() if np.shape(value) == (count,)}
    for key in sorted(lists, key=lambda key: "name" not in key.lower()):
        if lists[key].dtype.kind in "OSU":
            names = [name.decode() if isinstance(name, bytes) else str(name) for name in lists[key]]
            if len(set(names)) < count:
                raise InputError(f"{path}: {key} gives two columns the same name.")
            return names
    return list(choices.current().names_for(str(path), count) or default_names(count))


def from_arrays(path: Path, format: str, arrays: Mapping[str, Array]) -> Chain:
    """The chain of arrays that someone saved together: one for each parameter, or one for all of them."""
    numeric: dict[str, Array] = {}
    for name, values in arrays.items():
        numeric |= flattened(name, values, values.ndim) if values.dtype.names else {name: values}
    numeric = {name: a for name, a in numeric.items() if a.dtype.kind in "fiu" and a.ndim and a.size}
    if not numeric:
        raise InputError(f"{path} holds no array of samples.")
    columns: dict[str, Array] = {}
    if (key := _matrix(numeric)) is not None:
        matrix = numeric.pop(key)
        # No chain has more parameters than rows.
        matrix = matrix.T if matrix.ndim == 2 and len(matrix) < matrix.shape[1] else matrix
        names = column_names(path, matrix.shape[-1], arrays)
        columns = {name: matrix[..., index] for index, name in enumerate(names)}
        shape = matrix.shape[:-1]
    else:
        largest = max(numeric.values(), key=np.size).shape
        # Vector parameters have further axes.
        leading = (a.shape for a in numeric.values() if a.shape == largest[: a.ndim] and a.size > 50)
        shape = min(leading, key=len, default=largest)
        for name in [name for name, a in numeric.items() if a.shape[: len(shape)] == shape]:
            columns |= flattened(name, numeric.pop(name), len(shape))
    if len(shape) > 2:
        raise InputError(f"{path}: expected (rows, parameters) or (steps, walkers, parameters).")
    # emcee's `chain` has the walkers first, and its `get_log_prob` the steps.
    numeric = {name: a.T if a.shape != shape == a.T.shape else a for name, a in numeric.items()}
    beside = {name: a for name, a in numeric.items() if a.shape == shape and name not in columns}
    aside = [name for name, a in numeric.items() if a.shape != shape]
    # A few numbers are settings, but an array near the chain's size was meant to belong to it.
    for name in (n for n in aside if numeric[n].ndim <= len(shape) and numeric[n].size > np.prod(shape) / 4):
        raise InputError(f"{path}: {name} has the shape {numeric[name].shape}, but the samples have {shape}.")
    columns |= beside
    if len(shape) == 1:
        chain = from_table(path, format, columns)
    else:
        by_step = _steps_come_first(next(iter(columns.values())))
        chain = from_walkers(path, format, {name: a.T if by_step else a for name, a in columns.items()})
    notes = (Aside(f"Its arrays of other shapes were not used: {', '.join(aside)}."),) if aside else ()
    derived = frozenset(chain.columns.keys() & beside.keys()) or None
    return chain.noting(*notes, derived=derived)


def _matrix(arrays: Mapping[str, Array]) -> str | None:
    """The array that holds all parameters, if one does."""
    if named := [name for name in _SAMPLES if name in arrays and arrays[name].ndim > 1]:
        return named[0]
    largest = max(arrays, key=lambda name: arrays[name].size)
    shape = arrays[largest].shape
    # Beside other parameters, it is one of them, or a vector of them.
    peers = [name for name, a in arrays.items() if name != largest and a.shape in (shape, shape[:-1])]
    return largest if len(shape) > 1 and all(map(role_of, peers)) else None


def _steps_come_first(values: Array) -> bool:
    """A walker's next step is nearer than the next walker. Failing that, steps outnumber walkers."""
    if min(values.shape) > 1:
        first, second = (np.median(np.abs(np.diff(values, axis=axis))) for axis in (0, 1))
        if min(first, second) < 0.7 * max(first, second):
            return bool(first < second)
    return bool(values.shape[0] > values.shape[1])
