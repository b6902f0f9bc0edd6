"""Whether runs are what the concordance test takes them for: one prior; separate data, and then all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks import surveys
from cosmogain.chains.checks.surveys import BOOKKEEPING
from cosmogain.chains.priors.differences import prior_differences
from cosmogain.chains.priors.formula import Formula
from cosmogain.common.errors import listed
from cosmogain.common.options import switch
from cosmogain.common.results import Withheld
from cosmogain.parameters import PARAMETERS
from cosmogain.stats.thresholds import WEIGHT_OUTSIDE_SHARED_RANGE


def shared_data(separate: Sequence[Chain], labels: Sequence[str]) -> str | None:
    """Why two of the data sets are not independent."""
    for (one, a), (other, b) in combinations(zip(labels, separate, strict=False), 2):
        ours, theirs = likelihoods(a, b), likelihoods(b, a)
        if both := [name for name, identity in ours.items() if identity in theirs.values()]:
            return f"{one} and {other} both use {listed(both)}, but the tests need independent data."
        if both := sorted(surveys.shared(surveys.of_chain(a), surveys.of_chain(b))):
            return f"{one} and {other} both hold {listed(both)}, but the tests need independent data."
    return None


def redefined_likelihoods(a: Chain, b: Chain) -> list[str]:
    """Names that stand for one likelihood in one run, and for another in the other."""
    ours, theirs = likelihoods(a, b), likelihoods(b, a)
    return [name for name, identity in ours.items() if theirs.get(name, identity) != identity]


def joint_mismatch(chains: Sequence[Chain], labels: Sequence[str]) -> str | None:
    """Why the last run is not the others' data together."""
    if not all(chain.likelihoods for chain in chains):
        return None
    held = likelihoods(chains[-1], *chains)
    spare = Counter(held.values())
    for label, chain in zip(labels[:-1], chains, strict=False):
        for name, identity in likelihoods(chain, *chains).items():
            if not spare[identity]:
                how = "has other options for" if name in held else "lacks"
                return f"{labels[-1]} {how} {label}'s likelihood {name}."
            spare[identity] -= 1
    if extra := [name for name, identity in held.items() if spare[identity]]:
        return f"{labels[-1]} also uses {listed(extra)}, which neither {' nor '.join(labels[:-1])} does."
    return None


def prior_mismatches(chains: Sequence[Chain], labels: Sequence[str]) -> list[str]:
    """Each way in which the runs' priors or sampled parameters differ, as a clause for a message."""
    found = []
    for (one, first), (other, second) in combinations(zip(labels, chains, strict=True), 2):
        shared = _without_private_cuts(first, second), _without_private_cuts(second, first)
        found += [difference.describe(one, other) for difference in prior_differences(*shared)]
    if len(chains) > 2 and all(chain.derived is not None for chain in chains):
        found += _parameter_mismatches(chains, labels)
    return found


def only_unused_ranges_differ(chains: Sequence[Chain]) -> bool:
    """Whether the priors differ only in flat ranges, and only where no run has samples."""
    flat = {name for chain in chains for name, prior in chain.priors.items() if prior.dist == "uniform"}
    flat -= {name for chain in chains for name, prior in chain.priors.items() if prior.dist != "uniform"}
    for name in flat:
        ranges = np.array([(c.priors[name].low, c.priors[name].high) for c in chains if name in c.priors])
        for chain in chains:
            if name in chain.priors and name not in chain.columns and np.ptp(ranges, axis=0).any():
                return False
            values = chain.columns.get(name, np.full(len(chain), np.nan))
            outside = (values < ranges[:, 0].max()) | (values > ranges[:, 1].min())
            if chain.weights[outside].sum() > WEIGHT_OUTSIDE_SHARED_RANGE * chain.weights.sum():
                return False
    common = {name: chain.priors[name] for chain in chains for name in flat if name in chain.priors}
    levelled = [replace(c, priors={n: common.get(n, prior) for n, prior in c.priors.items()}) for c in chains]
    return not prior_mismatches(levelled, [chain.source for chain in levelled])


def private_cuts(chain: Chain, other: Chain) -> set[str]:
    """The `prior:` functions of parameters that the other run does not have."""
    private = {chain.as_written(n)[0] for n in chain.priors if n not in other.priors and n not in other.fixed}
    found = set()
    for name, text in chain.prior_functions.items():
        with suppress(Withheld):
            found |= {name} if private.issuperset(Formula(text).arguments) else set()
    return found


def _without_private_cuts(chain: Chain, other: Chain) -> Chain:
    """The chain without the prior functions of parameters that only it has."""
    private = private_cuts(chain, other)
    shared = {name: text for name, text in chain.prior_functions.items() if name not in private}
    return replace(chain, prior_functions=shared)


def _parameter_mismatches(chains: Sequence[Chain], labels: Sequence[str]) -> list[str]:
    """Where the last run does not sample just the parameters that the others do."""
    joint, whole = chains[-1], labels[-1]
    *separate, in_joint = ([*chain.sampled, *chain.missing] for chain in chains)
    found = [f"{name} is sampled in {whole} only" for name in in_joint if name not in set().union(*separate)]
    # A theory code gives a parameter that it is not told about a value of its own.
    harmless = {name for name, parameter in PARAMETERS.items() if not parameter.background}
    needed = [name for name in in_joint if name in joint.cosmological - harmless]
    for label, chain, own in zip(labels, chains, separate, strict=False):
        extra = [name for name in own if name not in (*in_joint, *joint.fixed)]
        lacking = [name for name in needed if chain.cosmological and name not in (*own, *chain.fixed)]
        found += [f"{name} is sampled in {label} and not in {whole}" for name in extra]
        found += [f"{name} is sampled in {whole} and not in {label}" for name in lacking]
    return found


def likelihoods(chain: Chain, *others: Chain) -> Mapping[str, str]:
    """What identifies each likelihood: its class and options if all runs record them, or else its name."""
    described = all(run.settings for run in (chain, *others))
    block = (chain.settings.get("likelihood") or {}) if described else {}
    identities = {}
    for name in chain.likelihoods:
        options = block.get(name) or {}
        kind = "lambda" if isinstance(options.get("external"), str) else options.get("class") or name
        chosen = [(str(k), repr(v)) for k, v in options.items() if k not in BOOKKEEPING and v is not None]
        identities[name] = f"{kind} {sorted(chosen)}"
    return identities


def unless_renamed(reason: str) -> str:
    """A reason that rests on the likelihoods' names, with the way round it."""
    return f"{reason} If only their names mislead, pass {switch('ignore_names')}."
