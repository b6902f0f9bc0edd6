"""FITS tables. The header of CosmoSIS's holds what its text output has in comments."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats import cosmosis
from cosmogain.chains.formats.tables.binary import chosen_part, flattened, from_table, reading
from cosmogain.chains.prepare.rows import Rows, common_header
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError

_COMMENT_WIDTH = 72
_STARTS_A_LINE = re.compile(r"\[.*\]$|[\w.+-]+ =|(START|END)_OF_\w+_INI$")


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run in one table of each file."""
    tables, headers = zip(*(_table(root, path) for path in files), strict=True)
    _, names = common_header(dict(zip(files, map(list, tables), strict=True)))
    lengths = tuple(len(table[names[0]]) for table in tables)
    columns = {name: np.concatenate([table.pop(name) for table in tables]) for name in names}
    source = root if len(files) > 1 else str(files[0])
    if not cosmosis.is_its_name(names[0]):
        return replace(from_table(files[0], "FITS", columns, lengths=lengths), source=source)

    def rows(renamed: Sequence[str]) -> Rows:
        return Rows(dict(zip(renamed, (columns[name].astype(float) for name in names), strict=True)), lengths)

    remarks = dict(zip(files, map(_remarks, headers), strict=True))
    return cosmosis.from_output(source, [name.lower() for name in names], remarks, rows)


def _table(root: str, path: Path) -> tuple[dict[str, Array], Any]:
    """The columns and the header of the table that `root` names, or of the only one."""
    import fitsio

    with reading(path, "FITS"), fitsio.FITS(str(path)) as file:
        filled = [hdu for hdu in file if hdu.get_exttype() != "IMAGE_HDU" and hdu.get_nrows()]
        tables = {hdu.get_extname() or str(hdu.get_extnum()): hdu for hdu in filled}
        if not tables:
            raise InputError(f"{path} holds no table with rows.")
        table = tables[chosen_part(root, path, list(tables))]
        return flattened("", table.read(), 1), table.read_header()


def _remarks(header: Any) -> list[str]:
    """The header as the comments of CosmoSIS's text output."""
    remarks: list[str] = []
    room = _COMMENT_WIDTH
    for record in header.records():
        text = str(record["value"])
        if record["name"] != "COMMENT":
            remarks.append(f"#{str(record['name']).lower()}={text}")
        elif room <= 1 and not _STARTS_A_LINE.match(text):
            # A long comment goes on in the next card, and a space at the break is lost.
            remarks[-1] += " " * room + text
        else:
            remarks.append(f"## {text}")
        room = _COMMENT_WIDTH - len(text) if record["name"] == "COMMENT" else _COMMENT_WIDTH
    return remarks
