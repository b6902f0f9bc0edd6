"""BAO measurements: the published sets, and users' tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables import Layout, Table, open_text, read_numbers, read_rows, read_table
from cosmogain.data import load_figures
from cosmogain.probes.gaussian import GaussianData

QUANTITIES = ("DV", "DM", "DH", "DA")
MOST_ROWS = 2000
# Within a factor of 3 or so of any cosmology, a distance over r_drag is this times ln(1 + z), or for DH this
# over 1 + z. A value in Mpc is 150 times larger.
_HUBBLE_DISTANCE_OVER_RDRAG = 30.0


@dataclass(frozen=True)
class BAOData:
    """Distances over r_drag."""

    z: Array
    quantities: tuple[str, ...]
    gaussian: GaussianData
    surveys: frozenset[str]


def published(name: str) -> BAOData:
    figures = load_figures("bao")
    if name not in figures["sets"]:
        raise unknown("BAO dataset", name, figures["sets"])
    blocks = [figures["blocks"][block] for block in figures["sets"][name]]
    rows = [row for block in blocks for row in block["rows"]]
    values = [row[2] / block.get("r_fid", 1) for block in blocks for row in block["rows"]]
    covariance = block_diag(*(_covariance(block) / block.get("r_fid", 1) ** 2 for block in blocks))
    surveys = frozenset(survey for block in blocks for survey in block["surveys"])
    z, quantities = np.array([row[0] for row in rows]), tuple(row[1] for row in rows)
    return BAOData(z, quantities, GaussianData(values, covariance, source=name), surveys)


def _covariance(block: Mapping[str, Any]) -> Array:
    if "inverse_covariance" in block:
        return np.asarray(np.linalg.inv(block["inverse_covariance"]))
    errors = np.array([row[3] for row in block["rows"]])
    correlation = np.eye(errors.size)
    for i, j, coefficient in block.get("correlations", ()):
        correlation[i, j] = correlation[j, i] = coefficient
    return np.asarray(correlation * np.outer(errors, errors))


def from_table(path: Path, covariance_path: Path | None) -> BAOData:
    """Columns z, quantity and value; error unless there is a covariance; r_fid if the values are in Mpc."""
    with open_text(path) as file:
        in_cobayas_layout = file.readline().startswith("# [z] [value at z] [quantity]")
    table = read_rows(path, Layout(("z", "value", "quantity"))) if in_cobayas_layout else read_table(path)
    if not 0 < len(table) <= MOST_ROWS:
        raise InputError(f"{path} has {len(table)} rows. A BAO table has from 1 to {MOST_ROWS}.")
    z = _positive(table, table.find("z", "redshift", "z_eff", "zeff") or "z")
    quantities = tuple(_quantity(table, row, text) for row, text in enumerate(table.text("quantity")))
    fiducial = table.find("r_fid", "rfid")
    r_fid = _positive(table, fiducial) if fiducial else np.ones(len(table))
    values = _positive(table, "value") / r_fid
    _require_ratios(table, z, quantities, values)

    error = table.find("error", "err", "sigma")
    if covariance_path is not None:
        covariance = read_numbers(covariance_path)
    elif error is not None:
        covariance = np.diag(_positive(table, error) ** 2)
    else:
        raise InputError(f"{path} has no column `error`. Add one, or name a `covariance` file.")
    stated = GaussianData(values * r_fid, covariance, source=covariance_path or path)
    if error and not np.allclose(_positive(table, error) ** 2, np.diag(covariance), rtol=0.2, atol=0):
        raise InputError(
            f"The errors in {path} are not the square roots of the diagonal of {covariance_path}. "
            "Is that a correlation matrix or an inverse, or in another order?"
        )
    ratios = GaussianData(values, stated.covariance / np.outer(r_fid, r_fid))
    return BAOData(z, quantities, ratios, frozenset({str(path.resolve())}))


def _positive(table: Table, name: str) -> Array:
    values = table.numbers(name)
    if (values <= 0).any():
        row = int(np.argmax(values <= 0))
        raise InputError(
            f"{table.path}, line {table.line(row)}: {name} is {values[row]:g}, but must be positive."
        )
    return values


def _quantity(table: Table, row: int, text: str) -> str:
    """DV, D_V/r_d, DV_over_rs and the like are one quantity."""
    name = re.sub(r"(OVER|/)R(D|S|DRAG)$", "", re.sub(r"[\s_]", "", text).upper())
    if name not in QUANTITIES:
        raise InputError(f"{table.path}, line {table.line(row)}: {unknown('quantity', text, QUANTITIES)}")
    return name


def _require_ratios(table: Table, z: Array, quantities: tuple[str, ...], values: Array) -> None:
    kinds = np.array(quantities)
    rough = _HUBBLE_DISTANCE_OVER_RDRAG * np.where(kinds == "DH", 1, np.log1p(z))
    rough /= np.where((kinds == "DH") | (kinds == "DA"), 1 + z, 1)
    if (far := np.abs(np.log10(values / rough)) > 1).any():
        row = int(np.argmax(far))
        raise InputError(
            f"{table.path}, line {table.line(row)}: {quantities[row]} / r_drag = {values[row]:g} at z = "
            f"{z[row]:g}, where about {rough[row]:.2g} is expected. A value in Mpc needs a column `r_fid`."
        )
