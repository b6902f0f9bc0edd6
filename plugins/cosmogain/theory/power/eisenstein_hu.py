"""The transfer functions of Eisenstein & Hu (1998, ApJ 496, 605).

Equation numbers are theirs; k is in 1/Mpc. In a batch the other arguments are columns (n, 1).
"""

import math

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    functions,
)
from cosmogain.theory.background.neutrinos import T_CMB

_THETA_SQUARED = (T_CMB / 2.7) ** 2


def smooth(k: Array, ombh2: Scalars, ommh2: Scalars, sound_horizon: Scalars, radiation: Scalars) -> Array:
    """The broad shape, with no acoustic oscillations (Eqs. 28 to 31).

    Their α is exponentiated, which changes little, so that it stays positive when baryons dominate.
    Scaling all densities alike carries it to `radiation` times the standard density of radiation.
    """
    baryons, ommh2, maths = ombh2 / ommh2, ommh2 / radiation, functions(ommh2)
    alpha = maths.exp(baryons * (0.38 * maths.log(22.3 * ommh2) * baryons - 0.328 * maths.log(431 * ommh2)))
    step = np.square(np.square(k * (0.43 * sound_horizon)))
    q = k * (_THETA_SQUARED / ommh2 / radiation**0.5) / (alpha + (1 - alpha) / (1.0 + step))
    logarithm = np.log(2 * math.e + 1.8 * q)
    transfer: Array = logarithm / (logarithm + (14.2 + 731.0 / (1.0 + 62.5 * q)) * q * q)
    return transfer


def with_oscillations(k: Array, ombh2: Scalars, ommh2: Scalars) -> Array:
    """The full fit (Eqs. 2 to 24)."""
    baryons, maths = ombh2 / ommh2, functions(ommh2)
    cold = 1 - baryons
    z_equality = 2.5e4 * ommh2 / _THETA_SQUARED**2
    k_equality = 7.46e-2 * ommh2 / _THETA_SQUARED
    b1 = 0.313 * ommh2**-0.419 * (1 + 0.607 * ommh2**0.674)
    z_drag = 1291 * ommh2**0.251 / (1 + 0.659 * ommh2**0.828) * (1 + b1 * ombh2 ** (0.238 * ommh2**0.223))
    r_drag, r_equality = (31.5e3 * ombh2 / _THETA_SQUARED**2 / z for z in (z_drag, z_equality))
    horizon = (2 / (3 * k_equality) * maths.sqrt(6 / r_equality)) * maths.log(
        (maths.sqrt(1 + r_drag) + maths.sqrt(r_drag + r_equality)) / (1 + maths.sqrt(r_equality))
    )
    k_silk = 1.6 * ombh2**0.52 * ommh2**0.73 * (1 + (10.4 * ommh2) ** -0.95)
    q, phase = k / (13.41 * k_equality), k * horizon

    def pressureless(alpha: Scalars, beta: Scalars) -> Array:  # Eqs. 19 and 20
        logarithm = np.log(math.e + 1.8 * beta * q)
        transfer: Array = logarithm / (logarithm + (14.2 / alpha + 386 / (1 + 69.9 * q**1.08)) * q * q)
        return transfer

    a1 = (46.9 * ommh2) ** 0.670 * (1 + (32.1 * ommh2) ** -0.532)
    a2 = (12.0 * ommh2) ** 0.424 * (1 + (45.0 * ommh2) ** -0.582)
    alpha_cold = a1**-baryons * a2 ** -(baryons**3)
    beta_cold = 1 / (1 + 0.944 / (1 + (458 * ommh2) ** -0.708) * (cold ** ((0.395 * ommh2) ** -0.0266) - 1))
    blend = 1 / (1 + (phase / 5.4) ** 4)
    cold_transfer = blend * pressureless(1, beta_cold) + (1 - blend) * pressureless(alpha_cold, beta_cold)

    y = (1 + z_equality) / (1 + z_drag)
    root = maths.sqrt(1 + y)
    suppression = y * (-6 * root + (2 + 3 * y) * maths.log((root + 1) / (root - 1)))
    alpha_baryon = 2.07 * k_equality * horizon * (1 + r_drag) ** -0.75 * suppression
    beta_baryon = 0.5 + baryons + (3 - 2 * baryons) * maths.sqrt((17.2 * ommh2) ** 2 + 1)
    shifted_phase = phase / np.cbrt(1 + (8.41 * ommh2**0.435 / phase) ** 3)
    baryon_transfer = np.sinc(shifted_phase / math.pi) * (
        pressureless(1, 1) / (1 + (phase / 5.2) ** 2)
        + alpha_baryon / (1 + (beta_baryon / phase) ** 3) * np.exp(-((k / k_silk) ** 1.4))
    )
    total: Array = baryons * baryon_transfer + cold * cold_transfer
    return total
