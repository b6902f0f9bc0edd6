import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_runs import CHI2, LN_C, run
from scipy.stats import chi2, norm

from cosmogain.stats import Run, Samples, concordance
from cosmogain.stats.tension.verdict import jeffreys

N_SIGMA = norm.isf(chi2.sf(CHI2, 2) / 2)


@pytest.fixture(scope="module")
def runs():
    return run("a"), run("b"), run("ab")


def test_every_statistic_is_the_same_chi2_for_gaussians(runs):
    found = concordance(*runs)
    assert (found.ln_c, found.ln_c_err) == pytest.approx((LN_C, 0.01 * np.sqrt(3)))
    assert abs(found.ln_suspiciousness - (1 - CHI2 / 2)) < 3.5 * found.ln_suspiciousness_err < 0.05
    assert abs(found.dimensionality - 2) < 3.5 * found.dimensionality_err < 0.3
    assert found.ln_information_ratio == pytest.approx(LN_C - found.ln_suspiciousness)
    for statistic in (found.q_dm, found.q_udm, found.q_dmap):
        assert statistic.dof == 2
        assert abs(statistic.value - CHI2) < 3.5 * statistic.error < 0.6
    for statistic in (found, found.q_dm, found.q_udm, found.q_dmap, found.parameter_shift):
        assert abs(statistic.n_sigma - N_SIGMA) < 3.5 * statistic.n_sigma_err < 0.25
    assert not found.reasons
    assert json.loads(json.dumps(asdict(found), allow_nan=False))["verdict"] == found.verdict


def test_errors_match_the_scatter():
    results = [
        concordance(*(run(names, 2000, seed) for names in ("a", "b", "ab")), shift=False)
        for seed in range(20)
    ]
    for pairs in (
        [(r.ln_suspiciousness, r.ln_suspiciousness_err) for r in results],
        [(r.n_sigma, r.n_sigma_err) for r in results],
        [(r.q_dm.value, r.q_dm.error) for r in results],
        [(r.q_udm.value, r.q_udm.error) for r in results],
    ):
        values, errors = np.transpose(pairs)
        assert 0.55 < values.std(ddof=1) / errors.mean() < 1.5


def test_two_chains_give_what_they_can(runs):
    found = concordance(runs[0].samples.values, runs[1].samples.values, shift=False)
    assert found.surprise_scheme == "replace" and found.surprise_a_given_b and found.q_dm
    assert found.ln_c is None and found.reasons["ln_c"] == found.reasons["q_udm"] == "It needs the joint run."


def test_likelihoods_of_the_wrong_sign_do_not_pass_for_agreement(runs):
    found = concordance(
        *(replace(one, ln_likelihood=-one.ln_likelihood) for one in far_apart(runs)), shift=False
    )
    assert found.p_value is None and "sign" in found.reasons["p_value"]
    assert found.tension.statistic == "q_udm"


def far_apart(runs):
    return *runs[:2], replace(runs[2], ln_likelihood=runs[2].ln_likelihood - 3)


def test_a_missing_evidence_is_named(runs):
    found = concordance(runs[0], replace(runs[1], ln_z=None), runs[2], shift=False)
    assert found.reasons["ln_c"] == "Run B has no evidence." and found.p_value


def test_data_sets_with_no_direction_in_common_have_no_p_value():
    rng = np.random.default_rng(0)

    def constraining(axes):
        points = np.where(
            np.isin([0, 1], axes), rng.standard_normal((9000, 2)), rng.uniform(-9, 9, (9000, 2))
        )
        return Run(Samples(points), -(points[:, axes] ** 2).sum(axis=1) / 2)

    found = concordance(constraining([0]), constraining([1]), constraining([0, 1]), shift=False)
    assert found.p_value is None and "no direction" in found.reasons["p_value"]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_order_and_linear_maps_change_nothing(runs, seed):
    rng = np.random.default_rng(seed)
    matrix = (rng.standard_normal((2, 2)) + 3 * np.eye(2)) * 10.0 ** rng.integers(-9, 4, 2)
    a, b, joint = (replace(one, samples=Samples(one.samples.values @ matrix)) for one in runs)
    before, after = concordance(*runs, shift=False), concordance(b, a, joint, shift=False)
    for key in ("q_dm", "q_udm", "q_dmap"):
        assert getattr(after, key).value == pytest.approx(getattr(before, key).value, rel=1e-6)
    assert after.surprise_a_given_b.bits == pytest.approx(before.surprise_b_given_a.bits, rel=1e-6)


