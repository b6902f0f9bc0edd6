"""Columns that have no known name, and behave like weights or like a likelihood."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.options import column_option
from cosmogain.parameters import lookup, plain
from cosmogain.stats.polynomials import monomials
from cosmogain.stats.samples.density_slope import Subsample, subsample
from cosmogain.stats.samples.roles import Role

_WEIGHT_WORDS = r"weight|wgt|^prob(s|ability)?$|^w$|^w(imp|is)$|^imp(ortance)?w?$"
_LIKELIHOOD_WORDS = r"like(lihood)?s?$|loglik|lnlik|chi2|chisq|logpost|lnpost"
_MULTIPLES = {1.0: "loglike", -1.0: "minusloglike", -2.0: "chi2"}
_LEAST_ROWS = 50


class Suspect(NamedTuple):
    """A column that may be no parameter, and why."""

    column: str
    meaning: str
    """The role that it seems to have, as `--column` spells it."""
    evidence: str

    @property
    def is_weight(self) -> bool:
        """Whether the suspected role is a weight of any kind."""
        return self.meaning.endswith("weight")

    def question(self, source: str) -> InputError:
        """The error that asks the user what the column is."""
        return InputError(
            f"{source}: what is the column {self.column}? It {self.evidence}. Give its role, as in "
            f"{column_option(self.column, self.meaning)}, or else 'parameter' or 'ignore'. "
            "In a study's prior, that is `columns`."
        )


def suspects(
    columns: Mapping[str, Array],
    weights: Array,
    markov: bool,
    settled: Collection[str],
    *,
    by_position: bool = True,
) -> Iterator[Suspect]:
    """The columns that may be no parameters, among those that are neither known nor `settled`.

    Without `by_position`, each is judged by its name and its own values alone.
    """
    if len(weights) < _LEAST_ROWS or len(columns) < 2:
        return
    # Dark energy's w shares its name with weights.
    unknown = [name for name in columns if name not in settled and (lookup(name) is None or name == "w")]
    unknown = [name for name in unknown if np.isfinite(columns[name]).all() and np.ptp(columns[name]) > 0]
    if not unknown:
        return
    every = max(1, len(weights) // 2000)
    skew = {name: abs(_skewness(columns[name][::every])) if name in unknown else -1.0 for name in columns}
    # A likelihood or a weight is skewed, so the others are judged first against those that are not.
    ordered = sorted(columns, key=lambda name: max(skew[name], 0.4) if name in unknown else -1)
    subsamples: dict[tuple[str, ...], Subsample | None] = {}
    for name in sorted(unknown, key=lambda name: -skew[name]):
        others = [other for other in ordered if other != name][:20]
        found = _by_itself(name, columns[name], [columns[other] for other in others])
        plainer = [other for other in others if skew[other] < 0.4]
        shaped = skew[name] > 0.15 or sinks_to_zero(columns[name][::every])
        possible = by_position and shaped and not found and name != "w"
        for names in dict.fromkeys(map(tuple, (plainer, others))) if possible else ():
            if names not in subsamples:
                subsamples[names] = subsample(columns, names, weights, markov)
            if (few := subsamples[names]) and few.shows_scale and (found := _by_position(columns[name], few)):
                break
        if found:
            yield Suspect(name, *found)


def require_probability(source: str, role: Role, values: Array, samples: Subsample | None) -> None:
    """Ask about a column such as logL that ignores the samples' density, and that the others do not fix."""
    if not (samples and samples.shows_scale and (slope := samples.slope(ln := values[samples.rows]))):
        return
    flat = abs(slope.curved) < 4 / np.sqrt(samples.effective) and abs(slope.least) + 3 * slope.error < 1
    if flat and np.isfinite(ln).all() and _left(ln, samples, 2) > 0.05:
        meaning = "loglike" if role.kind == "log_likelihood" else "logpost"
        evidence = "is named like a log-probability, but does not follow the density of the samples"
        raise Suspect(role.column, meaning, evidence).question(source)


def _by_itself(name: str, values: Array, others: list[Array]) -> tuple[str, str] | None:
    """A column's seeming role and the evidence for it, from its name and its own values."""
    positive = values.min() >= 0
    if re.search(_WEIGHT_WORDS, plain(name)) and (positive or len(name) > 1):
        return "weight" if positive else "log_weight", "is named like a weight"
    if re.search(_LIKELIHOOD_WORDS, plain(name)):
        return "chi2" if "chi" in plain(name) else "loglike", "is named like a likelihood"
    if name == "w":
        return None
    if positive and (values == values.round()).all():
        counts = np.bincount(np.minimum(values, 1000).astype(int), minlength=4)
        # Labels come in long runs, or take turns, and are all as frequent.
        scattered = np.count_nonzero(np.diff(values)) > max(10, 0.3 * np.count_nonzero(values != 1))
        if not counts[0] and counts[1] > 1.5 * counts[3:].max() and scattered:
            return "weight", "holds whole numbers from 1 on, as the repeats of a Markov chain do"
    scaled = values if positive else np.exp(np.minimum(values, 50))
    normalised = {
        "a sum": abs(scaled.sum() - 1) < 1e-4,
        "a mean": abs(scaled.mean() - 1) < 1e-6,
        # A parameter that ends at 1 has many values close to it.
        "a maximum": scaled.max() == 1 and np.quantile(scaled, 0.99) < 0.9,
    }
    if scaled.std() > 0.1 * scaled.mean() and (what := next(filter(normalised.get, normalised), None)):
        whose = "has" if positive else "has exponentials with"
        return "weight" if positive else "log_weight", f"{whose} {what} of 1"
    if _is_smooth_arch(values, positive) and not _is_smooth(others[0]):
        return "weight" if positive else "log_weight", "rises and falls smoothly, as nested weights do"
    return None


