"""camb's parameters and `extra_args`, so that a YAML file written for it needs one change."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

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
        get = params.get
        ombh2, omch2 = params["ombh2"], params["omch2"]
        if not (ombh2 >= 0 and omch2 >= 0 and get("H0", 1) >= 1):
            raise InputError(
                f"ombh2 and omch2 cannot be negative, and H0 is in km/s/Mpc. Got {dict(params)}."
            )
        if not (0 < get("As", 2e-9) < 1e-5 and 0 < get("sigma8", 1) < 100):
            raise InputError(
                f"As is about 2e-9, and sigma8 is positive. Is As given as logA? Got {dict(params)}."
            )
        neutrinos = _neutrinos(get("mnu", 0.06), self.massive_neutrinos, get("nnu", STANDARD_NNU))
        omk, w, wa, user = get("omk", 0.0), get("w", -1.0), get("wa", 0.0), self.user_model
        if user is None and w + wa > 0:
            return None
        dark_energy: DarkEnergy = LAMBDA if user or (w == -1 and not wa) else W0Wa(w, wa, self.ppf)
        if "H0" in params:
            dark_energy = user(params) if user else dark_energy
            background: Background | None = Background(
                params["H0"] / 100, ombh2, omch2, omk, dark_energy, neutrinos
            )
        else:
            background = self._with_theta(params, dark_energy, neutrinos)
        if background is None or not background.has_big_bang():
            return None
        return background if user is None or has_matter_era(background) else None

    def _with_theta(
        self, params: Mapping[str, float], dark_energy: DarkEnergy, neutrinos: Neutrinos
    ) -> Background | None:
        """The history that has this `cosmomc_theta`. A user's function may depend on its H0."""
        theta, user = params["cosmomc_theta"], self.user_model
        if not 0.001 < theta < 0.11:
            raise InputError(f"cosmomc_theta = {theta:g} is not θ_MC, which is about 0.0104. Is it 100 θ_MC?")
        if user and "H0" not in user.parameters:
            dark_energy, user = user(params), None

        def with_h(h: float) -> Background:
            own = user({**params, "H0": 100 * h}) if user else dark_energy
            return Background(h, params["ombh2"], params["omch2"], params.get("omk", 0.0), own, neutrinos)

        return acoustic.solve_for_theta(with_h, theta, self.h_range)


@lru_cache(maxsize=8)
def _neutrinos(mnu: float, massive: int, nnu: float) -> Neutrinos:
    require("recombination", "nnu", nnu, 2, 4.5)
    if not mnu >= 0 or (mnu and not massive):
        raise InputError(f"mnu = {mnu:g} cannot be shared by {massive} massive neutrinos.")
    return Neutrinos(mnu, massive, nnu)
