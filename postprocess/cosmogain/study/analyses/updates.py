"""What a probe, or another prior, adds to a prior: the gain and its surprise (Grandis et al. 2016)."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.common.results import Withheld, flat
from cosmogain.report.figures.canvas import BLUE, ORANGE
from cosmogain.report.figures.charts import Chart, array, missing
from cosmogain.report.figures.contours import CONTOURS
from cosmogain.report.figures.plot import Entry, Kind, Plot
from cosmogain.report.tables.sheet import ABSENT, FAILED, Column, Sheet, distinct, measured, typeset
from cosmogain.report.terminal.text import systematic
from cosmogain.stats import Gain
from cosmogain.stats.tension.verdict import Headline, update_headline
from cosmogain.study.analyses import display
from cosmogain.study.analyses.base import Analysis, Computed, PlannedRow, Planner, Results, Row, Step
from cosmogain.study.analyses.display import descending, grouped, in_plane, in_print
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

U = TypeVar("U", bound="Update")
GAUSSIAN_GAIN = "D is in the Gaussian approximation."
NOT_GAUSSIAN = "The prior or the posterior is far from Gaussian, so the Gaussian surprise is withheld."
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

    def probe_label(self, spell: Callable[[str], str] = str) -> str:
        """The probe's name as `spell` writes it, with a suffix for the kind of update."""
        return spell(self.probe) + _SUFFIXES[self.kind]

    def gain_remarks(self) -> list[str]:
        """How D was found if it is not exact, or why there is none."""
        if not (gain := self.gain):
            return []
        if gain.bits is None or gain.estimator == "likelihood":
            return distinct([gain.reason])
        if gain.estimator == "gaussian":
            return [GAUSSIAN_GAIN]
        origin = f"D is from the {gain.estimator} estimator, and not from the likelihood."
        return distinct([origin, systematic(gain.bits_err, gain.bits_sys_err)])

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


def _plan(planner: Planner) -> Iterator[PlannedRow]:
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


def _rounded(title: str, key: str, group: str, value: Callable[[Update], float | None]) -> Column[Update]:
    """A column with two decimals, whose error is only in the CSV."""

    def show(row: Update) -> str:
        return ABSENT if (found := value(row)) is None or not math.isfinite(found) else f"{found:z.2f}"

    return Column(title, (key, f"{key}_err"), show, group=group, in_terminal=group != "mocks")


def _gaussian(title: str, key: str, value: Callable[[Gain], float]) -> Column[Update]:
    """A column of the Gaussian approximation. Values that are only formal are left out, as they mislead."""
    return _rounded(
        title, key, "Gaussian", lambda row: value(row.gain) if row.gain and not row.is_formal else None
    )


def _gaussian_chance(row: Update) -> str:
    """The cell of the Gaussian p-value."""
    if row.is_formal:
        return "not Gaussian"
    return display.chance(row.gain.p_value, row.gain.n_sigma) if row.gain else ABSENT


def _mock_chance(row: Update) -> str:
    """The cell of the p-value from mock data."""
    mocks = row.mocked
    return display.chance(mocks.p_value, mocks.n_sigma, limit=mocks.p_is_limit) if mocks else ABSENT


def _mock_remarks(row: Update) -> list[str]:
    """Why the mocks give no number, and what they approximate."""
    texts = row.mocks.reason if row.mocks else None, row.mocked.approximation if row.mocked else None
    return [f"Mocks: {text}" for text in texts if text]


def _shapelet_cell(row: Update) -> str:
    """The cell of the shapelet estimate of D."""
    found = row.shapelets
    return measured(found.bits.value, found.bits.error) if isinstance(found, ShapeletGain) else ABSENT


def _shapelet_remarks(row: Update) -> Iterator[str]:
    """Why the shapelet estimate is withheld or unreliable."""
    if isinstance(row.shapelets, Withheld):
        yield f"Shapelets: {row.shapelets.reason}"
    elif row.shapelets and not row.shapelets.reliable:
        yield "The shapelet estimate misses D, since the series cannot follow this curved posterior."


PRIOR = replace(display.label("prior"), divides=True)
PROBE = Column[Update]("probe", ("probe", "kind"), Update.probe_label, lambda row: row.notes, numeric=False)
_COLUMNS: tuple[Column[Update], ...] = (
    *(display.MODEL, PRIOR, PROBE),
    Column(
        "D",
        ("bits", "bits_err", "estimator", "bits_sys_err"),
        lambda row: measured(row.bits, row.bits_err) if row.gain else FAILED,
        lambda row: [row.failure, *row.gain_remarks()],
    ),
    Column(
        "shapelet D",
        ("shapelet_bits", "shapelet_bits_err", "shapelet_reliable", "shapelet_bits_sys_err"),
        _shapelet_cell,
        _shapelet_remarks,
        meaning="The shapelet D is from the estimator of Grandis et al. 2016. Its error includes its "
        "distance from D, as a systematic error.",
    ),
    replace(
        _rounded("D", "gaussian_bits", "Gaussian", lambda row: row.gain.gaussian_bits if row.gain else None),
        remarks=lambda row: [NOT_GAUSSIAN] * row.is_formal,
    ),
    _gaussian("⟨D⟩", "expected_bits", lambda gain: gain.expected_bits),
    _gaussian("S", "surprise_bits", lambda gain: gain.surprise_bits),
    _gaussian("σ(D)", "sigma_bits", lambda gain: gain.sigma_bits),
    Column(
        "p", ("p_value", "n_sigma", "n_sigma_err", "gaussian_reliable"), _gaussian_chance, group="Gaussian"
    ),
    _rounded("⟨D⟩", "mocks.expected_bits", "mocks", lambda row: row.mocked and row.mocked.expected_bits),
    _rounded("σ(D)", "mocks.sigma_bits", "mocks", lambda row: row.mocked and row.mocked.sigma_bits),
    Column(
        "p",
        ("mocks.p_value", "mocks.p_value_err", "mocks.n_sigma", "mocks.p_is_limit"),
        _mock_chance,
        _mock_remarks,
        group="mocks",
        meaning="Mock data, where a row has them, give p without assuming Gaussian posteriors.",
    ),
    Column[Update](
        "tension",
        display.TENSION_FIELDS,
        lambda row: display.tension(row.tension),
        meaning="The tension is the more precise of the two p-values.",
    ),
)


