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
    """D = ⟨ln p₂ − ln p₁⟩₂ of two fitted series (their equation 2.4), with the error of the draws."""
    names = tuple(compared(prior, posterior, study))
    try:
        old, new = (_series(run, names, study.seed) for run in (prior, posterior))
    except InputError as refusal:
        return Withheld(str(refusal))

    def reweighted(run: TargetPosterior, log_weight: Array) -> Samples:
        return Samples(run.at_samples(run.columns(names)), run.at_samples(normalised(log_weight)))

    def estimate(old_log_weight: Array, new_log_weight: Array) -> Array:
        before, after = reweighted(prior, old_log_weight), reweighted(posterior, new_log_weight)
        log_ratio = new.refit(after).log_pdf(after.values) - old.refit(before).log_pdf(after.values)
        return np.asarray(after.weights @ log_ratio / LN2)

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
