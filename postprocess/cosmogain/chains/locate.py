"""From a root, a file or a folder to the reader of its format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cosmogain.chains import cobaya_files, cosmosis_files, getdist_files, montepython_files, nested_files
from cosmogain.chains.chain import Chain
from cosmogain.chains.matching import listed
from cosmogain.chains.rows import cooled, from_rows, join, read_chain_table
from cosmogain.common.errors import InputError
from cosmogain.common.tables import NoHeader

_SIDECARS = (".updated.yaml", ".input.yaml", ".paramnames", ".ranges", ".inputparams", ".properties.ini")
_TABLES = (".csv", ".tsv")
_BINARY = (".npy", ".npz", ".h5", ".hdf5", ".fits", ".pkl", ".pickle", ".dill_pickle", ".xlsx", ".gz", ".zip")


def read(source: str) -> Chain:
    path = Path(source).expanduser()
    if path.name == "log.param" and path.is_file():
        path = path.parent
    if path.is_file() and not path.name.endswith((*_SIDECARS, *nested_files.SUFFIXES)):
        return _read_file(path)
    root = _root(path) if path.is_file() else str(path)
    chain = None if source.endswith("/") else _read_root(root)
    if chain is None and path.is_dir():
        chain = _read_folder(path)
    if chain is None:
        nearby = _roots(path.parent) if path.parent.is_dir() else []
        hint = f" Beside it are: {listed(nearby, 12)}." if nearby else ""
        raise InputError(f"Found no chain at {source}: no such file, folder or root of numbered files.{hint}")
    return chain


def _root(path: Path) -> str:
    for suffix in (*nested_files.SUFFIXES, *_SIDECARS):
        if path.name.endswith(suffix):
            return str(path).removesuffix(suffix)
    if re.fullmatch(r"\d+\.txt", path.name):
        return f"{path.parent}/"
    whole = str(path).removesuffix(".txt")
    # The number in `run_2018.txt` is no rank if the file has names of its own.
    return whole if Path(f"{whole}.paramnames").is_file() else re.sub(r"[._]\d+\.txt$|\.txt$", "", str(path))


def _files(root: str) -> list[Path]:
    """The numbered files of a root, whatever their gaps, or else its single file."""
    folder, stem = (Path(root), "") if root.endswith("/") else (Path(root).parent, Path(root).name)
    pattern = re.compile(re.escape(stem) + ("[._]" if stem else "") + r"(\d+)\.txt")
    paths = folder.iterdir() if folder.is_dir() else ()
    numbered = sorted((int(m[1]), p) for p in paths if (m := pattern.fullmatch(p.name)) and _root(p) == root)
    # cobaya numbers with a dot, so `run_2.txt` beside `run.1.txt` belongs to something else.
    dotted = [path for _, path in numbered if path.name[len(stem)] == "."]
    single = [path for path in [Path(f"{root}.txt")] if path.is_file()]
    return dotted or [path for _, path in numbered] or single


def _read_root(root: str) -> Chain | None:
    if (chain := nested_files.read(root)) is not None:
        return chain
    # MontePython puts two underscores before the number.
    files = (
        _files(root) or _files(f"{root}_") or [p for end in _TABLES if (p := Path(root + end)).is_file()][:1]
    )
    return _read_files(_root(files[0]), files) if files else None


def _read_file(path: Path) -> Chain:
    if path.suffix.lower() in _BINARY:
        raise InputError(
            f"{path} is not a text file. Save it as CSV with a header, or pass its array to "
            "cosmogain.chains.load(array, names=...) in Python."
        )
    root = _root(path)
    chain = (nested_files.read(root) if path == Path(f"{root}.txt") else None) or _read_files(root, [path])
    notes = chain.notes
    if chain.format != "table" and len(files := _files(root)) > 1 and path in files:
        notes += (f"This is one of {len(files)} files. To read them all, give {root}.",)
    return replace(chain, source=str(path), notes=notes)


def _read_files(root: str, files: Sequence[Path]) -> Chain:
    if any(cobaya_files.header(path) for path in files):
        return cobaya_files.read(root, files)
    if any(cosmosis_files.header(path) for path in files):
        return cosmosis_files.read(root, files)
    if _is_montepython(files[0]):
        return montepython_files.read(root, files)
    if Path(f"{root}.paramnames").is_file() and files[0].suffix == ".txt":
        return getdist_files.read(root, files)
    try:
        chain = from_rows(root, "table", join(files, read_chain_table))
    except NoHeader as error:
        if files[0].suffix == ".txt":
            raise InputError(f"{error} A getdist chain needs {root}.paramnames.") from None
        raise
    return cooled(chain, cobaya_files.temperature(chain))


def _is_montepython(path: Path) -> bool:
    return bool(re.search(r"__\d+\.txt$", path.name)) and (path.parent / "log.param").is_file()


def _read_folder(folder: Path) -> Chain | None:
    # MontePython starts a new root at each restart, and one folder is one run.
    if files := sorted(filter(_is_montepython, folder.iterdir())):
        return montepython_files.read(str(folder), files)
    roots = _roots(folder)
    if len(roots) > 1:
        raise InputError(f"{folder} holds {len(roots)} chains. Give one of: {listed(roots, 12)}.")
    if not roots:
        binary = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in _BINARY]
        if binary:
            return _read_file(binary[0])
        raise InputError(f"{folder} holds no chain in a known format.")
    return _read_file(Path(roots[0])) if Path(roots[0]).is_file() else _read_root(roots[0])


def _roots(folder: Path) -> list[str]:
    """The runs in a folder. Loose text files count only where nothing else does."""
    paths = [p for p in folder.iterdir() if p.is_file() and not p.name.startswith(".")]
    candidates = {_root(p) for p in paths if p.name.endswith((".txt", *_TABLES, *nested_files.SUFFIXES))}
    described = {_root(p) for p in paths if p.name.endswith((*_SIDECARS, *nested_files.SUFFIXES))}
    loose = {root for root in candidates - described if not root.endswith(_TABLES)}
    headed = {r for r in loose for p in _files(r)[:1] if cobaya_files.header(p) or cosmosis_files.header(p)}
    return sorted((candidates & described) | headed or candidates)
