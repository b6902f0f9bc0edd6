import math

import numpy as np
import pytest
from cobaya import get_model
from cobaya.log import LoggedError
from cosmologies import BACKGROUND, FAST, PLANCK, log_like, model_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from cosmogain.probes.bao import log_mean_over_rdrag
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe

CLEAN = "z,quantity,value,error\n0.3,DV,8.05,0.08\n0.7,DM,17.5,0.2\n0.7,DH,19.9,0.35\n1.5,DA,12.3,0.3\n"


def with_table(folder, text, covariance=None, **options):
    (folder / "bao.csv").write_bytes(text.encode())
    if covariance is not None:
        np.savetxt(folder / "cov.txt", covariance)
        options["covariance"] = str(folder / "cov.txt")
    return model_of({"BAO": {"table": str(folder / "bao.csv"), **options}})


def test_h0():
    assert log_like(model_of("H0")) == pytest.approx(-0.5 * ((67.27 - 70.6) / 3.3) ** 2)
    assert log_like(model_of({"H0": {"mean": 73, "sigma": 2}}), H0=69) == pytest.approx(-2)


def test_h0_as_a_derived_parameter():
    model = model_of("H0", ["cosmomc_theta", "ombh2", "omch2"], H0=None)
    found, (h0, _) = model.loglike([0.0104, 0.022, 0.12])
    assert found == pytest.approx(-0.5 * ((h0 - 70.6) / 3.3) ** 2)


def test_a_users_table_against_camb(tmp_path):
    import camb

    exact = camb.get_background(camb.set_params(**PLANCK))
    z = np.array([0.3, 0.7, 0.7, 1.5])
    angular, radial = exact.angular_diameter_distance(z), 1 / exact.h_of_z(z)
    volume = np.cbrt(((1 + z) * angular) ** 2 * z * radial)
    prediction = (
        np.array([volume[0], 1.7 * angular[1], radial[2], angular[3]]) / exact.get_derived_params()["rdrag"]
    )
    residual, errors = prediction - [8.05, 17.5, 19.9, 12.3], np.array([0.08, 0.2, 0.35, 0.3])
    assert log_like(with_table(tmp_path, CLEAN)) == pytest.approx(
        -0.5 * np.sum((residual / errors) ** 2), abs=0.01
    )
    covariance = np.outer(errors, errors) * (0.7 * np.eye(4) + 0.3)
    expected = -0.5 * residual @ np.linalg.solve(covariance, residual)
    assert log_like(with_table(tmp_path, CLEAN, covariance)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "My BAO\r\n\r\nZ;Quantity;Value;Error\r\n0,3;D_V/r_d;8,05;0,08\r\n0,7;dm;17,5;0,2\r\n"
        "0,7;DH_over_rs;19,9;0,35\r\n1,5;DA;12,3;0,3\r\n;;;\r\n",
        "# sigma z value r_fid quantity\n12 0.3 1207.5 150 DV\n20 0.7 1750 100 DM\n35 0.7 1990 100 DH\n"
        "30 1.5 1230 100 DA",
    ],
    ids=["spreadsheet", "in Mpc"],
)
def test_other_ways_to_write_a_table(tmp_path, text):
    assert log_like(with_table(tmp_path, text)) == pytest.approx(log_like(with_table(tmp_path, CLEAN)))