def _by_position(values: Array, samples: Subsample) -> tuple[str, str] | None:
    """What a column is, from how it depends on the parameters."""
    values = values[samples.rows]
    logs = np.log(values) if values.min() > 0 else None
    if (
        logs is not None
        and _left(logs, samples, 2) < _left(values, samples, 2) / 2
        and _curvature(logs, samples)
    ):
        return "weight", "is a peak in the other columns, as importance weights or a likelihood are"
    if values.min() >= 0 and _narrows(values, samples):
        return "weight", "would narrow the other columns, as importance weights do"
    if curvature := _curvature(values, samples):
        evidence = "is a parabola in the other columns, as a log-likelihood or a log-weight is"
        return "loglike" if curvature < 0 else "chi2", evidence
    readings = {meaning: values / multiple for multiple, meaning in _MULTIPLES.items()}
    readings |= {"likelihood": logs} if logs is not None and sinks_to_zero(values) else {}
    for meaning, ln in readings.items():
        slope = samples.slope(ln)
        if slope and slope.allows(1) and _is_log_density(ln, slope.correlation, samples):
            return meaning, "follows the density of the samples, as a likelihood does"
    return None


def sinks_to_zero(values: Array) -> bool:
    """Whether positive values come close to 0, as a probability does in the tails."""
    return bool(values.min() >= 0 and np.quantile(values, 0.01) < 0.3 * np.median(values))


def _is_log_density(values: Array, correlation: float, samples: Subsample) -> bool:
    """Whether this is more than the bent parameter of a curved posterior, which also follows its density."""
    if len(samples.x) > 1 and correlation > 0.8:
        return True
    # Each of k parameters without a column adds −χ²₁/2: a variance of k/2, and a skewness of −√(8/k).
    rest = values - samples.fitted(monomials(samples.training_set.white, 2), values)
    hidden = 2 * samples.sd(rest) ** 2
    return correlation > 0.25 and hidden > 0.7 and 0.6 < -samples.skewness(rest) * np.sqrt(hidden / 8) < 1.6


def _curvature(values: Array, samples: Subsample) -> int:
    """−1 for a dome in the parameters, with no scatter; 1 for a bowl."""
    curved = _left(values, samples, 1)
    degree = 4 if len(samples.x) <= 3 else 2
    exact = _left(values, samples, 2) < 0.002 * curved and curved > 0.1
    close = curved / 35 > 0.02 > _left(values, samples, degree)
    if curved * samples.sd(values) < 0.03 or not (exact or close):
        return 0
    # E[f (z zᵀ − 1)] is the mean Hessian of f for Gaussian z (Stein's lemma), and has its signs for others.
    white = samples.training_set.white
    residuals = values - samples.fitted(monomials(samples.training_set.white, 1), values)
    low, *_, high = np.repeat(np.linalg.eigvalsh(white * (residuals * samples.weights) @ white.T), 2)
    return 1 if low > -0.3 * high else -1 if high < -0.3 * low else 0


def _narrows(weights: Array, samples: Subsample) -> bool:
    """Whether the heavy rows lie much closer together than the rest, in their midst."""
    shares = weights * samples.weights / (weights @ samples.weights or 1)
    kept = 1 / ((shares**2 / samples.weights).sum() or np.inf)
    if not 20 / len(shares) < kept < 0.9:
        return False
    mean = samples.x @ shares
    return bool(((samples.x**2 @ shares - mean**2 < 0.4) & (np.abs(mean) < 0.8)).any())


def _left(values: Array, samples: Subsample, degree: int) -> float:
    """The share of a column's spread that a polynomial in the parameters leaves."""
    terms = monomials(samples.training_set.white, degree)
    if 3 * len(terms) > len(values) or not (sd := samples.sd(values)):
        return 1.0
    return samples.sd(values - samples.fitted(terms, values - values.mean()) - values.mean()) / sd


def _is_smooth_arch(values: Array, positive: bool) -> bool:
    """Whether values rise and then fall along the rows, with little scatter."""
    means = np.array([part.mean() for part in np.array_split(values, 50)])
    height = means.max() - max(means[0], means[-1])
    single = np.abs(np.diff(means)).sum() < 2.2 * np.ptp(means)
    tall = height > (0.3 * means.max() if positive else 1)
    return bool(single and tall and _is_smooth(values) and _is_smooth(values[len(values) // 2 :]))


def _is_smooth(values: Array) -> bool:
    """Whether successive values differ far less than the values spread."""
    steps = np.diff(values)
    return bool(np.mean(steps != 0) > 0.5 and np.abs(steps).sum() < 0.02 * len(values) * values.std())


def _skewness(values: Array) -> float:
    """The unweighted skewness, safe from overflow."""
    scaled = values / (np.abs(values).max() or 1)
    return float(np.mean((scaled - scaled.mean()) ** 3) / (scaled.std() ** 3 or 1))
