"""The information gain between two sets of samples."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.results import Measured, Withheld, attempt, brief, flat
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.estimators import ESTIMATORS, estimate
from cosmogain.stats.divergence.gaussian import LN2, Direction
from cosmogain.stats.divergence.update import Update
from cosmogain.stats.samples.adapters import matched
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.jackknife import Moments, moments
from cosmogain.stats.samples.weighted import require_spread
from cosmogain.stats.tension.gaussian_metrics import surprise
from cosmogain.stats.tension.gaussianity import with_misfit
from cosmogain.stats.tension.significance import Significance

_MOST_DIMENSIONS = 1000


@brief("bits", "surprise_bits", "n_sigma", "estimator", "params")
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

    The gain is the Kullback–Leibler divergence D = ∫ p₂ log₂(p₂ / p₁) of the posterior p₂ from the prior p₁.
    The surprise is S = D − ⟨D⟩, in the Gaussian approximation of `gaussian_gain` (Seehars et al. 2014).

    Args:
        prior, posterior: `Samples`, an array (rows, parameters), or an object of getdist or anesthetic.
        scheme: "add" if the posterior includes the prior's data, and "replace" if it has independent data.
        estimator: One of `ESTIMATORS`. "auto" takes the likelihood if it can, else a flow, else the moments.
        params: The parameters to compare; by default all that both have.
        log_likelihood: The update's ln L at the rows of the prior and at those of the posterior.
        seed: Fixes every random draw.
        replicas: Replace the jackknife over rows, for draws whose noise is not that of random ones.

    Returns:
        A `Gain`.
    """
    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    old, new = matched(prior, posterior, params)
    if old.dim > _MOST_DIMENSIONS:
        raise InputError(f"A gain takes up to {_MOST_DIMENSIONS} parameters, not {old.dim}. Choose fewer.")
    require_spread(old, "prior")
    require_spread(new, "posterior")
    update = Update(old, new, replicas or moments(old, new), log_likelihood, seed, scheme)
    gaussian = _gaussian_fields(update)
    name, nats, notes = estimate(update, estimator)
    if isinstance(nats, Measured):
        notes, nats = notes + nats.notes, replace(nats, value=max(nats.value, 0.0))
    result = Gain(
        **flat("bits", nats if isinstance(nats, Withheld) else nats.scaled(1 / LN2)),
        estimator=name,
        reason=nats.reason if isinstance(nats, Withheld) else None,
        **gaussian,
        **_p_value_fields(attempt(lambda: surprise(old, new, scheme, update.replicas))),
        params=old.names,
        scheme=scheme,
        notes=(*notes, *_scheme_notes(update)),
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
    gap = max(abs(update.bits - update.gaussian_bits) - max(thresholds.GAUSSIAN_GAP_BITS, 2 * noise), 0) * LN2
    sign = -1 if update.scheme == "add" else 1
    variance = max(1e-12, *(1 + sign * direction.width**2 for direction in update.directions))
    misfit = math.sqrt(found.n_sigma**2 + 2 * gap / variance) - found.n_sigma
    return replace(update, **_p_value_fields(attempt(lambda: with_misfit(found, misfit))))


def _gaussian_fields(update: Update) -> dict[str, Any]:
    """The fields of a `Gain` in the Gaussian approximation. Their errors are None if the jackknife fails."""
    normal, names = update.gaussian, ("gaussian_bits", "expected_bits", "surprise_bits", "sigma_bits")
    values = (normal.bits, normal.expected_bits, normal.surprise_bits, normal.sigma_bits)
    found: dict[str, Any] = dict(zip(names, values, strict=True))
    try:
        errors = np.sqrt(update.replicas.jackknife.variance(update.gaussian_replicas)).tolist()
    except Withheld:
        errors = [None] * len(names)
    found |= {f"{name}_err": error for name, error in zip(names, errors, strict=True)}
    ratio = normal.surprise_bits / normal.sigma_bits if normal.sigma_bits > 1e-9 else None
    return found | {"surprise_ratio": ratio, "directions": normal.directions}


def _p_value_fields(found: Significance | Withheld) -> dict[str, Any]:
    """The fields of a `Gain` that give its p-value, or the reason why there is none."""
    if isinstance(found, Significance):
        return asdict(found) | {"p_value_reason": None, "gaussian_reliable": True}
    blanks = dict.fromkeys(field.name for field in fields(Significance))
    return blanks | {"p_value_reason": found.reason, "gaussian_reliable": False}


def _scheme_notes(update: Update) -> list[str]:
    """A note if the posterior is too wide to come from adding data to the prior."""
    widest = max(direction.width for direction in update.gaussian.directions)
    if update.scheme == "add" and widest > 1.2:
        noise = np.sqrt(sum(run.dim / effective_size(run) for run in (update.prior, update.posterior)))
        if widest > 1.2 + 2 * noise:
            return [
                f"The posterior is {widest:.2g} times as wide as the prior in one direction, which added "
                'data cannot do to a Gaussian. If the runs have independent data, use the scheme "replace".'
            ]
    return []
