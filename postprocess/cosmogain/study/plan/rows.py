"""The rows that a study owes, and the targets that each rests on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

from cosmogain.chains.checks import surveys
from cosmogain.common.errors import InputError
from cosmogain.study.analyses import pairs, replacements, updates
from cosmogain.study.analyses.mocks import calibrate
from cosmogain.study.analyses.shapelets import shapelet
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.targets import Target, Targets
from cosmogain.study.plan.usable import Make, usable
from cosmogain.study.schema import Model, Study
from cosmogain.study.store.chains import ChainOf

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
    error: str | None = None
    """Why it cannot be computed, if that is known before anything is."""


def plan_rows(study: Study, models: Evaluators) -> list[Row]:
    """A row that cannot be computed has its `error`. Only if no other can be is that the study's."""
    targets = Targets(study)
    rows = [
        row
        for title, part in (study.parts or {"": study}).items()
        for model in part.models
        for row in _Planner(title, part, model, targets.of_part(part), models).rows()
    ]
    if not any(row.targets for row in rows) and (failed := [row for row in rows if row.error]):
        raise InputError(f"In the model {failed[0].labels['model']}: {failed[0].error}")
    return rows


@dataclass(frozen=True)
class _Planner:
    """For one model of one part."""

    title: str
    study: Study
    model: Model
    targets: Targets
    models: Evaluators

    def rows(self) -> Iterator[Row]:
        for prior, probe in product(self.study.updated, self.study.probes):
            yield (row := self._update(prior, probe))
            if row.table != "not_paired" and self.study.box and self._is_wanted(prior, probe):
                yield self._pair_with_prior(prior, probe)
        for old, new in self.study.replacements:
            yield self._between_priors(old, new, "replacement", replacements.replacement)
        for old, new in self.study.extensions:
            yield self._between_priors(old, new, "extension", replacements.extension)
        if self.study.box:
            chosen = self.study.pairs
            probes = [p for p in self.study.probes if chosen is None or any(p in pair for pair in chosen)]
            yield from map(self._evidence, probes)
            yield from (self._pair(a, b) for a, b in combinations(probes, 2) if self._is_wanted(a, b))

    def _update(self, prior: str, probe: str) -> Row:
        def make(targets: Targets) -> tuple[Target, ...]:
            return targets.update(self.model, prior), targets.update(self.model, prior, [probe])

        steps = (updates.update, calibrate, *[shapelet] * self.study.shapelets)
        row = self._row("updates", make, steps, prior=prior, probe=probe, kind="probe")
        shared: frozenset[str] = frozenset()
        if row.targets and (stored := row.targets[0].stored):
            shared = surveys.shared(stored.surveys, self._surveys(row.targets[1]))
        return self._overlap(prior, probe, shared) or row

    def _pair_with_prior(self, prior: str, probe: str) -> Row:
        def make(targets: Targets) -> tuple[Target, ...]:
            box, alone = (targets.in_box(self.model, probes, beside=prior) for probes in ([], [probe]))
            return box, targets.update(self.model, prior), alone, targets.update(self.model, prior, [probe])

        return self._row("pairs", make, (pairs.pair_with_stored,), a=prior, b=probe)

    def _between_priors(self, old: str, new: str, kind: str, step: Step) -> Row:
        def make(targets: Targets) -> tuple[Target, ...]:
            return targets.update(self.model, old), targets.update(self.model, new)

        steps = (step, *[shapelet] * self.study.shapelets)
        return self._row("updates", make, steps, prior=old, probe=new, kind=kind)

    def _evidence(self, probe: str) -> Row:
        return self._row("evidences", self._in_box([], [probe]), (pairs.evidence,), probe=probe)

    def _pair(self, a: str, b: str) -> Row:
        # Our probes refuse to join a run in which they would count twice, so each is asked on its own.
        singles = [self._evidence(probe).targets for probe in (a, b)]
        shared = surveys.shared(*(self._surveys(found[-1]) if found else () for found in singles))
        make = self._in_box([], [a], [b], [a, b])
        return self._overlap(a, b, shared) or self._row("pairs", make, (pairs.pair,), a=a, b=b)

    def _in_box(self, *sets: list[str]) -> Make:
        return lambda targets: tuple(targets.in_box(self.model, probes) for probes in sets)

    def _is_wanted(self, a: str, b: str) -> bool:
        return self.study.pairs is None or {a, b} in self.study.pairs

    def _surveys(self, target: Target) -> frozenset[str]:
        return self.models.evaluator(target).surveys

    def _overlap(self, a: str, b: str, shared: frozenset[str]) -> Row | None:
        if not (shared or any({a, b} <= group for group in self.study.overlaps)):
            return None
        reason = f"Both use {', '.join(sorted(shared))}." if shared else "The study lists them in `overlaps`."
        return Row("not_paired", self._labels(a=a, b=b, reason=reason))

    def _row(self, table: str, make: Make, steps: tuple[Step, ...], **labels: str) -> Row:
        try:
            needed = usable(make, self.targets, self.models)
        except (Exception, SystemExit) as error:  # anything that somebody's plugin raises
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            return Row(table, self._labels(**labels), error=reason)
        keys = ("prior_chain", *["a_chain", "b_chain"] * (table == "pairs"), "chain")
        chains = {}
        for key, target in zip(keys, needed, strict=True):
            prior = next(other for other in needed if other.prior == target.prior and not other.probes)
            chains[key] = ChainOf(target, prior, needed[0] if table == "pairs" and target.stored else None)
        return Row(table, self._labels(**labels), needed, steps, chains)

    def _labels(self, **labels: str) -> dict[str, str]:
        return ({"part": self.title} if self.title else {}) | {"model": self.model.name, **labels}
