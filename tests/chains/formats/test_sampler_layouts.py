"""Layouts as CosmoSIS 3.25 and cobaya's PolyChord interface write them."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from chain_files import markov, write_csv

from cosmogain.chains import load
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError
from cosmogain.stats import gain

RNG = np.random.default_rng(0)
X = RNG.normal([0.3, 0.7], 0.02, (3000, 2))
LIKE = -0.5 * np.sum(((X - [0.3, 0.7]) / 0.02) ** 2, axis=1)
PRIOR, ONES = np.full(len(X), -np.log(0.16)), np.ones(len(X))
LN_Z = np.log(2 * np.pi * 0.02**2 / 0.16)


def cosmosis(folder, settings, columns, footer=""):
    names = [
        "cosmological_parameters--omega_m",
        "cosmological_parameters--h0",
        *(name for name, _ in columns),
    ]
    values = "[cosmological_parameters]\nomega_m = 0.1 0.3 0.5 ; matter\nh0 = 0.5 0.7 0.9"
    ini = f"START_OF_VALUES_INI\n{values}\nEND_OF_VALUES_INI".replace("\n", "\n# ")
    header = "\n".join(["\t".join(names), *f"n_varied=2 {settings}".split(), f"# {ini}"])
    table = np.column_stack([X, *(column for _, column in columns)])
    np.savetxt(folder / "run.txt", table, delimiter="\t", header=header, footer=footer, comments="#")
    return folder / "run.txt"


def test_importance_sampling_repeats_the_old_columns(tmp_path):
    shift = (X[:, 0] - 0.3) / 0.02
    old = [("a--b", ONES), ("prior", 0 * ONES), ("like", LIKE), ("old_weight", ONES), ("old_post", LIKE)]
    new = [("log_weight", shift), ("prior", PRIOR), ("post", LIKE + PRIOR + shift)]
    chain = load(cosmosis(tmp_path, "sampler=importance", [("A--B", X[:, 0]), *old, *new]))
    assert chain.names == ("omegam", "H0", "a--b")
    np.testing.assert_allclose(chain.column("a--b"), X[:, 0])
    np.testing.assert_allclose(chain.log_likelihood, LIKE + shift, atol=1e-12)
    assert chain.samples().mean[0] == pytest.approx(0.32, abs=0.002)


@pytest.mark.parametrize("sampler", ["grid", "list", "maxlike", "fisher"])
def test_rows_that_sample_nothing_are_refused(tmp_path, sampler):
    with pytest.raises(InputError, match=f"{sampler} sampler"):
        load(cosmosis(tmp_path, f"sampler={sampler}", [("prior", PRIOR), ("post", LIKE)]))


def test_draws_of_the_prior_have_no_likelihood(tmp_path):
    post = np.where(X[:, 0] > 0.3, -np.inf, LIKE)
    chain = load(cosmosis(tmp_path, "sampler=apriori", [("prior", PRIOR), ("post", post)]))
    assert (chain.kind, len(chain)) == ("independent", np.isfinite(post).sum())
    assert not chain.log_likelihood.any()


def test_multinests_importance_evidence_is_replaced(tmp_path):
    columns = [("prior", PRIOR), ("like", LIKE), ("post", LIKE + PRIOR), ("weight", ONES)]
    footer = "log_z=-9\nlog_z_error=0.1\nevaluations=10\nsuccesses="
    assert run_evidence(cosmosis(tmp_path, "sampler=multinest ins=False", columns, footer + "9")).ln_z == -9
    found = run_evidence(cosmosis(tmp_path, "sampler=multinest ins=True", columns, footer + "10"))
    assert abs(found.ln_z - LN_Z) < 3 * found.ln_z_err < 0.05
    failing = run_evidence(cosmosis(tmp_path, "sampler=multinest ins=True", columns, footer + "9"))
    assert "failed at some points" in failing.reason


def test_unlabelled_walkers_are_told_apart(tmp_path):
    steps = np.stack([markov(300, seed).repeat(2, axis=0) for seed in range(10)], axis=1)
    chain = load(write_csv(tmp_path / "flat.csv", dict(zip("abc", steps.reshape(-1, 3).T, strict=True))))
    assert (chain.kind, chain.lengths) == ("mcmc", (600,) * 10)
    np.testing.assert_allclose(chain.column("a"), steps[:, :, 0].T.ravel())


class Settings(SimpleNamespace):
    def __init__(self, dim, derived, **options):
        super().__init__(**{"do_clustering": False, "logzero": -1e30, **options})


def run_polychord(logpost, dim, derived, settings, transform, dumper):
    """Writes PolyChord's files from a grid. As there, points of zero probability are not in the prior."""
    axis = (np.arange(50) + 0.5) / 50
    points = [transform(np.array([u, v])) for u in axis for v in axis]
    rows = np.array([[0, (found := logpost(point))[0], *point, *found[1]] for point in points])
    rows = rows[rows[:, 1] > settings.logzero]
    rows[:, 0], rows[:, 1] = np.exp(rows[:, 1]), -2 * rows[:, 1]
    root = Path(settings.base_dir, settings.file_root)
    np.savetxt(f"{root}.txt", rows)
    Path(f"{root}.stats").write_text(f"log(Z)       =  {np.log(rows[:, 0].mean()):.6E} +/-   0.1E-001\n")
    Path(f"{root}.prior_info").write_text(f"nprior = {len(rows)}\nndiscarded = {len(points)}\n")


