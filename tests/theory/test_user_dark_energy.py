"""`w_of_a` and `density_of_a`, against closed forms and against CAMB with a table of w(a)."""

import math

import camb
import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import BACKGROUND, PLANCK, log_like, model_of
from scipy.integrate import quad
from scipy.interpolate import CubicSpline

Z = [0.0, 0.3, 1.0, 2.5]
DISTANCES = {"Hubble": {"z": Z}, "comoving_radial_distance": {"z": [*Z, 1100.0]}, "rdrag": None, "age": None}
POWER = {"Pk_grid": {"z": Z, "k_max": 10, "nonlinear": [False, True]}, "fsigma8": {"z": Z}}
HMCODE = {"extra_args": {"halofit_version": "mead2020"}}
CPL = "lambda a, w0, w1: w0 + w1 * (1 - a)"


def provider(options, point, requirements=DISTANCES):
    model = model_of(None, point, options=options, omegam=None)
    model.add_requirements(requirements)
    assert log_like(model, point) == 0
    return model.provider


def cpl_density(a, w0, w1, scale=7.0):
    return scale * a ** (-3 * (1 + w0 + w1)) * math.exp(-3 * w1 * (1 - a))


@pytest.mark.parametrize(
    "options", [{"w_of_a": CPL}, {"density_of_a": cpl_density}], ids=lambda o: next(iter(o))
)
def test_w0wa_written_by_hand_is_w0wa(options):
    everything, point = DISTANCES | POWER | {"zre": None, "cosmomc_theta": None}, PLANCK | {"tau": 0.06}
    own = provider(options | HMCODE, point | {"w0": -0.6, "w1": -1.3}, everything)
    built_in = provider(HMCODE, point | {"w": -0.6, "wa": -1.3}, everything)
    for name in ("rdrag", "age", "zre", "cosmomc_theta"):
        assert own.get_param(name) == pytest.approx(built_in.get_param(name), rel=2e-6)
    assert own.get_Hubble(Z) == pytest.approx(built_in.get_Hubble(Z), rel=5e-6)
    assert own.get_fsigma8(Z) == pytest.approx(built_in.get_fsigma8(Z), rel=1e-4)
    assert own.get_Pk_grid()[2] == pytest.approx(built_in.get_Pk_grid()[2], rel=1e-3)


def test_an_oscillating_w_agrees_with_cambs_table():
    point, a = PLANCK | {"omk": 0.02, "mnu": 0.2, "nnu": 3.3}, np.geomspace(1e-7, 1, 2000)
    options = {"w_of_a": "lambda a, depth: -1 + depth * a * np.cos(7 * (1 - a))"}
    ours = provider(options | HMCODE, point | {"depth": 0.4}, DISTANCES | POWER)
    params = camb.set_params(**point, dark_energy_model="ppf", WantCls=False, redshifts=Z[::-1], kmax=25)
    params.DarkEnergy.set_w_a_table(a, -1 + 0.4 * a * np.cos(7 * (1 - a)))
    params.NonLinear = camb.model.NonLinear_pk
    exact, far = camb.get_results(params), np.array([0.3, 2.5, 1100.0])
    assert ours.get_comoving_radial_distance(far) == pytest.approx(
        exact.comoving_radial_distance(far), rel=1e-5
    )
    assert ours.get_param("rdrag") == pytest.approx(exact.get_derived_params()["rdrag"], rel=5e-5)
    assert ours.get_fsigma8(Z) == pytest.approx(exact.get_fsigma8()[::-1], rel=2e-3)
    for nonlinear, tolerance in ((False, 0.004), (True, 0.01)):
        k, _, power = ours.get_Pk_grid(nonlinear=nonlinear)
        theirs, _, expected = exact.get_linear_matter_power_spectrum(
            hubble_units=False, k_hunit=False, nonlinear=nonlinear
        )
        used = (theirs > 1e-4) & (theirs < 10)
        found = np.exp(CubicSpline(np.log(k), np.log(power), axis=1)(np.log(theirs[used])))
        assert found == pytest.approx(expected[:, used], rel=tolerance)


