"""The linear matter power spectrum."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.theory.background import Background, Redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.power import corrections, eisenstein_hu
from cosmogain.theory.power.growth import Growth
from cosmogain.theory.power.wavenumbers import LN_X, WEIGHTS, X

PIVOT = 0.05  # 1/Mpc


class LinearSpectrum:
    """Δ² = k³ P / 2π² of all matter, for A_s = 1, on the grid `k` in 1/Mpc.

    With `corrected` false it is Eisenstein & Hu's fit alone, which knows nothing of neutrino mass.
    """

    def __init__(
        self, background: Background, rdrag: float, params: Mapping[str, float], *, corrected: bool = True
    ) -> None:
        self.background, self.rdrag, self.corrected = background, rdrag, corrected
        self.growth = Growth(background)
        self._last: tuple[Redshifts, Array] | None = None
        self.k, self.ln_k = X / rdrag, LN_X - math.log(rdrag)
        self.params = params
        # δ = poisson · (k² − 3K) · T · D for a unit curvature perturbation.
        self.poisson = 0.4 * HUBBLE_DISTANCE**2 / background.omcbh2
        # The longest mode of a closed universe has k² = 8K.
        self.first_mode = (
            int(self.k.searchsorted(math.sqrt(8 * background.curvature))) if background.omk < 0 else 0
        )

    @cached_property
    def _shape(self) -> Array:
        """The part of Δ² that does not depend on time."""
        background = self.background
        ln_tilt = (self.params["ns"] - 1) * (self.ln_k - math.log(PIVOT))
        if self.corrected:
            transfer = eisenstein_hu.smooth(self.k, background.ombh2, background.omcbh2, self.rdrag)
            transfer *= corrections.transfer_ratio(background.ombh2, background.omch2)
            ln_tilt += corrections.gas_pressure(background, self.ln_k)
        else:
            transfer = eisenstein_hu.with_oscillations(self.k, background.ombh2, background.omcbh2)
        contrast = self.poisson * (self.k * self.k - 3 * background.curvature) * transfer
        contrast[: self.first_mode] = 0.0
        shape: Array = np.exp(ln_tilt) * contrast * contrast
        return shape

    def at(self, at: Redshifts) -> Array:
        """Δ²[z, k]. Probes often ask for P(k) and σ8 at the same redshifts, so the last is kept."""
        if self._last is None or self._last[0] is not at:
            self._last = at, self._evolved(at)
        return self._last[1]

    def _evolved(self, at: Redshifts) -> Array:
        spectrum: Array = np.square(self.growth.factor(at))[:, None].dot(self._shape[None])
        if self.corrected:
            change = corrections.light(self.background, at)
            if not self.background.dark_energy.is_lambda:
                horizon = self.growth.horizon(at)
                change += corrections.dark_energy(self.background, at, horizon, self.ln_k)
            spectrum *= np.exp(change, out=change)
        return spectrum

    def variance8(self, at: Redshifts) -> Array:
        """σ8² at each redshift."""
        variance: Array = self.at(at).dot(self._window8)
        return variance

    @cached_property
    def _window8(self) -> Array:
        x = self.k * (8 / self.background.h)
        x2 = x * x
        # Where the grid cannot follow the window's oscillations, their mean takes over.
        faded = np.expm1(-np.square(np.square(x2 / 81)))
        ripples = (1 + faded) * np.square(np.sin(x) - x * np.cos(x)) - faded * 0.5 * (1 + x2)
        window: Array = 9 * WEIGHTS * ripples / (x2 * x2 * x2)
        return window
