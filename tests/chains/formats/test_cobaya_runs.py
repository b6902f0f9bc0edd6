"""Files that cobaya itself wrote, for a model in which the gain is known."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from cosmogain.chains import compare, load
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError

OLD = {
    "external": "lambda H0, ns, calib: -((H0 - 67)**2 + ((ns - 0.96) / 0.01)**2 + calib**2) / 2",
    "type": "CMB",
}
LOCAL = "lambda H0: -(H0 - 69)**2 / 2"
CALIBRATED = "lambda H0, calib: -((H0 - 69)**2 + (calib / 0.5)**2) / 2"
# N(67, 1) to N(68, 1/2), and N(0, 1) to N(0, 1/5).
H0_BITS = (0.5 - 1 - np.log(0.5) + 1) / 2 / np.log(2)
CALIB_BITS = (0.2 - 1 - np.log(0.2)) / 2 / np.log(2)


def sample(root, likelihoods, seed, rows=4000, **options):
    from cobaya import run

    params = {
        "H0": {"prior": {"min": 20, "max": 100}, "ref": 95, "proposal": 1},
        "ns": {"prior": [0.8, 1.2], "ref": 0.96, "proposal": 0.01},
        "calib": {"prior": {"dist": "norm", "loc": 0, "scale": 1e3}, "ref": 0, "proposal": 1},
        "h2": {"derived": "lambda H0: (H0 / 100)**2"},
    }
    mcmc = {
        "max_samples": rows,
        "Rminus1_stop": 0,
        "learn_proposal": False,
        "measure_speeds": False,
        "seed": seed,
    }
    info = {"likelihood": likelihoods, "params": params, "sampler": {"mcmc": mcmc | options}, "debug": 40}
    return run(info | {"output": str(root), "prior": {"cut": "lambda ns: 0 if ns < 1.1 else -np.inf"}})[1]


def reweight(root, suffix, likelihood, **options):
    from cobaya import post

    add = {"likelihood": {suffix: likelihood}}
    post({"output": str(root), "debug": 40, "post": {"suffix": suffix, "add": add, **options}})
    return f"{root}.post.{suffix}"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cobaya")
    sampler = sample(folder / "old", {"cmb": OLD}, 1)
    sample(folder / "joint", {"cmb": OLD, "local": LOCAL}, 2)
    sample(folder / "hot", {"cmb": OLD}, 3, temperature=3)
    return {name: folder / name for name in ("old", "joint", "hot")} | {"sampler": sampler}


def agrees(value, error, truth):
    return abs(value - truth) < 3 * error < 0.3 * truth


def test_mcmc_output(runs):
    chain = load(runs["old"])
    assert (chain.kind, chain.sampled, chain.derived) == ("mcmc", ("H0", "ns", "calib"), {"h2"})
    assert 5 < chain.burn_in[0] < 300
    assert chain.samples(["H0"]).cov[0, 0] == pytest.approx(1, abs=0.15)
    assert chain.likelihoods == ("cmb",)
    assert chain.prior_functions == {"cut": "lambda ns: 0 if ns < 1.1 else -np.inf"}
    assert [str(prior) for prior in chain.priors.values()] == [
        "uniform on [20, 100]",
        "uniform on [0.8, 1.2]",
        "norm(loc=0, scale=1000)",
    ]
    np.testing.assert_allclose(chain.log_likelihoods["cmb"], chain.log_likelihood)
    np.testing.assert_allclose(chain.log_prior, -np.log(80 * 0.4 * 1e3 * np.sqrt(2 * np.pi)), atol=1e-4)
    np.testing.assert_allclose(chain.log_posterior, chain.log_likelihood + chain.log_prior, atol=1e-5)


def test_cobayas_objects_give_what_its_files_give(runs):
    expected = load(runs["old"]).samples()
    for source in (runs["sampler"].samples(), runs["sampler"].samples(to_getdist=True)):
        np.testing.assert_allclose(load(source).samples().cov, expected.cov, rtol=1e-3)


def test_a_tempered_run_is_cooled_as_cobaya_cools_it(runs):
    from cobaya import load_samples

    chain = load(runs["hot"], burn_in=500)
    cooled = load_samples(str(runs["hot"]), skip=500, combined=True)
    np.testing.assert_allclose(chain.samples().mean, cooled.mean(), atol=1e-5)
    np.testing.assert_allclose(chain.log_posterior, chain.log_likelihood + chain.log_prior, atol=1e-4)
    assert "temperature 3" in chain.notes[0]


@pytest.mark.parametrize(("run", "skip"), [("old", 0), ("old", 0.3), ("hot", 0.1)])
def test_post_output_gets_the_exact_estimator(runs, run, skip):
    result = compare(runs[run], reweight(runs[run], f"local{int(10 * skip)}", LOCAL, skip=skip))
    assert (result.gain.estimator, result.gain.params) == ("likelihood", ("H0", "ns"))
    assert agrees(result.gain.bits, result.gain.bits_err, H0_BITS)
    assert result.full_space_bits is None


def test_rows_that_post_dropped_count_as_zero_likelihood(runs):
    half = reweight(runs["old"], "half", "lambda H0: 0 if H0 > 67 else -np.inf", skip=0.1)
    result = compare(runs["old"], half, estimator="likelihood")
    assert agrees(result.gain.bits, result.gain.bits_err, 1)
    assert result.posterior.mean["H0"] == pytest.approx(67 + np.sqrt(2 / np.pi), abs=0.1)
    assert load(half).samples(["H0"]).mean[0] == pytest.approx(result.posterior.mean["H0"])


def moved(root, folder, endings=("1.txt", "updated.yaml", "input.yaml")):
    for ending in endings:
        shutil.copy(f"{root}.{ending}", folder)
    return folder


@pytest.mark.parametrize("endings", [("1.txt", "updated.yaml", "input.yaml"), ("1.txt", "updated.yaml")])
@pytest.mark.parametrize("edge", [67, 64.5])
def test_misplaced_weights_are_refused_away_from_the_parent(runs, tmp_path, endings, edge):
    suffix = f"above{len(endings)}_{int(edge)}"
    cut = reweight(runs["old"], suffix, f"lambda H0: 0 if H0 > {edge} else -np.inf", skip=0.1)
    with pytest.raises(InputError, match="weights do not fit its rows"):
        load(moved(cut, tmp_path, endings))
    moved(cut, tmp_path)
    assert compare(runs["old"], tmp_path).gain.bits == pytest.approx(
        compare(runs["old"], cut).gain.bits, abs=0.01
    )


@pytest.mark.parametrize(
    ("run", "options"),
    [("old", {}), ("old", {"thin": 3}), ("hot", {}), ("joint", {"remove": {"likelihood": "local"}})],
)
def test_sound_weights_are_used_away_from_the_parent(runs, tmp_path, run, options):
    root = reweight(runs[run], f"sound{len(options)}", LOCAL, skip=0.1, **options)
    assert load(moved(root, tmp_path)).samples().mean == pytest.approx(load(root).samples().mean, abs=0.02)


def test_thinned_post_output_is_not_taken_for_a_cut(runs):
    thinned = reweight(runs["old"], "thinned", LOCAL, skip=0.1, thin=4)
    gain = compare(runs["old"], thinned).gain
    assert abs(gain.bits - H0_BITS) < 3 * gain.bits_err


def test_the_gain_in_nuisance_parameters_is_kept_apart(runs):
    updated = reweight(runs["old"], "calibrated", CALIBRATED, skip=0.1)
    result = compare(runs["old"], updated)
    assert result.gain.estimator != "likelihood"
    assert abs(result.gain.bits - H0_BITS) < 3 * result.gain.bits_err
    assert agrees(result.full_space_bits, result.full_space_bits_err, H0_BITS + CALIB_BITS)
    whole = compare(runs["old"], updated, estimator="likelihood").gain
    assert (whole.params, whole.bits) == (("H0", "ns", "calib"), pytest.approx(result.full_space_bits))
    with pytest.raises(InputError, match="calib would be marginalised"):
        compare(runs["old"], updated, estimator="likelihood", params="H0,ns")


def test_a_likelihood_that_lists_no_inputs_is_tested_on_the_samples(runs):
    options = {"class": "gaussian_mixture", "means": [69], "covs": [[1]], "input_params": ["H0"]}
    first = load(runs["old"])
    second = replace(load(reweight(runs["old"], "mixture", options, skip=0.1)), inputs={})
    assert compare(first, second).gain.estimator == "likelihood"
    assert compare(first, second, params="ns").full_space_bits > 0.5


def test_the_model_is_evaluated_only_on_request(runs, capsys):
    with pytest.raises(InputError, match="evaluate=True"):
        compare(runs["old"], runs["joint"], estimator="likelihood")
    capsys.readouterr()
    gain = compare(runs["old"], runs["joint"], evaluate=True).gain
    assert gain.estimator == "likelihood"
    assert agrees(gain.bits, gain.bits_err, H0_BITS)
    assert not capsys.readouterr().out


def test_a_model_that_has_changed_is_refused(runs, tmp_path):
    for suffix in (".1.txt", ".updated.yaml"):
        text = runs["joint"].with_suffix(suffix).read_text()
        (tmp_path / f"joint{suffix}").write_text(text.replace("H0 - 69", "H0 - 72"))
    with pytest.raises(InputError, match="no longer gives"):
        compare(runs["old"], tmp_path / "joint", evaluate=True)


def test_thinned_post_output_that_dropped_rows_is_refused(runs):
    cut = reweight(runs["old"], "thin_cut", "lambda H0: 0 if H0 > 67 else -np.inf", skip=0.1, thin=2)
    with pytest.raises(InputError, match="without `thin`"):
        load(cut)


def test_a_prior_widened_by_post_has_no_evidence(tmp_path):
    from cobaya import post, run

    info = {
        "likelihood": {"unit": "lambda x, y: -(x**2 + y**2) / 2"},
        "output": str(tmp_path / "half"),
        "debug": 40,
    }
    params = {"x": {"prior": [0, 5], "proposal": 1}, "y": {"prior": [-6, 6], "proposal": 1}}
    run(info | {"params": params, "sampler": {"mcmc": {"max_samples": 2000, "Rminus1_stop": 0, "seed": 1}}})
    for name in "xy":
        post(
            {
                "output": info["output"],
                "post": {"suffix": name, "add": {"params": {name: {"prior": [-9, 9]}}}},
            }
        )
    assert "range of x" in run_evidence(tmp_path / "half.post.x").reason
    assert run_evidence(tmp_path / "half.post.y").ln_z == pytest.approx(np.log(np.pi / 90), abs=0.05)


def test_one_name_for_two_likelihoods_decides_no_scheme(runs, tmp_path):
    sample(tmp_path / "other", {"cmb": OLD["external"].replace("67", "68")}, 4)
    assert "other options" in compare(runs["old"], tmp_path / "other").surprise_reason
    assert compare(runs["old"], tmp_path / "other", scheme="replace").surprise_reason is None
