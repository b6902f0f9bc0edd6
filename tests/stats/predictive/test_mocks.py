import numpy as np
import pytest
from scipy import stats

from cosmogain.common.errors import InputError
from cosmogain.stats import gaussian_gain, mock_surprise


def linear_model(rng, n, m=30, strength=0.25):
    design = strength * rng.standard_normal((m, 3))
    return design, rng.standard_normal((n, 3))


def formulae(design, data):
    cov = np.linalg.inv(np.eye(3) + design.T @ design)
    return gaussian_gain(np.zeros(3), np.eye(3), cov @ design.T @ data, cov)


@pytest.mark.parametrize("proposal_width", [1.0, 1.5])
def test_a_linear_gaussian_model_gives_the_formulae(proposal_width):
    rng = np.random.default_rng(1)
    design, z = linear_model(rng, 20_000)
    draws = proposal_width * z
    log_weights = ((z**2).sum(axis=1) - (draws**2).sum(axis=1)) / 2
    data = design @ [1.5, -1, 0.5] + rng.standard_normal(30)
    exact = formulae(design, data)
    for observed in ({"data": data + 7}, {"bits": exact.bits}):
        mock = mock_surprise(draws @ design.T + 7, log_weights, n_mocks=3000, **observed)
        assert abs(mock.expected_bits - exact.expected_bits) < 3 * mock.expected_bits_err < 0.1
        assert abs(mock.sigma_bits - exact.sigma_bits) < 3 * mock.sigma_bits_err < 0.15
        assert abs(mock.p_value - exact.p_value) < 3 * mock.p_value_err < 0.04
        assert mock.surprise_bits == pytest.approx(exact.surprise_bits, abs=0.1)


def test_p_values_are_uniform_for_a_curved_model():
    rng = np.random.default_rng(2)

    def predict(theta):
        return np.stack([theta[..., 0] ** 2, np.sin(2 * theta[..., 1]) + theta[..., 0]], axis=-1)

    predictions = predict(rng.uniform(-2, 2, (2000, 2)))
    data = predict(rng.uniform(-2, 2, (300, 2))) + rng.standard_normal((300, 2))
    p_values = [mock_surprise(predictions, data=d, n_mocks=200, seed=i).p_value for i, d in enumerate(data)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_p_value_beyond_the_mocks_is_a_limit():
    design, draws = linear_model(np.random.default_rng(3), 5000)
    mock = mock_surprise(draws @ design.T, bits=30, n_mocks=999)
    assert mock.p_is_limit
    assert mock.p_value == 1e-3


def test_too_informative_data_get_a_reason():
    design, draws = linear_model(np.random.default_rng(4), 2000, strength=5)
    mock = mock_surprise(draws @ design.T, bits=12)
    assert mock.p_value is None
    assert mock.expected_bits is None
    assert "too informative" in mock.reason


def test_data_that_depend_on_no_parameter_add_nothing():
    mock = mock_surprise(np.ones((1000, 3)), data=np.zeros(3))
    assert mock.expected_bits == pytest.approx(0, abs=0.002)


def test_draws_without_weight_may_have_no_prediction():
    design, draws = linear_model(np.random.default_rng(5), 3000)
    predictions = draws @ design.T
    padded = np.vstack([predictions, np.full(30, np.nan)])
    assert mock_surprise(padded, np.r_[np.zeros(3000), -np.inf], bits=2) == mock_surprise(predictions, bits=2)
    with pytest.raises(InputError, match="finite"):
        mock_surprise(padded, bits=2)
    with pytest.raises(InputError, match="either"):
        mock_surprise(predictions)


@pytest.mark.parametrize(("dim", "precision"), [(2, 10), (6, 1.3), (3, 100)])
def test_data_in_the_tail_get_their_p_value(dim, precision):
    """Few of the prior's draws fit them, or none."""
    points = np.random.default_rng(6).standard_normal((8192, dim))
    data = np.full(dim, np.sqrt((1 + precision**2) * stats.chi2.isf(0.01, dim) / dim))
    mock = mock_surprise(
        precision * points, data=data, points=points, log_prior=lambda x: stats.norm.logpdf(x).sum(axis=1)
    )
    assert abs(mock.p_value - 0.01) < 3 * mock.p_value_err < 0.01
    assert abs(mock.n_sigma - 2.576) < 3 * mock.n_sigma_err


def test_the_error_of_the_observed_gain_is_in_that_of_the_p_value():
    """In two dimensions D has an exponential tail."""
    predictions = 3 * np.random.default_rng(7).standard_normal((8192, 2))
    exact, rough = (mock_surprise(predictions, bits=4.5, bits_err=error) for error in (0, 0.3))
    assert exact.p_value_sys_err < exact.p_value_err < 0.01
    assert rough.p_value_err == pytest.approx(rough.p_value * np.sinh(0.3 * np.log(2) / 0.9), rel=0.25)
