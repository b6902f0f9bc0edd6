"""Which priors a study, a forecast and `Posterior` accept, in which models and beside which data."""

import json
import math
import shutil

import numpy as np
import pytest
from cobaya import get_model, run
from cobaya.log import LoggedError
from scipy.integrate import quad
from scipy.special import logsumexp

from cosmogain.chains import load, write_getdist
from cosmogain.chains.checks import surveys
from cosmogain.common.errors import InputError
from cosmogain.posteriors import validity as physics
from cosmogain.posteriors.stored import stored_posterior
from cosmogain.study import run_forecast, run_study
from cosmogain.study.evaluator import Evaluators, TargetEvaluator
from cosmogain.study.plan.rows import plan_rows
from cosmogain.study.schema import parse_study

DESI = {"class": "cosmogain.probes.BAO", "dataset": "desi_dr2"}
POSTERIOR = "cosmogain.probes.Posterior"
FAST = "cosmogain.theory.Fast"
EARLY = ["theta_MC_100", "ombh2", "omch2"]
QUICK = {"effective_samples": 500}
CLOCKS = np.array([[0.2, 76, 4], [0.5, 89, 5], [1.0, 121, 8]])


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("cosmogain.report.figures.plot.Kind.pages", lambda *_, **__: [])


def flat(low, high):
    return {"prior": {"min": low, "max": high}}


def plan(**study):
    return [each for each in plan_rows(parse_study(study), Evaluators()) if each.row.table != "data_points"]


def table(path, **columns):
    np.savetxt(
        path, np.column_stack([*columns.values()]), delimiter=",", header=",".join(columns), comments=""
    )
    return str(path)


def clocks(folder):
    return {
        "class": "cosmogain.probes.Table",
        "table": table(folder / "cc.csv", **dict(zip(["z", "H", "sigma_H"], CLOCKS.T, strict=True))),
    }


def lcdm_draws(n=3000):
    names = ["H0", "ombh2", "omch2"]
    draws = stored_posterior("wmap9", names).density.from_standard(
        np.random.default_rng(0).normal(size=(n, 3))
    )
    return dict(zip(names, draws.T, strict=True))


@pytest.fixture(scope="module")
def with_desi(tmp_path_factory):
    """A study's chain of Planck and DESI."""
    out = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cosmogain.report.figures.plot.Kind.pages", lambda *_, **__: [])
        results = run_study(
            {"priors": "planck2018", "probes": {"DESI": DESI}, "effective_samples": 1500}, out
        )
    return out / results["updates"][0]["chain"]


@pytest.mark.parametrize("source", ["planck2015", "chain"])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"models": {"olcdm": {"omk": flat(-0.3, 0.3)}}}, "omk free"),
        ({"models": "w0wa"}, "w free"),
        ({"models": {"m": {"mnu": flat(0, 1)}}}, "mnu free"),
        ({"models": {"m": {"w": -0.9}}}, "w = -0.9"),
        ({"models": {"m": {"wa": "lambda H0: H0 / 1e3 - 0.1"}}}, "wa free"),
        ({"models": {"m": {"nnu": 3.5}}}, "nnu = 3.5"),
        ({"models": {"m": {"omegak": 0.01}}}, "omk = 0.01"),
        ({"theory": {FAST: {"extra_args": {"mnu": 0.3}}}}, "mnu = 0.3"),
        ({"theory": "toys.Emergent", "models": {"m": {"Delta": flat(-2, 2)}}}, "Delta free"),
        ({"theory": "toys.Emergent", "models": {"m": {"Delta": 0.5}}}, "Delta = 0.5"),
        ({"theory": {"toys.EmergentByOption": {"index": 0.2}}}, "change to the expansion"),
    ],
)
def test_a_flat_posterior_is_refused_in_another_model(tmp_path, source, change, name):
    source = table(tmp_path / "old.csv", **lcdm_draws(300)) if source == "chain" else source
    with pytest.raises(InputError, match=f"this run has {name}") as refusal:
        plan(priors=source, probes={"CC": clocks(tmp_path)}, **change)
    assert "min:" not in str(refusal.value)


