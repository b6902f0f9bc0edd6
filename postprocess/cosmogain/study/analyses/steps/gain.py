"""The gain from one probe, which is exact unless it has nuisance parameters."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import Gain, gain
from cosmogain.stats.divergence.gain import checked_against_gaussian
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.study.analyses.steps.prior_error import log_ratio, variants_of, with_prior_error
from cosmogain.study.analyses.summary import Marginal, PosteriorSummary, marginals, summarise
from cosmogain.study.importance.posterior import TargetPosterior, ln_evidence, moments, with_errors
from cosmogain.study.schema import Study


@dataclass(frozen=True)
class UpdateGain:
    """The gain, the marginals before and the posterior after, and for a probe ln ⟨L⟩ over the prior."""

    gain: Gain
    before: dict[str, Marginal]
    after: PosteriorSummary
    ln_z: Measured | None = None


def probe_gain(prior: TargetPosterior, posterior: TargetPosterior, study: Study) -> UpdateGain:
    """D = ⟨ln L⟩₂ − ln ⟨L⟩₁ exactly, and the Gaussian quantities from the moments of the same draws."""

    def exact(old: Array, new: Array) -> Array:
        return np.asarray((normalised(new) @ posterior.log_like - logsumexp(new) + logsumexp(old)) / LN2)

    names = compared(prior, posterior, study)
    nuisance = nuisance_in(posterior, names)
    found = with_errors(exact, prior, posterior)
    estimator = "auto" if nuisance else "gaussian"
    samples, replicas = (prior.samples(names), posterior.samples(names)), moments(prior, posterior, names)
    result = gain(*samples, estimator=estimator, seed=study.seed, replicas=replicas)
    notes: list[str] = []
    # The formula counts what was learnt about nuisance parameters too.
    if nuisance:
        notes += result.notes
        notes.append(
            f"D is estimated from samples, with {', '.join(nuisance)} marginalised. "
            f"With them included the exact gain is {found.value:.2f} ± {found.error:.2f} bits."
        )
    else:
        result = with_exact_bits(result, found.value, found.error, "likelihood")
    if (lost := 1 - prior.prior_fraction) > 0.01:
        notes.append(f"The theory rejects {lost:.0%} of the prior, and the rest is renormalised.")
    ln_z = ln_evidence(prior, posterior)
    shifts, ln_z_sys_err = {}, 0.0
    for variant in variants_of(prior):
        old, new = (run.log_weight + log_ratio(variant, prior, run) for run in (prior, posterior))
        if np.isfinite(new).any():
            shifts[variant.what] = float(exact(old, new)) - found.value
            ln_z_sys_err = math.hypot(ln_z_sys_err, logsumexp(new) - logsumexp(old) - ln_z.value)
    result = with_prior_error(replace(result, notes=tuple(notes)), shifts)
    evidence = ln_z + Measured(0.0, ln_z_sys_err, systematic=ln_z_sys_err)
    return UpdateGain(result, marginals(prior), summarise(posterior), evidence)


def compared(old: TargetPosterior, new: TargetPosterior, study: Study) -> list[str]:
    """The parameters in which the gain is measured. Where one run samples θ and the other H0, it is H0."""
    first, second = old.evaluator, new.evaluator
    names = [name for name in first.names if name in second.names]
    either = {*first.names} ^ {*second.names}
    if {"H0", "theta_MC_100"} <= either and "H0" in (*first.derived, *second.derived):
        names.append("H0")
    return [name for name in names if name not in study.marginalise]


def with_exact_bits(result: Gain, bits: float, error: float, how: str) -> Gain:
    """The gain with this D, against which its Gaussian surprise is checked."""
    return checked_against_gaussian(
        replace(result, bits=bits, bits_err=error, bits_sys_err=0.0, estimator=how, reason=None)
    )


def nuisance_in(posterior: TargetPosterior, names: list[str]) -> list[str]:
    """The other parameters, if the likelihood depends on them. Else they leave D as it is."""
    evaluator, params = posterior.evaluator, posterior.at_samples(posterior.draws.params)
    stored = posterior.target.stored
    nuisance = []
    for column, name in enumerate(evaluator.names):
        if name not in names:
            if stored and name in stored.names:
                moved = params[[0, 0]]
                moved[1, column] = params[-1, column]
                if np.ptp(evaluator(moved).log_like) < 1e-6:
                    continue
            nuisance.append(name)
    return nuisance
