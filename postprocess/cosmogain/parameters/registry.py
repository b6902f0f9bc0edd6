"""The parameters that cosmogain knows, and the built-in models."""

import re
from collections.abc import Callable

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.parameters.parameter import Conversion, Parameter, Unit, name_and_unit, plain

# Σm_ν / ω_ν in eV (Mangano et al. 2005).
_NEUTRINO_EV = 93.14
# As `plain` spells them. Those of H0 and θ that differ from ours show in the values.
_OUR_UNITS = re.compile(r"|(100)?km(s|sec)1?mpc1?|ev(c2)?|mpc|rad|dimensionless|none")
_RADIANS = (0.005, 0.02)


def _from(needs: str, formula: Callable[..., Array]) -> Conversion:
    return Conversion(tuple(needs.split()), formula)


def _times_h2(name: str) -> Conversion:
    return _from(f"{name} H0", lambda omega, H0: omega * (H0 / 100) ** 2)


def _over_h2(name: str) -> Conversion:
    return _from(f"{name} H0", lambda omega, H0: omega / (H0 / 100) ** 2)


# The order is that of preference in a comparison.
_ALL = (
    Parameter(
        "ombh2",
        r"\Omega_b h^2",
        ("omegabh2", "obh2"),
        (0.001, 0.3),
        default_range=(0.005, 0.1),
        units=(Unit(0.01, (1.5, 3.5), ("100omegab", "100ombh2", "100omegabh2")),),
        conversions=(_times_h2("omegab"),),
    ),
    Parameter(
        "omch2",
        r"\Omega_c h^2",
        ("omegach2", "och2", "omegacdmh2"),
        (-0.1, 2),
        default_range=(0.001, 0.99),
        conversions=(
            _times_h2("omegac"),
            _from("omegam omegab H0 mnu", lambda m, b, H0, nu: (m - b) * (H0 / 100) ** 2 - nu / _NEUTRINO_EV),
        ),
    ),
    Parameter(
        "omegam",
        r"\Omega_m",
        ("om", "om0", "omm", "omegam0", "omega0m", "omegamatter"),
        (-0.5, 5),
        conversions=(
            _over_h2("omegamh2"),
            _from("ombh2 omch2 H0 mnu", lambda b, c, H0, nu: (b + c + nu / _NEUTRINO_EV) / (H0 / 100) ** 2),
        ),
    ),
    Parameter(
        "H0",
        "H_0",
        ("hubble", "hubble0", "hubbleconstant"),
        (10, 300),
        default_range=(20, 100),
        units=(Unit(100, (0.1, 2), ("h", "littleh", "h100")),),
    ),
    Parameter("sigma8", r"\sigma_8", ("sig8", "sigma8input"), (0, 5)),
    Parameter("omegab", r"\Omega_b", ("ob", "ob0"), (0, 1), conversions=(_over_h2("ombh2"),)),
    Parameter("omegac", r"\Omega_c", ("omegacdm",), (-0.5, 5), conversions=(_over_h2("omch2"),)),
    Parameter(
        "theta_MC_100",
        r"100\,\theta_\mathrm{MC}",
        ("100thetamc", "thetamc", "cosmomctheta"),
        (0.3, 11),
        default_range=(0.5, 10),
        units=(Unit(100, _RADIANS),),
    ),
    Parameter(
        "theta_s_100",
        r"100\,\theta_s",
        ("100thetas", "thetas1e2", "thetas"),
        (0.3, 11),
        units=(Unit(100, _RADIANS),),
    ),
    Parameter(
        "logA",
        r"\ln(10^{10} A_s)",
        ("ln1010as", "lnas1e10", "log1e10as", "ln1e10as", "log1010as"),
        (-3, 10),
        default_range=(2, 4),
        conversions=(_from("As", lambda amplitude: np.log(1e10 * amplitude)),),
    ),
    Parameter(
        "As",
        "A_s",
        (),
        (0, 1e-6),
        units=(Unit(1e-9, (0.5, 10), ("as1e9", "109as", "1e9as")),),
        conversions=(_from("logA", lambda log: 1e-10 * np.exp(log)),),
    ),
    Parameter("ns", "n_s", (), (0.1, 3), default_range=(0.8, 1.2)),
    Parameter("tau", r"\tau", ("taureio",), (-0.1, 1.5), default_range=(0.01, 0.8)),
    Parameter("omk", r"\Omega_k", ("omegak",), (-3, 3), 0.0, (-0.3, 0.3)),
    Parameter("w", "w", ("w0", "w0fld"), (-10, 2), -1.0, (-3, -0.3)),
    Parameter("wa", "w_a", ("wafld",), (-30, 30), 0.0, (-3, 2)),
    Parameter(
        "mnu",
        r"\Sigma m_\nu",
        # MontePython has a name for each ordering of the masses.
        ("summnu", "sigmamnu", "mnutot", "mtot", "mtotnh", "mtotih", "mnunh", "mnuih"),
        (-3, 10),
        0.06,
        (0, 1),
        conversions=(_from("omnuh2", lambda omega: omega * _NEUTRINO_EV),),
    ),
    Parameter("nnu", r"N_\mathrm{eff}", ("neff",), (0, 15), 3.044, (2, 4.5)),
    Parameter("YHe", r"Y_\mathrm{He}", (), (0, 1)),
    Parameter("nrun", r"n_\mathrm{run}", ("alphas",), (-2, 2), 0.0),
    Parameter("nrunrun", r"n_\mathrm{run,run}", (), (-2, 2), 0.0),
    Parameter("r", "r", (), (-1, 5), 0.0),
    Parameter("nt", "n_t", (), (-10, 10)),
    Parameter("Alens", "A_L", (), (-1, 11), 1.0),
    Parameter("meffsterile", r"m_{\nu,\mathrm{sterile}}^\mathrm{eff}", (), (0, 10), 0.0),
    Parameter(
        "omnuh2",
        r"\Omega_\nu h^2",
        ("omeganuh2",),
        (-0.03, 0.2),
        conversions=(_from("mnu", lambda mass: mass / _NEUTRINO_EV),),
    ),
    Parameter("omegamh2", r"\Omega_m h^2", ("ommh2",), (0, 2), conversions=(_times_h2("omegam"),)),
    Parameter("omegal", r"\Omega_\Lambda", ("omegalambda", "omegade"), (-5, 5)),
    Parameter(
        "S8",
        "S_8",
        ("s8input",),
        (0, 10),
        conversions=(_from("sigma8 omegam", lambda sigma8, omega: sigma8 * np.sqrt(omega / 0.3)),),
    ),
    Parameter("rdrag", "r_d", ("rd", "rsdrag", "rsd", "rszdrag"), (10, 1000)),
    Parameter(
        "hrdrag",
        "h r_d",
        ("hrd", "rdragh", "rdh"),
        (5, 1000),
        conversions=(_from("rdrag H0", lambda rdrag, H0: rdrag * H0 / 100),),
    ),
    Parameter("zre", r"z_\mathrm{re}", ("zrei", "zreio"), (0, 100)),
)

PARAMETERS = {parameter.name: parameter for parameter in _ALL}
MODELS = {"lcdm": (), "olcdm": ("omk",), "wcdm": ("w",), "w0wa": ("w", "wa")}
"""The parameters that each built-in model frees, beyond flat ΛCDM."""

_BY_SPELLING: dict[str, tuple[Parameter, Unit | None]] = {
    spelling: (parameter, None)
    for parameter in _ALL
    for spelling in (plain(parameter.name), *parameter.aliases)
} | {alias: (parameter, unit) for parameter in _ALL for unit in parameter.units for alias in unit.aliases}


def lookup(name: str) -> tuple[Parameter, Unit | None] | None:
    """The parameter that any code's name stands for, and any other unit that the name implies.

    A name with a strange unit in brackets is unknown, so that it is asked about before it is matched.
    """
    spelling, unit = name_and_unit(name)
    found = _BY_SPELLING.get(spelling)
    if found and found[0].name in ("rdrag", "hrdrag") and unit in ("mpch", "h1mpc", "mpch1", "100kms"):
        return PARAMETERS["hrdrag"], None
    return found if _OUR_UNITS.fullmatch(unit) else None
