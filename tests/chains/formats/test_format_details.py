"""What each format says beyond its columns, and which files make one run."""

import importlib.util
import json
import shutil

import format_writers as writers
import h5py
import numpy as np
import pytest
from chain_files import markov, write_cobaya

from cosmogain.chains import load
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError

Z = np.random.default_rng(0).normal(size=(800, 2))
H0, OMEGAM, LN_L = 68 + Z[:, 0], 0.3 + 0.02 * Z[:, 1], -(Z**2).sum(axis=1) / 2
RUN = writers.Run({"H0": H0, "omegam": OMEGAM}, LN_L, {"H0": ("H0", 1), "omegam": ("omegam", 1)})


def nested_points(live=100, deaths=1200):
    """A unit Gaussian in a disc of radius 10, each point at its expected volume. Z = 1 / 50."""
    rng = np.random.default_rng(1)
    dead = np.exp(-np.arange(1, deaths + 1) / live)
    volume = np.append(dead, dead[-1] * np.arange(live, 0, -1) / (live + 1))
    angle, radius = rng.uniform(0, 2 * np.pi, len(volume)), 10 * np.sqrt(volume)
    widths = np.append(dead * np.sinh(1 / live), np.full(live, dead[-1] / live))
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)], -50 * volume, widths


@pytest.fixture(scope="module")
def nested():
    from anesthetic import NestedSamples

    points, ln_l, _ = nested_points()
    births = np.append(np.full(100, -np.inf), ln_l[:-100])
    return NestedSamples(points, columns=["a", "b"], logL=ln_l, logL_birth=births, labels=["$a$", "$b$"])


@pytest.mark.parametrize(
    "save",
    [
        lambda samples, path: samples.to_csv(path / "run.csv"),
        lambda samples, path: samples.to_csv(path / "run.csv.gz"),
        lambda samples, path: samples.to_csv(path / "run.csv", sep=";"),
        lambda samples, path: samples.to_csv(path / "run.csv", index=False),
        lambda samples, path: samples.drop_labels().to_csv(path / "run.csv"),
        lambda samples, path: samples.to_parquet(path / "run.parquet"),
    ],
)
def test_anesthetics_nested_run_has_its_weights_and_evidence(tmp_path, nested, save):
    save(nested, tmp_path)
    chain = load(tmp_path)
    assert (chain.names, chain.kind) == (("a", "b"), "nested")
    assert run_evidence(chain).ln_z == pytest.approx(nested.logZ(), abs=1e-6)
    assert chain.ln_z == pytest.approx(-np.log(50), abs=0.03)
    assert chain.samples().cov[0, 0] == pytest.approx(nested.a.var(), rel=0.01)


@pytest.mark.parametrize(
    "part", [lambda s: s.iloc[150:], lambda s: s.iloc[s.a.to_numpy() > 0], lambda s: s.iloc[:-300]]
)
def test_a_part_of_a_nested_run_does_not_pass_for_the_whole(tmp_path, nested, part):
    part(nested).to_csv(tmp_path / "run.csv")
    chain = load(tmp_path / "run.csv")
    assert chain.ln_z is None
    assert chain.samples().mean[0] == pytest.approx(part(nested).a.mean())


def test_anesthetics_markov_chain_has_its_weights_and_labels(tmp_path):
    from anesthetic import MCMCSamples

    weights = np.arange(800) % 3 + 1
    MCMCSamples(H0[:, None], columns=["H0"], weights=weights, labels=["$H_0$"]).to_csv(tmp_path / "run.csv")
    chain = load(tmp_path / "run.csv", burn_in=0)
    assert (chain.labels, chain.weights.tolist()) == ({"H0": "H_0"}, weights.tolist())


def multinest_in_cosmosis(path, first=0):
    points, ln_l, widths = nested_points()
    weights = np.exp(ln_l) * widths
    table = np.c_[points, ln_l, ln_l, weights / weights.sum()][first:]
    header = "a--x\ta--y\tlike\tpost\tweight\nsampler=multinest\nlive_points=100\nins=True"
    np.savetxt(
        path, table, header=header, footer=f"nsample={len(points)}\nlog_z=-6.3\nlog_z_error=0.1", comments="#"
    )
    return path


