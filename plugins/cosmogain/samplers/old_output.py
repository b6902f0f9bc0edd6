"""What `cobaya-run --force` may delete. It goes by the files' names, before the model is built."""

import re
from pathlib import Path
from typing import Any

from cobaya.output import OutputReadOnly
from cobaya.tools import find_with_regexp

from cosmogain.common.errors import InputError

# How a sampler's files begin: cobaya's samples, our and PolyChord's evidence, and HDF5.
_BEGINNINGS = {".txt": rb"#\s*weight\s+minuslogpost", ".logZ": rb"(?s).*logZ", ".h5": rb""}


def require_disposable(output: Any, pattern: re.Pattern[str]) -> None:
    """Refuse if a file that matches is named in the model's options, or is not a sampler's."""
    files = [Path(name) for name in sorted(find_with_regexp(pattern, output.folder))]
    if not files:
        return
    # Only the first rank is here, and the output's own method would wait for the others.
    info = OutputReadOnly.reload_updated_info(output) or {}
    blocks = [info.get(block) or {} for block in ("likelihood", "theory")]
    options = [value for block in blocks for part in block.values() for value in (part or {}).values()]
    named = {Path(value).resolve() for value in options if isinstance(value, str)}
    for file in files:
        if named & {file.resolve(), Path(output.folder, output.prefix).resolve()}:
            raise InputError(
                f"The model reads {file}, which this run would replace. Choose another `output`."
            )
        with file.open("rb") as stream:
            start = stream.read(1000)
        if start and not re.match(_BEGINNINGS.get(file.suffix, b""), start):
            raise InputError(
                f"{file} is not a sampler's file, and is never removed. Move it, or change `output`."
            )
