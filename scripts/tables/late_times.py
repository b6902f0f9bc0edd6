"""Make the tables of `cosmogain.theory.Fast` from CAMB: python scripts/tables/late_times.py CACHE_FOLDER

Each table is fitted to what the earlier ones leave unexplained. CAMB's runs are kept in CACHE_FOLDER, so the
script resumes where it stopped. It takes about 25 minutes on one core.
"""

import math
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import camb
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import median_filter

sys.path.append(str(Path(__file__).parents[1]))
from camb_runs import CORE, WIDE, Box, Point, background_of, camb_params, draw, spectra

from cosmogain.common.arrays import Array
from cosmogain.common.files import atomic
from cosmogain.data import FOLDER
from cosmogain.probes.shear import feedback
from cosmogain.theory.background import Redshifts, acoustic
from cosmogain.theory.power import corrections, eisenstein_hu
from cosmogain.theory.power.linear import LinearSpectrum

REDSHIFTS = (0.0, 0.15, 0.35, 0.6, 1.0, 1.5, 2.3, 3.5, 6.0, 10.0)
SNAPSHOTS = Redshifts(np.array(REDSHIFTS))
AMPLITUDE = 1e-9
# Errors count for more in the region that data allow.
WIDE_WEIGHT = 0.1


def save(name: str, **arrays: Array) -> None:
    with atomic(FOLDER / f"fast_{name}.npz") as scratch:
        np.savez(scratch, camb_version=camb.__version__, allow_pickle=False, **arrays)
    print("wrote", name, flush=True)


def weighted_points(core: Box, wide: Box, counts: tuple[int, int]) -> Iterator[tuple[Point, float]]:
    yield from ((point, 1.0) for point in draw({**CORE, **core}, counts[0], seed=1))
    yield from ((point, WIDE_WEIGHT) for point in draw({**WIDE, **wide}, counts[1], seed=2))


def least_squares(terms: list[Array], targets: list[Array]) -> Array:
    design = np.concatenate(terms)
    scale = np.linalg.norm(design, axis=0)
    solution: Array = np.linalg.lstsq(design / scale, np.concatenate(targets), rcond=1e-6)[0]
    return np.asarray(solution / scale[:, None])


def spectrum_of(point: Point) -> LinearSpectrum:
    background = background_of(point)
    return LinearSpectrum(background, acoustic.drag_epoch(background)[1], {"ns": 1.0})


def camb_delta(cache: Path, point: Point, z: tuple[float, ...], **settings: float) -> tuple[Array, Array]:
    """ln k and Δ²[z, k] for A_s = 1."""
    run = spectra(cache, point, z, **settings, As=AMPLITUDE, ns=1.0)
    return np.log(run["k"]), run["linear"] * run["k"] ** 3 / (2 * math.pi**2 * AMPLITUDE)


def held_at_the_ends(x: Array, y: Array, at: Array) -> Array:
    values: Array = CubicSpline(x, y, axis=-1)(np.clip(at, x[0], x[-1]))
    return values


def fit_drag() -> None:
    terms, targets = [], []
    degrees = [acoustic.DRAG_DEGREE] * 2
    usual: Box = {"mnu": (0, 1), "w": (-2.5, -0.3)}
    early = draw({**WIDE, "w": (-0.5, 0.5), "wa": (-1, 0.3)}, 300, seed=3, early_w=0)
    for point, weight in [*weighted_points(usual, usual, (200, 600)), *((p, WIDE_WEIGHT / 5) for p in early)]:
        x, y = acoustic.drag_variables(background_of(point))
        z_drag = camb.get_background(camb_params(point)).get_derived_params()["zdrag"]
        terms.append(weight * np.polynomial.polynomial.polyvander2d(x, y, degrees))
        targets.append(np.array([[weight * math.log1p(z_drag)]]))
    save("drag", coefficients=least_squares(terms, targets).reshape(degrees[0] + 1, -1))


def tabulate_transfer(cache: Path) -> None:
    rows = []
    for ombh2 in np.exp(corrections.BARYON_AXIS.nodes).tolist():
        for omch2 in (np.exp(corrections.COLD_AXIS.nodes) - corrections.COLD_OFFSET).tolist():
            hubble = round(100 * math.sqrt(2 * (ombh2 + omch2)), 3)
            point = {"ombh2": round(ombh2, 9), "omch2": round(omch2, 9), "H0": hubble, "mnu": 0.0}
            run = spectra(cache, point, (1.0,), kmax=corrections.TRANSFER_K_MAX, As=AMPLITUDE, ns=1.0)
            spectrum = spectrum_of(point)
            smooth = eisenstein_hu.smooth(run["k"], ombh2, ombh2 + omch2, spectrum.rdrag)
            # CAMB's transfer function is δ / k², and ours tends to 1.
            contrast = spectrum.poisson * spectrum.growth.factor(Redshifts(np.ones(1)))
            rows.append(
                held_at_the_ends(np.log(run["k"]), run["transfer"][0] / contrast / smooth, spectrum.ln_k)
            )
    save("transfer", ratio=np.reshape(rows, (corrections.BARYON_AXIS.count, -1)))


