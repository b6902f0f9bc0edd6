"""The file of a table's covariance, as numpy, pandas, a spreadsheet or Pantheon saves it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables.cells import is_comment, is_number, split, to_number, trim
from cosmogain.common.tables.layout import SEPARATORS, Layout, Line, with_decimal
from cosmogain.common.tables.reading import read_numbers, read_rows, text_lines
from cosmogain.probes.cosmomc import read_covariance
from cosmogain.probes.observables import Observables, recognise
from cosmogain.probes.table.units import subject_of

_ENTRY_BYTES = 40  # generous. A larger file is refused unread.
_HEAD_LINES = 60
_INVERSE = re.compile(r"(?<![a-z])(inv(erse|cov|(?![a-z]))|icov|covinv|cinv|precision[\W_]*mat|fisher)")


def read_matrix(path: Path, observables: Observables, *, is_checked: bool, inverse: bool) -> Array:
    """A matrix for these rows. Unless it `is_checked` against their errors, its name and remarks must fit."""
    size = observables.z.size
    if path.stat().st_size > _ENTRY_BYTES * size**2 + 1e6:
        raise InputError(f"{path} is too large to be the covariance of {size} rows.")
    is_binary = path.suffix.lower() == ".npy"
    head = [] if is_binary else list(islice(text_lines(path), _HEAD_LINES))
    if not is_checked:
        for text in (path.name, *(text for _, text in head)):
            _require_plain(path, text[:200].strip(), inverse=inverse)
    if is_binary:
        try:
            matrix = np.atleast_2d(np.load(path, allow_pickle=False)).astype(float)
        except (OSError, ValueError, EOFError, TypeError) as error:
            raise InputError(f"{path} is not a matrix that numpy saved: {error}") from None
    else:
        matrix = _from_text(path, [line for line in head if not is_comment(line[1])], observables)
    if matrix.shape == (size**2 + 1, 1) and matrix[0, 0] == size:
        matrix = matrix[1:]
    return matrix.reshape(size, size) if 1 in matrix.shape and matrix.size == size**2 else matrix


def _require_plain(path: Path, text: str, *, inverse: bool) -> None:
    """Refuse a name or a remark which says that the matrix is not what it is taken for."""
    subject = text != path.name and subject_of(text, ("a unit with h", "a factor", "relative errors"))
    if not inverse and _INVERSE.search(text.lower()):
        subject = "an inverse. If it is one, name it by the option `inverse_covariance`"
    if subject:
        raise InputError(
            f"{path}: {text[:60]!r} speaks of {subject}. If the matrix is right as it stands, confirm that "
            "with a column `error` in the table."
        )


def _from_text(path: Path, head: Sequence[Line], observables: Observables) -> Array:
    """The numbers of a text file, in whichever layout its first lines show."""
    size = observables.z.size

    def fit(separator: str) -> int:
        return sum(
            2 * is_number(cell) - 1 for _, text in head[-3:] for cell in split(text, separator) if cell
        )

    if not head:
        raise InputError(f"{path} holds no rows of numbers.")
    layout = with_decimal(Layout((), max(SEPARATORS, key=fit)), head)
    rows = [(number, trim(split(text, layout.separator))) for number, text in head]
    width = len(rows[-1][1])
    if rows[0][1] == [str(size)] and max(len(cells) for _, cells in rows) not in (1, size):
        return read_covariance(path, size)
    # Below a title or the size, the first line that is as wide as the matrix may be that of its labels.
    top = next((cells for _, cells in rows if len(cells) >= size), [])
    if size == 1 and len(rows) == 2 and top[-1:] == ["0"]:
        return np.array([[to_number(rows[1][1][-1], layout.decimal)]])
    if size == 1 or width not in (size, size + 1):
        return read_numbers(path)
    return _labelled(path, layout, rows, observables)


def _labelled(
    path: Path, layout: Layout, rows: list[tuple[int, list[str]]], observables: Observables
) -> Array:
    """A matrix whose rows or columns may have labels. `rows` are the numbers and cells of its first lines."""
    size, width = observables.z.size, len(rows[-1][1])

    def require_order(labels: Sequence[str], found: str) -> None:
        numbers, count = [to_number(label, layout.decimal) for label in labels], np.arange(len(labels))
        if not any(np.allclose(numbers, order, atol=0.005) for order in (count, count + 1, observables.z)):
            raise InputError(
                f"{path} has {found} for {size} measurements, and the first is not their numbers or "
                "their redshifts, in the table's order."
            )

    start, top = next((row for row in rows if sum(map(is_number, row[1])) >= size), rows[-1])
    above = [cells for number, cells in rows if number < start and len(cells) in (size, size + 1)]
    labels = above[-1][-size:] if above else []
    count = sum(number >= start and not is_comment(text) for number, text in text_lines(path))
    if count == size + 1 and (len(top) == size or not is_number(top[0])):
        labels, start = top[-size:], start + 1
        require_order(labels, f"{count} rows")
    elif count != size:
        return read_numbers(path)
    names = tuple(f"column {index + 1}" for index in range(width))
    table = read_rows(path, replace(layout, names=names, first_line=start))
    index = table.text(names[0]) if width > size else []
    if any(index) and all(map(is_number, index)):
        require_order(index, f"{width} columns")
    for each in (labels, index):
        _require_same_quantities(path, each, observables)
    if index != labels and sorted(index) == sorted(labels):
        raise InputError(f"{path} has its rows and its columns in different orders.")
    return np.column_stack([table.numbers(name) for name in names[-size:]])


def _require_same_quantities(path: Path, labels: Sequence[str], observables: Observables) -> None:
    """Labels such as DM, DH_0.51 or H(0.38) show the order of the rows."""
    for row, (label, name, z) in enumerate(zip(labels, observables.names, observables.z, strict=False)):
        match = re.fullmatch(r"(.+?)[\s_(@]*(?:z ?=? ?)?(\d+\.\d+)\)?|(.+?)[._]\d+", label)
        stated = recognise(label) or (match and recognise(match[1] or match[3]))
        # pandas makes a second `H` into `H.1`.
        redshift = float(match[2]) if match and match[2] and stated and "8" not in label else z
        if stated and (name not in (stated, f"{stated}/rd", f"{stated}*rd") or abs(redshift - z) > 0.051):
            raise InputError(
                f"{path} calls measurement {row + 1} {label!r}, but in the table it is {name} at z = {z:g}. "
                "Put both in one order."
            )
