"""What every cobaya component of ours does about bad input, and how it describes itself."""

import inspect
import sys
from pathlib import Path
from typing import Any

from cobaya.log import LoggedError, get_logger
from cobaya.typing import validate_type

from cosmogain.common.errors import InputError


class StopsClearly:
    """Mix in before a cobaya component: bad options and bad data stop the run with one line."""

    def __init__(self, info: Any = None, name: str | None = None, **settings: Any) -> None:
        try:
            super().__init__(info or {}, name, **settings)  # type: ignore[call-arg]
        except InputError as error:
            raise stop(name or type(self).__name__, error) from None

    def validate_info(self, name: str, value: Any, annotations: dict[str, Any]) -> None:
        """cobaya's own type check, which would otherwise end in a traceback and let empty options pass."""
        if name in annotations and name in self._own_options():
            expected = annotations[name]
            if value is None and getattr(type(self), name) is not None:
                raise InputError(f"The option {name!r} is empty. Give it a value, or leave it out.")
            try:
                validate_type(expected, value, name)
            except TypeError:
                kind = getattr(expected, "__name__", expected)
                raise InputError(f"The option {name!r} is {value!r}, but must be: {kind}.") from None

    @classmethod
    def _get_desc(cls, info: Any = None) -> str:
        """The description that `cobaya-bib` prints: the docstring without its options."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n\nArgs:")[0]

    @classmethod
    def _own_options(cls) -> set[str]:
        """The options that our classes define, and not cobaya's."""
        ours = (base for base in cls.__mro__ if issubclass(base, StopsClearly))
        return {name for base in ours for name in vars(base)}


def stop(component: str, error: object) -> Exception:
    """The exception that cobaya logs, and never turns into zero likelihood."""
    # cobaya 3.6 prints a traceback even for this one. In its own command, that is the last thing it does.
    if Path(sys.argv[0]).stem == "cobaya-run":
        sys.tracebacklimit = 0
    stopping: Exception = LoggedError(get_logger(component), "%s", str(error))
    return stopping
