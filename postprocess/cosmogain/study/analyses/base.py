"""What every analysis is made of: rows, their plans, and the results from which it takes its table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any, ClassVar, TypeVar

from cosmogain.common.errors import InputError
from cosmogain.report.figures.plot import Plot
from cosmogain.report.tables.sheet import Sheet
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.plan.targets import Target, Targets
from cosmogain.study.plan.usable import Make, usable
from cosmogain.study.schema import Model, Study

T = TypeVar("T")
R = TypeVar("R", bound="Row")
Step = Callable[..., T]
"""A function of a row's posteriors and the study. Its result is kept, and read back as its annotated type."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """One row of a list in results.json. A subclass adds labels, with no default, and results, with one."""

    table: ClassVar[str]
    """The name of the list."""
    headline: ClassVar[str] = ""
    """The key of the number that the row is about, which is null if it fails."""
    identity: ClassVar[tuple[str, ...]] = ()
    """The labels that tell it from the other rows of its part and model."""

    part: str = ""
    model: str
    error: str | None = None
    notes: tuple[str, ...] = ()
    prior_chain: str = ""
    """The root of its prior's chain, by default its first target's, and `chain` that of its last."""
    chain: str = ""

    @property
    def failure(self) -> str | None:
        """The error as a remark, if the row failed."""
        return None if self.error is None else f"Failed: {self.error}"

    def numbers(self) -> dict[str, Any]:
        """The results of a finished row, under their keys in results.json."""
        return {}

    def as_json(self) -> dict[str, Any]:
        """The row as results.json has it."""
        labels: dict[str, Any] = {"part": self.part} if self.part else {}
        labels |= {
            field.name: getattr(self, field.name) for field in fields(self) if field.default is MISSING
        }
        if self.error is not None:
            return labels | {self.headline: None, "error": self.error}
        chains = {"notes": self.notes, "prior_chain": self.prior_chain, "chain": self.chain}
        return labels | self.numbers() | (chains if self.chain else {})


@dataclass(frozen=True)
class Computed:
    """The result of each of a row's steps, and the root of each of its targets' chains."""

    results: Mapping[Step[Any], Any]
    chains: Sequence[str]

    def __getitem__(self, step: Step[T]) -> T:
        result: T = self.results[step]
        return result


@dataclass(frozen=True)
class PlannedRow:
    """A row that has only its labels, or an `error` already, and how to compute the rest.

    The steps are independent, so that different ranks can take them, and `finish` joins their results.
    """

    row: Row
    targets: tuple[Target, ...] = ()
    steps: Sequence[Step[Any]] = ()
    finish: Callable[[Any, Computed], Row] = lambda row, computed: row
    further: Callable[[Sequence[Row]], Iterable["PlannedRow"]] = lambda rows: ()
    """The rows that the finished ones call for, and that are not yet among them."""
    saves_chains: bool = True
    """False if it only reads the posteriors of another row, whose failure may be that they have no chains."""


@dataclass(frozen=True)
class Planner:
    """Plans rows in one model of one part. `study` is that part, and `part` its title."""

    part: str
    study: Study
    model: Model
    targets: Targets
    evaluators: Evaluators

    def on_prior(self, prior: str, *sets: Sequence[str]) -> Make:
        """What makes a target of the prior times each set of probes."""
        return lambda targets: tuple(targets.update(self.model, prior, probes) for probes in sets)

    def in_box(self, *sets: Sequence[str], beside: str | None = None) -> Make:
        """What makes these sets' targets in the box, which holds fixed what the prior `beside` did."""
        return lambda targets: tuple(targets.in_box(self.model, probes, beside=beside) for probes in sets)

    def combined(self, *sets: Sequence[str]) -> Make:
        """What makes the prior under the last of these sets of data, and then the target of each."""
        return lambda targets: (
            targets.base(self.model, sets[-1]),
            *(targets.combination(self.model, names) for names in sets),
        )

    def in_one_box(self, *sets: Sequence[str], beside: Sequence[str] = ()) -> Make:
        """The same after the box, which holds fixed what a stored prior in the last set or `beside` did."""
        stored = self.study.stored_in([*sets[-1], *beside])
        return lambda targets: tuple(
            targets.combination(self.model, names, beside=stored)
            for names in ([], [stored] if stored else [], *sets)
        )

    def build(self, make: Make) -> tuple[Target, ...] | InputError:
        """The targets, with their cobaya models built, or what went wrong."""
        try:
            return usable(make, self.targets, self.evaluators)
        except InputError as error:
            return error
        except (Exception, SystemExit) as error:  # anything that somebody's plugin raises
            return InputError(f"{type(error).__name__}: {error}")

    def plan(
        self, row: R, make: Make, steps: Sequence[Step[Any]], finish: Callable[[R, Computed], R]
    ) -> PlannedRow:
        """The row in this part. Each step gets the posteriors of the targets of `make`, prior first."""
        row, built = replace(row, part=self.part), self.build(make)
        if isinstance(built, InputError):
            return PlannedRow(replace(row, error=str(built)))
        return PlannedRow(row, built, steps, finish)


@dataclass(frozen=True)
class Results:
    """The rows of all analyses, and the posterior behind each root of a chain."""

    rows: Sequence[Row]
    posteriors: Mapping[str, TargetPosterior]

    def of(self, kind: type[R]) -> list[R]:
        """The rows of exactly this class."""
        return [row for row in self.rows if type(row) is kind]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One kind of result. Its rows are planned and computed, or derived from those of other analyses."""

    row: type[Row] | None = None
    """None if it has no list in results.json."""
    plan: Callable[[Planner], Iterable[PlannedRow]] = lambda planner: ()
    derive: Callable[[Results], Iterable[Row]] = lambda results: ()
    revise: Callable[[Results], Results] = lambda results: results
    """Adds to its finished rows what rests on others, such as a comparison between models."""
    sheet: Callable[[Results], Sheet[Any]]
    plots: Callable[[Results], Iterable[Plot[Any]]] = lambda results: ()
