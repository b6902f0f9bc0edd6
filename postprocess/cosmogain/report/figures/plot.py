"""A figure before it is drawn: what it shows, its pages, and the marks on its labels."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from cosmogain.report.figures.canvas import Canvas
from cosmogain.report.tables.sheet import distinct

T = TypeVar("T")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Entry(Generic[T]):
    """One line of a chart or one set of contours, with its label and remarks, or why it failed."""

    item: T
    label: str
    remarks: Sequence[str | None] = ()
    failure: str | None = None


@dataclass(frozen=True)
class Kind(Generic[T]):
    """A kind of figure: the first word of its files' names, its caption, and what draws it."""

    name: str
    caption: str
    draw: Callable[["Plot[T]"], Canvas]
    most: int = 30
    """The entries on one page."""
    section: str = ""
    """That of its sheet, if it spans the parts of the study."""

    def pages(
        self,
        part: str,
        words: Sequence[str],
        title: str,
        entries: Sequence[Entry[T]],
        on_each: Sequence[Entry[T]] = (),
    ) -> Iterator["Plot[T]"]:
        """The figures for these entries, named after `words`. There are none if all failed."""
        if all(entry.failure for entry in entries):
            return
        count = math.ceil(len(entries) / (self.most - len(on_each)))
        name = "-".join(word[:40] for word in (self.name, part, *words) if word)
        peers = [entry.item for entry in entries]
        for page in range(count):
            shown = entries[page * len(entries) // count : (page + 1) * len(entries) // count]
            suffix, of = (f"-{page + 1}", f" ({page + 1} of {count})") if count > 1 else ("", "")
            yield Plot(self, part, name + suffix, title + of, [*on_each, *shown], peers)


@dataclass(frozen=True)
class Plot(Generic[T]):
    """One page of a figure."""

    kind: Kind[T]
    part: str
    name: str
    title: str
    entries: Sequence[Entry[T]]
    peers: Sequence[T]
    """The items of all its pages, which share one scale."""
    footer: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def items(self) -> list[T]:
        """What the entries show."""
        return [entry.item for entry in self.entries]

    def marked(self, approximations: Collection[str]) -> "Plot[T]":
        """The plot with † on approximate labels and * on those with other notes; on the title if all are."""
        labels_of = defaultdict(list)
        for entry in self.entries:
            for remark in distinct([*entry.remarks, entry.failure]):
                labels_of[remark].append(entry.label)
        named = [remark for remark in labels_of if remark in approximations]
        remarks = [set(distinct(entry.remarks)) for entry in self.entries]
        marks = ["†" * bool(own & {*named}) + "*" * bool(own - {*named}) for own in remarks]
        footer = [f"† {remark}" for remark in named[:_MOST_NAMED]]
        footer += ["† The tables name further approximations."] if named[_MOST_NAMED:] else []
        footer += ["* Has a note in the tables."] if "*" in "".join(marks) else []
        shared = "".join(sign for sign in "†*" if all(sign in mark for mark in marks))
        entries = [
            replace(entry, label=entry.label + mark.strip(shared))
            for entry, mark in zip(self.entries, marks, strict=True)
        ]
        notes = tuple(
            remark if len(labels) == len(marks) else f"{'; '.join(labels)}: {remark}"
            for remark, labels in labels_of.items()
        )
        return replace(self, title=self.title + shared, entries=entries, footer=tuple(footer), notes=notes)
