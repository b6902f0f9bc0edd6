"""A user's table of measurements."""

import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.layout import Layout
from cosmogain.common.tables import Table, open_text, read_numbers, read_rows, read_table
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import BAO_RATIOS, QUANTITIES, Observables, recognise

MOST_ROWS, MOST_CORRELATED_ROWS = 50_000, 3000
_MOST_REDSHIFT = 1e4
# Generous for one row and for one entry of a matrix. A larger file is refused unread.
_ROW_BYTES, _ENTRY_BYTES = 400, 40
_ERROR = "(?:1?(?:sigma|σ)|err(?:or)?|uncertainty|sd|std)"
_SIDE = "(?:[-+]|low?|lower|minus|down|hi|high|up|upper|plus)"
_HEADINGS = {"z": "z|redshift|zeff", "quantity": "quantity|observable", "value": "value|mean|measurement"}
_HEADINGS |= {"error": _ERROR, "r_fid": "r(?:d|s|drag)?fid(?:ucial)?", "unit": "units?"}
# Beside `error`, such a column leaves it unclear whether that is the whole error.
_OTHER_ERROR = re.compile(rf".*sys(?!tem(?!atic)).*|{_ERROR}.*{_SIDE}|{_SIDE}{_ERROR}")
_NO_UNIT = re.compile(r"[-–1]?|none|dimensionless|r_?(d|s|drag)|(1 ?(σ|sigma)|68 ?%( ?cl)?)")
_OVER_H = re.compile(r"Mpc ?/ ?h\b|h ?\^?\{?[-⁻−][1¹]\}? ?Mpc")
_WITH_RDRAG = {ratio.removesuffix("/rd"): ratio for ratio in BAO_RATIOS} | {"H": "H*rd"}


class Measurements(NamedTuple):
    observables: Observables
    data: GaussianData
    has_values: bool = True


def read_measurements(
    path: Path, covariance: Path | None, *, forecast: bool = False, bao: bool = False
) -> Measurements:
    """With `bao`, every row is a distance over r_drag. With `forecast`, the values may be left out."""
    table = _read(path, MOST_CORRELATED_ROWS if covariance else MOST_ROWS)
    columns, written = _columns(table)
    r_fid = np.full(len(table), np.nan)
    if "r_fid" in columns:
        r_fid = table.numbers(columns["r_fid"], finite=bao)
        _require(table, ~((r_fid <= 0) | np.isinf(r_fid)), "r_fid must be positive.")
    names = _quantities(table, written, np.isfinite(r_fid) | bao, BAO_RATIOS if bao else QUANTITIES)
    # A distance comes times r_fid / r_drag, and H(z) times its inverse.
    power = np.array([0 if name == "rdrag" else -QUANTITIES[name].powers.get("rdrag", 0) for name in names])
    observables = Observables(_redshifts(table, columns, names), names, np.nan_to_num(r_fid, nan=1) ** power)
    rescaled = {1: "Mpc", -1: "km/s/Mpc"}
    units = [
        rescaled[p] if p and r > 0 else QUANTITIES[name].unit
        for name, p, r in zip(names, power.tolist(), r_fid.tolist(), strict=True)
    ]
    _require_units(table, columns, written, units)

    typical = observables.typical()
    if forecast and "value" in columns and not any(table.text(columns["value"])):
        del columns["value"]
    if "value" not in columns and not forecast:
        advice = "" if bao else " For a survey that has no data yet, set `forecast: true`."
        raise InputError(f"{path} has no column `value`. Its columns are: {', '.join(table.names)}.{advice}")
    values = table.numbers(columns["value"]) if "value" in columns else typical
    data = _with_errors(table, columns, values, covariance)
    _require_plausible(table, observables, data, typical, units, forecast=forecast)
    return Measurements(observables, data, "value" in columns)


def _read(path: Path, most: int) -> Table:
    limits = f"A table has up to {MOST_ROWS:,} rows, or {MOST_CORRELATED_ROWS:,} with a covariance."
    if path.stat().st_size > MOST_ROWS * _ROW_BYTES:
        raise InputError(f"{path} is too large. {limits}")
    with open_text(path) as file:
        in_cobayas_layout = file.readline().startswith("# [z] [value at z] [quantity]")
    table = read_rows(path, Layout(("z", "value", "quantity"))) if in_cobayas_layout else read_table(path)
    if not 0 < len(table) <= most:
        raise InputError(f"{path} has {len(table):,} rows. {limits}")
    return table