def _sheet(results: Results) -> Sheet[Update]:
    """The table of gains and surprises."""
    key = (
        "D is the relative entropy, with its total error. The Gaussian approximation gives D, its "
        "expectation ⟨D⟩, the surprise S = D − ⟨D⟩, the spread of D, and the chance p of a surprise as "
        "large, with its equivalent in σ."
    )
    return Sheet("updates", "Information gain, in bits", key, _COLUMNS, results.of(Update))


def by_prior(results: Results) -> Iterable[tuple[tuple[str, str, str], list[Update]]]:
    """The updates of each part, model and prior."""
    return grouped(results.of(Update), lambda row: (row.part, row.model, row.prior))


def _plots(results: Results) -> Iterator[Plot[Any]]:
    """For each prior, the gains, and the contours before and after each update."""
    for (part, model, prior), rows in by_prior(results):
        lines, after = [], []
        for row in descending(rows, lambda row: row.bits):
            of_mocks = row.mocked and row.mocked.approximation
            remarks = [*row.notes, *row.gain_remarks(), of_mocks and f"Mocks: {of_mocks}"]
            lines.append(Entry(row, row.probe_label(in_print), remarks, row.failure))
        title = f"Information gained over {in_print(prior)} in {in_print(model)}"
        yield from _GAIN.pages(part, [model, prior], title, lines)
        for row in rows:
            after += in_plane(
                results, row.chain, "+ " * (row.kind == "probe") + row.probe_label(in_print), row
            )
        before = [entry for row in rows for entry in in_plane(results, row.prior_chain, in_print(prior))]
        title = f"{in_print(prior)} and its updates in {in_print(model)}"
        yield from CONTOURS.pages(part, [model, prior], title, after, on_each=before[:1])


def _plotted(rows: Sequence[Update]) -> tuple[Array, ...]:
    """D, the Gaussian D where it is reliable and where it is formal, and the two surprises."""
    reliable = [None if row.is_formal else row.gain for row in rows]
    return (
        array(row.bits for row in rows),
        array(gain.gaussian_bits if gain else None for gain in reliable),
        array(row.gain.gaussian_bits if row.gain and row.is_formal else None for row in rows),
        array(gain.surprise_bits if gain else None for gain in reliable),
        array(row.mocked and row.mocked.surprise_bits for row in rows),
    )


def quoted(entry: Entry[U]) -> str:
    """An update's D, as a figure prints it."""
    row = entry.item
    return missing(entry) if row.bits is None else typeset(measured(row.bits, row.bits_err))


def _draw(plot: Plot[Update]) -> Chart:
    """Grandis et al. 2016, Figures 2 to 5."""
    bits, gaussian, formal, *surprises = _plotted(plot.peers)
    trusted = np.concatenate([bits, gaussian, *surprises])
    # Formal values can be huge, and may stretch the axis only so far.
    reach = np.concatenate([trusted, formal.clip(max=3 * np.nanmax([*np.abs(trusted), 0.5]))])
    bits, gaussian, formal, surprise, mocked = _plotted(plot.items)
    mixed = np.isfinite(formal).any() and np.isfinite(gaussian).any()
    chart = Chart(plot, head=0.43 if mixed else 0.24)
    panel = chart.panel(chart.left, chart.column([*map(quoted, plot.entries)]), "bits", reach)
    upper, lower = panel.shifted(-0.14), panel.shifted(0.24)
    handles = {
        "gain D": upper.bars(bits, height=0.46, color=BLUE),
        "D if Gaussian": upper.points(gaussian, "*", ms=7.5, mew=0.6, c="k"),
        "surprise if Gaussian": lower.bars(surprise, height=0.26, color=ORANGE),
        "surprise from mocks": lower.points(mocked, "D", ms=3.6, mew=0.8, c="w", mec="k"),
        "D if Gaussian (unreliable)": upper.points(formal, "*", ms=7.5, mew=0.6, c="w", mec="k"),
    }
    upper.errors(bits, array(row.bits_err for row in plot.items))
    upper.write_off_scale(formal)
    if shown := [(name, handle) for name, handle in handles.items() if handle]:
        chart.legend(shown, 3 if mixed else 4)
    return chart


_GAIN = Kind(
    "gain",
    "The relative entropy D of each update, with its total error. Stars are D in the Gaussian approximation, "
    "and thin bars its surprise S = D − ⟨D⟩. Open stars are only formal, since the prior or the posterior is "
    "far from Gaussian. Diamonds are the surprise from mock data.",
    _draw,
)
ANALYSIS = Analysis(row=Update, plan=_plan, sheet=_sheet, plots=_plots)
