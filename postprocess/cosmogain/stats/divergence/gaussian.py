"""Relative entropy and surprise between Gaussians (Seehars et al. 2014; Grandis et al. 2016, §2.3)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.results import TooFewSamples, brief
from cosmogain.stats.samples.jackknife import Moments
from cosmogain.stats.samples.weighted import as_floats, cholesky, default_names
from cosmogain.stats.tension.significance import log_chi2_tail, sigma_from_log_p

LN2 = math.log(2)
SCHEMES = ("add", "replace")


@dataclass(frozen=True)
class Direction:
    """A combination of parameters, Σ coefficient × (θ − mean) / σ with the prior's means and σ.

    It has unit variance in the prior, and is uncorrelated with the others in both prior and posterior.
    """

    coefficients: dict[str, float]
    shift: float
    """How far the mean moved, in the prior's σ."""
    width: float
    """The posterior's σ over the prior's."""
    surprise_bits: float
    """These add up to the whole surprise."""
    share: float
    """The fraction of the positive surprise; 0 where the mean moved less than expected."""


@brief("bits", "expected_bits", "surprise_bits", "sigma_bits", "n_sigma")
@dataclass(frozen=True)
class GaussianGain:
    """D, ⟨D⟩, S = D − ⟨D⟩ and σ(D) in bits, and the chance of a surprise at least as large.

    `p_value` and its two-sided Gaussian equivalent `n_sigma` take the moments to be exact. They are None if
    added data narrowed no direction.
    """

    bits: float
    expected_bits: float
    surprise_bits: float
    sigma_bits: float
    p_value: float | None
    n_sigma: float | None
    directions: tuple[Direction, ...]
    """Largest surprise first."""


def gaussian_gain(
    mean1: ArrayLike,
    cov1: ArrayLike,
    mean2: ArrayLike,
    cov2: ArrayLike,
    *,
    scheme: str = "add",
    names: Sequence[str] | None = None,
) -> GaussianGain:
    """The Kullback–Leibler divergence D of the Gaussian 2 from the Gaussian 1, and its surprise.

    With r the eigenvalues of Σ₁⁻¹Σ₂ and δ the shift along its eigenvectors, D = ½ Σ (r − 1 − ln r + δ²).
    Each δ is expected to have variance λ = 1 − r if data were added (`scheme="add"`), and 1 + r if
    independent data replaced the old (`"replace"`). So S = ½ Σ (δ² − λ) and σ²(D) = ½ Σ λ².

    Args:
        mean1, cov1, mean2, cov2: The moments of the prior and of the posterior, (d,) and (d, d).
        scheme: "add" or "replace".
        names: The parameters' names, for `directions` and for messages.

    Returns:
        A `GaussianGain`, in bits (Seehars et al. 2014).
    """
    if scheme not in SCHEMES:
        raise unknown("scheme", scheme, SCHEMES)
    dim = np.size(mean1)
    labels = default_names(dim) if names is None else tuple(names)
    if len(labels) != dim:
        raise InputError(f"Expected {dim} parameter names, got {list(labels)}.")
    centre1, factor1 = _checked(mean1, cov1, labels, "prior")
    centre2, factor2 = _checked(mean2, cov2, labels, "posterior")
    coefficients, shifts, widths = _diagonalise(centre1, factor1, centre2, factor2)
    expected = _expected(widths, scheme)
    bits, expected_bits, surprise_bits, sigma_bits = _totals(shifts, widths, expected).tolist()
    log_p = log_chi2_tail(expected, float(shifts @ shifts)) if expected.max() > 1e-12 else None
    surprises = (shifts**2 - expected) / (2 * LN2)
    positive = np.maximum(surprises, 0)
    signs = np.sign(coefficients[np.arange(dim), np.abs(coefficients).argmax(axis=1)])
    return GaussianGain(
        bits=bits,
        expected_bits=expected_bits,
        surprise_bits=surprise_bits,
        sigma_bits=sigma_bits,
        p_value=None if log_p is None else math.exp(log_p),
        n_sigma=None if log_p is None else sigma_from_log_p(log_p),
        directions=tuple(
            Direction(
                coefficients=dict(zip(labels, (signs[i] * coefficients[i]).tolist(), strict=True)),
                shift=float(signs[i] * shifts[i]),
                width=float(widths[i]),
                surprise_bits=float(surprises[i]),
                share=float(positive[i] / (positive.sum() or 1)),
            )
            for i in np.argsort(-surprises)
        ),
    )


def _diagonalise(mean1: Array, factor1: Array, mean2: Array, factor2: Array) -> tuple[Array, Array, Array]:
    """The coefficients, shifts and widths of the directions, from means and Cholesky factors."""
    spread = np.linalg.norm(factor1, axis=-1, keepdims=True)
    whiten = np.linalg.inv(factor1 / spread)
    axes, widths, _ = np.linalg.svd(whiten @ (factor2 / spread))
    coefficients = axes.mT @ whiten
    return coefficients, np.matvec(coefficients, (mean2 - mean1) / spread[..., 0]), widths


def _expected(widths: Array, scheme: str) -> Array:
    """The variance λ that the shift along each direction has if the data agree."""
    return np.asarray(1 - widths**2 if scheme == "add" else 1 + widths**2)


def _totals(shifts: Array, widths: Array, expected: Array) -> Array:
    """D, ⟨D⟩, S and σ(D) in bits."""
    moved = np.vecdot(shifts, shifts)
    gained = np.sum(widths**2 - 1 - 2 * np.log(widths), axis=-1) + moved
    surprise = moved - expected.sum(axis=-1)
    nats = np.array([gained, gained - surprise, surprise, np.sqrt(2 * np.vecdot(expected, expected))]) / 2
    return np.asarray(nats / LN2)


def gaussian_replicas(replicas: Moments, scheme: str) -> Array:
    """D, ⟨D⟩, S and σ(D) in bits, (replica, 4), for each jackknife replica of two runs' moments."""
    try:
        factor1, factor2 = np.linalg.cholesky(replicas.covs)
    except np.linalg.LinAlgError:
        raise TooFewSamples("The covariances hang on a few rows. Run the chains for longer.") from None
    _, shifts, widths = _diagonalise(replicas.means[0], factor1, replicas.means[1], factor2)
    return _totals(shifts, widths, _expected(widths, scheme)).T


def _checked(mean: ArrayLike, cov: ArrayLike, names: tuple[str, ...], whose: str) -> tuple[Array, Array]:
    """The mean and the covariance's Cholesky factor."""
    centre = np.atleast_1d(as_floats(mean, f"{whose}'s means"))
    matrix = np.atleast_2d(as_floats(cov, f"{whose}'s covariances"))
    dim = len(names)
    if not dim or centre.shape != (dim,) or matrix.shape != (dim, dim):
        raise InputError(
            f"Expected the {whose}'s mean and covariance to have shapes ({dim},) and ({dim}, {dim}), "
            f"got {centre.shape} and {matrix.shape}."
        )
    if not (np.isfinite(centre).all() and np.isfinite(matrix).all()):
        raise InputError(f"The {whose}'s mean and covariance must be finite.")
    if (np.abs(matrix - matrix.T) > 1e-5 * np.sqrt(np.abs(np.outer(np.diag(matrix), np.diag(matrix))))).any():
        raise InputError(f"The {whose}'s covariance is not symmetric.")
    return centre, cholesky(matrix, names, whose)
