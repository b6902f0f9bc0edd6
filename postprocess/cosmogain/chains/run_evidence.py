"""ln Z of one run, always for its normalised prior."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosmogain import stats
from cosmogain.chains.chain import Bounds, Chain, Prior
from cosmogain.chains.formats.cobaya import load_yaml, sidecar
from cosmogain.chains.formats.cobaya_post import parent_root, widened_prior
from cosmogain.chains.loading import load
from cosmogain.chains.priors.box import with_box
from cosmogain.chains.priors.recorded import StoredPrior, ln_density
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, listed
from cosmogain.common.options import option, switch
from cosmogain.common.results import Aside, Measured, Withheld, brief, flat
from cosmogain.models.prior import evaluated_fraction
from cosmogain.stats.thresholds import LEAST_MATCHING_ROWS, LOG_PRIOR_ROUNDING

RESULT_FORMAT = 1
"""Of the .logZ file that `cosmogain.samplers.Nested` writes."""


@brief("source", "ln_z", "method")
@dataclass(frozen=True)
class RunEvidence:
    """ln Z and its total 1σ error, or None with a `reason`. `dataclasses.asdict` of it is ready for JSON."""

    source: str
    ln_z: float | None = None
    ln_z_err: float | None = None
    ln_z_sys_err: float | None = None
    """The systematic part of `ln_z_err`, in quadrature: the allowances of the estimate from the rows."""
    reason: str | None = None
    method: str | None = None
    """"nested" or "study" if the run measured it, and "samples" if it comes from the rows."""
    ln_prior_fraction: float | None = None
    """ln f, which has been subtracted; None where a nested sampler's own normalisation is taken as it is."""
    ln_prior_fraction_err: float | None = None
    params: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def run_evidence(
    source: Any,
    *,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | None = None,
    evaluate: bool = False,
    seed: int = 0,
) -> RunEvidence:
    """ln Z = ln ∫ L π dθ − ln f of one run, where f is the share of the prior π that survives its cuts.

    A nested sampler's or a study's own integral is used; else `stats.evidence` estimates it from the rows.

    Args:
        source: Anything that `load` takes.
        box: The limits (low, high) of flat priors that the files leave out, by name.
        prior_fraction: f, with failures of the theory. By default it comes from the files.
        evaluate: Measure f by running the cobaya model.
        seed: That of the random draws.

    Returns:
        ln Z with its errors, or the reason why there is none.
    """
    if prior_fraction is not None and not 0 < prior_fraction <= 1:
        raise InputError(f"The prior fraction must be above 0 and at most 1, not {prior_fraction:g}.")
    if prior_fraction is not None and evaluate:
        raise InputError("Give the prior fraction or evaluate the model, not both.")
    chain = with_box(load(source), box or {})
    notes: list[str] = []
    try:
        ln_z, fraction = _evidence(chain, prior_fraction, evaluate, seed, notes)
    except Withheld as reason:
        return RunEvidence(chain.source, reason=reason.reason, params=chain.sampled)
    return RunEvidence(
        chain.source,
        **flat("ln_z", ln_z),
        method="samples" if chain.ln_z is None else "study" if chain.ln_prior_fraction else "nested",
        **(flat("ln_prior_fraction", fraction, systematic=False) if fraction else {}),
        params=chain.sampled,
        notes=tuple(notes),
    )


def _evidence(
    chain: Chain, given: float | None, evaluate: bool, seed: int, notes: list[str]
) -> tuple[Measured, Measured | None]:
    """ln Z, and the ln of the prior's surviving fraction if that is known. It adds to `notes`."""
    if chain.ln_z is not None and (chain.ln_z_err is None or not math.isfinite(chain.ln_z + chain.ln_z_err)):
        raise Withheld("The sampler's ln Z or its error is missing or not finite.")
    stated = None if chain.ln_z is None else Measured(chain.ln_z, chain.ln_z_err or 0.0)
    measured = _measured_fraction(chain)
    if stated and (measured or not chain.ln_z_of_whole_box):
        if not measured:
            notes.append(Aside(f"ln Z is {chain.format}'s own, with its normalisation of the prior."))
        if given is not None:
            notes.append("The sampler has normalised the prior, so the given fraction was not applied.")
        return stated, measured
    if chain.missing and chain.ln_z is None:
        raise Withheld(
            f"Its posterior depends on {len(chain.missing)} sampled parameters that have no column: "
            f"{listed(chain.missing, 4)}. The evidence needs the chain with all of them."
        )
    root = parent_root(chain)
    if widened := widened_prior(chain, load(root) if root else None):
        raise Withheld(
            f"post changed {widened}, so the rows may not cover the new prior. Run the chain again."
        )
    stored = StoredPrior(chain, priors := _priors(chain))
    ln_p, amiss = (np.empty(0), None) if stated else _ln_posterior(chain, priors, stored, notes)
    if chain.had_failures:
        amiss = Withheld("Its pipeline failed at some points.")
    if given is not None:
        fraction = Measured(math.log(given), 0.0)
        notes.append(Aside("The surviving fraction of the prior is the one given."))
    elif evaluate:
        fraction = evaluated_fraction(chain.source, chain.model_file, seed)
    else:
        fraction = _stored_fraction(chain, stored, amiss, seed, notes)
    if stated:
        return stated - fraction, fraction
    found = stats.evidence(chain.samples(list(priors)), ln_p, allowed=_allowed(chain, stored), seed=seed)
    if found.ln_z is None or found.ln_z_err is None:
        raise Withheld(found.reason)
    return Measured(found.ln_z, found.ln_z_err, (), found.ln_z_sys_err or 0.0) - fraction, fraction


