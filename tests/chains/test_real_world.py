"""What goes wrong in real chains. Each case gets the right answer, or a message that names the cause."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from chain_files import MEAN, NAMES, STD, markov, repeats, write_cobaya, write_csv
from hypothesis import given
from hypothesis import strategies as st

from cosmogain.chains import compare, load
from cosmogain.common.errors import InputError
from cosmogain.stats import effective_size


def gaussian(*chains, **options):
    return compare(*chains, estimator="gaussian", **options)


def columns(rows=2000, seed=0, shift=0.0):
    return dict(zip(NAMES, (MEAN + STD * (markov(rows, seed) + shift)).T, strict=True))


@pytest.mark.parametrize("cut", [4, 5, 8, 12, 25])
def test_a_last_line_that_is_cut_short_is_left_out(tmp_path, cut):
    np.savetxt(tmp_path / "run.txt", np.c_[np.ones((200, 2)), 0.064 + 1e-3 * markov(200, dim=1)], fmt="%.3e")
    (tmp_path / "run.paramnames").write_text("tau\n")
    (tmp_path / "run.txt").write_text((tmp_path / "run.txt").read_text()[:-cut])
    chain = load(tmp_path / "run")
    assert (len(chain), chain.column("tau").max() < 0.07) == (199, True)
    assert "unfinished" in chain.notes[0]


def test_a_whole_last_line_needs_no_line_end(tmp_path):
    path = write_csv(tmp_path / "run.csv", columns(200))
    path.write_text(path.read_text().rstrip())
    assert len(load(path)) == 200


def test_empty_short_and_missing_files_and_nan(tmp_path):
    rows = [markov(300), markov(1), markov(150, 1), markov(5), markov(5)]
    rows[0][100, 1] = np.nan
    root = write_cobaya(tmp_path / "run", rows, numbers=[2, 3, 10, 1, 5])
    (tmp_path / "run.1.txt").write_text("")
    (tmp_path / "run.5.txt").write_text((tmp_path / "run.5.txt").read_text().splitlines()[0] + "\n")
    chain = load(root)
    assert chain.lengths == (299, 150)
    notes = " ".join(chain.notes)
    assert all(
        words in notes for words in ("1.txt has no rows", "3.txt has one row", "5.txt has no", "1 of 450")
    )


@pytest.mark.parametrize(
    ("damage", "message"), [("1 2 3", "expected 11 values"), ("1 " * 10 + "**", "'\\*\\*'")]
)
def test_a_damaged_line_is_named(tmp_path, damage, message):
    root = write_cobaya(tmp_path / "run", [markov(50)])
    lines = (tmp_path / "run.1.txt").read_text().splitlines()
    (tmp_path / "run.1.txt").write_text("\n".join([*lines[:20], damage, *lines[20:], ""]))
    with pytest.raises(InputError, match=f"run.1.txt, line 21: .*{message}"):
        load(root)


@pytest.mark.parametrize("rho", [0, 0.8, 0.99])
@pytest.mark.parametrize("as_table", [False, True])
def test_burn_in_from_thirty_sigma_is_cut(tmp_path, rho, as_table):
    z = markov(20_000, rho=rho, start=[30, 0, -30])
    chain = load(z) if as_table else load(write_cobaya(tmp_path / "run", [z]))
    assert np.abs(z[chain.burn_in[0] :]).max() < 5
    # The transient is gone within seven relaxation times, and twice its length is cut.
    assert chain.burn_in[0] <= 2 * 7 / (1 - rho)


@pytest.mark.parametrize(("fraction", "offset"), [(0.3, 3), (0.45, 30), (0.6, 30)])
def test_a_long_stay_elsewhere_is_cut(fraction, offset):
    z = markov(10_000)
    z[: int(fraction * 10_000), 1] += offset
    assert fraction - 0.002 < load(z).burn_in[0] / 10_000 < fraction + 0.1


def test_a_start_across_a_narrow_degeneracy_is_cut():
    z = markov(5000, dim=2, start=[0, 50])
    assert load(z @ [[1, 1], [0.01, -0.01]]).burn_in[0] >= 12


@given(st.integers(0, 1000), st.sampled_from([0, 0.9, 0.98]))
def test_a_settled_chain_is_left_whole_whatever_its_shape(seed, rho):
    z = markov(5000, seed, rho=rho)
    assert load(np.c_[z[:, 0] + 8 * (z[:, 0] > 0.8), np.exp(z[:, 1]), z[:, 2]]).burn_in[0] < 250


def test_nested_and_importance_samples_have_no_burn_in():
    rng = np.random.default_rng(0)
    z = 3 * rng.standard_normal((5000, 2))
    z = z[np.argsort(-(z**2).sum(axis=1))]
    log_l = -(z**2).sum(axis=1) / 2
    data = {"a": z[:, 0], "b": z[:, 1]}
    for chain in (load(data), load(data | {"logL": log_l}), load(data, weights=np.exp(log_l), burn_in=0.3)):
        assert (chain.kind, len(chain)) == ("independent", 5000)


def test_the_drift_of_a_skewed_nested_run_is_no_burn_in():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 20, (20_000, 2))
    x = x[np.argsort(-x.sum(axis=1))]
    assert len(load(x, weights=np.exp(-x.sum(axis=1))).samples()) == 20_000
    z = markov(5000, start=30)
    reweighted = load(z, weights=repeats(5000) * np.exp(0.3 * np.tanh(z[:, 0])))
    assert (reweighted.kind, reweighted.burn_in[0] > 10) == ("mcmc", True)


def test_a_declared_parameter_may_have_any_name(tmp_path):
    np.savetxt(
        tmp_path / "run.1.txt", np.c_[np.ones((99, 2)), markov(99)], header="weight minuslogpost index a lp"
    )
    assert load(tmp_path / "run").names == ("index", "a", "lp")


def test_burn_in_can_be_set(tmp_path):
    root = write_cobaya(tmp_path / "run", [markov(300, start=30), markov(100)])
    assert [load(root, burn_in=cut).burn_in for cut in (0, 0.3, 150)] == [(0, 0), (90, 30), (150, 100)]
    for cut, message in ((300, "no rows left"), (-1, "must be a fraction"), (np.nan, "must be a fraction")):
        with pytest.raises(InputError, match=message):
            load(root, burn_in=cut)


def test_weights_of_any_kind_give_one_answer_and_rows_are_correlated():
    data, counts = columns(20_000), repeats(20_000)
    expanded = {name: np.repeat(values, counts.astype(int)) for name, values in data.items()}
    forms = [
        data | {"weight": counts},
        data | {"weight": 1e-30 * counts},
        data | {"logw": np.log(counts)},
        expanded,
    ]
    sets = [load(form).samples() for form in forms]
    for samples in sets:
        np.testing.assert_allclose(samples.mean, sets[0].mean, rtol=1e-12)
        # τ = (1 + ρ) / (1 − ρ) = 9 rows.
        assert effective_size(samples) == pytest.approx(20_000 / 9, rel=0.35)
    with pytest.raises(InputError, match="name their column log_weight"):
        load(data | {"weight": -counts})


def test_tempered_files_are_cooled_on_one_scale(tmp_path):
    # Only the first file comes near the peak, so a scale for each would overweight the second.
    z = 2 * markov(40_000, dim=1, rho=0)[:, 0]
    for number, part in enumerate([z[np.abs(z) < 2], z[np.abs(z) >= 2]], 1):
        table = np.c_[np.ones(len(part)), (part**2 / 2 + 3) / 4, part, np.full(len(part), 3), part**2]
        np.savetxt(tmp_path / f"run.{number}.txt", table, header="weight minuslogpost a minuslogprior chi2")
    assert load(tmp_path / "run").samples().cov[0, 0] == pytest.approx(1, abs=0.03)


def test_the_second_column_and_the_totals_by_type(tmp_path):
    chain = load(write_cobaya(tmp_path / "run", [markov(200)], likelihoods=("lowl", "plik")))
    assert (chain.likelihoods, chain.names) == (("lowl", "plik"), (*NAMES, "omegam"))
    np.testing.assert_allclose(sum(chain.log_likelihoods.values()), chain.log_likelihood, rtol=1e-7)
    np.testing.assert_allclose(
        chain.log_posterior, chain.log_likelihood - np.log(0.095 * 0.989 * 80), atol=1e-6
    )
    assert chain.prior_normalised


@pytest.mark.parametrize(
    "spell",
    [
        lambda b, c, H0: {"omegabh2": b, "omegach2": c, "H0": H0},
        lambda b, c, H0: {"OMBH2": b, "Omch2": c, "h0": H0},
        lambda b, c, H0: {"omega_b": b, "omega_cdm": c, "h": H0 / 100},
        lambda b, c, H0: {"omega_b": 100 * b, "omega_cdm": c, "H_0": H0},
        lambda b, c, H0: {"omega_b": b / H0**2 * 1e4, "omega_c": c / H0**2 * 1e4, "h0": H0 / 100},
        lambda b, c, H0: {"Omega_b": b / H0**2 * 1e4, "Omega_cdm": c / H0**2 * 1e4, "H0": H0},
    ],
)
def test_names_and_scales_are_matched(spell):
    old, new = columns(), columns(seed=1, shift=0.5)
    expected = gaussian(old, new).gain
    found = gaussian(old, spell(*new.values())).gain
    assert (found.params, found.bits) == (NAMES, pytest.approx(expected.bits, rel=1e-9))


def test_amplitudes_match_and_the_two_thetas_do_not():
    z, y = markov(2000), markov(2000, 1)
    cosmomc = {"omegabh2": 0.022 + 1e-4 * z[:, 0], "theta": 1.04 + 3e-4 * z[:, 1], "logA": 3 + 0.02 * z[:, 2]}
    python = {"omega_b": 0.022 + 1e-4 * y[:, 0], "100*theta_s": 1.04 + 3e-4 * y[:, 1]}
    gain = gaussian(cosmomc, python | {"A_s": 0.1 * np.exp(3 + 0.02 * y[:, 2])}).gain
    assert gain.params == ("ombh2", "logA")
    assert gain.bits < 0.05


def test_derived_fixed_and_nuisance_columns_are_left_out():
    def table(seed, nuisance):
        data = columns(seed=seed)
        derived = {
            "omegam": (data["ombh2"] + data["omch2"]) / data["H0"] ** 2 * 1e4,
            "mnu": np.full(2000, 0.06),
        }
        return data | derived | dict(zip(nuisance, markov(2000, seed + 5, dim=2).T, strict=True))

    old, new = table(0, ["A_planck", "alpha"]), table(1, ["A_planck", "bias"])
    result = gaussian(old, new)
    assert len(result.gain.params) == 3
    assert {"A_planck", "bias"} <= set(result.posterior.not_compared)
    for params, message in [
        ("ombh2,omch2,H0,omegam", "omegam is a function of ombh2, omch2, H0"),
        ("H0,mnu", "mnu does not vary"),
        ("H0,h0", "H0 is asked for twice"),
        ("alpha", "Unknown parameter 'alpha'"),
        ("omegan", "Did you mean 'omegam'"),
    ]:
        with pytest.raises(InputError, match=message):
            gaussian(old, new, params=params)


def test_without_cosmological_names_all_independent_columns_are_compared():
    def table(seed):
        a, b, _ = markov(2000, seed).T
        return {"a": a, "b": b, "product": a * b, "one": np.ones(2000), "step": np.arange(2000)}

    assert gaussian(table(0), table(1)).gain.params == ("a", "b")
    with pytest.raises(InputError, match="share no sampled parameter"):
        gaussian(table(0), columns())


@pytest.fixture
def run(tmp_path):
    def write(name, **options):
        return write_cobaya(
            tmp_path / name, [markov(2000, len(name)), markov(2000, 50 + len(name))], **options
        )

    return write


def test_different_priors_are_named(run):
    gain = gaussian(run("a"), run("bb", width=0.7, priors={"H0": [60, 80]})).gain
    assert "H0 is uniform on [20, 100] in the first and uniform on [60, 80] in the second" in gain.notes[0]


def test_the_scheme_follows_the_likelihoods(run):
    old = run("a", likelihoods=("lowl", "plik"))
    assert gaussian(old, run("bb", likelihoods=("lowl", "plik", "bao"), width=0.7)).gain.scheme == "add"
    assert gaussian(old, run("ccc", likelihoods=("bao",))).gain.scheme == "replace"
    partial = run("dddd", likelihoods=("lowl", "bao"), width=0.7)
    result = gaussian(old, partial)
    assert "lacks the first one's plik" in result.surprise_reason
    assert math.isnan(result.gain.surprise_bits)
    assert (result.gain.p_value, result.gain.bits > 0) == (None, True)
    forced = gaussian(old, partial, scheme="add")
    assert forced.gain.p_value > 0
    assert "lacks the first one's plik" in forced.gain.notes[0]


def test_between_codes_the_scheme_follows_the_kinds_of_probe(run):
    planck = load(run("a", likelihoods=("planck_2018_lowl.TT",)))
    for likelihoods, scheme in [
        (("desi-dr2", "des-y5-sn"), "replace"),
        (("plik", "6DF"), "add"),
        (("x",), "add"),
    ]:
        other = replace(load(run("bb", width=0.7)), format="CosmoSIS", likelihoods=likelihoods)
        gain = gaussian(planck, other).gain
        assert (gain.scheme, "second" in gain.notes[0]) == (scheme, True)


def test_a_run_that_has_not_converged_gets_no_number(run, tmp_path):
    apart = write_cobaya(tmp_path / "apart", [markov(2000, 7) - 1, markov(2000, 8) + 1])
    result = compare(run("a"), apart)
    assert (result.gain.bits, result.gain.p_value) == (None, None)
    assert "apart has not converged" in result.gain.reason
    assert gaussian(run("a"), apart, allow_unconverged=True).gain.bits > 0


def test_reading_runs_no_code_and_writes_nothing(tmp_path):
    marker = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return open, (str(marker), "w")

    root = write_cobaya(tmp_path / "run", [markov(500)])
    function = f"lambda H0: open('{marker}', 'w')"
    with (tmp_path / "run.updated.yaml").open("a") as file:
        file.write(
            f"extra: !!python/object/apply:builtins.open ['{marker}', w]\nprior:\n  cut: \"{function}\"\n"
        )
    for name in ("run.updated.dill_pickle", "run.py_mcsamples"):
        (tmp_path / name).write_bytes(pickle.dumps(Touch()))
    (tmp_path / "log.param").write_text(
        f"open('{marker}', 'w')\ndata.parameters['h'] = [open('{marker}', 'w'), 0, 1, 1, 1, 'cosmo']\n"
    )
    (tmp_path / "mp__1.txt").write_text("1 1 0.7\n")
    before = sorted(tmp_path.iterdir())
    assert load(root).prior_functions == {"cut": function}
    assert compare(root, root).gain.gaussian_bits == pytest.approx(0, abs=1e-9)
    with pytest.raises(InputError, match=r"log\.param, line 2"):
        load(tmp_path / "mp")
    assert sorted(tmp_path.iterdir()) == before