@pytest.mark.parametrize(
    ("theory", "params", "changed"),
    [
        (
            {"camb": {"extra_args": {"nnu": 3.046, "lens_potential_accuracy": 1}}},
            {"HMCode_logT_AGN": flat(7, 8)},
            {},
        ),
        (
            {"camb": {"extra_args": {"dark_energy_model": "EarlyQuintessence"}}},
            {},
            {"dark_energy_model": "EarlyQuintessence"},
        ),
        ({"camb": {}}, {"omnuh2": flat(0, 0.01)}, {"mnu": None}),
        ({"classy": {"extra_args": {"N_ncdm": 1, "N_ur": 2.0328}}}, {"m_ncdm": 0.06}, {}),
        (
            {"classy": {"extra_args": {"N_ur": 3.5}}},
            {"w0_fld": -0.9, "Omega_k": flat(-1, 1)},
            {"nnu": 3.5, "mnu": 0, "w": -0.9, "omk": None},
        ),
        ({"mine.Theory": {"extra_args": {"xi": 0.1, "kmax": 5.0}}}, {"h": 0.7}, {"xi": 0.1}),
    ],
)
def test_a_model_is_known_under_any_names(theory, params, changed):
    theory = {name: options | {"input_params": [*params]} for name, options in theory.items()}
    found = physics.of_run({"theory": theory, "params": params})
    found = {
        name: found[name] for name in found if name in (*physics.STANDARD, *physics.own_parameters(found))
    }
    assert {name: value for name, value in found.items() if not physics.is_standard(name, value)} == changed


def test_the_early_universe_gives_the_curvature_with_desi(tmp_path):
    """DESI DR2 and the CMB give Ω_K = 0.0023 ± 0.0011 (arXiv:2503.14738)."""
    priors = {"early": {"source": "planck2018", "parameters": EARLY}}
    study = {"models": {"olcdm": {"omk": flat(-0.1, 0.1)}}, "priors": priors, "probes": {"DESI": DESI}}
    (row,) = run_study(study | QUICK, tmp_path)["updates"]
    assert row["posterior"]["omk"]["mean"] == pytest.approx(0.0023, abs=0.0006)
    assert row["posterior"]["omk"]["sd"] == pytest.approx(0.0011, abs=0.0003)
    assert "taken not to depend on omk" in " ".join(row["notes"])
    with pytest.raises(InputError, match="nnu changes the early universe"):
        plan(**study | {"models": "nnu", "priors": {"early": {"source": "planck2015", "parameters": EARLY}}})


@pytest.mark.parametrize(
    ("model", "ranges"),
    [
        ("olcdm", {"omk": (-0.3, 0.3)}),
        ("wcdm", {"w": (-3, -0.3)}),
        ("w0wa", {"w": (-3, 1), "wa": (-3, 2)}),
        ("mnu", {"mnu": (0, 1)}),
        ("nnu", {"nnu": (2, 4.5)}),
    ],
)
def test_a_built_in_model_has_its_ranges_in_a_box_and_on_a_prior(model, ranges):
    early = {"priors": {"early": {"source": "planck2018", "parameters": EARLY}}}
    for start in [{"box": "cosmomc"}, *[early] * (model != "nnu")]:
        target = plan(models=model, probes={"DESI": DESI}, **start)[0].targets[-1]
        evaluator = TargetEvaluator(target.info)
        assert np.allclose([evaluator.priors[name].support() for name in ranges], [*ranges.values()])
        assert ("matter_dominates" in (target.info["prior"] or ())) == (model == "w0wa")


@pytest.mark.parametrize(
    ("source", "mean", "sd"), [("planck2018", 1.04092, 3.1e-4), ("planck2015", 1.04077, 3.2e-4)]
)
def test_the_marginal_in_theta_is_the_published_one(source, mean, sd):
    density = stored_posterior(source, ["theta", "omegabh2", "omch2"]).density
    assert density.mean[0] == pytest.approx(mean, abs=0.4 * sd)
    assert math.sqrt(density.cov[0, 0]) == pytest.approx(sd, rel=0.1)


def test_posterior_takes_the_early_marginal_to_any_late_model(tmp_path, with_desi):
    def model(source, parameters=None, **more):
        params = {"H0": flat(40, 100), "ombh2": flat(0.01, 0.03), "omch2": flat(0.05, 0.2), **more}
        likelihood = {POSTERIOR: {"source": str(source), "parameters": parameters}}
        return get_model({"likelihood": likelihood, "theory": {FAST: None}, "params": params})

    chain = table(tmp_path / "old.csv", **lcdm_draws())
    for source, point in (("planck2018", [0.02237, 0.12]), (chain, [0.02264, 0.1138])):
        hubbles = np.arange(60, 90, 0.05)
        run = model(source, EARLY, w=flat(-2, 0), mnu=flat(0, 1))
        best = [
            hubbles[np.argmax([run.loglike([H0, *point, w, 0.06])[0] for H0 in hubbles])] for w in (-1, -1.2)
        ]
        assert 5.5 < best[1] - best[0] < 7.5, "at one θ, H0 follows w"
        with pytest.raises(LoggedError, match="Its H0 would mean something else"):
            model(source, ["H0"], w=flat(-2, 0))
    with pytest.raises(LoggedError, match=r"Its data \(DESI\) tie"):
        model(with_desi, EARLY, w=flat(-2, 0))


