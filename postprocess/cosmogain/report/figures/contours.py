"""The 68% and 95% contours of sets of samples, by getdist: in a triangle, or in one plane."""

import io
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.parameters import PARAMETERS
from cosmogain.report.figures.canvas import BLUE, GREEN, MARGIN, ORANGE, PURPLE, VERMILION, Canvas, fitted
from cosmogain.report.figures.plot import Kind, Plot
from cosmogain.stats import Samples
from cosmogain.stats.quantiles import quantiles
from cosmogain.stats.samples.intervals import meets_bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".pdf", ".png", ".svg")
MOST_PARAMETERS = 12
_OUTSIDE = np.array([0.05, 0.32])
_WIDTH, _HEIGHT, _LEFT, _AXIS_HEIGHT = 3.5, 2.6, 0.58, 0.52
# The sets differ in their lines or their darkness, as well as in hue.
_FILLS = BLUE, VERMILION, GREEN, PURPLE, ORANGE
STYLES: tuple[Any, ...] = (BLUE, "-"), (VERMILION, "--"), ("k", "-"), (GREEN, ":"), (PURPLE, "-.")


def check_path(path: Path) -> None:
    """Refuse a path at which no figure can be saved."""
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"The figure {path} must be a file that ends in one of: {', '.join(FORMATS)}.")


def draw_triangle(sets: Mapping[str, Samples]) -> "Figure":
    """The 68% and 95% contours of sets of samples that have the same parameters, by their legends."""
    from getdist import plots
    from matplotlib import pyplot

    names = next(iter(sets.values())).names[:MOST_PARAMETERS]
    limits = {f"p{index}": _limits(sets.values(), name) for index, name in enumerate(names)}
    with _quietly(), pyplot.rc_context({"text.parse_math": True}):
        plotter = plots.get_subplot_plotter(width_inch=max(4.5, 1.3 * len(names)))
        plotter.settings.legend_frame, plotter.settings.alpha_filled_add = False, 0.7
        roots = [_for_getdist(samples.select(names)) for samples in sets.values()]
        colours = [colour for colour, _ in zip(cycle(_FILLS), sets, strict=False)]
        plotter.triangle_plot(
            roots, filled=True, contour_colors=colours, legend_labels=[" "] * len(sets), param_limits=limits
        )
    for text, legend in zip(plotter.legend.get_texts(), sets, strict=True):
        text.set(text=legend, parse_math=False)
    for index, name in enumerate(names):
        axes = [plotter.subplots[-1, index].xaxis] + ([plotter.subplots[index, 0].yaxis] if index else [])
        for axis in axes:
            label_axis(axis, name)
            axis.get_major_formatter().set_useMathText(False)
    if len(names) == 1:  # room for the legend
        plotter.legend.borderaxespad = 0.5
        plotter.subplots[0, 0].set_ylim(0, 1.1 + 0.1 * len(sets))
    figure: Figure = plotter.fig
    pyplot.close(figure)
    return figure


def _limits(sets: Iterable[Samples], name: str) -> tuple[float, float]:
    """The range that shows every set's tails. getdist's own reaches to the bounds of a nested run."""
    ends = []
    for samples in (each.select([name]) for each in sets):
        low, high = quantiles(samples.values[:, 0], samples.weights, np.array([0.002, 0.998]))
        ends.append(np.clip([low - 0.1 * (high - low), high + 0.1 * (high - low)], *samples.bounds[0]))
    return float(np.min(ends)), float(np.max(ends))


