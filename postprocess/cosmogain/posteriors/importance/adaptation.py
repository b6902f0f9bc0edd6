"""Where to evaluate a target next.

The first stage draws from the prior. If reweighting that leaves too few effective samples, later stages draw
from densities fitted to prior × likelihood^beta, raising the inverse temperature beta to 1 as fast as the
draws allow.
"""

import math

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.posteriors.importance.draws import REPLICATES, ImportanceSample, Stage, log_shares, normalised
from cosmogain.posteriors.importance.proposals import DefensiveMixture
from cosmogain.posteriors.importance.space import Space
from cosmogain.stats import Samples, fit_density, thresholds
from cosmogain.stats.density.distribution import Distribution
from cosmogain.stats.density.gaussian import Normal

_MOST_STAGES = 40
_MOST_EMPTY_STAGES = 8
_ROWS_TO_FIT = 50  # effective rows for each parameter
_CLIPPED = 5  # draws for each parameter
_LEAST_EFFICIENCY = 0.2
_WIDENING, _DEFENSIVE_WIDENING = 1.1, 1.4
# A flexible fit is too high at the very draws that it was fitted to, which would bias their weights low.
_FITTED_DISCOUNT = 0.05


def next_stage(space: Space, draws: ImportanceSample | None, wanted: int, seed: int) -> Stage | None:
    """The points to evaluate next, or None at `wanted` effective samples. It depends on nothing else."""
    full = 2 ** math.ceil(math.log2(2.5 * wanted))
    if draws is None:
        return _stage(space, None, None, 0.0, full, seed)
    size, stages, dim = draws.effective_size(), len(draws.stages), draws.points.shape[1]
    if size >= wanted or (stages == _MOST_STAGES and size >= thresholds.LEAST_EFFECTIVE_DRAWS):
        return None
    if stages == _MOST_STAGES:
        raise InputError(f"{len(draws.points)} evaluations gave only {size:.0f} effective samples.")

    last = draws.stages[-1]
    if last.proposal is None and draws.effective_size(0.0) < 5 * dim:
        if stages == _MOST_EMPTY_STAGES:
            raise InputError(f"Nearly all of {len(draws.points)} draws from the prior have zero likelihood.")
        return _stage(space, draws, None, 0.0, full, seed)
    if last.beta == 1 and _efficiency(draws) >= _LEAST_EFFICIENCY:
        return _stage(space, draws, last.proposal, 1.0, full if size < wanted * 2 / 3 else full // 2, seed)
    beta = _highest_beta(draws, min(_ROWS_TO_FIT * dim, 0.7 * draws.effective_size(last.beta)))
    count = full if beta == 1 and size < wanted / 3 else full // 2
    return _stage(space, draws, _proposal(draws, beta), beta, count, seed)


def _highest_beta(draws: ImportanceSample, rows: float) -> float:
    """The highest inverse temperature at which the draws have `rows` effective samples, by bisection."""
    if draws.effective_size() >= rows:
        return 1.0
    low, high = max(draws.stages[-1].beta, 1e-12), 1.0
    for _ in range(14):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if draws.effective_size(middle) >= rows else (low, middle)
    return low


def _proposal(draws: ImportanceSample, beta: float) -> Distribution:
    """A Gaussian for prior × likelihood^beta, or a flexible fit once most Gaussian draws go to waste."""
    weights = normalised(draws.log_weight(beta))
    # A few heavy draws in a tail would leave nothing to fit, so they are clipped (Koblents & Míguez 2015).
    heaviest = np.sort(weights[weights > 0])[-_CLIPPED * draws.points.shape[1] :][0]
    samples = Samples(draws.points[weights > 0], np.minimum(weights[weights > 0], heaviest))
    last = draws.stages[-1].proposal
    if last is None or (isinstance(last, Normal) and _efficiency(draws) >= _LEAST_EFFICIENCY):
        return Normal(samples.mean, _WIDENING**2 * samples.cov)
    return DefensiveMixture(fit_density(samples), Normal(samples.mean, _DEFENSIVE_WIDENING**2 * samples.cov))


def _efficiency(draws: ImportanceSample) -> float:
    """The effective fraction of the last stage's draws, on their own, for what they were aimed at."""
    last = draws.stages[-1]
    assert last.proposal is not None
    latest = slice(-len(last.points), None)
    log_target = draws.log_weight(last.beta)[latest] + last.log_mixture[latest]
    weights = normalised(log_target - last.proposal.log_pdf(last.points))
    return 1 / float(weights @ weights) / weights.size if weights.any() else 0.0


def _stage(
    space: Space,
    draws: ImportanceSample | None,
    proposal: Distribution | None,
    beta: float,
    count: int,
    seed: int,
) -> Stage:
    """`count` draws of the proposal or the prior, and the mixture's density at all points so far."""
    earlier = draws.stages if draws else ()
    # Every target of one prior starts from the same draws, so their errors cancel in differences.
    streams = [np.random.default_rng([seed, len(earlier), replicate]) for replicate in range(REPLICATES)]
    each = count // REPLICATES
    points = np.concatenate(
        [proposal.quasi_sample(each, rng) if proposal else space.draw(each, rng) for rng in streams]
    )
    log_prior = space.log_pdf(points)

    log_mixture = math.log(count) + (proposal.log_pdf(points) if proposal else log_prior)
    is_new_fit = isinstance(proposal, DefensiveMixture) and proposal is not earlier[-1].proposal
    log_discount = math.log(_FITTED_DISCOUNT) if is_new_fit else 0.0
    for stage, log_share in zip(earlier, log_shares(earlier), strict=True):
        log_density = stage.proposal.log_pdf(points) if stage.proposal else log_prior
        log_mixture = np.logaddexp(
            log_mixture, log_discount + log_share + math.log(len(stage.points)) + log_density
        )
    if draws:
        at_old = math.log(count) + (proposal or space).log_pdf(draws.points)
        log_mixture = np.concatenate(
            [np.logaddexp(log_discount + earlier[-1].log_mixture, at_old), log_mixture]
        )
    return Stage(proposal, log_discount, beta, points, space.to_params(points), log_prior, log_mixture)
