"""The non-Gaussian parameter shift (Raveri & Doux 2021)."""

import math
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.convergence import effective_size, mean_error
from cosmogain.stats.density import Density, fit_density
from cosmogain.stats.estimate import NoEstimate
from cosmogain.stats.folds import fold_labels, subset
from cosmogain.stats.samples import Samples
from cosmogain.stats.significance import sigma_from_log_p, sigma_from_p

_FITS = 5
_PAIRS = 100_000
_DRAWS = 40_000
# With fewer independent samples than this beyond zero shift, the fit's tail is measured instead.
_LEAST_BEYOND = 4
# The jackknife cannot see a misfit that all flows share. Beyond two dimensions, on a curved posterior at a
# known 3σ, the rms miss is this fraction of the result.
_MISFIT, _NEARLY_GAUSSIAN = 0.07, 0.1
_UNIFORM_TOLERANCE = 0.05


@dataclass(frozen=True)
class Shift:
    """The probability of differences θ_A − θ_B less likely than zero, and its Gaussian equivalent."""

    p_value: float
    n_sigma: float
    n_sigma_err: float
    extrapolated: bool
    """True if zero lies beyond the samples, so that the number rests on the tail of a fitted density."""


def parameter_shift(a: Samples, b: Samples, *, seed: int = 0) -> Shift:
    """Flows fitted to several random pairings say which differences are less likely than zero.

    Those are then counted in fresh pairs, so that a flow only has to rank the differences. Each flow is
    fitted without one part of the samples, and the jackknife over them gives the error.
    """
    rng = np.random.default_rng(seed)
    names = [name for name, free in zip(a.names, _untouched(a) | _untouched(b), strict=True) if not free]
    if not names:
        raise NoEstimate("No parameter is constrained by both runs.")
    a, b = a.select(names), b.select(names)
    # The wider posterior decides the shape of the difference, so its rows keep their order and weights.
    wide, narrow = sorted((a, b), key=lambda samples: -np.linalg.slogdet(samples.cov)[1])
    wide_folds, narrow_folds = fold_labels(wide, _FITS), fold_labels(narrow, _FITS)
    fits = [
        fit_density(_differences(subset(wide, wide_folds != k), subset(narrow, narrow_folds != k), 0, rng))
        for k in range(_FITS)
    ]
    levels = [float(fit.log_pdf(np.zeros(a.dim))) for fit in fits]
    if not np.isfinite(levels).all():
        raise NoEstimate(
            "The posteriors do not overlap: zero shift lies beyond a hard edge of their difference."
        )
    misfit = _MISFIT if a.dim > 2 and fits[0].non_gaussianity > _NEARLY_GAUSSIAN else 0.0
    tested = _differences(wide, narrow, _PAIRS, rng)
    margins = np.maximum([fit.log_pdf(tested.values) for fit in fits] - np.c_[levels], -50)
    beyond = (margins.mean(axis=0) < 0).astype(float)
    p_value = min(1.0, float(tested.weights @ beyond))
    if p_value * effective_size(wide) < _LEAST_BEYOND:
        offset = wide.mean - narrow.mean
        distance = math.sqrt(offset @ np.linalg.solve(a.cov + b.cov, offset))
        sigmas = [_fitted_tail(*fitted, offset, distance, rng) for fitted in zip(fits, levels, strict=True)]
        # One needless layer in one flow can move so distant a tail a long way.
        n_sigma = float(np.median(sigmas))
        error = max(math.sqrt(_FITS - 1) * float(np.std(sigmas)), misfit * n_sigma)
        return Shift(math.erfc(n_sigma / math.sqrt(2)), n_sigma, error, True)
    sigmas = [sigma_from_p(share) for share in np.clip((margins < 0) @ tested.weights, p_value / 100, 1)]
    n_sigma = sigma_from_p(p_value)
    from_count = mean_error(tested, beyond) * math.sqrt(math.pi / 2) * math.exp(n_sigma**2 / 2)
    error = max(math.sqrt((_FITS - 1) * np.var(sigmas) + from_count**2), misfit * n_sigma)
    return Shift(p_value, n_sigma, error, False)


def _untouched(samples: Samples) -> Array:
    """The parameters that are uniform between their bounds, whatever the others are.

    They leave the probability as it is, but a flow rounds their edges, and would count each as a dimension.
    """
    spread = np.sqrt(np.diag(samples.cov))
    fills = np.abs(math.sqrt(12) * spread / np.diff(samples.bounds)[:, 0] - 1) < _UNIFORM_TOLERANCE
    explained = 1 - 1 / np.diag(np.linalg.inv(samples.cov / np.outer(spread, spread)))
    return np.asarray(fills & (explained < _UNIFORM_TOLERANCE))


def _differences(wide: Samples, narrow: Samples, at_least: int, rng: np.random.Generator) -> Samples:
    """Each row of `wide`, repeated to give `at_least` rows, less a random row of `narrow`."""
    repeats = max(1, -(-at_least // len(wide)))
    partners = rng.choice(len(narrow), repeats * len(wide), p=narrow.weights)
    return Samples(
        np.repeat(wide.values, repeats, axis=0) - narrow.values[partners],
        np.repeat(wide.weights, repeats),
        names=wide.names,
        lengths=[repeats * len(wide)] if wide.lengths or repeats > 1 else None,
    )


def _fitted_tail(
    fit: Density, level: float, centre: Array, distance: float, rng: np.random.Generator
) -> float:
    """The significance of the fit's mass below a log-density, from draws stretched until they reach it."""
    from scipy.special import logsumexp

    stretch = max(1.0, distance / math.sqrt(len(centre)))
    draws = fit.sample(_DRAWS, rng)
    ln_stretched = fit.log_pdf(centre + stretch * (draws - centre))
    ln_weights = ln_stretched - fit.log_pdf(draws) + len(centre) * math.log(stretch)
    ln_p = logsumexp(np.where(ln_stretched < level, ln_weights, -np.inf)) - math.log(_DRAWS)
    if not np.isfinite(ln_p):
        raise NoEstimate("The posteriors do not overlap, and their difference has no tail that reaches zero.")
    return sigma_from_log_p(min(ln_p, 0.0))
