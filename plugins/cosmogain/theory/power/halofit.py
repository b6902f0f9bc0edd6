"""Halofit as revised by Takahashi et al. (2012, ApJ 761, 152), with CAMB's terms for massive neutrinos.

Equation numbers are those of their appendix.
"""

import math
from typing import Any

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    block,
    clip,
    functions,
    some,
    where,
)
from cosmogain.theory.background import Redshifts
from cosmogain.theory.power.linear import LinearSpectrum
from cosmogain.theory.power.wavenumbers import WEIGHTS, X

# Gaussian filters, with radii in units of r_drag, so that σ²(R) at every radius is one matrix product.
_STEP = 0.2
_LN_RADII = np.arange(math.log(1.5e-5), math.log(3.0), _STEP)
_FILTERS = WEIGHTS[:, None] * np.exp(-np.minimum(np.square(X[:, None] * np.exp(_LN_RADII)), 200))
_STENCIL = np.arange(4)
_TO_CUBIC = np.linalg.inv(np.vander(_STENCIL - 1, increasing=True)).T
_COUNT_INNER = np.pad(np.ones(_LN_RADII.size - 4, dtype=int), 2)
_LN_SECOND_RADIUS = float(_LN_RADII[1])

# As in CAMB, a spectrum stays linear if σ < 1 at 0.01 Mpc/h, and below k = 0.005 h/Mpc.
_SMALLEST_RADIUS, _LOWEST_WAVENUMBER = 0.01, 0.005
_LN_10, _TO_CURVATURE = math.log(10), -2 / _STEP**2


def _nonlinear_scale(
    first: Scalars, c0: Scalars, c1: Scalars, c2: Scalars, c3: Scalars
) -> tuple[Scalars, ...]:
    """ln(R / r_drag) at which σ(R) = 1, and the effective index n and curvature C there (Eqs. A4, A5).

    The cubic is ln σ², through the four radii from `first` on.
    """
    # ln σ² is so nearly straight that one refinement of the chord's root is enough.
    t = -c0 / (c1 + c2 + c3)
    t = clip(-c0 / (c1 + t * (c2 + t * c3)), -1.0, 2.0)
    bend = c2 + 3.0 * t * c3
    return (
        _LN_SECOND_RADIUS + _STEP * (first + t),
        -3.0 - (c1 + t * (c2 + bend)) / _STEP,
        bend * _TO_CURVATURE,
    )


def _coefficients(
    ln_radius: Scalars,
    n: Scalars,
    c: Scalars,
    omega_m: Scalars,
    omega_de: Scalars,
    w: Scalars,
    neutrinos: Scalars,
) -> tuple[Scalars, ...]:
    """Eqs. A6 to A14."""
    pressure, maths = omega_de * (1.0 + w), functions(n)
    log_a = 1.5222 + n * (2.8553 + n * (2.3706 + n * (0.9903 + 0.2250 * n))) - 0.6038 * c + 0.1749 * pressure
    log_b = -0.5642 + n * (0.5864 + 0.5716 * n) - 1.5474 * c + 0.2279 * pressure
    log_c = 0.3698 + n * (2.0404 + 0.8161 * n) + 0.5869 * c
    steep = 3.0 - (0.1971 - 0.0843 * n + 0.8460 * c)
    alpha = abs(6.0835 + n * (1.3373 - 0.1959 * n) - 5.5274 * c)
    beta = 2.0379 + n * (-0.7354 + n * (0.3157 + n * (1.2490 + 0.3980 * n))) - 0.1682 * c
    beta += neutrinos * (1.081 + 0.395 * n * n)
    nu = 10.0 ** (5.2105 + 3.6902 * n)

    # CAMB interpolates to the fits with no dark energy (Smith et al. 2003, Eq. C17), except near Ω_m = 1.
    near = abs(1.0 - omega_m) <= 0.01
    flat = (omega_de + near) / (1.0 - omega_m + near)
    base, curved = omega_m ** (1.0 - near), 1.0 - flat
    f1 = base**-0.0307 * flat + base**-0.0732 * curved
    f2 = base**-0.0585 * flat + base**-0.1423 * curved
    f3 = base**0.0743 * flat + base**0.0725 * curved

    # Every power of y = kR in Eqs. A2 and A3 is exp(slope · ln k + intercept).
    rise = 3.0 * f1, _LN_10 * log_a + 3.0 * f1 * ln_radius + maths.log1p(0.977 * neutrinos)
    knee = f2, _LN_10 * log_b + f2 * ln_radius
    fall = steep, steep * (_LN_10 * log_c + maths.log(f3) + ln_radius)
    return (*rise, *knee, *fall, maths.exp(ln_radius), nu, alpha, beta)


