"""A figure before it is drawn: what it shows, its pages, its caption, and the colour of each data set."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from cosmogain.report.figures.canvas import NEUTRAL, STYLES, Canvas, Style
from cosmogain.report.tables.sheet import distinct
from cosmogain.report.terminal.text import without_folders

T = TypeVar("T")


@dataclass(frozen=True)
class Entry(Generic[T]):
    """One line of a chart or one set of contours, with its label and remarks, or why it failed."""

    item: T
    label: str
    remarks: Sequence[str | None] = ()
    failure: str | None = None
    data: str = ""
    """The data set whose colour it has. With none it is neutral."""


@dataclass(frozen=True)
class Kind(Generic[T]):
    """A kind of figure: the first word of its files' names, its caption, and what draws it."""

    name: str
    caption: str
    draw: Callable[["Plot[T]"], Canvas]
    most: int = 30
    """The entries on one page."""
    overlays: bool = False
    """Whether only their styles tell its entries apart."""

    def pages(
        self,
        part: str,
        words: Sequence[str],
        title: str,
        entries: Sequence[Entry[T]],
        on_each: Sequence[Entry[T]] = (),
        *,
        detail: bool = False,
    ) -> Iterator["Plot[T]"]:
        """The figures for these entries, named after `words`. There are none if all failed."""
        if all(entry.failure for entry in entries):
            return
        count = math.ceil(len(entries) / (self.most - len(on_each)))
        name = "-".join(without_folders(word)[:40] for word in (self.name, part, *words) if word)
        peers = [entry.item for entry in entries]
        for page in range(count):
            shown = entries[page * len(entries) // count : (page + 1) * len(entries) // count]
            suffix, of = (f"-{page + 1}", f" ({page + 1} of {count})") if count > 1 else ("", "")
            yield Plot(self, part, name + suffix, title + of, [*on_each, *shown], peers, detail)


@dataclass(frozen=True)
class Plot(Generic[T]):
    """One page of a figure. Its title and notes are for the caption, and are not drawn."""

    kind: Kind[T]
    part: str
    name: str
    title: str
    entries: Sequence[Entry[T]]
    peers: Sequence[T]
    """The items of all its pages, which share one scale."""
    detail: bool = False
    """Whether the page has it in a fold."""
    table: str = ""
    """The name of the sheet beside which it stands."""
    styles: Mapping[str, Style] = field(default_factory=dict)
    """Of each data set in the study."""

    @property
    def items(self) -> list[T]:
        """What the entries show."""
        return [entry.item for entry in self.entries]

    @property
    def colours(self) -> list[str]:
        """The colour of each entry."""
        return [self.style(entry.data).colour for entry in self.entries]

    def style(self, data: str) -> Style:
        """How all figures of the study draw this data set."""
        return self.styles.get(data, NEUTRAL)

    @property
    def notes(self) -> list[str]:
        """Each remark once, after the labels that have it unless all do."""
        labels_of = defaultdict(list)
        for entry in self.entries:
            for remark in distinct([*entry.remarks, entry.failure]):
                labels_of[remark].append(entry.label)
        return [
            remark if len(labels) == len(self.entries) else f"{'; '.join(labels)}: {remark}"
            for remark, labels in labels_of.items()
        ]


def coloured(plots: Sequence[Plot[Any]]) -> list[Plot[Any]]:
    """The plots with one style for each data set.

    Contours choose first. Once every colour is in use, a data set takes the one that is rarest among those
    that it overlays, with another kind of line.
    """
    overlaid: dict[str, set[str]] = {}
    for plot in sorted(plots, key=lambda plot: not plot.kind.overlays):
        names = [entry.data for entry in plot.entries if entry.data]
        for name in names:
            overlaid.setdefault(name, set()).update(names * plot.kind.overlays)
    styles: dict[str, Style] = {}
    for name, others in overlaid.items():
        near, used = Counter(styles[o].colour for o in others if o in styles), Counter(styles.values())
        styles[name] = min(STYLES, key=lambda style: (near[style.colour], used[style]))
    return [replace(plot, styles=styles) for plot in plots]
