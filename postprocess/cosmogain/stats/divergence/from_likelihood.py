"""The relative entropy from the update's likelihood: D = ⟨ln L⟩₂ − ln ⟨L⟩₁, with no density to fit."""

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.density_ratio import DensityRatio, PooledSamples, fit_ratio
from cosmogain.stats.divergence.update import Update
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.weighted import Samples, as_floats

# A likelihood this many e-folds from the posterior's typical one is as good as zero, or infinite.
_RANGE = 1e4


def likelihood_gain(update: Update) -> Measured:
    """D = ⟨ln L⟩₂ − ln ⟨L⟩₁ in nats. ⟨L⟩₁ comes from both runs, by Bennett's (1976) optimal bridge."""
    from scipy.optimize import brentq

    prior, posterior, log_likelihood = update.prior, update.posterior, update.log_likelihood
    if log_likelihood is None:
        raise InputError(
            "The likelihood estimator needs the update's log_likelihood at both sets of samples."
        )
    pool = PooledSamples.of(prior, posterior, effective_size(prior), effective_size(posterior))
    log_l = _pooled(prior, posterior, log_likelihood)
    log_evidence = brentq(lambda c: pool.residuals(log_l - c)[0].sum(), -2 * _RANGE, 2 * _RANGE)
    ratio = DensityRatio(pool, log_l, np.ones((1, len(log_l))), np.array([-log_evidence]))
    overlap = pool.residuals(ratio.values)[1]
    if overlap.sum() < thresholds.LEAST_OVERLAP:
        raise Withheld(
            f"The overlap is too small to normalise the likelihood: about {overlap.sum():.1g} "
            "independent samples of the prior lie in the posterior."
        )
    _require_consistent(ratio, overlap)
    return Measured(ratio.mean, pool.error(ratio.sensitivities()[0]))


def _pooled(prior: Samples, posterior: Samples, log_likelihood: tuple[ArrayLike, ArrayLike]) -> Array:
    """ln L at the pooled rows, less its mean over the posterior."""
    parts = [as_floats(part, "log-likelihoods") for part in log_likelihood]
    if [part.shape for part in parts] != [(len(prior),), (len(posterior),)]:
        raise InputError(
            f"Expected log_likelihood to be two arrays, of the prior's {len(prior)} rows "
            f"and of the posterior's {len(posterior)}."
        )
    old = np.where(prior.weights > 0, parts[0], -np.inf)
    new = np.where(posterior.weights > 0, parts[1], 0)
    if not (np.isfinite(new).all() and (old < np.inf).all()):
        raise InputError("log_likelihood must be finite, though it may be -inf at rows of the prior.")
    return np.asarray(np.clip(np.r_[old, new] - posterior.weights @ new, -_RANGE, _RANGE))


def _require_consistent(ratio: DensityRatio, overlap: Array) -> None:
    """Withhold the gain unless the samples fit posterior ∝ prior × Lᵝ with β near one."""
    pool = ratio.pool
    centred = ratio.values - overlap @ ratio.values / overlap.sum()
    if overlap @ centred**2 < 1e-6:
        return
    features = np.vstack([ratio.features, centred])
    free = fit_ratio(pool, ratio.values, features, np.zeros(2))
    gained, shift = ratio.loss - free.loss, free.coefficients[1]
    if gained > thresholds.MOST_POWER_GAIN and abs(shift) > thresholds.MOST_POWER_SHIFT:
        raise Withheld(
            f"The posterior is not the prior times this likelihood: the samples fit L to the power "
            f"{1 + shift:.2f}. Is it ln L = −χ²/2, of the added data alone?"
        )
