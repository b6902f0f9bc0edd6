"""The grid of every spectrum. It is fixed in x = k r_drag, where the acoustic oscillations stand still."""

import math
from functools import cache

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    functions,
    vecmat,
)


def _grid() -> tuple[Array, Array]:
    """ln x at the nodes, and their weights."""
    ln_x = np.linspace(np.log(4e-3), np.log(3e5), 20_000)
    x = np.exp(ln_x)
    # Four nodes for each e-fold, and about seven for each oscillation until Silk damping ends them.
    density = 4 + 1.1 * x / (1 + (x / 55) ** 4)
    count = np.cumsum(density) * (ln_x[1] - ln_x[0])
    index = np.arange(1, int(count[-1]))
    return np.interp(index, count, ln_x), 1 / np.interp(index, count, density)


# The weights integrate over ln k: the trapezium rule in a smooth index converges exponentially.
LN_X, WEIGHTS = _grid()
X = np.exp(LN_X)


def top_hat(x: Array) -> Array:
    """W²(x = kR) of a sphere. Where the grid cannot follow its oscillations, their mean takes over."""
    x = np.maximum(x, 2e-3)  # below this, rounding would show
    x2 = x * x
    faded = np.expm1(-np.square(np.square(x2 / 81)))
    ripples = (1 + faded) * np.square(np.sin(x) - x * np.cos(x)) - faded * 0.5 * (1 + x2)
    window: Array = 9 * ripples / (x2 * x2 * x2)
    return window


_FIRST_RADIUS, _RADIUS_STEP = math.log(0.01), 0.01


@cache
def _top_hats() -> Array:
    """`top_hat_weights` for radii from 0.01 to 10 r_drag."""
    return np.asarray(WEIGHTS * top_hat(np.exp(_FIRST_RADIUS + _RADIUS_STEP * np.arange(700))[:, None] * X))


def top_hat_weights(radius: Scalars) -> Array:
    """The weights that take Δ²(k) to the variance in spheres of this radius, in units of r_drag."""
    index, fraction = divmod((functions(radius).log(radius) - _FIRST_RADIUS) / _RADIUS_STEP, 1.0)
    if isinstance(index, np.ndarray):
        pairs = _top_hats()[index.astype(int)[:, None] + (0, 1)]
    else:
        pairs = _top_hats()[int(index) : int(index) + 2]
    weights: Array = vecmat(np.array([1 - fraction, fraction]).T, pairs)
    return weights
