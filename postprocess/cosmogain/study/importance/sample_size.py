"""Which posteriors need more effective samples than the study asks for, for the sake of a p-value."""

import math
from collections.abc import Mapping, Sequence

from cosmogain.posteriors.importance.draws import ImportanceSample
from cosmogain.stats import Concordance, thresholds
from cosmogain.stats.tension.verdict import Headline
from cosmogain.study.analyses.base import PlannedRow, Row
from cosmogain.study.plan.targets import Target

_MOST_FACTOR, _MOST_SAMPLES = 8, 100_000
# Evaluations for each of the usual effective samples, beyond which a tension keeps its larger error.
_MOST_EVALUATIONS = 25


def raised_sizes(
    plans: Sequence[PlannedRow],
    rows: Sequence[Row],
    sizes: Mapping[Target, int],
    usual: int,
    draws: Mapping[Target, ImportanceSample],
) -> dict[Target, int]:
    """The targets whose effective samples should rise from `sizes`, or from `usual`, and to what.

    A tension that is only imprecise raises no target whose `draws` show that this would be too costly.
    """

    def is_affordable(target: Target, size: int) -> bool:
        found = draws[target]
        return size * len(found.points) / found.effective_size() <= _MOST_EVALUATIONS * usual

    most = min(_MOST_FACTOR * usual, _MOST_SAMPLES)
    raised: dict[Target, int] = {}
    for plan, row in zip(plans, rows, strict=True):
        if plan.targets and row.error is None and (factor := _factor(row)) > 1:
            size = min(factor * min(sizes.get(target, usual) for target in plan.targets), most)
            for target in (target for target in plan.targets if sizes.get(target, usual) < size):
                if _tension(row) is None or is_affordable(target, size):
                    raised[target] = max(size, raised.get(target, 0))
    return raised


def _tension(row: Row) -> Headline | None:
    """The row's headline tension, if it has one."""
    tension = getattr(row, "tension", None) or getattr(getattr(row, "found", None), "tension", None)
    return tension if isinstance(tension, Headline) else None


def _factor(row: Row) -> int:
    """By how much the samples must grow for the row's tension to be given, and to be precise enough."""
    if (tension := _tension(row)) is None:
        found = getattr(row, "found", None)
        return 4 if isinstance(found, Concordance) and found.needs_samples else 1
    # The noise of mock data is in their number, and a limit is as far as they reach.
    if tension.statistic == "mocks" or tension.p_is_limit:
        return 1
    sampling = math.sqrt(max(tension.n_sigma_err**2 - tension.n_sigma_sys_err**2, 0))
    relative = thresholds.TENSION_SAMPLING_SHARE * tension.n_sigma
    allowed = max(thresholds.TENSION_SAMPLING_ERROR, relative, tension.n_sigma_sys_err)
    if sampling <= allowed or tension.n_sigma + 2 * sampling < thresholds.NO_TENSION:
        return 1
    return 2 if sampling**2 < 2 * allowed**2 else 4
