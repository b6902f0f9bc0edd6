"""One entry in the registry is all that a new parameter takes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cosmogain import parameters
from cosmogain.parameters import THEORY_INPUTS, conversion

ENTRY = r"""Parameter("xi_ide", r"\xi", ("darkcoupling",), (-2, 2), standard=0.0, models=("ide",)),"""
PROGRAM = r"""
import cosmogain, sys
cosmogain.__path__ = [sys.argv[1], *cosmogain.__path__]
import numpy as np
from cosmogain.chains import compare, load
from cosmogain.parameters import LABELS
from cosmogain.study.schema import parse_study

z = np.random.default_rng(0).standard_normal((6, 2000))
old = {"H0": 68 + z[0], "Dark_Coupling": 0.2 * z[1], "offset": z[2]}
new = {"H0": 68 + z[3], "xi_ide": 0.1 * z[4], "offset": z[5]}
assert load(old).names == ("H0", "xi_ide", "offset")
assert LABELS["xi_ide"] == r"\xi"
gain = compare(old, new, scheme="add", estimator="gaussian").gain
assert gain.params == ("H0", "xi_ide")
assert abs(gain.bits - (np.log(2) - 3 / 8) / np.log(2)) < 4 * gain.bits_err
probes = {"H0": {"class": "cosmogain.probes.H0"}}
study = parse_study({"models": ["lcdm", "ide"], "priors": ["planck2018"], "probes": probes})
assert [model.frees for model in study.models] == [(), ("xi_ide",)]
"""


def test_one_entry_is_read_under_an_alias_labelled_compared_and_freed(tmp_path):
    registry = shutil.copytree(Path(parameters.__file__).parent, tmp_path / "parameters") / "registry.py"
    registry.write_text(registry.read_text("utf-8").replace("_ALL = (", f"_ALL = ({ENTRY}", 1), "utf-8")
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("name", "sampled", "taken"), [("logA", 3.044, 2.0989e-9), ("theta_MC_100", 1.04, 0.0104)]
)
def test_what_a_theory_takes_converts_both_ways(name, sampled, taken):
    assert conversion(THEORY_INPUTS[name], name).formula(sampled) == pytest.approx(taken, rel=1e-5, abs=0)
    assert conversion(name, THEORY_INPUTS[name]).formula(taken) == pytest.approx(sampled, rel=1e-5)
