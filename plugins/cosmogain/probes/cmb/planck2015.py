"""The Planck 2015 spectra, with the foregrounds already marginalised."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from cobaya.likelihoods.base_classes import PlanckPlikLite
from scipy.linalg import block_diag

from cosmogain.chains.surveys import PRIMARY_CMB
from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe

LMAX = 2508
CALIBRATION_SIGMA = 0.0025
# This stands for lowTEB. With it, TT, TE, EE in flat ΛCDM give the published τ = 0.079 ± 0.017.
_TAU_MEAN, _TAU_SIGMA = 0.064, 0.023
_SPECTRA = {"TTTEEE": ("tt", "te", "ee"), "TT": ("tt",)}
_LAYOUT = {"nbintt": 215, "nbinte": 199, "nbinee": 199, "lmax": LMAX, "bin_lmin_offset": 30}
_FILES = {
    "data": "cl_cmb_plik_v18.dat",
    "blmin": "blmin.dat",
    "blmax": "blmax.dat",
    "weights": "bweight.dat",
    "cov_file_binary": "c_matrix_plik_v18.dat",
}


class Planck2015Lite(GaussianProbe, PlanckPlikLite):
    r"""Planck 2015 plik_lite \cite{Planck:2015bpv}. Below l = 30 it is an approximation: two Gaussian bins
    of TT \cite{Prince:2019hse}, and a Gaussian on tau that gives Planck's value \cite{Planck:2015fie}.
    """

    install_options: dict[str, str] = {}  # the base class would look for its own 2018 files
    speed: float = 2000
    spectra: str = "TTTEEE"
    params = {
        "A_planck": {
            "prior": {"dist": "norm", "loc": 1, "scale": CALIBRATION_SIGMA},
            "ref": {"dist": "norm", "loc": 1, "scale": 0.002},
            "proposal": 0.0005,
            "latex": r"y_\mathrm{cal}",
            "renames": "calPlanck",
        }
    }
    _data_sets = ("planck2015_cmb",)

    @classmethod
    def get_path(cls, path: str) -> str:
        """`cobaya-install` must pass on the packages folder itself, as it does for our other probes."""
        return path

    @property
    def surveys(self) -> frozenset[str]:
        return PRIMARY_CMB

    def measurements(self) -> GaussianData:
        """The bins below ℓ = 30, those of each spectrum above it, and τ."""
        from getdist import IniFile

        chosen = "".join(filter(str.isalpha, self.spectra)).upper()
        if chosen not in _SPECTRA:
            raise unknown("choice of spectra", self.spectra, _SPECTRA)
        folder = self.data_folder("planck2015_cmb").resolve()
        files = {key: folder / "planck2015_plik_lite" / name for key, name in _FILES.items()}
        settings = {**_LAYOUT, **files, "use_cl": " ".join(_SPECTRA[chosen])}
        self.init_params(IniFile({key: str(value) for key, value in settings.items()}))
        self._windows = {
            name: _windows(self.blmin[bins], self.blmax[bins], self.weights)
            for name, bins in zip(self.use_cl, self.used_bins, strict=False)
        }
        low_windows, low_values, low_errors = _low_multipoles(folder / "planck2015_low_ell")
        self._windows["tt"] = np.vstack([low_windows, self._windows["tt"]])
        self.approximation = (
            "Below l = 30 Planck 2015 is an approximation: two bins of TT, and "
            f"tau = {_TAU_MEAN} ± {_TAU_SIGMA}."
        )
        self.mpi_info("%s", self.approximation)
        return GaussianData(
            np.r_[low_values, self.X_data, _TAU_MEAN],
            block_diag(np.diag(low_errors**2), self.cov, _TAU_SIGMA**2),
            source=folder,
        )

    def get_requirements(self) -> dict[str, Any]:
        return {"Cl": dict.fromkeys(self.use_cl, LMAX), "tau": None}

    def band_powers(self, spectra: dict[str, Array]) -> Array:
        """From D_ℓ in μK², which runs from ℓ = 0 along the last axis."""
        binned = [spectra[name][..., : LMAX + 1] @ windows.T for name, windows in self._windows.items()]
        return np.concatenate(binned, axis=-1)

    def predict(self, **params: float) -> Array:
        band_powers = self.band_powers(self.provider.get_Cl(ell_factor=True))
        return np.append(band_powers / params["A_planck"] ** 2, params["tau"])


def _windows(first: Array, last: Array, weights: Array) -> Array:
    ell = np.arange(LMAX + 1)
    return np.asarray(((first[:, None] <= ell) & (ell <= last[:, None])) * weights[: LMAX + 1])


def _low_multipoles(folder: Path) -> tuple[Array, Array, Array]:
    """Windows, values and errors. The files count multipoles from 2, and weight C_ℓ."""
    first, last, given = (
        np.loadtxt(folder / f"{name}_low_ell.dat") for name in ("blmin", "blmax", "bweight")
    )
    ell = 2 + np.arange(given.size)
    weights = np.zeros(LMAX + 1)
    weights[ell] = given * 2 * math.pi / (ell * (ell + 1))
    _, values, errors = np.loadtxt(folder / "CTT_bin_low_ell_2015.dat").T
    return _windows(first + 2, last + 2, weights), values, errors
