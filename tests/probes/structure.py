"""What the tests of the structure probes share."""

import math
from copy import deepcopy
from functools import cache

import camb
import numpy as np
from cobaya import get_model

from cosmogain.probes.base import Probe

FAST = "cosmogain.theory.Fast"
PLANCK = {"H0": 67.27, "ombh2": 0.02225, "omch2": 0.1198, "As": 1e-10 * math.exp(3.094), "ns": 0.9645}
COSMOLOGIES = {
    "planck": PLANCK,
    "closed_w": {"H0": 60, "ombh2": 0.023, "omch2": 0.11, "As": 2e-9, "ns": 0.99, "omk": -0.08, "w": -0.8},
}
LIGHT = 299792.458


def model_of(likelihood, params=PLANCK, theory=FAST, **extra_args):
    """`likelihood` maps names of our probes to their options."""
    likelihood = {name: {"class": f"cosmogain.probes.{name}", **more} for name, more in likelihood.items()}
    theories = {theory: {"extra_args": {"halofit_version": "takahashi", **extra_args}}}
    return get_model(deepcopy({"theory": theories, "likelihood": likelihood, "params": params}))


def chi2(probe, params=PLANCK, theory=FAST, **options):
    return -2 * model_of({probe: options}, params, theory).loglike({}, return_derived=False)


@cache
def exact(name):
    """CAMB's results, and its Halofit spectrum as P(z, k) in Mpc."""
    redshifts = [*np.linspace(3.6, 0.8, 8), 0.57, 0.4, 0.2, 0.1, 0]
    settings = {"kmax": 15, "halofit_version": "takahashi", "WantCls": False}
    params = camb.set_params(**COSMOLOGIES[name], redshifts=redshifts, **settings)
    params.NonLinear = camb.model.NonLinear_pk
    results = camb.get_results(params)
    return results, results.get_matter_power_interpolator(
        hubble_units=False, k_hunit=False, extrap_kmax=1e6
    ).P


def use_data(kind, name, write_synthetic, request):
    """The folder of a data set. A synthetic one takes the place of the real one."""
    if kind == "real":
        return request.getfixturevalue("real_data") / name
    folder = request.getfixturevalue("tmp_path")
    write_synthetic(folder, np.random.default_rng(5))
    request.getfixturevalue("monkeypatch").setattr(Probe, "data_folder", lambda self, name: folder)
    return folder


def random_covariance(errors, rng):
    mixing = np.eye(len(errors)) + 0.3 * rng.standard_normal((len(errors),) * 2) / math.sqrt(len(errors))
    return mixing @ mixing.T * np.outer(errors, errors)


def save(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, **options)
