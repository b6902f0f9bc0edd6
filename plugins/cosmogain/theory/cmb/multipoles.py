"""Grids of multipoles, and interpolation on them. Spectra are smooth functions of ν = ℓ + ½."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import lambertw

from cosmogain.common.arrays import Array

_SPACING = 20.0  # a fifteenth of the acoustic period
_CROWDING = 3.0  # further nodes for each e-fold
_FIRST = 2.5
_STENCIL = np.arange(6)
_TO_WEIGHTS = np.linalg.inv(np.vander(_STENCIL - 2.5, increasing=True)).T


def position(nu: Array) -> Array:
    """The index of ν among the `nodes`, with its fraction."""
    index: Array = (nu - _FIRST) / _SPACING + _CROWDING * np.log(nu / _FIRST)
    return index


def nodes(highest: float) -> Array:
    """The values of ν at which the acoustic spectra are held, far enough to interpolate up to `highest`."""
    index, scale = np.arange(int(position(np.array(highest))) + 5), _SPACING * _CROWDING
    return np.asarray(scale * lambertw(_FIRST / scale * np.exp(index / _CROWDING + _FIRST / scale)).real)


def stencil(index: Array) -> tuple[Array, Array]:
    """The six nodes about each fractional index, and their weights in Lagrange's formula: both [6, index]."""
    first = np.maximum(index.astype(int) - 2, 0)
    powers = np.empty((_STENCIL.size, index.size))
    powers[0], powers[1:] = 1.0, index - first - 2.5
    return first + _STENCIL[:, None], _TO_WEIGHTS.dot(powers.cumprod(axis=0))


def spline(known: Array, wanted: Array) -> Array:
    """The matrix [wanted, known] of interpolation by a cubic spline."""
    return np.asarray(CubicSpline(known, np.eye(known.size))(wanted))