def unexplained(spectrum: LinearSpectrum, ln_k: Array, delta: Array) -> Array:
    """ln(CAMB's Δ² over the tabulated shape times D²), at CAMB's wavenumbers."""
    k, background = np.exp(ln_k), spectrum.background
    ratio = corrections.transfer_ratio(background.ombh2, background.omch2)
    transfer = held_at_the_ends(spectrum.ln_k, ratio, ln_k) * eisenstein_hu.smooth(
        k, background.ombh2, background.omcbh2, spectrum.rdrag
    )
    contrast = spectrum.poisson * (k * k - 3 * background.curvature) * transfer
    residual: Array = np.log(delta / np.square(spectrum.growth.factor(SNAPSHOTS)[:, None] * contrast))
    return residual


def tabulate_pressure(cache: Path) -> None:
    """One cosmology is enough: the effect scales with the baryon fraction, and the Jeans scale with √ω_m."""
    point = {"ombh2": 0.022, "omch2": 0.12, "H0": 67.0, "mnu": 0.0}
    ln_k, delta = camb_delta(cache, point, REDSHIFTS, kmax=600, k_per_logint=4)
    beyond, matter = ln_k > math.log(corrections.TRANSFER_K_MAX), point["ombh2"] + point["omch2"]
    lag = -unexplained(spectrum_of(point), ln_k, delta)[REDSHIFTS.index(2.3)] / 2 * matter / point["ombh2"]
    save(
        "pressure",
        ln_k_over_root_matter=ln_k[beyond] - math.log(matter) / 2,
        lag=lag[beyond] - lag[beyond][0],
    )


def is_smooth(point: Point) -> bool:
    """Where baryons dominate, P(k) passes through zero and its logarithm cannot be fitted."""
    return point["ombh2"] < point["omch2"]


def fit_light(cache: Path) -> None:
    terms, targets = [], []
    masses: Box = {"mnu": (0, 0.06)}
    # Neutrinos and radiation count most where there is little matter.
    sparse = draw({**WIDE, **masses, "ombh2": (0.005, 0.015), "omch2": (0.005, 0.05)}, 70, seed=4)
    points = [*weighted_points(masses, masses, (90, 130)), *((point, WIDE_WEIGHT / 2) for point in sparse)]
    for index, (point, weight) in enumerate(points):
        # The two masses that people use are the ends of the range.
        point["mnu"] = (0.06, point["mnu"], 0.06, point["mnu"], 0.0)[index % 5]
        if not is_smooth(point):
            continue
        spectrum = spectrum_of(point)
        ln_k, delta = camb_delta(cache, point, REDSHIFTS, kmax=10, k_per_logint=5)
        # The effect is smooth in k. What is not is the transfer table's error in the oscillations.
        residual = median_filter(unexplained(spectrum, ln_k, delta), size=(1, 5), mode="nearest")
        in_parameters, in_time = corrections.light_terms(spectrum.background, SNAPSHOTS)
        terms.append(weight * np.kron(in_parameters, in_time))
        targets.append(weight * held_at_the_ends(ln_k, residual, spectrum.ln_k))
    save("light", coefficients=least_squares(terms, targets).reshape(in_parameters.size, -1))


def dark_energy_points(evolution: Box, counts: tuple[int, int]) -> list[tuple[Point, float]]:
    core: Box = {"omk": (-0.23, 0.23), "w": (-2.7, -0.3), **evolution}
    wide: Box = {"omch2": (0.02, 0.5), "omk": (-0.3, 0.3), "w": (-3.0, -0.3), **evolution}
    beyond: Box = {"omch2": (0.065, 0.21), "H0": (38, 102), "omk": (-0.21, 0.21), "w": (-2.6, -0.28)}
    corners = [] if evolution else draw({**CORE, **beyond}, 200, seed=5, early_w=0, edges=True)
    dense = draw({**WIDE, **wide, "omch2": (0.2, 0.99), "H0": (20, 50)}, 150, seed=6, edges=True)
    return [
        *weighted_points(core, wide, counts),
        *((point, 1.0) for point in corners),
        *((point, WIDE_WEIGHT) for point in dense),
    ]


def fit_dark_energy(cache: Path, points: list[tuple[Point, float]]) -> Array:
    terms, targets = [], []
    for point, weight in points:
        if not is_smooth(point):
            continue
        spectrum = spectrum_of(point)
        try:
            ln_k, delta = camb_delta(cache, point, REDSHIFTS, kmax=0.5, k_per_logint=6)
        except camb.CAMBError:  # with very few baryons it can fail to find the end of recombination
            continue
        light = held_at_the_ends(spectrum.ln_k, corrections.light(spectrum.background, SNAPSHOTS), ln_k)
        residual = unexplained(spectrum, ln_k, delta) - light
        ln_horizon = np.log(spectrum.growth.horizon(SNAPSHOTS))
        on_nodes = [
            held_at_the_ends(ln_k + shift, row, corrections.LN_HORIZON_PHASE)
            for shift, row in zip(ln_horizon, residual, strict=True)
        ]
        terms.append(weight * corrections.dark_energy_terms(spectrum.background, SNAPSHOTS))
        targets.append(weight * np.array(on_nodes))
    return least_squares(terms, targets)


