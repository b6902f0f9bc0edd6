"""Whether two runs differ in their model alone: one set of data, and one prior on all that they share."""

import re
from collections.abc import Collection
from dataclasses import replace

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks import consistency
from cosmogain.chains.priors.differences import prior_differences
from cosmogain.common.errors import listed

LABELS = "SIMPLE", "EXTENDED"


def sampled(chain: Chain) -> list[str]:
    """The parameters that a run varied, with or without a column."""
    return [*filter(chain.varies, chain.sampled), *chain.missing]


def different_data(simple: Chain, extended: Chain) -> str | None:
    """Why the two runs are not of the same data."""
    if not (simple.likelihoods and extended.likelihoods):
        return None
    held = consistency.likelihoods(simple, extended), consistency.likelihoods(extended, simple)
    for label, ours, theirs in zip(LABELS, held, reversed(held), strict=True):
        if own := [name for name, identity in ours.items() if identity not in theirs.values()]:
            if own[0] in theirs:
                return f"The data differ: the runs have other options for the likelihood {own[0]}."
            return f"The data differ: only {label} uses {listed(own)}."
    if (first := simple.surveys) and (second := extended.surveys) and first != second:
        return f"The data differ: only one run holds {listed(sorted(first ^ second))}."
    return None


def different_priors(simple: Chain, extended: Chain) -> tuple[str, bool] | None:
    """How the shared priors differ, and whether that is only in flat ranges that neither run reaches."""
    own = {*sampled(simple)} ^ {*sampled(extended)}
    chains = [_without(chain, own) for chain in (simple, extended)]
    # A function of a model's own parameters is part of that model, whatever the other has under its name.
    shared = {
        name
        for name in {**simple.prior_functions, **extended.prior_functions}
        if not any(_mentions(chain, name, own) for chain in (simple, extended))
    }
    chains = [
        replace(c, prior_functions={n: f for n, f in c.prior_functions.items() if n in shared})
        for c in chains
    ]
    if not (found := [difference.describe(*LABELS) for difference in prior_differences(*chains)]):
        return None
    more = f"; and {len(found) - 3} more" if found[3:] else ""
    return f"The priors differ: {'; '.join(found[:3])}{more}.", consistency.only_unused_ranges_differ(chains)


def _without(chain: Chain, own: Collection[str]) -> Chain:
    """The chain without the fixed values of these parameters. A free mass has its own number of species."""
    dropped = {*own, *["num_massive_neutrinos"] * ("mnu" in own)}
    return replace(chain, fixed={name: value for name, value in chain.fixed.items() if name not in dropped})


def _mentions(chain: Chain, function: str, names: Collection[str]) -> bool:
    """Whether one of its `prior:` functions speaks of any of these parameters."""
    words = re.findall(r"\w+", chain.prior_functions.get(function, ""))
    return any(chain.as_written(name)[0] in words for name in names)
