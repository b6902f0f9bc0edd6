"""A theory's inputs, for a prior that has other parameters or fewer, such as a chain in (H0, Ω_m).

What such a prior leaves open gets a stand-in value. That is sound only for a probe that cannot tell one value
from another, so each probe is tried.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.models.build import Block, dropped, is_constant, is_derived
from cosmogain.models.evaluator import Evaluated
from cosmogain.parameters import CONVERTIBLE, completed
from cosmogain.stats import thresholds
from cosmogain.study.evaluator import TargetEvaluator

_PREFIX = "assumed_"
# Planck 2018's value, another that is plausible, and the parameter that a user would set.
_STAND_INS = {
    "H0": (67.36, 73.0, "H0"),
    "omegam": (0.3153, 0.28, "omegam"),
    "baryon_fraction": (0.1571, 0.14, "ombh2"),
    "ns": (0.9649, 1.0, "ns"),
}
_THETAS = frozenset({"theta_MC_100", "cosmomc_theta", "thetastar", "theta_s_100"})
_REPLACED = {"omegam", "omegab", "omegac", "omegamh2", "hrdrag", "S8", "omnuh2"}
_CONVERT = "import_module('cosmogain.parameters').convert"


def with_theory_inputs(params: Block, *, drop: bool) -> dict[str, Any]:
    """A `params` block from which a theory has H0, ω_b and ω_c, and with an amplitude σ8 and n_s.

    `drop` keeps the parameters that they replace from a theory that would take anything it is given.
    """
    given = [name for name, param in params.items() if not is_derived(param)]
    sources = [name for name in given if name in CONVERTIBLE]
    if not {*sources} - {"mnu", "omnuh2", "logA", "As"}:
        return dict(params)

    def known() -> Collection[str]:
        return completed(dict.fromkeys([*sources, *assumed], 0.5))

    assumed: list[str] = []
    needed = ["ombh2", "omch2"] if _THETAS.intersection(given) else ["H0", "ombh2", "omch2"]
    if "H0" in needed and "H0" not in known():
        assumed.append("H0")
    if not {"omegam", "omegamh2", "omch2"} & {*known()}:
        assumed.append("omegam")
    if "ombh2" not in known():
        assumed.append("baryon_fraction")
    needed += ["rdrag"] * ("hrdrag" in given) + ["sigma8"] * ("S8" in given) + ["mnu"] * ("omnuh2" in given)
    if {"logA", "As", "sigma8", "S8"} & {*given} and "ns" not in given:
        assumed.append("ns")
        needed.append("ns")
    taken = {name: name for name in sources} | {name: _PREFIX + name for name in assumed}
    arguments = ", ".join(f"{name}={argument}" for name, argument in taken.items())
    block = dict(params) | {_PREFIX + name: {"value": _STAND_INS[name][0], "drop": True} for name in assumed}
    for name in needed:
        if name not in given and name in known():
            formula = f"lambda {', '.join(taken.values())}: {_CONVERT}({name!r}, {arguments})"
            block[name] = {"value": formula, "derived": False}
    for name in _REPLACED.intersection(sources) if drop else ():
        block[name] = dropped(block[name])
    return block


def require_no_effect(info: Block, points: Sequence[Mapping[str, float]], whose: str) -> None:
    """Refuse probes that depend on a stand-in of this cobaya input, at these values of its parameters."""
    assumed = stand_ins(info["params"])
    free = {_PREFIX + name: {"prior": {"min": 0, "max": 1e3}, "drop": True} for name in assumed}
    evaluator = TargetEvaluator({**info, "params": {**info["params"], **free}})

    def evaluated(point: Mapping[str, float], moved: str | None) -> Evaluated:
        values = {**point, **{_PREFIX + name: _STAND_INS[name][name == moved] for name in assumed}}
        return evaluator(np.array([[values[name] for name in evaluator.names]]))

    for name in assumed:
        trials = []
        for point in points:
            # A stand-in can take a wide prior out of the theory's range, and the other points still tell.
            with suppress(InputError):
                trials.append((evaluated(point, None), evaluated(point, name)))
        if (
            trials
            and _shift(*(Evaluated.join(found) for found in zip(*trials, strict=True)))
            > thresholds.MOST_STAND_IN_SHIFT
        ):
            missing = _STAND_INS[name][2]
            raise InputError(
                f"The probe depends on {missing}, of which {whose} says nothing. Use a chain that has it, "
                f"or give {missing} a value or a prior in the model."
            )


def _shift(first: Evaluated, second: Evaluated) -> float:
    """How far the predictions typically moved, in σ."""
    if not (kept := np.isfinite(first.log_like) & np.isfinite(second.log_like)).any():
        return 0.0
    if first.residuals.size:
        return float(np.median(np.linalg.norm((second.residuals - first.residuals)[kept], axis=1)))
    # A shift δ changes ln L by about δ |r|, and the best point gives a lower limit on the residual r.
    old, new = first.log_like[kept], second.log_like[kept]
    return float(np.median(np.abs(new - old) / np.sqrt(1 + 2 * (old.max() - old))))


def stand_ins(params: Block) -> list[str]:
    """The parameters for which a `params` block holds a stand-in value."""
    return [name for name in _STAND_INS if is_constant(params.get(_PREFIX + name))]
