"""Random cosmologies, and what CAMB gives for them. Runs are kept on disk, so a script can resume."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import camb
import numpy as np
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.common.files import atomic
from cosmogain.theory.background import Background, DarkEnergy, Neutrinos, W0Wa, redshifts

Box = Mapping[str, tuple[float, float]]
Point = dict[str, float]

CORE: Box = {"ombh2": (0.018, 0.027), "omch2": (0.07, 0.2), "H0": (40, 100)}
WIDE: Box = {"ombh2": (0.005, 0.1), "omch2": (0.001, 0.99), "H0": (20, 100)}
_HORIZON = redshifts(1e4)


def background_of(point: Point, dark_energy: DarkEnergy | None = None) -> Background:
    return Background(
        point["H0"] / 100,
        point["ombh2"],
        point["omch2"],
        point.get("omk", 0.0),
        dark_energy or W0Wa(point.get("w", -1.0), point.get("wa", 0.0)),
        Neutrinos(point.get("mnu", 0.0), int(point.get("num_massive_neutrinos", 1)), point.get("nnu", 3.044)),
    )


def camb_can_solve(background: Background) -> bool:
    """It needs a big bang that is nearer than the antipode."""
    return bool(
        background.has_big_bang() and background.curvature * background.comoving(_HORIZON)[0] ** 2 < 9
    )


def draw(box: Box, count: int, seed: int, early_w: float = -0.3, *, edges: bool = False) -> Iterator[Point]:
    """Points that fill the box, evenly in √ω, with w + wa below `early_w`.

    With `edges` they crowd towards its corners, where a polynomial fit is weakest.
    """
    halton = qmc.Halton(len(box), rng=seed)
    while count:
        point = {"mnu": 0.0}
        for (name, (low, high)), unit in zip(box.items(), halton.random()[0], strict=True):
            unit = np.sin(np.pi / 2 * np.sin(np.pi / 2 * unit) ** 2) ** 2 if edges else unit
            power = 2 if name in ("ombh2", "omch2") else 1
            ends = np.array([low, high]) ** (1 / power)
            value = float((ends[0] + unit * (ends[1] - ends[0])) ** power)
            point[name] = value if name == "As" else round(value, 7)
        if point.get("w", -1) + point.get("wa", 0) <= early_w and camb_can_solve(background_of(point)):
            count -= 1
            yield point


def camb_params(point: Point, w_table: tuple[list[float], list[float]] | None = None, **settings: Any) -> Any:
    """`w_table` is a and w(a)."""
    # The default fluid cannot cross w = -1.
    model = "ppf" if point.get("wa") or w_table else "fluid"
    params = camb.set_params(**point, dark_energy_model=model, WantCls=False, Want_CMB=False, **settings)
    if w_table:
        params.DarkEnergy.set_w_a_table(*w_table)
    return params


def spectra(cache: Path, point: Point, z: Sequence[float], **settings: Any) -> dict[str, Array]:
    """k, P[z, k], δ/k², velocity, σ8 and fσ8 at ascending z; and the P of `halofit_version` if it is set.

    With Takahashi's come those of HMcode-2020, under their own names.
    """
    path = cache / f"{hashlib.sha256(repr((point, z, settings)).encode()).hexdigest()[:20]}.npz"
    if not path.exists():
        results = camb.get_results(camb_params(point, redshifts=sorted(z, reverse=True), **settings))
        units = {"hubble_units": False, "k_hunit": False}
        k, _, linear = results.get_linear_matter_power_spectrum(**units)
        run = {"k": k, "linear": linear, "sigma8": results.get_sigma8()[::-1]}
        run["fsigma8"] = results.get_fsigma8()[::-1]
        transfers = results.get_matter_transfer_data().transfer_data
        run["transfer"] = transfers[camb.model.Transfer_tot - 1].T[::-1]
        run["velocity"] = transfers[camb.model.Transfer_Newt_vel_cdm - 1].T[::-1]
        if "halofit_version" in settings:
            results.Params.NonLinear = camb.model.NonLinear_pk
            run["nonlinear"] = results.get_nonlinear_matter_power_spectrum(**units)[2]
            for version in ("mead2020", "mead2020_feedback") * (settings["halofit_version"] == "takahashi"):
                results.Params.NonLinearModel.halofit_version = version
                results.calc_power_spectra()
                run[version] = results.get_nonlinear_matter_power_spectrum(**units)[2]
        with atomic(path) as scratch:
            np.savez(scratch, **run)
    return dict(np.load(path))
