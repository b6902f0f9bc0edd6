"""What can be checked of any cobaya likelihood without knowing the right answer."""

import logging
import math
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from cobaya.log import LoggedError, NoLogging

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.models.build import Block
from cosmogain.models.fiducial import COSMOLOGY, centre, fiducial_model
from cosmogain.probes.shear.feedback import HEATING, MODEL

_WIDTHS = {"H0": 5.0, "ombh2": 0.001, "omch2": 0.02, "As": 2e-10, "ns": 0.03, "tau": 0.01}
_TOLERANCE = 0.1  # in χ², or about 0.3σ
_SECONDS = 0.5

_Status = Literal["ok", "FAILED", "skipped"]
_Outcome = tuple[_Status, str]


class Finding(NamedTuple):
    """The outcome of one check, with a sentence for the user."""

    check: str
    status: _Status
    detail: str


class _Trial:
    """The likelihood with one theory. A point is given by its changes from the centre."""

    def __init__(self, likelihood: Block, theory: str, block: Block, params: Block) -> None:
        free = {name: {"prior": [-1e3, 1e3], "ref": value} for name, value in COSMOLOGY.items()}
        self.theory = theory
        self._evaluator = evaluator = fiducial_model({"probe": likelihood}, block, params, free)
        self.probe, names = evaluator.probes["probe"], evaluator.names
        self.uses_theory = any(evaluator.model.requested().values())
        self.centre = dict(zip(names, centre(evaluator), strict=True))
        own = {
            name: float(evaluator.priors[name].std())
            for name in names
            if name in params or name not in COSMOLOGY
        }
        self.widths = {name: _WIDTHS[name] for name in _WIDTHS if name in names} | own
        self.first = self({})

    def __call__(self, changes: Block) -> tuple[float, Array | None]:
        """ln L, and the whitened residual if the probe has one."""
        point = {name: changes.get(name, value) for name, value in self.centre.items()}
        value = self._evaluator.log_like(point.values(), cached=False)
        if not math.isfinite(value):
            where = ", ".join(f"{name} = {x:.4g}" for name, x in point.items())
            raise InputError(f"ln L is {value} with {self.theory} at {where}.")
        return value, self._evaluator.residual()

    def moved(self, steps: Array) -> dict[str, float]:
        """The point at these steps from the centre, in units of each parameter's width."""
        pairs = zip(self.widths.items(), steps.tolist(), strict=True)
        return {name: self.centre[name] + width * step for (name, width), step in pairs}

    def residual(self, point: Block) -> Array:
        """The whitened residual, of a probe that has one."""
        _, residual = self(point)
        assert residual is not None
        return residual

    def seconds(self) -> float:
        """The median CPU time of a call, with every parameter changing."""
        rng, times = np.random.default_rng(0), list[float]()
        while sum(times) < _SECONDS and len(times) < 1000:
            point = self.centre | self.moved(0.05 * rng.standard_normal(len(self.widths)))
            begun = time.process_time()
            self._evaluator.log_like(point.values())
            times.append(time.process_time() - begun)
        return float(np.median(times))


def check_probe(likelihood: Block, params: Block) -> Iterator[Finding]:
    """Check that a likelihood evaluates, agrees between Fast and camb, recovers mock data, and time it.

    `likelihood` holds `class` and its options. `params` adds to Planck's cosmology and to its own.
    """
    with NoLogging(logging.CRITICAL):
        trials, refusals = _trials(likelihood, params)
        for check, step in (("evaluates", _evaluates), ("Fast and camb", _compare), ("mock data", _recover)):
            try:
                status, detail = step(trials, refusals)
            except (LoggedError, InputError) as error:
                status, detail = "FAILED", str(error)
            yield Finding(check, status, detail)
        times = [(trial.seconds(), f" with {trial.theory}" * trial.uses_theory) for trial in trials]
        speeds = (f"{1e3 * float(format(t, '.3g')):g} ms a call{how}" for t, how in times)
        yield Finding("speed", "ok", "; ".join(speeds) + ".")


def _trials(likelihood: Block, params: Block) -> tuple[list[_Trial], dict[str, str]]:
    """The likelihood with each theory that it works with, and why the others refuse it."""
    trials, refusals = list[_Trial](), {}
    for theory in ("Fast", "camb"):
        # camb has Fast's non-linear model, so that the comparison is of the approximation alone.
        has_gas = trials and HEATING in trials[0].probe.input_params
        camb: Block = {"camb": {"extra_args": {"halofit_version": MODEL if has_gas else "takahashi"}}}
        try:
            block = camb if theory == "camb" else {"cosmogain.theory.Fast": {}}
            trials.append(_Trial(likelihood, theory, block, params))
        except (LoggedError, InputError) as error:
            refusals[theory] = " ".join(str(error).split())
        if trials and not trials[0].uses_theory:
            break
    if not trials:
        if refusals["Fast"].replace("with Fast", "with camb") == refusals["camb"]:
            raise InputError(refusals["Fast"])
        raise InputError("\n".join(f"With {theory}: {reason}" for theory, reason in refusals.items()))
    return trials, refusals


