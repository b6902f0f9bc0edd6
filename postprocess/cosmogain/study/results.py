"""From planned rows and their posteriors to finished rows, the lists of results.json and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.common.files import file_names
from cosmogain.common.mpi import Failure, MPIPool
from cosmogain.report.document import Provenance, Report
from cosmogain.report.figures.plot import coloured
from cosmogain.report.findings import findings_of
from cosmogain.study.analyses import ANALYSES
from cosmogain.study.analyses.base import Computed, PlannedRow, Results, Row, Step
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study
from cosmogain.study.store.chains import ChainOf, chain_roots, chains_of
from cosmogain.study.store.pieces import Pieces


def planned_roots(plans: Sequence[PlannedRow]) -> dict[ChainOf, str]:
    """Where each chain is saved. If two want one name, that of a row with a stored prior gets it."""
    ordered = []
    for _, own in groupby(plans, lambda plan: (plan.row.part, plan.row.model)):
        ordered += sorted(own, key=lambda plan: not any(target.stored for target in plan.targets))
    return chain_roots(chain for plan in ordered for chain in chains_of(plan.targets))


def compute_rows(
    study: Study,
    plans: Sequence[PlannedRow],
    sampled: Mapping[Target, TargetPosterior | Failure],
    roots: Mapping[ChainOf, str],
    pool: MPIPool,
    pieces: Pieces,
) -> list[Row]:
    """Each planned row, finished or with its `error`. The ranks share out the steps."""

    def posterior(target: Target) -> TargetPosterior:
        if isinstance(run := sampled[target], Failure):
            raise InputError(f"{target}: {run.message}")
        return run

    def compute(task: tuple[Step[Any], tuple[Target, ...]]) -> object:
        return pieces.remember(task[0], [*map(posterior, task[1])], study)

    def finish(plan: PlannedRow) -> Row:
        results = {step: done[step, plan.targets] for step in plan.steps}
        if failure := next((each for each in results.values() if isinstance(each, Failure)), None):
            return replace(plan.row, error=failure.message)
        chains = [roots[chain] for chain in chains_of(plan.targets)]
        row = plan.finish(plan.row, Computed(results, chains))
        notes = [*(note for target in plan.targets for note in posterior(target).notes), *row.notes]
        return replace(
            row, notes=tuple(dict.fromkeys(notes)), prior_chain=row.prior_chain or chains[0], chain=chains[-1]
        )

    # Steps of one kind take about as long, so this order gives each rank its share of each.
    tasks = [*dict.fromkeys((step, plan.targets) for plan in plans for step in plan.steps)]
    tasks.sort(key=lambda task: task[0].__name__)
    done = dict(zip(tasks, pool.map(compute, tasks, "Statistics"), strict=True))
    return [finish(plan) if plan.targets else plan.row for plan in plans]


def with_derived_rows(results: Results) -> Results:
    """The results, and the rows that analyses derive from them."""
    for analysis in ANALYSES:
        results = analysis.revise(replace(results, rows=[*results.rows, *analysis.derive(results)]))
    return results


def row_classes() -> list[type[Row]]:
    """The class of the rows of each list in results.json."""
    return [analysis.row for analysis in ANALYSES if analysis.row]


def as_lists(results: Results) -> dict[str, list[dict[str, Any]]]:
    """The lists of results.json."""
    return {kind.table: [row.as_json() for row in results.of(kind)] for kind in row_classes()}


def as_report(results: Results, provenance: Provenance) -> Report:
    """The findings, tables and figures. An approximation that no row names goes with all."""
    noted = {note for row in results.rows for note in row.notes}
    general = [sentence for sentence in provenance.approximations if sentence not in noted]
    rows = [row if row.failure else replace(row, notes=(*general, *row.notes)) for row in results.rows]
    results = replace(results, rows=rows)
    made = [(analysis.sheet(results), analysis.plots(results)) for analysis in ANALYSES]
    sheets = [sheet for sheet, _ in made if sheet.rows]
    plots = [replace(plot, table=sheet.name) for sheet, own in made for plot in own]
    names = file_names([plot.name for plot in plots])
    plots = coloured([replace(plot, name=name) for plot, name in zip(plots, names, strict=True)])
    findings = findings_of(as_lists(results) | {"study": provenance.study})
    return Report(provenance, findings, sheets, plots, failed=sum(row.error is not None for row in rows))
