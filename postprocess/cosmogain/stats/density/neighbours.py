"""A check of a fitted density that assumes no shape: are its draws as near to the samples as those are?"""

import math

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.fitted import Density
from cosmogain.stats.samples.convergence import mean_error
from cosmogain.stats.samples.folds import fold_labels, subset
from cosmogain.stats.samples.weighted import Samples

_MOST_ROWS = 3000
_MOST_DIMENSIONS = 12  # beyond which neighbours are too far apart to show anything


def missed_structure(samples: Samples, density: Density) -> float:
    """⟨ln p⟩ over the samples less that over the density's draws, in nats; 0 unless significant at 4σ.

    The true density p is taken from the distance to the nearest row in the other half of the samples
    (Kozachenko & Leonenko 1987). A fit that has smoothed over a thin feature has draws where p is low.
    """
    if samples.dim > _MOST_DIMENSIONS:
        return 0.0
    from scipy.spatial import KDTree

    whiten = np.linalg.inv(np.linalg.cholesky(samples.cov)).T
    first = fold_labels(samples, 2) == 0
    every_few = np.arange(len(samples)) % -(-len(samples) // (2 * _MOST_ROWS)) == 0
    tree, asked = KDTree(samples.values[first & every_few] @ whiten), subset(samples, ~first & every_few)

    def log_volumes(points: Array) -> Array:
        return np.asarray(samples.dim * np.log(np.maximum(tree.query(points @ whiten)[0], 1e-12)))

    own, drawn = log_volumes(asked.values), log_volumes(density.sample(_MOST_ROWS, 0))
    # A repeated row is its own neighbour.
    if not (distinct := own > samples.dim * math.log(1e-9)).any():
        return 0.0
    asked, own = subset(asked, distinct), own[distinct]
    excess = drawn.mean() - asked.weights @ own
    noise = math.hypot(mean_error(asked, own), drawn.std() / math.sqrt(len(drawn)))
    return math.sqrt(excess**2 - 9 * noise**2) if excess > 4 * noise else 0.0
