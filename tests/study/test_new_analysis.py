"""A new kind of analysis needs a row, a plan, a table, a figure and one entry of `ANALYSES`."""

import csv
import json
from dataclasses import dataclass, replace

import pytest

from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured
from cosmogain.report.figures.charts import WIDTH, Chart, array
from cosmogain.report.figures.plot import Entry, Kind
from cosmogain.report.tables.sheet import FAILED, Column, Sheet
from cosmogain.report.terminal.study import describe
from cosmogain.study.analyses import ANALYSES
from cosmogain.study.analyses.base import Analysis, Row
from cosmogain.study.analyses.display import MODEL
from cosmogain.study.run import run_with_report

CALLS = []


@dataclass(frozen=True, kw_only=True)
class Mean(Row):
    table, headline, identity = "means", "x", ("data",)
    data: tuple[str, ...]
    x: Measured | None = None

    def numbers(self):
        return {"x": self.x.value}


def mean(box, posterior, study) -> Measured:
    CALLS.append(posterior)
    return Measured(float(posterior.samples(["x"]).mean[0]), 0.0)


def plan(planner):
    for data in (("a", "b"), ("a", "broken")):
        row, make = Mean(model=planner.model.name, data=data), planner.in_box([], data)
        yield planner.plan(row, make, [mean], lambda row, computed: replace(row, x=computed[mean]))


def sheet(results):
    data = Column("data", (), lambda row: " + ".join(row.data), numeric=False)
    x = Column("x", ("x",), lambda row: f"{row.x.value:.1f}" if row.x else FAILED, lambda row: [row.failure])
    return Sheet("means", "The mean of x", "Of all the data.", (MODEL, data, x), results.of(Mean))


def draw(plot):
    chart, values = Chart(plot, head=0), array(row.x and row.x.value for row in plot.items)
    chart.panel(chart.left, WIDTH, "x", values).bars(values)
    return chart


def plots(results):
    entries = [Entry(row, row.data[1], failure=row.failure) for row in results.of(Mean)]
    return Kind("means", "A bar for each mean.", draw).pages("", ["x"], "Means", entries)


@pytest.fixture
def added():
    ANALYSES.append(Analysis(row=Mean, plan=plan, sheet=sheet, plots=plots))
    yield
    ANALYSES.pop()


def test_it_reaches_the_results_the_terminal_the_csv_and_the_page(added, tmp_path):
    probes = {"a": "lambda x: -(x - 1) ** 2", "b": "lambda x: -(x - 2) ** 2", "broken": "lambda x: 1 / 0"}
    study = {"box": {"x": {"prior": [-5, 5]}}, "probes": probes, "pairs": [], "effective_samples": 500}
    results, report = run_with_report(study, tmp_path, overwrite=False, progress=False)
    path = tmp_path / "results.json"
    good, failed = json.loads(path.read_text())["means"]
    assert good["data"] == ["a", "b"] and good["x"] == pytest.approx(1.5, abs=0.05)
    assert (tmp_path / f"{good['chain']}.txt").is_file()
    assert failed["x"] is None and "ZeroDivisionError" in failed["error"] and report.failed == 1
    assert "a + b 1.5" in " ".join(describe(report, tmp_path).split())
    assert (
        float(next(csv.DictReader((tmp_path / "report/means.csv").read_text().splitlines()))["x"])
        == good["x"]
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("The mean of x", ">1.5</td>", "report/means-x.pdf", "each mean."))

    # Its steps are kept, and its numbers protected.
    assert run_with_report(study, tmp_path, overwrite=False, progress=False)[0] == results and len(CALLS) == 1
    path.write_text(json.dumps(results | {"means": [good | {"x": 0.0}]}))
    with pytest.raises(InputError, match="other numbers"):
        run_with_report(study, tmp_path, overwrite=False, progress=False)
