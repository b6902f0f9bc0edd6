"""A row of `updates`: what one probe adds to one prior."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import logsumexp

from cosmogain.common.arrays import Array
from cosmogain.stats import Samples, gain, gaussian_gain
from cosmogain.stats.gaussian import LN2
from cosmogain.stats.normal import Normal
from cosmogain.study.draws import normalised
from cosmogain.study.sampled import Sampled, ln_evidence, with_errors
from cosmogain.study.spec import Study

_NEARLY_GAUSSIAN = 0.1  # bits
_GAUSSIAN = ("gaussian_bits", "expected_bits", "surprise_bits", "sigma_bits", "n_sigma")


def update(prior: Sampled, posterior: Sampled, study: Study) -> dict[str, Any]:
    """D = ⟨ln L⟩₂ − ln ⟨L⟩₁ exactly, and the Gaussian quantities from the moments of the same draws."""

    def exact(old: Array, new: Array) -> Array:
        return np.asarray((normalised(new) @ posterior.log_like - logsumexp(new) + logsumexp(old)) / LN2)

    names = compared(prior, posterior, study)
    nuisance = nuisance_in(posterior, names)
    bits, error = map(float, with_errors(exact, prior, posterior))
    estimator = "auto" if nuisance else "gaussian"
    result = gain(prior.samples(names), posterior.samples(names), estimator=estimator, seed=study.seed)
    row = asdict(result) | gaussian_errors(prior, posterior, names, "add")
    row["ln_z"], row["ln_z_err"] = ln_evidence(prior, posterior)
    notes: list[str] = []
    # The formula counts what was learnt about nuisance parameters too.
    if nuisance:
        notes += result.notes
        notes.append(
            f"D is estimated from samples, with {', '.join(nuisance)} marginalised. "
            f"With them included the exact gain is {bits:.2f} ± {error:.2f} bits."
        )
    else:
        row = with_exact_bits(row, bits, error, "likelihood", prior)
    # Noise in the directions that the probe leaves alone would pass for information.
    if row["p_value"] is not None and (noise := row["expected_bits_err"] or 0) > result.sigma_bits / 5:
        row |= {"p_value": None, "n_sigma": None, "n_sigma_err": None}
        notes.append(
            f"The Gaussian ⟨D⟩ and S have a Monte Carlo error of {noise:.2g} bits, which also inflates σ(D), "
            "so there is no Gaussian p-value. Raise `effective_samples`."
        )
    if (lost := 1 - prior.prior_fraction) > 0.01:
        notes.append(f"The theory rejects {lost:.0%} of the prior, and the rest is renormalised.")
    return row | {"notes": notes, "before": prior.marginals()} | posterior.summary()


def compared(old: Sampled, new: Sampled, study: Study) -> list[str]:
    """The parameters in which the gain is measured."""
    return [n for n in old.evaluator.names if n in new.evaluator.names and n not in study.marginalise]


def gaussian_errors(old: Sampled, new: Sampled, names: list[str], scheme: str) -> dict[str, float | None]:
    """Those of the Gaussian columns. Sobol draws give smaller ones than `gain` can tell from the rows."""
    columns = old.columns(names), new.columns(names)

    def estimate(*log_weights: Array) -> Array:
        first, second = (Samples(c, normalised(w)) for c, w in zip(columns, log_weights, strict=True))
        normal = gaussian_gain(first.mean, first.cov, second.mean, second.cov, scheme=scheme)
        numbers = normal.bits, normal.expected_bits, normal.surprise_bits, normal.sigma_bits, normal.n_sigma
        return np.array(numbers, dtype=float)

    errors = with_errors(estimate, old, new)[1].tolist()
    return {f"{key}_err": None if math.isnan(e) else e for key, e in zip(_GAUSSIAN, errors, strict=True)}


def with_exact_bits(
    row: dict[str, Any], bits: float, error: float, how: str, prior: Sampled
) -> dict[str, Any]:
    """The row with its D, and whether that bears out its Gaussian columns."""
    allowed = max(_NEARLY_GAUSSIAN, row["sigma_bits"] / 4, 2 * (row["gaussian_bits_err"] or 0))
    reliable = abs(row["gaussian_bits"] - bits) < allowed and _negentropy(prior) < _NEARLY_GAUSSIAN
    exact = {"bits": bits, "bits_err": error, "bits_sys_err": 0.0, "estimator": how, "reason": None}
    return row | exact | {"gaussian_reliable": bool(reliable)}


def nuisance_in(posterior: Sampled, names: list[str]) -> list[str]:
    """The other parameters, if the likelihood depends on them. Else they leave D as it is (Appendix B)."""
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


def _negentropy(prior: Sampled) -> float:
    """How far the prior is from a Gaussian, in bits."""
    samples = prior.samples(prior.evaluator.names)
    log_density = prior.at_samples(prior.log_prior()) - math.log(prior.prior_fraction)
    excess = log_density - Normal(samples.mean, samples.cov).log_pdf(samples.values)
    return float(samples.weights @ excess) / LN2
