"""From a run's names and units for its parameters to those of cobaya's `camb`."""

from collections.abc import Mapping

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.options import column_option
from cosmogain.parameters import PARAMETERS, canonical, lookup, plain

_CLASS_DENSITIES = {"omegab": "ombh2", "omegac": "omch2", "omegam": "omegamh2"}
# Names that mean other things outside cosmology, or to a likelihood's nuisance parameters.
_COMMON_NAMES = ("r", "w", "w0", "tau", "nt", "ns", "as", "loga", "alphas", "neff", "mtot", "rd", "rsd", "ob")


def translate(
    typical: Mapping[str, float], convention: str | None, stated: Mapping[str, tuple[str, float]]
) -> dict[str, tuple[str, float]]:
    """The usual name and the factor to the usual unit, for each name of a run and its typical value.

    `omega_b` is ω_b in the convention "class" and Ω_b in "cosmosis"; with neither, its size decides.
    `stated` has the names and factors that the user gave.
    """
    found = {name: stated.get(name) or _usual(name, typical, convention) for name in typical}
    # Of two columns for one parameter, the user's takes it, or the one with its usual name, or the first.
    taken: set[str] = set()
    for name in sorted(found, key=lambda name: (name not in stated, name != found[name][0])):
        if found[name][0] in taken:
            found[name] = f"{name}_unused" if name in taken else name, 1.0
        taken.add(found[name][0])
    return found


def require_physical(chain: Chain) -> None:
    """Refuse a known parameter whose median no cosmology has."""
    written = {n: chain.as_written(n) for n in chain.names if n in PARAMETERS and n not in chain.distinct}
    if all(plain(column) in _COMMON_NAMES for column, _ in written.values()):
        return
    for name, (column, factor) in written.items():
        low, high = PARAMETERS[name].physical_range
        median = typical_value(values := chain.columns[name])
        # No change of unit takes a positive quantity to both sides of zero. These are a toy's scores.
        is_score = low >= 0 and 0.05 < np.mean(values < 0) < 0.95
        if (median < low or median > high) and not is_score:
            raise InputError(
                f"{chain.source}: {column} is about {median / factor:.4g}, but {name} lies between {low:g} "
                f"and {high:g}. If it is in another unit, give the multiple, as in "
                f"{column_option(column, f'1000*{name}')}. If it is something else, pass "
                f"{column_option(column, 'parameter')}."
            )


def typical_value(values: Array) -> float:
    """The median of about a thousand of the finite values."""
    values = values[:: max(1, len(values) // 1000)]
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


def _usual(name: str, typical: Mapping[str, float], convention: str | None) -> tuple[str, float]:
    """The usual name of one column and the factor to its unit, from its spelling and its size."""
    # A toy model's theta is not CosmoMC's.
    is_theta = name.lower() == "theta" and any(canonical(other) == "ombh2" for other in typical)
    if (found := lookup("theta_MC_100" if is_theta else name)) is None:
        return name, 1.0
    parameter, named_unit = found
    if named_unit is None and parameter.name in _CLASS_DENSITIES:
        physical = _is_physical_density(name, typical, convention)
        parameter = PARAMETERS[_CLASS_DENSITIES[parameter.name]] if physical else parameter
    for unit in parameter.units:
        if unit.typical[0] < typical[name] < unit.typical[1]:
            return parameter.name, unit.factor
    if plain(name) == "h":
        return name, 1.0
    return parameter.name, named_unit.factor if named_unit else 1.0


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
