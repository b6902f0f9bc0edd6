"""The tables of a study: their columns, and the remarks that go with each number."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter

from cosmogain.parameters import EXTENSIONS
from cosmogain.report.tables.sheet import ABSENT, Column, Row, Sheet, distinct, part_of, value_at
from cosmogain.report.terminal.text import probability, sigmas, systematic, with_error
from cosmogain.stats.tension.verdict import STATISTICS

_LISTS = ("updates", "evidences", "pairs", "not_paired")
_KINDS = {"replacement": " (replaces the prior)", "extension": " (extends the prior)"}
GAUSSIAN_GAIN = "D is in the Gaussian approximation."
NOT_GAUSSIAN = "The prior or the posterior is far from Gaussian, so the Gaussian surprise is withheld."


def failures(results: Row) -> list[Row]:
    return [row for name in _LISTS for row in results[name] if "error" in row]


def parts(results: Row) -> list[str]:
    """Their titles. A study without parts has one, with an empty title."""
    return list(dict.fromkeys(part_of(row) for name in _LISTS for row in results[name]))


def annotated(results: Row) -> Row:
    """The results, with every row's `notes` complete: an approximation that no row names is in all."""
    noted = {note for name in _LISTS for row in results[name] for note in row.get("notes", ())}
    general = [sentence for sentence in results["approximations"] if sentence not in noted]

    def complete(row: Row) -> Row:
        notes = [] if "error" in row else [*general, *row.get("notes", ())]
        return {**row, "notes": notes}

    lists = {name: [complete(row) for row in results[name]] for name in ("updates", "evidences", "pairs")}
    identity = itemgetter("model", "prior", "probe")
    updates = {identity(row): row for row in lists["updates"]}
    ranking = [{**updates[identity(row)], **row, "part": ""} for row in results.get("ranking") or ()]
    return {**results, **lists, "ranking": ranking}


def sheets(results: Row) -> list[Sheet]:
    """Those that have rows, from `annotated` results."""
    rows = {**results, "intervals": list(_intervals(results["updates"]))}
    return [replace(sheet, rows=rows[sheet.name]) for sheet in _SHEETS if rows[sheet.name]]


def _in_part(whole: list[Sheet], part: str) -> list[Sheet]:
    """The ranking spans the parts, and is in none."""
    found = (sheet.part(part) for sheet in whole if sheet.name != "ranking")
    return [sheet for sheet in found if sheet.rows]


def sections(results: Row) -> list[tuple[str, list[Sheet]]]:
    """The title of each part, with its tables, and then the ranking, which has no title of its own."""
    whole = sheets(results)
    ranking = [("", [sheet]) for sheet in whole if sheet.name == "ranking"]
    return [*((part, _in_part(whole, part)) for part in parts(results)), *ranking]


def probe_name(row: Row) -> str:
    kind = row.get("kind", "replacement" if row.get("scheme") == "replace" else "")
    return f"{row['probe']}{_KINDS.get(kind, '')}"


def interval(row: Row, side: str, name: str) -> tuple[float, float, float] | None:
    """The 16th, 50th and 84th percentiles of a parameter in a row's `posterior` or `before`."""
    found = value_at(row, f"{side}.{name}") or {}
    return None if found.get("median") is None else (found["lower"], found["median"], found["upper"])


def measured(row: Row, key: str) -> str:
    value, error = row.get(key), row.get(f"{key}_err")
    if value is None:
        return ABSENT
    if error is None:
        return f"{value:z.3f}"
    return f"{value:z.3f} ± {max(error, 0.001):.3f}" if error < 0.1 else with_error(value, error)


def gain_remarks(row: Row) -> list[str]:
    estimator = row.get("estimator", "likelihood")
    if row.get("bits") is None or estimator == "likelihood":
        return distinct([row.get("reason")])
    if estimator == "gaussian":
        return [GAUSSIAN_GAIN]
    origin = f"D is from the {estimator} estimator, and not from the likelihood."
    return distinct([origin, systematic(row.get("bits_err"), row.get("bits_sys_err"))])


def missing_models(row: Row) -> list[str]:
    """For a row of the ranking."""
    if not (missing := row.get("missing_models")):
        return []
    return [f"{row['probe']} has no gain in {', '.join(missing)}, so its largest may be higher."]


