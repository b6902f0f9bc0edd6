"""CMB spectra from CAMB, on a design that covers the posteriors. Runs are kept on disk, to resume from."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import camb
import numpy as np
from camb_runs import Box, Point, background_of
from scipy.optimize import brentq
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.common.files import atomic
from cosmogain.theory.background.acoustic import cosmomc_theta, solve_for_theta


@dataclass(frozen=True)
class Experiment:
    mnu: float
    lmax: int
    lens_potential_accuracy: int
    """0 is linear lensing, which is enough at WMAP's resolution."""
    box: Box
    """About 3.5σ either way. `amplitude` is logA − 2τ, and `theta` is 100 θ_MC."""


WMAP = Experiment(
    0.0,
    1200,
    0,
    {
        "omch2": (0.097, 0.131),
        "ombh2": (0.0208, 0.0246),
        "theta": (1.031, 1.048),
        "tau": (0.04, 0.14),
        "ns": (0.925, 1.02),
        "amplitude": (2.85, 2.975),
    },
)
PLANCK = Experiment(
    0.06,
    2508,
    1,
    {
        "omch2": (0.111, 0.127),
        "ombh2": (0.0215, 0.0234),
        "theta": (1.0393, 1.0428),
        "tau": (0.01, 0.14),
        "ns": (0.945, 0.992),
        "amplitude": (2.90, 2.96),
    },
)
# For each model: how many runs, and the range of the variable that runs along its degeneracy (H0 or w).
_RUNS = {"lcdm": (24, 1.0, 1.0), "olcdm": (48, 28.0, 105.0), "wcdm": (40, -0.29, -3.0)}


def design(experiment: Experiment) -> list[Point]:
    """Points that fill the box, along the whole of each model's geometric degeneracy."""
    low, high = np.array(list(experiment.box.values())).T
    halton = qmc.Halton(1 + len(low), rng=0)
    return [
        rounded(
            on_degeneracy(experiment, model, first * (last / first) ** unit[0], low + unit[1:] * (high - low))
        )
        for model, (count, first, last) in _RUNS.items()
        for unit in halton.random(count)
    ]


def on_degeneracy(experiment: Experiment, model: str, along: float, in_box: Array) -> Point:
    """The theory's inputs for a point of the box, with H0 (olcdm) or w (wcdm) equal to `along`."""
    point = dict(zip(experiment.box, in_box.tolist(), strict=True), mnu=experiment.mnu)
    point["logA"] = point.pop("amplitude") + 2 * point["tau"]
    theta = point.pop("theta") / 100
    if model == "olcdm":
        point["H0"] = along
        matter = (point["ombh2"] + point["omch2"]) / (along / 100) ** 2
        omk = brentq(
            lambda omk: cosmomc_theta(background_of(point | {"omk": omk})) - theta,
            -0.45 * matter,
            0.2,
            xtol=1e-9,
        )
        return point | {"omk": omk}
    if model == "wcdm":
        point["w"] = along
    found = solve_for_theta(lambda h: background_of(point | {"H0": 100 * h}), theta, (0.4, 3.0))
    assert found is not None
    return point | {"H0": 100 * found.h}


def rounded(point: Point) -> Point:
    """So that the same point finds its run again on another machine."""
    return {name: round(float(value), 6) for name, value in point.items()}


def spectra(cache: Path, experiment: Experiment, point: Point) -> Array:
    """Lensed D_ℓ in μK² from ℓ = 0. The rows are TT, TE and EE."""
    settings = {"lmax": experiment.lmax, "lens_potential_accuracy": experiment.lens_potential_accuracy}
    key = hashlib.sha256(repr((sorted(point.items()), settings)).encode()).hexdigest()[:20]
    path = cache / f"{key}.npy"
    if not path.exists():
        inputs = {name: value for name, value in point.items() if name != "logA"}
        params = camb.set_params(
            **inputs, **settings, As=1e-10 * math.exp(point["logA"]), halofit_version="takahashi"
        )
        lensed = camb.get_results(params).get_lensed_scalar_cls(experiment.lmax, CMB_unit="muK")
        with atomic(path) as scratch:
            np.save(scratch, lensed[:, [0, 3, 1]].T)
    return np.asarray(np.load(path))
