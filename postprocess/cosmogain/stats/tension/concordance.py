"""Whether two data sets agree: Raveri's (2016) evidence ratio, and the statistics that complement it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from cosmogain.common.results import Aside, Measured, TooFewSamples, Withheld, attempt, brief, flat
from cosmogain.stats.samples.adapters import as_samples
from cosmogain.stats.tension import gaussian_metrics, suspiciousness
from cosmogain.stats.tension.gaussian_metrics import Surprise, Tension
from cosmogain.stats.tension.parameter_shift import Shift, parameter_shift
from cosmogain.stats.tension.run import Need, Run, Runs
from cosmogain.stats.tension.significance import Significance
from cosmogain.stats.tension.verdict import Headline, headline, jeffreys

_TIED = "The runs share a prior that holds them together, so they are not independent."
# In σ.
_NOTABLE = 0.2
_OF_LIKELIHOODS = Need.JOINT, Need.LIKELIHOODS


@brief("verdict", "tension", "ln_c")
@dataclass(frozen=True)
class Concordance:
    """The tension statistics, with total 1σ errors. Each None is in `reasons`. `asdict` of it suits JSON."""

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
    needs_samples: tuple[str, ...] = ()
    """Those of `reasons` that longer runs may remove."""


def concordance(
    a: Any,
    b: Any,
    joint: Any = None,
    *,
    others: Sequence[Any] = (),
    prior: Any = None,
    params: Sequence[str] | None = None,
    shift: bool = True,
    seed: int = 0,
) -> Concordance:
    """Every measure of agreement that runs of independent data under one prior allow.

    These are the evidence ratio ln C = ln Z₁₂ − ln Z₁ − ln Z₂ (Raveri 2016), the suspiciousness (Handley &
    Lemos 2019), the surprise (Seehars et al. 2014), Q_DM, Q_UDM and Q_DMAP (Raveri & Hu 2019), and the
    parameter shift (Raveri & Doux 2021).

    Args:
        a, b: The runs of two data sets, each a `Run` or samples as `gain` takes them.
        joint: The run of all the data together.
        others: The runs of further data sets. With any, only ln C, ln S and Q_DMAP are defined.
        prior: Samples of the prior. Without them it is taken to be flat within the runs' bounds.
        params: The parameters to compare; by default all that the runs share.
        shift: Whether to compute the parameter shift, which takes a few seconds.
        seed: Of the shift's random pairs.

    Returns:
        The statistics, the one tension to quote, and the reason for each that is withheld.
    """

    def as_run(source: Any) -> Run:
        return source if isinstance(source, Run) else Run(as_samples(source, params))

    runs = Runs([*map(as_run, (a, b, *others))], None if joint is None else as_run(joint), params=params)
    if prior is not None:
        names, draws = runs.compared[0].names, as_samples(prior)
        runs = replace(runs, draws=draws if set(names) <= set(draws.names) else as_samples(prior, names))
    return concordance_of(runs, shift=shift, seed=seed)


def concordance_of(runs: Runs, *, shift: bool = True, seed: int = 0) -> Concordance:
    """`concordance` of runs that are already prepared."""
    names, law = runs.compared[0].names, cache(partial(suspiciousness.null_law, runs))
    updates = [Need.JOINT] * bool(runs.joint)
    # Each statistic's key, what computes it, and what it needs.
    statistics: dict[str, tuple[Callable[[], Any], Sequence[Need]]] = {
        "ln_c": (partial(_ln_c, runs), [Need.JOINT, Need.EVIDENCES]),
        "ln_suspiciousness": (partial(suspiciousness.ln_s, runs), _OF_LIKELIHOODS),
        "dimensionality": (partial(suspiciousness.dimensionality, runs), _OF_LIKELIHOODS),
        "p_value": (lambda: suspiciousness.significance(runs, law()), _OF_LIKELIHOODS),
        "q_dmap": (lambda: suspiciousness.q_dmap(runs, law()), _OF_LIKELIHOODS),
        "surprise_b_given_a": (partial(_surprise, runs, 0), [Need.PAIR, *updates]),
        "surprise_a_given_b": (partial(_surprise, runs, 1), [Need.PAIR, *updates]),
        "q_dm": (lambda: gaussian_metrics.q_dm(*runs.constrained), [Need.PAIR]),
        "q_udm": (partial(_q_udm, runs), [Need.JOINT, Need.PAIR]),
        "parameter_shift": (partial(_shift, runs, seed if shift else None), [Need.PAIR]),
    }
    found = {
        key: attempt(partial(runs.require, *needs)) or attempt(compute)
        for key, (compute, needs) in statistics.items()
    }
    return _flattened(found, names, "add" if runs.joint else "replace")


def _flattened(found: Mapping[str, Any], names: tuple[str, ...], scheme: str) -> Concordance:
    """The public result, from each statistic's outcome."""
    ln_c, ln_s = found["ln_c"], found["ln_suspiciousness"]
    ratio = next((part for part in (ln_c, ln_s) if isinstance(part, Withheld)), None) or ln_c - ln_s
    found = {**found, "ln_information_ratio": ratio}
    reasons = {key: outcome.reason for key, outcome in found.items() if isinstance(outcome, Withheld)}
    values = {key: None if key in reasons else outcome for key, outcome in found.items()}
    test = values["p_value"]
    if not (best := headline({"suspiciousness": test, **values})):
        reasons["tension"] = reasons["p_value" if scheme == "add" else "parameter_shift"]
    values |= asdict(test) if test else dict.fromkeys(field.name for field in fields(Significance))
    for key in ("ln_c", "ln_information_ratio", "ln_suspiciousness", "dimensionality"):
        values |= flat(key, found[key], systematic=key == "ln_c")
    return Concordance(
        **values,
        tension=best,
        verdict=best.verdict if best else None,
        ln_c_grade=None if "ln_c" in reasons else jeffreys(ln_c.value, ln_c.error),
        surprise_scheme=scheme,
        params=names,
        reasons=reasons,
        notes=_notes(values["parameter_shift"], names, scheme),
        needs_samples=tuple(key for key, outcome in found.items() if isinstance(outcome, TooFewSamples)),
    )


