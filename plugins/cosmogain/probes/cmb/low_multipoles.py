"""Planck 2018 below ℓ = 30, where the likelihood is far from Gaussian in the spectra."""

from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.probes.cmb.band_powers import between, per_band

LMIN, LMAX = 2, 29
_CELL = 1e-4  # μK²


class LogNormalBins:
    """Bins whose mean D_ℓ, less an offset, is log-normal (Prince & Dunkley 2022).

    With y = ln(mean − offset), the density is exp[−(y − μ)²/2σ² − y] / (σ √2π). Completing the square makes
    it a Gaussian measurement of y, with `values` μ − σ² and `errors` σ, times exp(`log_constant`).
    """

    def __init__(self, path: Path) -> None:
        first, last, mu, self.errors, *offset = np.loadtxt(path, unpack=True)
        self.offsets = offset[0] if offset else np.zeros(mu.size)
        self.windows = between(first, last, np.ones(LMAX + 1)) / (last - first + 1)[:, None]
        self.values = mu - self.errors**2
        self.log_constant = float(np.sum(self.errors**2 / 2 - mu - np.log(self.errors * np.sqrt(2 * np.pi))))


class PolarisationTable:
    """SimAll or SRoll2: ln P of D_ℓ^EE at each multipole from 2 to 29, in cells of 1e-4 μK².

    The published look-up is a staircase, which stalls a minimiser. This is linear between the middles of the
    cells, and agrees with it there. Beyond the last cell the likelihood is zero, as published.
    """

    def __init__(self, path: Path) -> None:
        table = np.loadtxt(path).T
        self._cells = table.shape[1]
        self._starts = self._cells * np.arange(len(table))
        self._log_p, self._slopes = table.ravel(), np.diff(table, append=table[:, -1:]).ravel()

    def log_like(self, ee: Array, calibration: float | Array = 1.0) -> Array:
        """Σ_ℓ ln P(D_ℓ / calibration²), for D_ℓ^EE from ℓ = 0."""
        position = np.maximum(ee[..., LMIN : LMAX + 1] / (_CELL * per_band(calibration) ** 2) - 0.5, 0)
        cell = np.fmin(position, self._cells - 1).astype(int)
        index = cell + self._starts
        total = (self._log_p[index] + (position - cell) * self._slopes[index]).sum(axis=-1)
        return np.where(position.max(axis=-1) >= self._cells - 0.5, -np.inf, total)
