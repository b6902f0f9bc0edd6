from functools import cache

import numpy as np
import pytest
from cobaya import get_model
from cobaya.likelihoods.base_classes import CMBlikes
from cobaya.log import LoggedError
from probes.structure import PLANCK, chi2, model_of, random_covariance, save, use_data
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from cosmogain.data import load_figures
from cosmogain.probes import PlanckLensing
from cosmogain.probes.cmb.planck2015 import Planck2015Lite

STEM = "planck_lensing/smica_g30_ftl_full_pp"
BEST_FIT = "base_plikHM_TT_lowTEB.minimum.theory_cl"


@cache
def camb_model():
    theory = {"camb": {"extra_args": {"halofit_version": "takahashi"}}}
    model = get_model({"theory": theory, "likelihood": {"one": None}, "params": {**PLANCK, "tau": 0.079}})
    model.add_requirements({"Cl": {"pp": 2508}})
    model.loglike({})
    return model


def write_synthetic(folder, rng):
    ell, fiducial = np.arange(2049), []
    spectra = np.outer(1 + 0.3 * np.sin(np.arange(2, 2501) / 50), [2000, 30, 20, 0.1, 2e-8])
    save(folder / BEST_FIT, np.c_[np.arange(2, 2501), spectra])
    for number in range(1, 9):
        band = np.arange(45 * number - 5, 45 * number + 40)
        save(
            folder / f"{STEM}_window/window{number}.dat", np.c_[band, rng.dirichlet(np.ones(45))], fmt="%.8g"
        )
        windows = rng.uniform(0, [1e-14, 1e-13, 1e-13, 1e-4], (2049, 4)) * (ell[:, None] > 1)
        save(folder / f"{STEM}_lens_delta_window/window{number}.dat", np.c_[ell, windows], fmt="%.8g")
        fiducial.append(np.sum(windows[2:] * spectra[:2047, [0, 2, 1, 4]]))
    bins = np.arange(1, 9)
    bands = np.c_[bins, bins, bins, bins, rng.normal(1.5e-7 / bins**0.7, 5e-9), bins, bins]
    save(folder / f"{STEM}_bandpowers.dat", bands, header="bin L_min L_max L_av PP Error Ahat")
    save(folder / f"{STEM}_lensing_fiducial_correction.dat", np.c_[bins, fiducial], header="bin PP")
    save(folder / f"{STEM}_cov.dat", random_covariance(np.full(8, 5e-9), rng))


@pytest.fixture(params=["real", "synthetic"])
def folder(request):
    return use_data(request.param, "planck2015_lensing", write_synthetic, request)


@pytest.fixture
def cobayas_chi2(folder, tmp_path):
    """χ² of given spectra by cobaya's own reader of this layout."""
    stem = folder / STEM
    (tmp_path / "lensing.dataset").write_text(f"""
        like_approx = gaussian
        fields_use = P
        fields_required = T E P
        binned = T
        nbins = 8
        cl_lmin = 2
        cl_lmax = 2048
        cl_hat_file = {stem}_bandpowers.dat
        bin_window_files = {stem}_window/window%u.dat
        bin_window_in_order = PP
        covmat_cl = PP
        covmat_fiducial = {stem}_cov.dat
        linear_correction_fiducial_file = {stem}_lensing_fiducial_correction.dat
        linear_correction_bin_window_files = {stem}_lens_delta_window/window%u.dat
        linear_correction_bin_window_in_order = TT EE TE PP
        linear_correction_bin_window_out_order = PP PP PP PP
    """)
    likelihood = CMBlikes({"dataset_file": str(tmp_path / "lensing.dataset")})
    return lambda spectra: -2 * likelihood.log_likelihood(spectra)


