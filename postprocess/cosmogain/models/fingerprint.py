"""A checksum of options that may hold functions, classes and arrays, which is the same in every process."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

# The libraries behind our numbers, by the names under which they are imported and installed.
LIBRARIES = {
    name: name
    for name in ("camb", "cobaya", "fitsio", "getdist", "numpy", "pandas", "pyccl", "sacc", "scipy")
}


def is_foreign(module: str) -> bool:
    """Whether a module is somebody else's, so that no version of ours or of a library stands for it."""
    package = module.partition(".")[0]
    return package != "cosmogain" and package not in LIBRARIES and package not in sys.stdlib_module_names


class Fingerprint:
    """The `hexdigest` of some values, with the foreign `packages` and the strings (`texts`) in them."""

    def __init__(self, *values: object) -> None:
        self.packages: set[str] = set()
        self.texts: set[str] = set()
        self._digest = hashlib.sha256()
        self._seen: dict[int, object] = {}
        self._add(values)
        self.hexdigest = self._digest.hexdigest()

    def _add(self, value: Any) -> None:
        """Feed a value to the digest: its type, then its content or its parts."""
        self._digest.update(f"<{type(value).__name__}>".encode())
        if value is None or isinstance(value, str | PurePath | bytes | Number):
            self._digest.update(repr(value).encode())
            self.texts.update([str(value)] if isinstance(value, str | PurePath) else [])
        elif isinstance(value, Mapping):
            self._add(list(value.items()))
        elif isinstance(value, list | tuple | set | frozenset):
            self._add(len(value))
            for entry in value if isinstance(value, list | tuple) else sorted(value, key=repr):
                self._add(entry)
        elif hasattr(type(value), "__array__"):
            array = value.__array__()
            self._add((array.shape, array.dtype.str))
            self._digest.update(str(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            self._add(self._parts(value))

    def _parts(self, value: Any) -> tuple[object, ...]:
        """What defines a function, class or other object, in terms that are the same in every process."""
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, classmethod | staticmethod):
            return (value.__func__,)
        if isinstance(value, property):
            return (value.fget,)
        if isinstance(value, ModuleType):
            self._uses(value.__name__)
            return (value.__name__,)
        if isinstance(value, type):
            members = _settings(vars(value)) if self._uses(value.__module__) else []
            return value.__module__, value.__qualname__, value.__bases__, members
        if isinstance(value, FunctionType):
            names = _names(value.__code__) if self._uses(str(value.__module__)) else ()
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):  # a variable that has no value yet
                    used[name] = cell.cell_contents
            defaults = value.__defaults__, value.__kwdefaults__
            return value.__module__, value.__qualname__, value.__code__, defaults, _settings(used)
        # A library's object can lead anywhere, as a logger does, so only its numbers count.
        attributes = getattr(value, "__dict__", {})
        if not is_foreign(type(value).__module__):
            attributes = {k: v for k, v in attributes.items() if isinstance(v, Number) or hasattr(v, "shape")}
        named = (getattr(value, name, None) for name in ("__name__", "__wrapped__") if callable(value))
        return type(value), *named, _settings(attributes)

    def _uses(self, module: str) -> bool:
        """Note its package. True for a script or a notebook, whose code no module's file stands for."""
        if is_foreign(module):
            self.packages.add(module.partition(".")[0])
        return module == "__main__" or (is_foreign(module) and module not in sys.modules)


def _names(code: CodeType) -> Iterable[str]:
    """The global names that some code uses."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _settings(variables: Mapping[str, object]) -> list[tuple[str, object]]:
    """The variables that count. Lists and dictionaries do not, since they often are caches or logs."""
    return [
        (name, value)
        for name, value in variables.items()
        if not isinstance(value, list | dict | set) and name != "__firstlineno__"
    ]
