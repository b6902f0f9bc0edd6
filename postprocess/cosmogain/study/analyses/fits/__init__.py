"""Each combination of data in each model: parameters, best fit, and the comparison with the first model."""

from cosmogain.study.analyses.base import Analysis
from cosmogain.study.analyses.fits import comparison, figures, rows, tables

ANALYSES = [
    Analysis(row=rows.FitRow, plan=rows.plan, revise=comparison.compared, sheet=tables.models),
    Analysis(sheet=tables.parameters, plots=figures.plots),
    Analysis(sheet=tables.goodness),
    Analysis(sheet=tables.priors),
]
