import math

import numpy as np
import pytest
from linear_runs import DATA, LN_VOLUME, draw, write_run
from scipy.stats import norm

from cosmogain.chains import load, write_getdist
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError

HALF = "lambda x, y: 0 if x + y > 0 else -np.inf"
# Data set a has x + y = 0.5 ± √2.1.
LN_Z_HALF = norm.logcdf(0.5 / math.sqrt(2.1)) - LN_VOLUME + math.log(2)


def assert_ln_z(result, truth):
    assert result.reason is None
    assert abs(result.ln_z - truth) < 3.5 * result.ln_z_err < 0.08


def test_a_cut_is_measured_and_applied(tmp_path):
    result = run_evidence(write_run(tmp_path, "a", cut=HALF))
    assert result.ln_prior_fraction == pytest.approx(math.log(0.5), abs=0.004)
    assert_ln_z(result, LN_Z_HALF)


def test_a_cut_on_a_parameter_that_is_a_formula_in_other_units(tmp_path):
    def edit(info):
        info["params"] |= {"h": {"value": 0.5}, "total": {"value": "lambda x, y, h: h * (x + y) + h"}}
        info["prior"] = {"cut": "lambda total: np.log(total > 0.5)"}

    assert_ln_z(run_evidence(write_run(tmp_path, "a", cut=HALF, edit=edit)), LN_Z_HALF)


def test_a_cut_that_cannot_be_evaluated_needs_the_fraction(tmp_path):
    root = write_run(
        tmp_path, "a", cut=HALF, edit=lambda info: info["prior"].update(cut="import_module('a').b")
    )
    result = run_evidence(root)
    assert result.ln_z is None and "'cut' was not evaluated" in result.reason
    assert_ln_z(run_evidence(root, prior_fraction=0.5), LN_Z_HALF)


def test_gaussian_priors(tmp_path):
    assert_ln_z(run_evidence(write_run(tmp_path, "a", calibrated=True)), -LN_VOLUME)


def test_a_missing_column_is_named(tmp_path):
    root = write_run(tmp_path, "a", edit=lambda info: info["params"].update(bias={"prior": [0, 1]}))
    assert "no column: bias" in run_evidence(root).reason


@pytest.mark.parametrize(
    ("name", "limits", "cause"),
    [
        ("theta_MC_100", (0.5, 10), "H0"),
        ("omk", (-0.3, 0.3), "closed"),
        ("wa", (-3, 2), "w + wa"),
        ("tau", (0, 0.8), "tau"),
    ],
)
def test_a_theory_that_may_fail_needs_the_fraction(tmp_path, name, limits, cause):
    def edit(info):
        info["params"][name] = {"prior": list(limits)}
        info["theory"] = {"camb": {}}

    root = write_run(tmp_path, "a", edit=edit)
    path = tmp_path / "a.1.txt"
    header, table = path.read_text().partition("\n")[0], np.loadtxt(path)
    column = np.random.default_rng(0).uniform(*limits, len(table))
    np.savetxt(path, np.c_[table, column], header=f"{header[1:]} {name}")
    reason = run_evidence(root).reason
    assert cause in reason and "evaluate=True" in reason


def test_a_real_cobaya_run_with_a_failing_theory(tmp_path):
    import cobaya

    (tmp_path / "fragile_theory.py").write_text(
        "from cobaya.theory import Theory\n"
        "class Fragile(Theory):\n"
        "    params = {'x': None, 'twice': {'derived': True}}\n"
        "    def calculate(self, state, want_derived=True, **values):\n"
        "        state['derived'] = {'twice': 2 * values['x']}\n"
        "        return bool(values['x'] > 0)\n"
    )
    likelihood = "lambda y, _self: -(_self.provider.get_param('twice')**2 + 4 * y**2) / 2 + np.log(2 / np.pi)"
    info = {
        "theory": {"fragile_theory.Fragile": {"python_path": str(tmp_path)}},
        "likelihood": {"data": {"external": likelihood, "requires": ["twice"]}},
        "params": {name: {"prior": [-4, 4], "ref": 0.3, "proposal": 0.4} for name in "xy"},
        "sampler": {"mcmc": {"max_samples": 4000, "Rminus1_stop": 0, "seed": 1, "learn_every": 10_000}},
        "output": str(tmp_path / "run"),
    }
    cobaya.run(info)
    assert "nothing is known about its theory" in run_evidence(info["output"]).reason
    assert_ln_z(run_evidence(info["output"], evaluate=True), math.log(0.5 / 32))


def test_flat_priors_from_ranges_or_from_the_user(tmp_path):
    points, box = draw("a", 5000, 0), dict.fromkeys("xy", (-10.0, 10.0))
    arguments = ["x", "y"], points, np.ones(len(points)), -DATA["a"].logpdf(points)
    write_getdist(tmp_path / "ranged", *arguments, ranges=box)
    write_getdist(tmp_path / "bare", *arguments)
    assert_ln_z(run_evidence(tmp_path / "ranged"), -LN_VOLUME)
    assert "box={'x': (LOW, HIGH)}" in run_evidence(tmp_path / "bare").reason
    assert_ln_z(run_evidence(tmp_path / "bare", box=box), -LN_VOLUME)
    with pytest.raises(InputError, match="another prior for x"):
        run_evidence(tmp_path / "ranged", box={"x": (-20, 20)})
    with pytest.raises(InputError, match="outside its bounds"):
        run_evidence(tmp_path / "bare", box=box | {"x": (0, 1)})
    with pytest.raises(InputError, match="at most 1"):
        run_evidence(tmp_path / "ranged", prior_fraction=2)


def test_real_nested_samples_give_the_sampler_s_evidence(real_chains):
    from dataclasses import replace

    chain = load(real_chains / "des_nautilus" / "bao_lcdm_nautilus.txt")
    ours = run_evidence(replace(chain, ln_z=None))
    assert ours.method == "samples"
    assert abs(ours.ln_z - chain.ln_z) < 3.5 * math.hypot(ours.ln_z_err, chain.ln_z_err) < 0.06


def test_a_cosmosis_pipeline_that_failed_needs_the_fraction(real_chains, tmp_path):
    text = (real_chains / "des_nautilus" / "bao_lcdm_nautilus.txt").read_text()
    (path := tmp_path / "run.txt").write_text(text.replace("#successes=55296", "#successes=50000"))
    assert "pipeline failed" in run_evidence(path).reason
    assert run_evidence(path, prior_fraction=0.5).ln_z == pytest.approx(load(path).ln_z + math.log(2))


def test_a_prior_function_that_is_not_the_one_in_the_rows(tmp_path):
    root = write_run(tmp_path, "a", cut="lambda x, y: -x**2", edit=lambda info: info.pop("prior"))
    assert "terms that the files do not describe" in run_evidence(root).reason


def test_the_result_of_an_overwritten_nested_run_is_ignored(tmp_path):
    root = write_run(tmp_path, "a")
    (tmp_path / "a.logZ").write_text("logZ: 5\nlogZstd: 0.1\n")
    assert load(root).kind == "mcmc"
    assert_ln_z(run_evidence(root), -LN_VOLUME)
