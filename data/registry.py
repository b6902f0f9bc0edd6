"""The surveys' files: where they come from, where they are kept, and that they are intact."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from cosmogain.common.errors import InputError, unknown
from cosmogain.data import load_figures

_GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class RemoteFile:
    file: str
    path: str
    sha256: str | None = None


@dataclass(frozen=True)
class DataSet:
    name: str
    citation: str
    repository: str
    commit: str
    files: tuple[RemoteFile, ...]

    def url(self, remote: RemoteFile) -> str:
        host = os.environ.get("COSMOGAIN_MIRROR") or _GITHUB
        return f"{host.rstrip('/')}/{self.repository}/{self.commit}/{remote.path}"

    def missing(self, folder: Path) -> list[RemoteFile]:
        return [remote for remote in self.files if not (folder / remote.file).is_file()]

    def verify(self, folder: Path) -> None:
        for remote in self.files:
            path = folder / remote.file
            if remote.sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != remote.sha256:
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
        import pooch
        from requests import RequestException

        try:
            pooch.retrieve(self.url(remote), remote.sha256, target.name, target.parent, progressbar=progress)
        except RequestException as error:
            raise InputError(
                f"Could not download {self.url(remote)} ({error}). Where there is no network, run "
                f"`cosmogain data fetch {self.name}` on a machine that has one, and set COSMOGAIN_DATA."
            ) from None
        except ValueError:
            raise InputError(
                f"The download of {self.url(remote)} is truncated or altered: its checksum is not that of "
                "the published file. Nothing was kept."
            ) from None


@cache
def data_sets() -> dict[str, DataSet]:
    return {
        name: DataSet(name, **{**entry, "files": tuple(RemoteFile(**remote) for remote in entry["files"])})
        for name, entry in load_figures("registry").items()
    }


def data_set(name: str) -> DataSet:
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
