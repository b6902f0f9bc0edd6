"""The error that a built-in prior's approximation and bounds give to a row."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from cosmogain.posteriors.variants import Variant
from cosmogain.study import run_study


@pytest.mark.parametrize(
    ("change", "density"),
    [
        ({"moments": [0.5, 0.7]}, norm(0.5, 0.7).logpdf),
        ({"slope": 0.3}, norm(0.3).logpdf),
        ({"bounds": [0, 9]}, lambda x: np.where(x > 0, math.log(2) + norm.logpdf(x), -np.inf)),
    ],
)
def test_a_variant_of_a_gaussian(change, density):
    draws, at = norm.ppf((np.arange(4000) + 0.5) / 4000), np.array([-1.0, 0.2, 2.0])
    found = Variant("", "x", **change).log_weight(at, draws, np.full(4000, 1 / 4000))
    assert found == pytest.approx(density(at) - norm.logpdf(at), abs=0.002)


def test_wmap9_with_curvature_is_not_quoted_to_a_hundredth(tmp_path, monkeypatch):
    monkeypatch.setattr("cosmogain.report.figures.plot.Kind.pages", lambda *_, **__: [])
    study = {
        "models": ["lcdm", "olcdm"],
        "priors": {"wmap9": None, "planck2015": None},
        "probes": {"H0": {"class": "cosmogain.probes.H0"}},
        "replacements": [["wmap9", "planck2015"]],
        "effective_samples": 500,
    }
    rows = {(r["model"], r["prior"], r["probe"]): r for r in run_study(study, tmp_path)["updates"]}
    assert rows["lcdm", "wmap9", "H0"]["bits_sys_err"] == 0
    assert 0 < rows["olcdm", "planck2015", "H0"]["bits_sys_err"] < 0.2
    for probe in ("H0", "planck2015"):
        row = rows["olcdm", "wmap9", probe]
        assert row["bits_err"] >= row["bits_sys_err"] > 0.3
        assert "H0 > 40" in " ".join(row["notes"])
    assert rows["olcdm", "wmap9", "H0"]["ln_z_err"] > 0.2


def test_the_bits_that_it_adds_to_the_rest_have_its_error(tmp_path, monkeypatch):
    monkeypatch.setattr("cosmogain.report.figures.plot.Kind.pages", lambda *_, **__: [])
    study = {
        "models": "olcdm",
        "probes": {"H0": {"class": "cosmogain.probes.H0", "mean": 60, "sigma": 8}},
        "consistency": ["planck2015", "H0"],
        "effective_samples": 500,
    }
    row = next(r for r in run_study(study, tmp_path)["consistency"] if r["left_out"] == "planck2015")
    assert row["bits_err"] > row["bits_sys_err"] > 0
