"""A user's table of measurements."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import BAO_RATIOS, QUANTITIES, Observables, recognise
from cosmogain.probes.table.columns import TableColumns, read_columns
from cosmogain.probes.table.errors import MOST_CORRELATED_ROWS, with_errors
from cosmogain.probes.table.headings import split_unit
from cosmogain.probes.table.units import require_harmless_remarks, require_units

MOST_ROWS = 50_000
_MOST_REDSHIFT = 1e4
_ROW_BYTES = 400  # generous. A larger file is refused unread.
_WITH_RDRAG = {ratio.removesuffix("/rd"): ratio for ratio in BAO_RATIOS} | {"H": "H*rd"}
_RESCALED_UNITS = {1: "Mpc", -1: "km/s/Mpc"}


class Measurements(NamedTuple):
    """What a table holds: its observables, and their values and errors."""

    observables: Observables
    data: GaussianData
    has_values: bool
    approximation: str | None


def read_measurements(
    path: Path,
    matrix: Path | None = None,
    *,
    inverse: bool = False,
    r_fid: float | None = None,
    ignore: Collection[str] = (),
    quantities: Collection[str] = QUANTITIES,
    forecast: bool = False,
    bao: bool = False,
) -> Measurements:
    """Read a table, and apply or refuse all that it states.

    `matrix` holds the covariance, or its `inverse`. `r_fid` stands for a column of that name. `ignore` names
    columns to pass over, or "comments". With `bao`, every distance is over r_drag. With `forecast`, the
    values may be left out.
    """
    limits = f"A table has up to {MOST_ROWS:,} rows, or {MOST_CORRELATED_ROWS:,} with a covariance."
    if path.stat().st_size > MOST_ROWS * _ROW_BYTES:
        raise InputError(f"{path} is too large. {limits}")
    table = read_columns(path, ignore, MOST_ROWS)
    if not 0 < len(table) <= (MOST_CORRELATED_ROWS if matrix or "correlation" in table else MOST_ROWS):
        count = f"over {MOST_ROWS:,}" if len(table) > MOST_ROWS else f"{len(table):,}"
        raise InputError(f"{path} has {count} rows. {limits}")

    fiducial = _fiducial_rdrag(table, r_fid)
    names = _quantities(table, np.isfinite(fiducial) | bao, quantities)
    unscalable = np.isin(names, ("DL", "mu", "rdrag")) & np.isfinite(fiducial)
    table.refuse(unscalable, "r_fid does not apply to this quantity. Leave it empty in this row.")
    # A distance comes times r_fid / r_drag, and H(z) times its inverse.
    power = np.array([-QUANTITIES[name].powers.get("rdrag", 0) for name in names])
    observables = Observables(_redshifts(table, names), names, np.nan_to_num(fiducial, nan=1) ** power)
    units = [
        _RESCALED_UNITS[p] if p and r > 0 else QUANTITIES[name].unit
        for name, p, r in zip(names, power.tolist(), fiducial.tolist(), strict=True)
    ]
    require_units(table, names, units)
    if "comments" not in ignore:
        rescaled = bool(np.isfinite(fiducial).any())
        require_harmless_remarks(table, units, correlated=bool(matrix), rescaled=rescaled)

    if "value" not in table and not forecast:
        advice = "" if bao else " For a survey that has no data yet, set `forecast: true`."
        raise InputError(f"{path} has no column `value`, or it is empty. {table.listing}{advice}")
    values = table.numbers("value") if "value" in table else observables.typical
    data = with_errors(table, observables, values, matrix, inverse=inverse)
    _require_plausible(table, observables, data, units, forecast=forecast)
    note = f"The fiducial Ω_m in {path.name} is not used: there is no Alcock–Paczynski correction."
    return Measurements(observables, data, "value" in table, note if "omegam_fid" in table else None)


def _fiducial_rdrag(table: TableColumns, option: float | None) -> Array:
    """Each row's r_fid, from the column or the option; NaN in the rows that have none."""
    r_fid = table.numbers("r_fid", optional=True)
    if option is not None:
        if not 0 < option < np.inf:
            raise InputError(f"`r_fid` is {option}, but must be positive.")
        table.refuse(np.abs(r_fid - option) > 0, f"r_fid differs from the option's {option:g}.")
        r_fid[:] = option
    table.refuse(r_fid <= 0, "r_fid must be positive.")
    return r_fid


def _quantities(table: TableColumns, with_rdrag: Array, known: Collection[str]) -> list[str]:
    """Each row's observable. In the rows `with_rdrag`, DM stands for DM/rd and H for H*rd."""
    names = []
    for row, cell in enumerate(table.cells["quantity"]):
        name = recognise(split_unit(cell.text)[0]) or ""
        names.append(_WITH_RDRAG.get(name, name) if with_rdrag[row] else name)
        if names[-1] not in known:
            raise table.at(row, unknown("quantity", cell.text, known))
    return names


def _redshifts(table: TableColumns, names: Sequence[str]) -> Array:
    """Each row's redshift, which is 0 for a quantity that has none."""
    z = table.numbers("z", optional=True)
    kinds, today = np.array(names), np.array([QUANTITIES[name].today for name in names])
    missing = "is empty" if "z" in table else "has no column"
    table.refuse(np.isnan(z) & ~today & (kinds != "sigma8"), f"this needs a redshift, and `z` {missing}.")
    z = np.where(np.isnan(z), 0.0, z)
    table.refuse((z < 0) | (z > _MOST_REDSHIFT), f"z must lie between 0 and {_MOST_REDSHIFT:g}.")
    table.refuse((z != 0) & today, "this quantity has no redshift. Leave z empty, or write 0.")
    distance = np.array([QUANTITIES[name].is_distance for name in names])
    table.refuse((z == 0) & distance, "a distance needs z above 0.")
    return z


def _require_plausible(
    table: TableColumns, observables: Observables, data: GaussianData, units: Sequence[str], *, forecast: bool
) -> None:
    """Refuse a value a factor of 2 and 5σ from Planck's cosmology, or ten times it at any error."""
    values, typical = data.values, observables.typical
    is_modulus = np.array(observables.names) == "mu"
    ratio = np.where(is_modulus, 10 ** np.clip((values - typical) / 5, -9, 9), values / typical)
    wild = (ratio > 10) | (((ratio < 0.5) | (ratio > 2)) & (np.abs(values - typical) > 5 * data.errors))
    vague = forecast & (data.errors > 3 * np.abs(typical))

    def describe(row: int) -> str:
        name, z = observables.names[row], observables.z[row]
        found = f"{name} = {values[row]:g}" if wild[row] else f"the error of {name} is {data.errors[row]:g}"
        advice = "Check its unit."
        if name in _WITH_RDRAG.values() and units[row] == QUANTITIES[name].unit:
            unit = "Mpc" if name in BAO_RATIOS else "km/s/Mpc"
            advice = f"A value in {unit} needs a column `r_fid`, or that option."
        elif f"{name}/rd" in BAO_RATIOS:
            advice = f"Check its unit, or write {name}/rd for the ratio to r_drag."
        expected = f"{typical[row]:.4g} {units[row]}".strip()
        return f"{found}{f' at z = {z:g}' * bool(z)}, where {name} is about {expected}. {advice}"

    table.refuse(wild | vague, describe)
