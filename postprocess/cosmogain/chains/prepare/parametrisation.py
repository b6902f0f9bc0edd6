"""The parametrisation in which two runs are compared, where they were not sampled in the same one.

The parameter shift ranks points by their density, which a change of variables tilts. Only where a wide run's
prior is flat is that the rank of its likelihood, and only there can a parameter that it ignores be left out.
"""

from collections.abc import Sequence

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.prepare.matching import independent, is_dependent
from cosmogain.common.results import Aside
from cosmogain.parameters import FREED
from cosmogain.stats.tension.shared_prior import SharedPrior

Names = tuple[str, ...]

# Runs without the CMB are usually flat in one of these, which a table need not say.
_USUAL = ("omegam", "H0", "omegab"), ("omegam", "H0", "ombh2")
# Two parametrisations are alike over a run if a linear map leaves less than this share of each one's spread.
_LINEAR = 0.05


def with_omegam(chains: Sequence[Chain]) -> list[Chain]:
    """The chains, with the others' neutrino mass or the standard one where only that is lacking for Ω_m."""
    masses = {chain.fixed["mnu"] for chain in chains if "mnu" in chain.fixed} or {FREED["mnu"]}
    if len(masses) > 1 or any("mnu" in chain for chain in chains):
        return [*chains]
    fixed = {"mnu": min(masses)}
    note = Aside(f"It records no neutrino mass, so any omegam of it is for {fixed['mnu']:g} eV.")
    return [
        chain.noting(note, fixed={**chain.fixed, **fixed})
        if "omegam" not in chain and all(name in chain for name in ("H0", "ombh2", "omch2"))
        else chain
        for chain in chains
    ]


def flattest(names: Names, a: Chain, b: Chain) -> Names:
    """The equivalent of `names` of which fewest can show a tension; among equals, the wider run's own."""
    runs = sorted((a, b), key=lambda run: -np.linalg.slogdet(run.samples(names).cov)[1])
    own = [_in_terms_of(run.sampled, names, runs) for run in runs]
    unknown = any(run.derived is None or not run.priors for run in runs)
    usual = [_in_terms_of(each, names, runs) for each in _USUAL if unknown]
    first = own[0] if _is_curved(runs[0], names, own[0]) else names
    if len(options := dict.fromkeys([first, *own, *usual])) == 1:
        return first
    return min(options, key=lambda each: _constrained(each, a, b))


def rivals(names: Names, a: Chain, b: Chain) -> list[Names]:
    """Each run's own equivalent of `names`, if that differs over the run and is no more diluted."""
    own = ((run, _in_terms_of(run.sampled, names, (a, b))) for run in (a, b))
    curved = dict.fromkeys(each for run, each in own if _is_curved(run, names, each))
    return [each for each in curved if _constrained(each, a, b) <= _constrained(names, a, b)]


def _in_terms_of(wanted: Sequence[str], names: Names, runs: Sequence[Chain]) -> Names:
    """Parameters that are one to one with `names`, and are those `wanted` as far as both runs have them."""
    if set(names) <= set(wanted[: len(names)]) or not (new := [name for name in wanted if name not in names]):
        return names
    shared = (name for name in new if all(run.varies(name) for run in runs))
    if not (usable := [name for name in shared if all(is_dependent(run, name, names) for run in runs)]):
        return names
    found = independent([*dict.fromkeys([*(n for n in wanted if n in (*usable, *names)), *names])], runs)
    return tuple(found) if len(found) == len(names) and set(found) != set(names) else names


def _is_curved(run: Chain, names: Names, others: Names) -> bool:
    """Whether neither set of parameters is linear in the other over the run."""
    if others == names:
        return False
    cov, size = run.samples([*names, *(n for n in others if n not in names)]).cov, len(names)
    scale, order = np.sqrt(np.diag(cov)), [*dict.fromkeys([*names, *others])]
    correlation = cov / np.outer(scale, scale)

    def left(given: Sequence[int]) -> float:
        slopes = np.linalg.solve(correlation[np.ix_(given, given)], correlation[[*given]])
        return float(np.max(1 - np.sum(slopes * correlation[[*given]], axis=0)))

    return min(left(range(size)), left([*map(order.index, others)])) > _LINEAR**2


def _constrained(names: Names, a: Chain, b: Chain) -> int:
    """How many of these parameters can show a tension."""
    one, two = a.samples(names), b.samples(names)
    return len(SharedPrior.of(one, None).constrained(one, two))
