"""The download registry, published figures, and the tables that scripts/ made."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array

FOLDER = Path(__file__).parent


@cache
def load_table(name: str) -> dict[str, Array]:
    """The arrays that scripts/tables/late_times.py stored under this name."""
    with np.load(FOLDER / f"fast_{name}.npz") as stored:
        return dict(stored)


@cache
def load_figures(name: str) -> dict[str, Any]:
    """The contents of one of our TOML files."""
    return tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
