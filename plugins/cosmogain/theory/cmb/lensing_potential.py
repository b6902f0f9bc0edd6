"""The spectrum of the CMB lensing potential, by the Limber integral out to last scattering."""

import math
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline, RectBivariateSpline

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.cosmology import Cosmology

_LAST_SCATTERING = 1090.0
_K_MAX = 20.0  # 1/Mpc
_MULTIPOLES_PER_DECADE = 12
# Limber's next order goes as (L + ½)⁻². Its coefficient is CAMB's in ΛCDM, and it is kept for L < 10.
_BEYOND_LIMBER = 1 + 0.75 / (np.arange(2, 10) + 0.5) ** 2

# Gauss-Legendre nodes in √a, which in the matter era is linear in distance. The source comes last.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_HALF_RANGE = (1 - (1 + _LAST_SCATTERING) ** -0.5) / 2
_ROOT_A = 1 - _HALF_RANGE * (1 + _NODES)
_LENSES = redshifts(_ROOT_A**-2 - 1)
_PATH = redshifts(np.append(_LENSES.z, _LAST_SCATTERING))
_DISTANCE_TIMES_RATE = 2 * HUBBLE_DISTANCE * _HALF_RANGE * _WEIGHTS / _ROOT_A**3

# P(k) is taken only to z = 10. Earlier it is linear at these scales, so P / D² is held at its
# value there, and D, which is solved with radiation, carries it back to last scattering.
_SHAPE_AXIS = Chebyshev(11**-0.5, 1.0, 8)
_SHAPES = redshifts(_SHAPE_AXIS.nodes**-2 - 1)
_SHAPE_ROOT_A = np.maximum(_ROOT_A, _SHAPE_AXIS.low)


@lru_cache(maxsize=4)
def _multipoles(lmax: int) -> tuple[Array, Array]:
    """The multipoles that are computed, and the spline from them to each of 2, ..., `lmax`."""
    highest = max(lmax, 20)
    nodes = np.geomspace(2, highest, int(_MULTIPOLES_PER_DECADE * math.log10(highest / 2)))
    return nodes, CubicSpline(np.log(nodes), np.eye(nodes.size))(np.log(np.arange(2, lmax + 1)))


def lensing_potential(cosmology: Cosmology, lmax: int) -> Array:
    """[L (L + 1)]² C_L / 2π for L = 0, ..., `lmax`, with Halofit. It is 0 below L = 2."""
    background, growth = cosmology.background, cosmology.spectrum.growth
    comoving = cosmology.comoving(_PATH)
    transverse = np.abs(background.transverse(comoving))
    efficiency = background.transverse(comoving[-1] - comoving[:-1]) / transverse[-1]
    poisson = 1.5 * background.ommh2 / HUBBLE_DISTANCE**2
    kernel = poisson * efficiency * growth.factor(_LENSES) / _LENSES.a
    weights = kernel * kernel * _DISTANCE_TIMES_RATE / cosmology.hubble(_LENSES)

    k, power = cosmology.power(_SHAPES, _K_MAX, nonlinear=True)
    ln_shape = np.log(power / np.square(growth.factor(_SHAPES))[:, None])
    ell, to_every_ell = _multipoles(lmax)
    wanted = np.log((ell + 0.5) / transverse[:-1, None])
    shape = RectBivariateSpline(_SHAPE_AXIS.nodes, np.log(k), ln_shape).ev(_SHAPE_ROOT_A[:, None], wanted)
    # The convergence has the spectrum [L (L + 1) / 2]² C_L, and Poisson's equation takes k f_K = L + ½.
    convergence = weights.dot(np.exp(shape)) * (ell * (ell + 1) / (ell + 0.5) ** 2) ** 2
    potential = np.exp(to_every_ell.dot(np.log(2 / math.pi * convergence)))
    potential[: _BEYOND_LIMBER.size] *= _BEYOND_LIMBER[: potential.size]
    return np.concatenate([np.zeros(2), potential])
