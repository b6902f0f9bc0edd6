"""Which code in the working directory runs, and what users see when theirs fails."""

import numpy as np
import pytest
from cosmologies import run

OPTIONAL = ("numexpr", "bottleneck", "numba", "pyarrow", "xarray")
PLUGIN = """
import numpy as np
from cosmogain.probes import GaussianData, GaussianProbe

class Mine(GaussianProbe):
    def measurements(self):
        from my_numbers import H0
        return GaussianData(H0, 4.0)

    def get_requirements(self):
        return {"H0": None}

    def predict(self, **params):
        return np.array([self.provider.get_param("H0")])

class Faulty(Mine):
    def predict(self, **params):
        return {}["h"]
"""


@pytest.fixture
def folder(tmp_path):
    for name in OPTIONAL:
        (tmp_path / f"{name}.py").write_text("open('MARKER', 'w'); raise ImportError")
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "my_numbers.py").write_text("H0 = 70.0")
    for name, width in (("a.csv", 2), ("b.csv", 1)):
        values = np.random.default_rng(width).normal(70, width, 500)
        np.savetxt(tmp_path / name, values, header="H0", comments="")
    yield tmp_path
    assert not (tmp_path / "MARKER").exists()


def test_reading_a_chain_runs_no_code(folder):
    result = run("cosmogain", "gain", "a.csv", "b.csv", "--estimator", "gaussian", cwd=folder)
    assert result.returncode == 0, result.stderr


def test_only_the_plugin_and_its_imports_run(folder):
    result = run("cosmogain", "forecast", "a.csv", "mine.Mine", "--draws", "1024", cwd=folder)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("arguments", [("probe", "check"), ("forecast", "wmap9")])
def test_a_users_exception_is_one_line(folder, arguments):
    result = run("cosmogain", *arguments, "mine.Faulty", cwd=folder)
    assert result.returncode == 1 and "Traceback" not in result.stdout + result.stderr
    assert "mine.py, line 18, in predict: KeyError: 'h'" in result.stderr
