"""Parameters in which a slanted hard edge of the posterior lies along an axis.

D is the same in any parameters, but a flow rounds off an edge unless it bounds one parameter alone.
"""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.flow.training_set import TrainingSet
from cosmogain.stats.density.flow.truncation import find_edges
from cosmogain.stats.linalg import unit
from cosmogain.stats.marginal_likelihood.support import sharpest_plane
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.weighted import Samples

_MOST_EDGES = 3
_MOST_DIMENSIONS = 12
_OUTER_ROWS = 1000
# The least cosine between the edge's normal and the parameter that makes way for it.
_LEAST_PART = 0.2


def hard_edges(samples: Samples) -> Array:
    """The limits (d, 2) that the rows press against; infinite where they thin out."""
    return find_edges(TrainingSet(samples.values.T, samples.weights, effective_size(samples)), samples.bounds)


def aligned(prior: Samples, posterior: Samples) -> tuple[Samples, Samples]:
    """Both sets, with a linear combination in place of a parameter for each slanted posterior edge."""
    for _ in range(_MOST_EDGES if 1 < posterior.dim <= _MOST_DIMENSIONS else 0):
        free = np.isinf(np.hstack([hard_edges(prior), hard_edges(posterior)])).all(axis=1)
        if not free.any() or (normal := _slanted_edge(posterior)) is None:
            break
        parts = np.abs(normal) * np.sqrt(np.diag(posterior.cov))
        axis = int(np.argmax(parts * free))
        if parts[axis] < _LEAST_PART * np.linalg.norm(parts):
            break
        prior, posterior = (_with_column(s, axis, s.values @ normal) for s in (prior, posterior))
    return prior, posterior


def _slanted_edge(samples: Samples) -> Array | None:
    """The normal of a plane that the rows press against, other than the edges of single parameters."""
    data = TrainingSet(samples.values.T, samples.weights, effective_size(samples))
    low, high = hard_edges(samples).T
    noise = np.random.default_rng(0).standard_normal((samples.dim, 6000))
    draws = data.mean + noise.T @ data.factor.T
    inside = ((draws >= low) & (draws <= high)).all(axis=1)
    if not inside.any():
        return None
    directions = data.non_gaussian_directions(data.third_moments())
    normal = sharpest_plane(data.white, data.weights, noise, inside / inside.sum(), directions)
    normal = _nearest_facet(data.white, unit(normal)) @ data.whitener
    across = Samples(samples.values @ normal, samples.weights, lengths=samples.lengths)
    return np.asarray(normal) if np.isfinite(hard_edges(across)[0, 0]) else None


def _nearest_facet(white: Array, normal: Array) -> Array:
    """The normal of the facet of the points' convex hull that lies straight out from their mean."""
    from scipy.optimize import linprog

    outer = white[:, np.argsort(normal @ white)[:_OUTER_ROWS]].T
    # Maximise the least of n · x, with n · normal = 1 and n kept near the normal.
    found = linprog(
        np.r_[np.zeros(len(normal)), -1],
        A_ub=np.c_[-outer, np.ones(len(outer))],
        b_ub=np.zeros(len(outer)),
        A_eq=np.r_[normal, 0][None],
        b_eq=[1],
        bounds=[*zip(normal - 0.1, normal + 0.1, strict=True), (None, None)],
    )
    return np.asarray(found.x[:-1]) if found.success else normal


def _with_column(samples: Samples, axis: int, column: Array) -> Samples:
    """The samples with a combination of parameters, which has no bounds, in place of one of them."""
    values, bounds, names = samples.values.copy(), samples.bounds.copy(), list(samples.names)
    values[:, axis], bounds[axis] = column, (-np.inf, np.inf)
    names[axis] = f"a combination of {names[axis]} and other parameters"
    return Samples(values, samples.weights, names=names, bounds=bounds, lengths=samples.lengths)
