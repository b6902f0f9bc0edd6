import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from cosmogain.common.errors import InputError
from cosmogain.stats import forecast, gaussian_gain, mock_surprise
from cosmogain.stats.marginal_likelihood.support import cut_prior
from cosmogain.stats.predictive.emulator import fit_emulator
from cosmogain.stats.predictive.mock_gains import mock_gains
from cosmogain.stats.predictive.nuisance import NotLinear, marginalised
from cosmogain.stats.predictive.posteriors import Posteriors
from cosmogain.stats.predictive.prior_predictive import predictive


def standard_normal(points):
    return stats.norm.logpdf(points).sum(axis=1)


def unit_box(points):
    return np.where(((points > 0) & (points < 1)).all(axis=1), 0.0, -np.inf)


def closed_form(design, covariance, shift=None):
    dim = design.shape[1]
    posterior = np.linalg.inv(np.eye(dim) + design.T @ np.linalg.solve(covariance, design))
    return gaussian_gain(np.zeros(dim), np.eye(dim), np.zeros(dim) if shift is None else shift, posterior)


def assert_agrees(result, expected, sigma=None, largest_error=0.04):
    assert abs(result.expected_bits - expected) < 3 * result.expected_bits_err
    assert result.expected_bits_err < largest_error
    assert sigma is None or abs(result.sigma_bits - sigma) < 3 * result.sigma_bits_err < 0.15


@pytest.mark.parametrize(("dim", "strength"), [(3, 0.05), (3, 0.3), (3, 1), (3, 300), (1, 1e4), (6, 8)])
def test_a_linear_model_gives_the_closed_form_from_a_tenth_of_a_bit_to_thirty(dim, strength):
    rng = np.random.default_rng(dim)
    design, points = strength * rng.standard_normal((20, dim)), rng.standard_normal((8192, dim))
    covariance = 0.6 ** np.abs(np.subtract.outer(range(20), range(20)))
    exact = closed_form(design, covariance)
    derived, pair = {"sum": points.sum(axis=1)}, ("x0", "sum") if dim > 1 else None
    result = forecast(
        points @ design.T + 50,
        covariance,
        points=points,
        log_prior=standard_normal,
        derived=derived,
        pair=pair,
    )
    both = np.vstack([np.eye(dim), np.ones(dim)])
    fisher = both @ np.linalg.inv(np.eye(dim) + design.T @ np.linalg.solve(covariance, design)) @ both.T
    assert [*result.errors.values()] == pytest.approx(np.sqrt(np.diag(fisher)), rel=0.025)
    assert [*result.errors_before.values()] == pytest.approx(np.linalg.norm(both, axis=1), rel=0.025)
    if pair:
        merit = np.linalg.det(fisher[np.ix_([0, -1], [0, -1])]) ** -0.5
        assert abs(result.figure_of_merit - merit) < 3 * result.figure_of_merit_err < 0.1 * merit
        assert result.figure_of_merit_before == pytest.approx((dim - 1) ** -0.5, rel=0.04)
    assert_agrees(result, exact.expected_bits, exact.sigma_bits)
    assert result.gaussian_expected_bits == pytest.approx(exact.expected_bits, abs=0.05)


def test_mocks_that_only_just_have_enough_draws_do_not_lower_the_gain():
    """All rest on about 40. The gain is that of a flat prior, plus 0.903 σ nats for each of its edges."""
    points, sigma = np.random.default_rng(0).random((8192, 1)), 1 / 800
    exact = (1.806 * sigma - stats.norm(scale=sigma).entropy()) / np.log(2)
    assert_agrees(forecast(points / sigma, points=points, log_prior=unit_box), exact, largest_error=0.01)


def test_the_noise_of_each_mock_is_no_part_of_the_spread():
    points = np.random.default_rng(14).standard_normal((8192, 8))
    exact = closed_form(1.35 * np.eye(8), np.eye(8))
    result = forecast(1.35 * points, points=points, log_prior=standard_normal, n_mocks=6000)
    assert abs(result.sigma_bits - exact.sigma_bits) < min(2.5 * result.sigma_bits_err, 0.1)


def test_quantiles_are_those_of_chi_square():
    points = np.random.default_rng(1).standard_normal((20_000, 2))
    result = forecast(100 * points, points=points)
    for level, bits in result.quantiles.items():
        chi2 = stats.chi2.ppf(float(level[:-1]) / 100, 2)
        assert bits == pytest.approx((np.log(1e4) - 1 + chi2 / 2) / np.log(2), abs=0.2)
    assert "fitted" in result.notes[-1]


