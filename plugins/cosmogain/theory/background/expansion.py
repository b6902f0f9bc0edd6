"""The expansion history: Friedmann's equation and the distances that follow from it."""

import math
from functools import lru_cache, partial

import numpy as np
from scipy import constants

from cosmogain.common.arrays import Array, Rows, Scalars, column, every, pick
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background.dark_energy import LAMBDA, DarkEnergy
from cosmogain.theory.background.neutrinos import Neutrinos
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE, Redshifts, distance_quadrature

_HUBBLE_TIME = 1e6 * constants.parsec / 1e5 / (1e9 * constants.Julian_year)  # Gyr
_HISTORY = Redshifts(np.geomspace(1e3, 1, 400) - 1)
# Between those redshifts, H² can be lower than at any of them by a third of this times the density of matter.
_STANDSTILL = 1e-3 / _HISTORY.a**3
_AGE_BASIS = Chebyshev(0.0, 1.0, 64)  # in √a
_AGE_NODES = Redshifts(_AGE_BASIS.nodes**-2 - 1)
_AGE_WEIGHTS = 2 * _HUBBLE_TIME * _AGE_BASIS.integration(np.ones(1))[0] / _AGE_BASIS.nodes

# numpy takes a third longer over a short array if the other operand is a Python float.
INVERSE_ROOT = np.array(-0.5)


@lru_cache(maxsize=32)
def _components(neutrinos: Neutrinos, at: Redshifts) -> Array:
    """Rows: matter, curvature and Λ for unit density today, then photons with all neutrinos."""
    light = neutrinos.density(at)
    rows = np.empty((*light.shape[:-1], 4, at.z.size))
    rows[..., :3, :], rows[..., 3, :] = at.dilution, light
    return rows


class Background:
    """One expansion history, or a batch of them. Dark energy makes up whatever density the rest leaves.

    In a batch `h` is an array (n,), as any other parameter may be, and every result gains a leading axis.

    Args:
        h: H0 in units of 100 km/s/Mpc.
        ombh2, omch2: the densities of baryons and of cold dark matter.
        omk: Ω_K, which is negative for a closed universe.
    """

    def __init__(
        self,
        h: Scalars,
        ombh2: Scalars,
        omch2: Scalars,
        omk: Scalars = 0.0,
        dark_energy: DarkEnergy = LAMBDA,
        neutrinos: Neutrinos = Neutrinos(),  # noqa: B008 (never changed)
    ) -> None:
        if isinstance(h, np.ndarray):
            h, ombh2, omch2, omk = np.broadcast_arrays(h, ombh2, omch2, omk)
        self.h, self.ombh2, self.omch2, self.omk = h, ombh2, omch2, omk
        self.dark_energy, self.neutrinos, self.omnuh2 = dark_energy, neutrinos, neutrinos.omnuh2
        self.omcbh2 = ombh2 + omch2
        self.ommh2 = self.omcbh2 + self.omnuh2
        self.omkh2 = omk * h * h
        self.omdeh2 = h * h - self.omkh2 - self.ommh2 - neutrinos.radiation
        self.theta_mc: Scalars = None  # kept by `acoustic.cosmomc_theta`
        amounts = np.array((self.omcbh2, self.omkh2, self.omdeh2 * dark_energy.is_lambda, 0.0 * h + 1.0)).T
        # Unless the neutrinos differ from point to point, the sum over components is a plain dot product.
        self._sum = partial(np.vecmat, amounts) if neutrinos.is_batch else amounts.dot

    def __getitem__(self, index: Rows) -> "Background":
        h, ombh2, omch2, omk = (pick(values, index) for values in (self.h, self.ombh2, self.omch2, self.omk))
        return Background(h, ombh2, omch2, omk, self.dark_energy[index], self.neutrinos[index])

    @property
    def curvature(self) -> Scalars:
        """K in 1/Mpc², positive for a closed universe."""
        return -self.omkh2 / HUBBLE_DISTANCE**2

    def dark_energy_density(self, at: Redshifts) -> Array:
        """ω_de at each redshift."""
        return self.dark_energy.density(at, self.omdeh2)

    def hubble_squared(self, at: Redshifts) -> Array:
        """H², the sum of all densities and of ω_K / a²."""
        density: Array = self._sum(_components(self.neutrinos, at))
        if not self.dark_energy.is_lambda:
            density += self.dark_energy.density(at, self.omdeh2)
        return density

    def hubble(self, at: Redshifts) -> Array:
        """H in units of 100 km/s/Mpc."""
        return np.sqrt(self.hubble_squared(at))

    def has_big_bang(self) -> Scalars:
        """False where H² reaches zero in the past, as a closed or negative density can make it."""
        if (safe := (self.omk >= 0) & ((self.omdeh2 >= 0) | self.dark_energy.is_lambda)) is True or every(
            safe
        ):
            return safe
        return safe | (self.hubble_squared(_HISTORY) > column(self.omcbh2) * _STANDSTILL).all(axis=-1)

    def comoving(self, at: Redshifts) -> Array:
        """The radial comoving distance χ = ∫ c dz / H."""
        nodes, weights = distance_quadrature(at, self.dark_energy.refinement)
        distance: Array = (self.hubble_squared(nodes) ** INVERSE_ROOT).dot(weights)
        return distance

    def transverse(self, comoving: Scalars) -> Scalars:
        """The transverse comoving distance f_K(χ) = sin(√K χ) / √K, for χ with or without a last axis."""
        if (flat := self.omk == 0.0) is True or every(flat):
            return comoving
        if isinstance(self.omk, np.ndarray):
            angle = np.sqrt(np.abs(self.curvature)) * comoving.T + 1e-300
            return (np.where(self.omk > 0, np.sinh(angle), np.sin(angle)) / angle * comoving.T).T
        root = math.sqrt(abs(self.curvature))
        return (np.sinh(root * comoving) if self.omk > 0 else np.sin(root * comoving)) / root

    def age(self) -> Scalars:
        """The time since the big bang, ∫ da / aH, in Gyr."""
        return (1 / self.hubble(_AGE_NODES)).dot(_AGE_WEIGHTS)
