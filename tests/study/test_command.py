"""`cosmogain study` as users run it: under MPI, killed, repeated, and with mistakes."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import portalocker
import pytest
from cosmologies import command, run

from cosmogain.chains import load, write_getdist
from cosmogain.common.errors import InputError
from cosmogain.common.files import file_names
from cosmogain.study import run_study

SMALL = """
priors: [wmap9]
effective_samples: 800
probes:
  BAO: {class: cosmogain.probes.BAO}
  far H0: {class: cosmogain.probes.H0, mean: 76, sigma: 5e-1}
"""
H0 = {"H0": {"class": "cosmogain.probes.H0"}}
QUICK = {"priors": "wmap9", "probes": H0, "effective_samples": 500}


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    (folder / "small.yaml").write_text(SMALL)
    result = run("cosmogain", "study", "small.yaml", "--json", cwd=folder)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == json.loads((folder / "results/small/results.json").read_text())
    return folder


def test_killed_and_resumed_on_two_ranks(serial, tmp_path):
    arguments = "cosmogain", "study", serial / "small.yaml", "--out", tmp_path
    process = subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL)
    while len(list(tmp_path.glob("pieces/[!.]*"))) < 3 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("pieces/[!.]*")}

    result = run(*arguments, cwd=tmp_path, ranks=2)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Information gain") == 1
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    for name in ("results.json", "chains/lcdm-wmap9+far_H0.txt"):
        assert (tmp_path / name).read_bytes() == (serial / "results/small" / name).read_bytes()


def test_a_failing_row_spares_the_others(tmp_path):
    fragile = {"fragile": {"class": "toys.Fragile", "coefficients": {"H0": 1}, "value": 70}}
    (tmp_path / "s.yaml").write_text(json.dumps(QUICK | {"probes": fragile | H0}))
    result = run("cosmogain", "study", "s.yaml", "--out", "out", cwd=tmp_path, ranks=2)
    assert result.returncode == 1 and "RuntimeError" in result.stdout and "Traceback" not in result.stderr
    failed, sound = json.loads((tmp_path / "out/results.json").read_text())["updates"]
    assert failed["bits"] is None and sound["bits"] == pytest.approx(0.05, abs=0.01)


def test_a_launcher_of_another_mpi(tmp_path):
    result = run("cosmogain", "study", "quickstart", cwd=tmp_path, OMPI_COMM_WORLD_SIZE="2")
    assert result.returncode == 1 and "launcher does not belong" in result.stderr
    assert not any(tmp_path.iterdir())


def test_results_are_not_overwritten_unasked(tmp_path):
    first = run_study(QUICK, tmp_path)
    assert run_study(QUICK, tmp_path) == first
    more = QUICK | {"probes": H0 | {"BAO": {"class": "cosmogain.probes.BAO"}}}
    with pytest.raises(InputError, match="overwrite=True"):
        run_study(more, tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == first
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("pieces/*.npz")}
    assert run_study(more, tmp_path, overwrite=True)["updates"][0] == first["updates"][0]
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_results_with_fewer_keys_and_other_rounding_are_resumed(tmp_path):
    """As the first release wrote them."""
    first = run_study(QUICK, tmp_path)
    rows = [
        {key: row[key] for key in ("model", "prior", "probe")} | {"bits": row["bits"] + 1e-13}
        for row in first["updates"]
    ]
    (tmp_path / "results.json").write_text(json.dumps({"format_version": 1, "updates": rows}))
    scratch = tmp_path / f"chains/.{'a' * 32}.txt"
    scratch.write_text("half a chain")
    assert run_study(QUICK, tmp_path) == first and not scratch.exists()


def test_a_changed_plugin_is_recomputed(tmp_path, monkeypatch):
    study = QUICK | {
        "probes": {"toy": {"class": "toys.Linear", "coefficients": {"H0": 1}, "value": 70, "error": 3}}
    }
    before = run_study(study, tmp_path)["updates"][0]["bits"]
    monkeypatch.setenv("TOY_SHIFT", "2")
    with pytest.raises(InputError, match="other numbers"):
        run_study(study, tmp_path)
    again = run_study(study, tmp_path, overwrite=True)
    assert again == run_study(study, tmp_path / "fresh") and again["updates"][0]["bits"] > before + 0.05


@pytest.mark.parametrize("fault", ["int('x')", "__import__('sys').exit(3)"])
def test_a_strangers_exception_is_no_zero_likelihood(tmp_path, fault):
    probes = {"mine": f"lambda H0: 0.0 if H0 < 72 else {fault}"}
    (row,) = run_study(QUICK | {"probes": probes}, tmp_path)["updates"]
    assert row["bits"] is None and "error" in row


def test_the_cmb_does_not_update_itself(tmp_path):
    results = run_study(
        QUICK | {"probes": {"cmb": {"class": "cosmogain.probes.Posterior", "source": "wmap9"}}}, tmp_path
    )
    assert not results["updates"] and "primary CMB" in results["not_paired"][0]["reason"]


def test_overwriting_takes_the_old_chains_away(tmp_path):
    run_study(QUICK, tmp_path)
    (tmp_path / "chains/mine.txt").write_text("kept")
    run_study(QUICK | {"priors": "planck2015"}, tmp_path, overwrite=True)
    assert not list(tmp_path.glob("chains/*wmap9*")) and (tmp_path / "chains/mine.txt").exists()


@pytest.mark.parametrize(
    ("name", "value", "in_fast"), [("nnu", 3.5, True), ("nnu", 5.5, False), ("nrun", -0.02, False)]
)
def test_a_priors_other_physics_is_not_dropped(tmp_path, name, value, in_fast):
    values = np.random.default_rng(0).normal([68, 0.022, 0.12], [1, 2e-4, 2e-3], (2000, 3))
    names, ranges = ["H0", "ombh2", "omch2"], {name: (value, value)}
    write_getdist(tmp_path / "old", names, values, np.ones(2000), np.zeros(2000), ranges=ranges)
    (tmp_path / "s.yaml").write_text(json.dumps(QUICK | {"priors": "old"}))
    result = run("cosmogain", "study", "s.yaml", cwd=tmp_path)
    if in_fast:
        assert result.returncode == 0, result.stderr
        (saved,) = tmp_path.rglob("results.json")
        rows = json.loads(saved.read_text())["updates"]
        assert rows and all(load(saved.parent / row["chain"]).fixed[name] == value for row in rows)
    else:
        printed = result.stdout + result.stderr
        assert result.returncode == 1 and name in printed and "camb" in printed


def test_one_run_to_a_folder(tmp_path):
    with portalocker.Lock(tmp_path / ".lock"), pytest.raises(InputError, match="Another run"):
        run_study(QUICK, tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probs": {}}, "Did you mean 'probes'"),
        ({"models": ["lcmd"]}, "Did you mean 'lcdm'"),
        ({"priors": ["plank2015"]}, "Did you mean 'planck2015'"),
        ({"priors": ["wmap9", "wmap9"]}, "twice"),
        ({"probes": {"H0": {"class": "cosmogain.probes.H0", "sigm": 2}}}, "H0.*does not recognize.*sigma"),
        ({"probes": {"x": {"class": "cosmogain.probes.Absent"}}}, "Absent"),
        ({"probes": {"H0": "cosmogain.probes.H0"}}, "must be a mapping"),
        ({"models": {"mine": {"H0": 70}}}, "sets H0, which the prior wmap9 varies"),
        ({"models": {"mine": {"omgk": 0.1}}}, "nothing uses omgk"),
        ({"models": {"mine": {"H0": {"prior": [72, 74]}}}}, "add a probe"),
        ({"models": ["w0wa"]}, "w0wa"),
        ({"box": {"w": {"prior": [-2, 0]}}}, "none of `models` frees it"),
        ({"seed": "one"}, "`seed` must be a whole number"),
        ({"overlaps": [["H0", "H1"]]}, "Unknown name in `overlaps` 'H1'"),
    ],
)
def test_mistakes_stop_it_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run_study(QUICK | change, tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_file_that_is_not_yaml(tmp_path):
    (tmp_path / "s.yaml").write_text("priors: [wmap9]\nprobes:\n  H0: {class: a\n")
    result = run("cosmogain", "study", "s.yaml", cwd=tmp_path)
    assert result.returncode == 1 and "s.yaml" in result.stderr and "Traceback" not in result.stderr


def test_labels_make_safe_and_distinct_file_names():
    names = file_names(["../a b", "a_b", "A/B", "Ω"])
    assert len({name.lower() for name in names}) == 4
    assert all(Path(name).name == name and not name.startswith(".") for name in names)


def test_the_reference_gains(real_data, tmp_path):
    result = run("cosmogain", "study", "headline", "--json", cwd=tmp_path, ranks=2)
    assert result.returncode == 0, result.stderr
    rows = {(row["prior"], row["probe"]): row for row in json.loads(result.stdout)["updates"]}
    for prior, entry in json.loads(Path(__file__).with_name("gains.json").read_text()).items():
        for probe, expected in entry["gains"].items():
            for key, value in expected.items():
                assert abs(rows[prior, probe][key] - value) < 0.05 + 0.05 * abs(value), (prior, probe, key)
