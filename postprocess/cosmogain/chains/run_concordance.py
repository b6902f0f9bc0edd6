"""The concordance of some runs: what `stats.concordance` needs, and what it must withhold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from cosmogain import stats
from cosmogain.chains.chain import Bounds, Chain, Prior
from cosmogain.chains.checks import consistency
from cosmogain.chains.loading import load
from cosmogain.chains.prepare.data_terms import data_terms
from cosmogain.chains.prepare.matching import named_parameters, shared_parameters
from cosmogain.chains.prepare.parametrisation import flattest, rivals
from cosmogain.chains.prepare.summary import Summary, summarise
from cosmogain.chains.priors.box import with_boxes
from cosmogain.chains.priors.recorded import distribution
from cosmogain.chains.run_evidence import RunEvidence, run_evidence
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld, brief
from cosmogain.models.prior import from_cube
from cosmogain.stats.tension.concordance import concordance_of
from cosmogain.stats.tension.run import Need, Runs, labels_for
from cosmogain.stats.thresholds import MOST_FRACTION_ERRORS, MOST_FRACTION_GAP, R_MINUS_ONE_LIMIT

_PRIOR_DRAWS = 2**14
# The share of a derived parameter's variance at which other parameters decide it.
_DECIDED = 0.98

EvidenceOf = Callable[[Chain], RunEvidence]


@brief("concordance")
@dataclass(frozen=True)
class RunConcordance:
    """The statistics of some runs, with what was read of each."""

    concordance: stats.Concordance
    runs: tuple[Summary, ...]
    evidences: tuple[RunEvidence, ...]
    """Of each run; empty where ln C would not be valid whatever they are."""

    def as_dict(self) -> dict[str, Any]:
        """What `cosmogain concordance --json` prints."""
        runs = {
            label.lower(): asdict(run)
            for label, run in zip(labels_for(len(self.runs)), self.runs, strict=True)
        }
        for run, evidence in zip(runs.values(), self.evidences, strict=False):
            run["evidence"] = asdict(evidence)
        return asdict(self.concordance) | {"runs": runs}


def run_concordance(
    a: Any,
    b: Any,
    joint: Any = None,
    *,
    params: str | Sequence[str] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    seed: int = 0,
) -> RunConcordance:
    """`stats.concordance` of chains, after checking that they are what it takes them for.

    Args:
        a, b: The runs of two data sets, each anything that `load` takes.
        joint: The run of both together.
        params: The parameters to compare; by default the shared cosmological ones.
        box, prior_fraction, evaluate: As in `run_evidence`. Give one fraction, or one for each run.
        ignore_names: Skip the checks that A and B share no data, and that JOINT has those of both.
        seed: Of all random draws.

    Returns:
        The statistics, each with a reason in its place if the runs cannot support it.
    """
    chains = with_boxes([load(source) for source in (a, b, joint) if source is not None], box or {})
    evidence_of = evidence_finder(chains, prior_fraction, evaluate, seed)
    found = concordance_of_chains(chains, evidence_of, params=params, ignore_names=ignore_names, seed=seed)
    notes = (*unchecked(chains, ignore_names), *found.concordance.notes)
    return replace(found, concordance=replace(found.concordance, notes=notes))


def evidence_finder(
    chains: Sequence[Chain] = (),
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    seed: int = 0,
) -> EvidenceOf:
    """`run_evidence` with one prior fraction, or one for each of `chains`. Any other run has the last's."""
    fractions = list(prior_fraction) if isinstance(prior_fraction, Sequence) else [prior_fraction]
    if len(fractions) not in (1, count := max(len(chains), 3)):
        *first, last = labels_for(count)
        raise InputError(
            f"Give one prior fraction, or one each for {', '.join(first)} and {last}, not {len(fractions)}."
        )
    own = dict(zip(chains, fractions, strict=False))

    @cache
    def evidence_of(chain: Chain) -> RunEvidence:
        return run_evidence(chain, prior_fraction=own.get(chain, fractions[-1]), evaluate=evaluate, seed=seed)

    return evidence_of


