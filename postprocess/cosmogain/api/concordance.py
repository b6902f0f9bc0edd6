"""`cosmogain concordance` as a function."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmogain.api.loading import load_all
from cosmogain.chains.chain import Bounds
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.report.answers.concordance import ConcordanceResult
from cosmogain.report.answers.runs import labels_of
from cosmogain.stats.tension.run import LABELS


def concordance(
    a: Any,
    b: Any,
    joint: Any = None,
    *,
    params: str | Sequence[str] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    labels: Sequence[str] | None = None,
    seed: int = 0,
) -> ConcordanceResult:
    """Whether two independent data sets agree.

    It quotes one tension, from the best statistic that the runs allow: the suspiciousness (Handley & Lemos
    2019) if it can. It also gives the evidence ratio ln C = ln Z₁₂ − ln Z₁ − ln Z₂, or ln R (Raveri 2016).

    Args:
        a, b: The runs of the two data sets, each anything that `load` takes.
        joint: The run of both together, under the same prior.
        params: The parameters to compare; by default the shared cosmological ones.
        box, prior_fraction, evaluate: As in `evidence`. Give one fraction, or one for each run.
        ignore_names: Skip the checks that `a` and `b` share no data, and that `joint` has those of both.
        labels: What to call the runs. By default, their files' names.
        seed: Fixes every random draw.

    Returns:
        `tension`, `verdict`, `ln_c` and the other fields of `stats.Concordance`, in a result that shows
        itself.
    """
    chains = load_all([a, b] if joint is None else [a, b, joint])
    if labels is not None and len(labels) == 2 < len(chains):
        labels = [*labels, "both"]
    names = labels_of(chains, LABELS, labels)
    found = run_concordance(
        *chains,
        params=params,
        box=box,
        prior_fraction=prior_fraction,
        evaluate=evaluate,
        ignore_names=ignore_names,
        seed=seed,
    )
    return ConcordanceResult(**vars(found.concordance), of_runs=found, chains=tuple(chains), labels=names)
