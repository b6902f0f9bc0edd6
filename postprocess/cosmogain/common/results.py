"""What an estimator gives: a number with its errors, or the reason why there is none."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Measured:
    """A value with its total 1σ error, the systematic part of that, and what it assumes."""

    value: float
    error: float
    notes: tuple[str, ...] = ()
    systematic: float = 0.0
    """The part of `error`, in quadrature, that more samples would not remove."""

    def scaled(self, factor: float) -> "Measured":
        """The same in other units."""
        size = abs(factor)
        return Measured(self.value * factor, self.error * size, self.notes, self.systematic * size)

    def __add__(self, other: "Measured") -> "Measured":
        """The sum of two independent measurements."""
        errors = math.hypot(self.error, other.error), math.hypot(self.systematic, other.systematic)
        return Measured(self.value + other.value, errors[0], self.notes + other.notes, errors[1])

    def __sub__(self, other: "Measured") -> "Measured":
        return self + replace(other, value=-other.value)


class Aside(str):
    """A note that only tells how a number was found. Any other note is a caveat, and is always printed."""


class Withheld(Exception):
    """The input is valid, but cannot support a number. It is raised, or returned in the number's place."""

    @property
    def reason(self) -> str:
        """Why, as a sentence for the user."""
        return str(self)


class TooFewSamples(Withheld):
    """Withheld for want of samples: more of the same posterior may give the number."""


def attempt(estimator: Callable[[], T]) -> T | Withheld:
    """The estimator's result, or the `Withheld` that it raised."""
    try:
        return estimator()
    except Withheld as withheld:
        return withheld


def flat(name: str, outcome: Measured | Withheld, *, systematic: bool = True) -> dict[str, Any]:
    """The fields `name`, `name_err` and `name_sys_err` of a public result. All are None if it is withheld."""
    keys = (name, f"{name}_err", f"{name}_sys_err")[: 2 + systematic]
    if isinstance(outcome, Withheld):
        return dict.fromkeys(keys)
    return dict(zip(keys, (outcome.value, outcome.error, outcome.systematic), strict=False))


def with_error(value: float, error: float | None) -> str:
    """A value ± its error, both rounded to the second digit of the error."""
    if not error or not math.isfinite(error):
        return f"{value:.4g}"
    places = max(0, 1 - math.floor(math.log10(error)))
    if places > 7 and abs(value) < 1e-4:
        exponent = math.floor(math.log10(max(abs(value), error)))
        return f"({with_error(value / 10.0**exponent, error / 10.0**exponent)})e{exponent}"
    return f"{value:z.{min(places, 9)}f} ± {error:.{min(places, 9)}f}"


def brief(*names: str) -> Callable[[type[T]], type[T]]:
    """A class decorator for a short repr: these fields with their errors, and any `reason`."""

    def describe(result: Any) -> str:
        fields = [f"{n}={_short(getattr(result, n), getattr(result, f'{n}_err', None))}" for n in names]
        fields += [f"reason={reason!r}"] if (reason := getattr(result, "reason", None)) else []
        return f"{type(result).__name__}({', '.join(fields)})"

    def decorate(cls: Any) -> Any:
        cls.__repr__ = describe
        return cls

    return decorate


def _short(value: object, error: float | None) -> str:
    """A field for `brief`: a number to the second digit of its error, and only the start of a long tuple."""
    if isinstance(value, float):
        return with_error(value, error)
    if isinstance(value, tuple) and len(value) > 8:
        return f"({', '.join(map(repr, value[:8]))}, …)"
    return repr(value)


def as_div(content: str) -> str:
    """HTML for a notebook, in which MathJax does not read a name with $ in it as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'
