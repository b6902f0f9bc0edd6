import re
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from cosmogain.report.terminal.text import sigmas
from cosmogain.stats.tension.verdict import Headline


@given(st.sampled_from([2, 3, 5]), st.floats(-0.1, 0.1), st.sampled_from([0.02, 0.5]), st.booleans())
def test_the_printed_number_has_the_verdict_of_the_exact_one(step, offset, error, limit):
    found = Headline(0.01, step + offset, error, 0.0, "suspiciousness", limit)
    printed = float(re.search(r"\d\.\d+", sigmas(found.n_sigma, error, limit=limit))[0])
    assert replace(found, n_sigma=printed).verdict == found.verdict
    assert abs(printed - found.n_sigma) < 0.1 + 1e-9
