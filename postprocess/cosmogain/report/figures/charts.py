"""Charts with a line for each entry: panels of bars or points, between their labels and their numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.parameters import PARAMETERS
from cosmogain.report.figures.canvas import GREY, LINE, MARGIN, Canvas, fitted, text_width
from cosmogain.report.figures.contours import symbol
from cosmogain.report.figures.plot import Entry, Plot
from cosmogain.report.tables.sheet import FAILED, typeset

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH, GAP = 7.0, 0.14
_LABEL_WIDTH, _AXIS_HEIGHT = 2.3, 0.42
_SYMBOLS = {*map(symbol, PARAMETERS)}


class Chart(Canvas):
    """The labels of a plot's entries, below `head` inches for a legend. Panels may start at `left`.

    Lines are high enough for the texts `beside` too.
    """

    def __init__(self, plot: Plot[Any], head: float, beside: Sequence[str] = ()) -> None:
        labels = [fitted(entry.label, _LABEL_WIDTH) for entry in plot.entries]
        self.head, self.entries = head, plot.entries
        lines = max(label.count("\n") + 1 for label in (*labels, *beside))
        self.pitch = max(0.36 if len(labels) < 4 else 0.26, LINE * lines + 0.05)
        super().__init__(WIDTH, head + self.pitch * len(labels) + _AXIS_HEIGHT)
        self.left = MARGIN + max(map(text_width, labels)) + 0.1
        self.column(labels, self.left - 0.07)

    def column(self, texts: Sequence[str], right: float = WIDTH - MARGIN) -> float:
        """Print a text on each line, and return where a panel on their left may end."""
        for index, text in enumerate(texts):
            self.text(right, self.head + self.pitch * (index + 0.5), text, ha="right", va="center_baseline")
        return right - max(map(text_width, texts)) - GAP

    def panel(self, left: float, right: float, label: str, shown: Array, origin: float | None = 0) -> "Panel":
        """Axes that reach over the values `shown` and any `origin`, at which they have a line."""
        from matplotlib.ticker import MaxNLocator

        count = len(self.entries)
        reach = array([*shown, origin])
        low, high = np.nanmin(reach), np.nanmax(reach)
        pad = 0.04 * (high - low) or 1
        axes = self.axes(left, self.head, right - left, self.pitch * count)
        axes.set(xlim=(low - pad, high + pad), ylim=(count - 0.5, -0.5), yticks=[])
        axes.set_xlabel(label, parse_math=label in _SYMBOLS)
        axes.xaxis.set_major_locator(MaxNLocator(max(4, int((right - left) * 1.8)), steps=[1, 2, 5, 10]))
        axes.spines[["left", "top", "right"]].set_visible(False)
        y = np.arange(count, dtype=float)
        axes.hlines(y - 0.5, 0, 1, "0.88", lw=0.5, zorder=0.8, transform=axes.get_yaxis_transform())
        if origin is not None:
            axes.axvline(origin, color="k", lw=0.7)
        return Panel(axes, y, self.entries)


@dataclass(frozen=True)
class Panel:
    """Each method takes a value for every entry, and skips NaN. Those that return, give a legend's handle."""

    axes: "Axes"
    y: Array
    entries: Sequence[Entry[Any]]

    def shifted(self, lines: float) -> "Panel":
        """The same axes, drawn on a fraction of a line lower."""
        return Panel(self.axes, self.y + lines, self.entries)

    def bars(self, values: Array, colours: Sequence[str] | str = GREY, **style: Any) -> Any:
        """Draw a bar for each finite value, and return a handle for the legend if there is any."""
        if not (known := np.isfinite(values)).any():
            return None
        color = np.broadcast_to(colours, known.shape)[known].tolist()
        return self.axes.barh(self.y[known], values[known], color=color, **style)[0]

    def dots(self, values: Array, colours: Sequence[str], marker: str = "o") -> None:
        """Mark each value in its own colour."""
        self.axes.scatter(values, self.y, 22, colours, marker=marker, zorder=4, linewidths=0)

    def points(self, values: Array, marker: str, **style: Any) -> Any:
        """Mark each finite value, and return a handle for the legend if there is any."""
        known = np.isfinite(values)
        return self.axes.plot(values, self.y, marker, zorder=4, **style)[0] if known.any() else None

    def errors(self, values: Array, errors: Array) -> None:
        """Draw an error bar about each value."""
        self.axes.hlines(self.y, values - errors, values + errors, "k", lw=0.9, zorder=3)

    def write_off_scale(self, values: Array) -> None:
        """A value beyond the axis is written at its edge."""
        low, high = self.axes.get_xlim()
        look: dict[str, Any] = {
            "va": "center_baseline",
            "size": 7.5,
            "bbox": {"fc": "w", "lw": 0, "pad": 0.5},
        }
        for y, value in zip(self.y, values, strict=True):
            if value < low:
                self.axes.text(low, y, typeset(f"← {value:.3g}"), ha="left", **look)
            elif value > high:
                self.axes.text(high, y, typeset(f"{value:.3g} →"), ha="right", **look)

    def write_missing(self, values: Array) -> None:
        """Say why a line is empty."""
        place = self.axes.get_yaxis_transform()
        for y in np.flatnonzero(np.isnan(values)).tolist():
            text = missing(self.entries[y])
            self.axes.text(0.02, y, text, transform=place, va="center_baseline", size=8, color=GREY)


def array(values: Iterable[float | None]) -> Array:
    """The values as an array, with NaN for None, which matplotlib leaves out."""
    return np.array([*values], dtype=float)


def missing(entry: Entry[Any]) -> str:
    """What stands in place of an entry's number."""
    return FAILED if entry.failure else "no estimate"
