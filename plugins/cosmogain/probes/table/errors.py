"""The errors of a table of measurements, from its columns and from the file of a covariance."""

from functools import partial
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import Observables
from cosmogain.probes.table.columns import TableColumns
from cosmogain.probes.table.covariance import read_matrix
from cosmogain.probes.table.headings import OTHER_ERRORS
from cosmogain.probes.table.units import in_per_cent
from cosmogain.stats.linalg import covariance_factor

MOST_CORRELATED_ROWS = 3000
_ROUNDING = 0.1  # by which two statements of one error may differ
_USUAL_PRECISION = 0.02


def with_errors(
    table: TableColumns, observables: Observables, values: Array, path: Path | None, *, inverse: bool
) -> GaussianData:
    """The values with their errors. `path` holds the covariance or its `inverse`; columns must agree."""
    errors = _errors(table, "error", values) if "error" in table else None
    if errors is not None:
        cells = table.cells["error"]
        table.refuse(errors <= 0, lambda i: f"{cells[i].heading} is {errors[i]:g}, but must be positive.")
    first, second, coefficients = _correlated_pairs(table, observables.z)
    if path is not None:
        matrix = read_matrix(path, observables, is_checked=errors is not None, inverse=inverse)
        if inverse:
            root = np.linalg.inv(covariance_factor(matrix, len(table), path))
            matrix = root.T @ root
        data = GaussianData(values, matrix, source=path)
        found = data.covariance[first, second] / (data.errors[first] * data.errors[second])
        if (differs := np.abs(found - coefficients) > 0.02).any():
            raise table.at(first[np.argmax(differs)], f"the correlation is not the one in {path}.")
        if errors is None:
            _require_covariance(path, data, observables.typical, inverse=inverse)
        elif not np.allclose(errors, data.errors, rtol=_ROUNDING, atol=0):
            raise InputError(
                f"The errors in {table.path} are not the square roots of the diagonal of {path}. "
                "Is that a correlation matrix or an inverse, or in another order?"
            )
    elif errors is None:
        raise InputError(f"{table.path} has no column `error`. Add one, or name a `covariance` file.")
    elif first.size:
        correlation = np.eye(len(table))
        correlation[first, second] = correlation[second, first] = coefficients
        data = GaussianData(values, correlation * np.outer(errors, errors), source=table.path)
    else:
        data = GaussianData(values, errors=errors, source=table.path)
    _require_whole_error(table, values, data.errors)
    return data


def _errors(table: TableColumns, part: str, values: Array) -> Array:
    """A column of errors, with per cent converted to the values' unit."""
    numbers = table.numbers(part, optional=part != "error")
    return np.where(in_per_cent(table.cells[part]), numbers * np.abs(values) / 100, numbers)


def _require_whole_error(table: TableColumns, values: Array, total: Array) -> None:
    """The other columns of errors must be parts of the one that is used, or repeat it."""
    others = {
        part: np.abs(_errors(table, part, values))
        for part in sorted(table.cells)
        if part.startswith(OTHER_ERRORS)
    }

    def heading(part: str, row: int) -> str:
        return f"`{table.cells[part][row].heading}`" if part in table.cells else "of the covariance"

    def two_errors(part: str, row: int) -> str:
        return (
            f"there are the errors {heading('error', row)} and {heading(part, row)}, and only one can be "
            f"used. Put the whole, symmetric error in the first, and remove {heading(part, row)}."
        )

    # A systematic error may be in the total or on top of it, unless the statistical one shows which.
    is_total = "error" not in table or "tot" in heading("error", 0).lower()
    is_unclear = np.isnan(others.get("stat", np.nan)) & (not is_total)
    combined = np.zeros(len(table))
    for part, errors in others.items():
        if part.startswith(("stat", "sys")):
            table.refuse((errors > 0) & is_unclear, partial(two_errors, part))
            combined = np.hypot(combined, np.nan_to_num(errors))
        else:
            table.refuse(np.abs(errors / total - 1) > _ROUNDING, partial(two_errors, part))
    table.refuse(
        total < (1 - _ROUNDING) * combined,
        lambda row: (
            f"the error {heading('error', row)} is {total[row]:g}, but its statistical and "
            f"systematic parts come to {combined[row]:.3g}. It must be the whole error."
        ),
    )


def _correlated_pairs(table: TableColumns, z: Array) -> tuple[Array, Array, Array]:
    """Two rows at one redshift, and their coefficient, which stands in both or in either."""
    stated = table.numbers("correlation", optional=True)
    table.refuse(np.abs(stated) >= 1, "a correlation must lie between −1 and 1.")
    pairs = []
    for redshift in np.unique(z[np.nan_to_num(stated) != 0]):
        rows = np.flatnonzero(z == redshift)
        filled = rows[np.nan_to_num(stated[rows]) != 0]
        pair = rows if rows.size == 2 else filled
        if pair.size != 2 or np.nanmin(stated[pair]) != np.nanmax(stated[pair]):
            raise table.at(
                filled[0],
                "a correlation is one number, shared by two rows at one redshift. For anything else, give a "
                "`covariance` in its place.",
            )
        pairs.append(pair)
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    return first, second, np.fmax(stated[first], stated[second])


def _require_covariance(path: Path, data: GaussianData, typical: Array, *, inverse: bool) -> None:
    """Refuse a matrix that looks like correlations or an inverse, by the precision that it implies."""
    if data.errors.size > 1 and np.allclose(data.errors, 1, rtol=1e-6):
        raise InputError(f"{path} has ones on its diagonal, like a correlation matrix. Give the covariance.")
    as_read, as_inverse = (
        np.exp(np.log(errors / np.abs(typical)).mean())
        for errors in (data.errors, np.linalg.norm(data.whiten, axis=0))
    )
    misfit = np.median(np.abs(data.values - typical) / data.errors)
    is_odd = not 1e-3 < as_read < 0.1 or misfit > 5
    is_nearer = abs(np.log(as_inverse / _USUAL_PRECISION)) < abs(np.log(as_read / _USUAL_PRECISION))
    if is_odd and is_nearer and 1e-3 < as_inverse < 0.5:
        kind, other = ("a covariance", "covariance") if inverse else ("an inverse", "inverse_covariance")
        raise InputError(
            f"{path} looks like {kind}: it gives errors of about {100 * as_read:.3g}%, and its inverse "
            f"{100 * as_inverse:.3g}%. If it is, name it by the option `{other}`. If not, confirm it with a "
            "column `error` in the table."
        )
