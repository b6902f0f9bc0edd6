"""Running a study from end to end."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmogain.chains.in_memory import with_names
from cosmogain.common.files import checksum, to_json, write_text
from cosmogain.common.mpi import Failure, MPIPool, SharedError
from cosmogain.models.build import independent_models
from cosmogain.models.dependencies import installation
from cosmogain.posteriors.importance.draws import ImportanceSample
from cosmogain.report.answers.study import StudyResult
from cosmogain.report.document import Report
from cosmogain.report.files import figure_jobs, report_files, write_page
from cosmogain.study.analyses.base import PlannedRow, Results, Row
from cosmogain.study.evaluator import Evaluators, TargetEvaluator
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.importance.sample_size import raised_sizes
from cosmogain.study.importance.stages import sample
from cosmogain.study.plan.rows import plan_rows, require_used
from cosmogain.study.plan.targets import Target
from cosmogain.study.results import (
    as_lists,
    as_report,
    compute_rows,
    planned_roots,
    row_classes,
    with_derived_rows,
)
from cosmogain.study.schema import Study, parse_study, read_study
from cosmogain.study.store.chains import chain_writers, chains_of
from cosmogain.study.store.folder import FORMAT_VERSION, RESULTS, Folder, as_text
from cosmogain.study.store.pieces import Pieces
from cosmogain.study.store.provenance import provenance


def run_study(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    overwrite: bool = False,
    progress: bool = False,
) -> StudyResult:
    """Run a study: each fit, update and test of agreement, in each model (docs/reference/studies.md).

    Under `mpiexec`, call it on every rank. A row that fails has an `error`, and does not stop the others.

    Args:
        study: The path of a study file, the name of a built-in study, or a mapping with a file's keys.
            In a mapping, a prior may be a `Chain` or an object of getdist, anesthetic, cobaya or pandas.
        out: The folder for results.json, the chains and the report. Work that is kept there is resumed.
        overwrite: Whether to replace results in `out` that differ from these.
        progress: Whether to show progress on stderr.

    Returns:
        The `dict` that results.json holds, which also has findings, `to_dataframe` and `plot`.
    """
    study = _with_named_priors(study) if isinstance(study, Mapping) else study
    return StudyResult.of(run_with_report(study, out, overwrite=overwrite, progress=progress)[0], Path(out))


def _with_named_priors(study: Mapping[str, Any]) -> dict[str, Any]:
    """The study with text in place of the paths and chains among its priors, and those of its parts."""
    named = {key: with_names(value) if key == "priors" else value for key, value in study.items()}
    if isinstance(parts := study.get("parts"), Mapping):
        named["parts"] = {k: _with_named_priors(v) if isinstance(v, Mapping) else v for k, v in parts.items()}
    return named


def run_with_report(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    overwrite: bool,
    progress: bool,
) -> tuple[dict[str, Any], Report]:
    """As `run_study`, and with the tables for the terminal."""
    pool, models, path = MPIPool(progress=progress), Evaluators(), Path(out)
    # The ranks are the parallelism, and a threaded sum would depend on how many there are.
    with pool.together(), threadpool_limits(1), independent_models():
        spec = pool.agree(
            lambda: parse_study(study) if isinstance(study, Mapping) else read_study(str(study)),
            lambda spec: (as_text(spec.as_written), path.resolve(), installation()),
        )
        plans = pool.agree(lambda: _planned(spec, models), _chain_checksums)
        evaluators = {target: models.evaluator(target) for plan in plans for target in plan.targets}
        about = pool.once(lambda: provenance(spec, evaluators))
        folder, pieces = Folder(path, spec, overwrite=overwrite), Pieces(path / "pieces")
        roots = planned_roots(plans)
        study_file = [] if isinstance(study, Mapping) else [Path(study)]
        try:
            pool.once(lambda: folder.claim(roots.values(), {*study_file, *_inputs(evaluators)}))
            sampled: dict[Target, TargetPosterior | Failure] = {}
            rows: list[Row] = []
            sizes: dict[Target, int] = {}
            lacking = [*evaluators]
            earlier: dict[Target, ImportanceSample] = {}
            while lacking or len(rows) < len(plans):
                drawn = sample(spec, lacking, models, pool, pieces, wanted=sizes, earlier=earlier)
                sampled |= {
                    target: TargetPosterior(target, evaluators[target], found)
                    if isinstance(found, ImportanceSample)
                    else sampled.get(target, found)
                    for target, found in drawn.items()
                }
                # Steps whose posteriors are as before are kept, and cost nothing.
                rows = compute_rows(spec, plans, sampled, roots, pool, pieces)
                earlier = {t: run.draws for t, run in sampled.items() if isinstance(run, TargetPosterior)}
                sizes |= (raised := raised_sizes(plans, rows, sizes, spec.effective_samples, earlier))
                if not raised:
                    plans = plans + pool.agree(partial(_further, plans, rows), len)
                evaluators |= {target: models.evaluator(target) for plan in plans for target in plan.targets}
                lacking = [target for target in evaluators if target in raised or target not in sampled]
                roots = planned_roots(plans)
            runs = {target: run for target, run in sampled.items() if isinstance(run, TargetPosterior)}
            done = (plan for plan, row in zip(plans, rows, strict=True) if row.error is None)
            finished = (plan.targets for plan in done if plan.saves_chains)
            chains = chain_writers(
                roots, runs, {chain for targets in finished for chain in chains_of(targets)}
            )
            by_root = {root: runs[chain.posterior] for chain, root in roots.items() if root in chains}
            found = with_derived_rows(Results(rows, by_root))
            report = as_report(found, about)
            header = {"format_version": FORMAT_VERSION, **vars(about), "data": [*map(vars, about.data)]}
            files = {"chains": [*chains], "report": report_files(report)}
            results: dict[str, Any] = json.loads(to_json(header | as_lists(found) | files))
            pool.once(lambda: folder.protect_results(results, row_classes()))
            inputs = set(study_file).union(*pool.each(lambda: _inputs(evaluators)))
            _save(results, report, chains, pool, folder, inputs)
            pool.once(lambda: write_text(pieces.path / "timings.json", json.dumps(pool.timings())))
        finally:
            folder.release()
    return results, report


def _save(
    results: dict[str, Any],
    report: Report,
    chains: Mapping[str, Callable[[Path], None]],
    pool: MPIPool,
    folder: Folder,
    inputs: set[Path],
) -> None:
    """Write everything to the staging folder, and move it in."""

    def share(jobs: list[Callable[[], None]], label: str) -> None:
        pool.all(lambda job: job(), jobs, label)

    path = folder.staging
    share([partial(write, path / root) for root, write in chains.items()], "Saving chains")
    pool.once(lambda: write_text(path / RESULTS, to_json(results) + "\n"))
    try:
        share(figure_jobs(report, path), "Drawing figures")
        pool.once(lambda: write_page(report, path))
    except SharedError:
        # A figure that cannot be drawn does not cost the numbers.
        pool.once(lambda: folder.publish(inputs))
        raise
    pool.once(lambda: folder.publish(inputs))


def _chain_checksums(plans: Iterable[PlannedRow]) -> list[str]:
    """The checksums of the stored priors' files, which all ranks must see alike."""
    priors = dict.fromkeys(target.stored for plan in plans for target in plan.targets if target.stored)
    return [checksum(file) for prior in priors for file in prior.files]


def _inputs(evaluators: Mapping[Target, TargetEvaluator]) -> set[Path]:
    """The files that this rank has read so far."""
    chains = {file for target in evaluators if target.stored for file in target.stored.files}
    records = (evaluator.dependencies.record() for evaluator in set(evaluators.values()))
    return chains | {Path(name) for record in records for name in record["files"]}


def _further(plans: Iterable[PlannedRow], rows: list[Row]) -> list[PlannedRow]:
    """The rows that the finished ones call for."""
    return [more for plan in plans for more in plan.further(rows)]


def _planned(study: Study, models: Evaluators) -> list[PlannedRow]:
    """The study's rows, unless it has a misspelt parameter."""
    plans = plan_rows(study, models)
    require_used(study, plans, models)
    return plans
