"""Running a study from end to end."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmogain.chains.stored import BEYOND_STANDARD
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.files import to_json, write_text
from cosmogain.report.study_files import figure_jobs, report_files, write_page
from cosmogain.study.evaluator import independent_models
from cosmogain.study.folder import FORMAT_VERSION, Folder
from cosmogain.study.provenance import provenance
from cosmogain.study.rows import Row, plan_rows
from cosmogain.study.sampled import Sampled
from cosmogain.study.sampling import Models, sample
from cosmogain.study.saved import chain_roots, chain_writers
from cosmogain.study.spec import Study
from cosmogain.study.study_file import parse_study, read_study
from cosmogain.study.tables import compute_tables
from cosmogain.study.team import Failure, Team


def run_study(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Run a study, given as a file, a built-in name or a mapping, and return what `out`/results.json holds.

    Under `mpiexec`, call it on every rank. A row that fails has an `error`, and does not stop the others.
    """
    team, folder, models = Team(progress=progress), Folder(Path(out)), Models()
    spec = parse_study(study) if isinstance(study, Mapping) else read_study(str(study))
    rows: list[Row] = []
    # The ranks are the parallelism, and a threaded sum would depend on how many there are.
    with threadpool_limits(1), independent_models():
        team.each(lambda: rows.extend(_prepared_rows(spec, models)))
        evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
        header = {"format_version": FORMAT_VERSION} | provenance(spec, evaluators)
        try:
            team.once(lambda: folder.claim(spec, overwrite=overwrite))
            sampled = {
                target: found if isinstance(found, Failure) else Sampled(target, evaluators[target], found)
                for target, found in sample(spec, [*evaluators], models, team, folder).items()
            }
            roots = chain_roots(chain for row in rows for chain in row.chains.values())
            tables = compute_tables(spec, rows, sampled, roots, team, folder)
            chains = chain_writers(roots, sampled, tables["pairs"])
            results: dict[str, Any] = json.loads(to_json(header | tables | {"chains": [*chains]}))
            results["report"] = report_files(results)
            if not overwrite:
                team.once(lambda: folder.require_same_results(results))
            _save(results, chains, team, folder.path)
        finally:
            folder.release()
    return results


def _save(
    results: dict[str, Any], chains: Mapping[str, Callable[[Path], None]], team: Team, path: Path
) -> None:
    def share(jobs: list[Callable[[], None]], label: str) -> None:
        team.all(lambda job: job(), jobs, label)

    share([partial(write, path / root) for root, write in chains.items()], "Saving chains")
    team.once(lambda: write_text(path / "results.json", to_json(results) + "\n"))
    share(figure_jobs(results, path), "Drawing figures")
    team.once(lambda: write_page(results, path))
    team.once(lambda: write_text(path / "pieces" / "timings.json", json.dumps(team.timings())))


def _prepared_rows(study: Study, models: Models) -> list[Row]:
    """Every model is built before anything is computed, so that bad input stops the study at once."""
    rows = plan_rows(study, models)
    evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
    for target, evaluator in evaluators.items():
        if target.info["theory"] and (ignored := evaluator.unused & {*BEYOND_STANDARD, "YHe"}):
            raise InputError(f"{target} has {', '.join(sorted(ignored))}, which needs `theory: camb`.")
    for part in study.parts.values() or [study]:
        for model in part.models:
            written = {*model.params, *(part.box.params if part.box else ())}
            idle = (
                evaluator.unused for target, evaluator in evaluators.items() if target.model == model.name
            )
            if unused := ", ".join(sorted(written.intersection(*idle))):
                raise InputError(f"In the model {model.name}, nothing uses {unused}. Is it misspelt?")
    for row in rows:
        if row.table == "updates":
            before, after = (evaluators[target] for target in row.targets)
            for name in set(study.marginalise).difference(before.names):
                raise unknown("parameter to `marginalise`", name, before.names)
            before.derive(*["sigma8"] * after.needs_power)
    return rows
