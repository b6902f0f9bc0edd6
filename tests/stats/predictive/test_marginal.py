"""Nuisance parameters that are not linear, against sums over a grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from cosmogain.common.errors import InputError
from cosmogain.stats import forecast, mock_surprise
from cosmogain.stats.predictive.emulator import Emulator
from cosmogain.stats.predictive.marginal import Marginaliser
from cosmogain.stats.predictive.mock_gains import mock_gains
from cosmogain.stats.predictive.posteriors import Posteriors
from cosmogain.stats.predictive.prior_predictive import predictive

FLAT = stats.uniform(-2, 4)
Z = np.array([-0.5, 0.0, 0.4])


def standard_normal(points):
    return stats.norm.logpdf(points).sum(axis=1)


def aligned(theta, amplitude, slope):
    """Like shear with alignments: the slope has no effect where the amplitude is zero."""
    return np.stack([(2 + z) * theta + 3 * amplitude * np.exp(slope * z) * (1 + 0.05 * theta) for z in Z], -1)


def draws(rng, count=4096):
    return np.column_stack([rng.standard_normal(count), FLAT.rvs((count, 2), random_state=rng)])


@pytest.fixture(scope="module")
def on_grid():
    """The exact D in bits and the posterior's σ of 1,500 data sets that the prior predicts."""
    rng = np.random.default_rng(0)
    theta, nuisance = np.linspace(-4.5, 4.5, 31), FLAT.ppf(np.arange(0.5, 40) / 40)
    grid = aligned(*np.meshgrid(theta, nuisance, nuisance[1::2] - 0.05, indexing="ij")).reshape(-1, 3)
    data = aligned(*draws(rng, 1500).T) + rng.standard_normal((1500, 3))
    prior = stats.norm.pdf(theta) / stats.norm.pdf(theta).sum()
    squares = (cdist(part, grid, "sqeuclidean").astype(np.float32) for part in np.split(data, 30))
    like = np.vstack([np.exp(-0.5 * each.clip(max=150)).reshape(50, 31, -1).sum(axis=2) for each in squares])
    posterior = like * prior / (like @ prior)[:, None]
    sigma = np.sqrt(posterior @ theta**2 - (posterior @ theta) ** 2)
    return data, stats.entropy(posterior, prior, base=2, axis=1), sigma


def test_the_forecast_is_that_of_the_grid(on_grid):
    _, bits, sigma = on_grid
    points = draws(np.random.default_rng(1))
    result = forecast(aligned(*points.T), points=points, log_prior=standard_normal, nuisance=[FLAT, FLAT])
    error = np.hypot(result.expected_bits_err, bits.std() / np.sqrt(len(bits)))
    assert abs(result.expected_bits - bits.mean()) < 3 * error < 0.15
    assert result.sigma_bits == pytest.approx(bits.std(), rel=0.15)
    assert result.errors == {"x0": pytest.approx(sigma.mean(), rel=0.04)}
    assert result.gaussian_expected_bits is None


def test_each_data_sets_gain_is_that_of_the_grid_and_p_values_are_uniform(on_grid):
    data, bits, _ = on_grid
    points = draws(np.random.default_rng(2))
    posteriors = Posteriors(predictive(aligned(*points.T), None, points, standard_normal, [FLAT, FLAT]), 0)
    mocks = mock_gains(posteriors, 2000)
    for row in (*range(4), *np.argsort(bits)[[0, 1400, 1480]]):
        observed = posteriors.observed_gain(data[row])
        assert abs(observed.value - bits[row]) < 3 * observed.error < 0.15 + 0.05 * bits[row]
    # Many more real data sets, as `observed_gain` takes them but with few draws.
    prior, rng = posteriors.prior, np.random.default_rng(0)
    model = Marginaliser(posteriors.emulated, prior.nuisance)
    gains = [
        model.observed(y).reweighted(256, rng).nats[0] / np.log(2)
        for y in (data[:120] - prior.centre) @ prior.axes
    ]
    assert stats.kstest([np.mean(mocks.bits >= each) for each in gains], "uniform").pvalue > 0.001
    assert stats.spearmanr(gains, bits[:120]).statistic > 0.95
    # The p-value at each quantile of the exact gains is that quantile.
    for p in (0.5, 0.2, 0.05, 0.02):
        assert abs(np.mean(mocks.bits >= np.quantile(bits, 1 - p)) - p) < 4 * np.sqrt(p / 1500 + p / 2000)


@pytest.mark.parametrize("strength", [0.5, 30])
def test_a_linear_model_gives_fishers_matrix_and_the_p_value(strength):
    rng = np.random.default_rng(3)
    design, points = strength * rng.standard_normal((5, 12)), rng.standard_normal((4096, 5))
    after = np.linalg.inv(np.eye(5) + design @ design.T)
    given = {"points": points, "log_prior": standard_normal, "nuisance": [stats.norm()] * 3, "n_mocks": 1000}
    result = forecast(points @ design, pair=("x0", "x1"), **given)
    log_det = np.linalg.slogdet(after[:2, :2])[1]
    assert abs(result.expected_bits + log_det / 2 / np.log(2)) < 3 * result.expected_bits_err < 0.2
    assert [*result.errors.values()] == pytest.approx(np.sqrt(np.diag(after))[:2], rel=0.03)
    assert abs(result.figure_of_merit - np.exp(-log_det / 2)) < 3 * result.figure_of_merit_err

    data = np.array([2.5, -1, 0, 1, 0]) @ design
    shift = (after @ design @ data)[:2]
    squares = np.sum(rng.multivariate_normal([0, 0], np.eye(2) - after[:2, :2], 100_000) ** 2, axis=1)
    mock = mock_surprise(points @ design, data=data, **given)
    assert abs(mock.p_value - np.mean(squares > shift @ shift)) < 3 * mock.p_value_err < 0.05


def test_a_nuisance_parameter_that_no_polynomial_follows_gets_a_reason():
    points = draws(np.random.default_rng(4))
    predictions = np.c_[points[:, 0] + 30 * np.sin(40 * points[:, 1]), points[:, 2]]
    assert "polynomial" in forecast(predictions, points=points, nuisance=[FLAT, FLAT]).reason
    with pytest.raises(InputError, match="needs others too"):
        forecast(predictions, points=points, nuisance=[FLAT] * 3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), max_size=4), max_size=8), st.integers(1, 4))
def test_a_polynomial_is_the_same_with_its_last_variables_put_in(terms, dim):
    closed = tuple(sorted({(), *(tuple(sorted(term))[:k] for term in terms for k in range(5))}))
    rng = np.random.default_rng(5)
    whole, point = Emulator(closed, rng.standard_normal((len(closed), 2))), rng.standard_normal((1, 4))
    first, coefficients = whole.in_first(dim, point[:, dim:])
    assert Emulator(first, coefficients[0])(point[:, :dim]) == pytest.approx(whole(point))
