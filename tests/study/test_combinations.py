"""Combinations of data sets where a prior can stand."""

import math

import pytest
from linear_problem import BOX, agrees, least_chi2, linear, posterior

from cosmogain.chains import load
from cosmogain.common.errors import InputError
from cosmogain.stats import gaussian_gain
from cosmogain.study import run_study
from cosmogain.study.schema import parse_study

PROBES = {
    "a": linear(1, 0.6, ("u", 0.8), x=1),
    "b": linear(0, 1, x=1, y=1),
    "c": linear(3, 0.3, ("v", 0.4), y=1, x=2),
    "d": linear(-1, 0.5, y=1),
}


def exact(old, new, scheme="add"):
    sides = (posterior([PROBES[name] for name in names]) for names in (old, new))
    return gaussian_gain(*(part for side in sides for part in side), scheme=scheme)


def test_updates_extensions_replacements_and_pairs_equal_their_closed_forms(tmp_path):
    study = {"box": BOX, "probes": PROBES, "priors": [["a", "b"]], "effective_samples": 1500}
    study |= {"extensions": [[["a", "b"], [*"abcd"]]], "replacements": [[["a", "b"], ["c", "d"]]]}
    results = run_study(study | {"pairs": [[["a", "b"], ["c", "d"]]]}, tmp_path)
    rows = {row["probe"]: row for row in results["updates"]}
    assert [*rows] == ["c", "d", "c + d", "a + b + c + d"] and not results["not_paired"]
    for probe, whole in {"c": "abc", "d": "abd", "a + b + c + d": "abcd"}.items():
        assert (rows[probe]["prior"], rows[probe]["estimator"]) == ("a + b", "likelihood")
        assert rows[probe]["params"] == ["x", "y"]
        agrees(rows[probe], "bits", exact("ab", whole).bits, 0.06)
        agrees(rows[probe], "surprise_bits", exact("ab", whole).surprise_bits, 0.06)
        agrees(rows[probe]["mocks"], "expected_bits", exact("ab", whole).expected_bits, 0.08)
        # d is at its prediction, where the least error in D moves p.
        agrees(rows[probe]["mocks"], "p_value", exact("ab", whole).p_value, 0.15 if probe == "d" else 0.06)
    assert "replacement" in rows["c + d"]["mocks"]["reason"]
    agrees(rows["c + d"], "bits", exact("ab", "cd", "replace").bits, 0.2)
    assert load(tmp_path / rows["c"]["prior_chain"]).likelihoods == ("a", "b")
    (pair,) = results["pairs"]
    agrees(pair, "ln_suspiciousness", (2 - least_chi2(PROBES.values())) / 2, 0.1)


def test_a_stored_prior_with_a_probe_in_a_part(tmp_path):
    probes = {name: linear(value, 2, H0=1) for name, value in (("near", 72), ("far", 75))}
    parts = {"On top": {"priors": {"both": ["wmap9", "near"]}, "probes": ["far"]}}
    (row,) = run_study({"probes": probes, "parts": parts, "effective_samples": 1000}, tmp_path)["updates"]
    variance = 1 / (2.21**-2 + 2**-2)
    kept, pull = 4 / (4 + variance), (75 - variance * (70 / 2.21**2 + 72 / 4)) / math.sqrt(4 + variance)
    bits = ((1 - kept) * (pull**2 - 1) - math.log(kept)) / 2 / math.log(2)
    ln_z = (math.log(kept) - pull**2) / 2
    assert (row["prior"], row["probe"]) == ("both", "far")
    agrees(row, "bits", bits, 0.05)
    agrees(row, "ln_z", ln_z, 0.05)
    agrees(row["mocks"], "p_value", math.erfc(pull / 2**0.5), 0.02)


def test_members_that_overlap_are_refused(tmp_path):
    study = {"box": BOX, "probes": PROBES, "priors": [["a", "b"]], "overlaps": [["a", "b"]]}
    with pytest.raises(InputError, match="a and b cannot be combined"):
        run_study(study, tmp_path)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ([["a", "e"]], "Unknown name in `priors` 'e'"),
        ([["a", "a"]], "'a' twice"),
        ([[]], "a list of names"),
        ([["a", ["b"]]], "a list of names"),
        ([["wmap9", "planck2018"]], "only one can be a stored prior"),
        ({"c": ["a", "b"]}, "both a combination and a probe"),
        (["a", "b"], r"\[\[A, B\]\]"),
    ],
)
def test_a_bad_combination_is_named(priors, message):
    with pytest.raises(InputError, match=message):
        parse_study({"probes": PROBES, "priors": priors})


def test_another_prior_leaves_a_nuisance_parameter_out_of_the_gain(tmp_path):
    probes = {"near": linear(72, 2, H0=1), "far": linear(75, 1, ("offset", 9), H0=1)}
    model = {"lcdm": {"offset": {"prior": {"dist": "norm", "loc": 0, "scale": 3**0.5}}}}
    study = {"models": [model], "probes": probes, "priors": ["wmap9", ["wmap9", "near"]]}
    rows = run_study(study | {"effective_samples": 1000}, tmp_path)["updates"]
    variances = {"wmap9": 2.21**2, "wmap9 + near": 1 / (2.21**-2 + 2**-2)}
    for row in (row for row in rows if row["probe"] == "far"):
        assert "offset" not in row["params"]
        agrees(row["mocks"], "expected_bits", math.log2(1 + variances.pop(row["prior"]) / 4) / 2, 0.03)
    assert not variances
