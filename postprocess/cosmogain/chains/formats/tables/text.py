"""Tables of text with a header, and what all formats share that name their columns and say no more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.cobaya import temperature
from cosmogain.chains.formats.nested import integrate
from cosmogain.chains.formats.paths import unzipped
from cosmogain.chains.prepare import choices
from cosmogain.chains.prepare.rows import at_unit_temperature, from_rows, join
from cosmogain.common.errors import InputError
from cosmogain.common.options import option
from cosmogain.common.tables.reading import NoHeader, TextTable, read_table

# PolyChord's birth contour for a draw from the prior. MultiNest's and anesthetic's are lower.
_LOG_ZERO = -1e30


def read(root: str, files: Sequence[Path]) -> Chain:
    """The chain in these tables, which must have the same columns."""
    chosen = choices.current()

    def read_one(path: Path) -> TextTable:
        names = None if chosen.names is None else partial(chosen.names_for, str(path))
        return read_table(path, growing=True, names=names)

    try:
        rows = join(files, read_one)
    except NoHeader as error:
        hint = f" A getdist chain needs {root}.paramnames." if unzipped(files[0]).endswith(".txt") else ""
        names = option("--names weight,chi2,H0", "load(..., names=['weight', 'chi2', 'H0'])")
        raise InputError(f"{error} Name the columns in order, as in {names}.{hint}") from None
    if len(files) > 1:
        note = f"{len(files)} files, {files[0].name} to {files[-1].name}, are read as one run."
        rows = replace(rows, notes=(*rows.notes, note))
    nested = nested_columns(rows.columns)
    return completed(from_rows(root, "table", rows), nested)


def nested_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """anesthetic's record of a nested run, which `from_rows` does not keep."""
    return {name: columns[name] for name in ("logL", "logL_birth", "nlive") if name in columns}


def completed(chain: Chain, nested: Mapping[str, Any]) -> Chain:
    """The chain with what its columns imply: a temperature, or the weights and ln Z of a nested run."""
    if not {"logL", "nlive"} <= nested.keys():
        return at_unit_temperature(chain, temperature(chain))
    log_likelihood, live = (np.asarray(nested[name], float) for name in ("logL", "nlive"))
    unweighted = np.ptp(chain.weights) == 0
    # A whole run starts with the points that were drawn from the prior, and ends with its last live point.
    if "logL_birth" in nested:
        starts = np.count_nonzero(np.asarray(nested["logL_birth"]) <= _LOG_ZERO) >= live[0]
    else:
        starts = not unweighted
    if starts and live[-1] == 1 and (np.diff(log_likelihood) >= 0).all():
        weights, ln_z, error = integrate(log_likelihood, np.maximum(live, 1))
        if unweighted or np.abs(weights - chain.weights / chain.weights.sum()).sum() < 0.02:
            return replace(chain, weights=weights, ln_z=ln_z, ln_z_err=error)
    note = "Its rows are not a whole nested run with that run's weights, so they do not give the run's ln Z."
    return chain.noting(note)