def test_multinests_plain_evidence_comes_from_its_weights(tmp_path):
    found = run_evidence(multinest_in_cosmosis(tmp_path / "run.txt"))
    assert found.ln_z == pytest.approx(-np.log(50), abs=0.01)
    assert found.ln_z_err == pytest.approx(np.sqrt((np.log(50) - 1) / 100), rel=0.02)


def test_multinests_rows_without_their_start_give_no_evidence(tmp_path):
    assert load(multinest_in_cosmosis(tmp_path / "run.txt", first=100)).ln_z is None


def test_a_column_that_cosmosis_repeats_is_read_once(tmp_path):
    names = ["cosmological_parameters--omega_m", *["COSMOLOGICAL_PARAMETERS--OMEGA_M"] * 2, "post"]
    table = np.c_[OMEGAM, 2 * OMEGAM, OMEGAM, -(Z[:, 1] ** 2) / 2]
    np.savetxt(tmp_path / "run.txt", table, header="\t".join(names) + "\nn_varied=1", comments="#")
    chain = load(tmp_path / "run.txt", burn_in=0)
    assert chain.names == ("omegam",)
    np.testing.assert_allclose(chain.column("omegam"), OMEGAM)


@pytest.mark.parametrize("length", range(60, 76))
def test_long_lines_of_cosmosiss_settings_span_fits_cards(tmp_path, length):
    line = f"likelihoods = {'x' * (length - 14)} bao sn"
    ini = ["START_OF_PARAMS_INI", "[pipeline]", line, "debug = F", "END_OF_PARAMS_INI"]
    chain = load(writers.cosmosis_fits(tmp_path, RUN, ini))
    assert (chain.likelihoods, chain.bounds["omegam"]) == (tuple(line.split()[2:]), (0.1, 0.6))


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("prior_share", [0, 0.3])
def test_cosmomcs_chi2_prior_is_of_the_tempered_posterior(tmp_path, stated, prior_share):
    z = np.sqrt(2) * Z[:, 0]
    data, second = (1 - prior_share) * z**2 + 10, (z**2 + 10) / 4
    np.savetxt(
        tmp_path / "run_1.txt", np.c_[np.ones(800), second, 68 + z, data, 2 * second - data], fmt="%.7E"
    )
    (tmp_path / "run.paramnames").write_text("H0\nchi2_A*\nchi2_prior*\n")
    if stated:
        (tmp_path / "run.inputparams").write_text("temperature = 2\n")
    elif prior_share:
        with pytest.raises(InputError, match="negative chi2_prior"):
            load(tmp_path / "run")
        return
    chain = load(tmp_path / "run", burn_in=0)
    np.testing.assert_allclose(chain.log_likelihood, -data / 2, atol=1e-5)
    np.testing.assert_allclose(chain.log_prior, -prior_share * z**2 / 2, atol=1e-5)
    np.testing.assert_allclose(np.ptp(np.log(chain.weights) + z**2 / 4), 0, atol=1e-5)


@pytest.mark.parametrize("converted", [True, False])
@pytest.mark.parametrize("sampler", ["NS", "PC"])
def test_montepythons_nested_runs(tmp_path, sampler, converted):
    (tmp_path / "log.param").write_text(
        "data.parameters['H0'] = [68, 50, 90, 1, 1, 'cosmo']\n"
        "data.parameters['age'] = [0, None, None, 0, 1, 'derived']\n"
        "data.parameters['Omega_m'] = [3, 1, 6, 1, 0.1, 'cosmo', 'gaussian', 3, 0.5]\n"
    )
    (own := tmp_path / sampler).mkdir()
    weights, ln_l, age = np.full(800, 1 / 800), LN_L, 14 + markov(800)[:, 0]
    (own / "run.paramnames").write_text("H0\nOmega_m\nage")
    root = "run-" if sampler == "NS" else "run"
    np.savetxt(own / f"{root}.txt", np.c_[weights, -2 * ln_l, H0, 10 * OMEGAM, age])
    summary = (
        ("run-stats.dat", "Nested Sampling Global Log-Evidence :")
        if sampler == "NS"
        else ("run.stats", "log(Z) =")
    )
    (own / summary[0]).write_text(f"{summary[1]} -0.45E+01 +/- 0.1E+00\n")
    if converted:
        last = np.c_[age, 10 * OMEGAM] if sampler == "NS" else np.c_[10 * OMEGAM, age]
        np.savetxt(tmp_path / f"chain_{sampler}__accepted.txt", np.c_[weights, -ln_l, H0, last])
    for source in (tmp_path, own, own / root, own / f"{root}.txt"):
        chain = load(source)
        assert (chain.kind, chain.ln_z, chain.sampled) == ("nested", -4.5, ("H0", "omegam"))
        assert chain.priors["omegam"].args == pytest.approx({"loc": 0.3, "scale": 0.05})
        np.testing.assert_allclose([chain.column("omegam"), chain.log_likelihood], [OMEGAM, ln_l])
    np.savetxt(tmp_path / "2020-01-01_5__1.txt", np.ones((5, 5)))
    with pytest.raises(InputError, match="output of 2 samplers"):
        load(tmp_path)


