"""A stand-in for camb at late times."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.data.citations import bibtex
from cosmogain.theory import limits
from cosmogain.theory.background import Background
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.background.neutrinos import T_CMB
from cosmogain.theory.base import LateTheory
from cosmogain.theory.cmb import coverage
from cosmogain.theory.cmb.spectra import LENSED, Spectra
from cosmogain.theory.cosmology import NONLINEAR_MODELS, Cosmology
from cosmogain.theory.power.halofit import halofit

_TRANSFER_FUNCTIONS = ("corrected", "eisenstein_hu")
_CMB_PRODUCTS = ("Cl", "lensed_scal_Cl", "unlensed_Cl")
_FROM_POWER = (*_CMB_PRODUCTS, "sigma8", "sigma8_z", "fsigma8")


@lru_cache(maxsize=4)
def _to_cl(lmax: int) -> Array:
    """2π / ℓ (ℓ + 1) from ℓ = 0, where it is left finite."""
    ell = np.arange(lmax + 1.0)
    return np.asarray(2 * np.pi / np.maximum(ell * (ell + 1), 1))


class Fast(LateTheory):
    r"""Distances, and an approximate matter power spectrum: Eisenstein & Hu \cite{Eisenstein:1997ik}
    corrected to match CAMB \cite{Lewis:1999bs}, with Halofit \cite{Takahashi:2012em}. From it comes the CMB
    lensing potential, in Limber's approximation.
    """

    speed: float = 5000
    transfer_function: str = "corrected"
    w_of_a: Any = None
    density_of_a: Any = None

    @classmethod
    def get_bibtex(cls) -> str:
        return bibtex(cls.__doc__)

    @property
    def approximation(self) -> str | None:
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
        self._has_cmb, self._has_warned, self._watch = False, False, coverage.EdgeWatch()

    def get_can_provide_methods(self) -> dict[str, Any]:
        ours = {product: getattr(self, f"get_{product}") for product in _CMB_PRODUCTS}
        return {**super().get_can_provide_methods(), **ours}

    def must_provide(self, **requirements: Any) -> None:
        super().must_provide(**requirements)
        asked = [item for product in _CMB_PRODUCTS for item in self._must_provide.get(product, {}).items()]
        if not asked:
            return
        names, self._lmax = {name for name, _ in asked}, int(max(last for _, last in asked))
        if others := sorted(names - {*LENSED, "et", "pp"}):
            raise self._stop(f"The CMB spectra {', '.join(others)} need the theory `camb`.")
        self._has_cmb = names != {"pp"}
        what = "the CMB spectra" if self._has_cmb else "the lensing potential"
        highest = limits.CMB_MULTIPOLE if self._has_cmb else limits.POTENTIAL_MULTIPOLE
        if not 2 <= self._lmax <= highest:
            raise self._stop(f"Fast can end {what} between L = 2 and {highest}, not at {self._lmax}.")
        if self._has_cmb:
            self._nonlinear_default = "mead2020"
            self._require_one_of(["tau"], what)
            if self.transfer_function != "corrected":
                raise self._stop("The CMB spectra need `transfer_function: corrected`, the default.")
        self._require_nonlinear_model()
        self._require_one_of(["As", "sigma8"], what)
        self._require_one_of(["ns"], what)

    def admits(self, background: Background, params: Mapping[str, float]) -> bool:
        """False beyond the CMB tables, where the data exclude a model by far."""
        if not self._has_cmb:
            return True
        self._watch_last_point()
        self._reach = coverage.reach(background, params)
        if self._reach.fraction > 1 and not self._has_warned:
            self._has_warned = True
            self.log.warning(
                "A point has %s. Such points have zero likelihood: CMB data exclude them.", self._reach
            )
        return self._reach.fraction <= 1

    def _watch_last_point(self) -> None:
        """A point's likelihood is known only when the sampler comes with the next."""
        if where := getattr(self, "_current_state", {}).pop("reach", None):
            states = (getattr(like, "_current_state", {}) for like in self.provider.model.likelihood.values())
            self._watch.record(sum(float(np.sum(state.get("logp", -np.inf))) for state in states), where)

    def calculate(self, state: dict[str, Any], want_derived: bool = True, **params: float) -> bool:
        if not super().calculate(state, want_derived, **params):
            return False
        if self._has_cmb:
            state["reach"] = self._reach
            self._spectrum(state, "lensed")  # here, so that cobaya sees what a slow step costs
        return True

    def _spectrum(self, state: dict[str, Any], name: str) -> Array:
        try:
            if "Cl" not in state:
                state["Cl"] = Spectra(state["cosmology"], self._lmax)
            spectrum: Array = getattr(state["Cl"], name)
        except InputError as error:
            raise self._stop(error) from None
        return spectrum

    def get_Cl(self, ell_factor: bool = False, units: str = "FIRASmuK2") -> dict[str, Array]:
        """`ell`, the lensing potential `pp` and, unless only that was requested, the lensed spectra."""
        spectra = (
            self._in_units("lensed", ell_factor, units)
            if self._has_cmb
            else {"ell": np.arange(self._lmax + 1)}
        )
        potential = self._spectrum(self._current_state, "potential")
        return spectra | {"pp": potential * (1.0 if ell_factor else _to_cl(self._lmax) ** 2 / (2 * np.pi))}

    def get_lensed_scal_Cl(self, ell_factor: bool = False, units: str = "FIRASmuK2") -> dict[str, Array]:
        """The same as `get_Cl`, since there are no tensor modes."""
        return self.get_Cl(ell_factor, units)

    def get_unlensed_Cl(self, ell_factor: bool = False, units: str = "FIRASmuK2") -> dict[str, Array]:
        """`ell`, and the spectra before lensing."""
        return {"bb": np.zeros(self._lmax + 1)} | self._in_units("unlensed", ell_factor, units)

    def _in_units(self, kind: str, ell_factor: bool, units: str) -> dict[str, Array]:
        scale = (self._cmb_unit_factor(units, T_CMB) / (1e6 * T_CMB)) ** 2
        spectra = self._spectrum(self._current_state, kind) * (
            scale if ell_factor else scale * _to_cl(self._lmax)
        )
        return {
            "ell": np.arange(self._lmax + 1),
            "et": spectra[1],
            **dict(zip(LENSED, spectra, strict=False)),
        }

    def check_request(self, z: Array, k_max: float) -> None:
        limits.require("the matter power spectrum", "z", float(z.max()), 0, limits.POWER_REDSHIFT)
        limits.require("the matter power spectrum", "k_max", k_max, 0, limits.POWER_WAVENUMBER)

    def solve(self, background: Background, params: Mapping[str, float]) -> Cosmology:
        nonlinear = NONLINEAR_MODELS.get(self._halofit_version, halofit)
        return Cosmology(background, params, nonlinear, corrected=self.transfer_function == "corrected")
