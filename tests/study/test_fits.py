"""`fits` on a linear Gaussian problem, where every number has a closed form."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import cosmogain
from cosmogain.cli.main import app
from cosmogain.common.errors import InputError
from cosmogain.study import run
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.plan.targets import Targets
from cosmogain.study.schema import parse_study

sys.path.insert(0, str(Path(__file__).parent))
from curve import DESIGN, ERROR, Y, bump

A, D = DESIGN / ERROR, Y / ERROR
CONSTANT = -80


def flat(low, high):
    return {"prior": {"min": low, "max": high}}


STUDY = {
    "box": {"a": flat(-3, 3), "b": 0, "c": 0, "height": 0, "place": 0},
    "models": {
        "constant": {},
        "parabola": {"b": flat(-2, 2), "c": flat(-2, 3)},
        "rising": {"b": flat(0, 2)},
        "shrunk": {"c": {"prior": {"dist": "norm", "loc": 0, "scale": 0.2}}},
        "renamed": {"q": {**flat(1, 5), "drop": True}, "c": "lambda q: q - 3"},
        "outside": {"c": flat(0.5, 3)},
        "bump": {"height": flat(-2, 2), "place": flat(-1, 1)},
    },
    "probes": {"even": {"class": "curve.Curve"}, "odd": {"class": "curve.Curve", "first": 1}},
    "pairs": [],
    "fits": [["even", "odd"]],
    "effective_samples": 1000,
}


def least_squares(*columns):
    """The best fit, its covariance and χ², and ln ∫ L over all values."""
    design = A[:, columns]
    cov = np.linalg.inv(design.T @ design)
    best = cov @ design.T @ D
    chi2 = np.sum((design @ best - D) ** 2)
    return best, cov, chi2, CONSTANT - chi2 / 2 + np.linalg.slogdet(2 * np.pi * cov)[1] / 2


def studied(study, out, keep=lambda name: False):
    """The rows by model, with only the figures whose names it should `keep`."""
    jobs = run.figure_jobs

    def chosen(report, path):
        report.plots[:] = [plot for plot in report.plots if keep(plot.name)]
        return jobs(report, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "figure_jobs", chosen)
        return {row["model"]: row for row in cosmogain.run_study(study, out)["fits"]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("fits") / "out"


@pytest.fixture(scope="module")
def rows(out):
    return studied(STUDY, out, lambda name: name.endswith("parabola"))


def test_parameters_and_best_fit(rows):
    row, (best, cov, _, _) = rows["parabola"], least_squares(0, 1, 2)
    assert row["data"] == ["even", "odd"]
    for name, mean, sd in zip("abc", best, np.sqrt(np.diag(cov)), strict=True):
        found = [row["posterior"][name][key] for key in ("lower_95", "lower", "median", "upper", "upper_95")]
        assert found == pytest.approx(mean + sd * np.array([-1.96, -1, 0, 1, 1.96]), abs=0.2 * sd)
        assert row["best_fit"][name] == pytest.approx(mean, abs=0.01 * sd)
    limit = rows["outside"]["posterior"]["c"]
    assert (limit["limit"], limit["lower_95"]) == ("upper", 0.5)


def test_chi2_holds_no_constant_and_has_its_degrees_of_freedom(rows):
    row, (best, cov, chi2, _) = rows["parabola"], least_squares(0, 1, 2)
    squares, leverage = (A @ best - D) ** 2, np.diag(A @ cov @ A.T)
    assert row["chi2"] == pytest.approx({"even": squares[::2].sum(), "odd": squares[1::2].sum()}, abs=0.01)
    assert row["goodness_by_probe"]["odd"]["dof"] == pytest.approx(6 - leverage[1::2].sum(), abs=0.02)
    assert row["goodness_of_fit"]["dof"] == pytest.approx(9, abs=0.03)
    assert row["goodness_of_fit"]["p_value"] == pytest.approx(stats.chi2.sf(chi2, 9), rel=0.02)


def test_ln_b_equals_its_closed_form_and_savage_dickey(rows):
    row, (best, cov, _, ln_z) = rows["parabola"], least_squares(0, 1, 2)
    assert row["ln_z"] == pytest.approx(ln_z - np.log(6 * 4 * 5), abs=4 * row["ln_z_err"])
    savage_dickey = -np.log(4 * 5) - stats.multivariate_normal(best[1:], cov[1:, 1:]).logpdf([0, 0])
    assert savage_dickey == pytest.approx(ln_z - np.log(20) - least_squares(0)[3])
    assert row["ln_b"] == pytest.approx(savage_dickey, abs=4 * row["ln_b_err"]) and row["ln_b_err"] < 0.1
    assert row["priors"] == {"a": "flat from -3 to 3", "b": "flat from -2 to 2", "c": "flat from -2 to 3"}
    assert rows["constant"]["ln_b"] is None and rows["constant"]["against"] is None


def test_savage_dickey_on_a_bound(rows):
    best, cov, _, _ = least_squares(0, 1)
    sd = np.sqrt(cov[1, 1])
    at_null = stats.truncnorm(-best[1] / sd, (2 - best[1]) / sd, best[1], sd).pdf(0)
    assert rows["rising"]["ln_b"] == pytest.approx(np.log(0.5 / at_null), abs=4 * rows["rising"]["ln_b_err"])


@pytest.mark.parametrize(
    ("model", "columns", "share", "null"),
    [
        ("parabola", (0, 1, 2), 1, {"b": 0, "c": 0}),
        ("rising", (0, 1), 0.5, {"b": 0}),
        ("shrunk", (0, 2), 1, {"c": 0}),
        ("renamed", (0, 2), 1, {"q": 3}),
    ],
)
def test_delta_chi2_and_its_sigma(rows, model, columns, share, null):
    row, gain = rows[model], least_squares(0)[2] - least_squares(*columns)[2]
    assert row["delta_chi2"] == pytest.approx(-gain, abs=0.01) and row["null"] == null
    expected = stats.norm.isf(share * stats.chi2.sf(gain, len(null)) / 2)
    assert row["n_sigma"] == pytest.approx(expected, abs=0.01)


def test_a_null_outside_the_prior_has_ln_b_and_no_sigma(rows):
    row = rows["outside"]
    assert row["n_sigma"] is None and "leaves out 0" in row["reasons"]["n_sigma"]
    assert row["ln_b"] is not None and row["delta_chi2"] is not None


def test_an_undefined_parameter_is_found_and_paid_for(rows):
    bumps = np.array([bump(place) - bump(place).mean() for place in np.linspace(-1, 1, 201)])
    units = bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
    gain, row = ((units @ D) ** 2).max(), rows["bump"]
    # Davies' bound, which is all but exact this far out, follows from the length of the signals' curve.
    length = np.linalg.norm(np.diff(units, axis=0), axis=1).sum()
    davies = stats.chi2.sf(gain, 1) + length / np.pi * np.exp(-gain / 2)
    assert row["delta_chi2"] == pytest.approx(-gain, abs=0.02) and "place" in row["n_sigma_method"]
    assert row["p_value"] == pytest.approx(davies, rel=0.1)


def test_so_is_one_that_both_models_sample(rows, tmp_path):
    """As when the place is a likelihood's own parameter, and the first model sets the height to 0."""
    models = {"constant": {}, "bump": {"height": flat(-2, 2)}}
    study = STUDY | {"box": STUDY["box"] | {"place": flat(-1, 1)}, "models": models, "effective_samples": 500}
    row = studied(study, tmp_path)["bump"]
    assert row["p_value"] == pytest.approx(rows["bump"]["p_value"], rel=0.05)


