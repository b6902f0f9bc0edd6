"""A study's output folder: who may write to it, and the finished pieces that let a run resume."""

import hashlib
import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import portalocker

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic, to_json, write_text
from cosmogain.study.evaluator import Evaluated, Evaluator
from cosmogain.study.spec import Study

FORMAT_VERSION = 1
# The number that each table is about. A failed row has null there.
HEADLINES = {"updates": "bits", "evidences": "ln_z", "pairs": "ln_c"}
_LABELS = ("part", "model", "prior", "probe", "a", "b")
_OUTPUTS = ("results.json", "chains", "report", "report.html")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: IO[Any] | None = None

    def claim(self, study: Study, *, overwrite: bool) -> None:
        """Only one run writes here at a time, and it replaces no results but its own study's."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = portalocker.Lock(self.path / ".lock", timeout=0, fail_when_locked=True).acquire()
        except portalocker.AlreadyLocked:
            raise InputError(f"Another run is writing to {self.path}.") from None
        record = self.path / ".study.json"
        text = json.dumps(
            {"format_version": FORMAT_VERSION, "study": study.as_written}, indent=1, default=repr
        )
        ours = record.is_file() and record.read_text(encoding="utf-8") == text
        if not (ours or overwrite) and any((self.path / name).exists() for name in _OUTPUTS):
            raise InputError(
                f"{self.path} holds the results of a different study. Choose another --out, or add "
                "--overwrite, which recomputes only what has changed."
            )
        for folder in (".", "chains", "report", "pieces"):
            # What a killed run was writing.
            for scratch in (self.path / folder).glob(f".{'[0-9a-f]' * 32}.*"):
                scratch.unlink()
        if not ours:
            # From here on the folder is this study's, so the other's results must not pass for its own.
            for root in self._results().get("chains", ()):
                for suffix in (".txt", ".paramnames", ".ranges", ".properties.ini", ".record.json"):
                    (self.path / "chains" / f"{Path(root).name}{suffix}").unlink(missing_ok=True)
            for name in self._results().get("report", ()):
                (self.path / "report" / Path(name).name).unlink(missing_ok=True)
            for name in ("report.html", "results.json"):
                (self.path / name).unlink(missing_ok=True)
            write_text(record, text)

    def _results(self) -> dict[str, Any]:
        """Those of an earlier study. A file of that name that is not one has none."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / "results.json").read_text(encoding="utf-8")))
        return {}

    def require_same_results(self, results: dict[str, Any]) -> None:
        """Running a study again may mend its failed rows, but changes no finished one unasked."""
        path, earlier = self.path / "results.json", self._results()
        for table, headline in HEADLINES.items():
            now = {tuple(map(row.get, _LABELS)): row[headline] for row in results[table]}
            finished = (row for row in earlier.get(table, ()) if row.get(headline) is not None)
            if not all(_same(row[headline], now.get(tuple(map(row.get, _LABELS)))) for row in finished):
                raise InputError(
                    f"This study now gives other numbers than {path} holds, so a chain, a data file or some "
                    "code has changed. Add --overwrite to replace them: the new evaluations are kept."
                )

    def release(self) -> None:
        if self._lock:
            self._lock.close()

    def evaluate(self, evaluator: Evaluator, model_key: str, params: Array) -> Evaluated:
        path = self._piece(
            repr((FORMAT_VERSION, model_key, evaluator.derived, Evaluated._fields)).encode()
            + params.tobytes(),
            "npz",
        )
        if path.is_file():
            with np.load(path) as arrays:
                kept = Evaluated(**arrays)
            # The name cannot tell that a data file or a plugin's code has changed. A new evaluation can.
            best = [int(kept.log_like.argmax())]
            again = evaluator(params[best])
            if again.residuals.shape[1] <= kept.residuals.shape[1] and all(
                np.allclose(new, old[best], rtol=1e-9, atol=0)
                for new, old in zip(again[:3], kept, strict=False)
            ):
                return kept
        piece = evaluator(params)
        with atomic(path) as scratch:
            np.savez(scratch, allow_pickle=False, **piece._asdict())
        return piece

    def remember(self, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A statistic is kept for as long as `key` and our code stay the same."""
        path = self._piece(_code() + key.encode(), "json")
        if not path.is_file():
            write_text(path, to_json(compute()))
        return dict(json.loads(path.read_text(encoding="utf-8")))

    def _piece(self, key: bytes, suffix: str) -> Path:
        return self.path / "pieces" / f"{hashlib.sha256(key).hexdigest()[:32]}.{suffix}"


@cache
def _code() -> bytes:
    """A checksum of the post-processor, which can change while its version does not."""
    sources = sorted(Path(__file__).parents[1].glob("*/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _same(old: float, new: float | None) -> bool:
    """But for rounding, which differs between processors."""
    return new is not None and math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-6)
