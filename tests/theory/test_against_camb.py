"""Fast and CCL through cobaya, against camb through cobaya, at cosmologies that nothing was fitted to."""

import numpy as np
import pytest
from cosmologies import FAST, PLANCK, TAKAHASHI, model_of
from scipy.interpolate import CubicSpline

Z = [0.0, 0.3, 1.0, 2.0, 3.5]
FAR = [0.01, 0.5, 2.5, 10.0, 1100.0]
CORNERS = {
    "planck": PLANCK,
    "closed phantom": {"H0": 45, "ombh2": 0.018, "omch2": 0.2, "omk": -0.2, "w": -2.5, "mnu": 0.0},
    "open early dark energy": {"H0": 100, "ombh2": 0.027, "omch2": 0.11, "omk": 0.2, "w": -0.3, "mnu": 0.03},
    "evolving": {"H0": 64, "ombh2": 0.0224, "omch2": 0.07, "w": -0.7, "wa": -1.1, "As": 4e-9},
    "all at once": {"H0": 60, "omk": -0.05, "w": -0.6, "wa": -1.2, "mnu": 0.9, "nnu": 2.2, "As": 3.5e-9},
}


def provider(theory, point, requirements, options=None):
    if point.get("wa") and theory == "camb":
        options = {"extra_args": {**(options or {}).get("extra_args", {}), "dark_energy_model": "ppf"}}
    model = model_of(None, point, theory, options, omegam=None)
    model.add_requirements(requirements)
    assert model.loglike(point)[0] == 0
    return model.provider


def distances():
    products = ("Hubble", "angular_diameter_distance", "comoving_radial_distance")
    pairs = {"angular_diameter_distance_2": {"z_pairs": [(0.3, 1.5), (1.0, 3.0)]}}
    return {name: {"z": FAR} for name in products} | pairs | dict.fromkeys(["rdrag", "omegam", "age"])


def spectra():
    growth = {"sigma8_z": {"z": Z}, "fsigma8": {"z": Z}, "sigma8": None}
    return {"Pk_grid": {"z": Z, "k_max": 25, "nonlinear": [False, True]}} | growth


def worst_power_error(ours, exact, nonlinear, lowest=1e-4):
    (k, _, power), (k_exact, _, expected) = (p.get_Pk_grid(nonlinear=nonlinear) for p in (ours, exact))
    used = (k_exact > max(k[0], lowest)) & (k_exact < min(k[-1], 10))
    found = np.exp(CubicSpline(np.log(k), np.log(power), axis=1)(np.log(k_exact[used])))
    return np.abs(found / expected[:, used] - 1).max()


@pytest.mark.parametrize(
    "point",
    [
        *(PLANCK | corner for corner in CORNERS.values()),
        {**PLANCK, "nnu": 4.5},
        {**PLANCK, "mnu": 2.0},
        {"H0": 20, "ombh2": 0.1, "omch2": 0.99},
        {"H0": 100, "ombh2": 0.005, "omch2": 0.001},
    ],
)
def test_background(point):
    ours, exact = (provider(theory, point, distances()) for theory in (FAST, "camb"))
    for getter in ("get_Hubble", "get_angular_diameter_distance", "get_comoving_radial_distance"):
        assert getattr(ours, getter)(FAR) == pytest.approx(getattr(exact, getter)(FAR), rel=5e-5)
    pairs = [(0.3, 1.5), (1.0, 3.0), (3.0, 1.0)]
    expected = exact.get_angular_diameter_distance_2(pairs)
    assert ours.get_angular_diameter_distance_2(pairs) == pytest.approx(expected, rel=5e-5)
    assert ours.get_Hubble(FAR, units="1/Mpc") == pytest.approx(
        exact.get_Hubble(FAR, units="1/Mpc"), rel=5e-5
    )
    for name in ("rdrag", "omegam", "age"):
        assert ours.get_param(name) == pytest.approx(exact.get_param(name), rel=2e-4)


@pytest.mark.parametrize("name", CORNERS)
def test_matter_power(name):
    point = PLANCK | CORNERS[name]
    if point.get("w") == -0.3:
        # At Planck's A_s so little collapses here that CAMB's Halofit would need k_max = 200 to converge.
        point["As"] = 2e-8
    ours, exact = (provider(theory, point, spectra(), TAKAHASHI) for theory in (FAST, "camb"))
    assert ours.get_param("sigma8") == pytest.approx(exact.get_param("sigma8"), rel=3e-3)
    assert ours.get_sigma8_z(Z) == pytest.approx(exact.get_sigma8_z(Z), rel=3e-3)
    assert ours.get_fsigma8(Z) == pytest.approx(exact.get_fsigma8(Z), rel=3e-3)
    assert worst_power_error(ours, exact, nonlinear=False) < 0.01
    assert worst_power_error(ours, exact, nonlinear=True) < 0.02


@pytest.mark.parametrize("more", [{}, {"omk": -0.1}, {"omk": 0.02, "w": -0.8, "mnu": 0.3}])
def test_theta_gives_cambs_hubble_constant(more):
    point = {"cosmomc_theta": 0.010409, "ombh2": 0.0222, "omch2": 0.12, **more}
    ours, exact = (provider(theory, point, {"H0": None, "rdrag": None}) for theory in (FAST, "camb"))
    assert ours.get_param("H0") == pytest.approx(exact.get_param("H0"), rel=3e-4)


