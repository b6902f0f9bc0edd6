"""Combinations of data sets in a study file: a list of names, wherever one prior could stand."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cosmogain.common.errors import InputError, unknown

_COUPLES = "replacements", "extensions", "pairs"


def combination_name(members: Any, key: str) -> str:
    """The name by which results know a list of data sets."""
    if not members or not all(isinstance(name, str | int) for name in members):
        raise InputError(f"A combination in `{key}` is a list of names, such as [CMB, BAO], not {members!r}.")
    return " + ".join(map(str, members))


def named_couples(content: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that hold couples, with a name in place of each combination; and those combinations."""
    combinations = {}

    def named(entry: Any, key: str) -> Any:
        if not isinstance(entry, list):
            return entry
        combinations[name := combination_name(entry, key)] = entry
        return name

    couples = {
        key: [[named(e, key) for e in each] if isinstance(each, list) else each for each in content[key]]
        for key in _COUPLES
        if isinstance(content.get(key), list)
    }
    return couples, combinations


def require_combinable(
    names: Sequence[str], probes: Collection[str], priors: Collection[str], key: str
) -> None:
    """Refuse a combination unless it has different probes and at most one stored prior."""
    for name in names:
        if name not in (*probes, *priors):
            raise unknown(f"name in `{key}`", name, [*probes, *priors])
    if len({*names}) < len(names):
        raise InputError(f"`{key}` has {max(names, key=names.count)!r} twice in one combination.")
    if len(stored := [name for name in names if name in priors]) > 1:
        raise InputError(f"`{key}` joins {' and '.join(stored)}, but only one can be a stored prior.")
