"""Parquet, through pandas and pyarrow."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.tables.binary import from_table, reading
from cosmogain.common.errors import InputError


def read(root: str, files: Sequence[Path]) -> Chain:
    """The chain in the file's columns and named index levels."""
    import pandas as pd

    path = files[0]
    if find_spec("pyarrow") is None:
        raise InputError(f"Reading {path} needs pyarrow: pip install 'cosmogain[parquet]'.")
    with reading(path, "Parquet"):
        frame = pd.read_parquet(path, engine="pyarrow")
    # anesthetic keeps its weights in the index, and its labels in a second level of the names.
    columns = {str(name): frame.index.get_level_values(name).to_numpy() for name in frame.index.names if name}
    for index, name in enumerate(frame.columns.get_level_values(0)):
        # A frame made from a bare array numbers its columns.
        columns[f"x{name}" if str(name).isdigit() else str(name)] = frame.iloc[:, index].to_numpy()
    return from_table(path, "Parquet", columns)
