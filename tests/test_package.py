"""The wheel, and the direction of imports."""

import ast
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {
    path.name: path for half in ("plugins", "postprocess") for path in (ROOT / half / "cosmogain").iterdir()
}
PACKAGES |= {name: ROOT / name for name in ("data", "yaml_runs")}
MAY_IMPORT = {
    "common": set(),
    "yaml_runs": set(),
    "data": {"common"},
    "stats": {"common"},
    "chains": {"common", "data", "stats"},
    "report": {"common", "stats", "chains"},
    "study": {"common", "data", "stats", "chains", "report"},
    "cli": {"common", "data", "stats", "chains", "study", "report", "probes"},
    "theory": {"common", "data"},
    "probes": {"common", "data", "stats", "chains", "theory"},
    "samplers": {"common", "stats", "chains"},
}


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    for path in PACKAGES[package].glob("*.py"):
        modules = [
            node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
        ]
        used = {module.split(".")[1] for module in modules if module.startswith("cosmogain.")}
        assert used <= MAY_IMPORT[package] | {package}, path


def test_the_wheel_is_whole_and_runs_the_quickstart(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "results", "*venv")
    )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    installed = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed)
    for name, folder in PACKAGES.items():
        for path in folder.rglob("[!.]*.*"):
            assert (
                path.suffix == ".pyc" or (installed / "cosmogain" / name / path.relative_to(folder)).is_file()
            ), path

    script = "import cosmogain.cli.main as m; assert '/site/' in m.__file__; m.main()"
    environment = {name: value for name, value in os.environ.items() if name != "COSMOGAIN_DATA"}
    result = subprocess.run(
        [sys.executable, "-c", script, "study", "quickstart"],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("DESI DR2") >= 2
    rows = json.loads((tmp_path / "results/quickstart/results.json").read_text())["updates"]
    reference = json.loads((ROOT / "tests/study/gains.json").read_text())
    for row in (row for row in rows if row["probe"] in ("BAO", "relative BAO")):
        assert row["bits"] == pytest.approx(reference[row["prior"]]["gains"][row["probe"]]["bits"], abs=0.02)
