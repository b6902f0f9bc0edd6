"""The redshift bins of a planned survey, from its whole n(z) and the errors of its photometric redshifts."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import read_numbers
from cosmogain.probes.shear.limber import SourceBin
from cosmogain.probes.shear.measurements import sampled_sources

_CELLS, _MOST_BINS, _MOST_Z = 2000, 40, 6.0
_LEAST_SHARE, _LEAST_MEAN_Z = 1e-4, 0.2


def number(option: str, value: Any, low: float, high: float) -> float:
    """An option that is one number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"`{option}` must be a number from {low:g} to {high:g}, but is {value!r}.")
    return float(value)


def survey_sources(options: Mapping[str, Any]) -> tuple[list[SourceBin], Array]:
    """The true redshifts in each bin, and its share of the galaxies, from the options of a `ShearSurvey`.

    A galaxy at z has the photometric redshift z ± σ (1 + z), or as an outlier that less an offset.
    """
    if isinstance(nz := options["nz"], str):
        if not (path := Path(nz).expanduser()).is_file():
            raise InputError(f"`nz`: cannot read {path}: there is no such file.")
        if (table := np.atleast_2d(read_numbers(path))).shape[1] < 2:
            raise InputError(f"{path} must have a column of z, and then one of n(z), or one for each bin.")
        z, *columns = table.T
        for place, column in enumerate(columns, 2):
            if (np.diff(column) > 0).all():
                raise InputError(
                    f"Column {place} of {path} only rises, like a redshift. Give one column of z, at the "
                    "middle of each cell, and then only n(z)."
                )
        given = [sampled_sources(z, n, f"Column {i} of {path}") for i, n in enumerate(columns, 2)]
        if len(given) > 1:
            totals = np.abs(np.trapezoid(columns, z))
            return given, totals / totals.sum()
        whole = given[0]
    else:
        whole = _smail(nz)
    z, edges = (whole.edges[1:] + whole.edges[:-1]) / 2, _edges(options["bins"], whole)[:, None]
    width = max(number("photo_z", options["photo_z"], 0, 0.5), 1e-9) * (1 + z)
    outliers = _keys("outliers", options["outliers"] or {"fraction": 0, "offset": 0}, ("fraction", "offset"))
    fraction = number("outliers: fraction", outliers["fraction"], 0, 1)
    offset = number("outliers: offset", outliers["offset"], -_MOST_Z, _MOST_Z)
    below = (1 - fraction) * ndtr((edges - z) / width) + fraction * ndtr((edges - z + offset) / width)
    counts = np.diff(below, axis=0) * whole.counts / whole.counts.sum()
    if (shares := counts.sum(axis=1)).min() < _LEAST_SHARE:
        raise InputError(f"`bins`: n(z) has no galaxies in bin {shares.argmin() + 1}.")
    return [SourceBin(whole.edges, row) for row in counts], shares / shares.sum()


def _smail(nz: Any) -> SourceBin:
    """n(z) ∝ z^alpha exp(−(z / z0)^beta), up to z_max."""
    if not isinstance(nz, Mapping):
        raise InputError(f"`nz` must be a file, or a mapping such as {{z0: 0.6, beta: 1.5}}, but is {nz!r}.")
    given = _keys("nz", {"alpha": 2, "beta": 1.5, "z_max": 3.5, **nz}, ("z0", "alpha", "beta", "z_max"))
    z0, beta = number("nz: z0", given["z0"], 0.01, 3), number("nz: beta", given["beta"], 0.2, 10)
    edges = np.linspace(0, number("nz: z_max", given["z_max"], 0.1, _MOST_Z), _CELLS + 1)
    z = (edges[1:] + edges[:-1]) / 2
    whole = SourceBin(edges, z ** number("nz: alpha", given["alpha"], 0, 10) * np.exp(-((z / z0) ** beta)))
    if whole.mean < _LEAST_MEAN_Z:
        raise InputError(
            f"`nz` has a mean redshift of {whole.mean:.2f}. It is z^alpha exp(−(z/z0)^beta): some papers, "
            "such as LSST's, call the power in the exponent alpha."
        )
    return whole


def _edges(bins: Any, whole: SourceBin) -> Array:
    """The bins' edges in photometric redshift: as given, or those that split n(z) into equal numbers."""
    if isinstance(bins, int) and not isinstance(bins, bool) and 1 <= bins <= _MOST_BINS:
        inner = np.interp(np.arange(1, bins) / bins, whole.cumulative, whole.edges)
        return np.concatenate([whole.edges[:1], inner, whole.edges[-1:]])
    if isinstance(bins, list | tuple) and 2 <= len(bins) <= _MOST_BINS + 1:
        edges = np.array([number("bins", edge, 0, math.inf) for edge in bins])
        if (np.diff(edges) > 0).all():
            return edges
    raise InputError(
        f"`bins` must be a count from 1 to {_MOST_BINS}, or their rising edges, but is {bins!r}."
    )


def _keys(option: str, given: Any, keys: tuple[str, ...]) -> Mapping[str, Any]:
    """A mapping that has just these keys."""
    for key in given if isinstance(given, Mapping) else ():
        if key not in keys:
            raise unknown(f"key of `{option}`", key, keys)
    if not isinstance(given, Mapping) or len(given) < len(keys):
        raise InputError(f"`{option}` must be a mapping with {', '.join(keys)}.")
    return given
