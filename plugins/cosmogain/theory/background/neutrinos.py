"""The densities of photons and neutrinos, as CAMB defines them."""

import math
from functools import lru_cache

import numpy as np
from scipy import constants

from cosmogain.common.arrays import Array, Rows, Scalars, column, entries, pick
from cosmogain.theory.background.quadrature import TODAY, Redshifts

T_CMB = 2.7255
STANDARD_NNU = 3.044

CRITICAL_DENSITY = 3 * (0.1 / constants.parsec) ** 2 / (8 * math.pi * constants.G)
PHOTONS: float = 4 * constants.sigma * T_CMB**4 / constants.c**3 / CRITICAL_DENSITY
_MASSLESS_SPECIES: float = 7 / 8 * (4 / 11) ** (4 / 3) * PHOTONS
_TEMPERATURE_EV = constants.k / constants.eV * T_CMB * (4 / 11) ** (1 / 3)

_MOMENTA, _LAGUERRE_WEIGHTS = np.polynomial.laguerre.laggauss(16)
_FERMI_DIRAC = _LAGUERRE_WEIGHTS * _MOMENTA**2 / (1 + np.exp(-_MOMENTA)) / (7 * math.pi**4 / 120)
_MOMENTA_SQUARED = _MOMENTA**2


class Neutrinos:
    """`massive` species share the mass `mnu` in eV, and the rest of N_eff = `nnu` is massless.

    Attributes:
        radiation: the density today of photons and of the massless neutrinos.
        early_radiation: a⁴ times the density of photons and of all neutrinos, while all are relativistic.
        omnuh2: the density today of the massive neutrinos.
    """

    def __init__(self, mnu: Scalars = 0.06, massive: int = 1, nnu: Scalars = STANDARD_NNU) -> None:
        self.mnu, self.massive, self.nnu = mnu, massive, nnu
        # Each massive species counts for a third of the standard N_eff, unless `nnu` is too small for that.
        species = massive or 1
        each = STANDARD_NNU / 3 + (nnu / species - STANDARD_NNU / 3) * (3 * nnu < species * STANDARD_NNU)
        self._massive_radiation = _MASSLESS_SPECIES * massive * each * (mnu > 0)
        self._mass_over_temperature = mnu / species / (_TEMPERATURE_EV * each**0.25)
        self.early_radiation = PHOTONS + nnu * _MASSLESS_SPECIES
        self.radiation = self.early_radiation - self._massive_radiation
        self.omnuh2 = entries(self._massive(TODAY))[0]
        self.is_batch = isinstance(self.omnuh2, np.ndarray)

    def __getitem__(self, index: Rows) -> "Neutrinos":
        if not self.is_batch:
            return self
        return Neutrinos(pick(self.mnu, index), self.massive, pick(self.nnu, index))

    def _massive(self, at: Redshifts) -> Array:
        """a⁴ times the density of the massive species: the Fermi-Dirac integral of √(p² + m²a²)."""
        mass = column(self._mass_over_temperature) * at.a
        energy = np.sqrt(_MOMENTA_SQUARED + (mass * mass)[..., None]).dot(_FERMI_DIRAC)
        density: Array = energy * column(self._massive_radiation)
        return density

    def density(self, at: Redshifts) -> Array:
        """The density of photons and of all neutrinos at each redshift."""
        density: Array = (self._massive(at) + column(self.radiation)) * (at.dilution[0] / at.a)
        return density


_shared = lru_cache(maxsize=8)(Neutrinos)


def shared_neutrinos(mnu: Scalars, massive: int, nnu: Scalars) -> Neutrinos:
    """The same object for the same numbers, so that its densities are found once."""
    is_batch = isinstance(mnu, np.ndarray) or isinstance(nnu, np.ndarray)
    return Neutrinos(mnu, massive, nnu) if is_batch else _shared(mnu, massive, nnu)
