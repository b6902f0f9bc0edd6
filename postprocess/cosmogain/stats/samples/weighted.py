"""Weighted samples of a distribution, validated once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.stats.linalg import chunks

# Chain files are rounded, so a sample may overstep its bound by this fraction of the bound's size.
_ROUNDING = 1e-5
_CHUNK = 50_000


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Samples:
    """`n` weighted rows of `d` parameters.

    Args:
        values: The rows, (n, d) or (n,).
        weights: Repeat counts or importance weights on any scale. They are stored with a sum of one.
        names: Of the parameters; by default x0, x1, …
        bounds: The hard prior limits (d, 2), infinite where there is none.
        lengths: The rows of each Markov chain, in order. None means independent or importance-weighted draws.
    """

    values: Array
    weights: Array
    names: tuple[str, ...]
    bounds: Array
    lengths: tuple[int, ...] | None

    def __init__(
        self,
        values: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
        bounds: ArrayLike | None = None,
        lengths: Sequence[int] | None = None,
    ) -> None:
        table = _table(values)
        n, d = table.shape
        labels = default_names(d) if names is None else tuple(str(name) for name in names)
        if len(labels) != d or len(set(labels)) != d:
            raise InputError(f"Expected {d} different parameter names, got {list(labels)}.")
        if not np.isfinite(table).all():
            row, column = np.argwhere(~np.isfinite(table))[0]
            raise InputError(f"Sample {row} has {labels[column]} = {table[row, column]}.")
        rows = None if lengths is None else tuple(int(length) for length in lengths)
        if rows is not None and (sum(rows) != n or min(rows) < 0):
            raise InputError(f"The chains' lengths {list(rows)} do not add up to the {n} rows.")
        set_field = object.__setattr__
        set_field(self, "values", _read_only(table))
        set_field(self, "weights", _read_only(_weights(weights, n)))
        set_field(self, "names", labels)
        set_field(self, "bounds", _read_only(_bounds(bounds, table, labels)))
        set_field(self, "lengths", rows and tuple(length for length in rows if length))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Samples({len(self)} rows of {', '.join(self.names)})"

    @property
    def dim(self) -> int:
        """The number of parameters."""
        return len(self.names)

    @cached_property
    def mean(self) -> Array:
        """The weighted mean."""
        return _read_only(self.weights @ self.values)

    @cached_property
    def cov(self) -> Array:
        """The weighted covariance, as `numpy.cov` gives it for `aweights`."""
        total = np.zeros((self.dim, self.dim))
        for rows in chunks(len(self), _CHUNK):
            scaled = (self.values[rows] - self.mean) * np.sqrt(self.weights[rows, None])
            total += scaled.T @ scaled
        return _read_only(total / (1 - self.weights @ self.weights or 1))

    def select(self, names: Sequence[str]) -> "Samples":
        """The marginal samples of these parameters, in this order."""
        if tuple(names) == self.names:
            return self
        for name in names:
            if name not in self.names:
                raise unknown("parameter", name, self.names)
        columns = [self.names.index(name) for name in names]
        return replace(self, values=self.values[:, columns], names=tuple(names), bounds=self.bounds[columns])


def pooled(values: Array, weights: Array) -> Array:
    """The weights, with those of identical rows all given to the first of them."""
    if np.unique(values[:, 0]).size == len(values):
        return weights
    keys = np.nan_to_num(values) @ np.random.default_rng(0).uniform(1, 2, values.shape[1])
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return np.bincount(first[group], weights, minlength=len(values))


def shared_weight(first: Samples, second: Samples) -> float:
    """Σ w₁w₂ / Σ w₁² over the rows that both have: 0 for separate runs, 1 if one reweights the other."""
    mix = np.random.default_rng(0).uniform(1, 2, first.dim) / np.sqrt(np.diag(first.cov))
    keys = np.concatenate([(samples.values * mix).sum(axis=1) for samples in (first, second)])
    distinct, rows = np.unique(keys, return_inverse=True)
    # Values on a grid coincide by chance.
    if len(distinct) < len(first) / 20:
        return 0.0
    old, new = (
        np.bincount(part, samples.weights, minlength=len(distinct))
        for part, samples in zip(np.split(rows, [len(first)]), (first, second), strict=True)
    )
    return min(float(old @ new / (old @ old)), 1.0) if new[old > 0].sum() > 0.5 else 0.0


def default_names(dim: int) -> tuple[str, ...]:
    """x0, x1, … for columns that have no names."""
    return tuple(f"x{index}" for index in range(dim))


def as_floats(data: ArrayLike, what: str) -> Array:
    """An array of floats, or an `InputError` that says what it was meant to be."""
    try:
        return np.asarray(data, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} are not an array of numbers: {error}") from None


def cholesky(cov: Array, names: Sequence[str], whose: str) -> Array:
    """The lower Cholesky factor, or an error that names the first fixed or dependent parameter."""
    factor = np.zeros_like(cov)
    for j, name in enumerate(names):
        rest = cov[j:, j] - factor[j:, :j] @ factor[j, :j]
        if not rest[0] > 1e-11 * cov[j, j] > 0:
            cause = "is a linear combination of the parameters before it" if cov[j, j] > 0 else "is fixed"
            raise InputError(f"The {whose}'s covariance is singular: {name} {cause}. Leave it out.")
        factor[j:, j] = rest / np.sqrt(rest[0])
    return factor


def require_spread(samples: Samples, whose: str) -> None:
    """Refuse samples that span fewer dimensions than they have parameters."""
    rows = 1 / (samples.weights @ samples.weights)
    if rows < 2 * (samples.dim + 1):
        raise InputError(
            f"The {whose}'s weight lies in about {rows:.0f} of its {len(samples)} rows, "
            f"too few for {samples.dim} parameters."
        )
    # The variance of a constant column is rounding error, not zero.
    fixed = np.sqrt(np.diag(samples.cov)) <= 1e-12 * np.abs(samples.mean)
    cholesky(samples.cov * ~fixed, samples.names, whose)


def _read_only(array: Array) -> Array:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def _table(values: ArrayLike) -> Array:
    """The values as (rows, parameters)."""
    table = as_floats(values, "samples")
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(f"Expected samples of shape (rows, parameters), got {table.shape}.")
    return table.reshape(len(table), -1)


def _weights(weights: ArrayLike | None, n: int) -> Array:
    """Valid weights with a sum of one."""
    given = np.ones(n) if weights is None else as_floats(weights, "weights")
    if given.shape != (n,):
        raise InputError(f"Expected weights of shape ({n},), got {given.shape}.")
    if not np.isfinite(given).all() or given.min() < 0 or given.max() == 0:
        raise InputError("Weights must be finite, not negative and not all zero. Are they log weights?")
    scaled: Array = given / given.max()
    scaled /= scaled.sum()
    return scaled


def _bounds(bounds: ArrayLike | None, table: Array, names: tuple[str, ...]) -> Array:
    """Valid limits (d, 2) that hold every row, but for rounding."""
    if bounds is None:
        return np.tile([-np.inf, np.inf], (len(names), 1))
    box = as_floats(bounds, "bounds").copy()
    if box.shape != (len(names), 2):
        raise InputError(f"Expected bounds of shape ({len(names)}, 2), got {box.shape}.")
    for name, (low, high), least, most in zip(names, box, table.min(0), table.max(0), strict=True):
        if not (least >= low - _ROUNDING * abs(low) and most <= high + _ROUNDING * abs(high)):
            raise InputError(
                f"{name} runs from {least:g} to {most:g}, outside its bounds [{low:g}, {high:g}]."
            )
    return box
