"""Long vectors that vary in few directions, as predictions for many rows do, in those directions alone."""

import numpy as np

from cosmogain.common.arrays import Array

MOST_COLUMNS = 2048
"""Longer vectors than this are never kept whole."""
# In units of the errors. What is left out of a vector would add at most 1e-5 nats to a gain.
_TOLERANCE = 0.003
_ROUNDING = 1e-7


class Span:
    """An orthonormal basis that grows to hold every vector that it is shown, by Gram and Schmidt."""

    def __init__(self) -> None:
        self.axes: Array = np.empty((0, 0))

    def coordinates(self, vectors: Array) -> Array:
        """The coordinates (n, k) of vectors (n, m), adding any axes needed. Later axes get zero."""
        axes = self.axes.reshape(-1, vectors.shape[1])
        rest = vectors - vectors @ axes.T @ axes
        allowed = np.maximum(_TOLERANCE**2, _ROUNDING**2 * np.vecdot(vectors, vectors))
        while (excess := np.vecdot(rest, rest) / allowed).max() > 1:
            axis = rest[excess.argmax()]
            axis = axis - axes @ axis @ axes
            axis /= np.linalg.norm(axis)
            axes, rest = np.vstack([axes, axis]), rest - np.outer(rest @ axis, axis)
        self.axes = axes if len(axes) else np.eye(1, vectors.shape[1])
        return np.asarray(vectors @ self.axes.T)


def widened(coordinates: Array, count: int) -> Array:
    """Earlier coordinates (n, k) in a `Span`, now that it has `count` axes."""
    return np.pad(coordinates, ((0, 0), (0, count - coordinates.shape[1])))
