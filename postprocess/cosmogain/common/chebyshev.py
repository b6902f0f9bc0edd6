"""Smooth functions held as values at Chebyshev nodes, so that calculus on them is one matrix product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from cosmogain.common.arrays import Array, Scalars, clip, column, functions


@dataclass(frozen=True)
class Chebyshev:
    """`count` Chebyshev nodes of the first kind, ascending, between `low` and `high`."""

    low: float
    high: float
    count: int

    @cached_property
    def nodes(self) -> Array:
        """The Chebyshev points of the first kind, between `low` and `high`."""
        return self.low + (self.high - self.low) * (chebyshev.chebpts1(self.count) + 1) / 2

    @cached_property
    def _degrees(self) -> Array:
        return np.arange(self.count, dtype=float)

    @cached_property
    def _to_coefficients(self) -> Array:
        """The matrix from values at the nodes to Chebyshev coefficients."""
        return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(self.count), self.count - 1))

    def interpolation(self, points: Array) -> Array:
        """The matrix from values at the nodes to values at `points`."""
        polynomials: Array = chebyshev.chebvander(self._to_unit(points), self.count - 1)
        return polynomials @ self._to_coefficients

    def weights(self, point: Scalars) -> Array:
        """One row of `interpolation`, quickly, for a point (or a batch) between `low` and `high`."""
        angle = functions(point).acos(
            clip((2 * point - self.low - self.high) / (self.high - self.low), -1.0, 1.0)
        )
        row: Array = np.cos(column(angle) * self._degrees).dot(self._to_coefficients)
        return row

    def integration(self, points: Array) -> Array:
        """The matrix from values at the nodes to their integral from `low` to each of `points`."""
        integrated: Array = chebyshev.chebint(self._to_coefficients, lbnd=-1, scl=(self.high - self.low) / 2)
        polynomials: Array = chebyshev.chebvander(self._to_unit(points), self.count)
        return polynomials @ integrated

    def differentiation(self) -> Array:
        """The matrix from values at the nodes to their derivative there."""
        derived: Array = chebyshev.chebder(self._to_coefficients, scl=2 / (self.high - self.low))
        polynomials: Array = chebyshev.chebvander(self._to_unit(self.nodes), self.count - 2)
        return polynomials @ derived

    def _to_unit(self, points: Array) -> Array:
        """The points, mapped from [low, high] to [−1, 1]."""
        return np.asarray((2 * points - self.low - self.high) / (self.high - self.low))
