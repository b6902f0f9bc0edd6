"""The rows of a study's `consistency`, and the posteriors that they need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from cosmogain.chains.run_consistency import headline_numbers, left_out_numbers
from cosmogain.common.results import Measured, Withheld, flat
from cosmogain.stats import Concordance
from cosmogain.stats.tension.odd_ones_out import Names, OddOnesOut, odd_ones_out, tension_of
from cosmogain.stats.tension.verdict import Headline
from cosmogain.study.analyses.base import Computed, PlannedRow, Planner, Results, Row, Step
from cosmogain.study.analyses.consistency import steps
from cosmogain.study.analyses.display import grouped
from cosmogain.study.analyses.not_paired import require_independent


@dataclass(frozen=True, kw_only=True)
class _Tested(Row):
    """Some of the data sets in `data`, with their concordance."""

    headline = "ln_c"
    data: Names
    found: Concordance | None = None
    chains: Names = ()
    """The arguments of `cosmogain concordance` that give these numbers."""

    @property
    def tension(self) -> Headline | None:
        """The headline, if there is one."""
        return self.found.tension if self.found else None

    def numbers(self) -> dict[str, Any]:
        return headline_numbers(self.found) | {"chains": self.chains}


@dataclass(frozen=True, kw_only=True)
class Consistency(_Tested):
    """One data set against the rest, or all together if `left_out` is None."""

    table, identity = "consistency", ("left_out",)
    left_out: str | None
    bits: Measured | Withheld | None = None
    rest: Concordance | None = None
    """Of the rest among themselves."""

    def numbers(self) -> dict[str, Any]:
        gain = flat("bits", self.bits or Withheld())
        gain["bits_reason"] = self.bits.reason if isinstance(self.bits, Withheld) else None
        own = left_out_numbers(self.found, self.rest, len(self.data)) if self.left_out else {}
        return super().numbers() | own | gain


@dataclass(frozen=True, kw_only=True)
class Remainder(_Tested):
    """The others among themselves, with several left out. They are tested only if leaving out one fails."""

    table, identity = "consistency_remainders", ("without",)
    without: str
    left_out: Names


@dataclass(frozen=True, kw_only=True)
class OddOnes(Row):
    """Who is at fault in one model."""

    table = "odd_ones_out"
    found: OddOnesOut | None = None

    def numbers(self) -> dict[str, Any]:
        return asdict(self.found) if self.found else {}


@dataclass(frozen=True, kw_only=True)
class TensionChange(Row):
    """A tension in σ, less the same tension in the first model."""

    table = "tension_changes"
    left_out: str | None
    first_model: str
    first_n_sigma: float
    n_sigma: float
    change: float
    change_err: float


def plan(planner: Planner) -> Iterator[PlannedRow]:
    """The row of all together, and one for each left out."""
    if not (names := planner.study.consistency):
        return
    require_independent(planner, names)
    row = Consistency(model=planner.model.name, data=names, left_out=None)
    make = planner.in_one_box(*([name] for name in names), names)
    yield replace(
        planner.plan(row, make, [steps.all_together], _together), further=partial(_further, planner)
    )
    for name in names:
        rest = [other for other in names if other != name]
        make = planner.in_one_box(*([other] for other in rest), rest, [name], names)
        each: list[Step[Any]] = [steps.against_rest, steps.among_rest, steps.bits_added]
        yield planner.plan(replace(row, left_out=name), make, each, _left_out)


def _together(row: Any, computed: Computed) -> Any:
    """The row with the concordance of all its posteriors."""
    found = computed[steps.all_together]
    return replace(row, found=found, notes=found.notes, chains=(*computed.chains[2:],))


def _left_out(row: Consistency, computed: Computed) -> Consistency:
    """The row with its tension and gain. Its prior is the rest."""
    found, bits, chains = computed[steps.against_rest], computed[steps.bits_added], computed.chains[-3:]
    notes = (*found.notes, *(bits.notes if isinstance(bits, Measured) else ()))
    row = replace(row, found=found, bits=bits, rest=computed[steps.among_rest], notes=notes)
    return replace(row, chains=(*chains,), prior_chain=chains[0])


def _further(planner: Planner, rows: Sequence[Row]) -> Iterator[PlannedRow]:
    """The remainders that would show which are the odd ones out."""
    own = [row for row in rows if (row.part, row.model) == (planner.part, planner.model.name)]
    names, done = planner.study.consistency, {row.left_out for row in own if isinstance(row, Remainder)}
    for dropped in finding(own).untested:
        if len(dropped) > 1 and dropped not in done:
            rest = [name for name in names if name not in dropped]
            row = Remainder(
                model=planner.model.name, data=names, without=", ".join(dropped), left_out=dropped
            )
            make = planner.in_one_box(*([name] for name in rest), rest, beside=names)
            yield planner.plan(row, make, [steps.all_together], _together)


def finding(rows: Sequence[Row]) -> OddOnesOut:
    """Who is at fault, by the rows of one part and model."""
    against_rest, without = {}, {}
    for row in rows:
        if isinstance(row, Remainder):
            without[row.left_out] = tension_of(row.found)
        elif isinstance(row, Consistency) and row.left_out is None:
            without[()] = tension_of(row.found)
        elif isinstance(row, Consistency):
            against_rest[str(row.left_out)] = tension_of(row.found)
            without[(str(row.left_out),)] = tension_of(row.rest)
    return odd_ones_out(against_rest, without)


def odd_ones(results: Results) -> Iterator[OddOnes]:
    """The finding in each model."""
    tested: list[_Tested] = [*results.of(Consistency), *results.of(Remainder)]
    for (part, model), rows in grouped(tested, lambda row: (row.part, row.model)):
        yield OddOnes(part=part, model=model, found=finding(rows))


def changes(results: Results) -> Iterator[TensionChange]:
    """Each tension in each later model, beside that in the first."""
    for (part, name), (first, *others) in grouped(results.of(Consistency), lambda r: (r.part, r.left_out)):
        for row in others:
            if (old := first.tension) and (new := row.tension) and not (old.p_is_limit or new.p_is_limit):
                yield TensionChange(
                    part=part,
                    model=row.model,
                    left_out=name,
                    first_model=first.model,
                    first_n_sigma=old.n_sigma,
                    n_sigma=new.n_sigma,
                    change=new.n_sigma - old.n_sigma,
                    change_err=math.hypot(new.n_sigma_err, old.n_sigma_err),
                )
