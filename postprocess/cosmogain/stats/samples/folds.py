"""Splitting samples into parts that are nearly independent of each other."""

from dataclasses import replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.samples.convergence import groups
from cosmogain.stats.samples.weighted import Samples


def fold_labels(samples: Samples, count: int) -> Array:
    """Each row's fold. A chain is dealt out in long runs, so that each fold sees all of its course."""
    labels = np.empty(len(samples), dtype=int)
    for index, rows in enumerate(groups(samples, 4 * count)):
        labels[rows] = index % count
    return labels


def subset(samples: Samples, kept: Array) -> Samples:
    """The rows where a mask is true."""
    lengths = samples.lengths and (int(kept.sum()),)
    return replace(samples, values=samples.values[kept], weights=samples.weights[kept], lengths=lengths)
