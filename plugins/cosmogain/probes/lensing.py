"""Shear correlation functions of any number of redshift bins, by the Limber integral. Lengths are in Mpc."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import constants, special
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev

_ARCMINUTE = math.pi / (180 * 60)
_LIGHT: float = constants.c / 1e3
_NODES_PER_BIN = 8
_LOWEST_ELL = 0.3
# The Hankel integral is rolled off smoothly about this ℓθ, which for a smooth spectrum loses nothing.
_ROLL_OFF, _ROLL_OFF_WIDTH = 60.0, 12.0
_LAST_PHASE = _ROLL_OFF + 4 * _ROLL_OFF_WIDTH


@dataclass(frozen=True)
class Sources:
    """The galaxies of one redshift bin, as a histogram."""

    edges: Array
    counts: Array

    def beyond(self, z: float) -> tuple[Array, Array]:
        """Redshifts and weights that sum a function over the fraction of galaxies behind `z`."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES_PER_BIN)
        edges = np.maximum(self.edges, z)
        half_widths = np.diff(edges)[:, None] / 2
        density = self.counts / np.diff(self.edges) / self.counts.sum()
        return (edges[:-1, None] + half_widths * (1 + nodes)).ravel(), (
            density[:, None] * half_widths * weights
        ).ravel()

    @property
    def mean(self) -> float:
        return float(np.dot(*self.beyond(0.0)))


def hankel_matrix(ell: Array, theta: Array, order: int) -> Array:
    """The matrix from C_ℓ at `ell` to ∫ ℓ dℓ J_order(ℓθ) C_ℓ / 2π, with θ in arcminutes.

    ℓ C_ℓ is a cubic spline in ln ℓ.
    """
    basis = CubicSpline(np.log(ell), np.diag(ell))
    rows = []
    for angle in theta * _ARCMINUTE:
        phase = np.concatenate([np.geomspace(ell[0] * angle, 3, 400)[:-1], np.linspace(3, _LAST_PHASE, 2000)])
        kernel = special.jv(order, phase) * special.erfc((phase - _ROLL_OFF) / _ROLL_OFF_WIDTH) / 2
        rows.append((kernel * np.gradient(phase)) @ basis(np.log(phase / angle)) / (2 * math.pi * angle))
    return np.array(rows)


class Limber:
    """ξ+ and ξ− for pairs of source bins, from the expansion history at `z` and P(k) at `z_power`."""

    def __init__(
        self,
        sources: Sequence[Sources],
        pairs: Sequence[tuple[int, int]],
        theta: Array,
        *,
        redshift_nodes: int = 48,
        power_nodes: int = 8,
        multipoles_per_decade: float = 9,
    ) -> None:
        # Nodes are spread in ln(1 + z / z₀), because most of the signal comes from well before the sources.
        z0, farthest = min(bin.mean for bin in sources) / 3, max(bin.edges[-1] for bin in sources)
        basis = Chebyshev(0.0, math.log1p(farthest / z0), redshift_nodes)
        self.z = z0 * np.expm1(basis.nodes)
        self._dz = basis.integration(np.array([basis.high]))[0] * (z0 + self.z)
        self._first, self._second = np.array(pairs).T
        # At fixed k the spectrum is far smoother in z than the integrand, whose k drifts through the wiggles.
        coarse = Chebyshev(0.0, math.log1p(farthest), power_nodes)
        self.z_power = np.expm1(coarse.nodes)
        self._refine = coarse.interpolation(np.log1p(self.z))
        self._rows = np.arange(redshift_nodes)[:, None]

        # For each bin and node: the fraction of galaxies behind it, and their mean of f(z) / z for smooth f.
        tails = [[bin.beyond(z) for z in self.z] for bin in sources]
        self._behind = np.array([[weights.sum() for _, weights in tail] for tail in tails])
        self._mean_over_z = np.array(
            [[(weights / z) @ basis.interpolation(np.log1p(z / z0)) for z, weights in tail] for tail in tails]
        )

        highest = _LAST_PHASE / (theta.min() * _ARCMINUTE)
        self.ell = np.geomspace(
            _LOWEST_ELL, highest, int(multipoles_per_decade * math.log10(highest / _LOWEST_ELL))
        )
        self._ln_ell = np.log(self.ell + 0.5)
        self._to_xi = np.concatenate([hankel_matrix(self.ell, theta, order) for order in (0, 4)]).T.copy()

    def spectra(
        self, comoving: Array, hubble: Array, k: Array, power: Array, *, h0: float, omegam: float, omk: float
    ) -> Array:
        """C_ℓ[pair, ℓ], from χ, H in km/s/Mpc and P[z, k]."""
        transverse, cosine = _curved(comoving, -omk * (h0 / _LIGHT) ** 2)
        # f_K(χ' − χ) / f_K(χ') = cos_K χ − f_K(χ) cot_K χ'
        efficiency = cosine * self._behind - transverse * self._mean_over_z.dot(self.z * cosine / transverse)
        kernel = efficiency * (1 + self.z)
        weights = kernel[self._first] * kernel[self._second] * (self._dz / hubble)
        ln_k = self._ln_ell - np.log(np.abs(transverse))[:, None]
        spectra: Array = weights.dot(self._power_at(ln_k, np.log(k), np.log(power)))
        return spectra * (_LIGHT * (1.5 * omegam * (h0 / _LIGHT) ** 2) ** 2)

    def _power_at(self, wanted: Array, ln_k: Array, ln_power: Array) -> Array:
        """P[z, ℓ] at each row's own ln k: by parabolas inside the grid, and as power laws beyond its ends."""
        width = ln_k[1:] - ln_k[:-1]
        parabolas = np.zeros((3, len(ln_power), width.size))
        start, slope, bend = parabolas
        start[:] = ln_power[:, :-1]
        np.divide(ln_power[:, 1:] - start, width, out=slope)
        np.divide(slope[:, 2:] - slope[:, :-2], width[2:] + 2 * width[1:-1] + width[:-2], out=bend[:, 1:-1])
        slope -= bend * width
        column = ln_k[1:-1].searchsorted(wanted)
        offset = wanted - ln_k.take(column)
        column += width.size * self._rows
        start, slope, bend = (self._refine @ parabolas).reshape(3, -1).take(column, axis=1)
        power: Array = np.exp(start + offset * (slope + offset * bend))
        return power

    def correlations(self, spectra: Array) -> Array:
        """ξ[pair, (ξ+ at each θ, then ξ−)]."""
        xi: Array = spectra.dot(self._to_xi)
        return xi


def _curved(comoving: Array, curvature: float) -> tuple[Array, Array | float]:
    """f_K(χ) and its derivative."""
    if not curvature:
        return comoving, 1.0
    root = math.sqrt(abs(curvature))
    sine, cosine = (np.sin, np.cos) if curvature > 0 else (np.sinh, np.cosh)
    return sine(root * comoving) / root, cosine(root * comoving)
