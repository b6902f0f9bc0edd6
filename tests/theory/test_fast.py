import math

import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import BACKGROUND, FAST, PLANCK, log_like, model_of
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from cosmogain.theory import cosmology
from cosmogain.theory.background import TODAY, Background, Neutrinos, Redshifts, W0Wa, acoustic, redshifts
from cosmogain.theory.cosmology import NONLINEAR_MODELS, Cosmology
from cosmogain.theory.power.growth import cold_growth

POWER = {"Pk_grid": {"z": [0.0, 1.0], "k_max": 5}}
boxes = st.builds(
    Background,
    h=st.floats(0.2, 1.0),
    ombh2=st.floats(0.005, 0.1),
    omch2=st.floats(0.001, 0.99),
    omk=st.floats(-0.3, 0.3),
    dark_energy=st.builds(W0Wa, st.just(-1.0) | st.floats(-3, -0.3)),
    neutrinos=st.builds(Neutrinos, st.floats(0, 1), st.integers(1, 3), st.floats(2, 4.5)),
)


def with_power(varied=tuple(PLANCK), request=None, **keywords):
    model = model_of(None, varied, **keywords)
    model.add_requirements(request or POWER)
    return model


@given(boxes, st.floats(-3, 1), st.floats(-3, 2), st.floats(2, 4), st.floats(0.8, 1.2), st.booleans())
def test_the_whole_box_gives_finite_positive_spectra(b, w, wa, log_amplitude, ns, evolving):
    if evolving:
        b = Background(b.h, b.ombh2, b.omch2, b.omk, W0Wa(w, min(wa, -w)), b.neutrinos)
    assume(b.has_big_bang())
    at = redshifts([0, 1, 3.5, 10, 30])
    for model in NONLINEAR_MODELS.values():
        solved = Cosmology(b, {"As": 1e-10 * math.exp(log_amplitude), "ns": ns}, model)
        _, power = solved.power(at, 200, nonlinear=True)
        assert np.isfinite(power).all() and (power > 0).all() and (solved.fsigma8(at) > 0).all()


@given(boxes)
def test_theta_and_h_are_inverses(background):
    def flat(h):  # with curvature, two values of h can share one θ
        return Background(h, background.ombh2, background.omch2, dark_energy=background.dark_energy)

    assume(flat(0.19).has_big_bang())
    found = acoustic.solve_for_theta(flat, acoustic.cosmomc_theta(flat(background.h)), (0.19, 1.01))
    assert found.h == pytest.approx(background.h, rel=1e-5)


@given(st.floats(0.3, 1.5))
def test_sigma8_as_input_is_returned(sigma8):
    solved = Cosmology(Background(0.7, 0.022, 0.12), {"sigma8": sigma8, "ns": 0.96})
    assert solved.sigma8(TODAY)[0] == pytest.approx(sigma8)


def test_growth_solves_its_equation():
    background = Background(0.6, 0.022, 0.12, omk=-0.1, dark_energy=W0Wa(-1.5, 0.5), neutrinos=Neutrinos(0.0))

    def slopes(ln_a, state):
        a = math.exp(ln_a)
        rate = background.hubble(Redshifts(np.array([1 / a - 1])))[0]
        return state[1] / (a * a * rate), 1.5 * background.omcbh2 * state[0] / (a * rate)

    z, radiation = np.array([5.0, 1.0, 0.0]), background.neutrinos.radiation
    start = [2 / 3 * radiation / background.omcbh2, 0.0]
    exact = solve_ivp(slopes, (-25, 0), start, t_eval=-np.log1p(z), rtol=1e-10, atol=1e-20)
    assert cold_growth(background).factor(redshifts(z)) == pytest.approx(exact.y[0], rel=1e-4)


def test_distances_need_no_spectrum(monkeypatch):
    monkeypatch.delattr(cosmology, "LinearSpectrum")
    assert math.isfinite(log_like(model_of("BAO", mnu=0.5)))


def test_the_interpolator_follows_the_grid():
    model = with_power(
        request={name: {"z": [0, 0.5, 1, 1.5], "k_max": 5} for name in ("Pk_grid", "Pk_interpolator")}
    )
    log_like(model)
    k, z, power = model.provider.get_Pk_grid()
    assert k[-1] >= 5
    assert model.provider.get_Pk_interpolator().P(z[1], k[40]) == pytest.approx(power[1, 40])


def test_the_planck_names_are_understood():
    aliased = model_of("BAO", ["H0", "omegabh2", "omegach2"])
    assert aliased.loglike([67.27, 0.02225, 0.1198])[0] == log_like(model_of("BAO"))


