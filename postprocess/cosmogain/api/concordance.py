"""`cosmogain concordance` as a function."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

from cosmogain.api.loading import load_all
from cosmogain.chains.chain import Bounds
from cosmogain.chains.prepare.parametrisation import with_omegam
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.chains.run_consistency import run_consistency
from cosmogain.common.errors import InputError
from cosmogain.report.answers.concordance import ConcordanceResult
from cosmogain.report.answers.consistency import ConsistencyResult
from cosmogain.report.answers.runs import labels_of
from cosmogain.stats.tension.run import LABELS, labels_for


class _Options(TypedDict, total=False):
    """The keywords of `concordance`, for its overloads."""

    params: str | Sequence[str] | None
    box: Mapping[str, Bounds] | None
    prior_fraction: float | Sequence[float | None] | None
    evaluate: bool
    ignore_names: bool
    labels: Sequence[str] | None
    seed: int


@overload
def concordance(a: Any, b: Any, /, joint: Any = None, **options: Unpack[_Options]) -> ConcordanceResult: ...
@overload
def concordance(
    a: Any,
    b: Any,
    c: Any,
    /,
    *more: Any,
    joint: Any = None,
    rests: Sequence[Any] = (),
    **options: Unpack[_Options],
) -> ConsistencyResult: ...
def concordance(
    *runs: Any,
    joint: Any = None,
    rests: Sequence[Any] = (),
    params: str | Sequence[str] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    labels: Sequence[str] | None = None,
    seed: int = 0,
) -> ConcordanceResult | ConsistencyResult:
    """Whether independent data sets agree, and which of three or more is the odd one out.

    It quotes one tension, from the best statistic that the runs allow: the suspiciousness (Handley & Lemos
    2019) if it can. It also gives the evidence ratio ln C = ln Z₁₂ − ln Z₁ − ln Z₂, or ln R (Raveri 2016).

    Args:
        runs: The run of each data set, as anything that `load` takes.
        joint: The run of all together, under the same prior. By default, the last of three or more `runs`.
        rests: For three or more data sets, any runs of all but some of them.
        params: The parameters to compare; by default the shared cosmological ones.
        box, prior_fraction, evaluate: As in `evidence`. Give one fraction, or one for each run.
        ignore_names: Skip the checks that the runs share no data, and that `joint` has those of all.
        labels: What to call the runs. By default, their files' names.
        seed: Fixes every random draw.

    Returns:
        `tension`, `verdict`, `ln_c` and the other fields of `stats.Concordance`, in a result that shows
        itself. For three or more those are of all together, beside `odd_ones_out` and `left_out`.
    """
    options: dict[str, Any] = {"params": params, "box": box, "prior_fraction": prior_fraction, "seed": seed}
    options |= {"evaluate": evaluate, "ignore_names": ignore_names}
    sources = [*runs] if joint is None else [*runs, joint]
    if len(runs) < 2:
        raise InputError("Give the runs of two or more data sets.")
    if len(sources) > 3:
        loaded = load_all([*sources, *rests])
        *separate, whole = loaded[: len(sources)]
        named = dict(zip(labels_of(separate, labels_for(len(sources)), labels), separate, strict=True))
        return ConsistencyResult.of(run_consistency(named, whole, rests=loaded[len(sources) :], **options))
    if rests:
        raise InputError("Runs of the rest need three or more separate runs, and their joint one.")
    chains = with_omegam(load_all(sources))
    if labels is not None and len(labels) == 2 < len(chains):
        labels = [*labels, "both"]
    names, found = labels_of(chains, LABELS, labels), run_concordance(*chains, **options)
    return ConcordanceResult(**vars(found.concordance), of_runs=found, chains=tuple(chains), labels=names)
