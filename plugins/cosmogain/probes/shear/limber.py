"""Shear spectra of any number of redshift bins, by the Limber integral. Lengths are in Mpc."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array, Scalars, column, entries, every, matmul, times
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.probes.matter_power import power_at
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE

_LIGHT = 100 * HUBBLE_DISTANCE  # km/s
# C₁ ρ_crit, with C₁ = 5e-14 Mpc³ / (h² M_sun) (Bridle & King 2007).
_ALIGNMENT = 5e-14 * 2.77536627e11
_PIVOT = 0.62
COSMOLOGY = ("H0", "omegam", "omk")
_FEWEST_SHELLS, _MOST_SHELLS, _SHELLS_IN_A_BIN = 160, 4000, 10
_NODES, _POWER_NODES = 38, 6
_STRETCH = 0.93
_ROOM_TO_SHIFT = 0.1
# Files run on to redshifts that hold no galaxies. Matter behind nearly all of them lenses almost nothing.
_ALL, _LENSED = 1 - 1e-6, 0.95


@dataclass(frozen=True)
class SourceBin:
    """The galaxies of one redshift bin, as a histogram."""

    edges: Array
    counts: Array

    @property
    def mean(self) -> float:
        """The mean redshift."""
        return float(np.average((self.edges[1:] + self.edges[:-1]) / 2, weights=self.counts))

    @property
    def cumulative(self) -> Array:
        """The fraction in front of each edge."""
        return np.append(0.0, np.cumsum(self.counts) / self.counts.sum())

    def quantile(self, fraction: float) -> float:
        """The first edge that has at least this fraction in front of it, as do all later ones."""
        return float(self.edges[np.flatnonzero(self.cumulative < fraction)[-1] + 1])


class Galaxies(NamedTuple):
    """The fraction of each redshift bin that is inside each shell, and behind it, as [bin, shell]."""

    inside: Array
    behind: Array


class Lenses(NamedTuple):
    """What one cosmology fixes, whatever the galaxies are. The first four have a value for each shell."""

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
    A batch adds a leading axis to every argument and result.
    """

    def __init__(self, sources: Sequence[SourceBin], pairs: Array, ell: Array) -> None:
        # Nodes are spread in ln(1 + z / z₀), because most of the signal comes from well before the sources.
        z0 = min(bin.mean for bin in sources) / 3
        farthest = max(bin.quantile(_ALL) for bin in sources) + _ROOM_TO_SHIFT
        # A sine spreads them more evenly than Chebyshev's are (Kosloff & Tal-Ezer 1993).
        basis, end = Chebyshev(-_STRETCH, _STRETCH, _NODES), math.asin(_STRETCH)
        scale = math.log1p(farthest / z0) / (2 * end)
        self.z = z0 * np.expm1(scale * (np.arcsin(basis.nodes) + end))
        narrowest = min(math.log((z0 + bin.quantile(0.84)) / (z0 + bin.quantile(0.16))) for bin in sources)
        shells = _SHELLS_IN_A_BIN * 2 * end * scale / max(narrowest, 1e-9)
        steps = np.linspace(-end, end, 2 * int(min(max(shells, _FEWEST_SHELLS), _MOST_SHELLS)) + 1)
        z, to_steps = z0 * np.expm1(scale * (steps + end)), basis.interpolation(np.sin(steps))
        self._edges, self._one_plus_z, self._to_shells = z[::2], 1 + z[1::2], to_steps[1::2].copy()
        # χ / z is interpolated, so that the nearest shells keep their relative accuracy.
        to_distances = z[:, None] * to_steps / self.z
        self._to_radii_and_depths = np.vstack([to_distances[1::2], np.diff(to_distances[::2], axis=0)])
        self._ln_pivot_ratio = np.log(self._one_plus_z / (1 + _PIVOT))
        self._first, self._second = pairs.T.copy()
        self._ln_ell = np.log(ell + 0.5)

        # At fixed k the spectrum is far smoother in z than the integrand, whose k drifts through the wiggles.
        deepest = max(bin.quantile(_LENSED) for bin in sources)
        coarse = Chebyshev(0.0, math.log1p(deepest), _POWER_NODES)
        self.z_power = np.expm1(coarse.nodes)
        self._refine = np.asfortranarray(_continued(coarse, np.log1p(self.z)))
        self._since_today = _continued(coarse, np.log(self._one_plus_z)) - coarse.interpolation(np.zeros(1))

        self._histograms = [(bin.edges, bin.cumulative) for bin in sources]
        self.unshifted = self.galaxies(np.zeros(len(sources)))

    def galaxies(self, shifts: Array) -> Galaxies:
        """The galaxies of n(z − shift). Those that it moves below z = 0 are dropped."""
        moved = zip(entries(shifts), self._histograms, strict=True)
        fronts = np.array([np.interp(self._edges - column(by), *bin) for by, bin in moved]).swapaxes(0, -2)
        fronts[..., -1] = 1.0
        behind = (1 - fronts) / (1 - fronts[..., :1])
        return Galaxies(behind[..., :-1] - behind[..., 1:], behind[..., 1:].copy())

    def lenses(
        self, comoving: Array, k: Array, power: Array, sigma8: Array | None, params: Mapping[str, Scalars]
    ) -> Lenses:
        """One cosmology's part of the integrand, from P[z, k], and from σ8(z) if galaxies are aligned."""
        H0, omegam, omk = (column(params[name]) for name in COSMOLOGY)
        at_nodes = _transverse(comoving, H0, omk)
        inverse = np.abs(1 / at_nodes)[..., None]
        ln_k = self._ln_ell + np.log(inverse)
        projected = power_at(ln_k, k, power, self._refine)
        projected *= inverse * inverse

        both = comoving.dot(self._to_radii_and_depths.T)
        radial, depth = both[..., : self._one_plus_z.size], both[..., self._one_plus_z.size :]
        transverse = _transverse(radial, H0, omk)
        squared = transverse * transverse
        cotangent = _cosine(radial, H0, omk) / transverse
        convergence = squared * depth * self._one_plus_z * (1.5 * omegam * (H0 / _LIGHT) ** 2)
        alignment = None
        if sigma8 is not None:
            alignment = -_ALIGNMENT * omegam * np.exp(-np.log(sigma8).dot(self._since_today.T))
        return Lenses(cotangent, convergence, alignment, 1 / depth, projected)

    def kernels(
        self, lenses: Lenses, galaxies: Galaxies, amplitude: Array | float = 0.0, slope: Scalars = 0.0
    ) -> Array:
        """The shear of [bin, shell] for unit density contrast, with the NLA model's A_IA and η.

        A_IA is one number, or a column with one for each bin.
        """
        # f_K(χ' − χ) / f_K(χ') = f_K(χ) (cot_K χ − cot_K χ'), summed over the galaxies behind each shell.
        cotangent = lenses.cotangent[..., None, :]
        moments = (galaxies.inside * cotangent).cumsum(axis=-1)
        drop = galaxies.behind * cotangent + (moments - moments[..., -1:])
        kernels: Array = drop * lenses.convergence[..., None, :]
        if lenses.alignment is not None:
            evolving = np.exp(column(slope) * self._ln_pivot_ratio) * lenses.alignment
            kernels += galaxies.inside * (amplitude * evolving[..., None, :])
        return kernels

    def spectra(self, lenses: Lenses, kernels: Array) -> Array:
        """C_ℓ[pair, ℓ] = Σ_shells kernel_i kernel_j P((ℓ + ½) / f_K) / (f_K² Δχ)."""
        weights = (kernels * lenses.inverse_depth[..., None, :]).take(self._first, axis=-2)
        weights *= kernels.take(self._second, axis=-2)
        spectra: Array = matmul(times(weights, self._to_shells), lenses.power)
        return spectra


