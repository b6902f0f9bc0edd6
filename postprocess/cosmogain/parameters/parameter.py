"""What is known about one parameter."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from cosmogain.common.arrays import Array

Range = tuple[float, float]

_GREEK = str.maketrans(
    {"ω": "omega", "σ": "sigma", "τ": "tau", "θ": "theta", "ν": "nu", "λ": "lambda", "χ": "chi"}
)
_FONT = re.compile(r"\\(?:math[a-z]+|text(?:rm)?|rm|cal)(?![a-z])")
_BRACKETED_UNIT = re.compile(r"\s*(?:\[[^\]]*\]|\((?:km|ev|mpc)[^)]*\))\$?$")


@dataclass(frozen=True)
class Conversion:
    """A formula for a parameter, whose arguments are the parameters in `needs`."""

    needs: tuple[str, ...]
    formula: Callable[..., Array]


@dataclass(frozen=True)
class Unit:
    """Another unit in common use. A value in `typical` can only be in it, and `factor` × value is ours."""

    factor: float
    typical: Range
    aliases: tuple[str, ...] = ()
    """Names that the parameter has only in this unit, such as h for H0."""


@dataclass(frozen=True)
class Parameter:
    """A cosmological parameter, under the name and in the unit of cobaya's `camb`."""

    name: str
    label: str
    """LaTeX, without dollar signs."""
    aliases: tuple[str, ...] = ()
    """Other codes' names, as `plain` spells them."""
    physical_range: Range = (-math.inf, math.inf)
    """Wider than any prior in use, so that a typical value outside it is a mistake of units."""
    standard: float | None = None
    """Its value where a model does not free it; None if flat ΛCDM samples or derives it."""
    default_range: Range | None = None
    """The limits of its flat prior, where a model frees it and the user gives none."""
    units: tuple[Unit, ...] = ()
    conversions: tuple[Conversion, ...] = ()
    """In order of preference."""


def plain(name: str) -> str:
    """A name without letter case, punctuation, LaTeX fonts or a unit in brackets; Greek is spelt out."""
    return name_and_unit(name)[0]


def name_and_unit(heading: str) -> tuple[str, str]:
    """Both as `plain` spells them: `r_d [Mpc/h]` is rd in mpch."""
    text = unicodedata.normalize("NFKC", heading).casefold()
    unit = _BRACKETED_UNIT.search(text)
    # Brackets with a number in them index an array, and are no unit.
    end = unit.start() if unit and unit.start() and re.search("[a-z]", unit[0]) else len(text)
    name, stated = (_FONT.sub("", part).translate(_GREEK) for part in (text[:end], text[end:]))
    return re.sub(r"[\W_]", "", name), re.sub(r"[\W_]", "", stated)
