"""Lensing of the spectra, through their correlation functions (Seljak 1996; Challinor & Lewis 2005).

With ν = ℓ + ½, lensing turns the correlation function ξ_m(θ) = ∫ dν D_ν J_m(νθ) / ν into

    ∫ dν (D_ν / ν) exp(−ν² σ²(θ) / 2) Σ_n I_n(ν² C_gl,2(θ) / 2) J_(m + 2n)(νθ),

where m is 0 for TT and EE + BB, 2 for TE, and 4 for EE − BB. The sum is kept to second order, as in CAMB,
and the exponential whole. Only the change is transformed back. It lies within a few degrees, where the sky is
flat.
"""

import numpy as np
from scipy.special import j0, j1, jn_zeros, jv

from cosmogain.common.arrays import Array
from cosmogain.theory.cmb.multipoles import spline

_WIDEST = 0.075  # radians; the change is faded out over the second half
_STEP = 36.0  # in ν, which puts the first alias beyond twice the widest angle
_REACH = 3500  # how far beyond the last multipole the angles resolve the lensed spectrum
_LAST_SOURCE = 6000  # unlensed power beyond this adds nothing
# [order in C_gl,2, m / 2, Bessel function] for y = ν² C_gl,2 / 2, from I_0 = 1 + y²/4, I_1 = y/2, I_2 = y²/8
_SERIES = np.array(
    [
        [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]],
        np.array([[0, 2, 0, 0, 0], [1, 0, 1, 0, 0], [0, 1, 0, 1, 0]]) / 2,
        np.array([[2, 0, 2, 0, 0], [0, 3, 0, 1, 0], [1, 0, 2, 0, 1]]) / 8,
    ]
)
_SOURCES, _ORDERS = [0, 1, 2, 2], [0, 1, 0, 2]  # the spectrum and m / 2 of TT, TE, EE + BB and EE − BB


def _even_bessels(x: Array, count: int) -> Array:
    """J_0, J_2, ..., by upward recurrence where that is stable, which is far quicker than `jv`."""
    orders = [j0(x), j1(x)]
    for order in range(1, 2 * count - 2):
        orders.append(2 * order / x * orders[-1] - orders[-2])
    even, small = np.array(orders[::2]), x < 2 * count
    even[:, small] = jv(2 * np.arange(count)[:, None], x[small])
    return even


class Lensing:
    """The change that lensing makes to the spectra at the values `nu` of ℓ + ½.

    Args:
        nu: ascending.
        potential_nu: the values of L + ½ at which the lensing potential will be given.

    Attributes:
        sources: the values of ℓ + ½ at which it needs the unlensed spectra.
    """

    def __init__(self, nu: Array, potential_nu: Array) -> None:
        # The zeros of J_0 give a Hankel transform that is exact for a limited band (Ogata 2005).
        band = nu[-1] + _REACH
        zeros = jn_zeros(0, int(band * _WIDEST / np.pi))
        angles = zeros / band
        fade = np.sin(np.pi * np.minimum(1 - angles / _WIDEST, 0.5)) ** 2
        weights = 2 * fade / (band * j1(zeros)) ** 2
        self._back = _even_bessels(np.outer(angles, nu), 3) * np.outer(weights, nu * nu - 0.25)

        ell = np.r_[np.arange(2.5, 100), np.arange(105.0, potential_nu[-1], 10)]
        measure = np.where(ell < 100, 1, 10) * ell / (ell * ell - 0.25)
        kernels = _even_bessels(np.outer(angles, ell), 2)
        kernels[0] = 1 - kernels[0]
        self._to_deflection = (np.concatenate(kernels) * measure) @ spline(np.log(potential_nu), np.log(ell))

        self.sources = np.arange(_STEP / 2, min(band - 1000, _LAST_SOURCE), _STEP)
        self._half_square = self.sources**2 / 2
        self._bessels = _even_bessels(np.outer(angles, self.sources), 5)
        powers = self._half_square ** np.arange(3)[:, None] * (_STEP / self.sources)
        self._series = np.einsum("osb,ol->blso", _SERIES[:, _ORDERS], powers, order="C")
        self._measure = powers[0]

    def __call__(self, unlensed: Array, potential: Array) -> Array:
        """The change in D_ℓ [TT TE EE BB, ν].

        Args:
            unlensed: D_ℓ [TT TE EE] at `sources`.
            potential: [L (L + 1)]² C_L / 2π at `potential_nu`.
        """
        variance, anisotropy = self._to_deflection.dot(potential).reshape(2, -1)
        damping = np.exp(np.outer(-variance, self._half_square))
        spectra = unlensed[_SOURCES]
        columns = np.multiply(self._series, spectra.T[:, :, None], order="C").reshape(5, -1, 12)
        lensed = sum((bessel * damping).dot(own) for bessel, own in zip(self._bessels, columns, strict=True))
        zeroth, first, second = np.transpose(lensed).reshape(4, 3, -1).swapaxes(0, 1)
        before = [self._bessels[m].dot(row) for row, m in zip(spectra * self._measure, _ORDERS, strict=True)]
        change = zeroth + anisotropy * (first + anisotropy * second) - before
        tt, te, plus, minus = (row.dot(self._back[m]) for row, m in zip(change, _ORDERS, strict=True))
        return np.array([tt, te, (plus + minus) / 2, (plus - minus) / 2])
