"""The shapelet estimate of Grandis et al. 2016, beside a row's own D."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import Gain, Samples, Shapelets, fit_shapelets, thresholds
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.study.analyses.steps.gain import compared
from cosmogain.study.importance.posterior import TargetPosterior, with_errors
from cosmogain.study.schema import Study


@dataclass(frozen=True)
class ShapeletGain:
    """The estimate, and whether the row's D bears it out."""

    bits: Measured
    reliable: bool


def shapelet_gain(prior: TargetPosterior, posterior: TargetPosterior, study: Study) -> Measured | Withheld:
    """D = ⟨ln p₂ − ln p₁⟩₂ of two fitted series (their equation 2.4), with the error of the draws.

    The error refits p₁ only, since ⟨ln p₂⟩₂ is stationary where the series p₂ follows its samples.
    """
    names = tuple(compared(prior, posterior, study))
    try:
        for run in (prior, posterior):
            _series(run, names, study.seed)
    except InputError as refusal:
        return Withheld(str(refusal))

    points = posterior.at_samples(posterior.columns(names))
    new = _series(posterior, names, study.seed).refit(posterior.samples(names)).log_pdf(points)

    def estimate(*log_weights: Array) -> Array:
        weights = [
            run.at_samples(normalised(w)) for run, w in zip((prior, posterior), log_weights, strict=True)
        ]
        old = _refitted_prior(prior, names, study.seed, weights[0].tobytes())
        return np.asarray(np.average(new - old.log_pdf(points), weights=weights[1]) / LN2)

    return with_errors(estimate, prior, posterior)


def checked_shapelets(estimate: Measured | Withheld, gain: Gain) -> ShapeletGain | Withheld:
    """The estimate with its distance from the row's D as a systematic error."""
    if isinstance(estimate, Withheld):
        return estimate
    if gain.bits is None or gain.bits_err is None:
        return Withheld("Without D, the series' bias is unknown.")
    bias = abs(estimate.value - gain.bits)
    # The systematic error of an exact D is its prior's, which both share.
    shared = (gain.bits_sys_err or 0.0) if gain.estimator in ("likelihood", "densities") else 0.0
    noise = math.sqrt(gain.bits_err**2 - shared**2 + estimate.error**2)
    systematic = math.hypot(bias, shared)
    bits = Measured(estimate.value, math.hypot(estimate.error, systematic), systematic=systematic)
    return ShapeletGain(bits, bias < max(thresholds.SHAPELET_BIAS_BITS, 3 * noise))


@lru_cache(maxsize=16)
def _series(run: TargetPosterior, names: tuple[str, ...], seed: int) -> Shapelets:
    """Cached, since many rows share a prior."""
    return fit_shapelets(run.samples(names), seed=seed)


@lru_cache(maxsize=128)
def _refitted_prior(prior: TargetPosterior, names: tuple[str, ...], seed: int, weights: bytes) -> Shapelets:
    """Its series under other weights, which are the same in each of its rows."""
    return _series(prior, names, seed).refit(
        Samples(prior.at_samples(prior.columns(names)), np.frombuffer(weights))
    )
