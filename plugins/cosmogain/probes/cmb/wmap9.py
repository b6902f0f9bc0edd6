"""The WMAP nine-year spectra, with the diagonal of the MASTER likelihood."""

from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.checks.surveys import PRIMARY_CMB
from cosmogain.common.arrays import Array, Scalars, column
from cosmogain.probes.base import Batched, Probe

LMAX = 1200
SZ_RANGE = (0.0, 2.0)
# Polarisation at low ℓ is a Gaussian on `reionisation_amplitude`, in μK. Its mean and width are set so that
# flat ΛCDM gives the published τ = 0.089 ± 0.014.
_EE_MEAN, _EE_SIGMA = 0.2674, 0.0420
# The full likelihood works on pixels below these multipoles.
_FIRST_MASTER_TT, _FIRST_MASTER_TE = 33, 24


def reionisation_amplitude(ee: Array) -> Array:
    """The root of the mean D_ℓ of EE over 2 ≤ ℓ ≤ 7. In one geometry it is nearly linear in τ."""
    return np.asarray(np.sqrt(ee[..., 2:8].mean(axis=-1)))


class WMAPSpectra:
    """Arguments are D_ℓ in μK² from ℓ = 0, along the last axis."""

    def __init__(self, folder: Path, sz_folder: Path) -> None:
        tt = np.loadtxt(folder / "highl/wmap_likelihood_inputs_tt.p4v6.wmap9.kq85.cinv_v3.dat")
        ell, measured, self._tt_noise, sky = tt.T
        self._tt_total, self._tt_modes = measured + self._tt_noise, (2 * ell + 1) * sky**2
        te = np.loadtxt(folder / "highl/wmap_likelihood_inputs_te.p5_final.dat")[_FIRST_MASTER_TE - 2 :]
        ell, self._te, _, self._te_tt_noise, self._te_ee_noise, sky = te.T.copy()
        self._te_modes, self._te_range = (2 * ell + 1) * sky**2, slice(int(ell[0]), int(ell[-1]) + 1)
        self._sz = np.pad(np.loadtxt(sz_folder / "wmap_sz_spectrum_61GHz_v5.txt")[: LMAX - 1, 1], (2, 0))

    def temperature(self, tt: Array) -> tuple[Array, Array]:
        """−2 ln L of an ideal sky at low ℓ, and that of Verde et al. (2003) above it."""
        ratio = self._tt_total / (tt[..., 2 : LMAX + 1] + self._tt_noise)
        split = _FIRST_MASTER_TT - 2
        low, high = ratio[..., :split], ratio[..., split:]
        return (
            (low - np.log(low) - 1) @ self._tt_modes[:split],
            ((1 - high) ** 2 + 2 * np.log(high) ** 2) @ self._tt_modes[split:] / 6,
        )

    def cross(self, tt: Array, te: Array, ee: Array) -> tuple[Array, Array]:
        """χ² of TE, and ln det of its covariance over that of the noise alone."""
        tt, te, ee = (spectrum[..., self._te_range] for spectrum in (tt, te, ee))
        variance = (tt + self._te_tt_noise) * (ee + self._te_ee_noise) + te**2
        return (
            ((te - self._te) ** 2 / variance) @ self._te_modes,
            np.log(variance / (self._te_tt_noise * self._te_ee_noise)).sum(axis=-1),
        )

    def log_like(self, tt: Array, te: Array, ee: Array, sz_amplitude: Scalars) -> Array:
        tt = tt[..., : LMAX + 1] + column(sz_amplitude) * self._sz
        low_ee = ((reionisation_amplitude(ee) - _EE_MEAN) / _EE_SIGMA) ** 2
        terms = *self.temperature(tt), *self.cross(tt, te, ee), low_ee
        return np.asarray(-0.5 * sum(terms))


class WMAP9(Batched, Probe):
    r"""An approximation to the WMAP9 likelihood \cite{Bennett:2012zja}: TT and TE with no coupling between
    multipoles \cite{Verde:2003ey}, and for polarisation at low l a Gaussian on the EE amplitude at l = 2 to 7
    that gives WMAP's tau \cite{Hinshaw:2012aka} in flat LCDM.
    """

    type = "CMB"
    speed: float = 5000
    params = {
        "A_sz": {
            "prior": {"min": SZ_RANGE[0], "max": SZ_RANGE[1]},
            "proposal": 0.5,
            "latex": r"A_\mathrm{SZ}",
        }
    }
    _data_sets = ("wmap9", "wmap9_sz")

    @property
    def surveys(self) -> frozenset[str]:
        return PRIMARY_CMB

    def initialize(self) -> None:
        # The template is published apart from the spectra, and kept beside them.
        self.spectra = WMAPSpectra(self.data_folder("wmap9"), self.data_folder("wmap9_sz").with_name("wmap9"))
        self.approximation = (
            "This is the diagonal approximation to WMAP9. Polarisation at low l is a Gaussian on the EE "
            "amplitude at l = 2 to 7, set to give tau = 0.089 ± 0.014 in flat LCDM."
        )
        self.mpi_info("%s", self.approximation)

    def get_requirements(self) -> dict[str, Any]:
        return {"Cl": dict.fromkeys(("tt", "te", "ee"), LMAX)}

    def logp(self, **params: Scalars) -> Scalars:
        cl = self.provider.get_Cl(ell_factor=True)
        return self.spectra.log_like(cl["tt"], cl["te"], cl["ee"], params["A_sz"])[()]