def _table(spectrum: LinearSpectrum, at: Redshifts, linear: Array) -> Array:
    """`_coefficients` as [point and redshift, coefficient]."""
    b, log = spectrum.background, functions(spectrum.rdrag).log
    variance = linear.reshape(-1, X.size).dot(_FILTERS)
    firsts = (variance > 1.0).dot(_COUNT_INNER)
    starts = firsts + np.arange(0, variance.size, _LN_RADII.size)
    cubics = np.log(variance.take(starts[:, None] + _STENCIL)).dot(_TO_CUBIC)
    neutrinos, ln_rdrag, ln_smallest = b.omnuh2 / b.ommh2, log(spectrum.rdrag), log(_SMALLEST_RADIUS / b.h)
    tangent = b.dark_energy.tangent

    def at_redshift(a: Scalars, dark_energy: Scalars, first: Scalars, cubic: Any) -> tuple[Scalars, ...]:
        ln_radius, n, curvature = _nonlinear_scale(first, *cubic)
        ln_radius = ln_radius + ln_rdrag
        if some((stays_linear := ln_radius <= ln_smallest) | (n > 1.5) | (abs(curvature) > 3.0)):
            # If it does, n and C mean nothing. If collapse has reached the horizon, the fits would overflow.
            ln_radius = where(stays_linear, ln_smallest - 1, ln_radius)
            n = where(stays_linear, -2.0, clip(n, -math.inf, 1.5))
            curvature = where(stays_linear, 0.0, clip(curvature, -3.0, 3.0))
        matter = b.ommh2 / (a * a * a)
        total = matter + dark_energy + b.omkh2 / (a * a)
        w = tangent.w + tangent.wa * (1.0 - a)
        return _coefficients(ln_radius, n, curvature, matter / total, dark_energy / total, w, neutrinos)

    dark_energy = tangent.density(at, b.omdeh2)
    if linear.ndim == 2:  # for a few redshifts, floats are three times faster than arrays
        return np.array(
            list(map(at_redshift, at.a.tolist(), dark_energy.tolist(), firsts.tolist(), cubics.tolist()))
        )
    shape = dark_energy.shape
    found = at_redshift(at.a[:, None], dark_energy.T, firsts.reshape(shape).T, cubics.reshape(*shape, 4).T)
    return np.array(found).T.reshape(firsts.size, -1)


def halofit(spectrum: LinearSpectrum, at: Redshifts, linear: Array, stop: int) -> Array:
    """The non-linear Δ²[z, k] for the first `stop` wavenumbers, from the linear one on the whole grid."""
    b, batch = spectrum.background, linear.shape[:-2]
    starts = X.searchsorted(_LOWEST_WAVENUMBER * b.h * spectrum.rdrag)
    start, h, neutrinos = int(starts.min() if batch else starts), block(b.h), block(b.omnuh2 / b.ommh2)
    k, below = spectrum.k[..., None, start:stop].repeat(at.z.size, -2), linear[..., start:stop].copy()
    table = _table(spectrum, at, linear).T.reshape(-1, *linear.shape[:-1], 1)
    abscissa = np.empty((*batch, 2, stop - start))
    abscissa[..., 0, :], abscissa[..., 1, :] = spectrum.ln_k[..., start:stop], 1.0
    lines = table[:6].reshape(3, 2, -1).swapaxes(1, 2).reshape(3, *linear.shape[:-1], 2)
    rise, knee, fall = np.exp(lines @ abscissa)
    radius, nu, alpha, beta = table[6:].repeat(stop - start, -1)

    y = radius * k
    y2, k2 = y * y, k * k
    one_halo = rise * y2 / ((1.0 + knee + fall) * (y2 + nu))
    boosted = below * (1.0 + (47.48 / 1.5 * neutrinos) * k2 / (h * h / 1.5 + k2))
    exponent = np.maximum(beta * np.log(1.0 + boosted) - 0.125 * (y + y + y2), -100.0)
    two_halo = below * np.exp(exponent) / (1.0 + alpha * boosted)

    nonlinear = linear[..., :stop].copy()
    np.add(one_halo, two_halo, out=nonlinear[..., start:])
    if batch:
        stays_linear = (table[6] <= _SMALLEST_RADIUS / h) | (np.arange(stop) < block(starts))
        return np.where(stays_linear, linear[..., :stop], nonlinear)
    for index, scale in enumerate(radius[:, 0].tolist()):
        if scale <= _SMALLEST_RADIUS / h:
            nonlinear[index] = linear[index, :stop]
    return nonlinear
