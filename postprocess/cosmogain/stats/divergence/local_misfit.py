"""How far a fitted prior is from the true one just where the posterior lies.

Where the flow has made the prior Gaussian, true / fitted = Σ cₖ Hₖ in orthonormal Hermite polynomials, and
each cₖ is the mean of Hₖ over the prior's rows (Gram and Charlier). So all rows bear on the misfit at the
posterior, even if none lies inside it.
"""

from math import factorial

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from cosmogain.common.arrays import Array
from cosmogain.stats.density.fitted import Density
from cosmogain.stats.linalg import gram
from cosmogain.stats.samples.weighted import Samples

# The lowest order that holds a kurtosis, and a width that is curved in another parameter.
_ORDER = 4
_NORMS = np.sqrt([factorial(order) for order in range(_ORDER + 1)])
_REACH = 6.0
_LEAST_SHARE = 0.01


def misfit_kernel(prior: Samples, posterior: Samples, density: Density) -> Array:
    """A function at the prior's rows, whose mean is that of true / fitted − 1 over the posterior."""
    kernel = np.zeros(len(prior))
    for (share, old, of_old), (_, new, of_new) in zip(
        density.components(prior.values), density.components(posterior.values), strict=True
    ):
        weights = posterior.weights * of_new
        if (held := weights.sum()) > _LEAST_SHARE:
            kernel += held * (of_old / share * _series(old, new, weights / held) - 1)
    return kernel


def _series(old: Array, new: Array, weights: Array) -> Array:
    """Σ Hₖ(old) ⟨Hₖ(new)⟩ up to a total order, with the principal axes of `new` taken as independent."""
    old, new = (np.clip(np.nan_to_num(z), -_REACH, _REACH) for z in (old, new))
    axes = np.linalg.eigh(gram(new - (new @ weights)[:, None], weights))[1]
    by_order = np.eye(_ORDER + 1, 1) * np.ones(old.shape[1])
    for axis in axes.T:
        terms = (hermevander(axis @ old, _ORDER) * (weights @ hermevander(axis @ new, _ORDER)) / _NORMS**2).T
        by_order = np.array([(by_order[: k + 1] * terms[k::-1]).sum(axis=0) for k in range(_ORDER + 1)])
    return np.asarray(by_order.sum(axis=0))