@pytest.mark.parametrize(
    ("text", "covariance", "message"),
    [
        (CLEAN.replace("DM", "DL"), None, "line 3: Unknown quantity 'DL'"),
        (CLEAN.replace("0.35", "-0.35"), None, "line 4: error is -0.35"),
        (CLEAN.replace("17.5", "2600"), None, "line 3: .*needs a column `r_fid`"),
        (CLEAN.replace("error", "remark"), None, "no column `error`"),
        (CLEAN, np.eye(3), "4 x 4 covariance, but it is 3 x 3"),
        (CLEAN, np.ones((4, 4)) - 0.1 * np.eye(4), "cov.txt: the covariance is not positive definite"),
        (CLEAN, np.triu(np.ones((4, 4))), "not symmetric"),
        (CLEAN, np.eye(4), "Is that a correlation matrix"),
    ],
)
def test_faulty_tables(tmp_path, text, covariance, message):
    with pytest.raises(LoggedError, match=message):
        with_table(tmp_path, text, covariance)


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        ({"BAO": {"dataset": "desi2"}}, "Did you mean 'desi_dr2'"),
        ({"BAO": {"free_rdag": True}}, "free_rdrag"),
        ({"BAO": {"free_rdrag": "no"}}, "'free_rdrag' is 'no'"),
        ({"BAO": {"table": "absent.csv"}}, "Cannot read absent.csv"),
        ({"H0": {"sigma": 0}}, "`sigma`"),
        ({"H0": {"mean": None}}, "'mean' is empty"),
        ({"H0": {"mean": "73 km/s"}}, "must be: float"),
    ],
)
def test_bad_options(probe, message):
    with pytest.raises(LoggedError, match=message):
        model_of(probe)


@pytest.mark.parametrize("dataset", ["pre_desi", "desi_dr2"])
def test_sampling_rdrag_agrees_with_integrating_it(dataset):
    sampled = model_of({"BAO": {"dataset": dataset}}, [*BACKGROUND, "rdrag"])
    midpoints = np.linspace(100, 200, 1001)[1:] - 0.05
    expected = logsumexp([log_like(sampled, rdrag=r) for r in midpoints]) - math.log(midpoints.size)
    assert log_like(model_of({"BAO": {"dataset": dataset, "free_rdrag": True}})) == pytest.approx(
        expected, abs=1e-5
    )


@given(st.floats(80, 260), st.floats(1, 60))
def test_the_rdrag_integral_holds_at_and_beyond_its_limits(best, signal_to_noise):
    data = signal_to_noise * np.array([0.6, 0.8])
    distances = best * (data + np.array([0.3, -0.2]))
    r = np.linspace(100, 200, 400_001)[1:] - 1.25e-4
    expected = logsumexp(-0.5 * np.sum((distances / r[:, None] - data) ** 2, axis=1)) - math.log(r.size)
    assert log_mean_over_rdrag(data, distances) == pytest.approx(expected, abs=1e-4)


def test_one_survey_is_not_counted_twice():
    block = {
        "a": {"class": "cosmogain.probes.BAO"},
        "b": {"class": "cosmogain.probes.BAO", "dataset": "raveri2016"},
    }
    with pytest.raises(LoggedError, match=r"6dFGS.* twice"):
        get_model({"theory": {FAST: None}, "likelihood": block, "params": PLANCK})


def test_cuts_and_mock_data():
    covariance = np.array([[1.0, 0.5, 0.2], [0.5, 2.0, 0.1], [0.2, 0.1, 3.0]])
    data = GaussianData([1, 2, 3], covariance, keep=np.array([True, False, True]))
    residual = data.residual(np.array([2.0, 50.0, 1.0]))
    assert residual @ residual == pytest.approx([1, -2] @ np.linalg.solve(covariance[::2, ::2], [1, -2]))
    rng = np.random.default_rng(0)
    mocks = np.array([data.mock(np.zeros(3), rng).values for _ in range(2000)])
    assert np.cov(mocks.T) == pytest.approx(covariance, abs=0.25)


def test_nan_stops_the_run():
    class Broken(GaussianProbe):
        def measurements(self):
            return GaussianData(1.0, 1.0)

        def get_requirements(self):
            return {"x": None}

        def predict(self, x):
            return np.array([np.nan])

    with pytest.raises(LoggedError, match="ln L is nan"):
        get_model({"likelihood": {"broken": Broken}, "params": {"x": {"prior": [0, 1]}}}).loglike([0.5])
