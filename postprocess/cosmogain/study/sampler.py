"""Where to evaluate a target next.

The first stage draws from the prior. If reweighting that leaves too few effective samples, later stages draw
from densities fitted to prior × likelihood^temper, with the temper raised to 1 as fast as the draws allow.
"""

import math

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.stats import Density, Samples, fit_density
from cosmogain.stats.normal import Normal
from cosmogain.study.draws import REPLICATES, Draws, Stage, normalised
from cosmogain.study.space import Space, draw

_MOST_STAGES = 40
_MOST_EMPTY_STAGES = 8
_LEAST_FOR_A_RESULT = 300
_ROWS_TO_FIT = 50  # effective rows for each parameter
_NEARLY_GAUSSIAN = 0.1  # nats
# Proposals are fitted a little short of their target and widened, so that they cover its tails.
_SHORTFALL, _WIDENING = 0.85, 1.1


def next_stage(space: Space, draws: Draws | None, wanted: int, seed: int) -> Stage | None:
    """None once there are `wanted` effective samples. The stage depends on nothing but the arguments."""
    full = 2 ** math.ceil(math.log2(2.5 * wanted))
    if draws is None:
        return _stage(space, None, None, 0.0, full, seed)
    size, stages, dim = draws.effective_size(), len(draws.stages), draws.points.shape[1]
    if size >= wanted or (stages == _MOST_STAGES and size >= _LEAST_FOR_A_RESULT):
        return None
    if stages == _MOST_STAGES:
        raise InputError(f"{len(draws.points)} evaluations gave only {size:.0f} effective samples.")

    reached = draws.stages[-1].temper
    if draws.effective_size(0.0) < 5 * dim and draws.stages[-1].proposal is None:
        if stages == _MOST_EMPTY_STAGES:
            raise InputError(f"Nearly all of {len(draws.points)} draws from the prior have zero likelihood.")
        return _stage(space, draws, None, 0.0, full, seed)
    temper = _highest_temper(draws, min(_ROWS_TO_FIT * dim, 0.7 * draws.effective_size(_SHORTFALL * reached)))
    count = full if temper == 1 and size < wanted / 3 else full // 2
    return _stage(space, draws, _proposal(draws, temper), temper, count, seed)


def _highest_temper(draws: Draws, rows: float) -> float:
    low, high = max(draws.stages[-1].temper, 1e-12), 1.0
    if draws.effective_size(_SHORTFALL) >= rows:
        return 1.0
    for _ in range(14):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if draws.effective_size(_SHORTFALL * middle) >= rows else (low, middle)
    return low


def _proposal(draws: Draws, temper: float) -> Normal | Density:
    samples = Samples(draws.points, normalised(draws.log_weight(_SHORTFALL * temper)))
    density = fit_density(samples)
    if density.non_gaussianity < _NEARLY_GAUSSIAN:
        return Normal(samples.mean, _WIDENING**2 * samples.cov)
    return density


def _stage(
    space: Space, draws: Draws | None, proposal: Normal | Density | None, temper: float, count: int, seed: int
) -> Stage:
    earlier = draws.stages if draws else ()
    # Every target of one prior starts from the same draws, so their errors cancel in differences.
    streams = [np.random.default_rng([seed, len(earlier), replicate]) for replicate in range(REPLICATES)]
    each = count // REPLICATES
    points = np.concatenate(
        [draw(proposal, each, rng) if proposal else space.draw(each, rng) for rng in streams]
    )
    log_prior = space.log_pdf(points)

    log_mixture = math.log(count) + (proposal.log_pdf(points) if proposal else log_prior)
    for stage in earlier:
        log_density = stage.proposal.log_pdf(points) if stage.proposal else log_prior
        log_mixture = np.logaddexp(log_mixture, math.log(len(stage.points)) + log_density)
    if draws:
        at_old = math.log(count) + (proposal or space).log_pdf(draws.points)
        log_mixture = np.concatenate([np.logaddexp(earlier[-1].log_mixture, at_old), log_mixture])
    return Stage(proposal, temper, points, space.to_params(points), log_prior, log_mixture)
