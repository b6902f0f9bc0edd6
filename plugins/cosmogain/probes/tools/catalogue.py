"""The probes that come with the package, and the data that each offers."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from cosmogain import probes
from cosmogain.data import load_figures
from cosmogain.data.citations import entries, in_brief
from cosmogain.probes.bao_data import published
from cosmogain.probes.base import Probe
from cosmogain.probes.cmb.lensing import RELEASES


class Entry(NamedTuple):
    name: str
    description: str
    citations: list[str]
    downloads: tuple[str, ...]
    choices: dict[str, list[str]]
    """For each setting of an option that picks other data, its citations."""


def short_names() -> list[str]:
    classes = {name: getattr(probes, name) for name in sorted(probes.__all__, key=str.lower)}
    return [name for name, c in classes.items() if issubclass(c, Probe) and c is not probes.GaussianProbe]


def full_name(name: str) -> str | None:
    """Of one of our probes, from its own in any letter case."""
    short = name.removeprefix("cosmogain.probes.").lower()
    return next((f"cosmogain.probes.{known}" for known in short_names() if known.lower() == short), None)


def catalogue() -> Iterator[Entry]:
    choices: dict[str, Mapping[str, Collection[str]]] = {
        "BAO": {f"dataset: {name}": published(name).cites for name in load_figures("bao")["sets"]},
        "CMBLensing": {f"dataset: {name}": release.cites for name, release in RELEASES.items()},
        "Posterior": {
            f"source: {name}": found["cites"] for name, found in load_figures("posteriors").items()
        },
    }
    for name in short_names():
        probe = getattr(probes, name)
        summary = " ".join(inspect.cleandoc(probe.__doc__ or "").partition("\n\n")[0].split())
        offered = {choice: in_brief(entries(keys)) for choice, keys in choices.get(name, {}).items()}
        cited = [] if offered else in_brief(probe.get_bibtex() or "")
        yield Entry(name, re.sub(r" \\cite\{.*?\}", "", summary), cited, probe._data_sets, offered)
