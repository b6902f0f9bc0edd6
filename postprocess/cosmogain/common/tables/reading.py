"""Tables as people save them: any usual separator, decimal commas, title rows, comments and empty rows."""

import gzip
import io
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables.cells import (
    MISSING,
    SPACES,
    fault,
    is_comment,
    is_number,
    split,
    to_number,
    trim,
)
from cosmogain.common.tables.layout import Layout, Line, with_header, without_header

_MOST_BYTES = 16 * 10**9
_MOST_COLUMNS = 20_000
_FILLER = ' \t\n\xa0,;|"`\x1a'
# The layout is judged from this many rows, or from fewer if they are long.
_HEAD_ROWS, _LEAST_HEAD_ROWS, _HEAD_CHARACTERS = 60, 5, 100_000
_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 100_000, 500


@dataclass(frozen=True, eq=False)
class TextTable:
    """Named columns. A name is looked up as written, and then whatever its letter case."""

    path: Path
    layout: Layout
    columns: tuple[Array, ...]  # NaN where a cell is no number
    lines: Array
    cut_short: bool  # an unfinished last line was left out

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' headings."""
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
        """A column's cells as they are written."""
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
                if finite or not (cell.lower() in MISSING or is_number(cell)):
                    raise InputError(f"{self.path}, line {row[0]}: {self.names[index]} {fault(cell)}.")
        return values

    def _index(self, name: str) -> int:
        """The position of a column, or an error that lists those that there are."""
        found = self.find(name)
        if found is None:
            have = ", ".join(filter(None, self.names))
            raise InputError(f"{self.path} has no column {name!r}. Its columns are: {have}.")
        return self.names.index(found)


def require_size(paths: Sequence[Path]) -> None:
    """Refuse files that are too large to be read together."""
    if (size := sum(path.stat().st_size for path in paths)) > _MOST_BYTES:
        whose = f"{paths[0]} has" if len(paths) == 1 else f"{paths[0]} and the run's other files have"
        raise InputError(
            f"{whose} {size / 1e9:.0f} GB, and the limit is {_MOST_BYTES / 1e9:.0f}. Thin the rows."
        )


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """A text file, gzipped if its name says so."""
    try:
        require_size([path])
        opener: Callable[..., io.TextIOWrapper] = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def read_text(path: Path) -> str:
    """The whole of a text file, gzipped or not."""
    with open_text(path) as file:
        return file.read()


def comments(path: Path) -> list[str]:
    """The comment lines above the first row, without their first '#'."""
    found = []
    with open_text(path) as file:
        for line in map(str.strip, file):
            if line and not line.startswith("#"):
                break
            found += [line[1:]] if line else []
    return found


class NoHeader(InputError):
    """A table whose columns have no names."""


def read_table(
    path: str | Path, *, growing: bool = False, names: Callable[[int], Sequence[str]] | None = None
) -> TextTable:
    """Read a table. `growing` is for a file that a running job may be writing.

    If the file has no header, `names` is called with the number of its columns.
    """
    path = Path(path)
    head = _head(path)
    layout = with_header(head)
    if layout is None:
        if (bare := without_header(head)) is None:
            raise InputError(f"{path}: found no header line with rows of numbers below it.")
        if names is None:
            raise NoHeader(f"{path}: found no header line that names each column, above rows of numbers.")
        layout = replace(bare, names=tuple(names(len(bare.names))))
    return read_rows(path, layout, growing=growing)


def read_numbers(path: str | Path) -> Array:
    """Read a matrix of finite numbers with no header, always as two dimensions."""
    path = Path(path)
    if (layout := without_header(_head(path))) is None:
        raise InputError(f"{path} holds no rows of numbers.")
    table, names = read_rows(path, layout), layout.names
    used = [name for name, column in zip(names, table.columns, strict=True) if not np.isnan(column).all()]
    return np.column_stack([table.numbers(name) for name in names if name in used or any(table.text(name))])


