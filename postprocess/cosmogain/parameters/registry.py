"""The parameters that cosmogain knows. One entry here has a new one read, labelled, compared and freed."""

import re
from collections.abc import Collection
from typing import Any

from cosmogain.parameters.parameter import Parameter, Unit, name_and_unit, plain

FAMILIES = {"background": 3, "amplitude": 1, "reionisation": 1, "neutrino mass": 1}
"""How many of each family's parameters are independent, once all other parameters are given."""

# Σm_ν / ω_ν in eV (Mangano et al. 2005).
_NEUTRINO_EV = 93.14
# As `plain` spells them. Those of H0 and θ that differ from ours show in the values.
_OUR_UNITS = re.compile(r"|(100)?km(s|sec)1?mpc1?|ev(c2)?|mpc|rad|dimensionless|none")
_RADIANS = Unit(100, (0.005, 0.02))

# The order is that of preference in a comparison. Each entry starts: name, label, aliases, physical range.
# fmt: off
_ALL = (
    Parameter("ombh2", r"\Omega_b h^2", ("omegabh2", "obh2"), (0.001, 0.3), default_range=(0.005, 0.1),
              family="background", early=True, conversions=("omegab * (H0 / 100)**2",),
              units=(Unit(0.01, (1.5, 3.5), ("100omegab", "100ombh2", "100omegabh2")),)),
    Parameter("omch2", r"\Omega_c h^2", ("omegach2", "och2", "omegacdmh2"), (-0.1, 2),
              default_range=(0.001, 0.99), family="background", early=True,
              conversions=("omegac * (H0 / 100)**2",
                           f"(omegam - omegab) * (H0 / 100)**2 - mnu / {_NEUTRINO_EV}")),
    Parameter("omegam", r"\Omega_m", ("om", "om0", "omm", "omegam0", "omega0m", "omegamatter"), (-0.5, 5),
              family="background",
              conversions=("omegamh2 / (H0 / 100)**2",
                           f"(ombh2 + omch2 + mnu / {_NEUTRINO_EV}) / (H0 / 100)**2")),
    Parameter("H0", "H_0", ("hubble", "hubble0", "hubbleconstant"), (10, 300), default_range=(20, 100),
              family="background", units=(Unit(100, (0.1, 2), ("h", "littleh", "h100")),)),
    Parameter("sigma8", r"\sigma_8", ("sig8", "sigma8input"), (0, 5), family="amplitude", background=False),
    Parameter("omegab", r"\Omega_b", ("ob", "ob0"), (0, 1), family="background",
              conversions=("ombh2 / (H0 / 100)**2",)),
    Parameter("omegac", r"\Omega_c", ("omegacdm",), (-0.5, 5), family="background",
              conversions=("omch2 / (H0 / 100)**2",)),
    Parameter("theta_MC_100", r"100\,\theta_\mathrm{MC}", ("100thetamc", "thetamc", "cosmomctheta"),
              (0.3, 11), default_range=(0.5, 10), family="background", early=True, units=(_RADIANS,),
              theory_input="cosmomc_theta"),
    Parameter("theta_s_100", r"100\,\theta_s", ("100thetas", "thetas1e2", "thetas"), (0.3, 11),
              family="background", early=True, units=(_RADIANS,)),
    Parameter("logA", r"\ln(10^{10} A_s)", ("ln1010as", "lnas1e10", "log1e10as", "ln1e10as", "log1010as"),
              (-3, 10), default_range=(2, 4), family="amplitude", background=False, early=True,
              conversions=("np.log(1e10 * As)",), theory_input="As"),
    Parameter("As", "A_s", (), (0, 1e-6), family="amplitude", background=False, early=True,
              conversions=("1e-10 * np.exp(logA)",),
              units=(Unit(1e-9, (0.5, 10), ("as1e9", "109as", "1e9as")),)),
    Parameter("ns", "n_s", (), (0.1, 3), default_range=(0.8, 1.2), background=False, early=True),
    Parameter("tau", r"\tau", ("taureio",), (-0.1, 1.5), default_range=(0.01, 0.8), family="reionisation",
              background=False, early=True),
    Parameter("omk", r"\Omega_k", ("omegak",), (-3, 3), standard=0.0, tolerance=1e-5,
              default_range=(-0.3, 0.3), models=("olcdm",)),
    Parameter("w", "w", ("w0", "w0fld"), (-10, 2), standard=-1.0, tolerance=1e-4,
              default_range=(-3, -0.3), models=("wcdm", "w0wa")),
    Parameter("wa", "w_a", ("wafld",), (-30, 30), standard=0.0, tolerance=1e-4,
              default_range=(-3, 2), models=("w0wa",)),
    # MontePython has a name for each ordering of the masses.
    Parameter("mnu", r"\Sigma m_\nu",
              ("summnu", "sigmamnu", "mnutot", "mtot", "mtotnh", "mtotih", "mnunh", "mnuih"), (-3, 10),
              standard=0.06, tolerance=2e-3, default_range=(0, 1), models=("mnu",), family="neutrino mass",
              conversions=(f"omnuh2 * {_NEUTRINO_EV}",)),
    Parameter("nnu", r"N_\mathrm{eff}", ("neff",), (0, 15), standard=3.044, tolerance=0.01,
              default_range=(2, 4.5), models=("nnu",), early=True),
    Parameter("YHe", r"Y_\mathrm{He}", (), (0, 1), standard=0.245, tolerance=0.01, early=True),
    Parameter("nrun", r"n_\mathrm{run}", ("alphas",), (-2, 2), standard=0.0, tolerance=1e-6,
              background=False, early=True),
    Parameter("nrunrun", r"n_\mathrm{run,run}", (), (-2, 2), standard=0.0, tolerance=1e-6,
              background=False, early=True),
    Parameter("r", "r", (), (-1, 5), standard=0.0, background=False, early=True),
    Parameter("nt", "n_t", (), (-10, 10), background=False, early=True),
    Parameter("Alens", "A_L", (), (-1, 11), standard=1.0, background=False),
    Parameter("meffsterile", r"m_{\nu,\mathrm{sterile}}^\mathrm{eff}", (), (0, 10), standard=0.0,
              tolerance=1e-6, early=True),
    Parameter("omnuh2", r"\Omega_\nu h^2", ("omeganuh2",), (-0.03, 0.2), family="neutrino mass",
              conversions=(f"mnu / {_NEUTRINO_EV}",)),
    Parameter("omegamh2", r"\Omega_m h^2", ("ommh2",), (0, 2), family="background", early=True,
              conversions=("omegam * (H0 / 100)**2",)),
    Parameter("omegal", r"\Omega_\Lambda", ("omegalambda", "omegade"), (-5, 5), family="background"),
    Parameter("S8", "S_8", ("s8input",), (0, 10), family="amplitude",
              conversions=("sigma8 * np.sqrt(omegam / 0.3)",)),
    Parameter("rdrag", "r_d", ("rd", "rsdrag", "rsd", "rszdrag"), (10, 1000), family="background",
              early=True),
    Parameter("hrdrag", "h r_d", ("hrd", "rdragh", "rdh"), (5, 1000), family="background",
              conversions=("rdrag * H0 / 100",)),
    Parameter("zre", r"z_\mathrm{re}", ("zrei", "zreio"), (0, 100), family="reionisation", background=False),
)
# fmt: on

