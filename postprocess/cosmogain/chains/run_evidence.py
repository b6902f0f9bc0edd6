"""ln Z of one run, always for its normalised prior."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain import stats
from cosmogain.chains.chain import OPEN, Bounds, Chain, Prior
from cosmogain.chains.cobaya_files import load_yaml, sidecar
from cosmogain.chains.loading import load
from cosmogain.chains.matching import listed, unexplained
from cosmogain.chains.model_prior import evaluated_fraction
from cosmogain.chains.post import parent_root, widened_prior
from cosmogain.chains.rows import read_text
from cosmogain.chains.stored_prior import StoredPrior, ln_density
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.estimate import NoEstimate
from cosmogain.stats.prior_mass import PriorFraction

RESULT_FORMAT = 1
"""Of the .logZ file that `cosmogain.samplers.Nested` writes."""
# More than rounding can explain in a log-prior.
_ROUNDING = 0.02
# A column is derived if a fit to the sampled ones leaves less than this fraction of its spread.
_DERIVED = 0.05


@dataclass(frozen=True)
class RunEvidence:
    """ln Z and its 1σ error, or None with a `reason`. `dataclasses.asdict` of it is ready for JSON."""

    source: str
    ln_z: float | None = None
    ln_z_err: float | None = None
    reason: str | None = None
    method: str | None = None
    """"nested" if the sampler measured it, and "samples" if it comes from the rows."""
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
    """The evidence of anything that `load` takes.

    `box` gives the limits of flat priors that the files leave out. `prior_fraction` is the share of the box
    that survives cuts and failures of the theory, and `evaluate` measures it by running the cobaya model.
    """
    if prior_fraction is not None and not 0 < prior_fraction <= 1:
        raise InputError(f"The prior fraction must be above 0 and at most 1, not {prior_fraction:g}.")
    if prior_fraction is not None and evaluate:
        raise InputError("Give the prior fraction or evaluate the model, not both.")
    chain = with_box(load(source), box or {})
    notes: list[str] = []
    try:
        (ln_z, error), fraction = _evidence(chain, prior_fraction, evaluate, seed, notes)
    except NoEstimate as reason:
        return RunEvidence(chain.source, reason=str(reason), params=chain.sampled)
    return RunEvidence(
        chain.source,
        ln_z=ln_z,
        ln_z_err=error,
        method="samples" if chain.ln_z is None else "nested",
        ln_prior_fraction=fraction.ln_f if fraction else None,
        ln_prior_fraction_err=fraction.error if fraction else None,
        params=chain.sampled,
        notes=tuple(notes),
    )


def with_box(chain: Chain, box: Mapping[str, Bounds]) -> Chain:
    """The chain with a prior for each sampled parameter that has limits, from its files or from `box`."""
    given = {}
    for name, (low, high) in box.items():
        chain.column(name)
        if (found := chain.find(name)) not in chain.sampled:
            raise InputError(f"{chain.source}: {name} was not sampled, so it has no prior box.")
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The box of {name} must rise between finite limits, not [{low:g}, {high:g}].")
        original, factor = chain.renamed.get(found, (name, 1.0))
        given[found] = (low * factor, high * factor) if name == original else (low, high)
        known = chain.bounds.get(found, OPEN)
        if (
            chain.priors.get(found, Prior()).dist != "uniform"
            or not (np.isinf(known) | np.isclose(known, given[found])).all()
        ):
            raise InputError(f"{chain.source} records another prior for {name}. Leave it out of the box.")
    if given and chain.derived is None:
        boxed = [name for name in chain.columns if name in given or name in chain.bounds]
        others = [name for name in chain.columns if name not in boxed]
        if free := [
            n
            for n in others
            if np.ptp(chain.columns[n]) and unexplained(chain, chain.columns[n], boxed) > _DERIVED
        ]:
            raise InputError(
                f"{chain.source}: the box has no range for {listed(free)}, which the other columns do not "
                "fix. Give one if it was sampled, or take the column out if it was derived."
            )
        chain = replace(chain, derived=frozenset(others))
    flat = {name: Prior("uniform", *chain.bounds[name]) for name in chain.sampled if name in chain.bounds}
    priors = flat | dict(chain.priors) | {name: Prior("uniform", *ends) for name, ends in given.items()}
    return replace(chain, priors=priors, bounds={**chain.bounds, **given})


def _evidence(
    chain: Chain, given: float | None, evaluate: bool, seed: int, notes: list[str]
) -> tuple[tuple[float, float], PriorFraction | None]:
    if chain.ln_z is not None and not math.isfinite(chain.ln_z + (chain.ln_z_err or math.nan)):
        raise NoEstimate("The sampler's ln Z or its error is missing or not finite.")
    measured = _measured_fraction(chain)
    if chain.ln_z is not None and (measured or not _counts_failures_as_zero(chain)):
        if not measured:
            notes.append(f"ln Z is {chain.format}'s own, with its normalisation of the prior.")
        if given is not None:
            notes.append("The sampler has normalised the prior, so the given fraction was not applied.")
        return (chain.ln_z, chain.ln_z_err or 0), measured
    if chain.missing and chain.ln_z is None:
        raise NoEstimate(
            f"Its posterior depends on {len(chain.missing)} sampled parameters that have no column: "
            f"{listed(chain.missing, 4)}. The evidence needs the chain with all of them."
        )
    root = parent_root(chain)
    if widened := widened_prior(chain, load(root) if root else None):
        raise NoEstimate(
            f"post changed {widened}, so the rows may not cover the new prior. Run the chain again."
        )
    stored = StoredPrior(chain, priors := _priors(chain))
    ln_p, amiss = None, None
    if chain.ln_z is None:
        ln_p, amiss = _ln_posterior(chain, priors, stored, notes)
    elif chain.format == "CosmoSIS":
        amiss = "Its pipeline failed at some points."
    if given is not None:
        fraction = PriorFraction(math.log(given))
        notes.append("The surviving fraction of the prior is the one given.")
    elif evaluate:
        fraction = evaluated_fraction(chain, seed)
    else:
        fraction = _stored_fraction(chain, stored, amiss, seed, notes)
    if ln_p is None:
        found = stats.Evidence(chain.ln_z, chain.ln_z_err)
    else:
        found = stats.evidence(chain.samples(list(priors)), ln_p, allowed=_allowed(chain, stored), seed=seed)
    if found.ln_z is None or found.ln_z_err is None:
        raise NoEstimate(found.reason)
    return (found.ln_z - fraction.ln_f, math.hypot(found.ln_z_err, fraction.error)), fraction


def _measured_fraction(chain: Chain) -> PriorFraction | None:
    """The fraction that `Nested` measured, and has applied."""
    path = sidecar(chain.source, "logZ")
    if chain.ln_z is None or not path.is_file() or "ln_prior_fraction" not in (result := load_yaml(path)):
        return None
    if result.get("format") != RESULT_FORMAT:
        raise InputError(f"{path} was written by a newer version of cosmogain. Upgrade to read it.")
    try:
        return PriorFraction(float(result["ln_prior_fraction"]), float(result["ln_prior_fraction_err"]))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: the prior fraction or its error is no number.") from None


def _counts_failures_as_zero(chain: Chain) -> bool:
    """Whether a nested run's ln Z is for the whole box, though part of it may not have survived."""
    if chain.format != "CosmoSIS":
        return chain.format.startswith("cobaya")
    paths = [path for path in (Path(chain.source), Path(f"{chain.source}.txt")) if path.is_file()]
    footer = dict(re.findall(r"^#(\w+)=(\S+)", read_text(paths[0]), re.MULTILINE)) if paths else {}
    # PolyChord and MultiNest draw again where the pipeline fails.
    draws_again = footer.get("sampler") in ("polychord", "multinest")
    return not draws_again and footer.get("successes") != footer.get("evaluations")


