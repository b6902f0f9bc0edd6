"""Measurements with Gaussian errors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError


def cholesky(covariance: Array, size: int, source: object) -> Array:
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


class GaussianData:
    """Values and their covariance, checked once. Only those that `keep` marks are used.

    `source` names them in errors.
    """

    def __init__(
        self, values: ArrayLike, covariance: ArrayLike, *, keep: Array | None = None, source: object = "data"
    ) -> None:
        self.values = np.atleast_1d(np.asarray(values, dtype=float))
        self.covariance = np.atleast_2d(np.asarray(covariance, dtype=float))
        size = self.values.size
        if self.values.ndim != 1 or not np.isfinite(self.values).all():
            raise InputError(f"{source}: the measurements must be one row of finite numbers.")
        self._factor = cholesky(self.covariance, size, source)
        self.keep = np.ones(size, dtype=bool) if keep is None else keep
        if not self.keep.any():
            raise InputError(f"{source}: the cuts leave no measurement.")
        kept_factor = np.linalg.cholesky(self.covariance[np.ix_(self.keep, self.keep)])
        self.whiten: Array = solve_triangular(kept_factor, np.eye(size)[self.keep], lower=True)
        self.whitened = self.whiten @ self.values

    def residual(self, prediction: Array) -> Array:
        """Prediction minus data, in units in which the errors are independent and 1."""
        if prediction.shape != self.values.shape:
            raise InputError(f"Expected a prediction of shape {self.values.shape}, got {prediction.shape}.")
        residual: Array = self.whiten.dot(prediction) - self.whitened
        return residual

    def mock(self, prediction: Array, rng: np.random.Generator) -> "GaussianData":
        """Data drawn about a prediction, with the same errors and cuts."""
        noise = self._factor @ rng.standard_normal(self.values.size)
        return GaussianData(prediction + noise, self.covariance, keep=self.keep, source="mock data")
