"""camb's parameters and `extra_args`, so that a YAML file written for it needs one change."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array, Scalars, every, picked
from cosmogain.common.errors import InputError
from cosmogain.theory.background import LAMBDA, Background, DarkEnergy, Neutrinos, W0Wa, acoustic
from cosmogain.theory.background.neutrinos import STANDARD_NNU
from cosmogain.theory.background.user_dark_energy import UserModel, has_matter_era
from cosmogain.theory.limits import require

# tau changes nothing at late times. It is here because a CMB prior samples it.
PARAMETERS = (
    "H0",
    "cosmomc_theta",
    "ombh2",
    "omch2",
    "omk",
    "w",
    "wa",
    "mnu",
    "nnu",
    "As",
    "sigma8",
    "ns",
    "tau",
    "HMCode_logT_AGN",
)
# These set CAMB's precision, or concern only products that we do not give.
_WITHOUT_EFFECT = (
    *("AccuracyBoost", "lAccuracyBoost", "lSampleBoost", "kmax", "k_per_logint"),
    *("lmax", "lens_potential_accuracy", "lens_margin"),
)
_READ_ELSEWHERE = ("halofit_version", "bbn_predictor", "theta_H0_range")
_CHOICES: dict[str, tuple[Any, ...]] = {
    "dark_energy_model": ("fluid", "ppf"),
    "num_massive_neutrinos": (0, 1, 2, 3),
}


@dataclass(frozen=True)
class Settings:
    """What the options fix: some parameters, the neutrinos, the kind of dark energy, and the range of h."""

    fixed: Mapping[str, Any]
    massive_neutrinos: int
    h_range: tuple[float, float]
    ppf: bool
    halofit_version: str
    user_model: UserModel | None

    @classmethod
    def from_extra_args(cls, extra_args: Mapping[str, Any], user_model: UserModel | None) -> "Settings":
        """Read camb's `extra_args`, and refuse those that would change a result that we cannot follow."""
        for name, value in extra_args.items():
            if name in _CHOICES and value not in _CHOICES[name]:
                raise InputError(
                    f"extra_args: {name} can be {' or '.join(map(str, _CHOICES[name]))} here. "
                    f"For {value!r}, use the theory `camb`."
                )
            if name not in (*_CHOICES, *_WITHOUT_EFFECT, *PARAMETERS, *_READ_ELSEWHERE):
                raise InputError(f"extra_args: {name!r} is misspelt, or needs the theory `camb`.")
        try:
            low, high = map(float, extra_args.get("theta_H0_range", (10, 100)))
            fixed = {name: float(extra_args[name]) for name in PARAMETERS if name in extra_args}
        except (TypeError, ValueError):
            raise InputError("extra_args: theta_H0_range takes two numbers, and a parameter one.") from None
        if not 0 < low < high:
            raise InputError(f"extra_args: theta_H0_range must rise from above 0, but is {[low, high]}.")
        # It sets the derived abundances only: its tables differ by under 1e-4 in r_drag.
        abundances = {"bbn_predictor": extra_args["bbn_predictor"]} if "bbn_predictor" in extra_args else {}
        massive, ppf = (
            extra_args.get("num_massive_neutrinos", 1),
            extra_args.get("dark_energy_model") == "ppf",
        )
        return cls(
            fixed | abundances,
            massive,
            (low / 100, high / 100),
            ppf,
            str(extra_args.get("halofit_version", "")),
            user_model,
        )

    def background(self, params: Mapping[str, float]) -> Background | None:
        """None where camb rejects the point too: w + wa > 0, no big bang, or no H0 in range for this θ."""
        neutrinos, user = self._checked(params), self.user_model
        if user is None and params.get("w", -1.0) + params.get("wa", 0.0) > 0:
            return None
        background: Background | None
        if "H0" in params:
            background = self._history(params, neutrinos, self._dark_energy(params), params["H0"] / 100)
        else:
            with_h = self._with_h(params, neutrinos)
            background = acoustic.solve_for_theta(with_h, params["cosmomc_theta"], self.h_range)
        if background is None or not background.has_big_bang():
            return None
        return background if user is None or has_matter_era(background) else None

    def backgrounds(self, params: Mapping[str, Scalars]) -> tuple[Array, Background | None]:
        """The rows of a batch that `background` accepts, and their histories. H0 or θ is an array."""
        self._checked(params)
        rows = np.arange(len(params.get("H0", params.get("cosmomc_theta"))))
        if self.user_model is None:
            rows = rows[params.get("w", -1.0) + params.get("wa", 0.0) + 0 * rows <= 0]
        if not rows.size:
            return rows, None
        own = picked(params, rows)
        h = own["H0"] / 100 if "H0" in own else self._h_from_theta(own)
        if not (rows := rows[found := np.isfinite(h)]).size:
            return rows, None
        own = picked(params, rows) | {"H0": 100 * h[found]}
        background = self._history(own, self._checked(own), self._dark_energy(own), h[found])
        kept = np.flatnonzero(background.has_big_bang() & (not self.user_model or has_matter_era(background)))
        return rows[kept], background[kept] if kept.size else None

    def _h_from_theta(self, params: Mapping[str, Scalars]) -> Array:
        """h at each point of a batch, or NaN."""
        theta = params["cosmomc_theta"]
        with np.errstate(all="ignore"):  # the points with no big bang have no distance
            h: Array = acoustic.h_by_secant(self._with_h(params, self._checked(params)), theta, self.h_range)
        for row in np.flatnonzero(np.isnan(h)).tolist():
            alone = self.background(picked(params, row))
            h[row] = math.nan if alone is None else alone.h
        return h

    def _checked(self, params: Mapping[str, Scalars]) -> Neutrinos:
        """The neutrinos, once the parameters have been checked for mistakes."""
        get = params.get
        amplitude, sigma8 = get("As", 2e-9), get("sigma8", 1.0)
        densities = (params["ombh2"] >= 0.0) & (params["omch2"] >= 0.0) & (get("H0", 1.0) >= 1.0)
        if not every(densities & (amplitude > 0.0) & (amplitude < 1e-5) & (sigma8 > 0.0) & (sigma8 < 100.0)):
            mistake = "As is about 2e-9, and sigma8 is positive. Is As given as logA?"
            if not every(densities):
                mistake = "ombh2 and omch2 cannot be negative, and H0 is in km/s/Mpc."
            raise InputError(f"{mistake} Got {dict(params)}.")
        mnu, nnu = get("mnu", 0.06), get("nnu", STANDARD_NNU)
        return (_shared_neutrinos if type(mnu + nnu) is float else _neutrinos)(
            mnu, self.massive_neutrinos, nnu
        )

    def _dark_energy(self, params: Mapping[str, Scalars]) -> DarkEnergy:
        if self.user_model:
            return self.user_model(params)
        w, wa = params.get("w", -1.0), params.get("wa", 0.0)
        return LAMBDA if every((w == -1.0) & (wa == 0.0)) else W0Wa(w, wa, self.ppf)

    @staticmethod
    def _history(
        params: Mapping[str, Scalars], neutrinos: Neutrinos, dark_energy: DarkEnergy, h: Scalars
    ) -> Background:
        return Background(h, params["ombh2"], params["omch2"], params.get("omk", 0.0), dark_energy, neutrinos)

    def _with_h(self, params: Mapping[str, Scalars], neutrinos: Neutrinos) -> Callable[[Scalars], Background]:
        """The history as a function of h, to solve for θ_MC. A user's function may depend on H0."""
        theta, user = params["cosmomc_theta"], self.user_model
        if not every((theta > 0.001) & (theta < 0.11)):
            raise InputError(
                f"cosmomc_theta = {np.max(theta):g} is not θ_MC, which is about 0.0104. Is it 100 θ_MC?"
            )
        if user and "H0" in user.parameters:
            return lambda h: self._history(params, neutrinos, user({**params, "H0": 100 * h}), h)
        return partial(self._history, params, neutrinos, self._dark_energy(params))


def _neutrinos(mnu: Scalars, massive: int, nnu: Scalars) -> Neutrinos:
    require("recombination", "nnu", nnu, 2, 4.5)
    if not every((mnu >= 0) & ((mnu == 0) | (massive > 0))):
        raise InputError(f"mnu = {np.min(mnu):g} cannot be shared by {massive} massive neutrinos.")
    return Neutrinos(mnu, massive, nnu)


_shared_neutrinos = lru_cache(maxsize=8)(_neutrinos)
