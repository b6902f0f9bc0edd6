"""Somebody's function of numbers, called on whole arrays only where that must give the same numbers."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cosmogain.common.arrays import Array


class _Column(NDArrayOperatorsMixin):
    """One number for each point. It allows arithmetic and numpy's ufuncs, and nothing that mixes points."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = all(isinstance(each, _Column | int | float | np.number) for each in inputs)
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1 or not plain:
            return NotImplemented
        return _Column(ufunc(*map(_values, inputs)))

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("This needs one number.")

    __bool__ = __array__ = __array_function__ = _refuse


def _values(given: Any) -> Any:
    return given.values if isinstance(given, _Column) else given


def elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Declares that a function takes arrays (n,) in place of numbers, so that `at_each` need not loop."""

    @wraps(function)
    def declared(*arguments: Any, **named: Any) -> Any:
        if _Column not in map(type, (*arguments, *named.values())):
            return function(*arguments, **named)
        found = function(*map(_values, arguments), **{name: _values(each) for name, each in named.items()})
        return _Column(found) if isinstance(found, np.ndarray) else found

    return declared


def at_each(function: Callable[..., Any], varied: Mapping[str, Array], fixed: Mapping[str, Any]) -> Array:
    """`function` at each row of the arguments that are `varied`.

    One that is plain arithmetic is called on all rows at once. One with an `if`, a sum or `math` is looped.
    """
    rows = ({**fixed, **dict(zip(varied, row, strict=True))} for row in zip(*varied.values(), strict=True))
    first = function(**next(rows, fixed))
    with suppress(Exception):  # the loop raises whatever is a fault of the function
        whole = function(**fixed, **{name: _Column(values) for name, values in varied.items()})
        if isinstance(whole, _Column) and np.isclose(whole.values[0], first, 1e-6, 0, equal_nan=True):
            return whole.values.astype(float)
    return np.array([first, *(function(**row) for row in rows)], dtype=float).ravel()
