"""A stand-in for camb at late times."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.data.citations import bibtex
from cosmogain.theory import limits
from cosmogain.theory.background import Background
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.base import LateTheory
from cosmogain.theory.cmb.lensing_potential import lensing_potential
from cosmogain.theory.cosmology import NONLINEAR_MODELS, Cosmology
from cosmogain.theory.power.halofit import halofit

_TRANSFER_FUNCTIONS = ("corrected", "eisenstein_hu")
_FROM_POWER = ("Cl", "sigma8", "sigma8_z", "fsigma8")


class Fast(LateTheory):
    r"""Distances, and an approximate matter power spectrum: Eisenstein & Hu \cite{Eisenstein:1997ik}
    corrected to match CAMB \cite{Lewis:1999bs}, with Halofit \cite{Takahashi:2012em}. From it comes the CMB
    lensing potential, in Limber's approximation.
    """

    speed: float = 5000
    transfer_function: str = "corrected"
    w_of_a: Any = None
    density_of_a: Any = None
    _halofit_versions = tuple(NONLINEAR_MODELS)

    @classmethod
    def get_bibtex(cls) -> str:
        """The papers that the description cites, and HMcode's."""
        return bibtex(rf"{cls.__doc__} \cite{{Mead:2020vgs}}")

    @property
    def approximation(self) -> str | None:
        """What a report should say of this run's spectra, or None if it uses only the exact background."""
        if not any(key[0] == "Pk_grid" or key in _FROM_POWER for key in self._must_provide or ()):
            return None
        if self.transfer_function == "eisenstein_hu":
            return "The matter power spectrum is Eisenstein & Hu's formula, which is several per cent off."
        nonlinear = "Takahashi's Halofit" if self._halofit_version == "takahashi" else "HMcode-2020"
        return f"The matter power spectrum is a fit to CAMB's, with {nonlinear}."

    def user_model(self) -> UserModel | None:
        """The dark energy of the option `w_of_a` or `density_of_a`."""
        given = [option for option in ("w_of_a", "density_of_a") if getattr(self, option) is not None]
        if len(given) > 1:
            raise InputError("Give `w_of_a` or `density_of_a`, not both.")
        return UserModel(given[0], getattr(self, given[0])) if given else None

    def initialize(self) -> None:
        super().initialize()
        if self.transfer_function not in _TRANSFER_FUNCTIONS:
            raise unknown("transfer_function", self.transfer_function, _TRANSFER_FUNCTIONS)

    def get_can_provide_methods(self) -> dict[str, Any]:
        return {**super().get_can_provide_methods(), "Cl": self.get_Cl}

    def must_provide(self, **requirements: Any) -> None:
        super().must_provide(**requirements)
        if spectra := self._must_provide.get("Cl"):
            if others := sorted(set(spectra) - {"pp"}):
                raise self._stop(f"The CMB spectra {', '.join(others)} need the theory `camb`: this has pp.")
            self._require_nonlinear_model()
            self._require_one_of(["As", "sigma8"], "the lensing potential")
            self._require_one_of(["ns"], "the lensing potential")
            if not 2 <= spectra["pp"] <= limits.POTENTIAL_MULTIPOLE:
                raise self._stop(
                    f"pp can end between L = 2 and {limits.POTENTIAL_MULTIPOLE}, not {spectra['pp']}."
                )

    def get_Cl(self, ell_factor: bool = False, units: str = "FIRASmuK2") -> dict[str, Array]:
        """Only `ell` and the lensing potential `pp`, which has no units."""
        state, lmax = self._current_state, int(self._must_provide["Cl"]["pp"])
        if "Cl" not in state:
            try:
                state["Cl"] = lensing_potential(state["cosmology"], lmax)
            except InputError as error:
                raise self._stop(error) from None
        ell, potential = np.arange(lmax + 1), state["Cl"].copy()
        if not ell_factor:
            potential[1:] *= 2 * np.pi / (ell[1:] * (ell[1:] + 1.0)) ** 2
        return {"ell": ell, "pp": potential}

    def check_request(self, z_max: float, k_max: float) -> None:
        limits.require("the matter power spectrum", "z", z_max, 0, limits.POWER_REDSHIFT)
        limits.require("the matter power spectrum", "k_max", k_max, 0, limits.POWER_WAVENUMBER)

    def solve(self, background: Background, params: Mapping[str, float]) -> Cosmology:
        nonlinear = NONLINEAR_MODELS.get(self._halofit_version, halofit)
        return Cosmology(background, params, nonlinear, corrected=self.transfer_function == "corrected")
