"""The CAMB runs from which cmb.py makes the CMB tables: where they lie, and what each one keeps."""

from collections.abc import Callable
from typing import Any

import camb
import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.theory.background import Background, Neutrinos, W0Wa, acoustic
from cosmogain.theory.background.user_dark_energy import UserModel
from cosmogain.theory.cmb.coverage import BARYONS, EQUALITY, NNU
from cosmogain.theory.cmb.recombination import THETA

Point = dict[str, Any]
TILTS = (0.8, 0.89, 0.965, 1.06, 1.2)
_CENTRE = {"ombh2": 0.0224, "omch2": 0.12, "nnu": 3.044, "mnu": 0.06, "num_massive_neutrinos": 1}
_KNOTS = np.linspace(0, 1, 6)  # the scale factors at which a free-form w(a) is set


def _between(unit: float, ends: tuple[float, float], shrink: float = 1.0, centre: float = 0.0) -> float:
    value = ends[0] + unit * (ends[1] - ends[0])
    return float(centre + shrink * (value - centre))


def _plasma(unit: Array, shrink: float, nnu_shrink: float = 1.0, mass_shrink: float = 1.0) -> Point:
    """Densities in the tables' range, or in a part of it about Planck's."""
    nnu = _between(unit[2], NNU, nnu_shrink, 3.044)
    ombh2 = _between(unit[0], BARYONS, shrink, 0.0224)
    matter = _between(unit[1], EQUALITY, shrink, 0.1424) * (1 + 0.2271 * nnu) / (1 + 0.2271 * 3.044)
    mnu, massive = float(unit[3] * mass_shrink) ** 1.5, 3 if unit[4] > 0.75 else 1
    return {"ombh2": ombh2, "omch2": matter - ombh2, "nnu": nnu, "mnu": mnu, "num_massive_neutrinos": massive}


def acoustic_points() -> list[Point]:
    """Flat models of one θ* over the range, and what the templates need. The first is the templates' base."""
    units = qmc.Sobol(8, seed=1).random(256)
    points: list[Point] = [_CENTRE | {"boosted": True}, _CENTRE]
    for unit in units[:128]:  # crowded towards the faces, which keeps a polynomial steady there
        points.append(_plasma(np.r_[0.5 - 0.5 * np.cos(np.pi * unit[:3]), unit[3:]], 1.0))
    points += [_plasma(unit, 0.35, 0.6, 0.8) for unit in units[128:176]]
    points += [point | {"boosted": True} for point in points[130:142]]
    points += [_plasma(unit, 0.3, 1.0, 0.4) | {"helium": 0.02 * (unit[5] - 0.5)} for unit in units[176:184]]
    points += [_CENTRE | {"thetastar": THETA * ratio, "boosted": True} for ratio in (0.96, 1.04)]
    for unit in units[184:208]:
        early = {"share": 0.04 * float(unit[5]) ** 1.5, "w_early": _between(unit[6], (-0.45, 0.0))}
        points.append(_plasma(unit, 0.25, 0.3, 0.3) | early)
    points += [_CENTRE | {"omk": omk, "boosted": True} for omk in (-0.25, -0.1, -0.035, 0.03)]
    for unit in units[208:216]:
        early = {"share": _between(unit[5], (0.04, 0.14)), "w_early": _between(unit[6], (-0.1, 0.0))}
        points.append(_plasma(unit, 0.25, 0.3, 0.3) | early)
    points += [_plasma(unit, 0.3, 0.5) | {"mnu": _between(unit[3], (0.65, 1.0))} for unit in units[216:228]]
    points += [point | {"boosted": True} for point in points[-12:-8]]
    return points


def late_points() -> list[Point]:
    """Histories of every kind: Λ, w, w0-wa and free-form w(a). Two in five are curved."""
    points = []
    for index, unit in enumerate(qmc.Halton(18, rng=2).random(780)):
        point = _plasma(unit, 0.6, 1.0, unit[3] ** 0.5)
        point["cosmomc_theta"] = THETA * (1 + 0.03 * (2 * unit[5] - 1) ** 3)
        point["tau"] = (
            _between(unit[6], (0.03, 0.11)) if unit[7] < 0.5 else _between(unit[6], (0.16, 0.67)) ** 3
        )
        kind = unit[9]
        if unit[8] < 0.4:
            point["omk"] = _between(unit[10] ** 0.6, (-0.3, 0.08)) * (1 if unit[8] < 0.3 else 0.3)
            kind = 1.5 * kind - 0.5
        if index >= 740:  # far open, which dark energy allows at a usual H0
            point |= {"omk": _between(unit[10], (0.03, 0.22)), "w": _between(unit[11], (-1.0, -0.3))}
        elif index >= 680:  # dark energy that lasts back to recombination
            point["wa"] = _between(unit[12] ** 0.5, (0.0, 2.0))
            point["w"] = _between(unit[11] ** 0.5, (-0.3, 0.0)) - point["wa"]
        elif 0.08 < kind <= 0.25:
            point["w"] = _between(unit[11], (-2.6, -0.25))
        elif 0.25 < kind <= 0.65:
            point["w"] = _between(unit[11], (-2.5, 1.0))
            point["wa"] = _between(unit[12], (-3.0, min(2.0, -0.15 - point["w"])))
        elif kind > 0.65:
            knots = _between(unit[11], (-1.6, -0.5)) + 1.8 * unit[17] * (unit[12:17] - 0.5)
            point["knots"] = [min(float(knots[0]), -0.3), *knots.tolist()]
        points.append(point)
    return points


