"""Sampling all of a study's targets together, a stage at a time, in pieces that any rank can take."""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.mpi import Failure, MPIPool
from cosmogain.models.evaluator import Evaluated
from cosmogain.posteriors.importance.adaptation import next_stage
from cosmogain.posteriors.importance.draws import ImportanceSample, Stage
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study
from cosmogain.study.store.pieces import Pieces

_PIECE = 256


def sample(
    study: Study, targets: list[Target], models: Evaluators, pool: MPIPool, kept: Pieces
) -> dict[Target, ImportanceSample | Failure]:
    """Each target's draws, at the study's effective sample size, or why it has none."""
    found: dict[Target, ImportanceSample] = {}
    failed: dict[Target, Failure] = {}

    def plan(target: Target) -> Stage | None:
        return next_stage(models.space(target), found.get(target), study.effective_samples, study.seed)

    def evaluate(piece: tuple[Target, Array]) -> Evaluated:
        target, params = piece
        return kept.evaluate(models.evaluator(target), params)

    kept.discard_stale(map(models.evaluator, targets), pool)
    active, number = targets, 0
    while active:
        number += 1
        stages: dict[Target, Stage] = {}
        for target, stage in zip(active, pool.map(plan, active), strict=True):
            if isinstance(stage, Failure):
                failed[target] = stage
            elif stage is not None:
                stages[target] = stage
        pieces = [(target, params) for target, stage in stages.items() for params in _pieces(stage)]
        results = iter(pool.map(evaluate, pieces, f"Stage {number}: {len(stages)} posteriors"))
        for target, stage in stages.items():
            parts = [next(results) for _ in _pieces(stage)]
            if failure := next((part for part in parts if isinstance(part, Failure)), None):
                failed[target] = failure
                continue
            before = found.get(target)
            done = [part for part in parts if not isinstance(part, Failure)]
            found[target] = ImportanceSample(
                (*before.stages, stage) if before else (stage,),
                Evaluated.join([before.evaluated, *done] if before else done),
            )
        active = [target for target in stages if target not in failed]
    return {**found, **failed}


def _pieces(stage: Stage) -> list[Array]:
    """A stage's points in batches. Those with no prior density are NaN, so that no theory sees them."""
    params = np.where(np.isfinite(stage.log_prior)[:, None], stage.params, np.nan)
    return [params[start : start + _PIECE] for start in range(0, len(params), _PIECE)]
