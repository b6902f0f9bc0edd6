"""Contours in the plane of Ω_m and σ8, from a study's chains."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter, map_coordinates

from cosmogain.chains import load
from cosmogain.common.arrays import Array
from cosmogain.report.figures.canvas import BLUE, GREEN, MARGIN, PURPLE, VERMILION, Canvas, fitted
from cosmogain.report.tables.sheet import Row
from cosmogain.stats.quantiles import quantiles

_WIDTH, _HEIGHT, _LEFT, _AXIS_HEIGHT = 3.5, 2.6, 0.58, 0.52
_CELLS, _REACH = 192, 6.0
# The sets differ in their lines or their darkness, as well as in hue.
_STYLES = (BLUE, "-"), (VERMILION, "--"), ("k", "-"), (GREEN, ":"), (PURPLE, "-.")


def contours(title: str, footer: Sequence[str], rows: Sequence[Row], folder: Path) -> Figure:
    """Each row has a `label` and the root of a `chain`."""
    labels = [fitted(row["label"], _WIDTH - 0.55) for row in rows]
    head = sum(0.07 + 0.145 * (label.count("\n") + 1) for label in labels) + 0.03
    canvas = Canvas(title, footer, _WIDTH, head + _HEIGHT + _AXIS_HEIGHT)
    axes = canvas.axes(_LEFT, head, _WIDTH - _LEFT - 2 * MARGIN, _HEIGHT)
    handles = []
    for row, (colour, dashes) in zip(rows, _STYLES, strict=False):
        chain = load(folder / row["chain"])
        points = np.column_stack([chain.columns["omegam"], chain.columns["sigma8"]])
        inner, outer = outlines(points, chain.weights)
        shade = to_rgba(colour, 0.16)
        # The smaller a region, the nearer the front.
        depth = 2 + 1 / (1 + float(np.ptp(np.concatenate(outer), axis=0).prod()))
        line: dict[str, Any] = {"linestyle": dashes, "linewidth": 1}
        axes.add_collection(PolyCollection(inner + outer, facecolor=shade, linewidth=0, zorder=depth))
        axes.add_collection(LineCollection(inner + outer, color=colour, zorder=depth, **line))
        handles.append(Patch(facecolor=shade, edgecolor=colour, **line))
    axes.autoscale_view()
    axes.set_xlabel(r"$\Omega_\mathrm{m}$", parse_math=True)
    axes.set_ylabel(r"$\sigma_8$", parse_math=True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    canvas.legend(list(zip(labels, handles, strict=True)), 1)
    return canvas.figure


def outlines(points: Array, weights: Array) -> list[list[Array]]:
    """The closed curves round the densest 68% and 95% of positive points (n, 2).

    The kernel is round in the whitened logarithms, where the degeneracy σ8 ∝ Ω_m^−α is straight. The levels
    are set by the points themselves, so smoothing does not widen the regions.
    """
    usable = (points > 0).all(axis=1) & np.isfinite(points).all(axis=1)
    logs, weights = np.log(points[usable]), weights[usable] / weights[usable].sum()
    centre = weights @ logs
    variances, directions = np.linalg.eigh((logs - centre).T * weights @ (logs - centre))
    # With one free parameter the points lie on a curve, which is drawn as a thin region.
    unwhiten = (directions * np.sqrt(np.maximum(variances, 1e-6 * variances[-1]))).T
    white = (logs - centre) @ np.linalg.inv(unwhiten)
    counts, edges, _ = np.histogram2d(
        white[:, 0], white[:, 1], _CELLS, [(-_REACH, _REACH)] * 2, weights=weights
    )
    step = edges[1] - edges[0]
    middles = edges[:-1] + step / 2
    grid = np.exp(centre + np.stack(np.meshgrid(middles, middles, indexing="ij"), axis=-1) @ unwhiten)
    # Wider than Scott's rule, which suits the density's peak and leaves its tails ragged.
    bandwidth = 1.5 * float(weights @ weights) ** (1 / 6)
    density = gaussian_filter(counts, bandwidth / step, mode="constant") / grid.prod(axis=-1)
    density[[0, -1]] = density[:, [0, -1]] = 0  # closes every curve
    at_points = map_coordinates(density, (white.T - middles[0]) / step, order=1)
    tracer = contour_generator(grid[..., 0], grid[..., 1], density, line_type="Separate")
    levels = quantiles(at_points, weights, np.array([0.32, 0.05]))
    return [[np.asarray(curve) for curve in tracer.lines(level)] for level in levels]