PARAMETERS = {parameter.name: parameter for parameter in _ALL}
LABELS = {parameter.name: parameter.label for parameter in _ALL}
MODELS = {
    model: tuple(parameter.name for parameter in _ALL if model in parameter.models)
    for model in ("lcdm", *(model for parameter in _ALL for model in parameter.models))
}
"""The parameters that each built-in model frees, beyond flat ΛCDM."""
FREED = {p.name: p.standard for p in _ALL if p.models and p.standard is not None}
"""The parameters that some model frees, with their values in flat ΛCDM."""
EXTENSIONS = {name: FREED[name] for name in ("omk", "w", "wa")}
"""Those that a model fixes unless it frees them. It leaves the neutrinos as a prior or a box has them."""
THEORY_INPUTS = {parameter.name: parameter.theory_input for parameter in _ALL if parameter.theory_input}
"""What a theory code takes in place of a parameter that people sample."""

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


def canonical(name: str) -> str:
    """The usual name of a parameter, where its spelling alone tells; else the name as it is."""
    found = lookup(name)
    return found[0].name if found else name


def default_priors(names: Collection[str]) -> dict[str, dict[str, Any]]:
    """A cobaya `params` block with flat priors over the default ranges. Beside wa, w has DESI's."""
    ranges = {name: PARAMETERS[name].default_range for name in names}
    ranges |= {"w": (-3, 1)} if {"w", "wa"} <= {*names} else {}
    return {name: {"prior": {"min": ends[0], "max": ends[1]}} for name, ends in ranges.items() if ends}


def family(name: str) -> frozenset[str]:
    """The parameters of one of the `FAMILIES`."""
    return frozenset(parameter.name for parameter in _ALL if parameter.family == name)
