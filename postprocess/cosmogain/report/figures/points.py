"""A few labelled numbers with their errors, on one axis."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cosmogain.report.figures.canvas import BLUE, GREY
from cosmogain.report.terminal.text import one_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_points(
    labels: Sequence[str],
    values: Sequence[float | None],
    errors: Sequence[float | None],
    xlabel: str,
    marks: Mapping[float, str] | None = None,
) -> "Figure":
    """A line for each label, with its value ± error, or "no estimate" for None.

    `marks` are values on the axis that get a vertical line, each with a text above it, which may be empty.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 0.9 + 0.3 * len(labels)), layout="constrained")
    axes, y = figure.add_subplot(), np.arange(len(labels))
    x = np.array(values, dtype=float)
    axes.errorbar(x, y, xerr=[error or 0.0 for error in errors], fmt="o", color=BLUE, ms=4, lw=1.2)
    for line in np.flatnonzero(np.isnan(x)).tolist():
        place = axes.get_yaxis_transform()
        axes.text(0.5, line, "no estimate", transform=place, ha="center", va="center", color=GREY)
    for value, text in (marks or {}).items():
        axes.axvline(value, color=GREY, lw=0.6, ls=":" if value else "-")
        axes.text(value, 1.01, text, transform=axes.get_xaxis_transform(), va="bottom", size=8, color=GREY)
    axes.set_yticks(y, [one_line(label) for label in labels])
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=xlabel)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color="0.9", lw=0.5)
    axes.spines[["left", "top", "right"]].set_visible(False)
    return figure
