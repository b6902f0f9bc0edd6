"""Whether two data sets agree: Raveri's (2016) evidence ratio, and the statistics that complement it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats import tension
from cosmogain.stats.convergence import effective_size
from cosmogain.stats.estimate import NoEstimate
from cosmogain.stats.information import gain
from cosmogain.stats.interop import as_samples, matched
from cosmogain.stats.run import Run
from cosmogain.stats.samples import Samples, require_spread
from cosmogain.stats.shift import Shift, parameter_shift
from cosmogain.stats.tension import Tension

T = TypeVar("T")
LABELS = ("A", "B", "JOINT")
# Jeffreys' grades begin at odds of 1, 10^½, 10, 10^1½ and 100.
_GRADES = ("weak", "substantial", "strong", "very strong", "decisive")
_LEAST_EFFECTIVE = 50


@dataclass(frozen=True)
class Surprise:
    """The Gaussian surprise of one update, and the chance of one at least as large."""

    bits: float
    bits_err: float | None
    p_value: float
    n_sigma: float
    n_sigma_err: float | None


@dataclass(frozen=True)
class Concordance:
    """Errors are 1σ. Every None has its entry in `reasons`. `dataclasses.asdict` of it is ready for JSON."""

    ln_c: float | None
    """ln Z₁₂ − ln Z₁ − ln Z₂."""
    ln_c_err: float | None
    verdict: str | None
    ln_information_ratio: float | None
    """ln C − ln S, which holds all of ln C's dependence on the prior's width."""
    ln_information_ratio_err: float | None
    ln_suspiciousness: float | None
    ln_suspiciousness_err: float | None
    dimensionality: float | None
    dimensionality_err: float | None
    p_value: float | None
    """The chance of a suspiciousness this low if the data agree."""
    n_sigma: float | None
    n_sigma_err: float | None
    surprise_b_given_a: Surprise | None
    surprise_a_given_b: Surprise | None
    surprise_scheme: str
    """"add" with a joint run, and "replace" without."""
    q_dm: Tension | None
    q_udm: Tension | None
    q_dmap: Tension | None
    parameter_shift: Shift | None
    params: tuple[str, ...]
    """The parameters of the surprise, Q_DM, Q_UDM and the shift."""
    reasons: dict[str, str]
    notes: tuple[str, ...]


def jeffreys(ln_c: float, error: float = 0.0) -> str:
    """ln C in words, on Jeffreys' scale."""
    if abs(ln_c) <= error:
        return "undecided"
    grade = _GRADES[min(int(2 * abs(ln_c) / math.log(10)), len(_GRADES) - 1)]
    return f"{grade} {'agreement' if ln_c > 0 else 'disagreement'}"


