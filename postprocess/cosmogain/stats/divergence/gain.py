"""The information gain between two sets of samples."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats.density.fitted import Density, fit_density
from cosmogain.stats.density.shapelets import shapelet_gain
from cosmogain.stats.divergence.from_densities import flow_gain
from cosmogain.stats.divergence.from_likelihood import likelihood_gain
from cosmogain.stats.divergence.gaussian import LN2, Direction, GaussianGain, gaussian_errors, gaussian_gain
from cosmogain.stats.divergence.oblique import aligned
from cosmogain.stats.linalg import gram
from cosmogain.stats.polynomials import count
from cosmogain.stats.samples.adapters import matched
from cosmogain.stats.samples.convergence import effective_size, mean_error, thinned
from cosmogain.stats.samples.jackknife import Moments, moments
from cosmogain.stats.samples.weighted import Samples, require_spread, shared_weight
from cosmogain.stats.tension.gaussian_metrics import surprise
from cosmogain.stats.tension.gaussianity import contrasts, with_misfit
from cosmogain.stats.tension.significance import Significance

ESTIMATORS = ("auto", "flow", "likelihood", "shapelet", "gaussian")
_MOST_FLOW_DIMENSIONS, _MOST_DIMENSIONS = 32, 1000
# A gain this close to the Gaussian one says nothing against the Gaussian surprise.
_TOLERANCE_BITS = 0.1


@dataclass(frozen=True)
class Gain:
    """The relative entropy of an update and its Gaussian surprise, in bits, with 1σ errors.

    `dataclasses.asdict` of it is ready for JSON.
    """

    bits: float | None
    """D(posterior ‖ prior), or None with a `reason`."""
    bits_err: float | None
    """The total error."""
    bits_sys_err: float | None
    """The systematic part of `bits_err`, in quadrature: allowances for the estimator's misfit."""
    estimator: str
    """The estimator that gave `bits`; never "auto"."""
    reason: str | None
    gaussian_bits: float
    gaussian_bits_err: float | None
    expected_bits: float
    expected_bits_err: float | None
    surprise_bits: float
    surprise_bits_err: float | None
    sigma_bits: float
    sigma_bits_err: float | None
    surprise_ratio: float | None
    """S / σ(D), which is not a significance."""
    p_value: float | None
    """The chance of a Gaussian surprise at least as large, given the noise of the samples."""
    p_value_reason: str | None
    """Why `p_value` is None."""
    n_sigma: float | None
    """The two-sided Gaussian equivalent of `p_value`."""
    n_sigma_err: float | None
    n_sigma_sys_err: float | None
    """The part of `n_sigma_err` that comes from the Gaussian approximation."""
    gaussian_reliable: bool
    """False if the samples are too far from Gaussian for the surprise, which then has no p-value."""
    directions: tuple[Direction, ...]
    """The combinations of parameters that carry the surprise, largest first."""
    params: tuple[str, ...]
    scheme: str
    notes: tuple[str, ...]


