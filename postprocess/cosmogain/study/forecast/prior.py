"""What is known before a forecast's probe: a stored posterior, or that of a combination of data sets."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from cosmogain.chains.checks import surveys
from cosmogain.common.errors import InputError
from cosmogain.common.mpi import Failure, MPIPool
from cosmogain.common.results import Aside
from cosmogain.posteriors.stored import StoredPosterior
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.importance.stages import sample
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study
from cosmogain.study.store.pieces import Pieces


def surveys_in(target: Target, study: Study, models: Evaluators) -> frozenset[str]:
    """The measurements in a combination, unless it would count one twice."""
    stored, own = target.stored.surveys if target.stored else frozenset(), models.evaluator(target).surveys
    if shared := surveys.shared(stored, own):
        raise InputError(
            f"{target.prior} already has {', '.join(sorted(shared))}. Leave out what adds it again."
        )
    for group in study.overlaps:
        if len(both := group & {target.prior, *target.probes}) > 1:
            raise InputError(f"`overlaps` lists {' and '.join(sorted(both))}, so they cannot be combined.")
    return stored | own


def sampled(
    target: Target, wanted: Collection[str], study: Study, models: Evaluators
) -> tuple[StoredPosterior, list[str]]:
    """A combination's posterior in those of its parameters that are `wanted`, and notes on it."""
    with TemporaryDirectory() as folder:
        draws = sample(study, [target], models, MPIPool(lambda: None), Pieces(Path(folder)))[target]
    if isinstance(draws, Failure):
        raise InputError(f"{target} cannot be sampled: {draws.message}")
    run = TargetPosterior(target, models.evaluator(target), draws)
    names = tuple(name for name in run.evaluator.names if name in wanted)
    fitted = Aside(
        f"The prior is a density fitted to {draws.effective_size():,.0f} effective samples of {target}."
    )
    return StoredPosterior(names, {}, fitted, run.samples(names)), [*run.notes, fitted]
