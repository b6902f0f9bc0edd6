"""The likelihood that turns one cobaya run into another, at the rows of both."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cosmogain.chains.chain import Chain, kept_lengths
from cosmogain.chains.checks.consistency import redefined_likelihoods
from cosmogain.chains.formats.cobaya_post import find_rows
from cosmogain.chains.formats.record import STUDY_FORMAT
from cosmogain.chains.prepare.matching import unexplained
from cosmogain.chains.priors.differences import prior_differences
from cosmogain.common.arrays import Array
from cosmogain.common.errors import listed
from cosmogain.common.options import switch
from cosmogain.common.results import Withheld
from cosmogain.models.build import input_file, partial_model
from cosmogain.models.evaluator import Evaluator
from cosmogain.stats import Samples, mean_error, thresholds
from cosmogain.stats.samples.density_slope import systematic_rows

MOST_EVALUATIONS = 5000
# Marginalising loses half the variance of ln L at fixed parameters: at this scatter, 0.002 bits.
_NEGLIGIBLE_SCATTER = 0.05
# A cut blurred by this share of its column's spread loses at most 0.01 bits.
_EXACT_FUNCTION = 0.004


@dataclass(frozen=True)
class UpdateLikelihood:
    """The two chains in all of their sampled parameters, and the update's ln L at their rows."""

    prior: Samples
    posterior: Samples
    log_likelihood: tuple[Array, Array]
    note: str
    error: float | None = None
    """That of D in nats, where the chains share their rows and so do not err independently."""
    cuts: tuple[str, ...] = ()
    """The columns whose narrower ranges are the whole update, if that is so."""
    nats: float | None = None
    """D, where the runs' evidences give it. ln L at the first chain's rows is then unknown, and left at 0."""


def added_likelihoods(prior: Chain, posterior: Chain) -> list[str]:
    """The likelihoods that only the second chain has."""
    return [name for name in posterior.likelihoods if name not in prior.likelihoods]


def beyond(params: tuple[str, ...], prior: Chain, posterior: Chain, update: UpdateLikelihood) -> list[str]:
    """The sampled parameters outside `params` on which the added likelihoods may depend.

    If there are none, p₂ / p₁ is a function of `params` alone, and their D is that of the whole space.
    """
    added = added_likelihoods(prior, posterior)
    others = [name for name in (*posterior.sampled, *posterior.missing) if name not in params]
    if update.cuts:
        free = (name for name in update.cuts if name not in params)
        is_known = all(unexplained(prior, prior.column(name), params) < _EXACT_FUNCTION for name in free)
        return [] if is_known else others
    at_old, at_new = update.log_likelihood
    if others and np.isfinite(at_old).all():
        spread = at_new[systematic_rows(posterior.weights, 2000)].std()
        if spread * unexplained(posterior, at_new, params) < _NEGLIGIBLE_SCATTER:
            return []
    if not all(name in posterior.inputs for name in added):
        return others
    used = posterior.cosmological.union(*(posterior.inputs[name] for name in added))
    # A parameter counts as unused only where the run says what does use it.
    elsewhere = frozenset().union(*posterior.inputs.values()) - used
    return [name for name in others if name not in elsewhere]


def find_update(prior: Chain, posterior: Chain, *, evaluate: bool) -> UpdateLikelihood:
    """The likelihood that turns `prior` into `posterior`, or else it raises Withheld.

    It comes from a cut, from reweighted rows, from a study's evidences, or with `evaluate` from the model.
    """
    added = added_likelihoods(prior, posterior)
    if not added and (cut := _from_cuts(prior, posterior)):
        return cut
    if not added or not all(name in posterior.log_likelihoods for name in added):
        raise Withheld("the second chain has no χ² column for a likelihood that the first lacks")
    if lost := [name for name in prior.likelihoods if name not in posterior.likelihoods]:
        raise Withheld(f"the second chain lacks {listed(lost)}, so it is no update of the first")
    if changed := redefined_likelihoods(prior, posterior):
        raise Withheld(f"the two chains give {listed(changed)} different options")
    if differences := prior_differences(prior, posterior):
        raise Withheld(f"the priors differ: {differences[0]}")
    if absent := [name for name in posterior.sampled if prior.find(name) is None] + list(posterior.missing):
        raise Withheld(f"the chains do not both have the sampled parameters {listed(absent)}")
    old, new = prior.samples(posterior.sampled), posterior.samples()
    at_new = np.sum([posterior.log_likelihoods[name] for name in added], axis=0)
    if len(old) != len(prior) or len(new) != len(posterior):
        raise Withheld("some rows hold values that are not finite")
    if (shared := _from_shared_rows(old, new, at_new)) is not None:
        old, at_old = shared
        note = f"The second chain is the first, reweighted by {listed(added)}."
        return UpdateLikelihood(old, new, (at_old, at_new), note, _reweighting_error(old, at_old))
    if not evaluate and prior.format == posterior.format == STUDY_FORMAT:
        assert prior.ln_z is not None and posterior.ln_z is not None
        nats = float(new.weights @ at_new) - posterior.ln_z + prior.ln_z
        error = math.hypot(mean_error(new, at_new), prior.ln_z_err or 0, posterior.ln_z_err or 0)
        note = f"D is ⟨ln L⟩ of {listed(added)}, less the change in the ln Z that the study recorded."
        return UpdateLikelihood(old, new, (np.zeros(len(old)), at_new), note, error, nats=nats)
    if not evaluate:
        raise Withheld(
            f"{listed(added)} is not known at the first chain's rows. Reweight that chain with cobaya's "
            f"post and no thinning, or pass {switch('evaluate')} to run the second chain's model"
        )
    old = _thinned(old)
    at_old = _evaluate(posterior, added, old, new, at_new)
    return UpdateLikelihood(
        old, new, (at_old, at_new), f"{listed(added)} was evaluated at {len(old)} rows of the first chain."
    )