def _shapelet_remarks(row: Row) -> Iterator[str]:
    if reason := row.get("shapelet_reason"):
        yield f"Shapelets: {reason}"
    if row.get("shapelet_reliable") is False:
        yield "The shapelet estimate misses D, since the series cannot follow this curved posterior."


def failure(row: Row) -> str | None:
    return f"Failed: {row['error']}" if "error" in row else None


def _intervals(updates: list[Row]) -> Iterator[Row]:
    for name in EXTENSIONS:
        for row in updates:
            if interval(row, "posterior", name):
                sides = {side: value_at(row, f"{side}.{name}") for side in ("posterior", "before")}
                yield {**row, **sides, "parameter": name}


def _label(key: str, title: str = "") -> Column:
    return Column(title or key, (key,), lambda row: str(row.get(key) or ABSENT), numeric=False)


def _noted(column: Column) -> Column:
    """The column that names the row, and so bears the notes on all of it."""
    return replace(column, remarks=lambda row: row["notes"])


def _headline(title: str, key: str) -> Column:
    return Column(
        title,
        (key, f"{key}_err"),
        lambda row: "failed" if "error" in row else measured(row, key),
        lambda row: (failure(row), *(gain_remarks(row) if key == "bits" else [_reason(row, key)])),
    )


def _reason(row: Row, key: str) -> str | None:
    reason: str | None = value_at(row, f"reasons.{key}")
    return reason


def _of_pair(title: str, key: str) -> Column:
    return Column(title, (key, f"{key}_err"), partial(measured, key=key), lambda row: [_reason(row, key)])


def _rounded(title: str, key: str, group: str) -> Column:
    def show(row: Row) -> str:
        # The Gaussian D is a statement about the moments. The others would pass for ones about the data.
        misleads = group == "Gaussian" and key != "gaussian_bits" and row.get("gaussian_reliable") is False
        return ABSENT if misleads or (value := value_at(row, key)) is None else f"{value:z.2f}"

    return Column(title, (key, f"{key}_err"), show, group=group, in_terminal=group != "mocks")


def _chance(row: Row) -> str:
    if row.get("gaussian_reliable") is False:
        return "not Gaussian"
    if row.get("p_value") is None:
        return ABSENT
    if row.get("p_is_limit"):
        return f"< {probability(row['p_value'])}"
    return probability(row["p_value"]) + ("" if row.get("n_sigma") is None else f" ({row['n_sigma']:.1f}σ)")


def _percentiles(title: str, side: str) -> Column:
    def show(row: Row) -> str:
        if not (found := row.get(side)) or found.get("median") is None:
            return ABSENT
        places = max(0, 1 - math.floor(math.log10((found["upper"] - found["lower"]) / 2 or 1e-3)))
        return "{:z.{n}f} ({:z.{n}f} to {:z.{n}f})".format(*(found[key] for key in keys), n=places)

    keys = "median", "lower", "upper"
    return Column(title, tuple(f"{side}.{key}" for key in keys), show)


def _tension(row: Row) -> str:
    if not (found := row.get("tension")):
        return ABSENT
    return sigmas(found["n_sigma"], found["n_sigma_err"], limit=found["p_is_limit"])


def _tension_remarks(row: Row) -> list[str | None]:
    statistic = value_at(row, "tension.statistic")
    if statistic in (None, "suspiciousness"):
        return [_reason(row, "tension")]
    return [f"The tension is from {STATISTICS[statistic]}."]


