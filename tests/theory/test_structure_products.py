import math

import camb
import numpy as np
import pytest
from cobaya import get_model
from cobaya.log import LoggedError
from probes.structure import COSMOLOGIES, FAST, PLANCK, exact


def provider_of(requirements, params=PLANCK, theory=FAST):
    model = get_model({"theory": {theory: None}, "likelihood": {"one": None}, "params": dict(params)})
    model.add_requirements(requirements)
    model.loglike({})
    return model.provider


@pytest.mark.parametrize(
    "change", [{"w": -1.8, "H0": 90}, {"omk": 0.08, "w": -0.6}, {"omk": -0.03, "H0": 55}]
)
def test_lensing_potential_is_within_half_a_per_cent_of_camb(change):
    params = PLANCK | change
    settings = {"lmax": 450, "lens_potential_accuracy": 1, "max_eta_k": 9000, "halofit_version": "takahashi"}
    expected = camb.get_results(camb.set_params(**params, **settings)).get_lens_potential_cls(
        400, raw_cl=True
    )
    spectra = provider_of({"Cl": {"pp": 400}}, params).get_Cl()
    assert spectra["ell"].tolist() == list(range(401))
    assert spectra["pp"][40:] / expected[40:, 0] == pytest.approx(1, abs=0.005)
    assert spectra["pp"][2:40] / expected[2:40, 0] == pytest.approx(1, abs=0.04)


def test_lensing_potential_follows_cobayas_conventions():
    provider = provider_of({"Cl": {"PP": 2000}})
    provider.get_Cl(ell_factor=True)["pp"][:] = 0  # a caller's copy
    raw, scaled = provider.get_Cl()["pp"], provider.get_Cl(ell_factor=True)["pp"]
    assert raw[:2].tolist() == [0, 0]
    assert scaled[100] / raw[100] == pytest.approx((100 * 101) ** 2 / (2 * math.pi))
    assert provider_of({"Cl": {"pp": 100}}).get_Cl()["pp"][2:] / raw[2:101] == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    ("spectra", "params", "message"),
    [
        ({"pt": 100}, PLANCK, "pt need the theory `camb`"),
        ({"pp": 10**6}, PLANCK, "between L = 2 and 10000"),
        ({"pp": 100}, {name: value for name, value in PLANCK.items() if name != "As"}, "As or sigma8"),
    ],
)
def test_what_fast_cannot_give(spectra, params, message):
    with pytest.raises(LoggedError, match=message):
        provider_of({"Cl": spectra}, params)


@pytest.mark.parametrize("cosmology", COSMOLOGIES)
@pytest.mark.parametrize("theory", [FAST, "cosmogain.theory.CCL"])
def test_fsigma8_agrees_with_camb(theory, cosmology):
    if theory != FAST:
        pytest.importorskip("pyccl")
    results, _ = exact(cosmology)
    z = np.array(results.transfer_redshifts)
    ours = provider_of({"fsigma8": {"z": z}}, COSMOLOGIES[cosmology], theory).get_fsigma8(z)
    assert ours == pytest.approx(results.get_fsigma8(), rel=0.005)
