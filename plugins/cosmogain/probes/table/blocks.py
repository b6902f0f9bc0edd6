"""The lines of a table of measurements: headers, rows of units, rows, and remarks.

A header is known by its headings, not by its place, so neither a comment nor a second header can be taken
for the other.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cosmogain.common.errors import InputError
from cosmogain.common.tables.cells import SPACES, is_comment, is_number, split, trim
from cosmogain.common.tables.layout import SEPARATORS, Layout, Line, with_decimal
from cosmogain.common.tables.reading import text_lines
from cosmogain.probes.table.headings import quantity, role

_MOST_REMARKS = 2000
# As cobaya's BAO likelihood reads a file, by its number of columns.
_COBAYA = {3: ["z", "value", "quantity"], 4: ["z", "value", "error", "quantity"]}


@dataclass
class Block:
    """The rows below one header."""

    line: int
    """0 in cobaya's layout, which has no header."""
    names: list[str]
    units: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str]]] = field(default_factory=list)


def read_blocks(path: Path, most_rows: int) -> tuple[list[Block], list[Line], str]:
    """The blocks, the titles and comments, and the decimal mark. It stops one row past `most_rows`."""
    lines = list(islice(text_lines(path), most_rows + _MOST_REMARKS))
    separator, block = _first_header(path, lines[:_MOST_REMARKS])
    blocks, remarks = [block], []
    data: list[Line] = []
    is_commented = is_comment(dict(lines).get(block.line, ""))
    for line in lines:
        number, text = line
        cells = _cells(text, separator)
        if number == block.line:
            continue
        if number < block.line or (not block.line and not data and not _is_cobayas(cells, text)):
            if not is_comment(text) and _is_row(cells) and 2 * sum(map(is_number, cells)) > len(cells):
                raise InputError(f"{path}, line {number}: this row is above the header, line {block.line}.")
            remarks.append(line)
        elif block.rows and _understood(cells) >= 2 and _is_like_header(cells, len(block.names)):
            if is_comment(text) and not is_commented and _normalised(cells) != _normalised(block.names):
                raise InputError(
                    f"{path}, line {number}: this comment is another header than line {block.line}. Remove "
                    "its # if it is that of the rows below it, or else remove the line."
                )
            if is_commented or not is_comment(text):
                blocks.append(block := Block(number, trim(cells)))
        elif not block.rows and not block.units and _are_units(cells, len(block.names), is_comment(text)):
            block.units = cells
        elif is_comment(text):
            _require_same_quantity(path, line, block)
            remarks.append(line)
        else:
            width, found = len(block.names), len(trim(cells))
            if found > width or (found < width and separator == SPACES):
                raise InputError(f"{path}, line {number}: expected {width} values and found {found}.")
            block.rows.append((number, cells))
            data.append(line)
            if separator == SPACES and (beside := text.partition(" #")[2]):
                remarks.append((number, beside))
            if len(data) > most_rows:
                break
    if len(lines) == most_rows + _MOST_REMARKS and len(data) <= most_rows:
        raise InputError(f"{path} has over {len(lines):,} lines.")
    return [b for b in blocks if b.rows], remarks, with_decimal(Layout((), separator), data[:200]).decimal


def _cells(text: str, separator: str) -> list[str]:
    """A line's cells, without the # of a comment."""
    text = text.strip(" ").lstrip("# ") if is_comment(text) and not text.startswith('"') else text
    cells = split(text, separator)
    if cells:
        cells[0] = cells[0].lstrip("# ") if is_comment(cells[0]) else cells[0]
    if separator == SPACES and re.search(r"\s[\[(]", text) and not any(map(is_number, cells)):
        # In `z H [km/s/Mpc] error` the unit is no column, and in a row of units it may hold spaces.
        unit = r"\[.*?\]|\(.*?\)"
        return re.findall(rf"{unit}|-(?!\S)|\S+?(?: ?(?:{unit}))*(?!\S)", " ".join(cells))
    return cells


def _is_row(cells: Sequence[str]) -> bool:
    """Whether the cells could be a measurement."""
    numbers = sum(map(is_number, cells))
    return numbers >= 2 or (numbers == 1 and (len(cells) == 1 or any(map(quantity, cells))))


def _is_cobayas(cells: list[str], text: str) -> bool:
    """Whether a line is a row in the layout of cobaya's BAO files."""
    *numbers, name = trim(cells) or [""]
    is_layout = len(numbers) + 1 in _COBAYA and all(map(is_number, numbers)) and not is_number(name)
    return is_layout and not is_comment(text)


def _understood(cells: Sequence[str]) -> int:
    """How many different parts the cells would play as headings."""
    return 0 if any(map(is_number, cells)) else len(set(map(role, cells)) - {None})


def _normalised(cells: Sequence[str]) -> list[str]:
    """A row's cells in lower case and without spaces, for comparison."""
    return ["".join(cell.lower().split()) for cell in trim(list(cells))]


def _is_like_header(cells: list[str], width: int) -> bool:
    """Whether the cells are as many as the columns, or nearly all known headings."""
    return len(trim(cells)) == width or 3 * _understood(cells) > 2 * len(trim(cells))


def _are_units(cells: list[str], width: int, commented: bool) -> bool:
    """Whether the line below a header is a row of units."""
    if any(is_number(cell) and cell != "1" for cell in cells) or _is_row(cells) or len(trim(cells)) > width:
        return False
    is_marked = all(not cell or cell == "-" or cell.startswith(("[", "(")) for cell in cells)
    return len(cells) >= width and (is_marked or not commented)


def _first_header(path: Path, head: Sequence[Line]) -> tuple[str, Block]:
    """The separator and the header: as wide as the first row, not a comment, and best understood."""
    found: list[tuple[tuple[bool, bool, bool, int], str, int, list[str]]] = []
    for separator in SEPARATORS:
        above: list[tuple[int, bool, list[str]]] = []
        for number, text in head:
            cells = _cells(text, separator)
            if not any(map(is_number, cells)):
                above.append((number, is_comment(text), cells))
            elif not is_comment(text) and _is_row(cells):
                width = len(trim(cells))
                for line, commented, names in above:
                    fits = width <= len(trim(names)) and (separator != SPACES or width == len(names))
                    count = _understood(names)
                    found.append(((count >= 2, fits, not commented, count), separator, line, trim(names)))
                if any(_understood(names) >= 2 for *_, names in above):
                    break
                if _is_cobayas(cells, text):
                    found.append(((False, True, True, 2), separator, 0, _COBAYA[width]))
                    break
                if all(map(is_number, trim(cells))):
                    break
    score, separator, line, names = max(found, key=lambda each: each[0], default=((False, False), "", 0, []))
    if not any(score[:2]):
        raise InputError(f"{path}: found no header line that names each column, above rows of numbers.")
    for other, same, number, cells in found:
        if score[0] and (other, same) == (score, separator) and _normalised(cells) != _normalised(names):
            raise InputError(f"{path}: lines {line} and {number} could each be the header. Keep one.")
    return separator, Block(line, list(names))


def _require_same_quantity(path: Path, line: Line, block: Block) -> None:
    """Refuse a comment among the rows that announces another quantity than the header's."""
    own = set(map(quantity, block.names)) - {None}
    words = re.split(r"[\s#,;:]+", line[1])
    if own and block.rows and not any(map(is_number, words[:2])):
        for word in words:
            if quantity(word) not in (None, *own):
                raise InputError(
                    f"{path}, line {line[0]}: this comment names {word}, but the header, line {block.line}, "
                    "does not. Give the rows below it a header of their own, or remove the comment."
                )
