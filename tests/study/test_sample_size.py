from types import SimpleNamespace as Stub

import numpy as np

from cosmogain.stats.tension.verdict import Headline
from cosmogain.study.importance.sample_size import raised_sizes

PLANS = [Stub(targets=("easy", "hard"))]
DRAWS = {
    "easy": Stub(points=np.zeros(2000), effective_size=lambda: 1000.0),
    "hard": Stub(points=np.zeros(40_000), effective_size=lambda: 1000.0),
}


def raised(error, sizes=None):
    tension = Headline(0.003, 3.0, error, 0.0, "suspiciousness", p_is_limit=False)
    return raised_sizes(PLANS, [Stub(error=None, tension=tension)], sizes or {}, 1000, DRAWS)


def test_a_precise_tension_raises_nothing():
    assert raised(0.05) == {}


def test_an_imprecise_one_raises_what_is_affordable_and_then_stops():
    assert raised(0.3) == {"easy": 4000}
    assert raised(0.3, {"easy": 4000}) == {}
