"""A study's output folder: who may write to it, and which of its files a run may replace.

Results are written to a staging folder and moved in when they are whole. `.study.json` lists the files that
were moved in, with their checksums. No other file is ever removed or replaced, nor any that the study reads.
"""

import json
import math
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import portalocker

from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic, checksum, to_json, write_text
from cosmogain.common.options import switch
from cosmogain.study.analyses.base import Row
from cosmogain.study.schema import Study

FORMAT_VERSION = 1
_TENSIONS = ("tension", "n_sigma", "ln_suspiciousness", "mocks", "parameter_shift", "q_dm", "q_udm", "q_dmap")
RESULTS, _RECORD = "results.json", ".study.json"


class Folder:
    """The output folder of one run, which calls `claim`, `protect_results`, `publish` and `release`."""

    def __init__(self, path: Path, study: Study, *, overwrite: bool) -> None:
        self.path, self.staging = path, path / ".study.partial"
        self._study, self._overwrite = study, overwrite
        self._lock: IO[Any] | None = None

    def claim(self, roots: Iterable[str], inputs: Collection[Path]) -> None:
        """Lock the folder, and refuse at once if it is plain that the results could not be saved."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = portalocker.Lock(self.path / ".lock", timeout=0, fail_when_locked=True).acquire()
        except portalocker.AlreadyLocked:
            raise InputError(f"Another run is writing to {self.path}.") from None
        record, results = self._json(_RECORD), self._results()
        for name, content in ((_RECORD, record), (RESULTS, results)):
            if (found := content.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
                raise InputError(
                    f"{self.path / name} has format {found}, and this version reads format {FORMAT_VERSION}. "
                    "Upgrade cosmogain, or choose another folder."
                )
        earlier = results.get("study", record.get("study"))
        if results and not self._overwrite and as_text(earlier) != as_text(self._study.as_written):
            raise InputError(
                f"{self.path} holds the results of a different study. Choose another folder, or add "
                f"{switch('overwrite')}, which recomputes only what has changed."
            )
        self._require_replaceable([RESULTS, "report.html", *(f"{root}.txt" for root in roots)], inputs)
        # What a killed run was writing.
        shutil.rmtree(self.staging, ignore_errors=True)
        for folder in (".", "chains", "report", "pieces"):
            for scratch in (self.path / folder).glob(f".{'[0-9a-f]' * 32}.*"):
                scratch.unlink()

    def release(self) -> None:
        """Remove what is still staged, and unlock the folder."""
        if self._lock:
            shutil.rmtree(self.staging, ignore_errors=True)
            self._lock.close()

    def protect_results(self, results: dict[str, Any], kinds: Iterable[type[Row]]) -> None:
        """A finished row never gives way to a failure, and changes only with --overwrite."""
        path, earlier, changed = self.path / RESULTS, self._results(), False
        for kind in (kind for kind in kinds if kind.headline):
            now = {_labels(row, kind): row for row in results[kind.table]}
            for old in earlier.get(kind.table, ()):
                new, quoted = now.get(_labels(old, kind), {}), _quoted(old, kind)
                if quoted and "error" in new:
                    raise InputError(
                        f"{path} is left as it is, because it has a result for a row that now fails "
                        f"({', '.join(filter(None, _labels(old, kind)))}). "
                        f"Mend that, or choose another folder. The failure: {new['error']}"
                    )
                changed |= not all(_same(value, _quoted(new, kind).get(key)) for key, value in quoted.items())
        if changed and not self._overwrite:
            raise InputError(
                f"This study now gives other numbers than {path} holds, so a chain, a data file or some "
                f"code has changed. Add {switch('overwrite')} to replace them: the new evaluations are kept."
            )

    def publish(self, inputs: Collection[Path]) -> None:
        """Move the staged files in, and remove the earlier results that they do not replace."""
        staged = (path for path in self.staging.rglob("*") if path.is_file())
        new = {path.relative_to(self.staging).as_posix(): [checksum(path)] for path in staged}
        self._require_replaceable(new, inputs)
        old = self._written()
        # If the run is killed on the way, both the old and the new files are still known as ours.
        self._record({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in old.keys() - new.keys() - self._among(inputs, old):
            (self.path / name).unlink()
        for name in sorted(new, key=lambda name: name == RESULTS):
            with atomic(self.path / name) as scratch:
                shutil.move(self.staging / name, scratch)
        self._record(new)

    def _require_replaceable(self, names: Collection[str], inputs: Collection[Path]) -> None:
        """Refuse if any of these files is read by the study, or was not written by one."""
        present = [
            name for name in names if (self.path / name).exists() and (self.path / name).stat().st_size
        ]
        if read := self._among(inputs, present):
            raise InputError(
                f"This study reads {self.path / min(read)}, and would replace it. Choose another folder."
            )
        if others := set(present) - self._written().keys() - self._unlisted_chains(present):
            raise InputError(
                f"{self.path / min(others)} is not as a study wrote it, so it is never replaced. "
                "Move it, or choose another folder."
            )

    def _among(self, inputs: Collection[Path], names: Iterable[str]) -> set[str]:
        """The names that are among the files read. A chain's files stay together."""

        def whole(path: Path) -> Path:
            path = path.resolve()
            return path.with_name(path.name.partition(".")[0]) if path.parent == chains else path

        chains = (self.path / "chains").resolve()
        read = set(map(whole, inputs))
        return {name for name in names if whole(self.path / name) in read}

    def _written(self) -> dict[str, list[str]]:
        """The files that are here as a study wrote them, with their checksums."""
        listed, results = self._json(_RECORD).get("files"), self._results()
        names = [RESULTS] if results else []
        if listed is None:
            # Version 0.2.0 kept no checksums, but its results name its files.
            suffixes = (".txt", ".paramnames", ".ranges", ".properties.ini")
            names += [root + suffix for root in results.get("chains", ()) for suffix in suffixes]
            names += results.get("report", ())
        found = {
            name: checksum(self.path / name)
            for name in (*names, *(listed or ()))
            if re.fullmatch(r"((chains|report)/)?[^/\\]+", name) and (self.path / name).is_file()
        }
        return {name: [own] for name, own in found.items() if name in names or own in (listed or {})[name]}

    def _unlisted_chains(self, names: Iterable[str]) -> set[str]:
        """Version 0.2.0 may have been killed between writing this study's chains and its results."""
        record = self._json(_RECORD)
        if "files" in record or as_text(record.get("study")) != as_text(self._study.as_written):
            return set()
        return {name for name in names if name.startswith("chains/") and not self._results()}

    def _record(self, files: dict[str, list[str]]) -> None:
        """List these files, with their checksums, as written by this study."""
        record = {"format_version": FORMAT_VERSION, "study": self._study.as_written, "files": files}
        write_text(self.path / _RECORD, to_json(record))

    def _results(self) -> dict[str, Any]:
        """The content of an earlier study's results.json; nothing if that file is not a study's."""
        found = self._json(RESULTS)
        is_ours = "cosmogain" in str(found.get("versions")) or (self.path / _RECORD).is_file()
        return found if is_ours and found.keys() >= {"format_version", "updates"} else {}

    def _json(self, name: str) -> dict[str, Any]:
        """The mapping in a file of the folder; empty if there is none."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / name).read_text(encoding="utf-8")))
        return {}


def as_text(study: Any) -> str:
    """A study as written, without the addresses of its functions, which differ between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", to_json({"study": study}))


def _labels(row: dict[str, Any], kind: type[Row]) -> tuple[str, ...]:
    """What tells a row of results.json from the others of its list."""
    return tuple(str(row.get(key) or "") for key in ("part", "model", *kind.identity))


def _quoted(row: dict[str, Any], kind: type[Row]) -> dict[str, float]:
    """The numbers of a row of results.json that people quote: its headline, and its tensions in σ."""
    found = {key: row.get(key) for key in (kind.headline, *_TENSIONS)}
    numbers = {
        key: value.get("n_sigma") if isinstance(value, dict) else value for key, value in found.items()
    }
    return {key: value for key, value in numbers.items() if value is not None}


def _same(old: float, new: float | None) -> bool:
    """Whether they are equal but for rounding, which differs between processors."""
    return new is not None and math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-6)
