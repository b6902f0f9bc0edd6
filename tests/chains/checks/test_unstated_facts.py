"""What a table leaves unsaid must not turn into a confident number."""

from dataclasses import replace

import numpy as np
import pytest

from cosmogain.chains import load
from cosmogain.chains.priors.differences import prior_differences
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError
from cosmogain.stats import as_samples, effective_size


def table(seed, dim=2, mean=0.0, sd=1.0):
    scores = np.random.default_rng(seed).normal(size=(3000, dim))
    columns = {f"p{index}": mean + sd * column for index, column in enumerate(scores.T)}
    return columns | {"logpost": -0.5 * (scores**2).sum(axis=1)}


def test_copies_of_a_row_are_one_sample():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 3))[rng.integers(500, size=5000)]
    for samples in (load(rows, names=list("abc")).samples(), as_samples(rows)):
        assert samples.mean == pytest.approx(rows.mean(axis=0))
        assert 300 < effective_size(samples) < 500


def test_a_sampled_column_left_out_of_the_box():
    columns = table(0, dim=12)
    box = {f"p{index}": (-9, 9) for index in range(11)}
    with pytest.raises(InputError, match="no range for p11"):
        run_evidence(columns, box=box)
    assert run_evidence(columns | {"sum": columns["p0"] + columns["p1"]}, box=box | {"p11": (-9, 9)}).ln_z


def test_any_fixed_parameter_must_agree():
    chain = load(table(0))
    (difference,) = prior_differences(replace(chain, fixed={"Mb": 0.0}), replace(chain, fixed={"Mb": 2.5}))
    assert (difference.name, difference.kind, difference.first, difference.second) == ("Mb", "fixed", 0, 2.5)
    assert difference.describe("A", "B") == "Mb is fixed at 0 in A and 2.5 in B"


def test_a_log_posterior_is_a_likelihood_only_under_a_flat_prior():
    runs = table(0), table(1, mean=1.0), table(2, mean=0.5, sd=0.5**0.5)
    assert run_concordance(*runs).concordance.ln_suspiciousness is None
    boxed = run_concordance(*runs, box={"p0": (-9, 9), "p1": (-9, 9)})
    assert boxed.concordance.ln_suspiciousness is not None
