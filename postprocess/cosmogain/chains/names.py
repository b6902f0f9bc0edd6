"""One name and unit for each cosmological parameter: those of cobaya's `camb`."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from cosmogain.common.arrays import Array

# The parameters that models free, and their values in flat ΛCDM.
EXTENSIONS = {"omk": 0.0, "w": -1.0, "wa": 0.0}
MODEL_PARAMETERS = {"lcdm": (), "olcdm": ("omk",), "wcdm": ("w",), "w0wa": ("w", "wa")}

# Other spellings, without letter case or punctuation. The order is that of preference in a comparison.
_SPELLINGS = {
    "ombh2": "omegabh2 obh2",
    "omch2": "omegach2 och2 omegacdmh2",
    "omegam": "om om0 omegam0 omegamatter",
    "H0": "hubble hubble0",
    "sigma8": "sig8",
    "omegab": "ob ob0",
    "omegac": "omegacdm",
    "theta_MC_100": "100thetamc",
    "theta_s_100": "100thetas thetas1e2",
    "logA": "ln1010as lnas1e10 log1e10as ln1e10as log1010as",
    "As": "",
    "ns": "",
    "tau": "taureio",
    "omk": "omegak",
    "w": "w0 w0fld",
    "wa": "wafld",
    "mnu": "summnu",
    "nnu": "neff",
    "YHe": "",
    "nrun": "alphas",
    "nrunrun": "",
    "r": "",
    "nt": "",
    "Alens": "",
    "meffsterile": "",
    "omnuh2": "omeganuh2",
    "omegamh2": "ommh2",
    "omegal": "omegalambda omegade",
    "S8": "",
    "rdrag": "rd rsdrag rsd rszdrag",
    "hrdrag": "hrd rdragh rdh",
    "zre": "zrei zreio",
}
COSMOLOGICAL = tuple(_SPELLINGS)
LABELS = {
    "ombh2": r"\Omega_b h^2",
    "omch2": r"\Omega_c h^2",
    "omegam": r"\Omega_m",
    "omegab": r"\Omega_b",
    "omegac": r"\Omega_c",
    "omk": r"\Omega_k",
    "H0": "H_0",
    "sigma8": r"\sigma_8",
    "S8": "S_8",
    "theta_MC_100": r"100\,\theta_\mathrm{MC}",
    "theta_s_100": r"100\,\theta_s",
    "logA": r"\ln(10^{10} A_s)",
    "As": "A_s",
    "ns": "n_s",
    "tau": r"\tau",
    "w": "w",
    "wa": "w_a",
    "mnu": r"\Sigma m_\nu",
    "nnu": r"N_\mathrm{eff}",
    "rdrag": "r_d",
}
_CANONICAL = {
    spelling: name
    for name, others in _SPELLINGS.items()
    for spelling in (name.lower().replace("_", ""), *others.split())
}
_OTHER_UNITS = {
    "h": ("H0", 100.0),
    "cosmomctheta": ("theta_MC_100", 100.0),
    "thetamc": ("theta_MC_100", 1.0),
    "thetas": ("theta_s_100", 1.0),
    "as1e9": ("As", 1e-9),
}
# A median in these ranges can only be in another unit: h for H0, 10⁹ A_s, 100 ω_b, θ for 100 θ.
_UNIT_BY_SIZE = {
    "H0": (0.2, 1.5, 100.0),
    "As": (0.5, 10.0, 1e-9),
    "ombh2": (1.5, 3.5, 0.01),
    "theta_MC_100": (0.005, 0.02, 100.0),
    "theta_s_100": (0.005, 0.02, 100.0),
}
_CLASS_DENSITIES = {"omegab": "ombh2", "omegac": "omch2", "omegam": "omegamh2"}

_PROBES = {
    "BAO": r"bao|desi|boss|6df|mgs",
    "SN": r"(?<![a-z])sn|pantheon|jla|union|dovekie",
    "CMB": r"planck|plik|lowl|simall|camspec|wmap|cmb|(?<![a-z])(act|spt)",
    "shear": r"shear|kids|hsc|cfht|2pt|(?<![a-z])des(?![a-z])",
    "H0": r"h0|hst|riess|shoes",
}

# The neutrinos' ω is Σm / 93.14 eV (Mangano et al. 2005).
RECIPES: tuple[tuple[str, tuple[str, ...], Callable[..., Array]], ...] = (
    ("logA", ("As",), lambda amplitude: np.log(1e10 * amplitude)),
    ("As", ("logA",), lambda log: 1e-10 * np.exp(log)),
    ("ombh2", ("omegab", "H0"), lambda omega, H0: omega * (H0 / 100) ** 2),
    ("omch2", ("omegac", "H0"), lambda omega, H0: omega * (H0 / 100) ** 2),
    ("omch2", ("omegam", "omegab", "H0", "mnu"), lambda m, b, H0, nu: (m - b) * (H0 / 100) ** 2 - nu / 93.14),
    ("omegamh2", ("omegam", "H0"), lambda omega, H0: omega * (H0 / 100) ** 2),
    ("omegab", ("ombh2", "H0"), lambda omega, H0: omega / (H0 / 100) ** 2),
    ("omegac", ("omch2", "H0"), lambda omega, H0: omega / (H0 / 100) ** 2),
    ("omegam", ("omegamh2", "H0"), lambda omega, H0: omega / (H0 / 100) ** 2),
    ("omegam", ("ombh2", "omch2", "H0", "mnu"), lambda b, c, H0, nu: (b + c + nu / 93.14) / (H0 / 100) ** 2),
    ("S8", ("sigma8", "omegam"), lambda sigma8, omega: sigma8 * np.sqrt(omega / 0.3)),
    ("hrdrag", ("rdrag", "H0"), lambda rdrag, H0: rdrag * H0 / 100),
)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("ω", "omega").replace("σ", "sigma"))


def canonical(name: str) -> str:
    """The usual name of a parameter, where its spelling alone tells."""
    key = plain(name)
    return _OTHER_UNITS[key][0] if key in _OTHER_UNITS else _CANONICAL.get(key, name)


def probe_of(likelihood: str) -> str | None:
    """The kind of probe that a likelihood's name suggests."""
    return next((probe for probe, words in _PROBES.items() if re.search(words, likelihood.lower())), None)


