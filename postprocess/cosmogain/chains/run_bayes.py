"""Whether data prefer an extended model, from one run in each: what `stats.comparison` needs of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmogain.chains.chain import OPEN, Bounds, Chain, Prior
from cosmogain.chains.checks.consistency import unless_renamed
from cosmogain.chains.checks.models import LABELS, different_data, different_priors, sampled
from cosmogain.chains.loading import load
from cosmogain.chains.prepare.summary import Summary, summarise
from cosmogain.chains.priors.box import with_boxes
from cosmogain.chains.priors.recorded import ln_density
from cosmogain.chains.run_evidence import RunEvidence, run_evidence
from cosmogain.chains.study_fits import study_comparison
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, listed, unknown
from cosmogain.common.options import option
from cosmogain.common.results import Aside, Measured, Withheld, attempt
from cosmogain.models.best_fit import FLAT_PRIORS, JACOBIANS
from cosmogain.stats import thresholds
from cosmogain.stats.comparison.goodness import square_root
from cosmogain.stats.comparison.likelihood_ratio import (
    Nesting,
    extra_parameters,
    marginal_response,
    null_value,
)
from cosmogain.stats.comparison.peak import Peak, peak
from cosmogain.stats.comparison.preference import ModelComparison, compare


@dataclass(frozen=True, kw_only=True)
class RunComparison(ModelComparison):
    """The comparison of two runs, with what was read of each."""

    runs: tuple[Summary, ...]
    evidences: tuple[RunEvidence, ...] = ()
    """Empty where ln B would not be valid whatever they are."""
    notes: tuple[str, ...] = ()


def run_bayes(
    simple: Any,
    extended: Any,
    *,
    null: Mapping[str, float] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    seed: int = 0,
) -> RunComparison:
    """ln B, Δχ² and its σ of two runs, after checking their data and priors. See `cosmogain.bayes_factor`."""
    chains = with_boxes([load(simple), load(extended)], box or {})
    fractions = list(prior_fraction) if isinstance(prior_fraction, Sequence) else [prior_fraction] * 2
    if len(fractions) != 2:
        raise InputError(
            f"Give one prior fraction, or one each for SIMPLE and EXTENDED, not {len(fractions)}."
        )
    given = _given_null(null or {}, *chains)
    runs = tuple(summarise(c, c.samples([n for n in sampled(c) if n in c.columns])) for c in chains)
    notes = _unchecked(chains, ignore_names)

    def evidences() -> tuple[RunEvidence, ...]:
        each = zip(LABELS, chains, fractions, strict=True)
        return tuple(_evidence(*run, evaluate, seed, notes) for run in each)

    if not given and (made := study_comparison(*chains)):
        notes.append(Aside("The numbers are those of the study, whose optimiser found the best fits."))
        return RunComparison(**vars(made), runs=runs, evidences=evidences(), notes=tuple(notes))
    priors = different_priors(*chains)
    if reason := _objection(chains, runs, ignore_names) or (priors and not priors[1] and priors[0]):
        refused = Withheld(reason)
        return RunComparison(**vars(compare(refused, refused, refused)), runs=runs)
    found = () if priors else evidences()
    peaks = attempt(lambda: _peaks(chains, notes))
    comparison = compare(
        Withheld(priors[0]) if priors else _ln_b(found),
        peaks if isinstance(peaks, Withheld) else _delta_chi2(*peaks),
        peaks if isinstance(peaks, Withheld) else attempt(lambda: _nesting(chains, peaks[1], given, notes)),
    )
    return RunComparison(**vars(comparison), runs=runs, evidences=found, notes=tuple(notes))


def _given_null(null: Mapping[str, float], simple: Chain, extended: Chain) -> dict[str, float]:
    """The user's null values, under the chain's names."""
    extra = [name for name in sampled(extended) if name not in sampled(simple)]
    for name, value in null.items():
        if extended.find(name) not in extra:
            raise unknown(f"extra parameter in {option('--null', '`null`')}", name, extra)
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise InputError(f"The null value of {name} must be a number.")
    return {extended.find(name) or name: float(value) for name, value in null.items()}


def _unchecked(chains: Sequence[Chain], ignore_names: bool) -> list[str]:
    """Notes on what the files do not allow to be checked."""
    checked = {
        "are of the same data": not ignore_names and all(chain.likelihoods for chain in chains),
        "have the same priors on what they share": all(chain.priors for chain in chains),
    }
    left = " and ".join(claim for claim, done in checked.items() if not done)
    return [f"It was not checked that the runs {left}."] if left else []


def _objection(chains: Sequence[Chain], runs: Sequence[Summary], ignore_names: bool) -> str | None:
    """Why the runs cannot be compared at all."""
    if not ignore_names and (mismatch := different_data(*chains)):
        return unless_renamed(mismatch)
    for label, run in zip(LABELS, runs, strict=True):
        if (run.r_minus_one or 0) > thresholds.R_MINUS_ONE_LIMIT:
            return f"{label} has not converged: R − 1 = {run.r_minus_one:.2g}. Run it for longer."
    return None


def _evidence(
    label: str, chain: Chain, fraction: float | None, evaluate: bool, seed: int, notes: list[str]
) -> RunEvidence:
    """A run's ln Z. A nested run whose pipeline failed in places keeps the prior that was written for it."""
    found = run_evidence(chain, prior_fraction=fraction, evaluate=evaluate, seed=seed)
    if found.ln_z is None and fraction is None and chain.had_failures and chain.ln_z is not None:
        notes.append(
            f"The pipeline of {label} failed at some points, which count as ruled out. If they are no part "
            f"of its prior, give the fraction f that is left with "
            f"{option('--prior-fraction', '`prior_fraction`')}: ln B then "
            f"{'falls' if label == LABELS[0] else 'rises'} by ln (1/f)."
        )
        return replace(run_evidence(chain, prior_fraction=1.0, seed=seed), notes=())
    return found


