"""Halofit as revised by Takahashi et al. (2012, ApJ 761, 152), with CAMB's terms for massive neutrinos.

Equation numbers are those of their appendix.
"""

import math

import numpy as np

from cosmogain.common.arrays import Array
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


def _nonlinear_scale(first: int, c0: float, c1: float, c2: float, c3: float) -> tuple[float, float, float]:
    """ln(R / r_drag) at which σ(R) = 1, and the effective index n and curvature C there (Eqs. A4, A5).

    The cubic is ln σ², through the four radii from `first` on.
    """
    # ln σ² is so nearly straight that one refinement of the chord's root is enough.
    t = -c0 / (c1 + c2 + c3)
    t = -c0 / (c1 + t * (c2 + t * c3))
    t = -1.0 if t < -1.0 else 2.0 if t > 2.0 else t
    bend = c2 + 3.0 * t * c3
    return (
        _LN_SECOND_RADIUS + _STEP * (first + t),
        -3.0 - (c1 + t * (c2 + bend)) / _STEP,
        bend * _TO_CURVATURE,
    )


def _coefficients(
    ln_radius: float, n: float, c: float, omega_m: float, omega_de: float, w: float, neutrinos: float
) -> tuple[float, ...]:
    """Eqs. A6 to A14 at one redshift. For a few redshifts, floats are three times faster than arrays."""
    pressure = omega_de * (1.0 + w)
    log_a = 1.5222 + n * (2.8553 + n * (2.3706 + n * (0.9903 + 0.2250 * n))) - 0.6038 * c + 0.1749 * pressure
    log_b = -0.5642 + n * (0.5864 + 0.5716 * n) - 1.5474 * c + 0.2279 * pressure
    log_c = 0.3698 + n * (2.0404 + 0.8161 * n) + 0.5869 * c
    steep = 3.0 - (0.1971 - 0.0843 * n + 0.8460 * c)
    alpha = abs(6.0835 + n * (1.3373 - 0.1959 * n) - 5.5274 * c)
    beta = 2.0379 + n * (-0.7354 + n * (0.3157 + n * (1.2490 + 0.3980 * n))) - 0.1682 * c
    beta += neutrinos * (1.081 + 0.395 * n * n)
    nu = 10.0 ** min(5.2105 + 3.6902 * n, 100.0)

    # CAMB interpolates to the fits with no dark energy (Smith et al. 2003, Eq. C17), except near Ω_m = 1.
    f1 = f2 = f3 = 1.0
    if abs(1.0 - omega_m) > 0.01:
        flat = omega_de / (1.0 - omega_m)
        f1, f2, f3 = omega_m**-0.0307 * flat, omega_m**-0.0585 * flat, omega_m**0.0743 * flat
        if abs(curved := 1.0 - flat) > 1e-12:
            f1 += omega_m**-0.0732 * curved
            f2 += omega_m**-0.1423 * curved
            f3 += omega_m**0.0725 * curved

    # Every power of y = kR in Eqs. A2 and A3 is exp(slope · ln k + intercept).
    rise = 3.0 * f1, _LN_10 * log_a + 3.0 * f1 * ln_radius + math.log1p(0.977 * neutrinos)
    knee = f2, _LN_10 * log_b + f2 * ln_radius
    fall = steep, steep * (_LN_10 * log_c + math.log(f3) + ln_radius)
    return (*rise, *knee, *fall, math.exp(ln_radius), nu, alpha, beta)


def _table(spectrum: LinearSpectrum, at: Redshifts, linear: Array) -> Array:
    """`_coefficients` at each redshift."""
    b, ln_rdrag = spectrum.background, math.log(spectrum.rdrag)
    variance = linear.dot(_FILTERS)
    firsts = (variance > 1.0).dot(_COUNT_INNER)
    starts = firsts + np.arange(0, variance.size, _LN_RADII.size)
    cubics = np.log(variance.take(starts[:, None] + _STENCIL)).dot(_TO_CUBIC)
    neutrinos, ln_smallest = b.omnuh2 / b.ommh2, math.log(_SMALLEST_RADIUS / b.h)
    rows: list[float] = []
    tangent = b.dark_energy.tangent
    columns = at.a, tangent.density(at, b.omdeh2), firsts, cubics
    for a, dark_energy, first, cubic in zip(*(column.tolist() for column in columns), strict=True):
        ln_radius, n, curvature = _nonlinear_scale(first, *cubic)
        if ln_radius + ln_rdrag <= ln_smallest:  # the row stays linear, and its n and C mean nothing
            ln_radius, n, curvature = ln_smallest - ln_rdrag - 1, -2.0, 0.0
        elif n > 1.5 or abs(curvature) > 3:  # collapse has reached the horizon, and the fits would overflow
            n, curvature = min(n, 1.5), min(max(curvature, -3), 3)
        matter = b.ommh2 / (a * a * a)
        total = matter + dark_energy + b.omkh2 / (a * a)
        w = tangent.w + tangent.wa * (1.0 - a)
        rows += _coefficients(
            ln_radius + ln_rdrag, n, curvature, matter / total, dark_energy / total, w, neutrinos
        )
    return np.array(rows).reshape(len(linear), -1)


def halofit(spectrum: LinearSpectrum, at: Redshifts, linear: Array, stop: int) -> Array:
    """The non-linear Δ²[z, k] for the first `stop` wavenumbers, from the linear one on the whole grid."""
    h, neutrinos = spectrum.background.h, spectrum.background.omnuh2 / spectrum.background.ommh2
    start = int(spectrum.k.searchsorted(_LOWEST_WAVENUMBER * h))
    k, below = spectrum.k[start:stop], linear[:, start:stop].copy()
    table = _table(spectrum, at, linear)
    lines = table[:, :6].reshape(-1, 3, 2).transpose(1, 0, 2).reshape(-1, 2)
    abscissa = np.empty((2, k.size))
    abscissa[0], abscissa[1] = spectrum.ln_k[start:stop], 1.0
    rise, knee, fall = np.exp(lines.dot(abscissa)).reshape(3, -1, k.size)
    radius, nu, alpha, beta = table.T[6:].repeat(k.size).reshape(4, -1, k.size)

    y = radius * k
    y2, k2 = y * y, k * k
    one_halo = rise * y2 / ((1.0 + knee + fall) * (y2 + nu))
    boosted = below * (1.0 + (47.48 / 1.5 * neutrinos) * k2 / (h * h / 1.5 + k2))
    exponent = np.maximum(beta * np.log(1.0 + boosted) - 0.125 * (y + y + y2), -100.0)
    two_halo = below * np.exp(exponent) / (1.0 + alpha * boosted)

    nonlinear = linear[:, :stop].copy()
    np.add(one_halo, two_halo, out=nonlinear[:, start:])
    for row, scale in enumerate(radius[:, 0].tolist()):
        if scale <= _SMALLEST_RADIUS / h:
            nonlinear[row] = linear[row, :stop]
    return nonlinear
