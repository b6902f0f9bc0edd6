"""The rows of a run's files, and what the sampler's own columns among them mean."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import Chain, kept_lengths
from cosmogain.chains.prepare import choices
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Aside
from cosmogain.common.tables.layout import Layout
from cosmogain.common.tables.reading import (
    TextTable,
    first_row,
    read_rows,
    require_size,
)
from cosmogain.stats.samples.adapters import is_spoilt_numbers, numeric_columns
from cosmogain.stats.samples.roles import from_log_weights, grouped, label_numbers, role_of, split_columns
from cosmogain.stats.samples.weighted import as_floats, default_names

_WALKER_ROWS = 50_000


@dataclass(frozen=True)
class Rows:
    """The files of a run, one after another."""

    columns: dict[str, Array]
    lengths: tuple[int, ...]
    notes: tuple[str, ...] = ()


def common_header(headers: Mapping[Path, list[str]]) -> tuple[Path, list[str]]:
    """The first file that has a header, and that header, which all the others must share."""
    (first, names), *others = ((path, names) for path, names in headers.items() if names)
    for path, other in others:
        if other != names:
            raise InputError(f"{path} and {first.name} do not have the same columns.")
    return first, names


def read_files(files: Sequence[Path], names: Sequence[str], named_by: Path) -> Rows:
    """Read a sampler's files of space-separated rows, whose columns the file `named_by` names."""

    def read(path: Path) -> TextTable:
        if (width := len(first_row(path))) not in (0, len(names)):
            raise InputError(f"{path} has {width} columns, but {named_by} describes {len(names)}.")
        return read_rows(path, Layout(tuple(names)), growing=True)

    return join(files, read)


def join(files: Sequence[Path], read: Callable[[Path], TextTable]) -> Rows:
    """The numeric columns of a run's files, each read by `read`, one file after another."""
    require_size(files)
    parts: dict[str, list[Array]] = {}
    lengths: list[int] = []
    notes: list[str] = []
    for path in files:
        table = read(path)
        if table.cut_short:
            notes.append(Aside(f"The last line of {path.name} is unfinished, and was left out."))
        if len(table) < 2 and len(files) > 1:
            notes.append(f"{path.name} has {'one row' if len(table) else 'no rows'}, and was left out.")
            continue
        columns = _numeric_columns(table)
        if lengths and columns.keys() != parts.keys():
            differing = ", ".join(sorted(columns.keys() ^ parts.keys()))
            raise InputError(f"{path} and {files[0].name} do not have the same columns: {differing}.")
        lengths.append(len(table))
        for name in list(columns):
            parts.setdefault(name, []).append(columns.pop(name))
        del table
    if not sum(lengths):
        raise InputError(f"{files[0]} holds no samples yet.")
    # Joining one column at a time never holds two copies of the run.
    joined = {n: parts.pop(n)[0] if len(lengths) == 1 else np.concatenate(parts.pop(n)) for n in list(parts)}
    return Rows(joined, tuple(lengths), tuple(notes))


def _numeric_columns(table: TextTable) -> dict[str, Array]:
    """Every named column but those of text that label no chain. Text among numbers is an error."""
    stated = choices.current().roles(table.names)
    columns = {}
    for name, values in zip(table.names, table.columns, strict=True):
        role = stated.get(name, role_of(name))
        kind = role.kind if role else None
        if not name or (name in stated and kind in ("counter", "ignored")):
            continue
        is_text = bool(len(values)) and np.isnan(values).all()
        if is_text and kind in ("chain", "walker", None) and not name.startswith(" "):
            cells = table.text(name)
            if kind is None and is_spoilt_numbers(name, cells):
                columns[name] = table.numbers(name, finite=False)
            elif labels := label_numbers(kind or name, cells):
                columns.setdefault(name if kind else labels[0], labels[1])
        elif not (is_text and kind in ("counter", "ignored")):
            columns[name] = table.numbers(name, finite=False)
    return columns


