"""Array types, and what lets one formula serve a single point and a batch with a leading axis."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

# numpy's stubs widen float64 in most arithmetic, so a narrower type would only add casts.
Array = NDArray[Any]
# One number, or an array (n,) of them for a batch of n points.
Scalars = Any
# One point of a batch, or an array of the indices of some.
Rows = int | Array


def column(values: Scalars) -> Scalars:
    """A batch's values with a last axis to broadcast along. One point's number stays a number."""
    return values[..., None] if type(values) is ndarray else values


def block(values: Scalars) -> Scalars:
    """The same with two axes to broadcast along."""
    return values[..., None, None] if type(values) is ndarray else values


def row(values: Sequence[Scalars], like: Scalars) -> Array:
    """The inverse of `entries`. If `like` is an array this is a batch, whose points may share some values."""
    return (
        np.stack(np.broadcast_arrays(like, *values)[1:], -1)
        if isinstance(like, np.ndarray)
        else np.array(values)
    )


def times(values: Array, matrix: Array) -> Array:
    """`values @ matrix` as one product, however many leading axes there are."""
    if values.ndim < 3:
        return values.dot(matrix)  # type: ignore[no-any-return]
    return np.asarray(values.reshape(-1, len(matrix)).dot(matrix)).reshape(*values.shape[:-1], -1)


def vecmat(vector: Array, matrix: Array) -> Array:
    """`np.vecmat`, with less overhead for one point."""
    product: Array = vector.dot(matrix) if vector.ndim == 1 else np.vecmat(vector, matrix)
    return product


def matmul(first: Array, second: Array) -> Array:
    """`first @ second` for matrices, likewise."""
    product: Array = first.dot(second) if first.ndim == second.ndim == 2 else first @ second
    return product


def interpolate(x: Scalars, known: Array, values: Array) -> Scalars:
    """`np.interp`, where each point of a batch has its own row of `known`."""
    if known.ndim == 1:
        return np.interp(x, known, values)
    return np.array(list(map(np.interp, x, known, np.broadcast_to(values, known.shape))))


def entries(values: Array) -> Any:
    """The entries along the last axis: Python floats for one point, which are quicker than numpy's."""
    return values.tolist() if values.ndim == 1 else values.T


def functions(values: Scalars) -> Any:
    """The module whose exp, log and sqrt suit these values."""
    return np if type(values) is ndarray else math


def every(condition: Scalars) -> bool:
    """Whether a condition holds at every point."""
    return condition is True or (
        condition is not False and bool(condition.all() if condition.ndim else condition)
    )


def some(condition: Scalars) -> bool:
    """Whether a condition holds at any point."""
    return condition is True or (
        condition is not False and bool(condition.any() if condition.ndim else condition)
    )


def where(condition: Scalars, chosen: Scalars, other: Scalars) -> Scalars:
    """`chosen` where the condition holds, and `other` elsewhere."""
    if type(condition) is ndarray:
        return np.where(condition, chosen, other)
    return chosen if condition else other


def pick(values: Scalars, index: Rows) -> Any:
    """One point's value, or those of some points. What the whole batch shares is returned as it is."""
    if not isinstance(values, np.ndarray):
        return values
    return values[index] if isinstance(index, np.ndarray) else values.item(index)


def picked(params: Mapping[str, Scalars], index: Rows) -> dict[str, Scalars]:
    """`pick` of each parameter."""
    return {name: pick(values, index) for name, values in params.items()}


def groups(*keys: Scalars) -> list[Array]:
    """The rows of a batch, in groups within which each key has one value."""
    table = np.column_stack(np.broadcast_arrays(*keys))
    if (table == table[0]).all():
        return [np.arange(len(table))]
    labels = np.unique(table, axis=0, return_inverse=True)[1].ravel()
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]


def dot(first: Array, second: Array) -> Scalars:
    """The scalar product along the last axis. Only the first may be a batch without the second."""
    return float(first.dot(second)) if first.ndim == 1 else np.vecdot(first, second)


def clip(values: Scalars, low: Scalars, high: Scalars) -> Scalars:
    """The nearest values between `low` and `high`."""
    if type(values) is ndarray:
        return np.minimum(np.maximum(values, low), high)  # np.clip has more overhead
    return low if values < low else high if values > high else values
