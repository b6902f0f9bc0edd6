"""How a table is laid out, from its first lines: the separator, the decimal mark, titles and the header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cosmogain.common.tables.cells import SPACES, THOUSANDS, is_comment, is_number, split, trim

SEPARATORS = ("\t", ";", ",", "|", SPACES)
_UNIT = re.compile(r"-|[\[(].*|km/s.*|[kmg]pc(/h)?|m?ev|gyr", re.IGNORECASE)
# Such a unit stays with its column's name, so that the column is not taken to be in the usual one.
_STRANGE_UNIT = re.compile(r"(?<![a-z])(h|mev|[kg]pc)(?![a-z])", re.IGNORECASE)
_COUNTER = re.compile(r"[in#]|id|idx|no|row|bin|(step|iter|index|draw|sample|num)\w*", re.IGNORECASE)

Line = tuple[int, str]
"""Its number, counted from 1, and its text."""


@dataclass(frozen=True)
class Layout:
    """How the rows of a file are written. The defaults are what samplers write."""

    names: tuple[str, ...]
    separator: str = SPACES
    decimal: str = "."
    first_line: int = 1


def with_header(head: Sequence[Line]) -> Layout | None:
    """The layout under the header that fits the rows best; None if there is no header."""
    headed = [found for separator in SEPARATORS if (found := _find_header(head, separator))]
    layout = max(headed, key=lambda found: found[0])[1] if headed else _with_row_names(head)
    return layout and with_decimal(layout, head)


def without_header(head: Sequence[Line]) -> Layout | None:
    """The layout of bare rows of numbers; None if there are none."""
    head = [row for row in head if not is_comment(row[1])]

    def numeric_rows(separator: str) -> list[tuple[int, list[str]]]:
        rows = [(number, trim(split(text, separator))) for number, text in head]
        # A row that is half numbers is data with a fault in it, which must not pass for a title.
        return [(n, row) for n, row in rows if 2 * sum(map(is_number, row)) >= sum(map(bool, row)) > 0]

    separator = max(
        SEPARATORS, key=lambda s: sum(all(map(is_number, r)) * len(r) for _, r in numeric_rows(s))
    )
    rows = numeric_rows(separator)
    if not rows:
        return None
    first_line, cells = next(((n, row) for n, row in rows if len(row) == len(rows[-1][1])), rows[0])
    first_line = min([first_line, *(n for n, row in rows if all(map(is_number, row)))])
    names = tuple(f"column {index + 1}" for index in range(len(cells)))
    return with_decimal(Layout(names, separator, first_line=first_line), head)


def _find_header(head: Sequence[Line], separator: str) -> tuple[tuple[int, int], Layout] | None:
    """The last line of names above the first row of numbers that fits it, and how well the rest fit."""
    headers: list[tuple[int, list[str]]] = []
    rows = [(number, split(text, separator)) for number, text in head if not is_comment(text)]
    for number, text in head:
        cells = split(text.lstrip().lstrip("#") if is_comment(text) else text, separator)
        if headers and headers[-1][0] == number - 1 and _are_units(cells, len(headers[-1][1])):
            headers[-1] = number, list(map(_with_unit, headers[-1][1], cells))
        elif not any(map(is_number, cells)):
            headers.append((number, trim([cells[0].lstrip("# "), *cells[1:]] if cells else [])))
        elif not is_comment(text):
            for line, names in reversed(headers):
                if len(trim(cells)) <= len(names) <= len(cells):
                    fitting = [r for n, r in rows if n > line and len(trim(r)) <= len(names) <= len(r)]
                    named = (cell for row in fitting for name, cell in zip(names, row, strict=False) if name)
                    score = sum(map(is_number, named)), len(fitting)
                    return score, Layout(tuple(names), separator, first_line=line + 1)
    return None


def _with_row_names(head: Sequence[Line]) -> Layout | None:
    """R's `write.table`: each row starts with its name, quoted or else its number, which has no heading."""
    lines = [line for line in head if not is_comment(line[1])]
    for separator in SEPARATORS if len(lines) > 1 else ():
        names, *rows = (split(text, separator) for _, text in lines)
        quoted = lines[1][1].startswith('"') and lines[1][1].count('"') < 2 * len(rows[0])
        # Below a header such as `step H0`, the numbers are the steps, and it is another name that is missing.
        numbered = [row[0] for row in rows] == [*map(str, range(1, len(rows) + 1))]
        is_r = quoted or (numbered and len(rows) > 2 and not _COUNTER.fullmatch(names[0]))
        if is_r and len(rows[0]) == len(names) + 1 and not any(map(is_number, names)):
            return Layout(("", *names), separator, first_line=lines[1][0])
    return None


def _are_units(cells: list[str], width: int) -> bool:
    """Whether these cells are a row of units below a header."""
    marked = any(map(_UNIT.fullmatch, cells))
    return marked and len(cells) == width and not any(map(is_number, cells))


def _with_unit(name: str, unit: str) -> str:
    """A column's name, with its unit if that is a strange one."""
    return f"{name} [{unit.strip('[]()')}]" if _STRANGE_UNIT.search(unit) else name


def with_decimal(layout: Layout, head: Sequence[Line]) -> Layout:
    """The layout with the decimal mark that most numbers have."""
    rows = (text for number, text in head if number >= layout.first_line and not is_comment(text))
    numbers = [cell for text in rows for cell in split(text, layout.separator) if is_number(cell)]
    sure = [cell for cell in numbers if not THOUSANDS.fullmatch(cell)]
    commas, points = (sum(mark in cell for cell in sure) for mark in ",.")
    return replace(layout, decimal="," if commas > points else ".")
