"""`cosmogain gain` as a function."""

from collections.abc import Sequence
from typing import Any

from cosmogain.api.loading import load_all
from cosmogain.chains.comparison import check_options, compare
from cosmogain.report.answers.gain import GainResult
from cosmogain.report.answers.runs import labels_of


def gain(
    prior: Any,
    posterior: Any,
    *,
    params: str | Sequence[str] | None = None,
    scheme: str | None = None,
    estimator: str = "auto",
    evaluate: bool = False,
    allow_unconverged: bool = False,
    labels: Sequence[str] | None = None,
    seed: int = 0,
) -> GainResult:
    """How many bits `posterior` adds to `prior`, and how surprising that is.

    The gain is the Kullback–Leibler divergence D = ∫ p₂ log₂(p₂ / p₁) of the posterior p₂ from the prior p₁.
    The surprise is its excess over the mean for data that agree with the prior (Seehars et al. 2014).

    Args:
        prior, posterior: The earlier and the later run, each anything that `load` takes.
        params: The parameters to compare; by default the shared cosmological ones.
        scheme: "add" if the posterior includes the prior's data, and "replace" if its data are independent.
            By default it follows from the runs' likelihoods.
        estimator: "auto", "gaussian", "shapelet", "flow" or "likelihood".
        evaluate: Run the posterior's cobaya model, and so any code that it names, for the exact gain.
        allow_unconverged: Give numbers even if a run's R − 1 is above 0.5.
        labels: What to call the two runs. By default, their files' names.
        seed: Fixes every random draw.

    Returns:
        `bits`, `bits_err`, `n_sigma` and the other fields of `stats.Gain`, in a result that shows itself.
    """
    estimator, scheme = estimator.lower(), scheme and scheme.lower()
    check_options(scheme, estimator, evaluate)
    first, second = load_all([prior, posterior])
    names = labels_of([first, second], ("the prior", "the posterior"), labels)
    found = compare(
        first,
        second,
        params=params,
        scheme=scheme,
        estimator=estimator,
        evaluate=evaluate,
        allow_unconverged=allow_unconverged,
        seed=seed,
    )
    return GainResult(**vars(found.gain), comparison=found, labels=names)
