"""The shapelet (Gram-Charlier) reconstruction of a density: Grandis et al. 2016, Appendix A."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import brief
from cosmogain.stats.density import hermite
from cosmogain.stats.density.distribution import (
    Distribution,
    Seed,
    draws_within,
    log_pdf_within,
    unbounded,
)
from cosmogain.stats.density.gaussian import Normal
from cosmogain.stats.polynomials import count
from cosmogain.stats.samples.adapters import as_samples
from cosmogain.stats.samples.convergence import autocorrelation_time, groups, thinned
from cosmogain.stats.samples.folds import subset
from cosmogain.stats.samples.weighted import Samples, require_spread

_MOST_DIMENSIONS = 12
_MOST_ORDER = 24
_MOST_CANDIDATES = 7000
_MOST_KEPT = 600
_SCALES = (0.5, 0.7, 0.85, 1.0, 1.1, 1.3, 1.6)
# In mean ln likelihood. Dips between scales reach about 0.005 for curved CMB posteriors.
_PAST_THE_PEAK = 0.02
_CUTS = np.geomspace(200, 2, 21)
_NORMALISING_DRAWS, _WIDENING = 8000, 1.4


@brief("cut", "scale")
@dataclass(frozen=True, eq=False)
class Shapelets(Distribution):
    """|Σ fₘ Bₘ(x)|, normalised, over the elliptical shapelets Bₘ whose signal to noise reaches `cut`."""

    centre: Array
    whitener: Array
    """(λC)^(−1/2)."""
    scale: float
    """λ."""
    cut: float
    """ν."""
    orders: Array
    """The index m of each shapelet (k, d), in order of falling signal to noise."""
    coefficients: Array
    signal_to_noise: Array
    log_norm: float = 0.0

    @cached_property
    def bounds(self) -> Array:
        return unbounded(len(self.centre))

    def log_pdf(self, points: ArrayLike) -> Array:
        """The log-density at points (..., d)."""
        size = np.array([len(self.orders)])
        return log_pdf_within(self.bounds, points, lambda x: _log_series(self, x, size)[0] - self.log_norm)

    def sample(self, n: int, rng: Seed = None) -> Array:
        """Draws (n, d), by rejection from a wider Gaussian. The envelope is approximate: a batch's peak."""
        generator, colour = np.random.default_rng(rng), np.linalg.inv(self.whitener)
        proposal = Normal(self.centre, _WIDENING**2 * colour @ colour.T / min(self.scale, 1))

        def draw(_: int) -> Array:
            points = proposal.sample(_NORMALISING_DRAWS, generator)
            ln_ratio = self.log_pdf(points) - proposal.log_pdf(points)
            return points.compress(generator.random(len(points)) < np.exp(ln_ratio - ln_ratio.max()), axis=0)

        return draws_within(self.bounds, n, draw)

    def refit(self, samples: Samples, *, seed: int = 0) -> "Shapelets":
        """The same orders, cut and scale, with the centre, shape and coefficients of other samples."""
        whitener = _whitener(samples, self.scale)
        coefficients = hermite.weighted_sums(*_projected(samples, whitener), self.orders)
        series = replace(self, centre=samples.mean, whitener=whitener, coefficients=coefficients)
        return replace(series, log_norm=float(_log_norms(series, np.array([len(self.orders)]), seed)[0]))


def fit_shapelets(
    samples: Any, *, cut: float | None = None, scale: float | None = None, seed: int = 0
) -> Shapelets:
    """Expand the samples' density in shapelets: p(x) ∝ |Σ fₘ Bₘ(x)| (Grandis et al. 2016, Appendix A).

    Bₘ are products of Hermite functions of (λC)^(−1/2) (x − mean), and fₘ is their mean over the samples.
    Whichever of ν and λ is not given maximises the likelihood (A.4) of a held-out quarter of the samples.
    λ is searched from 1 outwards, until that likelihood has clearly fallen.

    Args:
        samples: Anything that `as_samples` takes, in up to 12 parameters.
        cut: ν, the least signal to noise of a coefficient that is kept.
        scale: λ, which multiplies the samples' covariance C.
        seed: Fixes the draws that normalise the series.

    Returns:
        `Shapelets`.
    """
    source = as_samples(samples)
    if source.dim > _MOST_DIMENSIONS:
        raise InputError(f"Shapelets take up to {_MOST_DIMENSIONS} parameters, not {source.dim}.")
    if not all(value is None or 0 < value < np.inf for value in (cut, scale)):
        raise InputError(f"The shapelets' cut and scale must be positive, got {cut} and {scale}.")
    require_spread(source, "sample")
    source = thinned(source)
    if cut is None or scale is None:
        cuts = _CUTS if cut is None else np.array([cut])
        cut, scale = _tune(source, cuts, _SCALES if scale is None else (scale,), seed)
    series = _expand(source, scale)
    kept = _sizes(series, np.array([cut]))
    return replace(
        series,
        cut=cut,
        orders=series.orders[: kept[0]],
        coefficients=series.coefficients[: kept[0]],
        signal_to_noise=series.signal_to_noise[: kept[0]],
        log_norm=float(_log_norms(series, kept, seed)[0]),
    )


