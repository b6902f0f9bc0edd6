"""Which figures a study has, and what each shows. Nothing here draws, or imports matplotlib."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from cosmogain.common.files import file_names
from cosmogain.parameters import EXTENSIONS
from cosmogain.report.tables.sheet import Row, distinct, part_of, value_at
from cosmogain.report.tables.study import (
    GAUSSIAN_GAIN,
    failure,
    gain_remarks,
    interval,
    missing_models,
    probe_name,
)

_MOST_LINES, _MOST_SETS, _MOST_PAIRS, _MOST_NAMED = 30, 5, 12, 3
_IN_PRINT = {
    **{"lcdm": "ΛCDM", "olcdm": "non-flat ΛCDM", "wcdm": "wCDM", "w0wa": "w0waCDM"},
    **{"wmap9": "WMAP9", "planck2015": "Planck 2015", "planck2018": "Planck 2018"},
    **{"planck2015_tt": "Planck 2015 TT"},
}
CAPTIONS = {
    "gain": "The relative entropy D of each update, with its Monte Carlo error. Stars are D in the Gaussian "
    "approximation, and thin bars its surprise S = D − ⟨D⟩. Open stars and hatched bars are only formal, "
    "since the prior or the posterior is far from Gaussian. Diamonds are the surprise from mock data.",
    "intervals": "Medians and 16th to 84th percentiles after each update. The band is the prior's.",
    "concordance": "The evidence ratio of each pair on Jeffreys' scale, with disagreement on the left, and "
    "the suspiciousness, which does not depend on the prior's width. Bars are Monte Carlo errors.",
    "contours": "The regions that hold 68% and 95% of each posterior.",
    "ranking": "Each probe's largest gain over one prior, with the model that gives it.",
}


@dataclass(frozen=True)
class Plot:
    kind: str
    """A key of `CAPTIONS`."""
    part: str
    name: str
    title: str
    rows: Sequence[Row]
    """Each has a `label`."""
    peers: Sequence[Row] = ()
    """The rows of this page and of the others that continue it."""
    footer: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def plots(results: Row) -> list[Plot]:
    """From `annotated` results. Their names are distinct, and safe for files."""
    found = [*_of_updates(results), *_of_pairs(results), *_planes(results), *_of_ranking(results)]
    names = file_names([plot.name for plot in found])
    return [
        _marked(replace(plot, name=name), results["approximations"])
        for plot, name in zip(found, names, strict=True)
    ]


def _of_updates(results: Row) -> Iterator[Plot]:
    for (part, model, prior), rows in _grouped(results["updates"], "model", "prior"):
        lines = [_labelled(row, _probe(row)) for row in _descending(rows, "bits")]
        where = f"{_print(prior)} in {_print(model)}"
        yield from _pages("gain", part, [model, prior], f"Information gained over {where}", lines)
        if any(interval(row, "posterior", name) for row in rows for name in EXTENSIONS):
            yield from _pages("intervals", part, [model, prior], f"Constraints after updating {where}", lines)


def _of_pairs(results: Row) -> Iterator[Plot]:
    for (part, model), rows in _grouped(results["pairs"], "model"):
        lines = [_labelled(row, _both(row)) for row in _descending(rows, "ln_c")]
        yield from _pages("concordance", part, [model], f"Concordance in {_print(model)}", lines)


def _of_ranking(results: Row) -> Iterator[Plot]:
    for (_, prior), rows in _grouped(results["ranking"], "prior"):
        lines = [_labelled(row, _probe(row), where=f"in {_print(row['model'])}") for row in rows]
        yield from _pages("ranking", "", [prior], f"Probes by their largest gain over {_print(prior)}", lines)


def _planes(results: Row) -> Iterator[Plot]:
    """Each prior with its updates, the probes alone in the box, and the pairs that agree least."""
    in_plane = {row["chain"] for row in (*results["updates"], *results["evidences"]) if _has_plane(row)}
    in_plane |= {row["prior_chain"] for row in results["updates"] if _has_plane(row, "before")}
    # A prior's approximations are those that all of its updates have.
    notes_of = {row["chain"]: row for row in results["evidences"] if "chain" in row}
    for (_, chain), rows in _grouped((row for row in results["updates"] if "chain" in row), "prior_chain"):
        notes = [note for note in results["approximations"] if all(note in row["notes"] for row in rows)]
        notes_of[chain] = {"notes": notes}

    def alone(name: str, chain: str) -> Row:
        return _labelled(notes_of.get(chain, {"notes": []}), _print(name), chain=chain)

    for (part, model, prior), rows in _grouped(filter(_has_plane, results["updates"]), "model", "prior"):
        before = [alone(prior, row["prior_chain"]) for row in rows if row["prior_chain"] in in_plane][:1]
        after = [
            _labelled(row, f"+ {_probe(row)}" if _probe(row) == _print(row["probe"]) else _probe(row))
            for row in rows
        ]
        title = f"{_print(prior)} and its updates in {_print(model)}"
        for plot in _pages("contours", part, [model, prior], title, after, _MOST_SETS - 1):
            yield replace(plot, rows=[*before, *plot.rows])
    for (part, model), rows in _grouped(filter(_has_plane, results["evidences"]), "model"):
        sets = [_labelled(row, _print(row["probe"])) for row in rows]
        yield from _pages(
            "contours", part, [model, "box"], f"Each probe alone in {_print(model)}", sets, _MOST_SETS
        )
    pairs = [row for row in results["pairs"] if {row.get("a_chain"), row.get("b_chain")} <= in_plane]
    for row in _descending([row for row in pairs if row["ln_c"] is not None], "ln_c")[::-1][:_MOST_PAIRS]:
        sets = [alone(row["a"], row["a_chain"]), alone(row["b"], row["b_chain"]), _labelled(row, "joint")]
        labels = [row["model"], f"{row['a']}+{row['b']}"]
        yield from _pages("contours", part_of(row), labels, f"{_both(row)} in {_print(row['model'])}", sets)


def _has_plane(row: Row, side: str = "posterior") -> bool:
    return all((value_at(row, f"{side}.{name}") or {}).get("sd") for name in ("omegam", "sigma8"))


def _grouped(rows: Iterable[Row], *keys: str) -> Iterable[tuple[tuple[str, ...], list[Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[part_of(row), *(row[key] for key in keys)].append(row)
    return groups.items()


def _descending(rows: Sequence[Row], key: str) -> list[Row]:
    return sorted(rows, key=lambda row: math.inf if row[key] is None else -row[key])


def _pages(
    kind: str, part: str, labels: list[str], title: str, rows: Sequence[Row], most: int = _MOST_LINES
) -> Iterator[Plot]:
    """Rows that all failed get no figure."""
    count = 0 if all("error" in row for row in rows) else math.ceil(len(rows) / most)
    name = "-".join(label[:40] for label in (kind, part, *labels) if label)
    for page in range(count):
        shown = rows[page * len(rows) // count : (page + 1) * len(rows) // count]
        suffix, of = (f"-{page + 1}", f" ({page + 1} of {count})") if count > 1 else ("", "")
        yield Plot(kind, part, name + suffix, title + of, shown, rows)


def _print(name: str) -> str:
    return _IN_PRINT.get(name, name)


def _probe(row: Row) -> str:
    return probe_name({**row, "probe": _print(row["probe"])})


def _both(row: Row) -> str:
    return f"{_print(row['a'])} and {_print(row['b'])}"


def _labelled(row: Row, label: str, **more: str) -> Row:
    return {**row, "label": label, **more}


def _remarks(row: Row, kind: str) -> list[str]:
    remarks = list(row["notes"])
    if kind in ("gain", "ranking"):
        remarks += [*gain_remarks(row), *missing_models(row)]
    if kind == "gain" and (of_mocks := value_at(row, "mocks.approximation")):
        remarks.append(f"Mocks: {of_mocks}")
    if kind == "concordance":
        remarks += [value_at(row, f"reasons.{key}") for key in ("ln_c", "ln_suspiciousness", "tension")]
    return distinct(remarks)


def _marked(plot: Plot, approximations: list[str]) -> Plot:
    """With a mark on each label that needs one, or on the title if all do, and what the marks stand for."""
    approximate = distinct([*approximations, GAUSSIAN_GAIN])
    remarks = [_remarks(row, plot.kind) for row in plot.rows]
    labels_of = defaultdict(list)
    for row, of_row in zip(plot.rows, remarks, strict=True):
        for remark in distinct([*of_row, failure(row)]):
            labels_of[remark].append(row["label"])
    named = [remark for remark in labels_of if remark in approximate]
    footer = [f"† {remark}" for remark in named[:_MOST_NAMED]]
    footer += ["† The tables name further approximations."] if named[_MOST_NAMED:] else []
    marks = ["†" * bool({*of_row} & {*named}) + "*" * bool({*of_row} - {*named}) for of_row in remarks]
    footer += ["* Has a note in the tables."] if "*" in "".join(marks) else []
    shared = "".join(sign for sign in "†*" if all(sign in mark for mark in marks))
    return replace(
        plot,
        title=plot.title + shared,
        rows=[
            _labelled(row, row["label"] + mark.strip(shared))
            for row, mark in zip(plot.rows, marks, strict=True)
        ],
        footer=tuple(footer),
        notes=tuple(
            remark if len(labels) == len(marks) else f"{'; '.join(labels)}: {remark}"
            for remark, labels in labels_of.items()
        ),
    )
