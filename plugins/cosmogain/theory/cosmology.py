"""A cosmology: an expansion history, a primordial spectrum and a non-linear model."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Rows,
    Scalars,
    block,
    column,
    entries,
    picked,
)
from cosmogain.theory.background import TODAY, Background, Redshifts, acoustic
from cosmogain.theory.limits import require_power_range
from cosmogain.theory.power.halofit import halofit
from cosmogain.theory.power.hmcode import hmcode, hmcode_feedback
from cosmogain.theory.power.linear import LinearSpectrum, first_mode
from cosmogain.theory.power.wavenumbers import X

# From the linear Δ²[z, k] on the whole grid to the non-linear one on so many of its first wavenumbers.
NonLinearModel = Callable[[LinearSpectrum, Redshifts, Array, int], Array]
NONLINEAR_MODELS: dict[str, NonLinearModel] = {  # by camb's `halofit_version`
    "takahashi": halofit,
    "mead2020": hmcode,
    "mead2020_feedback": hmcode_feedback,
}


class Cosmology:
    """One cosmology, or a batch of them, solved only as far as it is asked.

    Results have a last axis of redshifts. A batch (see `Background`) adds a leading one.

    Args:
        background: the expansion history, with its dark energy and neutrinos.
        params: `ns`, and `As` or `sigma8`, and whatever else a product needs, by camb's names.
        nonlinear: one of `NONLINEAR_MODELS`.
        corrected: false for Eisenstein & Hu's transfer function alone.
    """

    def __init__(
        self,
        background: Background,
        params: Mapping[str, Scalars],
        nonlinear: NonLinearModel = halofit,
        *,
        corrected: bool = True,
    ) -> None:
        self.background, self.params = background, params
        self.nonlinear, self._corrected = nonlinear, corrected
        self.is_batch = isinstance(background.h, np.ndarray)
        # These are not cached properties, whose lock costs as much as an array operation.
        self._spectrum: LinearSpectrum | None = None
        self._drag: tuple[Scalars, Scalars] | None = None

    @cached_property
    def points(self) -> list["Cosmology"]:
        """A batch's cosmologies, one by one."""
        return [self[index] for index in range(len(self.background.h))]

    def __getitem__(self, index: Rows) -> "Cosmology":
        """One point of a batch, or some."""
        params = picked(self.params, index)
        return Cosmology(self.background[index], params, self.nonlinear, corrected=self._corrected)

    def hubble(self, at: Redshifts) -> Array:
        """H in units of 100 km/s/Mpc."""
        return self.background.hubble(at)

    def comoving(self, at: Redshifts) -> Array:
        """The radial comoving distance in Mpc."""
        return self.background.comoving(at)

    @property
    def drag(self) -> tuple[Scalars, Scalars]:
        """z_drag, and r_drag in Mpc."""
        if self._drag is None:
            self._drag = acoustic.drag_epoch(self.background)
        return self._drag

    @cached_property
    def last_scattering(self) -> acoustic.LastScattering:
        """z*, the sound horizon and the transverse distance there in Mpc, and θ*."""
        return acoustic.last_scattering(self.background)

    @property
    def spectrum(self) -> LinearSpectrum:
        """The linear spectrum for A_s = 1."""
        if self._spectrum is None:
            require_power_range(self.background)
            self._spectrum = LinearSpectrum(
                self.background, self.drag[1], self.params, corrected=self._corrected
            )
        return self._spectrum

    @property
    def amplitude(self) -> Scalars:
        """A_s, which is found from σ8 if that is given."""
        if "As" in self.params:
            return self.params["As"]
        return self.params["sigma8"] ** 2 / entries(self.spectrum.variance8(TODAY))[0]

    def growth_factor(self, at: Redshifts) -> Array:
        """The growth factor D of cold matter on small scales. It tends to a in the matter era."""
        return self.spectrum.growth.factor(at)

    def growth_rate(self, at: Redshifts) -> Array:
        """f = d ln D / d ln a."""
        return self.spectrum.growth_rate(at)

    def sigma8(self, at: Redshifts) -> Array:
        """The linear r.m.s. contrast of all matter in spheres of 8 Mpc/h."""
        return np.asarray(np.sqrt(column(self.amplitude) * self.spectrum.variance8(at)))

    def fsigma8(self, at: Redshifts) -> Array:
        """fσ8 as CAMB defines it: σ²_vd / σ_dd, of cold matter's velocity and all matter's contrast."""
        spectrum = self.spectrum
        return np.asarray(
            spectrum.velocity_covariance8(at) * np.sqrt(column(self.amplitude) / spectrum.variance8(at))
        )

    def power(self, at: Redshifts, k_max: float, *, nonlinear: bool | str) -> tuple[Array, Array]:
        """k in 1/Mpc, which reaches past `k_max`, and the power P[z, k] of all matter in Mpc³.

        The wavenumbers are fixed in k r_drag, so in a batch each point has its own row of them.
        `nonlinear` is true for this cosmology's model, or names another of `NONLINEAR_MODELS`.
        """
        start, stop = np.max(self.span(k_max), axis=1) if self.is_batch else self.span(k_max)
        k = self.spectrum.k[..., start:stop]
        dimensionless = self.dimensionless_power(at, stop, nonlinear=nonlinear)[..., start:]
        return k, dimensionless * (2 * math.pi**2 / (k * k * k))[..., None, :]

    def span(self, k_max: float) -> tuple[Scalars, Scalars]:
        """The part of the grid from each point's longest mode to just past `k_max`."""
        rdrag = self.drag[1]
        return first_mode(self.background, rdrag), X.searchsorted(max(k_max, 0.1) * rdrag) + 1

    def dimensionless_power(self, at: Redshifts, stop: int, *, nonlinear: bool | str) -> Array:
        """Δ²[z, k] = k³ P / 2π² at the first `stop` wavenumbers of `spectrum`."""
        linear: Array = block(self.amplitude) * self.spectrum.at(at)
        if not nonlinear:
            return linear[..., :stop]
        model = NONLINEAR_MODELS[nonlinear] if isinstance(nonlinear, str) else self.nonlinear
        return model(self.spectrum, at, linear, stop)
