"""Whether two data sets agree: Raveri's (2016) evidence ratio, and the statistics that complement it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld
from cosmogain.stats.divergence.gaussian import gaussian_errors, gaussian_gain
from cosmogain.stats.samples.adapters import as_samples, matched
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.jackknife import moments
from cosmogain.stats.samples.weighted import Samples, require_spread
from cosmogain.stats.tension import gaussian_metrics
from cosmogain.stats.tension.gaussian_metrics import Tension
from cosmogain.stats.tension.parameter_shift import Shift, parameter_shift
from cosmogain.stats.tension.run import Run
from cosmogain.stats.tension.shared_prior import SharedPrior
from cosmogain.stats.tension.significance import Significance
from cosmogain.stats.tension.suspiciousness import NullLaw, null_law, q_dmap, suspiciousness
from cosmogain.stats.tension.verdict import Headline, headline, jeffreys

T = TypeVar("T")
LABELS = ("A", "B", "JOINT")
_LEAST_EFFECTIVE = 50
_TIED = "The runs share a prior that holds them together, so they are not independent."


@dataclass(frozen=True)
class Surprise(Significance):
    """The Gaussian surprise of one update, and the chance of one at least as large."""

    bits: float
    bits_err: float


@dataclass(frozen=True)
class Concordance:
    """Errors are 1σ and total. Every None has its entry in `reasons`. `asdict` of it is ready for JSON."""

    tension: Headline | None
    """The tension to quote, from the best statistic that applies."""
    verdict: str | None
    """That tension in words."""
    ln_c: float | None
    """ln Z₁₂ − ln Z₁ − ln Z₂, which others call ln R."""
    ln_c_err: float | None
    ln_c_sys_err: float | None
    ln_c_grade: str | None
    """On Jeffreys' scale."""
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
    n_sigma_sys_err: float | None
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


