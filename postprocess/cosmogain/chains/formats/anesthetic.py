"""anesthetic's `to_csv`: below the names is a row of labels, and below that the names of the index."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.tables.text import completed, nested_columns
from cosmogain.chains.prepare.rows import from_rows, join
from cosmogain.common.tables.cells import is_number
from cosmogain.common.tables.layout import Layout
from cosmogain.common.tables.reading import open_text, read_rows


def recognises(path: Path) -> bool:
    """Whether this CSV file has a row of labels. Without one it is a plain table."""
    return _head(path) is not None


def _head(path: Path) -> tuple[str, list[list[str]]] | None:
    """The separator, and the rows above the first of numbers."""
    with open_text(path) as file:
        lines = [line[:100_000].replace("\0", "") for line in islice(file, 3)]
    for separator in ",;\t" if len(lines) == 3 else "":
        names, labels, third = (next(csv.reader([line], delimiter=separator), []) for line in lines)
        # Without the index, only their dollar signs mark the labels.
        marked = labels[:1] == ["labels"] or any(label.startswith("$") for label in labels)
        if marked and len(names) == len(labels) > 1 and not any(map(is_number, names + labels)):
            return separator, [names, labels] if any(map(is_number, third)) else [names, labels, third]
    return None


def read(root: str, files: Sequence[Path]) -> Chain:
    """The chain, with its labels, and with the weights and ln Z of a whole nested run."""
    head = _head(files[0])
    assert head is not None
    separator, (names, labels, *index) = head
    levels = [*(index[0] if index else ()), *[""] * len(names)]
    names = [name or level for name, level in zip(names, levels, strict=False)]
    layout = Layout(tuple(names), separator, first_line=3 + len(index))
    rows = join(files, lambda path: read_rows(path, layout, growing=True))
    nested = nested_columns(rows.columns)
    chain = completed(from_rows(root, "anesthetic", rows), nested)
    tex = {name: label.strip("$") for name, label in zip(names, labels, strict=True) if name in chain.columns}
    return replace(chain, labels=tex)
