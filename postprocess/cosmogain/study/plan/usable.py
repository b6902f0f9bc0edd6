"""The targets of one row, once their models are built and known to suit the prior."""

from collections.abc import Callable, Mapping

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.completion import require_no_effect, stand_ins
from cosmogain.study.plan.targets import BUILT_IN_MODEL, Target, Targets

Make = Callable[[Targets], tuple[Target, ...]]
_TRIAL_DRAWS = 16


def usable(
    make: Make, targets: Targets, models: Evaluators, centre: Mapping[str, float] | None = None
) -> tuple[Target, ...]:
    """What `make` gives, with a theory if its probes need one and with their mock data on the prior.

    The last target has all of the row's probes. It is an InputError if the row can have no sound result.
    Mock data are at `centre`, or else at that of the stored prior.
    """
    needed = make(targets)
    try:
        _build(needed, models)
    except InputError:
        # A prior in (H0, Ω_m) serves a probe of just those as it is. Others need a theory, and its inputs.
        targets = targets.with_theory()
        if make(targets) == needed:
            raise
        _build(needed := make(targets), models)
    whole = needed[-1]
    if (evaluator := models.evaluator(whole)).mocks and (
        at := centre or (whole.stored and whole.stored.centre)
    ):
        _build(needed := make(targets.with_mocks(evaluator.mocks_at(at))), models)
    for target in needed:
        if target.probes and stand_ins(target.info["params"]):
            space = models.space(target)
            points = space.to_params(space.draw(_TRIAL_DRAWS, np.random.default_rng(0)))
            values = [dict(zip(models.evaluator(target).names, point, strict=True)) for point in points]
            require_no_effect(target.info, values, f"the prior {target.prior}" if target.prior else "the box")
    return needed


def _build(needed: tuple[Target, ...], models: Evaluators) -> None:
    """Build each target's model, and refuse a prior that does not hold in it."""
    for target in needed:
        evaluator = models.evaluator(target)
        if not (stored := target.stored):
            continue
        notes = stored.require_valid_in(stored.model_of(evaluator.info), BUILT_IN_MODEL)
        target.notes.extend(note for note in notes if note not in target.notes)
        if target.info["theory"] and "theta_MC_100" in stored.names and "cosmomc_theta" in evaluator.unused:
            raise InputError(
                f"The prior {target.prior} has theta_MC_100, and this theory does not take cosmomc_theta. "
                "Leave it out of the prior's `parameters`."
            )
    # A pair compares a posterior with a run in the box, which must be of the same model.
    for stored in {target.stored for target in needed if target.stored}:
        for box in (target for target in needed if not target.stored and not target.probes):
            stored.require_valid_in(stored.model_of(models.evaluator(box).info), BUILT_IN_MODEL)
