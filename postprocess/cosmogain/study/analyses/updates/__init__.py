"""What a probe, or another prior, adds to a prior: the gain and its surprise (Grandis et al. 2016)."""

from cosmogain.study.analyses.base import Analysis
from cosmogain.study.analyses.updates.display import plots, sheet
from cosmogain.study.analyses.updates.rows import Update, plan

__all__ = ["ANALYSIS", "Update"]
ANALYSIS = Analysis(row=Update, plan=plan, sheet=sheet, plots=plots)
