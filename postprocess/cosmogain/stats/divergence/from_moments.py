"""The relative entropy from means and covariances alone."""

import math
from dataclasses import replace

import numpy as np

from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.divergence.update import Update
from cosmogain.stats.linalg import gram
from cosmogain.stats.samples.convergence import effective_size, mean_error
from cosmogain.stats.samples.weighted import Samples, shared_weight
from cosmogain.stats.tension.gaussianity import contrasts


def moments_gain(update: Update, *, debias: float = 0.0) -> Measured:
    """D in nats as `gaussian_gain` gives it, with a jackknife error, less a share `debias` of its bias."""
    bits, jackknife = update.gaussian_replicas[:, 0], update.replicas.jackknife
    bias = debias * float(bits[0] - jackknife.unbiased(bits))
    # The replicas' common offset from the full estimate is that bias, and no noise of what is left.
    centre = bits[0] + debias * (bits[1:].mean() - bits[0])
    sampling = math.sqrt(jackknife.variance(np.r_[centre, bits[1:]]))
    # The jackknife leaves the next order of the bias, which is smaller by d / n.
    left = bias and abs(bias) * update.prior.dim / _least_size(update)
    return Measured(update.gaussian.bits - bias, math.hypot(sampling, left), systematic=left).scaled(LN2)


def why_not_flow(update: Update) -> str | None:
    """Why "auto" takes the moments in place of a flow, if it does."""
    dim = update.prior.dim
    if dim > (most := thresholds.MOST_FLOW_DIMENSIONS):
        return f"{dim} parameters are more than the {most} that a density is fitted to"
    size = _least_size(update)
    if max(size, thresholds.least_for_moments(dim)) < (needed := thresholds.least_for_density(dim)):
        return f"A density of {dim} parameters needs {needed} independent samples"
    return None


def moments_in_place_of_flow(update: Update, why: str) -> Measured:
    """`moments_gain` less its sampling bias, provided that every parameter looks Gaussian."""
    found = moments_gain(update, debias=_unshared(update.prior, update.posterior))
    update.require_size(thresholds.least_for_moments(update.prior.dim))
    for whose, samples in (("prior", update.prior), ("posterior", update.posterior)):
        if name := _not_gaussian(samples):
            raise Withheld(f"{why}, and {name} is not Gaussian in the {whose}. Choose fewer.")
    note = f"{why}. Each looks Gaussian, so the gain is the Gaussian one, less its sampling bias."
    return replace(found, notes=(note,))


def _least_size(update: Update) -> float:
    """The effective size of the shorter run."""
    return min(effective_size(update.prior), effective_size(update.posterior))


def _unshared(prior: Samples, posterior: Samples) -> float:
    """The share of the moments' noise, 1 / n₁ + 1 / n₂, that is left where the two have rows in common."""
    if np.array_equal(prior.values, posterior.values):
        return 1.0  # the jackknife has seen that
    old, new = (1 / float(samples.weights @ samples.weights) for samples in (prior, posterior))
    return max(0.0, 1 - 2 * shared_weight(prior, posterior) * new / (old + new))


def _not_gaussian(samples: Samples) -> str | None:
    """A parameter that is not Gaussian on its own or, as on a curved ridge, at fixed values of the others."""
    alone = (samples.values - samples.mean) / np.sqrt(np.diag(samples.cov))
    precision = np.linalg.inv(gram(alone.T, samples.weights))
    given_others = alone @ (precision / np.sqrt(np.diag(precision)))
    for name, t in zip(2 * samples.names, np.hstack([alone, given_others]).T, strict=True):
        for contrast in contrasts(t):
            noise = thresholds.MOST_CONTRAST_ERRORS * mean_error(samples, contrast)
            if abs(samples.weights @ contrast) > max(thresholds.MOST_CONTRAST, noise):
                return name
    return None
