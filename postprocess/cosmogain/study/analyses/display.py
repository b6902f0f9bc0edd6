"""The columns, labels and contours that the analyses share."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

from cosmogain.report.figures.plot import Entry
from cosmogain.report.tables.sheet import ABSENT, Column
from cosmogain.report.terminal.text import probability, sigmas
from cosmogain.stats import Samples
from cosmogain.stats.tension.verdict import Headline
from cosmogain.study.analyses.base import R, Results, Row

K = TypeVar("K", bound=Hashable)
PLANE = "omegam", "sigma8"
TENSION_FIELDS = tuple(
    f"tension.{key}" for key in ("n_sigma", "n_sigma_err", "n_sigma_sys_err", "p_is_limit", "statistic")
)
MODEL = Column[Row]("model", ("model",), lambda row: row.model, numeric=False, divides=True)
_IN_PRINT = {
    **{"lcdm": "ΛCDM", "olcdm": "non-flat ΛCDM", "wcdm": "wCDM", "w0wa": "w0waCDM"},
    **{"wmap9": "WMAP9", "planck2015": "Planck 2015", "planck2018": "Planck 2018"},
    **{"planck2015_tt": "Planck 2015 TT"},
}


def label(name: str, title: str = "", *, noted: bool = False) -> Column[Row]:
    """The column of the label `name`. One that is `noted` bears the notes on the whole row."""
    return Column(
        title or name,
        (name,),
        lambda row: getattr(row, name) or ABSENT,
        lambda row: row.notes if noted else (),
        numeric=False,
    )


def chance(p_value: float | None, n_sigma: float | None, *, limit: bool = False) -> str:
    """The cell of a p-value, with its equivalent in σ."""
    if p_value is None:
        return ABSENT
    if limit:
        return f"< {probability(p_value)}"
    return probability(p_value) + ("" if n_sigma is None else f" ({n_sigma:.1f}σ)")


def tension(found: Headline | None) -> str:
    """The cell of a row's tension."""
    return sigmas(found.n_sigma, found.n_sigma_err, limit=found.p_is_limit) if found else ABSENT


def in_print(name: str) -> str:
    """A built-in model or prior as papers spell it. Other names stay."""
    return _IN_PRINT.get(name, name)


def grouped(rows: Iterable[R], key: Callable[[R], K]) -> Iterable[tuple[K, list[R]]]:
    """The rows that share each key, in order of appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.items()


def descending(rows: Iterable[R], key: Callable[[R], float | None]) -> list[R]:
    """The rows from the largest `key` down, with those that have none last."""
    return sorted(rows, key=lambda row: math.inf if (value := key(row)) is None else -value)


def in_plane(results: Results, chain: str, name: str, row: Row | None = None) -> list[Entry[Samples]]:
    """The contours of a chain in `PLANE`, or none unless both vary. The notes are the row's, or its own."""
    run = results.posteriors.get(chain)
    if run is None or not {*PLANE} <= {*run.evaluator.names, *run.evaluator.derived}:
        return []
    spread = np.ptp(run.at_samples(run.columns(PLANE)), axis=0)
    return [Entry(run.samples(PLANE), name, (row or run).notes)] if (spread > 0).all() else []
