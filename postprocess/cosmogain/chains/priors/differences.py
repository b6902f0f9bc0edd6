"""How the priors of two runs differ."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cosmogain.chains.chain import Chain


@dataclass(frozen=True)
class PriorDifference:
    """One parameter, or one of cobaya's prior functions, that two runs treat differently."""

    name: str
    kind: Literal["prior", "range", "fixed", "function"]
    first: Any
    second: Any
    """By `kind`: a `Prior`, limits, a value (None if it varies), or a function's text (None if absent)."""

    def describe(self, first: str = "the first", second: str = "the second") -> str:
        """A clause for a message, which calls the runs by these names."""
        one, other, name = self.first, self.second, self.name
        if one is None:
            one, other, first, second = other, one, second, first
        if self.kind == "function":
            where = f"is in {first} only" if other is None else f"differs between {first} and {second}"
            return f"the prior function {name} {where}"
        if other is None:
            return f"{name} varies in {second} and is {one:g} in {first}"
        verb, shown = {
            "prior": ("is", "{}"),
            "range": ("lies in", "[{0[0]:g}, {0[1]:g}]"),
            "fixed": ("is fixed at", "{:g}"),
        }[self.kind]
        return f"{name} {verb} {shown.format(one)} in {first} and {shown.format(other)} in {second}"

    __str__ = describe


def prior_differences(first: Chain, second: Chain) -> list[PriorDifference]:
    """How the two runs' priors differ, where both record them."""
    found = []
    for name, prior in first.priors.items():
        if not prior.matches(other := second.priors.get(name, prior)):
            found.append(PriorDifference(name, "prior", prior, other))
    for name, ends in first.bounds.items():
        limits, has_prior = second.bounds.get(name, ends), name in first.priors or name in second.priors
        if not (has_prior or np.allclose(ends, limits, rtol=1e-6, atol=0)):
            found.append(PriorDifference(name, "range", ends, limits))
    for name in filter(first.varies, (name for name in first.sampled if name in second.fixed)):
        found.append(PriorDifference(name, "fixed", None, second.fixed[name]))
    for name in filter(second.varies, (name for name in second.sampled if name in first.fixed)):
        found.append(PriorDifference(name, "fixed", first.fixed[name], None))
    for name, value in first.fixed.items():
        if not np.isclose(value, second.fixed.get(name, value), rtol=1e-3, atol=0):
            found.append(PriorDifference(name, "fixed", value, second.fixed[name]))
    recorded = first.settings and second.settings
    for name in {**first.prior_functions, **second.prior_functions} if recorded else ():
        one, two = ("".join(chain.prior_functions.get(name, "").split()) or None for chain in (first, second))
        if one != two:
            found.append(PriorDifference(name, "function", one, two))
    return found