_TENSION = Column(
    "tension",
    tuple(
        f"tension.{key}" for key in ("n_sigma", "n_sigma_err", "n_sigma_sys_err", "p_is_limit", "statistic")
    ),
    _tension,
    _tension_remarks,
    meaning="A tension is from the suspiciousness unless it is marked.",
)
_MODEL, _PRIOR = _label("model"), _label("prior")
_PROBE = _noted(Column("probe", ("probe", "kind"), probe_name, numeric=False))
_UPDATES = Sheet(
    "updates",
    "Information gain, in bits",
    "D is the relative entropy, with its total error. The Gaussian approximation gives D, its "
    "expectation ⟨D⟩, the surprise S = D − ⟨D⟩, the spread of D, and the chance p of a surprise as large, "
    "with its equivalent in σ.",
    (
        *(_MODEL, _PRIOR, _PROBE),
        replace(_headline("D", "bits"), fields=("bits", "bits_err", "estimator", "bits_sys_err")),
        Column(
            "shapelet D",
            ("shapelet_bits", "shapelet_bits_err", "shapelet_reliable", "shapelet_bits_sys_err"),
            partial(measured, key="shapelet_bits"),
            _shapelet_remarks,
            meaning="The shapelet D is from the estimator of Grandis et al. 2016. Its error includes its "
            "distance from D, as a systematic error.",
        ),
        replace(
            _rounded("D", "gaussian_bits", "Gaussian"),
            remarks=lambda row: [NOT_GAUSSIAN] if row.get("gaussian_reliable") is False else [],
        ),
        _rounded("⟨D⟩", "expected_bits", "Gaussian"),
        _rounded("S", "surprise_bits", "Gaussian"),
        _rounded("σ(D)", "sigma_bits", "Gaussian"),
        Column("p", ("p_value", "n_sigma", "n_sigma_err", "gaussian_reliable"), _chance, group="Gaussian"),
        _rounded("⟨D⟩", "mocks.expected_bits", "mocks"),
        _rounded("σ(D)", "mocks.sigma_bits", "mocks"),
        Column(
            "p",
            ("mocks.p_value", "mocks.p_value_err", "mocks.n_sigma", "mocks.p_is_limit"),
            lambda row: _chance(row.get("mocks") or {}),
            lambda row: [
                f"Mocks: {text}"
                for key in ("reason", "approximation")
                if (text := value_at(row, f"mocks.{key}"))
            ],
            group="mocks",
            meaning="Mock data, where a row has them, give p without assuming Gaussian posteriors.",
        ),
        replace(
            _TENSION, remarks=lambda row: [], meaning="The tension is the more precise of the two p-values."
        ),
    ),
)
_INTERVALS = Sheet(
    "intervals",
    "Parameters beyond flat ΛCDM",
    "Medians, with the 16th and 84th percentiles.",
    (
        *(_MODEL, _PRIOR, _label("parameter"), _PROBE),
        *(_percentiles("before", "before"), _percentiles("after", "posterior")),
    ),
)
_EVIDENCES = Sheet(
    "evidences",
    "Evidence in the normalised box",
    "Z is the mean likelihood over the part of the box that its cuts and the theory leave.",
    (
        *(_MODEL, _noted(_label("probe")), _headline("ln Z", "ln_z")),
        Column(
            "box left",
            ("prior_fraction",),
            lambda row: f"{row['prior_fraction']:.1%}" if "prior_fraction" in row else ABSENT,
        ),
    ),
)
_PAIRS = Sheet(
    "pairs",
    "Concordance",
    "The tension is from the best statistic that applies, and the verdict follows it. The evidence ratio C "
    "grows with the prior's width, and has a grade on Jeffreys' scale. The suspiciousness S does not.",
    (
        *(_MODEL, _label("a", "A"), _noted(_label("b", "B")), _TENSION, _label("verdict")),
        *(_headline("ln C", "ln_c"), _label("ln_c_grade", "grade")),
        *(_of_pair("ln S", "ln_suspiciousness"), _of_pair("d", "dimensionality")),
        Column("p", ("p_value", "n_sigma"), _chance, lambda row: [_reason(row, "p_value")]),
    ),
)
_NOT_PAIRED = Sheet(
    "not_paired",
    "Not combined",
    "Data sets that share measurements are not independent.",
    (_MODEL, _label("a", "A"), _label("b", "B"), _label("reason")),
)
_RANKING = Sheet(
    "ranking",
    "Probes by their largest gain, in bits",
    "For each prior, each probe has the model in which it gains most.",
    (
        *(_PRIOR, _PROBE),
        Column(
            "D",
            ("bits", "bits_err"),
            lambda row: "≥ " * bool(row.get("missing_models")) + measured(row, "bits"),
            lambda row: [*missing_models(row), *gain_remarks(row)],
        ),
        _MODEL,
    ),
)
_SHEETS = _UPDATES, _INTERVALS, _EVIDENCES, _PAIRS, _NOT_PAIRED, _RANKING
