"""The printed answer of `cosmogain gain`."""

import math

from cosmogain.chains.comparison import Comparison
from cosmogain.chains.prepare.summary import Summary
from cosmogain.common.errors import listed
from cosmogain.report.terminal.text import (
    answer,
    bits,
    paragraph,
    probability,
    sigmas,
    systematic,
    table,
    with_error,
)
from cosmogain.stats import Direction, Gain

_SCHEMES = {"add": "data added", "replace": "data replaced"}
_LEAST_SHARE = 0.05
_LEAST_COEFFICIENT = 0.15


def describe(result: Comparison) -> str:
    """The chains, their parameters, the gain, its surprise and where that lies."""
    sections = (
        _chains(result),
        _parameters(result),
        _gain(result),
        _surprise(result),
        _directions(result.gain),
    )
    notes = [f"Prior: {note}" for note in result.prior.notes]
    notes += [f"Posterior: {note}" for note in result.posterior.notes]
    return answer(sections, [*notes, *result.gain.notes])


def _chains(result: Comparison) -> str:
    """For each chain its source, size, convergence and likelihoods."""
    lines = []
    for role, chain in (("Prior    ", result.prior), ("Posterior", result.posterior)):
        facts = [
            f"{chain.format}, {chain.rows:,} rows",
            _burn_in(chain),
            f"{chain.effective_size:,.0f} effective samples",
        ]
        facts += [] if chain.r_minus_one is None else [f"R − 1 = {chain.r_minus_one:.2g}"]
        lines += [f"{role}  {chain.source}", paragraph("; ".join(facts), " " * 11)]
        lines += (
            [paragraph(f"likelihoods: {listed(chain.likelihoods)}", " " * 11)] if chain.likelihoods else []
        )
    return "\n".join(lines)


def _burn_in(chain: Summary) -> str:
    """How much was cut as burn-in, in words."""
    if chain.burn_in is None:
        return "independent draws, with no burn-in"
    cut = sum(chain.burn_in)
    return f"{cut:,} more cut as burn-in ({cut / (cut + chain.rows):.1%})" if cut else "no burn-in cut"


def _parameters(result: Comparison) -> str:
    """The table of each compared parameter's mean and σ in both chains."""
    chains = result.prior, result.posterior
    rows = [["", "prior", "posterior", ""]]
    for name in result.gain.params:
        origins = " and ".join(
            dict.fromkeys(chain.renamed[name] for chain in chains if name in chain.renamed)
        )
        moments = [with_error(chain.mean[name], chain.std[name]) for chain in chains]
        rows.append([name, *moments, origins and f"from {origins}"])
    left_out = list(dict.fromkeys(name for chain in chains for name in chain.not_compared))
    footer = [paragraph(f"Sampled, and not compared: {listed(left_out)}")] if left_out else []
    return "\n".join(["Parameters", table(rows), *footer])


def _gain(result: Comparison) -> str:
    """D with its error and estimator, or why there is none."""
    gain = result.gain
    if gain.bits is None:
        lines = ["Information gain: no estimate", paragraph(gain.reason or "")]
    else:
        how = "Gaussian approximation" if gain.estimator == "gaussian" else f"{gain.estimator} estimator"
        lines = [f"Information gain: D = {bits(gain.bits, gain.bits_err)} ({how})"]
        lines += filter(None, [paragraph(systematic(gain.bits_err, gain.bits_sys_err))])
    if result.full_space_bits is not None:
        whole = bits(result.full_space_bits, result.full_space_bits_err)
        lines.append(paragraph(f"In all sampled parameters, D = {whole} (likelihood estimator)."))
    return "\n".join(lines)


def _surprise(result: Comparison) -> str:
    """The Gaussian approximation's D, ⟨D⟩, S, σ(D) and p-value, as far as they are given."""
    gain = result.gain
    if math.isnan(gain.gaussian_bits):
        return ""
    rows = [["D", bits(gain.gaussian_bits, gain.gaussian_bits_err), "gain"]]
    if result.surprise_reason:
        return "\n".join(
            ["Gaussian approximation", table(rows), paragraph(f"No surprise. {result.surprise_reason}")]
        )
    rows += [
        ["⟨D⟩", bits(gain.expected_bits, gain.expected_bits_err), "expected gain"],
        ["S", bits(gain.surprise_bits, gain.surprise_bits_err), "surprise, D − ⟨D⟩"],
        ["σ(D)", bits(gain.sigma_bits, gain.sigma_bits_err), "expected scatter of D"],
    ]
    if gain.surprise_ratio is not None:
        rows.append(["S / σ(D)", f"{gain.surprise_ratio:z.2f}", "a ratio, not a significance"])
    if gain.p_value is not None and gain.n_sigma is not None:
        sigma = sigmas(gain.n_sigma, gain.n_sigma_err or 0, gain.n_sigma_sys_err or 0)
        rows.append(["p", probability(gain.p_value), f"chance of so large a surprise: equivalent to {sigma}"])
    title = f"Surprise, in the Gaussian approximation, for {_SCHEMES[gain.scheme]}"
    if verdict := result.as_dict()["verdict"]:
        return "\n".join([title, table(rows), paragraph(f"Verdict: {verdict}.")])
    return "\n".join([title, table(rows), paragraph(f"No p-value. {gain.p_value_reason}")])


def _directions(gain: Gain) -> str:
    """The combinations of parameters that carry a positive surprise."""
    shown = [direction for direction in gain.directions if direction.share >= _LEAST_SHARE]
    if not (shown and gain.surprise_bits > 0 and len(gain.params) > 1):
        return ""
    rows = [["share", "S, bits", "shift", "width", "combination"]] + [
        [f"{d.share:.0%}", f"{d.surprise_bits:.2f}", f"{d.shift:+.2f}", f"{d.width:.2f}", _combination(d)]
        for d in shown
    ]
    return (
        f"Where the surprise lies (parameters, shift and new width in units of the prior's σ)\n{table(rows)}"
    )


def _combination(direction: Direction) -> str:
    """A direction's largest terms, as a formula."""
    terms = sorted(direction.coefficients.items(), key=lambda term: -abs(term[1]))
    large = [
        (name, value) for name, value in terms[:5] if abs(value) >= _LEAST_COEFFICIENT * abs(terms[0][1])
    ]
    text = " ".join(f"{'+' if value > 0 else '−'} {abs(value):.2f} {name}" for name, value in large)
    return text.removeprefix("+ ") + (" + …" if len(large) < len(terms) else "")