def gain(
    prior: Any,
    posterior: Any,
    *,
    scheme: str = "add",
    estimator: str = "auto",
    params: Sequence[str] | None = None,
    log_likelihood: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
    replicas: Moments | None = None,
) -> Gain:
    """How many bits the update from `prior` to `posterior` gained, and how surprising it was.

    Each is `Samples`, an array (rows, parameters), a getdist `MCSamples` or an anesthetic object.
    `scheme` is "add" if the posterior includes the prior's data and "replace" if it has independent data.
    `log_likelihood` is the update's ln L at the rows of the prior and at those of the posterior.
    `replicas` replace the jackknife over rows, for draws whose noise is not that of random ones.

    The "auto" estimator is "likelihood" if that is given and the samples overlap enough, and else "flow".
    """
    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    if estimator == "likelihood" and log_likelihood is None:
        raise InputError(
            "The likelihood estimator needs the update's log_likelihood at both sets of samples."
        )
    old, new = matched(prior, posterior, params)
    if old.dim > _MOST_DIMENSIONS:
        raise InputError(f"A gain takes up to {_MOST_DIMENSIONS} parameters, not {old.dim}. Choose fewer.")
    require_spread(old, "prior")
    require_spread(new, "posterior")
    normal = gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme=scheme, names=old.names)
    replicas = replicas or moments(old, new)
    raw_errors, bias = gaussian_errors(replicas, scheme)
    errors = {key: None if math.isnan(error) else error for key, error in raw_errors.items()}

    notes: list[str] = []
    bits = bits_err = bits_sys_err = reason = None
    for name in _candidates(estimator, old, new, log_likelihood is not None):
        if reason:
            notes.append(f"The likelihood was not used. {reason}")
        try:
            if name == "likelihood":
                assert log_likelihood is not None
                estimate = likelihood_gain(old, new, log_likelihood)
            elif name == "gaussian":
                estimate = _gaussian_estimate(normal.bits, errors["bits"])
                if estimator == "auto":
                    estimate = Measured(
                        estimate.value - bias * LN2 * _unshared(old, new),
                        estimate.error,
                        (_many_parameters(old, new),),
                    )
            else:
                few = _for_densities(old, new)
                before, after = (fit_density(samples, seed=seed) for samples in few)
                estimate = _flow_estimate(*few, before, after, shared_weight(old, new), seed)
                if name == "shapelet":
                    estimate = shapelet_gain(*few, estimate, seed)
        except Withheld as refusal:
            reason = str(refusal)
        else:
            bits, bits_err, reason = max(float(estimate.value), 0) / LN2, estimate.error / LN2, None
            bits_sys_err = estimate.systematic / LN2
            notes += estimate.notes
            break

    found: Significance | Withheld
    try:
        found = surprise(old, new, scheme, replicas)
    except Withheld as refusal:
        found = refusal
    notes += _scheme_notes(old, new, normal, scheme)
    result = Gain(
        bits=bits,
        bits_err=bits_err,
        bits_sys_err=bits_sys_err,
        estimator=name,
        reason=reason,
        gaussian_bits=normal.bits,
        gaussian_bits_err=errors["bits"],
        expected_bits=normal.expected_bits,
        expected_bits_err=errors["expected_bits"],
        surprise_bits=normal.surprise_bits,
        surprise_bits_err=errors["surprise_bits"],
        sigma_bits=normal.sigma_bits,
        sigma_bits_err=errors["sigma_bits"],
        surprise_ratio=normal.surprise_bits / normal.sigma_bits if normal.sigma_bits > 1e-9 else None,
        directions=normal.directions,
        params=old.names,
        scheme=scheme,
        notes=tuple(notes),
        **_p_value_fields(found),
    )
    return result if name == "gaussian" else checked_against_gaussian(result)


def checked_against_gaussian(update: Gain) -> Gain:
    """The gain, with the gap between its D and the Gaussian one as an error of the Gaussian significance.

    The gap is taken to be all surprise, along the direction that is expected to move most. If that would
    change the significance by much, the p-value is withheld.
    """
    if update.bits is None or update.p_value is None:
        return update
    found = Significance(*(getattr(update, field.name) for field in fields(Significance)))
    noise = math.hypot(update.bits_err or 0, update.gaussian_bits_err or 0)
    gap = max(abs(update.bits - update.gaussian_bits) - max(_TOLERANCE_BITS, 2 * noise), 0) * LN2
    sign = -1 if update.scheme == "add" else 1
    variance = max(1e-12, *(1 + sign * direction.width**2 for direction in update.directions))
    try:
        found = with_misfit(found, math.sqrt(found.n_sigma**2 + 2 * gap / variance) - found.n_sigma)
    except Withheld as refusal:
        return replace(update, **_p_value_fields(refusal))
    return replace(update, **_p_value_fields(found))


def _p_value_fields(found: Significance | Withheld) -> dict[str, Any]:
    if isinstance(found, Significance):
        return asdict(found) | {"p_value_reason": None, "gaussian_reliable": True}
    blanks = dict.fromkeys(field.name for field in fields(Significance))
    return blanks | {"p_value_reason": str(found), "gaussian_reliable": False}


def _candidates(estimator: str, prior: Samples, posterior: Samples, has_likelihood: bool) -> list[str]:
    """The estimators to try, best first."""
    dim = prior.dim
    if estimator == "flow" and dim > _MOST_FLOW_DIMENSIONS:
        raise InputError(f"The flow estimator takes up to {_MOST_FLOW_DIMENSIONS} parameters, not {dim}.")
    if estimator != "auto":
        return [estimator]
    size = min(effective_size(prior), effective_size(posterior))
    only_moments = dim > _MOST_FLOW_DIMENSIONS or max(size, _least_for_moments(dim)) < _least_for_density(dim)
    return ["likelihood"] * has_likelihood + ["gaussian" if only_moments else "flow"]


