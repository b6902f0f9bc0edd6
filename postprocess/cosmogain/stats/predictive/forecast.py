"""The gain to expect of data that do not exist yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld, brief, flat
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.linalg import covariance_factor
from cosmogain.stats.predictive.expected_errors import Quantities, quantities_of
from cosmogain.stats.predictive.mock_gains import mock_gains
from cosmogain.stats.predictive.posteriors import Posteriors
from cosmogain.stats.predictive.prior_predictive import LogDensity, Predictive, predictive
from cosmogain.stats.samples.weighted import Samples, as_floats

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
    errors: dict[str, float] | None = None
    """Each parameter's posterior standard deviation, averaged over the mocks."""
    errors_before: dict[str, float] | None = None
    figure_of_merit: float | None = None
    """1 / √det of the posterior covariance of `pair`, as a geometric mean over the mocks."""
    figure_of_merit_err: float | None = None
    figure_of_merit_before: float | None = None
    pair: tuple[str, str] | None = None


def forecast(
    predictions: ArrayLike,
    covariance: ArrayLike | None = None,
    *,
    log_weights: ArrayLike | None = None,
    points: ArrayLike | None = None,
    log_prior: LogDensity | None = None,
    nuisance: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    derived: Mapping[str, ArrayLike] | None = None,
    pair: Sequence[str] | None = None,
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
        nuisance: A scipy distribution for each of the last columns of `points`. They are marginalised,
            and are no part of `log_prior` or `names`.
        names: Of the points' columns, for `errors`; by default x0, x1, …
        derived: Further parameters (n,) that get errors, which are smooth functions of those.
        pair: The two parameters of the figure of merit; by default w and wa, if both are there.
        n_mocks: The number of mock data sets.
        seed: Fixes the mock data.

    Returns:
        A `Forecast`.
    """
    if covariance is not None:
        predictions = _whitened(as_floats(predictions, "predictions"), as_floats(covariance, "covariances"))
    prior = predictive(predictions, log_weights, points, log_prior, nuisance)
    return forecast_of(prior, quantities_of(prior, names, derived, pair), n_mocks, seed)[0]


def forecast_of(
    prior: Predictive, quantities: Quantities | None, n_mocks: int, seed: int, *, draws: bool = False
) -> tuple[Forecast, Samples | None]:
    """The `forecast`, and with `draws` the posterior of noiseless data at the prior's most central draw."""
    posteriors = Posteriors(replace(prior, quantities=quantities.columns) if quantities else prior, seed)
    variances = np.exp(prior.log_weights) @ prior.y**2
    # With nuisance parameters the predictions' covariance would count what is learnt of them.
    limit = None if prior.nuisance else expected_gaussian_bits(variances)
    before = quantities.before() if quantities else {}
    try:
        mocks = mock_gains(posteriors, n_mocks)
    except Withheld as withheld:
        return Forecast(gaussian_expected_bits=limit, reason=withheld.reason, **before), None
    sigma = float(np.linalg.norm(variances / (1 + variances)) / 2**0.5 / LN2)
    is_borne_out = abs(sigma - mocks.sigma.value) < max(0.1 * sigma, 3 * mocks.sigma.error)
    result = Forecast(
        **flat("expected_bits", mocks.expected),
        **flat("sigma_bits", mocks.sigma),
        quantiles={f"{level}%": float(np.percentile(mocks.bits, level)) for level in _PERCENTILES},
        gaussian_expected_bits=limit,
        gaussian_sigma_bits=sigma if is_borne_out and not prior.nuisance else None,
        n_mocks=len(mocks.bits),
        notes=mocks.notes,
        **before,
        **(quantities.after(mocks) if quantities else {}),
    )
    if quantities and draws:
        return result, quantities.samples(*posteriors.noiseless(quantities.central_draw))
    return result, None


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
