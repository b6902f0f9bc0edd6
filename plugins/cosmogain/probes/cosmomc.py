"""CosmoMC's data files."""

from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables import open_text

_FLAGS = {"t": True, "true": True, ".true.": True, "f": False, "false": False, ".false.": False}
_PIECE = 2**18  # characters


class DatasetFile:
    """Lines of `key = value`. A line DEFAULT(other file) supplies the keys that this one lacks."""

    def __init__(self, path: Path, _included_by: tuple[Path, ...] = ()) -> None:
        self.path = path
        self.files = [path]
        """This, those that it includes, and those that `file` has found."""
        self._values: dict[str, str] = {}
        defaults: dict[str, str] = {}
        with open_text(path) as file:
            for number, line in enumerate(file, 1):
                text = line.partition("#")[0].strip()
                key, equals, value = (part.strip() for part in text.partition("="))
                if text.startswith(("DEFAULT(", "INCLUDE(")) and path not in _included_by:
                    other = DatasetFile(path.parent / text[8:].rstrip(")"), (*_included_by, path))
                    defaults = other._values | defaults
                    self.files += other.files
                elif equals:
                    if self._values.setdefault(key.lower(), value) != value:
                        raise InputError(f"{path}, line {number}: {key} is set twice.")
                elif text:
                    raise InputError(f"{path}, line {number}: expected `key = value`, found {text[:40]!r}.")
        self._values = defaults | self._values

    def number(self, key: str, default: float) -> float:
        try:
            return float(self._values.get(key, default))
        except ValueError:
            raise InputError(f"{self.path}: {key} = {self._values[key]!r} is not a number.") from None

    def flag(self, key: str) -> bool:
        value = self._values.get(key) or "F"
        if value.lower() not in _FLAGS:
            raise InputError(f"{self.path}: {key} = {value!r} must be T or F.")
        return _FLAGS[value.lower()]

    def file(self, key: str) -> Path:
        """Published files name their neighbours by paths from the root of some other repository."""
        if not self._values.get(key):
            raise InputError(f"{self.path} does not set {key}.")
        named = self.path.parent / self._values[key].removeprefix("%DATASETDIR%")
        for candidate in (named, self.path.parent / named.name):
            if candidate.is_file():
                self.files.append(candidate)
                return candidate
        raise InputError(f"{self.path}: {key} names {named}, which is missing.")


def read_covariance(path: Path, size: int) -> Array:
    """N, which may be left out, then N² numbers with any count to a line."""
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