def test_ultranests_folder(tmp_path):
    run = writers.ultranest(tmp_path, RUN) / "run1"
    np.savetxt(run / "chains/weighted_post_untransformed.txt", np.ones((5, 3)), header="w l H0", comments="")
    for source in (tmp_path, run, run / "chains/weighted_post_untransformed.txt", run / "info/results.json"):
        chain = load(source)
        assert (len(chain), chain.ln_z, chain.ln_z_err, chain.sampled) == (800, -5, 0.1, ("H0",))
    shutil.copytree(run, tmp_path / "run2")
    with pytest.raises(InputError, match="2 runs of UltraNest"):
        load(tmp_path)
    (run / "info/results.json").write_text(json.dumps({"logz": 1}))
    with pytest.raises(InputError, match=r"results\.json is not as UltraNest writes it"):
        load(run)
    (run / "info/results.json").unlink()
    with pytest.raises(InputError, match="when it finishes"):
        load(run)


def test_emcees_groups_and_names(tmp_path):
    path = writers.emcee(tmp_path, RUN)
    (tmp_path / "run.paramnames").unlink()
    chain = load(path, burn_in=0, names=["H0", "omegam"])
    assert (chain.names, chain.lengths, chain.kind) == (("H0", "omegam"), (200,) * 4, "mcmc")
    writers.emcee(tmp_path, RUN, "second")
    with pytest.raises(InputError, match=r"holds 2 chains.*run\.h5:second"):
        load(path)
    assert len(load(f"{path}:second", burn_in=0)) == 800
    with h5py.File(path, "a") as file:
        file["second"].attrs["iteration"] = 0
    with pytest.raises(InputError, match="no samples yet"):
        load(f"{path}:second")


@pytest.mark.parametrize("library", ["emcee", "pymc"])
def test_arvizs_lp_is_only_used_where_it_is_in_the_parameters_themselves(tmp_path, library):
    chain = load(writers.arviz(tmp_path, RUN, library), burn_in=0)
    assert (chain.log_posterior is not None, chain.lengths) == (library == "emcee", (200,) * 4)


@pytest.mark.parametrize(("steps", "walkers"), [(300, 8), (30, 100)])
@pytest.mark.parametrize("swapped", [False, True])
def test_steps_are_told_from_walkers_in_either_order(tmp_path, steps, walkers, swapped):
    values = np.stack([markov(steps, seed) for seed in range(walkers)], axis=1)
    np.save(tmp_path / "run.npy", values.swapaxes(0, 1) if swapped else values)
    assert load(tmp_path / "run.npy", burn_in=0, names=["a", "b", "c"]).lengths == (steps,) * walkers


def test_arrays_as_people_save_them(tmp_path):
    steps = np.stack([markov(200, seed, dim=2) for seed in range(4)], axis=1)
    np.savez(tmp_path / "vector.npz", H0=H0, omegam=OMEGAM, bias=steps.reshape(-1, 2))
    assert load(tmp_path / "vector.npz").names == ("H0", "omegam", "bias_0", "bias_1")
    ln_p = -(steps**2).sum(axis=2) / 2
    np.savez(
        tmp_path / "old.npz",
        chain=steps.swapaxes(0, 1),
        lnprob=ln_p,
        labels=["a", "b"],
        age=np.sin(steps[..., 0]),
    )
    chain = load(tmp_path / "old.npz", burn_in=0)
    assert (chain.sampled, chain.derived) == (("a", "b"), {"age"})
    np.testing.assert_allclose(
        [chain.column("a"), chain.log_posterior], [steps[..., 0].T.ravel(), ln_p.T.ravel()]
    )


