"""What all normalised densities have in common."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.samples.weighted import as_floats

Seed = np.random.Generator | int | None
_CHUNK = 8192


class Distribution(Protocol):
    """A normalised density in d parameters. Inherit from it for the defaults of the last two methods."""

    # Only for type checkers: a real property would stop a dataclass from having a field of this name.
    if TYPE_CHECKING:

        @property
        def bounds(self) -> Array:
            """The limits (d, 2) outside which it is zero; infinite where there are none."""

    def log_pdf(self, points: ArrayLike) -> Array:
        """The log-density at points (..., d). One point (d,) gives an array of no dimensions."""

    def sample(self, n: int, rng: Seed = None) -> Array:
        """Independent draws (n, d)."""

    def quasi_sample(self, n: int, rng: Seed = None) -> Array:
        """Draws (n, d) from a scrambled Sobol sequence, whose averages converge faster; else random ones."""
        return self.sample(n, rng)

    def marginal(self, columns: Sequence[int]) -> "Distribution | None":
        """The marginal of these columns, in this order, or None if it has no closed form."""
        return None


def unbounded(dim: int) -> Array:
    """The `bounds` of a density that has none."""
    return np.tile([-np.inf, np.inf], (dim, 1))


def inside(bounds: Array, rows: Array) -> Array:
    """Whether each of the rows (n, d) lies within the bounds (d, 2)."""
    return np.asarray(((rows >= bounds[:, 0]) & (rows <= bounds[:, 1])).all(axis=1))


def log_pdf_within(bounds: Array, points: ArrayLike, log_pdf: Callable[[Array], Array]) -> Array:
    """At points (..., d): `log_pdf` of the rows within the bounds, a chunk at a time, and −∞ elsewhere."""
    given = as_floats(points, "points")
    if given.shape[-1:] != (len(bounds),):
        raise InputError(f"Expected points of shape (..., {len(bounds)}), got {given.shape}.")
    rows = given.reshape(-1, len(bounds))
    kept, result = np.flatnonzero(inside(bounds, rows)), np.full(len(rows), -np.inf)
    for start in range(0, len(kept), _CHUNK):
        chunk = kept[start : start + _CHUNK]
        result[chunk] = log_pdf(rows[chunk])
    return result.reshape(given.shape[:-1])


def draws_within(bounds: Array, n: int, draw: Callable[[int], Array]) -> Array:
    """The first n draws within the bounds. `draw` is told how many are lacking, and may give any number."""
    parts, count = [np.empty((0, len(bounds)))], 0
    while count < n:
        more = draw(n - count)
        parts.append(more[inside(bounds, more)])
        count += len(parts[-1])
    return np.vstack(parts)[:n]


def sobol(n: int, dim: int, rng: Seed) -> Array:
    """n points of a scrambled Sobol sequence, strictly inside the unit cube."""
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(dim, rng=rng).random(n) + 2.0**-31)
