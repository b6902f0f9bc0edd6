"""A prior whose predictions a polynomial gives between its draws."""

from dataclasses import dataclass, replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.density.fitted import fit_density
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.predictive.emulator import Emulator, fit_emulator, ridge_solve, slopes_of
from cosmogain.stats.predictive.prior_predictive import LogDensity, Predictive
from cosmogain.stats.samples.weighted import Samples, require_spread

_TRAINING_ROWS, _TEST_ROWS = 3000, 750
# Of the prior's σ: the distance over which the emulator's misses change. With nuisance parameters most of
# that change is along them, and tells nothing of the others.
_MISS_LENGTH, _MISS_LENGTH_WITH_NUISANCE = 0.5, 1.0
# The quantities are fitted like data that measure them to a tenth of the prior's σ.
_QUANTITY_WEIGHT = 10.0
_MEASURED = 2.0  # the least change of the predictions, in σ, over one σ of the prior
_MOST_INVERSE_MISS = 0.05  # of a parameter's σ


@dataclass(frozen=True, eq=False)
class EmulatedPrior:
    """The prior's draws, standardised, and what it predicts at any such point."""

    points: Array
    weights: Array
    y: Array
    mean: Array
    scale: Array
    factor: Array
    """The upper Cholesky factor of the covariance of the parameters that are not nuisance."""
    log_prior: LogDensity
    quantities: Emulator
    """Both are functions of those parameters alone."""
    model: Emulator
    bias: float
    """An allowance for the misses of the model and of a fitted density, in bits."""
    notes: tuple[str, ...]


def emulated(prior: Predictive, rng: np.random.Generator) -> EmulatedPrior:
    """Fit the polynomial, and test it on draws that it has not seen. It is withheld if it misses them."""
    assert prior.points is not None
    draws = Samples(prior.points, np.exp(prior.log_weights))
    dim, width = draws.dim - len(prior.nuisance), prior.y.shape[1]
    for count, kind in ((dim, ""), (len(prior.nuisance), "nuisance ")):
        if count > (most := thresholds.MOST_REDRAWN_PARAMETERS):
            raise Withheld(f"New draws are made in up to {most} {kind}parameters, not {count}.")
    require_spread(draws, "prior")
    scale = np.sqrt(np.diag(draws.cov))
    x = (draws.values - draws.mean) / scale
    # Gumbel's trick: a weighted sample without replacement.
    shuffled = np.argsort(-prior.log_weights - rng.gumbel(size=len(x)))[: _TRAINING_ROWS + _TEST_ROWS]
    train, test = np.array_split(shuffled, [min(_TRAINING_ROWS, len(x) * 4 // 5)])
    # One fit for both, so that a quantity which the data measure directly has exactly their error.
    both = fit_emulator(x[train], np.hstack([prior.y, _QUANTITY_WEIGHT * prior.quantities])[train])
    model = Emulator(both.terms, both.coefficients[:, :width].copy())
    terms, at_means = both.in_first(dim, np.zeros((1, len(prior.nuisance))))
    length = _MISS_LENGTH_WITH_NUISANCE if prior.nuisance else _MISS_LENGTH
    if (bias := _spurious_bits(model, x[test], prior.y[test], length)) > thresholds.MOST_EMULATOR_BITS:
        raise Withheld(f"No polynomial follows the predictions: the best may be {bias:.1g} bits off.")
    if (density := prior.log_prior) is None:
        fitted = fit_density(draws.select(draws.names[:dim]))
        density, bias = fitted.log_pdf, bias + fitted.misfit / LN2
    return EmulatedPrior(
        points=x,
        weights=draws.weights,
        y=prior.y,
        mean=draws.mean,
        scale=scale,
        factor=np.linalg.cholesky((draws.cov / np.outer(scale, scale))[:dim, :dim]).T,
        log_prior=lambda points: density(draws.mean[:dim] + scale[:dim] * points) + np.log(scale[:dim]).sum(),
        quantities=Emulator(terms, at_means[0, :, width:] / _QUANTITY_WEIGHT),
        model=model,
        bias=bias,
        notes=() if prior.log_prior else ("The prior is approximated by a density fitted to its draws.",),
    )


def straightened(prior: Predictive, fit: EmulatedPrior) -> Predictive:
    """The prior with the combinations that the data measure in place of as many parameters.

    The gain is the same in any coordinates. In these a posterior is straight, even if it is a long, curved
    thread in the parameters, as that of BAO is in H0, ω_b and ω_c. It is withheld if they fold over.
    """
    from scipy.linalg import qr

    dim, rows = len(fit.factor), np.argsort(-fit.weights, kind="stable")[: _TRAINING_ROWS + _TEST_ROWS]
    slopes = slopes_of(fit.model, fit.points[rows, None], np.eye(dim))[1].mean(axis=0)
    directions, strengths, combinations = np.linalg.svd(slopes)
    count = max(int(np.sum(strengths > _MEASURED)), 1)
    # The parameters that stay are those that best tell apart points with the same predictions.
    stay = qr(directions[:, count:].T, mode="r", pivoting=True)[1][: dim - count]
    draws = Samples(np.hstack([prior.y @ combinations[:count].T, fit.points[:, stay]]), fit.weights)
    points = (draws.values - draws.mean) / np.sqrt(np.diag(draws.cov))
    train, test = rows[::2], rows[1::2]
    inverse = fit_emulator(points[train], _QUANTITY_WEIGHT * fit.points[train])
    misses = np.linalg.norm(inverse(points[test]) / _QUANTITY_WEIGHT - fit.points[test], axis=1)
    if np.quantile(misses, 0.9) > _MOST_INVERSE_MISS:
        raise Withheld("Different parameters predict the same data, so a posterior has several modes.")
    return replace(prior, points=points, log_prior=None)


def _spurious_bits(model: Emulator, points: Array, outputs: Array, length: float) -> float:
    """Roughly what the misses at held-out points add to a gain.

    A miss counts in so far as no small step of the parameters makes up for it.
    """
    values, slopes = slopes_of(model, points[:, None], np.eye(points.shape[1]))
    misses = values - outputs[:, None]
    steps = ridge_solve(slopes, misses)
    squares = np.sum((misses - steps @ slopes) ** 2, axis=(1, 2)) + np.sum(steps**2, axis=(1, 2))
    return float(np.mean(np.log2(1 + squares / length**2)) / 2)
