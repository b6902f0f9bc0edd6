"""Supernova samples: CosmoMC's `.dataset` layout, and binned distance moduli."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables import Table, read_table
from cosmogain.probes.cosmomc import DatasetFile, read_covariance

MOST_SUPERNOVAE = 10_000
# The covariance is Σ cᵢ cⱼ V[i, j] for c = (1, α, −β), which multiply magnitude, stretch and colour.
_PARTS = {
    "mag": (0, 0),
    "stretch": (1, 1),
    "colour": (2, 2),
    "mag_stretch": (0, 1),
    "mag_colour": (0, 2),
    "stretch_colour": (1, 2),
}


@dataclass(frozen=True)
class Supernovae:
    """`light_curves` has the columns magnitude, stretch and colour, or magnitude alone if it is standardised.

    `offsets` marks the supernovae that share each absolute magnitude.
    """

    source: Path
    z_cmb: Array
    z_helio: Array
    light_curves: Array
    offsets: Array
    covariances: dict[tuple[int, int], Array]  # matrices, or their diagonals

    @property
    def is_standardised(self) -> bool:
        return bool(self.light_curves.shape[1] == 1)

    def magnitudes(self, alpha: float, beta: float) -> Array:
        return np.asarray(self.light_curves @ np.array([1, alpha, -beta])[: self.light_curves.shape[1]])

    def covariance(self, alpha: float, beta: float) -> Array:
        c = (1.0, alpha, -beta)
        total = np.zeros((self.z_cmb.size,) * 2)
        diagonal = np.einsum("ii->i", total)
        for (i, j), part in self.covariances.items():
            target = total if part.ndim == 2 else diagonal
            target += (1 if i == j else 2) * c[i] * c[j] * part
        return total


def read_dataset(path: Path) -> Supernovae:
    """Conley et al. 2011, Section 3.1."""
    settings = DatasetFile(path)
    table = _read_rows(settings.file("data_file"))
    z = _redshifts(table, "zcmb")

    def column(*spellings: str) -> Array:
        return table.numbers(table.find(*spellings) or spellings[0])

    scatter = settings.number("intrinsicdisp", 0.13)
    samples = column("set") if table.find("set") else np.zeros(z.size)
    intrinsic = np.array([settings.number(f"intrinsicdisp{sample:.0f}", scatter) for sample in samples])
    magnitude_per_z = 5 / math.log(10) * (1 + z) / (z * (1 + z / 2))
    # JLA's layout, with SALT2's x1, lists dz too, but its dmb already holds the redshift's error.
    redshift_error = 0.0 if table.find("x1") else column("dz")
    redshift_variance = (redshift_error**2 + settings.number("pecz", 0.001) ** 2) * magnitude_per_z**2
    diagonals = {
        "mag": column("dmb") ** 2 + intrinsic**2 + redshift_variance,
        "stretch": column("dx1", "ds") ** 2,
        "colour": column("dcolor", "dcolour") ** 2,
        "mag_stretch": column("cov_m_s"),
        "mag_colour": column("cov_m_c", "cov_m_"),  # SNLS's header is cut short
        "stretch_colour": column("cov_s_c"),
    }
    covariances = {}
    for name, indices in _PARTS.items():
        covariances[indices] = diagonals[name]
        if settings.flag(f"has_{name}_covmat"):
            matrix = read_covariance(settings.file(f"{name}_covmat_file"), z.size)
            covariances[indices] = (matrix + matrix.T) / 2 + np.diag(diagonals[name])
    if settings.flag("absdist_file"):
        raise InputError(f"{path}: absdist_file, for supernovae with known distances, is not supported.")

    massive = np.zeros(z.size, dtype=bool)
    if settings.flag("twoscriptmfit"):
        massive = column("3rdvar") > settings.number("scriptmcut", 10.0)
    offsets = np.column_stack([hosts for hosts in (~massive, massive) if hosts.any()]).astype(float)
    stretch = column("x1") if table.find("x1") else column("s") - 1
    light_curves = np.column_stack([column("mb"), stretch, column("color", "colour")])
    return Supernovae(path, z, _redshifts(table, "zhel"), light_curves, offsets, covariances)


def read_moduli(path: Path, covariance_path: Path) -> Supernovae:
    """Columns z and mu, with one free offset."""
    table = _read_rows(path)
    z = _redshifts(table, "z")
    covariances = {(0, 0): read_covariance(covariance_path, z.size)}
    return Supernovae(covariance_path, z, z, table.numbers("mu")[:, None], np.ones((z.size, 1)), covariances)


def _read_rows(path: Path) -> Table:
    table = read_table(path)
    if not 5 <= len(table) <= MOST_SUPERNOVAE:
        raise InputError(f"{path} has {len(table)} supernovae. The limits are 5 and {MOST_SUPERNOVAE}.")
    return table


def _redshifts(table: Table, name: str) -> Array:
    z = table.numbers(name)
    if (wrong := (z <= 0) | (z > 20)).any():
        row = int(np.argmax(wrong))
        raise InputError(
            f"{table.path}, line {table.line(row)}: {name} = {z[row]:g} is not between 0 and 20."
        )
    return z