def _continued(basis: Chebyshev, points: Array) -> Array:
    """Interpolation, which goes on past the end as a straight line."""
    before, end = basis.interpolation(np.array([0.8, 1.0]) * basis.high)
    beyond = np.maximum(points - basis.high, 0)[:, None] * ((end - before) / (0.2 * basis.high))
    return np.asarray(basis.interpolation(np.minimum(points, basis.high)) + beyond)


def _transverse(comoving: Array, h0: Scalars, omk: Scalars) -> Array:
    """f_K(χ)."""
    if every(omk == 0):
        return comoving
    root = abs(omk) ** 0.5 * h0 / _LIGHT + 1e-100
    return np.asarray(_by_sign(omk, np.sin, np.sinh, root * comoving) / root)


def _cosine(comoving: Array, h0: Scalars, omk: Scalars) -> Scalars:
    """cos_K χ = df_K / dχ."""
    return (
        1.0 if every(omk == 0) else _by_sign(omk, np.cos, np.cosh, abs(omk) ** 0.5 * h0 / _LIGHT * comoving)
    )


def _by_sign(omk: Scalars, if_closed: np.ufunc, if_open: np.ufunc, angle: Array) -> Scalars:
    if isinstance(omk, np.ndarray):
        return np.where(omk < 0, if_closed(angle), if_open(angle))
    return (if_closed if omk < 0 else if_open)(angle)
