"""ξ± from a SACC file. Its other statistics are passed over."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.probes.shear.limber import SourceBin
from cosmogain.probes.shear.measurements import ShearData, require_size, sampled_sources, symmetrised

_PLUS, _MINUS = ("galaxy_shear_xi_plus", "xi_plus_re"), ("galaxy_shear_xi_minus", "xi_minus_re")


def read_sacc(path: Path, other_sources: Callable[[int], tuple[SourceBin, ...]] | None = None) -> ShearData:
    """The measurements of ξ±. `other_sources` gives the n(z) of so many bins, in place of the file's."""
    file = _load(path)
    rows = [row for row, point in enumerate(file.data) if point.data_type in _PLUS + _MINUS]
    if not rows:
        raise InputError(f"{path} has no ξ±. It holds: {', '.join(file.get_data_types()) or 'nothing'}.")
    require_size(path, len(rows))
    if not file.has_covariance():
        raise InputError(f"{path} has no covariance.")
    points = [file.data[row] for row in rows]
    if any(point.get_tag("theta") is None or len(point.tracers) != 2 for point in points):
        raise InputError(f"{path}: every ξ± needs two tracers, and a tag `theta` in arcminutes.")
    names = sorted({name for point in points for name in point.tracers}, key=_numbers_in_order)
    sources = other_sources(len(names)) if other_sources else tuple(_source(path, file, n) for n in names)
    edges = [_edges(path, point) for point in points]
    if None in edges and any(edges):
        raise InputError(f"{path}: some ξ± have the edges of their angular bins, and some do not.")
    return ShearData(
        path,
        sources,
        bins=np.array([[names.index(name) for name in point.tracers] for point in points]),
        is_minus=np.array([point.data_type in _MINUS for point in points]),
        theta=np.array([point.get_tag("theta") for point in points], dtype=float),
        values=np.array([point.value for point in points], dtype=float),
        covariance=symmetrised(np.asarray(file.covariance.dense)[np.ix_(rows, rows)]),
        edges=np.array(edges, dtype=float) if all(edges) else None,
    )


def _load(path: Path) -> Any:
    """The `sacc.Sacc` in a FITS or HDF5 file."""
    try:
        import sacc
    except ImportError:
        raise InputError(f"{path} is a SACC file, which needs: pip install 'cosmogain[sacc]'") from None
    import h5py

    try:
        return (sacc.Sacc.load_hdf5 if h5py.is_hdf5(path) else sacc.Sacc.load_fits)(str(path))
    except Exception as error:  # sacc has no error type of its own
        raise InputError(f"{path} cannot be read as a SACC file: {error}") from None


def _source(path: Path, file: Any, name: str) -> SourceBin:
    """The n(z) of one tracer."""
    if not hasattr(tracer := file.tracers.get(name), "nz"):
        raise InputError(f"{path}: the tracer {name} has no n(z).")
    return sampled_sources(tracer.z, tracer.nz, f"{path}: the n(z) of {name}")


def _numbers_in_order(name: str) -> str:
    """A key that sorts source_2 before source_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def _edges(path: Path, point: Any) -> tuple[float, float] | None:
    """The edges of a measurement's angular bin, if it has any."""
    if (window := point.get_tag("window")) is not None:
        if not hasattr(window, "min"):
            raise InputError(f"{path}: ξ± can have top-hat windows, but has a {type(window).__name__}.")
        return window.min, window.max
    low, high = point.get_tag("theta_min"), point.get_tag("theta_max")
    return None if low is None or high is None else (low, high)
