"""Where the fits to CAMB hold. Outside, the run stops: rejecting the point would cut the prior unseen."""

from typing import TYPE_CHECKING

import numpy as np

from cosmogain.common.arrays import Scalars, every
from cosmogain.common.errors import InputError

if TYPE_CHECKING:
    from cosmogain.theory.background import Background

POWER_REDSHIFT = 30.0
POWER_WAVENUMBER = 200.0  # 1/Mpc
POTENTIAL_MULTIPOLE = 10_000
CMB_MULTIPOLE = 9000


def require(product: str, name: str, values: Scalars, low: float, high: float) -> None:
    """Raise an `InputError` that names the parameter and the product, unless low ≤ values ≤ high."""
    if not every(inside := (values >= low - 1e-9) & (values <= high + 1e-9)):
        value = np.ravel(values)[np.argmin(inside)]
        raise InputError(
            f"{name} = {value:.6g} is outside the range, {low:g} to {high:g}, in which {product} is "
            "calibrated. Narrow the prior, or use the theory `camb`."
        )


def require_acoustic_range(background: "Background") -> None:
    """The range of r_drag and θ."""
    baryons, cold = background.ombh2, background.omch2
    if not every((baryons >= 0.005) & (baryons <= 0.1) & (cold >= 0.001) & (cold <= 0.99)):
        require("the sound horizon", "ombh2", baryons, 0.005, 0.1)
        require("the sound horizon", "omch2", cold, 0.001, 0.99)


def require_power_range(background: "Background") -> None:
    """The range of the matter power spectrum."""
    h, omk, mnu = background.h, background.omk, background.neutrinos.mnu
    if every((h >= 0.2) & (h <= 1.0) & (abs(omk) <= 0.3) & (mnu <= 1.0)):
        return
    product = "the matter power spectrum"
    require(product, "H0", 100 * h, 20, 100)
    require(product, "omk", omk, -0.3, 0.3)
    require(product, "mnu", mnu, 0, 1)
