"""Tables as people save them: any usual separator, decimal commas, title rows, comments and empty rows."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_FILLER = ' \t\n\xa0,;|"`\x1a'
_HEAD_ROWS = 60
_CHUNK_CELLS = 100_000
# Fortran writes 1.0D-03, and drops the letter from 1.0E-100.
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d+|\.)?|[.,]\d+))(?:[ed]([+-]?\d+)|(?<=\d{4})([+-]\d{3}))?")
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")

_Line = tuple[int, str]


@dataclass(frozen=True)
class Layout:
    """How the rows of a file are written. The defaults are what samplers write."""

    names: tuple[str, ...]
    separator: str = SPACES
    decimal: str = "."
    first_line: int = 1


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns. A name is looked up as written, and then whatever its letter case."""

    path: Path
    layout: Layout
    columns: tuple[Array, ...]  # NaN where a cell is no number
    lines: Array
    cut_short: bool  # an unfinished last line was left out

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    def __len__(self) -> int:
        return len(self.lines)

    def line(self, row: int) -> int:
        """The line of the file, counted from 1, that holds a row, counted from 0."""
        return int(self.lines[row])

    def find(self, *spellings: str) -> str | None:
        """The name of the first of these columns that the table has."""
        for spelling in spellings:
            found = [name for name in self.names if name == spelling] or [
                name for name in self.names if name.casefold() == spelling.casefold()
            ]
            if len(found) > 1:
                raise InputError(f"{self.path}: {len(found)} columns are named {spelling!r}. Keep one.")
            if found:
                return found[0]
        return None

    def text(self, name: str) -> list[str]:
        index = self._index(name)
        rows = islice(_rows(self.path, self.layout), len(self))
        return [_cells(self.path, row, self.layout)[index] for row in rows]

    def numbers(self, name: str, *, finite: bool = True) -> Array:
        """A column as floats. Without `finite`, infinities pass, and so do empty cells, as NaN."""
        index = self._index(name)
        values = self.columns[index]
        suspects = set(self.lines[~np.isfinite(values) if finite else np.isnan(values)].tolist())
        for row in _rows(self.path, self.layout) if suspects else ():
            if row[0] in suspects:
                cell = _cells(self.path, row, self.layout)[index]
                if finite or not (cell.lower() in _MISSING or _is_number(cell)):
                    raise InputError(f"{self.path}, line {row[0]}: {self.names[index]} {_fault(cell)}.")
        return values

    def _index(self, name: str) -> int:
        found = self.find(name)
        if found is None:
            have = ", ".join(filter(None, self.names))
            raise InputError(f"{self.path} has no column {name!r}. Its columns are: {have}.")
        return self.names.index(found)


