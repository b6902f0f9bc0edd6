"""What a cobaya model's numbers rest on, so that kept work is reused only while all of it stays the same.

Importing this module starts to note the files that models open. Python cannot see everything, such as an
environment variable or a file that compiled code finds by itself, so kept work must also be spot-checked.
"""

import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import distributions
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from cosmogain.common.files import checksum
from cosmogain.models.fingerprint import LIBRARIES, Fingerprint, is_foreign

# A file's size, inode and times of change, or None if there is no such file.
Stamp = tuple[int, ...] | None
_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")})
_COMPILED_FORMATS = r"h5|hdf5?|fits?|fits\.gz|sacc|nc|parquet|feather|sqlite|db"
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND

_read_by_model: WeakKeyDictionary[Any, dict[str, Stamp]] = WeakKeyDictionary()
# A package may read a file once, and keep its content for every later model.
_read_by_package: defaultdict[str, dict[str, Stamp]] = defaultdict(dict)
_written: set[str] = set()
# An edited module keeps running its old code until it is loaded again, which gives it a new spec.
_loaded: dict[str, tuple[object, Stamp]] = {}


class DependencyRecord(TypedDict):
    """What stored work rests on: the fingerprint of its model, and the files that were read."""

    key: str
    files: dict[str, str | None]
    """Each file's checksum. None says that it changed after it was read."""


class Dependencies:
    """The code, options, files and libraries behind a model. Use it before the model's first evaluation."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._components = [*model.likelihood.values(), *model.theory.values()]

    @property
    def key(self) -> str:
        """A checksum of our code and tables, the libraries' versions, and the options with their defaults."""
        return self._options.hexdigest

    @cached_property
    def at_start(self) -> DependencyRecord:
        """The record from before the first evaluation."""
        return self.record()

    def record(self) -> DependencyRecord:
        """The checksums of the options, and of every file that the model has read so far."""
        packages, named = self._reach
        modules = {name: _module_files(name) for name in packages}
        read = dict(named)
        for name in packages:
            read |= _read_by_package[name]
        read |= _read_by_model.get(self._model, {})
        folders = tuple(
            f"{folder}{os.sep}" for name in packages for folder in getattr(sys.modules[name], "__path__", ())
        )
        read = {
            path: stamp
            for path, stamp in read.items()
            if path not in _written and (path.startswith(folders) or not path.startswith(_covered()))
        }
        for files in modules.values():
            read |= files
        checksums = {_portable(p): _checksum(p, s) if _stamp(p) == s else None for p, s in read.items()}
        return {"key": self.key, "files": dict(sorted(checksums.items()))}

    def change_since(self, record: DependencyRecord) -> str | None:
        """What has changed since `record` was made, in words, or None."""
        if record["key"] != self.key:
            return "an option, a function, cosmogain or a library"
        now = {path: _checksum(path, _stamp(path)) for path in record["files"]} | self.at_start["files"]
        return next((p for p, found in now.items() if found is None or found != record["files"].get(p)), None)

    @cached_property
    def _options(self) -> Fingerprint:
        """The fingerprint of the installation, and of the model's input and classes."""
        classes = [type(component) for component in self._components]
        return Fingerprint(installation(), self._model.info(), classes)

    @cached_property
    def _reach(self) -> tuple[set[str], dict[str, Stamp]]:
        """The foreign packages that the model uses, and the files that it or their source names."""
        options = self._options
        attributes = (value for part in self._components for value in vars(part).values())
        declared = (path for part in self._components for path in _declared(part))
        names = {str(value) for value in (*attributes, *declared) if isinstance(value, str | Path)}
        names |= options.texts | {name for text in options.texts for name in _quoted(text)}
        roots = options.packages.union(*map(_imported, options.texts))
        packages: set[str] = set()
        waiting = [name for name in roots if name in sys.modules]
        while waiting:
            packages.add(package := waiting.pop())
            for path in map(Path, _module_files(package)):
                # Of a library that a plugin uses, the files count, but not what they import in turn.
                if path.suffix == ".py" and (package in roots or not str(path).startswith(_INSTALLED)):
                    source = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
                    waiting += _imported(source) - packages - {*waiting}
                    names |= {str(at / name) for name in _quoted(source) for at in (Path(), path.parent)}
        stamps = {path: _stamp(path) for path in map(_absolute, names)}
        return packages, {path: stamp for path, stamp in stamps.items() if stamp}


