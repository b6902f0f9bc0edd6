"""cobaya's side of a late-time theory: parameters in, standard products out."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from cobaya.theories.cosmo.boltzmannbase import BoltzmannBase
from cobaya.tools import combine_1d
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array, Scalars, entries
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.plugin import StopsClearly, stop
from cosmogain.theory.background import TODAY, Background, Redshifts, acoustic, early, redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.cosmology import Cosmology
from cosmogain.theory.settings import PARAMETERS, Settings


def _in_turn(derive: Callable[[Cosmology], float]) -> Callable[[Cosmology], Scalars]:
    """A parameter that is computed for one point at a time."""
    return lambda c: np.array(list(map(derive, c.points))) if c.is_batch else derive(c)


_DERIVED: dict[str, Callable[[Cosmology], Scalars]] = {
    "H0": lambda c: 100 * c.background.h,
    "h": lambda c: c.background.h,
    "ombh2": lambda c: c.background.ombh2,
    "omch2": lambda c: c.background.omch2,
    "omnuh2": lambda c: c.background.omnuh2,
    "omk": lambda c: c.background.omk,
    "omegab": lambda c: c.background.ombh2 / c.background.h**2,
    "omegac": lambda c: c.background.omch2 / c.background.h**2,
    "omegam": lambda c: c.background.ommh2 / c.background.h**2,
    "omega_de": lambda c: c.background.omdeh2 / c.background.h**2,
    "age": lambda c: c.background.age(),
    "cosmomc_theta": lambda c: acoustic.cosmomc_theta(c.background),
    "zdrag": lambda c: c.drag[0],
    "rdrag": lambda c: c.drag[1],
    "zstar": lambda c: c.last_scattering.z,
    "rstar": lambda c: c.last_scattering.sound_horizon,
    "DAstar": lambda c: c.last_scattering.distance / 1000,
    "thetastar": lambda c: 100 * c.last_scattering.theta,
    "As": lambda c: c.amplitude,
    "sigma8": lambda c: entries(c.sigma8(TODAY))[0],
    "YHe": _in_turn(lambda c: early.abundance(c.background, c.params, "Y_He")),
    "Y_p": _in_turn(lambda c: early.abundance(c.background, c.params, "Y_p")),
    "DH": _in_turn(lambda c: early.abundance(c.background, c.params, "DH")),
    "zrei": _in_turn(lambda c: early.reionisation_redshift(c.background, c.params)),
    "zre": _in_turn(lambda c: early.reionisation_redshift(c.background, c.params)),
}
_GROWTH_PRODUCTS = ("sigma8_z", "fsigma8")
_PRODUCTS = (
    *("Hubble", "angular_diameter_distance", "angular_diameter_distance_2", "comoving_radial_distance"),
    *("Pk_grid", "Pk_interpolator", *_GROWTH_PRODUCTS),
)
_HUBBLE_UNITS = {"km/s/Mpc": np.array(100.0), "1/Mpc": np.array(1 / HUBBLE_DISTANCE)}


class LateTheory(StopsClearly, BoltzmannBase):
    """Distances, growth and matter power, with the parameter names and defaults of cobaya's `camb`."""

    stop_at_error: bool = True
    extra_args: dict[str, Any] | None = None
    renames: Mapping[str, str] = {
        "omegabh2": "ombh2",
        "omegach2": "omch2",
        "omegak": "omk",
        "omegal": "omega_de",
    }

    _current_state: dict[Any, Any]
    _halofit_versions: tuple[str, ...] = ("takahashi",)

    def solve(self, background: Background, params: Mapping[str, float]) -> Cosmology:
        """The cosmology that gives this theory's products."""
        raise NotImplementedError

    def admits(self, background: Background, params: Mapping[str, Scalars]) -> Scalars:
        """False to give the point zero likelihood, before anything more is computed."""
        return True

    def check_request(self, z_max: float, k_max: float) -> None:
        """Refuse matter power that this theory cannot give."""

    def user_model(self) -> UserModel | None:
        """The user's own dark energy, if this theory takes one and the options give it."""
        return None

    def initialize(self) -> None:
        super().initialize()
        self._settings = Settings.from_extra_args(self.extra_args or {}, self.user_model())
        self._nonlinear_default = "takahashi"
        self._nonlinear_models: set[str] = set()
        self._spectra: list[tuple[Any, Redshifts, float]] = []
        self._wanted: list[tuple[str, Callable[[Cosmology], float]]] = []

    def get_allow_agnostic(self) -> bool:
        return False

    def get_can_support_params(self) -> list[str]:
        own = self._settings.user_model.parameters if self._settings.user_model else []
        return [*PARAMETERS, *own, *(alias for alias, name in self.renames.items() if name in PARAMETERS)]

    def get_can_provide_params(self) -> list[str]:
        return [*_DERIVED, *(alias for alias, name in self.renames.items() if name in _DERIVED)]

    def get_can_provide_methods(self) -> dict[str, Any]:
        return {product: getattr(self, f"get_{product}") for product in _PRODUCTS}

    def initialize_with_params(self) -> None:
        super().initialize_with_params()
        self._names = {name: self.translate_param(name) for name in self.input_params}
        self._given = {*self._names.values(), *self._settings.fixed}
        self._require_one_of(["H0", "cosmomc_theta"], "the expansion history")
        self._require_one_of(["ombh2"], "the expansion history")
        self._require_one_of(["omch2"], "the expansion history")
        if user := self._settings.user_model:
            for name in set(user.required) - {"H0"}:
                self._require_one_of([name], f"`{user.option}`")
            if ignored := sorted(self._given.intersection(["w", "wa"]).difference(user.parameters)):
                raise self._stop(
                    f"`{user.option}` replaces w and wa, but `params` gives {' and '.join(ignored)}."
                )

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        used = self._nonlinear_models
        if "HMCode_logT_AGN" in self._given and used and "mead2020_feedback" not in used:
            raise self._stop(
                "HMCode_logT_AGN has an effect only with `halofit_version: mead2020_feedback`, or with a "
                "shear probe that has `feedback: true`."
            )

    def _require_one_of(self, names: Iterable[str], purpose: str) -> None:
        """Stop unless exactly one of these parameters is an input."""
        if (count := len(self._given.intersection(names))) != 1:
            choice = " or ".join(names) + (", not both" if count else "")
            raise self._stop(f"To compute {purpose}, `params` must give {choice}.")

    @property
    def _halofit_version(self) -> str:
        return self._settings.halofit_version or self._nonlinear_default

    def _model_of(self, nonlinear: bool | str) -> bool | str:
        """The non-linear model of a request for `Pk_grid`. It does not depend on what else is requested."""
        return (self._settings.halofit_version or "takahashi") if nonlinear is True else nonlinear

    def _require_nonlinear_model(self, chosen: str) -> None:
        """Stop unless the model is one of ours. A run that needs no non-linear power may name any."""
        self._nonlinear_models.add(chosen)
        if chosen not in self._halofit_versions:
            ours = " or ".join(self._halofit_versions)
            raise self._stop(f"halofit_version can be {ours} here. For {chosen!r}, use the theory `camb`.")

    def must_provide(self, **requirements: Any) -> None:
        """Note what the likelihoods need, and stop now if the parameters or the range cannot give it."""
        power = requirements.get("Pk_grid")
        named = power.get("nonlinear") if isinstance(power, Mapping) else None
        # A likelihood may name a non-linear model of its own, which cobaya would take for True.
        own = named[0] if isinstance(named, list) and isinstance(named[0], str) else None
        power = requirements.pop("Pk_grid") if own else None
        super().must_provide(**requirements)
        if power:
            before = self._must_provide.setdefault(("Pk_grid", own, "delta_tot", "delta_tot"), {})
            before["z"] = combine_1d(power["z"], before.get("z"))
            before["k_max"] = max(power["k_max"], before.get("k_max", 0))
        self._spectra, self._wanted = [], []
        for key, request in self._must_provide.items():
            if request is None:
                self._wanted.append((key, _DERIVED[self.translate_param(key)]))
            if key[0] == "Pk_grid":
                if key[2:] != ("delta_tot", "delta_tot"):
                    raise self._stop(
                        f"The spectrum of {key[2:]} needs the theory `camb`: this has delta_tot."
                    )
                if key[1]:
                    self._require_nonlinear_model(str(self._model_of(key[1])))
                self._spectra.append((key, self._redshifts(request["z"]), request["k_max"]))
            if key[0] == "Pk_grid" or key in (*_GROWTH_PRODUCTS, "sigma8", "As"):
                self._require_one_of(["As", "sigma8"], "the matter power spectrum")
                self._require_one_of(["ns"], "the matter power spectrum")
                try:
                    self.check_request(np.max((request or {}).get("z", 0)), (request or {}).get("k_max", 0))
                except InputError as error:
                    raise self._stop(error) from None

    def calculate(self, state: dict[str, Any], want_derived: bool = True, **params: float) -> bool:
        """Solve one point. False rejects it, and a point outside the calibrated range stops the run."""
        # Samplers pass numpy's scalars, whose arithmetic is several times slower.
        params = {self._names[name]: float(value) for name, value in params.items()}
        params.update(self._settings.fixed)
        try:
            background = self._settings.background(params)
            if background is None:
                return False
            if not self.admits(background, params):
                # A new state is the mark of a point that was computed. So this one counts as prior volume
                # with zero likelihood, and not as a failure of the theory, which would shrink the prior.
                self._current_state = state
                return False
            self._fill(state, self.solve(background, params), want_derived)
        except InputError as error:
            raise self._stop(error) from None
        return True

    def _fill(self, state: dict[str, Any], cosmology: Cosmology, want_derived: bool) -> None:
        """Put the requested products of one point, or of a batch, into cobaya's state."""
        state["cosmology"] = cosmology
        for key, at, k_max in self._spectra:
            k, power = cosmology.power(at, k_max, nonlinear=self._model_of(key[1]))
            if not math.isfinite(np.vdot(power, power)):
                raise InputError(f"The matter power spectrum is not finite at {cosmology.params}.")
            state[key] = k, at.z, power
        if want_derived:
            state["derived"] = {name: derive(cosmology) for name, derive in self._wanted}

    def _stop(self, error: object) -> Exception:
        return stop(self.get_name(), error)

    def _redshifts(self, z: ArrayLike) -> Redshifts:
        try:
            return redshifts(z)
        except InputError as error:
            raise self._stop(error) from None

    def _grown(self, z: ArrayLike, product: Callable[[Cosmology, Redshifts], Array]) -> Array:
        """A product of the matter power spectrum, at redshifts within its range."""
        at = self._redshifts(z)
        try:
            self.check_request(at.z_max, 0)
            return product(self._current_state["cosmology"], at)
        except InputError as error:
            raise self._stop(error) from None

    def get_param(self, p: str) -> Scalars:
        """A derived parameter, which is computed now if the run did not ask for them all."""
        derived = self._current_state["derived"]
        value = derived[p] if derived else _DERIVED[self.translate_param(p)](self._current_state["cosmology"])
        return value if isinstance(value, np.ndarray) else float(value)

    def get_Pk_grid(self, var_pair: Any = ("delta_tot", "delta_tot"), nonlinear: bool | str = True) -> Any:
        """k, z and P[z, k]. `nonlinear` can be the name of a model, if it was requested by that name."""
        if (key := ("Pk_grid", nonlinear, *var_pair)) in self._current_state or isinstance(nonlinear, str):
            return self._current_state[key]
        return super().get_Pk_grid(var_pair, nonlinear)

    def get_Hubble(self, z: ArrayLike, units: str = "km/s/Mpc") -> Array:
        """H(z), in km/s/Mpc or 1/Mpc."""
        if units not in _HUBBLE_UNITS:
            raise self._stop(unknown("units", units, _HUBBLE_UNITS))
        hubble: Array = self._current_state["cosmology"].hubble(self._redshifts(z)) * _HUBBLE_UNITS[units]
        return hubble

    def get_comoving_radial_distance(self, z: ArrayLike) -> Array:
        """χ(z) in Mpc."""
        distance: Array = self._current_state["cosmology"].comoving(self._redshifts(z))
        return distance

    def get_angular_diameter_distance(self, z: ArrayLike) -> Array:
        """D_A = f_K(χ) / (1 + z) in Mpc."""
        cosmology, at = self._current_state["cosmology"], self._redshifts(z)
        distance: Array = cosmology.background.transverse(cosmology.comoving(at)) * at.a
        return distance

    def get_angular_diameter_distance_2(self, z_pairs: ArrayLike) -> Array:
        """f_K(χ₂ − χ₁) / (1 + z₂) in Mpc for each pair, and 0 where z₂ < z₁."""
        cosmology, at = self._current_state["cosmology"], self._redshifts(z_pairs)
        comoving = cosmology.comoving(at)
        near, far = comoving[..., ::2], comoving[..., 1::2]
        distance: Array = cosmology.background.transverse(np.maximum(far - near, 0)) * at.a[1::2]
        return distance

    def get_sigma8_z(self, z: ArrayLike) -> Array:
        """σ8(z) of all matter."""
        return self._grown(z, lambda cosmology, at: cosmology.sigma8(at))

    def get_fsigma8(self, z: ArrayLike) -> Array:
        """fσ8(z), as CAMB defines it."""
        return self._grown(z, lambda cosmology, at: cosmology.fsigma8(at))
