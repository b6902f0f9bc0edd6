"""Writing files so that a reader, or a crash, never meets half of one."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_names(labels: list[str]) -> list[str]:
    """A safe file name for each label, different even where letter case is ignored."""
    names: list[str] = []
    for label in labels:
        name = stem = re.sub(r"[^\w+-]+", "_", label, flags=re.ASCII).strip("_")[:150] or "chain"
        while name.lower() in map(str.lower, names):
            name = f"{stem}-{len(names)}"
            stem = name
        names.append(name)
    return names


def to_json(content: Mapping[str, Any]) -> str:
    """Strict JSON: a number that is not finite is null."""
    return json.dumps(_finite(content), indent=2, allow_nan=False, default=repr)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
