"""Where a tension lies in the data: each probe's points against what the other data predict."""

from cosmogain.study.analyses.base import Analysis
from cosmogain.study.analyses.data_points import figure, rows, tables

ANALYSES = [
    Analysis(
        row=rows.PointsRow, plan=rows.plan, revise=rows.revise, sheet=tables.summary, plots=figure.plots
    ),
    Analysis(sheet=tables.groups),
    Analysis(sheet=tables.pulls),
]
