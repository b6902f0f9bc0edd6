"""Running a study from end to end."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmogain.chains.stored import BEYOND_STANDARD
from cosmogain.common.errors import InputError
from cosmogain.common.files import to_json, write_text
from cosmogain.study.evaluator import independent_models
from cosmogain.study.folder import FORMAT_VERSION, Folder, file_names
from cosmogain.study.rows import Row, plan_rows
from cosmogain.study.sampled import Sampled
from cosmogain.study.sampling import Models, sample
from cosmogain.study.spec import Study, parse_study, read_study
from cosmogain.study.targets import Target
from cosmogain.study.team import Failure, Team

# What a failed row has in place of its numbers.
_HEADLINES = {"updates": "bits", "evidences": "ln_z", "pairs": "ln_c", "not_paired": "reason"}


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
        try:
            team.once(lambda: folder.claim(spec, overwrite=overwrite))
            targets = list(dict.fromkeys(target for row in rows for target in row.targets))
            outcomes = sample(spec, targets, models, team, folder)
            sampled = {
                target: outcome
                if isinstance(outcome, Failure)
                else Sampled(target, models.evaluator(target), outcome)
                for target, outcome in outcomes.items()
            }
            roots = _chain_roots(targets)
            finished = [run for run in sampled.values() if isinstance(run, Sampled)]
            chains = {"chains": [roots[run.target] for run in finished]}
            text = to_json(_header(spec, targets) | _tables(rows, sampled, roots, spec.seed, team) | chains)
            results: dict[str, Any] = json.loads(text)
            if not overwrite:
                team.once(lambda: folder.require_same_results(results))
            team.all(lambda run: run.save(folder.path / roots[run.target]), finished, "Saving chains")
            team.once(lambda: write_text(folder.path / "results.json", text + "\n"))
        finally:
            folder.release()
    return results


def _prepared_rows(study: Study, models: Models) -> list[Row]:
    """Every model is built before anything is computed, so that bad input stops the study at once."""
    rows = plan_rows(study, models)
    evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
    for target, evaluator in evaluators.items():
        if target.info["theory"] and (ignored := evaluator.unused & {*BEYOND_STANDARD, "YHe"}):
            raise InputError(f"{target} has {', '.join(sorted(ignored))}, which needs `theory: camb`.")
    for model in study.models:
        unused = (
            set(model.params)
            .union(study.box.params if study.box else ())
            .intersection(
                *(evaluator.unused for target, evaluator in evaluators.items() if target.model == model.name)
            )
        )
        if unused:
            raise InputError(
                f"In the model {model.name}, nothing uses {', '.join(sorted(unused))}. Is it misspelt?"
            )
    for row in rows:
        if row.table == "updates" and evaluators[row.targets[-1]].needs_power:
            evaluators[row.targets[0]].derive("sigma8")
    return rows


def _chain_roots(targets: list[Target]) -> dict[Target, str]:
    labels = [f"{target.model}-{'+'.join([target.prior or 'box', *target.probes])}" for target in targets]
    return {target: f"chains/{name}" for target, name in zip(targets, file_names(labels), strict=True)}


def _header(study: Study, targets: list[Target]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "name": study.name,
        "versions": {name: version(name) for name in ("cosmogain", "cobaya", "camb", "numpy", "scipy")},
        "seed": study.seed,
        "study": study.as_written,
        "approximations": list(dict.fromkeys(t.stored.approximation for t in targets if t.stored)),
    }


def _tables(
    rows: list[Row],
    sampled: Mapping[Target, Sampled | Failure],
    roots: Mapping[Target, str],
    seed: int,
    team: Team,
) -> dict[str, list[dict[str, Any]]]:
    def compute(row: Row) -> dict[str, Any]:
        for target in row.targets:
            if isinstance(failure := sampled[target], Failure):
                raise InputError(f"{target}: {failure.message}")
        chains = (
            {"chain": roots[row.targets[-1]], "prior_chain": roots[row.targets[0]]} if row.targets else {}
        )
        return row.compute(*(sampled[target] for target in row.targets), seed) | chains

    tables: dict[str, list[dict[str, Any]]] = {table: [] for table in _HEADLINES}
    for row, result in zip(rows, team.map(compute, rows, "Statistics"), strict=True):
        if isinstance(result, Failure):
            result = {_HEADLINES[row.table]: None, "error": result.message}
        tables[row.table].append(row.labels | result)
    return tables
