"""A study's results as plain text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cosmogain.report.text import bullets, paragraph, printable, probability, table, with_error

Row = Mapping[str, Any]
_LABELS = ("model", "prior", "probe", "a", "b")
_ABSENT = "–"


def failures(results: Row) -> list[Row]:
    return [row for name in ("updates", "evidences", "pairs") for row in results[name] if "error" in row]


def describe(results: Row, folder: Path) -> str:
    parts = []
    if results["updates"]:
        parts += ["Information gain, in bits", _updates(results["updates"]), paragraph(_UPDATES_KEY)]
    if results["evidences"]:
        parts += ["Evidence in the normalised box", _evidences(results["evidences"])]
    if results["pairs"]:
        parts += ["Concordance", _pairs(results["pairs"]), paragraph(_PAIRS_KEY)]
    if notes := _notes(results):
        parts.append("Notes\n" + bullets(notes))
    if failed := failures(results):
        parts.append("Failed\n" + bullets(f"{_name(row)}: {row['error']}" for row in failed))
    return printable("\n\n".join([*parts, f"Results and chains are in {folder}"]))


_UPDATES_KEY = (
    "D is the relative entropy, with its Monte Carlo error. The next five columns are the Gaussian "
    "approximation: D, its expectation, the surprise S = D − ⟨D⟩, the spread of D, and the chance of a "
    "surprise as large, with its equivalent in σ. The last is that chance from mock data, with no Gaussian "
    "assumption."
)
_PAIRS_KEY = "The evidence ratio C grows with the prior's width. The suspiciousness S and its p-value do not."


def _updates(rows: Sequence[Row]) -> str:
    lines: list[Sequence[str]] = [
        ("model", "prior", "probe", "D", "Gaussian D", "⟨D⟩", "S", "σ(D)", "p", "p from mocks")
    ]
    for row in rows:
        gaussian = (
            _fixed(row.get(key)) for key in ("gaussian_bits", "expected_bits", "surprise_bits", "sigma_bits")
        )
        probe = f"replaced by {row['probe']}" if row.get("scheme") == "replace" else row["probe"]
        lines.append(
            (
                row["model"],
                row["prior"],
                probe,
                _measured(row, "bits"),
                *gaussian,
                _chance(row),
                _chance(row.get("mocks")),
            )
        )
    return table(lines)


def _evidences(rows: Sequence[Row]) -> str:
    lines = [("model", "probe", "ln Z", "box left by cuts and theory")]
    for row in rows:
        left = f"{row['prior_fraction']:.1%}" if "prior_fraction" in row else _ABSENT
        lines.append((row["model"], row["probe"], _measured(row, "ln_z"), left))
    return table(lines)


def _pairs(rows: Sequence[Row]) -> str:
    header = ("model", "A", "B", "ln C", "verdict", "ln S", "p")
    return table(
        [header]
        + [
            (
                *(row[key] for key in ("model", "a", "b")),
                _measured(row, "ln_c"),
                row.get("verdict") or _ABSENT,
                _measured(row, "ln_suspiciousness"),
                _chance(row),
            )
            for row in rows
        ]
    )


def _fixed(value: float | None) -> str:
    return _ABSENT if value is None else f"{value:z5.2f}"


def _measured(row: Row, key: str) -> str:
    if row.get(key) is None:
        return "failed" if "error" in row else _ABSENT
    error = row[f"{key}_err"]
    return f"{row[key]:z.3f} ± {max(error, 0.001):.3f}" if error < 0.1 else with_error(row[key], error)


def _chance(row: Row | None) -> str:
    if not row or row.get("p_value") is None:
        return _ABSENT
    if row.get("gaussian_reliable") is False:
        return "not Gaussian"
    if row.get("p_is_limit"):
        return f"< {probability(row['p_value'])}"
    return f"{probability(row['p_value'])} ({row['n_sigma']:.1f}σ)"


def _name(row: Row) -> str:
    return ", ".join(row[key] for key in _LABELS if key in row)


def _notes(results: Row) -> list[str]:
    """Each remark once, with the rows that it concerns unless it names them itself."""
    rows_of: dict[str, list[str]] = {}
    for row in (*results["updates"], *results["pairs"], *results["not_paired"]):
        reasons = (row.get("reasons") or {}).get("ln_c"), (row.get("reasons") or {}).get("p_value")
        for remark in (
            *row.get("notes", ()),
            row.get("reason"),
            (row.get("mocks") or {}).get("reason"),
            *reasons,
        ):
            if remark:
                rows_of.setdefault(remark, []).append(_name(row))
    return [
        *results["approximations"],
        *(
            f"{'; '.join(rows)}: {remark}"
            for remark, rows in rows_of.items()
            if remark not in results["approximations"]
        ),
    ]