def concordance(
    a: Any,
    b: Any,
    joint: Any = None,
    *,
    prior: Any = None,
    params: Sequence[str] | None = None,
    sampled: Sequence[str] | None = None,
    shift: bool = True,
    withheld: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Concordance:
    """Every statistic that the runs allow. They must share one prior, and the two data sets be independent.

    Each is a `Run`, or just samples as `gain` takes them. `prior` is samples of the prior; without it, that
    is taken to be flat within the samples' bounds. `params` are compared, and `sampled` are all that both
    likelihoods may depend on; each is by default all that the runs share. The parameter shift takes a few
    seconds, and `shift=False` leaves it out. `withheld` gives the caller's reasons against statistics, under
    their keys in `reasons`.
    """
    given = (a, b) if joint is None else (a, b, joint)
    runs = [run if isinstance(run, Run) else Run(as_samples(run, params)) for run in given]
    shared = _shared(runs, params)
    draws = None if prior is None else as_samples(prior)
    if draws and draws.dim == shared[0].dim and not set(draws.names) & set(shared[0].names):
        draws = as_samples(prior, shared[0].names)
    common = SharedPrior.of(shared[0], draws)
    sizes = [effective_size(samples) for samples in shared]
    reasons = dict(withheld or {}) | ({} if shift else {"parameter_shift": "It was not asked for."})

    def attempt(keys: str, statistic: Callable[[], T], count: int, *fields: str) -> T | None:
        """The statistic of the first `count` runs, which must have these fields, under the first key."""
        try:
            if reason := reasons.get(keys.split()[0]):
                raise Withheld(reason)
            _require(runs, sizes, count, fields)
            return statistic()
        except Withheld as refusal:
            reasons.update({key: reasons.get(key, str(refusal)) for key in keys.split()})
            return None

    @cache
    def law() -> NullLaw:
        try:
            whole = _shared(runs, sampled)
            return null_law(runs, whole, SharedPrior.of(whole[0], draws))
        except InputError as error:
            raise Withheld(f"It needs every shared parameter. {error}") from None

    @cache
    def constrained() -> tuple[Samples, Samples, SharedPrior]:
        if not (names := common.constrained(*shared[:2])):
            raise Withheld("No parameter is constrained by both runs.")
        first = shared[0].select(names)
        return first, shared[1].select(names), SharedPrior.of(first, draws)

    def surprise(index: int) -> Surprise:
        if joint is not None:
            return _surprise(shared[index], shared[2], scheme)
        # Replacing assumes means that scatter independently, which those of an untouched parameter do not.
        first, second, own = constrained()
        if own.ties(first, second):
            raise Withheld(_TIED)
        return _surprise(*((second, first) if index else (first, second)), scheme)

    scheme = "replace" if joint is None else "add"
    tighter = min(shared[:2], key=lambda samples: np.linalg.slogdet(samples.cov)[1])
    ln_c = attempt("ln_c ln_information_ratio", lambda: _ln_c(runs), 3, "ln_z")
    of_ln_s = "ln_suspiciousness dimensionality p_value ln_information_ratio"
    found = attempt(of_ln_s, lambda: suspiciousness(runs), 3, "ln_likelihood")
    test = None
    if found:
        loss = -2 * found.ln_s, 2 * found.ln_s_err
        test = attempt("p_value", lambda: law().significance(*loss, centred=True), 3)
    ratio = (ln_c[0] - found.ln_s, math.hypot(ln_c[1], found.ln_s_err)) if ln_c and found else None
    tensions: dict[str, Any] = {
        "surprise_b_given_a": attempt("surprise_b_given_a", lambda: surprise(0), len(runs)),
        "surprise_a_given_b": attempt("surprise_a_given_b", lambda: surprise(1), len(runs)),
        "q_dm": attempt("q_dm", lambda: _q_dm(*constrained()), 2),
        "q_udm": attempt("q_udm", lambda: gaussian_metrics.q_udm(tighter, shared[2]), 3),
        "q_dmap": attempt("q_dmap", lambda: q_dmap(runs, law()), 3, "ln_likelihood"),
        "parameter_shift": attempt("parameter_shift", lambda: _shift(*constrained(), seed), 2),
    }
    if not (best := headline({"suspiciousness": test, **tensions})):
        reasons["tension"] = reasons["parameter_shift" if shift else "q_dm"]
    return Concordance(
        tension=best,
        verdict=best.verdict if best else None,
        ln_c=ln_c[0] if ln_c else None,
        ln_c_err=ln_c[1] if ln_c else None,
        ln_c_sys_err=ln_c[2] if ln_c else None,
        ln_c_grade=jeffreys(*ln_c[:2]) if ln_c else None,
        ln_information_ratio=ratio[0] if ratio else None,
        ln_information_ratio_err=ratio[1] if ratio else None,
        ln_suspiciousness=found.ln_s if found else None,
        ln_suspiciousness_err=found.ln_s_err if found else None,
        dimensionality=found.dimensionality if found else None,
        dimensionality_err=found.dimensionality_err if found else None,
        p_value=test.p_value if test else None,
        n_sigma=test.n_sigma if test else None,
        n_sigma_err=test.n_sigma_err if test else None,
        n_sigma_sys_err=test.n_sigma_sys_err if test else None,
        surprise_scheme=scheme,
        params=shared[0].names,
        reasons=reasons,
        notes=_notes(tensions["parameter_shift"], shared[0].names, joint is None),
        **tensions,
    )


def _shared(runs: Sequence[Run], names: Sequence[str] | None) -> list[Samples]:
    """Each run's samples of these parameters, or of all that the first two have in common."""
    shared = list(matched(runs[0].samples, runs[1].samples, names))
    shared += [run.samples.select(shared[0].names) for run in runs[2:]]
    for label, samples in zip(LABELS, shared, strict=False):
        require_spread(samples, f"run {label}")
    return shared


def _require(runs: Sequence[Run], sizes: Sequence[float], count: int, fields: Sequence[str]) -> None:
    if len(runs) < count:
        raise Withheld("It needs the joint run.")
    for label, run, size in zip(LABELS[:count], runs, sizes, strict=False):
        if any(getattr(run, field) is None for field in fields):
            raise Withheld(f"Run {label} has no {'evidence' if 'ln_z' in fields else 'likelihood values'}.")
        # An evidence brings its own error.
        if size < _LEAST_EFFECTIVE and "ln_z" not in fields:
            raise Withheld(f"Run {label} is worth only {size:.0f} independent samples.")


def _ln_c(runs: Sequence[Run]) -> tuple[float, float, float]:
    """ln C, its total error and its systematic one."""
    ln_z, *errors = np.array([(run.ln_z, run.ln_z_err, run.ln_z_sys_err) for run in runs]).T.tolist()
    return ln_z[-1] - sum(ln_z[:-1]), math.hypot(*errors[0]), math.hypot(*errors[1])


def _q_dm(a: Samples, b: Samples, prior: SharedPrior) -> Tension:
    return gaussian_metrics.q_dm(a, b, prior.precision)


def _shift(a: Samples, b: Samples, prior: SharedPrior, seed: int) -> Shift:
    found = parameter_shift(a, b, seed=seed)
    return replace(found, p_is_limit=found.p_is_limit or prior.ties(a, b))


def _surprise(old: Samples, new: Samples, scheme: str) -> Surprise:
    replicas = moments(old, new)
    found = gaussian_metrics.surprise(old, new, scheme, replicas)
    bits = gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme=scheme).surprise_bits
    return Surprise(
        **asdict(found), bits=bits, bits_err=gaussian_errors(replicas, scheme)[0]["surprise_bits"]
    )


def _notes(shift: Shift | None, names: Sequence[str], replaced: bool) -> tuple[str, ...]:
    notes = []
    if shift and (idle := [name for name in names if name not in shift.params]):
        which = "The surprise, Q_DM" if replaced else "Q_DM"
        notes.append(f"{which} and the shift leave out {', '.join(idle)}, whose prior a run leaves as it is.")
    if shift and shift.extrapolated:
        notes.append("Zero shift lies beyond the samples, so the parameter shift is a lower limit, at 95%.")
    elif shift and shift.p_is_limit:
        notes.append(f"{_TIED} So the parameter shift is a lower limit.")
    return tuple(notes)
