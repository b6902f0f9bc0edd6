"""The surveys' files: where they come from, where they are kept, and that they are intact."""

import hashlib
import os
import time
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.files import atomic
from cosmogain.data import load_figures

_GITHUB = "https://raw.githubusercontent.com"
_RELEASES = "https://github.com"
_PAUSES = (1, 2, 4)  # seconds before each further attempt at a download
_LASTING = (401, 403, 404, 410)  # HTTP statuses that another attempt would meet too


@dataclass(frozen=True)
class RemoteFile:
    """One download: its local name, its path in the repository, and its checksum."""

    file: str
    path: str
    sha256: str | None = None
    git_blob: str | None = None
    values_sha256: str | None = None

    def is_at(self, path: Path) -> bool:
        """Whether that file is this one. A file with neither checksum matches nothing."""
        content = path.read_bytes()
        if self.sha256:
            return hashlib.sha256(content).hexdigest() == self.sha256 or self._has_values(path)
        blob = b"blob %d\0%b" % (len(content), content)
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest() == self.git_blob

    def _has_values(self, path: Path) -> bool:
        if not self.values_sha256:
            return False
        try:
            return hashlib.sha256(np.loadtxt(path).astype("<f4").tobytes()).hexdigest() == self.values_sha256
        except ValueError:
            return False

    def unpack(self, download: Path) -> None:
        """If this is a member of an archive, put it in the archive's place. A bad one fails `is_at`."""
        if (member := self.path.partition(": ")[2]) and zipfile.is_zipfile(download):
            with zipfile.ZipFile(download) as archive:
                content = b"".join(
                    archive.read(name) for name in archive.namelist() if Path(name).name == member
                )
            download.write_bytes(content)


@dataclass(frozen=True)
class DataSet:
    """The files of one published data set, at a fixed commit of a repository."""

    name: str
    citation: str
    repository: str
    commit: str
    files: tuple[RemoteFile, ...]

    def url(self, remote: RemoteFile) -> str:
        tag = self.commit.partition("release ")[2]
        host = os.environ.get("COSMOGAIN_MIRROR") or (_RELEASES if tag else _GITHUB)
        version = f"releases/download/{tag}" if tag else self.commit
        return f"{host.rstrip('/')}/{self.repository}/{version}/{remote.path.partition(': ')[0]}"

    def missing(self, folder: Path) -> list[RemoteFile]:
        """The files that are not in this folder."""
        return [remote for remote in self.files if not (folder / remote.file).is_file()]

    def verify(self, folder: Path) -> None:
        """Raise an error if any file in the folder differs from the published one."""
        for remote in self.files:
            path = folder / remote.file
            if not remote.is_at(path):
                raise InputError(
                    f"{path} is truncated or altered: its checksum is not that of the published file. "
                    f"Delete it, and run `cosmogain data fetch {self.name}`."
                )

    def fetch(self, folder: Path, *, progress: bool = True) -> None:
        """Download what is missing. Of many processes that start together, one does it and the rest wait."""
        if self.missing(folder):
            import portalocker

            try:
                folder.mkdir(parents=True, exist_ok=True)
                with portalocker.Lock(folder / f".{self.name}.lock", timeout=3600):
                    for remote in self.missing(folder):
                        self._download(remote, folder / remote.file, progress)
            except (OSError, portalocker.LockException) as error:
                raise InputError(f"Cannot store the data set {self.name} in {folder}: {error}") from None
        self.verify(folder)

    def _download(self, remote: RemoteFile, target: Path, progress: bool) -> None:
        """Fetch and check one file. `pooch.retrieve` makes private files, and knows no git blob ids."""
        from pooch import HTTPDownloader
        from requests import RequestException

        url = self.url(remote)
        for pause in (*_PAUSES, None):
            try:
                with atomic(target) as scratch:
                    HTTPDownloader(progressbar=progress)(url, str(scratch), None)
                    remote.unpack(scratch)
                    if not remote.is_at(scratch):
                        raise InputError(
                            f"The download of {url} is truncated or altered: its checksum is not that of "
                            "the published file. Nothing was kept."
                        )
                return
            except InputError:
                if pause is None:
                    raise
            except RequestException as error:
                if pause is None or getattr(error.response, "status_code", None) in _LASTING:
                    raise InputError(
                        f"Could not download {url} ({error}). Where there is no network, run `cosmogain data "
                        f"fetch {self.name}` on a machine that has one, and set COSMOGAIN_DATA."
                    ) from None
            time.sleep(pause)


@cache
def data_sets() -> dict[str, DataSet]:
    """All data sets that can be downloaded, by name."""
    return {
        name: DataSet(name, **{**entry, "files": tuple(RemoteFile(**remote) for remote in entry["files"])})
        for name, entry in load_figures("registry").items()
    }


def data_set(name: str) -> DataSet:
    """The data set of this name, or an error with the nearest one."""
    if name not in data_sets():
        raise unknown("data set", name, data_sets())
    return data_sets()[name]


def home(packages_path: str | None = None) -> Path:
    """Where downloads go: COSMOGAIN_DATA, else cobaya's packages folder, else the user's cache."""
    if chosen := os.environ.get("COSMOGAIN_DATA"):
        return Path(chosen).expanduser()
    return Path(packages_path, "data", "cosmogain") if packages_path else user_cache_path("cosmogain")


def locate(name: str, packages_path: str | None = None) -> Path:
    """A folder in which this data set is complete and intact, downloading it on first use."""
    wanted = data_set(name)
    folder = home(packages_path)
    if missing := wanted.missing(folder):
        # That folder may be shared or read-only, so only an explicit fetch writes to it.
        if os.environ.get("COSMOGAIN_DATA"):
            raise InputError(
                f"{folder / missing[0].file} is missing. COSMOGAIN_DATA names that folder: fill it with "
                f"`cosmogain data fetch {name}`, or unset it to download on first use."
            )
        folder = home()
    wanted.fetch(folder)
    return folder
