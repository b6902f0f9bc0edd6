"""Whether the columns are what their names say, judged by where the samples lie."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.common.arrays import Array
from cosmogain.common.options import column_option
from cosmogain.parameters import PARAMETERS, plain
from cosmogain.stats.samples.density_slope import Slope, Subsample, subsample, systematic_rows
from cosmogain.stats.samples.roles import SYMBOLS, Role
from cosmogain.stats.samples.unknown_columns import require_probability, sinks_to_zero, suspects
from cosmogain.stats.thresholds import INVERTED_SLOPE, LOG_PRIOR_ROUNDING, SHALLOWEST_SLOPE, STEEPEST_SLOPE

_Reading = Callable[[Array], Array]
_LETTERS = {"log_likelihood": "L", "log_posterior": "P"}
_MEANINGS = {"log_likelihood": "loglike", "log_posterior": "logpost"}
# These say neither the sign nor whether a logarithm was taken. getdist's `loglikes` are −ln P.
_VAGUE = ("like", "likelihood", "post", "posterior", "loglikes")
# Where the density is not simple, a column has to correlate this closely with it to be read another way.
_CLOSE = 0.85
_EXACT = 0.01


class _Verdict(NamedTuple):
    """A column's values as they are to be used, if at all; why; and whether the samples may be at fault."""

    values: Array | None
    note: str | None = None
    blames_samples: bool = False


def without_unknown_columns(chain: Chain) -> Chain:
    """Ask about a column that behaves like a weight or a likelihood, unless the run has a likelihood."""
    logs = [values for values in (chain.log_posterior, chain.log_likelihood) if values is not None]
    has_likelihood = any((values != values[0]).any() for values in logs)
    # A sampler's own format has its likelihood and its weights in known places, and many derived columns.
    complete = chain.derived is not None and has_likelihood
    settled = {*chain.distinct, *chain.named, *chain.cosmological, *chain.priors}
    markov = chain.kind in ("mcmc", "unknown")
    by_position = not (complete and np.ptp(chain.weights))
    for suspect in list(suspects(chain.columns, chain.weights, markov, settled, by_position=by_position)):
        in_use = np.array_equal(chain.columns[suspect.column], chain.weights)
        if not in_use and (suspect.is_weight or not has_likelihood):
            raise suspect.question(chain.source)
        if chain.derived is not None:
            continue
        note = (
            f"The column {suspect.column} {suspect.evidence}, and is left out. "
            f"If it is a parameter, pass {column_option(suspect.column, 'parameter')}."
        )
        columns = {name: values for name, values in chain.columns.items() if name != suspect.column}
        chain = chain.noting(note, columns=columns)
    return chain


def with_checked_likelihood(chain: Chain) -> Chain:
    """The chain with its log-likelihood and log-posterior in the sign and scale that its samples show.

    A column that contradicts the samples is read in the one other convention that agrees, or else left out.
    """
    kinds = [kind for kind in _LETTERS if kind in chain.roles and getattr(chain, kind) is not None]
    names = sorted(chain.sampled, key=lambda name: name not in PARAMETERS)
    samples = subsample(chain.columns, names, chain.weights, chain.kind == "mcmc") if kinds else None
    tied = _are_tied(chain, samples.rows if samples else systematic_rows(chain.weights, 2000))
    for kind in kinds[:1] if tied else kinds:
        values, role = getattr(chain, kind), chain.roles[kind]
        if role.is_guess(SYMBOLS) and chain.format != "anesthetic" and chain.kind != "nested":
            require_probability(chain.source, role, values, samples)
        vague = all(_is_vague(chain, chain.roles[other]) for other in (kinds if tied else [kind]))
        verdict = _checked(chain, role, samples, vague) if samples else _Verdict(values)
        if vague and not verdict.note and np.ptp(values) and not (samples and _rises(chain, values, samples)):
            unclear = f"Neither its name nor the samples show the sign of the column {role.column.strip()}"
            verdict = _Verdict(None, f"{unclear}, so it is not used. {_remedy(role)}")
        mended, note, blames_samples = verdict
        if note is None or note in chain.notes:
            continue
        chain = chain.noting(note, objection=note if blames_samples else chain.objection, **{kind: mended})
        if mended is not values and (tied or kind == "log_likelihood"):
            chain = replace(chain, log_likelihoods={})
        if mended is not values and tied:
            (other,) = _LETTERS.keys() - {kind}
            shifted = None if mended is None else getattr(chain, other) - values + mended
            chain = chain.noting(**{other: shifted})
    return chain


