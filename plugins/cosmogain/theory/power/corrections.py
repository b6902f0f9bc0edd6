"""Corrections that turn Eisenstein & Hu times the growth factor into CAMB's linear spectrum.

scripts/tables/late_times.py fits the coefficients of the terms that are defined here.
"""

import math
from functools import cache
from itertools import product

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.data import load_table
from cosmogain.theory.background import Redshifts
from cosmogain.theory.background.expansion import Background
from cosmogain.theory.limits import SOFT
from cosmogain.theory.power.wavenumbers import LN_X

TRANSFER_K_MAX = 15  # 1/Mpc
COLD_OFFSET = 0.02
DENSE = 1.5  # above this Ω_m dark energy is negative and large, and has its own fit
SPARSE = 0.085  # below this Ω_m it has another
BARYON_AXIS = Chebyshev(math.log(0.005), math.log(0.1), 12)  # ln ω_b
COLD_AXIS = Chebyshev(math.log(0.001 + COLD_OFFSET), math.log(0.99 + COLD_OFFSET), 16)  # ln(ω_c + offset)
LN_HORIZON_PHASE = np.linspace(math.log(0.1), math.log(5000), 96)  # ln kτ
# Below this ω_m the polynomials of `light_terms` run away, while the effect just grows as 1 / ω_m.
_LEAST_MATTER = 0.022
_MOST_EARLY_DARK_ENERGY = 0.13  # relative to matter at equality: the most that the fit has seen


def transfer_ratio(ombh2: float, omch2: float) -> Array:
    """CAMB's transfer function over the smooth one, for massless neutrinos and Λ.

    It is not held as a logarithm because it changes sign where baryons dominate.
    """
    table = load_table("transfer")["ratio"]
    by_cold = BARYON_AXIS.weights(math.log(ombh2)).dot(table).reshape(COLD_AXIS.count, -1)
    ratio: Array = COLD_AXIS.weights(math.log(omch2 + COLD_OFFSET)).dot(by_cold)
    return ratio


def gas_pressure(background: Background, ln_k: Array) -> Array:
    """The change in ln P as gas fails to cluster near its Jeans scale, beyond the end of `transfer_ratio`."""
    table, shift = load_table("pressure"), 0.5 * math.log(background.omcbh2)
    jeans = np.maximum(ln_k, math.log(TRANSFER_K_MAX)) - shift
    lag = np.interp(jeans, table["ln_k_over_root_matter"], table["lag"])
    change: Array = (lag - lag[0]) * (-2 * background.ombh2 / background.omcbh2)
    return change


def light_terms(background: Background, at: Redshifts) -> tuple[Array, Array]:
    """Terms in the parameters and terms in time, for the clustering of neutrinos and radiation."""
    # The fit has seen neither less matter nor more baryons than this, and a polynomial must not stray.
    matter = max(background.omcbh2, _LEAST_MATTER)
    mass, ln_matter = background.neutrinos.mnu / 0.06, math.log(matter / 0.14)
    fraction, equality = mass * 6.45e-4 / matter, background.neutrinos.early_radiation / matter
    baryons = min(background.ombh2 / background.omcbh2, 0.5)
    amplitudes = [fraction, fraction * mass, fraction * mass**2, fraction * baryons, fraction**2]
    amplitudes += [equality, equality * baryons]
    trends = [matter / background.omcbh2 * trend for trend in (1, ln_matter, ln_matter**2)]
    in_parameters = np.array([x * y for x in amplitudes for y in trends], dtype=float)

    dilution = np.log(background.hubble_squared(at) / (background.omcbh2 * at.dilution[0]))
    return in_parameters, np.column_stack([np.vander(-at.ln_a, 3), at.z, dilution])


def light(background: Background, at: Redshifts) -> Array:
    """The change in ln P[z, k] from neutrinos and radiation."""
    in_parameters, in_time = light_terms(background, at)
    change: Array = in_time.dot(in_parameters.dot(load_table("light")["coefficients"]).reshape(-1, LN_X.size))
    return change


@cache
def _exponents(variables: int, degree: int) -> Array:
    return np.array([p for p in product(range(degree + 1), repeat=variables) if sum(p) <= degree]).T


def _monomials(variables: list[Array], degree: int) -> Array:
    """Every product of the variables up to a total degree, one to a row."""
    powers = np.ones((degree + 1, len(variables), variables[0].size))
    powers[1:] = variables
    np.cumprod(powers, axis=0, out=powers)
    exponents = _exponents(len(variables), degree)
    terms: Array = powers[exponents, np.arange(len(variables))[:, None]].prod(axis=0)
    return terms


def dark_energy_terms(background: Background, at: Redshifts) -> Array:
    """Terms [z, term] for the clustering of dark energy.

    After equality the solution is self-similar: it depends on kτ and on the make-up of the universe then.
    """
    a, w, wa = at.a, background.dark_energy.tangent.w, background.dark_energy.tangent.wa
    matter, total = background.omcbh2 / a**3, background.hubble_squared(at)
    amount = np.arcsinh(background.dark_energy_density(at) / matter)
    w_then = w + wa * (1 - a)
    state = [np.tanh(np.log(total / matter) / 3), np.tanh(background.omkh2 / (a * a * total))]
    state.append(np.tanh((w_then + 1) / 2))
    if wa:
        shared = _monomials([*state, wa * a / 3], 5)
        terms = [shared * (amount * (1 + w_then)), shared * (amount * wa * a)]
    else:
        terms = [_monomials(state, 8) * (amount * (1 + w))]
    # Dark energy that is already there at equality also alters the transfer function.
    equality = background.neutrinos.early_radiation / background.omcbh2
    early = background.omdeh2 / background.omcbh2 * equality ** (-3 * (w + wa)) * math.exp(-3 * wa)
    early = min(early, _MOST_EARLY_DARK_ENERGY)
    terms.append(early * np.stack([np.ones_like(a), np.log(a / equality / 1000)]))
    return np.concatenate(terms).T


def dark_energy(background: Background, at: Redshifts, horizon: Array, ln_k: Array) -> Array:
    """The change in ln P[z, k] from dark energy that is not Λ: a fluid, or PPF where wa ≠ 0."""
    model = background.dark_energy.tangent
    name = "ppf" if model.wa else "fluid"
    omegam = background.ommh2 / background.h**2
    if model.wa and model.w > SOFT:
        name += "_soft"
    elif not SPARSE <= omegam <= DENSE:
        name += "_dense" if omegam > DENSE else "_sparse"
    coefficients = load_table("dark_energy")[name]
    on_nodes = dark_energy_terms(background, at).dot(coefficients)
    count, step = LN_HORIZON_PHASE.size, LN_HORIZON_PHASE[1] - LN_HORIZON_PHASE[0]
    position = np.clip((np.log(horizon)[:, None] + (ln_k - LN_HORIZON_PHASE[0])) / step, 0, count - 1)
    position += count * np.arange(horizon.size)[:, None]
    return np.asarray(np.interp(position, np.arange(on_nodes.size), on_nodes.ravel()))
