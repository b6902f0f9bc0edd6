"""CosmoMC's data files."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.ini import read_cosmomc_ini
from cosmogain.common.tables.reading import open_text, text_lines

_FLAGS = {"t": True, "true": True, ".true.": True, "f": False, "false": False, ".false.": False}
_PIECE = 2**18  # characters


class DatasetFile:
    """Lines of `key = value`, as getdist reads them, but in any letter case and with comments after values.

    A line DEFAULT(other file) or INCLUDE(other file) supplies the keys that this one lacks.
    """

    def __init__(self, path: Path, _included_by: tuple[Path, ...] = ()) -> None:
        self.path = path
        self.files = [path]
        """This, those that it includes, and those that `file` has found."""
        if path.resolve() in _included_by:
            raise InputError(f"{path} includes itself.")
        own, included = read_cosmomc_ini(path, environment=True)
        self._values: dict[str, str] = {}
        for key, value in own.items():
            if self._values.setdefault(key.lower(), value) != value:
                raise InputError(f"{path}: {key} is set twice.")
        for name in included:
            other = DatasetFile(name, (*_included_by, path.resolve()))
            self._values = other._values | self._values
            self.files += other.files
        self._ini_files = tuple(self.files)

    def __contains__(self, key: str) -> bool:
        return bool(self._values.get(key))

    def __getitem__(self, key: str) -> str:
        if key not in self:
            raise InputError(f"{self.path} does not set {key}.")
        return self._values[key]

    def require_known(self, keys: Collection[str]) -> None:
        """Refuse any other key, and one of these with no `=`, which CosmoMC would take for prose."""
        for key in self._values:
            if key not in keys:
                raise InputError(f"{self.path}: {unknown('key', key, keys)}")
        for path in self._ini_files:
            for number, text in text_lines(path):
                match = re.fullmatch(r"(\w+)[\s:]+[^\s=]+", text.partition("#")[0].strip())
                if match and match[1].lower() in keys:
                    raise InputError(f"{path}, line {number}: expected `key = value`, found {match[0]!r}.")

    def number(self, key: str, default: float) -> float:
        """The value of a key as a number, or `default` if it is absent."""
        try:
            return float(self._values.get(key, default))
        except ValueError:
            raise InputError(f"{self.path}: {key} = {self._values[key]!r} is not a number.") from None

    def flag(self, key: str) -> bool:
        """A key's T or F. One that is not set is F."""
        value = self._values.get(key) or "F"
        if value.lower() not in _FLAGS:
            raise InputError(f"{self.path}: {key} = {value!r} must be T or F.")
        return _FLAGS[value.lower()]

    def file(self, key: str) -> Path:
        """The file that a key names, or its namesake beside this one: published paths start elsewhere."""
        named = self.path.parent / self[key].removeprefix("%DATASETDIR%")
        for candidate in (named, self.path.parent / named.name):
            if candidate.is_file():
                self.files.append(candidate)
                return candidate
        raise InputError(f"{self.path}: {key} names {named}, which is missing.")


def read_covariance(path: Path, size: int) -> Array:
    """A matrix from a file of N, which may be left out, then N² numbers with any count to a line."""
    pieces = [np.empty(0)]
    with open_text(path) as file:
        # As words, all of Pantheon+'s would take ten times the memory of the matrix.
        while text := file.read(_PIECE) + file.readline():
            try:
                pieces.append(np.array(text.split(), dtype=float))
            except ValueError as error:
                raise InputError(f"{path} must hold numbers only: {error}.") from None
    numbers = np.concatenate(pieces)
    if numbers.size and numbers[0] == size:
        numbers = numbers[1:]
    if numbers.size != size * size:
        raise InputError(
            f"{path} has {numbers.size} entries, but {size} measurements need {size}² = {size**2}. "
            "Is it truncated, or for another sample?"
        )
    if not np.isfinite(numbers).all():
        raise InputError(f"{path}: entry {np.argmin(np.isfinite(numbers)) + 1} is not finite.")
    return numbers.reshape(size, size)