def translate(typical: Mapping[str, float], convention: str | None) -> dict[str, tuple[str, float]]:
    """The usual name and the factor to the usual unit, for each name of a run and its typical value.

    `omega_b` is ω_b in the convention "class" and Ω_b in "cosmosis"; with neither, its size decides.
    """
    found = {}
    for name, value in typical.items():
        usual, factor = _OTHER_UNITS.get(plain(name), (canonical(name), 1.0))
        if usual in _CLASS_DENSITIES and _is_physical_density(name, typical, convention):
            usual = _CLASS_DENSITIES[usual]
        # A toy model's theta is not CosmoMC's.
        if name.lower() == "theta" and any(canonical(other) == "ombh2" for other in typical):
            usual = "theta_MC_100"
        if plain(name) == "h" and not 0.1 < value < 2:
            usual, factor = name, 1.0
        low, high, by_size = _UNIT_BY_SIZE.get(usual, (0, 0, 1.0))
        found[name] = usual, by_size if factor == 1 and low < value < high else factor
    # Two columns for one parameter: the one already in its usual name, or else the first, takes it.
    taken = {name for name, (usual, _) in found.items() if name == usual}
    for name, (usual, _) in found.items():
        if name != usual and usual in taken:
            found[name] = name, 1.0
        taken.add(usual)
    return found


def _is_physical_density(name: str, typical: Mapping[str, float], convention: str | None) -> bool:
    """Whether a name like `omega_b` means Ω h², as it does in CLASS."""
    if not name.lower().startswith("omega_"):
        return False
    if convention is not None:
        return convention == "class" and name.islower()
    if name.startswith("Omega_") and name[6:].islower():
        return False
    baryons = next((value for other, value in typical.items() if other.lower() == "omega_b"), np.nan)
    as_class = "omega_cdm" in map(str.lower, typical) or baryons < 0.03 or 1.5 < baryons < 3.5
    return as_class and (canonical(name) != "omegam" or typical[name] < 0.2)
