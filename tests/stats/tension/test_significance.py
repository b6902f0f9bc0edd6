import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cosmogain.common.errors import InputError
from cosmogain.stats import chi2_tail, sigma_from_p
from cosmogain.stats.tension.significance import log_chi2_tail, sigma_from_log_p


@pytest.mark.parametrize("dof", [1, 2, 7, 100])
@pytest.mark.parametrize("x", [1e-12, 1e-3, 1, 10, 100, 1000])
def test_equal_weights_are_a_chi2(dof, x):
    assert log_chi2_tail(np.full(dof, 3.0), 3 * x) == pytest.approx(stats.chi2.logsf(x, dof), abs=1e-10)


@pytest.mark.parametrize("x", [0, 0.01, 3, 50, 400])
@pytest.mark.parametrize("weights", [(1, -2), (1, 0.3, -0.05), (1e-4, -1, -3), (1, 1e-7, -1e-7, 0.5)])
def test_paired_weights_are_a_sum_of_exponentials(weights, x):
    x *= max(weights)
    exact = sum(
        math.exp(-x / (2 * a)) * math.prod(a / (a - b) for b in weights if b != a) for a in weights if a > 0
    )
    assert chi2_tail(np.repeat(weights, 2), x) == pytest.approx(exact, rel=1e-10, abs=0)


def test_a_zero_threshold_is_an_f_test():
    assert chi2_tail([1, 1, 1, -2], 0) == pytest.approx(stats.f.sf(2 / 3, 3, 1), rel=1e-10)


@given(st.lists(st.floats(0.01, 5) | st.floats(-5, -0.01), min_size=1, max_size=12), st.floats(-10, 20))
def test_it_agrees_with_counting(weights, x):
    sums = np.random.default_rng(0).standard_normal((40_000, len(weights))) ** 2 @ weights
    assert chi2_tail(weights, x) == pytest.approx(np.mean(sums >= x), abs=0.01)


def test_sigma_is_two_sided_and_outlives_underflow():
    assert sigma_from_p(2 * stats.norm.sf(2)) == pytest.approx(2)
    assert (sigma_from_p(1), sigma_from_p(0)) == (0, math.inf)
    assert sigma_from_log_p(log_chi2_tail([1], 100**2)) == pytest.approx(100)
    with pytest.raises(InputError):
        sigma_from_p(1.5)


@pytest.mark.parametrize("x", [-2, 0, 0.5, 8, 60])
@pytest.mark.parametrize("noise", [1e-3, 0.3, 5])
def test_gaussian_noise_is_convolved(x, noise):
    assert log_chi2_tail([0], x / 5 * noise, noise=noise) == pytest.approx(stats.norm.logsf(x / 5), abs=1e-8)
    exact = stats.exponnorm.sf(x, 2 / noise, scale=noise)
    assert math.exp(log_chi2_tail([1], x, dof=2, noise=noise)) == pytest.approx(exact, rel=1e-7)


def test_fractional_degrees_of_freedom():
    assert log_chi2_tail([1], 10.7, dof=1.7) == pytest.approx(stats.chi2.logsf(10.7, 1.7), abs=1e-10)
