"""Monomials in several variables, ordered by degree, so that a lower degree is a prefix."""

from collections.abc import Collection
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from cosmogain.common.arrays import Array


def count(dim: int, degree: int) -> int:
    """The number of monomials in `dim` variables up to `degree`, with the constant."""
    return comb(dim + degree, degree)


@cache
def terms(dim: int, degree: int) -> dict[tuple[int, ...], int]:
    """The position of each monomial, named by its variables: x₀² x₂ is (0, 0, 2)."""
    names = (term for k in range(degree + 1) for term in combinations_with_replacement(range(dim), k))
    return {term: row for row, term in enumerate(names)}


def monomials(x: Array, degree: int) -> Array:
    """All monomials up to `degree`, (terms, n), of x (dim, n)."""
    return products(x, terms(len(x), degree))


def products(x: Array, names: Collection[tuple[int, ...]]) -> Array:
    """These monomials of x. The constant is first, and each follows the one without its last factor."""
    position = {term: row for row, term in enumerate(names)}
    values = np.empty((len(position), x.shape[1]))
    values[0] = 1
    for term, row in position.items():
        if term:
            np.multiply(values[position[term[:-1]]], x[term[-1]], out=values[row])
    return values


def gradient(coefficients: Array, dim: int, degree: int) -> Array:
    """The coefficients (dim, terms) of a polynomial's derivatives; missing coefficients are zero."""
    position = terms(dim, degree)
    slopes = np.zeros((dim, len(position)))
    for term, coefficient in zip(position, coefficients, strict=False):
        for k, variable in enumerate(term):
            slopes[variable, position[term[:k] + term[k + 1 :]]] += coefficient
    return slopes
