"""Which angles of the shear correlation functions are used."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown

_FUNCTIONS = ("xi_plus", "xi_minus")
# Raveri 2016 (arXiv:1510.00688) cuts so, after Planck 2015 XIV.
_NAMED: dict[str, dict[str, Any]] = {"none": {}, "ultra_conservative": {"xi_plus": 17, "xi_minus": False}}


def kept_angles(cuts: str | Mapping[str, Any] | None, theta: Array) -> Array:
    """A mask for ξ+ at each θ, then ξ−.

    `cuts` is a name, or gives each function a least angle, a range, or False to drop it.
    """
    if isinstance(cuts, str):
        name = cuts.lower().replace("-", "_").replace(" ", "_")
        if name not in _NAMED:
            raise unknown("cuts", cuts, _NAMED)
        cuts = _NAMED[name]
    cuts = cuts or {}
    for function in cuts:
        if function not in _FUNCTIONS:
            raise unknown("key of `cuts`", function, _FUNCTIONS)
    return np.concatenate([_kept(function, cuts.get(function, True), theta) for function in _FUNCTIONS])


def _kept(function: str, cut: Any, theta: Array) -> Array:
    if isinstance(cut, bool):
        return np.full(theta.size, cut)
    try:
        least, most = map(float, cut if isinstance(cut, list | tuple) else (cut, math.inf))
    except (TypeError, ValueError):
        raise InputError(
            f"cuts: {function} is {cut!r}, but must be the least angle in arcminutes, [least, most] or false."
        ) from None
    keep: Array = (least <= theta) & (theta <= most)
    if not keep.any():
        raise InputError(
            f"cuts: {function} = {cut!r} keeps no angle: they run from {theta.min():.3g} to "
            f"{theta.max():.3g} arcminutes. To drop {function}, set it to false."
        )
    return keep