@cache
def installation() -> str:
    """A checksum of the libraries' versions, and of our code and tables, which change within a version."""
    ours = {
        (path.relative_to(folder).as_posix(), checksum(path))
        for folder in _our_folders()
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    versions = {
        name: [found.version for found in distributions(name=name)][:1] for name in LIBRARIES.values()
    }
    return Fingerprint(sorted(ours), versions, sys.version_info[:2]).hexdigest


@cache
def _our_folders() -> list[Path]:
    """The folders of our code: one in a wheel, and three in a checkout."""
    specs = (find_spec(f"cosmogain.{name}") for name in ("common", "probes", "data"))
    common, probes, data = (Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return [*{common.parent, probes.parent, data}]


@cache
def _covered() -> tuple[str, ...]:
    """Folders for which `installation` stands, and those that describe the machine."""
    return (*_INSTALLED, *(f"{folder}{os.sep}" for folder in _our_folders()), "/proc/", "/sys/", "/dev/")


def _declared(component: Any) -> Iterable[object]:
    """The files that a component lists in its attribute `files`."""
    files = getattr(component, "files", ())
    return files if isinstance(files, list | tuple | set | Mapping) else ()


def _imported(source: str) -> set[str]:
    """Loaded foreign packages that are named on a line with `import`, which covers `import_module` too."""
    words = {word for line in source.splitlines() if "import" in line for word in re.findall(r"\w+", line)}
    return set(filter(is_foreign, words & sys.modules.keys()))


def _quoted(source: str) -> list[str]:
    """The names of files for compiled readers, such as HDF5's and FITS's, which open them unseen."""
    return re.findall(rf"""["']([^"'\n]+\.(?:{_COMPILED_FORMATS}))["']""", source, re.IGNORECASE)


def _module_files(package: str) -> dict[str, Stamp]:
    """The files of a package's loaded modules, as they were when loaded."""
    files = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == package != "__main__" and (file := getattr(module, "__file__", None)):
            path, spec = _absolute(file), getattr(module, "__spec__", None)
            if path not in _loaded or _loaded[path][0] is not spec:
                _loaded[path] = spec, _stamp(path)
            files[path] = _loaded[path][1]
    return files


def _absolute(path: str) -> str:
    """The absolute path. Links are not followed, so that one which is pointed elsewhere is a change."""
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111


def _portable(path: str) -> str:
    """The path from the working directory, so that a project's folder can be moved."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def _stamp(path: str) -> Stamp:
    """What tells cheaply whether a file has changed."""
    with suppress(OSError, ValueError):
        if (file := Path(path)).is_file():
            found = file.stat()
            return found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns
    return None


@cache
def _checksum(path: str, stamp: Stamp) -> str:
    """A file's checksum, or "absent" if it cannot be read. It is cached until `stamp` changes."""
    return checksum(Path(path)) if stamp and os.access(path, os.R_OK) else "absent"


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    """The audit hook (PEP 578). A file counts if cobaya is loading a class or running a model."""
    if event != "open" or isinstance(arguments[0], int):
        return
    frame: FrameType | None = sys._getframe().f_back
    below, packages, models = set[str](), None, []
    while frame:
        module = str(frame.f_globals.get("__name__"))
        below.add(module.partition(".")[0])
        if module in ("cobaya.model", "cobaya.component", "cobaya.input"):
            packages = set(below)
        if module == "cobaya.model" and frame.f_code.co_qualname.startswith("Model."):
            models.append(frame.f_locals.get("self"))
        if module == "cosmogain.models.batch":
            packages = set(below)
            models.append(getattr(frame.f_locals.get("self"), "model", None))
        frame = frame.f_back
    if packages is None:
        return
    path = _absolute(os.fsdecode(arguments[0]))
    if arguments[2] & _WRITING:
        _written.add(path)
        return
    if Path(path).is_dir():  # as a temporary one is opened to remove it, under a new name in every run
        return
    if path.endswith(".pyc"):
        with suppress(ValueError):
            path = source_from_cache(path)
    stamp = _stamp(path)
    for package in filter(is_foreign, packages):
        _read_by_package[package][path] = stamp
    for model in filter(None, models):
        _read_by_model.setdefault(model, {})[path] = stamp


sys.addaudithook(_note)
