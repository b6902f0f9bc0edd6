"""ξ± or COSEBIs from a CosmoSIS two-point FITS file. Its other statistics are passed over."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import read_table
from cosmogain.probes.shear.limber import SourceBin
from cosmogain.probes.shear.measurements import Modes, ShearData, require_size, sampled_sources, symmetrised
from cosmogain.probes.shear.sacc_file import read_sacc

_QUANTITIES = ("G+R", "G-R")  # ξ+ and ξ−
_MOST_MODES = 6  # of COSEBIs, which is as far as their transform has been checked
_ARCMINUTES = {"arcsec": 1 / 60, "arcmin": 1.0, "deg": 60.0, "rad": 180 * 60 / math.pi}


def read_shear(path: Path, nz_path: Path | None = None) -> ShearData:
    """A two-point file, or a SACC file in FITS or HDF5. The n(z) in `nz_path` replace its own."""
    try:
        with _extensions(path) as tables:
            if not any("SACCTYPE" in table.header for table in tables):
                return _read(path, tables, nz_path)
    except (OSError, UnicodeDecodeError):  # fitsio quotes a foreign file's bytes in its error
        import h5py

        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is truncated, or is neither FITS nor HDF5.") from None
    return read_sacc(path, (lambda count: _other_sources(nz_path, "", count)) if nz_path else None)


def read_cosebis(path: Path, nz_path: Path | None = None) -> Modes:
    """The E modes in the extension En of a two-point file. The n(z) in `nz_path` replace its own."""
    try:
        with _extensions(path) as tables:
            if not (found := [table for table in tables if table.name == "en"]):
                raise InputError(f"{path} has no COSEBIs: no extension is named En.")
            first, second, mode, values = map(found[0].column, ("BIN1", "BIN2", "ANGBIN", "VALUE"))
            numbers = np.column_stack([first, second, mode]).astype(int)
            if not numbers.size or numbers.min() < 1 or mode.max() > _MOST_MODES:
                raise InputError(f"{path}: bins count from 1, and modes (ANGBIN) from 1 to {_MOST_MODES}.")
            kernel, count = found[0].text("KERNEL_1").lower(), numbers[:, :2].max()
            require_size(path, len(numbers), count)
            sources = (
                _other_sources(nz_path, kernel, count) if nz_path else _sources(path, tables, kernel, count)
            )
            return Modes(
                sources, numbers[:, :2] - 1, numbers[:, 2] - 1, values, _covariance(path, tables, found)
            )
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{path} is truncated, or is not a FITS file.") from None


def _other_sources(path: Path, kernel: str, count: int) -> tuple[SourceBin, ...]:
    """The n(z) of `nz_file`: a FITS file laid out as a two-point file, or a text table."""
    if not re.search(r"\.fits?(\.gz)?$", path.name.lower()):
        return _tabulated_sources(path, count)
    try:
        with _extensions(path) as tables:
            offered = [table for table in tables if "Z_MID" in table.columns]
            # The name that the other file has for its n(z) matters only where there is a choice.
            if len(offered) == 1 and offered[0].redshift_bins == count:
                kernel = offered[0].name
            return _sources(path, tables, kernel or "nz_source", count)
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{path} is truncated, or is not a FITS file.") from None


def _tabulated_sources(path: Path, count: int) -> tuple[SourceBin, ...]:
    """n(z) from a table of z and a column for each bin."""
    table = read_table(path)
    z = table.find("z_mid", "z")
    bins = [name for name in table.names if name and name.lower() not in ("z", "z_mid", "z_low", "z_high")]
    numbered = {int(match[1]): name for name in bins if (match := re.fullmatch(r"\D*(\d+)\D*", name))}
    if len(numbered) == len(bins):
        bins = [numbered[number] for number in sorted(numbered)]
    if z is None or len(bins) != count:
        raise InputError(
            f"{path} needs a column `z`, of points or of the middles of a histogram's bars, and one for each "
            f"of the {count} redshift bins. Its columns are: {', '.join(table.names)}."
        )
    return tuple(sampled_sources(table.numbers(z), table.numbers(name), f"{path}: {name}") for name in bins)


@contextmanager
def _extensions(path: Path) -> Iterator[list["_Extension"]]:
    """The extensions of a FITS file, while it is open."""
    import fitsio

    with TemporaryDirectory() as folder:
        name = path
        if "[" in str(path):  # CFITSIO takes what stands in square brackets for a filter
            (name := Path(folder, "shear.fits")).symlink_to(path.resolve())
        with fitsio.FITS(str(name)) as file:
            yield [_Extension(path, hdu) for hdu in file]


class _Extension:
    """One extension of the file."""

    def __init__(self, path: Path, hdu: Any) -> None:
        self.hdu, self.header = hdu, hdu.read_header()
        self.name = str(hdu.get_extname()).lower()
        self.label = f"{path}, extension {hdu.get_extname()}"
        self.columns = [name.upper() for name in getattr(hdu, "get_colnames", list)()]

    def text(self, key: str) -> str:
        """A keyword of the header, or nothing."""
        return str(self.header.get(key, "")).strip()

    def column(self, name: str) -> Array:
        """A column of finite numbers."""
        if name not in self.columns:
            raise InputError(f"{self.label} has no column {name}.")
        values = self.hdu.read_column(self.columns.index(name))
        if values.ndim != 1 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"{self.label}: {name} must hold one finite number in each row.")
        return np.asarray(values, dtype=float)

    def unit(self, name: str) -> float:
        """A column's unit, in arcminutes. Edges that name no unit have that of ANG."""
        stated = self.text(f"TUNIT{self.columns.index(name) + 1}")
        if not stated and name != "ANG":
            return self.unit("ANG")
        for start, size in _ARCMINUTES.items():
            if stated.lower().startswith(start):
                return size
        raise InputError(f"{self.label}, column {name}: {unknown('unit', stated, _ARCMINUTES)}")

    def angles(self, name: str) -> Array:
        """A column of angles, in arcminutes."""
        return self.column(name) * self.unit(name)

    @property
    def redshift_bins(self) -> int:
        """The number of columns BIN1, BIN2, …"""
        return sum(bool(re.fullmatch(r"BIN\d+", name)) for name in self.columns)


