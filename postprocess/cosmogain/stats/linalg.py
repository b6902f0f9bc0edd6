"""Linear algebra that the estimators share."""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError


def chunks(n: int, size: int) -> list[slice]:
    """Slices that cover n rows, `size` at a time, to bound the memory of a matrix product."""
    return [slice(start, start + size) for start in range(0, n, size)]


def whitener(cov: Array) -> Array:
    """L⁻¹ for cov = L Lᵀ, which takes column vectors to unit covariance."""
    return np.linalg.inv(np.linalg.cholesky(cov))


def gram(rows: Array, weights: Array) -> Array:
    """Σₙ wₙ xₙ xₙᵀ, for the columns xₙ of `rows` (k, n)."""
    scaled = rows * np.sqrt(weights)
    return np.asarray(scaled @ scaled.T)


def solve(matrix: Array, vector: Array) -> Array:
    """Solve a positive semi-definite system, whatever the scales of its variables."""
    return np.asarray(np.linalg.solve(matrix + np.diag(1e-10 * np.diag(matrix) + 1e-300), vector))


def unit(vectors: Array) -> Array:
    """The vectors (..., d) scaled to unit length. A zero vector stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))


def covariance_factor(covariance: Array, size: int, source: object) -> Array:
    """The lower Cholesky factor of the covariance of `size` measurements. Errors name the `source`."""
    if covariance.shape != (size, size):
        raise InputError(
            f"{source}: {size} measurements need a {size} x {size} covariance, "
            f"but it is {' x '.join(map(str, covariance.shape))}."
        )
    scale = np.sqrt(np.abs(np.diag(covariance)))
    if not (np.abs(covariance - covariance.T) <= 1e-3 * np.outer(scale, scale)).all():
        raise InputError(f"{source}: the covariance is not symmetric, or not finite.")
    try:
        return np.linalg.cholesky((covariance + covariance.T) / 2)
    except np.linalg.LinAlgError:
        raise InputError(f"{source}: the covariance is not positive definite.") from None
