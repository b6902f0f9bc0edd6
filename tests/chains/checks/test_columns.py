"""What a column means is checked against the samples, whatever it is called."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chain_files import markov, repeats, write_csv
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cosmogain import stats
from cosmogain.chains import compare, load, write_getdist
from cosmogain.chains.prepare.matching import shared_parameters
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.cli.main import app
from cosmogain.common.errors import InputError
from cosmogain.parameters import CONVERSIONS, PARAMETERS, lookup, plain

ROWS = 2000


def normal(dim, seed=0):
    return np.random.default_rng(seed).standard_normal((ROWS, dim))


def ln_normal(z):
    return -(z**2).sum(axis=1) / 2


def named(x):
    return {f"q{index}": column for index, column in enumerate(x.T)}


def cosmology(seed=0, width=1.0):
    z = normal(2, seed)
    return {"H0": 68 + width * z[:, 0], "omegam": 0.3 + 0.02 * width * z[:, 1]}, ln_normal(z)


def posterior(shape, seed=0):
    """The columns of a run, and its ln L."""
    z, rng = normal(12, seed), np.random.default_rng(seed + 1)
    two, box = z[:, :2], rng.uniform(-1, 1, (ROWS, 3))
    match shape:
        case "gaussian":
            return named(z[:, :5].cumsum(axis=1)), ln_normal(z[:, :5]) + 7
        case "stripped":
            return named(z[:, :4]), ln_normal(z) - 1400
        case "banana":
            return named(np.c_[z[:, 0], z[:, 0] ** 2 + 0.2 * z[:, 1]]), ln_normal(two)
        case "two modes":
            x = two + 8 * (box[:, :1] > 0)
            return named(x), np.logaddexp(ln_normal(x), ln_normal(x - 8))
        case "flat directions":
            return named(np.c_[two, box]), ln_normal(two)
        case "importance":
            return named(box) | {"weight": np.exp(ln_normal(box - 0.5))}, ln_normal(box - 0.5)
        case "nested":
            volume = np.exp(-np.cumsum(rng.exponential(size=ROWS)) / 150)
            x = z[:, :3] * (20 * volume ** (1 / 3) / np.linalg.norm(z[:, :3], axis=1))[:, None]
            return named(x) | {"weight": np.exp(ln_normal(x) - np.arange(ROWS) / 150)}, ln_normal(x)
        case "prior-dominated":
            return named(two), ln_normal((two - 2) / 4)
        case "against a skewed prior":
            return named(-np.log(rng.random((ROWS, 1)))), None
        case "rising to the walls":
            return named(box) | {"weight": np.exp(-2 * ln_normal(box))}, -2 * ln_normal(box)
        case "phase":
            angle = rng.vonmises(0, 3, (ROWS, 1)) % (2 * np.pi)
            return named(angle), 3 * np.cos(angle[:, 0])
        case "tempered":
            return named(2**0.5 * two) | {"weight": np.exp(ln_normal(two))}, 2 * ln_normal(two)


TELLING = ["gaussian", "stripped", "banana", "two modes", "flat directions", "importance", "nested"]
AWKWARD = ["prior-dominated", "against a skewed prior", "rising to the walls", "phase", "tempered"]


@settings(max_examples=2, deadline=None)
@given(seed=st.integers(0, 30))
@pytest.mark.parametrize("shape", TELLING + AWKWARD)
def test_a_true_likelihood_raises_no_alarm(shape, seed):
    columns, ln_l = posterior(shape, seed)
    ln_l = columns["q0"] if ln_l is None else ln_l
    # Only samples that show the sign make up for a name that does not.
    chain = load(columns | {"like" if shape in TELLING else "lnL": ln_l}, burn_in=0)
    assert (chain.notes, chain.log_likelihood.tolist()) == ((), ln_l.tolist())


@pytest.mark.parametrize("shape", TELLING)
def test_another_convention_is_recognised(shape):
    columns, ln_l = posterior(shape)
    ln_l = ln_l - ln_l.max() - 3
    for name, values in [("like", -ln_l), ("loglike", -2 * ln_l), ("chi2", ln_l), ("like", np.exp(ln_l))]:
        chain = load(columns | {name: values}, burn_in=0)
        assert chain.log_likelihood == pytest.approx(ln_l)
        assert f"{name} is read as" in chain.notes[0]


@pytest.mark.parametrize(
    ("name", "multiple"),
    [
        ("-lnL", -1),
        ("−2 ln L", -2),
        (r"$-\ln\mathcal{L}$", -1),
        ("NLL", -1),
        ("m2lnL", -2),
        ("χ²", -2),
        ("chisq", -2),
        ("log10L", 1 / np.log(10)),
        ("neg_log_likelihood", -1),
    ],
)
def test_a_name_states_its_sign_and_scale(name, multiple):
    columns, ln_l = posterior("prior-dominated")
    assert load(columns | {name: multiple * ln_l}).log_likelihood == pytest.approx(ln_l)


def h0_runs(column, form):
    for seed, data in enumerate([[68.0], [73.0], [68.0, 73.0]]):
        H0 = np.mean(data) + normal(1, seed) / len(data) ** 0.5
        yield {"H0": H0[:, 0], column: form(ln_normal(H0 - data))}


@pytest.mark.parametrize(("column", "form"), [("-lnL", np.negative), ("like", np.negative), ("like", np.exp)])
def test_the_suspiciousness_keeps_its_sign(column, form):
    result = run_concordance(*h0_runs(column, form), box={"H0": (40, 100)})
    assert result.concordance.ln_suspiciousness == pytest.approx(0.5 - 25 / 4, abs=0.12)


def test_a_flat_prior_does_not_excuse_a_shallow_likelihood():
    result = run_concordance(*h0_runs("chi2", np.negative), box={"H0": (40, 100)})
    assert result.concordance.ln_suspiciousness is None
    assert "chi2 falls only" in result.runs[0].notes[0]


def test_a_posterior_is_mended_with_its_likelihood():
    columns, ln_l = cosmology()
    prior = np.full(ROWS, 1.6)
    chain = load(columns | {"prior": prior, "like": -2 * ln_l, "post": prior - 2 * ln_l})
    assert chain.log_posterior == pytest.approx(prior + ln_l)


def test_samples_too_wide_for_their_likelihood_are_not_compared():
    (old, _), (new, ln_l) = cosmology(1, 3.0), cosmology()
    with pytest.raises(InputError, match="tempered, or its weights are missing"):
        compare(old, new | {"loglike": 2 * ln_l})
    chain = load(new | {"loglike": 2 * ln_l}, columns={"loglike": "2*loglike"})
    assert (chain.objection, chain.log_likelihood) == (None, pytest.approx(ln_l))


def test_the_users_word_stands():
    columns, ln_l = cosmology()
    chain = load(columns | {"like": -ln_l}, columns={"like": "loglike"})
    assert chain.log_likelihood == pytest.approx(-ln_l)
    assert "as you said" in chain.notes[0]


@pytest.mark.parametrize("shape", TELLING)
def test_an_unknown_likelihood_is_asked_about(shape):
    columns, ln_l = posterior(shape)
    for values in (ln_l, -2 * ln_l, np.exp(ln_l - ln_l.max())):
        with pytest.raises(InputError, match="what is the column score"):
            load(columns | {"score": values})


@pytest.mark.parametrize("read", [load, stats.as_samples])
@pytest.mark.parametrize("shape", ["importance", "nested", "repeats"])
def test_unknown_weights_are_asked_about(shape, read):
    columns = named(markov(ROWS)) | {"weight": repeats(ROWS)} if shape == "repeats" else posterior(shape)[0]
    weights = columns.pop("weight")
    for values in [weights] if shape == "repeats" else [weights, np.log(weights)]:
        with pytest.raises(InputError, match="what is the column extra"):
            read(columns | {"extra": values})
    chain = load(columns | {"extra": weights}, columns={"extra": "weight"}, burn_in=0)
    assert chain.weights == pytest.approx(weights)
    assert "extra" in load(columns | {"extra": weights}, columns={"extra": "parameter"}).names


def test_weights_among_a_samplers_parameters(tmp_path):
    columns, _ = posterior("importance")
    values = np.column_stack(list(columns.values()))
    write_getdist(tmp_path / "run", ["a", "b", "c", "extra"], values, np.ones(ROWS), np.zeros(ROWS))
    with pytest.raises(InputError, match="what is the column extra"):
        load(tmp_path / "run")
    assert load(tmp_path / "run", columns={"extra": "weight"}).weights == pytest.approx(columns["weight"])


def test_two_columns_of_weights_must_agree():
    columns, _ = posterior("importance")
    assert load(columns | {"log_weight": np.log(columns["weight"]) + 3}).names == ("q0", "q1", "q2")
    with pytest.raises(InputError, match="both weights"):
        load(columns | {"importance_weight": repeats(ROWS)})


def test_skewed_and_derived_parameters_are_not_asked_about():
    z, u = normal(4), np.random.default_rng(1).random(ROWS)
    columns = named(z[:, :3]) | {
        "bent": z[:, 0] ** 2 + 0.3 * z[:, 3],
        "redshift": 10 ** (3 + z[:, 1] / 3),
        "fraction": -0.05 * np.log(u),
        "product": z[:, 0] * z[:, 1],
        "age": 978 / (68 + 5 * z[:, 2]),
    }
    assert load(columns).names == tuple(columns)


@pytest.mark.parametrize("theta", [1.0409, 0.010409])
def test_theta_has_its_unit_from_its_size(theta):
    chain = load({"cosmomc_theta": theta * (1 + 3e-4 * normal(1)[:, 0])})
    assert chain.column("theta_MC_100").mean() == pytest.approx(1.0409, abs=1e-4)


@pytest.mark.parametrize(
    ("column", "multiple", "name", "value"),
    [("Omega_m", 100, "omegam", 0.3), ("m_nu", 1000, "mnu", 0.06), ("A_s", 1e10, "As", 2.1e-9)],
)
def test_an_unphysical_value_is_a_mistake_of_units(column, multiple, name, value):
    columns = {"H0": cosmology()[0]["H0"], column: multiple * value * (1 + 0.01 * normal(1, 5)[:, 0])}
    with pytest.raises(InputError, match=f"{column} is about .* another unit"):
        load(columns)
    chain = load(columns, columns={column: f"{multiple}*{name}"})
    assert chain.column(name).mean() == pytest.approx(value, rel=0.002)


def test_common_names_mean_nothing_outside_cosmology():
    assert load({"r": 50 + normal(1)[:, 0], "tau": 9 + normal(1, 1)[:, 0]}).names == ("r", "tau")


def test_the_registry_is_consistent():
    assert all(set(conversion.needs) <= PARAMETERS.keys() for conversion in CONVERSIONS)
    for name, parameter in PARAMETERS.items():
        low, high = parameter.physical_range
        for value in (*(parameter.default_range or ()), parameter.standard):
            assert value is None or low <= value <= high
        assert all(plain(alias) == alias and lookup(alias)[0] is parameter for alias in parameter.aliases)
        assert lookup(name) == (parameter, None)


def with_mass(name, seed, mean, sd):
    return cosmology(seed)[0] | {name: mean + sd * normal(1, seed + 50)[:, 0]}


@pytest.mark.parametrize(
    ("name", "scale"), [("M_tot", 1), ("M_nu_NH", 1), (r"$\Sigma m_\nu$ [eV]", 1), ("omnuh2", 1 / 93.14)]
)
def test_the_neutrino_mass_is_matched(name, scale):
    old, new = with_mass("mnu", 0, 0.3, 0.05), with_mass(name, 1, 0.3 * scale, 0.01 * scale)
    gain = compare(old, new, estimator="gaussian").gain
    assert gain.bits == pytest.approx((np.log(5) - 0.48) / np.log(2), abs=0.1)


@pytest.mark.parametrize(("first", "second"), [("mnu", "m_ncdm"), ("mnu", "heavy"), ("fEDE", "f_ede")])
def test_a_parameter_under_two_names_stops_the_comparison(first, second):
    old, new = with_mass(first, 0, 0.3, 0.05), with_mass(second, 1, 0.3, 0.01)
    for pair in ((old, new), (new, old)):
        with pytest.raises(InputError, match=r"columns=\{'\w+': '\w+'\}"):
            compare(*pair)
    assert first in shared_parameters(load(old), load(new, columns={second: first}))
    assert shared_parameters(load(old), load(new, columns={second: "parameter"})) == ("H0", "omegam")


def test_two_names_that_both_runs_gave_to_their_theory():
    old, new = (load(with_mass(name, seed, 0.3, 0.05)) for seed, name in enumerate(["xi", "coupling"]))
    assert shared_parameters(old, new) == ("H0", "omegam")
    with pytest.raises(InputError, match="Is coupling in"):
        shared_parameters(*(replace(chain, cosmological=frozenset(chain.names)) for chain in (old, new)))


def test_nuisance_parameters_are_no_namesakes():
    old, new = with_mass("logA", 0, 3.04, 0.02), with_mass("beta", 1, 3.1, 0.08)
    assert shared_parameters(load(old), load(new)) == ("H0", "omegam")


def test_the_scheme_is_not_guessed_where_it_matters():
    old, new = {"H0": 68 + 1.2 * normal(1)[:, 0]}, {"H0": 70 + normal(1, 1)[:, 0]}
    unasked = compare(old, new, estimator="gaussian")
    assert unasked.gain.n_sigma is None and unasked.gain.bits and "scheme='add'" in unasked.surprise_reason
    replaced = compare(old, new, scheme="replace", estimator="gaussian")
    assert replaced.gain.n_sigma == pytest.approx(2 / 2.44**0.5, abs=0.1)
    narrow = compare(old, {"H0": 71 + 0.1 * normal(1, 2)[:, 0]}, estimator="gaussian")
    assert narrow.gain.n_sigma == pytest.approx(2.5, abs=0.2)


@pytest.mark.parametrize("label", ["chain", "source"])
def test_text_labels_tell_the_chains_apart(tmp_path, label):
    z = np.vstack([markov(1500, seed, dim=1, rho=0.9, start=[40]) for seed in range(4)])
    frame = pd.DataFrame({"H0": 68 + z[:, 0], label: np.repeat([f"run{n}" for n in range(4)], 1500)})
    frame.to_csv(tmp_path / "runs.csv", index=False)
    for chain in (load(frame), load(tmp_path / "runs.csv")):
        assert len(chain.burn_in) == 4 and min(chain.burn_in) > 10
        assert chain.column("H0").std() == pytest.approx(1, abs=0.12)


def test_a_log_posterior_is_read_or_named(tmp_path):
    (path := tmp_path / "a.csv").write_text('logpost,H0\n"-1,501.726",68.1\n"-1,500.944",67.9\n')
    assert load(path).log_posterior.tolist() == [-1501.726, -1500.944]
    path.write_text("logpost,H0\nlow,68.1\nhigh,67.9\n")
    with pytest.raises(InputError, match="line 2: logpost"):
        load(path)


def test_numbers_with_a_unit_in_each_cell_are_named(tmp_path):
    (path := tmp_path / "a.csv").write_text("H0,mass\n68.1,0.06 eV\n67.9,0.07 eV\n")
    with pytest.raises(InputError, match="line 2: mass"):
        load(path)
    with pytest.raises(InputError, match="values of mass"):
        load(pd.read_csv(path))
    assert load(path, columns={"mass": "ignore"}).names == ("H0",)


def test_a_row_without_its_likelihood_is_left_out():
    columns, ln_l = cosmology()
    ln_l[0] = np.nan
    assert load(columns | {"loglike": ln_l}).log_likelihood.tolist() == ln_l[1:].tolist()


def test_the_sign_of_a_short_chain():
    columns, ln_l = cosmology()
    short = {name: values[:120] for name, values in (columns | {"Ln L": -ln_l}).items()}
    assert load(short, burn_in=0).log_likelihood == pytest.approx(ln_l[:120])


@pytest.mark.parametrize(
    "run", ["des_nautilus/dovekie_lcdm_nautilus.txt", "planck2018_cobaya", "planck_des/Planck18TTTEEE"]
)
def test_a_real_chain_as_a_table(real_chains, run):
    chain = load(real_chains / run)
    assert not chain.notes
    columns, ln_p = dict(chain.columns), chain.log_posterior
    for multiple in (1, -1, -2):
        table = load(columns | {"weight": chain.weights, "post": multiple * ln_p}, burn_in=0)
        assert np.median(table.log_posterior) == pytest.approx(np.median(ln_p), abs=0.1)
        assert len(table.notes) == (multiple != 1)
    with pytest.raises(InputError, match="what is the column extra"):
        load(columns | {"extra": chain.weights})


def test_every_door_reads_a_frame_alike():
    columns, ln_l = cosmology()
    frame = pd.DataFrame(columns | {"log_weight": ln_l / 3, "logpost": 4 * ln_l / 3, "note": "text"})
    chain, samples = load(frame), stats.as_samples(frame)
    assert samples.names == chain.names == ("H0", "omegam")
    assert samples.cov == pytest.approx(chain.samples().cov)
    old = load(cosmology(1, 3.0)[0])
    bits = [stats.gain(old, new, estimator="gaussian").bits for new in (chain, frame)]
    assert bits == pytest.approx([compare(old, frame, estimator="gaussian").gain.bits] * 2)


def test_the_command_line_names_columns(tmp_path):
    (old, _), (new, ln_l) = cosmology(1, 3.0), cosmology()
    expected = compare(old, new, estimator="gaussian").gain.bits
    first = write_csv(tmp_path / "old.csv", {"rate": old["H0"] / 1000, "omegam": old["omegam"]})
    np.savetxt(second := tmp_path / "new.dat", np.c_[np.ones(ROWS), -2 * ln_l, new["omegam"], new["H0"]])

    def run(*options):
        arguments = ["gain", str(first), str(second), "--estimator", "gaussian", "--json", *options]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    names = "--names", "weight,chi2,Omega_m,H0"
    assert run(*names, "--column", "1:rate=0.001*H0")["bits"] == pytest.approx(expected)
    for options, message in [
        ((), "--names"),
        (("--names", "a,b"), "has 4 columns"),
        ((*names, "--column", "rat=H0"), "Did you mean 'rate'"),
        ((*names, "--column", "rate"), "--column takes"),
        ((*names, "--column", "3:rate=H0"), "no chain 3"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*options)


def slow_walk(seed, steps=1500, dim=12):
    """A Metropolis chain with too few effective samples to show its density, and its ln L."""
    rng, rows = np.random.default_rng(seed), [np.zeros(dim)]
    for jump, slack in zip(rng.normal(0, dim**-0.5, (steps, dim)), rng.exponential(size=steps), strict=True):
        here, there = rows[-1], rows[-1] + jump
        rows.append(there if there @ there - here @ here < 2 * slack else here)
    return named(np.array(rows)), ln_normal(np.array(rows)) - 700


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["like", "post", "loglikes"])
def test_a_sign_that_nothing_settles_is_never_assumed(name, seed):
    columns, ln_l = slow_walk(seed)
    chain = load(columns | {name: -ln_l}, burn_in=0)
    assert chain.log_likelihood is None and chain.log_posterior is None
    assert f"columns={{{name!r}: " in chain.notes[-1]
    told = load(columns | {name: -ln_l}, burn_in=0, columns={name: "minusloglike"})
    assert told.log_likelihood.tolist() == ln_l.tolist()


@pytest.mark.parametrize("norm", [np.sum, np.mean, np.max])
@pytest.mark.parametrize("form", [np.asarray, np.log])
def test_normalised_weights_are_asked_about_though_they_are_only_a_tilt(norm, form):
    columns, _ = cosmology()
    tilt = np.exp(0.7 * (columns["H0"] - 68))
    with pytest.raises(InputError, match=r"what is the column f\?"):
        load(columns | {"f": form(tilt / norm(tilt))})


@pytest.mark.parametrize("name", ["index", "step", "rank"])
def test_a_counter_that_holds_fractions_is_a_parameter(name):
    columns, _ = cosmology()
    assert name in load(columns | {name: normal(1, 5)[:, 0] - 3}).names


def test_a_forecast_takes_the_answer_to_its_question(tmp_path):
    columns, _ = cosmology(width=3)
    peak = np.exp(-((columns["H0"] - 68) ** 2) * 5 / 72)  # narrows H0 from 3 to 2
    pd.DataFrame({"H0": columns["H0"], "omegam": columns["omegam"], "f": peak}).to_csv(tmp_path / "old.csv")
    command = ["forecast", str(tmp_path / "old.csv"), "H0", "-o", "mean=70", "-o", "sigma=2", "--json"]
    assert CliRunner().invoke(app, command).exit_code
    result = CliRunner().invoke(app, [*command, "--column", "f=weight"])
    assert json.loads(result.stdout)["expected_bits"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("sigma8", 0.8, 0.03), ("b_LRG", 1.5, 0.3)),
        (("omk", 0, 0.01), ("delta_z_1", 0, 0.01)),
        (("tau", 0.05, 0.01), ("sigma_int", 0.1, 0.01)),
        # An optical depth cannot be so negative.
        (("tau", 0.05, 0.02), ("anything", 0, 1)),
    ],
)
def test_a_nuisance_parameter_is_not_asked_about_for_its_values(ours, theirs):
    runs = [
        load(cosmology(seed)[0] | {name: mean + sd * normal(1, seed + 9)[:, 0]})
        for seed, (name, mean, sd) in enumerate([ours, theirs])
    ]
    assert shared_parameters(*runs) == ("H0", "omegam")


def test_a_unit_in_a_heading_is_applied_or_asked_about():
    columns, _ = cosmology()
    scatter = normal(1, 7)[:, 0]
    for heading, name in [("r_d [Mpc]", "rdrag"), ("r_d (Mpc/h)", "hrdrag"), ("rd [$h^{-1}$ Mpc]", "hrdrag")]:
        assert load(columns | {heading: 101 + scatter}).names[-1] == name
    in_mev = cosmology(1)[0] | {"mnu [meV]": 8 + scatter}
    with pytest.raises(InputError, match=r"Is mnu \[meV\] in"):
        compare(columns | {"mnu": 0.1 + 0.01 * scatter}, in_mev, scheme="add")


def test_joined_files_may_repeat_their_header_but_not_change_it(tmp_path):
    def joined(second):
        with (tmp_path / "run.txt").open("w") as file:
            for seed, header in enumerate(["omegam sigma8 ns", second]):
                np.savetxt(file, 0.7 + 0.1 * normal(3, seed), header=header)
        return load(tmp_path / "run.txt", burn_in=0)

    assert len(joined("omegam sigma8 ns")) == len(joined("resumed on Monday")) == 2 * ROWS
    with pytest.raises(InputError, match=f"line {ROWS + 2}: this header differs"):
        joined("sigma8 omegam ns")


def test_a_row_of_units_is_no_header_and_is_not_ignored(tmp_path):
    rows = np.array([68, 101]) + normal(2)
    np.savetxt(tmp_path / "run.csv", rows, delimiter=",", header="H0,rd\nkm/s/Mpc,Mpc/h", comments="")
    assert load(tmp_path / "run.csv").names == ("H0", "hrdrag")
