"""Studies whose answers are known exactly."""

import math

import numpy as np
import pytest
from getdist import loadMCSamples
from scipy.special import ndtr
from scipy.stats import entropy, norm

from cosmogain.chains import load, write_getdist
from cosmogain.study import run_study

LN2 = math.log(2)
SQUARE = {name: {"prior": {"min": -10, "max": 10}} for name in "xy"}


def linear(value, error, **coefficients):
    return {"class": "toys.Linear", "coefficients": coefficients, "value": value, "error": error}


def one_measurement(mean, sd, value, error):
    """D, ⟨D⟩ and σ(D) in bits, the p-value, and ln ⟨L⟩."""
    kept, pull = error**2 / (error**2 + sd**2), (value - mean) / math.hypot(error, sd)
    expected = -math.log(kept) / 2
    nats = expected + (1 - kept) * (pull**2 - 1) / 2
    ln_z = (math.log(kept) - pull**2) / 2
    return nats / LN2, expected / LN2, (1 - kept) / math.sqrt(2) / LN2, 2 * norm.sf(abs(pull)), ln_z


def agrees(row, key, truth, largest_error):
    assert row[f"{key}_err"] < largest_error
    assert row[key] == pytest.approx(truth, abs=4 * row[f"{key}_err"] + 1e-4)


@pytest.mark.parametrize(
    ("value", "error", "sampling"),
    [(71.0, 3.0, "reweighted"), (79.0, 0.5, "adaptive"), (69.0, 0.01, "adaptive")],
)
def test_a_gaussian_update(tmp_path, value, error, sampling):
    probe = {"class": "cosmogain.probes.H0", "mean": value, "sigma": error}
    (row,) = run_study({"priors": "wmap9", "probes": {"H0": probe}}, tmp_path)["updates"]
    bits, expected, sigma, p_value, ln_z = one_measurement(70, 2.21, value, error)
    assert (row["sampling"], row["estimator"]) == (sampling, "likelihood")
    for key, truth in (("bits", bits), ("gaussian_bits", bits), ("expected_bits", expected), ("ln_z", ln_z)):
        agrees(row, key, truth, 0.08)
    assert row["gaussian_reliable"]
    assert row["sigma_bits"] == pytest.approx(sigma, rel=0.02)
    assert math.log(row["p_value"]) == pytest.approx(math.log(p_value), abs=0.1)

    theirs, ours = loadMCSamples(str(tmp_path / row["chain"]), no_cache=True), load(tmp_path / row["chain"])
    mean = 70 + (value - 70) * 2.21**2 / (2.21**2 + error**2)
    assert [theirs.mean("H0"), ours.samples(["H0"]).mean[0]] == pytest.approx([mean, mean], abs=0.02 * error)


def test_mock_data_give_the_gaussian_formulae(tmp_path):
    (row,) = run_study({"priors": "wmap9", "probes": {"H0": linear(74, 1.5, H0=1)}}, tmp_path)["updates"]
    _, expected, sigma, p_value, _ = one_measurement(70, 2.21, 74, 1.5)
    assert row["mocks"]["n_mocks"] >= 1000
    for key, truth in (("expected_bits", expected), ("sigma_bits", sigma), ("p_value", p_value)):
        agrees(row["mocks"], key, truth, 0.05)


def test_the_errors_are_the_scatter_over_seeds(tmp_path):
    study = {"box": SQUARE, "probes": {"ring": {"class": "toys.Ring"}}, "effective_samples": 500}
    rows = [run_study(study | {"seed": seed}, tmp_path / str(seed))["evidences"][0] for seed in range(8)]
    truth = math.log(2 * math.pi * 2.0 * math.sqrt(2 * math.pi) * 0.05 / 400)
    pulls = np.array([(row["ln_z"] - truth) / row["ln_z_err"] for row in rows])
    assert abs(pulls.mean()) < 1.2 and 0.4 < np.sqrt(np.mean(pulls**2)) < 1.8


def test_nuisance_parameters_are_marginalised(tmp_path):
    (row,) = run_study({"priors": "wmap9", "probes": {"mine": {"class": "toys.Calibrated"}}}, tmp_path)[
        "updates"
    ]
    bits, *_ = one_measurement(70, 2.21, 73, math.hypot(1, 1.5))
    assert row["estimator"] != "likelihood" and "offset marginalised" in " ".join(row["notes"])
    agrees(row, "bits", bits, 0.05)


def test_mock_data_with_a_nuisance_parameter_whose_prior_is_flat(tmp_path):
    probe = linear(70.2, 0.3, H0=1, offset=1) | {"params": {"offset": {"prior": {"min": 0, "max": 2}}}}
    study = {"priors": "planck2015", "probes": {"mine": probe}, "effective_samples": 1000}
    (row,) = run_study(study, tmp_path)["updates"]
    h0, data = np.linspace(63, 72, 400), np.r_[70.2, np.linspace(64, 72.5, 2000)][:, None]
    prior = np.exp(-0.5 * ((h0 - 67.27) / 0.649) ** 2)
    joint = prior * (ndtr((data - h0) / 0.3) - ndtr((data - h0 - 2) / 0.3)).clip(1e-300)
    bits, chances = entropy(joint, prior, base=2, axis=1), joint[1:].sum(axis=1) / joint[1:].sum()
    agrees(row["mocks"], "expected_bits", chances @ bits[1:], 0.06)
    agrees(row["mocks"], "p_value", chances @ (bits[1:] > bits[0]), 0.02)
    assert "marginalises offset" in row["mocks"]["approximation"]