def _split_unit(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.+?)\s*[\[(](?![zZ]\))(.*)[\])]", text.strip())
    return (match[1], match[2].strip()) if match else (text, "")


def _plain(heading: str) -> str:
    return re.sub(r"[\s_,.^{}$\\]", "", _split_unit(heading)[0].lower())


def _columns(table: Table) -> tuple[dict[str, str], list[str]]:
    """The column that plays each part, and each row's quantity as it is written."""
    bare = {name: _split_unit(name)[0] for name in table.names}
    plain = {name: _plain(name) for name in table.names}
    found = {
        role: [name for name in table.names if re.fullmatch(pattern, plain[name])]
        for role, pattern in _HEADINGS.items()
    }
    if not found["quantity"]:
        # As in `z, H(z), sigma_H`, where the heading of the values names the quantity.
        found["value"] = [name for name in table.names if recognise(bare[name])]
        if len(found["value"]) != 1:
            raise InputError(
                f"{table.path} needs a column `quantity`, or else one column named after its quantity, such "
                f"as H or fsigma8. Its columns are: {', '.join(table.names)}."
            )
        quantity = recognise(bare[found["value"][0]])
        for name in table.names:
            rest, count = re.subn(rf"(?i)^{_ERROR}|{_ERROR}$", "", bare[name], count=1)
            if count and recognise(rest) == quantity:
                found["error"].append(name)
    for role, names in found.items():
        if len(names) > 1 and (exact := table.find(role)):
            found[role] = [exact]
        elif len(names) > 1:
            raise InputError(f"{table.path}: {' and '.join(names)} could each be the `{role}`. Keep one.")
    columns = {role: names[0] for role, names in found.items() if names}
    written = table.text(columns["quantity"]) if "quantity" in columns else [columns["value"]] * len(table)
    return columns, written


def _quantities(table: Table, written: Sequence[str], with_rdrag: Array, known: Collection[str]) -> list[str]:
    recognised = {text: recognise(_split_unit(text)[0]) or "" for text in set(written)}
    names = [recognised[text] for text in written]
    for row, name in enumerate(names):
        names[row] = name = _WITH_RDRAG.get(name, name) if with_rdrag[row] else name
        if name not in known:
            raise _at(table, row, str(unknown("quantity", written[row], known)))
    return names


def _redshifts(table: Table, columns: dict[str, str], names: Sequence[str]) -> Array:
    z = table.numbers(columns["z"], finite=False) if "z" in columns else np.full(len(table), np.nan)
    kinds, today = np.array(names), np.array([QUANTITIES[name].today for name in names])
    missing = "is empty" if "z" in columns else "has no column"
    _require(table, ~np.isnan(z) | today | (kinds == "sigma8"), f"this needs a redshift, and `z` {missing}.")
    z = np.where(np.isnan(z), 0.0, z)
    _require(table, (z >= 0) & (z <= _MOST_REDSHIFT), f"z must lie between 0 and {_MOST_REDSHIFT:g}.")
    _require(table, (z == 0) | ~today, "this quantity has no redshift. Leave z empty, or write 0.")
    distance = np.array([QUANTITIES[name].is_distance for name in names])
    _require(table, (z > 0) | ~distance, "a distance needs z above 0.")
    return z


def _require_units(table: Table, columns: dict[str, str], written: Sequence[str], units: list[str]) -> None:
    """A unit that is stated must be ours: Mpc / h, or errors in per cent, could pass by their size."""
    headings = [columns[role] for role in ("value", "error") if role in columns]
    stated = [[_split_unit(heading)[1]] * len(table) for heading in headings]
    unit_of = {text: _split_unit(text)[1] for text in set(written)}
    stated.append([unit_of[text] for text in written])
    if "unit" in columns:
        stated.append(table.text(columns["unit"]))
    with open_text(table.path) as file:  # the header, or a row of units below it
        above = "".join(islice(file, max(table.layout.first_line - 2, 0), table.layout.first_line - 1))
    if over_h := _OVER_H.search(above):
        stated.append([over_h[0] if unit == "Mpc" else "" for unit in units])
    for column in stated:
        pairs = list(zip(column, units, strict=True))
        for given, unit in dict.fromkeys(pairs):
            letters = (re.sub(r"[^a-z%]", "", text.lower()) for text in (given, unit))
            if not _NO_UNIT.fullmatch(given.lower()) and (not unit or len(set(letters)) > 1):
                row = pairs.index((given, unit))
                wanted = f"be in {unit}" if unit else "have no unit"
                raise _at(table, row, f"the unit is {given!r}, but this value and its error must {wanted}.")


