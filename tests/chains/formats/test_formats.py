import numpy as np
import pytest
from chain_files import MEAN, NAMES, STD, markov, repeats, write_cobaya, write_csv

from cosmogain.chains import Prior, load, write_getdist
from cosmogain.common.errors import InputError

VALUES = MEAN + STD * markov(400)
WEIGHTS = repeats(400)


def test_a_run_is_found_from_its_root_folder_or_any_of_its_files(tmp_path):
    root = write_cobaya(tmp_path / "run", [markov(300, 1), markov(200, 2)])
    (tmp_path / "notes.txt").write_text("nothing\n")
    for source in (root, str(root), tmp_path, f"{tmp_path}/", f"{root}.updated.yaml"):
        assert load(source).lengths == (300, 200)
    one = load(f"{root}.2.txt")
    assert (one.lengths, one.priors["H0"]) == ((200,), Prior("uniform", 20, 100))
    assert "one of 2 files" in one.notes[0]
    with pytest.raises(InputError, match=r"no chain at .*rnu.* Beside it are: .*run"):
        load(tmp_path / "rnu")
    write_cobaya(tmp_path / "run_2", [markov(100)])
    assert load(root).lengths == (300, 200)
    with pytest.raises(InputError, match="holds 2 chains"):
        load(tmp_path)


def test_cobayas_nested_output(tmp_path):
    root = write_cobaya(tmp_path / "run", [markov(300, start=30)])
    (tmp_path / "run.logZ").write_text("# log-evidence\nlogZ: -12.5\nlogZstd: 1e-2\n")
    assert load(root).ln_z is None, "a .logZ beside an MCMC run is left over from another"
    settings = tmp_path / "run.updated.yaml"
    settings.write_text(settings.read_text().replace("mcmc", "polychord"))
    chain = load(root)
    assert (chain.kind, chain.burn_in, chain.ln_z, chain.ln_z_err) == ("nested", (0,), -12.5, 0.01)


def test_what_is_written_is_read_back_whole_by_getdist_too(tmp_path):
    import getdist

    root, values = tmp_path / "new" / "run_2018", MEAN + STD * markov(400, start=30)
    weights = np.random.default_rng(0).exponential(size=400)
    options = {"derived": ["ombh2"], "labels": {"H0": "H_0"}, "ranges": {"H0": (20, None), "w": (-1, -1)}}
    write_getdist(root, NAMES, values, weights, np.arange(400.0) % 7, **options)
    for source in (root, f"{root}.txt", root.parent):
        chain = load(source)
        assert (chain.kind, chain.burn_in, chain.sampled) == ("independent", (0,), ("omch2", "H0"))
        assert (chain.bounds, chain.fixed, chain.labels) == ({"H0": (20, np.inf)}, {"w": -1}, {"H0": "H_0"})
        np.testing.assert_allclose(chain.samples(NAMES).values, values, rtol=1e-9)
        np.testing.assert_allclose(chain.log_posterior, -(np.arange(400) % 7))
    theirs = getdist.loadMCSamples(str(root), settings={"ignore_rows": 0.3}, no_cache=True)
    assert theirs.mean("H0") == pytest.approx(np.average(values[:, 2], weights=weights))
    with pytest.raises(InputError, match="exists already"):
        write_getdist(root, NAMES, values, weights, np.zeros(400))
    write_getdist(root, NAMES, values, weights, np.zeros(400), markov=True, overwrite=True)
    assert (load(root).kind, len(load(root))) == ("mcmc", 400)


