"""A sparse polynomial that stands in for a smooth model, at a fraction of a microsecond for each point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.polynomials import products

_MOST_TERMS, _MOST_ROUNDS, _MOST_CANDIDATES, _MOST_IN_A_ROUND = 250, 14, 400, 25
_SCREENED_OUTPUTS = 6
# A term must remove this much of the mean square miss, which is in units of the errors, or this share of it.
_LEAST_GAIN, _LEAST_SHARE = 2e-5, 0.003
_GOOD_ENOUGH = 0.03**2
_OUTLIER = 3  # times the median miss

_Term = tuple[int, ...]
"""A monomial, named by its variables in order: x₀² x₂ is (0, 0, 2)."""


@dataclass(frozen=True, eq=False)
class Emulator:
    """A polynomial with a row of coefficients for each term, and a column for each output."""

    terms: tuple[_Term, ...]
    """Each follows the term that lacks its last variable."""
    coefficients: Array

    def __call__(self, points: Array) -> Array:
        """The outputs (..., k) at points (..., d)."""
        x = np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T)
        return np.asarray(products(x, self.terms).T @ self.coefficients).reshape(
            *points.shape[:-1], self.coefficients.shape[1]
        )

    def in_first(self, dim: int, others: Array) -> tuple[tuple[_Term, ...], Array]:
        """The terms in the first `dim` variables, with coefficients (n, terms, k) at n `others`."""
        parts = [tuple(axis for axis in term if axis < dim) for term in self.terms]
        rest = [tuple(axis - dim for axis in term if axis >= dim) for term in self.terms]
        values, terms = _selected(np.ascontiguousarray(others.T), rest).T, tuple(sorted(set(parts)))
        groups = ([row for row, part in enumerate(parts) if part == term] for term in terms)
        return terms, np.stack([values[:, rows] @ self.coefficients[rows] for rows in groups], axis=1)


def slopes_of(model: Callable[[Array], Array], points: Array, axes: Array) -> tuple[Array, Array]:
    """The outputs (n, 1, k) at points (n, 1, d), and their slopes (n, d, k) along the rows of `axes`."""
    dim, step = points.shape[-1], 1e-5
    values = model(points + step * np.eye(dim + 1, dim, -1) @ axes)
    return values[:, :1], (values[:, 1:] - values[:, :1]) / step


def ridge_solve(slopes: Array, misses: Array, offsets: Array | float = 0.0) -> Array:
    """The steps s (n, 1, d) that minimise |misses − s slopes|² + |offsets − s|².

    By the slopes' singular values: the normal equations lose their unit matrix to rounding beside steep ones.
    """
    axes, strengths, _ = np.linalg.svd(slopes, full_matrices=slopes.shape[2] < slopes.shape[1])
    strengths = np.pad(strengths, ((0, 0), (0, slopes.shape[1] - strengths.shape[1])))
    return np.asarray((misses @ slopes.mT + offsets) @ axes / (1 + strengths[:, None] ** 2) @ axes.mT)


def fit_emulator(points: Array, outputs: Array) -> Emulator:
    """Grow the polynomial from its useful terms, for standardised points (n, d) and whitened outputs (n, k).

    A prior is wide in few directions, so few terms are of high degree. Points that the polynomial keeps
    missing count less, so that a wild corner of the prior does not spoil the rest.
    """
    x, rows = np.ascontiguousarray(points.T), len(points)
    terms: list[_Term] = [()]
    weights = np.ones(rows)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        values = _selected(x, terms)
        basis, triangle = np.linalg.qr((values * weights).T)
        coefficients = np.linalg.solve(triangle, (basis.T * weights) @ outputs)
        misses = outputs - values.T @ coefficients
        weighted, room = misses * weights[:, None], min(_MOST_TERMS, rows // 8) - len(terms)
        if room <= 0 or not rounds_left or np.sum(weighted**2) < _GOOD_ENOUGH * rows:
            break
        candidates, columns = _candidates(x, terms, values * weights, weights, basis.T, weighted)
        most = min(room, _MOST_IN_A_ROUND)
        chosen = _best(columns @ columns.T, columns @ weighted, float(np.sum(weighted**2)), rows, most)
        if not chosen:
            break
        terms += [candidates[index] for index in chosen]
        sizes = np.linalg.norm(misses, axis=1)
        weights = 1 / np.maximum(1, sizes / (_OUTLIER * np.median(sizes) + _GOOD_ENOUGH**0.5))
    closed = _with_prefixes(terms)
    padded = np.zeros((len(closed), outputs.shape[1]))
    padded[[closed.index(term) for term in terms]] = coefficients
    return Emulator(closed, padded)


def _candidates(
    x: Array, terms: list[_Term], weighted: Array, weights: Array, basis: Array, misses: Array
) -> tuple[list[_Term], Array]:
    """Terms times a variable or its square, with what of each the terms so far do not span.

    Of many, those are taken that correlate best with the misses' principal components.
    """
    main = misses @ np.linalg.eigh(misses.T @ misses)[1][:, -_SCREENED_OUTPUTS:]
    scores: dict[_Term, float] = {}
    for power in (1, 2):
        overlaps = weighted @ (x.T[:, :, None] ** power * main[:, None]).reshape(len(main), -1)
        found = np.sum(overlaps.reshape(len(terms), len(x), -1) ** 2, axis=2)
        found /= weighted**2 @ x.T ** (2 * power)
        for term, row in zip(terms, found.tolist(), strict=True):
            scores |= {tuple(sorted(term + (axis,) * power)): score for axis, score in enumerate(row)}
    best = sorted(scores.keys() - terms, key=lambda term: (-scores[term], term))[:_MOST_CANDIDATES]
    candidates = sorted(best, key=lambda term: (len(term), term))
    values = _selected(x, candidates) * weights
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    return candidates, values - values @ basis.T @ basis


def _best(gram: Array, overlaps: Array, miss: float, rows: int, most: int) -> list[int]:
    """Forward selection, as a pivoted Cholesky factorisation of the candidates' inner products."""
    lengths, factor = np.diag(gram).copy(), np.zeros((0, len(gram)))
    least_length = np.maximum(1e-8 * lengths, 1e-20)
    chosen: list[int] = []
    while len(chosen) < most:
        gains = np.where(lengths > least_length, np.sum(overlaps**2, axis=1) / np.fmax(lengths, 1e-20), 0)
        best = int(gains.argmax())
        if gains[best] < max(_LEAST_GAIN * rows, _LEAST_SHARE * miss):
            break
        column = (gram[best] - factor[:, best] @ factor) / np.sqrt(lengths[best])
        overlaps = overlaps - np.outer(column, overlaps[best] / np.sqrt(lengths[best]))
        lengths, factor, miss = lengths - column**2, np.vstack([factor, column]), miss - gains[best]
        chosen.append(best)
    return chosen


def _with_prefixes(terms: list[_Term]) -> tuple[_Term, ...]:
    """The terms, with all that `products` builds them from."""
    return tuple(sorted({term[:length] for term in terms for length in range(len(term) + 1)}))


def _selected(x: Array, terms: list[_Term]) -> Array:
    """The values (terms, n) of any monomials of x (d, n)."""
    closed = _with_prefixes(terms)
    position = {term: row for row, term in enumerate(closed)}
    return products(x, closed)[[position[term] for term in terms]]