def open_text(path: Path) -> io.TextIOWrapper:
    try:
        return path.open(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_table(path: str | Path, *, growing: bool = False) -> Table:
    """Read a table with a header. `growing` is for a file that a running job may be writing."""
    path = Path(path)
    head = _head(path)
    headed = [found for separator in _SEPARATORS if (found := _find_header(head, separator))]
    if not headed:
        raise InputError(f"{path}: found no header line that names each column, above rows of numbers.")
    _, layout = max(headed, key=lambda found: found[0])
    return read_rows(path, _with_decimal(layout, head), growing=growing)


def read_numbers(path: str | Path) -> Array:
    """Read a matrix of finite numbers with no header, always as two dimensions."""
    path = Path(path)
    head = [row for row in _head(path) if not _is_comment(row[1])]

    def numeric_rows(separator: str) -> list[tuple[int, list[str]]]:
        rows = [(number, _trim(_split(text, separator))) for number, text in head]
        # A row that is half numbers is data with a fault in it, which must not pass for a title.
        return [(n, row) for n, row in rows if 2 * sum(map(_is_number, row)) >= sum(map(bool, row)) > 0]

    separator = max(
        _SEPARATORS, key=lambda s: sum(all(map(_is_number, r)) * len(r) for _, r in numeric_rows(s))
    )
    rows = numeric_rows(separator)
    if not rows:
        raise InputError(f"{path} holds no rows of numbers.")
    first_line, cells = next(((n, row) for n, row in rows if len(row) == len(rows[-1][1])), rows[0])
    first_line = min([first_line, *(n for n, row in rows if all(map(_is_number, row)))])
    names = tuple(f"column {index + 1}" for index in range(len(cells)))
    table = read_rows(path, _with_decimal(Layout(names, separator, first_line=first_line), head))
    used = [name for name, column in zip(names, table.columns, strict=True) if not np.isnan(column).all()]
    return np.column_stack([table.numbers(name) for name in names if name in used or any(table.text(name))])


def read_rows(path: Path, layout: Layout, *, growing: bool = False) -> Table:
    """Read a file whose layout is known, in pieces, so that memory holds little more than the numbers."""
    columns = [array("d") for _ in layout.names]
    lines = array("q")
    cut_short = False
    rows = _rows(path, layout)
    last_full: list[_Line] = []
    while chunk := list(islice(rows, max(2, _CHUNK_CELLS // len(columns)))):
        if growing and not chunk[-1][1].endswith("\n"):
            cut_short = _is_cut_short([*last_full, *chunk][-2000:], layout)
            chunk = chunk[:-1] if cut_short else chunk
        if chunk:
            for column, values in zip(columns, _parse(path, chunk, layout), strict=True):
                column.frombytes(values.tobytes())
            lines.extend(number for number, _ in chunk)
        last_full = chunk
    return Table(path, layout, tuple(map(np.asarray, columns)), np.asarray(lines), cut_short)


def first_row(path: Path) -> list[str]:
    """The cells of the first finished row of a file that a sampler wrote; none if there is no such row."""
    _, text = next(_rows(path, Layout(())), (0, ""))
    return text.partition("#")[0].split() if text.endswith("\n") else []


def _lines(path: Path) -> Iterator[_Line]:
    with open_text(path) as file:
        for number, text in enumerate(file, 1):
            if "\0" in text:
                raise InputError(f"{path}, line {number}: this is not UTF-8 text. Save it as CSV (UTF-8).")
            if text.strip(_FILLER):
                yield number, text


def _is_comment(text: str) -> bool:
    start = text.lstrip(' \t"')
    return start.startswith("#") and not start.startswith(("#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!"))


def _rows(path: Path, layout: Layout) -> Iterator[_Line]:
    return (row for row in _lines(path) if row[0] >= layout.first_line and not _is_comment(row[1]))


def _head(path: Path) -> list[_Line]:
    head, rows = [], 0
    for line in _lines(path):
        head.append(line)
        rows += not _is_comment(line[1])
        if rows == _HEAD_ROWS:
            break
    return head


def _split(text: str, separator: str) -> list[str]:
    if separator == SPACES:
        text = " ".join(text.partition(" #")[0].split())
    try:
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]
    except csv.Error:  # a cell of more than 128 kB: this is not the separator
        return [text]


def _trim(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _cells(path: Path, row: _Line, layout: Layout) -> list[str]:
    cells, width = _trim(_split(row[1], layout.separator)), len(layout.names)
    if len(cells) > width or (len(cells) < width and layout.separator == SPACES):
        raise InputError(f"{path}, line {row[0]}: expected {width} values and found {len(cells)}.")
    return cells + [""] * (width - len(cells))


def _plain(cell: str) -> str:
    return cell.lower().replace("−", "-")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(cell)) or _NOT_FINITE.fullmatch(_plain(cell)))


def _to_number(cell: str, decimal: str) -> float:
    cell = _plain(cell.strip())
    match = _NUMBER.fullmatch(cell)
    if not match:
        return float(cell) if _NOT_FINITE.fullmatch(cell) else np.nan
    if decimal not in cell and _THOUSANDS.fullmatch(cell):
        return np.nan
    return float(f"{match[1].replace(',', '.')}e{match[2] or match[3] or 0}")


def _fault(cell: str) -> str:
    if not cell:
        return "is empty"
    if _THOUSANDS.fullmatch(cell):
        return f"is {cell!r}, which may be decimals or thousands. Use decimal points, and no other marks"
    return f"is {cell[:40]!r}, which is not a finite number"


def _find_header(head: Sequence[_Line], separator: str) -> tuple[tuple[int, int], Layout] | None:
    """The last line of names above the first row of numbers that fits it, and how well the rest fit."""
    headers: list[tuple[int, list[str]]] = []
    rows = [(number, _split(text, separator)) for number, text in head if not _is_comment(text)]
    for number, text in head:
        cells = _split(text.lstrip().lstrip("#") if _is_comment(text) else text, separator)
        if headers and headers[-1][0] == number - 1 and _are_units(cells, len(headers[-1][1])):
            headers[-1] = number, headers[-1][1]
        elif not any(map(_is_number, cells)):
            headers.append((number, _trim([cells[0].lstrip("# "), *cells[1:]] if cells else [])))
        elif not _is_comment(text):
            for line, names in reversed(headers):
                if len(_trim(cells)) <= len(names) <= len(cells):
                    fitting = [
                        row for n, row in rows if n > line and len(_trim(row)) <= len(names) <= len(row)
                    ]
                    named = (cell for row in fitting for name, cell in zip(names, row, strict=False) if name)
                    score = sum(map(_is_number, named)), len(fitting)
                    return score, Layout(tuple(names), separator, first_line=line + 1)
    return None


def _are_units(cells: list[str], width: int) -> bool:
    marked = any(cell == "-" or cell.startswith(("[", "(")) for cell in cells)
    return marked and len(cells) == width and not any(map(_is_number, cells))


def _with_decimal(layout: Layout, head: Sequence[_Line]) -> Layout:
    rows = (text for number, text in head if number >= layout.first_line and not _is_comment(text))
    numbers = [cell for text in rows for cell in _split(text, layout.separator) if _is_number(cell)]
    sure = [cell for cell in numbers if not _THOUSANDS.fullmatch(cell)]
    commas, points = (sum(mark in cell for cell in sure) for mark in ",.")
    return replace(layout, decimal="," if commas > points else ".")


def _is_cut_short(rows: Sequence[_Line], layout: Layout) -> bool:
    """Whether a last line with no line end lacks values, or ends in one unlike those above it."""
    *above, last = (_trim(_split(text, layout.separator)) for _, text in rows)
    if len(last) < len(layout.names):
        return True
    cells = [row[-1] for row in above if row and _is_number(row[-1])]
    if not cells:
        return False
    values = [_to_number(cell, layout.decimal) for cell in cells]
    low, high = np.nanmin(values), np.nanmax(values)
    near = low - (high - low) <= _to_number(last[-1], layout.decimal) <= high + (high - low)
    return not near or len(last[-1]) < min(map(len, cells))


def _parse(path: Path, chunk: Sequence[_Line], layout: Layout) -> Sequence[Array]:
    """The columns of some rows: by pandas where they are regular, and otherwise cell by cell."""
    import pandas as pd

    def convert(cells: Sequence[str]) -> Array:
        return np.array([_to_number(str(cell), layout.decimal) for cell in cells])

    width, text = len(layout.names), "".join(text for _, text in chunk)
    try:
        frame = pd.read_csv(
            io.BytesIO((text.replace("\t", " ") if layout.separator == SPACES else text).encode()),
            sep=layout.separator,
            decimal=layout.decimal,
            header=None,
            skipinitialspace=True,
            low_memory=False,
            na_filter=False,
        )
        regular = frame.shape[1] >= width and len(frame) == len(chunk)
        regular = regular and all((frame[extra] == "").all() for extra in frame.columns[width:])
    except pd.errors.ParserError:
        regular = False
    if not regular:
        return [convert(cells) for cells in zip(*(_cells(path, row, layout) for row in chunk), strict=True)]
    numeric = [kind.kind in "fiu" for kind in frame.dtypes]
    if all(numeric):
        return list(frame.to_numpy(float).T)
    columns = [frame[i].to_numpy(float) if numeric[i] else convert(frame[i].tolist()) for i in range(width)]
    for row in np.flatnonzero(np.isnan(columns[-1])).tolist():
        _cells(path, chunk[row], layout)  # pandas pads a short row without a word
    return columns
