"""How a message names an option: as a flag on the command line, and as a keyword in Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_AS_FLAGS = ContextVar("as_flags", default=False)


@contextmanager
def as_flags() -> Iterator[None]:
    """Within this, messages are for a user of the command line."""
    token = _AS_FLAGS.set(True)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def option(flag: str, keyword: str) -> str:
    """Whichever spelling the user can type."""
    return flag if _AS_FLAGS.get() else keyword


def switch(name: str) -> str:
    """The option that sets the keyword `name` to true."""
    return option(f"--{name.replace('_', '-')}", f"{name}=True")


def column_option(column: str, meaning: str) -> str:
    """The option that says what a column holds."""
    return option(f"--column '{column}={meaning}'", f"load(..., columns={{{column!r}: {meaning!r}}})")