def concordance(
    a: Any,
    b: Any,
    joint: Any = None,
    *,
    prior: Any = None,
    params: Sequence[str] | None = None,
    shift: bool = True,
    seed: int = 0,
) -> Concordance:
    """Every statistic that the runs allow. They must share one prior, and the two data sets be independent.

    Each is a `Run`, or just samples as `gain` takes them. `prior` is samples of the prior, whose covariance
    Q_DM and Q_DMAP use; without it they take the prior to be flat within the samples' bounds.
    The parameter shift takes a few seconds, and `shift=False` leaves it out.
    """
    given = (a, b) if joint is None else (a, b, joint)
    runs = [run if isinstance(run, Run) else Run(as_samples(run, params)) for run in given]
    shared = list(matched(runs[0].samples, runs[1].samples, params))
    shared += [run.samples.select(shared[0].names) for run in runs[2:]]
    for label, samples in zip(LABELS, shared, strict=False):
        require_spread(samples, f"run {label}")
    sizes = [effective_size(samples) for samples in shared]
    reasons: dict[str, str] = {}

    def attempt(keys: str, statistic: Callable[[], T], count: int, *fields: str) -> T | None:
        """The statistic of the first `count` runs, which must have these fields."""
        try:
            _require(runs, sizes, count, fields)
            return statistic()
        except NoEstimate as reason:
            reasons.update(dict.fromkeys(keys.split(), str(reason)))
            return None

    ln_c = attempt("ln_c ln_information_ratio", lambda: _ln_c(runs), 3, "ln_z")
    found = attempt(
        "ln_suspiciousness dimensionality p_value ln_information_ratio",
        lambda: tension.suspiciousness(runs),
        3,
        "ln_likelihood",
    )
    test = found and attempt("p_value", lambda: tension.suspiciousness_test(runs, found), 3)
    ratio = (ln_c[0] - found.ln_s, math.hypot(ln_c[1], found.ln_s_err)) if ln_c and found else None
    scheme = "replace" if joint is None else "add"
    updated = (shared[1], shared[0]) if joint is None else (shared[2], shared[2])
    precision = _prior_precision(shared[0], prior)
    tighter = min(shared[:2], key=lambda samples: np.linalg.slogdet(samples.cov)[1])
    moved = attempt("parameter_shift", lambda: _shift(*shared[:2], wanted=shift, seed=seed), 2)
    notes = ("Zero shift lies beyond the samples: the parameter shift extrapolates a fitted density.",)
    return Concordance(
        ln_c=ln_c[0] if ln_c else None,
        ln_c_err=ln_c[1] if ln_c else None,
        verdict=jeffreys(*ln_c) if ln_c else None,
        ln_information_ratio=ratio[0] if ratio else None,
        ln_information_ratio_err=ratio[1] if ratio else None,
        ln_suspiciousness=found.ln_s if found else None,
        ln_suspiciousness_err=found.ln_s_err if found else None,
        dimensionality=found.dimensionality if found else None,
        dimensionality_err=found.dimensionality_err if found else None,
        p_value=test.p_value if test else None,
        n_sigma=test.n_sigma if test else None,
        n_sigma_err=test.n_sigma_err if test else None,
        surprise_b_given_a=attempt(
            "surprise_b_given_a", lambda: _surprise(shared[0], updated[0], scheme), len(runs)
        ),
        surprise_a_given_b=attempt(
            "surprise_a_given_b", lambda: _surprise(shared[1], updated[1], scheme), len(runs)
        ),
        surprise_scheme=scheme,
        q_dm=attempt("q_dm", lambda: tension.q_dm(shared[0], shared[1], precision), 2),
        q_udm=attempt("q_udm", lambda: tension.q_udm(tighter, shared[2]), 3),
        q_dmap=attempt("q_dmap", lambda: _q_dmap(runs, prior), 3, "ln_likelihood"),
        parameter_shift=moved,
        params=shared[0].names,
        reasons=reasons,
        notes=notes if moved and moved.extrapolated else (),
    )


def _require(runs: Sequence[Run], sizes: Sequence[float], count: int, fields: Sequence[str]) -> None:
    if len(runs) < count:
        raise NoEstimate("It needs the joint run.")
    for label, run, size in zip(LABELS[:count], runs, sizes, strict=False):
        if any(getattr(run, field) is None for field in fields):
            raise NoEstimate(f"Run {label} has no {'evidence' if 'ln_z' in fields else 'likelihood values'}.")
        # An evidence brings its own error.
        if size < _LEAST_EFFECTIVE and "ln_z" not in fields:
            raise NoEstimate(f"Run {label} is worth only {size:.0f} independent samples.")


def _ln_c(runs: Sequence[Run]) -> tuple[float, float]:
    ln_a, ln_b, ln_joint = np.array([run.ln_z for run in runs]).tolist()
    return ln_joint - ln_a - ln_b, math.hypot(*(run.ln_z_err for run in runs))


def _q_dmap(runs: Sequence[Run], prior: Any) -> Tension:
    """The likelihoods depend on every shared parameter, whichever were chosen for the other statistics."""
    first, second = matched(runs[0].samples, runs[1].samples)
    try:
        shared = [first, second, runs[2].samples.select(first.names)]
        precision = _prior_precision(first, prior)
    except InputError as error:
        raise NoEstimate(f"It needs every shared parameter. {error}") from None
    return tension.q_dmap(runs, shared, precision)


def _shift(a: Samples, b: Samples, *, wanted: bool, seed: int) -> Shift:
    if not wanted:
        raise NoEstimate("It was not asked for.")
    return parameter_shift(a, b, seed=seed)


def _surprise(old: Samples, new: Samples, scheme: str) -> Surprise:
    update = gain(old, new, scheme=scheme, estimator="gaussian")
    if update.p_value is None or update.n_sigma is None:
        raise NoEstimate("The joint run is nowhere narrower than this one.")
    return Surprise(
        update.surprise_bits, update.surprise_bits_err, update.p_value, update.n_sigma, update.n_sigma_err
    )


def _prior_precision(samples: Samples, prior: Any) -> Array:
    if prior is None:
        return np.diag(12 / np.diff(samples.bounds)[:, 0] ** 2)
    draws = as_samples(prior, samples.names)
    require_spread(draws, "prior")
    return np.linalg.inv(draws.cov)