def test_what_cannot_be_read_says_why(tmp_path, monkeypatch):
    np.save(tmp_path / "objects.npy", np.array([{"H0": H0}]))
    np.savez(tmp_path / "objects.npz", H0=H0, info=np.array({}))
    np.savez(tmp_path / "uneven.npz", samples=Z, weights=np.ones(700))
    (tmp_path / "run.pkl").touch()
    (tmp_path / "run.npy.gz").touch()
    writers.parquet(tmp_path, RUN)
    monkeypatch.setattr(
        "cosmogain.chains.formats.tables.parquet.find_spec", lambda name: importlib.util.find_spec("absent")
    )
    causes = {"objects.npy": "pickle", "objects.npz": "pickle", "run.pkl": "pickle", "run.npy.gz": "Unpack"}
    for name, cause in (
        causes | {"uneven.npz": "weights has the shape", "run.parquet": "needs pyarrow"}
    ).items():
        with pytest.raises(InputError, match=cause):
            load(tmp_path / name)


def test_a_best_fit_is_no_chain(tmp_path):
    root = write_cobaya(tmp_path / "run", [markov(300)])
    for ending in ("minimum", "bestfit"):
        shutil.copy(f"{root}.1.txt", f"{root}.{ending}.txt")
    shutil.copy(f"{root}.updated.yaml", f"{root}.minimize.updated.yaml")
    assert load(tmp_path).lengths == (300,)
    with pytest.raises(InputError, match="best fit"):
        load(f"{root}.minimum.txt")


@pytest.mark.parametrize(
    "stems",
    ["planck_2015 planck_2018", "wmap_7 wmap_9", "des_1 des_3", "mnu_0.06 mnu_0.12", "planck planck_2018"],
)
def test_years_and_releases_are_no_ranks(tmp_path, stems):
    for rows, stem in zip((500, 800), stems.split(), strict=True):
        np.savetxt(tmp_path / f"{stem}.txt", np.c_[H0, OMEGAM][:rows], header="H0 omegam")
    with pytest.raises(InputError, match="holds 2 chains"):
        load(tmp_path)
    assert [len(load(tmp_path / stem, burn_in=0)) for stem in stems.split()] == [500, 800]


def test_runs_that_share_their_names_are_still_two(tmp_path):
    for year in (2015, 2018):
        np.savetxt(tmp_path / f"planck_{year}.txt", RUN.matrix(1, -LN_L))
    (tmp_path / "planck.paramnames").write_text("H0\nomegam\n")
    with pytest.raises(InputError, match=r"Beside it are: .*planck_2015\.txt"):
        load(tmp_path / "planck")
    assert len(load(tmp_path / "planck_2018.txt", burn_in=0)) == 800


def test_cosmosiss_ranks_share_their_settings(tmp_path):
    text = writers.cosmosis(tmp_path, RUN).read_text()
    for rank in (1, 2):
        (tmp_path / f"desi_{rank}.txt").write_text(text)
    assert len(load(tmp_path / "desi", burn_in=0).lengths) == 8
    (tmp_path / "desi_2.txt").write_text(text.replace("0.1 0.35 0.6", "0.2 0.35 0.6"))
    with pytest.raises(InputError, match="separate runs"):
        load(tmp_path / "desi")


def test_a_root_of_two_files_is_not_guessed(tmp_path):
    for write in (writers.csv, writers.npz):
        write(tmp_path, RUN)
    with pytest.raises(InputError, match="could be any of"):
        load(tmp_path / "run")


def test_a_gzipped_copy_is_not_read_twice(tmp_path):
    writers.gzipped(writers.getdist)(tmp_path, RUN)
    assert len(load(writers.getdist(tmp_path, RUN), burn_in=0)) == 800
