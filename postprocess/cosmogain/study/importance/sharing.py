"""Which targets are the same, and which can take over each other's draws with the costly part of ln L."""

import json
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.models.build import partial_model, quietly
from cosmogain.models.evaluator import Evaluated, Evaluator
from cosmogain.study.evaluator import TargetEvaluator
from cosmogain.study.plan.targets import Target

_SPOT_CHECKS = 4
_SAME_LN_L = 1e-3


def identity(target: Target, evaluator: TargetEvaluator) -> Hashable:
    """Equal for targets that differ only in their names and those of their likelihoods."""
    return _model(target, evaluator), tuple(_likelihoods(target, evaluator).values())


def family(target: Target, evaluator: TargetEvaluator) -> Hashable:
    """Equal for targets in one box that have the same costly likelihoods, whatever cheap ones they add."""
    if target.stored or not evaluator.costly:
        return target
    likelihoods = _likelihoods(target, evaluator)
    return _model(target, evaluator), frozenset(likelihoods[name] for name in evaluator.costly)


def _model(target: Target, evaluator: TargetEvaluator) -> Hashable:
    blocks = {name: block for name, block in target.info.items() if name != "likelihood"}
    return target.stored, json.dumps(blocks, default=repr), evaluator.names, evaluator.derived


def _likelihoods(target: Target, evaluator: TargetEvaluator) -> dict[str, Hashable]:
    """What each likelihood is, whatever it is called. A function is told from another by its address."""
    given = target.info["likelihood"]
    return {
        name: (type(like), json.dumps(given[name], default=repr)) for name, like in evaluator.probes.items()
    }


def completed(
    target: Target,
    evaluator: TargetEvaluator,
    params: Array,
    donor: tuple[Target, TargetEvaluator],
    known: Evaluated,
) -> Evaluated:
    """The model at points where another of its family is `known`, from its cheap likelihoods alone.

    A likelihood may change with its companions. So a few points are evaluated whole, or all if those differ.
    """
    own, theirs = _likelihoods(target, evaluator), [*_likelihoods(*donor).values()]
    cheap = [name for name in evaluator.likelihoods if name not in evaluator.costly]
    reused, log_likes = np.isfinite(known.log_like), np.zeros((len(params), len(own)))
    for column, name in enumerate(own):
        if name not in cheap:
            log_likes[:, column] = known.log_likes[:, theirs.index(own[name])]
    if cheap:
        if (part := _cheap_part(evaluator)) is None:
            return evaluator(params)
        with quietly():
            found = part(params[:, [evaluator.names.index(name) for name in part.names]])
        reused &= np.isfinite(found.log_like)
        columns = [list(part.model.likelihood).index(name) for name in cheap]
        log_likes[:, [evaluator.likelihoods.index(name) for name in cheap]] = found.log_likes[:, columns]
    joined = known._replace(log_like=log_likes.sum(axis=1), log_likes=log_likes)
    checked = np.flatnonzero(reused)[:: max(1, reused.sum() // _SPOT_CHECKS)][:_SPOT_CHECKS]
    again = evaluator(params[rows := np.r_[checked, np.flatnonzero(~reused)]])
    if not np.allclose(again.log_likes[: len(checked)], log_likes[checked], rtol=1e-6, atol=_SAME_LN_L):
        return evaluator(params)
    fields = [field.copy() for field in joined]
    for field, values in zip(fields, again, strict=True):
        field[rows] = values
    return Evaluated(*fields)


@lru_cache(maxsize=4)
def _cheap_part(evaluator: TargetEvaluator) -> Evaluator | None:
    """The model without its costly likelihoods, unless the others cannot do without them."""
    with suppress(InputError), quietly():
        cheap = [name for name in evaluator.likelihoods if name not in evaluator.costly]
        return Evaluator(partial_model(evaluator.info, cheap))
    return None