@pytest.mark.parametrize(
    ("ln_c", "words"),
    [
        (0.005, "undecided"),
        (1.1, "weak agreement"),
        (-1.2, "substantial disagreement"),
        (9, "decisive agreement"),
    ],
)
def test_jeffreys(ln_c, words):
    assert jeffreys(ln_c, 0.01) == words


@pytest.mark.parametrize(
    ("n_sigma", "verdict"), [(1, "consistent"), (2.5, "mild tension"), (4, "strong tension")]
)
def test_the_verdict_follows_the_tension_whatever_ln_c_says(n_sigma, verdict):
    rng, dim = np.random.default_rng(0), 4
    apart = np.eye(dim)[0] * np.sqrt(2 * chi2.isf(2 * norm.sf(n_sigma), dim))

    def sampled(*data):
        rows = rng.normal(np.mean(data, axis=0), len(data) ** -0.5, (5000, dim))
        return Run(Samples(rows), sum(-((rows - y) ** 2).sum(axis=1) / 2 for y in data), ln_z=-10.0)

    found = concordance(sampled(0 * apart), sampled(apart), sampled(0 * apart, apart), shift=False)
    assert (found.verdict, found.ln_c_grade) == (verdict, "decisive agreement")
    assert found.tension.statistic == "suspiciousness"
    assert abs(found.tension.n_sigma - n_sigma) < 4 * found.tension.n_sigma_err < 0.2


def test_the_headline_is_the_best_statistic_that_the_runs_allow(runs):
    bare = [one.samples for one in runs]
    assert concordance(*bare, shift=False).tension.statistic == "q_udm"
    assert concordance(*bare[:2]).tension.statistic == "parameter_shift"
    far = concordance(bare[0], Samples(bare[1].values + 9))
    assert far.parameter_shift.p_is_limit and far.tension.statistic == "q_dm"
    assert far.verdict == "decisive tension"


@pytest.mark.parametrize("precision", [0, 1])
def test_three_data_sets_together(precision):
    """Under a wide prior Q is the χ² about their mean. Under any, its law follows from the data's own."""
    rng, data = np.random.default_rng(0), np.array([-2.0, 0.5, 2.5])

    def sampled(*values):
        total = len(values) + precision
        rows = rng.normal(sum(values) / total, total**-0.5, 20_000)
        ln_l = -((rows[:, None] - values) ** 2).sum(axis=1) / 2
        return Run(
            Samples(rows), ln_l, ln_z=float(len(values) ** 2), ln_posterior=ln_l - precision * rows**2 / 2
        )

    def loss(y):
        joint = np.sum((y - y.sum(-1, keepdims=True) / (3 + precision)) ** 2, axis=-1)
        return joint - np.sum((y * precision / (1 + precision)) ** 2, axis=-1)

    prior = Samples(rng.standard_normal(50_000)) if precision else None
    a, b, c = map(sampled, data)
    found = concordance(a, b, sampled(*data), others=[c], prior=prior)
    mocks = rng.standard_normal((10**6, 3)) + rng.standard_normal((10**6, 1))
    assert found.n_sigma == pytest.approx(norm.isf(np.mean(loss(mocks) > loss(data)) / 2), abs=0.06)
    assert found.ln_c == 6 and found.reasons["q_dm"] == "It compares two data sets only."


def test_runs_that_constrain_different_parameters_have_no_tension():
    rng, box = np.random.default_rng(0), [(-9, 9)] * 2

    def constraining(axes):
        rows = np.where(np.isin([0, 1], axes), rng.standard_normal((3000, 2)), rng.uniform(-9, 9, (3000, 2)))
        return Run(Samples(rows, bounds=box), -(rows[:, axes] ** 2).sum(axis=1) / 2)

    found = [concordance(*map(constraining, ([0], [1], [0, 1])), shift=False) for _ in range(8)]
    assert sum(each.p_value is None for each in found) >= 7


def test_only_a_want_of_samples_is_marked_as_one(runs):
    short = concordance(*(run(names, 20) for names in ("a", "b", "ab")), shift=False)
    assert short.tension is None and {"p_value", "q_dm"} <= set(short.needs_samples) <= set(short.reasons)
    no_joint = concordance(*runs[:2], shift=False)
    assert no_joint.reasons and not no_joint.needs_samples
