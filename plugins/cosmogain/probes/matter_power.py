"""The theory's non-linear matter power spectrum, at the wavenumbers that a probe needs."""

from typing import Any

import numpy as np

from cosmogain.common.arrays import Array


def power_grid(provider: Any, z: Array, nonlinear: bool | str = True) -> tuple[Array, Array]:
    """k and P[z, k] from the theory, for ascending redshifts that were requested of it."""
    k, served, power = provider.get_Pk_grid(nonlinear=nonlinear)
    if len(served) > z.size:  # other likelihoods asked for redshifts too
        power = power[..., np.abs(np.subtract.outer(z, served)).argmin(axis=1), :]
    return k, power


def power_at(wanted: Array, k: Array, power: Array, refine: Array | None = None) -> Array:
    """P at each row's own ln k: by parabolas in ln P inside the grid, and as power laws beyond its ends.

    `refine` interpolates from the redshifts of P[z, k] to those of `wanted`, if they differ. A batch adds a
    leading axis to the others, and to the result.
    """
    if power.ndim > 2:  # each point has its own wavenumbers to search
        return np.array([power_at(*point, refine) for point in zip(wanted, k, power, strict=True)])
    # Held as [k, z], neighbours in k are whole rows, which numpy subtracts several times faster.
    ln_k, ln_power = np.log(k), np.log(power.T, order="C")
    width = (ln_k[1:] - ln_k[:-1]).repeat(len(power)).reshape(-1, len(power))
    parabolas = np.zeros((3, *width.shape))
    start, slope, curvature = parabolas
    start[:] = ln_power[:-1]
    np.divide(ln_power[1:] - start, width, out=slope)
    spans = width[1:] + width[:-1]
    np.divide(slope[2:] - slope[:-2], spans[1:] + spans[:-1], out=curvature[1:-1])
    slope -= curvature * width
    if refine is not None:
        parabolas = parabolas.reshape(-1, len(power)).dot(refine.T)
    cell = ln_k[1:-1].searchsorted(wanted)
    offset = wanted - ln_k.take(cell)
    cell *= len(wanted)
    cell += np.arange(len(wanted))[:, None]
    start, slope, curvature = parabolas.reshape(3, -1).take(cell, axis=1)
    interpolated: Array = np.exp(start + offset * (slope + offset * curvature))
    return interpolated
