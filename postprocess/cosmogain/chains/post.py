"""The output of cobaya's `post`, beside the chain that it reweighted."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain, kept_lengths
from cosmogain.chains.cobaya_files import post_options
from cosmogain.chains.rows import from_log_weights, take
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError


def parent_root(chain: Chain) -> Path | None:
    """ROOT for ROOT.post.SUFFIX, if that run is still there."""
    if chain.model_file is None or ".post." not in chain.model_file.name:
        return None
    root = chain.model_file.with_name(chain.model_file.name.rpartition(".post.")[0])
    return root if any(Path(f"{root}{end}").is_file() for end in (".1.txt", ".txt")) else None


def with_true_weights(prior: Chain, posterior: Chain) -> Chain:
    """The output of `post`, with its weights worked out again from the chain that it reweighted.

    When `post` drops rows of zero probability, cobaya 3.6 pairs the rest with the wrong old rows.
    """
    options = post_options(posterior)
    if options is None:
        return posterior
    if prior.log_posterior is None or posterior.log_posterior is None or prior.sampled != posterior.sampled:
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
    kept = take(
        replace(posterior, columns=dict(posterior.columns)), found, kept_lengths(posterior.lengths, found)
    )
    note = "cobaya's post misplaced its weights, as it can when it drops rows. They were worked out again."
    return replace(kept, weights=from_log_weights(log_weights), notes=(*kept.notes, note))


def widened_prior(chain: Chain, parent: Chain | None) -> str | None:
    """What `post` may have opened up that the run never sampled."""
    options = post_options(chain) or {}
    if removed := (options.get("remove") or {}).get("prior"):
        return f"the prior {removed if isinstance(removed, str) else ', '.join(removed)}"
    redefined = map(chain.find, (options.get("add") or {}).get("params") or ())
    for name in (name for name in redefined if name and name in chain.bounds):
        if parent is None or name not in parent.bounds:
            return f"the range of {name}"
        (low, high), (old_low, old_high), values = (
            chain.bounds[name],
            parent.bounds[name],
            parent.columns[name],
        )
        near = values.std() / 2
        if (low < old_low and values.min() < old_low + near) or (
            high > old_high and values.max() > old_high - near
        ):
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
