"""A point that is rejected leaves the prior. One of zero likelihood stays in it."""

import math

import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.theory import Theory
from scipy.stats import norm

from cosmogain.models.build import build_model
from cosmogain.models.evaluator import Evaluator
from cosmogain.study import run_forecast, run_study


class Partial(Theory):
    """It fails above x = 8."""

    params = {"x": None, "y": {"derived": True}}  # noqa: RUF012

    def calculate(self, state, want_derived=True, **params):
        state["derived"] = {"y": 2 * params["x"]}
        return bool(params["x"] <= 8)


class Cut(Likelihood):
    """A measurement 70 ± 3 of one parameter, with zero likelihood above 70."""

    parameter = "H0"

    def initialize(self):
        self.input_params = [self.parameter]

    def get_can_support_params(self):
        return [self.parameter]

    def logp(self, **params):
        self.last_residual = np.array([(params[self.parameter] - 70) / 3])
        return -(self.last_residual[0] ** 2) / 2 if params[self.parameter] <= 70 else -math.inf


def test_rejected_points_and_zero_likelihood():
    info = {
        "params": {"x": {"prior": [0, 10]}},
        "prior": {"cut": "lambda x: -np.inf if x < 1 else -0.5"},
        "theory": {"partial": {"external": Partial}},
        "likelihood": {
            "a": {"external": "lambda x, _self: -np.inf if x > 6 else -x", "requires": ["y"]},
            "b": "lambda x: 1",
        },
    }
    evaluator, points = Evaluator(build_model(info)), np.array([[2, 7, 7, 9, 0.5, 11, np.nan, 3]]).T
    found = evaluator(points)
    assert found.log_like.tolist() == [-1, *[-np.inf] * 6, -2]
    assert found.log_cuts.tolist() == [-0.5, -0.5, -0.5, *[-np.inf] * 4, -0.5]
    assert found.log_likes[0].tolist() == [-2, 1] and found.derived[[0, -1], 0].tolist() == [4, 6]
    assert evaluator.log_like([0.5]) == 0.5


def test_a_study_keeps_zero_likelihood_in_the_prior(tmp_path):
    """wmap9 has H0 = 70 ± 2.21, so the cut halves the evidence."""
    study = {"priors": "wmap9", "probes": {"cut": {"external": Cut}}, "effective_samples": 1000}
    (row,) = run_study(study, tmp_path)["updates"]
    assert row["ln_z"] == pytest.approx(math.log(norm.cdf(0) * 3 / math.hypot(3, 2.21)), abs=0.03)
    assert not any("renormalised" in note for note in row["notes"])


def test_a_forecast_needs_predictions_all_over_the_prior():
    result = run_forecast("wmap9", Cut, n_draws=1024)
    assert result.expected_bits is None and "no prediction, in 50% of the prior" in result.reason
