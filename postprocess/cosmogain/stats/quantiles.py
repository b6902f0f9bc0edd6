"""Quantiles of weighted values."""

import numpy as np

from cosmogain.common.arrays import Array


def quantiles(values: Array, weights: Array, levels: Array | float) -> Array:
    """The values at these cumulative probabilities, for weights that sum to one, by linear interpolation."""
    order = np.argsort(values)
    mass = weights[order]
    return np.asarray(np.interp(levels, np.cumsum(mass) - mass / 2, values[order]))
