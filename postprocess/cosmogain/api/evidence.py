"""`cosmogain evidence` as a function."""

from collections.abc import Mapping
from typing import Any

from cosmogain.api.loading import load
from cosmogain.chains.chain import Bounds
from cosmogain.chains.priors.box import with_box
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.report.answers.evidence import EvidenceResult


def evidence(
    source: Any,
    *,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | None = None,
    evaluate: bool = False,
    seed: int = 0,
) -> EvidenceResult:
    """The Bayesian evidence ln Z = ln ∫ L π dθ of one run, for its normalised prior π.

    A nested sampler's or a study's own integral is used. Otherwise it is estimated from the samples.

    Args:
        source: The run, as anything that `load` takes.
        box: The limits (low, high) of flat priors that the run does not record, by name.
        prior_fraction: The share of the prior that survives cuts and failures of the theory. By default it
            comes from the run's files.
        evaluate: Measure that share by running the cobaya model, and so any code that it names.
        seed: Fixes every random draw.

    Returns:
        `ln_z` and `ln_z_err`, or the `reason` why there are none, in a result that shows itself.
    """
    chain = load(source)
    found = run_evidence(chain, box=box, prior_fraction=prior_fraction, evaluate=evaluate, seed=seed)
    return EvidenceResult(**vars(found), chain=with_box(chain, box or {}))