def _draw_plane(plot: Plot[Samples]) -> Canvas:
    """The contours of each entry's two parameters, under a legend."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    labels = [fitted(entry.label, _WIDTH - 0.55) for entry in plot.entries]
    head = sum(0.07 + 0.145 * (label.count("\n") + 1) for label in labels) + 0.03
    canvas = Canvas(plot.title, plot.footer, _WIDTH, head + _HEIGHT + _AXIS_HEIGHT)
    axes = canvas.axes(_LEFT, head, _WIDTH - _LEFT - 2 * MARGIN, _HEIGHT)
    handles, outlines = [], []
    for samples, (colour, dashes) in zip(plot.items, STYLES, strict=False):
        outlines.append(draw_region(axes, samples, (colour, dashes)))
        handles.append(
            Patch(facecolor=to_rgba(colour, 0.16), edgecolor=colour, linestyle=dashes, linewidth=1)
        )
    for axis, name, values in zip(
        (axes.xaxis, axes.yaxis), samples.names, np.vstack(outlines).T, strict=True
    ):
        pad = 0.05 * np.ptp(values)
        axis.set_view_interval(values.min() - pad, values.max() + pad, ignore=True)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        label_axis(axis, name)
    axes.set_autoscale_on(False)
    canvas.legend(list(zip(labels, handles, strict=True)), 1)
    return canvas


CONTOURS = Kind("contours", "The regions that hold 68% and 95% of each posterior.", _draw_plane, len(STYLES))


def draw_region(axes: "Axes", samples: Samples, style: tuple[str, Any]) -> Array:
    """Shade the 68% and 95% regions of two parameters, in a colour and kind of line, and give the outline."""
    from matplotlib.colors import to_rgba

    (x, y, density, levels), (colour, dashes) = smoothed(samples), style
    lines = axes.contour(x, y, density, levels, colors=colour, linestyles=dashes, linewidths=1)
    outline = np.asarray(lines.get_paths()[0].vertices)
    # The smaller a region, the nearer the front. One that fills its bounds has no outline.
    size = float(np.ptp(outline, axis=0).prod()) if outline.size else np.inf
    lines.set_zorder(2 + 1 / (1 + size))
    shades = [to_rgba(colour, 0.16), to_rgba(colour, 0.3)]
    axes.contourf(x, y, density, [*levels, np.inf], colors=shades, zorder=lines.get_zorder() - 1e-9)
    return outline if outline.size else samples.values


def marginal_density(samples: Samples) -> tuple[Array, Array]:
    """A grid of one parameter, and getdist's density on it, with a peak of 1."""
    with _quietly():
        found = _for_getdist(samples).get1DDensity("p0")
    return found.x, found.P


def smoothed(samples: Samples) -> tuple[Array, Array, Array, Array]:
    """The grids x and y, getdist's density of two parameters on them, and its levels for 95% and 68%.

    It is smoothed in whitened coordinates, after the logarithm if all values are positive, since that makes
    a degeneracy such as σ8 ∝ Ω_m^−α straight. The samples set the levels, so smoothing widens no region.
    A posterior that meets a bound is smoothed as it is, with getdist's correction at the edge.
    """
    if any(any(meets_bounds(samples.select([name]))) for name in samples.names):
        with _quietly():
            found = _for_getdist(samples).get2DDensity("p0", "p1", fine_bins_2D=128)
        x, y = np.meshgrid(found.x, found.y)
        return x, y, found.P, quantiles(found.Prob(*samples.values.T), samples.weights, _OUTSIDE)
    positive = bool((samples.values > 0).all())
    straight = Samples(np.log(samples.values) if positive else samples.values, samples.weights)
    variances, directions = np.linalg.eigh(straight.cov)
    # With one free parameter the points lie on a curve, which is drawn as a thin region.
    unwhiten = (directions * np.sqrt(np.maximum(variances, 1e-6 * variances[-1]))).T
    white = (straight.values - straight.mean) @ np.linalg.inv(unwhiten)
    with _quietly():
        found = _for_getdist(Samples(white, samples.weights)).get2DDensity("p0", "p1", fine_bins_2D=128)
    grid = straight.mean + np.stack(np.meshgrid(found.x, found.y), axis=-1) @ unwhiten
    density, at_samples = found.P, found.Prob(*white.T)
    if positive:
        grid = np.exp(grid)
        density, at_samples = density / grid.prod(axis=-1), at_samples / samples.values.prod(axis=1)
    return grid[..., 0], grid[..., 1], density, quantiles(at_samples, samples.weights, _OUTSIDE)


def symbol(name: str) -> str:
    """A cosmological parameter's label as mathematics. Any other keeps its name."""
    return f"${PARAMETERS[name].label}$" if name in PARAMETERS else name


def label_axis(axis: Any, name: str) -> None:
    """Labels from a chain's files are not used: they are TeX, which may be broken."""
    axis.label.set(text=symbol(name), parse_math=name in PARAMETERS)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence getdist, which prints its progress and warns the root logger of uneven weights."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _for_getdist(samples: Samples) -> Any:
    """The samples as `MCSamples`, with the parameters named p0, p1 and so on."""
    from getdist import MCSamples

    names = [f"p{index}" for index in range(samples.dim)]
    limits = [[end if np.isfinite(end) else None for end in ends] for ends in samples.bounds.tolist()]
    return MCSamples(
        samples=np.array(samples.values),
        weights=samples.weights * len(samples),
        names=names,
        ranges=dict(zip(names, limits, strict=True)),
        sampler="uncorrelated" if samples.lengths is None else "mcmc",
    )
