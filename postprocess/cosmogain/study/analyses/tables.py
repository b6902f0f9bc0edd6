"""From sampled targets to the lists of results.json."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.common.mpi import Failure, MPIPool
from cosmogain.stats.tension.verdict import update_headline
from cosmogain.study.analyses.shapelets import verdict
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.plan.rows import Row, Step
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study
from cosmogain.study.store.chains import ChainOf
from cosmogain.study.store.folder import HEADLINES
from cosmogain.study.store.pieces import Pieces

Tables = dict[str, list[dict[str, Any]]]


def compute_tables(
    study: Study,
    rows: Sequence[Row],
    sampled: Mapping[Target, TargetPosterior | Failure],
    roots: Mapping[ChainOf, str],
    pool: MPIPool,
    pieces: Pieces,
) -> Tables:
    def compute(task: tuple[Step, tuple[Target, ...]]) -> dict[str, Any]:
        step, runs = task[0], []
        for target in task[1]:
            if isinstance(run := sampled[target], Failure):
                raise InputError(f"{target}: {run.message}")
            runs.append(run)
        return pieces.remember(step, runs, study)

    # Steps of one kind take about as long, so this order gives each rank its share of each.
    tasks = sorted(
        dict.fromkeys((step, row.targets) for row in rows for step in row.steps), key=lambda t: t[0].__name__
    )
    done = dict(zip(tasks, pool.map(compute, tasks, "Statistics"), strict=True))
    tables: Tables = {table: [] for table in (*HEADLINES, "not_paired")}
    for row in rows:
        parts = [done[step, row.targets] for step in row.steps]
        refused = Failure(row.error) if row.error else None
        if failure := next((part for part in parts if isinstance(part, Failure)), refused):
            tables[row.table].append(row.labels | {HEADLINES[row.table]: None, "error": failure.message})
            continue
        found: dict[str, Any] = dict(row.labels)
        for part in parts:
            assert not isinstance(part, Failure)
            found |= part
        runs = [run for target in row.targets if isinstance(run := sampled[target], TargetPosterior)]
        notes = [*(note for run in runs for note in run.notes), *found.get("notes", ())]
        found |= {"notes": [*dict.fromkeys(notes)]} if runs else {}
        chains = {key: roots[chain] for key, chain in row.chains.items()}
        found |= update_headline(found) if row.table == "updates" else {}
        tables[row.table].append(found | verdict(found) | chains)
    return tables | {"ranking": ranking(tables["updates"])}


def ranking(updates: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """On each prior, the probes by their largest gain in any model (Grandis et al. 2016, section 5).

    `missing_models` are those in which a probe has no gain, so that its largest is only a lower limit.
    """
    gains: dict[str, dict[str, dict[str, Mapping[str, Any]]]] = {}
    for row in updates:
        models = gains.setdefault(row["prior"], {}).setdefault(row["probe"], {})
        if row["bits"] is not None or row["model"] not in models:
            models[row["model"]] = row
    ranked = []
    for probes in gains.values():
        if len(probes) > 1 and any(len(models) > 1 for models in probes.values()):
            largest = filter(None, map(_largest, probes.values()))
            ranked += sorted(largest, key=lambda row: -row["bits"])
    return ranked


def _largest(models: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    missing = [model for model, row in models.items() if row["bits"] is None]
    if len(missing) == len(models):
        return None
    best = max((row for row in models.values() if row["bits"] is not None), key=lambda row: row["bits"])
    return {key: best[key] for key in ("prior", "probe", "model", "bits", "bits_err")} | {
        "missing_models": missing
    }
