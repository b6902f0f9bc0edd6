"""Which measurements of the shear correlation functions are used."""

import configparser
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables import open_text
from cosmogain.probes.shear_data import ShearData

_FUNCTIONS = ("xi_plus", "xi_minus")
_KEY = re.compile(r"(xi_plus|xi_minus)(?:_(\d+)_(\d+))?")
_COSMOSIS_KEY = re.compile(r"(?:angle_range|keep_ang|cut)_(.+?)(_\d+_\d+)?")
# Raveri 2016 (arXiv:1510.00688) cuts so, after Planck 2015 XIV.
_NAMED: dict[str, dict[str, Any]] = {"none": {}, "ultra_conservative": {"xi_plus": 17, "xi_minus": False}}


def kept(cuts: str | Path | Mapping[str, Any] | None, data: ShearData) -> Array:
    """A mask. `cuts` is a name, a CosmoSIS .ini file, or a mapping.

    That gives a function, or one pair of its bins, a least angle, a range, or False to drop it.
    """
    source = cuts if isinstance(cuts, Path) else "cuts"
    if isinstance(cuts, Path):
        cuts = _from_cosmosis(cuts, data)
    elif isinstance(cuts, str):
        name = cuts.lower().replace("-", "_").replace(" ", "_")
        if name not in _NAMED:
            raise InputError(f"{unknown('cuts', cuts, _NAMED)} No file has that name either.")
        cuts = _NAMED[name]
    keep = np.ones(data.theta.size, dtype=bool)
    # A pair's own cut has the longer key, and replaces that of its function.
    for key, cut in sorted((cuts or {}).items(), key=lambda item: len(str(item[0]))):
        if not (match := _KEY.fullmatch(str(key))):
            raise unknown("key of `cuts`", key, [*_FUNCTIONS, "xi_plus_1_2"])
        rows = data.is_minus == _FUNCTIONS.index(match[1])
        least, most = _range(f"{source}: {key}", cut)
        inside = (least <= data.theta) & (data.theta <= most)
        if match[2]:
            pair = sorted([int(match[2]) - 1, int(match[3]) - 1])
            if pair[0] < 0 or pair[1] >= len(data.sources):
                raise InputError(f"{source}: {key} names no pair of the bins 1 to {len(data.sources)}.")
            rows &= (np.sort(data.bins, axis=1) == pair).all(axis=1)
        elif cut is not False and rows.any() and not inside[rows].any():
            raise InputError(
                f"{source}: {key} = {cut!r} keeps no angle: they run from {data.theta.min():.3g} to "
                f"{data.theta.max():.3g} arcminutes. To drop {key}, set it to false."
            )
        keep[rows] = inside[rows]
    return keep


def _range(name: str, cut: Any) -> tuple[float, float]:
    if isinstance(cut, bool):
        return 0.0, math.inf if cut else 0.0
    try:
        least, most = map(float, cut if isinstance(cut, list | tuple) else (cut, math.inf))
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is {cut!r}, but must be the least angle in arcminutes, [least, most] or false."
        ) from None
    return least, most


def _from_cosmosis(path: Path, data: ShearData) -> dict[str, Any]:
    """`angle_range_xip_1_2`, `cut_xip` and `data_sets` of CosmoSIS's 2pt_like, and KCAP's `keep_ang_xiP`."""
    if not data.in_arcminutes:
        raise InputError(
            f"{data.path} is not in arcminutes, so the unit of the angles in {path} is unclear. "
            "Give `cuts` as a mapping, in arcminutes."
        )
    functions = {"xip": "xi_plus", "xim": "xi_minus"} | dict(zip(data.names, _FUNCTIONS, strict=True))
    found = []
    for section in _sections(path):
        cuts: dict[str, Any] = {}
        dropped = []
        for key, text in section.items():
            if (match := _COSMOSIS_KEY.fullmatch(key)) and (function := functions.get(match[1])):
                if key.startswith("cut_"):
                    dropped += [f"{function}_{pair.replace(',', '_')}" for pair in text.split()]
                else:
                    cuts[function + (match[2] or "")] = text.replace(",", " ").split()
            elif key.startswith("cut_pair_") and key.removeprefix("cut_pair_") in functions:
                raise InputError(f"{path}: write {key} as CosmoSIS does, such as `cut_xip = 1,2 1,3`.")
        if cuts := cuts | dict.fromkeys(dropped, False):
            listed = section.get("data_sets", section.get("use_stats", "all")).lower().split()
            for function in set(_FUNCTIONS) - {functions.get(name) for name in listed}:
                if listed != ["all"]:
                    cuts = {key: cut for key, cut in cuts.items() if function not in key} | {function: False}
            found.append(cuts)
    if len(found) != 1:
        raise InputError(
            f"{path} must have one section with cuts such as angle_range_{data.names[0] or 'xip'}_1_1, "
            f"but has {len(found)}."
        )
    return found[0]


def _sections(path: Path) -> list[dict[str, str]]:
    with open_text(path) as file:
        lines = file.read().splitlines()
    if included := [line for line in lines if line.lower().startswith("%include")]:
        raise InputError(f"{path} has `{included[0]}`. Name the file that holds the cuts themselves.")
    # A file that is written to be included has no heading. As in CosmoSIS, a later line replaces an earlier.
    parser = configparser.ConfigParser(inline_comment_prefixes=(";", "#"), interpolation=None, strict=False)
    try:
        parser.read_file(["[top]", *map(str.strip, lines)], str(path))
    except configparser.ParsingError as error:
        number, line = error.errors[0]
        raise InputError(f"{path}, line {number - 1}: expected `key = value`, found {line[:40]}.") from None
    return [dict(parser[name]) for name in parser.sections()]