def test_cobayas_polychord_and_its_raw_files_give_the_normalised_evidence(tmp_path, monkeypatch):
    import cobaya

    module = SimpleNamespace(run_polychord=run_polychord, PolyChordSettings=Settings)
    interface = sys.modules[cobaya.component.get_component_class("polychord", "sampler").__module__]
    monkeypatch.setattr(interface, "load_external_module", lambda *_, **__: module)
    monkeypatch.setattr(interface.polychord, "get_version", classmethod(lambda cls: "1.22.2"), raising=False)
    info = {
        "params": {
            "x": {"prior": {"min": -5, "max": 5}},
            "y": {"prior": {"dist": "norm", "loc": 0, "scale": 1}},
        },
        "prior": {"half": "lambda x: np.log(x > 0)"},
        "likelihood": {"toy": "lambda x, y: -x**2 / 2 - y**2 / 2"},
        "sampler": {"polychord": {"do_clustering": False, "measure_speeds": False}},
        "output": str(tmp_path / "run"),
    }
    with np.errstate(divide="ignore"):
        cobaya.run(info)
    for source in (tmp_path / "run", tmp_path / "run_polychord_raw"):
        chain = load(source)
        assert (chain.kind, chain.names, chain.likelihoods) == ("nested", ("x", "y"), ("toy",))
        np.testing.assert_allclose(chain.log_likelihood, -np.sum(chain.values**2, axis=1) / 2, atol=1e-5)
        assert run_evidence(chain).ln_z == pytest.approx(np.log(np.sqrt(np.pi) / 10), abs=0.01)


def test_anesthetics_nested_samples_bring_their_evidence():
    from anesthetic.examples.perfect_ns import gaussian

    np.random.seed(0)  # noqa: NPY002
    samples = gaussian(200, 2)
    found = run_evidence(samples)
    assert found.ln_z == samples.logZ()
    assert found.ln_z_err == pytest.approx(samples.logZ(500).std(), rel=0.15)


def test_files_and_gains_past_the_limits_are_refused(tmp_path):
    with (tmp_path / "huge.txt").open("w") as file:
        file.truncate(17 * 10**9)  # sparse
    with pytest.raises(InputError, match="17 GB"):
        load(tmp_path / "huge.txt")
    with pytest.raises(InputError, match="up to 1000 parameters"):
        gain(*RNG.random((2, 10, 1001)))
