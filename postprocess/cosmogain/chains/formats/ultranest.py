"""UltraNest's folder: the weighted samples in `chains/`, and the names and ln Z in `info/results.json`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.paths import on_disk, unzipped
from cosmogain.chains.prepare.rows import from_rows, join
from cosmogain.common.errors import InputError
from cosmogain.common.tables.layout import Layout
from cosmogain.common.tables.reading import open_text, read_rows, read_text

_WEIGHTED, _IN_THE_CUBE = "chains/weighted_post.txt", "chains/weighted_post_untransformed.txt"
_RESULTS = "info/results.json"
_FILES = (_WEIGHTED, _IN_THE_CUBE, _RESULTS, "chains/equal_weighted_post.txt", "chains/run.txt")


def recognises(path: Path) -> bool:
    """Any of a run's files stands for the run."""
    is_its_name = f"{path.absolute().parent.name}/{unzipped(path)}" in _FILES
    return is_its_name and on_disk(path.absolute().parent.parent / _RESULTS).is_file()


def find(root: str) -> list[Path]:
    """The run in a folder, or in its `run1`, `run2`, …"""
    folders = [Path(root), *sorted(Path(root).glob("run[0-9]*"))]
    runs = [folder for folder in folders if (folder / "info").is_dir() and (folder / "chains").is_dir()]
    if len(runs) > 1:
        choices = ", ".join(map(str, runs))
        raise InputError(f"{root} holds {len(runs)} runs of UltraNest. Give one of: {choices}.")
    if runs and not on_disk(runs[0] / _RESULTS).is_file():
        raise InputError(f"{runs[0]} has no {_RESULTS}, which UltraNest writes when it finishes.")
    return [on_disk(run / _WEIGHTED) for run in runs]


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run's weighted samples, with its ln Z."""
    folder = files[0].absolute().parent.parent
    path = on_disk(folder / _RESULTS)
    try:
        results = json.loads(read_text(path))
        names = [str(name) for name in results["paramnames"]]
        ln_z, error = float(results["logz"]), float(results["logzerr"])
    except (KeyError, TypeError, ValueError) as cause:
        raise InputError(f"{path} is not as UltraNest writes it: {cause!r}.") from None
    layout = Layout((" weight", " loglike", *names), first_line=2)
    samples = on_disk(folder / _WEIGHTED)
    if not samples.is_file():
        raise InputError(f"{folder} has no {_WEIGHTED}.")
    rows = join([samples], lambda file: read_rows(file, layout, growing=True))
    chain = from_rows(root, "UltraNest", rows, names)
    return replace(chain, kind="nested", derived=_derived(folder, names), ln_z=ln_z, ln_z_err=error)


def _derived(folder: Path, names: Sequence[str]) -> frozenset[str] | None:
    """The derived parameters, which follow the sampled ones and have no column in the unit cube."""
    if not (path := on_disk(folder / _IN_THE_CUBE)).is_file():
        return None
    with open_text(path) as file:
        file.readline()
        sampled = len(file.readline().split()) - 2
    return frozenset(names[sampled:]) if sampled > 0 else None