def test_the_report_has_the_tables_and_figures(rows, out):
    names = {path.name for path in (out / "report").iterdir()}
    assert {
        "models.csv",
        "parameters.tex",
        "goodness.csv",
        "fits-parabola.png",
        "triangle-parabola.pdf",
    } <= names
    assert "flat from -2 to 3" in (out / "report/priors.csv").read_text()


@pytest.mark.parametrize("model", ["parabola", "rising", "shrunk"])
def test_bayes_gives_the_numbers_of_the_study(rows, out, tmp_path, model):
    keys, roots = (
        ("ln_b", "ln_b_err", "delta_chi2", "n_sigma"),
        [rows[m]["chain"] for m in ("constant", model)],
    )
    printed = json.loads(
        CliRunner().invoke(app, ["bayes", *(str(out / root) for root in roots), "--json"]).stdout
    )
    assert [printed[key] for key in keys] == [rows[model][key] for key in keys]
    # Away from the study, the best fits come from the samples.
    shutil.copytree(out / "chains", tmp_path / "chains")
    moved = cosmogain.bayes_factor(*(tmp_path / root for root in roots))
    assert [getattr(moved, key) for key in keys] == pytest.approx(
        [rows[model][key] for key in keys], abs=0.02
    )


def test_a_stored_prior_that_both_models_share_cancels(tmp_path):
    mean, sd = 0.6, 0.05
    np.savetxt(tmp_path / "old.txt", stats.norm.ppf((np.arange(4000) + 0.5) / 4000, mean, sd), header="a")
    fixed = {"b": 0, "c": 0, "height": 0, "place": 0}
    study = {
        "models": {"constant": fixed, "bent": fixed | {"c": flat(-2, 3)}},
        "priors": {"old": str(tmp_path / "old.txt")},
        "probes": STUDY["probes"],
        "parts": {"fits": {"priors": [], "fits": [["old", "even", "odd"]]}},
        "effective_samples": 1000,
    }
    row = studied(study, tmp_path / "out")["bent"]
    design, data = np.vstack([A[:, [0, 2]], [1 / sd, 0]]), np.append(D, mean / sd)
    cov = np.linalg.inv(design.T @ design)
    pull = (cov @ design.T @ data)[1] / np.sqrt(cov[1, 1])
    assert row["ln_b"] == pytest.approx(np.log(np.sqrt(2 * np.pi * cov[1, 1]) / 5) + pull**2 / 2, abs=0.15)
    assert row["n_sigma"] == pytest.approx(abs(pull), abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"overlaps": [["even", "odd"]]}, "cannot be combined"), ({"contours": ["a", "z"]}, "`contours` 'z'")],
)
def test_bad_input_is_refused_at_once(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        cosmogain.run_study(STUDY | change | {"models": {"constant": {}}}, tmp_path)


@pytest.mark.parametrize("law", ["lambda a, w0, p: w0 + p * (1 - a)", lambda a, w0, p: w0 + p * (1 - a)])
def test_the_box_is_flat_in_the_theta_of_a_users_dark_energy(law):
    own = {"w_of_a": law, "w0": flat(-3, 1), "p": flat(-3, 2)}
    probes = {"BAO": {"class": "cosmogain.probes.BAO", "dataset": "desi_dr2"}}
    study = parse_study({"models": ["w0wa", {"own": own}], "probes": probes, "fits": ["BAO"]})
    points = np.array([[0.022, 0.12, 67, 0.05, 3, 0.96, w, -0.6] for w in np.linspace(-1.2, -0.7, 6)])
    built_in, users = (
        Evaluators().evaluator(Targets(study).in_box(m, ["BAO"]))(points) for m in study.models
    )
    assert users.log_cuts == pytest.approx(built_in.log_cuts, abs=1e-4)
    assert users.derived == pytest.approx(built_in.derived, rel=1e-5)
    assert users.log_like == pytest.approx(built_in.log_like, rel=1e-4)


def test_a_chain_for_each_model_brings_its_own_bayes_factor(rows, out, tmp_path):
    """The chains of both probes are the prior of a third, which measures a alone."""
    chosen = "constant", "rising"
    third = "lambda a: -0.5 * ((a - 0.7) / 0.1) ** 2"
    study = {
        "models": {model: {} for model in chosen},
        "priors": {"old": {model: str(out / rows[model]["chain"]) for model in chosen}},
        "probes": {"third": third},
        "parts": {"fits": {"priors": [], "fits": [["old", "third"]]}},
        "effective_samples": 1000,
    }
    row = studied(study, tmp_path / "out")["rising"]
    # The slope is independent of a, so the third probe leaves ln B as it was.
    assert row["ln_b"] == pytest.approx(rows["rising"]["ln_b"], abs=0.15)
    assert row["delta_chi2"] is None and "another posterior" in row["reasons"]["delta_chi2"]


def test_a_strangers_likelihood_and_a_users_parameter(tmp_path):
    """It has no residuals. The model's own parameter is also in the intervals of an update."""
    np.savetxt(tmp_path / "old.txt", stats.norm.ppf((np.arange(2000) + 0.5) / 2000), header="a")
    study = {
        "models": {"plain": {"u": 0, "v": 0}, "own": {"u": flat(0, 9), "v": flat(-9, 9)}},
        "priors": {"old": str(tmp_path / "old.txt")},
        "probes": {"theirs": "lambda a, u, v: 7 - 0.5 * (a**2 + (u - 2) ** 2 + (v - 1) ** 2)"},
        "fits": [["old", "theirs"]],
        "effective_samples": 500,
    }
    row = studied(study, tmp_path / "out")["own"]
    assert row["p_value"] == pytest.approx(stats.chi2.sf(5, [1, 2]).mean(), rel=0.02)
    assert row["chi2"]["theirs"] == pytest.approx(-14, abs=0.02)
    assert "may hold a constant" in row["goodness_of_fit"]["reason"]
    assert "own,old,u,theirs" in (tmp_path / "out/report/intervals.csv").read_text()


def test_bao_give_no_limit_on_h0_wherever_their_best_fit_lies(tmp_path):
    """They measure H0 r_d, whose degeneracy with ombh2 is most curved near that one's lower bound."""
    box = {"ombh2": flat(0.005, 0.1), "omch2": flat(0.001, 0.99), "H0": flat(20, 55)}
    probes = {"DESI": {"class": "cosmogain.probes.BAO", "dataset": "desi_dr2"}}
    study = {"models": "w0wa", "box": box, "pairs": [], "probes": probes, "fits": ["DESI"]}
    assert "H0" in studied(study | {"effective_samples": 500}, tmp_path)["w0wa"]["degenerate"]


def test_a_gaussian_prior_counts_once_beside_a_likelihood_without_residuals(tmp_path):
    sd = float(np.linalg.norm(A[::2, 0])) ** -1
    study = STUDY | {
        "box": STUDY["box"] | {"a": {"prior": {"dist": "norm", "loc": 0.5, "scale": sd}}, "u": flat(-5, 5)},
        "models": {"constant": {}},
        "probes": {"even": STUDY["probes"]["even"], "odd": "lambda u: -(u**2) / 2"},
    }
    # The prior weighs as much as the data, so they fit half a parameter.
    assert studied(study, tmp_path)["constant"]["goodness_by_probe"]["even"]["dof"] == pytest.approx(
        5.5, abs=0.02
    )
