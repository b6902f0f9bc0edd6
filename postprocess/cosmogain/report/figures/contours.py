"""Contours of several sets of samples, in one triangle."""

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic
from cosmogain.parameters import LABELS
from cosmogain.stats import Samples

FORMATS = (".pdf", ".png", ".svg")
MOST_PARAMETERS = 12


def check_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"The figure {path} must be a file that ends in one of: {', '.join(FORMATS)}.")


def plot_contours(sets: Mapping[str, Samples], path: Path) -> None:
    """Save the 68% and 95% contours of sets of samples that have the same parameters, by their legends."""
    check_path(path)
    from getdist import plots
    from matplotlib import pyplot

    names = next(iter(sets.values())).names[:MOST_PARAMETERS]
    with redirect_stdout(io.StringIO()):
        plotter = plots.get_subplot_plotter(width_inch=max(5.0, 1.5 * len(names)))
        roots = [_for_getdist(samples.select(names)) for samples in sets.values()]
        colours = [f"C{index}" for index in range(len(sets))]
        plotter.triangle_plot(roots, filled=True, contour_colors=colours, legend_labels=[" "] * len(sets))
    for text, legend in zip(plotter.legend.get_texts(), sets, strict=True):
        text.set(text=legend, parse_math=False)
    for index, name in enumerate(names):
        axes = [plotter.subplots[-1, index].xaxis] + ([plotter.subplots[index, 0].yaxis] if index else [])
        for axis in axes:
            label_axis(axis, name)
    with atomic(path) as scratch:
        plotter.fig.savefig(scratch, bbox_inches="tight", dpi=150)
    pyplot.close(plotter.fig)


def label_axis(axis: Any, name: str) -> None:
    # Labels from a chain's files are not used: they are TeX, which may be broken.
    axis.label.set(text=f"${LABELS[name]}$" if name in LABELS else name, parse_math=name in LABELS)


def _for_getdist(samples: Samples) -> Any:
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
