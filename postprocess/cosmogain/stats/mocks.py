"""The surprise without Gaussian posteriors, from mock data with Gaussian errors."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError
from cosmogain.stats.estimate import NoEstimate
from cosmogain.stats.gaussian import LN2
from cosmogain.stats.mock_gains import LEAST_SAMPLES, mock_gains
from cosmogain.stats.mock_posteriors import reweighted
from cosmogain.stats.predictive import LogDensity, Predictive, predictive
from cosmogain.stats.samples import as_floats
from cosmogain.stats.significance import sigma_from_p


@dataclass(frozen=True)
class MockSurprise:
    """⟨D⟩, S = D − ⟨D⟩ and σ(D) in bits, and the p-value, with their Monte Carlo errors.

    All are None, with a `reason`, if the draws are too few to resolve the mocks' posteriors.
    """

    n_mocks: int
    effective_size: float | None = None
    """The median over the mocks' posteriors."""
    reason: str | None = None
    expected_bits: float | None = None
    expected_bits_err: float | None = None
    surprise_bits: float | None = None
    sigma_bits: float | None = None
    sigma_bits_err: float | None = None
    p_value: float | None = None
    """(1 + the number of mocks with a D at least as large) / (1 + n_mocks), so never zero."""
    p_value_err: float | None = None
    n_sigma: float | None = None
    p_is_limit: bool = False
    """No mock reached the observed D: read `p_value` as "below about", and `n_sigma` as "above about"."""


def mock_surprise(
    predictions: ArrayLike,
    log_weights: ArrayLike | None = None,
    *,
    bits: float | None = None,
    data: ArrayLike | None = None,
    points: ArrayLike | None = None,
    log_prior: LogDensity | None = None,
    n_mocks: int = 2000,
    seed: int = 0,
) -> MockSurprise:
    """Compare the observed relative entropy with those of mock data from the prior predictive.

    `predictions` (n, m) are the model's at n draws, whitened so that the errors are standard normal, and
    `log_weights` make those draws a sample of the prior. Give the observed D as `bits`, or else the whitened
    `data` (m,). Above about 5 bits, `points` and `log_prior` are needed as in `forecast`.
    """
    prior = predictive(predictions, log_weights, points, log_prior)
    if (bits is None) == (data is None) or not math.isfinite(bits or 0):
        raise InputError("Give either the observed relative entropy, `bits`, or the whitened `data`.")
    try:
        mocks = mock_gains(prior, n_mocks, seed)
        observed = _observed_bits(prior, data) if data is not None else bits or 0.0
    except NoEstimate as refusal:
        return MockSurprise(n_mocks, reason=str(refusal))
    mean, mean_err, sigma, sigma_err = mocks.moments()
    larger = mocks.bits >= observed
    p_value = (1 + int(larger.sum())) / (1 + len(larger))
    return MockSurprise(
        n_mocks=len(larger),
        effective_size=mocks.effective_size,
        expected_bits=mean,
        expected_bits_err=mean_err,
        surprise_bits=observed - mean,
        sigma_bits=sigma,
        sigma_bits_err=sigma_err,
        p_value=p_value,
        p_value_err=math.hypot(mocks.error(larger.astype(float)), 1 / (1 + len(larger))),
        n_sigma=sigma_from_p(p_value),
        p_is_limit=not larger.any(),
    )


def _observed_bits(prior: Predictive, data: ArrayLike) -> float:
    observed = as_floats(data, "data")
    if observed.shape != prior.centre.shape or not np.isfinite(observed).all():
        raise InputError(f"Expected finite data of shape {prior.centre.shape}, got {observed.shape}.")
    found = reweighted(prior.y, prior.log_weights, (observed - prior.centre)[None] @ prior.axes, None)
    if found.size[0] < LEAST_SAMPLES:
        raise NoEstimate(f"The data's posterior rests on {found.size[0]:.0f} of the draws. Give its `bits`.")
    return float(found.nats[0]) / LN2
