"""The lensing potential that Planck reconstructed from the CMB."""

from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe

_STEM = "planck_lensing/smica_g30_ftl_full_pp"
_LMAX = 2048
_CMB = ("tt", "ee", "te")  # the order of the correction windows, which end with pp
_BEST_FIT_COLUMNS = (1, 3, 2)
_VARIANTS = ("auto", "full", "lensonly")
# The change in the bands from the best fit to TT + lowTEB, which `lensonly` holds, to the calibrated spectra
# at the mean of TT, TE, EE + lowP. scripts/accuracy_structure.py computes it with CAMB.
_SHIFT = 1e-10 * np.array([3.14, 3.04, 3.06, 3.18, 3.31, 3.30, 3.04, 2.64])
_HELD_FIXED = "Approximation (lensonly): Planck lensing holds the CMB spectra fixed at Planck's."


class PlanckLensing(GaussianProbe):
    r"""Planck 2015 CMB lensing \cite{Planck:2015mym}: eight band powers over 40 ≤ L ≤ 400.

    The estimator's normalisation depends on the CMB spectra, and its N1 bias on the potential. Both are
    corrected to first order. Unless the run has a CMB likelihood, the spectra are held at Planck's, which is
    an approximation (lensonly).
    """

    type = "Lensing"
    speed: float = 20_000
    variant: str = "auto"
    _data_sets = ("planck2015_lensing",)

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({"Planck lensing"})

    def measurements(self) -> GaussianData:
        if self.variant not in _VARIANTS:
            raise unknown("variant", self.variant, _VARIANTS)
        folder = self.data_folder("planck2015_lensing")
        bands = np.loadtxt(folder / f"{_STEM}_bandpowers.dat", usecols=4)
        windows = np.zeros((bands.size, len(_CMB) + 1, _LMAX + 1))
        for number, window in enumerate(windows, 1):
            corrections = np.loadtxt(folder / f"{_STEM}_lens_delta_window/window{number}.dat")
            window[:, corrections[:, 0].astype(int)] = corrections[:, 1:].T
            ell, weights = np.loadtxt(folder / f"{_STEM}_window/window{number}.dat", unpack=True)
            window[-1, ell.astype(int)] += weights
        self._from_cmb, self._from_potential = windows[:, :-1].reshape(bands.size, -1), windows[:, -1].copy()
        self._fiducial = np.loadtxt(folder / f"{_STEM}_lensing_fiducial_correction.dat", usecols=1)
        best_fit = np.loadtxt(folder / "base_plikHM_TT_lowTEB.minimum.theory_cl", usecols=_BEST_FIT_COLUMNS)
        self._from_fixed_cmb = self._from_cmb.dot(np.pad(best_fit, ((2, 0), (0, 0)))[: _LMAX + 1].T.ravel())
        if self.variant == "auto":
            self._from_fixed_cmb += _SHIFT
        self._follows_cmb = self.variant == "full"
        covariance = folder / f"{_STEM}_cov.dat"
        return GaussianData(bands, np.loadtxt(covariance), source=covariance)

    def initialize_with_provider(self, provider: Any) -> None:
        # A correction of first order needs spectra near those observed, which only a CMB likelihood ensures.
        requests = (request for requests in provider.model.requested().values() for request in requests)
        if self.variant == "auto":
            self._follows_cmb = any(r.name == "Cl" and "tt" in map(str.lower, r.options) for r in requests)
        if not self._follows_cmb:
            self.approximation = _HELD_FIXED
            self.mpi_info("%s", _HELD_FIXED)
        super().initialize_with_provider(provider)

    def _mock_options(self) -> dict[str, Any]:
        return super()._mock_options() | ({"variant": "full"} if self._follows_cmb else {})

    def get_can_support_params(self) -> list[str]:
        return ["A_planck"]

    def get_requirements(self) -> dict[str, Any]:
        return {"Cl": dict.fromkeys((*_CMB, "pp") if self.variant == "full" else ("pp",), _LMAX)}

    def predict(self, **params: float) -> Array:
        spectra = self.provider.get_Cl(ell_factor=True)
        from_cmb = self._from_fixed_cmb
        # camb gives all the CMB spectra along with the potential, asked or not.
        if self._follows_cmb:
            cmb = np.concatenate([spectra[name][: _LMAX + 1] for name in _CMB])
            from_cmb = self._from_cmb.dot(cmb) / params.get("A_planck", 1.0) ** 2
        bands: Array = self._from_potential.dot(spectra["pp"][: _LMAX + 1]) + from_cmb - self._fiducial
        return bands
