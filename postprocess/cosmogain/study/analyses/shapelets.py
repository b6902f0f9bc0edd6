"""The shapelet estimate of Grandis et al. 2016, beside a row's own D."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import Samples, Shapelets, fit_shapelets
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.study.analyses.updates import compared
from cosmogain.study.importance.posterior import TargetPosterior, with_errors
from cosmogain.study.schema import Study

_TOLERANCE = 0.1  # bits


def shapelet(prior: TargetPosterior, posterior: TargetPosterior, study: Study) -> dict[str, Any]:
    """Their equation 2.4. The error is that of the draws, until `verdict` adds the series' bias."""
    names = tuple(compared(prior, posterior, study))
    try:
        old, new = (_series(run, names, study.seed) for run in (prior, posterior))
    except InputError as error:
        return {"shapelet_bits": None, "shapelet_bits_err": None, "shapelet_reason": str(error)}

    def reweighted(run: TargetPosterior, log_weight: Array) -> Samples:
        return Samples(run.at_samples(run.columns(names)), run.at_samples(normalised(log_weight)))

    def estimate(old_log_weight: Array, new_log_weight: Array) -> Array:
        before, after = reweighted(prior, old_log_weight), reweighted(posterior, new_log_weight)
        log_ratio = new.refit(after).log_pdf(after.values) - old.refit(before).log_pdf(after.values)
        return np.asarray(after.weights @ log_ratio / LN2)

    bits, bits_err = map(float, with_errors(estimate, prior, posterior))
    return {"shapelet_bits": bits, "shapelet_bits_err": bits_err, "shapelet_reason": None}


def verdict(row: Mapping[str, Any]) -> dict[str, Any]:
    """Whether the row's D bears out its shapelet estimate. Their distance is a systematic error."""
    if row.get("shapelet_bits") is None:
        return {}
    if row["bits"] is None:
        reason = "Without D, the series' bias is unknown."
        return {"shapelet_bits": None, "shapelet_bits_err": None, "shapelet_reason": reason}
    bias = abs(row["shapelet_bits"] - row["bits"])
    return {
        "shapelet_reliable": bias
        < max(_TOLERANCE, 3 * math.hypot(row["bits_err"], row["shapelet_bits_err"])),
        "shapelet_bits_err": math.hypot(row["shapelet_bits_err"], bias),
        "shapelet_bits_sys_err": bias,
    }


@lru_cache(maxsize=16)
def _series(run: TargetPosterior, names: tuple[str, ...], seed: int) -> Shapelets:
    return fit_shapelets(run.samples(names), seed=seed)
