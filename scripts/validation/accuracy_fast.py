"""Measure `Fast` against CAMB on cosmologies that it was not fitted to.

python scripts/validation/accuracy_fast.py CACHE_FOLDER [POINTS]
"""

import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import camb
import numpy as np
from scipy.interpolate import CubicSpline

sys.path.append(str(Path(__file__).parents[1]))
from camb_runs import CORE, WIDE, Box, Point, background_of, camb_params, draw, spectra

from cosmogain.theory.background import acoustic, redshifts
from cosmogain.theory.cosmology import Cosmology

PRIMORDIAL: Box = {"As": (1.2e-9, 3.5e-9), "ns": (0.8, 1.2)}
EXTENDED: Box = {**CORE, **PRIMORDIAL, "omk": (-0.2, 0.2), "w": (-2.5, -0.3), "mnu": (0, 0.06)}
COSMOMC: Box = {**WIDE, "As": (0.74e-9, 5.46e-9), "ns": (0.8, 1.2), "mnu": (0.06, 0.06)}
REGIONS: dict[str, Box] = {
    "ΛCDM": {**CORE, **PRIMORDIAL, "mnu": (0, 0.06)},
    "omk and w": EXTENDED,
    "omk, w and wa": {**EXTENDED, "wa": (-3, 2)},
    "CosmoMC box": COSMOMC,
    "CosmoMC box, omk and w": {**COSMOMC, "omch2": (0.02, 0.99), "omk": (-0.3, 0.3), "w": (-3, -0.3)},
}
LITTLE: Box = {**COSMOMC, "ombh2": (0.005, 0.03), "omch2": (0.001, 0.08), "H0": (50, 100), "omk": (-0.3, 0.3)}
# Each with its range of Ω_m.
FRINGES: dict[str, tuple[Box, float, float]] = {
    "w above −0.3": ({**EXTENDED, "w": (-0.3, 0.3), "wa": (-3, 0)}, 0.1, 1),
    "little matter, w": ({**LITTLE, "w": (-3, -0.3)}, 0.025, 0.085),
    "little matter, w and wa": ({**LITTLE, "w": (-3, -0.3), "wa": (-3, 2)}, 0.025, 0.085),
    "least matter, Λ": (LITTLE, 0, 0.025),
    "least matter, w": ({**LITTLE, "w": (-3, -0.3)}, 0, 0.025),
    "least matter, w and wa": ({**LITTLE, "w": (-3, -0.3), "wa": (-3, 2)}, 0, 0.025),
}
Z = (0.0, 0.25, 0.5, 1.2, 2.0, 3.5)
FAR = np.array([0.01, 0.1, 0.5, 1.0, 3.5, 10.0, 1100.0])


def background_errors(point: Point) -> dict[str, float]:
    exact = camb.get_background(camb_params(point))
    ours, at = Cosmology(background_of(point), point), redshifts(FAR)
    ratios = {
        "D_A": ours.background.transverse(ours.comoving(at)) * at.a / exact.angular_diameter_distance(FAR),
        "H": 100 * ours.hubble(at) / exact.hubble_parameter(FAR),
        "r_drag": ours.drag[1] / exact.get_derived_params()["rdrag"],
        "θ_MC": acoustic.cosmomc_theta(ours.background) / exact.cosmomc_theta(),
    }
    return {name: np.abs(ratio - 1).max() for name, ratio in ratios.items()}


def power_errors(cache: Path, point: Point, *, thorough: bool) -> dict[str, float]:
    """Halofit looks well past the k at which Δ² reaches 1, and CAMB extrapolates unless asked to go there.

    That is slow, so unless `thorough`, Halofit is left out at redshifts where that k is above 5 / Mpc.
    """
    ours, at = Cosmology(background_of(point), point), redshifts(Z)
    k, power = ours.power(at, 5, nonlinear=False)
    collapsed = (k**3 * power)[:, k < 5].max(axis=1) > 2 * np.pi**2
    k_max = 120 if thorough and not collapsed.all() else 20
    exact = spectra(cache, point, Z, kmax=k_max, halofit_version="takahashi")
    errors = {
        "σ8": np.abs(ours.sigma8(at) / exact["sigma8"] - 1).max(),
        "fσ8": np.abs(ours.fsigma8(at) / exact["fsigma8"] - 1).max(),
    }
    if point["ombh2"] > point["omch2"]:
        return errors  # P(k) passes through zero, so a relative error means nothing
    for name, key in (("linear", "linear"), ("Halofit", "nonlinear")):
        k, power = ours.power(at, 10, nonlinear=key == "nonlinear")
        used = (exact["k"] >= max(k[0], 1e-4)) & (exact["k"] <= 10)
        at_theirs = np.exp(CubicSpline(np.log(k), np.log(power), axis=1)(np.log(exact["k"][used])))
        error = np.abs(at_theirs / exact[key][:, used] - 1)[collapsed | thorough | (key == "linear")]
        if error.size:
            errors[name], errors[f"{name}, k > 0.002"] = error.max(), error[:, exact["k"][used] > 2e-3].max()
    return errors


def fringe_errors(cache: Path, point: Point) -> dict[str, float]:
    """Of the linear spectrum, which is what dark energy's clustering alters."""
    ours, at = Cosmology(background_of(point), point), redshifts(Z)
    exact = spectra(cache, point, Z, kmax=2, k_per_logint=6)
    k, power = ours.power(at, 2, nonlinear=False)
    used = (exact["k"] >= max(k[0], 1e-4)) & (exact["k"] <= 2)
    at_theirs = np.exp(CubicSpline(np.log(k), np.log(power), axis=1)(np.log(exact["k"][used])))
    error = np.abs(at_theirs / exact["linear"][:, used] - 1)
    return {
        "σ8": np.abs(ours.sigma8(at) / exact["sigma8"] - 1).max(),
        **{f"linear, k > {low:g}": error[:, exact["k"][used] > low].max() for low in (1e-4, 0.002, 0.02)},
    }


def show(region: str, found: Mapping[str, list[float]]) -> None:
    cells = (f"{name} {100 * np.median(v):.2g} / {100 * max(v):.2g}" for name, v in found.items())
    print(region, *cells, sep=" | ", flush=True)


def fringes(cache: Path, count: int) -> None:
    for region, (box, low, high) in FRINGES.items():
        found: dict[str, list[float]] = defaultdict(list)
        for point in draw(box, 1000 * count, seed=200):
            if (
                low < background_of(point).ommh2 / (point["H0"] / 100) ** 2 < high
                and point["ombh2"] < point["omch2"]
            ):
                with suppress(camb.CAMBError):  # with very few baryons, it can find no end of recombination
                    for name, error in fringe_errors(cache, point).items():
                        found[name].append(error)
                if len(found["σ8"]) == count:
                    break
        show(region, found)


def main(cache: Path, count: int) -> None:
    print(f"Largest error in % over k and z: median / worst of {count} cosmologies")
    regions = [*REGIONS.items(), ("omk, w, and mnu to 3 eV", {**EXTENDED, "mnu": (0, 3)})]
    for seed, (region, box) in enumerate(regions, 100):
        found = defaultdict(list)
        for point in draw(box, count, seed):
            errors = background_errors(point)
            if region in REGIONS:
                errors |= power_errors(cache, point, thorough=region in ("ΛCDM", "omk and w"))
            for name, error in errors.items():
                found[name].append(error)
        show(region, found)
    fringes(cache, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20)