def _w_of_a(point: Point) -> Callable[[Array], Array] | None:
    """The equation of state, where it is not w0-wa."""

    def with_lambda(a: Array) -> Array:
        """A fluid with `w_early` on top of Λ, and about a `share` of the matter at z = 1100."""
        fluid = point["share"] / 2.2 * a**-3 * (1100 * a) ** (-3 * point["w_early"])
        return np.asarray((point["w_early"] * fluid - 1) / (fluid + 1))

    if "knots" in point:
        return lambda a: np.asarray(PchipInterpolator(_KNOTS, point["knots"])(a))
    return with_lambda if "share" in point else None


def background_of(point: Point, h: float) -> Background:
    """Fast's background for a run."""
    history = _w_of_a(point)
    dark = UserModel("w_of_a", history)({}) if history else W0Wa(point.get("w", -1.0), point.get("wa", 0.0))
    neutrinos = Neutrinos(point["mnu"], point["num_massive_neutrinos"], point["nnu"])
    return Background(h, point["ombh2"], point["omch2"], point.get("omk", 0.0), dark, neutrinos)


def _settings(point: Point, **cosmology: Any) -> Any:
    settings, a = camb.CAMBparams(), np.geomspace(1e-9, 1, 1000)
    if history := _w_of_a(point):
        settings.set_dark_energy_w_a(a, history(a), dark_energy_model="ppf")
    else:
        model = "ppf" if "wa" in point else "fluid"
        settings.set_dark_energy(point.get("w", -1), wa=point.get("wa", 0), dark_energy_model=model)
    return settings.set_cosmology(
        **{name: point[name] for name in _CENTRE}, omk=point.get("omk", 0.0), **cosmology
    )


def acoustic_run(point: Point) -> dict[str, Any]:
    """Unlensed spectra to high multipoles, without reionisation."""
    helium = camb.bbn.get_predictor().Y_He(point["ombh2"], point["nnu"] - 3.044) + point.get("helium", 0.0)
    highest = 70 if point.get("omk", 0) < 0 else 200  # a closed model bounces if H0 is high
    settings = _settings(
        point, YHe=helium, thetastar=point.get("thetastar", THETA), theta_H0_range=(25, highest)
    )
    settings.DoLensing = settings.Want_CMB_lensing = settings.Reion.Reionization = False
    settings.max_l = 4500 if "omk" in point else 7000
    settings.max_eta_k, settings.min_l_logl_sampling = 2 * settings.max_l, 100_000
    settings.set_accuracy(
        AccuracyBoost=1.6 if point.get("boosted") else 1, lSampleBoost=2, lAccuracyBoost=1.6
    )
    return _spectra(settings)


def late_run(point: Point) -> dict[str, Any]:
    """Unlensed spectra and the linear lensing potential at low multipoles. H0 is nan if none gives this θ."""
    background = acoustic.solve_for_theta(
        lambda h: background_of(point, h), point["cosmomc_theta"], (0.2, 1.25)
    )
    if background is None:
        return {"H0": np.nan}
    settings = _settings(point, H0=100 * background.h, tau=point["tau"])
    settings.NonLinear = camb.model.NonLinear_none
    # These multipoles have errors of several per cent, and this accuracy is good to 0.2%.
    settings.max_l, settings.max_eta_k, settings.Accuracy.AccuracyBoost = 220, 1500, 0.7
    return _spectra(settings)


def _spectra(settings: Any) -> dict[str, Any]:
    """D_ℓ [tilt, TT TE EE, ℓ] and the potential for A_s = 1e-9. One transfer function serves all TILTS."""
    results = camb.get_transfer_functions(settings)
    spectra, potential = [], []
    for ns in TILTS:
        results.power_spectra_from_transfer(camb.InitialPowerLaw(As=1e-9, ns=ns))
        spectra.append(results.get_unlensed_scalar_cls(settings.max_l, "muK")[:, [0, 3, 1]].T)
        if settings.DoLensing:
            potential.append(results.get_lens_potential_cls(settings.max_l)[:, 0])
    theta = results.get_derived_params()["thetastar"]
    return {
        "spectra": np.array(spectra),
        "potential": np.array(potential),
        "H0": settings.H0,
        "thetastar": theta,
    }
