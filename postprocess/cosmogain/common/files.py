"""Writing files so that a reader, or a crash, never meets half of one."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from cosmogain.common.errors import InputError

_SEAL = b"\ncosmogain sha256 "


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
    """Write a UTF-8 file atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require_new(path: Path, overwrite: bool) -> None:
    """Refuse to write over a file without --overwrite."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or add --overwrite.")


def checksum(path: Path) -> str:
    """The file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal(path: Path) -> None:
    """Append the file's checksum, by which `unsealed` tells that it is whole."""
    trailer = _SEAL + checksum(path).encode()
    with path.open("ab") as file:
        file.write(trailer)


def unsealed(path: Path) -> bytes | None:
    """The content before the seal, or None if the file is missing, damaged or was never sealed."""
    content, _, expected = (path.read_bytes() if path.is_file() else b"").rpartition(_SEAL)
    return content if hashlib.sha256(content).hexdigest().encode() == expected else None


def is_sealed(path: Path) -> bool:
    """Whether it has a seal, be that right or wrong."""
    return _SEAL in path.read_bytes()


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
    """The same data with None for each number that is not finite."""
    if isinstance(value, Mapping):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
