"""Where the fits to CAMB hold. Outside, the run stops: rejecting the point would cut the prior unseen."""

from cosmogain.common.errors import InputError
from cosmogain.theory.background.expansion import Background

POWER_REDSHIFT = 10.0
POWER_WAVENUMBER = 200.0  # 1/Mpc
POTENTIAL_MULTIPOLE = 10_000
SOFT = -0.3  # above this w, evolving dark energy has a fit of its own


def require(product: str, name: str, value: float, low: float, high: float) -> None:
    if not low - 1e-9 <= value <= high + 1e-9:
        raise InputError(
            f"{name} = {value:.6g} is outside the range, {low:g} to {high:g}, in which {product} is "
            "calibrated. Narrow the prior, or use the theory `camb`."
        )


def require_acoustic_range(background: Background) -> None:
    if not (0.005 <= background.ombh2 <= 0.1 and 0.001 <= background.omch2 <= 0.99):
        require("the sound horizon", "ombh2", background.ombh2, 0.005, 0.1)
        require("the sound horizon", "omch2", background.omch2, 0.001, 0.99)


def require_power_range(background: Background) -> None:
    product, neutrinos = "the matter power spectrum", background.neutrinos
    require(product, "H0", 100 * background.h, 20, 100)
    require(product, "omk", background.omk, -0.3, 0.3)
    require(product, "mnu", neutrinos.mnu, 0, 0.06)
    if neutrinos.mnu:
        require(product, "num_massive_neutrinos", neutrinos.massive, 1, 1)
    if not background.is_lambda:
        require(product, "w", background.w, -3, 0.3 if background.wa else SOFT)
        require(product, "wa", background.wa, -3, 2)
        require(product, "w + wa", background.w + background.wa, -6, -0.3)
        if background.wa and background.w > SOFT:
            require(f"{product} with w > {SOFT}", "omegam", background.ommh2 / background.h**2, 0.1, 1)
