"""Where the CMB tables hold, and what becomes of a run that leaves them.

The tables end where WMAP9, Planck and ACT each exclude a model by far, so a point beyond them has zero
likelihood. That is harmless only while the posterior keeps away from the edge, which `EdgeWatch` checks.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cosmogain.common.arrays import (
    Scalars,
    column,
    entries,
    every,
    row,
    some,
)
from cosmogain.common.errors import InputError
from cosmogain.theory.background import Background, Redshifts, acoustic
from cosmogain.theory.cmb.recombination import ANGLE, THETA, matter_at_equality
from cosmogain.theory.limits import require

BARYONS, EQUALITY, TILT = (0.0185, 0.0265), (0.105, 0.18), (0.8, 1.2)
TAU, CURVATURE, DARK_SHARE, _LOWEST_H = 0.3, 0.08, 0.08, 0.2
NNU, MNU = (2.0, 4.5), (0.0, 1.0)
_PLASMA = Redshifts(np.r_[400.0, 1100.0, np.geomspace(2000, 1e6, 12)])
_NEGLIGIBLE = 2e-4  # of the whole density: it changes Δᵀ C⁻¹ Δ by about 0.01
_NEAR = 0.85
_WINDOW, _PEAK, _SETTLED, _FEWEST, _TOLERATED = 500, 5.0, 2.0, 25, 0.05


class Reach(NamedTuple):
    """The quantity that is nearest to the tables' edge. `fraction` is 0 at their centre and 1 at the edge."""

    fraction: Scalars
    name: Any
    value: Scalars
    low: Scalars
    high: Scalars

    def points(self) -> list["Reach"]:
        """A batch's, one by one."""
        return list(map(Reach, *(field.tolist() for field in self)))

    def __str__(self) -> str:
        return (
            f"{self.name} = {self.value:.4g}, where Fast's CMB tables cover {self.low:.4g} to {self.high:.4g}"
        )


def reach(background: Background, params: Mapping[str, Scalars]) -> Reach:
    """How far out a point lies. Raises `InputError` for one that the tables lack but data may allow."""
    require("the CMB", "mnu", background.neutrinos.mnu, *MNU)
    require("the CMB", "nnu", background.neutrinos.nnu, *NNU)
    require("the CMB", "tau", params["tau"], 0.0, math.inf)
    found = _furthest(
        _reach("ombh2", background.ombh2, *BARYONS),
        _reach("ombh2 + omch2 (scaled to nnu = 3.044)", matter_at_equality(background), *EQUALITY),
        _reach("ns", params["ns"], *TILT),
        _reach("omk h²", background.omkh2, -CURVATURE, CURVATURE),
        Reach(_LOWEST_H / background.h, "H0", 100 * background.h, 100 * _LOWEST_H, 100.0),
        Reach(params["tau"] / TAU, "tau", params["tau"], 0.0, TAU),
        _reach("dark energy over matter at z = 1100", _dark_share(background), -DARK_SHARE, DARK_SHARE),
    )
    if not some(inside := found.fraction <= 1):
        return found
    if every(inside):
        angle = 100 * acoustic.cosmomc_theta(background)
    else:  # far outside, θ may not exist
        angle = np.full(inside.size, 100 * THETA)
        angle[inside] = 100 * acoustic.cosmomc_theta(background[np.flatnonzero(inside)])
    return _furthest(found, _reach("100 θ_MC", angle, 100 * THETA * (1 - ANGLE), 100 * THETA * (1 + ANGLE)))


def _furthest(first: Reach, *others: Reach) -> Reach:
    if not isinstance(first.fraction, np.ndarray):
        return max((first, *others))
    fields = list(zip(first, *others, strict=True))
    chosen = row(fields[0], first.fraction).argmax(axis=-1)
    return Reach(*(np.choose(chosen, field) for field in fields))


def _reach(name: str, value: Scalars, low: float, high: float) -> Reach:
    return Reach(abs(2 * value - low - high) / (high - low), name, value, low, high)


def _dark_share(background: Background) -> Scalars:
    """The tables know dark energy that gains on matter. Any that fades, like EDE, is refused."""
    if background.dark_energy.is_lambda:
        return 0.0
    matter = column(background.omcbh2) * _PLASMA.dilution[0]
    shares = background.dark_energy_density(_PLASMA) / matter
    sizes = np.abs(shares)
    excess = (sizes - 1.1 * sizes[..., :1]) * matter / background.hubble_squared(_PLASMA)
    if not excess.max() < _NEGLIGIBLE:
        worst = excess.argmax()
        raise InputError(
            f"Dark energy ({background.dark_energy}) is {sizes.item(worst):.2g} times the matter at "
            f"z = {_PLASMA.z[worst % _PLASMA.z.size]:.0f}, and less afterwards. Fast's CMB tables do not "
            "hold what that does. Use the theory `camb`."
        )
    return entries(shares)[1]


class EdgeWatch:
    """Stops a run whose posterior comes near the tables' edge.

    A sampler may cross the edge on its way to the peak. So points are judged in windows, once the best
    likelihood has stopped rising, and only those that are nearly as good as the best.
    """

    def __init__(self) -> None:
        self._window: list[tuple[float, Reach]] = []
        self._previous_best = -math.inf

    def record(self, log_like: float, where: Reach) -> None:
        """Note one point within the tables. Raises `InputError` once the posterior is near their edge."""
        self._window.append((log_like, where))
        if len(self._window) < _WINDOW:
            return
        window, self._window = self._window, []
        best, previous = max(window)[0], self._previous_best
        self._previous_best = best
        peak = [where for log_like, where in window if log_like > best - _PEAK]
        near = [where for where in peak if where.fraction > _NEAR]
        if abs(best - previous) < _SETTLED and len(peak) >= _FEWEST and len(near) > _TOLERATED * len(peak):
            raise InputError(
                f"The posterior reaches {max(near)}. Their edge would cut it. Add data or a prior that "
                "keeps it away from there, or use the theory `camb`."
            )
