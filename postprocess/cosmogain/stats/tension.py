"""Tension statistics that are χ²-distributed if the posteriors are Gaussian."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.cloud import quantiles
from cosmogain.stats.convergence import effective_size, mean_error
from cosmogain.stats.estimate import NoEstimate
from cosmogain.stats.gaussian import jackknife_moments
from cosmogain.stats.run import Run
from cosmogain.stats.samples import Samples
from cosmogain.stats.significance import sigma_from_log_p

# Raveri & Hu's cut on the share of a direction's variance that the data must decide.
_LEAST_SHARE = 0.05
# Less than these fractions of a constrained direction leave nothing to test.
_LEAST_DIMENSIONALITY = 0.25
_LEAST_DOF = 0.5
_SIGNS = (-1, -1, 1)


@dataclass(frozen=True)
class Tension:
    """A statistic that is χ² with `dof` degrees of freedom if the data agree, and its tail probability."""

    value: float
    error: float
    dof: float
    p_value: float
    n_sigma: float
    n_sigma_err: float


@dataclass(frozen=True)
class Suspiciousness:
    ln_s: float
    ln_s_err: float
    dimensionality: float
    dimensionality_err: float


def suspiciousness(runs: Sequence[Run]) -> Suspiciousness:
    """ln S = ⟨ln L⟩₁₂ − ⟨ln L⟩₁ − ⟨ln L⟩₂ and d = d₁ + d₂ − d₁₂, dᵢ = 2 var(ln L) (Handley & Lemos 2019)."""
    return Suspiciousness(
        *_combined(runs, lambda ln_l, _: ln_l), *_combined(runs, lambda _, offset: -2 * offset**2)
    )


def suspiciousness_test(runs: Sequence[Run], found: Suspiciousness) -> Tension:
    """d − 2 ln S is distributed as χ² with d degrees of freedom."""
    dof, value = found.dimensionality, found.dimensionality - 2 * found.ln_s
    if dof < max(_LEAST_DIMENSIONALITY, found.dimensionality_err):
        raise NoEstimate(
            f"The shared dimensionality is {dof:.2f} ± {found.dimensionality_err:.2f}: "
            "the runs show no direction that both data sets constrain well."
        )
    # ln S and d come from the same rows, so their errors are carried together.
    step = 1e-3
    by_value = (_n_sigma(value + step, dof) - _n_sigma(value, dof)) / step
    by_dof = (_n_sigma(value + step, dof + step) - _n_sigma(value, dof)) / step
    _, error = _combined(runs, lambda _, offset: -2 * offset - 2 * offset**2)
    _, sigma_err = _combined(runs, lambda _, offset: -2 * by_value * offset - 2 * by_dof * offset**2)
    return Tension(value, error, dof, math.exp(_ln_tail(value, dof)), _n_sigma(value, dof), sigma_err)


def q_dm(a: Samples, b: Samples, prior_precision: Array) -> Tension:
    """The difference in means, against C₁ + C₂ − C₁ Π C₂ − C₂ Π C₁ (Raveri & Hu 2019)."""

    def modes(mean1: Array, cov1: Array, mean2: Array, cov2: Array) -> tuple[Array, Array]:
        common = cov1 @ prior_precision @ cov2
        return _modes(mean1 - mean2, cov1 + cov2 - common - common.T, cov1 + cov2)

    return _quadratic_form(a, b, modes, "Neither data set constrains any direction better than the prior.")


def q_udm(base: Samples, joint: Samples) -> Tension:
    """The update difference in means, against C₁ − C₁₂, in the directions that the update narrows."""

    def modes(mean1: Array, cov1: Array, mean2: Array, cov2: Array) -> tuple[Array, Array]:
        return _modes(mean1 - mean2, cov1 - cov2, cov2)

    return _quadratic_form(
        base, joint, modes, "The joint run is nowhere narrower than the tighter single run."
    )


def q_dmap(runs: Sequence[Run], shared: Sequence[Samples], prior_precision: Array) -> Tension:
    """The loss in χ² at the posterior's peak on joining the data, with N − tr(Π C) parameters in each run."""
    peaks, errors = np.array([_at_peak(run) for run in runs]).T
    dof = -float(np.dot(_SIGNS, [s.dim - np.trace(prior_precision @ s.cov) for s in shared]))
    if dof < _LEAST_DOF:
        raise NoEstimate("The runs show no direction that both data sets constrain well.")
    return _tension(-2 * float(peaks @ _SIGNS), 2 * float(np.linalg.norm(errors)), dof)