def _are_tied(chain: Chain, rows: Array) -> bool:
    """Whether the log-posterior is the log-likelihood plus the log-prior, so that one error is in both."""
    if chain.log_posterior is None or chain.log_likelihood is None:
        return False
    prior = 0 if chain.log_prior is None else chain.log_prior[rows]
    with np.errstate(invalid="ignore"):
        rest = chain.log_posterior[rows] - chain.log_likelihood[rows] - prior
        return bool(np.ptp(rest) < LOG_PRIOR_ROUNDING)


def _is_vague(chain: Chain, role: Role) -> bool:
    """Whether neither the format, the user nor the name gives the column's sign."""
    return chain.derived is None and not role.stated and role.factor == 1 and plain(role.column) in _VAGUE


def _rises(chain: Chain, values: Array, samples: Subsample) -> bool:
    """Whether a column clearly rises with the weights, or is a dome over the samples.

    Metropolis repeats would not tell: small steps are refused most in the tails, and large ones at the peak.
    """
    ln = values[samples.rows]
    if (_power_in_weights(ln, chain.weights[samples.rows], samples) or 0) > 0:
        return True
    slope = samples.slope(ln)
    return bool(slope and slope.least > 3 * slope.error and slope.curved > 2 / np.sqrt(samples.effective))


