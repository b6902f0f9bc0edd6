"""The one tension that a comparison quotes, and the words for it."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from cosmogain.common.results import brief
from cosmogain.stats import thresholds
from cosmogain.stats.tension.significance import Significance

# In order of preference. The first uses the likelihood itself, and no choice of parameters enters it.
# The last two are those of an update.
STATISTICS = {
    "suspiciousness": "the suspiciousness",
    "q_udm": "Q_UDM",
    "parameter_shift": "the parameter shift",
    "q_dm": "Q_DM",
    "surprise_b_given_a": "the surprise",
    "surprise": "the Gaussian surprise",
    "mocks": "mock data",
}
_STEPS = thresholds.TENSION_SIGMA, thresholds.STRONG_SIGMA, thresholds.DECISIVE_SIGMA
_VERDICTS = ("consistent", "mild tension", "strong tension", "decisive tension")
# Jeffreys' grades begin at odds of 1, 10^½, 10, 10^1½ and 100.
_GRADES = ("weak", "substantial", "strong", "very strong", "decisive")


@brief("n_sigma", "p_is_limit", "statistic")
@dataclass(frozen=True)
class Headline(Significance):
    """The tension from the best statistic that applies."""

    statistic: str
    """A key of `STATISTICS`."""
    p_is_limit: bool
    """True if p is an upper limit, and so `n_sigma` a lower one."""

    @property
    def precedes_shift(self) -> bool:
        """Whether it would be the headline whatever the parameter shift is."""
        return self.statistic in ("suspiciousness", "q_udm") and not self.p_is_limit and self.n_sigma_err <= 1

    @property
    def verdict(self) -> str:
        """Consistent below 2σ; then mild tension, strong from 3σ and decisive from 5σ."""
        step = bisect(_STEPS, self.n_sigma)
        if self.p_is_limit and step < len(_STEPS):
            return f"at least {_VERDICTS[step]}" if step else "undecided"
        return _VERDICTS[step]


def rounded(n_sigma: float, places: int = 1) -> str:
    """σ as it is printed. It is never rounded up to where the next verdict begins."""
    shown = round(n_sigma, places)
    crosses = bisect(_STEPS, shown) > bisect(_STEPS, n_sigma)
    return f"{shown - crosses * 10.0**-places:.{places}f}"


def headline(found: Mapping[str, Significance | None]) -> Headline | None:
    """The first of `STATISTICS` that is known to 1σ; or else the first with a number, or with a limit."""
    candidates = [_headline(name, result) for name in STATISTICS if (result := found.get(name))]
    return min(candidates, key=lambda each: (each.p_is_limit, each.n_sigma_err > 1), default=None)


def update_headline(**results: Any) -> Headline | None:
    """The more precise of an update's Gaussian `surprise` and its `mocks`, which estimate one p-value."""
    given = {name: result for name, result in results.items() if getattr(result, "p_value", None) is not None}
    candidates = [_headline(name, result) for name, result in given.items()]
    return min(candidates, key=lambda each: (each.p_is_limit, each.n_sigma_err), default=None)


def _headline(statistic: str, result: object) -> Headline:
    """One statistic's significance as a headline."""
    numbers = {field.name: getattr(result, field.name) for field in fields(Significance)}
    return Headline(**numbers, statistic=statistic, p_is_limit=getattr(result, "p_is_limit", False))


def jeffreys(ln_ratio: float, error: float = 0.0) -> str:
    """The grade of an evidence ratio on Jeffreys' scale."""
    if abs(ln_ratio) <= error:
        return "undecided"
    grade = _GRADES[min(int(2 * abs(ln_ratio) / math.log(10)), len(_GRADES) - 1)]
    return f"{grade} {'agreement' if ln_ratio > 0 else 'disagreement'}"
