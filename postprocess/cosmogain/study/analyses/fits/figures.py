"""The contours and the triangle of each model, with every combination of data in one figure."""

from collections.abc import Iterator, Sequence

from cosmogain.report.figures.plot import Entry, Plot
from cosmogain.report.figures.triangle import MOST_PARAMETERS, PLANE, TRIANGLE, Posterior
from cosmogain.report.wording import in_print
from cosmogain.study.analyses.base import Results
from cosmogain.study.analyses.display import grouped
from cosmogain.study.analyses.fits.rows import FitRow
from cosmogain.study.analyses.summary import all_samples

_USUAL = "omegam", "H0", "S8"


def plots(results: Results) -> Iterator[Plot[Posterior]]:
    """The contours in the first two of the chosen parameters, and the triangle of all."""
    for (part, model), rows in grouped(
        (r for r in results.of(FitRow) if r.found), lambda r: (r.part, r.model)
    ):
        chosen, rest = _parameters(rows)
        for kind, names in (
            (PLANE, [*chosen, *rest][:2]),
            (TRIANGLE, chosen if chosen[2:] else [*chosen, *rest]),
        ):
            if len(names) > 2 or kind is PLANE:
                entries = [entry for row in rows for entry in _entry(results, row, names[:MOST_PARAMETERS])]
                title = f"{'Constraints' if kind is PLANE else 'The main parameters'} in {in_print(model)}"
                yield from kind.pages(part, [model], title, entries, detail=kind is TRIANGLE)


def _parameters(rows: Sequence[FitRow]) -> tuple[list[str], list[str]]:
    """Those of `contours` that the model varies; and its own with the usual ones that any data constrain."""
    fits = [row.found for row in rows if row.found]
    varied = {name: each for fit in fits for name, each in fit.posterior.items() if each.lower < each.upper}
    constrained = {
        name
        for fit in fits
        for name in varied
        if name in fit.posterior and fit.posterior[name].limit != "unconstrained"
    }
    usual = [name for name in _USUAL if name in constrained]
    usual = usual or [name for name in fits[0].cosmological if name in constrained][: len(_USUAL)]
    chosen = [name for name in rows[0].contours if name in varied]
    return chosen, [
        name for name in dict.fromkeys([*rows[0].own, *usual]) if name in varied and name not in chosen
    ]


def _entry(results: Results, row: FitRow, names: Sequence[str]) -> list[Entry[Posterior]]:
    """A fit's samples in those of the parameters that it has."""
    samples = all_samples(results.posteriors[row.chain])
    if not (own := [name for name in names if name in samples.names]):
        return []
    posterior = Posterior(samples.select(own), tuple(names), row.comparison.null if row.comparison else {})
    name = " + ".join(row.data)
    return [Entry(posterior, in_print(name), row.notes, data=name)]
