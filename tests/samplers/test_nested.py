import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from cobaya import run
from cobaya.log import LoggedError
from cobaya.theory import Theory
from scipy.stats import norm

from cosmogain.chains import load
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.samplers import Integration
from cosmogain.samplers.checkpoint import Checkpoint

NAME = "cosmogain.samplers.Nested"
QUICK = {"n_live": 150, "n_eff": 1500, "n_networks": 0, "seed": 3}
GAUSSIAN = "lambda x, y: -2 * (x**2 + y**2) + np.log(2 / np.pi)"
MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
needs_mpi = pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec")


def info(likelihood=GAUSSIAN, options=(), **blocks):
    return {
        "likelihood": {"data": likelihood},
        "params": {
            "x": {"prior": [-4, 4]},
            "y": {"prior": [-4, 4]},
            "sum": {"derived": "lambda x, y: x + y"},
        },
        "sampler": {NAME: QUICK | dict(options)},
    } | blocks


def assert_ln_z(products, truth):
    assert products["logZstd"] < 0.04
    assert abs(products["logZ"] - truth) < 3.5 * products["logZstd"]


def command(folder, settings, *launcher):
    (folder / "run.yaml").write_text(yaml.safe_dump(settings))
    return [*launcher, sys.executable, "-m", "cobaya", "run", str(folder / "run.yaml")]


def test_one_dimension_without_cobaya():
    def ln_likelihood(x):
        return np.column_stack([norm.logpdf(x[:, 0], 1, 0.3), x[:, 0] ** 2])

    draws = Integration(norm.ppf, ln_likelihood, 1, n_live=150, n_eff=2000, n_networks=0).run()
    assert abs(draws.ln_z - norm.logpdf(1, 0, math.hypot(1, 0.3))) < 3.5 * draws.ln_z_err
    assert draws.weights @ draws.points[:, 0] == pytest.approx(1 / 1.09, abs=0.03)
    assert draws.extras == pytest.approx(draws.points**2)


def test_files_are_read_with_no_burn_in(tmp_path):
    from getdist import loadMCSamples

    root = str(tmp_path / "run")
    products = run(info(prior={"half": "lambda x: 0 if x > 0 else -np.inf"}, output=root))[1].products()
    assert products["ln_prior_fraction"] == pytest.approx(math.log(0.5), abs=0.01)
    assert_ln_z(products, math.log(0.5 / 32))
    chain, theirs = load(root), loadMCSamples(root, no_cache=True)
    assert (chain.kind, theirs.sampler, len(chain)) == ("nested", "nested", len(products["sample"]))
    assert theirs.mean("x") == pytest.approx(0.5 * math.sqrt(2 / math.pi), abs=0.03)
    assert chain.columns["sum"] == pytest.approx(
        chain.columns["x"] + chain.columns["y"], abs=2e-7
    )  # 8 digits
    found = run_evidence(root)
    assert (found.ln_z, found.ln_prior_fraction) == (products["logZ"], products["ln_prior_fraction"])


class Fragile(Theory):
    def get_requirements(self):
        return ["x"]

    def get_can_provide_params(self):
        return ["twice"]

    def calculate(self, state, want_derived=True, **values):
        state["derived"] = {"twice": 2 * values["x"]}
        return bool(values["x"] < 2)


def test_a_failing_theory_shrinks_the_prior_and_a_zero_likelihood_does_not():
    def data(y, _self=None):
        x = _self.provider.get_param("twice") / 2
        return -2 * (x**2 + y**2) + math.log(2 / math.pi) if y > 0 else -math.inf

    settings = info({"external": data, "requires": ["twice"]}, theory={"fragile": Fragile})
    products = run(settings)[1].products()
    assert products["ln_prior_fraction"] == pytest.approx(math.log(0.75), abs=0.03)
    assert_ln_z(products, math.log(0.5 / 48))


def test_a_gaussian_prior_function_is_normalised():
    products = run(info(prior={"soft": "lambda x: -x**2 / 2"}))[1].products()
    assert_ln_z(products, norm.logpdf(0, 0, math.hypot(1, 0.5)) - math.log(8))


