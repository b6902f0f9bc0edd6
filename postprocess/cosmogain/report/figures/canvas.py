"""What all the figures of a study share: their style, their text, and how they are saved.

Margins are worked out here, in inches, since matplotlib's layout engines draw everything twice. matplotlib is
imported only to draw.
"""

import logging
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosmogain.common.files import atomic
from cosmogain.report.terminal.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart with any kind of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
GREY = "#555555"
MARGIN, LINE = 0.08, 0.17
_FONT_SIZE, _SMALL = 10, 7.5
_SMALL_LINE, _LEADING = 0.125, 1.1
STYLE = {
    # Both come with matplotlib. The first matches the type of journals, and is the quicker to embed.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": _FONT_SIZE,
    "text.parse_math": False,
    # Text is then as wide in the PNG as in the PDF, and as `text_width` says.
    "text.hinting": "no_hinting",
    "mathtext.fontset": "stix",
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.3,
    "legend.handletextpad": 0.5,
    "hatch.linewidth": 0.6,
    # Journals refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save in our style, whatever the user's matplotlibrc."""
    from matplotlib import style

    # cobaya has the root logger print everything, and fontTools tells of each glyph.
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with style.context(["default", STYLE]), warnings.catch_warnings():
        # The figure itself shows a glyph that the font lacks, as a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def save(draw: Callable[[], "Canvas"], stem: Path) -> None:
    """Write STEM.pdf and STEM.png: the same bytes each time."""
    with styled():
        figure = draw().figure
        with atomic(stem.with_suffix(".pdf")) as scratch:
            figure.savefig(scratch, metadata={"CreationDate": None})
        with atomic(stem.with_suffix(".png")) as scratch:
            figure.savefig(scratch, dpi=200)


def text_width(text: str) -> float:
    """The width of a text's longest line, in inches."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT_SIZE)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))
    return max(widths) / 72


def fitted(text: str, inches: float, most_lines: int = 2, *, keep_end: bool = True) -> str:
    """Wrapped, and cut if it must be: by default in the middle, as labels tend to differ at their ends."""
    text = one_line(text)
    columns = min(len(text), int(inches * 18)) or 1
    while True:
        lines = textwrap.wrap(text, columns)
        if len(lines) > most_lines:
            lines[most_lines - 1 :] = [f"…{text[1 - columns :]}" if keep_end else f"{lines[most_lines - 1]}…"]
        if (width := text_width("\n".join(lines))) <= inches:
            return "\n".join(lines)
        columns = min(columns - 1, int(columns * inches / width) + 1)


class Canvas:
    """A figure with a title above its body and small print below."""

    def __init__(self, title: str, footer: Sequence[str], width: float, body: float) -> None:
        from matplotlib.figure import Figure

        title = fitted(title, width - 2 * MARGIN)
        room = (width - 2 * MARGIN) * _FONT_SIZE / _SMALL
        footer = [fitted(note, room, 1, keep_end=False) for note in footer]
        self.width, self.top = width, MARGIN + LINE * (title.count("\n") + 1.4)
        self.height = self.top + body + _SMALL_LINE * len(footer) + MARGIN
        self.figure = Figure(figsize=(width, self.height))
        self.text(MARGIN, MARGIN - self.top, title, va="top")
        for index, line in enumerate(footer, 1):
            self.text(MARGIN, body + _SMALL_LINE * index, line, size=_SMALL, color=GREY)

    def at(self, x: float, y: float) -> tuple[float, float]:
        """The figure coordinates of a place, given in inches right of and below the body's corner."""
        return x / self.width, 1 - (self.top + y) / self.height

    def text(self, x: float, y: float, text: str, **options: Any) -> None:
        """Write text at a place on the canvas."""
        self.figure.text(*self.at(x, y), text, linespacing=_LEADING, **options)

    def axes(self, x: float, y: float, width: float, height: float) -> "Axes":
        """New axes, with their top left corner at (x, y)."""
        return self.figure.add_axes((*self.at(x, y + height), width / self.width, height / self.height))

    def legend(self, entries: Sequence[tuple[str, Any]], columns: int) -> None:
        """Draw a legend of (label, handle) pairs at the top left."""
        legend = self.figure.legend(
            [handle for _, handle in entries],
            [" "] * len(entries),
            loc="upper left",
            bbox_to_anchor=self.at(MARGIN, 0),
            ncols=columns,
        )
        # Some versions leave out a label that starts with an underscore.
        for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, linespacing=_LEADING)
