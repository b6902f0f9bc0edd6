"""The wheel, and the direction of imports."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {
    path.parent.name: path.parent
    for half in ("plugins", "postprocess")
    for path in (ROOT / half / "cosmogain").glob("*/__init__.py")
}
PACKAGES |= {name: ROOT / name for name in ("data", "yaml_runs")}
# The rule stands once, in docs/architecture.md: a package, and last in its row what it may import.
MAY_IMPORT = {
    package: set(re.findall(r"`(\w+)`", allowed))
    for package, allowed in re.findall(
        r"^\| `(\w+)` \| \[.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE
    )
}


def imports(nodes, package):
    """The full name of everything that these nodes import, by a statement or by a call."""
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                start = ["cosmogain", package][: 3 - level] if level else []
                yield from (".".join([*start, *filter(None, [module]), alias.name]) for alias in names)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__", "load_module")):
                    yield name


def ours(names):
    return {name.split(".")[1] for name in names if name.startswith("cosmogain.")}


def trees(package):
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGES[package].rglob("*.py")}


def test_the_rule_covers_every_package_and_has_no_cycle():
    assert MAY_IMPORT.keys() == PACKAGES.keys()
    for row, allowed in enumerate(MAY_IMPORT.values(), 1):
        assert allowed <= set(list(MAY_IMPORT)[row:])


@pytest.mark.parametrize(
    "code",
    [
        "import cosmogain.probes.bao as bao",
        "from cosmogain import probes",
        "from cosmogain.probes import BAO",
        "from .. import probes",
        "from ..probes.bao import BAO",
        "def late(): importlib.import_module('cosmogain.probes')",
    ],
)
def test_every_form_of_import_is_seen(code):
    assert ours(imports(ast.walk(ast.parse(code)), "study")) == {"probes"}


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    for path, tree in trees(package).items():
        assert ours(imports(ast.walk(tree), package)) <= MAY_IMPORT[package] | {package}, path


def test_stats_is_arrays_in_and_results_out():
    allowed = (sys.stdlib_module_names - {"io", "logging", "os", "pathlib"}) | {"cosmogain", "numpy", "scipy"}
    for path, tree in trees("stats").items():
        assert {name.split(".")[0] for name in imports(ast.walk(tree), "stats")} <= allowed, path
        calls = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        assert not calls & {"open", "print"}, path


@pytest.mark.parametrize("package", sorted(PACKAGES.keys() - {"models"}))
def test_only_models_builds_or_calls_a_cobaya_model(package):
    of_a_model = {"get_model", "logposterior", "logpost", "loglike", "loglikes", "add_requirements"}
    for path, tree in trees(package).items():
        imported = list(imports(ast.walk(tree), package))
        assert not [name for name in imported if re.match(r"cobaya\.(model|get_model|run)\b", name)], path
        calls = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
        assert not {call.rpartition(".")[2] for call in calls} & of_a_model, path


def test_the_command_line_imports_late():
    for path, tree in trees("cli").items():
        assert ours(imports(tree.body, "cli")) <= {"cli", "common"}, path
    script = "import sys, cosmogain.cli.main; sys.exit(len({'numpy', 'cobaya'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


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

    assert (installed / "cosmogain/__init__.py").is_file() and (installed / "cosmogain/py.typed").is_file()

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