@pytest.mark.parametrize("variant", ["auto", "full"])
def test_full_variant_agrees_with_cobaya_on_camb(cobayas_chi2, variant):
    cmb = (
        {"cmb": {"external": lambda _self: 0, "requires": {"Cl": {"TT": 1000}}}} if variant == "auto" else {}
    )
    likelihood = {"lensing": {"external": PlanckLensing, "variant": variant}, **cmb}
    model = get_model({"theory": {"camb": None}, "likelihood": likelihood, "params": dict(PLANCK)})
    probe = model.likelihood["lensing"]
    assert probe.approximation is None
    probe.provider = camb_model().provider
    spectra = probe.provider.get_Cl(ell_factor=True)
    assert -2 * probe.logp() == pytest.approx(cobayas_chi2(spectra))
    calibrated = spectra | {name: spectra[name] / 1.01**2 for name in ("tt", "te", "ee")}
    assert -2 * probe.logp(A_planck=1.01) == pytest.approx(cobayas_chi2(calibrated))


def test_lensonly_on_fast_agrees_with_cobaya_and_says_what_it_is(folder, cobayas_chi2):
    fixed = np.pad(np.loadtxt(folder / BEST_FIT), ((2, 0), (0, 0)))
    spectra = {"tt": fixed[:, 1], "te": fixed[:, 2], "ee": fixed[:, 3]}
    expected = cobayas_chi2({**spectra, "pp": camb_model().provider.get_Cl(ell_factor=True)["pp"]})
    model = model_of({"PlanckLensing": {"variant": "lensonly"}})
    assert (-2 * model.loglike({}, return_derived=False)) ** 0.5 == pytest.approx(expected**0.5, abs=0.05)
    assert "Approximation (lensonly)" in model.likelihood["PlanckLensing"].approximation


def test_default_holds_the_cmb_fixed_unless_the_run_measures_it(folder):
    probe = model_of({"PlanckLensing": {}}, theory="camb").likelihood["PlanckLensing"]
    probe.provider = camb_model().provider
    assert probe.logp(A_planck=1.1) == probe.logp() and "lensonly" in probe.approximation


def test_default_on_fast_is_nearer_than_lensonly_to_the_full_variant(real_data):
    """With the calibration that plik_lite prefers, as in a joint run."""
    plik, probe = Planck2015Lite(), PlanckLensing({"variant": "full"})
    plik.provider = probe.provider = camb_model().provider
    calibration = minimize_scalar(
        lambda value: ((value - 1) / 0.0025) ** 2 / 2 - plik.logp(A_planck=value, tau=0.079), (0.99, 1.01)
    ).x
    full = -2 * probe.logp(A_planck=calibration)
    assert abs(chi2("PlanckLensing") - full) < 0.3 < abs(chi2("PlanckLensing", variant="lensonly") - full)


def test_calibration_is_taken_from_the_run(folder):
    model = model_of({"PlanckLensing": {}}, {**PLANCK, "A_planck": 1.0}, theory="camb")
    assert "A_planck" in model.likelihood["PlanckLensing"].input_params


def test_lensing_lowers_planck_tau_and_sigma8(real_data):
    assert 3 < chi2("PlanckLensing") < 20  # eight bands
    planck = load_figures("posteriors")["planck2015"]
    covariance = np.array(planck["correlation"]) * np.outer(planck["sd"], planck["sd"])
    rows = np.random.default_rng(0).multivariate_normal(planck["mean"], covariance, 1000)
    free = {name: {"prior": {"min": 0, "max": 100}} for name in PLANCK}
    model = model_of({"PlanckLensing": {}}, {**free, "sigma8": None})
    found = [model.loglike([*row[:3], 1e-10 * np.exp(row[3]), row[4]]) for row in rows]
    weights, sigma8 = softmax([one[0] for one in found]), np.array([one[1][0] for one in found])
    # Planck 2015 XIII, Table 4, with half of its errors
    assert weights @ rows[:, 5] == pytest.approx(0.063, abs=0.007)
    assert weights @ sigma8 == pytest.approx(0.815, abs=0.0044)


def test_bad_variants(folder):
    with pytest.raises(LoggedError, match="must give tau"):
        chi2("PlanckLensing", variant="full")
    with pytest.raises(LoggedError, match="Did you mean 'lensonly'"):
        chi2("PlanckLensing", variant="lens_only")
