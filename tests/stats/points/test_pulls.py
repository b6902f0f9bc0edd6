"""Pulls and left-out tensions against dense matrices and simulated data."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import chi2, kstest

from cosmogain.stats import gaussian_gain
from cosmogain.stats.points.linearisation import Quadratic, fitted_quadratic
from cosmogain.stats.points.pulls import LinearData
from cosmogain.stats.points.tension import group_log_p, of_several, surprise_log_p, suspiciousness_log_p

GROUP = np.arange(9) % 3 == 0


def problem(seed, free=1):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(9, 14)) / 4
    cov = root @ root.T
    columns = (rng.normal(size=(9, count)) for count in (2, 2, free))
    return LinearData(3 * rng.normal(size=9), np.sqrt(np.diag(cov)), np.linalg.inv(cov), *columns), cov


def total(data, cov):
    return cov + data.shared @ data.shared.T + data.nuisance @ data.nuisance.T + 1e7 * data.free @ data.free.T


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans())
def test_a_subset_is_the_marginal_of_the_dense_covariance(seed, is_sparse):
    data, cov = problem(seed)
    data = replace(data, precision=sparse.csr_array(data.precision)) if is_sparse else data
    kept, whole = ~GROUP, total(data, cov)
    offsets, shared = data.offsets[kept], data.shared[kept]
    found, block = data.subset(GROUP), whole[np.ix_(kept, kept)]
    assert (found.chi2, found.dof) == (pytest.approx(offsets @ np.linalg.solve(block, offsets), rel=1e-4), 5)
    weighted = np.linalg.solve(block - shared @ shared.T, shared)
    assert found.likelihood.precision == pytest.approx(shared.T @ weighted, rel=1e-4, abs=1e-5)
    assert found.likelihood.slope == pytest.approx(offsets @ weighted, rel=1e-4, abs=1e-4)
    inverse = np.linalg.inv(whole)
    assert data.conditional_pulls() == pytest.approx(
        inverse @ data.offsets / np.diag(inverse) ** 0.5, abs=1e-3
    )


def test_with_nothing_to_fit_a_pull_is_the_offset_over_both_errors():
    data, cov = problem(1, free=0)
    data = replace(data, nuisance=data.free)
    assert data.fit().pulls == pytest.approx(data.offsets / np.sqrt(np.diag(total(data, cov))))


def test_pulls_are_unit_normal_and_p_values_uniform():
    data, cov = problem(2)
    rng, count = np.random.default_rng(0), 500
    spread = np.column_stack([np.linalg.cholesky(cov), data.shared, data.nuisance, 50 * data.free])
    pulls, p_values = [], []
    for offsets in rng.normal(size=(count, 14)) @ spread.T:
        mock = replace(data, offsets=offsets)
        rest = mock.subset(GROUP)
        pulls.append([*mock.fit().pulls, *mock.conditional_pulls()])
        p_values.append([surprise_log_p(rest.likelihood, np.eye(2)), group_log_p(mock.subset(), rest)])
    assert kstest(pulls, "norm").pvalue.min() > 1e-4
    assert np.abs(np.std(pulls, axis=0) - 1).max() < 4.5 / math.sqrt(2 * count)
    assert kstest(np.exp(p_values), "uniform").pvalue.min() > 1e-4


def test_a_group_that_takes_its_own_offset_with_it_loses_a_degree_of_freedom():
    data, _ = problem(3)
    data = replace(data, free=np.column_stack([GROUP, ~GROUP]).astype(float))
    rest, plain = data.subset(GROUP), replace(data, free=data.free[:, 1:]).subset(GROUP)
    assert (data.subset().dof, rest.dof, rest.chi2) == (7, 5, pytest.approx(plain.chi2))


def test_the_surprise_is_that_of_the_two_gaussians():
    likelihood = problem(4)[0].subset().likelihood
    cov = np.linalg.inv(np.eye(2) + likelihood.precision)
    mean = cov @ likelihood.slope
    for count in (1, 2):
        exact = gaussian_gain(np.zeros(count), np.eye(count), mean[:count], cov[:count, :count])
        assert surprise_log_p(likelihood, np.eye(2)[:count]) == pytest.approx(math.log(exact.p_value))
    assert surprise_log_p(Quadratic(np.zeros((2, 2)), np.zeros(2)), np.eye(2)) is None


def test_the_suspiciousness_counts_only_what_both_constrain():
    likelihood = Quadratic.of_moments(np.array([3.0, 0.4]), np.diag([0.5, 0.01]))
    found = suspiciousness_log_p(likelihood, Quadratic(np.diag([1e-9, 1.0]), np.zeros(2)))
    assert found == pytest.approx(chi2.logsf(9 / 1.5, 1), abs=1e-4)
    assert suspiciousness_log_p(likelihood, Quadratic(np.eye(2), np.zeros(2))) is None


def test_the_correction_for_several_tries():
    assert math.exp(of_several(math.log(0.02), 7)) == pytest.approx(1 - 0.98**7)
    assert (of_several(0.0, 3), of_several(-900, 10)) == (0.0, pytest.approx(-900 + math.log(10)))


def test_a_fitted_quadratic_is_exact_and_no_wider_than_the_prior():
    points, widest = (
        np.random.default_rng(0).normal(size=(40, 2)),
        Quadratic(np.eye(2) / 100, np.full(2, 0.02)),
    )
    found = fitted_quadratic(points, -2 * (points[:, 0] - 1) ** 2, widest)
    assert found.peak == pytest.approx([1, 2]) and found.precision == pytest.approx(np.diag([4, 0.01]))
