"""Gaussian data against a prediction that is linear in Gaussian parameters (docs/methods/data-points.md).

The data less the mean prediction are δ = S x + N ν + F β + noise. The other data give x ~ N(0, 1). The
nuisance parameters ν have the prior N(0, 1), and β a flat one. The noise has the covariance C = Λ⁻¹.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve
from scipy.sparse.linalg import splu

from cosmogain.common.arrays import Array
from cosmogain.stats.points.linearisation import Quadratic

_ROUNDING = 1e-9


class Subset(NamedTuple):
    """What some of the points say, with ν and β marginalised."""

    likelihood: Quadratic
    """Of x."""
    chi2: float
    """δᵀ (C + SSᵀ + NNᵀ)⁻¹ δ at the best β."""
    dof: int


class Fit(NamedTuple):
    """The points once ν and β are fitted to them."""

    residuals: Array
    """Data less prediction."""
    spread: Array
    """What is left of S: the prediction's covariance is spread spreadᵀ."""
    taken: Array
    """The fit takes taken takenᵀ from the covariance of the noise."""
    pulls: Array
    """Each residual over its standard deviation. NaN if the fit leaves it no freedom."""
    absorbed: float
    """The degrees of freedom that the fit takes."""


@dataclass(frozen=True, eq=False)
class LinearData:
    """δ as `offsets` (n,), S as `shared`, N as `nuisance` and F as `free`, each (n, columns).

    `errors` are the roots of C's diagonal, and `precision` is Λ, dense or sparse.
    """

    offsets: Array
    errors: Array
    precision: Any
    shared: Array
    nuisance: Array
    free: Array

    @cached_property
    def _columns(self) -> Array:
        """δ, S, N, and F with columns of length 1."""
        lengths = np.sqrt(np.sum(self.free * (self.precision @ self.free), axis=0))
        return np.column_stack([self.offsets, self.shared, self.nuisance, self.free / lengths])

    @cached_property
    def _weighted(self) -> Array:
        return np.asarray(self.precision @ self._columns)

    @cached_property
    def _gram(self) -> Array:
        return np.asarray(self._columns.T @ self._weighted)

    def _covariance(self, gram: Array, first: int) -> tuple[Array, int]:
        """That of the fitted coefficients of the columns from `first` on, and how many β are not measured."""
        flat = np.arange(first, len(gram)) >= len(gram) - self.free.shape[1]
        curvature = gram[first:, first:] + np.diag(~flat)
        values, vectors = np.linalg.eigh(curvature[np.ix_(flat, flat)])
        lost = vectors[:, values < _ROUNDING]
        curvature[np.ix_(flat, flat)] += lost @ lost.T
        return np.linalg.inv(curvature), lost.shape[1]

    def subset(self, left_out: Array | None = None) -> Subset:
        """The points outside a mask. The others get free offsets, so C is not inverted again."""
        gram, count = self._gram, self.offsets.size
        if left_out is not None:
            rows = np.flatnonzero(left_out)
            block, weighted = self.precision[rows][:, rows], self._weighted[rows]
            is_sparse = sparse.issparse(block)
            solved = (
                splu(block.tocsc()).solve(weighted) if is_sparse else solve(block, weighted, assume_a="pos")
            )
            gram, count = gram - weighted.T @ solved, count - rows.size
        end = 1 + self.shared.shape[1]
        covariance, lost = self._covariance(gram, end)
        form = gram[:end, :end] - gram[:end, end:] @ covariance @ gram[end:, :end]
        likelihood = Quadratic(form[1:, 1:], form[1:, 0])
        explained = likelihood.slope @ np.linalg.solve(
            np.eye(end - 1) + likelihood.precision, likelihood.slope
        )
        return Subset(likelihood, float(form[0, 0] - explained), count - self.free.shape[1] + lost)

    def fit(self) -> Fit:
        """The marginal pulls: e = δ − A â for A = (N, F), over the root of diag(C − A cov(â) Aᵀ + S'S'ᵀ).

        S' is S less its own fit. Each pull is a unit normal if the data agree, but they are correlated.
        """
        end = 1 + self.shared.shape[1]
        fitted, covariance = self._columns[:, end:], self._covariance(self._gram, end)[0]
        left = self._columns[:, :end] - fitted @ (covariance @ self._gram[end:, :end])
        residuals, spread = left[:, 0], left[:, 1:]
        taken = fitted @ np.linalg.cholesky(covariance)
        variance = self.errors**2 - np.vecdot(taken, taken) + np.vecdot(spread, spread)
        absorbed = float(np.sum(covariance * self._gram[end:, end:]))
        return Fit(residuals, spread, taken, _ratio(residuals, variance, self.errors**2), absorbed)

    def conditional_pulls(self) -> Array:
        """Each point against what the other data and all other points predict: (M δ)ᵢ / √Mᵢᵢ.

        M is the inverse of C + SSᵀ + NNᵀ + FFᵀ·∞.
        """
        weighted, covariance = self._weighted[:, 1:], self._covariance(self._gram, 1)[0]
        pulled = self._weighted[:, 0] - weighted @ (covariance @ self._gram[1:, 0])
        diagonal = self.precision.diagonal()
        return _ratio(pulled, diagonal - np.vecdot(weighted @ covariance, weighted), diagonal)

    def binned(self, columns: Array, bins: Array, shape: Array) -> tuple[Array, Array]:
        """Each column's generalised least-squares amplitude of `shape` in each bin, and the errors."""
        basis = sparse.csr_array((shape, (np.arange(bins.size), bins)))
        weighted = basis.T @ self.precision
        curvature = weighted @ basis
        covariance = np.linalg.inv(curvature.toarray() if sparse.issparse(curvature) else curvature)
        return covariance @ (weighted @ columns), np.sqrt(np.diag(covariance))


def _ratio(values: Array, variances: Array, scale: Array) -> Array:
    """Values over their standard deviations; NaN where those are rounding."""
    return np.asarray(values / np.sqrt(np.where(variances > _ROUNDING * scale, variances, np.nan)))
