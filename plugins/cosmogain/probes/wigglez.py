"""The galaxy power spectrum of WiggleZ. Wavenumbers are in h/Mpc, and power in (Mpc/h)³."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array, Scalars, block, column, dot
from cosmogain.common.errors import unknown
from cosmogain.probes.base import Batched, Probe
from cosmogain.probes.cosmomc import DatasetFile
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.matter_power import power_at, power_grid
from cosmogain.probes.observables import Observables

_REGIONS = 7
_BANDS = slice(2, 20)  # 0.02 < k < 0.2
# log10 of the spectrum of simulated galaxies in each slice, from the constant up (Parkinson et al. 2012).
_GIGGLEZ_FITS = {
    "a": (4.619, -13.7787, 58.941, -175.24, 284.321, -187.284),
    "b": (4.63079, -12.6293, 42.9265, -91.8068, 97.808, -37.633),
    "c": (4.69659, -12.7287, 42.5681, -89.5578, 96.664, -41.2564),
    "d": (4.6849, -13.4747, 53.7172, -145.832, 216.638, -132.782),
}
# Those fits leave nothing beyond 1.5 h/Mpc, but camb's Halofit needs more than that.
_K_MAX = 5.0  # 1/Mpc
_BIAS_PRIORS = ("amplitude", "b2")


class Slice:
    """One of the redshift slices a to d. Its regions' band powers stand end to end, whitened."""

    def __init__(self, folder: Path, letter: str) -> None:
        keys = DatasetFile(folder / f"wigglez_nov11{letter}.dataset")

        def by_region(key: str) -> Array:
            rows = np.loadtxt(keys.file(key))
            return rows.reshape(_REGIONS, -1, rows.shape[1])[:, _BANDS]

        self.z, self.fiducial_distance = float(keys["redshift"]), float(keys["dv_fid"])  # H0 D_V in km/s
        regions = [
            GaussianData(bands[:, 3], covariance[:, _BANDS], source=keys.file("cov_file"))
            for bands, covariance in zip(by_region("measurements_file"), by_region("cov_file"), strict=True)
        ]
        self.bands = np.concatenate([region.whitened for region in regions])
        # From the spectrum at the survey's wavenumbers to `bands`.
        self.window = np.concatenate([region.whiten for region in regions] @ by_region("windows_file"))
        # ln P of the simulation's galaxies, as a polynomial in k, and of its matter, against ln k.
        self.ln_galaxies = math.log(10) * np.array(_GIGGLEZ_FITS[letter][::-1])
        matter = np.loadtxt(folder / f"gigglezfiducialmodel_matterpower_{letter}.dat")
        self.ln_matter = CubicSpline(*np.log(matter).T)

    def correction(self, k: Array) -> Array:
        """The factor from Halofit to galaxies, at the true wavenumbers."""
        exponent = np.polyval(self.ln_galaxies, k) - self.ln_matter(np.log(k))
        factor: Array = np.exp(np.maximum(exponent, -100))
        return factor


def log_integral_over_amplitude(data: Array, shape: Array) -> Scalars:
    """ln ∫ exp(−|A · shape − data|² / 2) dA / √(2π) over A > 0, for whitened data and a shape of length 1."""
    best = dot(shape, data)
    return -0.5 * (float(data.dot(data)) - best * best) + special.log_ndtr(best)


class WiggleZ(Batched, Probe):
    r"""The galaxy power spectrum of WiggleZ \cite{Blake:2010xz,Parkinson:2012vd} in four redshift slices,
    with the bias of each integrated analytically.

    Args:
        bias_prior: what has a flat prior: the "amplitude" of the whitened band powers, or "b2".
    """

    type = "LSS"
    speed: float = 5000
    bias_prior: str = "amplitude"
    _data_sets = ("wigglez",)
    _surveys = ("WiggleZ",)

    def initialize(self) -> None:
        if self.bias_prior not in _BIAS_PRIORS:
            raise unknown("bias_prior", self.bias_prior, _BIAS_PRIORS)
        folder = self.data_folder("wigglez")
        self.slices = [Slice(folder, letter) for letter in _GIGGLEZ_FITS]
        # The file lists more wavenumbers than the windows have columns.
        self._k = np.loadtxt(folder / "wigglez_nov11_kbands.txt")[: self.slices[0].window.shape[1]]
        self._z = np.array([one.z for one in self.slices])
        self._fiducial_distances = np.array([one.fiducial_distance for one in self.slices])
        self._distances = Observables(self._z, ["DV"] * self._z.size)

    def get_requirements(self) -> dict[str, Any]:
        power = {"z": self._z, "k_max": _K_MAX, "nonlinear": True}
        return {"Pk_grid": power, **self._distances.requirements(), "H0": None}

    def predict(self, **params: float) -> list[Array]:
        """The whitened band powers of each slice for b = 1."""
        provider, z, h = self.provider, self._z, params["H0"] / 100
        distances = column(100 * h) * self._distances.predict(provider, params)
        dilation, h = (self._fiducial_distances / distances)[..., None], block(h)
        k = dilation * self._k
        power = power_at(np.log(k * h), *power_grid(provider, z)) * (h / dilation) ** 3
        by_slice = zip(self.slices, k.swapaxes(0, -2), power.swapaxes(0, -2), strict=True)
        return [(own * one.correction(at)).dot(one.window.T) for one, at, own in by_slice]

    def logp(self, **params: Scalars) -> Scalars:
        total = 0.0
        for one, model in zip(self.slices, self.predict(**params), strict=True):
            length = dot(model, model) ** 0.5
            total += log_integral_over_amplitude(one.bands, model / column(length))
            if self.bias_prior == "b2":  # the amplitude is b² times the length
                total += np.log(math.sqrt(2 * math.pi) / length)
        return total
