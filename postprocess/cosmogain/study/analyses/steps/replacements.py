"""The gain from one prior to another, with no probe."""

from dataclasses import replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import Samples, gain
from cosmogain.stats.density.distribution import Distribution
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.study.analyses.steps import prior_error
from cosmogain.study.analyses.steps.gain import UpdateGain, compared, with_exact_bits
from cosmogain.study.analyses.summary import marginals, summarise
from cosmogain.study.importance.posterior import TargetPosterior, moments, with_errors
from cosmogain.study.schema import Study


def replacement(old: TargetPosterior, new: TargetPosterior, study: Study) -> UpdateGain:
    """The new prior's data are independent of the old one's."""
    return _between(old, new, study, "replace", compared(old, new, study))


def extension(old: TargetPosterior, new: TargetPosterior, study: Study) -> UpdateGain:
    """The new prior's data include the old one's."""
    return _between(old, new, study, "add", compared(old, new, study))


def combination_replaced(
    base: TargetPosterior, other: TargetPosterior, old: TargetPosterior, new: TargetPosterior, study: Study
) -> UpdateGain:
    """`replacement` in the parameters that the priors `base` and `other` under two combinations share."""
    return _between(old, new, study, "replace", compared(base, other, study))


def combination_extended(
    base: TargetPosterior, other: TargetPosterior, old: TargetPosterior, new: TargetPosterior, study: Study
) -> UpdateGain:
    """The same for an `extension`."""
    return _between(old, new, study, "add", compared(base, other, study))


def _between(
    old: TargetPosterior, new: TargetPosterior, study: Study, scheme: str, names: list[str]
) -> UpdateGain:
    """D = ⟨ln p₂ − ln p₁⟩₂ where both densities are known, and else an estimate from the samples."""
    log_ratio = _log_ratio(old, new, names)
    estimator = "auto" if log_ratio is None else "gaussian"
    samples = _own_samples(old, names), _own_samples(new, names)
    replicas = None if log_ratio is None else moments(old, new, names)
    result = gain(*samples, scheme=scheme, estimator=estimator, seed=study.seed, replicas=replicas)
    if log_ratio is not None:
        bits = with_errors(lambda _, weights: normalised(weights) @ log_ratio / LN2, old, new)
        result = with_exact_bits(result, bits, "densities")
    first, second = old.evaluator.fixed, new.evaluator.fixed
    old_name, new_name = (run.target.prior or "the box" for run in (old, new))
    notes = result.notes + tuple(
        f"{old_name} has {name} = {first[name]:g} and {new_name} has {second[name]:g}. "
        "What that does to the other parameters counts as gain."
        for name in sorted(first.keys() & second.keys())
        if first[name] != second[name]
    )
    result = prior_error.with_prior_error(replace(result, notes=notes), _shifts(old, new, log_ratio))
    return UpdateGain(result, marginals(old), summarise(new))


def _shifts(old: TargetPosterior, new: TargetPosterior, log_ratio: Array | None) -> dict[str, float]:
    """The change of D with each variant of either prior. Other bounds are applied to both.

    Without `log_ratio`, only a change of the old prior within its bounds can be followed.
    """

    def bits(before: Array | float, after: Array | float) -> float:
        weights = normalised(new.log_weight + after)
        with np.errstate(invalid="ignore"):
            terms = (0.0 if log_ratio is None else log_ratio) + after - before + np.zeros_like(weights)
        return float(weights[weights > 0] @ terms[weights > 0]) / LN2

    shifts = {}
    for run in (run for run in (old, new) if not run.target.probes):
        for variant in prior_error.variants_of(run):
            changed = (old, new) if variant.bounds else (run,)
            if log_ratio is not None or changed == (old,):
                ratios = (prior_error.log_ratio(variant, p, new) if p in changed else 0.0 for p in (old, new))
                shifts[f"{variant.what} for {run.target.prior}"] = bits(*ratios) - bits(0.0, 0.0)
    return shifts


def _log_ratio(old: TargetPosterior, new: TargetPosterior, names: list[str]) -> Array | None:
    """ln(p₂ / p₁) at the draws of the new prior, if both marginals are known in closed form."""
    first, second = _marginal(old, names), _marginal(new, names)
    if first is None or second is None:
        return None
    inside, log_ratio = np.isfinite(new.log_weight), np.zeros_like(new.log_weight)
    points = new.columns(names)[inside]
    log_ratio[inside] = second.log_pdf(points) - first.log_pdf(points)
    return log_ratio if np.isfinite(log_ratio).all() else None


def _marginal(prior: TargetPosterior, names: list[str]) -> Distribution | None:
    """The prior's density in these parameters, if it has a closed form that no cut spoils."""
    stored = prior.target.stored
    if (
        not stored
        or prior.target.probes
        or not set(names) <= set(stored.names)
        or prior.prior_fraction < 0.999
    ):
        return None
    known = stored.known
    return None if isinstance(known, Samples) else known.marginal([*map(stored.names.index, names)])


def _own_samples(prior: TargetPosterior, names: list[str]) -> Samples:
    """A chain's own rows where there is one, so that the errors are those of the chain."""
    stored = prior.target.stored
    if (
        stored
        and not prior.target.probes
        and isinstance(stored.known, Samples)
        and set(names) <= set(stored.names)
    ):
        return stored.known.select(names)
    return prior.samples(names)