def concordance_of_chains(
    chains: Sequence[Chain],
    evidence_of: EvidenceOf | None,
    *,
    params: str | Sequence[str] | None = None,
    ignore_names: bool = False,
    shift: Literal["always", "if needed"] = "always",
    seed: int = 0,
) -> RunConcordance:
    """Of two runs, or of two or more and then their joint one. Every command and study comes through here.

    Without `evidence_of` there is no ln C. The parameter shift is slow, and is needed for the headline only
    where the statistics before it fail.
    """
    names = shared_parameters(*chains) if params is None else named_parameters(params, *chains)
    default = names if params is None or len(chains) == 2 else shared_parameters(*chains, ask=False)
    count = max(2, len(chains) - 1)
    if params is None and count == 2:
        names = flattest(names, *chains[:2])
    also_in = rivals(names, *chains[:2]) if count == 2 else []
    summaries = tuple(summarise(chain, chain.samples(names)) for chain in chains)
    objections, notes = objections_to(chains, ignore_names, labels_for(len(chains)), summaries)
    evidences: tuple[RunEvidence, ...] = ()
    ln_l: Sequence[Array | None] = [None] * len(chains)
    if objections.keys() & {Need.SEPARATE, Need.JOINT}:
        chains = chains[:count]
    if len(chains) > count:
        if evidence_of is None:
            objections.setdefault(Need.EVIDENCES, "It was not asked for.")
        elif Need.EVIDENCES not in objections:
            evidences = tuple(map(evidence_of, chains))
            objections |= {Need.EVIDENCES: reason} if (reason := _unusable(chains, evidences)) else {}
        try:
            ln_l = data_terms(chains, notes)
        except Withheld as refusal:
            objections[Need.LIKELIHOODS] = refusal.reason
    # The likelihoods depend on all shared parameters, whichever are compared.
    sampled = [n for n in chains[0].sampled if all(n in c.sampled and n in c.priors for c in chains)]
    if not sampled or not set(default) <= {*sampled, *(n for c in chains for n in c.derived or ())}:
        sampled = [*dict.fromkeys([*sampled, *default])]
    columns = [*dict.fromkeys([*names, *sampled, *(name for each in also_in for name in each)])]
    runs = [
        _run(*each, columns) for each in zip(chains, ln_l, evidences or [None] * len(chains), strict=False)
    ]
    prior = _prior_draws(chains[0], columns)
    joint = runs[-1] if runs[count:] else None
    prepared = Runs(runs[:count], joint, prior, names, sampled, objections, also_in)
    result = concordance_of(prepared, shift=shift == "always", seed=seed)
    if shift == "if needed" and count == 2 and not (result.tension and result.tension.precedes_shift):
        result = concordance_of(prepared, seed=seed)
    return RunConcordance(replace(result, notes=(*notes, *result.notes)), summaries, evidences)


def unchecked(chains: Sequence[Chain], ignore_names: bool) -> list[str]:
    """A note if nothing shows that the runs hold the right data."""
    if not ignore_names and all(chain.likelihoods or chain.surveys for chain in chains):
        return []
    if len(chains) > 3:
        return ["It was not checked that the runs hold different data, and the last all of them."]
    return [f"It was not checked that A and B hold different data{', and JOINT both' * (len(chains) == 3)}."]


def objections_to(
    chains: Sequence[Chain], ignore_names: bool, labels: Sequence[str], summaries: Sequence[Summary] = ()
) -> tuple[dict[Need, str], list[str]]:
    """The needs that these runs do not meet, each with the gravest reason; and notes."""
    objections = {}
    notes = []
    separate = chains[: max(2, len(chains) - 1)]
    if differences := consistency.prior_mismatches(chains, labels):
        more = f"; and {len(differences) - 3} more" if differences[3:] else ""
        reason = f"The priors differ: {'; '.join(differences[:3])}{more}."
        harmless = consistency.only_unused_ranges_differ(chains)
        objections[Need.EVIDENCES if harmless else Need.JOINT] = reason
        notes += [] if harmless else [f"{reason} What is shown compares the posteriors as they are."]
    if not all(chain.priors for chain in chains):
        notes.append("Not every run records its priors, so they could not be compared.")
    if len(chains) > 2 and not ignore_names and (mismatch := consistency.joint_mismatch(chains, labels)):
        objections[Need.JOINT] = consistency.unless_renamed(mismatch)
    for index, summary in reversed([*enumerate(summaries)]):
        if (summary.r_minus_one or 0) > R_MINUS_ONE_LIMIT:
            reason = (
                f"{labels[index]} has not converged: R − 1 = {summary.r_minus_one:.2g}. Run it for longer."
            )
            objections[Need.SEPARATE if index < len(separate) else Need.JOINT] = reason
    if not ignore_names and (overlap := consistency.shared_data(separate, labels)):
        objections[Need.SEPARATE] = consistency.unless_renamed(overlap)
    return objections, notes


