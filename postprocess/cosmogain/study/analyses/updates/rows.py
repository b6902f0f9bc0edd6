"""The rows of `updates`, and their plan."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import Any

from cosmogain.common.errors import unknown
from cosmogain.common.results import Withheld, flat
from cosmogain.report.tables.sheet import distinct
from cosmogain.report.wording import in_print
from cosmogain.stats import Gain
from cosmogain.stats.tension.verdict import Headline, update_headline
from cosmogain.study.analyses.base import Computed, PlannedRow, Planner, Row, Step
from cosmogain.study.analyses.not_paired import overlap, require_independent
from cosmogain.study.analyses.steps.gain import UpdateGain, added_gain, probe_gain
from cosmogain.study.analyses.steps.mocks import Mocks, added_mock_surprise, mock_data_surprise
from cosmogain.study.analyses.steps.replacements import (
    combination_extended,
    combination_replaced,
    extension,
    replacement,
)
from cosmogain.study.analyses.steps.shapelets import ShapeletGain, checked_shapelets, shapelet_gain
from cosmogain.study.plan.targets import Target, Targets

GAUSSIAN_GAIN = "The gain is in the Gaussian approximation."
_GAINS: dict[str, Step[UpdateGain]] = {
    "probe": probe_gain,
    "replacement": replacement,
    "extension": extension,
}
_BETWEEN_COMBINATIONS: dict[str, Step[UpdateGain]] = {
    "replacement": combination_replaced,
    "extension": combination_extended,
}
_NO_MOCKS = {
    False: "There are none for a replacement. Its row in `pairs` gives a tension for any shape.",
    True: "A stored posterior has no data from which to draw mocks.",
}
_SUFFIXES = {"probe": "", "replacement": " (replaces the prior)", "extension": " (extends the prior)"}


@dataclass(frozen=True, kw_only=True)
class Update(Row):
    """`probe` is a probe, or the prior that replaces or extends `prior`, as `kind` says."""

    table, headline, identity = "updates", "bits", ("prior", "probe")
    prior: str
    probe: str
    kind: str
    found: UpdateGain | None = None
    mocks: Mocks | Withheld | None = None
    """None if the probe has no Gaussian residuals."""
    shapelets: ShapeletGain | Withheld | None = None
    """None unless the study asks for them."""
    tension: Headline | None = None

    @property
    def gain(self) -> Gain | None:
        """The `Gain`, unless the row failed."""
        return self.found.gain if self.found else None

    @property
    def bits(self) -> float | None:
        """D, if it is given."""
        return self.gain.bits if self.gain else None

    @property
    def bits_err(self) -> float | None:
        """The total error of D."""
        return self.gain.bits_err if self.gain else None

    @property
    def mocked(self) -> Mocks | None:
        """The mocks' result, unless it is withheld."""
        return self.mocks if isinstance(self.mocks, Mocks) else None

    @property
    def is_formal(self) -> bool:
        """Whether the posteriors are too far from Gaussian for a Gaussian surprise."""
        return self.gain is not None and not self.gain.gaussian_reliable

    def probe_label(self) -> str:
        """The probe's name in print, with a suffix for the kind of update."""
        return in_print(self.probe) + _SUFFIXES[self.kind]

    def gain_remarks(self) -> list[str]:
        """Why there is no gain, or the approximation that it is in."""
        if not (gain := self.gain):
            return []
        if gain.bits is None or gain.estimator == "likelihood":
            return distinct([gain.reason])
        return [GAUSSIAN_GAIN] * (gain.estimator == "gaussian")

    def numbers(self) -> dict[str, Any]:
        assert self.found
        numbers = asdict(self.found.gain)
        numbers |= flat("ln_z", self.found.ln_z, systematic=False) if self.found.ln_z else {}
        numbers["before"] = {name: asdict(marginal) for name, marginal in self.found.before.items()}
        numbers |= asdict(self.found.after)
        mocks, shapelets = self.mocks, self.shapelets
        numbers["mocks"] = (
            {"reason": mocks.reason} if isinstance(mocks, Withheld) else mocks and asdict(mocks)
        )
        if isinstance(shapelets, Withheld):
            numbers |= flat("shapelet_bits", shapelets, systematic=False) | {
                "shapelet_reason": shapelets.reason
            }
        elif shapelets:
            numbers |= flat("shapelet_bits", shapelets.bits)
            numbers |= {"shapelet_reason": None, "shapelet_reliable": shapelets.reliable}
        best = self.tension
        return numbers | {"tension": best and asdict(best), "verdict": best and best.verdict}


def plan(planner: Planner) -> Iterator[PlannedRow]:
    """One row for each prior with each probe that it lacks, and for each replacement and extension."""
    study = planner.study
    for name in {*study.updated}.union(*study.replacements, *study.extensions) & study.combinations.keys():
        require_independent(planner, study.members(name))
    for prior, probe in product(study.updated, study.probes):
        if probe not in study.members(prior):
            yield overlap(planner, prior, probe) or _planned(planner, prior, probe, "probe")
    for old, new in study.replacements:
        has_probes = {old, new} - study.priors.keys()
        yield (has_probes and overlap(planner, old, new)) or _planned(planner, old, new, "replacement")
    yield from (_planned(planner, old, new, "extension") for old, new in study.extensions)


def _planned(planner: Planner, prior: str, probe: str, kind: str) -> PlannedRow:
    """Plan one update's row. Its prior is made to record σ8 too, if its posterior does."""
    study = planner.study
    old, new = study.members(prior), study.members(*[prior] * (kind == "probe"), probe)
    row = Update(model=planner.model.name, prior=prior, probe=probe, kind=kind)
    sets = [old, new]
    if {prior, *[probe] * (kind != "probe")} <= study.priors.keys():
        step = _GAINS[kind]
        others: list[Step[Any]] = [mock_data_surprise] * (kind == "probe")
        others += [shapelet_gain] * study.shapelets
    else:
        # The priors under the combinations come first, and a stored one before the box (see `chains_of`).
        bases = sorted(((*(n for n in each if n in study.priors),) for each in sets), reverse=True)
        is_added = {*old} < {*new} and bases[0] == bases[1]
        step = added_gain if is_added else _BETWEEN_COMBINATIONS[kind]
        others = [added_mock_surprise] if is_added else []
        sets = [*bases[is_added:], *sets]

    def make(targets: Targets) -> tuple[Target, ...]:
        return tuple(targets.combination(planner.model, names) for names in sets)

    planned = planner.plan(row, make, [step, *others], partial(_finish, step))
    if planned.targets:
        before, after = map(planner.evaluators.evaluator, planned.targets[-2:])
        for name in set(study.marginalise).difference(before.names):
            raise unknown("parameter to `marginalise`", name, before.names)
        before.derive(*["sigma8"] * after.needs_power)
    return planned


def _finish(step: Step[UpdateGain], row: Update, computed: Computed) -> Update:
    """The row with its gain, mock surprise, tension and any shapelet estimate."""
    found = computed[step]
    of_mocks = added_mock_surprise if step is added_gain else mock_data_surprise
    mocks = computed.results.get(of_mocks, Withheld(_NO_MOCKS[step in _GAINS.values()]))
    tension = update_headline(surprise=found.gain, mocks=mocks)
    row = replace(row, found=found, notes=found.gain.notes, mocks=mocks, tension=tension)
    row = replace(row, prior_chain=computed.chains[-2])
    if shapelet_gain in computed.results:
        return replace(row, shapelets=checked_shapelets(computed[shapelet_gain], found.gain))
    return row
