"""What is known about one parameter."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Range = tuple[float, float]

_GREEK = str.maketrans(
    {"ω": "omega", "σ": "sigma", "τ": "tau", "θ": "theta", "ν": "nu", "λ": "lambda", "χ": "chi"}
)
_FONT = re.compile(r"\\(?:math[a-z]+|text(?:rm)?|rm|cal)(?![a-z])")
_BRACKETED_UNIT = re.compile(r"\s*(?:\[[^\]]*\]|\((?:km|ev|mpc)[^)]*\))\$?$")


@dataclass(frozen=True)
class Conversion:
    """The parameter `name` as an expression in others, and in `np`."""

    name: str
    expression: str

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The parameters in the expression."""
        return tuple(dict.fromkeys(re.findall(r"(?<![\w.])(?!np\.)[A-Za-z]\w*", self.expression)))

    @property
    def text(self) -> str:
        """As a lambda for cobaya's `params` block."""
        return f"lambda {', '.join(self.needs)}: {self.expression}"

    @cached_property
    def formula(self) -> Callable[..., Any]:
        """The expression as a function. Each is a constant of this package, and none is a user's."""
        function: Callable[..., Any] = eval(self.text, {"np": np})
        return function

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self.formula(*(values[need] for need in self.needs))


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
    tolerance: float | None = None
    """The rounding or convention by which analyses of one model differ from `standard`."""
    models: tuple[str, ...] = ()
    """The built-in models that free it. A new name here makes a new model."""
    default_range: Range | None = None
    """The limits of its flat prior, where a model frees it and the user gives none."""
    units: tuple[Unit, ...] = ()
    conversions: tuple[str, ...] = ()
    """Expressions for it in other parameters, in order of preference."""
    theory_input: str | None = None
    """What theory codes take in its place."""
    family: str | None = None
    """That of the parameters which can stand in for each other, as σ8 can for A_s."""
    background: bool = True
    """False if a likelihood of distances alone is the same whatever its value."""
    early: bool = False
    """Whether the CMB gives it almost independently of the late expansion."""


def plain(name: str) -> str:
    """A name without letter case, punctuation, LaTeX fonts or a unit in brackets; Greek is spelt out."""
    return name_and_unit(name)[0]


def name_and_unit(heading: str) -> tuple[str, str]:
    """A heading's name and unit, as `plain` spells them: `r_d [Mpc/h]` is rd in mpch."""
    text = unicodedata.normalize("NFKC", heading).casefold()
    unit = _BRACKETED_UNIT.search(text)
    # Brackets with a number in them index an array, and are no unit.
    end = unit.start() if unit and unit.start() and re.search("[a-z]", unit[0]) else len(text)
    name, stated = (_FONT.sub("", part).translate(_GREEK) for part in (text[:end], text[end:]))
    return re.sub(r"[\W_]", "", name), re.sub(r"[\W_]", "", stated)
