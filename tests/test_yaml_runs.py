"""The shipped cobaya inputs."""

import json
from importlib.resources import files

import numpy as np
import pytest
from cobaya import get_model
from cobaya.input import get_used_components
from cobaya.yaml import yaml_dump, yaml_load_file
from cosmologies import run

FOLDER = files("cosmogain.yaml_runs")
INPUTS = sorted(path.name for path in FOLDER.iterdir() if path.name.endswith(".yaml"))
NO_DOWNLOAD = ("H0", "BAO", "Posterior")


@pytest.mark.parametrize("name", INPUTS)
def test_each_input_evaluates(name, request):
    info = yaml_load_file(str(FOLDER / name))
    probes = get_used_components(info)["likelihood"]
    if "sdss_dr16" in name or not all(probe.endswith(NO_DOWNLOAD) for probe in probes):
        request.getfixturevalue("real_data")
    model = get_model({key: value for key, value in info.items() if key not in ("sampler", "output")})
    _, result = model.get_valid_point(max_tries=1000, random_state=np.random.default_rng(0))
    assert np.isfinite(result.logpost)


def test_cobaya_bib_prints_the_citations(tmp_path):
    printed = run("cobaya-bib", FOLDER / "all_probes.yaml", cwd=tmp_path).stdout
    assert all(eprint in printed for eprint in ("1104.1443", "1212.3338", "1401.0358", "1208.2701"))


def test_a_mistake_ends_cobaya_run_without_a_traceback(tmp_path):
    info = yaml_load_file(str(FOLDER / "bao.yaml"))
    info["likelihood"]["cosmogain.probes.BAO"] = {"table": "absent.csv"}
    (tmp_path / "run.yaml").write_text(yaml_dump(info))
    result = run("cobaya-run", "run.yaml", cwd=tmp_path)
    assert (
        result.returncode
        and "absent.csv" in result.stdout
        and "Traceback" not in result.stdout + result.stderr
    )


def test_mcmc_under_mpi_then_gain_agrees_with_the_study(tmp_path):
    for name in ("planck2015", "h0"):
        info = yaml_load_file(str(FOLDER / f"{name}.yaml"))
        info["sampler"]["mcmc"]["seed"] = 1
        del info["params"]["sigma8"]
        (tmp_path / "run.yaml").write_text(yaml_dump(info))
        assert "has converged" in run("cobaya-run", "run.yaml", cwd=tmp_path, ranks=2).stdout
        assert (tmp_path / f"chains/{name}.2.txt").is_file()
    found = json.loads(
        run("cosmogain", "gain", "chains/planck2015", "chains/h0", "--json", cwd=tmp_path).stdout
    )
    kept, pull = 2.4**2 / (2.4**2 + 0.649**2), (73 - 67.27) / np.hypot(2.4, 0.649)
    exact = ((1 - kept) * (pull**2 - 1) - np.log(kept)) / (2 * np.log(2))
    assert found["bits_err"] < 0.05 and found["bits"] == pytest.approx(exact, abs=4 * found["bits_err"])
