"""Corrections that turn Eisenstein & Hu times the growth factor into CAMB's linear spectrum.

scripts/tables/late_times.py fits the coefficients of the terms that are defined here. A fit is a sum over
terms in the parameters, times terms in time, times a few functions of k r_drag.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    clip,
    column,
    entries,
    functions,
    matmul,
    row,
    some,
    vecmat,
)
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.data import load_table
from cosmogain.theory.background import Background, Neutrinos, Redshifts
from cosmogain.theory.background.neutrinos import STANDARD_NNU

TRANSFER_K_MAX = 15  # 1/Mpc
_LN_K_MAX = math.log(TRANSFER_K_MAX)
COLD_OFFSET = 0.02
OTHER_NNU = (2.0, 4.5)
_LOW, _STANDARD, _HIGH = (
    1 / Neutrinos(nnu=nnu).early_radiation for nnu in sorted([STANDARD_NNU, *OTHER_NNU])
)
# Below this ω_m and above this f_ν, the polynomials of `light_terms` would run away.
_LEAST_MATTER, _MOST_NEUTRINOS = 0.015, 0.35


@cache
def transfer_axes(baryons: int, cold: int) -> tuple[Chebyshev, Chebyshev]:
    """So many nodes in ln ω_b, and in ln(ω_c + `COLD_OFFSET`)."""
    low, high = math.log(0.001 + COLD_OFFSET), math.log(0.99 + COLD_OFFSET)
    return Chebyshev(math.log(0.005), math.log(0.1), baryons), Chebyshev(low, high, cold)


def interpolated(table: Array, background: Background) -> Array:
    """A table whose first axes are `transfer_axes`, at this ω_b and ω_c. Its other axes are flattened."""
    baryons, cold = transfer_axes(*table.shape[:2])
    log = functions(background.h).log
    by_cold = baryons.weights(log(background.ombh2)).dot(table.reshape(baryons.count, -1))
    values: Array = vecmat(
        cold.weights(log(background.omch2 + COLD_OFFSET)),
        by_cold.reshape(*by_cold.shape[:-1], cold.count, -1),
    )
    return values


def transfer_ratio(background: Background) -> Array:
    """CAMB's transfer function over the smooth one, for massless neutrinos and Λ.

    It is not held as a logarithm because it changes sign where baryons dominate. In N_eff it is a parabola
    in the photons' share of the radiation, through the standard value and `OTHER_NNU`.
    """
    ratio = interpolated(load_table("transfer")["ratio"], background)
    if some(background.neutrinos.nnu != STANDARD_NNU):
        t = 1 / background.neutrinos.early_radiation
        weights = [
            (t - _STANDARD) * (t - b) / ((a - _STANDARD) * (a - b)) for a, b in ((_LOW, _HIGH), (_HIGH, _LOW))
        ]
        change = interpolated(load_table("nnu")["change"], background).reshape(*ratio.shape[:-1], 2, -1)
        ratio += vecmat(np.array(weights).T, change)
    return ratio


def gas_pressure(background: Background, ln_k: Array) -> Array:
    """The change in ln P as gas fails to cluster near its Jeans scale, beyond the end of `transfer_ratio`."""
    table, shift = load_table("pressure"), column(0.5 * functions(background.h).log(background.omcbh2))
    # `ln_k` starts below that end, so its first value is the one there.
    lags = np.interp(np.maximum(ln_k, _LN_K_MAX) - shift, table["ln_k_over_root_matter"], table["lag"])
    change: Array = (lags - lags[..., :1]) * column(-2 * background.ombh2 / background.omcbh2)
    return change


def _exponents(amplitude: tuple[int, int, int, int], in_mass: int, in_matter: int) -> list[tuple[int, ...]]:
    """Rows of `LIGHT_EXPONENTS`: an amplitude times a polynomial in the mass and the density of matter."""
    degree = max(in_mass, in_matter)
    return [(*amplitude, i, j) for i in range(in_mass + 1) for j in range(in_matter + 1) if i + j <= degree]


# Powers of the variables in `light_terms`.
LIGHT_EXPONENTS = np.array(
    [
        *_exponents((1, 0, 0, 0), 6, 4),
        *_exponents((2, 0, 0, 0), 3, 2),
        *_exponents((3, 0, 0, 0), 1, 1),
        *_exponents((1, 0, 1, 0), 3, 2),
        *_exponents((1, 0, 2, 0), 1, 1),
        *_exponents((1, 0, 0, 1), 3, 2),
        *_exponents((0, 1, 0, 0), 0, 3),
        *_exponents((0, 1, 1, 0), 0, 2),
        *_exponents((0, 1, 0, 1), 0, 1),
    ],
    dtype=float,
)


def light_terms(background: Background) -> Array:
    """Terms in the parameters, for the clustering of neutrinos and radiation.

    They are products of powers of f_ν, a_eq, the baryon fraction, N_eff, √m of one species and ln ω_m.
    """
    b, neutrinos = background, background.neutrinos
    variables = (
        clip(b.omnuh2 / b.ommh2, 0.0, _MOST_NEUTRINOS) + 1e-30,
        neutrinos.early_radiation / b.omcbh2,
        clip(b.ombh2 / b.omcbh2, 0.0, 0.5),
        neutrinos.nnu,
        (neutrinos.mnu / (neutrinos.massive or 1)) ** 0.5 + 1e-10,
        functions(b.h).log(clip(b.omcbh2, _LEAST_MATTER, math.inf) / 0.01),
    )
    terms: Array = np.exp(np.log(row(variables, b.h)).dot(LIGHT_EXPONENTS.T))
    return terms


@lru_cache(maxsize=256)
def _fixed_time_terms(at: Redshifts) -> Array:
    """A cubic in ln a, then z, and room for the term that depends on the expansion."""
    return np.column_stack([np.vander(at.ln_a, 4, increasing=True), at.z, np.zeros(at.z.size)])


def time_terms(at: Redshifts, growth: Array) -> Array:
    """Terms [z, term] in time. The last, ln(D / a), stands for the late expansion."""
    terms = np.empty((*growth.shape, 6))
    terms[:] = _fixed_time_terms(at)
    terms[..., 5] = np.log(growth / at.a)
    return terms


_MOST_EARLY = 8.0  # where the fit ends. So much dark energy leaves almost no structure.
_EARLY = Redshifts(np.array([3e4, 3400.0, 1000.0, 100.0]))


def early_dark_energy(background: Background) -> Sequence[Scalars]:
    """ρ_de / ρ_m before equality, at it, at recombination and at z = 100."""
    shares: Sequence[Scalars] = entries(
        background.dark_energy_density(_EARLY) / (column(background.omcbh2) * _EARLY.dilution[0])
    )
    return shares


def early_terms(background: Background, shares: Sequence[Scalars]) -> Array:
    """Terms in the parameters, for what `early_dark_energy` does to the transfer function."""
    maths = functions(background.h)
    equality, drag, late = (maths.log1p(clip(share, -0.3, _MOST_EARLY)) for share in shares[1:])
    matter = maths.log(clip(background.omcbh2, 0.06, 0.35) / 0.14)
    baryons = clip(background.ombh2 / background.omcbh2, 0.05, 0.35)
    in_amount = [x * y for x in (drag, drag - equality) for y in (1, drag, drag**2)]
    rest = [x * y for x in (late - drag, drag * matter**2) for y in (1, drag)]
    return np.array([*(x * y for x in in_amount for y in (1, matter, baryons)), *rest]).T


def fitted(name: str, in_parameters: Array, in_time: Array) -> tuple[Array, Array]:
    """The fit of this name, as amplitudes [z, shape] and shapes [shape, k]. Their product is the change."""
    table = load_table(name)
    shapes = table["shapes"]
    coefficients = in_parameters.dot(table["coefficients"]).reshape(*in_time.shape[:-2], -1, len(shapes))
    return matmul(in_time[..., : coefficients.shape[-2]], coefficients), shapes
