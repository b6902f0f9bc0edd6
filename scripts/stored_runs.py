"""Slow runs that are kept on disk, so that a script resumes, and are shared among MPI's processes."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cobaya import mpi

from cosmogain.common.files import atomic

Point = dict[str, Any]
Run = dict[str, Any]


def run_file(folder: Path, point: Point) -> Path:
    """Named by the point's first eight digits, which do not depend on the processor."""
    rounded = json.loads(json.dumps(point), parse_float=lambda text: f"{float(text):.8g}")
    return folder / f"{hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()[:20]}.npz"


def stored_runs(
    folder: Path, points: Sequence[Point], run: Callable[[Point], Mapping[str, Any]] | None
) -> list[Run]:
    """The arrays that `run` gives at each point, and the `point`. Without `run`, those already stored."""
    for point in points[mpi.rank() :: mpi.size()]:
        if run and not run_file(folder, point).exists():
            arrays = run(point)
            with atomic(run_file(folder, point)) as scratch:
                np.savez(scratch, **arrays)
    mpi.sync_processes()
    files = ((point, run_file(folder, point)) for point in points)
    return [{**np.load(file), "point": point} for point, file in files if file.exists()]
