"""Today's supernovae, Planck 2018 and SH0ES."""

import shutil

import numpy as np
import pytest
from cobaya import get_model
from cobaya.log import LoggedError
from cosmologies import BACKGROUND, PLANCK, log_like, model_of

from cosmogain.chains import load
from cosmogain.common.errors import InputError
from cosmogain.posteriors.stored import stored_posterior
from cosmogain.theory.background.acoustic import cosmomc_theta
from cosmogain.theory.background.expansion import Background

SUPERNOVAE = {
    "PantheonPlus": ("pantheon_plus/config.dataset", 0.332, 0.018),
    "DESDovekie": ("des_dovekie/config.dataset", 0.3303, 0.0153),
    "Union3": ("union3/full_long.dataset", 0.358, 0.027),
}


@pytest.mark.parametrize("name", SUPERNOVAE)
def test_omegam_in_flat_lcdm(real_data, name):
    model, omegam = model_of(name), np.linspace(0.2, 0.55, 141)
    log_likes = np.array([log_like(model, H0=70, omch2=0.49 * value - 0.02289) for value in omegam])
    weights = np.exp(log_likes - log_likes.max())
    found = np.average(omegam, weights=weights), np.sqrt(np.cov(omegam, aweights=weights, ddof=0))
    assert found == pytest.approx(SUPERNOVAE[name][1:], abs=6e-4)
    if name == "PantheonPlus":
        assert -2 * log_likes.max() == pytest.approx(1402.9, abs=0.05)


@pytest.mark.parametrize("name", SUPERNOVAE)
def test_against_cobayas_own(real_data, name, monkeypatch, tmp_path):
    from cobaya.likelihoods.base_classes import SN

    monkeypatch.setattr(SN, "install_options", {})
    dataset = real_data / SUPERNOVAE[name][0]
    (tmp_path / name.replace("DES", "DES-")).symlink_to(dataset.parent)
    shutil.copy(dataset, tmp_path)
    likelihood = {f"sn.{name.lower()}": {"path": str(tmp_path), "dataset_file": dataset.name}}
    varied = [*BACKGROUND, "omk", "w"]
    params = {param: {"prior": [-100, 100]} for param in varied}
    theirs = get_model({"theory": {"camb": None}, "likelihood": likelihood, "params": params, "debug": 40})
    ours = model_of(name, varied)
    for point in ({"omk": 0.0, "w": -1.0}, {"omk": -0.1, "w": -0.8}, {"omk": 0.1, "w": -1.3, "H0": 60.0}):
        assert log_like(ours, **point) == pytest.approx(log_like(theirs, **point), abs=2e-3)


def test_two_compilations_are_not_independent(real_data):
    with pytest.raises(LoggedError, match="nearby supernovae twice"):
        model_of({"Union3": None, "JLA": {"dataset": "binned"}})


def test_sh0es():
    model = model_of("SH0ES")
    assert log_like(model) == pytest.approx(-0.5 * ((PLANCK["H0"] - 73.04) / 1.04) ** 2)
    assert "2112.04510" in model.likelihood["cosmogain.probes.SH0ES"].get_bibtex()


def test_planck2018_keeps_the_published_acoustic_scale():
    """It is not among the figures given, and tests the narrowest direction of their covariance."""
    normal = stored_posterior("planck2018", ["H0", "ombh2", "omch2"]).density
    draws = np.random.default_rng(0).multivariate_normal(normal.mean, normal.cov, 1000)
    theta = [100 * cosmomc_theta(Background(h0 / 100, ombh2, omch2)) for h0, ombh2, omch2 in draws]
    assert np.mean(theta) == pytest.approx(1.04092, abs=1e-4)
    assert np.std(theta) == pytest.approx(0.00031, rel=0.1)


def test_planck2018_against_a_chain(real_chains):
    stored, chain = stored_posterior("planck2018"), load(real_chains / "planck2018_cobaya")
    values = np.array([chain.columns[name] for name in stored.names])
    whiten = np.linalg.inv(np.linalg.cholesky(stored.density.cov))
    shift = whiten @ (np.average(values, axis=1, weights=chain.weights) - stored.density.mean)
    widths = np.sqrt(np.linalg.eigvalsh(np.cov(whiten @ values, aweights=chain.weights)))
    assert np.linalg.norm(shift) < 0.25
    assert widths == pytest.approx(1, abs=0.12)


def test_a_model_that_a_prior_does_not_constrain():
    with pytest.raises(InputError, match="does not constrain") as refusal:
        stored_posterior("wmap9", model="w0wa")
    # A range for the new parameter is no remedy, since the others would shift too.
    assert str(refusal.value).endswith("would shift too. Use a chain of that model.")


def test_planck2018_already_holds_the_lensing(real_data):
    with pytest.raises(LoggedError, match="CMB lensing twice"):
        likelihood = {"Posterior": {"source": "planck2018"}, "PlanckLensing": None}
        model_of(likelihood, [*BACKGROUND, "As", "ns", "tau"])