def test_cosmomc(tmp_path):
    prior, sn, bao = np.random.default_rng(0).exponential(size=(3, 400))
    table = np.column_stack([WEIGHTS, (prior + sn + bao) / 2, VALUES, sn, bao, prior, sn + bao])
    np.savetxt(tmp_path / "run_1.txt", table, fmt="%.7E")
    names = "omegabh2 omegach2 H0* chi2_JLA* chi2_6DF* chi2_prior* chi2_late*"
    (tmp_path / "run.paramnames").write_text(names.replace(" ", "\tlabel\n"))
    (tmp_path / "run.ranges").write_text("omegabh2 5E-03 0.1\nomegak 0 0\nH0 20 N\n")
    (tmp_path / "run.inputparams").write_text(
        "param[omegabh2] = 0.02 0.005 0.1 1e-4 1e-4\nparam[w] = -1\n"
        "param[cal] = 1 0.9 1.1 0.1 0.1\nprior[cal] = 1 0.01\n"
    )
    chain = load(tmp_path / "run")
    assert (chain.format, chain.names, chain.missing) == ("CosmoMC", NAMES, ("cal",))
    assert (chain.likelihoods, chain.fixed, chain.prior_normalised) == (("JLA", "6DF"), {"omk": 0}, False)
    assert chain.priors["cal"] == Prior("norm", 0.9, 1.1, {"loc": 1, "scale": 0.01})
    np.testing.assert_allclose(chain.log_likelihood, -(sn + bao) / 2, atol=1e-6)
    (tmp_path / "run.paramnames").write_text("a\nb\n")
    with pytest.raises(InputError, match=r"has 9 columns, but .*paramnames describes 4"):
        load(tmp_path / "run")
    (tmp_path / "run.paramnames").unlink()
    with pytest.raises(InputError, match=r"needs .*run\.paramnames"):
        load(tmp_path / "run")


def write_cosmosis(path, settings, table, footer=""):
    header = f"""cosmological_parameters--h0\tcosmological_parameters--omega_b\tshear--m\t\
COSMOLOGICAL_PARAMETERS--SIGMA_8\tprior\tpost
n_varied=3
{settings}
# START_OF_VALUES_INI
# [cosmological_parameters]
# h0 = 0.5 0.7 0.9
# omega_b = 0.01 0.02 0.03 ; low on purpose
# w = -1.0
# [shear]
# m = -1 0 1
# END_OF_VALUES_INI
# START_OF_PRIORS_INI
# [shear]
# m = gaussian 0.0 0.1
# END_OF_PRIORS_INI"""
    np.savetxt(path, table, header=header, footer=footer, comments="#", delimiter="\t")
    return path


def test_cosmosis_walkers_are_gathered(tmp_path):
    walkers = np.stack([markov(100, seed, dim=6) for seed in range(4)], axis=1) * 0.001
    walkers += [0.7, 0.02, 0, 0.8, 2, -5]
    chain = load(write_cosmosis(tmp_path / "run.txt", "sampler=emcee\nwalkers=4", walkers.reshape(-1, 6)))
    assert (chain.lengths, chain.sampled) == ((100,) * 4, ("H0", "omegab", "shear--m"))
    assert (chain.derived, chain.fixed) == ({"sigma8"}, {"w": -1})
    assert chain.priors["H0"].matches(Prior("uniform", 50, 90))
    assert chain.priors["shear--m"] == Prior("norm", -1, 1, {"loc": 0, "scale": 0.1})
    np.testing.assert_allclose(chain.column("H0"), 100 * walkers[:, :, 0].T.ravel())
    np.testing.assert_allclose(chain.log_prior, walkers[:, :, 4].T.ravel() - np.log(100))


def test_cosmosis_keeps_only_multinests_last_dump(tmp_path):
    table = 0.001 * markov(100, dim=6) + [0.7, 0.02, 0, 0.8, 2, -5]
    chain = load(write_cosmosis(tmp_path / "run.txt", "sampler=multinest", table, "nsample=60\nlog_z=-3.5"))
    assert (len(chain), chain.kind, chain.ln_z) == (60, "nested", -3.5)
    np.testing.assert_allclose(chain.column("sigma8"), table[40:, 3])


