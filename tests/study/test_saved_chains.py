"""A study's chains say all that the study knew about them."""

import json
import math

import numpy as np
import pytest
from getdist import loadMCSamples
from scipy.stats import norm

from cosmogain.chains import Prior, compare, load
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError
from cosmogain.study import run_study
from cosmogain.study.store import chains as saved

RANGES = {"ombh2": (0.01, 0.03), "omch2": (0.05, 0.2), "logA": (2, 4), "ns": (0.8, 1.2), "tau": (-0.1, 1)}


def box(**more):
    return {name: {"prior": {"min": low, "max": high}} for name, (low, high) in (more | RANGES).items()}


def test_a_chain_has_the_studys_priors_likelihoods_and_evidence(tmp_path, monkeypatch):
    in_memory, write = {}, saved._write
    monkeypatch.setattr(
        saved,
        "_write",
        lambda runs, root: in_memory.update({root.name: saved.as_chain(*runs)}) or write(runs, root),
    )
    probes = {"with offset": {"class": "toys.Calibrated"}, "H0 #2": "lambda H0: -(H0 - 70) ** 2 / 8"}
    cut = {
        "params": {"H0": {"prior": {"min": 40, "max": 100}}},
        "prior": {"c": "lambda H0: 0 if H0 > 55 else -np.inf"},
    }
    results = run_study({"box": cut, "probes": probes, "effective_samples": 500}, tmp_path)
    for row in results["evidences"]:
        found = run_evidence(tmp_path / row["chain"])
        assert (found.ln_z, found.ln_z_err) == (row["ln_z"], row["ln_z_err"])
        assert math.exp(found.ln_prior_fraction) == pytest.approx(0.75, abs=0.01)
    root = tmp_path / results["pairs"][0]["chain"]
    joint = load(root)
    H0, offset = joint.column("H0"), joint.column("offset")
    assert joint.priors == {
        "H0": Prior("uniform", 40, 100),
        "offset": Prior("norm", args={"loc": 0, "scale": 1.5}),
    }
    assert joint.prior_functions == cut["prior"] and joint.likelihoods == tuple(probes)
    assert joint.log_likelihoods["H0 #2"] == pytest.approx(-((H0 - 70) ** 2) / 8, abs=1e-6)
    assert joint.log_likelihood == pytest.approx(sum(joint.log_likelihoods.values()))
    assert joint.log_prior == pytest.approx(norm.logpdf(offset, scale=1.5) - math.log(60))
    assert loadMCSamples(str(root), no_cache=True).mean("H0") == pytest.approx(joint.samples(["H0"]).mean[0])

    for stem, ours in in_memory.items():
        for name, value in vars(load(root.with_name(stem))).items():
            other = getattr(ours, name)
            if name in ("columns", "log_likelihoods"):
                assert [*value] == [*other]
                assert np.allclose([*value.values()], [*other.values()])
            elif name not in ("source", "roles"):
                assert np.allclose(value, other) if isinstance(value, np.ndarray) else value == other, name

    (record,) = root.parent.glob(f"{root.name}.record.json")
    record.write_text("{}")
    with pytest.raises(InputError, match=r"record\.json is damaged"):
        load(root)
    record.unlink()
    with pytest.raises(InputError, match=r"record\.json is missing"):
        load(root)


