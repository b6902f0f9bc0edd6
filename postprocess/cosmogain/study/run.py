"""Running a study from end to end."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmogain.common.errors import InputError
from cosmogain.common.files import to_json, write_text
from cosmogain.study.draws import Draws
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
    with threadpool_limits(1):
        team.each(lambda: rows.extend(_prepared_rows(spec, models)))
        try:
            team.once(lambda: folder.claim(spec, overwrite=overwrite))
            results = _results(spec, rows, models, team, folder)
            text = to_json(results)
            team.once(lambda: write_text(folder.path / "results.json", text + "\n"))
        finally:
            folder.release()
    stored: dict[str, Any] = json.loads(text)
    return stored


def _prepared_rows(study: Study, models: Models) -> list[Row]:
    """Every model is built before anything is computed, so that bad input stops the study at once."""
    rows = plan_rows(study, models)
    evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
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


def _results(study: Study, rows: list[Row], models: Models, team: Team, folder: Folder) -> dict[str, Any]:
    targets = list(dict.fromkeys(target for row in rows for target in row.targets))
    outcomes = sample(study, targets, models, team, folder)
    labels = ["-".join([t.model, "+".join([t.prior or "box", *t.probes])]) for t in targets]
    roots = {target: Path("chains", name) for target, name in zip(targets, file_names(labels), strict=True)}

    def sampled(target: Target) -> Sampled:
        outcome = outcomes[target]
        if isinstance(outcome, Failure):
            raise InputError(f"{target}: {outcome.message}")
        return Sampled(target, models.evaluator(target), outcome)

    def compute(row: Row) -> dict[str, Any]:
        chains = {"chain": row.targets[-1], "prior_chain": row.targets[0]} if row.targets else {}
        return row.compute(*map(sampled, row.targets), study.seed) | {
            k: roots[t].as_posix() for k, t in chains.items()
        }

    finished = [target for target in targets if isinstance(outcomes[target], Draws)]
    team.all(lambda target: sampled(target).save(folder.path / roots[target]), finished, "Saving chains")
    tables: dict[str, list[dict[str, Any]]] = {table: [] for table in _HEADLINES}
    for row, result in zip(rows, team.map(compute, rows, "Statistics"), strict=True):
        numbers = (
            {_HEADLINES[row.table]: None, "error": result.message} if isinstance(result, Failure) else result
        )
        tables[row.table].append(row.labels | numbers)
    versions = {package: version(package) for package in ("cosmogain", "cobaya", "camb", "numpy", "scipy")}
    header = {"format_version": FORMAT_VERSION, "name": study.name, "versions": versions, "seed": study.seed}
    approximations = dict.fromkeys(target.stored.approximation for target in targets if target.stored)
    return header | {"study": study.as_written, "approximations": list(approximations)} | tables
