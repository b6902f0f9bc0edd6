"""The examples of docs/new-probe.md, as they are printed."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from cosmologies import run

PAGE = (Path(__file__).parents[2] / "docs/new-probe.md").read_text(encoding="utf-8")


def follow(heading, folder, **environment):
    """Save the files of a section and run its commands. Returns what they print, and the study's rows."""
    section = re.split(r"\n#{2,3} ", PAGE.partition(f"# {heading}\n")[2])[0]
    for name, text in re.findall(r"as\s`(\S+)`:\n\n```\w+\n(.*?)```", section, flags=re.DOTALL):
        (folder / name).write_text(text, encoding="utf-8")
    printed = ""
    for line in re.findall(r"^\$ (.*)", section, flags=re.MULTILINE):
        result = run(*shlex.split(line), cwd=folder, **environment)
        assert result.returncode == 0, result.stdout + result.stderr
        printed += result.stdout
    results = [json.loads(path.read_text()) for path in folder.glob("results/*/results.json")]
    return printed, {row["probe"]: row for result in results for row in result["updates"]}


def test_a_table(tmp_path):
    printed, rows = follow("A table", tmp_path)
    assert len(re.findall(r"  ok  ", printed)) == 4
    row = rows["my survey"]
    assert row["bits"] > 0.2 and row["bits"] == pytest.approx(row["gaussian_bits"], abs=0.1)


def test_a_class(tmp_path):
    printed, rows = follow("A class", tmp_path)
    assert len(re.findall(r"  ok  ", printed)) == 4
    assert rows["lenses"]["expected_bits"] > rows["first two"]["expected_bits"] > 0
    assert "mock data, with noise" in printed and rows["mock"]["bits"] != rows["lenses"]["bits"]


def test_a_package(tmp_path):
    printed, _ = follow("As a package", tmp_path)
    package, site = tmp_path / "my-survey", tmp_path / "site"
    assert "my_survey.MySurvey" in printed
    assert "2 passed" in run("pytest", "-q", cwd=package).stdout
    built = run("python", "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, cwd=package)
    assert built.returncode == 0, built.stderr
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    checked = run("cosmogain", "probe", "check", "my_survey.MySurvey", cwd=tmp_path, PYTHONPATH=str(site))
    assert checked.returncode == 0 and checked.stdout.count("  ok  ") == 4
    assert (
        run("cosmogain", "study", package / "study.yaml", cwd=tmp_path, PYTHONPATH=str(site)).returncode == 0
    )


def test_cobayas_own_likelihood_gains_what_ours_does(real_data, tmp_path):
    from cobaya.likelihoods.sn.union3 import Union3

    installed = tmp_path / "packages/data/sn_data"
    shutil.copytree(real_data / "union3", installed / "Union3", copy_function=shutil.copyfile)
    (installed / "Union3").chmod(0o755)
    (installed / "version.dat").write_text(Union3.install_options["github_release"])
    _, rows = follow("Any cobaya likelihood", tmp_path, COBAYA_PACKAGES_PATH=str(tmp_path / "packages"))
    (tmp_path / "ours.yaml").write_text("priors: [planck2018]\nprobes: [cosmogain.probes.Union3]")
    (ours,) = json.loads(run("cosmogain", "study", "ours.yaml", "--json", cwd=tmp_path).stdout)["updates"]
    theirs = rows["sn.union3"]
    assert theirs["bits_err"] < 0.05
    assert theirs["bits"] == pytest.approx(ours["bits"], abs=4 * theirs["bits_err"] + 4 * ours["bits_err"])