@pytest.mark.parametrize("scale", [{"H0": (50, 90)}, {"theta_MC_100": (1.0, 1.08)}])
def test_a_stored_posterior_is_a_likelihood_in_the_box_of_its_pair(tmp_path, scale):
    probes = {"H0": {"class": "cosmogain.probes.H0", "mean": 70.0, "sigma": 3.0}}
    study = {"box": box(**scale), "priors": "planck2015", "probes": probes, "effective_samples": 500}
    results = run_study(study, tmp_path)
    (update,), (pair,) = results["updates"], results["pairs"]
    assert run_evidence(tmp_path / update["chain"]).ln_z == update["ln_z"]
    assert load(tmp_path / update["chain"]).surveys >= {"the primary CMB"}
    a, b, joint = (load(tmp_path / pair[key]) for key in ("a_chain", "b_chain", "chain"))
    assert a.priors == b.priors == joint.priors and set(a.sampled) == set(b.sampled)
    assert joint.likelihoods == (*a.likelihoods, *b.likelihoods) == ("planck2015", "H0")
    assert joint.ln_z - a.ln_z - b.ln_z == pytest.approx(pair["ln_c"], abs=1e-6)
    # The posterior is normalised in the box's own variables, where it is as good as Gaussian.
    entropy = np.linalg.slogdet(2 * math.pi * math.e * a.samples().cov)[1] / 2
    assert np.average(a.log_posterior, weights=a.weights) - a.ln_prior_fraction[0] == pytest.approx(
        -entropy, abs=0.05
    )


@pytest.mark.parametrize("stored", [False, True])
def test_concordance_on_the_saved_chains_gives_the_studys_numbers(tmp_path, stored):
    """The second probe has a Gaussian nuisance prior, which counts as its data."""
    probes = {"with offset": {"class": "toys.Calibrated"}}
    if stored:
        study = {"box": box(H0=(50, 90)), "priors": "planck2015", "probes": probes}
    else:
        probes["early"] = "lambda H0: -(H0 - 66) ** 2 / 0.5"
        study = {"box": {"H0": {"prior": {"min": 40, "max": 100}}}, "probes": probes}
    (pair,) = run_study(study | {"effective_samples": 2000}, tmp_path)["pairs"]
    found = run_concordance(*(tmp_path / pair[key] for key in ("a_chain", "b_chain", "chain"))).as_dict()
    for key in ("ln_c", "ln_c_err", "ln_suspiciousness", "dimensionality", "n_sigma", "n_sigma_err"):
        assert found[key] == pytest.approx(pair[key], abs=1e-4), key
    assert found["verdict"] == pair["verdict"] and found["tension"]["statistic"] == "suspiciousness"
    assert abs(pair["dimensionality"] - 1) < 4 * pair["dimensionality_err"]
    assert abs(pair["n_sigma"] - pair["q_dm"]["n_sigma"]) < 4 * math.hypot(
        pair["n_sigma_err"], pair["q_dm"]["n_sigma_err"]
    )


def test_a_chain_of_format_1_opens(tmp_path):
    rows = np.column_stack([np.ones(200), np.zeros(200), np.random.default_rng(0).normal(1, 0.1, (200, 2))])
    np.savetxt(tmp_path / "old.txt", rows, fmt="%.9e")
    (tmp_path / "old.paramnames").write_text("x\t\nomegam*\t\\Omega_m\n")
    (tmp_path / "old.ranges").write_text("x 0.0 N\nomegam N N\nmnu 0.06 0.06\n")
    (tmp_path / "old.properties.ini").write_text(
        "burn_removed = T\nsampler = uncorrelated\ncosmogain_format = 1\n"
    )
    chain = load(tmp_path / "old")
    assert (len(chain), chain.sampled, chain.fixed) == (200, ("x",), {"mnu": 0.06})


def test_gain_on_the_saved_chains_uses_their_likelihoods(tmp_path):
    probes = {"a": "lambda H0: -(H0 - 70) ** 2 / 18", "b": "lambda H0: -(H0 - 72) ** 2 / 2"}
    study = {"box": {"H0": {"prior": {"min": 40, "max": 100}}}, "probes": probes, "effective_samples": 1000}
    results = run_study(study, tmp_path)
    (pair,) = results["pairs"]
    found = compare(tmp_path / pair["a_chain"], tmp_path / pair["chain"]).gain
    exact = (math.log(10) - 0.9 + 1.8**2 / 9) / 2 / math.log(2)
    assert found.estimator == "likelihood" and abs(found.bits - exact) < 4 * found.bits_err < 0.3

    pair["tension"]["n_sigma"] += 1
    (tmp_path / "results.json").write_text(json.dumps(results))
    with pytest.raises(InputError, match="now gives other numbers"):
        run_study(study, tmp_path)
