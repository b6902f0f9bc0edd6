import math

import camb
import numpy as np
import pytest
from camb.correlations import lensed_cls
from cobaya import get_model
from cobaya.log import LoggedError
from cosmologies import FAST
from hypothesis import given
from hypothesis import strategies as st

CENTRE = {"ombh2": 0.0223, "omch2": 0.119, "cosmomc_theta": 0.010409, "tau": 0.058, "As": 2.1e-9, "ns": 0.967}
NAMES = ("tt", "ee", "bb", "te")  # in CAMB's order


def model_for(lmax, params=CENTRE, options=None, product="Cl", likelihood=None):
    info = {"theory": {FAST: options}, "likelihood": likelihood or {"one": None}, "params": dict(params)}
    model = get_model(info | {"debug": 40})
    model.add_requirements({product: {"tt": lmax}})
    return model


def spectra_of(lmax, params=CENTRE, options=None):
    model = model_for(lmax, params, options)
    model.loglike({})
    return model.provider.get_Cl(ell_factor=True)


@pytest.fixture(autouse=True)
def cambs_own_accuracy(monkeypatch):
    """pyccl lowers this for the whole process, in whichever test uses it first."""
    monkeypatch.setattr(camb.config, "AccuracyTarget", 1)


def chi_squared(ours, exact):
    """Of the difference, for 60% of the sky with Planck's beam and noise."""
    ell = np.arange(2, len(exact))
    noise = ell * (ell + 1) / (2 * np.pi) * np.exp(ell * (ell + 1) * 7.5e-7) * np.radians(40 / 60) ** 2
    tt, ee, _, te = exact[2:].T
    covariance = np.array([[tt + noise, te], [te, ee + 3 * noise]]).T
    found = np.array([[ours["tt"], ours["te"]], [ours["te"], ours["ee"]]]).T[2 : len(exact)]
    relative = np.linalg.solve(covariance, found - np.array([[tt, te], [te, ee]]).T)
    return 0.6 * (ell + 0.5) @ np.einsum("lij,lji->l", relative, relative)


def wavy(a, depth):
    return -1 + depth * np.sin(5 * a)


@pytest.mark.parametrize(
    ("change", "extra_args", "lmax"),
    [
        ({}, {}, 2500),
        (
            {"w": -0.5, "wa": -1.6, "mnu": 0.45, "nnu": 3.6, "omch2": 0.127},
            {"dark_energy_model": "ppf"},
            2500,
        ),
        (
            {"mnu": 0.9, "nnu": 2.4, "tau": 0.1},
            {"num_massive_neutrinos": 3, "bbn_predictor": "PArthENoPE_880.2_standard.dat"},
            2000,
        ),
        ({"omk": -0.06, "ns": 0.98}, {}, 1500),
        ({"depth": 0.35, "ombh2": 0.0231}, {}, 2000),
    ],
)
def test_spectra_agree_with_cambs_defaults(change, extra_args, lmax):
    params = CENTRE | change
    options = {"extra_args": extra_args} | ({"w_of_a": wavy} if "depth" in change else {})
    ours, settings = spectra_of(lmax, params, options), camb.CAMBparams()
    if depth := params.pop("depth", None):
        a = np.geomspace(1e-9, 1, 1000)
        settings.set_dark_energy_w_a(a, wavy(a, depth), dark_energy_model="ppf")
    accuracy = {"lmax": lmax, "lens_potential_accuracy": 1, "lens_output_margin": 400, "lSampleBoost": 2}
    accuracy |= {"AccuracyBoost": 1.6, "lAccuracyBoost": 1.6}
    results = camb.get_results(camb.set_params(settings, **params, **extra_args, **accuracy))
    exact = results.get_lensed_scalar_cls(lmax, "muK")
    assert chi_squared(ours, exact) < 0.3
    assert ours["tt"][2:30] / exact[2:30, 0] == pytest.approx(1, abs=0.03)
    assert ours["ee"][2:8] / exact[2:8, 1] == pytest.approx(1, abs=0.03)
    assert ours["bb"][100:500] / exact[100:500, 2] == pytest.approx(1, abs=0.015)
    assert ours["pp"][8:500] / results.get_lens_potential_cls(499)[8:, 0] == pytest.approx(1, abs=0.005)


