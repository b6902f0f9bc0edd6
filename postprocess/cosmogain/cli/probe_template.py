"""The package that `cosmogain probe new` writes."""

import keyword
import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from string import Template

from cosmogain.common.errors import InputError

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "$project"
version = "0.1.0"
dependencies = ["cosmogain"]

[tool.setuptools]
packages = ["$package"]

[tool.setuptools.package-data]
$package = ["*.txt", "*.bibtex"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
_PROBE = '''\
import pathlib

import numpy as np

import cosmogain.probes


class $Class(cosmogain.probes.GaussianProbe):
    """H(z) with a calibration error that all redshifts share. Replace this with your own model."""

    # Each class attribute is an option in YAML, and `params` holds the nuisance parameters.
    file: str | None = None
    params = {
        "${package}_scale": {"prior": {"dist": "norm", "loc": 1, "scale": 0.02}, "proposal": 0.01},
    }

    def measurements(self):
        path = self.data_file(self.file or pathlib.Path(__file__).with_name("measurements.txt"))
        self.z, values, errors = np.loadtxt(path, unpack=True, ndmin=2)
        # For correlated errors: GaussianData(values, covariance).
        return cosmogain.probes.GaussianData(values, errors=errors, source=path)

    def get_requirements(self):
        return {"Hubble": {"z": self.z}}

    def predict(self, **params):
        return params["${package}_scale"] * self.provider.get_Hubble(self.z)
'''
_MEASUREMENTS = """\
# Invented numbers. Replace them with yours.
# z  H(z) in km/s/Mpc  error
0.2   76.0  2.0
0.5   88.0  2.5
1.0  122.0  4.0
1.5  158.0  6.0
"""
_TEST = """\
import numpy as np
import pytest
from cobaya import get_model


def log_like(H0, **options):
    return get_model(
        {
            "theory": {"cosmogain.theory.Fast": None},
            "likelihood": {"$package.$Class": options},
            "params": {"H0": H0, "ombh2": 0.0224, "omch2": 0.12},
        }
    ).loglike({"${package}_scale": 1.0}, return_derived=False)


def test_the_prediction_is_the_friedmann_equation(tmp_path):
    z, matter, radiation = np.array([0.3, 1.0]), 0.14304 / 0.7**2, 3.6e-5 / 0.7**2
    hubble = 70 * np.sqrt(1 + matter * ((1 + z) ** 3 - 1) + radiation * ((1 + z) ** 4 - 1))
    np.savetxt(tmp_path / "data.txt", np.column_stack([z, hubble + 2, [2, 2]]))
    assert log_like(70, file=str(tmp_path / "data.txt")) == pytest.approx(-1, abs=0.002)


def test_mock_data_prefer_their_input():
    mock = {"H0": 70, "ombh2": 0.0224, "omch2": 0.12}
    assert log_like(70, mock=mock) == pytest.approx(0, abs=1e-9)
    assert log_like(75, mock=mock) < -1
"""
_STUDY = """\
priors: [planck2018]
probes:
  "$Class": {class: $package.$Class}
"""
_STEPS = """\
pip install -e .
pytest
cosmogain probe check $package.$Class
cosmogain study study.yaml
"""
_FILES = {
    "pyproject.toml": _PYPROJECT,
    "README.md": f"# $Class\n\nA probe for cosmogain and cobaya.\n\n```sh\n{_STEPS}```\n",
    "study.yaml": _STUDY,
    "$package/__init__.py": 'from $package.probe import $Class\n\n__all__ = ["$Class"]\n',
    "$package/probe.py": _PROBE,
    "$package/measurements.txt": _MEASUREMENTS,
    "tests/test_probe.py": _TEST,
}


def write_package(name: str, parent: Path) -> str:
    """Write the package of a new probe into `parent`, and return what to do next."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_ ][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise InputError(
            f"{name!r} cannot name a package. Use up to 60 letters, digits, - and _, starting with a letter. "
            "To choose where it goes, use --in."
        )
    words = re.split(r"[-_ ]|(?<=[a-z])(?=[A-Z])", name)
    package, folder = "_".join(words).lower(), parent / "-".join(words).lower()
    names = {
        "package": package,
        "project": folder.name,
        "Class": "".join(w[0].upper() + w[1:] for w in words),
    }
    if folder.exists():
        raise InputError(f"{folder} already exists, and is left as it is. Choose another name, or use --in.")
    taken = package in ("tests", "test_probe", "conftest", "build") or find_spec(package)
    if taken or keyword.iskeyword(package) or keyword.iskeyword(names["Class"]):
        raise InputError(f"Python already has a use for the name {package!r}. Choose another.")
    folder.mkdir(parents=True)
    for file, text in _FILES.items():
        path = folder / Template(file).substitute(names)
        path.parent.mkdir(exist_ok=True)
        path.write_text(Template(text).substitute(names), encoding="utf-8")
    steps = [f"cd {shlex.quote(str(folder))}", *Template(_STEPS).substitute(names).splitlines()]
    return "\n  ".join([f"Wrote {folder}. The probe is in {package}/probe.py. To try it:", *steps])
