"""What a run adds to flat ΛCDM, as far as `Fast` can follow it in the CMB."""

import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cosmogain.common.arrays import Array, Scalars, picked
from cosmogain.models.build import Block, is_constant, is_derived
from cosmogain.parameters import PARAMETERS
from cosmogain.posteriors.validity import is_known_code, is_standard

if TYPE_CHECKING:
    from cosmogain.theory.background.user_dark_energy import UserModel
    from cosmogain.theory.settings import Settings

BEYOND_LCDM = ("omk", "w", "wa", "mnu", "nnu")
FREE_MASS = {"num_massive_neutrinos": 3}
"""The theory's arguments in the model `mnu`: Planck and DESI share a free mass among three species."""
_OF_LCDM = ("H0", "theta_MC_100", "cosmomc_theta", "ombh2", "omch2", "logA", "As", "ns", "tau")
_OWN_DARK_ENERGY = ("w_of_a", "density_of_a")
_EXTRA_ARGS = (*BEYOND_LCDM, "num_massive_neutrinos", "theta_H0_range")
_BATCH = 1024
_STEP = 1e-4  # km/s/Mpc


@dataclass(frozen=True, eq=False)
class LateModel:
    """Curvature, neutrinos and dark energy, in cobaya's terms."""

    params: Block
    """The entries of `params` that describe them."""
    fast: Block
    """The options of `Fast`."""

    @classmethod
    def of(cls, params: Block, theory: Block) -> "LateModel | None":
        """From a run's two blocks. None for flat ΛCDM, and for a theory whose physics is its own secret."""
        if not all(is_known_code(*code) for code in theory.items()):
            return None
        given = {
            key: v for code in theory.values() for key, v in ((code or {}).get("extra_args") or {}).items()
        }
        extra = {key: given[key] for key in _EXTRA_ARGS if key in given}
        own = own_dark_energy(theory)
        chosen: dict[str, Any] = {}
        waiting = [*BEYOND_LCDM, *(user.parameters if (user := _user_model(own)) else ())]
        for name in waiting:
            if name not in (*chosen, *_OF_LCDM) and not is_derived(entry := params.get(name)):
                chosen[name] = _physics_only(entry)
                waiting += _arguments(entry)
        if not own and all(
            _is_standard(*item) for item in (chosen | extra).items() if item[0] in BEYOND_LCDM
        ):
            return None
        # The fluid fails where w crosses −1.
        defaults = {"theta_H0_range": PARAMETERS["H0"].default_range, "dark_energy_model": "ppf"}
        return cls(chosen, {**own, "extra_args": defaults | extra})

    @property
    def hubble_range(self) -> Sequence[float]:
        """The limits on H0 of a prior that is flat in θ."""
        return list(self.fast["extra_args"]["theta_H0_range"])

    @property
    def sampled(self) -> tuple[str, ...]:
        return tuple(
            name for name, entry in self.params.items() if isinstance(entry, Mapping) and "prior" in entry
        )

    def theta(self, values: Mapping[str, Scalars], *, within_range: bool = False) -> Scalars:
        """100 θ_MC at a theory's inputs, for one point or a batch.

        It is NaN without an expansion history, and if `within_range` also beyond `hubble_range`.
        """
        from cosmogain.theory.background.acoustic import cosmomc_theta

        low, high = self.hubble_range if within_range else (-math.inf, math.inf)
        given = {**values, **self._settings.fixed}
        inside = (low <= given["H0"]) & (given["H0"] <= high)
        if not isinstance(inside, np.ndarray):
            background = self._settings.background(given) if inside else None
            return math.nan if background is None else 100 * float(cosmomc_theta(background))
        theta, rows = np.full(inside.size, math.nan), np.flatnonzero(inside)
        kept, background = self._settings.backgrounds(picked(given, rows))
        if background is not None:
            theta[rows[kept]] = 100 * cosmomc_theta(background)
        return theta

    def hubble(self, values: Mapping[str, Scalars]) -> tuple[Array, Array]:
        """The rows of a batch for whose `theta_MC_100` there is an H0 within `hubble_range`, and those H0."""
        theta = np.asarray(values["theta_MC_100"]) / 100
        given, rows, found = {**values, **self._settings.fixed, "cosmomc_theta": theta}, [], []
        for part in np.array_split(np.arange(theta.size), -(-theta.size // _BATCH)):
            kept, background = self._settings.backgrounds(picked(given, part))
            if background is not None:
                rows.append(part[kept])
                found.append(100 * np.asarray(background.h))
        return np.concatenate(rows), np.concatenate(found)

    def theta_slope(self, values: Mapping[str, Scalars]) -> Scalars:
        """|∂(100 θ_MC) / ∂H0| there."""
        before, after = (self.theta({**values, "H0": values["H0"] + step}) for step in (0.0, _STEP))
        return abs(after - before) / _STEP

    @cached_property
    def _settings(self) -> "Settings":
        from cosmogain.theory.settings import Settings

        return Settings.from_extra_args(self.fast["extra_args"], _user_model(self.fast))

    def with_flat_priors(self, priors: Mapping[str, Any]) -> "LateModel":
        """The same, with each sampled parameter uniform over its scipy prior: to 5σ, if that has no ends."""
        flat = {}
        for name in self.sampled:
            ends = priors[name].support()
            low, high = ends if math.isfinite(sum(ends)) else priors[name].interval(1 - 6e-7)
            flat[name] = {**self.params[name], "prior": {"min": float(low), "max": float(high)}}
        return replace(self, params={**self.params, **flat})


def own_dark_energy(theory: Block) -> dict[str, Any]:
    """The option `w_of_a` or `density_of_a` of a `theory` block, if it has one."""
    codes = (code or {} for name, code in theory.items() if is_known_code(name, code))
    return {key: code[key] for code in codes for key in _OWN_DARK_ENERGY if code.get(key) is not None}


def unless_given(options: Block, given: Collection[str]) -> Block:
    """A theory's options, without a user's dark energy if it needs parameters and none is `given`."""
    user = _user_model(own := {key: options[key] for key in _OWN_DARK_ENERGY if options.get(key) is not None})
    if user is None or {*user.required} <= {*_OF_LCDM} or ({*user.parameters} - {*_OF_LCDM}) & {*given}:
        return options
    return {key: value for key, value in options.items() if key not in own}


def _user_model(options: Block) -> "UserModel | None":
    for key in options.keys() & _OWN_DARK_ENERGY:
        from cosmogain.theory.background.user_dark_energy import UserModel

        return UserModel(key, options[key])
    return None


def _physics_only(entry: Any) -> Any:
    """Labels and starting points change no posterior, and must not make it be computed again."""
    if is_constant(entry):
        return _value(entry)
    if not isinstance(entry, Mapping):
        return entry
    return {key: entry[key] for key in ("prior", "value", "drop") if key in entry}


def _value(entry: Any) -> Any:
    return entry.get("value") if isinstance(entry, Mapping) else entry


def _is_standard(name: str, entry: Any) -> bool:
    return is_constant(entry) and is_standard(name, float(_value(entry)))


def _arguments(entry: Any) -> list[str]:
    """The parameters of which this one is a function."""
    from cobaya.tools import get_external_function

    formula = _value(entry)
    is_function = isinstance(formula, str) or callable(formula)
    return inspect.getfullargspec(get_external_function(formula)).args if is_function else []
