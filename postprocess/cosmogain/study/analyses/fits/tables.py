"""The tables of the fits: the models compared, the parameters, the goodness of fit and the priors."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from cosmogain.report.tables.sheet import ABSENT, FAILED, Column, Sheet, measured
from cosmogain.report.terminal.text import probability
from cosmogain.stats.comparison.goodness import Goodness
from cosmogain.stats.comparison.preference import ModelComparison
from cosmogain.stats.samples.intervals import Constraint
from cosmogain.study.analyses.base import Results
from cosmogain.study.analyses.display import grouped, label
from cosmogain.study.analyses.fits.rows import FitRow

HEADLINE = "H0", "omegam", "sigma8", "S8"
"""The parameters that the terminal and the triangle show, after the model's own."""
_ALL = "all"
_DEGENERATE = "The data fix only a combination with other parameters, so their priors set this interval."


@dataclass(frozen=True)
class Line:
    """A line of a table that has several for each fit."""

    part: str
    values: dict[str, Any]
    remarks: tuple[str | None, ...] = ()
    notes: tuple[str, ...] = ()
    """Those of its fit."""
    in_terminal: bool = True

    def as_json(self) -> dict[str, Any]:
        """Its values, for the CSV."""
        return {"part": self.part, **self.values}


def _line(row: FitRow, *remarks: str | None, in_terminal: bool = True, **values: Any) -> Line:
    labels = {"data": " + ".join(row.data), "model": row.model}
    return Line(row.part, labels | values, remarks, row.notes, in_terminal)


def _text(key: str, *, noted: bool = False, divides: bool = False) -> Column[Line]:
    """The column of a label. One that is `noted` bears the line's remarks."""
    return Column(
        key,
        (key,),
        lambda line: line.values[key],
        lambda line: line.remarks if noted else (),
        numeric=False,
        divides=divides,
    )


_DATA = replace(_text("data"), remarks=lambda line: line.notes)


def _by_data(results: Results) -> list[FitRow]:
    """The fits, with the models of each combination together."""
    return [row for _, rows in grouped(results.of(FitRow), lambda r: (r.part, r.data)) for row in rows]


def _compared(title: str, *fields: str, show: Callable[[ModelComparison], str]) -> Column[FitRow]:
    """A column of the comparison, with the reason where its first field is withheld."""
    return Column(
        title,
        fields,
        lambda row: (
            show(found) if (found := row.comparison) and getattr(found, fields[0]) is not None else ABSENT
        ),
        lambda row: [row.comparison.reasons.get(fields[0])] if row.comparison else [],
    )


def _odds(row: FitRow) -> str:
    """ln B in words."""
    if not (found := row.comparison) or found.ln_b is None:
        return ABSENT
    favoured = row.model if found.ln_b > 0 else row.against
    return "inconclusive" if found.ln_b_grade == "inconclusive" else f"{found.ln_b_grade}, for {favoured}"


def models(results: Results) -> Sheet[FitRow]:
    """Each later model against the first, and any fit that failed."""
    rows = [row for row in _by_data(results) if row.against or row.failure]
    method = Column[FitRow](
        "σ is",
        ("n_sigma_method",),
        lambda row: (row.comparison and row.comparison.n_sigma_method) or ABSENT,
        numeric=False,
    )
    columns: tuple[Column[FitRow], ...] = (
        Column("data", ("data",), lambda row: " + ".join(row.data), lambda row: row.notes, numeric=False),
        label("model"),
        Column("against", ("against",), lambda row: row.against or ABSENT, numeric=False, divides=True),
        Column(
            "ln B",
            ("ln_b", "ln_b_err"),
            lambda row: FAILED if row.failure else _ln_b(row.comparison),
            lambda row: [row.failure, (row.comparison or ModelComparison()).reasons.get("ln_b")],
        ),
        Column("evidence", ("ln_b_grade",), _odds, numeric=False),
        _compared("Δχ²", "delta_chi2", show=lambda found: f"{found.delta_chi2:z.1f}"),
        _compared("significance", "n_sigma", "p_value", show=lambda found: f"{found.n_sigma:.1f}σ"),
        method,
    )
    key = (
        "A positive ln B and a negative Δχ² favour the model. They can disagree: ln B also charges it for "
        "the part of its prior that the data rule out, and Δχ² compares the best fits alone."
    )
    return Sheet("models", "Do the data prefer the model?", key, columns, rows, findings=_findings)


def _findings(rows: Sequence[FitRow]) -> Iterator[str]:
    """A sentence for each model, with each combination that is no part of a larger one."""
    for row in rows:
        if (found := row.comparison) is None or any({*row.data} < {*other.data} for other in rows):
            continue
        clauses = []
        if found.n_sigma is not None:
            better = "better" if found.n_sigma >= 1 else "hardly better"
            size = f"{found.n_sigma:.1f}σ, Δχ² = {found.delta_chi2:z.1f}"
            clauses.append(f"{row.model} fits {better} than {row.against} ({size})")
        if found.ln_b is not None:
            favoured, other = (row.model, row.against)[:: 1 if found.ln_b > 0 else -1]
            verdict = f"is {found.ln_b_grade} evidence for {favoured}" + f" over {other}" * (not clauses)
            if found.ln_b_grade == "inconclusive":
                verdict = "favours neither" + f" {row.model} nor {row.against}" * (not clauses)
            clauses.append(f"the Bayes factor {verdict} (ln B = {_ln_b(found)})")
        if clauses:
            yield f"With {' + '.join(row.data)}, {', and '.join(clauses)}."


