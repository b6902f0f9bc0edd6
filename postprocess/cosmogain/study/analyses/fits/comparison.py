"""Each fit against the first model's fit of the same data."""

from dataclasses import replace

import numpy as np

from cosmogain.chains.run_bayes import run_bayes
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld, attempt
from cosmogain.models.best_fit import FLAT_PRIORS, best_fit
from cosmogain.posteriors.stored import StoredPosterior, is_built_in
from cosmogain.stats import thresholds
from cosmogain.stats.comparison.preference import ModelComparison, compare
from cosmogain.study.analyses.base import Results, Row
from cosmogain.study.analyses.fits.fit import Fit
from cosmogain.study.analyses.fits.nesting import Embedding
from cosmogain.study.analyses.fits.residuals import bounds_of
from cosmogain.study.analyses.fits.rows import FitRow
from cosmogain.study.importance.posterior import TargetPosterior


def compared(results: Results) -> Results:
    """The results, with the comparison in each row of a later model."""
    rows = {(row.part, row.model, row.data): row for row in results.of(FitRow)}

    def revised(row: Row) -> Row:
        if not (isinstance(row, FitRow) and row.found and row.against):
            return row
        return replace(row, comparison=_comparison(results, rows[row.part, row.against, row.data], row))

    return replace(results, rows=[*map(revised, results.rows)])


def _comparison(results: Results, first: FitRow, row: FitRow) -> ModelComparison:
    """ln B, Δχ² and its σ."""
    if not (first.found and row.found):
        failed = Withheld(f"The fit in {first.model} failed.")
        return compare(failed, failed, failed)
    simple, prior, extended = (results.posteriors[root] for root in (first.chain, row.prior_chain, row.chain))
    ln_b = Measured(row.found.ln_z, row.found.ln_z_err) - Measured(first.found.ln_z, first.found.ln_z_err)
    old, new = simple.target.stored, extended.target.stored
    if old and new and old is not new:
        return _across_priors(ln_b, old, new, str(extended.target.prior))
    fits = first.found, row.found
    embedding = attempt(lambda: Embedding(simple, prior, extended, fits))
    if isinstance(embedding, Withheld):
        return compare(ln_b, attempt(lambda: _delta_chi2(fits, extended, [])), embedding)
    delta_chi2 = attempt(lambda: _delta_chi2(fits, extended, embedding.extra))
    return compare(ln_b, delta_chi2, attempt(embedding.nesting))


def _across_priors(ln_b: Measured, old: StoredPosterior, new: StoredPosterior, name: str) -> ModelComparison:
    """Where each model has its own stored posterior, whose Bayes factor multiplies that of the rest."""
    lost = Withheld(
        f"{name} is another posterior in each model, and does not say how well its own data fit in each. "
        "To compare the models, give its likelihoods as `probes`."
    )
    if is_built_in(old.source) or is_built_in(new.source):
        return compare(lost, lost, lost)
    try:
        own = run_bayes(old.source, new.source)
    except InputError as error:
        return compare(Withheld(f"The chains of {name} give no ln B. {error}"), lost, lost)
    if own.ln_b is None:
        return compare(Withheld(f"The chains of {name} give no ln B. {own.reasons['ln_b']}"), lost, lost)
    return compare(ln_b + Measured(own.ln_b, own.ln_b_err or 0.0), lost, lost)


def _delta_chi2(fits: tuple[Fit, Fit], extended: TargetPosterior, extra: list[str]) -> Measured:
    """Between the best fits. A prior on an extra parameter is no measurement, and is taken out."""
    if not all(fit.converged for fit in fits):
        raise Withheld("The search for a best fit did not converge.")
    before, after = (fit.best_ln_l + fit.best_ln_prior for fit in fits)
    evaluator, stored = extended.evaluator, extended.target.stored
    names = evaluator.names
    if shaped := {
        names.index(n): prior for n in extra if (prior := evaluator.priors[n]).dist.name not in FLAT_PRIORS
    }:

        def log_prior(points: Array) -> Array:
            own = sum(p.logpdf(p.median()) - p.logpdf(points[:, index]) for index, p in shaped.items())
            kept = stored.density.log_pdf(points[:, [*map(names.index, stored.names)]]) if stored else 0.0
            return np.asarray(own + kept)

        start, cov = np.array([fits[1].best_fit[name] for name in names]), extended.samples(names).cov
        found = best_fit(
            evaluator.with_residuals(),
            start,
            cov=cov,
            widths=10 * np.sqrt(np.diag(cov)),
            bounds=bounds_of(extended),
            log_prior=log_prior,
        )
        after = found.log_like + found.log_prior
    return Measured(-2 * (after - before), thresholds.BEST_FIT_TOLERANCE)