def omegam(point: Point) -> float:
    return float(background_of(point).ommh2 / (point["H0"] / 100) ** 2)


def some(box: Box, count: int, low: float, high: float, *, edges: bool = False) -> list[Point]:
    """Points with Ω_m between `low` and `high`."""
    points = draw(box, 100 * count, seed=7, edges=edges, early_w=-0.27)
    return list(islice((point for point in points if low < omegam(point) < high), count))


def sparse_points() -> list[tuple[Point, float]]:
    """The effect is self-similar, so a large H0 reaches a small Ω_m where the other tables are still good."""
    core: Box = {**CORE, "omch2": (0.06, 0.16), "H0": (70, 102), "omk": (-0.22, 0.22), "w": (-2.7, -0.28)}
    wide: Box = {"ombh2": (0.005, 0.02), "omch2": (0.02, 0.1), "H0": (60, 300)}
    wide = {**wide, "omk": (-0.3, 0.3), "w": (-3.0, -0.28)}
    most = 0.195
    return [
        *((point, 1.0) for point in some(core, 110, 0, most, edges=True)),
        *((point, WIDE_WEIGHT) for point in some(wide, 110, 0.005, most)),
        *((point, WIDE_WEIGHT) for point in some(wide, 60, 0.005, most, edges=True)),
    ]


def sparse_evolving_points() -> list[tuple[Point, float]]:
    box: Box = {"ombh2": (0.005, 0.02), "omch2": (0.02, 0.1), "H0": (60, 300), "omk": (-0.3, 0.3)}
    box = {**box, "w": (-3.0, -0.28), "wa": (-3.0, 2.0)}
    return [(point, 1.0) for point in (*some(box, 240, 0.005, 0.1), *some(box, 120, 0.005, 0.1, edges=True))]


def soft_points() -> list[tuple[Point, float]]:
    box: Box = {**CORE, "omch2": (0.04, 0.3), "omk": (-0.3, 0.3), "w": (-0.35, 0.32), "wa": (-3.05, 0.1)}
    points = [*some(box, 170, 0.09, 1.05), *some(box, 90, 0.09, 1.05, edges=True)]
    return [(point, 1.0) for point in points]


def tabulate_dark_energy(cache: Path) -> None:
    tables = {}
    for name, points in (
        ("fluid", dark_energy_points({}, (400, 300))),
        ("ppf", dark_energy_points({"wa": (-3.0, 2.0)}, (600, 300))),
    ):
        tables[name] = fit_dark_energy(
            cache, [(p, w) for p, w in points if omegam(p) < 1.3 * corrections.DENSE]
        )
        tables[f"{name}_dense"] = fit_dark_energy(
            cache, [(p, 1) for p, _ in points if omegam(p) > corrections.DENSE / 1.3]
        )
    tables["fluid_sparse"] = fit_dark_energy(cache, sparse_points())
    tables["ppf_sparse"] = fit_dark_energy(cache, sparse_evolving_points())
    tables["ppf_soft"] = fit_dark_energy(cache, soft_points())
    save("dark_energy", **tables)


def tabulate_feedback(cache: Path) -> None:
    """For the shear probes. KiDS ties HMcode's bloating to its concentration (Joudaki et al. 2018)."""
    point = {"ombh2": 0.0224, "omch2": 0.12, "H0": 69.0, "mnu": 0.06, "As": 1.9e-9, "ns": 0.965}
    strengths, powers = np.linspace(feedback.NO_FEEDBACK, feedback.STRONGEST, 5), []
    for strength in strengths.tolist():
        halo = {"HMCode_A_baryon": strength, "HMCode_eta_baryon": 0.98 - 0.12 * strength}
        run = spectra(cache, point, feedback.Z, kmax=75, halofit_version="mead2016", **halo)
        ln_k = np.log(100 * run["k"] / point["H0"])
        powers.append(held_at_the_ends(ln_k, np.log(run["nonlinear"]), feedback.LN_K).ravel())
    x = feedback.NO_FEEDBACK - strengths
    terms = least_squares([np.column_stack([x, x * x])], [np.expm1(np.array(powers) - powers[0])])
    save("feedback", terms=terms.reshape(2, len(feedback.Z), -1))


def main(cache: Path) -> None:
    fit_drag()
    tabulate_transfer(cache)
    tabulate_pressure(cache)
    fit_light(cache)
    tabulate_dark_energy(cache)
    tabulate_feedback(cache)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