def _ln_c(runs: Runs) -> Measured:
    """ln Z of the joint run less those of the separate ones."""
    *separate, joint = (Measured(r.ln_z or 0, r.ln_z_err, (), r.ln_z_sys_err) for r in runs.labelled.values())
    return joint - sum(separate[1:], separate[0])


def _q_udm(runs: Runs) -> Tension:
    """Q_UDM from the tighter of the two runs."""
    *separate, joint = runs.compared
    return gaussian_metrics.q_udm(min(separate, key=lambda run: np.linalg.slogdet(run.cov)[1]), joint)


def _shift(runs: Runs, seed: int | None) -> Shift:
    """The parameter shift, unless there is no seed. It is only a limit for runs that their prior ties."""
    if seed is None:
        raise Withheld("It was not asked for.")
    a, b, prior = runs.constrained
    found = parameter_shift(a, b, seed=seed)
    found = replace(found, p_is_limit=found.p_is_limit or prior.ties(a, b))
    others = (attempt(partial(_shift, replace(runs, params=each, also_in=()), seed)) for each in runs.also_in)
    if not (shifts := [other for other in others if isinstance(other, Shift)]):
        return found
    if found.p_is_limit:
        return min(found, *shifts, key=lambda each: each.n_sigma)
    other = max(shifts, key=lambda each: abs(each.n_sigma - found.n_sigma))
    found = found.with_systematic(abs(other.n_sigma - found.n_sigma))
    return replace(found, other_params=other.params, other_n_sigma=other.n_sigma)


def _surprise(runs: Runs, index: int) -> Surprise:
    """The surprise of updating one run by the other's data: adding them, or else replacing its own."""
    if runs.joint:
        return gaussian_metrics.surprise_of(runs.compared[index], runs.compared[2], "add")
    # Replacing assumes means that scatter independently, which those of an untouched parameter do not.
    a, b, prior = runs.constrained
    if prior.ties(a, b):
        raise Withheld(_TIED)
    return gaussian_metrics.surprise_of(*((b, a) if index else (a, b)), "replace")


def _notes(shift: Shift | None, names: Sequence[str], scheme: str) -> tuple[str, ...]:
    """Which parameters were left out, and why the shift is a limit."""
    notes: list[str] = []
    if shift and (idle := [name for name in names if name not in shift.params]):
        which = "The surprise, Q_DM" if scheme == "replace" else "Q_DM"
        notes.append(
            Aside(f"{which} and the shift leave out {', '.join(idle)}, whose prior a run leaves as it is.")
        )
    if shift and shift.other_n_sigma is not None and abs(shift.other_n_sigma - shift.n_sigma) > _NOTABLE:
        notes.append(
            f"The parameter shift depends on the parameters, which its error includes. It is "
            f"{shift.other_n_sigma:.2f}σ in {', '.join(shift.other_params)}, as one of the runs was sampled."
        )
    if shift and shift.extrapolated:
        notes.append(
            Aside("Zero shift lies beyond the samples, so the parameter shift is a lower limit, at 95%.")
        )
    elif shift and shift.p_is_limit:
        notes.append(Aside(f"{_TIED} So the parameter shift is a lower limit."))
    return tuple(notes)