def _checked(chain: Chain, role: Role, samples: Subsample, vague: bool) -> _Verdict:
    """Whether a log-probability agrees with the samples' density and weights, or does in another reading."""
    values, name = getattr(chain, role.kind), role.column.strip()
    written = values / role.factor
    has_prior = role.kind == "log_likelihood" and chain.log_prior is not None
    prior = chain.log_prior[samples.rows] if has_prior and chain.log_prior is not None else 0
    flat = all(name in chain.priors and chain.priors[name].dist == "uniform" for name in chain.sampled)
    whole = role.kind == "log_posterior" or has_prior or flat

    def evidence(ln: Array) -> tuple[Slope | None, float | None]:
        return samples.slope(ln + prior), _power_in_weights(ln, chain.weights[samples.rows], samples)

    found, power = evidence(values[samples.rows])
    alone = samples.slope(values[samples.rows])
    # With the prior at hand, a likelihood of any shape is confirmed. A sampler's prior is not its fault.
    confirmed = found and abs(found.least - 1) < 0.1
    blameless = chain.derived is not None and alone and alone.allows(1)
    if (np.ptp(prior) > LOG_PRIOR_ROUNDING and (confirmed or blameless)) or abs((power or 0) - 1) < _EXACT:
        return _Verdict(values)
    fault = _fault(found, samples, whole, vague) or _fault(alone, samples, False, vague)
    if power is not None and power < 0 and not (found and found.allows(1)):
        fault = "falls where the weights rise"
    linear = _is_linear(written[samples.rows], samples, chain.weights[samples.rows])
    if not (fault := "is no logarithm" if linear else fault):
        return _Verdict(values)
    if role.stated:
        return _Verdict(values, f"The column {name} is read as you said, though it {fault}.")
    if found and found.least > STEEPEST_SLOPE and not linear:
        return _too_steep(chain, role, found)
    # A column that is too shallow may as well be one likelihood of several, so it is not scaled up.
    inverted = (power or 0) < 0 or bool(alone and alone.least < 0)
    fitting = []
    for meaning, reading in _readings(role, linear) if linear or inverted else ():
        slope, power = evidence(reading(written[samples.rows]))
        if abs((power or 0) - 1) < _EXACT:
            fitting = [(meaning, reading)]
            break
        clear = slope and samples.shows_scale and (samples.is_simple or slope.correlation > _CLOSE)
        if slope and clear and slope.allows(1):
            fitting.append((meaning, reading))
    if len(fitting) != 1:
        return _Verdict(None, f"The column {name} {fault}, and is not used. {_remedy(role)}")
    meaning, reading = fitting[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return _Verdict(reading(written), f"The column {name} is read as {meaning}, as the samples show.")


def _fault(slope: Slope | None, samples: Subsample, whole: bool, vague: bool) -> str | None:
    """How a slope contradicts the samples. `whole` says that the prior is in the column, or is flat."""
    if slope is None:
        return None
    # A likelihood can rise steadily towards the tail of a skewed prior, so only a bowl counts against it.
    inverted = slope.least < min(-5 * slope.error, INVERTED_SLOPE / 5 if vague else INVERTED_SLOPE)
    if inverted and (whole or slope.curved < -min(0.7, 4 / np.sqrt(samples.effective))):
        return "makes the samples least likely where they are densest"
    if not samples.shows_scale:
        return None
    if slope.least - 3 * slope.error > STEEPEST_SLOPE:
        return f"falls {slope.least:.1f} times as fast as the samples thin out"
    measured = whole and samples.is_simple and slope.least > 5 * slope.error and slope.correlation > 0.25
    if measured and slope.most + 3 * slope.error < SHALLOWEST_SLOPE:
        return f"falls only {slope.least:.2g} times as fast as the samples thin out"
    return None


def _power_in_weights(ln: Array, weights: Array, samples: Subsample) -> float | None:
    """k, if the weights are the column's probability to the power k. Draws of the prior have k = 1."""
    logs = np.log(weights)
    if not (np.abs(ln) < 1e100).all() or min(samples.sd(logs), samples.sd(ln)) < 1e-3:
        return None
    power = float((logs - logs @ samples.weights) * ln @ samples.weights) / samples.sd(ln) ** 2
    return power if samples.sd(logs - power * ln) < _EXACT * samples.sd(logs) else None


def _is_linear(written: Array, samples: Subsample, weights: Array) -> bool:
    """Whether these are probabilities: they sink towards 0, and their logarithm follows the samples best."""
    if not (written > 0).all():
        return False
    if abs((_power_in_weights(np.log(written), weights, samples) or 0) - 1) < _EXACT:
        return True
    if not sinks_to_zero(written):
        return False
    as_is, logarithm = samples.slope(written / np.median(written)), samples.slope(np.log(written))
    return bool(as_is and logarithm and logarithm.correlation > max(as_is.correlation, 0.2))


def _readings(role: Role, linear: bool) -> Iterator[tuple[str, _Reading]]:
    """The other things that the column could hold, each with the function that gives the logarithm."""
    symbol = _LETTERS[role.kind]
    if linear:
        yield f"{symbol} itself", np.log
        return
    for meaning, factor in (("ln", 1), ("−ln", -1), ("−2 ln", -0.5), ("2 ln", 0.5)):
        if factor != role.factor:
            yield f"{meaning} {symbol}", partial(np.multiply, factor)


def _too_steep(chain: Chain, role: Role, slope: Slope) -> _Verdict:
    """Drop a column that falls too fast: it is scaled, or else the samples are too wide for any result."""
    note = (
        f"The column {role.column.strip()} falls {slope.least:.1f} times as fast as the samples thin out. "
        f"Either it has another scale, or the run was tempered, or its weights are missing. {_remedy(role)}"
    )
    # A sampler's own format records its weights and its temperature.
    return _Verdict(None, note, blames_samples=chain.derived is None)


def _remedy(role: Role) -> str:
    """The sentence that tells the user how to state the column's meaning."""
    name, meaning = role.column.strip(), _MEANINGS[role.kind]
    return (
        f"Say what it holds, as in {column_option(name, meaning)}, or else 'minus{meaning}', "
        f"'-2*{meaning}' or 'ignore'."
    )
