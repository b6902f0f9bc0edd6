"""How well one chain samples the parameters that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosmogain import stats
from cosmogain.chains.chain import Chain
from cosmogain.common.errors import InputError
from cosmogain.common.options import option, switch
from cosmogain.common.results import Withheld
from cosmogain.stats.thresholds import R_MINUS_ONE_LIMIT

_R_MINUS_ONE_WARNING = 0.1
_FEW_SAMPLES = 200


@dataclass(frozen=True)
class Summary:
    """What was read from one chain, and how well it samples the compared parameters."""

    source: str
    format: str
    rows: int
    burn_in: tuple[int, ...] | None
    """The rows cut from each file or walker; None where the rows are no Markov chain."""
    effective_size: float
    r_minus_one: float | None
    likelihoods: tuple[str, ...]
    mean: dict[str, float]
    std: dict[str, float]
    renamed: dict[str, str]
    """For each compared parameter that the file names or scales differently, what it was made from."""
    not_compared: tuple[str, ...]
    notes: tuple[str, ...]


def summarise(chain: Chain, samples: stats.Samples) -> Summary:
    """The size, convergence and moments of a chain's `samples`, with notes on what is doubtful."""
    if chain.objection:
        raise InputError(f"{chain.source}: {chain.objection}")
    size, r_minus_one = stats.effective_size(samples), stats.r_minus_one(samples)
    notes = list(chain.notes)
    if r_minus_one is not None and r_minus_one > _R_MINUS_ONE_WARNING:
        notes.append(f"R − 1 = {r_minus_one:.2g}, so the run has not converged.")
    if size < _FEW_SAMPLES:
        notes.append(f"It holds only about {size:.0f} independent samples, so the errors are rough too.")
    renamed = {}
    for name in samples.names:
        if (found := chain.find(name) or name) not in chain.columns:
            renamed[name] = "other columns"
        elif found in chain.renamed:
            original, factor = chain.renamed[found]
            renamed[name] = original if factor == 1 else f"{factor:g} × {original}"
    compared = {chain.find(name) for name in samples.names}
    return Summary(
        source=chain.source,
        format=chain.format,
        rows=len(samples),
        burn_in=chain.burn_in if chain.kind == "mcmc" else None,
        effective_size=size,
        r_minus_one=r_minus_one,
        likelihoods=chain.likelihoods,
        mean=dict(zip(samples.names, samples.mean.tolist(), strict=True)),
        std=dict(zip(samples.names, np.sqrt(np.diag(samples.cov)).tolist(), strict=True)),
        renamed=renamed,
        not_compared=tuple(name for name in (*chain.sampled, *chain.missing) if name not in compared),
        notes=tuple(notes),
    )


def unconverged(summaries: Sequence[Summary]) -> Withheld | None:
    """Why no number is given, if a run's Gelman–Rubin R − 1 is above the limit."""
    for summary in summaries:
        if summary.r_minus_one is not None and summary.r_minus_one > R_MINUS_ONE_LIMIT:
            return Withheld(
                f"{summary.source} has not converged: R − 1 = {summary.r_minus_one:.2g}, above "
                f"{R_MINUS_ONE_LIMIT}. Run it for longer, set {option('--burn-in', '`burn_in` in load')}, "
                f"or pass {switch('allow_unconverged')}."
            )
    return None
