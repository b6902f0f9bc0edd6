"""The rows that a study owes, and the targets that each rests on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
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
    targets = Targets(study)
    return [row for model in study.models for row in _rows(study, model, targets, models)]


def _rows(study: Study, model: Model, targets: Targets, models: Models) -> Iterator[Row]:
    def row(table: str, compute: Callable[..., dict[str, Any]], *needed: Target, **labels: str) -> Row:
        return Row(table, {"model": model.name, **labels}, needed, compute)

    def overlap(a: str, b: str, shared: frozenset[str]) -> Row | None:
        reason = f"Both use {', '.join(sorted(shared))}." if shared else "The study lists them in `overlaps`."
        if shared or any({a, b} <= group for group in study.overlaps):
            return row("not_paired", lambda seed: {"reason": f"Not combined. {reason}"}, a=a, b=b)
        return None

    for prior, probe in product(study.priors, study.probes):
        before, after = targets.update(model, prior), targets.update(model, prior, [probe])
        if refused := overlap(prior, probe, targets.surveys(model, prior) & models.evaluator(after).surveys):
            yield refused
            continue
        yield row("updates", updates.update, before, after, prior=prior, probe=probe)
        if study.box:
            box, alone = (targets.in_box(model, probes, beside=prior) for probes in ([], [probe]))
            yield row("pairs", pairs.pair_with_stored, box, before, alone, after, a=prior, b=probe)
    for old, new in study.replacements:
        needed = targets.update(model, old), targets.update(model, new)
        yield row("updates", updates.replacement, *needed, prior=old, probe=new)
    if study.box:
        box, single = targets.in_box(model), {probe: targets.in_box(model, [probe]) for probe in study.probes}
        for probe, target in single.items():
            yield row("evidences", _evidence, box, target, probe=probe)
        for a, b in combinations(study.probes, 2):
            shared = models.evaluator(single[a]).surveys & models.evaluator(single[b]).surveys
            needed_by_pair = box, single[a], single[b], targets.in_box(model, [a, b])
            yield overlap(a, b, shared) or row("pairs", pairs.pair, *needed_by_pair, a=a, b=b)


def _evidence(box: Sampled, posterior: Sampled, seed: int) -> dict[str, Any]:
    ln_z, error = ln_evidence(box, posterior)
    return {"ln_z": ln_z, "ln_z_err": error, "prior_fraction": box.prior_fraction} | updates.sampling(
        posterior
    )