@pytest.mark.parametrize("precision", [30, 3000])
def test_a_curved_degeneracy_between_hard_bounds(precision):
    """With one datum, ⟨D⟩ is the entropy of its distribution less that of its noise."""
    rng = np.random.default_rng(2)

    def predict(points):
        return precision * (points[:, :1] + 1) * (points[:, 1:2] + 0.5) ** 2

    step = 0.25
    counts = np.bincount((predict(rng.random((4_000_000, 2)))[:, 0] / step).astype(int) + 40)
    chances = gaussian_filter1d(np.pad(counts, (0, 40)).astype(float), 1 / step)
    exact = stats.entropy(chances, base=2) + np.log2(step) - np.log2(2 * np.pi * np.e) / 2
    points = rng.random((8192, 3))
    assert_agrees(forecast(predict(points), points=points, log_prior=unit_box), exact)


def test_a_cut_that_the_density_does_not_know_is_found():
    points = np.random.default_rng(3).standard_normal((16_384, 3))
    kept = points[:, 1] + points[:, 2] < 0
    log_prior = cut_prior(standard_normal, points, kept)
    assert_agrees(forecast(1000 * points[kept, :1], points=points[kept], log_prior=log_prior), np.log2(1000))


def test_a_mock_whose_posterior_is_outside_a_fitted_edge_is_left_out():
    points = np.random.default_rng(11).random((8192, 2))

    def too_narrow(at):
        return np.where(at[:, 0] < 0.996, unit_box(at), -np.inf)

    result = forecast(1e5 * points[:, :1], points=points, log_prior=too_narrow, n_mocks=1000)
    assert_agrees(result, np.log2(1e5) - np.log2(2 * np.pi * np.e) / 2, largest_error=0.1)
    assert result.sigma_bits < 0.3


def test_a_mock_whose_peak_is_beyond_an_edge_is_not_off_by_bits():
    """The data fix x + y. Where the line leaves the square through a corner, Newton's peak is outside."""
    points, precision = np.random.default_rng(12).random((8192, 3)), 3000
    predictions = precision * np.c_[points[:, 0] + 0.1 * points[:, 1], points[:, 2]]
    posteriors = Posteriors(predictive(predictions, None, points, unit_box), 0)
    mocks = mock_gains(posteriors, 2000)
    assert len(mocks.bits) == 2000 and mocks.sizes.min() >= 10
    # D = ln(precision² / 2πe) − ln p(x + 0.1 y), for a trapezium p whose sides hold a tenth of the mocks.
    floor = np.log2(precision**2 / (2 * np.pi * np.e))
    assert mocks.bits.min() > floor - 1
    assert abs(mocks.expected.value - floor - 0.05 / np.log(2)) < 3 * mocks.expected.error


def test_weighted_draws_give_the_p_value_of_informative_data():
    rng = np.random.default_rng(4)
    design, scores = 3 * rng.standard_normal((10, 3)), rng.standard_normal((16_384, 3))
    points = 1.3 * scores
    exact = closed_form(design, np.eye(10), shift=np.array([2.0, -1.0, 1.0]))
    weights = standard_normal(points) - standard_normal(scores)
    mock = mock_surprise(
        points @ design.T, weights, bits=exact.bits, points=points, log_prior=standard_normal
    )
    assert abs(mock.p_value - exact.p_value) < 3 * mock.p_value_err < 0.02


