"""The height of a likelihood's peak, from samples that all lie below it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import polynomials, thresholds
from cosmogain.stats.samples.convergence import groups
from cosmogain.stats.samples.jackknife import Jackknife
from cosmogain.stats.samples.weighted import Samples

_GROUPS = 20
_BETAS = 1.25 ** np.arange(1, 22)
_ROWS_PER_TERM, _MOST_ROWS, _MOST_TERMS = 8, 12_000, 900


@dataclass(frozen=True, eq=False)
class Peak:
    """The largest ln L, and the matrix −∂² ln L / ∂θ² near it, if the samples are enough to fit that."""

    height: Measured
    curvature: Array | None = None


def peak(samples: Samples, ln_l: Array) -> Peak:
    """The maximum of ln L within the samples' bounds, by the more precise of two extrapolations.

    The best of n samples in d dimensions falls short by about d n^(−2/d) / e, so it is only a lower limit.

    Args:
        samples: Of the posterior, in the sampled parameters.
        ln_l: Its value at each row.
    """
    best = float(ln_l[samples.weights > 0].max())
    fitted = _from_polynomials(samples, ln_l - best)
    found = [each for each in (_from_cooling(samples, ln_l - best), fitted and fitted.height) if each]
    if not found:
        raise Withheld("The samples are too few to find the best fit.")
    height = min(found, key=lambda each: each.error)
    return Peak(replace(height, value=best + max(height.value, 0.0)), fitted.curvature if fitted else None)


def _from_cooling(samples: Samples, ln_l: Array) -> Measured | None:
    """⟨ln L⟩ + β Var(ln L) under prior × L^β, which is the maximum wherever the volume grows as a power.

    That holds on a curved ridge and against a bound too. What is left falls as 1/β², so the change from β/2
    measures it.
    """
    parts, ln_l = groups(samples, _GROUPS), np.where(samples.weights > 0, ln_l, 0.0)
    jackknife, powers = Jackknife.of(len(parts)), ln_l ** np.arange(3)[:, None]
    with np.errstate(divide="ignore"):
        log_weights = np.log(samples.weights)

    def estimate(beta: float) -> tuple[Array, float]:
        tempered = log_weights + (beta - 1) * ln_l
        weights = np.exp(tempered - tempered.max())
        sums = np.array([powers[:, rows] @ weights[rows] for rows in parts])
        total, first, second = np.vstack([sums.sum(axis=0), sums.sum(axis=0) - sums]).T
        mean = first / total.clip(1e-300)
        return mean + beta * (second / total.clip(1e-300) - mean**2), total[0] ** 2 / (weights @ weights)

    found = []
    for beta in _BETAS:
        replicas, size = estimate(beta)
        if size < thresholds.PEAK_LEAST_SAMPLES:
            break
        warmer = max(beta / 2, 1.0)
        drift = abs(replicas[0] - estimate(warmer)[0][0]) / min((beta / warmer) ** 2 - 1, 1)
        error = math.hypot(math.sqrt(jackknife.variance(replicas)), drift)
        found.append(Measured(float(replicas[0]), error, systematic=float(drift)))
    if not found:
        return None
    # The coldest has the least bias. A warmer one can look precise by chance, but not far from it.
    chosen = min(found, key=lambda each: each.error)
    return replace(chosen, error=math.hypot(chosen.error, chosen.value - found[-1].value))


def _from_polynomials(samples: Samples, ln_l: Array) -> Peak | None:
    """The maximum of a cubic fitted to the better half of the rows, or of a quadratic if those are few.

    Its error is the fit's scatter, and the change if only the best quarter is used.
    """
    if samples.dim > math.sqrt(2 * _MOST_TERMS):
        return None
    order = np.unique(np.where(samples.weights > 0, -ln_l, np.inf), return_index=True)[1]
    order = order[samples.weights[order] > 0]
    mass = np.cumsum(samples.weights[order])
    half = order[: np.searchsorted(mass, mass[-1] / 2) + 1]
    half = half[:: -(-len(half) // _MOST_ROWS)]
    most = min(len(half) // _ROWS_PER_TERM, _MOST_TERMS)
    if not (degree := next((k for k in (3, 2) if polynomials.count(samples.dim, k) <= most), 0)):
        return None
    values, scale = samples.values[half], np.sqrt(np.diag(samples.cov)).clip(1e-150)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((values / scale).T)))
    if variances[0] < 1e-10 * variances[-1]:
        return None
    whiten = axes / np.sqrt(variances) / scale[:, None]
    white = (values - values[0]) @ whiten
    table = polynomials.monomials(white.T, degree).T
    ends = _covered(values).clip(*samples.bounds.T[..., None]) - values[0][:, None]
    heights, scatter = [], 0.0
    for rows in (slice(None), slice(len(half) // 2)):
        part = table[rows]
        coefficients = np.linalg.lstsq(part.T @ part, part.T @ ln_l[half][rows])[0]
        heights.append(_climbed(coefficients, degree, whiten, ends, white))
        scatter = float(np.std(part @ coefficients - ln_l[half][rows]))
    error = math.hypot(scatter, heights[1] - heights[0], min(heights[1], 0.0))
    quadratic = np.linalg.lstsq(table[:, : polynomials.count(samples.dim, 2)], ln_l[half])[0]
    hessian = polynomials.gradient(quadratic, samples.dim, 2)[:, 1 : samples.dim + 1]
    return Peak(Measured(heights[1], error, systematic=error), -whiten @ hessian @ whiten.T)


def _covered(points: Array) -> Array:
    """The range (d, 2) of some points, with a margin that reaches any bound against which they lie."""
    margin = 0.1 * np.ptp(points, axis=0)
    return np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])


def _climbed(coefficients: Array, degree: int, whiten: Array, ends: Array, white: Array) -> float:
    """The polynomial's local maximum from the best row, within the range `ends` that the rows cover."""
    from scipy.optimize import LinearConstraint, minimize

    slopes = polynomials.gradient(coefficients, len(whiten), degree)

    def depth(point: Array) -> tuple[float, Array]:
        terms = polynomials.monomials(point[:, None], degree)[:, 0]
        return -float(coefficients @ terms), -slopes @ terms

    widths = np.ptp(ends, axis=1)[:, None]
    inside = LinearConstraint(np.linalg.inv(whiten).T / widths, *(ends / widths).T)
    reach = _covered(white)
    return -float(minimize(depth, white[0], jac=True, method="SLSQP", bounds=reach, constraints=inside).fun)