def _ln_b(evidences: Sequence[RunEvidence]) -> Measured | Withheld:
    """The difference of the two ln Z."""
    for label, found in zip(LABELS, evidences, strict=True):
        if found.ln_z is None:
            return Withheld(f"{label} has no evidence. {found.reason}")
    first, second = (Measured(found.ln_z or 0.0, found.ln_z_err or 0.0) for found in evidences)
    return second - first


def _peaks(chains: Sequence[Chain], notes: list[str]) -> list[Peak]:
    """The height of each run's best fit, extrapolated from its samples."""
    shared = {*sampled(chains[0])} & {*sampled(chains[1])}
    # The column of the prior also holds terms that the files do not describe.
    from_column = len({chain.prior_normalised for chain in chains}) == 1 and all(
        chain.log_prior is not None and not chain.prior_functions.keys() & JACOBIANS for chain in chains
    )
    peaks = []
    for label, chain in zip(LABELS, chains, strict=True):
        names = [name for name in sampled(chain) if name in chain.columns]
        sound = np.isfinite([chain.columns[name] for name in names]).all(axis=0)
        height, samples = _fitted(label, chain, shared, from_column, notes)[sound], chain.samples(names)
        if not np.isfinite(height[samples.weights > 0]).all():
            raise Withheld(f"The likelihood of {label} is not a finite number in every row.")
        peaks.append(peak(samples, height))
    notes.append(Aside("Each best fit is extrapolated from the samples, which all lie below it."))
    return peaks


def _fitted(label: str, chain: Chain, shared: set[str], from_column: bool, notes: list[str]) -> Array:
    """What a best fit maximises, at each row: ln L, and the priors on shared parameters that are not flat."""
    ln_l, ln_prior = chain.log_likelihood, chain.log_prior
    if ln_l is None and chain.log_posterior is not None and ln_prior is not None:
        ln_l = chain.log_posterior - ln_prior
    if ln_l is None:
        if chain.log_posterior is None:
            raise Withheld(f"{label} has no column of the log-likelihood or the log-posterior.")
        notes.append(
            f"The log-posterior of {label} is taken to leave out the flat priors, as CosmoMC's does."
        )
        return chain.log_posterior
    total = ln_l + ln_prior if from_column and ln_prior is not None else ln_l
    for name, prior in chain.priors.items():
        counts = name in shared and prior.dist not in FLAT_PRIORS
        if counts == from_column or not prior.is_proper:
            continue
        if name not in chain.columns and prior.dist != "uniform":
            raise Withheld(f"{label} has no column of {name}, whose prior is not flat.")
        values = chain.columns.get(name, ln_l)
        total = total + ln_density(prior, values) if counts else total - _as_recorded(chain, prior, values)
    return total


def _as_recorded(chain: Chain, prior: Prior, values: Array) -> Array | float:
    """One parameter's term in the chain's column of the prior."""
    if chain.prior_normalised:
        return ln_density(prior, values)
    return -(((values - prior.args["loc"]) / prior.args["scale"]) ** 2) / 2 if prior.dist == "norm" else 0.0


def _delta_chi2(simple: Peak, extended: Peak) -> Measured | Withheld:
    """−2 Δ ln L between the peaks."""
    found = (extended.height - simple.height).scaled(-2)
    if found.error > max(thresholds.MOST_DELTA_CHI2_ERROR, abs(found.value) / 5):
        return Withheld(
            f"The samples fix the best fits only to ± {found.error:.2g} in χ². "
            "Run a minimiser, or a study's `fits`."
        )
    return found


def _nesting(chains: Sequence[Chain], top: Peak, given: Mapping[str, float], notes: list[str]) -> Nesting:
    """The extra parameters with their null values, as far as the files and the user tell them."""
    simple, extended = chains
    extra = extra_parameters(sampled(simple), sampled(extended))
    if lost := [name for name in extra if name not in extended.columns]:
        raise Withheld(f"EXTENDED has no column of its parameter {lost[0]}.")
    null = {name: given.get(name, null_value(name, simple.fixed)) for name in extra}
    known = {name: value for name, value in null.items() if value is not None}
    if open_ := [name for name in extra if name not in known]:
        example = option(f"--null {open_[0]}=0", f"null={{{open_[0]!r}: 0}}")
        if simple.settings.get("theory") != extended.settings.get("theory"):
            raise Withheld(
                f"The files do not say where EXTENDED becomes SIMPLE. Give that as in {example}. "
                "If a parameter has no effect there, Wilks' theorem fails: a study's `fits` allows for that."
            )
        notes.append(
            f"The σ assumes that EXTENDED becomes SIMPLE at a value of {listed(open_)} well inside its "
            f"range. Give it as in {example}."
        )
    samples = extended.samples([name for name in sampled(extended) if name in extended.columns])
    own = [samples.names.index(name) for name in known]
    others = [index for index, name in enumerate(samples.names) if name not in known]
    root = square_root(
        np.linalg.pinv(samples.cov, hermitian=True) if top.curvature is None else top.curvature
    )
    # The shared parameters can absorb a signal only as far as their priors let them.
    widths = np.minimum(np.ptp(samples.bounds, axis=1) ** 2 / 12, 1e4 * np.diag(samples.cov))[others]
    response = marginal_response(root[:, own], root[:, others], np.diag(widths))
    bounds = np.array([extended.bounds.get(name, OPEN) for name in known]).reshape(-1, 2)
    return Nesting(known, bounds, [response], interior=len(open_))
