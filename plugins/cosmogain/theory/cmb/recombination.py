"""The unlensed spectra that leave last scattering: one table, stretched in ℓ + ½ by the acoustic angle.

Late physics changes only the distance to last scattering, so the table knows nothing of it. It holds ln TT,
ln EE and TE / √(TT EE) for θ* = `THETA` and A_s = 1, without reionisation.
"""

import math
from collections.abc import Mapping

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    clip,
    column,
    entries,
    functions,
)
from cosmogain.theory.background import Background, Neutrinos, acoustic, redshifts
from cosmogain.theory.background.neutrinos import STANDARD_NNU
from cosmogain.theory.cmb import multipoles
from cosmogain.theory.cmb.regression import regression

THETA = 0.010411
ANGLE = 0.04  # how far the table is stretched either way
_RADIATION = Neutrinos().early_radiation
_OMNUH2_PER_EV = 1 / 94.1
_EPOCHS = redshifts([3000.0, 1100.0, 400.0])


def matter_at_equality(background: Background) -> Scalars:
    """ω_b + ω_c of the model with the standard N_eff and the same redshift of equality."""
    return background.omcbh2 * _RADIATION / background.neutrinos.early_radiation


def variables(
    background: Background, ns: Scalars, focusing: Scalars, helium: Scalars = 0.0
) -> dict[str, Scalars]:
    """What the table depends on, each about 0 at Planck's values and about 1 at the table's edge.

    Args:
        background, ns: the model.
        focusing: cos(√K χ) − 1 at last scattering. It sets how the depth of that surface is projected.
        helium: the excess of Y_He over CAMB's default prediction.
    """
    neutrinos, log = background.neutrinos, functions(background.h).log
    species = clip(neutrinos.nnu, 0.0, (neutrinos.massive or 1) * STANDARD_NNU / 3)
    # The effect of a species starts as the square of its mass, and becomes linear near 0.3 eV.
    mass = background.omnuh2 / species / _OMNUH2_PER_EV
    heaviness = 1.3 * mass / (mass + 0.3)
    shares = [0.0, 0.0, 0.0]
    if not background.dark_energy.is_lambda:
        shares = entries(30 * background.dark_energy_density(_EPOCHS) / background.hubble_squared(_EPOCHS))
    return {
        "baryons": log(background.ombh2 / 0.0224) / 0.18,
        "equality": log(matter_at_equality(background) / 0.14) / 0.27,
        "radiation": log(neutrinos.early_radiation / _RADIATION) / 0.17,
        "mass": 2 * heaviness - 1,
        "total_mass": species * mass * heaviness,
        "tilt": (ns - 0.965) / 0.2,
        "angle": log(acoustic.cosmomc_theta(background) / THETA) / ANGLE,
        "focusing": focusing / 0.4,
        "helium": helium / 0.01,
        **dict(zip(("dark_3000", "dark_1100", "dark_400"), shares, strict=True)),
    }


def stretch(given: Mapping[str, Scalars]) -> Scalars:
    """θ* / `THETA`, from θ_MC and a fit to their ratio."""
    return math.e ** (ANGLE * given["angle"] + entries(regression("angle")(given))[0])


def spectra(given: Mapping[str, Scalars], nu: Array) -> Array:
    """D_ℓ [TT TE EE, ν] in μK² for A_s e^(−2τ) = 1, at these values of ℓ + ½. A batch's axis comes second."""
    positions = multipoles.position(nu * column(stretch(given)))
    indices, weights = multipoles.stencil(positions.ravel())
    count = indices[-1].max() + 1
    table = regression("recombination")(given, 3 * count).reshape(-1, 3).T
    if positions.ndim > 1:  # the points' tables stand end to end
        indices += np.arange(0, table.shape[1], count).repeat(nu.size)
    held = np.empty(table.shape)
    tt, ee = np.exp(table[::2], out=held[::2])
    np.multiply(table[1], np.sqrt(tt * ee), out=held[1])
    found: Array = np.einsum("sij,ij->sj", held.take(indices, axis=1), weights)
    return found.reshape(3, *positions.shape)
