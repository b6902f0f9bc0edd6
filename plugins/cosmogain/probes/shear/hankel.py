"""From angular power spectra to ξ± and COSEBIs, on a flat sky. Angles are in arcminutes."""

import math

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array, times

_ARCMINUTE = math.pi / (180 * 60)
_LOWEST_ELL = 0.3
_MULTIPOLES_PER_DECADE, _ANGLES_PER_DECADE, _NODES_PER_BIN = 10, 24, 12
# The integral is rolled off smoothly about this ℓθ, which for a smooth spectrum loses nothing.
_ROLL_OFF, _ROLL_OFF_WIDTH = 60.0, 12.0
_LAST_PHASE = _ROLL_OFF + 4 * _ROLL_OFF_WIDTH
_PHASE = np.concatenate([np.geomspace(1e-4, 3, 600)[:-1], np.linspace(3, _LAST_PHASE, 1500)])


def _transform(ell: Array, theta: Array, order: int, spin: bool) -> Array:
    """The matrix from C_ℓ to θ ∫ ℓ dℓ J_order(ℓθ) C_ℓ / 2π. ℓ C_ℓ is a cubic spline in ln ℓ."""
    basis = CubicSpline(np.log(ell), np.diag(ell))
    taper = special.erfc((_PHASE - _ROLL_OFF) / _ROLL_OFF_WIDTH) / 2
    kernel = special.jv(order, _PHASE) * taper * np.gradient(_PHASE) / (2 * math.pi * _ARCMINUTE)
    multipoles = _PHASE / (theta[:, None] * _ARCMINUTE)
    factors = _spin_factor(multipoles) if spin else multipoles >= ell[0]
    return np.array([row @ basis(np.log(at)) for row, at in zip(kernel * factors, multipoles, strict=True)])


def _spin_factor(ell: Array) -> Array:
    """(ℓ + 2)! / (ℓ − 2)! / (ℓ + ½)⁴, the ratio of the spectra of shear and convergence."""
    return np.asarray((ell + 2) * (ell + 1) * ell * np.maximum(ell - 1, 0) / (ell + 0.5) ** 4)


class Hankel:
    """Each measurement of ξ+ or ξ−, averaged over the annulus from `low` to `high`, from C_ℓ at `ell`.

    Without `spin`, shear is given the spectrum of convergence, as in older analyses.
    """

    def __init__(self, pair: Array, is_minus: Array, low: Array, high: Array, *, spin: bool) -> None:
        windows, window = np.unique(np.column_stack([is_minus, low, high]), axis=0, return_inverse=True)
        self._index = pair * len(windows) + window.ravel()
        is_minus, low, high = windows.T
        # The inner thirtieth of a disc holds a thousandth of its pairs.
        low = np.maximum(low, high / 30)
        nodes, weights = np.polynomial.legendre.leggauss(_NODES_PER_BIN)
        theta = low[:, None] * (high / low)[:, None] ** ((1 + nodes) / 2)
        weights = weights * theta / (weights * theta * theta).sum(axis=1, keepdims=True)

        self.ell, grid, average = _sums_over_angles(theta, weights, low.min(), high.max())
        plus, minus = (average @ _transform(self.ell, grid, order, spin) for order in (0, 4))
        self._to_xi = np.where(is_minus[:, None], minus, plus).T.copy()

    def correlations(self, spectra: Array) -> Array:
        """Every measurement, from C_ℓ[pair, ℓ]."""
        xi: Array = times(spectra, self._to_xi).reshape(*spectra.shape[:-2], -1).take(self._index, axis=-1)
        return xi


class COSEBIs(Hankel):
    """E_n = ∫ θ dθ T_n(θ) ξ+(θ) = ∫ ℓ dℓ W_n(ℓ) C_ℓ / 2π, between the angles `low` and `high`.

    `mode` counts from 0. θ dθ is in radians.
    """

    def __init__(self, pair: Array, mode: Array, low: float, high: float) -> None:
        count = int(mode.max()) + 1
        self._index = pair * count + mode
        theta, steps, filters = cosebi_filters(count, low, high)
        self.ell, grid, sums = _sums_over_angles(theta[None], filters * steps * _ARCMINUTE**2, low, high)
        self._to_xi = (sums @ _transform(self.ell, grid, 0, True)).T.copy()


def cosebi_filters(count: int, low: float, high: float) -> tuple[Array, Array, Array]:
    """The nodes θ and weights dθ of a quadrature, and the logarithmic filters T_n[n, θ] there.

    T_n is a polynomial of degree n + 1 in ln θ that is orthogonal to θ, θ³ and the filters before it, with a
    mean square of 1 (Schneider, Eifler & Krause 2010, arXiv:1002.2136).
    """
    x, weights = np.polynomial.legendre.leggauss(200)
    theta = low * (high / low) ** ((1 + x) / 2)
    steps = weights * theta * math.log(high / low) / 2
    powers = np.polynomial.legendre.legvander(x, count + 1)
    moments = (steps * np.array([theta / high, (theta / high) ** 3])) @ powers
    allowed = powers[:, 2:] - powers[:, :2] @ np.linalg.solve(moments[:, :2], moments[:, 2:])
    root = np.sqrt(steps / (high - low))[:, None]
    filters, triangle = np.linalg.qr(root * allowed)
    return theta, steps, (filters * np.sign(np.diag(triangle)) / root).T


def _sums_over_angles(theta: Array, weights: Array, low: float, high: float) -> tuple[Array, Array, Array]:
    """Multipoles, a grid of angles, and the matrix from a function on it to each row's Σ weights f(θ)."""
    # ξ is smooth, so the cost of the transform need not grow with the number of angles.
    grid = np.geomspace(low, 1.5 * high, int(_ANGLES_PER_DECADE * math.log10(1.5 * high / low)))
    spline = CubicSpline(np.log(grid), np.eye(grid.size))
    return _multipoles(_LAST_PHASE / (low * _ARCMINUTE)), grid, np.vecmat(weights, spline(np.log(theta)))


def _multipoles(highest: float) -> Array:
    """The ℓ at which spectra are computed: densest about 150, where the acoustic oscillations are."""
    decades = np.linspace(math.log10(_LOWEST_ELL), math.log10(highest), 500)
    density = _MULTIPOLES_PER_DECADE * (0.35 + 0.65 * np.exp(-0.5 * (decades - 2.2) ** 2))
    count = density.cumsum() * (decades[1] - decades[0])
    return np.asarray(10 ** np.interp(np.linspace(count[0], count[-1], int(count[-1]) + 1), count, decades))
