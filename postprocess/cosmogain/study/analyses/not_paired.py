"""The data sets that are not combined, because they share measurements."""

from dataclasses import dataclass

from cosmogain.chains.checks import surveys
from cosmogain.common.errors import InputError
from cosmogain.report.tables.sheet import Sheet
from cosmogain.study.analyses.base import Analysis, PlannedRow, Planner, Results, Row
from cosmogain.study.analyses.display import MODEL, label
from cosmogain.study.plan.targets import Target


@dataclass(frozen=True, kw_only=True)
class NotPaired(Row):
    """Two data sets, and what they share."""

    table = "not_paired"
    a: str
    b: str
    reason: str


def overlap(planner: Planner, a: str, b: str) -> PlannedRow | None:
    """The row in place of one that joins the prior or probe `a` with the probe `b`, if they overlap."""
    if a in planner.study.priors:
        built = planner.build(planner.on_prior(a, [], [b]))
        stored = None if isinstance(built, InputError) else built[0].stored
        shared = surveys.shared(stored.surveys if stored else (), _surveys(planner, built))
    else:
        # Our probes refuse to join a run in which they would count twice, so each is asked on its own.
        shared = surveys.shared(*(_surveys(planner, planner.build(planner.in_box([], [p]))) for p in (a, b)))
    if not (shared or any({a, b} <= group for group in planner.study.overlaps)):
        return None
    reason = f"Both use {', '.join(sorted(shared))}." if shared else "The study lists them in `overlaps`."
    return PlannedRow(NotPaired(part=planner.part, model=planner.model.name, a=a, b=b, reason=reason))


def _surveys(planner: Planner, built: tuple[Target, ...] | InputError) -> frozenset[str]:
    """The surveys in the probes of the last target."""
    return frozenset() if isinstance(built, InputError) else planner.evaluators.evaluator(built[-1]).surveys


def _sheet(results: Results) -> Sheet[NotPaired]:
    """The table of data sets that were not combined, with the reasons."""
    return Sheet(
        "not_paired",
        "Not combined",
        "Data sets that share measurements are not independent.",
        (MODEL, label("a", "A"), label("b", "B"), label("reason")),
        results.of(NotPaired),
    )


ANALYSIS = Analysis(row=NotPaired, sheet=_sheet)
