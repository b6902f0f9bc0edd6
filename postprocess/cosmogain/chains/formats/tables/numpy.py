"""numpy's `.npy` and `.npz`. Arrays of objects are pickles, and are refused."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.tables.binary import from_arrays, reading


def read(root: str, files: Sequence[Path]) -> Chain:
    """The chain in one array, or in several that were saved together."""
    path = files[0]
    with reading(path, "numpy arrays without pickles"), path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        arrays = {"x0": content} if isinstance(content, np.ndarray) else dict(content)
    return from_arrays(path, "numpy", {name: np.asarray(values) for name, values in arrays.items()})
