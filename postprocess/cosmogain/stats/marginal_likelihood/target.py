"""ln P between the samples, by regression on its values at them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.fitted import Density
from cosmogain.stats.linalg import chunks, gram, whitener
from cosmogain.stats.polynomials import count, monomials
from cosmogain.stats.quantiles import quantiles
from cosmogain.stats.samples.folds import fold_labels
from cosmogain.stats.samples.weighted import Samples

_MOST_TERMS = 250
_MOST_SCORES = 1000
_RIDGES = (1e-9, 1e-3, 1e-1)
# A quadratic that misses by less than this variance needs no help.
_EXACT = 1e-4
_CHUNK = 2048
_KNOT_LEVELS = np.array([0.04, 0.2, 0.5, 0.9])
_OUTWARD = np.sign(_KNOT_LEVELS - 0.6)[:, None, None]


@dataclass(frozen=True, eq=False)
class _Basis:
    """Polynomials in the whitened parameters and, if `rich`, the ways in which the density can change."""

    samples: Samples
    density: Density
    rich: bool

    @cached_property
    def knots(self) -> Array:
        """The splines' knots (level, parameter, 1), at weighted quantiles of each parameter."""
        weights = self.samples.weights
        return np.array([quantiles(x, weights, _KNOT_LEVELS) for x in self.samples.values.T]).T[:, :, None]

    def white(self, points: Array) -> Array:
        """Points (n, d) as (d, n) with unit covariance."""
        return np.asarray(whitener(self.samples.cov) @ (points - self.samples.mean).T)

    def groups(self, points: Array, ln_density: Array) -> list[Array]:
        """The density with the linear terms; the quadratic terms; the density's scores; higher terms."""
        dim, white = self.samples.dim, self.white(points)
        degree = max(k for k in range(2, 7) if k == 2 or (self.rich and count(dim, k) <= _MOST_TERMS))
        linear, quadratic, higher = np.split(monomials(white, degree), [count(dim, 1), count(dim, 2)])
        groups = [np.vstack([linear[0], ln_density, linear[1:]]), quadratic]
        if not self.rich:
            return groups
        if degree < 4:
            # Too many cross terms to fit, but each parameter can still have a spline of its own.
            spread = np.sqrt(np.diag(self.samples.cov))[:, None]
            beyond = np.maximum(_OUTWARD * (points.T - self.knots), 0) / spread
            higher = np.vstack([higher, *(beyond * beyond)])
        return [*groups, self.density.scores(points)[:_MOST_SCORES], higher]


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A model of ln P: a fitted density's logarithm, plus a linear regression on a basis."""

    basis: _Basis
    coefficients: Array
    """Of ln P less the density's logarithm."""
    misfit: float
    """The root mean square error of its predictions."""

    def __call__(self, points: Array, ln_density: Array) -> Array:
        """ln P at points (n, d), where the density is not zero and has this logarithm."""
        result = ln_density.copy()
        for rows in chunks(len(points), _CHUNK):
            result[rows] += self.coefficients @ np.vstack(self.basis.groups(points[rows], ln_density[rows]))
        return result


def fit_surrogate(samples: Samples, ln_posterior: Array, density: Density, ln_density: Array) -> Surrogate:
    """Correct a density fitted to the samples' positions by the values of ln P, which hold far more.

    The terms and the ridge are those that best predict one half of the rows from the other.
    """
    halves = fold_labels(samples, 2)
    target = ln_posterior - ln_density
    for rich in (False, True):
        basis = _Basis(samples, density, rich)
        edges = np.cumsum([0, *map(len, basis.groups(samples.values[:2], ln_density[:2]))])
        moments = np.zeros((2, edges[-1] + 1, edges[-1] + 1))
        for half in (0, 1):
            members = np.flatnonzero(halves == half)
            for rows in np.split(members, np.arange(_CHUNK, len(members), _CHUNK)):
                table = np.vstack([*basis.groups(samples.values[rows], ln_density[rows]), target[rows]])
                moments[half] += gram(table, samples.weights[rows])
        choices = ((0,), (0, 1), (0, 2), (0, 1, 2), (0, 1, 3), (0, 1, 2, 3)) if rich else ((0, 1),)
        models = [
            (np.concatenate([np.arange(edges[k], edges[k + 1]) for k in choice]), ridge)
            for choice in choices
            for ridge in (_RIDGES if rich else _RIDGES[:1])
        ]
        misses = [_squared_miss(_solve(moments[0], *model), moments[1]) for model in models]
        if min(misses) < _EXACT:
            break
    best = _solve(moments.sum(axis=0), *models[int(np.argmin(misses))])
    return Surrogate(basis, best, float(np.sqrt(max(min(misses), 0))))


def _solve(moments: Array, columns: Array, ridge: float) -> Array:
    """Ridge regression of the last variable on these columns; the constant and the density are left free."""
    from scipy.linalg import cho_factor, cho_solve

    normal = moments[np.ix_(columns, columns)]
    squares = np.diag(normal)
    spreads = np.maximum(squares - normal[0] ** 2 / normal[0, 0], 0)
    spreads[:2] = 0
    normal += np.diag(ridge * spreads + 1e-10 * squares + 1e-300)
    coefficients = np.zeros(len(moments) - 1)
    factor = cho_factor(normal, overwrite_a=True, check_finite=False)
    coefficients[columns] = cho_solve(factor, moments[columns, -1], check_finite=False)
    return coefficients


def _squared_miss(coefficients: Array, moments: Array) -> float:
    """The mean square residual of a regression, from the second moments of its terms and its target."""
    residual = np.r_[coefficients, -1]
    return float(residual @ moments @ residual / moments[0, 0])
