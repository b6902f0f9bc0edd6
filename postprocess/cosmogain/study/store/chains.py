"""A sampled target as a `Chain` like that of a cobaya run, in memory and in the study's folder."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmogain.chains.chain import OPEN, Chain
from cosmogain.chains.checks.surveys import POSTERIOR
from cosmogain.chains.formats.getdist import write_recorded
from cosmogain.chains.formats.record import Record, with_record
from cosmogain.chains.loading import in_usual_units
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.files import file_names
from cosmogain.common.results import Measured
from cosmogain.parameters import theta_arguments
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.posteriors.late_model import own_dark_energy
from cosmogain.stats.linalg import chunks
from cosmogain.stats.thresholds import MOST_OUTSIDE_BOX
from cosmogain.study.importance.posterior import TargetPosterior, ln_evidence, ln_prior_fraction
from cosmogain.study.plan.targets import Target

_BATCH = 1024


class ChainOf(NamedTuple):
    """The targets that are the arguments of `as_chain`."""

    posterior: Target
    prior: Target
    box: Target | None = None


def as_chain(posterior: TargetPosterior, prior: TargetPosterior, box: TargetPosterior | None = None) -> Chain:
    """What `chains.load` reads from the saved chain of `posterior`. `prior` is the same with no probes.

    A stored posterior p counts as one of the likelihoods, as `Posterior` does in a cobaya run. Its parameters
    have unbounded flat priors and L = p; or with `box`, that box's prior π and L = p / π. Either way its own
    evidence is 1, and ln Z is ln ⟨L⟩ of the probes over p.
    """
    return in_usual_units(with_record(*_rows_and_record(posterior, prior, box)))


def in_box(run: TargetPosterior, base: TargetPosterior, box: TargetPosterior) -> Chain:
    """The chain of a run in the box. If the run has a stored posterior, `base` is that with no probes."""
    return as_chain(run, base, box) if run.target.stored else as_chain(run, box)


def chains_of(targets: Sequence[Target]) -> list[ChainOf]:
    """The chain of each target of a row, with its prior. If the box is first, all are in that box."""
    priors = {target.prior: target for target in reversed(targets) if not target.probes}
    box = next((target for target in targets[:1] if not target.stored), None)
    return [ChainOf(target, priors[target.prior], box if target.stored else None) for target in targets]


def chain_roots(chains: Iterable[ChainOf]) -> dict[ChainOf, str]:
    """Where each chain is saved, relative to the study's folder."""
    distinct = [*dict.fromkeys(chains)]
    labels = [
        f"{target.model}-{'+'.join([*['box'] * bool(box), target.prior or 'box', *target.probes])}"
        for target, _, box in distinct
    ]
    return {chain: f"chains/{name}" for chain, name in zip(distinct, file_names(labels), strict=True)}


def chain_writers(
    roots: Mapping[ChainOf, str], posteriors: Mapping[Target, TargetPosterior], finished: Collection[ChainOf]
) -> dict[str, Callable[[Path], None]]:
    """What writes each chain that was sampled. One that is moved into a box needs a `finished` row."""
    return {
        root: partial(_write, [posteriors[target] for target in chain if target])
        for chain, root in roots.items()
        if all(target in posteriors for target in chain if target)
        and (chain.box is None or chain in finished)
    }


def _write(runs: list[TargetPosterior], root: Path) -> None:
    """Save one chain with its record."""
    write_recorded(root, *_rows_and_record(*runs))


