"""Against an independent, slow implementation on CAMB, and against published constraints."""

import json
from pathlib import Path

import numpy as np
import pytest
from cosmologies import FAST, PLANCK, TAKAHASHI, log_like, model_of

REFERENCE = json.loads(Path(__file__).with_name("likelihood_values.json").read_text())
VARIED = tuple(REFERENCE[0]["params"])
theories = pytest.mark.parametrize("theory", [FAST, "camb"])


def omegam_posterior(model, **others):
    """The mean and width of Ω_m in flat ΛCDM, with a flat prior, and the least χ²."""
    omegam = np.linspace(0.08, 0.55, 236)
    values = np.array([log_like(model, H0=70, omch2=0.49 * m - 0.02289, **others) for m in omegam])
    weights = np.exp(values - values.max())
    mean = np.average(omegam, weights=weights)
    return mean, np.sqrt(np.average((omegam - mean) ** 2, weights=weights))


@theories
def test_bao(theory):
    model = model_of("BAO", VARIED, theory)
    for entry in REFERENCE:
        assert -2 * log_like(model, entry["params"]) == pytest.approx(entry["bao_chi2"], rel=2e-3)


@theories
def test_snls(theory, real_data):
    model = model_of("SNLS", VARIED, theory)
    found = [log_like(model, entry["params"]) for entry in REFERENCE]
    assert found == pytest.approx([entry["snls_loglike"] for entry in REFERENCE], abs=0.002)


@theories
def test_cfhtlens(theory, real_data):
    model = model_of("CFHTLenS", VARIED, theory, TAKAHASHI)
    (probe,) = model.likelihood.values()
    for entry in REFERENCE:
        log_like(model, entry["params"])
        error = probe.last_residual - probe.data.residual(np.array(entry["cfhtlens_xi"]))
        assert error @ error < 0.05


def test_desi_dr2_alone():
    mean, width = omegam_posterior(model_of({"BAO": {"dataset": "desi_dr2", "free_rdrag": True}}))
    assert (mean, width) == pytest.approx((0.2973, 0.0086), abs=5e-4)


def test_desi_dr2_is_the_published_file_rounded(real_data):
    (probe,) = model_of({"BAO": {"dataset": "desi_dr2"}}).likelihood.values()
    order = [*range(11), 12, 11]
    values = np.loadtxt(real_data / "desi_dr2/desi_gaussian_bao_ALL_GCcomb_mean.txt", usecols=1)[order]
    covariance = np.loadtxt(real_data / "desi_dr2/desi_gaussian_bao_ALL_GCcomb_cov.txt")[np.ix_(order, order)]
    assert probe.data.values == pytest.approx(values, abs=5e-4)
    assert probe.data.covariance == pytest.approx(covariance, rel=0.015)


def test_desis_own_files_are_a_users_table(real_data):
    mean, covariance = (
        str(real_data / f"desi_dr2/desi_gaussian_bao_ALL_GCcomb_{n}.txt") for n in ("mean", "cov")
    )
    theirs = log_like(model_of({"BAO": {"table": mean, "covariance": covariance}}))
    assert theirs == pytest.approx(log_like(model_of({"BAO": {"dataset": "desi_dr2"}})), rel=0.01)


def test_snls_alone(real_data):
    assert omegam_posterior(model_of("SNLS")) == pytest.approx((0.231, 0.039), abs=1e-3)


def test_snls_alpha_and_beta(real_data):
    model = model_of({"SNLS": {"sample_alpha_beta": True}})
    grid = np.meshgrid(np.linspace(0.9, 2, 15), np.linspace(2.7, 3.8, 15), np.linspace(0.08, 0.42, 12))
    alpha, beta, omegam = (axis.ravel() for axis in grid)
    values = np.array(
        [
            log_like(model, H0=70, omch2=0.49 * m - 0.02289, alpha=a, beta=b)
            for a, b, m in zip(alpha, beta, omegam, strict=True)
        ]
    )
    weights = np.exp(values - values.max())
    means = np.average([alpha, beta], weights=weights, axis=1)
    assert means == pytest.approx([1.436, 3.264], abs=0.05 * 0.11)
    assert np.sqrt(np.diag(np.cov(alpha, beta, aweights=weights, ddof=0))) == pytest.approx(
        [0.108, 0.110], abs=2e-3
    )


def test_binned_jla_alone(real_data):
    model = model_of({"JLA": {"dataset": "binned"}})
    assert omegam_posterior(model) == pytest.approx((0.2945, 0.0337), abs=3.5e-3)
    numbers = np.loadtxt(real_data / "jla_binned/jla_mub_covmatrix.dat")[1:].reshape(31, 31)
    offset_term = np.log(np.linalg.inv(numbers).sum() / (2 * np.pi))
    best = log_like(model, PLANCK, H0=70, omch2=0.49 * 0.2945 - 0.02289)
    assert -2 * best - offset_term == pytest.approx(33.62, abs=0.02)