def test_lensing_is_that_of_the_curved_sky_to_the_last_multipole():
    model = model_for(9000, CENTRE | {"As": 3e-9}, product="unlensed_Cl")
    model.add_requirements({"Cl": {"tt": 9000}})
    model.loglike({})
    before, after = model.provider.get_unlensed_Cl(ell_factor=True), model.provider.get_Cl(ell_factor=True)
    padded = np.pad(np.array([before[name] for name in NAMES]).T, ((0, 1000), (0, 0)))
    potential = spectra_of_potential(10_000, CENTRE | {"As": 3e-9})
    exact = lensed_cls(padded, potential, lmax_lensed=8500)
    for column, name in enumerate(NAMES[:3]):
        ratio = after[name][200:8501] / exact[200:, column]
        assert ratio[:4000] == pytest.approx(1, abs=1e-3)
        assert ratio == pytest.approx(1, abs=0.03)
    assert (after["te"][2:4000] - exact[2:4000, 3]) / np.sqrt(
        exact[2:4000, :2].prod(axis=1)
    ) == pytest.approx(0, abs=5e-4)


def spectra_of_potential(lmax, params):
    theory = {FAST: {"extra_args": {"halofit_version": "mead2020"}}}
    model = get_model({"theory": theory, "likelihood": {"one": None}, "params": params})
    model.add_requirements({"Cl": {"pp": lmax}})
    model.loglike({})
    return model.provider.get_Cl(ell_factor=True)["pp"]


def test_spectra_hardly_depend_on_where_they_end():
    whole = spectra_of(8500)
    for lmax in (2, 29, 700, 2508):
        part = spectra_of(lmax)
        assert part["ell"].tolist() == list(range(lmax + 1))
        for name in ("tt", "ee", "pp"):
            assert part[name] == pytest.approx(whole[name][: lmax + 1], rel=5e-4)


def test_spectra_follow_cobayas_conventions():
    model = model_for(300)
    model.loglike({})
    model.provider.get_Cl(ell_factor=True)["tt"][:] = 0  # a caller's copy
    scaled, raw = model.provider.get_Cl(ell_factor=True), model.provider.get_Cl()
    assert 5500 < scaled["tt"][220] < 6000
    assert raw["tt"][:2].tolist() == [0, 0]
    assert scaled["ee"][100] / raw["ee"][100] == pytest.approx(100 * 101 / (2 * math.pi))
    assert raw["et"].tolist() == raw["te"].tolist()
    plain = model.provider.get_Cl(units="1")
    assert plain["bb"][50] * 2.7255e6**2 == pytest.approx(raw["bb"][50])
    assert plain["pp"].tolist() == raw["pp"].tolist()


def test_a_run_with_spectra_has_hmcode_unless_it_asks():
    def potential(**extra_args):
        return spectra_of(2000, options={"extra_args": extra_args})["pp"][2000]

    assert potential() == potential(halofit_version="mead2020")
    assert potential(halofit_version="takahashi") / potential() > 1.01


def test_a_step_in_a_calibration_reuses_the_spectra():
    seen = []

    def likelihood(_self, calibration):
        seen.append(_self.provider.model.theory[FAST].current_state["Cl"])
        return -calibration

    params = CENTRE | {"calibration": {"prior": {"min": 0, "max": 2}}}
    model = model_for(
        100, params, likelihood={"mine": {"external": likelihood, "requires": {"Cl": {"tt": 100}}}}
    )
    assert [model.loglike([value])[0] for value in (1.0, 1.5)] == [-1.0, -1.5]
    assert seen[0] is seen[1]


