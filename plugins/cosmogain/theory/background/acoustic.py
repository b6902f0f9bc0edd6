"""The sound horizon: r_drag as CAMB computes it, and CosmoMC's θ_MC."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.common.errors import InputError
from cosmogain.data import load_table
from cosmogain.theory.background.expansion import (
    HUBBLE_DISTANCE,
    PHOTONS,
    Background,
    DistanceQuadrature,
    Epochs,
)
from cosmogain.theory.limits import require_acoustic_range

# Integrals that end near recombination are tabulated on these scale factors and interpolated.
_FIRST_END, _END_STEP = 1 / 1450, (1 / 850 - 1 / 1450) / 95
_ENDS = _FIRST_END + _END_STEP * np.arange(96)
_BASIS = Chebyshev(0.0, math.sqrt(_ENDS[-1]), 16)  # in √a
_PLASMA = Epochs(_BASIS.nodes**2)
_TO_HORIZON = 2 * HUBBLE_DISTANCE / math.sqrt(3) * _BASIS.integration(np.sqrt(_ENDS)) / _BASIS.nodes**3
_TO_RECOMBINATION = DistanceQuadrature(1 / _ENDS - 1)

DRAG_DEGREE = 4
_SLOWEST, _FASTEST = -1.5, 5.2  # the range of the second of `drag_variables`


def _sound_horizon(hubble_squared: Array, baryon_loading: float, a: float) -> float:
    """∫ c_s da / a²H in Mpc, with c_s² = c² / 3(1 + R) and R = `baryon_loading` · a."""
    integrand = (hubble_squared * (1 + baryon_loading * _PLASMA.a)) ** -0.5
    return _at(a, _TO_HORIZON, integrand)


def _at(a: float, quadratures: Array, integrand: Array) -> float:
    """The integral that ends at `a`, from those that end on either side of it."""
    row, fraction = divmod((a - _FIRST_END) / _END_STEP, 1.0)
    before, after = quadratures[int(row) : int(row) + 2].dot(integrand).tolist()
    return float(before + fraction * (after - before))


def drag_variables(background: Background, hubble_squared: Array | None = None) -> tuple[float, float]:
    """What recombination depends on: the baryon density, and the expansion rate at z ≈ 1040."""
    if hubble_squared is None:
        hubble_squared = background.hubble_squared(_PLASMA)
    return math.log(background.ombh2 / 0.022), math.log(hubble_squared[-4] / 2e8)


@cache
def _drag_fit() -> list[list[float]]:
    """Coefficients of ln(1 + z_drag), highest powers first."""
    coefficients: list[list[float]] = load_table("drag")["coefficients"][::-1, ::-1].tolist()
    return coefficients


def drag_epoch(background: Background) -> tuple[float, float]:
    """z_drag from a fit to CAMB's recombination, and the sound horizon there in Mpc."""
    require_acoustic_range(background)
    hubble_squared = background.hubble_squared(_PLASMA)
    x, y = drag_variables(background, hubble_squared)
    if not _SLOWEST < y < _FASTEST:
        raise InputError(
            f"Dark energy (w = {background.w:.3g}, wa = {background.wa:.3g}) or neutrino mass changes the "
            "expansion at recombination by more than r_drag is calibrated for. Narrow the prior, or use the "
            "theory `camb`."
        )
    depth = 0.0
    for c4, c3, c2, c1, c0 in _drag_fit():
        depth = depth * x + (((c4 * y + c3) * y + c2) * y + c1) * y + c0
    loading = 0.75 * background.ombh2 / PHOTONS
    return math.expm1(depth), _sound_horizon(hubble_squared, loading, math.exp(-depth))


def _last_scattering(background: Background) -> tuple[float, float]:
    """The sound horizon and the radial distance at the z* of Hu & Sugiyama (1996, Eq. E-1)."""
    require_acoustic_range(background)
    baryons = background.ombh2
    g1 = 0.0783 * baryons**-0.238 / (1 + 39.5 * baryons**0.763)
    g2 = 0.560 / (1 + 21.1 * baryons**1.81)
    a = 1 / (1 + 1048 * (1 + 0.00124 * baryons**-0.738) * (1 + g1 * background.ommh2**g2))
    # θ_MC is defined with this rounded baryon loading.
    horizon = _sound_horizon(background.hubble_squared(_PLASMA), 3e4 * baryons, a)
    integrand = background.hubble_squared(_TO_RECOMBINATION.epochs) ** -0.5
    return horizon, _at(a, _TO_RECOMBINATION.to_comoving, integrand)


def cosmomc_theta(background: Background) -> float:
    horizon, comoving = _last_scattering(background)
    return horizon / float(background.transverse(np.array(comoving)))


def solve_for_theta(
    with_h: Callable[[float], Background], theta: float, h_range: tuple[float, float]
) -> Background | None:
    """The history with this θ_MC, or None if no h in the range gives it."""

    @cache
    def excess_distance(ln_h: float) -> float:
        background = with_h(math.exp(ln_h))
        # Raising h in a closed model ends at the antipode or in a bounce: both count as no distance.
        # Lowering h can end where negative dark energy halts the expansion, and the distance is endless.
        impossible = 1.0 if background.omdeh2 < 0 else -1.0
        if not background.has_big_bang():
            return impossible
        horizon, comoving = _last_scattering(background)
        if background.curvature * comoving**2 > math.pi**2:
            return impossible
        return theta * float(background.transverse(np.array(comoving))) / horizon - 1

    low, high = map(math.log, h_range)
    if excess_distance(low) * excess_distance(high) > 0:
        return None
    ln_h = brentq(excess_distance, low, high, xtol=1e-7)
    return with_h(math.exp(ln_h)) if abs(excess_distance(ln_h)) < 1e-4 else None