def _least_for_density(dim: int) -> int:
    return max(30, 2 * count(dim, 2))


def _least_for_moments(dim: int) -> int:
    """With fewer independent samples, the jackknife misses the bias, or the test of shape is blind."""
    return max(100, 4 * dim)


def _flow_estimate(
    prior: Samples, posterior: Samples, before: Density, after: Density, shared: float, seed: int
) -> Measured:
    if after.non_gaussianity and (turned := aligned(prior, posterior))[0] is not prior:
        prior, posterior = turned
        before, after = (fit_density(samples, seed=seed) for samples in turned)
    return flow_gain(prior, posterior, before, after, shared)


def _gaussian_estimate(bits: float, error: float | None) -> Measured:
    if error is None:
        raise Withheld("The covariances hang on a few rows. Run the chains for longer.")
    return Measured(bits * LN2, error * LN2)


def _unshared(prior: Samples, posterior: Samples) -> float:
    """The share of the moments' noise, 1 / n₁ + 1 / n₂, that is left where the two have rows in common."""
    if np.array_equal(prior.values, posterior.values):
        return 1.0  # the jackknife has seen that
    old, new = (1 / float(samples.weights @ samples.weights) for samples in (prior, posterior))
    return max(0.0, 1 - 2 * shared_weight(prior, posterior) * new / (old + new))


def _for_densities(prior: Samples, posterior: Samples) -> tuple[Samples, Samples]:
    _require_size(prior, posterior, _least_for_density(prior.dim))
    return thinned(prior), thinned(posterior)


def _require_size(prior: Samples, posterior: Samples, least: int) -> None:
    for whose, samples in (("prior", prior), ("posterior", posterior)):
        if (size := effective_size(samples)) < least:
            raise Withheld(
                f"The {whose} is worth {size:.0f} independent samples, and the gain in {prior.dim} "
                f"parameters needs at least {least}. Run for longer, choose fewer parameters, "
                "or, if the rows are independent draws that were sorted, shuffle them."
            )


def _many_parameters(prior: Samples, posterior: Samples) -> str:
    """The note for a Gaussian estimate in place of a flow, provided that every parameter looks Gaussian."""
    many = (
        f"{prior.dim} parameters are more than the {_MOST_FLOW_DIMENSIONS} that a density is fitted to"
        if prior.dim > _MOST_FLOW_DIMENSIONS
        else f"A density of {prior.dim} parameters needs {_least_for_density(prior.dim)} independent samples"
    )
    _require_size(prior, posterior, _least_for_moments(prior.dim))
    for whose, samples in (("prior", prior), ("posterior", posterior)):
        if name := _not_gaussian(samples):
            raise Withheld(f"{many}, and {name} is not Gaussian in the {whose}. Choose fewer.")
    return f"{many}. Each looks Gaussian, so the gain is the Gaussian one, less its sampling bias."


def _not_gaussian(samples: Samples) -> str | None:
    """A parameter that is not Gaussian on its own or, as on a curved ridge, at fixed values of the others."""
    alone = (samples.values - samples.mean) / np.sqrt(np.diag(samples.cov))
    precision = np.linalg.inv(gram(alone.T, samples.weights))
    given_others = alone @ (precision / np.sqrt(np.diag(precision)))
    for name, t in zip(2 * samples.names, np.hstack([alone, given_others]).T, strict=True):
        for contrast in contrasts(t):
            if abs(samples.weights @ contrast) > max(0.005, 4.5 * mean_error(samples, contrast)):
                return name
    return None


def _scheme_notes(prior: Samples, posterior: Samples, normal: GaussianGain, scheme: str) -> list[str]:
    widest = max(direction.width for direction in normal.directions)
    if scheme == "add" and widest > 1.2:
        noise = np.sqrt(prior.dim * (1 / effective_size(prior) + 1 / effective_size(posterior)))
        if widest > 1.2 + 2 * noise:
            return [
                f"The posterior is {widest:.2g} times as wide as the prior in one direction, which added "
                'data cannot do to a Gaussian. If the runs have independent data, use the scheme "replace".'
            ]
    return []