def _evaluates(trials: list[_Trial], refusals: Block) -> _Outcome:
    """Check that ln L is repeatable, depends on the parameters and matches the residual."""
    trial = trials[0]
    value, residual = trial.first
    other, other_residual = trial(trial.moved(np.linspace(0.1, 0.2, len(trial.widths))))
    if not math.isclose(again := trial({})[0], value, rel_tol=1e-6, abs_tol=1e-6):
        raise InputError(
            f"ln L was {value:.6g}, and later {again:.6g} at the same point: it keeps some state."
        )
    if other == value:
        raise InputError(f"ln L is {value:.6g} whatever the parameters.")
    detail = f"ln L = {value:.6g} in Planck 2018's cosmology."
    if residual is None or other_residual is None:
        return "ok", detail
    chi2, change = residual @ residual, other_residual @ other_residual - residual @ residual
    exact = not getattr(trial.probe, "residual_approximation", None)
    if exact and not math.isclose(-2 * (other - value), change, rel_tol=1e-6, abs_tol=1e-6):
        raise InputError(
            "ln L is not −|last_residual|² / 2 plus a constant, so a study's p-values would be wrong."
        )
    if chi2 > 100 * residual.size:
        typical = math.sqrt(chi2 / residual.size)
        raise InputError(
            f"{detail} The data are typically {typical:.3g}σ from the prediction. Check their units."
        )
    return "ok", detail


def _compare(trials: list[_Trial], refusals: Block) -> _Outcome:
    """Check that Fast and camb give the same predictions, at three points."""
    if refusals:
        ((theory, reason),) = refusals.items()
        return "skipped", f"It works with {trials[0].theory} only. {theory} says: {reason}"
    if len(trials) == 1:
        return "skipped", "It needs no theory."
    steps = 0.4 * np.cos(1.3 * np.arange(len(trials[0].widths)))
    results = [[trial.first for trial in trials]]
    results += [[trial(trials[0].moved(sign * steps)) for trial in trials] for sign in (1, -1)]
    shifts = [fast - exact for (_, fast), (_, exact) in results if fast is not None and exact is not None]
    if shifts:
        worst = max(float(shift @ shift) for shift in shifts)
        passed, found = worst < _TOLERANCE, f"Their predictions differ by χ² = {worst:.2g}"
    else:
        # Far from the data's best fit, a small shift in the prediction is a large one in ln L.
        fast, exact = np.array([[value for value, _ in pair] for pair in results]).T
        passed = bool((np.abs(fast - exact) < _TOLERANCE + 0.01 * (exact.max() - exact)).all())
        found = f"Their ln L differ by {np.abs(fast - exact).max():.2g}"
    found += f" at most, at {len(results)} points about Planck's cosmology."
    return ("ok", found) if passed else ("FAILED", f"{found} Use camb with this probe.")


def _recover(trials: list[_Trial], refusals: Block) -> _Outcome:
    """Move by 1σ along each direction that the data measure, make data there, and fit them."""
    trial, exact = trials[0], trials[-1]
    start = trial.first[1]
    if start is None:
        return "skipped", "It has no `last_residual`, as a GaussianProbe has, so a study draws no mock data."
    steps = 0.01 * np.eye(len(trial.widths))
    slopes = np.column_stack([trial.residual(trial.moved(step)) - start for step in steps]) / 0.01
    in_data, strengths, in_params = np.linalg.svd(slopes, full_matrices=False)
    if not (measured := strengths > 1).any():
        return "skipped", "The data are too weak to fit any parameter alone."
    in_data, in_params = in_data[:, measured], in_params[measured] / strengths[measured, None]
    truth, fit = np.ones(len(in_params)), np.zeros(len(in_params))
    mock = exact.residual(trial.moved(truth @ in_params))
    for _ in range(30):
        fit -= (step := (trial.residual(trial.moved(fit @ in_params)) - mock) @ in_data)
        if np.abs(step).max() < 0.003 or np.abs(fit).max() > 4:
            break
    miss = float(np.linalg.norm(fit - truth))
    made = f"made with {exact.theory} and fitted with {trial.theory}, " * (exact is not trial)
    return (
        "ok" if miss**2 < _TOLERANCE else "FAILED",
        f"Without noise, {made}they give back their input to {miss:.2g}σ. They measure "
        f"{len(truth)} combination{'s' * (len(truth) > 1)} of the parameters.",
    )
