"""Figures with a line for each row: gains, intervals and concordance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from cosmogain.common.arrays import Array
from cosmogain.parameters import EXTENSIONS
from cosmogain.report.figures.canvas import (
    BLUE,
    GREEN,
    GREY,
    MARGIN,
    ORANGE,
    VERMILION,
    Canvas,
    fitted,
    text_width,
)
from cosmogain.report.tables.sheet import Row, typeset, value_at
from cosmogain.report.tables.study import interval, measured
from cosmogain.stats.tension.verdict import jeffreys

_WIDTH, _LABEL_WIDTH, _AXIS_HEIGHT, _GAP = 7.0, 2.3, 0.5, 0.14
_SYMBOLS = {"omk": r"$\Omega_K$", "w": "$w$", "wa": "$w_a$"}
_GAIN_KEYS = "bits", "gaussian_bits", "surprise_bits", "mocks.surprise_bits"
_GRADE = math.log(10) / 2
# A longer axis would squeeze the grades together.
_LN_RANGE = -10, 18


class _Lines(Canvas):
    """Panels side by side, with each row's `label` on their left."""

    def __init__(self, title: str, footer: Sequence[str], rows: Sequence[Row], head: float) -> None:
        labels = [fitted(row["label"], _LABEL_WIDTH) for row in rows]
        self.head, self.count = head, len(rows)
        self.pitch = 0.36 if any("\n" in label for label in labels) or len(rows) < 4 else 0.26
        super().__init__(title, footer, _WIDTH, head + self.pitch * len(rows) + _AXIS_HEIGHT)
        self.left = MARGIN + max(map(text_width, labels)) + 0.1
        self.column(self.left - 0.07, labels)

    def column(self, right: float, texts: Sequence[str]) -> None:
        for index, text in enumerate(texts):
            self.text(right, self.head + self.pitch * (index + 0.5), text, ha="right", va="center_baseline")

    def panel(self, left: float, right: float, label: str) -> Axes:
        axes = self.axes(left, self.head, right - left, self.pitch * self.count)
        axes.set(ylim=(self.count - 0.5, -0.5), yticks=[])
        axes.set_xlabel(label, parse_math=True)
        axes.xaxis.set_major_locator(MaxNLocator(max(4, int((right - left) * 1.8)), steps=[1, 2, 5, 10]))
        axes.spines[["left", "top", "right"]].set_visible(False)
        guides = np.arange(self.count) - 0.5
        axes.hlines(guides, 0, 1, "0.88", lw=0.5, zorder=0.8, transform=axes.get_yaxis_transform())
        return axes

    def numbers(self, texts: Sequence[str], right: float = _WIDTH - MARGIN) -> float:
        """Print a column of them, and return where a panel on their left may end."""
        self.column(right, texts)
        return right - max(map(text_width, texts)) - _GAP


def gain(title: str, footer: Sequence[str], rows: Sequence[Row], peers: Sequence[Row]) -> Figure:
    """Grandis et al. 2016, Figures 2 to 5. `peers` are the rows of every page, which share one scale."""
    bits, gaussian, surprise, mocked = (_values(rows, key) for key in _GAIN_KEYS)
    formal = _formal(rows)
    surprise = np.where(formal, np.nan, surprise)
    mixed = formal.any() and np.isfinite(gaussian[~formal]).any()
    sheet = _Lines(title, footer, rows, head=0.43 if mixed else 0.24)
    axes = sheet.panel(sheet.left, sheet.numbers([_quoted(row) for row in rows]), "bits")
    axes.set_xlim(_gain_limits(peers))
    axes.axvline(0, color="k", lw=0.6)
    y = np.arange(len(rows), dtype=float)
    upper, lower = y - 0.14, y + 0.24
    star: dict[str, Any] = {"ms": 7.5, "mew": 0.6, "zorder": 4}
    entries = {
        "gain D": _bars(axes, upper, bits, height=0.46, color=BLUE),
        "D if Gaussian": _marks(axes, upper, np.where(formal, np.nan, gaussian), "*", c="k", **star),
        "surprise if Gaussian": _bars(axes, lower, surprise, height=0.26, color=ORANGE),
        "surprise from mocks": _marks(axes, lower, mocked, "D", ms=3.6, c="w", mec="k", mew=0.8, zorder=4),
        "D if Gaussian (unreliable)": _marks(
            axes, upper, np.where(formal, gaussian, np.nan), "*", c="w", mec="k", **star
        ),
    }
    _errors(axes, upper, bits, _values(rows, "bits_err"))
    _off_scale(axes, upper, gaussian)
    _off_scale(axes, lower, surprise)
    shown = [(label, handle) for label, handle in entries.items() if handle]
    if shown:
        sheet.legend(shown, 3 if mixed else 4)
    return sheet.figure


