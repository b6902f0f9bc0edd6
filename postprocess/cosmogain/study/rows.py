"""The rows that a study owes, and the targets that each rests on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from cosmogain.study import pairs, updates
from cosmogain.study.sampled import Sampled, ln_evidence
from cosmogain.study.sampling import Models
from cosmogain.study.spec import Model, Study
from cosmogain.study.targets import Target, Targets


@dataclass(frozen=True)
class Row:
    """`compute` takes the sampled `targets` and a seed. The last target's chain is the row's."""

    table: str
    labels: dict[str, str]
    targets: tuple[Target, ...]
    compute: Callable[..., dict[str, Any]]


def plan_rows(study: Study, models: Models) -> list[Row]:
    targets, rows = Targets(study), []
    for model in study.models:
        for prior in study.priors:
            for probe in study.probes:
                labels = {"model": model.name, "prior": prior, "probe": probe}
                needed = targets.update(model, prior), targets.update(model, prior, [probe])
                if not _declared_overlap(study, prior, probe):
                    rows.append(Row("updates", labels, needed, updates.update))
        for old, new in study.replacements:
            labels = {"model": model.name, "prior": old, "probe": new}
            needed = targets.update(model, old), targets.update(model, new)
            rows.append(Row("updates", labels, needed, updates.replacement))
        if study.box:
            rows += _box_rows(study, model, targets, models)
    return rows


def _box_rows(study: Study, model: Model, targets: Targets, models: Models) -> Iterator[Row]:
    box = targets.in_box(model)
    alone = {probe: targets.in_box(model, [probe]) for probe in study.probes}
    for probe, target in alone.items():
        yield Row("evidences", {"model": model.name, "probe": probe}, (box, target), _evidence)

    def not_paired(a: str, b: str, reason: str) -> Row:
        return Row("not_paired", {"model": model.name, "a": a, "b": b}, (), lambda seed: {"reason": reason})

    for prior in study.priors:
        for probe in study.probes:
            if reason := _declared_overlap(study, prior, probe):
                yield not_paired(prior, probe, reason)
                continue
            needed = (
                targets.in_box(model, beside=prior),
                targets.update(model, prior),
                targets.in_box(model, [probe], beside=prior),
                targets.update(model, prior, [probe]),
            )
            yield Row("pairs", {"model": model.name, "a": prior, "b": probe}, needed, pairs.pair_with_stored)
    for a, b in combinations(study.probes, 2):
        shared = models.evaluator(alone[a]).surveys & models.evaluator(alone[b]).surveys
        if reason := f"Both use {', '.join(sorted(shared))}." if shared else _declared_overlap(study, a, b):
            yield not_paired(a, b, reason)
        else:
            needed = box, alone[a], alone[b], targets.in_box(model, [a, b])
            yield Row("pairs", {"model": model.name, "a": a, "b": b}, needed, pairs.pair)


def _declared_overlap(study: Study, a: str, b: str) -> str | None:
    return (
        "The study lists them under `overlaps`." if any({a, b} <= group for group in study.overlaps) else None
    )


def _evidence(box: Sampled, posterior: Sampled, seed: int) -> dict[str, Any]:
    ln_z, error = ln_evidence(box, posterior)
    return {"ln_z": ln_z, "ln_z_err": error} | updates.sampling(posterior)
