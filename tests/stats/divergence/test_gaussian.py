import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from cosmogain.common.errors import InputError
from cosmogain.stats import Samples, gain, gaussian_gain


def random_update(rng, dim):
    a, b = rng.standard_normal((2, dim, dim + 2))
    cov1 = a @ a.T
    return (
        rng.standard_normal(dim),
        cov1,
        rng.standard_normal(dim),
        np.linalg.inv(np.linalg.inv(cov1) + b @ b.T),
    )


def test_the_papers_examples_of_one_bit():
    assert gaussian_gain(0, 1, 1.18, 1).bits == pytest.approx(1, abs=0.01)
    assert gaussian_gain(0, 1, 0, 0.32**2).bits == pytest.approx(1, abs=0.01)


@given(st.integers(0, 1000), st.integers(1, 8), st.sampled_from(["add", "replace"]))
def test_it_follows_the_matrix_formulae_in_any_coordinates(seed, dim, scheme):
    rng = np.random.default_rng(seed)
    mean1, cov1, mean2, cov2 = random_update(rng, dim)
    ratio = np.linalg.solve(cov1, cov2)
    k = np.trace(ratio) - dim - np.linalg.slogdet(ratio)[1]
    x = (mean2 - mean1) @ np.linalg.solve(cov1, mean2 - mean1)
    m = np.eye(dim) + (ratio if scheme == "replace" else -ratio)
    t = (rng.standard_normal((dim, dim)) + 4 * np.eye(dim)) * np.logspace(-9, 3, dim)[:, None]
    result = gaussian_gain(t @ mean1, t @ cov1 @ t.T, t @ mean2, t @ cov2 @ t.T, scheme=scheme)
    expected = np.array([(k + x) / 2, (k + np.trace(m)) / 2, np.sqrt(np.trace(m @ m) / 2)]) / np.log(2)
    assert [result.bits, result.expected_bits, result.sigma_bits] == pytest.approx(expected, rel=1e-6)
    assert sum(d.surprise_bits for d in result.directions) == pytest.approx(result.surprise_bits)


def test_p_values_are_uniform_for_consistent_data():
    rng = np.random.default_rng(0)
    mean1, cov1, _, cov2 = random_update(rng, 4)
    means = rng.multivariate_normal(mean1, cov1 - cov2, 400)
    assert stats.kstest([gaussian_gain(mean1, cov1, m, cov2).p_value for m in means], "uniform").pvalue > 0.01


def test_the_tension_is_located():
    along = np.array([1, -1, 0]) / np.sqrt(2)
    cov2 = 0.9 * np.eye(3) - 0.5 * np.outer(along, along)
    first = gaussian_gain(np.zeros(3), np.eye(3), 3 * along, cov2, names=["a", "b", "c"]).directions[0]
    assert np.abs(list(first.coefficients.values())) == pytest.approx(np.abs(along), abs=1e-9)
    assert (first.share, abs(first.shift), first.width**2) == pytest.approx((1, 3, 0.4))


def test_added_data_that_narrow_nothing_have_no_p_value():
    assert gaussian_gain(0, 1, 1, 2).p_value is None
    assert gaussian_gain(0, 1, 1, 2, scheme="replace").p_value == pytest.approx(stats.chi2.sf(1 / 3, 1))


def test_sampling_errors_match_the_scatter_of_correlated_chains():
    rng = np.random.default_rng(1)

    def chain(mean, width):
        z = lfilter([0.6], [1, -0.8], rng.standard_normal((3050, 2)), axis=0)[50:]
        return Samples(mean + width * z, rng.integers(1, 5, 3000), lengths=[3000])

    results = [gain(chain(0, 1), chain(1, 0.5), estimator="gaussian") for _ in range(50)]
    for key in ("gaussian_bits", "expected_bits", "surprise_bits", "sigma_bits", "n_sigma"):
        scatter = np.std([getattr(result, key) for result in results], ddof=1)
        assert np.mean([getattr(result, f"{key}_err") for result in results]) == pytest.approx(
            scatter, rel=0.3
        )


def test_singular_and_malformed_input_is_named():
    x = np.random.default_rng(2).standard_normal((500, 2))
    for column, message in (
        (x.sum(axis=1), "x2 is a linear combination"),
        (np.full(500, 0.1), "x2 is fixed"),
    ):
        with pytest.raises(InputError, match=message):
            gain(np.c_[x, column], np.c_[x, column])
    with pytest.raises(InputError, match="too few for 500 parameters"):
        gain(x.T, x.T)
    with pytest.raises(InputError, match="Did you mean 'replace'"):
        gain(x, x, scheme="replaced")
    with pytest.raises(InputError, match="shapes"):
        gaussian_gain([0, 0], np.eye(2), [0], [[1]])
