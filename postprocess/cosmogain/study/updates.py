"""A row of `updates`: what one probe adds to one prior, or what replacing one prior by another gains."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import logsumexp

from cosmogain.common.arrays import Array
from cosmogain.stats import Samples, gain, gaussian_gain, mock_surprise
from cosmogain.stats.normal import Normal
from cosmogain.study.draws import normalised
from cosmogain.study.sampled import Sampled, with_errors

_GAUSSIAN = ("gaussian_bits", "expected_bits", "surprise_bits", "sigma_bits", "n_sigma")
_NEARLY_GAUSSIAN = 0.1  # bits


def update(prior: Sampled, posterior: Sampled, seed: int) -> dict[str, Any]:
    """D = ⟨ln L⟩₂ − ln ⟨L⟩₁ exactly, and the Gaussian quantities from the moments of the same draws."""
    names = prior.evaluator.names
    old, new = prior.columns(names), posterior.columns(names)

    def estimate(old_log_weight: Array, new_log_weight: Array) -> Array:
        ln_z = logsumexp(new_log_weight) - logsumexp(old_log_weight)
        first, second = Samples(old, normalised(old_log_weight)), Samples(new, normalised(new_log_weight))
        normal = gaussian_gain(first.mean, first.cov, second.mean, second.cov)
        exact = (second.weights @ posterior.log_like - ln_z) / math.log(2)
        gaussian = normal.bits, normal.expected_bits, normal.surprise_bits, normal.sigma_bits, normal.n_sigma
        return np.array([exact, ln_z, *gaussian], dtype=float)

    (bits, ln_z, *_), errors = (array.tolist() for array in with_errors(estimate, prior, posterior))
    nuisance = [name for name in posterior.evaluator.names if name not in names]
    # With sampled nuisance parameters the formula counts what was learnt about them too.
    result = gain(
        prior.samples(names),
        posterior.samples(names),
        estimator="auto" if nuisance else "gaussian",
        seed=seed,
    )
    row = asdict(result) | {"ln_z": ln_z, "ln_z_err": errors[1]}
    row |= {
        f"{key}_err": None if math.isnan(err) else err for key, err in zip(_GAUSSIAN, errors[2:], strict=True)
    }
    notes = [*posterior.target.notes]
    if nuisance:
        notes += result.notes
        notes.append(
            f"`bits` is estimated from samples, with {', '.join(nuisance)} marginalised. "
            f"With them included the exact gain is {bits:.2f} ± {errors[0]:.2f} bits."
        )
    else:
        row |= {"bits": bits, "bits_err": errors[0], "estimator": "likelihood", "reason": None}
        gap = abs(result.gaussian_bits - bits)
        allowed = max(_NEARLY_GAUSSIAN, result.sigma_bits / 4, 2 * errors[2])
        row["gaussian_reliable"] = bool(gap < allowed and _negentropy(prior) < _NEARLY_GAUSSIAN)
    if (lost := 1 - prior.prior_fraction) > 0.01:
        notes.append(f"The theory rejects {lost:.0%} of the prior, and the rest is renormalised.")
    return (
        row
        | {"notes": notes, "mocks": None if nuisance else _mocks(posterior, bits, seed)}
        | sampling(posterior)
    )


def _negentropy(prior: Sampled) -> float:
    """How far the prior is from a Gaussian, in bits."""
    samples = prior.samples(prior.evaluator.names)
    log_density = prior.at_samples(prior.log_prior()) - math.log(prior.prior_fraction)
    excess = log_density - Normal(samples.mean, samples.cov).log_pdf(samples.values)
    return float(samples.weights @ excess) / math.log(2)


def _mocks(posterior: Sampled, bits: float, seed: int) -> dict[str, Any] | None:
    """The surprise without any Gaussian assumption, for a probe that has Gaussian errors."""
    draws = posterior.draws
    if not draws.evaluated.residuals.size:
        return None
    inside = np.isfinite(draws.log_prior_weight)
    return asdict(
        mock_surprise(draws.evaluated.residuals[inside], draws.log_prior_weight[inside], bits=bits, seed=seed)
    )


def sampling(run: Sampled) -> dict[str, Any]:
    """How a posterior was sampled, and its means and standard deviations."""
    samples = run.samples((*run.evaluator.names, *run.evaluator.derived))
    moments = zip(samples.names, samples.mean.tolist(), np.sqrt(np.diag(samples.cov)).tolist(), strict=True)
    return {
        "sampling": "reweighted" if all(stage.proposal is None for stage in run.draws.stages) else "adaptive",
        "evaluations": len(run.draws.points),
        "effective_samples": round(run.draws.effective_size()),
        "posterior": {name: {"mean": mean, "sd": sd} for name, mean, sd in moments},
    }


def replacement(old: Sampled, new: Sampled, seed: int) -> dict[str, Any]:
    names = [name for name in old.evaluator.names if name in new.evaluator.names]
    result = gain(_own_samples(old, names), _own_samples(new, names), scheme="replace", seed=seed)
    return asdict(result) | {"notes": [*old.target.notes, *new.target.notes, *result.notes]} | sampling(new)


def _own_samples(prior: Sampled, names: list[str]) -> Samples:
    """A chain's own rows where there is one, so that the errors are those of the chain."""
    stored = prior.target.stored
    if stored and isinstance(stored.known, Samples) and set(names) <= set(stored.names):
        return stored.known.select(names)
    return prior.samples(names)
