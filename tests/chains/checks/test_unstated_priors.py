"""A tension is not diluted by a parameter whose prior no file states."""

import numpy as np
import pytest
import yaml

from cosmogain import stats
from cosmogain.chains.run_concordance import run_concordance


def test_arrays_leave_out_what_both_leave_flat():
    rng = np.random.default_rng(0)
    a, b = (np.c_[rng.normal(mean, 1, 3000), rng.random((3000, 3))] for mean in (0, 3 * 2**0.5))
    found = stats.concordance(a, b, shift=False)
    assert found.q_dm.dof == 1
    assert [found.q_dm.n_sigma, found.surprise_b_given_a.n_sigma] == pytest.approx([3, 3], abs=0.2)
    b[:, 1] += 0.7
    assert stats.concordance(a, b, shift=False).q_dm.dof == 2, "flat in other ranges"


def test_a_derived_parameter_inherits_a_gaussian_prior(tmp_path):
    """Measurements of ±3/√2 with unit errors, under the prior N(0, 1.5²), are 3σ apart."""
    variance, rng = 1 / (1 + 1 / 1.5**2), np.random.default_rng(0)
    params = {"x": {"prior": {"dist": "norm", "loc": 0, "scale": 1.5}}, "s": {"derived": True}}
    for name, value in (("a", -3 / 2**0.5), ("b", 3 / 2**0.5)):
        x = rng.normal(variance * value, variance**0.5, 3000)
        chi2 = (x - value) ** 2
        rows = np.c_[np.ones(3000), (chi2 + x**2 / 1.5**2) / 2, x, 100 + 2 * x, chi2]
        np.savetxt(tmp_path / f"{name}.1.txt", rows, header="weight minuslogpost x s chi2")
        info = {"params": params, "likelihood": {name: {}}, "sampler": {"mcmc": {}}}
        (tmp_path / f"{name}.updated.yaml").write_text(yaml.safe_dump(info))
    found = run_concordance(tmp_path / "a", tmp_path / "b", params="s").concordance
    assert found.tension.n_sigma == pytest.approx(3, abs=0.2)