def _ln_b(found: ModelComparison | None) -> str:
    if found is None or found.ln_b is None or found.ln_b_err is None:
        return ABSENT
    return (
        f"{found.ln_b:z.2f} ± {max(found.ln_b_err, 0.01):.2f}"
        if found.ln_b_err < 1
        else measured(found.ln_b, found.ln_b_err)
    )


def in_words(found: Constraint, best: float) -> dict[str, str]:
    """The cells of one parameter, to the second digit of its σ."""
    places = 1 - math.floor(math.log10(found.sd)) if found.sd > 1e-9 * abs(found.mean) else 4

    def show(value: float | None) -> str:
        return f"{value:z.{max(places, 0)}f}" if places < 8 else f"{value:.4g}"

    if found.limit == "unconstrained":
        return {"at_68": "unconstrained", "at_95": ABSENT, "best": ABSENT}
    if found.limit:
        sign, end = ("<", found.upper_95) if found.limit == "upper" else (">", found.lower_95)
        return {"at_68": f"{sign} {show(found.limit_68)}", "at_95": f"{sign} {show(end)}", "best": show(best)}
    down, up = found.median - found.lower, found.upper - found.median
    even = abs(up - down) <= 0.1 * (up + down)
    errors = f"± {show((up + down) / 2)}" if even else f"+{show(up)} -{show(down)}"
    wide = f"{show(found.lower_95)} to {show(found.upper_95)}"
    return {"at_68": f"{show(found.median)} {errors}", "at_95": wide, "best": show(best)}


def parameters(results: Results) -> Sheet[Line]:
    """Each cosmological parameter of each fit, with the model's own first."""
    lines = []
    for row in _by_data(results):
        if not (found := row.found):
            continue
        leading = [
            name for name in dict.fromkeys([*row.own, *row.contours, *HEADLINE]) if name in found.posterior
        ]
        for name in dict.fromkeys([*leading, *found.cosmological]):
            marginal, best = found.posterior[name], found.best_fit[name]
            values = {"parameter": name, "best_fit": best, **asdict(marginal), **in_words(marginal, best)}
            shown = name in leading or not {*HEADLINE} & {*leading}
            rests = _DEGENERATE if name in found.degenerate and not marginal.limit else None
            lines.append(_line(row, rests, in_terminal=shown, **values))

    def cell(title: str, key: str, *fields: str) -> Column[Line]:
        return Column(title, fields, lambda line: line.values[key])

    columns = (
        *(_DATA, _text("model", divides=True), _text("parameter", noted=True)),
        cell("68%", "at_68", "mean", "sd", "median", "lower", "upper", "limit", "limit_68"),
        cell("95%", "at_95", "lower_95", "upper_95"),
        cell("best fit", "best", "best_fit"),
    )
    key = "Medians with central intervals, or limits at a bound of the prior. The report has every parameter."
    return Sheet("parameters", "Parameters", key, columns, lines, in_terminal=lambda line: line.in_terminal)


def goodness(results: Results) -> Sheet[Line]:
    """The χ² of each probe at each best fit, and of all together."""
    lines = []
    for row in _by_data(results):
        if found := row.found:
            named: list[tuple[str, Goodness]] = [*found.goodness.items()]
            stalled = None if found.converged else "The search for this best fit did not converge."
            for probe, each in named + [(_ALL, found.total)] * (len(named) > 1):
                lines.append(_line(row, each.reason, stalled, probe=probe, **asdict(each)))

    def cell(title: str, key: str, show: Callable[[Any], str]) -> Column[Line]:
        return Column(
            title, (key,), lambda line: ABSENT if line.values[key] is None else show(line.values[key])
        )

    columns = (
        *(_DATA, _text("model", divides=True), _text("probe", noted=True)),
        cell("χ²", "chi2", "{:z.1f}".format),
        cell("points", "points", str),
        cell("expected χ²", "dof", "{:.1f}".format),
        cell("p", "p_value", lambda p: "> 0.99" if p > 0.99 else probability(p)),
    )
    key = (
        "At the best fit. The expected χ² is the effective degrees of freedom: the points less the "
        "parameters that they constrain. p is the chance of a larger χ²."
    )
    return Sheet("goodness", "Goodness of fit", key, columns, lines)


def priors(results: Results) -> Sheet[Line]:
    """The priors on which ln B and the limits rest. Each stands once, with the models that have it."""
    lines = []
    for part, rows in grouped((row for row in results.of(FitRow) if row.found), lambda row: row.part):
        users: dict[tuple[str, str], dict[str, None]] = {}
        for row in rows:
            assert row.found
            for entry in row.found.priors.items():
                users.setdefault(entry, {})[row.model] = None
        everyone = {row.model for row in rows}
        for (name, prior), own in sorted(users.items(), key=lambda item: len(item[1]) == len(everyone)):
            model = _ALL if {*own} == everyone and len(own) > 1 else ", ".join(own)
            lines.append(Line(part, {"model": model, "parameter": name, "prior": prior}))
        left = {(row.model, f"{row.found.prior_fraction:.2%}"): None for row in rows if row.found}
        for model, share in (entry for entry in left if entry[1] != "100.00%"):
            words = f"{share} survives the cuts and the theory"
            lines.append(Line(part, {"model": model, "parameter": "all together", "prior": words}))
    key = (
        "ln B depends on these. Each prior is normalised over what survives, so a cut on one parameter, "
        "such as H0, can tilt the prior of others."
    )
    return Sheet(
        "priors", "Priors of the fits", key, (_text("model"), _text("parameter"), _text("prior")), lines
    )
