"""A density that follows one thin, curved degeneracy far into its tails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebval
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.stats.density.distribution import (
    Distribution,
    Seed,
    draws_within,
    inside,
    log_pdf_within,
    sobol,
)
from cosmogain.stats.polynomials import monomials

_CHUNK = 4096
_GRID = np.linspace(-1, 1, 4001)


@dataclass(frozen=True, eq=False)
class ConditionalGaussian(Distribution):
    """p(v₀) Π p(vᵢ | v₀ … vᵢ₋₁), cut at hard bounds, where v is a parameter or the logarithm of its size.

    v₀ runs along the degeneracy. Each later factor is Gaussian, with a mean that is quadratic in those
    between. `log_marginal` to `log_width` are Chebyshev series in v₀ (first axis), over its bounds.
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
    essential: int = 1
    """How many leading variables a marginal must keep. It does without the bounds of the others."""

    @cached_property
    def bounds(self) -> Array:
        return self.limits[self._columns]

    def log_pdf(self, points: ArrayLike) -> Array:
        return log_pdf_within(self.bounds, points, self._log_pdf)

    def sample(self, n: int, rng: Seed = None) -> Array:
        generator = np.random.default_rng(rng)

        def draw(_: int) -> Array:
            scores = generator.standard_normal((_CHUNK, len(self.names) - 1))
            return self.from_standard(generator.random(_CHUNK), scores)

        return draws_within(self.bounds, n, draw)

    def quasi_sample(self, n: int, rng: Seed = None) -> Array:
        from scipy.special import ndtri

        generator, tried, points = np.random.default_rng(rng), n, np.empty((0, len(self.names)))
        # All come from one sequence, so one that is too short is replaced.
        while len(points) < n:
            tried *= 2
            cube = sobol(tried, len(self.names), generator)
            points = self.from_standard(cube[:, 0], ndtri(cube[:, 1:]))
            points = points[self.contains(points)]
        return points[:n]

    def marginal(self, columns: Sequence[int]) -> "ConditionalGaussian | None":
        names = tuple(self.names[column] for column in columns)
        is_leading = set(names) == set(self.variables[: max(len(names), self.essential)])
        return replace(self, names=names) if is_leading else None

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
        """Whether rows (n, d) lie within the bounds."""
        return inside(self.bounds, rows)

    def _log_pdf(self, rows: Array) -> Array:
        """ln p within the bounds: the first variable's marginal, the conditionals and the Jacobian."""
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
        """The Chebyshev polynomials (terms, n) of v₀, scaled to [−1, 1]."""
        return np.asarray(np.cos(np.outer(np.arange(len(self.centre)), np.arccos(np.clip(along, -1, 1)))))

    @cached_property
    def _columns(self) -> list[int]:
        """The place of each of `names` among the `variables`."""
        return [self.variables.index(name) for name in self.names]

    @cached_property
    def _ends(self) -> Array:
        """The limits of the first variable, after its transformation."""
        return log_transformed(self.limits[0], self.signs[0])

    @cached_property
    def _cumulative(self) -> Array:
        """The cumulative mass of v₀ on the grid, not normalised."""
        density = np.exp(chebval((_GRID[1:] + _GRID[:-1]) / 2, self.log_marginal))
        return np.append(0.0, np.cumsum(density * np.diff(_GRID)))


def log_transformed(values: Array, signs: Array) -> Array:
    """The variables v of a `ConditionalGaussian`: ln |value| where the sign is not 0, and else the value."""
    return np.asarray(np.log(np.abs(values), out=values.copy(), where=signs != 0))
