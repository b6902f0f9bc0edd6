"""The exact distribution of the relative entropy, from mock data with Gaussian errors."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.gaussian import LN2
from cosmogain.stats.samples import as_floats
from cosmogain.stats.significance import sigma_from_p

# A mock's D is low by about 1 / (its effective size) nats, and unbounded when that nears one.
_LEAST_MEDIAN_SIZE = 50
_LEAST_SIZE, _MOST_STARVED = 5, 0.02
_CELLS = 400_000


@dataclass(frozen=True)
class MockSurprise:
    """⟨D⟩, S = D − ⟨D⟩ and σ(D) in bits, and the p-value, with their Monte Carlo errors.

    All are None, with a `reason`, if the draws are too few to resolve the mocks' posteriors.
    """

    n_mocks: int
    effective_size: float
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
    n_mocks: int = 2000,
    seed: int = 0,
) -> MockSurprise:
    """Compare the observed relative entropy with those of mock data from the prior predictive.

    `predictions` (n, m) are the model's at n draws, whitened so that the errors are standard normal, and
    `log_weights` make those draws a sample of the prior. Give the observed D as `bits`, or else the whitened
    `data` (m,). Each mock's posterior is the same draws, reweighted.
    """
    y, log_prior = _checked(predictions, log_weights)
    if (bits is None) == (data is None) or not math.isfinite(bits or 0):
        raise InputError("Give either the observed relative entropy, `bits`, or the whitened `data`.")
    if n_mocks < 20:
        raise InputError(f"n_mocks must be at least 20, got {n_mocks}.")
    prior = np.exp(log_prior)
    centre = prior @ y
    y = y - centre
    # The likelihood varies only within the span of the predictions, which has few dimensions.
    variances, axes = np.linalg.eigh(y.T @ y)
    axes = axes[:, variances > min(1e-4, variances[-1] / 2)]
    y = y @ axes
    rng = np.random.default_rng(seed)
    truths = rng.choice(len(y), n_mocks, p=prior)
    nats, sizes = _entropies(y, log_prior, y[truths] + rng.standard_normal((n_mocks, y.shape[1])), truths)
    typical, starved = float(np.median(sizes)), float(np.mean(sizes < _LEAST_SIZE))
    if typical < _LEAST_MEDIAN_SIZE or starved > _MOST_STARVED:
        reason = (
            f"The data are too informative for {len(y)} draws: a typical mock's posterior rests on "
            f"{typical:.0f} of them, and {starved:.0%} of the mocks on fewer than {_LEAST_SIZE}."
        )
        return MockSurprise(n_mocks, typical, reason)
    if bits is None:
        observed = as_floats(data, "data")  # type: ignore[arg-type]
        if observed.shape != centre.shape or not np.isfinite(observed).all():
            raise InputError(f"Expected finite data of shape {centre.shape}, got {observed.shape}.")
        entropy, size = _entropies(y, log_prior, (observed - centre)[None] @ axes, None)
        if size[0] < _LEAST_SIZE:
            reason = f"The data lie beyond the draws: their posterior rests on {size[0]:.0f} of them."
            return MockSurprise(n_mocks, typical, reason)
        bits = float(entropy[0]) / LN2
    return _summary(nats / LN2, bits, typical, noise=1 / n_mocks + float(prior @ prior))


def _summary(mocks: Array, bits: float, typical: float, noise: float) -> MockSurprise:
    """`noise` is the variance of a mean over that of one mock, from the finite mocks and the finite draws."""
    mean, sigma = float(mocks.mean()), float(mocks.std(ddof=1))
    larger = int(np.count_nonzero(mocks >= bits))
    p_value = (1 + larger) / (1 + len(mocks))
    return MockSurprise(
        n_mocks=len(mocks),
        effective_size=typical,
        expected_bits=mean,
        expected_bits_err=sigma * math.sqrt(noise),
        surprise_bits=bits - mean,
        sigma_bits=sigma,
        sigma_bits_err=float(np.std((mocks - mean) ** 2)) * math.sqrt(noise) / (2 * sigma or 1),
        p_value=p_value,
        p_value_err=math.sqrt(p_value * (1 - p_value) * noise),
        n_sigma=sigma_from_p(p_value),
        p_is_limit=larger == 0,
    )


def _entropies(y: Array, log_prior: Array, data: Array, truths: Array | None) -> tuple[Array, Array]:
    """D and the effective size of the posterior of each data set, without the draw that it was made from."""
    # ln(prior × L) = data · y − y²/2 + ln prior, in single precision, a block of mocks at a time.
    draws = np.vstack([y.T, log_prior - (y**2).sum(axis=1) / 2], dtype=np.float32)
    sets = np.hstack([data, np.ones((len(data), 1))], dtype=np.float32)
    per_draw = np.array([np.ones(len(y)), log_prior], dtype=np.float32).T
    nats, sizes = np.empty((2, len(data)))
    step = max(32, _CELLS // len(y))
    for start in range(0, len(data), step):
        rows = slice(start, start + step)
        logs = sets[rows] @ draws
        if truths is not None:
            logs[np.arange(len(logs)), truths[rows]] = -np.inf
        logs -= logs.max(axis=1, keepdims=True)
        np.maximum(logs, -40, out=logs)
        weights = np.exp(logs)
        total, of_prior = (weights @ per_draw).astype(float).T
        nats[rows] = (np.vecdot(weights, logs) - of_prior) / total - np.log(total)
        sizes[rows] = total**2 / np.vecdot(weights, weights)
    return nats, sizes


def _checked(predictions: ArrayLike, log_weights: ArrayLike | None) -> tuple[Array, Array]:
    """The draws that have any weight, and their normalised log weights."""
    y = as_floats(predictions, "predictions")
    if y.ndim != 2 or y.size == 0:
        raise InputError(f"Expected predictions of shape (draws, data), got {y.shape}.")
    logs = np.zeros(len(y)) if log_weights is None else as_floats(log_weights, "log weights")
    if logs.shape != (len(y),):
        raise InputError(f"Expected log weights of shape ({len(y)},), got {logs.shape}.")
    kept = logs > -np.inf
    if not (logs < np.inf).all() or kept.sum() < 2 or not np.isfinite(y[kept]).all():
        raise InputError("Log weights must be finite or -inf, and predictions finite where they have weight.")
    return y[kept], logs[kept] - np.logaddexp.reduce(logs[kept])
