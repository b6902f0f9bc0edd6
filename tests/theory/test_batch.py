"""A batch of cosmologies gives what its points give one by one."""

import numpy as np
import pytest

from cosmogain.theory.background import Background, Neutrinos, W0Wa, acoustic, redshifts
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.cosmology import NONLINEAR_MODELS, Cosmology

AT = redshifts([0.0, 0.4, 1.0, 3.0])
COLUMNS = {
    "h": [0.67, 0.55, 0.8, 0.7],
    "ombh2": [0.022, 0.02, 0.025, 0.022],
    "omch2": [0.12, 0.15, 0.1, 0.11],
    "omk": [0.0, -0.1, 0.1, 0.0],
    "w": [-1.0, -0.7, -1.3, -0.9],
    "wa": [0.0, -1.0, 0.0, 0.3],
    "mnu": [0.06, 0.0, 0.3, 1.0],
    "nnu": [3.044, 2.0, 4.5, 3.5],
    "sigma8": [0.8, 0.7, 0.9, 0.75],
    "ns": [0.96, 0.9, 1.0, 0.97],
}
PRODUCTS = {
    "hubble": lambda c: c.hubble(AT),
    "transverse": lambda c: c.background.transverse(c.comoving(AT)),
    "age": lambda c: c.background.age(),
    "has_big_bang": lambda c: 1.0 * c.background.has_big_bang(),
    "r_drag": lambda c: c.drag[1],
    "theta": lambda c: acoustic.cosmomc_theta(c.background),
    "theta_star": lambda c: c.last_scattering.theta,
    "amplitude": lambda c: c.amplitude,
    "growth": lambda c: c.growth_factor(AT),
    "fsigma8": lambda c: c.fsigma8(AT),
}


def cosmology(p, nonlinear="takahashi"):
    parts = W0Wa(p["w"], p["wa"]), Neutrinos(p["mnu"], 1, p["nnu"])
    background = Background(p["h"], p["ombh2"], p["omch2"], p["omk"], *parts)
    return Cosmology(background, p, NONLINEAR_MODELS[nonlinear])


def batch_and_loop(varied, nonlinear="takahashi"):
    shared = {name: values[0] for name, values in COLUMNS.items()}
    batch = cosmology(shared | {name: np.array(COLUMNS[name]) for name in varied}, nonlinear)
    return batch, [
        cosmology(shared | {name: COLUMNS[name][i] for name in varied}, nonlinear) for i in range(4)
    ]


@pytest.mark.parametrize("varied", [list(COLUMNS), ["h"], ["h", "w"], ["h", "wa", "mnu"], ["h", "nnu"]])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_batch_equals_a_loop(name, varied):
    batch, loop = batch_and_loop(varied)
    np.testing.assert_allclose(PRODUCTS[name](batch), [PRODUCTS[name](point) for point in loop], rtol=1e-9)


@pytest.mark.parametrize("nonlinear", NONLINEAR_MODELS)
def test_a_batch_of_spectra_equals_a_loop(nonlinear):
    batch, loop = batch_and_loop(COLUMNS, nonlinear)
    for k, power, point in zip(*batch.power(AT, 5, nonlinear=True), loop, strict=True):
        own_k, own = point.power(AT, 5, nonlinear=True)
        assert k[-1] > 5
        np.testing.assert_allclose(power[:, np.isin(k, own_k)], own[:, np.isin(own_k, k)], rtol=1e-9)


@pytest.mark.parametrize(
    "function", ["lambda a, w: -1 + (1 + w) * a * a", "lambda a, w: w if a > 0.5 else -1"]
)
@pytest.mark.parametrize("name", ["transverse", "theta", "fsigma8"])
def test_a_batch_of_a_users_dark_energy_equals_a_loop(name, function):
    def solved(h, w):
        own = UserModel("w_of_a", function)({"w": w})
        return PRODUCTS[name](Cosmology(Background(h, 0.022, 0.12, 0.0, own), {"As": 2e-9, "ns": 0.96}))

    h, w = COLUMNS["h"], COLUMNS["w"]
    np.testing.assert_allclose(solved(np.array(h), np.array(w)), list(map(solved, h, w)), rtol=1e-9)