def _measured_fraction(chain: Chain) -> Measured | None:
    """The fraction that `Nested` or a study measured, and has applied."""
    if chain.ln_prior_fraction:
        return Measured(*chain.ln_prior_fraction)
    path = sidecar(chain.source, "logZ")
    if chain.ln_z is None or not path.is_file() or "ln_prior_fraction" not in (result := load_yaml(path)):
        return None
    if result.get("format") != RESULT_FORMAT:
        raise InputError(f"{path} was written by a newer version of cosmogain. Upgrade to read it.")
    try:
        return Measured(float(result["ln_prior_fraction"]), float(result["ln_prior_fraction_err"]))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: the prior fraction or its error is no number.") from None


def _priors(chain: Chain) -> dict[str, Prior]:
    """Each sampled parameter's prior, if all are known and proper."""
    if chain.format.startswith("cobaya") and chain.model_file is None:
        raise Withheld("Without its updated.yaml, the sampled parameters and the prior's cuts are unknown.")
    if chain.log_posterior is None and chain.log_likelihood is None:
        raise Withheld("It has no column of the log-posterior or the log-likelihood.")
    priors = {name: chain.priors.get(name, Prior()) for name in chain.sampled}
    if unbounded := [n for n, p in priors.items() if not p.is_proper]:
        box = option(f"--box {unbounded[0]}=LOW:HIGH", f"box={{{unbounded[0]!r}: (LOW, HIGH)}}")
        raise Withheld(
            f"The files give no finite prior range for {listed(unbounded)}, and Z depends on it. "
            f"Give the range of each sampled parameter, as in {box}."
        )
    return priors


def _ln_posterior(
    chain: Chain, priors: Mapping[str, Prior], stored: StoredPrior, notes: list[str]
) -> tuple[Array, Withheld | None]:
    """ln L + ln prior with each one-dimensional prior normalised, and what is amiss with the rest of it."""
    known = np.sum([ln_density(prior, chain.columns[name]) for name, prior in priors.items()], axis=0)
    ln_l = chain.log_posterior if chain.log_likelihood is None else chain.log_likelihood
    assert ln_l is not None
    if chain.log_prior is None:
        if chain.log_likelihood is None:
            if any(prior.dist != "uniform" for prior in priors.values()):
                raise Withheld("It has priors that are not flat, and no column that tells them from ln L.")
            notes.append("The log-posterior is taken to leave out the flat priors, as CosmoMC's does.")
        return ln_l + known, None
    if chain.prior_normalised:
        rest = chain.log_prior - known
    else:
        gaussians = {name: prior.args for name, prior in priors.items() if prior.dist == "norm"}
        scores = ((chain.columns[name] - args["loc"]) / args["scale"] for name, args in gaussians.items())
        rest = chain.log_prior + sum(score**2 / 2 for score in scores)
    if not chain.prior_functions and np.ptp(rest) <= LOG_PRIOR_ROUNDING:
        return ln_l + known, None
    try:
        described = stored.ln_functions(chain.samples(list(priors)).values)
    except Withheld as cause:
        return ln_l + known + rest, cause
    agrees = np.isclose(described, rest, rtol=0, atol=LOG_PRIOR_ROUNDING).mean() > LEAST_MATCHING_ROWS
    unknown = Withheld("Its prior has terms that the files do not describe.")
    return ln_l + known + rest, None if agrees else unknown


def _stored_fraction(
    chain: Chain, stored: StoredPrior, amiss: Withheld | None, seed: int, notes: list[str]
) -> Measured:
    """ln of the prior's surviving fraction from the files alone, unless something is `amiss`."""
    try:
        if amiss:
            raise amiss
        if risk := stored.failure_risk():
            raise Withheld(f"The theory may fail on part of the prior box, since {risk}.")
        fraction = stored.fraction(seed)
    except Withheld as cause:
        measure = (
            f", or pass {switch('evaluate')} to measure it by running the model" if chain.model_file else ""
        )
        raise Withheld(
            f"{cause} So the fraction of the box that survives is unknown. "
            f"Give it with {option('--prior-fraction', '`prior_fraction`')}{measure}."
        ) from None
    if chain.cosmological or chain.model_file is None:
        notes.append(
            "The theory is taken to work on the whole prior, as the files show no cause for it to fail."
        )
    return fraction


def _allowed(chain: Chain, stored: StoredPrior) -> Callable[[Array], Array] | None:
    """The prior's cuts, where they can be evaluated. The estimator finds any others for itself."""
    try:
        stored.ln_functions(np.array([[chain.columns[name][0] for name in chain.sampled]]))
    except Withheld:
        return None
    return lambda points: stored.ln_functions(points) > -np.inf
