"""TT, TE and EE from ACT DR6 and SPT-3G D1, with the foregrounds marginalised."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.checks.surveys import SMALL_SCALES, SPT_SPECTRA
from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.common.points import PointLabels
from cosmogain.probes.cmb import plik_lite
from cosmogain.probes.cmb.band_powers import BandPowerData, BandPowers, Spectra, Windows, per_band, to_cl
from cosmogain.probes.cmb.base import LENSING_ACCURACY, CMBProbe, input_being_read, is_beside

_POLARISED_MAPS = {"tt": 0, "te": 1, "ee": 2}
_ABERRATION = 0.0004826  # −β⟨cos θ⟩ over SPT-3G's main field


class GroundBasedSpectra(BandPowers):
    """Gaussian band powers of TT / A², TE / (A² P) and EE / (A² P²), in that order."""

    def __init__(self, stem: Path, windows: Mapping[str, Array]) -> None:
        self._windows = Windows.in_turn(windows)
        self.lmax = self._windows.lmax
        self._maps = np.concatenate([[_POLARISED_MAPS[name]] * len(rows) for name, rows in windows.items()])
        covariance = f"{stem}_cov.txt"
        self.data = BandPowerData(np.loadtxt(f"{stem}_bdp.txt"), np.loadtxt(covariance), source=covariance)

    def labels(self) -> PointLabels:
        return self._windows.labels()

    def predict(self, spectra: Spectra, *calibrations: float | Array) -> Array:
        """The calibrations are A, of all maps, and P, of those of polarisation."""
        overall, polarisation = map(per_band, calibrations)
        return np.asarray(self._windows(spectra) / (overall**2 * polarisation**self._maps))


def act_dr6_spectra(folder: Path) -> GroundBasedSpectra:
    """From the data set `act_dr6_lite` in this folder. The three spectra have the same windows."""
    windows = _read_windows(folder / "act_dr6_lite", "tt")
    return GroundBasedSpectra(
        folder / "act_dr6_lite/ACT_DR6_CMB_only", dict.fromkeys(_POLARISED_MAPS, windows)
    )


def spt3g_spectra(folder: Path) -> GroundBasedSpectra:
    """From the data set `spt3g_d1_lite` in this folder."""
    windows = {
        name: _with_aberration(_read_windows(folder / "spt3g_d1_lite", name)) for name in _POLARISED_MAPS
    }
    return GroundBasedSpectra(folder / "spt3g_d1_lite/SPT3G_D1_TnE_lite", windows)


def _read_windows(folder: Path, spectrum: str) -> Array:
    table = np.loadtxt(folder / f"windows/{spectrum.upper()}_lxl_window_functions.txt")
    ell = table[:, 0].astype(int)
    windows = np.zeros((table.shape[1] - 1, ell.max() + 1))
    windows[:, ell] = table[:, 1:].T
    return windows


def _with_aberration(windows: Array) -> Array:
    """Windows that first add 0.0004826 ℓ dC_ℓ/dℓ, by differences that are central but at the ends."""
    lmax = windows.shape[1] - 1
    ell, cl_per_dl = np.arange(2, lmax + 1), to_cl(lmax)
    above, below = np.minimum(ell + 1, lmax), np.maximum(ell - 1, 2)
    slope = windows[:, ell] * _ABERRATION * ell / (cl_per_dl[ell] * (above - below))
    changed = windows.copy()
    np.add.at(changed.T, above, (slope * cl_per_dl[above]).T)
    np.subtract.at(changed.T, below, (slope * cl_per_dl[below]).T)
    return changed


def _near_one(prior: dict[str, Any], width: float, latex: str) -> dict[str, Any]:
    return {
        "prior": prior,
        "ref": {"dist": "norm", "loc": 1, "scale": width},
        "proposal": width,
        "latex": latex,
    }


_ACT_CALIBRATIONS = {
    "A_act": _near_one({"dist": "norm", "loc": 1, "scale": 0.003}, 0.001, r"A_\mathrm{ACT}"),
    "A_planck": plik_lite.CALIBRATION,
}


class ACTDR6(CMBProbe):
    r"""ACT DR6 TT, TE, EE \cite{ACT:2025fju}: 135 band powers from l = 600, with foregrounds marginalised.

    `calibration` names the parameter that calibrates the maps. Beside `Planck2018` it is `A_planck`.
    """

    speed: float = 15_000
    calibration: str = "A_act"
    params = {"P_act": _near_one({"min": 0.9, "max": 1.1}, 0.002, r"P_\mathrm{ACT}")}
    _data_sets = ("act_dr6_lite",)

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Mapping[str, Any]
    ) -> dict[str, Any]:
        has_own = any("A_act" in (block.get("params") or {}) for block in (input_being_read(), input_options))
        default = "A_planck" if is_beside("Planck2018") and not has_own else cls.calibration
        chosen = input_options.get("calibration", default)
        calibration = {name: param for name, param in _ACT_CALIBRATIONS.items() if name == chosen}
        return defaults | {"calibration": default, "params": calibration | defaults["params"]}

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({SMALL_SCALES})

    def read(self) -> BandPowers:
        if self.calibration not in _ACT_CALIBRATIONS:
            raise unknown("calibration", self.calibration, _ACT_CALIBRATIONS)
        return act_dr6_spectra(self.data_root(*self._data_sets))

    def calibrations(self, params: Mapping[str, float]) -> tuple[float, ...]:
        return params[self.calibration], params["P_act"]

    def lens_potential_accuracy(self) -> int:
        return LENSING_ACCURACY


class SPT3G(CMBProbe):
    r"""SPT-3G D1 TT, TE, EE \cite{SPT-3G:2025bzu}: 196 band powers from l = 400, with the foregrounds
    marginalised. It has been tested only with plain means in place of the published windows.
    """

    speed: float = 5000
    params = {
        "Tcal": _near_one({"dist": "norm", "loc": 1, "scale": 0.0036}, 0.001, r"T_\mathrm{cal}"),
        "Ecal": _near_one({"min": 0.8, "max": 1.2}, 0.002, r"E_\mathrm{cal}"),
    }
    _data_sets = ("spt3g_d1_lite",)

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({SPT_SPECTRA})

    def read(self) -> BandPowers:
        return spt3g_spectra(self.data_root(*self._data_sets))

    def calibrations(self, params: Mapping[str, float]) -> tuple[float, ...]:
        return params["Tcal"], params["Ecal"]

    def lens_potential_accuracy(self) -> int:
        return LENSING_ACCURACY
