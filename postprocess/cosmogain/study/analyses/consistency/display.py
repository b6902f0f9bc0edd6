"""The tables and the figure of a study's `consistency`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from cosmogain.common.results import Measured, Withheld
from cosmogain.report.answers.consistency import together_sentence
from cosmogain.report.figures.canvas import BLUE, GREEN, GREY, MARGIN, ORANGE, VERMILION, fitted
from cosmogain.report.figures.charts import GAP, WIDTH, Chart, array
from cosmogain.report.figures.plot import Entry, Kind, Plot
from cosmogain.report.tables.sheet import ABSENT, FAILED, Column, Sheet, measured
from cosmogain.stats import thresholds
from cosmogain.stats.tension.odd_ones_out import corrected
from cosmogain.stats.tension.verdict import STATISTICS
from cosmogain.study.analyses.base import Results
from cosmogain.study.analyses.consistency.rows import Consistency, OddOnes, Remainder, TensionChange
from cosmogain.study.analyses.display import MODEL, TENSION_FIELDS, grouped, in_print, label, tension

_TOGETHER = "all together"
_COLOURS, _MARKERS = (BLUE, VERMILION, GREEN, ORANGE, "k"), "osD^vP"
_LEGEND_COLUMNS = 4
_MOST_LINEAR_BITS = 12
_NAME = Column[Any]("data set", ("left_out",), lambda row: row.left_out or _TOGETHER, numeric=False)


def _tension_remarks(row: Consistency | Remainder) -> list[str | None]:
    """Which statistic gave the tension, unless it is the suspiciousness; or why there is none."""
    if row.tension and row.tension.statistic != "suspiciousness":
        return [f"The tension is from {STATISTICS[row.tension.statistic]}."]
    return [row.failure, row.found.reasons.get("tension") if row.found else None]


def _gain(row: Consistency) -> Measured | None:
    """The bits that the data set adds, if they are given."""
    return row.bits if isinstance(row.bits, Measured) else None


def _surprise(row: Consistency) -> str:
    """The cell of the Gaussian surprise."""
    found = row.found.surprise_b_given_a if row.found and row.left_out else None
    return f"{found.bits:z.2f} ± {found.bits_err:.2f}" if found else ABSENT


_TENSION = Column[Any](
    "tension", TENSION_FIELDS, lambda row: tension(row.tension) if row.found else FAILED, _tension_remarks
)
_LN_C = Column[Any](
    "ln C",
    ("ln_c", "ln_c_err"),
    lambda row: measured(row.found.ln_c, row.found.ln_c_err) if row.found else ABSENT,
    lambda row: [row.found and row.found.reasons.get("ln_c")],
)
_COLUMNS: tuple[Column[Consistency], ...] = (
    *(MODEL, replace(_NAME, remarks=lambda row: row.notes), _TENSION),
    Column(
        "corrected",
        ("p_value", "corrected_p_value", "corrected_n_sigma"),
        lambda row: (
            f"{corrected(row.tension, len(row.data)).n_sigma:.1f}σ"
            if row.tension and row.left_out
            else ABSENT
        ),
        meaning="The corrected tension allows for having looked at each of them.",
    ),
    Column(
        "rest alone",
        ("rest_tension.n_sigma", "rest_tension.n_sigma_err"),
        lambda row: tension(row.rest.tension if row.rest else None),
        meaning="Rest alone is the tension that remains without it.",
    ),
    Column(
        "bits added",
        ("bits", "bits_err", "bits_sys_err"),
        lambda row: measured(gain.value, gain.error) if (gain := _gain(row)) else ABSENT,
        lambda row: [row.bits.reason] if isinstance(row.bits, Withheld) else [],
    ),
    Column(
        "surprise",
        ("surprise_bits", "surprise_bits_err"),
        _surprise,
        meaning="The surprise is the bits beyond those expected, where the posteriors are nearly Gaussian.",
    ),
    _LN_C,
)


def sheet(results: Results) -> Sheet[Consistency]:
    """Each data set against the rest, under the finding in each model."""
    found = {(row.part, row.model): row.found for row in results.of(OddOnes)}

    def findings(rows: Sequence[Consistency]) -> Iterator[str]:
        for row in rows:
            if row.left_out is None and row.found and (odd := found[row.part, row.model]):
                start = f"In {in_print(row.model)}, taken"
                yield f"{together_sentence(row.found, len(row.data), start)} {odd.finding}"

    key = "Each data set is tested against all the rest. A wide prior raises ln C, and so can hide a tension."
    return Sheet(
        "consistency", "Do the data agree?", key, _COLUMNS, results.of(Consistency), findings=findings
    )


def remainders(results: Results) -> Sheet[Remainder]:
    """The tension that remains with several data sets left out."""
    key = "Leaving out one data set did not bring the others into agreement, so these were tried."
    columns = MODEL, label("without", "left out"), _TENSION, _LN_C
    return Sheet("consistency_remainders", "With several left out", key, columns, results.of(Remainder))


def no_sheet(results: Results) -> Sheet[OddOnes]:
    """The findings stand above the table of `consistency`."""
    return Sheet("odd_ones_out", "", "", (), [])


def changes(results: Results) -> Sheet[TensionChange]:
    """Each tension in each model, beside that in the first."""
    columns: tuple[Column[TensionChange], ...] = (
        *(_NAME, label("first_model", "from"), label("model", "to")),
        Column[TensionChange]("before", ("first_n_sigma",), lambda row: f"{row.first_n_sigma:.1f}σ"),
        Column[TensionChange]("after", ("n_sigma",), lambda row: f"{row.n_sigma:.1f}σ"),
        Column[TensionChange](
            "change", ("change", "change_err"), lambda row: f"{row.change:+z.2f} ± {row.change_err:.2f}σ"
        ),
    )
    key = "A negative change eases the tension. That alone does not favour a model, which has more freedom."
    return Sheet(
        "tension_changes", "How each tension depends on the model", key, columns, results.of(TensionChange)
    )


def plots(results: Results) -> Iterator[Plot[list[Consistency]]]:
    """One chart for each part: a line for each data set, with a mark for each model."""
    for part, rows in grouped(results.of(Consistency), lambda row: row.part):
        lines = [
            Entry(
                own,
                in_print(name or _TOGETHER),
                [remark for row in own for remark in (*row.notes, *_tension_remarks(row))],
                own[0].failure if all(row.failure for row in own) else None,
            )
            for name, own in grouped(rows, lambda row: row.left_out)
        ]
        yield from _CONSISTENCY.pages(part, [], "Each data set against all the rest", lines)


def _draw(plot: Plot[list[Consistency]]) -> Chart:
    """The tensions beside the gains."""
    models = [row.model for row in plot.items[0]]
    chart = Chart(plot, head=0.2 + 0.2 * -(-len(models) // _LEGEND_COLUMNS))
    tensions = [[row.tension for row in rows] for rows in zip(*plot.items, strict=True)]
    gains = [[*map(_gain, rows)] for rows in zip(*plot.items, strict=True)]
    sigma = np.array(
        [[(t.n_sigma, t.n_sigma_err) if t else (np.nan,) * 2 for t in each] for each in tensions]
    )
    bits = np.array([[(g.value, g.error) if g else (np.nan,) * 2 for g in each] for each in gains])
    split = chart.left + 0.6 * (WIDTH - MARGIN - chart.left)
    left = chart.panel(chart.left, split - 2 * GAP, "tension, in σ", array([*sigma.sum(axis=2).flat, 3.8]))
    right = chart.panel(split, WIDTH - MARGIN, "bits added to the rest", array([*bits.sum(axis=2).flat, 1]))
    for start, text in ((thresholds.TENSION_SIGMA, "mild"), (thresholds.STRONG_SIGMA, "strong")):
        left.axes.axvspan(start, left.axes.get_xlim()[1], color=VERMILION, alpha=0.07, lw=0, zorder=0)
        left.axes.text(
            start, 1.01, text, transform=left.axes.get_xaxis_transform(), va="bottom", size=7.5, c=GREY
        )
    if (most := right.axes.get_xlim()[1]) > _MOST_LINEAR_BITS:
        ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300) if tick < 1.2 * most]
        right.axes.set_xscale("symlog", linthresh=1)
        right.axes.set(xlim=(-0.1, 1.2 * most), xticks=ticks, xticklabels=ticks)
    handles = []
    for index, (model, colour, marker) in enumerate(zip(models, cycle(_COLOURS), cycle(_MARKERS))):
        shift, drawn = 0.75 * ((index + 0.5) / len(models) - 0.5), []
        for panel, values in ((left.shifted(shift), sigma[index]), (right.shifted(shift), bits[index])):
            panel.errors(*values.T)
            drawn.append(panel.points(values[:, 0], marker, c=colour, ms=4))
        handles += [(fitted(in_print(model), 1.2, 1), handle) for handle in [*filter(None, drawn)][:1]]
    left.write_missing(np.where(np.isnan(sigma[..., 0]).all(axis=0), np.nan, 0))
    if handles:
        chart.legend(handles, _LEGEND_COLUMNS)
    return chart


_CONSISTENCY = Kind(
    "consistency",
    "The tension of all data sets together and of each with the rest, not corrected for their number, "
    "and the bits that each adds to the rest. Bars are total errors.",
    _draw,
)
