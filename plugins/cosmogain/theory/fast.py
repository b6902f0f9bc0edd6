"""A stand-in for camb."""

from collections.abc import Mapping
from typing import Any

from cosmogain.common.errors import InputError, unknown
from cosmogain.data.citations import bibtex
from cosmogain.theory import limits
from cosmogain.theory.background import Background
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.batch import BatchTheory
from cosmogain.theory.cmb.products import CMB_PRODUCTS
from cosmogain.theory.cosmology import NONLINEAR_MODELS, Cosmology
from cosmogain.theory.power.halofit import halofit

_TRANSFER_FUNCTIONS = ("corrected", "eisenstein_hu")
_FROM_POWER = (*CMB_PRODUCTS, "sigma8", "sigma8_z", "fsigma8")


class Fast(BatchTheory):
    r"""Distances, and an approximate matter power spectrum: Eisenstein & Hu \cite{Eisenstein:1997ik}
    corrected to match CAMB \cite{Lewis:1999bs}, with Halofit \cite{Takahashi:2012em}. The CMB spectra are
    tables of CAMB's, stretched by the acoustic angle and then lensed \cite{Challinor:2005jy}.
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
        used = self._nonlinear_models or {self._halofit_version}
        names = {"Takahashi's Halofit" if name == "takahashi" else "HMcode-2020" for name in used}
        nonlinear = " and ".join(sorted(names))
        if self.gives_cmb:
            return f"The CMB and matter power spectra are fits to CAMB's, with {nonlinear}."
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

    def must_provide(self, **requirements: Any) -> None:
        super().must_provide(**requirements)
        if self.gives_cmb and self.transfer_function != "corrected":
            raise self._stop("The CMB spectra need `transfer_function: corrected`, the default.")

    def check_request(self, z_max: float, k_max: float) -> None:
        if z_max <= limits.POWER_REDSHIFT and not k_max:  # as every getter asks
            return
        limits.require("the matter power spectrum", "z", z_max, 0, limits.POWER_REDSHIFT)
        limits.require("the matter power spectrum", "k_max", k_max, 0, limits.POWER_WAVENUMBER)

    def solve(self, background: Background, params: Mapping[str, float]) -> Cosmology:
        nonlinear = NONLINEAR_MODELS.get(self._halofit_version, halofit)
        return Cosmology(background, params, nonlinear, corrected=self.transfer_function == "corrected")