def _with_errors(table: Table, columns: dict[str, str], values: Array, path: Path | None) -> GaussianData:
    errors = table.numbers(columns["error"]) if "error" in columns else None
    if errors is not None and (errors <= 0).any():
        row = int(np.argmax(errors <= 0))
        raise _at(table, row, f"{columns['error']} is {errors[row]:g}, but must be positive.")
    if path is None:
        if errors is None:
            raise InputError(f"{table.path} has no column `error`. Add one, or name a `covariance` file.")
        _require_whole_error(table, columns["error"])
        return GaussianData(values, errors=errors, source=table.path)
    if path.stat().st_size > _ENTRY_BYTES * len(table) ** 2 + 1e6:
        raise InputError(
            f"{path} is too large to be the covariance of the {len(table)} rows of {table.path}."
        )
    data = GaussianData(values, read_numbers(path), source=path)
    if errors is not None and not np.allclose(errors**2, data.errors**2, rtol=0.2, atol=0):
        raise InputError(
            f"The errors in {table.path} are not the square roots of the diagonal of {path}. "
            "Is that a correlation matrix or an inverse, or in another order?"
        )
    if errors is None and len(table) > 1 and (data.errors == 1).all():
        raise InputError(f"{path} has ones on its diagonal, like a correlation matrix. Give the covariance.")
    return data


def _require_whole_error(table: Table, error: str) -> None:
    others = [name for name in table.names if _OTHER_ERROR.fullmatch(_plain(name))]
    # With its statistical part listed too, the error is the total.
    if others and not any(re.search("stat(?!us)", _plain(name)) for name in table.names):
        raise InputError(
            f"{table.path} has the errors `{error}` and `{others[0]}`, and only one column can be used. "
            f"Put the whole, symmetric error in `{error}`, and remove or rename `{others[0]}`."
        )


def _require_plausible(
    table: Table,
    observables: Observables,
    data: GaussianData,
    typical: Array,
    units: Sequence[str],
    *,
    forecast: bool,
) -> None:
    """A factor of 2 from Planck's cosmology and 5σ is a slip, and so is ten times it at any error."""
    values, is_modulus = data.values, np.array(observables.names) == "mu"
    ratio = np.where(is_modulus, 10 ** np.clip((values - typical) / 5, -9, 9), values / typical)
    wild = (ratio > 10) | (((ratio < 0.5) | (ratio > 2)) & (np.abs(values - typical) > 5 * data.errors))
    vague = forecast & (data.errors > 3 * np.abs(typical))
    if (wild | vague).any():
        row = int(np.argmax(wild | vague))
        name, z = observables.names[row], observables.z[row]
        found = f"{name} = {values[row]:g}" if wild[row] else f"the error of {name} is {data.errors[row]:g}"
        advice = "Check its unit."
        if name in BAO_RATIOS and not units[row]:
            advice = "A value in Mpc needs a column `r_fid`."
        elif f"{name}/rd" in BAO_RATIOS:
            advice = f"Check its unit, or write {name}/rd for the ratio to r_drag."
        expected = f"{typical[row]:.4g} {units[row]}".strip()
        raise _at(
            table, row, f"{found}{f' at z = {z:g}' * bool(z)}, where {name} is about {expected}. {advice}"
        )


def _require(table: Table, sound: Array, message: str) -> None:
    if not sound.all():
        raise _at(table, int(np.argmin(sound)), message)


def _at(table: Table, row: int, message: str) -> InputError:
    return InputError(f"{table.path}, line {table.line(row)}: {message}")
