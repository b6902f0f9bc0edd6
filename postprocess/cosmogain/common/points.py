"""The points of a data set: what each one measures, and the groups in which they can be left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError

_MOST_SINGLE = 12  # places on the axis that are each a group. More are put in ranges.
_RANGES = 5
NUMBER = "point"


@dataclass(frozen=True)
class PointLabels:
    """What each of a probe's measurements is. One value stands for all of them.

    Args:
        quantity: its name, such as "DM/rd". Each quantity gets a panel of a figure.
        x: its place on the `axis`, or NaN if it has none.
        axis: the name of x, such as "z".
        pair: its two redshift bins (n, 2), counted from 1.
        units: the unit of each quantity, and of the axis, by name.
        scale: the factor that puts a measurement in its unit.
        edges: where the ranges of x that are left out in turn meet. By default they hold equal numbers.
    """

    quantity: ArrayLike = "value"
    x: ArrayLike = np.nan
    axis: str = "z"
    pair: ArrayLike = 0
    units: Mapping[str, str] = field(default_factory=dict)
    scale: ArrayLike = 1.0
    edges: Sequence[float] = ()

    @classmethod
    def numbered(cls, count: int, quantity: str = "value") -> "PointLabels":
        """For measurements of which nothing is known but their order."""
        return cls(quantity, np.arange(1.0, count + 1), NUMBER)

    def of(self, keep: Array) -> "PointLabels":
        """The labels of the measurements in a mask, with an entry for each."""
        try:
            return replace(
                self,
                quantity=np.broadcast_to(np.asarray(self.quantity, dtype=str), keep.shape)[keep],
                x=np.broadcast_to(np.asarray(self.x, dtype=float), keep.shape)[keep],
                pair=np.broadcast_to(np.asarray(self.pair, dtype=int), (keep.size, 2))[keep],
                scale=np.broadcast_to(np.asarray(self.scale, dtype=float), keep.shape)[keep],
            )
        except ValueError:
            raise InputError(
                f"`point_labels` needs one label, or one for each of the {keep.size} measurements."
            ) from None


@dataclass(frozen=True, eq=False)
class DataPoints:
    """The measurements that enter a likelihood with Gaussian errors, after its cuts."""

    labels: PointLabels
    """With an entry for each point."""
    numbers: Array
    """Counted from 1 among all measurements, as `leave_out` counts them."""
    values: Array
    errors: Array
    precision: Any
    """The inverse of their covariance, dense or sparse."""
    free: Array
    """A column for each linear parameter that the likelihood integrates out, such as an offset."""

    def place(self, x: float) -> str:
        """A place on the axis, in words."""
        axis = self.labels.axis
        if axis == NUMBER:
            return f"{axis} {x:.0f}"
        return f"{axis} = {x:.4g}{self._unit}"

    @property
    def _unit(self) -> str:
        unit = self.labels.units.get(self.labels.axis, "")
        return f" {unit}" if unit else ""

    def names(self) -> list[str]:
        """Each point in words."""
        labels = self.labels
        rows = zip(
            *(np.asarray(each).tolist() for each in (labels.quantity, labels.pair, labels.x)), strict=True
        )
        return [
            quantity + f" {i}×{j}" * bool(i) + (f" at {self.place(x)}" if x == x else "")
            for quantity, (i, j), x in rows
        ]

    def groups(self) -> dict[str, Array]:
        """Each natural group's mask: a place or range on the axis, a quantity, a bin or a pair of bins."""
        quantity, pair = np.asarray(self.labels.quantity), np.asarray(self.labels.pair)
        found = self._along_axis()
        found |= {name: quantity == name for name in dict.fromkeys(quantity.tolist())}
        found |= {f"bin {i}": (pair == i).any(axis=1) for i in np.unique(pair[pair > 0])}
        found |= {f"bins {i}×{j}": (pair == (i, j)).all(axis=1) for i, j in np.unique(pair, axis=0) if i}
        first_names = {mask.tobytes(): name for name, mask in reversed(found.items())}
        return {
            name: mask for name, mask in found.items() if first_names[mask.tobytes()] == name and mask.any()
        }

    def _along_axis(self) -> dict[str, Array]:
        """Each place on the axis if there are few, and else ranges."""
        x, axis = np.asarray(self.labels.x), self.labels.axis
        places = np.unique(x[np.isfinite(x)])
        if places.size <= _MOST_SINGLE and not self.labels.edges:
            found: dict[str, Array] = {}
            for place in places:  # those that print alike are one place
                found[self.place(place)] = found.get(self.place(place), False) | (x == place)
            return found
        quantiles = np.nanquantile(x, np.arange(1, _RANGES) / _RANGES)
        edges = sorted({*self.labels.edges} or {float(f"{edge:.2g}") for edge in quantiles})
        edges = [edge for edge in edges if places[0] < edge <= places[-1]]
        if not edges:
            return {}
        return {
            f"{axis} < {edges[0]:g}{self._unit}": x < edges[0],
            **{f"{a:g} ≤ {axis} < {b:g}{self._unit}": (a <= x) & (x < b) for a, b in pairwise(edges)},
            f"{axis} ≥ {edges[-1]:g}{self._unit}": x >= edges[-1],
        }
