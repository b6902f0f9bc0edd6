"""Splitting samples into parts that are nearly independent of each other."""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.convergence import blocks
from cosmogain.stats.samples import Samples


def fold_labels(samples: Samples, count: int) -> Array:
    """Each row's fold. A chain is dealt out in long runs, so that each fold sees all of its course."""
    if samples.lengths is None:
        return np.asarray(np.random.default_rng(0).permutation(len(samples)) % count)
    sizes = [rows.stop - rows.start for rows in blocks(samples, 4 * count)]
    return np.repeat(np.arange(len(sizes)) % count, sizes)


def subset(samples: Samples, kept: Array) -> Samples:
    """The rows where a mask is true."""
    return Samples(
        samples.values[kept],
        samples.weights[kept],
        names=samples.names,
        bounds=samples.bounds,
        lengths=samples.lengths and [int(kept.sum())],
    )
