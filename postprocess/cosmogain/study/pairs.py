"""The rows that rest on a box: a data set's evidence, and whether two data sets agree."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cosmogain.chains.names import EXTENSIONS
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats import Run, concordance
from cosmogain.study.sampled import Sampled, ln_evidence
from cosmogain.study.spec import Study

_MOST_OUTSIDE = 0.01


def evidence(box: Sampled, posterior: Sampled, study: Study) -> dict[str, Any]:
    ln_z, error = ln_evidence(box, posterior)
    return {"ln_z": ln_z, "ln_z_err": error, "prior_fraction": box.prior_fraction} | posterior.summary()


def pair(box: Sampled, a: Sampled, b: Sampled, joint: Sampled, study: Study) -> dict[str, Any]:
    runs = [_run(box, run, list(run.evaluator.names)) for run in (a, b, joint)]
    names = box.evaluator.names
    return asdict(concordance(*runs, prior=box.samples(names), params=names, seed=study.seed))


def pair_with_stored(
    box: Sampled, stored: Sampled, b: Sampled, joint: Sampled, study: Study
) -> dict[str, Any]:
    """Z₁₂ / Z₁ = ⟨L₂⟩₁, so the stored posterior needs no evidence of its own.

    Its likelihood is its density over the box's, up to a constant that cancels in every statistic.
    """
    # θ may be sampled in the box, and H0 in the stored posterior.
    names = [
        name for name in stored.evaluator.names if name in (*box.evaluator.names, *box.evaluator.derived)
    ]
    if len(names) != len(stored.evaluator.names) or len(names) != len(box.evaluator.names):
        raise InputError(
            f"The prior {stored.target.prior} varies {', '.join(stored.evaluator.names)}, "
            f"but the box varies {', '.join(box.evaluator.names)}."
        )

    in_other_variables = set(names) != set(box.evaluator.names)
    if in_other_variables and box.target.info["prior"]:
        raise InputError(
            f"The box's `prior` block cannot be checked against {stored.target.prior}, which has H0 for θ."
        )

    def stored_log_like(run: Sampled) -> Array:
        """At the run's samples."""
        samples = run.samples(names)
        columns = dict(zip(names, samples.values.T, strict=True))
        priors = box.evaluator.priors
        log_box = sum(priors[name].logpdf(column) for name, column in columns.items() if name in priors)
        if box.target.info["prior"]:
            log_box = log_box + box.evaluator.log_cuts(samples.select(box.evaluator.names).values)
        if samples.weights @ np.isinf(log_box) > _MOST_OUTSIDE:
            raise InputError(
                f"More than {_MOST_OUTSIDE:.0%} of the posterior of {run.target} is outside the box."
            )
        assert stored.target.stored is not None
        log_density = stored.target.stored.density.log_pdf(samples.select(stored.target.stored.names).values)
        return np.asarray(log_density - np.where(np.isinf(log_box), np.max(log_box), log_box))

    def with_nuisance(run: Sampled, prior: Sampled) -> list[str]:
        return names + [name for name in run.evaluator.names if name not in prior.evaluator.names]

    runs = [
        Run(stored.samples(names), stored_log_like(stored), ln_z=0.0),
        _run(box, b, with_nuisance(b, box)),
        _run(stored, joint, with_nuisance(joint, stored), stored_log_like(joint)),
    ]
    notes = []
    # Along a geometric degeneracy ∂θ/∂H0 is far from constant, so the density is no longer the likelihood.
    if in_other_variables and set(names) & set(EXTENSIONS):
        runs = [replace(run, ln_likelihood=None) for run in runs]
        notes.append(f"ln C takes {stored.target.prior} to be a posterior for a prior that is flat in θ.")
    result = concordance(*runs, prior=box.samples(names), params=names, seed=study.seed)
    return asdict(result) | {"notes": [*notes, *result.notes]}


def _run(prior: Sampled, posterior: Sampled, names: list[str], more_log_like: Array | float = 0.0) -> Run:
    return Run(
        posterior.samples(names),
        posterior.at_samples(posterior.log_like) + more_log_like,
        *ln_evidence(prior, posterior),
        ln_posterior=posterior.at_samples(posterior.log_like + posterior.log_prior()),
    )
