"""From a root, a file or a folder to the reader of its format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats import anesthetic, cobaya, cosmosis, getdist, montepython, nested, ultranest
from cosmogain.chains.formats.paths import (
    SIDECARS,
    files_in,
    has_sidecars,
    numbered_files,
    on_disk,
    root_of,
    unzipped,
)
from cosmogain.chains.formats.tables import fits, hdf5, numpy, parquet, text
from cosmogain.common.errors import InputError, listed


class Format(NamedTuple):
    """A reader, and how its files are told from others."""

    read: Callable[[str, Sequence[Path]], Chain]
    """Takes the run's root and its files."""
    endings: tuple[str, ...] = ()
    """Those that mark a file as one of this format."""
    recognises: Callable[[Path], object] = lambda path: False
    """Whether a file is one of this format, whatever its ending."""
    find: Callable[[str], list[Path]] = lambda root: []
    """The files of a root or a folder, where the format has a layout of its own."""


# The first that fits a file reads it. What fits none is read as a table of text.
FORMATS = (
    Format(hdf5.read, (".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".netcdf")),
    Format(numpy.read, (".npy", ".npz")),
    Format(fits.read, (".fits", ".fit", ".fits.gz")),
    Format(parquet.read, (".parquet", ".pq")),
    Format(ultranest.read, recognises=ultranest.recognises, find=ultranest.find),
    Format(montepython.read, recognises=montepython.recognises, find=montepython.find),
    Format(nested.read, recognises=nested.recognises, find=nested.find),
    Format(cobaya.read, recognises=cobaya.header),
    Format(cosmosis.read, recognises=cosmosis.header),
    Format(anesthetic.read, recognises=anesthetic.recognises),
    Format(getdist.read, recognises=getdist.recognises),
)
_TEXT = (".txt", ".csv", ".tsv")
_BINARY = tuple(ending for format in FORMATS for ending in format.endings)
_REFUSED = {
    (".pkl", ".pickle", ".dill_pickle"): "is a pickle, which would run code. Save the samples as CSV or .npz",
    (".xlsx", ".xls", ".ods"): "is a spreadsheet. Save it as CSV",
    (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"): "is an archive. Unpack it first",
    (".minimum.txt", ".bestfit.txt", ".minimum", ".bestfit"): "holds a best fit, and no samples",
}


def read(source: str) -> Chain:
    """The rows at a root, in a file or in a folder, as their format's reader gives them."""
    path = Path(source).expanduser()
    if unzipped(path) == "log.param" and path.is_file():
        path = path.parent
    if path.is_file() and not unzipped(path).endswith((*SIDECARS, *nested.SUFFIXES)):
        return _read_file(path)
    # FILE:PART names one of several runs in a file.
    if (whole := Path(str(path).rpartition(":")[0])).is_file() and whole.name.lower().endswith(_BINARY):
        return _read_files(str(path), [whole])
    root = root_of(path, nested.SUFFIXES) if path.is_file() else str(path)
    if files := [] if source.endswith("/") else _files(root):
        return _read_files(root, files)
    if path.is_dir():
        return _read_folder(path)
    hint = f" Beside it are: {listed(nearby, 12)}." if (nearby := list(_runs(path.parent))) else ""
    raise InputError(f"Found no chain at {source}: no such file, folder or root of numbered files.{hint}")


def exists(source: str) -> bool:
    """Whether there is a file of this name, or a run at this root or in this folder."""
    path = Path(source).expanduser()
    return path.is_file() or bool(_files(str(path))) or (path.is_dir() and bool(_runs(path)))


def _files(root: str) -> list[Path]:
    """The files of a root: those of a format's own layout, those of its ranks, or else its single file."""
    single = [path for end in (*_TEXT, *_BINARY) if (path := on_disk(root + end)).is_file()]
    own = [] if Path(root).is_dir() else _in_own_layout(root)
    files = own or _ranks(root)
    if not files and len(single) > 1 and not (has_sidecars(root) and single[0] == on_disk(f"{root}.txt")):
        raise InputError(f"{root} could be any of {listed([*map(str, single)])}. Give one of them.")
    return files or single[:1]


def _in_own_layout(root: str) -> list[Path]:
    """The files of a root by the first format that has a layout for it."""
    return next((files for format in FORMATS if (files := format.find(root))), [])


def _ranks(root: str, among: Sequence[Path] | None = None) -> list[Path]:
    """The numbered files of a root, unless their numbers are years, releases or areas."""
    numbers = numbered_files(root, among)
    # Many ranks may be missing where something else says that the files are one run's.
    gaps = 100 if has_sidecars(root) or any(_has_header(path, cobaya.header) for path in numbers) else 0
    return list(numbers) if numbers and max(numbers.values()) < 1.5 * len(numbers) + gaps else []


def _has_header(path: Path, *headers: Callable[[Path], list[str]]) -> bool:
    """Whether a text file starts with the header of one of these samplers."""
    return unzipped(path).endswith(".txt") and any(header(path) for header in headers)


def _read_file(path: Path) -> Chain:
    """One file, even if it is one rank of several."""
    for endings, reason in _REFUSED.items():
        if unzipped(path).lower().endswith(endings):
            raise InputError(f"{path} {reason}.")
    if unzipped(path).lower().endswith(_BINARY) and not path.name.lower().endswith(_BINARY):
        raise InputError(f"{path} is gzipped, and only text and FITS are read so. Unpack it first.")
    chain = _read_files(root := root_of(path, nested.SUFFIXES), [path])
    if chain.format != "table" and len(files := _ranks(root)) > 1 and path in files:
        chain = chain.noting(f"This is one of {len(files)} files. To read them all, give {root}.")
    return replace(chain, source=str(path))


def _read_files(root: str, files: Sequence[Path]) -> Chain:
    """The files of one run, by the first format that fits one of them."""
    for format in FORMATS:
        if any(path.name.lower().endswith(format.endings) or format.recognises(path) for path in files):
            return format.read(root, files)
    return text.read(root, files)


def _read_folder(folder: Path) -> Chain:
    """The only run in a folder."""
    if files := _in_own_layout(str(folder)):
        return _read_files(str(folder), files)
    runs = _runs(folder)
    if len(runs) > 1:
        raise InputError(f"{folder} holds {len(runs)} chains. Give one of: {listed(list(runs), 12)}.")
    if not runs:
        refused = [p for p in files_in(folder) if any(unzipped(p).endswith(ends) for ends in _REFUSED)]
        if refused:
            return _read_file(refused[0])
        raise InputError(f"{folder} holds no chain in a known format.")
    ((name, files),) = runs.items()
    return _read_file(files[0]) if Path(name).is_file() else _read_files(name, files)


def _runs(folder: Path) -> dict[str, list[Path]]:
    """The runs in a folder, by root or by file. Loose files count only where nothing else does."""
    by_root: dict[str, list[Path]] = {}
    for path in files_in(folder):
        name = unzipped(path).lower()
        if name.endswith((*_TEXT, *_BINARY, *nested.SUFFIXES)) and not any(map(name.endswith, _REFUSED)):
            by_root.setdefault(root_of(path, nested.SUFFIXES), []).append(path)
    runs: dict[str, list[Path]] = {}
    described: set[str] = set()
    for root, paths in by_root.items():
        own = [] if Path(root).is_dir() else _in_own_layout(root)
        files = own or _ranks(root, paths)
        found = {root: files} if files else {str(p): [p] for p in paths if not p.name.endswith(".stats")}
        runs |= found
        if own or has_sidecars(root) or any(_has_header(p, cobaya.header, cosmosis.header) for p in paths):
            described |= found.keys()
    return {name: runs[name] for name in sorted(described or runs)}
