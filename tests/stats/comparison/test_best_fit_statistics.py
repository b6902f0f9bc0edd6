"""Goodness of fit, the height of a peak, and limits, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from cosmogain.common.results import Withheld
from cosmogain.stats import Samples
from cosmogain.stats.comparison.goodness import fit_factor, goodness
from cosmogain.stats.comparison.peak import peak
from cosmogain.stats.samples.intervals import constraint


def test_q_map_has_its_closed_form_and_uniform_p_values():
    rng = np.random.default_rng(1)
    jacobian, prior = rng.normal(size=(7, 3)), np.diag([100.0, 0.2, 0.01])
    posterior = np.linalg.inv(jacobian.T @ jacobian + np.linalg.inv(prior))
    data = rng.multivariate_normal(np.zeros(3), prior, 300) @ jacobian.T + rng.normal(size=(300, 7))
    residuals, factor = data - data @ jacobian @ posterior @ jacobian.T, fit_factor(jacobian, prior)
    effective = 3 - np.trace(np.linalg.solve(prior, posterior))
    assert goodness(1.0, 7, jacobian, factor).dof == pytest.approx(7 - effective)
    for count in (7, 2):
        found = [goodness(r @ r, count, jacobian[:count], factor).p_value for r in residuals[:, :count]]
        assert stats.kstest(found, "uniform").pvalue > 1e-3


def test_data_that_any_values_would_fit_have_no_p_value():
    found = goodness(0.0, 1, np.ones((1, 2)), fit_factor(np.ones((1, 2)), 1e4 * np.eye(2)))
    assert found.p_value is None and "any values" in found.reason


def gaussian(z):
    return Samples(z), -0.5 * np.vecdot(z, z)


def ridge(z):
    x = np.column_stack([z[:, 0], 0.05 * z[:, 1] + np.sin(2 * z[:, 0]), z[:, 2:]])
    return Samples(x), -0.5 * np.vecdot(z, z)


def against_a_bound(z):
    x = np.column_stack([stats.truncnorm.ppf(stats.norm.cdf(z[:, 0]), 1, np.inf), z[:, 1:]])
    return Samples(x, bounds=[(1, np.inf)] + [(-np.inf, np.inf)] * (z.shape[1] - 1)), 0.5 - 0.5 * np.vecdot(
        x, x
    )


@pytest.mark.parametrize(
    ("shape", "dim", "most_error"), [(gaussian, 20, 1e-3), (against_a_bound, 8, 1e-3), (ridge, 8, 0.6)]
)
def test_a_peak_is_found_above_the_best_sample(shape, dim, most_error):
    for seed in range(3):
        samples, ln_l = shape(np.random.default_rng(seed).normal(size=(6000, dim)))
        found = peak(samples, ln_l - 500).height
        assert abs(found.value + 500) < 3.5 * found.error + 1e-4 and found.error < most_error
        assert found.value + 500 >= ln_l.max() - 1e-9


def test_too_few_samples_give_no_peak():
    with pytest.raises(Withheld, match="too few"):
        peak(*gaussian(np.random.default_rng(0).normal(size=(80, 6))))


@pytest.mark.parametrize(
    ("low", "high", "limit"),
    [
        (-5, 5, None),
        (-2.4, 9, None),
        (-1.5, 9, "upper"),
        (0, 9, "upper"),
        (-9, -1, "lower"),
        (-1, 1, "unconstrained"),
    ],
)
def test_intervals_and_limits_of_a_truncated_gaussian(low, high, limit):
    grid, truth = np.linspace(low, high, 20_001), stats.truncnorm(low, high)
    found = constraint(Samples(grid, truth.pdf(grid), bounds=[(low, high)]))
    levels = {"upper": [0, 0.95], "lower": [0.05, 1]}.get(limit, [0.025, 0.975])
    assert found.limit == limit
    assert found.limit_68 == (
        None if low < 0 < high else pytest.approx(truth.ppf(0.6827 if low == 0 else 0.3173), abs=2e-3)
    )
    assert [found.lower_95, found.upper_95] == pytest.approx(truth.ppf(levels), abs=2e-3)
    assert [found.lower, found.upper] == pytest.approx(truth.ppf([0.15866, 0.84134]), abs=2e-3)


def test_a_posterior_that_is_its_prior_is_unconstrained():
    rng = np.random.default_rng(0)
    prior = Samples(rng.normal(size=4000))
    assert constraint(Samples(rng.normal(size=4000)), prior).limit == "unconstrained"
    assert constraint(Samples(rng.normal(0, 0.4, size=4000)), prior).limit is None