def _combined(runs: Sequence[Run], quantity: Callable[[Array, Array], Array]) -> tuple[float, float]:
    """Joint less single runs, of the mean of a function of ln L and its offset from ⟨ln L⟩; and the error."""
    total = variance = 0.0
    for sign, run in zip(_SIGNS, runs, strict=True):
        assert run.ln_likelihood is not None
        values = quantity(run.ln_likelihood, run.ln_likelihood - run.samples.weights @ run.ln_likelihood)
        total += sign * float(run.samples.weights @ values)
        variance += mean_error(run.samples, values) ** 2
    return total, math.sqrt(variance)


def _at_peak(run: Run) -> tuple[float, float]:
    """ln L at the posterior's peak, approximately, and its error.

    In many dimensions no sample comes near the peak. For a Gaussian the fall of ln P from it has a gamma
    distribution of shape var(ln P), which gives the distance from the samples' upper tail.
    """
    from scipy.special import gammaincinv

    assert run.ln_likelihood is not None
    weights, ln_l = run.samples.weights, run.ln_likelihood
    ln_p = ln_l if run.ln_posterior is None else run.ln_posterior
    offset = ln_p - weights @ ln_p
    if (shape := float(weights @ offset**2)) < 1e-9:
        return float(weights @ ln_l), 0.0
    count = float(np.clip(0.01 * (size := effective_size(run.samples)), 20, 100))
    levels = np.minimum(count / size * np.array([1, 4]), [0.25, 0.5])
    heights = quantiles(offset, weights, 1 - levels) + gammaincinv(shape, levels)
    gap = gammaincinv(shape, levels[0])
    from_shape = gammaincinv(shape + mean_error(run.samples, offset**2), levels[0]) - gap
    from_count = gammaincinv(shape, levels[0] * (1 + count**-0.5)) - gap
    # The second level would give the same height if the tail had that shape.
    error = math.hypot(from_shape, from_count, heights[0] - heights[1])
    slope = float(weights @ (offset * (ln_l - weights @ ln_l))) / shape
    height = max(heights[0], offset[weights > 0].max())
    return float(weights @ ln_l + slope * height), abs(slope) * error


def _modes(shift: Array, variance: Array, reference: Array) -> tuple[Array, Array]:
    """The eigenvalues of `variance` against `reference`, largest first, and the squared shift along each."""
    scale = np.sqrt(np.diag(reference))
    whiten = np.linalg.inv(np.linalg.cholesky(reference / np.outer(scale, scale))) / scale
    shares, axes = np.linalg.eigh(whiten @ variance @ whiten.T)
    return shares[::-1], (axes.T @ whiten @ shift)[::-1] ** 2


def _quadratic_form(
    one: Samples, two: Samples, modes: Callable[[Array, Array, Array, Array], tuple[Array, Array]], empty: str
) -> Tension:
    shares, squares = modes(one.mean, one.cov, two.mean, two.cov)
    if not (dof := int(np.sum(shares > _LEAST_SHARE))):
        raise NoEstimate(empty)

    def value(shares: Array, squares: Array) -> float:
        return float(np.sum(squares[:dof] / np.maximum(shares[:dof], _LEAST_SHARE)))

    try:
        replicas = (
            [value(*modes(*moments, two.mean, two.cov)) for moments in jackknife_moments(one)],
            [value(*modes(one.mean, one.cov, *moments)) for moments in jackknife_moments(two)],
        )
    except np.linalg.LinAlgError:
        raise NoEstimate("The covariances hang on a few samples.") from None
    variance = sum((len(values) - 1) * float(np.var(values)) for values in replicas)
    return _tension(value(shares, squares), math.sqrt(variance), dof)


def _tension(value: float, error: float, dof: float) -> Tension:
    spread = (_n_sigma(value + error, dof) - _n_sigma(value - error, dof)) / 2
    return Tension(value, error, dof, math.exp(_ln_tail(value, dof)), _n_sigma(value, dof), spread)


def _n_sigma(value: float, dof: float) -> float:
    return sigma_from_log_p(_ln_tail(value, dof))


def _ln_tail(value: float, dof: float) -> float:
    """ln Pr(χ² ≥ value) for any positive `dof`, with the asymptotic series where the tail underflows."""
    from scipy.special import gammaincc

    shape, x = dof / 2, max(value, 0) / 2
    if (tail := gammaincc(shape, x)) > 1e-300:
        return math.log(tail)
    return (shape - 1) * math.log(x) - x - math.lgamma(shape) + math.log1p((shape - 1) / x)
