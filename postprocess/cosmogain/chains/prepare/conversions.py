"""The cosmological parameters that follow from others by algebra."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cosmogain.chains.prepare.names import RECIPES

# The registry's conversions, and those that only a prior has use for.
_ALL: tuple[tuple[str, tuple[str, ...], Callable[..., Any]], ...] = (
    *RECIPES,
    ("H0", ("omegamh2", "omegam"), lambda physical, omega: 100 * np.sqrt(physical / omega)),
    ("H0", ("ombh2", "omegab"), lambda physical, omega: 100 * np.sqrt(physical / omega)),
    ("H0", ("omch2", "omegac"), lambda physical, omega: 100 * np.sqrt(physical / omega)),
    ("H0", ("hrdrag", "rdrag"), lambda product, rdrag: 100 * product / rdrag),
    ("rdrag", ("hrdrag", "H0"), lambda product, H0: 100 * product / H0),
    ("omegamh2", ("ombh2", "omch2", "omnuh2"), lambda b, c, nu: b + c + nu),
    ("ombh2", ("omegamh2", "omch2", "omnuh2"), lambda m, c, nu: m - c - nu),
    ("omch2", ("omegamh2", "ombh2", "omnuh2"), lambda m, b, nu: m - b - nu),
    ("ombh2", ("omegamh2", "omnuh2", "baryon_fraction"), lambda m, nu, share: share * (m - nu)),
    ("ombh2", ("omch2", "baryon_fraction"), lambda c, share: c * share / (1 - share)),
    ("sigma8", ("S8", "omegam"), lambda S8, omega: S8 / np.sqrt(omega / 0.3)),
    ("cosmomc_theta", ("theta_MC_100",), lambda theta: theta / 100),
)
CONVERTIBLE = frozenset(name for product, needs, _ in _ALL for name in (product, *needs))
_THETA_ARGUMENTS = {"H0": None, "ombh2": None, "omch2": None, "omk": 0.0, "w": -1.0, "wa": 0.0, "mnu": 0.06}


def completed(values: Mapping[str, Any]) -> dict[str, Any]:
    """These numbers or arrays, and all that follow from them. Without a mass, neutrinos have 0.06 eV."""
    known, count = dict(values) if "omnuh2" in values else {"mnu": 0.06, **values}, 0
    with np.errstate(invalid="ignore", divide="ignore"):
        while count < len(known):
            count = len(known)
            for product, needs, formula in _ALL:
                if product not in known and all(need in known for need in needs):
                    known[product] = formula(*(known[need] for need in needs))
    return known


def convert(name: str, **values: float) -> float:
    """One of `completed`, for the lambdas of a cobaya `params` block."""
    return float(completed(values)[name])


def theta_arguments(values: Mapping[str, Any]) -> list[list[float]] | None:
    """The arguments of `theory.theta_prior.theta` for each row, or None if the values do not give them."""
    known = _THETA_ARGUMENTS | completed(values)
    columns: list[Any] = [known[name] for name in _THETA_ARGUMENTS]
    if any(column is None for column in columns):
        return None
    rows: list[list[float]] = np.column_stack(np.broadcast_arrays(*columns)).tolist()
    return rows
