"""What the other data say of the parameters, as a Gaussian near the joint posterior.

Coordinates are those in which the joint posterior has mean 0 and covariance 1.
"""

from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array


class Quadratic(NamedTuple):
    """ln P = `slope`·u − uᵀ `precision` u / 2, up to a constant."""

    precision: Array
    slope: Array

    @classmethod
    def of_moments(cls, mean: Array, cov: Array) -> "Quadratic":
        """The Gaussian with these moments."""
        precision = np.linalg.inv(cov)
        return cls(precision, precision @ mean)

    @classmethod
    def of_residuals(cls, residual: Array, jacobian: Array) -> "Quadratic":
        """−|residual + jacobian u|² / 2, which is Gauss and Newton's approximation."""
        return cls(jacobian.T @ jacobian, -residual @ jacobian)

    @property
    def peak(self) -> Array:
        """The maximum, which is the mean."""
        return np.linalg.solve(self.precision, self.slope)

    def times(self, other: "Quadratic") -> "Quadratic":
        """The product of the two densities."""
        return Quadratic(self.precision + other.precision, self.slope + other.slope)

    def log_at(self, point: Array) -> float:
        """ln P at a point, less that at 0."""
        return float(point @ (self.slope - self.precision @ point / 2))

    def misfit(self) -> float:
        """The Kullback–Leibler divergence of the unit Gaussian from this one, in nats."""
        values = np.linalg.eigvalsh(self.precision)
        return float(np.sum(values - 1 - np.log(values)) + self.peak @ self.slope) / 2


def fitted_quadratic(points: Array, log_density: Array, widest: Quadratic) -> Quadratic:
    """The quadratic that fits a log-density at points (n, d), but is in no direction wider than `widest`.

    What it lacks of that precision comes from `widest`: a flat prior becomes the Gaussian of its moments.
    """
    dim = points.shape[1]
    rows, columns = np.triu_indices(dim)
    design = np.column_stack([np.ones(len(points)), points, points[:, rows] * points[:, columns]])
    fit = np.linalg.lstsq(design.T @ design, (log_density - log_density.mean()) @ design)[0]
    upper = np.zeros((dim, dim))
    upper[rows, columns] = -fit[1 + dim :]
    root = np.linalg.cholesky(widest.precision)
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ (upper + upper.T) @ inverse.T)
    axes = root @ vectors
    lacking = (axes * np.clip(1 - values, 0, 1)) @ axes.T
    return Quadratic((axes * np.maximum(values, 1)) @ axes.T, fit[1 : 1 + dim] + lacking @ widest.peak)
