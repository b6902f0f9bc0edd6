"""What the user says that a chain's columns are."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from cosmogain.common.errors import InputError
from cosmogain.parameters import lookup
from cosmogain.stats.samples.roles import Role, role_of

_MULTIPLE = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*\*\s*(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Choices:
    """The `columns` and `names` of `load`, and which of them have found their column."""

    columns: Mapping[str, str] = field(default_factory=dict)
    names: Sequence[str] | None = None
    used: set[str] = field(default_factory=set)
    named: list[str] = field(default_factory=list)
    """The sources that had no header, and took `names`."""

    def names_for(self, source: str, count: int) -> tuple[str, ...]:
        """The user's names for `count` columns that have none; empty if there are none."""
        if self.names is None:
            return ()
        if len(self.names) != count or len(set(self.names)) != count:
            raise InputError(
                f"{source} has {count} columns, and needs as many different names: {self.names}."
            )
        self.named.append(source)
        return tuple(self.names)

    def of(self, columns: Iterable[str]) -> dict[str, str]:
        """What each of these columns was said to hold."""
        by_spelling = {column.strip(): column for column in columns}
        found = {}
        for name, meaning in self.columns.items():
            alike = [spelling for spelling in by_spelling if spelling.casefold() == name.casefold()]
            spelling = name if name in by_spelling else alike[0] if len(alike) == 1 else None
            if spelling is not None:
                found[by_spelling[spelling]] = meaning.strip()
                self.used.add(name)
        return found

    def roles(self, columns: Iterable[str]) -> dict[str, Role | None]:
        """The role of each column that the user spoke of; None for a parameter."""
        found = {}
        for column, meaning in self.of(columns).items():
            multiple, name = _parse(meaning)
            role = Role("ignored") if name == "ignore" else role_of(name)
            found[column] = role and Role(role.kind, role.factor / multiple, column, stated=True)
        return found

    def parameters(self, columns: Iterable[str]) -> dict[str, tuple[str, float]]:
        """The usual name, and the factor to the usual unit, of each parameter that the user spoke of."""
        found = {}
        for column, meaning in self.of(columns).items():
            multiple, name = _parse(meaning)
            name = column if name == "parameter" else name
            if name == "ignore" or (name != column and role_of(name)) or multiple < 0:
                raise InputError(f"{column} is a parameter of this run, and cannot be read as {meaning}.")
            parameter, unit = (meaning != "parameter" and lookup(name)) or (None, None)
            found[column] = parameter.name if parameter else name, (unit.factor if unit else 1) / multiple
        return found


# Every reader ends in `from_rows`, so none of them has to carry the choices there.
_CURRENT: ContextVar[Choices] = ContextVar("choices")


def current() -> Choices:
    """The choices for the chain that is being read."""
    return _CURRENT.get(Choices())


@contextmanager
def applied(choices: Choices) -> Iterator[None]:
    """Make these the `current` choices while a chain is read."""
    token = _CURRENT.set(choices)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def _parse(meaning: str) -> tuple[float, str]:
    """The multiple and the name in such as `1000*mnu`."""
    match = _MULTIPLE.fullmatch(meaning)
    multiple, name = (float(match[1]), match[2]) if match else (1.0, meaning)
    if not name or not 0 < abs(multiple) < float("inf"):
        raise InputError(f"A column holds a role, a name or a multiple such as 1000*mnu, not {meaning!r}.")
    return multiple, name
