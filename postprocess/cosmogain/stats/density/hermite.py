"""Products of Hermite functions in several variables, without their Gaussian factor.

Each is a product over two halves of the axes, of which there are far fewer. Points are y (d, n).
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.linalg import chunks
from cosmogain.stats.polynomials import count, terms

_CHUNK = 512
# Nearer than this, single precision cannot overflow, and is twice as fast.
_NEAR = 10.0


@cache
def _all_orders(dim: int, order: int) -> Array:
    """The order along each axis (k, dim) of every function up to a total order."""
    return np.array([[term.count(axis) for axis in range(dim)] for term in terms(dim, order)], dtype=int)


def partial_sums(y: Array, orders: Array, coefficients: Array, sizes: Array) -> Array:
    """The series of the functions of these orders (k, d), cut after each of `sizes` terms: (sizes, n)."""
    i, j, halves = _halves(y, orders[: sizes.max()])
    kept = coefficients[: len(i)] * (np.arange(len(i)) < sizes[:, None])
    if len(sizes) > 1:
        return np.hstack(
            [kept.astype(one.dtype) @ (one[i] * other[j]) for _, one, other in halves], dtype=float
        )
    matrix = np.zeros((i.max() + 1, j.max() + 1))
    matrix[i, j] = kept[0]
    sums = [np.einsum("in,in->n", one, matrix.astype(one.dtype) @ other) for _, one, other in halves]
    return np.hstack(sums, dtype=float)[None]


def weighted_sums(y: Array, weights: Array, orders: Array) -> Array:
    """The sum of w f over the points, for each function f of these orders."""
    i, j, halves = _halves(y, orders)
    scale, relative = _relative(weights)
    total = np.zeros((i.max() + 1, j.max() + 1))
    for rows, one, other in halves:
        total += (one * relative[rows].astype(one.dtype)) @ other.T
    return np.asarray(scale * total[i, j])


def all_sums(y: Array, weights: Array, order: int) -> tuple[Array, Array, Array]:
    """All orders (k, d) up to a total, and for each function f the sums of w f and of (w f)²."""
    half = len(y) // 2
    left, right = _all_orders(half, order), _all_orders(len(y) - half, order)
    # The left halves of one degree pair with the first right halves only.
    degrees = left.sum(axis=1)
    blocks = [
        (slice(*np.searchsorted(degrees, [degree, degree + 1])), slice(count(len(y) - half, order - degree)))
        for degree in np.unique(degrees)
    ]
    scale, relative = _relative(weights)
    sums = np.zeros((2, len(left), len(right)))
    for rows, table in _tables(y, order):
        first, second = _products(table[:half], left), _products(table[half:], right)
        first *= relative[rows].astype(first.dtype)
        for total, one, other in ((sums[0], first, second), (sums[1], first**2, second**2)):
            for some, few in blocks:
                total[some, few] += one[some] @ other[few].T
    i, j = np.nonzero(degrees[:, None] + right.sum(axis=1) <= order)
    return np.hstack([left[i], right[j]]), scale * sums[0, i, j], scale**2 * sums[1, i, j]


def _relative(weights: Array) -> tuple[float, Array]:
    """The largest weight, and all in units of it, without the slow subnormal numbers."""
    scale = float(weights.max())
    return scale, np.where(weights > 1e-12 * scale, weights / scale, 0)


def _halves(y: Array, orders: Array) -> tuple[Array, Array, Iterator[tuple[slice, Array, Array]]]:
    """Which left and right half each function has, and the halves' values for a few rows at a time."""
    half = len(y) // 2
    (left, i), (right, j) = (
        np.unique(part, axis=0, return_inverse=True) for part in np.split(orders, [half], 1)
    )
    tables = _tables(y, orders.max())
    return (
        i.ravel(),
        j.ravel(),
        ((rows, _products(t[:half], left), _products(t[half:], right)) for rows, t in tables),
    )


def _tables(y: Array, order: int) -> Iterator[tuple[slice, Array]]:
    """φₙ(y) e^(y²/2) for n up to `order`, as (d, order + 1, rows), by recurrence."""
    for rows in chunks(y.shape[1], _CHUNK):
        near = y[:, rows].astype(np.float32 if np.abs(y[:, rows]).max() < _NEAR else float)
        table = np.zeros((len(y), order + 2, near.shape[1]), near.dtype)
        table[:, 1] = np.pi**-0.25
        for n in range(1, order + 1):
            table[:, n + 1] = (2 / n) ** 0.5 * near * table[:, n] - ((n - 1) / n) ** 0.5 * table[:, n - 1]
        yield rows, table[:, 1:]


def _products(table: Array, orders: Array) -> Array:
    """The functions (k, rows) of these orders (k, d), from the one-dimensional ones in a table."""
    if not len(table):
        return np.ones((len(orders), table.shape[2]), table.dtype)
    result: Array = table[0][orders[:, 0]]
    for functions, column in zip(table[1:], orders.T[1:], strict=True):
        result *= functions[column]
    return result