def test_what_cannot_be_resolved_gets_a_reason():
    points = np.random.default_rng(5).standard_normal((4096, 2))
    for predictions, given, cause in [
        (1000 * points, None, "`points`"),
        (1000 * points**2, points, "several modes"),
        (1000 * np.sin(40 * points), points, "polynomial"),
    ]:
        result = forecast(predictions, points=given, n_mocks=300)
        assert result.expected_bits is None
        assert cause in result.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariance": np.eye(3)}, "shape"),
        ({"covariance": -np.eye(2)}, "positive definite"),
        ({"points": np.ones((5, 2))}, "shape"),
        ({"log_prior": standard_normal}, "points"),
        ({"points": np.random.default_rng(0).random((100, 2)), "pair": ("x0", "w")}, "Unknown parameter"),
        ({"points": np.random.default_rng(0).random((100, 2)), "names": ["w"]}, "Expected 2 names"),
        ({"pair": ("w", "w")}, "two different"),
        ({"n_mocks": 10**7}, "number of mocks"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        forecast(np.random.default_rng(6).random((100, 2)), **arguments)


def test_the_emulator_finds_a_sparse_polynomial_of_high_degree():
    def truth(x):
        return np.column_stack([x[:, 0] ** 6 * x[:, 3], 5 * x[:, 1] ** 2 - x[:, 0] * x[:, 3]])

    train, test = np.random.default_rng(7).standard_normal((2, 1500, 5))
    assert fit_emulator(train, truth(train))(test) == pytest.approx(truth(test), abs=1e-6)


def test_linear_nuisance_parameters_enlarge_the_errors():
    rng = np.random.default_rng(8)
    design, slopes = rng.standard_normal((6, 2)), 2 * rng.standard_normal((2, 6))
    points, offsets = rng.standard_normal((8192, 2)), rng.standard_normal((500, 2))
    arguments = points @ design.T, offsets @ slopes, offsets
    exact = closed_form(design, np.eye(6) + slopes.T @ slopes)
    assert_agrees(forecast(marginalised(*arguments, [True, True])), exact.expected_bits, exact.sigma_bits)
    with pytest.raises(NotLinear):
        marginalised(arguments[0], arguments[1] + offsets[:, 1:] ** 2, *arguments[2:], [True, True])
    with pytest.raises(NotLinear):
        marginalised(30 * points[:, :1], 10 * offsets[:, :1], offsets[:, :1], [False])


@pytest.mark.parametrize("response", [lambda x: np.tanh(1.5 * x), lambda x: np.logaddexp(0, 3 * x) / 2])
def test_a_response_that_saturates(response):
    """A whole Newton step from the plateau leaves the prior."""
    values = 100 * response(stats.norm.ppf(np.arange(0.5, 1e6) / 1e6))
    counts = np.pad(np.bincount((4 * (values - values.min())).astype(int)), 40)
    exact = stats.entropy(gaussian_filter1d(counts / 1.0, 4), base=2) - 2 - np.log2(2 * np.pi * np.e) / 2
    points = np.random.default_rng(0).standard_normal((2, 8192)).T
    predictions = np.c_[100 * response(points[:, 0]), 64 * points[:, 1]]
    result = forecast(predictions, points=points, log_prior=standard_normal)
    assert_agrees(result, exact + 6, largest_error=0.1)


def test_the_gaussian_spread_is_withheld_where_the_mocks_belie_it():
    points = np.random.default_rng(9).random((4096, 1))
    assert forecast(30 * points, n_mocks=500).gaussian_sigma_bits is None
    assert forecast(3 * stats.norm.ppf(points), n_mocks=500).gaussian_sigma_bits > 0


def test_many_data_are_reduced_to_the_directions_that_vary():
    rng = np.random.default_rng(10)
    design, points = 0.02 * rng.standard_normal((3000, 3)), rng.standard_normal((2048, 3))
    basis, data = np.linalg.qr(design)[0], rng.standard_normal(3000)
    long = mock_surprise(points @ design.T + 5, data=data + 5)
    short = mock_surprise(points @ design.T @ basis, data=data @ basis)
    assert long.expected_bits == pytest.approx(short.expected_bits, abs=0.02)
    assert long.expected_bits + long.surprise_bits == pytest.approx(
        short.expected_bits + short.surprise_bits, abs=1e-3
    )


def test_a_posterior_that_is_a_long_curved_thread():
    """As for BAO without the CMB: two combinations are known and get measured, and the third stays free."""
    rng = np.random.default_rng(0)
    u, v, free = *rng.standard_normal((2, 4096)), rng.uniform(0.5, 2, 4096)
    points = np.column_stack([free, free**2 * (1 + 0.05 * u), (1 + 0.05 * v) / free])
    result = forecast(np.c_[40 * u, 20 * v, 10 * (u + v)], points=points, derived={"u": u}, n_mocks=400)
    precision = np.array([[1701, 100], [100, 501]])
    bits = np.log2(np.linalg.det(precision)) / 2
    assert abs(result.expected_bits - bits) < 3 * result.expected_bits_err < 0.4
    assert result.errors["u"] == pytest.approx(np.linalg.inv(precision)[0, 0] ** 0.5, rel=0.05)
    assert result.errors["x0"] == pytest.approx(free.std(), rel=0.1)
