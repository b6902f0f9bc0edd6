import json

import numpy as np
import pytest
from typer.testing import CliRunner

from cosmogain.cli.main import app
from cosmogain.common.errors import InputError
from cosmogain.posteriors.stored import stored_posterior
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe
from cosmogain.study.forecast import run_forecast

QUICK = ["--draws", "2048", "--mocks", "500"]
EARLY = ["--parameters", "theta_MC_100,ombh2,omch2"]
PRIOR_VARIANCE = stored_posterior("wmap9", ["H0"]).density.cov[0, 0]


class Ladder(GaussianProbe):
    """H0, with an error of 0.5 and an offset."""

    params = {"H0": None, "offset": {"prior": {"dist": "norm", "loc": 0, "scale": 1}}}  # noqa: RUF012

    def measurements(self):
        return GaussianData(70.0, 0.25)

    def predict(self, **params):
        return np.array([params["H0"] + params["offset"]])


def command(*arguments):
    return CliRunner().invoke(app, ["forecast", *map(str, arguments)], catch_exceptions=False).stdout


def bits(error_variance):
    return np.log2(1 + PRIOR_VARIANCE / error_variance) / 2


@pytest.mark.parametrize("error", [2.0, 0.001])
def test_a_table_without_values_gives_the_closed_form(tmp_path, error):
    (tmp_path / "survey.csv").write_text(f"z,quantity,error\n0,H,{error}\n")
    result = json.loads(command("wmap9", tmp_path / "survey.csv", "--json", *QUICK))
    assert abs(result["expected_bits"] - bits(error**2)) < 3 * result["expected_bits_err"] < 0.1
    sigma = PRIOR_VARIANCE / (PRIOR_VARIANCE + error**2) / np.sqrt(2) / np.log(2)
    assert abs(result["sigma_bits"] - sigma) < 3 * result["sigma_bits_err"] < 0.25


def test_a_covariance_file_and_a_probe_by_name_agree(tmp_path):
    (tmp_path / "survey.txt").write_text("z quantity\n0 H\n")
    (tmp_path / "cov.txt").write_text("4.0\n")
    table = command("wmap9", tmp_path / "survey.txt", "--covariance", tmp_path / "cov.txt", *QUICK)
    named = command("wmap9", "h0", "--option", "mean=90", "--option", "sigma=2", *QUICK)
    assert table.splitlines()[1:6] == named.splitlines()[1:6]
    assert "expected gain" in table


def test_a_nuisance_parameter_is_marginalised_fixed_or_refused():
    def run(**params):
        return run_forecast("wmap9", Ladder, params=params, n_draws=2048, n_mocks=500)

    for result, variance in ((run(), 1.25), (run(offset=0.0), 0.25)):
        assert abs(result.expected_bits - bits(variance)) < 3 * result.expected_bits_err < 0.1
    assert "prior of offset" in run(offset={"prior": {"min": -2, "max": 2}}).reason


def test_more_draws_are_made_until_the_mocks_are_resolved(monkeypatch):
    """So few draws as the first cannot stand for the prior."""
    monkeypatch.setattr("cosmogain.study.forecast._ATTEMPTS", (16, 2048))
    options = {"options": {"sigma": 0.001}, "n_mocks": 500}
    result = run_forecast("wmap9", "H0", **options)
    assert result == run_forecast("wmap9", "H0", n_draws=2048, **options) and result.expected_bits > 10


def test_a_curved_prior_gains_less_than_the_gaussian_limit():
    result = json.loads(
        command("wmap9", "BAO", "--model", "olcdm", "--option", "dataset=desi_dr2", "--json", *QUICK)
    )
    # Plain nested Monte Carlo, by scripts/benchmarks/forecast.py.
    assert abs(result["expected_bits"] - 6.61) < 3 * result["expected_bits_err"] < 0.15
    assert result["gaussian_expected_bits"] > 7


def test_only_the_early_universe_goes_to_another_model():
    arguments = [
        "planck2015",
        "BAO",
        "--model",
        "w0wa",
        "--param",
        "w=[-3,-0.3]",
        "--param",
        "wa=-3:2",
        *QUICK,
    ]
    with pytest.raises(InputError, match="made with w = -1, and this run has w free"):
        command(*arguments)
    assert "theory rejects" in command(*arguments, *EARLY)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "no file missing.csv"),
        (["BOA"], "Did you mean 'BAO'"),
        (["H0", "--param", "w=3:1"], "--param takes"),
        (["H0", "--param", "typo=1"], "typo"),
        (["H0", "--option", "sigma"], "NAME=VALUE"),
        (["H0", "--draws", "99999999"], "number of draws"),
        (["Posterior", "--option", "source=wmap9"], "already has the primary CMB"),
        (["H0", "--param", "mnu=0.1"], "this run has mnu = 0.1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        command("wmap9", *arguments)


def test_an_empty_column_of_values_and_no_word_of_noiseless_data(tmp_path):
    (tmp_path / "survey.csv").write_text("z,quantity,value,error\n0,H,,2\n")
    printed = command("wmap9", tmp_path / "survey.csv", "-p", "mnu=0", *QUICK)
    assert "in lcdm, with mnu=0" in printed
    assert "expected gain" in printed
    assert "without noise" not in printed
