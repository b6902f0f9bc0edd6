"""The printed answers of `cosmogain concordance` and `cosmogain evidence`."""

import math

from cosmogain.chains import Chain
from cosmogain.chains.run_concordance import RunConcordance
from cosmogain.chains.run_evidence import RunEvidence
from cosmogain.common.errors import listed
from cosmogain.report.terminal.text import (
    LEAST_PROBABILITY,
    answer,
    paragraph,
    probability,
    sigmas,
    systematic,
    table,
    with_error,
)
from cosmogain.stats import Concordance
from cosmogain.stats.tension.gaussian_metrics import Surprise, Tension
from cosmogain.stats.tension.parameter_shift import Shift
from cosmogain.stats.tension.run import LABELS
from cosmogain.stats.tension.significance import Significance
from cosmogain.stats.tension.verdict import STATISTICS

_METHODS = {"nested": "measured by the nested sampler", "samples": "estimated from the samples"}


def describe_evidence(chain: Chain, result: RunEvidence) -> str:
    """The chain, and its ln Z with how that was found."""
    cut = f", after {sum(chain.burn_in):,} cut as burn-in" if any(chain.burn_in) else ""
    facts = f"{chain.format}, {len(chain):,} rows{cut}; sampled: {listed(result.params)}"
    if result.ln_z is None:
        lines = ["ln Z: no estimate", paragraph(result.reason or "")]
    else:
        lines = [f"ln Z = {with_error(result.ln_z, result.ln_z_err)} ({_METHODS[result.method or '']})"]
        texts = systematic(result.ln_z_err, result.ln_z_sys_err), *_fraction(result)
        lines += [paragraph(text) for text in texts if text]
    return answer([f"{chain.source}\n{paragraph(facts)}", "\n".join(lines)], [*chain.notes, *result.notes])


def describe(result: RunConcordance) -> str:
    """The tension to quote, the runs, and a table of every statistic with why any is withheld."""
    found = result.concordance
    reasons = list(dict.fromkeys(found.reasons[key] for key in _rows(found) if key in found.reasons))
    rows = [["", "value", "dof", "p", "tension", ""]]
    for key, (title, *cells) in _rows(found).items():
        if key in found.reasons:
            cells = [f"none [{reasons.index(found.reasons[key]) + 1}]"]
        rows.append([title, *cells, *[""] * (5 - len(cells))])
    footnotes = [paragraph(reason, f"  [{number}] ") for number, reason in enumerate(reasons, 1)]
    notes = [
        f"{label}: {note}" for label, run in zip(LABELS, result.runs, strict=False) for note in run.notes
    ]
    of_evidences = [note for evidence in result.evidences for note in (*evidence.notes, *_fraction(evidence))]
    sections = [
        paragraph(_finding(found), ""),
        _runs(result),
        table(rows),
        paragraph(f"The surprise, Q_DM, Q_UDM and the shift are in {listed(found.params, 30)}."),
        "\n".join(footnotes),
    ]
    return answer(sections, [*notes, *dict.fromkeys(of_evidences), *found.notes])


def _finding(found: Concordance) -> str:
    """The first line of the answer."""
    if not (best := found.tension):
        return f"No tension can be measured. {found.reasons['tension']}"
    p, sigma = _tail(best, limit=best.p_is_limit)
    chance = f"p {p}" if best.p_is_limit or best.p_value <= LEAST_PROBABILITY else f"p = {p}"
    return f"Tension: {sigma}, {chance}, by {STATISTICS[best.statistic]}. Verdict: {found.verdict}."


def _runs(result: RunConcordance) -> str:
    """For each run its source, size, likelihoods and ln Z."""
    lines = []
    for index, (label, run) in enumerate(zip(LABELS, result.runs, strict=False)):
        cut = sum(run.burn_in or ())
        facts = [f"{run.format}, {run.rows:,} rows" + (f" after {cut:,} of burn-in" if cut else "")]
        facts.append(f"{run.effective_size:,.0f} effective samples")
        facts += [f"likelihoods: {listed(run.likelihoods)}"] if run.likelihoods else []
        if result.evidences and (evidence := result.evidences[index]).ln_z is not None:
            facts.append(f"ln Z = {with_error(evidence.ln_z, evidence.ln_z_err)}")
        lines += [f"{label:<6} {run.source}", paragraph("; ".join(facts), " " * 7)]
    return "\n".join(lines)


def _rows(found: Concordance) -> dict[str, list[str]]:
    """For each key of `reasons`: the title, then value, degrees of freedom, p, σ and a remark."""
    gaussian = "Gaussian approximation"
    updates = (
        ("B added to A", "A added to B")
        if found.surprise_scheme == "add"
        else ("B replacing A", "A replacing B")
    )
    numbers = found.p_value, found.n_sigma, found.n_sigma_err, found.n_sigma_sys_err
    suspicious = ["", "", *_tail(Significance(*(number or 0.0 for number in numbers))), "χ² approximation"]
    return {
        "ln_c": ["ln C", _number(found.ln_c, found.ln_c_err), "", "", "", f"Jeffreys: {found.ln_c_grade}"],
        "ln_information_ratio": [
            "information ratio, ln I",
            _number(found.ln_information_ratio, found.ln_information_ratio_err),
        ],
        "ln_suspiciousness": [
            "suspiciousness, ln S",
            _number(found.ln_suspiciousness, found.ln_suspiciousness_err),
        ],
        "dimensionality": ["dimensionality, d", _number(found.dimensionality, found.dimensionality_err)],
        "p_value": ["tension from ln S", *suspicious],
        "surprise_b_given_a": [f"surprise, {updates[0]}", *_surprise(found.surprise_b_given_a), gaussian],
        "surprise_a_given_b": [f"surprise, {updates[1]}", *_surprise(found.surprise_a_given_b), gaussian],
        "q_dm": ["Q_DM", *_tension(found.q_dm), gaussian],
        "q_udm": ["Q_UDM", *_tension(found.q_udm), gaussian],
        "q_dmap": ["Q_DMAP", *_tension(found.q_dmap), "estimated peaks"],
        "parameter_shift": ["parameter shift", "", "", *_shift(found.parameter_shift)],
    }


def _number(value: float | None, error: float | None) -> str:
    """A value with its error, or nothing."""
    return "" if value is None else with_error(value, error)


def _tail(found: Significance, *, limit: bool = False) -> list[str]:
    """The cells of p and σ."""
    return [
        "< " * limit + probability(found.p_value),
        sigmas(found.n_sigma, found.n_sigma_err, found.n_sigma_sys_err, limit=limit),
    ]


def _surprise(found: Surprise | None) -> list[str]:
    """The cells of the surprise's row."""
    return [f"{with_error(found.bits, found.bits_err)} bits", "", *_tail(found)] if found else []


def _tension(found: Tension | None) -> list[str]:
    """The cells of a tension statistic's row."""
    return [with_error(found.value, found.error), f"{found.dof:.2g}", *_tail(found)] if found else []


def _shift(found: Shift | None) -> list[str]:
    """The cells of the parameter shift's row."""
    return [*_tail(found, limit=found.p_is_limit), "any shape"] if found else []


def _fraction(result: RunEvidence) -> list[str]:
    """A sentence on the part of the prior that cuts leave, if there are any."""
    if not result.ln_prior_fraction:
        return []
    amount = with_error(-result.ln_prior_fraction, result.ln_prior_fraction_err)
    return [
        f"A fraction {math.exp(result.ln_prior_fraction):.3g} of the prior box survives, "
        f"so {amount} has been added to ln Z."
    ]