@pytest.mark.parametrize("change", [{"mnu": 1.2}, {"omk": 0.5}, {"H0": 120}, {"ombh2": 0.2}, {"nnu": 5.0}])
def test_outside_its_range_it_stops_and_names_camb(change):
    point = PLANCK | change
    with pytest.raises(LoggedError, match=rf"{next(iter(change))} = .* outside the range.*`camb`"):
        log_like(with_power(point), point)


@pytest.mark.parametrize(
    "more",
    [{"z": [40.0]}, {"k_max": 1e4}, {"vars_pairs": [("Weyl", "Weyl")]}],
    ids=lambda more: next(iter(more)),
)
def test_a_request_it_cannot_meet_names_camb(more):
    with pytest.raises(LoggedError, match="`camb`"):
        with_power(request={"Pk_grid": {"z": [0.0], "k_max": 1, **more}})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_args": {"halofit_verison": "takahashi"}}, "'halofit_verison' is misspelt"),
        ({"transfer_function": "eisenstein"}, "Did you mean 'eisenstein_hu'"),
        ({"transfer_funtion": "eisenstein_hu"}, "does not recognize"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LoggedError, match=message):
        model_of("BAO", options=options)


def test_another_nonlinear_model_is_refused_only_where_it_would_be_used():
    options = {"extra_args": {"halofit_version": "mead2016"}}
    assert log_like(model_of("BAO", options=options)) == log_like(model_of("BAO"))
    with pytest.raises(LoggedError, match="use the theory `camb`"):
        with_power(options=options)


def test_ccl_does_not_pass_halofit_off_as_hmcode():
    with pytest.raises(LoggedError, match="can be takahashi here"):
        with_power(theory="cosmogain.theory.CCL", options={"extra_args": {"halofit_version": "mead2020"}})


def test_log_amplitude_in_place_of_the_amplitude():
    with pytest.raises(LoggedError, match="logA"):
        log_like(with_power(), As=3.04)


@pytest.mark.parametrize(
    ("varied", "message"),
    [
        (["H0", "ombh2"], "must give omch2"),
        ([*PLANCK, "cosmomc_theta"], "H0 or cosmomc_theta, not both"),
        ([*BACKGROUND, "ns"], "As or sigma8"),
    ],
)
def test_missing_or_conflicting_parameters(varied, message):
    with pytest.raises(LoggedError, match=message):
        with_power(varied, request={"sigma8": None})


@pytest.mark.parametrize(
    "point",
    [
        {"H0": 100, "ombh2": 0.005, "omch2": 0.005, "omk": -0.3},
        {"H0": 70, "ombh2": 0.022, "omch2": 0.12, "w": -0.5, "wa": 1.0},
        {"cosmomc_theta": 0.05, "ombh2": 0.022, "omch2": 0.12},
    ],
    ids=["bounce", "no matter era", "no H0 for theta"],
)
def test_it_rejects_what_is_no_universe(point):
    assert log_like(model_of("BAO", point), point) == -np.inf


def test_theta_is_solved_where_a_low_h_has_no_big_bang():
    def with_h(h):
        return Background(h, 0.022, 0.12, dark_energy=W0Wa(0.4, -2.0))

    assert not with_h(0.1).has_big_bang()
    found = acoustic.solve_for_theta(with_h, acoustic.cosmomc_theta(with_h(0.6)), (0.1, 1.0))
    assert found.h == pytest.approx(0.6, rel=1e-5)


@given(st.floats(0.2, 1), st.floats(0.001, 0.99), st.floats(-0.3, 0.3), st.floats(-3, 1), st.floats(-3, 2))
@example(1.0, 0.99, -0.3, 1.0, -1.0)
def test_the_w0wa_box_has_distances_and_a_sound_horizon(h, omch2, omk, w, wa):
    background = Background(h, 0.022, omch2, omk, W0Wa(w, wa))
    assume(w + wa <= 0 and background.has_big_bang())
    solved = Cosmology(background, {})
    assert 10 < solved.drag[1] < 400 and np.isfinite(solved.comoving(redshifts([0.5, 3, 1100]))).all()


def test_it_says_when_it_approximates():
    assert model_of("BAO").theory[FAST].approximation is None
    assert "Halofit" in with_power().theory[FAST].approximation
    assert (
        "HMcode"
        in with_power(options={"extra_args": {"halofit_version": "mead2020"}}).theory[FAST].approximation
    )


def test_a_heating_temperature_that_would_be_ignored_is_refused():
    with pytest.raises(LoggedError, match="only with `halofit_version: mead2020_feedback`"):
        with_power(HMCode_logT_AGN=8.0)
