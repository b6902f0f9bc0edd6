"""The surprise without Gaussian posteriors, from mock data with Gaussian errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld, brief, flat
from cosmogain.stats.predictive.mock_gains import mock_gains
from cosmogain.stats.predictive.posteriors import Posteriors
from cosmogain.stats.predictive.prior_predictive import LogDensity, predictive
from cosmogain.stats.samples.weighted import as_floats
from cosmogain.stats.tension.significance import sigma_error, sigma_from_p


@brief("expected_bits", "surprise_bits", "p_value", "p_is_limit")
@dataclass(frozen=True)
class MockSurprise:
    """⟨D⟩, S = D − ⟨D⟩ and σ(D) in bits, and the p-value, with their total errors.

    Each `_sys_err` is the systematic part of its `_err`, in quadrature.
    All are None, with a `reason`, if the draws are too few to resolve the mocks' posteriors.
    """

    n_mocks: int
    effective_size: float | None = None
    """The median over the mocks' posteriors."""
    reason: str | None = None
    expected_bits: float | None = None
    expected_bits_err: float | None = None
    expected_bits_sys_err: float | None = None
    surprise_bits: float | None = None
    sigma_bits: float | None = None
    sigma_bits_err: float | None = None
    sigma_bits_sys_err: float | None = None
    p_value: float | None = None
    """(1 + the number of mocks with a D at least as large) / (1 + n_mocks), so never zero."""
    p_value_err: float | None = None
    p_value_sys_err: float | None = None
    n_sigma: float | None = None
    n_sigma_err: float | None = None
    n_sigma_sys_err: float | None = None
    p_is_limit: bool = False
    """No mock reached the observed D: read `p_value` as "below about", and `n_sigma` as "above about"."""


def mock_surprise(
    predictions: ArrayLike,
    log_weights: ArrayLike | None = None,
    *,
    bits: float | None = None,
    bits_err: float = 0.0,
    data: ArrayLike | None = None,
    points: ArrayLike | None = None,
    log_prior: LogDensity | None = None,
    nuisance: Sequence[Any] = (),
    n_mocks: int = 2000,
    seed: int = 0,
) -> MockSurprise:
    """The surprise S = D − ⟨D⟩ and its p-value, against the gains of mock data from the prior predictive.

    Args:
        predictions: The model's (n, m) at n draws, whitened so that the errors are standard normal.
        bits, bits_err: The observed D and its error.
        data: The whitened data (m,), from which D is computed, in place of `bits`.
        log_weights, points, log_prior, nuisance, n_mocks, seed: As in `forecast`.

    Returns:
        A `MockSurprise`.
    """
    prior = predictive(predictions, log_weights, points, log_prior, nuisance)
    if (bits is None) == (data is None) or not math.isfinite((bits or 0) + bits_err):
        raise InputError("Give either the observed relative entropy, `bits`, or the whitened `data`.")
    if data is not None:
        data = as_floats(data, "data")
        if data.shape != prior.centre.shape or not np.isfinite(data).all():
            raise InputError(f"Expected finite data of shape {prior.centre.shape}, got {data.shape}.")
    try:
        mocks = mock_gains(posteriors := Posteriors(prior, seed), n_mocks)
        observed = Measured(bits or 0.0, bits_err) if data is None else posteriors.observed_gain(data)
    except Withheld as withheld:
        return MockSurprise(n_mocks, reason=withheld.reason)
    p = mocks.p_value(observed)
    n_sigma = sigma_from_p(p.value)
    return MockSurprise(
        n_mocks=len(mocks.bits),
        effective_size=float(np.median(mocks.sizes)),
        **flat("expected_bits", mocks.expected),
        **flat("sigma_bits", mocks.sigma),
        **flat("p_value", p),
        surprise_bits=observed.value - mocks.expected.value,
        n_sigma=n_sigma,
        n_sigma_err=sigma_error(n_sigma, p.error),
        n_sigma_sys_err=sigma_error(n_sigma, p.systematic),
        p_is_limit=bool(observed.value > mocks.bits.max()),
    )