def test_a_chain_of_another_theory_stays_in_it(tmp_path):
    box = {"H0": flat(60, 80), "ombh2": 0.022, "omch2": flat(0.1, 0.14), "Delta": flat(-1, 1)}
    own = {"theory": "toys.Emergent", "probes": {"CC": clocks(tmp_path)}}
    (row,) = run_study(own | {"box": box} | QUICK, tmp_path / "out")["evidences"]
    chain, probes = str(tmp_path / "out" / row["chain"]), {"H0": {"class": "cosmogain.probes.H0"}}
    (row,) = plan(priors=chain, probes=probes, theory="toys.Emergent")
    assert row.targets[0].stored.names == ("H0", "omch2", "Delta")
    with pytest.raises(InputError, match="varies Delta, which this run does not"):
        plan(priors=chain, probes=probes)


def test_a_theory_without_new_parameters_is_judged_by_its_expansion_and_options(tmp_path):
    def theory(index):
        return {"toys.EmergentByOption": {"index": index}}

    probes = {"CC": clocks(tmp_path)}
    assert plan(priors="planck2018", probes=probes, theory=theory(0.0))[0].targets
    box = {"H0": flat(60, 80), "ombh2": 0.022, "omch2": flat(0.1, 0.14)}
    study = {"box": box, "probes": probes, "theory": theory(0.5)}
    chain = str(tmp_path / "out" / run_study(study | QUICK, tmp_path / "out")["evidences"][0]["chain"])
    more = {"H0": {"class": "cosmogain.probes.H0"}}
    assert plan(priors=chain, probes=more, theory=theory(0.5))[0].targets
    with pytest.raises(InputError, match=r"option index = 0\.5"):
        plan(priors=chain, probes=more, theory=theory(1.0))

    params = {"H0": flat(60, 80), "ombh2": flat(0.02, 0.025), "omch2": flat(0.1, 0.14)}
    info = {"likelihood": {POSTERIOR: {"parameters": [*params]}}, "params": params}
    get_model(info | {"theory": theory(0.0)})
    with pytest.raises(LoggedError, match="change to the expansion"):
        get_model(info | {"theory": theory(0.5)})


def test_a_saved_chain_knows_its_data(tmp_path, with_desi):
    again = {"DESI again": DESI, "Planck again": {"class": POSTERIOR, "source": "planck2018"}}
    second = run_study(
        {"priors": {"both": str(with_desi)}, "probes": again | {"CC": clocks(tmp_path)}} | QUICK,
        tmp_path / "second",
    )
    assert [row["b"] for row in second["not_paired"]] == [*again]
    grandchild = str(tmp_path / "second" / second["updates"][0]["chain"])
    copied = {
        "class": "cosmogain.probes.Table",
        "table": str(shutil.copy(tmp_path / "cc.csv", tmp_path / "copy.csv")),
    }
    rows = plan(priors={"all": grandchild}, probes=again | {"copied": copied, "mock": DESI | {"mock": True}})
    assert [plan.row.table for plan in rows] == ["not_paired"] * 3 + ["updates"]
    with pytest.raises(InputError, match="already has DESI"):
        run_forecast(grandchild, "BAO", options={"dataset": "desi_dr2"})
    with pytest.raises(LoggedError, match="count DESI twice"):
        params = {name: flat(-100, 100) for name in stored_posterior(grandchild).names} | {"As": 2e-9}
        get_model(
            {
                "likelihood": {POSTERIOR: {"source": grandchild}, "bao": DESI},
                "theory": {FAST: None},
                "params": params,
            }
        )


def test_a_bare_table_of_samples_does_not_update_itself(tmp_path):
    chain = table(tmp_path / "old.csv", **lcdm_draws(300))
    (row,) = plan(priors={"old": chain}, probes={"again": {"class": POSTERIOR, "source": chain}})
    assert row.row.table == "not_paired"


