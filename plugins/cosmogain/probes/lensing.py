"""Shear correlation functions of any number of redshift bins, by the Limber integral. Lengths are in Mpc."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import constants, special
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.probes.matter_power import power_at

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


class Geometry:
    """f_K(χ), its derivative, and H in km/s/Mpc, along the line of sight."""

    def __init__(self, comoving: Array, hubble: Array, *, h0: float, omk: float) -> None:
        self.hubble, self.h0 = hubble, h0
        self.transverse = comoving
        self.cosine: Array | float = 1.0
        if omk:
            root = math.sqrt(abs(omk)) * h0 / _LIGHT
            sine, cosine = (np.sin, np.cos) if omk < 0 else (np.sinh, np.cosh)
            self.transverse, self.cosine = sine(root * comoving) / root, cosine(root * comoving)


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


class Hankel:
    """ξ+ and ξ− at the angles `theta`, in arcminutes, from C_ℓ at `ell`."""

    def __init__(self, theta: Array, *, multipoles_per_decade: float = 9) -> None:
        highest = _LAST_PHASE / (theta.min() * _ARCMINUTE)
        self.ell = np.geomspace(
            _LOWEST_ELL, highest, int(multipoles_per_decade * math.log10(highest / _LOWEST_ELL))
        )
        self._to_xi = np.concatenate([hankel_matrix(self.ell, theta, order) for order in (0, 4)]).T.copy()

    def correlations(self, spectra: Array) -> Array:
        """ξ[pair, (ξ+ at each θ, then ξ−)]."""
        xi: Array = spectra.dot(self._to_xi)
        return xi


class Limber:
    """C_ℓ for pairs of source bins, from the expansion history at `z` and P(k) at `z_power`."""

    def __init__(
        self,
        sources: Sequence[Sources],
        pairs: Sequence[tuple[int, int]],
        ell: Array,
        *,
        redshift_nodes: int = 48,
        power_nodes: int = 8,
    ) -> None:
        # Nodes are spread in ln(1 + z / z₀), because most of the signal comes from well before the sources.
        z0, farthest = min(bin.mean for bin in sources) / 3, max(bin.edges[-1] for bin in sources)
        basis = Chebyshev(0.0, math.log1p(farthest / z0), redshift_nodes)
        self.z = z0 * np.expm1(basis.nodes)
        self._dchi_times_hubble = _LIGHT * basis.integration(np.array([basis.high]))[0] * (z0 + self.z)
        self._first, self._second = np.array(pairs).T
        # At fixed k the spectrum is far smoother in z than the integrand, whose k drifts through the wiggles.
        coarse = Chebyshev(0.0, math.log1p(farthest), power_nodes)
        self.z_power = np.expm1(coarse.nodes)
        self._refine = coarse.interpolation(np.log1p(self.z))
        self._ln_ell = np.log(ell + 0.5)

        # For each bin and node: the fraction of galaxies behind it, and their mean of f(z) / z for smooth f.
        tails = [[bin.beyond(z) for z in self.z] for bin in sources]
        self._behind = np.array([[weights.sum() for _, weights in tail] for tail in tails])
        self._mean_over_z = np.array(
            [[(weights / z) @ basis.interpolation(np.log1p(z / z0)) for z, weights in tail] for tail in tails]
        )

    def kernels(self, geometry: Geometry, omegam: float) -> Array:
        """W[bin, z] / f_K(χ): the convergence is the integral over χ of W times the density contrast."""
        transverse, cosine = geometry.transverse, geometry.cosine
        # f_K(χ' − χ) / f_K(χ') = cos_K χ − f_K(χ) cot_K χ'
        efficiency = cosine * self._behind - transverse * self._mean_over_z.dot(self.z * cosine / transverse)
        kernels: Array = efficiency * ((1 + self.z) * (1.5 * omegam * (geometry.h0 / _LIGHT) ** 2))
        return kernels

    def spectra(self, geometry: Geometry, kernels: Array, k: Array, power: Array) -> Array:
        """C_ℓ[pair, ℓ], from P[z, k]."""
        weights = kernels[self._first] * kernels[self._second] * (self._dchi_times_hubble / geometry.hubble)
        ln_k = self._ln_ell - np.log(np.abs(geometry.transverse))[:, None]
        spectra: Array = weights.dot(power_at(ln_k, k, power, self._refine))
        return spectra
