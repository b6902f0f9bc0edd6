"""Shear spectra of any number of redshift bins, by the Limber integral. Lengths are in Mpc."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import constants

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.probes.matter_power import power_at

_LIGHT: float = constants.c / 1e3
# C₁ ρ_crit, with C₁ = 5e-14 Mpc³ / (h² M_sun) (Bridle & King 2007).
_ALIGNMENT = 5e-14 * 2.77536627e11
_PIVOT = 0.62
_SHELLS, _NODES, _POWER_NODES = 256, 48, 8
_ROOM_TO_SHIFT = 0.1


@dataclass(frozen=True)
class Sources:
    """The galaxies of one redshift bin, as a histogram."""

    edges: Array
    counts: Array

    @property
    def mean(self) -> float:
        return float(np.average((self.edges[1:] + self.edges[:-1]) / 2, weights=self.counts))

    @property
    def cumulative(self) -> Array:
        """The fraction in front of each edge."""
        return np.append(0.0, np.cumsum(self.counts) / self.counts.sum())

    @property
    def farthest(self) -> float:
        """Files often run on to high redshifts that hold no galaxies."""
        return float(self.edges[np.flatnonzero(np.abs(1 - self.cumulative) > 1e-6)[-1] + 1])


class Lenses(NamedTuple):
    """What one cosmology fixes, whatever the galaxies are. Each but `power` has a value for each shell."""

    cotangent: Array
    """cot_K χ = cos_K χ / f_K(χ)."""
    convergence: Array
    """A shell's convergence is this, times its density contrast, times the source's drop in cot_K."""
    alignment: Array | None
    """A galaxy's intrinsic shear for unit density contrast, if A_IA = 1."""
    inverse_depth: Array
    power: Array
    """P((ℓ + ½) / f_K) / f_K², as [node, ℓ]."""


class Limber:
    """C_ℓ for pairs of source bins, from distances at `z` and P(k) at `z_power`.

    The galaxies are counted in thin shells. The spectrum is smooth, and is interpolated to the shells.
    """

    def __init__(self, sources: Sequence[Sources], pairs: Array, ell: Array) -> None:
        # Nodes are spread in ln(1 + z / z₀), because most of the signal comes from well before the sources.
        z0 = min(bin.mean for bin in sources) / 3
        farthest = max(bin.farthest for bin in sources) + _ROOM_TO_SHIFT
        basis = Chebyshev(0.0, math.log1p(farthest / z0), _NODES)
        self.z = z0 * np.expm1(basis.nodes)
        steps = np.linspace(0.0, basis.high, 2 * _SHELLS + 1)
        edges, centres = steps[::2], steps[1::2]
        self._edges, self._one_plus_z = z0 * np.expm1(edges), 1 + z0 * np.expm1(centres)
        self._to_shells = basis.interpolation(centres)
        self._to_depths = np.diff(basis.interpolation(edges), axis=0)
        self._ln_pivot_ratio = np.log(self._one_plus_z / (1 + _PIVOT))
        self._first, self._second = pairs.T.copy()
        self._ln_ell = np.log(ell + 0.5)

        # At fixed k the spectrum is far smoother in z than the integrand, whose k drifts through the wiggles.
        coarse = Chebyshev(0.0, math.log1p(farthest), _POWER_NODES)
        self.z_power = np.expm1(coarse.nodes)
        self._refine = coarse.interpolation(np.log1p(self.z))
        self._since_today = coarse.interpolation(np.log(self._one_plus_z)) - coarse.interpolation(np.zeros(1))

        self._histograms = [(bin.edges, bin.cumulative) for bin in sources]
        self.unshifted = self.galaxies(np.zeros(len(sources)))

    def galaxies(self, shifts: Array) -> Array:
        """The fraction [bin, shell] for n(z − shift). Galaxies that it moves below z = 0 are dropped."""
        fronts = np.array(
            [np.interp(self._edges - by, *bin) for by, bin in zip(shifts, self._histograms, strict=True)]
        )
        fronts[:, -1] = 1.0
        fractions: Array = (fronts[:, 1:] - fronts[:, :-1]) / (1 - fronts[:, :1])
        return fractions

    def lenses(
        self,
        comoving: Array,
        k: Array,
        power: Array,
        sigma8: Array | None,
        *,
        H0: float,
        omegam: float,
        omk: float,
    ) -> Lenses:
        """From P[z, k], and from σ8 at the same redshifts if the galaxies are aligned."""
        at_nodes = _transverse(comoving, H0, omk)
        ln_k = self._ln_ell - np.log(np.abs(at_nodes))[:, None]
        projected = power_at(ln_k, k, power, self._refine)
        projected /= (at_nodes * at_nodes)[:, None]

        radial, depth = self._to_shells.dot(comoving), self._to_depths.dot(comoving)
        transverse = _transverse(radial, H0, omk)
        squared = transverse * transverse
        cotangent = (_cosine(radial, H0, omk) if omk else 1.0) / transverse
        convergence = squared * depth * self._one_plus_z * (1.5 * omegam * (H0 / _LIGHT) ** 2)
        alignment = None
        if sigma8 is not None:
            alignment = -_ALIGNMENT * omegam * np.exp(-self._since_today.dot(np.log(sigma8)))
        return Lenses(cotangent, convergence, alignment, 1 / depth, projected)

    def kernels(self, lenses: Lenses, galaxies: Array, amplitude: float = 0.0, slope: float = 0.0) -> Array:
        """The shear of [bin, shell] for unit density contrast, with the NLA model's A_IA and η."""
        # f_K(χ' − χ) / f_K(χ') = f_K(χ) (cot_K χ − cot_K χ'), summed over the galaxies behind each shell.
        behind = galaxies[:, ::-1]
        drop = lenses.cotangent * behind.cumsum(axis=1)[:, ::-1]
        drop -= (behind * lenses.cotangent[::-1]).cumsum(axis=1)[:, ::-1]
        kernels: Array = drop * lenses.convergence
        if lenses.alignment is not None:
            kernels += galaxies * (lenses.alignment * (amplitude * np.exp(slope * self._ln_pivot_ratio)))
        return kernels

    def spectra(self, lenses: Lenses, kernels: Array) -> Array:
        """C_ℓ[pair, ℓ]."""
        weights = (kernels * lenses.inverse_depth).take(self._first, axis=0)
        weights *= kernels.take(self._second, axis=0)
        spectra: Array = weights.dot(self._to_shells).dot(lenses.power)
        return spectra


def _transverse(comoving: Array, h0: float, omk: float) -> Array:
    if not omk:
        return comoving
    root = math.sqrt(abs(omk)) * h0 / _LIGHT
    return (np.sin if omk < 0 else np.sinh)(root * comoving) / root


def _cosine(comoving: Array, h0: float, omk: float) -> Array:
    return (np.cos if omk < 0 else np.cosh)(math.sqrt(abs(omk)) * h0 / _LIGHT * comoving)