def _tune(samples: Samples, cuts: Array, scales: tuple[float, ...], seed: int) -> tuple[float, float]:
    """The cut and the scale, searched from the middle outwards, that make a held-out quarter most likely."""
    held_out = np.zeros(len(samples), dtype=bool)
    held_out[groups(samples, 4)[-1]] = True
    train, test = subset(samples, ~held_out), subset(samples, held_out)

    def best_at(scale: float) -> tuple[float, float, float]:
        series = _expand(train, scale)
        sizes, first = np.unique(_sizes(series, cuts), return_index=True)
        likelihoods = _log_series(series, test.values, sizes) @ test.weights - _log_norms(series, sizes, seed)
        return likelihoods.max(), float(cuts[first[likelihoods.argmax()]]), scale

    middle = len(scales) // 2
    best = best_at(scales[middle])
    for side in (scales[:middle][::-1], scales[middle + 1 :]):
        for found in map(best_at, side):
            if found[0] < best[0] - _PAST_THE_PEAK:
                break
            best = max(best, found)
    return best[1:]


def _sizes(series: Shapelets, cuts: Array) -> Array:
    """How many terms of the series reach each cut in signal to noise."""
    return np.asarray(np.maximum((series.signal_to_noise >= cuts[:, None]).sum(axis=1), 1))


def _whitener(samples: Samples, scale: float) -> Array:
    """(λC)^(−1/2), from the symmetric root of the correlations, so that units do not matter."""
    spread = np.sqrt(np.diag(samples.cov))
    variances, axes = np.linalg.eigh(samples.cov / np.outer(spread, spread))
    return np.asarray((axes / np.sqrt(scale * variances)) @ axes.T / spread)


def _projected(samples: Samples, whitener: Array) -> tuple[Array, Array]:
    """The whitened rows (d, n), and their weights times the shapelets' Gaussian factor."""
    y = whitener @ (samples.values - samples.mean).T
    return y, samples.weights * np.exp(-(y**2).sum(axis=0) / 2)


def _expand(samples: Samples, scale: float) -> Shapelets:
    """The coefficients (A.2) with the highest signal to noise, among all up to a total order."""
    order = max(k for k in range(_MOST_ORDER + 1) if count(samples.dim, k) <= _MOST_CANDIDATES)
    whitener = _whitener(samples, scale)
    orders, means, squares = hermite.all_sums(*_projected(samples, whitener), order)
    variances = squares - means**2 * (samples.weights @ samples.weights)
    noise = np.sqrt(np.maximum(variances, 0.05 * squares) * autocorrelation_time(samples))
    signal_to_noise = np.abs(means) / noise
    best = np.argsort(-signal_to_noise)[:_MOST_KEPT]
    return Shapelets(samples.mean, whitener, scale, 0, orders[best], means[best], signal_to_noise[best])


def _log_series(series: Shapelets, points: Array, sizes: Array) -> Array:
    """ln |series| (sizes, n) at the points, cut after each of `sizes` terms and not normalised."""
    y = series.whitener @ (points - series.centre).T
    log_sums = np.log(
        np.maximum(np.abs(hermite.partial_sums(y, series.orders, series.coefficients, sizes)), 1e-300)
    )
    return np.asarray(log_sums - (y**2).sum(axis=0) / 2 + np.linalg.slogdet(series.whitener)[1])


@lru_cache(maxsize=4)
def _normalising_draws(dim: int, seed: int) -> tuple[Array, Array]:
    """Whitened points (d, n), and the shapelets' Gaussian factor over the density that drew them."""
    y = _WIDENING * np.random.default_rng(seed).standard_normal((dim, _NORMALISING_DRAWS))
    return y, np.exp((_WIDENING**-2 - 1) * (y**2).sum(axis=0) / 2) * (_WIDENING * np.sqrt(2 * np.pi)) ** dim


def _log_norms(series: Shapelets, sizes: Array, seed: int) -> Array:
    """ln ∫|series|: the signed integral is analytic, and only the negative parts need Monte Carlo."""
    integrals = np.zeros(_MOST_ORDER + 1)
    even = np.arange(2, _MOST_ORDER + 1, 2)
    integrals[::2] = np.sqrt(2) * np.pi**0.25 * np.cumprod(np.r_[1, np.sqrt((even - 1) / even)])
    signed = np.cumsum(series.coefficients * integrals[series.orders].prod(axis=1))[sizes - 1]
    y, weights = _normalising_draws(len(series.centre), seed)
    negative = (
        np.maximum(-hermite.partial_sums(y, series.orders, series.coefficients, sizes), 0)
        @ weights
        / _NORMALISING_DRAWS
    )
    return np.asarray(np.log(np.maximum(signed + 2 * negative, np.abs(signed))))
