"""`cosmogain bayes` as a function."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmogain.api.loading import load_all
from cosmogain.chains.chain import Bounds
from cosmogain.chains.priors.box import with_boxes
from cosmogain.chains.run_bayes import run_bayes
from cosmogain.report.answers.bayes import BayesResult


def bayes_factor(
    simple: Any,
    extended: Any,
    *,
    null: Mapping[str, float] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    seed: int = 0,
) -> BayesResult:
    """Whether data prefer an extended model: ln B = ln Z(extended) − ln Z(simple), and the best fits' Δχ².

    The runs must be of the same data, with the same priors on what they share.

    Args:
        simple, extended: One run in each model, as anything that `load` takes.
        null: The extra parameters' values at which the models are the same. By default they are those that
            `simple` fixes, or else those of flat ΛCDM.
        box, prior_fraction, evaluate: As in `evidence`. Give one fraction, or one for each run.
        ignore_names: Skip the check that the runs have the same likelihoods.
        seed: Fixes every random draw.

    Returns:
        `ln_b` (positive favours `extended`), `delta_chi2` (negative does) and `n_sigma`, each with its error
        or an entry in `reasons`, in a result that shows itself.
    """
    chains = with_boxes(load_all([simple, extended]), box or {})
    found = run_bayes(
        *chains,
        null=null,
        prior_fraction=prior_fraction,
        evaluate=evaluate,
        ignore_names=ignore_names,
        seed=seed,
    )
    return BayesResult(**vars(found), chains=tuple(chains))
