"""The sound horizon: r_drag and θ* as CAMB computes them, and CosmoMC's θ_MC."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from cosmogain.common.arrays import Array, Scalars, column, entries, every, functions, some, where
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.common.errors import InputError
from cosmogain.data import load_table
from cosmogain.theory.background.expansion import INVERSE_ROOT, Background
from cosmogain.theory.background.neutrinos import PHOTONS, STANDARD_NNU
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE, Redshifts, distance_quadrature
from cosmogain.theory.limits import require_acoustic_range

# An integral that ends near recombination is a polynomial in the √a of its end, through these values.
# It is taken about their middle, where its terms do not cancel.
_ENDS = Chebyshev(1450**-0.5, 850**-0.5, 5).nodes
_MIDDLE = float(_ENDS.mean())
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_ENDS - _MIDDLE)).T
_BASIS = Chebyshev(0.0, 850**-0.5, 16)  # in √a
_PLASMA = Redshifts(_BASIS.nodes**-2 - 1)
_TO_HORIZON = (2 * HUBBLE_DISTANCE / 3**0.5 * _BASIS.integration(_ENDS) / _BASIS.nodes**3).T @ _TO_POLYNOMIAL

RECOMBINATION_TERMS = 36
_SLOWEST, _FASTEST = 4.4e7, 3.7e10  # the range of H² at z ≈ 1040 that the fits have seen


class LastScattering(NamedTuple):
    """Where the optical depth without reionisation is 1: z*, r_s and D_M there, and θ* = r_s / D_M."""

    z: Scalars
    sound_horizon: Scalars
    distance: Scalars
    theta: Scalars


def _polynomial(coefficients: Sequence[Scalars], a: Scalars) -> Scalars:
    """A quartic in √a − `_MIDDLE`, highest power first."""
    x = a**0.5 - _MIDDLE
    c4, c3, c2, c1, c0 = coefficients
    return (((c4 * x + c3) * x + c2) * x + c1) * x + c0


def _sound_horizon(hubble_squared: Array, baryon_loading: Scalars, a: Scalars) -> Scalars:
    """∫ c_s da / a²H up to `a`, with c_s² = c² / 3(1 + R) and R = `baryon_loading` · a."""
    integrand = (hubble_squared * (_PLASMA.a + column(1 / baryon_loading))) ** INVERSE_ROOT
    return _polynomial(entries(integrand.dot(_TO_HORIZON)), a) / baryon_loading**0.5


@cache
def _to_recombination(refinement: int) -> tuple[Redshifts, Array]:
    """The quadrature that gives the distance as a polynomial in √a."""
    nodes, weights = distance_quadrature(Redshifts(_ENDS**-2 - 1), refinement)
    return nodes, weights @ _TO_POLYNOMIAL


def _distance(background: Background, a: Scalars) -> Scalars:
    """The radial comoving distance to a scale factor near recombination."""
    nodes, weights = _to_recombination(background.dark_energy.refinement)
    return _polynomial(entries((background.hubble_squared(nodes) ** INVERSE_ROOT).dot(weights)), a)


def ln_epoch(background: Background, coefficients: Sequence[Scalars], plasma: Array | None = None) -> Scalars:
    """ln(1 + z) of an event of recombination, as a polynomial that is fitted to CAMB.

    Its variables are the baryon density x, the expansion rate y at z ≈ 1040, the slope s of that rate, and
    N_eff, which sets the helium abundance. `plasma` is H² on the nodes, if that is at hand.
    """
    require_acoustic_range(background)
    log = functions(background.h).log
    nodes = entries(background.hubble_squared(_PLASMA) if plasma is None else plasma)
    earlier, then = nodes[-6], nodes[-4]
    if not every((then > _SLOWEST) & (then < _FASTEST) & (earlier > 0)):
        raise InputError(
            f"Dark energy ({background.dark_energy}) or neutrino mass changes the expansion at recombination "
            "by more than r_drag is calibrated for. Narrow the prior, or use the theory `camb`."
        )
    x, y, s = log(background.ombh2 / 0.022), log(then / 2e8), then / earlier - 0.3
    n, total = background.neutrinos.nnu - STANDARD_NNU, 0.0
    rows, (n0, nx, ny, nn, nxx, nxy), (s0, sx, sy, ss, sxx) = coefficients
    for c4, c3, c2, c1, c0 in rows:
        total = total * x + (((c4 * y + c3) * y + c2) * y + c1) * y + c0
    total = total + n * (n0 + x * (nx + nxx * x + nxy * y) + ny * y + nn * n)
    return total + s * (s0 + x * (sx + sxx * x) + sy * y + ss * s)


def grouped(coefficients: Array) -> list[Any]:
    """`RECOMBINATION_TERMS` coefficients, in the rows that `ln_epoch` takes."""
    listed = list(entries(coefficients.T))
    return [[listed[start : start + 5] for start in range(0, 25, 5)], listed[25:31], listed[31:]]


@cache
def _fit(event: str) -> list[Any]:
    """The stored coefficients for `zdrag` or `zstar`."""
    return grouped(load_table("recombination")[event])


def _event(background: Background, event: str) -> tuple[Scalars, Scalars]:
    """The redshift of an event of recombination, and the sound horizon there."""
    plasma = background.hubble_squared(_PLASMA)
    a = math.e ** -ln_epoch(background, _fit(event), plasma)
    return 1 / a - 1, _sound_horizon(plasma, 0.75 / PHOTONS * background.ombh2, a)


def drag_epoch(background: Background) -> tuple[Scalars, Scalars]:
    """z_drag, from a fit to CAMB's recombination, and the sound horizon r_drag there."""
    return _event(background, "zdrag")


