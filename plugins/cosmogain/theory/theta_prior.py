"""A prior that is flat in CosmoMC's θ, for a run that samples H0."""

import math
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from typing import Any

import numpy as np

from cosmogain.common.arrays import Scalars, functions, some, where
from cosmogain.common.elementwise import elementwise
from cosmogain.theory.background import Background, DarkEnergy, W0Wa
from cosmogain.theory.background.acoustic import cosmomc_theta
from cosmogain.theory.background.neutrinos import STANDARD_NNU, shared_neutrinos
from cosmogain.theory.background.user_dark_energy import UserModel

_STEP = 1e-4  # km/s/Mpc
_user_model = cache(UserModel)
_functions: list[Callable[..., Any]] = []


@elementwise
def theta(
    H0: Scalars,
    ombh2: Scalars,
    omch2: Scalars,
    omk: Scalars,
    w: Scalars,
    wa: Scalars,
    mnu: Scalars,
    nnu: Scalars = STANDARD_NNU,
    own: Callable[[Scalars], DarkEnergy] | None = None,
) -> Scalars:
    """100 θ_MC, or NaN for a universe with no big bang. Any number may be an array (n,).

    A `user_dark_energy` takes the place of w and wa.
    """
    rest = ombh2, omch2, omk, w, wa, mnu, nnu
    if np.ndarray not in map(type, (H0, *rest)):
        return _theta_at_point(own, H0, *rest)
    return _theta(own, H0 + 0 * sum(rest), *rest)


# A negative dark energy can also bring H² to zero before recombination.
@np.errstate(invalid="ignore")
def _theta(own: Callable[[Scalars], DarkEnergy] | None, H0: Scalars, *rest: Scalars) -> Scalars:
    ombh2, omch2, omk, w, wa, mnu, nnu = rest
    dark_energy = own(H0) if own else W0Wa(w, wa)
    background = Background(H0 / 100, ombh2, omch2, omk, dark_energy, shared_neutrinos(mnu, 1, nnu))
    exists = background.has_big_bang()
    return where(exists, 100 * cosmomc_theta(background) if some(exists) else math.nan, math.nan)


@lru_cache(maxsize=4)
def _theta_at_point(own: Callable[[Scalars], DarkEnergy] | None, *cosmology: float) -> float:
    return float(_theta(own, *map(float, cosmology)))


def theta_slope(H0: Scalars, *rest: Scalars) -> Scalars:
    """|∂(100 θ_MC) / ∂H0|, for the arguments of `theta`."""
    return abs(theta(H0 + _STEP, *rest) - theta(H0, *rest)) / _STEP


@elementwise
def log_flat_in_theta(
    thetas: tuple[float, float], hubbles: tuple[float, float], *cosmology: Scalars
) -> Scalars:
    """ln of a prior that is uniform over `thetas`, over one that is uniform over `hubbles`."""
    (low, high), slope, angle = thetas, theta_slope(*cosmology), theta(*cosmology)
    inside = (low < angle) & (angle < high) & (slope > 0)
    ratio = where(inside, slope, 1.0) * (hubbles[1] - hubbles[0]) / (high - low)
    return where(inside, functions(ratio).log(ratio), -math.inf)


@elementwise
def user_dark_energy(option: str, given: str | int, /, **params: Scalars) -> Callable[[Scalars], DarkEnergy]:
    """The dark energy of `w_of_a` or `density_of_a` at these parameters, as a function of H0."""
    model = _user_model(option, given if isinstance(given, str) else _functions[given])
    if "H0" in model.parameters:
        return lambda H0: model({**params, "H0": H0})
    dark_energy = model(params)
    return lambda _: dark_energy


def with_user_dark_energy(formula: str, option: str, given: Any, known: Collection[str]) -> str:
    """A box's lambda of `theta`'s arguments, with this dark energy and its `known` parameters."""
    names = [name for name in _user_model(option, given).parameters if name in known]
    if callable(given) and given not in _functions:
        _functions.append(given)
    source = _functions.index(given) if callable(given) else given
    head, _, body = formula.partition(":")
    arguments = dict.fromkeys([*head.removeprefix("lambda").replace(",", " ").split(), *names])
    values = "".join(f", {name}={name}" for name in names)
    own = f"import_module({__name__!r}).user_dark_energy({option!r}, {source!r}{values})"
    return f"lambda {', '.join(arguments)}:{body.removesuffix(')')}, {own})"