def ranking(title: str, footer: Sequence[str], rows: Sequence[Row], peers: Sequence[Row]) -> Figure:
    sheet = _Lines(title, footer, rows, head=0)
    right = sheet.numbers([fitted(row["where"], 1.7, 1) for row in rows])
    right = sheet.numbers([_quoted(row) for row in rows], right)
    axes = sheet.panel(sheet.left, right, "largest gain D, in bits")
    y, bits = np.arange(len(rows), dtype=float), _values(rows, "bits")
    axes.set_xlim(_padded(_values(peers, "bits")))
    axes.axvline(0, color="k", lw=0.6)
    _bars(axes, y, bits, height=0.6, color=BLUE)
    _errors(axes, y, bits, _values(rows, "bits_err"))
    return sheet.figure


def intervals(title: str, footer: Sequence[str], rows: Sequence[Row], peers: Sequence[Row]) -> Figure:
    """The right panels of Grandis et al. 2016, Figures 3 and 4."""
    sheet = _Lines(title, footer, rows, head=0.24)
    names = [name for name in EXTENSIONS if any(interval(row, "posterior", name) for row in peers)]
    edges = np.linspace(sheet.left, _WIDTH + _GAP, len(names) + 1)
    entries: dict[str, Any] = {}
    for name, left, right in zip(names, edges, edges[1:], strict=False):
        axes = sheet.panel(left, right - 2.5 * _GAP, _SYMBOLS[name])
        found = [interval(row, "posterior", name) for row in rows]
        low, middle, high = np.array([ends or (np.nan,) * 3 for ends in found]).T
        y = np.arange(len(rows), dtype=float)
        line = axes.hlines(y, low, high, BLUE, lw=1.6, zorder=3)
        entries["median and 68% interval"] = line, *axes.plot(middle, y, "o", c=BLUE, ms=4.5, zorder=3)
        if before := next(filter(None, (interval(row, "before", name) for row in peers)), None):
            band = axes.axvspan(before[0], before[2], color=GREEN, alpha=0.16, lw=0)
            entries["the prior's"] = band, axes.axvline(before[1], color=GREEN, lw=1, ls="--")
        entries["flat ΛCDM"] = axes.axvline(EXTENSIONS[name], color="k", lw=0.7)
        ends = [end for row in peers for end in interval(row, "posterior", name) or ()]
        axes.set_xlim(_padded(np.array([*ends, *(before or ())]), EXTENSIONS[name]))
        _say_missing(axes, rows, middle)
    sheet.legend(list(entries.items()), 3)
    return sheet.figure


def concordance(title: str, footer: Sequence[str], rows: Sequence[Row], peers: Sequence[Row]) -> Figure:
    """Raveri 2016, Figure 1, with the suspiciousness beside it."""
    sheet = _Lines(title, footer, rows, head=0.62)
    tensions = [row.get("tension") for row in rows]
    sigmas = [f"{'> ' * each['p_is_limit']}{each['n_sigma']:.1f}σ" if each else "" for each in tensions]
    right = sheet.numbers(sigmas)
    if any(sigmas):
        sheet.text(_WIDTH - MARGIN, sheet.head - 0.05, "tension", ha="right", size=8, color=GREY)
    split = right - 0.27 * (right - sheet.left)
    ratio = sheet.panel(sheet.left, split - 2 * _GAP, "evidence ratio, ln C")
    suspicion = sheet.panel(split, right, "suspiciousness, ln S")
    for axes, key, least, marker in (
        (ratio, "ln_c", 5 * _GRADE, "o"),
        (suspicion, "ln_suspiciousness", 1, "s"),
    ):
        y, values = np.arange(len(rows), dtype=float), _values(rows, key)
        axes.set_xlim(_padded(np.array([*_values(peers, key), -least, least]).clip(*_LN_RANGE)))
        _off_scale(axes, y, values)
        axes.axvline(0, color="k", lw=0.7)
        axes.plot(values, y, marker, c="k", ms=4, zorder=3)
        _errors(axes, y, values, _values(rows, f"{key}_err"))
        _say_missing(axes, rows, values)
    _jeffreys_bands(ratio)
    return sheet.figure


