"""Measurements with Gaussian errors."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg.lapack import dtrtri

from cosmogain.common.arrays import Array, Scalars, dot
from cosmogain.common.errors import InputError
from cosmogain.stats.linalg import covariance_factor

_MOST_DENSE = 100  # independent measurements, beyond which a sparse matrix is quicker


def gaussian_log_like(residual: Array) -> Scalars:
    """ln L = −χ²/2 of a whitened residual, or of each in a batch."""
    return -0.5 * dot(residual, residual)


class GaussianData:
    """Measurements d with Gaussian errors. A prediction m has χ² = |W (m − d)|², where WᵀW = C⁻¹.

    Args:
        values: d.
        covariance: C, which must be symmetric and positive definite.
        errors: independent 1σ errors, in place of `covariance`.
        keep: a mask of the measurements that enter χ².
        source: what messages call the data.
    """

    def __init__(
        self,
        values: ArrayLike,
        covariance: ArrayLike | None = None,
        *,
        errors: ArrayLike | None = None,
        keep: ArrayLike | None = None,
        source: object = "data",
    ) -> None:
        self.values, self._source = np.atleast_1d(np.asarray(values, dtype=float)), source
        if self.values.ndim != 1 or not np.isfinite(self.values).all():
            raise InputError(f"{source}: the measurements must be one row of finite numbers.")
        if (covariance is None) == (errors is None):
            raise InputError(f"{source}: give either a covariance or `errors`.")
        self._covariance = None if covariance is None else np.atleast_2d(np.asarray(covariance, dtype=float))
        if self._covariance is None:
            self.errors = np.atleast_1d(np.asarray(errors, dtype=float))
            if (
                self.errors.shape != self.values.shape
                or not ((self.errors > 0) & (self.errors < np.inf)).all()
            ):
                raise InputError(f"{source}: each of the {self.values.size} values needs one positive error.")
        else:
            self._factor = covariance_factor(self._covariance, self.values.size, source)
            self.errors = np.sqrt(np.diag(self._covariance))
        self._use(np.ones(self.values.size, dtype=bool) if keep is None else np.asarray(keep))

    @property
    def covariance(self) -> Array:
        """C, which is diagonal if only errors were given."""
        return np.diag(self.errors**2) if self._covariance is None else self._covariance

    def _use(self, keep: Array) -> None:
        """Set the mask, W (`whiten`) and W d (`whitened`)."""
        if keep.dtype != bool or keep.shape != self.values.shape:
            raise InputError(f"{self._source}: `keep` must be true or false for each of the measurements.")
        if not keep.any():
            raise InputError(f"{self._source}: the cuts leave no measurement.")
        self.keep, kept = keep, np.flatnonzero(keep)
        self.whiten: Array
        if self._covariance is None:
            diagonal = sparse.diags_array(1 / self.errors, format="csr")[kept]
            self.whiten = diagonal if keep.size > _MOST_DENSE else diagonal.toarray()
        else:
            factor = self._factor if keep.all() else np.linalg.cholesky(self._covariance[np.ix_(keep, keep)])
            self.whiten = np.zeros((kept.size, keep.size))
            self.whiten[:, keep] = dtrtri(factor, lower=True)[0]
        self.whitened = self.whiten @ self.values

    def whiten_prediction(self, prediction: ArrayLike) -> Array:
        """W m, for one prediction or for a batch with a leading axis."""
        prediction = np.array(prediction, copy=None, ndmin=1)
        if prediction.shape[-1] != self.values.size or prediction.ndim > 2:
            raise InputError(f"Expected a prediction of shape {self.values.shape}, got {prediction.shape}.")
        product: Array = self.whiten.dot(prediction) if prediction.ndim == 1 else prediction @ self.whiten.T
        return product

    def residual(self, prediction: ArrayLike) -> Array:
        """W (m − d): prediction minus data, in units in which the errors are independent and 1."""
        residual: Array = self.whiten_prediction(prediction) - self.whitened
        return residual

    def cut(self, keep: Array) -> Self:
        """A copy of the data with this mask on top of its own."""
        data = copy(self)
        data._use(self.keep & keep)
        return data

    def mock(self, prediction: ArrayLike, rng: np.random.Generator | None = None) -> Self:
        """A prediction as data, with the same errors and cuts, and with noise if there is a generator."""
        data = copy(self)
        data.values = np.array(prediction, dtype=float, ndmin=1)
        if rng is not None:
            noise = rng.standard_normal(self.values.size)
            data.values += self.errors * noise if self._covariance is None else self._factor @ noise
        data.whitened = self.whiten @ data.values
        return data
