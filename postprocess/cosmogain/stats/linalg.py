"""Linear algebra that the estimators share."""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError


def gram(rows: Array, weights: Array) -> Array:
    scaled = rows * np.sqrt(weights)
    return np.asarray(scaled @ scaled.T)


def solve(matrix: Array, vector: Array) -> Array:
    """Solve a positive semi-definite system, whatever the scales of its variables."""
    return np.asarray(np.linalg.solve(matrix + np.diag(1e-10 * np.diag(matrix) + 1e-300), vector))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))


def covariance_factor(covariance: Array, size: int, source: object) -> Array:
    """The lower factor of a covariance that is fit for `size` measurements."""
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
