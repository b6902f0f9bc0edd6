import numpy as np
import pytest
from cobaya.log import LoggedError
from probes.structure import COSMOLOGIES, LIGHT, chi2, exact, model_of, random_covariance, save, use_data

STEM = "sdss_DR11CMASS_RSD_bao"


def write_synthetic(folder, rng):
    errors = np.array([0.2, 0.03, 0.04])
    for name in ("Samushia", "Beutler"):
        values = " ".join(map(str, rng.normal([14, 0.68, 0.45], errors)))
        lines = ["zeff = 0.57", f"bao_measurement = {values}", f"bao_invcov_file = {STEM}_invcov_{name}.txt"]
        (folder / f"{STEM}_{name}.dataset").write_text("\n".join(lines))
        save(folder / f"{STEM}_invcov_{name}.txt", np.linalg.inv(random_covariance(errors, rng)))


@pytest.fixture(params=["real", "synthetic"])
def folder(request):
    return use_data(request.param, "rsd", write_synthetic, request)


@pytest.mark.parametrize("cosmology", COSMOLOGIES)
@pytest.mark.parametrize("name", ["Samushia", "Beutler"])
def test_agrees_with_camb(folder, name, cosmology):
    results, _ = exact(cosmology)
    volume, _, _, alcock_paczynski = results.get_BAO([0.57], results.Params)[0]
    growth = results.get_fsigma8()[list(results.transfer_redshifts).index(0.57)]
    assert alcock_paczynski == pytest.approx(
        1.57 * results.angular_diameter_distance(0.57) * results.hubble_parameter(0.57) / LIGHT
    )
    text = (folder / f"{STEM}_{name}.dataset").read_text()
    measured = np.array(text.split("bao_measurement =")[1].split()[:3], dtype=float)
    residual = np.array([1 / volume, alcock_paczynski, growth]) - measured
    plain = residual @ np.loadtxt(folder / f"{STEM}_invcov_{name}.txt") @ residual
    assert chi2("RSD", COSMOLOGIES[cosmology], dataset=name) ** 0.5 == pytest.approx(plain**0.5, abs=0.03)


@pytest.mark.parametrize("name", ["samushia", "beutler"])
def test_chi2_at_planck_is_sensible(real_data, name):
    assert 0.35 < chi2("RSD", dataset=name) < 7.8  # the 5% and 95% points for three measurements


def test_cmass_is_not_counted_twice(folder):
    for bao in ({}, {"dataset": "raveri2016"}):
        with pytest.raises(LoggedError, match="BOSS CMASS twice"):
            model_of({"RSD": {}, "BAO": bao})
    with pytest.raises(LoggedError, match="BOSS CMASS twice"):
        model_of({"RSD": {}, "other": {"class": "cosmogain.probes.RSD", "dataset": "beutler"}})
    model = model_of({"RSD": {}, "BAO": {"dataset": "raveri2016_no_cmass"}})
    assert model.likelihood["BAO"].surveys == {"6dFGS", "SDSS MGS", "BOSS LOWZ"}


def test_unknown_analysis():
    with pytest.raises(LoggedError, match="Did you mean 'beutler'"):
        chi2("RSD", dataset="butler")
