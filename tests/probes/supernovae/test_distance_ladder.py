"""Pantheon+ with the Cepheids of SH0ES."""

import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import log_like, model_of
from probes.structure import random_covariance

from cosmogain.probes.base import Probe

POINT = {"H0": 71.0, "ombh2": 0.022, "omch2": 0.13}


@pytest.fixture
def ladder(tmp_path, monkeypatch):
    """60 supernovae. Five have Cepheids, and one of those is above z = 0.01."""
    rng, z = np.random.default_rng(4), np.geomspace(0.004, 1.5, 60)
    moduli = 5 * np.log10(z * (1 + 0.7 * z / (1 + z / 4)) * 4100) + 25
    calibrator = np.isin(np.arange(60), [0, 2, 4, 6, 12])
    magnitudes, known = moduli - 19.25 + rng.normal(0, 0.1, 60), np.where(calibrator, moduli + 0.03, -9)
    columns = np.column_stack([z, z * 1.01, magnitudes, known, calibrator])
    header = "zHD zHEL m_b_corr CEPH_DIST IS_CALIBRATOR"
    np.savetxt(tmp_path / "Pantheon+SH0ES.dat", columns, header=header, comments="")
    covariance = random_covariance(np.full(60, 0.1), rng)
    np.savetxt(tmp_path / "Pantheon+SH0ES_STAT+SYS.cov", covariance.ravel(), header="60", comments="")
    monkeypatch.setattr(Probe, "data_folder", lambda self, name: tmp_path)
    return columns, covariance


def test_against_the_whole_covariance(ladder):
    columns, covariance = ladder
    kept = (columns[:, 0] > 0.01) | (columns[:, 4] == 1)
    z, z_helio, magnitudes, known, calibrator = columns[kept].T
    model = model_of("PantheonPlusSH0ES")
    ours, (probe,) = log_like(model, POINT), model.likelihood.values()
    angular = model.provider.get_angular_diameter_distance(z)
    moduli = np.where(calibrator, known, 5 * np.log10((1 + z) * (1 + z_helio) * angular) + 25)
    inverse, residual = np.linalg.inv(covariance[np.ix_(kept, kept)]), magnitudes - moduli
    chi2 = residual @ inverse @ residual - (inverse @ residual).sum() ** 2 / inverse.sum()
    assert -2 * ours == pytest.approx(chi2, abs=1e-4)
    assert probe.predicted_points() == pytest.approx(moduli, abs=1e-5)
    assert np.count_nonzero(np.asarray(probe.data_points().labels.quantity) == "calibrator") == 5


@pytest.mark.parametrize("other", ["SH0ES", "PantheonPlus"])
def test_it_holds_both(ladder, other):
    with pytest.raises(LoggedError, match="twice"):
        model_of({"PantheonPlusSH0ES": None, other: None})


def test_the_pair_is_refused_with_the_remedy(ladder):
    with pytest.raises(LoggedError, match="PantheonPlusSH0ES holds both"):
        model_of({"PantheonPlus": None, "SH0ES": None})


def test_flat_lcdm(real_data):
    model, (h0, omegam) = model_of("PantheonPlusSH0ES"), np.mgrid[68:79:23j, 0.24:0.43:20j].reshape(2, -1)
    omch2 = omegam * (h0 / 100) ** 2 - 0.02289
    log_likes = np.array([log_like(model, H0=a, omch2=b) for a, b in zip(h0, omch2, strict=True)])
    weights = np.exp(log_likes - log_likes.max())
    assert np.average(h0, weights=weights) == pytest.approx(73.53, abs=0.03)
    assert np.cov(h0, aweights=weights, ddof=0) ** 0.5 == pytest.approx(1.0, abs=0.05)
    assert np.average(omegam, weights=weights) == pytest.approx(0.332, abs=0.001)
    assert -2 * log_like(model, H0=73.53, omch2=0.332 * 0.7353**2 - 0.02289) == pytest.approx(
        1452.0, abs=0.05
    )
