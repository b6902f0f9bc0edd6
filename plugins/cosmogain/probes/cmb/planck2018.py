"""The Planck 2018 spectra at all multipoles."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cosmogain.chains.checks.surveys import PRIMARY_CMB, SMALL_SCALES
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.points import PointLabels
from cosmogain.probes.cmb import low_multipoles, plik_lite
from cosmogain.probes.cmb.band_powers import BandPowerData, BandPowers, Spectra, Windows, per_band
from cosmogain.probes.cmb.base import CMBProbe, is_beside

# Where Planck hands over to ACT (Louis et al. 2025).
CUT_FOR_ACT = {"tt": 1000, "te": 600, "ee": 600}
_SPECTRA = {**plik_lite.SPECTRA, "lowE": ()}
_TABLES = {"simall": "simall/prob_table.txt", "sroll2": "sroll2/sroll2_prob_table.txt"}
_LOW_EE = (*_TABLES, "lognormal")


class Planck2018Spectra(BandPowers):
    """ln L = −χ²/2 of plik_lite + ln P of two log-normal bins of TT + ln P of EE below ℓ = 30.

    `folder` holds the data sets. `lmax` cuts each spectrum of plik_lite; one that it lacks is left out, and
    TT takes its low multipoles with it. `low_ee` is `simall`, `sroll2` or `lognormal`.

    `data` holds the logarithms of the TT bins, plik_lite's bins, and the logarithms of three bins of EE.
    Where a table gives ln P of EE, those three count only in the residual.
    """

    def __init__(self, folder: Path, lmax: Mapping[str, int], low_ee: str = "simall") -> None:
        low = folder / "planck2018_lowl"
        tt = low_multipoles.LogNormalBins(low / "lognormal/lognormal_fit_2bins_TT.txt")
        ee = low_multipoles.LogNormalBins(low / "lognormal/lognormal_fit_3bins_EE.txt")
        self.table = low_multipoles.PolarisationTable(low / _TABLES[low_ee]) if low_ee in _TABLES else None
        self.log_constant = 0.0 if self.table else ee.log_constant
        self.ee_bins = slice(-ee.values.size, None)
        windows, values, blocks = {"ee": _widened(ee.windows)}, [ee.values], [np.diag(ee.errors**2)]
        self._logarithmic, self._offsets = np.arange(-ee.values.size, 0), ee.offsets
        if lmax:
            high = plik_lite.read_plik_lite(folder / "planck2018_plik_lite", "v22", lmax)
            windows = high.windows | {
                "tt": np.vstack([_widened(tt.windows), high.windows["tt"]]),
                "ee": np.vstack([*high.windows.get("ee", ()), windows["ee"]]),
            }
            values, blocks = (
                [tt.values, high.values, *values],
                [np.diag(tt.errors**2), high.covariance, *blocks],
            )
            self._logarithmic = np.r_[: tt.values.size, self._logarithmic]
            self._offsets = np.r_[tt.offsets, ee.offsets]
            self.log_constant += tt.log_constant
        self._windows = Windows.in_turn(windows)
        self.lmax = self._windows.lmax
        self.data = BandPowerData(np.concatenate(values), block_diag(*blocks), source=folder)

    def labels(self) -> PointLabels:
        labels = self._windows.labels()
        names, scale = np.array(labels.quantity), np.array(labels.scale)
        names[self._logarithmic], scale[self._logarithmic] = "ln " + names[self._logarithmic], 1.0
        return replace(labels, quantity=names, scale=scale)

    def predict(self, spectra: Spectra, *calibrations: float | Array) -> Array:
        """The one calibration is A_planck, whose square divides the spectra."""
        (calibration,) = calibrations
        bands = self._windows(spectra) / per_band(calibration) ** 2
        bands.T[self._logarithmic] = np.log(bands.T[self._logarithmic].T - self._offsets).T
        return bands

    def from_residual(self, residual: Array, spectra: Spectra, *calibrations: float | Array) -> Array:
        if self.table is None:
            return super().from_residual(residual, spectra) + self.log_constant
        gaussian = super().from_residual(residual[..., : self.ee_bins.start], spectra)
        return gaussian + self.log_constant + self.table.log_like(spectra["ee"], *calibrations)


def _widened(windows: Array) -> Array:
    return np.pad(windows, ((0, 0), (0, plik_lite.LMAX - low_multipoles.LMAX)))


class Planck2018(CMBProbe):
    r"""Planck 2018 TT, TE, EE without lensing: plik_lite and SimAll \cite{Planck:2019nip} or SRoll2
    \cite{Pagano:2019tci}. Below l = 30, TT is an approximation: two log-normal bins \cite{Prince:2021fdv}.

    Beside `ACTDR6` the defaults are `cut_for_act: true` and `low_ee: sroll2`.
    """

    speed: float = 5000
    spectra: str = "TTTEEE"
    low_ee: str = "simall"
    cut_for_act: bool = False
    params = {"A_planck": plik_lite.CALIBRATION}
    _data_sets = ("planck2018_plik_lite", "planck2018_lognormal", "planck2018_simall", "planck2018_sroll2")

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Mapping[str, Any]
    ) -> dict[str, Any]:
        return defaults | ({"cut_for_act": True, "low_ee": "sroll2"} if is_beside("ACTDR6") else {})

    @property
    def surveys(self) -> frozenset[str]:
        reaches_act = self.bands.lmax.get("tt", 0) > CUT_FOR_ACT["tt"]
        return PRIMARY_CMB | {SMALL_SCALES} if reaches_act else PRIMARY_CMB

    def _mock_options(self) -> dict[str, Any]:
        return super()._mock_options() | {"low_ee": "lognormal"}

    def read(self) -> BandPowers:
        if self.low_ee.lower() not in _LOW_EE:
            raise unknown("choice of `low_ee`", self.low_ee, _LOW_EE)
        # The tables hold the real sky, so they cannot be given mock data.
        low_ee = "lognormal" if self.mock else self.low_ee.lower()
        names = plik_lite.chosen_spectra(self.spectra, _SPECTRA)
        lmax = {name: CUT_FOR_ACT[name] if self.cut_for_act else plik_lite.LMAX for name in names}
        needed = {"lognormal", low_ee, *["plik_lite"] * bool(names)}
        folder = self.data_root(*(f"planck2018_{name}" for name in sorted(needed)))
        bands = Planck2018Spectra(folder, lmax, low_ee)
        if self.mock:
            bands.log_constant = 0.0
        if bands.table and set(self.leave_out or ()) & set(
            range(1, bands.data.values.size + 1)[bands.ee_bins]
        ):
            raise InputError(
                "To leave out any of the last three bins, which are EE, set `low_ee: lognormal`."
            )
        binned = ["TT"] * bool(names) + ["EE"] * (bands.table is None)
        if binned:
            self.approximation = (
                f"Below l = 30 Planck 2018 is an approximation: log-normal bins of {' and '.join(binned)}."
            )
        if bands.table:
            self.residual_approximation = (
                "Mock data for Planck's EE below l = 30 are three log-normal bins that were fitted to SimAll."
            )
        if self.cut_for_act and names:
            self.mpi_info(
                "Planck is cut for ACT, at l = 1000 in TT and 600 in TE and EE. Low-l EE is %s.", low_ee
            )
        return bands
