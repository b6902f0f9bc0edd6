"""A prior whose predictions a polynomial gives between its draws."""

from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.density.fitted import fit_density
from cosmogain.stats.predictive.emulator import Emulator, fit_emulator, ridge_solve, slopes_of
from cosmogain.stats.predictive.prior_predictive import LogDensity, Predictive
from cosmogain.stats.samples.weighted import Samples, require_spread

_TRAINING_ROWS, _TEST_ROWS = 3000, 750
# Of the prior's σ: the distance over which the emulator's misses change. With nuisance parameters most of
# that change is along them, and tells nothing of the others.
_MISS_LENGTH, _MISS_LENGTH_WITH_NUISANCE = 0.5, 1.0
# The quantities are fitted like data that measure them to a tenth of the prior's σ.
_QUANTITY_WEIGHT = 10.0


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
    """An allowance for the model's misses, in bits."""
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
    density = prior.log_prior or fit_density(draws.select(draws.names[:dim])).log_pdf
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


def _spurious_bits(model: Emulator, points: Array, outputs: Array, length: float) -> float:
    """Roughly what the misses at held-out points add to a gain.

    A miss counts in so far as no small step of the parameters makes up for it.
    """
    values, slopes = slopes_of(model, points[:, None], np.eye(points.shape[1]))
    misses = values - outputs[:, None]
    steps = ridge_solve(slopes, misses)
    squares = np.sum((misses - steps @ slopes) ** 2, axis=(1, 2)) + np.sum(steps**2, axis=(1, 2))
    return float(np.mean(np.log2(1 + squares / length**2)) / 2)
