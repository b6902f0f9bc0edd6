"""The systematic error that a built-in prior brings to a result: how far each of its variants moves it."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.posteriors.variants import Variant
from cosmogain.stats import Gain
from cosmogain.study.importance.posterior import TargetPosterior


def variants_of(prior: TargetPosterior) -> list[Variant]:
    """Those in a parameter that this run has."""
    stored, known = prior.target.stored, (*prior.evaluator.names, *prior.evaluator.derived)
    return [variant for variant in (stored.variants if stored else ()) if variant.parameter in known]


def log_ratio(variant: Variant, prior: TargetPosterior, run: TargetPosterior) -> Array:
    """ln of the variant of `prior` over `prior` itself, at the draws of `run` that have any weight."""
    log_weight = log_ratio_at(variant, prior, run.columns([variant.parameter])[:, 0])
    return np.where(np.isfinite(run.log_weight), log_weight, 0.0)


def log_ratio_at(variant: Variant, prior: TargetPosterior, values: Array) -> Array:
    """The same at any values of the variant's parameter."""
    draws = prior.samples([variant.parameter])
    return variant.log_weight(values, draws.values[:, 0], draws.weights)


def with_prior_error(gain: Gain, shifts: Mapping[str, float]) -> Gain:
    """The gain with these changes of D added to its error in quadrature, and a note of those that show."""
    if gain.bits is None or gain.bits_err is None or not shifts:
        return gain
    error = math.hypot(*shifts.values())
    shown = [f"{shift:+.2f} with {what}" for what, shift in shifts.items() if abs(shift) >= 0.01]
    note = f"The error of D includes the prior's. D changes by {', and by '.join(shown)}."
    return replace(
        gain,
        bits_err=math.hypot(gain.bits_err, error),
        bits_sys_err=math.hypot(gain.bits_sys_err or 0.0, error),
        notes=(*gain.notes, *[note] * bool(shown)),
    )