def _read(path: Path, tables: list[_Extension], nz_path: Path | None) -> ShearData:
    """The measurements of ξ± among a two-point file's extensions."""
    found = {
        quantity: [t for t in tables if t.text("QUANT1").upper() == t.text("QUANT2").upper() == quantity]
        for quantity in _QUANTITIES
    }
    used = [table for same in found.values() for table in same]
    if not used:
        raise InputError(
            f"{path} has no ξ±: no extension has QUANT1 = QUANT2 = G+R or G-R. "
            f"It holds: {', '.join(table.name for table in tables if table.name) or 'nothing'}."
        )
    kernels = {table.text(key).lower() for table in used for key in ("KERNEL_1", "KERNEL_2")}
    if len(kernels) > 1 or any(len(same) > 1 for same in found.values()):
        raise InputError(
            f"{path} has ξ± of more than one sample of galaxies ({', '.join(t.name for t in used)}, of "
            f"{', '.join(sorted(kernels))}). Save each sample as its own file, or all as the bins of one."
        )
    sizes = [table.header.get("NAXIS2", 0) for table in used]
    require_size(path, sum(sizes))
    if not sum(sizes):
        raise InputError(f"{path}: the tables of ξ± are empty.")

    def stacked(names: tuple[str, ...], read: Any = _Extension.column) -> Array:
        return np.column_stack([np.concatenate([read(table, name) for table in used]) for name in names])

    bins = stacked(("BIN1", "BIN2")).astype(int)
    if bins.min() < 1:
        raise InputError(f"{path}: BIN1 and BIN2 count from 1, but one is {bins.min()}.")
    require_size(path, len(bins), bins.max())
    has_edges = all({"ANGLEMIN", "ANGLEMAX"} <= set(table.columns) for table in used)
    plus, minus = (same[0].name if same else "" for same in found.values())
    kernel, count = kernels.pop(), bins.max()
    return ShearData(
        path,
        _other_sources(nz_path, kernel, count) if nz_path else _sources(path, tables, kernel, count),
        bins - 1,
        is_minus=np.repeat([table in found["G-R"] for table in used], sizes),
        theta=stacked(("ANG",), _Extension.angles).ravel(),
        values=stacked(("VALUE",)).ravel(),
        covariance=_covariance(path, tables, used),
        edges=stacked(("ANGLEMIN", "ANGLEMAX"), _Extension.angles) if has_edges else None,
        names=(plus, minus),
        others=tuple(table.name for table in tables if table.text("QUANT1") and table not in used),
        in_arcminutes=all(table.unit("ANG") == 1 for table in used),
    )


def _sources(path: Path, tables: list[_Extension], kernel: str, count: int) -> tuple[SourceBin, ...]:
    """The n(z) of `count` bins, from the extension that `kernel` names."""
    offered = [table for table in tables if "Z_MID" in table.columns]
    # Where two surveys' files were merged, their n(z) gained suffixes that the headers do not know of.
    matches = [t for t in offered if t.name == kernel] or [
        t for t in offered if kernel and t.name.startswith(kernel) and t.redshift_bins == count
    ]
    if len(matches) != 1:
        raise InputError(
            f"{path}: KERNEL_1 of ξ± names the n(z) {kernel!r}, but the file has: "
            f"{', '.join(table.name for table in offered) or 'none'}. `nz_file` names a file that has it."
        )
    table, names = matches[0], [f"BIN{number + 1}" for number in range(count)]
    # As in CosmoSIS, these are taken as values at Z_MID.
    return tuple(
        sampled_sources(table.column("Z_MID"), table.column(n), f"{table.label}: {n}") for n in names
    )


def _covariance(path: Path, tables: list[_Extension], used: list[_Extension]) -> Array:
    """The blocks of COVMAT that belong to the extensions `used`."""
    matches = [t for t in tables if t.name == "covmat"] or [t for t in tables if "STRT_0" in t.header]
    if len(matches) != 1 or matches[0].header.get("NAXIS") != 2 or matches[0].columns:
        raise InputError(f"{path} needs a covariance: an image extension named COVMAT.")
    matrix = matches[0]
    size = min(matrix.hdu.get_dims())
    keys = [key for key in matrix.header if str(key).startswith("STRT_")]
    starts = {matrix.text(key.replace("STRT", "NAME")).lower(): int(matrix.header[key]) for key in keys}
    blocks = []
    for table in used:
        if table.name not in starts:
            raise InputError(f"{matrix.label} has no block for {table.name}, only: {', '.join(starts)}.")
        start, rows = starts[table.name], table.header["NAXIS2"]
        end = min(other for other in [*starts.values(), max(size, start + 1)] if other > start)
        if end - start != rows or end > size:
            raise InputError(
                f"{table.label} has {rows} rows, but its block of the covariance has {end - start}. "
                "Were rows removed from one and not from the other?"
            )
        blocks.append(slice(start, end))
    stored = np.block([[matrix.hdu[rows, columns] for columns in blocks] for rows in blocks]).astype(float)
    return symmetrised(stored)
