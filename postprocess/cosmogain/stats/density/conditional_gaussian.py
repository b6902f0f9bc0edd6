"""A density that follows one thin, curved degeneracy far into its tails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebval
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.stats.polynomials import monomials

_CHUNK = 4096
_GRID = np.linspace(-1, 1, 4001)


@dataclass(frozen=True, eq=False)
class ConditionalGaussian:
    """p(v₀) Π p(vᵢ | v₀ … vᵢ₋₁), cut at hard bounds, where v is a parameter or the logarithm of its size.

    v₀ runs along the degeneracy. Each later factor is Gaussian, with a mean that is quadratic in those
    between. The last four fields are Chebyshev series in v₀ (first axis), over the range of its bounds.
    """

    names: tuple[str, ...]
    """The columns of points, which may leave out the last of `variables`."""
    variables: tuple[str, ...]
    limits: Array
    signs: Array
    """The sign of each variable whose logarithm is taken, and 0 for the others."""
    log_norms: Array
    """ln of the mass within the limits, for the first 1, 2, … variables."""
    log_marginal: Array
    centre: Array
    shift: Array
    """The conditional means, as coefficients of the monomials in v − `centre`."""
    log_width: Array

    @cached_property
    def bounds(self) -> Array:
        return self.limits[self._columns]

    def leading(self, names: Sequence[str]) -> "ConditionalGaussian":
        """The marginal of the first few variables, in any order, without the bounds of the others."""
        return replace(self, names=tuple(names))

    def log_pdf(self, points: ArrayLike) -> Array:
        """The log-density at points (..., d). One point (d,) gives an array of no dimensions."""
        given = np.asarray(points, dtype=float)
        rows = given.reshape(-1, given.shape[-1])
        inside = np.flatnonzero(self.contains(rows))
        result = np.full(len(rows), -np.inf)
        for start in range(0, len(inside), _CHUNK):
            chunk = inside[start : start + _CHUNK]
            result[chunk] = self._log_pdf(rows[chunk])
        return result.reshape(given.shape[:-1])

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> Array:
        """Independent draws (n, d)."""
        generator = np.random.default_rng(rng)
        parts, count = [np.empty((0, len(self.names)))], 0
        while count < n:
            scores = generator.standard_normal((_CHUNK, len(self.names) - 1))
            draws = self.from_standard(generator.random(_CHUNK), scores)
            parts.append(draws[self.contains(draws)])
            count += len(parts[-1])
        return np.vstack(parts)[:n]

    def from_standard(self, quantiles: Array, scores: Array) -> Array:
        """The points with these quantiles of v₀ and normal scores of the rest. Some are out of bounds."""
        along = np.interp(quantiles, self._cumulative / self._cumulative[-1], _GRID)
        basis = self._basis(along)
        offsets, widths = np.zeros((self.centre.shape[1], len(along))), np.exp(self.log_width.T @ basis)
        for i, score in enumerate(scores.T):
            mean = (self.shift[:, i].T @ basis * monomials(offsets, 2)).sum(axis=0)
            offsets[i] = mean + widths[i] * score
        first, last = self._ends
        v = np.vstack([first + (last - first) * (along + 1) / 2, self.centre.T @ basis + offsets]).T
        return np.where(self.signs, self.signs * np.exp(v), v)[:, self._columns]

    def contains(self, rows: Array) -> Array:
        return np.asarray(((rows >= self.bounds[:, 0]) & (rows <= self.bounds[:, 1])).all(axis=1))

    def _log_pdf(self, rows: Array) -> Array:
        used = len(self.names) - 1
        v = np.ones((len(rows), len(self.variables)))
        v[:, self._columns] = rows
        v = log_transformed(v, self.signs)
        first, last = self._ends
        basis = self._basis(2 * (v[:, 0] - first) / (last - first) - 1)
        offsets = v.T[1:] - self.centre.T @ basis
        means = (basis[:, None] * (self.shift[:, :used] @ monomials(offsets, 2))).sum(axis=0)
        log_widths = self.log_width.T[:used] @ basis
        scores = (offsets[:used] - means) * np.exp(-log_widths)
        conditional = -(scores**2 / 2 + log_widths).sum(axis=0) - used * math.log(2 * math.pi) / 2
        log_norm = self.log_norms[used] + math.log(self._cumulative[-1] * abs(last - first) / 2)
        return np.asarray(self.log_marginal @ basis + conditional - v @ np.abs(self.signs) - log_norm)

    def _basis(self, along: Array) -> Array:
        return np.asarray(np.cos(np.outer(np.arange(len(self.centre)), np.arccos(np.clip(along, -1, 1)))))

    @cached_property
    def _columns(self) -> list[int]:
        return [self.variables.index(name) for name in self.names]

    @cached_property
    def _ends(self) -> Array:
        return log_transformed(self.limits[0], self.signs[0])

    @cached_property
    def _cumulative(self) -> Array:
        density = np.exp(chebval((_GRID[1:] + _GRID[:-1]) / 2, self.log_marginal))
        return np.append(0.0, np.cumsum(density * np.diff(_GRID)))


def log_transformed(values: Array, signs: Array) -> Array:
    """The variables v of a `ConditionalGaussian`."""
    return np.asarray(np.log(np.abs(values), out=values.copy(), where=signs != 0))
