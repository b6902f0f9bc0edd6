"""What every GaussianProbe gets from its base class."""

import numpy as np
import pytest
from cobaya import get_model
from cobaya.log import LoggedError
from cosmologies import BACKGROUND, PLANCK, log_like, model_of

from cosmogain.probes import GaussianData, GaussianProbe

COVARIANCE = np.array([[1.0, 0.5, 0.2], [0.5, 2.0, 0.1], [0.2, 0.1, 3.0]])


class Line(GaussianProbe):
    params = {"offset": {"prior": {"min": 1, "max": 3}}}  # noqa: RUF012

    def measurements(self):
        return GaussianData([1, 2, 4], COVARIANCE)

    def get_requirements(self):
        return {"slope": None}

    def predict(self, slope, offset):
        return [offset, offset + slope, offset + 2 * slope]


def line(**options):
    info = {"likelihood": {"line": {"external": Line, **options}}, "params": {"slope": {"prior": [0, 8]}}}
    return get_model(info | {"debug": 40})


def test_measurements_are_left_out():
    residual = np.array([1.0, 0.0])
    expected = -0.5 * residual @ np.linalg.solve(COVARIANCE[::2, ::2], residual)
    assert line(leave_out=[2]).loglike({"slope": 1, "offset": 2})[0] == pytest.approx(expected)


def test_mock_data_take_what_is_not_given_from_the_middle_of_the_prior():
    assert line(mock={"slope": 3}).likelihood["line"].data.values == pytest.approx([2, 5, 8])
    assert line(mock=True).likelihood["line"].data.values == pytest.approx([2, 6, 10])


def test_mock_noise_is_seeded():
    first, again, other = (line(mock=True, mock_seed=seed).likelihood["line"] for seed in (0, 0, 1))
    assert np.array_equal(first.data.values, again.data.values)
    assert not np.allclose(first.data.values, other.data.values)
    assert "mock data, with noise" in first.approximation


@pytest.mark.parametrize("theory", ["cosmogain.theory.Fast", "camb"])
def test_mock_data_may_come_from_a_model_that_the_run_lacks(theory):
    truth = {name: PLANCK[name] for name in BACKGROUND} | {"w": -0.8}
    mock = {"BAO": {"dataset": "desi_dr2", "mock": truth}}
    flat, wider = model_of(mock, theory=theory), model_of(mock, [*BACKGROUND, "w"], theory)
    assert log_like(wider, w=-0.8) == pytest.approx(0, abs=1e-9)
    assert log_like(flat) == pytest.approx(log_like(wider, w=-1.0)) and log_like(flat) < -10


def test_mock_relative_bao():
    model = model_of({"BAO": {"free_rdrag": True, "mock": {name: PLANCK[name] for name in BACKGROUND}}})
    log_like(model)
    assert model.likelihood["cosmogain.probes.BAO"].last_residual == pytest.approx(0, abs=1e-9)


def test_mock_shear_at_a_given_sigma8(real_data):
    truth = {name: PLANCK[name] for name in (*BACKGROUND, "ns")} | {"sigma8": 0.7}
    assert log_like(model_of({"CFHTLenS": {"mock": truth}}, truth), truth) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leave_out": [0]}, "counts from 1 to 7"),
        ({"leave_out": list(range(1, 8))}, "leave no measurement"),
        ({"leave_out": 3}, "'leave_out' is 3"),
        ({"mock_seed": 1}, "needs `mock`"),
        ({"mock": "yes"}, "'mock' is 'yes'"),
        ({"mock": {"Ho": 70}}, "has a parameter 'Ho'"),
        ({"mock": {"omegam": 0.3}}, "The theory computes omegam"),
        ({"mock": {"omk": -2, "omch2": 0.01}}, "no prediction"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LoggedError, match=message):
        model_of({"BAO": options})


def test_mock_data_have_a_cosmological_constant_unless_a_users_parameters_are_given():
    def model(mock):
        theory = {"cosmogain.theory.Fast": {"w_of_a": "lambda a, w0: w0 + 0 * a"}}
        params = {name: PLANCK[name] for name in BACKGROUND}
        likelihood = {"cosmogain.probes.BAO": {"mock": params | mock}}
        params["w0"] = {"prior": {"min": -2, "max": 0}}
        return get_model({"theory": theory, "params": params, "likelihood": likelihood})

    for mock, truth in [({}, -1.0), ({"w0": -0.8}, -0.8)]:
        built = model(mock)
        assert built.loglike([truth])[0] == pytest.approx(0, abs=1e-4) and built.loglike([-0.9])[0] < -1
