"""The expansion history: photons, neutrinos, matter, curvature and w0-wa dark energy, as CAMB defines them.

Densities are physical (ω = Ω h²), and expansion rates are in units of 100 km/s/Mpc.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import constants

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev

HUBBLE_DISTANCE: float = constants.c / 1e5  # Mpc
HUBBLE_TIME = 1e6 * constants.parsec / 1e5 / (1e9 * constants.Julian_year)  # Gyr
T_CMB = 2.7255
STANDARD_NNU = 3.044
_CROWDING = 0.02

_CRITICAL_DENSITY = 3 * (0.1 / constants.parsec) ** 2 / (8 * math.pi * constants.G)
PHOTONS: float = 4 * constants.sigma * T_CMB**4 / constants.c**3 / _CRITICAL_DENSITY
_MASSLESS_SPECIES: float = 7 / 8 * (4 / 11) ** (4 / 3) * PHOTONS
_NEUTRINO_EV = constants.k / constants.eV * T_CMB * (4 / 11) ** (1 / 3) * (STANDARD_NNU / 3) ** 0.25

_MOMENTA, _LAGUERRE_WEIGHTS = np.polynomial.laguerre.laggauss(16)
_FERMI_DIRAC = _LAGUERRE_WEIGHTS * _MOMENTA**2 / (1 + np.exp(-_MOMENTA)) / (7 * math.pi**4 / 120)


class Neutrinos(NamedTuple):
    """`massive` species share the mass `mnu` in eV; the rest of `nnu` is massless."""

    mnu: float = 0.06
    massive: int = 1
    nnu: float = STANDARD_NNU

    def massive_density(self, a: Array) -> Array:
        if not self.mnu:
            return np.zeros_like(a)
        mass = self.mnu / self.massive / _NEUTRINO_EV * a
        energy: Array = np.sqrt(_MOMENTA**2 + mass[:, None] ** 2) @ _FERMI_DIRAC
        return np.asarray(self._massive_share * _MASSLESS_SPECIES * energy / a**4)

    @property
    def radiation(self) -> float:
        """The density today of photons and of the massless neutrinos."""
        return PHOTONS + (self.nnu - self._massive_share) * _MASSLESS_SPECIES

    @property
    def early_radiation(self) -> float:
        """a⁴ times the density of photons and of all neutrinos, while all are relativistic."""
        return PHOTONS + self.nnu * _MASSLESS_SPECIES

    @property
    def _massive_share(self) -> float:
        return self.massive * STANDARD_NNU / 3 if self.mnu else 0.0


class Epochs:
    """Scale factors at which the expansion rate is wanted again and again."""

    def __init__(self, a: Array) -> None:
        self.a = a
        self.dark_energy_exponents = -3 * np.stack([np.log(a), 1 - a], axis=1)


@lru_cache(maxsize=64)
def _densities(epochs: Epochs, neutrinos: Neutrinos) -> Array:
    """Columns: photons with neutrinos, then matter, curvature and Λ for unit density today."""
    a = epochs.a
    light = neutrinos.radiation / a**4 + neutrinos.massive_density(a)
    return np.stack([light, a**-3, a**-2, np.ones_like(a)], axis=1)


@lru_cache(maxsize=8)
def _today(neutrinos: Neutrinos) -> tuple[float, float]:
    """The densities of massive neutrinos and of radiation."""
    return float(neutrinos.massive_density(np.ones(1))[0]), neutrinos.radiation


class DistanceQuadrature:
    """A fixed quadrature for integrals over ln(1 + z), from here to each of some redshifts."""

    def __init__(self, z: Array) -> None:
        # The square root crowds the nodes towards today, where a negative Λ makes H fall steeply.
        root = np.sqrt(np.log1p(z) + _CROWDING)
        deepest = max(float(root.max()), 0.2)
        basis = Chebyshev(math.sqrt(_CROWDING), deepest, 10 + int(20 * deepest))
        self.epochs = Epochs(np.exp(_CROWDING - basis.nodes**2))
        self.to_comoving = HUBBLE_DISTANCE * basis.integration(root) * (2 * basis.nodes / self.epochs.a)
        self.to_comoving[z == 0] = 0.0


_HISTORY = Epochs(np.geomspace(1e-3, 1, 400))
# Between those epochs, H² can be lower than at any of them by a third of this times the density of matter.
_STANDSTILL = 1e-3 / _HISTORY.a**3
_AGE_BASIS = Chebyshev(0.0, 1.0, 64)  # in √a
_AGE_EPOCHS = Epochs(_AGE_BASIS.nodes**2)
_AGE_WEIGHTS = 2 * HUBBLE_TIME * _AGE_BASIS.integration(np.ones(1))[0] / _AGE_BASIS.nodes


class Background:
    """One expansion history. Dark energy makes up whatever density the rest leaves."""

    def __init__(
        self,
        h: float,
        ombh2: float,
        omch2: float,
        omk: float = 0.0,
        w: float = -1.0,
        wa: float = 0.0,
        neutrinos: Neutrinos = Neutrinos(),  # noqa: B008 (immutable)
    ) -> None:
        self.h, self.ombh2, self.omch2, self.omk, self.w, self.wa = h, ombh2, omch2, omk, w, wa
        self.neutrinos = neutrinos
        self.omnuh2, radiation = _today(neutrinos)
        self.omcbh2 = ombh2 + omch2
        self.ommh2 = self.omcbh2 + self.omnuh2
        self.omkh2 = omk * h * h
        self.omdeh2 = h * h - self.omkh2 - self.ommh2 - radiation
        self.is_lambda = w == -1 and wa == 0
        self._amounts = np.array([1.0, self.omcbh2, self.omkh2, self.omdeh2 if self.is_lambda else 0.0])

    @property
    def curvature(self) -> float:
        """K in 1/Mpc², positive for a closed universe."""
        return -self.omkh2 / HUBBLE_DISTANCE**2

    def dark_energy(self, epochs: Epochs) -> Array:
        growth: Array = np.exp(epochs.dark_energy_exponents.dot((1 + self.w + self.wa, self.wa)))
        return self.omdeh2 * growth

    def hubble_squared(self, epochs: Epochs) -> Array:
        density: Array = _densities(epochs, self.neutrinos).dot(self._amounts)
        return density if self.is_lambda else density + self.dark_energy(epochs)

    def hubble(self, epochs: Epochs) -> Array:
        return np.sqrt(self.hubble_squared(epochs))

    def has_big_bang(self) -> bool:
        """False where H² reaches zero in the past, as a closed or negative density can make it."""
        if self.omk >= 0 and (self.omdeh2 >= 0 or self.is_lambda):
            return True
        return bool((self.hubble_squared(_HISTORY) > self.omcbh2 * _STANDSTILL).all())

    def comoving(self, quadrature: DistanceQuadrature) -> Array:
        """The radial comoving distance in Mpc."""
        distance: Array = quadrature.to_comoving.dot(self.hubble_squared(quadrature.epochs) ** -0.5)
        return distance

    def transverse(self, comoving: Array) -> Array:
        """f_K(χ)."""
        if not self.omk:
            return comoving
        root = math.sqrt(abs(self.curvature))
        return (np.sinh(root * comoving) if self.omk > 0 else np.sin(root * comoving)) / root

    def age(self) -> float:
        """In Gyr."""
        return float(_AGE_WEIGHTS.dot(1 / self.hubble(_AGE_EPOCHS)))
