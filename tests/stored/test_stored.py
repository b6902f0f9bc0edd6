"""What released versions wrote must still open.

0.2.0.tar.xz holds two input files, and what 0.2.0 wrote for `cosmogain study study.yaml --out study` and
`cobaya-run nested.yaml`. Both are of ln L = −x²/8 for −5 < x < 5.
"""

import json
import math
import tarfile
from pathlib import Path

import pytest
from cobaya import run
from cobaya.log import LoggedError

from cosmogain.chains import load
from cosmogain.common.errors import InputError
from cosmogain.study import run_study

LN_Z = math.log(math.sqrt(8 * math.pi) * math.erf(5 / math.sqrt(8)) / 10)
OTHER = {"box": {"x": {"prior": [-5, 5]}}, "probes": {"other": "lambda x: -x**2"}, "effective_samples": 500}


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("0.2.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_its_chains_are_read():
    for root in ("study/chains/lcdm-box+bell", "nested/toy"):
        assert load(root).samples(["x"]).cov[0, 0] ** 0.5 == pytest.approx(1.91, abs=0.25)


@pytest.mark.parametrize("killed", [False, True])
def test_its_study_is_run_again(killed):
    (before,) = json.loads(stored := Path("study/results.json").read_text())["evidences"]
    if not killed:
        # Today's sampler takes other draws, so the last digits differ, and they are not replaced unasked.
        with pytest.raises(InputError, match="overwrite"):
            run_study("study.yaml", "study")
        assert Path("study/results.json").read_text() == stored
    for path in [Path("study/results.json"), Path("study/report.html"), *Path("study/report").iterdir()]:
        if killed:
            path.unlink()
    for overwrite in (not killed, False):
        (row,) = run_study("study.yaml", "study", overwrite=overwrite)["evidences"]
        error = math.hypot(row["ln_z_err"], before["ln_z_err"])
        assert row["ln_z"] == pytest.approx(before["ln_z"], abs=3 * error)
        assert row["ln_z"] == pytest.approx(LN_Z, abs=0.005)


def test_its_study_gives_way_only_when_asked():
    mine = Path("study/chains/mine.txt")
    mine.write_text("kept")
    with pytest.raises(InputError, match="different study"):
        run_study(OTHER, "study")
    run_study(OTHER, "study", overwrite=True)
    assert not list(Path("study/chains").glob("*bell*")) and mine.read_text() == "kept"


def test_its_checkpoint_is_continued():
    before = load("nested/toy").ln_z
    assert run("nested.yaml", resume=True)[1].products()["logZ"] == pytest.approx(before, abs=1e-9)
    more = {"sampler": {"cosmogain.samplers.Nested": {"n_eff": 2000}}}
    products = run("nested.yaml", resume=True, override=more)[1].products()
    assert products["n_eff"] >= 2000 and abs(products["logZ"] - LN_Z) < 4 * products["logZstd"]


def test_its_checkpoint_is_refused_for_another_likelihood(monkeypatch):
    monkeypatch.setenv("TOY_TILT", "0.1")
    with pytest.raises(LoggedError, match="The model has changed"):
        run("nested.yaml", resume=True)
