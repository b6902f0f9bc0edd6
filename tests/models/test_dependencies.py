from tempfile import TemporaryDirectory

import pytest
from cobaya import Likelihood, get_model

from cosmogain.models.dependencies import Dependencies


class Unpacking(Likelihood):
    def initialize(self):
        with TemporaryDirectory():
            pass

    def get_requirements(self):
        return {"x": None}

    def logp(self, **params):
        return 0.0


def unchanged(info):
    first, second = (Dependencies(get_model(info | {"debug": 40})) for _ in range(2))
    return second.change_since(first.at_start) is None and second.at_start == first.at_start


def test_a_temporary_folder_is_no_dependency():
    assert unchanged({"likelihood": {"mine": Unpacking}, "params": {"x": {"prior": [0, 1]}}})


@pytest.mark.parametrize("probe", ["DESY3", "KiDSLegacy"])
def test_work_on_a_fits_file_is_kept(real_data, probe):
    params = {"H0": 67.0, "ombh2": 0.022, "omch2": 0.12, "As": 2.1e-9, "ns": 0.96}
    theory = {"cosmogain.theory.Fast": None}
    assert unchanged({"likelihood": {f"cosmogain.probes.{probe}": None}, "theory": theory, "params": params})
