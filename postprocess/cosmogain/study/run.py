"""Running a study from end to end."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.files import checksum, to_json, write_text
from cosmogain.common.mpi import Failure, MPIPool, SharedError
from cosmogain.models.build import independent_models
from cosmogain.models.dependencies import installation
from cosmogain.report.study_files import figure_jobs, report_files, write_page
from cosmogain.study.analyses.tables import compute_tables
from cosmogain.study.evaluator import Evaluators, TargetEvaluator
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.importance.stages import sample
from cosmogain.study.plan.rows import Row, plan_rows
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study, parse_study, read_study
from cosmogain.study.store.chains import chain_roots, chain_writers
from cosmogain.study.store.folder import FORMAT_VERSION, RESULTS, Folder, as_text
from cosmogain.study.store.pieces import Pieces
from cosmogain.study.store.provenance import provenance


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
    pool, models, path = MPIPool(progress=progress), Evaluators(), Path(out)
    # The ranks are the parallelism, and a threaded sum would depend on how many there are.
    with pool.together(), threadpool_limits(1), independent_models():
        spec = pool.agree(
            lambda: parse_study(study) if isinstance(study, Mapping) else read_study(str(study)),
            lambda spec: (as_text(spec.as_written), path.resolve(), installation()),
        )
        rows = pool.agree(lambda: _prepared_rows(spec, models), _chain_checksums)
        evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
        header = {"format_version": FORMAT_VERSION} | pool.once(lambda: provenance(spec, evaluators))
        folder, pieces = Folder(path, spec, overwrite=overwrite), Pieces(path / "pieces")
        roots = chain_roots(chain for row in rows for chain in row.chains.values())
        study_file = [] if isinstance(study, Mapping) else [Path(study)]
        try:
            pool.once(lambda: folder.claim(roots.values(), {*study_file, *_inputs(evaluators)}))
            sampled = {
                target: found
                if isinstance(found, Failure)
                else TargetPosterior(target, evaluators[target], found)
                for target, found in sample(spec, [*evaluators], models, pool, pieces).items()
            }
            tables = compute_tables(spec, rows, sampled, roots, pool, pieces)
            chains = chain_writers(roots, sampled, tables["pairs"])
            results: dict[str, Any] = json.loads(to_json(header | tables | {"chains": [*chains]}))
            results["report"] = report_files(results)
            pool.once(lambda: folder.protect_results(results))
            inputs = set(study_file).union(*pool.each(lambda: _inputs(evaluators)))
            _save(results, chains, pool, folder, inputs)
            pool.once(lambda: write_text(pieces.path / "timings.json", json.dumps(pool.timings())))
        finally:
            folder.release()
    return results


def _save(
    results: dict[str, Any],
    chains: Mapping[str, Callable[[Path], None]],
    pool: MPIPool,
    folder: Folder,
    inputs: set[Path],
) -> None:
    def share(jobs: list[Callable[[], None]], label: str) -> None:
        pool.all(lambda job: job(), jobs, label)

    path = folder.staging
    share([partial(write, path / root) for root, write in chains.items()], "Saving chains")
    pool.once(lambda: write_text(path / RESULTS, to_json(results) + "\n"))
    try:
        share(figure_jobs(results, path), "Drawing figures")
        pool.once(lambda: write_page(results, path))
    except SharedError:
        # A figure that cannot be drawn does not cost the numbers.
        pool.once(lambda: folder.publish(inputs))
        raise
    pool.once(lambda: folder.publish(inputs))


def _chain_checksums(rows: Iterable[Row]) -> list[str]:
    priors = dict.fromkeys(target.stored for row in rows for target in row.targets if target.stored)
    return [checksum(file) for prior in priors for file in prior.files]


def _inputs(evaluators: Mapping[Target, TargetEvaluator]) -> set[Path]:
    """The files that this rank has read so far."""
    chains = {file for target in evaluators if target.stored for file in target.stored.files}
    records = (evaluator.dependencies.record() for evaluator in set(evaluators.values()))
    return chains | {Path(name) for record in records for name in record["files"]}


def _prepared_rows(study: Study, models: Evaluators) -> list[Row]:
    """Every model is built before anything is computed, so that bad input shows at once."""
    rows = plan_rows(study, models)
    evaluators = {target: models.evaluator(target) for row in rows for target in row.targets}
    for part in study.parts.values() or [study]:
        for model in part.models:
            written = {*model.params, *(part.box.params if part.box else ())}
            idle = [
                evaluator.unused for target, evaluator in evaluators.items() if target.model == model.name
            ]
            complete = not any(row.error for row in rows if row.labels["model"] == model.name)
            if idle and complete and (unused := ", ".join(sorted(written.intersection(*idle)))):
                raise InputError(f"In the model {model.name}, nothing uses {unused}. Is it misspelt?")
    for row in rows:
        if row.table == "updates" and row.targets:
            before, after = (evaluators[target] for target in row.targets)
            for name in set(study.marginalise).difference(before.names):
                raise unknown("parameter to `marginalise`", name, before.names)
            before.derive(*["sigma8"] * after.needs_power)
    return rows
