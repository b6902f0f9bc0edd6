import gzip
import subprocess
import sys

import pytest

from cosmogain.common.errors import InputError
from cosmogain.common.ini import parse_cosmosis_ini, read_cosmomc_ini


def test_cosmomc_settings_as_people_save_them(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "here")
    path = tmp_path / "run.ini.gz"
    path.write_bytes(gzip.compress(b"# caf\xe9\r\nDEFAULT(base.ini)\r\nT = 2 # hot\r\nfile=$(DATA)\r\n"))
    assert read_cosmomc_ini(path) == ({"T": "2", "file": "$(DATA)"}, [tmp_path / "base.ini"])
    assert read_cosmomc_ini(path, environment=True)[0]["file"] == "here"


def test_a_fault_is_named_and_nothing_is_printed(tmp_path, capsys):
    (tmp_path / "run.ini").write_text("a = 1\na = 2\n")
    with pytest.raises(InputError, match=r"run\.ini: duplicate key: a"):
        read_cosmomc_ini(tmp_path / "run.ini")
    with pytest.raises(InputError, match="values, line 2: expected"):
        parse_cosmosis_ini(["[section]", "prose"], "values")
    assert capsys.readouterr().out == ""


def test_the_rest_of_getdist_is_not_imported(tmp_path):
    (tmp_path / "run.ini").write_text("a = 1\n")
    code = "import sys, pathlib, cosmogain.common.ini as ini; ini.read_cosmomc_ini(pathlib.Path('run.ini'));"
    subprocess.run(
        [sys.executable, "-c", code + "assert 'getdist' not in sys.modules"], cwd=tmp_path, check=True
    )