def test_montepython_scales_and_restarts(tmp_path):
    (tmp_path / "log.param").write_text(
        "data.experiments=['Planck', 'bao']\n"
        "data.parameters['omega_b'] = [2.2, 0.5, None, 0.02, 0.01, 'cosmo']\n"
        "data.parameters['h'] = [0.7, -1, -1, 0.01, 1, 'cosmo'] # no limits\n"
        "data.parameters['w0_fld'] = [-1, None, None, 0, 1, 'cosmo']\n"
        "#data.parameters['sigma8'] = [0, None, None, 0, 1, 'derived']\n"
        "data.parameters['last'] = [0, None, None, 0, 1, 'derived_lkl']\n"
        "data.parameters['Omega_m'] = [0, None, None, 0, 1, 'derived']\n"
    )
    table = np.column_stack([WEIGHTS, np.ones(400), VALUES[:, [0, 2, 1]] * [100, 0.01, 2.5], WEIGHTS])
    np.savetxt(tmp_path / "2020-01-01_500__1.txt", table[:200])
    np.savetxt(tmp_path / "2020-02-02_900__1.txt", table[200:])
    chain = load(tmp_path)
    assert (chain.names, chain.fixed) == (("ombh2", "H0", "omegam", "last"), {"w": -1})
    assert (chain.likelihoods, chain.bounds["ombh2"]) == (("Planck", "bao"), (0.005, np.inf))
    np.testing.assert_allclose(chain.samples().values, VALUES[:, [0, 2]])
    assert len(load(tmp_path / "2020-01-01_500")) == len(load(tmp_path / "2020-01-01_500_")) == 200


def nested_run(seed, live=200, deaths=2400):
    """An exact run on a unit Gaussian in a disc of radius 10, where Z = 1 / (100π)."""
    rng = np.random.default_rng(seed)
    area, birth, dead = rng.uniform(size=live), np.full(live, -np.inf), []
    for _ in range(deaths):
        worst = area.argmax()
        dead.append((area[worst], birth[worst]))
        birth[worst] = -50 * area[worst] - np.log(2 * np.pi)
        area[worst] *= rng.uniform()

    def table(area, birth):
        angle, radius = rng.uniform(0, 2 * np.pi, len(area)), 10 * np.sqrt(area)
        return np.c_[radius * np.cos(angle), radius * np.sin(angle), -50 * area - np.log(2 * np.pi), birth]

    return table(*np.transpose(dead)), table(area, birth)


def test_polychord_and_multinest(tmp_path):
    import anesthetic

    dead, live = nested_run(0)
    np.savetxt(tmp_path / "pc_dead-birth.txt", dead)
    np.savetxt(tmp_path / "pc_phys_live-birth.txt", live)
    (tmp_path / "pc.paramnames").write_text("a a\nb b\n")
    np.savetxt(tmp_path / "old-ev.dat", np.c_[dead[:, :3], np.ones((len(dead), 2))])
    np.savetxt(tmp_path / "old-phys_live.points", np.c_[live[:, :3], np.ones(len(live))])
    chain, theirs = load(tmp_path / "pc"), anesthetic.read_chains(str(tmp_path / "pc"))
    assert abs(chain.ln_z + np.log(100 * np.pi)) < 3 * chain.ln_z_err
    assert chain.ln_z == pytest.approx(theirs.logZ(), abs=1e-3)
    assert chain.ln_z_err == pytest.approx(theirs.logZ(2000).std(), rel=0.1)
    np.testing.assert_allclose(chain.samples().cov, np.eye(2), atol=0.15)
    for other in (load(theirs), load(tmp_path / "old-"), load(tmp_path / "pc_dead-birth.txt")):
        assert (other.kind, other.ln_z) == ("nested", pytest.approx(chain.ln_z, abs=1e-3))
        np.testing.assert_allclose(other.samples().cov, chain.samples().cov, atol=1e-3)