def _unusable(chains: Sequence[Chain], evidences: Sequence[RunEvidence]) -> str | None:
    """Why the evidences give no ln C: one is missing, or their priors survive in different parts."""
    labels, joint = labels_for(len(chains)), evidences[-1]
    for label, evidence in zip(labels, evidences, strict=True):
        if evidence.ln_z is None:
            return f"{label} has no evidence. {evidence.reason}"
    for label, chain, single in zip(labels[:-1], chains, evidences, strict=False):
        if (
            None in (single.ln_prior_fraction, joint.ln_prior_fraction)
            or chain.priors.keys() != chains[-1].priors.keys()
        ):
            continue
        ours, theirs = single.ln_prior_fraction or 0, joint.ln_prior_fraction or 0
        error = math.hypot(single.ln_prior_fraction_err or 0, joint.ln_prior_fraction_err or 0)
        if abs(ours - theirs) > MOST_FRACTION_ERRORS * error + MOST_FRACTION_GAP:
            return (
                f"The priors differ: a fraction {math.exp(ours):.3g} of the box survives in {label}, "
                f"and {math.exp(theirs):.3g} in JOINT."
            )
    return None


def _run(chain: Chain, ln_l: Array | None, evidence: RunEvidence | None, names: Sequence[str]) -> stats.Run:
    """The chain as the statistics take it, in these parameters."""
    sound = np.isfinite([chain.column(name) for name in names]).all(axis=0)
    ln_l, ln_p = (
        None if v is None or not np.isfinite(v).all() else v[sound] for v in (ln_l, chain.log_posterior)
    )
    ln_z, error = (evidence.ln_z, evidence.ln_z_err or 0.0) if evidence else (None, 0.0)
    return stats.Run(
        chain.samples(names), ln_l, ln_z, error, ln_p, (evidence and evidence.ln_z_sys_err) or 0.0
    )


def _prior_draws(chain: Chain, names: Sequence[str]) -> stats.Samples | None:
    """Draws from the one-dimensional priors, unless the samples' bounds say as much."""
    priors = [chain.priors.get(name) for name in names]
    if all(prior is None or prior.dist == "uniform" for prior in priors):
        return None
    from scipy.stats import qmc, uniform

    try:
        # A derived or unbounded parameter stands in with a prior far wider than its posterior.
        distributions = [
            distribution(prior)
            if prior and prior.is_proper
            else uniform(0, 1e4 * np.nanstd(chain.column(name)))
            for name, prior in zip(names, priors, strict=True)
        ]
    except Withheld:
        return None
    draws = from_cube(distributions, qmc.Sobol(len(names), rng=0).random(_PRIOR_DRAWS))
    return stats.Samples(_with_derived(draws, chain.samples(names), priors), names=names)


def _with_derived(draws: Array, run: stats.Samples, priors: Sequence[Prior | None]) -> Array:
    """A derived parameter inherits the prior of the sampled ones that decide it, if that is not flat.

    It is taken to be as linear in them over the prior as it is over the posterior.
    """
    known = np.array([prior is not None for prior in priors])
    shaped = np.array([prior.dist != "uniform" for prior in priors if prior])
    scale = np.sqrt(np.diag(run.cov)).clip(1e-150)
    correlation = run.cov / np.outer(scale, scale)
    for index in np.flatnonzero(~known):
        slopes = np.linalg.lstsq(correlation[np.ix_(known, known)], correlation[known, index])[0]
        terms = ((draws - run.mean) / scale)[:, known] * slopes
        variances = terms.var(axis=0)
        is_linear = slopes @ correlation[known, index] > _DECIDED
        if is_linear and variances[shaped].sum() > _DECIDED * variances.sum():
            draws[:, index] = run.mean[index] + scale[index] * terms.sum(axis=1)
    return draws
