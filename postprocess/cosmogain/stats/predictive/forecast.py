"""The gain to expect of data that do not exist yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld, brief, flat
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.linalg import covariance_factor
from cosmogain.stats.predictive.mock_gains import mock_gains
from cosmogain.stats.predictive.prior_predictive import LogDensity, predictive
from cosmogain.stats.samples.weighted import as_floats

_PERCENTILES = (2.5, 16, 50, 84, 97.5)


@brief("expected_bits", "sigma_bits")
@dataclass(frozen=True)
class Forecast:
    """The distribution of D over the data that the prior predicts, in bits, with total errors.

    Each `_sys_err` is the systematic part of its `_err`, in quadrature.
    `dataclasses.asdict` of it is ready for JSON.
    """

    expected_bits: float | None = None
    """⟨D⟩, which is the mutual information of the parameters and the data; or None, with a `reason`."""
    expected_bits_err: float | None = None
    expected_bits_sys_err: float | None = None
    sigma_bits: float | None = None
    """σ(D)."""
    sigma_bits_err: float | None = None
    sigma_bits_sys_err: float | None = None
    quantiles: dict[str, float] | None = None
    """D at "2.5%", "16%", "50%", "84%" and "97.5%"."""
    gaussian_expected_bits: float | None = None
    """⟨D⟩ if the predictions were Gaussian, with the covariance that they have. It is an upper limit."""
    gaussian_sigma_bits: float | None = None
    """σ(D) in that case. It is no limit, so it is None unless the mocks bear it out."""
    n_mocks: int = 0
    reason: str | None = None
    notes: tuple[str, ...] = ()


def forecast(
    predictions: ArrayLike,
    covariance: ArrayLike | None = None,
    *,
    log_weights: ArrayLike | None = None,
    points: ArrayLike | None = None,
    log_prior: LogDensity | None = None,
    n_mocks: int = 2000,
    seed: int = 0,
) -> Forecast:
    """The gain to expect of data with Gaussian errors, with no assumption about the shape of any posterior.

    ⟨D⟩ is the mean of D = ⟨ln L⟩ − ln Z over mock data, each a prediction plus noise, by importance sampling.

    Args:
        predictions: The model's (n, m), at n independent draws of the prior.
        covariance: That of the data (m, m). Without it the errors are independent and 1.
        log_weights: Make the draws a sample of the prior, if they are not one.
        points: The draws' parameters (n, d), which are needed above about 5 bits.
        log_prior: The normalised log-density at points (k, d). Without it, one is fitted to the draws.
        n_mocks: The number of mock data sets.
        seed: Fixes the mock data.

    Returns:
        A `Forecast`.
    """
    if covariance is not None:
        predictions = _whitened(as_floats(predictions, "predictions"), as_floats(covariance, "covariances"))
    prior = predictive(predictions, log_weights, points, log_prior)
    variances = np.exp(prior.log_weights) @ prior.y**2
    limit = expected_gaussian_bits(variances)
    try:
        mocks = mock_gains(prior, n_mocks, seed)
    except Withheld as withheld:
        return Forecast(gaussian_expected_bits=limit, reason=withheld.reason)
    sigma = float(np.linalg.norm(variances / (1 + variances)) / 2**0.5 / LN2)
    is_borne_out = abs(sigma - mocks.sigma.value) < max(0.1 * sigma, 3 * mocks.sigma.error)
    return Forecast(
        **flat("expected_bits", mocks.expected),
        **flat("sigma_bits", mocks.sigma),
        quantiles={f"{level}%": float(np.percentile(mocks.bits, level)) for level in _PERCENTILES},
        gaussian_expected_bits=limit,
        gaussian_sigma_bits=sigma if is_borne_out else None,
        n_mocks=len(mocks.bits),
        notes=mocks.notes,
    )


def expected_gaussian_bits(variances: Array) -> float:
    """½ log₂ det(1 + S), from the eigenvalues of the whitened predictions' covariance S."""
    return float(np.log1p(variances).sum() / 2 / LN2)


def _whitened(predictions: Array, covariance: Array) -> Array:
    """The predictions in units in which the errors are independent and 1."""
    if predictions.ndim != 2 or covariance.shape != (predictions.shape[1],) * 2:
        raise InputError(
            "Expected predictions of shape (draws, m) and a covariance of shape (m, m), "
            f"got {predictions.shape} and {covariance.shape}."
        )
    factor = covariance_factor(covariance, len(covariance), "The data")
    return np.asarray(np.linalg.solve(factor, predictions.T).T)
