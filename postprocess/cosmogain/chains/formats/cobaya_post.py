"""The output of cobaya's `post`, beside the chain that it reweighted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.cobaya import post_options
from cosmogain.chains.formats.paths import numbered_files, on_disk
from cosmogain.chains.prepare.rows import keep_rows
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Aside
from cosmogain.stats.samples.roles import from_log_weights

# The files keep eight digits of each log-posterior.
_ROUNDING = 5e-3


def parent_root(chain: Chain) -> Path | None:
    """ROOT for ROOT.post.SUFFIX, if that run is still there."""
    if chain.model_file is None or ".post." not in chain.model_file.name or post_options(chain) is None:
        return None
    root = chain.model_file.with_name(chain.model_file.name.rpartition(".post.")[0])
    return root if numbered_files(str(root)) or on_disk(f"{root}.txt").is_file() else None


def without_parent(chain: Chain, candidates: Sequence[Chain] = ()) -> Chain:
    """A chain that may be the output of `post`, away from its run, unless that run is among the `candidates`.

    Raises `InputError` if its weights show the fault that `with_true_weights` mends.
    """
    options = post_options(chain)
    if options is None and not (chain.format.startswith("cobaya") and ".post." in Path(chain.source).name):
        return chain
    for candidate in candidates:
        chain = with_true_weights(candidate, chain) if post_options(candidate) is None else chain
    if chain.log_posterior is None:
        return chain
    added = ((options or {}).get("add") or {}).get("likelihood") or ()
    log_ratio = sum((v for name, v in chain.log_likelihoods.items() if name in added), np.zeros(len(chain)))
    by_weight, by_rows = _share_of_whole_counts(np.log(chain.weights) - log_ratio, chain.weights)
    if by_weight > 0.99:
        return chain
    if by_rows > 0.3 or _follow_other_rows(chain, chain.log_posterior - log_ratio):
        raise InputError(
            f"{chain.source}: its weights do not fit its rows, as happens when cobaya's post drops some. "
            "With its .input.yaml and the run that it reweighted beside it, they are worked out again."
        )
    note = "Its weights are wrong if post dropped rows, and the run that would tell is not beside it."
    return chain.noting(note)


def _share_of_whole_counts(log_counts: Array, weights: Array) -> tuple[float, float]:
    """By weight and by rows, how much of a Markov chain has whole multiples of the least common count."""
    values, numbers = np.unique(np.round(log_counts / _ROUNDING), return_counts=True)
    if numbers.max() < 0.01 * len(weights):
        return 0.0, 0.0
    near = np.abs(log_counts / _ROUNDING - values[numbers > numbers.max() / 4][0]) < 1
    counts = np.exp(np.clip(log_counts - np.median(log_counts[near]), -20, 20))
    whole = (np.abs(counts - counts.round()) < _ROUNDING * counts) & (counts < 0.4 / _ROUNDING)
    whole |= (counts >= 0.4 / _ROUNDING) & (whole.mean() > 0.9)
    return float(np.average(whole, weights=weights)), float(whole.mean())


def _follow_other_rows(chain: Chain, kept: Array) -> bool:
    """Whether the old log-posterior that the weights imply is unrelated to what the rows kept of it."""
    assert chain.log_posterior is not None
    # The weights of nested samples, whose rows are in order of likelihood, are no counts.
    if chain.kind == "nested" or np.mean(np.diff(kept) >= 0) > 0.9 or len(chain) < 1000:
        return False
    implied = chain.log_posterior - np.log(chain.weights)
    kept = kept if np.ptp(kept) > 0.1 else chain.log_posterior
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(np.diff(implied), np.diff(kept))[0, 1] < 0.1)


def with_true_weights(prior: Chain, posterior: Chain) -> Chain:
    """The output of `post`, with its weights worked out again from the chain that it reweighted.

    When `post` drops rows of zero probability, cobaya 3.6 pairs the rest with the wrong old rows.
    """
    options = post_options(posterior)
    if options is None or prior.sampled != posterior.sampled:
        return posterior
    if prior.log_posterior is None or posterior.log_posterior is None:
        return posterior
    new, old = (np.column_stack([chain.columns[n] for n in chain.sampled]) for chain in (posterior, prior))
    parents, found = find_rows(new, old)
    if found.mean() < 0.5:
        return posterior
    log_ratio = posterior.log_posterior[found] - prior.log_posterior[parents[found]]
    if options.get("thin", 1) != 1:
        # Thinning leaves small whole numbers, which the files do not keep, in place of the old weights.
        counts = np.log(posterior.weights[found]) - log_ratio
        counts = np.exp(np.minimum(counts - counts.min(), 20))
        if np.mean(np.abs(counts - counts.round()) > 0.01) > 0.01 or counts.max() > 1e6:
            raise InputError(
                f"{posterior.source}: cobaya's post misplaced its weights, as it does when it drops rows, "
                "and after thinning they cannot be worked out again. Run post without `thin`."
            )
        return posterior
    log_weights = np.log(prior.weights[parents[found]]) + log_ratio
    if np.ptp(log_weights - np.log(posterior.weights[found])) < 0.01:
        return posterior
    kept = keep_rows(replace(posterior, columns=dict(posterior.columns)), found)
    note = Aside(
        "cobaya's post misplaced its weights, as it can when it drops rows. They were worked out again."
    )
    return kept.noting(note, weights=from_log_weights(log_weights))


def widened_prior(chain: Chain, parent: Chain | None) -> str | None:
    """What `post` may have opened up that the run never sampled."""
    options = post_options(chain) or {}
    if removed := (options.get("remove") or {}).get("prior"):
        return f"the prior {removed if isinstance(removed, str) else ', '.join(removed)}"
    redefined = map(chain.find, (options.get("add") or {}).get("params") or ())
    for name in (name for name in redefined if name and name in chain.bounds):
        if parent is None or name not in parent.bounds:
            return f"the range of {name}"
        (low, high), (old_low, old_high) = chain.bounds[name], parent.bounds[name]
        values = parent.columns[name]
        below, above = values.min() - values.std() / 2, values.max() + values.std() / 2
        if max(low, below) < old_low or min(high, above) > old_high:
            return f"the range of {name}"
    return None


def find_rows(wanted: Array, among: Array) -> tuple[Array, Array]:
    """Where each row is in the other table, and whether it is there."""
    # Both files round to the same digits, so a random combination of the columns identifies a row.
    spread = np.ptp(among, axis=0)
    mix = np.random.default_rng(0).uniform(1, 2, len(spread)) / np.where(spread > 0, spread, 1)
    keys, others = ((table * mix).sum(axis=1) for table in (wanted, among))
    order = np.argsort(others)
    nearest = order[np.searchsorted(others[order], keys).clip(max=len(others) - 1)]
    return nearest, others[nearest] == keys
