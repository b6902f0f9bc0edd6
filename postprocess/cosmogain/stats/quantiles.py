"""Quantiles of weighted values."""

import numpy as np

from cosmogain.common.arrays import Array


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(values)
    mass = weights[order]
    return np.asarray(np.interp(levels, np.cumsum(mass) - mass / 2, values[order]))