def _from_cuts(prior: Chain, posterior: Chain) -> UpdateLikelihood | None:
    """The update, if the second chain is the first cut to its own ranges. L is then 1 inside them."""
    if any(prior.find(name) is None for name in posterior.sampled) or posterior.missing:
        return None
    inside = {
        name: (prior.column(name) >= low) & (prior.column(name) <= high)
        for name, (low, high) in posterior.bounds.items()
        if prior.find(name) is not None
    }
    cuts = tuple(name for name, rows in inside.items() if not rows.all())
    if not cuts or len(old := prior.samples(posterior.sampled)) != len(prior):
        return None
    new, kept = posterior.samples(), np.all([inside[name] for name in cuts], axis=0)
    nearest, found = find_rows(old.values, new.values)
    # Rounding can put a few rows on the wrong side.
    if old.weights @ (found != kept) > 0.001 or not found.any():
        return None
    if np.ptp(np.log(new.weights[nearest[found]] / old.weights[found])) > 0.01:
        return None
    at_old, note = np.where(kept, 0, -np.inf), f"The second chain is the first, cut in {listed(cuts)}."
    error = _reweighting_error(old, at_old)
    return UpdateLikelihood(old, new, (at_old, np.zeros(len(new))), note, error, cuts)


def _from_shared_rows(old: Samples, new: Samples, at_new: Array) -> tuple[Samples, Array] | None:
    """If the second chain is the first reweighted, the first's rows that were used, and ln L there."""
    nearest, found = find_rows(old.values, new.values)
    if found.sum() < len(new) / 2:
        return None
    # Unless `post` thinned, each weight is the old one times L, and a row that it dropped had L = 0.
    log_l = np.where(found, at_new[nearest], -np.inf)
    if np.ptp(np.log(new.weights[nearest[found]] / old.weights[found]) - log_l[found]) > 0.01:
        return None
    # It may have skipped the start of each file, and the run may have gone on since.
    keep = np.concatenate(
        [
            np.maximum.accumulate(part) & np.maximum.accumulate(part[::-1])[::-1]
            for part in np.split(found, np.cumsum(old.lengths or [len(old)])[:-1])
        ]
    )
    if old.lengths is None:
        keep[:] = True
    lengths = old.lengths and kept_lengths(old.lengths, keep)
    return replace(old, values=old.values[keep], weights=old.weights[keep], lengths=lengths), log_l[keep]


def _reweighting_error(old: Samples, log_l: Array) -> float:
    """The error of D = ⟨r ln r⟩₁, where r = L / ⟨L⟩₁, by the delta method."""
    ratio = np.exp(log_l - log_l.max())
    ratio /= old.weights @ ratio
    terms = ratio * np.log(ratio.clip(1e-300))
    return mean_error(old, terms - (old.weights @ terms + 1) * ratio)


def _thinned(samples: Samples) -> Samples:
    """At most `MOST_EVALUATIONS` rows, at even steps of weight."""
    if len(samples) <= MOST_EVALUATIONS:
        return samples
    rows, counts = np.unique(systematic_rows(samples.weights, MOST_EVALUATIONS), return_counts=True)
    lengths = samples.lengths and kept_lengths(samples.lengths, np.isin(np.arange(len(samples)), rows))
    return replace(samples, values=samples.values[rows], weights=counts, lengths=lengths)


def _evaluate(posterior: Chain, added: list[str], old: Samples, new: Samples, at_new: Array) -> Array:
    """The added ln L at the rows of `old`, from the run's model, once that reproduces the chain's own."""
    from tqdm import tqdm

    if posterior.model_file is None:
        raise Withheld(f"{posterior.source} has no updated.yaml of cobaya to evaluate")
    names, factors = zip(*(posterior.renamed.get(name, (name, 1.0)) for name in old.names), strict=True)
    with input_file(posterior.model_file) as info:
        for name in added:
            if info["likelihood"][name].get("external") is True:
                raise Withheld(f"{name} was a Python object, which its YAML file does not hold")
        evaluator = Evaluator(partial_model(info, added))
        order = [names.index(name) for name in evaluator.names]
        rows, others = ((samples.values / factors)[:, order] for samples in (old, new))
        checked = np.linspace(0, len(new) - 1, 5).astype(int)
        offset = np.abs([evaluator.log_like(others[row]) - at_new[row] for row in checked]).max()
        if not offset < thresholds.MOST_LN_L_OFFSET:
            raise Withheld(f"the model no longer gives the chain's ln L, but is off by {offset:.2g}")
        return np.array([evaluator.log_like(r) for r in tqdm(rows, "Evaluating", disable=None, leave=False)])