RANGES = {"ombh2": (0.019, 0.026), "omch2": (0.1, 0.135), "cosmomc_theta": (0.0101, 0.0107), "tau": (0, 0.3)}
RANGES |= {"ns": (0.8, 1.2), "w": (-3, 1), "wa": (-3, 2), "omk": (-0.2, 0.1), "mnu": (0, 1), "nnu": (2, 4.5)}


@pytest.fixture(scope="module")
def free_model():
    return model_for(3000, CENTRE | {name: {"prior": {"min": -9, "max": 9}} for name in RANGES})


@given(point=st.fixed_dictionaries({name: st.floats(*ends) for name, ends in RANGES.items()}))
def test_any_point_has_a_valid_covariance_or_zero_likelihood(free_model, point):
    if free_model.loglike(point)[0] > -np.inf:
        tt, ee, bb, te, pp = (free_model.provider.get_Cl()[name][2:] for name in (*NAMES, "pp"))
        assert min(tt.min(), ee.min(), bb.min(), pp.min()) > 0
        assert (te * te < tt * ee).all()


@pytest.mark.parametrize(
    ("lmax", "params", "options", "message"),
    [
        (9001, CENTRE, None, "between L = 2 and 9000"),
        (100, {name: value for name, value in CENTRE.items() if name != "tau"}, None, "must give tau"),
        (100, CENTRE | {"tau": -0.01}, None, "tau = -0.01"),
        (100, CENTRE | {"mnu": 1.2}, None, "mnu = 1.2 is outside"),
        (100, CENTRE, {"transfer_function": "eisenstein_hu"}, "corrected"),
    ],
)
def test_what_the_tables_cannot_give(lmax, params, options, message):
    with pytest.raises(LoggedError, match=message):
        spectra_of(lmax, params, options)


def installed(packages, name):
    """The folder that `cobaya-install` would make."""
    folder = packages / "data" / name
    folder.mkdir(parents=True)
    (folder / "version.dat").write_text("v99")
    return folder


def test_cobayas_own_planck_likelihoods_run_unchanged(real_data, tmp_path):
    """At Planck's best fit, its spectra have χ² = 584.307 and 8.850. Its recombination is older than ours."""
    folder = real_data / "planck2018_plik_lite"
    files = {"data": "cl_cmb_plik_v22", "blmin": "blmin", "blmax": "blmax", "weights": "bweight"}
    lines = [
        f"{key} = {folder / name}.dat"
        for key, name in (files | {"cov_file_binary": "c_matrix_plik_v22"}).items()
    ]
    lines += ["nbintt = 215", "nbinte = 199", "nbinee = 199", "lmax = 2508", "bin_lmin_offset = 30"]
    plik = installed(tmp_path, "planck_2018_pliklite_native")
    (plik / "plik_lite_v22.dataset").write_text("\n".join(lines))
    (lensing := installed(tmp_path, "planck_supp_data_and_covmats") / "lensing").mkdir()
    (lensing / "2018").symlink_to(real_data / "planck2018_lensing")
    likelihood = dict.fromkeys(["planck_2018_highl_plik.TTTEEE_lite_native", "planck_2018_lensing.native"])
    best = {
        "ombh2": 0.02237737,
        "omch2": 0.1201035,
        "cosmomc_theta": 0.0104092,
        "tau": 0.05430138,
        "ns": 0.9658923,
    }
    params = best | {"As": 1e-10 * math.exp(3.044726), "A_planck": 1.00061}

    def chi2(theory, options):
        info = {"theory": {theory: options}, "likelihood": likelihood, "params": params}
        return -2 * get_model(info | {"packages_path": str(tmp_path), "debug": 40}).loglikes({})[0]

    ours = chi2(FAST, None)
    accurate = {"path": "global", "extra_args": {"lens_potential_accuracy": 2, "lSampleBoost": 2}}
    assert ours == pytest.approx(chi2("camb", accurate), abs=0.5)
    assert ours == pytest.approx([584.307, 8.850], abs=2)
