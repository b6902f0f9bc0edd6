"""Today's CMB likelihoods on their makers' test spectra."""

import numpy as np
import pytest
from cobaya import get_model
from probes.cmb.cmb_files import ELL, TO_CL, TOY, model_with, write_means

from cosmogain.models.fiducial import COSMOLOGY
from cosmogain.probes.base import Probe
from cosmogain.probes.cmb.low_multipoles import LogNormalBins

BEST_FIT = "planck2018_bestfit/base_plikHM_TTTEEE_lowl_lowE.minimum.theory_cl"


def spectra_in(path, names=("tt", "te", "ee", "bb", "pp", "kk")):
    ell, *columns = np.loadtxt(path).T
    spectra = {name: np.interp(ELL, ell, column, 0, 0) for name, column in zip(names, columns, strict=False)}
    return spectra | ({"pp": spectra["kk"] * 2 / np.pi} if "kk" in spectra else {})


def evaluated(spectra, probes, **params):
    """χ² of each probe, and the probes."""
    model = model_with(spectra, probes, **params)
    return -2 * model.loglikes({}, return_derived=False), model.likelihood


def plik_chi2(probe):
    return np.sum(probe.last_residual[2:-3] ** 2)


@pytest.mark.parametrize(("choice", "expected"), [("TTTEEE", -291.334812), ("TT", -101.581231)])
def test_plik_lite(real_data, choice, expected):
    spectra = spectra_in(real_data / "planck2018_plik_lite/Dl_planck2015fit.dat")
    _, probes = evaluated(spectra, {"Planck2018": {"spectra": choice}}, A_planck=1)
    assert -plik_chi2(probes["Planck2018"]) / 2 == pytest.approx(expected, abs=1e-6)


def test_log_normal_bins(real_data):
    folder = real_data / "planck2018_lowl/lognormal"
    spectra = TOY | {
        name: cl / TO_CL for name, cl in spectra_in(folder / "example_Cl.txt", ("tt", "ee")).items()
    }
    (ee,), _ = evaluated(spectra, {"Planck2018": {"spectra": "lowE", "low_ee": "lognormal"}}, A_planck=1)
    assert -ee / 2 == pytest.approx(9.656235, abs=1e-6)
    _, probes = evaluated(spectra, {"Planck2018": {}}, A_planck=1)
    constant = LogNormalBins(folder / "lognormal_fit_2bins_TT.txt").log_constant
    tt = constant - np.sum(probes["Planck2018"].last_residual[:2] ** 2) / 2
    assert tt == pytest.approx(-11.660802, abs=1e-6)


@pytest.mark.parametrize(
    ("others", "params", "plik", "low_ee"),
    [({}, {}, 584.307, 396.050), ({"ACTDR6": {}}, {"P_act": 1}, 220.624, 390.048)],
)
def test_plancks_best_fit(real_data, others, params, plik, low_ee):
    spectra = spectra_in(real_data / BEST_FIT)
    _, probes = evaluated(spectra, {"Planck2018": {}} | others, A_planck=1.00061, **params)
    assert plik_chi2(probes["Planck2018"]) == pytest.approx(plik, abs=1e-3)
    # The published look-up takes the middle of each cell.
    table, ee = probes["Planck2018"].bands.table, spectra["ee"] / 1.00061**2
    assert -2 * table.log_like((ee // 1e-4 + 0.5) * 1e-4) == pytest.approx(low_ee, abs=1e-3)
    assert -2 * table.log_like(ee) == pytest.approx(low_ee, abs=0.1)


@pytest.mark.parametrize(("dataset", "expected"), [("planck2018", 8.850), ("planck_pr4", 8.658)])
def test_planck_lensing(real_data, dataset, expected):
    probes = {"CMBLensing": {"dataset": dataset}, "Planck2018": {}}
    (found, _), _ = evaluated(spectra_in(real_data / BEST_FIT), probes, A_planck=1.00061)
    assert found == pytest.approx(expected, abs=1e-3)


def test_act(real_data):
    spectra = spectra_in(real_data / "act_dr6_lite/ACT_DR6_TTTEEE_test_spec.txt")
    assert evaluated(spectra, {"ACTDR6": {}}, A_act=1.01, P_act=0.95)[0] == pytest.approx(
        [695.587041], abs=1e-6
    )


def test_spt_with_plain_means_for_its_windows(real_data, tmp_path, monkeypatch):
    """With the published windows, the makers have −83.21."""
    for name, bins in {"TT": 52, "TE": 72, "EE": 72}.items():
        path = tmp_path / f"spt3g_d1_lite/windows/{name}_lxl_window_functions.txt"
        write_means(path, 4095, 400 + 50 * np.arange(bins + 1))
    for path in (real_data / "spt3g_d1_lite").glob("*.txt"):
        (tmp_path / "spt3g_d1_lite" / path.name).symlink_to(path)
    monkeypatch.setattr(Probe, "data_folder", lambda _, name: tmp_path / name)
    spectra = spectra_in(real_data / "spt3g_d1_lite/SPT3G_D1_TnE_test_spec.txt")
    (found,), _ = evaluated(spectra, {"SPT3G": {}}, Tcal=1.001, Ecal=0.999)
    priors = (0.001 / 0.0036) ** 2 + ((0.054 - 0.051) / 0.006) ** 2
    assert -(found + priors) / 2 == pytest.approx(-83.33, abs=0.005)


@pytest.mark.parametrize(
    ("dataset", "variant", "expected", "tolerance"),
    [
        ("act_dr6", "auto", 2 * 7.028457, 2e-6),
        ("act_dr6", "full", 2 * 7.065249, 2e-5),
        ("act_planck", "auto", 21.07, 0.005),
        ("act_planck", "full", 21.46, 0.005),
        ("act_planck_spt", "auto", 38.17, 0.03),
        ("act_planck_spt", "full", 38.67, 0.03),
    ],
)
def test_act_lensing(real_data, dataset, variant, expected, tolerance):
    name = "Lens_and_CMB" if variant == "full" else "Lens"
    spectra = spectra_in(real_data / f"act_dr6_lensing/ACT_DR6_{name}_test_spec.txt")
    found, _ = evaluated(spectra, {"CMBLensing": {"dataset": dataset, "variant": variant}})
    assert found == pytest.approx([expected], abs=tolerance)


def test_planck_act_and_their_lensing_fit_cambs_spectra(real_data):
    likelihood = {"Planck2018": None, "ACTDR6": None, "CMBLensing": {"dataset": "act_planck"}}
    likelihood = {f"cosmogain.probes.{name}": options for name, options in likelihood.items()}
    model = get_model({"theory": {"camb": None}, "likelihood": likelihood, "params": COSMOLOGY})
    assert np.isfinite(model.loglike({"A_planck": 1, "P_act": 1})[0])
    for probe in model.likelihood.values():
        bands = probe.last_residual.size
        assert abs(np.sum(probe.last_residual**2) - bands) < 3 * np.sqrt(2 * bands)
