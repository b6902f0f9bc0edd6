"""What a study computes. A new kind of analysis is one module here, and one entry of `ANALYSES`.

`evidences.py` is the shortest whole example, and `base.py` has what they are made of.
"""

from cosmogain.study.analyses import (
    consistency,
    data_points,
    evidences,
    fits,
    intervals,
    not_paired,
    pairs,
    ranking,
    updates,
)

# In the order of their lists in results.json, and of their tables.
ANALYSES = [
    *fits.ANALYSES,
    *consistency.ANALYSES,
    updates.ANALYSIS,
    intervals.ANALYSIS,
    evidences.ANALYSIS,
    pairs.ANALYSIS,
    not_paired.ANALYSIS,
    ranking.ANALYSIS,
    *data_points.ANALYSES,
]
