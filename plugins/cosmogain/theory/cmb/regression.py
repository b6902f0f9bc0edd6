"""The form of the CMB tables: polynomials in a few variables, which scripts/tables/cmb.py fits to CAMB."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    row,
)
from cosmogain.data import load_table


class Regression(NamedTuple):
    """Many values, each a polynomial in the same named variables.

    Attributes:
        names: the variables.
        factors: [factor, term], the variables whose product is each term. One past the last stands for 1.
        coefficients: [value, term].
    """

    names: list[str]
    factors: Array
    coefficients: Array

    def __call__(self, variables: Mapping[str, Scalars], count: int | None = None) -> Array:
        """The first `count` values, or all, along the last axis. In a batch `baryons` is an array."""
        known = row([*map(variables.__getitem__, self.names), 1.0], variables["baryons"]).T
        terms = np.multiply.reduce(known.take(self.factors, axis=0))
        values: Array = terms.T.dot(self.coefficients[:count].T)
        return values


@cache
def regression(name: str) -> Regression:
    """The table that is stored under this name."""
    stored = load_table(f"cmb_{name}")
    return Regression(stored["names"].tolist(), stored["factors"], stored["coefficients"])