def test_a_chain_of_format_1_knows_its_data_from_its_study(tmp_path):
    draws = lcdm_draws(300)
    write_getdist(
        tmp_path / "chains/old", [*draws], np.column_stack([*draws.values()]), np.ones(300), np.zeros(300)
    )
    row = {"model": "lcdm", "prior": "planck2018", "probe": "BAO", "kind": "probe", "chain": "chains/old"}
    study = {"priors": ["planck2018"], "probes": {"BAO": DESI}}
    (tmp_path / "results.json").write_text(
        json.dumps({"study": study, "updates": [row], "evidences": [], "pairs": []})
    )
    assert stored_posterior(str(tmp_path / "chains/old")).surveys == {
        "DESI",
        "the primary CMB",
        "the CMB at small scales",
        "CMB lensing",
    }


def test_a_cobaya_run_knows_its_data(tmp_path):
    likelihood = {
        POSTERIOR: {"source": "wmap9", "parameters": ["H0"]},
        "cosmogain.probes.SH0ES": None,
        "mine": "lambda H0: -(H0 - 71) ** 2",
    }
    sampler = {"mcmc": {"max_samples": 400, "seed": 0}}
    params = {"H0": flat(60, 80) | {"ref": 71, "proposal": 1}}
    run({"likelihood": likelihood, "params": params, "sampler": sampler, "output": str(tmp_path / "run")})
    probes = {
        "a": {"class": POSTERIOR, "parameters": ["H0"]},
        "b": {"class": "cosmogain.probes.SH0ES"},
        "c": likelihood["mine"],
        "new": "lambda H0: -(H0 - 72) ** 2",
    }
    probes["a"]["source"] = "wmap9"
    rows = plan(priors=str(tmp_path / "run"), probes=probes)
    assert [plan.row.table for plan in rows] == ["not_paired"] * 3 + ["updates"]


@pytest.mark.parametrize(
    "options",
    [
        DESI,
        DESI | {"mock": True},
        {"class": "cosmogain.probes.BAO"},
        {"class": "cosmogain.probes.H0"},
        {"class": "cosmogain.probes.SH0ES"},
    ],
)
def test_a_runs_input_tells_the_surveys_that_its_probes_declare(options):
    params = {"H0": 70, "ombh2": 0.022, "omch2": 0.12}
    evaluator = TargetEvaluator(
        {"likelihood": {"x": options, "one": {}}, "theory": {FAST: {}}, "params": params}
    )
    chain = load({"x": np.arange(50.0)})
    object.__setattr__(chain, "settings", {"likelihood": {"x": options}})
    assert surveys.of_chain(chain) == evaluator.surveys


def test_the_likelihoods_of_others_are_known_by_their_names():
    def of(name):
        return surveys.of_likelihood(name, None, {})

    low, high = of("planck_2018_lowl.TT"), of("planck_2018_highl_plik.TTTEEE")
    assert surveys.shared(low, surveys.of_built_in("planck2018")) == surveys.PRIMARY_CMB
    assert surveys.shared(of("bao.desi_dr2"), {"DESI"}) and surveys.shared(low, low)
    assert not surveys.shared(low, high) and not surveys.shared(of("bao.desi_dr2"), {"6dFGS"})


def exact_bits(H0, omegam):
    """The gain from the clocks over these draws of a prior, with no radiation."""
    z, measured, error = CLOCKS.T
    hubble = H0[:, None] * np.sqrt(1 + omegam[:, None] * ((1 + z) ** 3 - 1))
    log_like = -(((hubble - measured) / error) ** 2).sum(axis=1) / 2
    ln_z = logsumexp(log_like) - math.log(len(H0))
    return (np.exp(log_like - ln_z) @ log_like / len(H0) - ln_z) / math.log(2)


@pytest.mark.parametrize(
    "names",
    [
        ("H0", "omegam"),
        ("h", "omegamh2"),
        ("Omega_m", "sigma8", "H0"),
        ("omegam", "hrdrag", "rdrag"),
        ("H0", "omegam", "ombh2"),
    ],
)
def test_a_chain_in_late_parameters_is_a_prior(tmp_path, names):
    H0, omegam, sigma8, rdrag, ombh2 = (
        np.random.default_rng(0).normal([70, 0.3, 0.8, 147, 0.022], [3, 0.03, 0.03, 2, 5e-4], (4000, 5)).T
    )
    known = {"H0": H0, "h": H0 / 100, "omegam": omegam, "Omega_m": omegam, "omegamh2": omegam * H0**2 / 1e4}
    known |= {"sigma8": sigma8, "rdrag": rdrag, "hrdrag": rdrag * H0 / 100, "ombh2": ombh2}
    prior = table(tmp_path / "prior.csv", **{name: known[name] for name in names})
    has_ruler = bool({"rdrag", "ombh2"} & {*names})
    probes = {"CC": clocks(tmp_path), "DESI": DESI}
    if has_ruler:
        assert plan(priors=prior, probes=probes)[1].row.error is None
        del probes["DESI"]
    first, *others = run_study({"priors": prior, "probes": probes} | QUICK, tmp_path / "out")["updates"]
    assert (
        first["bits"] == pytest.approx(exact_bits(H0, omegam), abs=4 * first["bits_err"])
        and first["bits_err"] < 0.04
    )
    assert has_ruler or (others[0]["bits"] is None and "depends on ombh2" in others[0]["error"])


