"""One cosmology, solved only as far as it is asked."""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.theory.background import acoustic
from cosmogain.theory.background.expansion import Background, DistanceQuadrature, Epochs
from cosmogain.theory.limits import require_power_range
from cosmogain.theory.power.growth import Snapshots
from cosmogain.theory.power.halofit import halofit
from cosmogain.theory.power.linear import LinearSpectrum

_FARTHEST = 1e4


class Redshifts:
    """Redshifts, with the fixed matrices that each kind of calculation needs for them."""

    def __init__(self, z: Array) -> None:
        if not (z.size and z.min() >= 0 and z.max() <= _FARTHEST):
            raise InputError(f"Redshifts must lie between 0 and {_FARTHEST:g}, but these are {z}.")
        self.z, self.a = z, 1 / (1 + z)

    @cached_property
    def epochs(self) -> Epochs:
        return Epochs(self.a)

    @cached_property
    def quadrature(self) -> DistanceQuadrature:
        return DistanceQuadrature(self.z)

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.z)


def redshifts(z: ArrayLike) -> Redshifts:
    """The same object for the same redshifts, so that their matrices are made once."""
    return _redshifts(np.asarray(z, dtype=float).tobytes())


@lru_cache(maxsize=256)
def _redshifts(raw: bytes) -> Redshifts:
    return Redshifts(np.frombuffer(raw))


TODAY = redshifts(0.0)


class Cosmology:
    """`primordial` holds `ns`, and `As` or `sigma8`. Lengths are in Mpc and rates in 100 km/s/Mpc."""

    def __init__(
        self, background: Background, primordial: Mapping[str, float], *, corrected: bool = True
    ) -> None:
        self.background, self.primordial, self._corrected = background, primordial, corrected
        self._drag: tuple[float, float] | None = None

    def hubble(self, at: Redshifts) -> Array:
        return self.background.hubble(at.epochs)

    def comoving(self, at: Redshifts) -> Array:
        return self.background.comoving(at.quadrature)

    def drag(self) -> tuple[float, float]:
        """z_drag and r_drag."""
        if self._drag is None:
            self._drag = acoustic.drag_epoch(self.background)
        return self._drag

    @cached_property
    def spectrum(self) -> LinearSpectrum:
        require_power_range(self.background)
        return LinearSpectrum(
            self.background, self.drag()[1], self.primordial["ns"], corrected=self._corrected
        )

    @cached_property
    def amplitude(self) -> float:
        """A_s."""
        if "As" in self.primordial:
            return self.primordial["As"]
        return self.primordial["sigma8"] ** 2 / float(self.spectrum.variance8(TODAY.snapshots)[0])

    def sigma8(self, at: Redshifts) -> Array:
        return np.sqrt(self.amplitude * self.spectrum.variance8(at.snapshots))

    def growth_rate(self, at: Redshifts) -> Array:
        return self.spectrum.growth.rate(at.snapshots)

    def fsigma8(self, at: Redshifts) -> Array:
        """As in CAMB, it is that of cold matter: at 8 Mpc/h, light neutrinos only dilute σ8."""
        total: Array = self.growth_rate(at) * self.sigma8(at)
        return total * (self.background.ommh2 / self.background.omcbh2)

    def power(self, at: Redshifts, k_max: float, *, nonlinear: bool) -> tuple[Array, Array]:
        """k, which reaches past `k_max`, and P[z, k]."""
        spectrum = self.spectrum
        stop = int(spectrum.k.searchsorted(max(k_max, 0.1))) + 1
        dimensionless = self.amplitude * spectrum.at(at.snapshots)
        if nonlinear:
            dimensionless = halofit(spectrum, at.snapshots, dimensionless, stop)
        k = spectrum.k[spectrum.first_mode : stop]
        return k, dimensionless[:, spectrum.first_mode : stop] * (2 * math.pi**2 / (k * k * k))
