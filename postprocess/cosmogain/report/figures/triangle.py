"""A triangle plot: getdist's densities of each parameter, and of each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.report.figures.canvas import GREY, MARGIN, Canvas, fitted
from cosmogain.report.figures.contours import STYLES, draw_region, label_axis, marginal_density
from cosmogain.report.figures.plot import Kind, Plot
from cosmogain.stats import Samples
from cosmogain.stats.quantiles import quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEFT, _BOTTOM, _GAP = 0.66, 0.62, 0.05
_PLANE_SIDE, _WIDTH, _LEAST_SIDE = 2.75, 5.6, 0.95


@dataclass(frozen=True, eq=False)
class Posterior:
    """Samples of some or all of the figure's parameters `names`, and values to mark with dashed lines."""

    samples: Samples
    names: tuple[str, ...]
    marks: Mapping[str, float] = field(default_factory=dict)


def _draw(plot: Plot[Posterior]) -> Canvas:
    """One panel if the kind is `PLANE`, and else all of them, under a legend."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch

    names, marks = plot.items[0].names, {name: x for item in plot.items for name, x in item.marks.items()}
    sets, alone = [item.samples for item in plot.items], plot.kind is PLANE
    count = 1 if alone else len(names)
    side = _PLANE_SIDE if alone else max(min(_WIDTH / count, 1.6), _LEAST_SIDE)
    width = _LEFT + count * side + 2 * MARGIN
    labels = [fitted(entry.label, width - 0.55) for entry in plot.entries]
    head = sum(0.07 + 0.145 * (label.count("\n") + 1) for label in labels) + 0.03
    canvas = Canvas(plot.title, plot.footer, width, head + count * side + _BOTTOM - 0.12 * alone)
    views = {name: _view(sets, name, marks.get(name)) for name in names}
    for column, row in combinations_with_replacement(range(count), 2):
        axes = canvas.axes(_LEFT + column * side, head + row * side, side - _GAP, side - _GAP)
        shown = names[:2] if alone else tuple(dict.fromkeys([names[column], names[row]]))
        _panel(axes, sets, shown)
        _frame(axes, shown, views, marks, outer=(row == count - 1, column == 0), crowded=not alone)
    handles = [Patch(facecolor=to_rgba(c, 0.16), edgecolor=c, linestyle=ls, linewidth=1) for c, ls in STYLES]
    canvas.legend(list(zip(labels, handles, strict=False)), 1)
    return canvas


def _panel(axes: "Axes", sets: Sequence[Samples], names: Sequence[str]) -> None:
    """The contours of each set that has these two parameters, or the density of this one."""
    for samples, style in zip(sets, STYLES, strict=False):
        if not {*names} <= {*samples.names}:
            continue
        if names[1:]:
            draw_region(axes, samples.select(names), style)
        else:
            axes.plot(*marginal_density(samples.select(names)), color=style[0], ls=style[1], lw=1.1)
            axes.set(ylim=(0, 1.1), yticks=[])


def _frame(
    axes: "Axes",
    names: Sequence[str],
    views: Mapping[str, Array],
    marks: Mapping[str, float],
    *,
    outer: tuple[bool, bool],
    crowded: bool,
) -> None:
    """A panel's ranges, ticks and marks. Only the `outer` axes of the triangle are labelled."""
    from matplotlib.ticker import MaxNLocator

    lines: dict[str, Any] = {"color": GREY, "lw": 0.6, "ls": (0, (4, 3)), "zorder": 4}
    sides: Any = (axes.xaxis, axes.axvline, axes.set_xlim), (axes.yaxis, axes.axhline, axes.set_ylim)
    for (axis, mark, limit), name, labelled in zip(sides, names, outer, strict=False):
        if name in marks:
            mark(marks[name], **lines)
        limit(*views[name])
        ticks = np.asarray(MaxNLocator(4 if crowded else 5, steps=[1, 2, 4, 5, 10]).tick_values(*views[name]))
        # A label at a panel's very edge would run into its neighbour's.
        reach = np.ptp(views[name]) * (0.47 if crowded else 0.501)
        axis.set_ticks(ticks[np.abs(ticks - views[name].mean()) < reach])
        axis.set_tick_params(label1On=labelled, labelsize=8 if crowded else 10)
        if labelled:
            label_axis(axis, name)
        if labelled and crowded:
            inches = axes.bbox.width / axes.figure.dpi
            axis.set_label_coords(*((0.5, -0.42 / inches) if axis is axes.xaxis else (-0.44 / inches, 0.5)))
    axes.tick_params(axis="x", labelrotation=45 * crowded)


def _view(sets: Sequence[Samples], name: str, mark: float | None) -> Array:
    """The range of an axis: nearly all of every posterior, and the mark, within the priors' bounds."""
    own = [samples.select([name]) for samples in sets if name in samples.names]
    ends = np.array([quantiles(each.values[:, 0], each.weights, np.array([0.002, 0.998])) for each in own])
    low, high = ends.min(), ends.max()
    if mark is not None:
        low, high = min(low, mark), max(high, mark)
    bounds, pad = np.array([each.bounds[0] for each in own]), 0.08 * (high - low)
    return np.array([low - pad, high + pad]).clip(bounds.min(), bounds.max())


_DASHED = "Dashed grey lines mark the first model."
PLANE = Kind("fits", f"The regions that hold 68% and 95% of each posterior. {_DASHED}", _draw, len(STYLES))
TRIANGLE = Kind(
    "triangle", f"Each parameter's posterior, and each pair's 68% and 95%. {_DASHED}", _draw, len(STYLES)
)