@pytest.mark.parametrize(
    ("options", "density", "tolerance"),
    [
        ({"w_of_a": "lambda a: -0.7 if a > 0.6 else -1"}, lambda a: max(a, 0.6) ** -0.9, 2e-4),
        (
            {"density_of_a": "lambda a: np.tanh(10 * (2.7 - 1 / a))"},
            lambda a: math.tanh(10 * (2.7 - 1 / a)),
            2e-5,
        ),
        ({"w_of_a": "lambda a: -1"}, lambda a: 1.0, 1e-8),
    ],
    ids=["bins", "a change of sign", "a constant"],
)
def test_distances_in_awkward_histories(options, density, tolerance):
    own, plain = (
        provider(options, PLANCK, DISTANCES | POWER),
        provider(None, PLANCK, DISTANCES | {"omega_de": None}),
    )

    def slowness(z):
        change = plain.get_param("omega_de") * PLANCK["H0"] ** 2 * (density(1 / (1 + z)) - 1)
        return 299792.458 / math.sqrt(plain.get_Hubble(z)[0] ** 2 + change)

    expected = [quad(slowness, 0, z, points=[min(z, 2 / 3)])[0] for z in Z]
    assert own.get_comoving_radial_distance(Z) == pytest.approx(expected, rel=tolerance)


def test_a_function_of_the_hubble_constant_that_theta_gives():
    options, point = {"w_of_a": "lambda a, H0: -H0 / 80"}, {"ombh2": 0.022, "omch2": 0.12}
    hubble = provider(options, point | {"cosmomc_theta": 0.0104}, {"H0": None}).get_param("H0")
    plain = provider(None, point | {"H0": hubble, "w": -hubble / 80}, {"cosmomc_theta": None})
    assert plain.get_param("cosmomc_theta") == pytest.approx(0.0104, rel=1e-6)


@pytest.mark.parametrize("name", ["my_energy.w", "my_energy:w", "import_module('my_energy').w"])
def test_a_function_in_a_file_beside_the_input(name, tmp_path, monkeypatch):
    (tmp_path / "my_energy.py").write_text("def w(a, w0):\n    return w0\n")
    monkeypatch.chdir(tmp_path)
    own = model_of("BAO", options={"w_of_a": name}, w0=-0.8)
    assert log_like(own) == pytest.approx(log_like(model_of("BAO", w=-0.8)), rel=1e-4)


def test_no_matter_era_is_rejected_as_for_w0wa():
    assert log_like(model_of("BAO", options={"w_of_a": CPL}, w0=-0.5, w1=1.0)) == -np.inf


def test_early_dark_energy_has_a_sound_horizon_but_no_matter_power():
    options = {"density_of_a": "lambda a: 1 + 1e9 / (1 + (3500 * a) ** 4.5)"}
    assert provider(options, PLANCK).get_param("rdrag") < provider(None, PLANCK).get_param("rdrag") - 0.3
    with pytest.raises(LoggedError, match=r"w > 0 while it matters.*`camb`"):
        provider(options, PLANCK, POWER)


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({"w_of_a": CPL}, {"w0": -1}, "`w_of_a`, `params` must give w1"),
        ({"w_of_a": CPL}, {"w0": -1, "w1": 0, "w": -0.9}, "replaces w and wa"),
        ({"w_of_a": CPL, "density_of_a": CPL}, {}, "not both"),
        ({"w_of_a": "lambda z: -1"}, {}, "by the name `a`"),
        ({"w_of_a": -0.9}, {}, "a lambda or an importable function"),
        ({"w_of_a": "no_such.module"}, {}, "a lambda or an importable function"),
        ({"w_of_a": "lambda a: -1 + b"}, {}, "failed at .*NameError"),
        ({"w_of_a": "lambda a: np.log(a - 0.5)"}, {}, "not finite at a = 0.49"),
        ({"density_of_a": "lambda a: 1 - a"}, {}, "is 0 today"),
    ],
)
def test_mistakes_are_named(options, params, message):
    with pytest.raises(LoggedError, match=message):
        log_like(model_of("BAO", BACKGROUND, options=options, **params))
