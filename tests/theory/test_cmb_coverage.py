import math

import numpy as np
import pytest
from cobaya import get_model, run
from cobaya.log import LoggedError
from cosmologies import FAST

from cosmogain.common.errors import InputError
from cosmogain.models.evaluator import Evaluator
from cosmogain.theory.cmb.coverage import EdgeWatch, Reach

CENTRE = {"ombh2": 0.0223, "omch2": 0.119, "H0": 67.5, "tau": 0.058, "As": 2.1e-9, "ns": 0.967}


def log_like(change, options=None, spectrum="tt"):
    model = get_model({"theory": {FAST: options}, "likelihood": {"one": None}, "params": CENTRE | change})
    model.add_requirements({"Cl": {spectrum: 100}})
    return model.loglike({})[0]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"ombh2": 0.05}, "ombh2 = 0.05"),
        ({"omch2": 0.9}, "omch2"),
        ({"H0": 45.0}, "θ_MC"),
        ({"tau": 0.6}, "tau = 0.6"),
        ({"ns": 0.7}, "ns = 0.7"),
        ({"w": -0.2, "wa": 0.19}, "dark energy"),
    ],
)
def test_points_that_data_exclude_by_far_have_zero_likelihood_and_a_reason(change, named, caplog):
    assert log_like(change) == -math.inf
    assert named in caplog.text


def test_excluded_points_count_as_prior_volume_and_impossible_ones_do_not():
    free = {"omch2": {"prior": [0.01, 0.9]}, "wa": {"prior": [-2, 2]}}
    model = get_model({"theory": {FAST: None}, "likelihood": {"one": None}, "params": CENTRE | free})
    model.add_requirements({"Cl": {"tt": 100}})
    points = np.array([[0.5, 0.0], [0.6, 0.0], [0.12, 1.5], [0.12, 0.0], [0.5, 1.5]])
    assert [model.loglike(point)[0] == 0 for point in points] == [False, False, False, True, False]
    assert Evaluator(model).computable(points).tolist() == [True, True, False, True, False]


def test_the_potential_alone_is_not_confined_to_the_tables():
    assert log_like({"ombh2": 0.05, "omch2": 0.4}, spectrum="pp") == 0


def test_early_dark_energy_is_refused_and_not_rejected():
    """A tenth of the density at z = 3500, as in Poulin et al. (2019). Data allow it."""
    early = {"density_of_a": "lambda a, amount: 1 + amount / (1 + (3500 * a)**4.5)"}
    with pytest.raises(LoggedError, match=r"less afterwards.*`camb`"):
        log_like({"amount": 8e9}, early)
    assert log_like({"amount": 1e5}, early) == 0


def sample(centre, start):
    def likelihood(_self, ns):
        return -0.5 * ((ns - centre) / 0.01) ** 2

    return run(
        {
            "theory": {FAST: None},
            "likelihood": {"mine": {"external": likelihood, "requires": {"Cl": {"tt": 30}}}},
            "params": CENTRE | {"ns": {"prior": {"min": 0.5, "max": 1.5}, "ref": start, "proposal": 0.01}},
            "sampler": {"mcmc": {"max_samples": 600, "Rminus1_stop": 0, "learn_proposal": False, "seed": 1}},
            "debug": 40,
        }
    )[1]


def test_a_posterior_at_the_edge_stops_the_run():
    with pytest.raises(LoggedError, match=r"posterior reaches ns = 1\.[12].*0\.8 to 1\.2"):
        sample(1.21, start=1.1)


def test_a_chain_may_start_at_the_edge():
    assert sample(1.0, start=1.199).samples()["ns"][200:].mean() == pytest.approx(1.0, abs=0.005)


@pytest.mark.parametrize(("centre", "stops"), [(0.0, False), (0.5, False), (0.8, True)])
def test_a_wide_search_that_closes_in_is_judged_only_by_its_peak(centre, stops):
    rng, watch = np.random.default_rng(0), EdgeWatch()
    points = centre + np.geomspace(2, 0.05, 20_000) * rng.uniform(-1, 1, 20_000)

    def search():
        for x in points[np.abs(points) < 1]:
            watch.record(-0.5 * ((x - centre) / 0.08) ** 2, Reach(abs(x), "x", x, -1, 1))

    if stops:
        with pytest.raises(InputError, match="posterior reaches x"):
            search()
    else:
        search()
