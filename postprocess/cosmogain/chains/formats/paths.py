"""How the files of a run are named: a root, perhaps a rank, an ending, and perhaps `.gz`."""

import re
from collections.abc import Sequence
from pathlib import Path

SIDECARS = (".updated.yaml", ".input.yaml", ".paramnames", ".ranges", ".inputparams", ".properties.ini")
_NUMBERED = re.compile(r"(?:(.*)([._]))?(\d+)\.(?:txt|fits)")


def unzipped(path: Path) -> str:
    """The file's name before gzip."""
    return path.name.removesuffix(".gz")


def on_disk(path: str | Path) -> Path:
    """The file itself, or else what gzip made of it."""
    zipped = Path(f"{path}.gz")
    return zipped if zipped.is_file() and not Path(path).is_file() else Path(path)


def files_in(folder: Path) -> list[Path]:
    """A folder's files, without hidden ones or the gzipped copy of one that is there too."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    visible = (path for path in paths if path.is_file() and not path.name.startswith("."))
    return [path for path in visible if on_disk(path.with_name(unzipped(path))) == path]


def root_of(path: Path, endings: tuple[str, ...] = ()) -> str:
    """What the names of a file and of its sidecars share. A root that ends in a slash is a folder."""
    name = unzipped(path)
    if ending := next((end for end in (*endings, *SIDECARS) if name.endswith(end)), None):
        return str(path.with_name(name)).removesuffix(ending)
    whole = str(path.with_name(name).with_suffix(""))
    # The number in `run_2018.txt` is no rank if the file has sidecars of its own.
    if (match := _NUMBERED.fullmatch(name)) is None or has_sidecars(whole):
        return whole
    return f"{path.parent}/" if match[1] is None else str(path.parent / match[1])


def has_sidecars(root: str) -> bool:
    """Whether any file that describes a run stands beside this root."""
    return any(on_disk(root + (end[1:] if root.endswith("/") else end)).is_file() for end in SIDECARS)


def numbered_files(root: str, among: Sequence[Path] | None = None) -> dict[Path, int]:
    """The files of a root that end in a number, in order, with those numbers."""
    folder, stem = (Path(root), None) if root.endswith("/") else (Path(root).parent, Path(root).name)
    matches = {path: _NUMBERED.fullmatch(unzipped(path)) for path in among or files_in(folder)}
    own = {path: m for path, m in matches.items() if m and m[1] == stem and root_of(path) == root}
    # cobaya numbers with a dot, so `run_2.txt` beside `run.1.txt` belongs to something else.
    own = {path: m for path, m in own.items() if m[2] == "."} or own
    return dict(sorted(((path, int(m[3])) for path, m in own.items()), key=lambda entry: entry[1]))