def _jeffreys_bands(axes: Axes) -> None:
    above = axes.get_xaxis_transform()
    for sign, colour, end in zip((-1, 1), (VERMILION, BLUE), axes.get_xlim(), strict=True):
        for grade in range(5):
            start = sign * grade * _GRADE
            stop = end if grade == 4 else start + sign * _GRADE
            axes.axvspan(start, stop, color=colour, alpha=0.05 + 0.075 * grade, lw=0, zorder=0)
            middle = start + sign * _GRADE / 2
            words, _, verdict = jeffreys(middle).rpartition(" ")
            text = f"{words}\n{verdict}" if grade == 4 else words
            axes.annotate(
                text,
                (start + sign * _GRADE / 8 if grade == 4 else middle, 1),
                (0, 2),
                above,
                "offset points",
                ha="center" if grade < 4 else "left" if sign > 0 else "right",
                va="bottom",
                ma="left",
                linespacing=1,
                rotation=90,
                size=7.5,
                color=GREY,
            )


def _values(rows: Sequence[Row], key: str) -> Array:
    return np.array([value_at(row, key) for row in rows], dtype=float)


def _formal(rows: Sequence[Row]) -> NDArray[np.bool_]:
    return np.array([row.get("gaussian_reliable") is False for row in rows])


def _padded(values: Array, origin: float = 0) -> tuple[float, float]:
    low, high = np.nanmin([*values, origin]), np.nanmax([*values, origin])
    pad = 0.04 * (high - low) or 1
    return low - pad, high + pad


def _gain_limits(rows: Sequence[Row]) -> tuple[float, float]:
    """Formal values can be huge, and may stretch the axis only so far."""
    bits, gaussian, surprise, mocked = (_values(rows, key) for key in _GAIN_KEYS)
    formal = _formal(rows)
    trusted = np.concatenate([bits, mocked, gaussian[~formal], surprise[~formal]])
    reach = 3 * np.nanmax([*np.abs(trusted), 0.5])
    others = np.concatenate([gaussian[formal], surprise[formal]])
    return _padded(np.concatenate([trusted, others.clip(-reach, reach)]))


def _bars(axes: Axes, y: Array, values: Array, **style: Any) -> Any:
    known = np.isfinite(values)
    return axes.barh(y[known], values[known], **style)[0] if known.any() else None


def _marks(axes: Axes, y: Array, values: Array, marker: str, **style: Any) -> Any:
    return axes.plot(values, y, marker, **style)[0] if np.isfinite(values).any() else None


def _errors(axes: Axes, y: Array, values: Array, errors: Array) -> None:
    axes.hlines(y, values - errors, values + errors, "k", lw=0.9, zorder=3)


def _off_scale(axes: Axes, y: Array, values: Array) -> None:
    """A value beyond the axis is written at its edge."""
    low, high = axes.get_xlim()
    look: dict[str, Any] = {"va": "center_baseline", "size": 7.5, "bbox": {"fc": "w", "lw": 0, "pad": 0.5}}
    for height, value in zip(y, values, strict=True):
        if value < low:
            axes.text(low, height, typeset(f"← {value:.3g}"), ha="left", **look)
        elif value > high:
            axes.text(high, height, typeset(f"{value:.3g} →"), ha="right", **look)


def _missing(row: Row) -> str:
    return "failed" if "error" in row else "no estimate"


def _say_missing(axes: Axes, rows: Sequence[Row], values: Array) -> None:
    for y in np.flatnonzero(np.isnan(values)).tolist():
        place = axes.get_yaxis_transform()
        axes.text(0.02, y, _missing(rows[y]), transform=place, va="center_baseline", size=8, color=GREY)


def _quoted(row: Row) -> str:
    return _missing(row) if row["bits"] is None else typeset(measured(row, "bits"))