def from_columns(
    source: str,
    format: str,
    data: Any,
    *,
    weights: ArrayLike | None = None,
    lengths: Sequence[int] = (),
    declared: Collection[str] = (),
) -> Chain:
    """A chain from a data frame or a mapping of columns, whose names tell their roles.

    `lengths` are the rows of each chain, where they follow one another.
    """
    columns = {name: values.copy() for name, values in numeric_columns(data).items()}
    if weights is not None:
        columns[" weight"] = as_floats(weights, "weights").copy()
    shapes = {values.shape for values in columns.values()}
    if len(shapes) != 1 or len(shape := min(shapes)) != 1 or not shape[0]:
        raise InputError(f"Expected columns and weights of one length, got shapes {sorted(shapes)}.")
    return from_rows(source, format, Rows(columns, tuple(lengths) or shape), declared)


def from_rows(source: str, format: str, rows: Rows, declared: Collection[str] = ()) -> Chain:
    """Tell the parameters from the weights, probabilities and counters, by their names or the user's word.

    Those `declared` are parameters whatever they are called. Only the parameters stay in `rows.columns`.
    """
    chosen, columns = choices.current(), rows.columns
    unnamed = [name for name in default_names(len(columns)) if name in columns]
    if unnamed and all(name in unnamed or role_of(name) for name in columns):
        names = chosen.names_for(source, len(unnamed))
        columns |= {new: columns.pop(old) for old, new in zip(unnamed, names, strict=False)}
    stated = chosen.roles(columns)
    declared = {*declared, *(name for name, role in stated.items() if role is None)}
    found = split_columns(source, columns, declared, [role for role in stated.values() if role])
    if not columns:
        raise InputError(f"{source} has no columns of parameters.")
    chain = Chain(
        source,
        format,
        columns,
        np.ones(sum(rows.lengths)) if found.weights is None else found.weights,
        rows.lengths,
        kind="nested" if found.nested else "unknown",
        log_posterior=found.log_posterior,
        log_likelihood=found.log_likelihood,
        log_prior=found.log_prior,
        likelihoods=tuple(found.log_likelihoods),
        log_likelihoods=found.log_likelihoods,
        roles=found.roles,
        notes=rows.notes,
    )
    return by_walker(chain, *found.labels)


def at_unit_temperature(chain: Chain, temperature: float) -> Chain:
    """A chain that sampled p^(1/T), and wrote ln p / T, reweighted to p with one scale for all files."""
    if temperature == 1 or chain.log_posterior is None:
        return chain
    note = Aside(f"The run was at temperature {temperature:g}, and was reweighted to 1.")
    weights = chain.weights * from_log_weights((temperature - 1) * chain.log_posterior)
    return chain.noting(note, weights=weights, log_posterior=temperature * chain.log_posterior)


def by_walker(chain: Chain, *labels: Array) -> Chain:
    """Gather the rows of each walker, which ensemble samplers interleave."""
    return take(chain, *groups) if labels and (groups := grouped(chain.lengths, labels)) else chain


def interleaved_walkers(values: Array) -> int:
    """How many walkers take turns in a column, or 1. One that rejects a step repeats its last value."""
    order = np.argsort(values[:_WALKER_ROWS], kind="stable")
    lags = np.diff(order)[np.diff(values[order]) == 0]
    counts = np.bincount(lags, minlength=2)
    return int(counts.argmax()) if counts.max() > max(0.8 * len(lags), 0.1 * len(order)) else 1


def deinterleaved(chain: Chain, walkers: int) -> Chain:
    """Gather the rows of so many walkers that take turns."""
    return by_walker(chain, np.concatenate([np.arange(length) % walkers for length in chain.lengths]))


def keep_rows(chain: Chain, kept: Array) -> Chain:
    """As `take`, for the rows where `kept` is true."""
    return take(chain, kept, kept_lengths(chain.lengths, kept))


def take(chain: Chain, rows: Array, lengths: Sequence[int]) -> Chain:
    """Some rows of a chain that is being read. It is emptied on the way, to save memory."""
    assert isinstance(chain.columns, dict)

    def taken(values: Array | None) -> Array | None:
        return None if values is None else values[rows]

    return replace(
        chain,
        columns={name: chain.columns.pop(name)[rows] for name in chain.names},
        weights=chain.weights[rows],
        lengths=tuple(lengths),
        log_posterior=taken(chain.log_posterior),
        log_likelihood=taken(chain.log_likelihood),
        log_prior=taken(chain.log_prior),
        log_likelihoods={name: values[rows] for name, values in chain.log_likelihoods.items()},
    )