def test_mock_data_with_a_nuisance_parameter(tmp_path):
    offset = {"offset": {"prior": {"dist": "norm", "loc": 0.5, "scale": 0.5}}}
    probe = linear(69.5, 1, H0=1, offset=1) | {"params": offset}
    (row,) = run_study({"priors": "planck2015", "probes": {"mine": probe}}, tmp_path)["updates"]
    bits, expected, sigma, p_value, _ = one_measurement(67.27, 0.649, 69, math.hypot(1, 0.5))
    agrees(row, "bits", bits, 0.03)
    for key, truth in (("expected_bits", expected), ("sigma_bits", sigma), ("p_value", p_value)):
        agrees(row["mocks"], key, truth, 0.05)
    assert "offset" in row["mocks"]["approximation"]


def test_a_probe_as_weak_as_the_noise(tmp_path):
    """The offset takes up nearly all that this measurement says."""
    probe = linear(70, 1, H0=1, offset=1) | {
        "params": {"offset": {"prior": {"dist": "norm", "loc": 0, "scale": 8}}}
    }
    study = {"priors": "planck2015", "probes": {"mine": probe}, "effective_samples": 500}
    (row,) = run_study(study, tmp_path)["updates"]
    assert abs(row["n_sigma"] - 2.73 / math.hypot(0.649, 1, 8)) < 2 * row["n_sigma_err"]
    assert row["tension"]["statistic"] == "mocks" and row["verdict"] == "consistent"
    agrees(row["mocks"], "p_value", one_measurement(67.27, 0.649, 70, math.hypot(1, 8))[3], 0.05)


def test_a_chain_as_the_prior(tmp_path):
    """An exponential prior against a hard bound, times a Gaussian."""
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.exponential(1, 20_000), rng.normal(size=20_000)])
    write_getdist(
        tmp_path / "old", ["x", "y"], values, np.ones(20_000), np.zeros(20_000), ranges={"x": (0, None)}
    )
    study = {"priors": {"old": str(tmp_path / "old")}, "probes": {"x": linear(0, 0.3, x=1)}}
    results = run_study(study, tmp_path / "out")
    x = np.linspace(0, 3, 30_001)[1:] - 5e-5
    log_like = -0.5 * (x / 0.3) ** 2
    joint = np.exp(log_like - x) * 1e-4
    agrees(
        results["updates"][0], "bits", (joint @ log_like / joint.sum() - math.log(joint.sum())) / LN2, 0.05
    )
    assert results["updates"][0]["bits_err"] > 0.003, "the chain's own noise is part of the error"
    assert results["updates"][0]["gaussian_reliable"] is False
    assert "fitted" in results["approximations"][0]


def test_pairs_in_a_box_with_a_cut(tmp_path):
    probes = {
        "a": linear(2, 0.3, x=1),
        "b": linear(3, 0.4, x=1),
        "c": linear(1, 0.5, y=1),
        "d": linear(1, 0.5, y=1),
    }
    box = {"params": SQUARE, "prior": {"right half": "lambda x: 0 if x > 0 else -np.inf"}}
    study = {"box": box, "probes": probes, "overlaps": [["c", "d"], ["a", "d"], ["b", "d"]]}
    results = run_study(study | {"effective_samples": 1500}, tmp_path)
    rows = {(row["a"], row["b"]): row for row in results["pairs"]}
    assert list(rows) == [("a", "b"), ("a", "c"), ("b", "c")] and len(results["not_paired"]) == 3
    agrees(rows["a", "b"], "ln_c", math.log(10 * norm.pdf(1, scale=0.5)), 0.05)
    agrees(rows["a", "b"], "ln_suspiciousness", (1 - 2**2) / 2, 0.1)
    assert rows["a", "b"]["n_sigma"] == pytest.approx(2, abs=0.2)
    agrees(rows["a", "c"], "ln_c", 0, 0.05)
    agrees(results["evidences"][0], "ln_z", math.log(math.sqrt(2 * math.pi) * 0.3 / 10), 0.03)


def test_a_pair_with_a_stored_posterior(tmp_path):
    ranges = {"H0": (50, 90), "ombh2": (0.01, 0.03), "omch2": (0.05, 0.2), "logA": (2, 4), "ns": (0.8, 1.2)}
    box = {
        name: {"prior": {"min": low, "max": high}} for name, (low, high) in (ranges | {"tau": (0, 1)}).items()
    }
    probes = {"H0": {"class": "cosmogain.probes.H0", "mean": 73.0, "sigma": 2.0}}
    (row,) = run_study({"box": box, "priors": "planck2015", "probes": probes}, tmp_path)["pairs"]
    spread = math.hypot(2, 0.649)
    agrees(row, "ln_c", math.log(40 * norm.pdf(73 - 67.27, scale=spread)), 0.03)
    agrees(row, "ln_suspiciousness", (1 - (5.73 / spread) ** 2) / 2, 0.1)

    cut = {"params": box, "prior": {"high": "lambda H0: 0 if H0 > 70 else -np.inf"}}
    study = {"box": cut, "priors": "planck2015", "probes": probes, "effective_samples": 500}
    assert "outside the box" in run_study(study, tmp_path / "cut")["pairs"][0]["error"]


def test_one_posterior_replaces_another(tmp_path):
    from cosmogain.posteriors.stored import stored_posterior
    from cosmogain.stats import gaussian_gain

    study = {"priors": ["wmap9", "planck2015"], "replacements": [["wmap9", "planck2015"]]}
    (row,) = run_study(study, tmp_path)["updates"]
    old, new = (stored_posterior(name).density for name in study["priors"])
    exact = gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme="replace")
    agrees(row, "bits", exact.bits, 0.3)
    assert row["surprise_bits"] == pytest.approx(exact.surprise_bits, abs=0.03)