def test_multinests_weighted_file_holds_minus_two_log_likelihood(tmp_path):
    np.savetxt(tmp_path / "run-.txt", np.c_[WEIGHTS, np.full(400, 6), VALUES])
    (tmp_path / "run-stats.dat").write_text(
        "Nested Sampling Global Log-Evidence   :   -0.25E+01  +/-   0.1E+00\n"
    )
    chain = load(tmp_path / "run-.txt")
    assert (chain.names, chain.ln_z, chain.ln_z_err) == (("x0", "x1", "x2"), -2.5, 0.1)
    assert (chain.log_likelihood == -3).all()


def test_tables_and_objects_agree(tmp_path):
    import anesthetic
    import getdist
    import pandas as pd

    columns = dict(zip(NAMES, VALUES.T, strict=True))
    frame = pd.DataFrame(columns | {"Weight": WEIGHTS, "comment": "text"})
    frame.to_csv(tmp_path / "indexed.csv", sep=";", decimal=",")
    chains = [
        load(write_csv(tmp_path / "log.csv", columns | {"log_weight": np.log(WEIGHTS) - 900})),
        load(tmp_path / "indexed.csv"),
        load(frame),
        load(columns, weights=WEIGHTS),
        load(VALUES, names=NAMES, weights=WEIGHTS),
        load(getdist.MCSamples(samples=VALUES, weights=WEIGHTS, names=["omegabh2", "omegach2", "H0"])),
        load(anesthetic.MCMCSamples(VALUES, columns=NAMES, weights=WEIGHTS)),
    ]
    for chain in chains:
        assert (chain.names, chain.kind) == (NAMES, "mcmc")
        np.testing.assert_allclose(chain.samples().cov, np.cov(VALUES.T, aweights=WEIGHTS), rtol=1e-8)
    assert VALUES.flags.writeable


def test_walkers_of_an_array_and_of_a_table(tmp_path):
    steps = np.stack([markov(50, seed) for seed in range(4)], axis=1)
    path = write_csv(tmp_path / "run.csv", {"walker": np.arange(200) % 4, "a": steps[:, :, 0].ravel()})
    for chain in (load(steps, names=["a", "b", "c"], burn_in=0), load(path, burn_in=0)):
        assert chain.lengths == (50,) * 4
        np.testing.assert_allclose(chain.column("a"), steps[:, :, 0].T.ravel())


@pytest.mark.parametrize(
    ("source", "format", "name", "mean", "std"),
    [
        ("planck2018_cobaya", "cobaya", "H0", 67.38, 0.53),
        ("planck_des/Planck18TTTEEE", "CosmoMC", "H0", 68.02, 0.74),
        ("des_nautilus/dovekie_bao_lcdm_nautilus.txt", "CosmoSIS", "omegam", 0.306, 0.008),
    ],
)
def test_real_runs(real_chains, source, format, name, mean, std):
    chain = load(real_chains / source)
    samples = chain.samples([name])
    assert chain.format == format
    assert (samples.mean[0], samples.cov[0, 0] ** 0.5) == pytest.approx((mean, std), abs=0.1 * std)


def test_real_nested_runs(real_chains):
    import anesthetic

    runs = [
        load(real_chains / f"des_nautilus/{name}_lcdm_nautilus") for name in ("dovekie_bao", "dovekie", "bao")
    ]
    assert runs[0].ln_z - runs[1].ln_z - runs[2].ln_z == pytest.approx(0.385, abs=1e-3)
    for root in (str(real_chains / "nested_toy/pc"), str(real_chains / "nested_toy/mn")):
        chain, theirs = load(root), anesthetic.read_chains(root)
        assert chain.ln_z == pytest.approx(theirs.logZ(), abs=1e-3)
        assert chain.samples(["x4"]).mean[0] == pytest.approx(theirs.x4.mean(), abs=1e-3)


def test_real_montepython_run(real_chains):
    chain = load(real_chains / "montepython")
    assert chain.samples(["x0", "As", "A_planck"]).mean == pytest.approx([0.0223, 2.2e-9, 1], rel=0.05)
    assert min(chain.burn_in) > 100