def _rows_and_record(
    run: TargetPosterior, prior: TargetPosterior, box: TargetPosterior | None = None
) -> tuple[Chain, Record]:
    """The content of the chain's getdist files and of its ROOT.record.json. See `as_chain`."""
    evaluator, target = run.evaluator, run.target
    names = (*evaluator.names, *evaluator.derived)
    columns = dict(zip(names, run.at_samples(run.columns(names)).T, strict=True))
    weights, log_prior = run.at_samples(normalised(run.log_weight)), run.at_samples(run.log_prior())
    terms = dict(zip(evaluator.likelihoods, run.at_samples(run.draws.evaluated.log_likes).T, strict=True))
    settings, bounds = evaluator.settings, {name: run.bounds(name) for name in evaluator.names}
    ln_z, fraction = ln_evidence(prior, run), ln_prior_fraction(prior)
    surveys = evaluator.surveys
    if stored := target.stored:
        density = stored.density.log_pdf(np.column_stack([columns[name] for name in stored.names]))
        params = settings["params"]
        if box is None:
            log_like, log_prior = density, log_prior - density
            flat = {"prior": {"min": -math.inf, "max": math.inf}}
            settings = {**settings, "params": params | {name: params[name] | flat for name in stored.names}}
        else:
            nuisance = [name for name in evaluator.names if name not in prior.evaluator.names]
            log_nuisance = sum(evaluator.priors[name].logpdf(columns[name]) for name in nuisance)
            log_cuts = run.at_samples(run.draws.evaluated.log_cuts)
            log_like = log_prior - log_nuisance - log_cuts + _to_variables_of(box, prior, columns)
            log_box = _log_box(box, columns)
            if (outside := weights @ np.isinf(log_box)) > MOST_OUTSIDE_BOX:
                raise InputError(
                    f"More than {MOST_OUTSIDE_BOX:.0%} of the posterior of {target} is outside the box."
                )
            log_like += math.log(box.prior_fraction / prior.prior_fraction) - log_box
            log_prior, weights = log_box + log_nuisance + log_cuts, np.where(np.isinf(log_box), 0, weights)
            ln_z, fraction = ln_z + Measured(math.log1p(-outside), 0.0), ln_prior_fraction(box)
            own = {name: param for name, param in params.items() if name not in prior.evaluator.names}
            cuts = {**(box.evaluator.settings.get("prior") or {}), **(settings.get("prior") or {})}
            settings = {**settings, "params": own | box.evaluator.settings["params"], "prior": cuts}
            bounds = {name: bounds[name] for name in nuisance}
            bounds |= {name: box.bounds(name) for name in box.evaluator.names}
        assert target.prior is not None
        terms, surveys = {target.prior: log_like, **terms}, surveys | stored.surveys
        entry = {"class": POSTERIOR, "source": stored.source}
        settings["likelihood"] = {target.prior: entry, **settings["likelihood"]}
    kept = weights > 0
    total = sum(terms.values(), np.zeros(len(weights)))[kept]
    rows = Chain(
        str(target),
        "getdist",
        {name: columns[name][kept] for name in sorted(columns, key=lambda name: name not in bounds)},
        weights[kept] / weights.max(),
        (int(kept.sum()),),
        burn_in=(0,),
        bounds={name: bounds.get(name, OPEN) for name in columns},
        labels={name: evaluator.labels.get(name, "") for name in columns},
        log_posterior=total + log_prior[kept],
        log_likelihood=total,
        log_prior=log_prior[kept],
        log_likelihoods={name: values[kept] for name, values in terms.items()},
    )
    evidence, surviving = (ln_z.value, ln_z.error), (fraction.value, fraction.error)
    return rows, Record(settings, [*terms], sorted(surveys), evidence, surviving, [*run.notes])


def _to_variables_of(
    box: TargetPosterior, prior: TargetPosterior, columns: dict[str, Array]
) -> Array | float:
    """ln of the Jacobian from the prior's parameters to the box's, whose θ is added to the columns."""
    ours, theirs = set(prior.evaluator.names), set(box.evaluator.names)
    if ours == theirs:
        return 0.0
    values: dict[str, Any] = {**prior.evaluator.fixed, **columns}
    stored = prior.target.stored
    points, own = theta_arguments(values), own_dark_energy(prior.target.info["theory"])
    late = stored.late_model if stored and own else None
    if ours ^ theirs != {"H0", "theta_MC_100"} or points is None or (own and not late):
        raise InputError(
            f"The prior {prior.target.prior} varies {', '.join(prior.evaluator.names)}, "
            f"but the box varies {', '.join(box.evaluator.names)}. A test in the box needs the same "
            "parameters in both: write a `box` of the prior's, or give the prior all of the box's."
        )
    from cosmogain.theory.theta_prior import theta, theta_slope

    if late:
        rows = (dict(zip(values, row, strict=True)) for row in np.broadcast(*values.values()))
        angles, slopes = np.array([(late.theta(row), late.theta_slope(row)) for row in rows]).T
    else:
        batches = (np.array(points[rows]).T for rows in chunks(len(points), _BATCH))
        angles, slopes = np.hstack([np.array([theta(*batch), theta_slope(*batch)]) for batch in batches])
    columns.setdefault("theta_MC_100", angles)
    return np.asarray(np.log(slopes) * (1 if "H0" in theirs else -1))


def _log_box(box: TargetPosterior, columns: Mapping[str, Array]) -> Array:
    """ln of the box's prior density at these rows, with its cuts."""
    evaluator = box.evaluator
    total = np.sum([prior.logpdf(columns[name]) for name, prior in evaluator.priors.items()], axis=0)
    if box.target.info["prior"]:
        total += evaluator.log_cuts(np.column_stack([columns[name] for name in evaluator.names]))
    return np.asarray(total)