def test_a_typical_input_for_camb():
    extra_args = {"halofit_version": "mead", "bbn_predictor": "PArthENoPE_880.2_standard.dat", "nnu": 3.046}
    extra_args |= {"num_massive_neutrinos": 1, "lens_potential_accuracy": 1, "theta_H0_range": [20, 100]}
    point = {
        "cosmomc_theta": 0.010409,
        "ombh2": 0.0222,
        "omch2": 0.12,
        "tau": 0.055,
        "As": 2.1e-9,
        "ns": 0.96,
    }
    tolerances = {"H0": 3e-4, "rdrag": 2e-4, "age": 2e-4, "zre": 1e-3, "YHe": 1e-6, "Y_p": 1e-6, "DH": 1e-6}
    tolerances |= {"zstar": 5e-5, "rstar": 5e-5, "DAstar": 1e-4, "thetastar": 5e-5}
    ours, exact = (
        provider(t, point, dict.fromkeys(tolerances), {"extra_args": extra_args}) for t in (FAST, "camb")
    )
    for name, tolerance in tolerances.items():
        assert ours.get_param(name) == pytest.approx(exact.get_param(name), rel=tolerance), name


@pytest.mark.parametrize("nnu", [3.046, 2.4])
def test_three_massive_neutrinos(nnu):
    options = {"extra_args": {"num_massive_neutrinos": 3, "nnu": nnu}}
    ours, exact = (provider(t, {**PLANCK, "mnu": 0.6}, distances(), options) for t in (FAST, "camb"))
    assert ours.get_Hubble(FAR) == pytest.approx(exact.get_Hubble(FAR), rel=5e-5)
    assert ours.get_param("rdrag") == pytest.approx(exact.get_param("rdrag"), rel=2e-4)


def test_ccl_gives_the_same_products():
    point = {**PLANCK, "omk": 0.03, "w": -0.9}
    near = {"Hubble": {"z": Z}, "angular_diameter_distance": {"z": Z}, "rdrag": None}
    ccl, fast = (provider(theory, point, spectra() | near) for theory in ("cosmogain.theory.CCL", FAST))
    assert ccl.get_Hubble(Z) == pytest.approx(fast.get_Hubble(Z), rel=1e-4)
    assert ccl.get_angular_diameter_distance(Z) == pytest.approx(
        fast.get_angular_diameter_distance(Z), rel=1e-4
    )
    assert ccl.get_param("sigma8") == pytest.approx(fast.get_param("sigma8"), rel=3e-3)
    assert ccl.get_fsigma8(Z) == pytest.approx(fast.get_fsigma8(Z), rel=1e-2)
    assert worst_power_error(ccl, fast, nonlinear=False, lowest=1e-3) < 0.01
    assert worst_power_error(ccl, fast, nonlinear=True, lowest=1e-3) < 0.03


def test_plain_eisenstein_hu_is_pyccls():
    point = {"H0": 70, "ombh2": 0.023, "omch2": 0.11, "sigma8": 0.8, "ns": 0.97, "mnu": 0.0}
    request, options = {"z": [0.0, 1.0], "k_max": 12}, {"transfer_function": "eisenstein_hu"}
    ours, ccl = (
        provider(theory, point, {"Pk_grid": {**request, "nonlinear": False}}, options)
        for theory in (FAST, "cosmogain.theory.CCL")
    )
    assert worst_power_error(ours, ccl, nonlinear=False) < 0.005


def test_ccl_normalises_a_fitting_formula_to_cambs_sigma8():
    ccl = provider("cosmogain.theory.CCL", PLANCK, {"sigma8": None}, {"transfer_function": "bbks"})
    assert ccl.get_param("sigma8") == pytest.approx(0.83108, rel=3e-3)


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [
        ({"H0": 62, "w": 0.1, "wa": -2.4}, 0.01),
        ({"H0": 95, "ombh2": 0.01, "omch2": 0.03, "w": -0.7}, 0.02),
        ({"H0": 95, "ombh2": 0.01, "omch2": 0.03, "w": -0.7, "wa": -1}, 0.02),
        ({"w": 0.95, "wa": -2.9}, 0.01),
        ({"w": -1.6, "wa": 1.55}, 0.01),
        ({"w": 0.2, "wa": -0.35}, 0.02),
        ({"w": -0.12}, 0.02),
    ],
)
def test_the_fringes_of_dark_energy(change, tolerance):
    request = {"Pk_grid": {"z": Z, "k_max": 1, "nonlinear": False}}
    ours, exact = (provider(theory, PLANCK | change, request) for theory in (FAST, "camb"))
    assert worst_power_error(ours, exact, nonlinear=False, lowest=0.002) < tolerance


def test_constant_w_is_perturbed_as_dark_energy_model_says():
    request = {"Pk_grid": {"z": Z, "k_max": 0.2, "nonlinear": False}}
    fluid, ppf, exact = (
        provider(theory, PLANCK | {"w": -0.5}, request, {"extra_args": {"dark_energy_model": model}})
        for theory, model in ((FAST, "fluid"), (FAST, "ppf"), ("camb", "ppf"))
    )
    assert (
        worst_power_error(ppf, exact, nonlinear=False)
        < 0.005
        < worst_power_error(fluid, exact, nonlinear=False)
    )


@pytest.mark.parametrize(
    ("version", "change"),
    [
        ("mead2020", {"omk": 0.03, "w": -0.7, "wa": -0.9, "mnu": 0.5, "nnu": 3.6}),
        ("mead2020_feedback", {"HMCode_logT_AGN": 8.2, "omch2": 0.14}),
    ],
)
def test_hmcode_is_within_one_per_cent(version, change):
    request = {"Pk_grid": {"z": [0.0, 0.5, 1.5, 3.0], "k_max": 25, "nonlinear": True}}
    options = {"extra_args": {"halofit_version": version}}
    ours, exact = (provider(theory, PLANCK | change, request, options) for theory in (FAST, "camb"))
    assert worst_power_error(ours, exact, nonlinear=True) < 0.01
