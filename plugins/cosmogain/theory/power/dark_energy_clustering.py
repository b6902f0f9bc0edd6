"""How dark energy's own perturbations change the matter power near the horizon, for any history.

With primes in ln a, E = (1 + w) Ω_de and κ = (k² − 3K) / (aH)², the curvature ζ, the velocity potential u of
matter and the part Γ of the potential that dark energy makes obey (Fang, Hu & Lewis 2008, PRD 78, 087303)

    ζ' = Ω_K u + Q,    u' + (1 − H'/H) u = −ζ,    Γ' + Γ = 3 E u / 2 − F Q,    F = 1 + 9 Ω_m / 2κ,

and the contrast of matter is proportional to ζ + u + Γ. Q is dark energy's momentum relative to matter. A
fluid and PPF differ only in the equation that gives it. Far inside the horizon Q = 3 E u / 2 and Γ = 0, which
is the smooth dark energy of the growth factor. Each k is one small linear system on Chebyshev nodes.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg.lapack import dgesv

from cosmogain.common.arrays import (
    Array,
    Scalars,
    block,
    matmul,
    row,
    times,
)
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import Background, Redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.power.wavenumbers import LN_X

_PPF_SOUND_SPEED = 0.4


class _Grid:
    """`count` Chebyshev nodes in a to the `power`, and nodes in ln(k r_drag). The last has no effect."""

    def __init__(self, count: int, power: float, ln_x: list[float]) -> None:
        self.basis = basis = Chebyshev(0.0, 1.0, count)
        self.power, self.nodes, self.identity = (
            power,
            Redshifts(basis.nodes ** (-1 / power) - 1),
            np.eye(count),
        )
        # No initial conditions are needed: only the solution that is regular at a = 0 is a polynomial.
        self.derivative = power * basis.nodes[:, None] * basis.differentiation()
        self.integral = basis.integration(basis.nodes) / (power * basis.nodes)
        self.relaxation = np.linalg.inv(self.derivative + self.identity)
        self.scale, self.dilution = np.diag(self.nodes.a), self.nodes.a ** np.array([[-3], [-4]])
        # Columns: the response of −ζ to Q at each node, and its initial value.
        self.minus_zeta = -np.column_stack([self.integral, np.ones(count)])
        # The last wavenumber stands for the smooth solution, which is subtracted from all.
        self.x_squared = np.exp(2 * np.array([*ln_x[:-1], 20]))[:, None]
        spline = CubicSpline(ln_x, np.eye(len(ln_x)), bc_type="clamped")
        self.to_wavenumbers = spline(np.clip(LN_X, ln_x[0], ln_x[-1])).T.copy()
        self.to_wavenumbers[-1] -= 1


@cache
def _grid(early: bool) -> _Grid:
    """Dark energy that matters at recombination acts on smaller scales, and in the radiation era."""
    if early:
        return _Grid(48, 0.25, [*np.arange(-5.5, 0, 0.5).tolist(), 0, 0.7, 1.5, 2.4, 3.4, 4.5, 5.8, 7.5, 10])
    return _Grid(12, 0.5, [-5.5, -4.3, -3.5, -2.85, -2.25, -1.65, -1.0, -0.2, 0.9, 2.4, 5.0])


@lru_cache(maxsize=256)
def _to_redshifts(grid: _Grid, at: Redshifts) -> Array:
    """The matrix from values at the nodes to values at these redshifts."""
    return grid.basis.interpolation(at.a**grid.power)


def _solve(matrix: Array, known: Array) -> Array:
    """matrix⁻¹ known. For one point, LAPACK itself has less overhead."""
    solved: Array = dgesv(matrix, known)[2] if matrix.ndim == 2 else np.linalg.solve(matrix, known)
    return solved


def clustering(background: Background, rdrag: Scalars, at: Redshifts, *, early: bool, fluid: bool) -> Array:
    """The change in ln P[z, k], on the grid of wavenumbers, against dark energy that is smooth."""
    b, grid = background, _grid(early)
    nodes, identity = grid.nodes, grid.identity
    # What depends only on time is a row, which multiplies the columns of a matrix.
    per_square = 1 / b.hubble_squared(nodes)[..., None, :]
    per_conformal = nodes.dilution[1:2] * per_square  # 1 / (aH)²
    source = b.dark_energy.enthalpy(nodes)[..., None, :] * block(1.5 * b.omdeh2) * per_square  # 3 E / 2
    omkh2 = block(b.omkh2)
    omega_k = omkh2 * per_conformal
    # Radiation counts as clustering with the matter.
    inertia = (
        row([1.5 * b.ommh2, 2 * b.neutrinos.early_radiation], b.h).dot(grid.dilution)[..., None, :]
        * per_square
    )
    braking = inertia + source + omega_k  # −H' / H
    coupling = grid.integral * omega_k + identity
    friction = grid.derivative + identity * braking
    # Here and below, the last column is the part that does not depend on Q.
    u = _solve(friction + coupling, grid.minus_zeta)
    potential = matmul(coupling, u) - grid.minus_zeta

    # A closed universe has no modes below k² = 8K, so the nodes there only need to be harmless.
    k_squared = np.maximum(grid.x_squared * block(HUBBLE_DISTANCE / rdrag) ** 2, -3.001 * omkh2)
    kappa = matmul(k_squared + 3 * omkh2, per_conformal)
    f = 1 + 3 * inertia / kappa
    if fluid:
        # Euler's equation is R' − R H'/H = κ g, where Q = 3 E R / 2 and Γ = 3 E g / 2. The polynomial is a g,
        # which keeps the unresolved sound waves of early times out of late times.
        decay = friction + identity * (braking - 3 * block(1 + b.dark_energy.tangent.w))
        relaxation = _solve(decay * nodes.a, grid.scale)
        driven = matmul(relaxation, u)
        system = friction[..., None, :, :] / kappa[..., None] + relaxation[..., None, :, :] * f[..., None, :]
        system -= (driven[..., :-1] * source)[..., None, :, :]
        r = np.linalg.solve(system, driven[..., None, :, -1:])[..., 0]
        q, gamma = source * r, source * matmul(r, friction.mT) / kappa
    else:
        # PPF has F Q = y (Γ + 3 E u / 2(1 + y)), where y = (c_Γ k / aH)².
        y, s = matmul(_PPF_SOUND_SPEED**2 * k_squared, per_conformal), source.mT * u
        driven = s[..., None, :, :] / (1 + y)[..., None]
        driven += matmul(grid.relaxation, s)[..., None, :, :]
        system = grid.relaxation * f[..., None, :] - driven[..., :-1]
        system.reshape(*y.shape[:-1], -1)[..., :: len(identity) + 1] += f / y
        q = np.linalg.solve(system, driven[..., -1:])[..., 0]
        gamma = times(matmul(q, s.mT[..., :-1, :]) + s.mT[..., -1:, :] - f * q, grid.relaxation.T)
    contrast = matmul(q, potential.mT[..., :-1, :]) + potential.mT[..., -1:, :] + gamma
    return times(times(np.log(contrast * contrast), _to_redshifts(grid, at).T).mT, grid.to_wavenumbers)
