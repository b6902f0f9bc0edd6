"""What a probe says about its own nuisance parameters, which a gain in the cosmology leaves out.

By the chain rule, D(θ) = D(θ, ν) − ⟨ln p(ν | θ) − ln π(ν)⟩ over the posterior. Both terms need only the
posterior, so the gain is known however little of the prior's sample lies under it.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import thresholds
from cosmogain.stats.density.gaussian import Normal
from cosmogain.stats.polynomials import count, monomials
from cosmogain.stats.samples.density_slope import systematic_rows
from cosmogain.study.importance.posterior import TargetPosterior, with_errors

_ROWS, _REDRAWS = 192, 6
_DRAWS_PER_TERM = 40
_MOST_SCORE = 8.0


def nuisance_gain(run: TargetPosterior, nuisance: Sequence[str], given: Sequence[str], seed: int) -> Measured:
    """⟨ln p(ν | θ) − ln π(ν)⟩ in nats, for the parameters ν in `nuisance` and θ in `given`.

    A Gaussian q(ν | θ) is fitted to the normal scores of ν in their priors. What it misses, ⟨ln p / q⟩, is
    found by evaluating the model at new draws of q. Counting each row's own ν among those gives a lower
    bound, and leaving it out an upper one. Half their gap is the systematic error.
    """
    evaluator, weights = run.evaluator, run.at_samples(normalised(run.log_weight))
    weights, priors = weights / weights.sum(), [evaluator.priors[name] for name in nuisance]
    values = run.at_samples(run.columns(nuisance))
    scores = np.column_stack(
        [ndtri(prior.cdf(column)) for prior, column in zip(priors, values.T, strict=True)]
    )
    scores = scores.clip(-_MOST_SCORE, _MOST_SCORE)
    means, misses = _fitted(scores, run.at_samples(run.columns(given)), weights)
    fit = Normal(np.zeros(len(priors)), (misses.T * weights) @ misses)
    prior = Normal(np.zeros(len(priors)), np.eye(len(priors)))
    log_ratio = fit.log_pdf(misses) - prior.log_pdf(scores)
    fitted = with_errors(
        lambda _, new: np.average(log_ratio, weights=run.at_samples(normalised(new))), run, run
    )

    rows = systematic_rows(weights, _ROWS)
    redrawn = fit.sample(len(rows) * _REDRAWS, np.random.default_rng(seed))
    moved = (means[rows].repeat(_REDRAWS, axis=0) + redrawn).clip(-_MOST_SCORE, _MOST_SCORE)
    points = run.at_samples(run.draws.params)[rows].repeat(_REDRAWS, axis=0)
    for name, each, column in zip(nuisance, priors, moved.T, strict=True):
        points[:, evaluator.names.index(name)] = each.ppf(ndtr(column))
    old, new = run.draws.evaluated, evaluator(points)
    own = run.at_samples(old.log_like + old.log_cuts)[rows] - log_ratio[rows]
    others = (new.log_like + new.log_cuts + prior.log_pdf(moved) - fit.log_pdf(redrawn)).reshape(-1, _REDRAWS)
    upper = own - logsumexp(others, axis=1) + math.log(_REDRAWS)
    lower = own - logsumexp(np.c_[others, own], axis=1) + math.log(_REDRAWS + 1)
    if not (gap := float(np.mean(upper - lower)) / 2) < thresholds.MOST_NUISANCE_GAP:
        raise Withheld(f"At a fixed cosmology, {', '.join(nuisance)} are far from Gaussian.")
    missed = (upper + lower) / 2
    error = math.hypot(missed.std() / math.sqrt(len(rows)), gap)
    return fitted + Measured(float(missed.mean()), error, systematic=gap)


def _fitted(scores: Array, given: Array, weights: Array) -> tuple[Array, Array]:
    """A polynomial in `given` for the scores, and its residuals."""
    size, centred = 1 / float(weights @ weights), given - weights @ given
    degree = 2 if _DRAWS_PER_TERM * count(given.shape[1], 2) <= size else 1
    terms, root = monomials((centred / np.sqrt(weights @ centred**2)).T, degree).T, np.sqrt(weights)[:, None]
    means = terms @ np.linalg.lstsq(terms * root, scores * root)[0]
    return means, scores - means
