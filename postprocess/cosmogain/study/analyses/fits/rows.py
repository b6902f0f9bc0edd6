"""The rows of `fits`, and their plan."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from cosmogain.common.errors import unknown
from cosmogain.models.build import is_constant
from cosmogain.stats.comparison.preference import ModelComparison
from cosmogain.study.analyses.base import Computed, PlannedRow, Planner, Row
from cosmogain.study.analyses.fits.fit import Fit, fit
from cosmogain.study.analyses.fits.from_likelihoods import with_likelihoods
from cosmogain.study.analyses.not_paired import require_independent
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.targets import Target


@dataclass(frozen=True, kw_only=True)
class FitRow(Row):
    """One combination of data in one model."""

    table, headline, identity = "fits", "ln_z", ("data",)
    data: tuple[str, ...]
    against: str | None = None
    """The first model, unless this is it."""
    own: tuple[str, ...] = ()
    """The parameters that the model frees."""
    contours: tuple[str, ...] = ()
    found: Fit | None = None
    comparison: ModelComparison | None = None

    def numbers(self) -> dict[str, Any]:
        assert self.found
        numbers = asdict(self.found)
        del numbers["curvature"], numbers["cosmological"]
        numbers |= {"goodness_of_fit": numbers.pop("total"), "goodness_by_probe": numbers.pop("goodness")}
        chi2 = {probe: each.chi2 for probe, each in self.found.goodness.items()}
        return {
            **numbers,
            "chi2": chi2,
            "against": self.against,
            "own_parameters": self.own,
            **asdict(self.comparison or ModelComparison()),
        }


def plan(planner: Planner) -> Iterator[PlannedRow]:
    """One row for each of `fits`."""
    study, model = planner.study, planner.model
    written = (name for name, entry in model.params.items() if not is_constant(entry))
    own, first = tuple(dict.fromkeys([*model.frees, *written])), study.models[0].name
    for data in study.fits:
        fitter, notes = with_likelihoods(planner, data)
        require_independent(fitter, data)
        against = None if model.name == first else first
        row = FitRow(model=model.name, data=data, against=against, own=own, contours=study.contours)
        planned = fitter.plan(replace(row, notes=notes), fitter.combined(data), [fit], _finish)
        for target in planned.targets[-1:]:
            _derive(planner, target)
        yield planned


def require_known_contours(plans: Iterable[PlannedRow], evaluators: Evaluators) -> None:
    """Refuse a name in `contours` that no fit has."""
    fits = [(plan.row, plan.targets[-1]) for plan in plans if isinstance(plan.row, FitRow) and plan.targets]
    models = [evaluators.evaluator(target) for _, target in fits]
    known = dict.fromkeys(name for model in models for name in (*model.names, *model.derived))
    known |= {"S8": None} if "sigma8" in known else {}
    for name in (name for row, _ in fits for name in row.contours if name not in known):
        raise unknown("parameter in `contours`", name, known)


def _derive(planner: Planner, target: Target) -> None:
    """Also record r_drag and σ8, where the data say something of them."""
    evaluator = planner.evaluators.evaluator(target)
    products = {each.name for asked in evaluator.model.requested().values() for each in asked}
    early = target.stored.names if target.stored else ()
    wanted = ["rdrag"] * bool(products & {"rdrag", "Cl"} or "ombh2" in early)
    evaluator.derive(*wanted, *["sigma8"] * ("logA" in early))


def _finish(row: FitRow, computed: Computed) -> FitRow:
    """The row with its fit."""
    return replace(row, found=computed[fit])
