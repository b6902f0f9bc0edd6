"""The limits of flat priors, from a run's files or from its user."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cosmogain.chains.chain import OPEN, Bounds, Chain, Prior
from cosmogain.chains.checks.columns import with_checked_likelihood
from cosmogain.chains.prepare.matching import unexplained
from cosmogain.common.errors import InputError, listed

# A column is derived if a fit to the sampled ones leaves less than this fraction of its spread.
_DERIVED = 0.05


def with_box(chain: Chain, box: Mapping[str, Bounds]) -> Chain:
    """The chain with a prior for each sampled parameter that has limits, from its files or from `box`."""
    given = {}
    for name, (low, high) in box.items():
        chain.column(name)
        if (found := chain.find(name)) not in chain.sampled:
            raise InputError(f"{chain.source}: {name} was not sampled, so it has no prior box.")
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The box of {name} must rise between finite limits, not [{low:g}, {high:g}].")
        original, factor = chain.as_written(found)
        given[found] = (low * factor, high * factor) if name == original else (low, high)
        known = chain.bounds.get(found, OPEN)
        agrees = (np.isinf(known) | np.isclose(known, given[found])).all()
        if chain.priors.get(found, Prior()).dist != "uniform" or not agrees:
            raise InputError(f"{chain.source} records another prior for {name}. Leave it out of the box.")
    if given and chain.derived is None:
        boxed = [name for name in chain.columns if name in given or name in chain.bounds]
        others = [name for name in chain.columns if name not in boxed]
        varying = (name for name in others if np.ptp(chain.columns[name]))
        if free := [name for name in varying if unexplained(chain, chain.columns[name], boxed) > _DERIVED]:
            raise InputError(
                f"{chain.source}: the box has no range for {listed(free)}, which the other columns do not "
                "fix. Give one if it was sampled, or take the column out if it was derived."
            )
        chain = replace(chain, derived=frozenset(others))
    flat = {name: Prior("uniform", *chain.bounds[name]) for name in chain.sampled if name in chain.bounds}
    priors = flat | dict(chain.priors) | {name: Prior("uniform", *ends) for name, ends in given.items()}
    chain = replace(chain, priors=priors, bounds={**chain.bounds, **given})
    # Once the prior is known to be flat, it no longer excuses a likelihood that is too shallow.
    return with_checked_likelihood(chain) if given and chain.log_posterior is None else chain


def with_boxes(chains: list[Chain], box: Mapping[str, Bounds]) -> list[Chain]:
    """Each chain with those of the given ranges that it has parameters for."""
    for name in box:
        if not any(chain.find(name) for chain in chains):
            chains[0].column(name)
    return [with_box(chain, {name: box[name] for name in box if chain.find(name)}) for chain in chains]
