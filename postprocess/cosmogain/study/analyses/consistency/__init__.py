"""Whether many data sets agree, which are the odd ones out, and how that depends on the model."""

from cosmogain.study.analyses.base import Analysis
from cosmogain.study.analyses.consistency import display, rows

ANALYSES = [
    Analysis(row=rows.Consistency, plan=rows.plan, sheet=display.sheet, plots=display.plots),
    Analysis(row=rows.Remainder, sheet=display.remainders),
    Analysis(row=rows.OddOnes, derive=rows.odd_ones, sheet=display.no_sheet),
    Analysis(row=rows.TensionChange, derive=rows.changes, sheet=display.changes),
]
