"""The gain between two chains: the choices that `stats.gain` needs, and the checks that only a run allows."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cosmogain import stats
from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.cobaya import post_options
from cosmogain.chains.formats.cobaya_post import with_true_weights
from cosmogain.chains.loading import load, load_with
from cosmogain.chains.prepare.choices import Choices
from cosmogain.chains.prepare.matching import (
    named_parameters,
    prior_differences,
    shared_parameters,
    unexplained,
)
from cosmogain.chains.prepare.scheme import choose_scheme
from cosmogain.chains.prepare.summary import Summary, summarise, unconverged
from cosmogain.chains.prepare.update_likelihood import UnknownLikelihood, Update, beyond, find_update
from cosmogain.common.errors import InputError, listed, unknown
from cosmogain.stats.divergence.gain import checked_against_gaussian
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.divergence.oblique import hard_edges
from cosmogain.stats.tension.verdict import update_headline

_ESTIMATE_KEYS = ("bits", "bits_err", "bits_sys_err", "reason")
# The share of its spread that a quadratic may leave of a column that is a function of others.
_SMOOTH_FUNCTION = 0.03
_SURPRISE_KEYS = ("expected_bits", "surprise_bits", "sigma_bits")
_FORMAL = "For the formal values, as Grandis et al. 2016 quote them, pass --estimator gaussian."


@dataclass(frozen=True)
class Comparison:
    """A `Gain` in which numbers that the runs cannot support are None or NaN, and where it came from."""

    gain: stats.Gain
    prior: Summary
    posterior: Summary
    surprise_reason: str | None
    """Why the surprise is withheld."""
    full_space_bits: float | None
    """D in all sampled parameters, where the likelihood gives it and it is not that of `gain.params`."""
    full_space_bits_err: float | None
    samples: tuple[stats.Samples, stats.Samples]

    def as_dict(self) -> dict[str, Any]:
        update = asdict(self.gain)
        return (
            update
            | update_headline(update)
            | {
                "surprise_reason": self.surprise_reason,
                "full_space_bits": self.full_space_bits,
                "full_space_bits_err": self.full_space_bits_err,
                "prior": asdict(self.prior),
                "posterior": asdict(self.posterior),
            }
        )


def compare(
    prior: Any,
    posterior: Any,
    *,
    params: str | Sequence[str] | None = None,
    scheme: str | None = None,
    estimator: str = "auto",
    evaluate: bool = False,
    allow_unconverged: bool = False,
    seed: int = 0,
) -> Comparison:
    """The gain from `prior` to `posterior`, each anything that `load` takes, with names matched.

    By default `params` are the shared cosmological parameters, and `scheme` follows from the runs'
    likelihoods. `evaluate` lets the posterior's cobaya model be run, for the exact estimator.
    """
    check_options(scheme, estimator, evaluate)
    first = load(prior)
    second = load_with(posterior, Choices(), None, earlier=[first])
    if post_options(first) is None:  # the two may have been moved apart
        second = with_true_weights(first, second)
    names = shared_parameters(first, second) if params is None else named_parameters(params, first, second)
    update = _update(first, second, estimator, evaluate)
    partial = [] if update is None else beyond(names, first, second, update)
    if partial and estimator == "likelihood":
        if params is not None:
            raise InputError(
                f"The likelihood gives D in all the parameters that it may depend on, and {listed(partial)} "
                "would be marginalised. Compare those too, or choose another estimator."
            )
        names, partial = second.sampled, []
    old, new = first.samples(names), second.samples(names)
    summaries = summarise(first, old), summarise(second, new)
    scheme, surprise_reason, notes = choose_scheme(first, second, scheme, old, new)
    if differences := prior_differences(first, second):
        shown = "; ".join(differences[:4]) + (f"; and {len(differences) - 4} more" if differences[4:] else "")
        notes.append(f"The runs' priors differ, and the gain includes that change: {shown}.")

    reason = None if allow_unconverged else unconverged(summaries)
    exact = None if update is None or reason else _exact(update, names, scheme)
    if exact is not None and exact.bits is None and estimator == "auto":
        notes.append(f"The likelihood was not used. {exact.reason}")
        exact = None
    full_space: tuple[float | None, float | None] = None, None
    if exact is not None and not partial:
        # The likelihood may be known at only some rows, and the Gaussian numbers can use them all.
        taken = ("bits", "bits_err", "bits_sys_err", "estimator", "reason", "notes")
        gain = stats.gain(old, new, scheme=scheme, estimator="gaussian")
        gain = checked_against_gaussian(replace(gain, **{key: getattr(exact, key) for key in taken}))
    else:
        gain = stats.gain(old, new, scheme=scheme, estimator="gaussian" if reason else estimator, seed=seed)
        if gain.estimator == "flow" and (turned := _along_cuts(names, first, second)) != tuple(names):
            pair = first.samples(turned), second.samples(turned)
            if (again := stats.gain(*pair, scheme=scheme, estimator="flow", seed=seed)).bits is not None:
                gain = replace(gain, **{key: getattr(again, key) for key in _ESTIMATE_KEYS})
        if exact is not None:
            full_space = exact.bits, exact.bits_err
            notes.append(exact.notes[0])
    gain = replace(gain, notes=(*notes, *gain.notes))
    if reason is not None:
        gain = replace(
            gain,
            bits=None,
            bits_err=None,
            bits_sys_err=None,
            reason=reason,
            gaussian_bits=math.nan,
            gaussian_bits_err=None,
        )
    if not gain.gaussian_reliable and estimator != "gaussian":
        surprise_reason = surprise_reason or f"{gain.p_value_reason} {_FORMAL}"
    if surprise_reason := reason or surprise_reason:
        gain = _without_surprise(gain)
    return Comparison(gain, *summaries, surprise_reason, *full_space, (old, new))


def check_options(scheme: str | None, estimator: str, evaluate: bool) -> None:
    if scheme is not None and scheme not in stats.SCHEMES:
        raise unknown("scheme", scheme, stats.SCHEMES)
    if estimator not in stats.ESTIMATORS:
        raise unknown("estimator", estimator, stats.ESTIMATORS)
    if evaluate and estimator not in ("auto", "likelihood"):
        raise InputError(f"Evaluating the model is of no use to the {estimator} estimator.")


def _along_cuts(names: Sequence[str], first: Chain, second: Chain) -> tuple[str, ...]:
    """The same space, with each derived parameter that only the second run cuts in place of another.

    D is the same, and a flow follows an edge in one parameter exactly, but rounds off a curved one.
    """
    turned = tuple(names)
    for cut, (low, high) in second.bounds.items():
        if cut in turned or first.find(cut) is None or second.find(cut) is None:
            continue
        column = first.column(cut)
        if np.mean((column < low) | (column > high)) < 0.005:
            continue
        if not unexplained(first, column, turned) < _SMOOTH_FUNCTION:
            continue
        edges = hard_edges(second.samples(turned))
        options = [
            (unexplained(first, first.column(name), swapped), swapped)
            for name, ends in zip(turned, edges, strict=True)
            if np.isinf(ends).all() and (swapped := tuple(cut if n == name else n for n in turned))
        ]
        if options and min(options)[0] < _SMOOTH_FUNCTION:
            turned = min(options)[1]
    return turned


def _update(first: Chain, second: Chain, estimator: str, evaluate: bool) -> Update | None:
    try:
        return find_update(first, second, evaluate=evaluate) if estimator in ("auto", "likelihood") else None
    except UnknownLikelihood as error:
        if evaluate or estimator == "likelihood":
            raise InputError(f"The likelihood estimator does not apply: {error}.") from None
        return None


def _exact(update: Update, names: Sequence[str], scheme: str) -> stats.Gain:
    """A gain whose `bits` are those of all sampled parameters, from the update's likelihood."""
    params = [name for name in names if name in update.prior.names] or update.prior.names[:1]
    of_update = functools.partial(stats.gain, update.prior, update.posterior, scheme=scheme, params=params)
    if update.nats is None:
        gain = of_update(estimator="likelihood", log_likelihood=update.log_likelihood)
    else:
        gain = of_update(estimator="gaussian")
        gain = replace(
            gain, bits=update.nats / LN2, bits_sys_err=0.0, estimator="likelihood", reason=None, notes=()
        )
    if gain.bits is None:
        return gain
    bits_err = gain.bits_err if update.error is None else update.error / LN2
    return replace(gain, bits_err=bits_err, notes=(update.note, *gain.notes))


def _without_surprise(gain: stats.Gain) -> stats.Gain:
    blanks: dict[str, Any] = dict.fromkeys(_SURPRISE_KEYS, math.nan)
    blanks |= dict.fromkeys([f"{key}_err" for key in _SURPRISE_KEYS] + ["n_sigma_sys_err"])
    return replace(
        gain, surprise_ratio=None, p_value=None, n_sigma=None, n_sigma_err=None, directions=(), **blanks
    )