def test_a_chain_without_h0_serves_only_probes_that_need_none(tmp_path):
    omegam, hrdrag = np.random.default_rng(0).normal([0.3, 101], [0.02, 2], (1000, 2)).T
    prior = table(tmp_path / "prior.csv", omegam=omegam, hrdrag=hrdrag)
    probes = {
        "DESI": DESI,
        "CC": clocks(tmp_path),
        "own": "lambda omegam: -omegam",
        "typo": {"class": "toys.Absent"},
    }
    desi, cc, own, typo = plan(priors=prior, probes=probes)
    assert desi.row.error is None and "depends on H0" in cc.row.error and "Absent" in typo.row.error
    assert not own.targets[1].info["theory"]


def test_a_wide_box_hides_no_dependence_on_the_baryons(tmp_path):
    ruler = {
        "external": "lambda _self: -(_self.provider.get_param('rdrag') - 147) ** 2",
        "requires": ["rdrag"],
    }
    probes = {"CC": clocks(tmp_path), "DESI": DESI, "ruler": ruler}
    cc, *others = plan(
        box={"H0": flat(40, 100), "omegam": flat(0.1, 0.9)},
        probes=probes,
        pairs=[["CC", "DESI"], ["CC", "ruler"]],
    )
    assert cc.row.error is None and all("depends on ombh2" in plan.row.error for plan in others)


def test_a_fitted_prior_keeps_to_the_support_of_its_chain(tmp_path):
    """A box in Ω_m and Ω_b is a curved region in ω_b and ω_c, and its cut is diagonal."""
    box = {
        "omegam": flat(0.1, 0.5),
        "omegab": flat(0.03, 0.07),
        "H0": flat(55, 91),
        "w": flat(-2, 0),
        "wa": flat(-1, 2),
    }
    cut = {"early": "lambda w, wa: 0 if w + wa < -0.5 else -np.inf"}
    study = {
        "models": "w0wa",
        "box": {"params": box, "prior": cut},
        "probes": {"weak": "lambda omegam, omegab, H0: 0.0"},
    }
    (row,) = run_study(study | {"effective_samples": 1000}, tmp_path)["evidences"]
    stored = stored_posterior(str(tmp_path / row["chain"]))
    assert stored.names == ("H0", "ombh2", "omch2", "w", "wa")
    draws = stored.density.sample(20_000, 1)
    H0, ombh2, omch2, w, wa = draws.T
    omegab, omegam = ombh2 / (H0 / 100) ** 2, (ombh2 + omch2 + 0.06 / 93.14) / (H0 / 100) ** 2
    assert omegab.min() >= 0.03 and omegab.max() <= 0.07 and omegam.min() >= 0.1 and (w + wa).max() < -0.5
    area = quad(lambda w: np.clip(0.5 - w, 0, 3), -2, 0)[0]
    exact = -math.log(0.4 * 0.04 * 36 * area) - 4 * np.log(H0 / 100)
    assert np.mean(stored.density.log_pdf(draws) - exact) == pytest.approx(0, abs=0.15)
    assert stored.density.log_pdf([70, 0.022, 0.12, -0.4, 0.0]) == -math.inf


def test_mock_data_centre_on_the_prior(tmp_path, with_desi):
    (tmp_path / "future.csv").write_text("z,quantity,error\n0.51,DM/rd,0.01\n0.51,DH/rd,0.03\n")
    future = {"class": "cosmogain.probes.Table", "table": str(tmp_path / "future.csv"), "forecast": True}
    priors = {"both": str(with_desi), "wmap9": None}
    for row in run_study({"priors": priors, "probes": {"future": future}} | QUICK, tmp_path / "out")[
        "updates"
    ]:
        before, after = row["before"]["H0"], row["posterior"]["H0"]
        assert after["sd"] < 0.7 * before["sd"] and abs(after["mean"] - before["mean"]) < 0.2 * before["sd"]
