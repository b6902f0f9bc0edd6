"""Whether data prefer one model to another: the Bayes factor beside the best fits' Δχ²."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from typing import Any

from cosmogain.common.results import Measured, Withheld, attempt, flat
from cosmogain.stats import thresholds
from cosmogain.stats.comparison.likelihood_ratio import Nesting, log_p_value
from cosmogain.stats.tension.significance import sigma_from_log_p

# Jeffreys' scale as Trotta 2008 gives it.
_STEPS, _GRADES = (1, 2.5, 5), ("inconclusive", "weak", "moderate", "strong")


@dataclass(frozen=True)
class ModelComparison:
    """An extended model against a simple one. A number that is None has an entry in `reasons`."""

    ln_b: float | None = None
    """ln Z(extended) − ln Z(simple), each for its normalised prior. Positive favours the extended model."""
    ln_b_err: float | None = None
    ln_b_grade: str | None = None
    """Of |ln B|: inconclusive below 1, then weak, moderate from 2.5 and strong from 5."""
    delta_chi2: float | None = None
    """−2 Δ ln L between the best fits, with the priors of nuisance parameters. Negative is better."""
    delta_chi2_err: float | None = None
    p_value: float | None = None
    """The chance of so much better a fit if the simple model is true."""
    n_sigma: float | None = None
    """Its two-sided Gaussian equivalent."""
    n_sigma_err: float | None = None
    n_sigma_method: str | None = None
    null: dict[str, float] = field(default_factory=dict)
    """The extra parameters' values at which the extended model is the simple one."""
    reasons: dict[str, str] = field(default_factory=dict)


def compare(
    ln_b: Measured | Withheld, delta_chi2: Measured | Withheld, nesting: Nesting | Withheld
) -> ModelComparison:
    """Both measures with their interpretations: ln B on Jeffreys' scale, and Δχ² in σ."""
    significance = attempt(lambda: _significance(delta_chi2, nesting))
    outcomes = {"ln_b": ln_b, "delta_chi2": delta_chi2, "n_sigma": significance}
    return ModelComparison(
        **flat("ln_b", ln_b, systematic=False),
        ln_b_grade=_GRADES[bisect(_STEPS, abs(ln_b.value))] if isinstance(ln_b, Measured) else None,
        **flat("delta_chi2", delta_chi2, systematic=False),
        **({} if isinstance(significance, Withheld) else significance),
        null={} if isinstance(nesting, Withheld) else dict(nesting.null),
        reasons={key: found.reason for key, found in outcomes.items() if isinstance(found, Withheld)},
    )


def _significance(delta_chi2: Measured | Withheld, nesting: Nesting | Withheld) -> dict[str, Any]:
    """The fields of `ModelComparison` that follow from Δχ². Its error is carried through to σ."""
    if isinstance(delta_chi2, Withheld):
        raise delta_chi2
    if isinstance(nesting, Withheld):
        raise nesting
    gain, error = -delta_chi2.value, delta_chi2.error
    log_p, method = log_p_value(gain if gain > 0 else min(gain + 3 * error, 0.0), nesting)
    sigma = sigma_from_log_p(log_p)
    higher = sigma_from_log_p(
        log_p_value(max(gain, 0) + max(error, thresholds.BEST_FIT_TOLERANCE), nesting)[0]
    )
    return {
        "p_value": math.exp(log_p),
        "n_sigma": sigma,
        "n_sigma_err": higher - sigma,
        "n_sigma_method": method,
    }
