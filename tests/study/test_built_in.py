"""Reduced versions of the built-in studies: fewer rows and samples, and otherwise as shipped."""

import json

import pytest
from cosmologies import run

from cosmogain.study import run_study
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.rows import plan_rows
from cosmogain.study.schema import read_study


def reduced(name, **changes):
    return {**read_study(name).as_written, "effective_samples": 500, **changes}


@pytest.mark.parametrize(
    ("name", "updates", "pairs"), [("grandis2016", 39, 0), ("raveri2016", 6, 20), ("today", 9, 10)]
)
def test_the_rows_that_each_has(real_data, name, updates, pairs):
    tables = [plan.row.table for plan in plan_rows(read_study(name), Evaluators())]
    assert (tables.count("updates"), tables.count("pairs")) == (updates, pairs)


def test_grandis2016(real_data, tmp_path):
    parts = {
        "C.3": {"models": ["wcdm"], "priors": ["wmap9"], "probes": ["SNe", "relative BAO"]},
        "C.4": {"priors": ["planck2015"], "probes": ["WL", "CMB lensing"]},
    }
    (tmp_path / "s.yaml").write_text(json.dumps(reduced("grandis2016", parts=parts, effective_samples=6000)))
    result = run("cosmogain", "study", "s.yaml", "--json", cwd=tmp_path, ranks=2)
    assert result.returncode == 0, result.stderr
    rows = {row["probe"]: row for row in json.loads(result.stdout)["updates"]}
    assert all(row["shapelet_bits"] > 0 and row["mocks"]["p_value"] > 0 for row in rows.values())
    assert rows["SNe"]["mocks"]["approximation"] and not rows["SNe"]["gaussian_reliable"]
    # The paper's Table C.4, to the differences that docs/validation/papers.md gives.
    for probe, published in (("WL", [4.83, 0.45, 4.38, 0.50]), ("CMB lensing", [1.55, 0.79, 0.76, 0.67])):
        ours = [rows[probe][f"{key}_bits"] for key in ("gaussian", "expected", "surprise", "sigma")]
        assert ours == pytest.approx(published, abs=0.1)
    assert "CMB lensing" in (tmp_path / "results/s/report.html").read_text()


def test_raveri2016(real_data, tmp_path):
    results = run_study(
        reduced("raveri2016", pairs=[["CMB", "RSD"], ["BAO", "RSD"], ["RSD", "JLA binned"]])
        | {
            "probes": {
                name: probe for name, probe in reduced("raveri2016")["probes"].items() if name[0] in "BRJ"
            }
        },
        tmp_path,
    )
    rows = {(row["a"], row["b"]): row for row in results["pairs"]}
    assert [(row["a"], row["b"]) for row in results["not_paired"]] == [("BAO", "RSD")]
    assert rows["CMB", "RSD"]["ln_c"] > rows["RSD", "JLA binned"]["ln_c"] > 0
    assert all(row["p_value"] > 0.05 for row in rows.values())
    assert "Binned JLA" in " ".join(rows["RSD", "JLA binned"]["notes"])


def test_today_gives_the_des_collaborations_concordance(real_data, tmp_path):
    part = reduced("today")["parts"]["DESI and supernovae"]
    part = part | {"probes": ["DESI DR2", "DES-Dovekie"]}
    flat, evolving = run_study(reduced("today", parts={"DES": part}), tmp_path)["pairs"]
    assert flat["ln_c"] == pytest.approx(0.385, abs=0.1)
    assert evolving["model"] == "w0wa" and evolving["ln_c_err"] < 0.15
