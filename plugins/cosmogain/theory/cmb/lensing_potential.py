"""The spectrum of the CMB lensing potential: Limber's integral out to last scattering, and what it misses."""

import math

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.cmb.line_of_sight import PATH, ROOT_A, LineOfSight
from cosmogain.theory.cmb.multipoles import spline
from cosmogain.theory.cosmology import Cosmology
from cosmogain.theory.limits import POTENTIAL_MULTIPOLE, POWER_REDSHIFT
from cosmogain.theory.power.wavenumbers import LN_X, X

NU = np.geomspace(2.5, POTENTIAL_MULTIPOLE + 0.5, 48)  # the values of L + ½ that are computed
_LN_NU = np.log(NU)
# The convergence has the spectrum [L (L + 1) / 2]² C_L, and Poisson's equation takes k f_K = L + ½.
_FROM_CONVERGENCE = 2 / math.pi * (1 - 0.25 / NU**2) ** 2
# What Limber's approximation misses is nearly the same in every model. This is the median of CAMB's exact
# integral over it. Dark energy and curvature make it scatter by 1.4% at L = 2, and by 0.2% at L = 7.
_BEYOND_LIMBER = np.exp(0.79 * NU**-2.1)

# Before the first of these redshifts P(k) is linear at these scales. So P / D² is held at its value there,
# and D, which is solved with radiation, carries it back to last scattering.
_SHAPE_AXIS = Chebyshev((1 + POWER_REDSHIFT) ** -0.5, 1.0, 7)
_SHAPES = redshifts(_SHAPE_AXIS.nodes**-2 - 1)
_TO_PATH = _SHAPE_AXIS.interpolation(np.maximum(ROOT_A, _SHAPE_AXIS.low))
_COUNT = int(X.searchsorted(3000))  # k r_drag, for k up to about 20 / Mpc
_STEP = 0.04
_FINE = np.arange(LN_X[0], LN_X[_COUNT - 1], _STEP)
_TO_FINE = spline(LN_X[:_COUNT], _FINE).T
_ROWS = _FINE.size * np.arange(ROOT_A.size)[:, None]


def lensing_potential(cosmology: Cosmology, path: LineOfSight) -> Array:
    """[L (L + 1)]² C_L / 2π at `NU`, from non-linear power (Lewis & Challinor 2006, Section 3.2)."""
    background, rdrag = cosmology.background, cosmology.drag[1]
    efficiency = background.transverse(path.source - path.comoving) / background.transverse(path.source)
    kernel = 1.5 * background.ommh2 / HUBBLE_DISTANCE**2 * efficiency * path.growth / PATH.a

    k, power = cosmology.power(_SHAPES, 0.999 * X[_COUNT - 1] / rdrag, nonlinear=True)
    # The potential is the density over k² − 3K. A closed universe lacks the longest modes.
    power = power / np.square(
        np.outer(cosmology.growth_factor(_SHAPES), 1 - 3 * background.curvature / (k * k))
    )
    if missing := _COUNT - k.size:
        power = np.hstack([np.outer(power[:, 0], X[:missing] / X[missing]), power])
    ln_shape = _TO_PATH.dot(np.log(power).dot(_TO_FINE)).ravel()

    index = (np.log(rdrag / path.transverse)[:, None] + (_LN_NU - _FINE[0])) / _STEP
    whole = np.minimum(np.maximum(index, 0.0), _FINE.size - 2).astype(int)  # beyond the ends, a power law
    index -= whole
    whole += _ROWS
    below = ln_shape.take(whole)
    shape = np.exp(below + index * (ln_shape.take(whole + 1) - below))
    potential: Array = (kernel * kernel * path.steps).dot(shape) * _FROM_CONVERGENCE * _BEYOND_LIMBER
    return potential
