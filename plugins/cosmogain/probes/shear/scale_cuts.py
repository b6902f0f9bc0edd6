"""Which measurements of the shear correlation functions are used."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.probes.shear.measurements import FUNCTIONS, ShearData

_KEY = re.compile(r"(xi_plus|xi_minus)(?:_(\d+)_(\d+))?")
# Raveri 2016 (arXiv:1510.00688) cuts so, after Planck 2015 XIV.
_NAMED: dict[str, dict[str, Any]] = {"none": {}, "ultra_conservative": {"xi_plus": 17, "xi_minus": False}}


def kept(cuts: str | Mapping[str, Any] | None, data: ShearData, source: str = "cuts") -> Array:
    """The mask of measurements that pass the cuts, which messages call `source`.

    `cuts` is a name, or gives a function, or one pair of its bins, a least angle, a range, or False.
    """
    if isinstance(cuts, str):
        name = cuts.lower().replace("-", "_").replace(" ", "_")
        if name not in _NAMED:
            raise InputError(f"{unknown('cuts', cuts, _NAMED)} No file has that name either.")
        cuts = _NAMED[name]
    keep = np.ones(data.theta.size, dtype=bool)
    # A pair's own cut has the longer key, and replaces that of its function.
    for key, cut in sorted((cuts or {}).items(), key=lambda item: len(str(item[0]))):
        if not (match := _KEY.fullmatch(str(key))):
            raise unknown("key of `cuts`", key, [*FUNCTIONS, "xi_plus_1_2"])
        rows = data.is_minus == FUNCTIONS.index(match[1])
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
    """The least and the greatest angle that one cut keeps."""
    if isinstance(cut, bool):
        return 0.0, math.inf if cut else 0.0
    try:
        least, most = map(float, cut if isinstance(cut, list | tuple) else (cut, math.inf))
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is {cut!r}, but must be the least angle in arcminutes, [least, most] or false."
        ) from None
    return least, most
