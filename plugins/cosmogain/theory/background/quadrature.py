"""Sets of redshifts, and the fixed quadratures that give distances to them."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import constants

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.common.errors import InputError

HUBBLE_DISTANCE: float = constants.c / 1e5  # Mpc
_FARTHEST = 1e4
_CROWDING = 0.02


class Redshifts:
    """Redshifts `z`, with scale factors `a`. Matrices that depend on them alone are cached by identity."""

    def __init__(self, z: Array) -> None:
        self.z, self.a, self.ln_a = z, 1 / (1 + z), -np.log1p(z)
        self.z_max = float(z.max())
        # Rows: how matter, curvature and Λ dilute.
        self.dilution = np.stack([self.a**-3, self.a**-2, np.ones_like(z)])
        self.w0wa_exponents = -3 * np.stack([self.ln_a, 1 - self.a])


def redshifts(z: ArrayLike) -> Redshifts:
    """The one `Redshifts` for these values of z, which must lie between 0 and 10⁴."""
    return _redshifts(np.asarray(z, dtype=float).tobytes())


@lru_cache(maxsize=256)
def _redshifts(raw: bytes) -> Redshifts:
    z = np.frombuffer(raw)
    if not (z.size and z.min() >= 0 and z.max() <= _FARTHEST):
        raise InputError(f"Redshifts must lie between 0 and {_FARTHEST:g}, but these are {z}.")
    return Redshifts(z)


TODAY = redshifts(0.0)


@lru_cache(maxsize=256)
def distance_quadrature(at: Redshifts, refinement: int) -> tuple[Redshifts, Array]:
    """Chebyshev nodes, and the matrix [node, z] from 1 / H there to χ = ∫ c dz / H at each of `at`.

    `refinement` multiplies the number of nodes.
    """
    # The square root crowds the nodes towards today, where a negative Λ makes H fall steeply.
    root = np.sqrt(_CROWDING - at.ln_a)
    deepest = max(float(root.max()), 0.2)
    basis = Chebyshev(math.sqrt(_CROWDING), deepest, refinement * (10 + int(20 * deepest)))
    nodes = Redshifts(np.expm1(basis.nodes**2 - _CROWDING))
    weights = HUBBLE_DISTANCE * basis.integration(root) * (2 * basis.nodes / nodes.a)
    weights[at.z == 0] = 0.0
    return nodes, weights.T
