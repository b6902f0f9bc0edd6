"""The rows that a study owes, and the targets that each rests on."""

from collections.abc import Mapping

from cosmogain.common.errors import InputError
from cosmogain.study.analyses import ANALYSES
from cosmogain.study.analyses.base import PlannedRow, Planner
from cosmogain.study.analyses.fits.rows import require_known_contours
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.targets import Targets
from cosmogain.study.schema import Study


def plan_rows(study: Study, evaluators: Evaluators) -> list[PlannedRow]:
    """The rows of every analysis. All models are built here, so that bad input shows at once.

    A row that cannot be computed has its `error`. Only if no other can be is that the study's.
    """
    targets = Targets(study)
    planners = [
        Planner(title, part, model, targets.of_part(part), evaluators)
        for title, part in (study.parts or {"": study}).items()
        for model in part.models
    ]
    plans = [plan for planner in planners for analysis in ANALYSES for plan in analysis.plan(planner)]
    failed = [plan.row for plan in plans if plan.row.error]
    if failed and not any(plan.targets for plan in plans):
        raise InputError(f"In the model {failed[0].model}: {failed[0].error}")
    require_known_contours(plans, evaluators)
    return plans


def require_used(study: Study, plans: list[PlannedRow], evaluators: Evaluators) -> None:
    """Refuse a parameter of a model or of the box that nothing reads, unless a row that might has failed."""
    targets = dict.fromkeys(target for plan in plans for target in plan.targets)
    failed = {plan.row.model for plan in plans if plan.row.error}
    for part in study.parts.values() or [study]:
        for model in (model for model in part.models if model.name not in failed):
            own_box = part.box if isinstance(part.as_written.get("box"), Mapping) else None
            written = {*model.params, *(own_box.params if own_box else ())}
            idle = [evaluators.evaluator(target).unused for target in targets if target.model == model.name]
            if idle and (unused := ", ".join(sorted(written.intersection(*idle)))):
                raise InputError(f"In the model {model.name}, nothing uses {unused}. Is it misspelt?")
