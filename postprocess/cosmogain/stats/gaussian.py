"""Relative entropy and surprise between Gaussians (Seehars et al. 2014; Grandis et al. 2016, §2.3)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.stats.convergence import groups
from cosmogain.stats.samples import Samples, as_floats, cholesky, default_names
from cosmogain.stats.significance import log_chi2_tail, sigma_from_log_p

LN2 = math.log(2)
SCHEMES = ("add", "replace")
_JACKKNIFE_GROUPS = 40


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


@dataclass(frozen=True)
class GaussianGain:
    """D, ⟨D⟩, S = D − ⟨D⟩ and σ(D) in bits, and the chance of a surprise at least as large.

    `p_value` and its two-sided Gaussian equivalent `n_sigma` are None if added data narrowed no direction.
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
    """The update from the Gaussian 1 to the Gaussian 2.

    With r the eigenvalues of Σ₁⁻¹Σ₂ and δ the shift along its eigenvectors, D = ½ Σ (r − 1 − ln r + δ²).
    Each δ is expected to have variance λ = 1 − r if data were added (`scheme="add"`), and 1 + r if
    independent data replaced the old (`"replace"`). So S = ½ Σ (δ² − λ) and σ²(D) = ½ Σ λ².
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
    bits, expected_bits, surprise_bits, sigma_bits, log_p = _totals(shifts, widths, expected)
    surprises = (shifts**2 - expected) / (2 * LN2)
    positive = np.maximum(surprises, 0)
    signs = np.sign(coefficients[np.arange(dim), np.abs(coefficients).argmax(axis=1)])
    return GaussianGain(
        bits=bits,
        expected_bits=expected_bits,
        surprise_bits=surprise_bits,
        sigma_bits=sigma_bits,
        p_value=None if math.isnan(log_p) else math.exp(log_p),
        n_sigma=None if math.isnan(log_p) else sigma_from_log_p(log_p),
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
    spread = np.linalg.norm(factor1, axis=1)
    whiten = np.linalg.inv(factor1 / spread[:, None])
    axes, widths, _ = np.linalg.svd(whiten @ (factor2 / spread[:, None]))
    coefficients = axes.T @ whiten
    return coefficients, coefficients @ ((mean2 - mean1) / spread), widths


def _expected(widths: Array, scheme: str) -> Array:
    return np.asarray(1 - widths**2 if scheme == "add" else 1 + widths**2)


def _totals(shifts: Array, widths: Array, expected: Array) -> tuple[float, float, float, float, float]:
    """D, ⟨D⟩, S and σ(D) in bits, and ln p, which is NaN if no shift is expected."""
    moved = float(shifts @ shifts)
    bits = (float(np.sum(widths**2 - 1 - 2 * np.log(widths))) + moved) / (2 * LN2)
    surprise = (moved - float(expected.sum())) / (2 * LN2)
    log_p = log_chi2_tail(expected, moved) if expected.max() > 1e-12 else math.nan
    return bits, bits - surprise, surprise, math.sqrt(expected @ expected / 2) / LN2, log_p


def gaussian_errors(prior: Samples, posterior: Samples, scheme: str) -> tuple[dict[str, float], float]:
    """The sampling errors of the numbers of a `GaussianGain`, and the bias of its `bits`, by a jackknife.

    They are NaN where a number hangs on a few rows.
    """
    fields = ("bits", "expected_bits", "surprise_bits", "sigma_bits", "n_sigma")

    def numbers(mean1: Array, cov1: Array, mean2: Array, cov2: Array) -> Array:
        try:
            _, shifts, widths = _diagonalise(mean1, np.linalg.cholesky(cov1), mean2, np.linalg.cholesky(cov2))
        except np.linalg.LinAlgError:
            return np.full(len(fields), np.nan)
        *totals, log_p = _totals(shifts, widths, _expected(widths, scheme))
        return np.array([*totals, sigma_from_log_p(log_p)])

    variance, bias = np.zeros(len(fields)), 0.0
    bits = numbers(prior.mean, prior.cov, posterior.mean, posterior.cov)[0]
    for replicas in (
        [numbers(*moments, posterior.mean, posterior.cov) for moments in jackknife_moments(prior)],
        [numbers(prior.mean, prior.cov, *moments) for moments in jackknife_moments(posterior)],
    ):
        variance += (len(replicas) - 1) * np.var(replicas, axis=0) if len(replicas) > 1 else np.nan
        bias += (len(replicas) - 1) * (np.mean(replicas, axis=0)[0] - bits)
    return dict(zip(fields, np.sqrt(variance).tolist(), strict=True)), bias


def jackknife_moments(samples: Samples) -> Iterator[tuple[Array, Array]]:
    """The mean and covariance without each group of rows in turn."""
    squares = samples.weights @ samples.weights
    scatter = samples.cov * (1 - squares)
    for rows in groups(samples, _JACKKNIFE_GROUPS):
        weights, offsets = samples.weights[rows], samples.values[rows] - samples.mean
        if (rest := 1 - weights.sum()) > 0:
            shift = -(weights @ offsets) / rest
            cov = (scatter - (offsets.T * weights) @ offsets) / rest - np.outer(shift, shift)
            yield samples.mean + shift, cov / (1 - (squares - weights @ weights) / rest**2 or 1)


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