def last_scattering(background: Background) -> LastScattering:
    """CAMB's `zstar`, `rstar`, `DAstar` (in Mpc) and `thetastar` / 100. z* is a fit to its recombination."""
    z, horizon = _event(background, "zstar")
    distance = background.transverse(_distance(background, 1 / (1 + z)))
    return LastScattering(z, horizon, distance, horizon / distance)


def _hu_sugiyama(background: Background) -> tuple[Scalars, Scalars]:
    """The sound horizon and the radial distance at the z* of Hu & Sugiyama (1996, Eq. E-1)."""
    require_acoustic_range(background)
    baryons = background.ombh2
    g1 = 0.0783 * baryons**-0.238 / (1 + 39.5 * baryons**0.763)
    g2 = 0.560 / (1 + 21.1 * baryons**1.81)
    a = 1 / (1 + 1048 * (1 + 0.00124 * baryons**-0.738) * (1 + g1 * background.ommh2**g2))
    # θ_MC is defined with this rounded baryon loading.
    return _sound_horizon(background.hubble_squared(_PLASMA), 3e4 * baryons, a), _distance(background, a)


def cosmomc_theta(background: Background) -> Scalars:
    """CosmoMC's θ_MC: the angle of the sound horizon at an approximate redshift of last scattering."""
    if background.theta_mc is None:
        horizon, comoving = _hu_sugiyama(background)
        background.theta_mc = horizon / background.transverse(comoving)
    return background.theta_mc


def _excess_distance(background: Background, theta: Scalars) -> Scalars:
    """By what fraction the distance to last scattering exceeds that which gives this θ_MC."""
    # Raising h in a closed model ends at the antipode or in a bounce: both count as no distance.
    # Lowering h can end where negative dark energy halts the expansion, and the distance is endless.
    impossible = 2.0 * (background.omdeh2 < 0) - 1
    if not some(possible := background.has_big_bang()):
        return impossible
    horizon, comoving = _hu_sugiyama(background)
    possible = possible & (background.curvature * comoving**2 <= math.pi**2)
    return where(possible, theta * background.transverse(comoving) / horizon - 1, impossible)


def h_by_secant(
    with_h: Callable[[Scalars], Background], theta: Scalars, h_range: tuple[float, float]
) -> Scalars:
    """The h at which `with_h(h)` has this θ_MC, or NaN where the secant method does not find it in `h_range`.

    The excess distance is nearly linear in ln h, so from a usual h it mostly needs four steps. Each point
    of a batch takes the steps that it would take alone.
    """
    (low, high), exp = map(math.log, h_range), functions(theta).exp
    ln_h, root, slope = math.log(0.68) + 0 * theta, math.nan * theta, -0.2
    if not (going := low < math.log(0.68) < high):
        return root
    excess = _excess_distance(with_h(exp(ln_h)), theta)
    for _ in range(8):
        going = going & (slope < 0) & (abs(excess) < 1)
        step = -excess / where(going, slope, -1.0)
        root = where(going & (abs(step) < 1e-6), ln_h + step, root)
        if not some(going := going & (abs(step) >= 1e-6) & (low < ln_h + step) & (ln_h + step < high)):
            break
        ln_h, before = ln_h + where(going, step, 0.0), excess
        excess = _excess_distance(with_h(exp(ln_h)), theta)
        slope = (excess - before) / step
    return exp(root)


def solve_for_theta(
    with_h: Callable[[float], Background], theta: float, h_range: tuple[float, float]
) -> Background | None:
    """The history `with_h(h)` whose θ_MC is `theta`, or None if no h in `h_range` gives it."""
    if not math.isnan(h := h_by_secant(with_h, theta, h_range)):
        return with_h(h)
    excess = cache(lambda ln_h: float(_excess_distance(with_h(math.exp(ln_h)), theta)))
    low, high = map(math.log, h_range)
    if excess(low) * excess(high) > 0:
        return None
    ln_h = brentq(excess, low, high, xtol=1e-7)
    return with_h(math.exp(ln_h)) if abs(excess(ln_h)) < 1e-4 else None