def _priors(chain: Chain) -> dict[str, Prior]:
    if chain.format.startswith("cobaya") and chain.model_file is None:
        raise NoEstimate("Without its updated.yaml, the sampled parameters and the prior's cuts are unknown.")
    if chain.log_posterior is None and chain.log_likelihood is None:
        raise NoEstimate("It has no column of the log-posterior or the log-likelihood.")
    priors = {name: chain.priors.get(name, Prior()) for name in chain.sampled}
    if unbounded := [n for n, p in priors.items() if p.dist == "uniform" and np.isinf(p.high - p.low)]:
        raise NoEstimate(
            f"The files give no finite prior range for {listed(unbounded)}, and Z depends on it. "
            f"Give the range of each sampled parameter, as in --box {unbounded[0]}=LOW:HIGH."
        )
    return priors


def _ln_posterior(
    chain: Chain, priors: Mapping[str, Prior], stored: StoredPrior, notes: list[str]
) -> tuple[Array, str | None]:
    """ln L + ln prior with each one-dimensional prior normalised, and what is amiss with the rest of it."""
    known = np.sum([ln_density(prior, chain.columns[name]) for name, prior in priors.items()], axis=0)
    ln_l = chain.log_posterior if chain.log_likelihood is None else chain.log_likelihood
    assert ln_l is not None
    if chain.log_prior is None:
        if chain.log_likelihood is None:
            if any(prior.dist != "uniform" for prior in priors.values()):
                raise NoEstimate("It has priors that are not flat, and no column that tells them from ln L.")
            notes.append("The log-posterior is taken to leave out the flat priors, as CosmoMC's does.")
        return ln_l + known, None
    if chain.prior_normalised:
        rest = chain.log_prior - known
    else:
        gaussians = {name: prior.args for name, prior in priors.items() if prior.dist == "norm"}
        rest = chain.log_prior + sum(
            ((chain.columns[n] - g["loc"]) / g["scale"]) ** 2 / 2 for n, g in gaussians.items()
        )
    if not chain.prior_functions and np.ptp(rest) <= _ROUNDING:
        return ln_l + known, None
    try:
        described = stored.ln_functions(chain.samples(list(priors)).values)
    except NoEstimate as cause:
        return ln_l + known + rest, str(cause)
    # Rounding can put a few rows on the wrong side of a cut.
    agrees = np.isclose(described, rest, rtol=0, atol=_ROUNDING).mean() > 0.99
    return ln_l + known + rest, None if agrees else "Its prior has terms that the files do not describe."


def _stored_fraction(
    chain: Chain, stored: StoredPrior, amiss: str | None, seed: int, notes: list[str]
) -> PriorFraction:
    try:
        if amiss:
            raise NoEstimate(amiss)
        if risk := stored.failure_risk():
            raise NoEstimate(f"The theory may fail on part of the prior box, since {risk}.")
        fraction = stored.fraction(seed)
    except NoEstimate as cause:
        measure = ", or pass --evaluate to measure it by running the model" if chain.model_file else ""
        raise NoEstimate(
            f"{cause} So the fraction of the box that survives is unknown. "
            f"Give it with --prior-fraction{measure}."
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
    except NoEstimate:
        return None
    return lambda points: stored.ln_functions(points) > -np.inf
