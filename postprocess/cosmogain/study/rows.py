"""The rows that a study owes, and the targets that each rests on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

from cosmogain.study import pairs, replacements, updates
from cosmogain.study.calibration import calibrate
from cosmogain.study.sampling import Models
from cosmogain.study.saved import ChainOf
from cosmogain.study.shapelets import shapelet
from cosmogain.study.spec import Model, Study
from cosmogain.study.targets import Target, Targets

# It takes a row's sampled targets and the study, and gives some of the row's keys.
Step = Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class Row:
    """Its steps are independent, so that different ranks can take them."""

    table: str
    labels: dict[str, str]
    targets: tuple[Target, ...] = ()
    steps: tuple[Step, ...] = ()
    chains: dict[str, ChainOf] = field(default_factory=dict)


def plan_rows(study: Study, models: Models) -> list[Row]:
    targets = Targets(study)
    return [
        row
        for title, part in (study.parts or {"": study}).items()
        for model in part.models
        for row in _Planner(title, part, model, targets.of_part(part), models).rows()
    ]


@dataclass(frozen=True)
class _Planner:
    """For one model of one part."""

    title: str
    study: Study
    model: Model
    targets: Targets
    models: Models

    def rows(self) -> Iterator[Row]:
        for prior, probe in product(self.study.updated, self.study.probes):
            yield from self._with_prior(prior, probe)
        for old, new in self.study.replacements:
            yield self._between_priors(old, new, "replacement", replacements.replacement)
        for old, new in self.study.extensions:
            yield self._between_priors(old, new, "extension", replacements.extension)
        if self.study.box:
            yield from self._in_box()

    def _with_prior(self, prior: str, probe: str) -> Iterator[Row]:
        model, targets = self.model, self.targets
        before, after = targets.update(model, prior), targets.update(model, prior, [probe])
        assert before.stored is not None
        if refused := self._overlap(prior, probe, before.stored.surveys & self._surveys(after)):
            yield refused
            return
        steps = (updates.update, calibrate, *[shapelet] * self.study.shapelets)
        yield self._row("updates", (before, after), steps, prior=prior, probe=probe, kind="probe")
        if self.study.box and self._is_wanted(prior, probe):
            box, alone = (targets.in_box(model, probes, beside=prior) for probes in ([], [probe]))
            yield self._row("pairs", (box, before, alone, after), (pairs.pair_with_stored,), a=prior, b=probe)

    def _between_priors(self, old: str, new: str, kind: str, step: Step) -> Row:
        needed = self.targets.update(self.model, old), self.targets.update(self.model, new)
        steps = (step, *[shapelet] * self.study.shapelets)
        return self._row("updates", needed, steps, prior=old, probe=new, kind=kind)

    def _in_box(self) -> Iterator[Row]:
        model, targets, chosen = self.model, self.targets, self.study.pairs
        probes = [p for p in self.study.probes if chosen is None or any(p in pair for pair in chosen)]
        box, single = targets.in_box(model), {probe: targets.in_box(model, [probe]) for probe in probes}
        for probe, target in single.items():
            yield self._row("evidences", (box, target), (pairs.evidence,), probe=probe)
        for a, b in combinations(probes, 2):
            if self._is_wanted(a, b):
                needed = box, single[a], single[b], targets.in_box(model, [a, b])
                refused = self._overlap(a, b, self._surveys(single[a]) & self._surveys(single[b]))
                yield refused or self._row("pairs", needed, (pairs.pair,), a=a, b=b)

    def _is_wanted(self, a: str, b: str) -> bool:
        return self.study.pairs is None or {a, b} in self.study.pairs

    def _surveys(self, target: Target) -> frozenset[str]:
        return self.models.evaluator(target).surveys

    def _overlap(self, a: str, b: str, shared: frozenset[str]) -> Row | None:
        if not (shared or any({a, b} <= group for group in self.study.overlaps)):
            return None
        reason = f"Both use {', '.join(sorted(shared))}." if shared else "The study lists them in `overlaps`."
        return Row("not_paired", self._labels(a=a, b=b, reason=reason))

    def _row(self, table: str, needed: tuple[Target, ...], steps: tuple[Step, ...], **labels: str) -> Row:
        keys = ("prior_chain", *["a_chain", "b_chain"] * (table == "pairs"), "chain")
        chains = {}
        for key, target in zip(keys, needed, strict=True):
            prior = next(other for other in needed if other.prior == target.prior and not other.probes)
            chains[key] = ChainOf(target, prior, needed[0] if table == "pairs" and target.stored else None)
        return Row(table, self._labels(**labels), needed, steps, chains)

    def _labels(self, **labels: str) -> dict[str, str]:
        return ({"part": self.title} if self.title else {}) | {"model": self.model.name, **labels}