def read_rows(path: Path, layout: Layout, *, growing: bool = False) -> TextTable:
    """Read a file whose layout is known, in pieces, so that memory holds little more than the numbers."""
    if len(layout.names) > _MOST_COLUMNS:
        raise InputError(f"{path} has {len(layout.names):,} columns, and the limit is {_MOST_COLUMNS:,}.")
    columns = [array("d") for _ in layout.names]
    lines = array("q")
    cut_short = False
    rows = _rows(path, layout)
    last_full: list[Line] = []
    while chunk := list(islice(rows, max(_LEAST_CHUNK_ROWS, _CHUNK_CELLS // len(columns)))):
        if growing and not chunk[-1][1].endswith("\n"):
            cut_short = _is_cut_short([*last_full, *chunk][-2000:], layout)
            chunk = chunk[:-1] if cut_short else chunk
        if chunk:
            for column, values in zip(columns, _parse(path, chunk, layout), strict=True):
                column.frombytes(values.tobytes())
            lines.extend(number for number, _ in chunk)
        last_full = chunk
    return TextTable(path, layout, tuple(map(np.asarray, columns)), np.asarray(lines), cut_short)


def first_row(path: Path) -> list[str]:
    """The cells of the first finished row of a file that a sampler wrote; none if there is no such row."""
    _, text = next(_rows(path, Layout(())), (0, ""))
    return text.partition("#")[0].split() if text.endswith("\n") else []


def text_lines(path: Path) -> Iterator[Line]:
    """The lines that are not blank, with their numbers."""
    with open_text(path) as file:
        size = 0
        for number, text in enumerate(file, 1):
            if (size := size + len(text)) > _MOST_BYTES:
                raise InputError(f"{path} unpacks to over {_MOST_BYTES / 1e9:.0f} GB. Thin the rows.")
            if "\0" in text:
                raise InputError(f"{path}, line {number}: this is not UTF-8 text. Save it as CSV (UTF-8).")
            if text.strip(_FILLER):
                yield number, text


def _rows(path: Path, layout: Layout) -> Iterator[Line]:
    """The lines of values. Files that were joined may repeat their header as a comment, but not change it."""
    has_rows = False
    for number, text in text_lines(path):
        if number >= layout.first_line and not is_comment(text):
            has_rows = True
            yield number, text
        elif has_rows:
            words = tuple(trim(split(text.lstrip("#% \t"), layout.separator)))
            shared = set(words) & set(layout.names)
            moved = (word in shared and word != name for word, name in zip(words, layout.names, strict=True))
            if len(words) == len(layout.names) < 2 * len(shared) and any(moved):
                raise InputError(
                    f"{path}, line {number}: this header differs from the first. Split the file."
                )


def _head(path: Path) -> list[Line]:
    """The first lines, from which the layout is judged."""
    head, rows, size = [], 0, 0
    for line in text_lines(path):
        head.append(line)
        rows += not is_comment(line[1])
        size += 0 if is_comment(line[1]) else len(line[1])
        if rows == _HEAD_ROWS or (rows >= _LEAST_HEAD_ROWS and size > _HEAD_CHARACTERS):
            break
    return head


def _cells(path: Path, row: Line, layout: Layout) -> list[str]:
    """A row's cells, one for each column."""
    cells, width = trim(split(row[1], layout.separator)), len(layout.names)
    if len(cells) > width or (len(cells) < width and layout.separator == SPACES):
        raise InputError(f"{path}, line {row[0]}: expected {width} values and found {len(cells)}.")
    return cells + [""] * (width - len(cells))


def _is_cut_short(rows: Sequence[Line], layout: Layout) -> bool:
    """Whether a last line with no line end lacks values, or ends in one unlike those above it."""
    *above, last = (trim(split(text, layout.separator)) for _, text in rows)
    if len(last) < len(layout.names):
        return True
    cells = [row[-1] for row in above if row and is_number(row[-1])]
    if not cells:
        return False
    values = [to_number(cell, layout.decimal) for cell in cells]
    low, high = np.nanmin(values), np.nanmax(values)
    near = low - (high - low) <= to_number(last[-1], layout.decimal) <= high + (high - low)
    return not near or len(last[-1]) < min(map(len, cells))


def _parse(path: Path, chunk: Sequence[Line], layout: Layout) -> Sequence[Array]:
    """The columns of some rows: by pandas where they are regular, and otherwise cell by cell."""
    import pandas as pd

    def convert(cells: Sequence[str]) -> Array:
        return np.array([to_number(str(cell), layout.decimal) for cell in cells])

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