def test_resume_and_force(tmp_path):
    root = str(tmp_path / "run")
    first = run(info(output=root))[1].products()
    with pytest.raises(LoggedError, match="Delete the previous output"):
        run(info(output=root))
    assert run(info(output=root), resume=True)[1].products()["logZ"] == first["logZ"]
    longer = run(info(output=root, options={"n_eff": 4000}), resume=True)[1].products()
    assert longer["n_eff"] >= 4000 > first["n_eff"]
    with pytest.raises(LoggedError, match="The model has changed"):
        run(info(GAUSSIAN + " + 1", output=root), resume=True, allow_changes=True)
    assert run(info(output=root), force=True)[1].products()["logZ"] == first["logZ"]

    checkpoint = tmp_path / "run.nested.h5"
    with h5py.File(checkpoint, "a") as file:
        file.attrs["cosmogain_format"] = 99
    with pytest.raises(LoggedError, match="checkpoint format 99"):
        run(info(output=root), resume=True)
    checkpoint.write_bytes(b"damaged")
    with pytest.raises(LoggedError, match="no usable checkpoint"):
        run(info(output=root), resume=True)
    checkpoint.unlink()
    with pytest.raises(LoggedError, match="Cannot resume without"):
        run(info(output=root), resume=True)
    assert load(root).ln_z == first["logZ"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (info(options={"n_live": 20}), "need at least 104"),
        (info(options={"n_eff": "many"}), "n_eff"),
        (info(options={"seed": -1}), "seed"),
        (info("lambda x, y: np.inf"), "infinite"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(LoggedError, match=message):
        run(settings)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    root = tmp_path_factory.mktemp("unbroken") / "run"
    settings = info(options={"n_networks": 1, "checkpoint_every": 0})
    run(settings | {"output": str(root)})
    return settings, [Path(f"{root}.{suffix}").read_text() for suffix in ("logZ", "1.txt")]


def results(folder):
    return [(folder / f"run.{suffix}").read_text() for suffix in ("logZ", "1.txt")]


def test_a_killed_run_resumes_to_the_same_answer(tmp_path, unbroken):
    settings, expected = unbroken
    settings = settings | {"output": str(tmp_path / "run")}
    checkpoint = tmp_path / "run.nested.h5"
    with subprocess.Popen(command(tmp_path, settings), stdout=subprocess.DEVNULL) as process:
        versions = set()
        while len(versions) < 6 and process.poll() is None:
            versions |= {checkpoint.stat().st_mtime_ns} if checkpoint.exists() else set()
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert Checkpoint.read(checkpoint).integration and not (tmp_path / "run.logZ").exists()
    run(str(tmp_path / "run.yaml"), resume=True)
    assert results(tmp_path) == expected


@needs_mpi
def test_two_ranks_give_the_same_answer(tmp_path, unbroken):
    settings, expected = unbroken
    launch = command(tmp_path, settings | {"output": str(tmp_path / "run")}, MPIEXEC, "-n", "2")
    subprocess.run(launch, check=True, timeout=300, capture_output=True)
    assert results(tmp_path) == expected


@needs_mpi
def test_two_ranks_give_the_same_answer_in_batches(tmp_path):
    settings = {
        "theory": {"cosmogain.theory.Fast": None},
        "likelihood": {"cosmogain.probes.BAO": None},
        "params": {
            "H0": {"prior": [60, 80]},
            "omch2": {"prior": [0.05, 0.25]},
            "ombh2": 0.022,
            "rdrag": None,
        },
        "sampler": {NAME: QUICK | {"n_batch": 150}},
    }
    (alone := tmp_path / "alone").mkdir()
    run(settings | {"output": str(alone / "run")})
    launch = command(tmp_path, settings | {"output": str(tmp_path / "run")}, MPIEXEC, "-n", "2")
    subprocess.run(launch, check=True, timeout=300, capture_output=True)
    assert results(tmp_path) == results(alone)


@needs_mpi
def test_an_error_on_one_rank_ends_the_run(tmp_path):
    failing = "lambda x, y: -x**2 + {0: 0}[import_module('cobaya.mpi').rank()]"
    launch = command(
        tmp_path, info(failing, stop_at_error=True, output=str(tmp_path / "run")), MPIEXEC, "-n", "2"
    )
    ended = subprocess.run(launch, timeout=300, capture_output=True, text=True)
    assert ended.returncode and "KeyError" in ended.stdout + ended.stderr
