"""The relative entropy from fitted densities, checked and corrected where the two sets of samples overlap."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.cloud import gram, solve
from cosmogain.stats.convergence import blocks
from cosmogain.stats.density import Density
from cosmogain.stats.estimate import Estimate, NoEstimate
from cosmogain.stats.ratio import QUADRATIC, Pool, Ratio, extended, fit_ratio, polynomial_features
from cosmogain.stats.samples import Samples

# This much of a plain Gaussian under each density keeps a row just past a fitted edge from dominating.
_GAUSSIAN_FLOOR = 1e-4
# Independent draws in the overlap that each term of a polynomial needs.
_DRAWS_PER_TERM = 4
_CHUNK = 4096
# So much of one set may lie beyond an edge found in the other, and the edge still be common to both.
_STRAYS = 0.005
# The share of the posterior that may lie beyond the prior's samples, if those are Gaussian and if not.
_MOST_UNSAMPLED = {True: 0.9, False: 0.3}


@dataclass(frozen=True, eq=False)
class _Fitted:
    """A density at the pooled rows, and how it would change with other samples."""

    own: slice
    log_pdf: Array
    raised: Array
    """How much of log_pdf is due to the Gaussian floor."""
    scores: Array
    """Uncorrelated over its own rows, with zero mean and unit variance there."""
    noise: float
    """The variance of the mean of a typical score."""
    variance: Array
    """The sampling variance of log_pdf at each row."""

    def influence(self, sensitivity: Array) -> Array:
        """The effect of each of its own rows on sensitivity · log_pdf."""
        return np.asarray((self.scores @ sensitivity.astype(np.float32)) @ self.scores[:, self.own])


@dataclass(frozen=True)
class _Candidate:
    nats: float
    error: float
    expected_loss: float
    """In telling new samples of the prior from those of the posterior."""


def flow_gain(prior: Samples, posterior: Samples, old_density: Density, new_density: Density) -> Estimate:
    """D = ⟨ln ratio⟩ over the posterior, for the better of two models of the ratio.

    One is the ratio of the densities, times a polynomial correction if the samples ask for it. It reaches
    into the prior's tail. The other is a polynomial alone, which is blind to edges that both densities share.
    """
    _require_support(prior, posterior, old_density)
    rows = np.vstack([prior.values, posterior.values])
    old = _fit_noise(prior, old_density, rows, slice(0, len(prior)))
    new = _fit_noise(
        posterior, new_density, rows, slice(len(prior), None), _cut_away(prior, new_density, rows)
    )
    pool = Pool.of(prior, posterior, 1 / old.noise, 1 / new.noise)
    depth = np.maximum(old.log_pdf[old.own].min() - old.log_pdf, 0)
    # A hollow, between modes or inside a curve, is as unsampled as the far tail, but the floor hides it.
    depth += np.where(old.raised > 1, np.minimum(old.raised, 5), 0)
    unsampled, gaussian = float(pool.average @ (depth > 0)), old_density.non_gaussianity == 0
    beyond = f"{unsampled:.0%} of the posterior lies beyond the prior's samples"
    if unsampled > _MOST_UNSAMPLED[gaussian]:
        raise NoEstimate(f"The overlap is too small: {beyond}, where nothing is known of the prior's shape.")

    features, sizes = polynomial_features(prior, posterior)
    guess = new.log_pdf - old.log_pdf
    overlap = pool.residuals(guess)[1].sum()
    # The prior's misfit at one place is larger than its mean, and grows in its tail.
    tail = max(0.0, prior.weights @ old.log_pdf[old.own] - pool.average @ old.log_pdf)
    doubt = 0.4 * (1 + tail) * math.sqrt(2 * old_density.misfit)
    affordable = [size for size in sizes if _DRAWS_PER_TERM * size <= overlap]
    best = _from_densities(pool, old, new, features, affordable, doubt)
    nats, error = best.nats, math.hypot(best.error, new_density.misfit)
    if len(affordable) > QUADRATIC:
        direct = _from_polynomial(pool, guess, features, sizes)
        # The model that tells the samples apart less well is off by about its deficit per draw of overlap.
        lead = best.expected_loss - direct.expected_loss
        deficits = np.maximum([lead - 3, -lead - 3], 0) / overlap
        error, nats = min(
            (math.hypot(error, deficits[0]), nats), (math.hypot(direct.error, deficits[1]), direct.nats)
        )
    if not gaussian:
        error = math.hypot(error, pool.average @ depth / 2)
    shape = "Gaussian" if gaussian else "of the fitted shape"
    notes = (f"{beyond}. The gain assumes that the prior stays {shape} there.",) if unsampled > 0.05 else ()
    return Estimate(float(nats), error, notes)


def _from_densities(
    pool: Pool, old: _Fitted, new: _Fitted, features: Array, sizes: list[int], doubt: float
) -> _Candidate:
    """The densities' ratio, drawn towards its correction by a polynomial of one of these `sizes`.

    The correction is noisy, so it is weighed against the `doubt` in the densities, a standard deviation,
    which is raised if the correction is significant at 3σ.
    """

    def judge(ratio: Ratio) -> tuple[_Candidate, Array]:
        influence, sensitivity = ratio.sensitivities()
        influence[old.own] -= old.influence(sensitivity)
        influence[new.own] += new.influence(sensitivity - pool.average)
        # A fitted log-density is low by half its variance at new points, and high by as much at its own.
        bias = sensitivity @ (old.variance - new.variance) / 2 + new.noise * len(new.scores)
        optimism = len(ratio.features) + pool.residuals(ratio.values)[1] @ (old.variance + new.variance)
        return _Candidate(float(ratio.mean - bias), pool.error(influence), ratio.loss + optimism), influence

    offset = new.log_pdf - old.log_pdf
    plain, plain_influence = judge(Ratio(pool, offset, features[:0], np.zeros(0)))
    if not sizes:
        return _Candidate(plain.nats, math.hypot(plain.error, doubt), plain.expected_loss)
    first = sizes[: QUADRATIC + 1][-1]
    ratio = extended(fit_ratio(pool, offset, features[:first], np.zeros(0)), features[: sizes[-1]], sizes)
    corrected, influence = judge(ratio)
    # Only the noise that the densities had not fitted already is overfitted anew.
    fresh = 1 - (plain.error / corrected.error) ** 2 if corrected.error > 1.05 * plain.error else 0
    change = corrected.nats - plain.nats - (fresh and fresh * ratio.overfit())
    noise = pool.error(influence - plain_influence) ** 2
    signal = max(doubt**2, change**2 - 9 * noise)
    share = signal and signal / (signal + noise)
    return _Candidate(
        plain.nats + share * change,
        math.sqrt((1 - share) * plain.error**2 + share * corrected.error**2),
        min(plain.expected_loss, corrected.expected_loss),
    )


def _from_polynomial(pool: Pool, guess: Array, features: Array, sizes: list[int]) -> _Candidate:
    quadratic, overlap = features[: sizes[QUADRATIC]], pool.residuals(guess)[1]
    starts = (solve(gram(quadratic, overlap), quadratic @ (overlap * guess)), np.zeros(len(quadratic)))
    start = min(starts, key=lambda coefficients: pool.loss(coefficients @ quadratic))
    ratio = extended(fit_ratio(pool, np.zeros_like(guess), quadratic, start), features, sizes)
    error = pool.error(ratio.sensitivities()[0])
    return _Candidate(ratio.mean - ratio.overfit(), error, ratio.loss + len(ratio.features))


def _require_support(prior: Samples, posterior: Samples, density: Density) -> None:
    # An edge that was found in the samples is known only to a fraction of their spread.
    margin = 0.03 * np.sqrt(np.diag(prior.cov))
    low, high = density.bounds.T
    outside = posterior.weights @ ((posterior.values < low - margin) | (posterior.values > high + margin))
    if outside[worst := outside.argmax()] > _STRAYS:
        raise NoEstimate(
            f"{outside[worst]:.1%} of the posterior lies outside the prior's range of {prior.names[worst]}, "
            f"[{low[worst]:.4g}, {high[worst]:.4g}], so the relative entropy is infinite. "
            "Do the runs have different priors, or are they in the wrong order?"
        )


def _cut_away(prior: Samples, new_density: Density, rows: Array) -> Array:
    """The rows beyond an edge of the posterior that the prior does not share."""
    low, high = new_density.bounds.T
    beyond = np.hstack([rows < low, rows > high])
    return np.asarray(beyond[:, prior.weights @ beyond[: len(prior)] > _STRAYS].any(axis=1))


def _fit_noise(
    samples: Samples, density: Density, rows: Array, own: slice, absent: Array | bool = False
) -> _Fitted:
    inside = np.clip(rows, *density.bounds.T)
    factor = np.linalg.cholesky(samples.cov)
    white = np.linalg.inv(factor) @ (rows - samples.mean).T
    gaussian = -np.einsum("in,in->n", white, white) / 2 - np.log(np.diag(factor) * np.sqrt(2 * np.pi)).sum()
    fitted = np.where(absent, -np.inf, density.log_pdf(inside))
    log_pdf = np.logaddexp(fitted, gaussian + np.log(_GAUSSIAN_FLOOR))
    scores = _whitened_scores(samples, density, inside)
    terms = scores[:, own] * samples.weights.astype(np.float32)
    if samples.lengths is not None:
        terms = np.add.reduceat(terms, [block.start for block in blocks(samples, 200)], axis=1)
    noise = float(np.vecdot(terms, terms).mean()) / (1 - 1 / terms.shape[1])
    # Beyond this the variance is no small correction, and the scores would swamp the error.
    variance = noise * np.einsum("kn,kn->n", scores, scores).astype(float)
    scores /= np.sqrt(np.maximum(variance / 2, 1))
    return _Fitted(own, log_pdf, log_pdf - fitted, scores, noise, np.minimum(variance, 2))


def _whitened_scores(samples: Samples, density: Density, rows: Array) -> Array:
    """In single precision and a chunk at a time, since they are the largest array of all."""
    mean: Any = 0
    products: Any = 0
    for chunk in _chunks(len(samples)):
        scores, weights = density.scores(samples.values[chunk]), samples.weights[chunk]
        mean, products = mean + scores @ weights, products + gram(scores, weights)
    cov = products - np.outer(mean, mean)
    scale = 1 / np.sqrt(np.maximum(np.diag(cov), 1e-10 * np.diag(products)) + 1e-300)
    variances, axes = np.linalg.eigh(cov * np.outer(scale, scale))
    spanned = variances > 1e-3
    whitener = axes[:, spanned].T / np.sqrt(variances[spanned, None]) * scale
    whitened = np.empty((len(whitener), len(rows)), dtype=np.float32)
    for chunk in _chunks(len(rows)):
        whitened[:, chunk] = np.clip(whitener @ (density.scores(rows[chunk]) - mean[:, None]), -1e12, 1e12)
    return whitened


def _chunks(n: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, n, _CHUNK)]
