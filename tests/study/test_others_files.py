"""Nothing that a run reads, or did not write, is removed or replaced."""

import json
from pathlib import Path

import numpy as np
import pytest
from cobaya import run
from cobaya.bib import get_bib_component
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from typer.testing import CliRunner

from cosmogain.cli.main import app
from cosmogain.common.errors import InputError
from cosmogain.study import run_study

BOX = {"x": {"prior": {"min": -5, "max": 5}}}
FIRST = {"box": BOX, "probes": {"bell": "lambda x: -x**2 / 8"}, "effective_samples": 500}
OTHER = FIRST | {"probes": {"other": "lambda x: -x**2 / 4"}}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def contents(pattern):
    return {path: path.read_bytes() for path in Path().glob(pattern)}


@pytest.mark.parametrize("after_a_study", [False, True])
@pytest.mark.parametrize(
    "name",
    ["results.json", "report.html", "report/evidences.tex", "chains/lcdm-box.txt", "chains/lcdm-box.ranges"],
)
def test_a_users_file_in_the_way_stops_the_study(name, after_a_study):
    if after_a_study:
        run_study(FIRST, "out")
    write(f"out/{name}", text := json.dumps({"updates": "mine"}))
    with pytest.raises(InputError, match=f"{name} is not as a study wrote it"):
        run_study(FIRST, "out", overwrite=True)
    assert Path("out", name).read_text() == text


def test_a_users_files_beside_the_results_stay():
    names = ["notes.txt", "chains/lcdm-box+bell.covmat", "report/mine.pdf", "pieces/mine.npz"]
    for name in names:
        write(f"out/{name}")
    run_study(FIRST, "out")
    write("out/chains/lcdm-box+bell.paramnames")
    run_study(OTHER, "out", overwrite=True)
    assert all(
        Path("out", name).read_text() == "mine" for name in [*names, "chains/lcdm-box+bell.paramnames"]
    )
    assert not Path("out/chains/lcdm-box+bell.txt").exists()


@pytest.mark.parametrize("source", ["out/chains/lcdm-box+bell", "out/chains/lcdm-box+bell.txt"])
def test_a_studys_own_prior_stays(source, monkeypatch):
    monkeypatch.setattr("cosmogain.study.run.figure_jobs", lambda *_: [])
    monkeypatch.setattr("cosmogain.study.run.write_page", lambda *_: None)
    run_study(FIRST, "out")
    prior = contents("out/chains/lcdm-box+bell.*")
    second = {"priors": {"step": source}, "probes": OTHER["probes"], "effective_samples": 500}
    assert run_study(second, "out", overwrite=True)["updates"][0]["bits"] > 0
    run_study(OTHER, "out", overwrite=True)
    assert contents("out/chains/lcdm-box+bell.*") == prior


def test_a_file_that_a_likelihood_reads_is_not_replaced():
    run_study(FIRST, "out")
    before = contents("out/chains/*")
    reader = {"bell": "lambda x: -x**2 * len(open('out/chains/lcdm-box' + '.ranges').read())"}
    with pytest.raises(InputError, match=r"reads .*lcdm-box.*would replace it"):
        run_study(FIRST | {"probes": reader}, "out", overwrite=True)
    assert contents("out/chains/*") == before


def test_an_interrupted_study_leaves_the_earlier_one_whole():
    def interrupt(x):
        raise KeyboardInterrupt

    first = run_study(FIRST, "out")
    with pytest.raises(KeyboardInterrupt):
        run_study(FIRST | {"probes": {"slow": interrupt}}, "out", overwrite=True)
    assert json.loads(Path("out/results.json").read_text()) == first == run_study(FIRST, "out")


def test_a_later_format_is_left_alone():
    write("out/.study.json", json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="has format 2"):
        run_study(FIRST, "out", overwrite=True)


def test_a_plot_replaces_a_file_only_when_asked():
    for name, width in (("a.csv", 2), ("b.csv", 1)):
        np.savetxt(name, np.random.default_rng(width).normal(70, width, 500), header="H0", comments="")
    write("plot.svg")
    arguments = ["gain", "a.csv", "b.csv", "--estimator", "gaussian", "--plot", "plot.svg"]
    assert "--overwrite" in str(CliRunner().invoke(app, arguments).exception)
    assert Path("plot.svg").read_text() == "mine"
    assert CliRunner().invoke(app, [*arguments, "--overwrite"]).exit_code == 0
    assert "<svg" in Path("plot.svg").read_text()


class Reader(Likelihood):
    source: str = ""


@pytest.mark.parametrize(
    ("name", "text", "source", "message"),
    [
        ("toy.2018.txt", "0.1 70 2", "", "not a sampler's file"),
        ("toy.1.txt", "# weight minuslogpost x\n1 0 0", "run/toy", "The model reads"),
        ("toy.1.txt", "# weight minuslogpost x\n1 0 0", "run/toy.1.txt", "The model reads"),
    ],
)
def test_forcing_nested_removes_no_data(name, text, source, message):
    write(f"run/{name}", text)
    info = {"params": BOX, "likelihood": {"reader": {"external": Reader, "source": source}}}
    with pytest.raises(LoggedError, match=message):
        run(info | {"sampler": {"cosmogain.samplers.Nested": {}}, "output": "run/toy"}, force=True)
    assert Path("run", name).read_text() == text


def test_nested_cites_nautilus():
    assert "10.1093/mnras/stad2441" in get_bib_component("cosmogain.samplers.Nested", "sampler")
