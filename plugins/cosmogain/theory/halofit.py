"""Halofit as revised by Takahashi et al. (2012, ApJ 761, 152), with CAMB's terms for massive neutrinos.

Equation numbers are those of their appendix.
"""

import math

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.theory.growth import Snapshots
from cosmogain.theory.linear import LinearSpectrum
from cosmogain.theory.wavenumbers import WEIGHTS, X

# Gaussian filters, with radii in units of r_drag, so that σ²(R) at every radius is one matrix product.
_STEP = 0.2
_LN_RADII = np.arange(math.log(1.5e-5), math.log(3.0), _STEP)
_FILTERS = WEIGHTS[:, None] * np.exp(-np.minimum(np.square(X[:, None] * np.exp(_LN_RADII)), 200))
_STENCIL = np.arange(-1, 3)
_TO_CUBIC = np.linalg.inv(np.vander(_STENCIL, increasing=True))

# As in CAMB, a spectrum stays linear if σ < 1 at 0.01 Mpc/h, and below k = 0.005 h/Mpc.
_SMALLEST_RADIUS, _LOWEST_WAVENUMBER = 0.01, 0.005

# Eqs. A6 to A13. Columns: 1, n, n², n³, n⁴, C, Ω_de (1 + w), f_ν, f_ν n².
_FITS = np.array(
    [
        [1.5222, 2.8553, 2.3706, 0.9903, 0.2250, -0.6038, 0.1749, 0, 0],  # log10 a
        [-0.5642, 0.5864, 0.5716, 0, 0, -1.5474, 0.2279, 0, 0],  # log10 b
        [0.3698, 2.0404, 0.8161, 0, 0, 0.5869, 0, 0, 0],  # log10 c
        [5.2105, 3.6902, 0, 0, 0, 0, 0, 0, 0],  # log10 ν
        [0.1971, -0.0843, 0, 0, 0, 0.8460, 0, 0, 0],  # γ
        [6.0835, 1.3373, -0.1959, 0, 0, -5.5274, 0, 0, 0],  # ±α
        [2.0379, -0.7354, 0.3157, 1.2490, 0.3980, -0.1682, 0, 1.081, 0.395],  # β
    ]
)
_FITS[:4] *= math.log(10)
# Eq. A14, and its counterpart with no dark energy (Smith et al. 2003, Eq. C17): powers of Ω_m.
_POWERS_FLAT = np.array([[-0.0307], [-0.0585], [0.0743]])
_POWERS_OPEN = np.array([[-0.0732], [-0.1423], [0.0725]])


def _nonlinear_scale(linear: Array) -> tuple[Array, Array, Array]:
    """ln(R / r_drag) at which σ(R) = 1, and the effective index n and curvature C there (Eqs. A4, A5)."""
    variance = linear.dot(_FILTERS)
    last_above = (variance[:, 2:-2] > 1).sum(axis=1) + 1
    nearby = variance[np.arange(len(variance))[:, None], last_above[:, None] + _STENCIL]
    c0, c1, c2, c3 = _TO_CUBIC.dot(np.log(nearby).T)
    # ln σ² is so nearly straight that one refinement of the chord's root is enough.
    t = np.minimum(np.maximum(-c0 / (c1 + c2 + c3), -1), 2)
    t = np.minimum(np.maximum(-c0 / (c1 + t * (c2 + t * c3)), -1), 2)
    bend = c2 + 3 * t * c3
    return _LN_RADII[last_above] + _STEP * t, -3 - (c1 + t * (c2 + bend)) / _STEP, bend * (-2 / _STEP**2)


def halofit(spectrum: LinearSpectrum, snapshots: Snapshots, linear: Array, stop: int) -> Array:
    """The non-linear Δ²[z, k] for the first `stop` wavenumbers, from the linear one on the whole grid."""
    background, a = spectrum.background, snapshots.epochs.a
    ln_radius, n, curvature = _nonlinear_scale(linear)
    ln_radius += math.log(spectrum.rdrag)

    matter, dark_energy = background.ommh2 / a**3, background.dark_energy(snapshots.epochs)
    total = matter + dark_energy + background.omkh2 / (a * a)
    omega_m, omega_de = matter / total, dark_energy / total
    neutrinos = background.omnuh2 / background.ommh2
    n2, one = n * n, np.ones_like(n)
    pressure = omega_de * (1 + background.w + background.wa * (1 - a))
    terms = np.array([one, n, n2, n2 * n, n2 * n2, curvature, pressure, neutrinos * one, neutrinos * n2])
    ln_a, ln_b, ln_c, ln_nu, gamma, alpha, beta = _FITS.dot(terms)

    # CAMB interpolates between the open and flat fits, and uses neither within 0.01 of Ω_m = 1.
    omega_m[np.abs(1 - omega_m) <= 0.01] = 1.0
    open_fit = omega_m**_POWERS_OPEN
    f1, f2, f3 = open_fit + (omega_m**_POWERS_FLAT - open_fit) * (omega_de / (1 - omega_m + 1e-30))

    # Every power of y = kR in Eqs. A2 and A3 is exp(slope · ln y + intercept).
    start = int(spectrum.k.searchsorted(_LOWEST_WAVENUMBER * background.h))
    slopes = np.array([3 * f1, f2, 3 - gamma])
    intercepts = np.array([ln_a + math.log1p(0.977 * neutrinos), ln_b, (3 - gamma) * (ln_c + np.log(f3))])
    powers = slopes[:, :, None] * spectrum.ln_k[start:stop]
    powers += (intercepts + slopes * ln_radius)[:, :, None]
    rise, knee, fall = np.exp(powers, out=powers)
    k = spectrum.k[start:stop]
    y = np.exp(ln_radius)[:, None] * k
    y2 = y * y
    one_halo = rise * y2 / ((1 + knee + fall) * (y2 + np.exp(ln_nu)[:, None]))

    kh2 = np.square(k / background.h)
    boosted = linear[:, start:stop] * (1 + 47.48 * neutrinos * kh2 / (1 + 1.5 * kh2))
    exponent = np.maximum(beta[:, None] * np.log(1 + boosted) - 0.25 * y - 0.125 * y2, -100)
    two_halo = linear[:, start:stop] * np.exp(exponent) / (1 + np.abs(alpha)[:, None] * boosted)

    nonlinear = linear[:, :stop].copy()
    collapsed = ln_radius > math.log(_SMALLEST_RADIUS / background.h)
    np.add(one_halo, two_halo, out=nonlinear[:, start:], where=collapsed[:, None])
    return nonlinear
