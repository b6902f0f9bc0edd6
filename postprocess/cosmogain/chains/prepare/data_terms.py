"""The part of each run's posterior that counts as its data in the suspiciousness and Q_DMAP."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks.consistency import private_cuts
from cosmogain.chains.priors.recorded import StoredPrior, ln_density
from cosmogain.common.arrays import Array
from cosmogain.common.options import option
from cosmogain.common.results import Aside, Withheld


def data_terms(chains: Sequence[Chain], notes: list[str]) -> list[Array | None]:
    """ln L at the rows of each run and the joint one. A prior of one data set alone counts as its data.

    Such a parameter then adds as much to JOINT as to its own run, and drops out of the statistics.
    """
    for chain in chains:
        known = all(name in chain.priors and chain.priors[name].is_proper for name in chain.sampled)
        if chain.log_likelihood is None and chain.log_posterior is not None and not known:
            raise Withheld(
                f"{chain.source} has the log-posterior only. If its prior is flat, say so with "
                f"{option('--box', '`box`')}."
            )
    separate = chains[:-1]
    users = Counter(name for chain in separate for name in chain.priors)
    shared = [name for name, count in users.items() if count > 1]
    shaped = {name for chain in chains for name, prior in chain.priors.items() if prior.dist != "uniform"}
    cuts = set().union(*(_own_cuts(chain, separate) for chain in separate))
    plain = [chain.log_likelihood for chain in chains]
    if cuts or shaped - set(shared):
        notes.append(
            Aside("Priors on the nuisance parameters of one data set count as part of its likelihood.")
        )
    elif all(values is not None for values in plain) or not (shaped or chains[0].prior_functions):
        return [
            chain.log_posterior if ln_l is None else ln_l for chain, ln_l in zip(chains, plain, strict=True)
        ]
    # The posterior also holds priors that have no column, so it is tried first.
    try:
        if len({chain.prior_normalised for chain in chains}) == 1:
            names = [*([name for name in shared if name in chain.priors] for chain in separate), shared]
            return [_without_shared_prior(*each, cuts) for each in zip(chains, names, strict=True)]
    except Withheld:
        pass
    return [_with_own_priors(chain, shaped - set(shared), cuts) for chain in chains]


def _own_cuts(chain: Chain, separate: Sequence[Chain]) -> set[str]:
    """The `prior:` functions of parameters that no other run has."""
    return set.intersection(*(private_cuts(chain, other) for other in separate if other is not chain))


def _without_shared_prior(chain: Chain, shared: Sequence[str], own_functions: set[str]) -> Array:
    """ln P less the priors on the `shared` parameters and all prior functions but `own_functions`."""
    if chain.log_posterior is None or not set(shared) <= chain.columns.keys() & chain.priors.keys():
        raise Withheld("The shared prior cannot be taken out.")
    total = chain.log_posterior - _functions(chain, chain.prior_functions.keys() - own_functions, shared)
    for name in shared:
        prior, values = chain.priors[name], chain.columns[name]
        if chain.prior_normalised:
            total -= ln_density(prior, values)
        elif prior.dist == "norm":
            total += ((values - prior.args["loc"]) / prior.args["scale"]) ** 2 / 2
    return total


def _with_own_priors(chain: Chain, own: set[str], own_functions: set[str]) -> Array:
    """ln L plus the priors on the `own` parameters and the prior functions `own_functions`."""
    names = own & chain.priors.keys()
    if chain.log_likelihood is None or not names <= chain.columns.keys():
        raise Withheld(f"In {chain.source}, the nuisance priors cannot be told from the shared one.")
    total = chain.log_likelihood + _functions(
        chain, own_functions, [n for n in chain.sampled if n in chain.priors]
    )
    return np.asarray(
        sum((ln_density(chain.priors[name], chain.columns[name]) for name in sorted(names)), total)
    )


def _functions(chain: Chain, chosen: Collection[str], names: Sequence[str]) -> Array | float:
    """The sum of some `prior:` functions of these parameters."""
    if not (functions := {name: text for name, text in chain.prior_functions.items() if name in chosen}):
        return 0.0
    stored = StoredPrior(
        replace(chain, prior_functions=functions), {name: chain.priors[name] for name in names}
    )
    # Rounding can put a row just outside a cut.
    return np.nan_to_num(stored.ln_functions(chain.samples(names).values), neginf=0)
