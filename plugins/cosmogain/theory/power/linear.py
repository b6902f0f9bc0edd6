"""The linear matter power spectrum."""

import math
from collections.abc import Mapping

import numpy as np

from cosmogain.common.arrays import (
    Array,
    Scalars,
    column,
    functions,
    groups,
    matmul,
    pick,
    some,
    times,
    vecmat,
)
from cosmogain.common.errors import InputError
from cosmogain.theory.background import Background, Neutrinos, Redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.power import corrections, eisenstein_hu
from cosmogain.theory.power.dark_energy_clustering import clustering
from cosmogain.theory.power.growth import cold_growth
from cosmogain.theory.power.wavenumbers import LN_X, X, top_hat_weights

PIVOT = 0.05  # 1/Mpc
_STANDARD_RADIATION = Neutrinos().early_radiation
# Of dark energy over matter: where it starts to count at z = 100, and needs a finer grid at recombination.
_SLIGHT, _EARLY = 1e-4, 0.02
_SMALL = int(X.searchsorted(30 * corrections.TRANSFER_K_MAX))  # r_drag is well above 30 Mpc


def smooth_transfer(k: Array, background: Background, rdrag: Scalars) -> Array:
    """Eisenstein & Hu's shape without oscillations, for this N_eff."""
    scale = background.neutrinos.early_radiation / _STANDARD_RADIATION
    return eisenstein_hu.smooth(k, *map(column, (background.ombh2, background.omcbh2, rdrag, scale)))


def first_mode(background: Background, rdrag: Scalars) -> Scalars:
    """The index on the grid of the longest mode. That of a closed universe has k² = 8K."""
    if not some(closed := background.omk < 0):
        return 0 * closed
    return X.searchsorted((8 * background.curvature * closed) ** 0.5 * rdrag)


class LinearSpectrum:
    """Δ² = k³ P / 2π² of all matter, for A_s = 1, on the grid `k` in 1/Mpc.

    It is (k / k_pivot)^(n_s − 1) [2 c² (k² − 3K) T(k) D(z) / 5 ω_m]², times corrections for what clusters
    only on large scales: neutrinos, radiation and dark energy. With `corrected` false there are none, and T
    is Eisenstein & Hu's fit, which knows nothing of neutrino mass or N_eff.
    """

    def __init__(
        self, background: Background, rdrag: Scalars, params: Mapping[str, Scalars], *, corrected: bool = True
    ) -> None:
        self.background, self.rdrag, self.params, self.corrected = background, rdrag, params, corrected
        self.growth = cold_growth(background)
        self.k, self.ln_k = X / column(rdrag), LN_X - column(functions(rdrag).log(rdrag))
        # δ = poisson · (k² − 3K) · T · D for a unit curvature perturbation.
        self.poisson = 0.4 * HUBBLE_DISTANCE**2 / background.omcbh2
        self.first_mode = first_mode(background, rdrag)
        self.smooth_transfer = smooth_transfer(self.k, background, rdrag)
        self.window8 = top_hat_weights(8 / background.h / rdrag)  # takes Δ²(k) to σ8²
        self._shape: Array | None = None
        self._last: tuple[Redshifts, Array, Array, Array, Array] | None = None

    @property
    def shape(self) -> Array:
        """The part of Δ² that does not depend on time."""
        if self._shape is None:
            background = self.background
            ln_tilt = column(self.params["ns"] - 1) * (self.ln_k - math.log(PIVOT))
            if self.corrected:
                transfer = self.smooth_transfer * corrections.transfer_ratio(background)
                ln_tilt[..., _SMALL:] += corrections.gas_pressure(background, self.ln_k[..., _SMALL:])
            else:
                densities = column(background.ombh2), column(background.omcbh2)
                transfer = eisenstein_hu.with_oscillations(self.k, *densities)
            contrast = column(self.poisson) * (self.k * self.k - column(3 * background.curvature)) * transfer
            if some(self.first_mode > 0):
                contrast *= np.arange(X.size) >= column(self.first_mode)
            self._shape = np.exp(ln_tilt) * contrast * contrast
        return self._shape

    def at(self, at: Redshifts) -> Array:
        """Δ²[z, k]."""
        return self._evolved(at)[1]

    def _evolved(self, at: Redshifts) -> tuple[Redshifts, Array, Array, Array, Array]:
        """`at`, Δ², D and the fits' terms. Probes often ask twice, so the last is kept."""
        if self._last is None or self._last[0] is not at:
            b, growth = self.background, self.growth.factor(at)
            spectrum = matmul(np.square(growth)[..., None], self.shape[..., None, :])
            terms = corrections.light_terms(b), corrections.time_terms(at, growth)
            if self.corrected:
                change = times(*corrections.fitted("light", *terms))
                if not b.dark_energy.is_lambda:
                    change += self.dark_energy(at, terms[1])
                spectrum *= np.exp(change, out=change)
            self._last = at, spectrum, growth, *terms
        return self._last

    def dark_energy(self, at: Redshifts, in_time: Array | None) -> Array:
        """The change in ln P[z, k] from dark energy that is not Λ, with its fit if given `in_time`."""
        b, shares = self.background, corrections.early_dark_energy(self.background)
        first, second, third, last = map(abs, shares)
        if some(
            (first - 1.05 * second > 0.003) | (second - 1.05 * third > 0.003) | (third - 1.05 * last > 0.003)
        ):
            raise InputError(
                f"Dark energy ({b.dark_energy}) has w > 0 while it matters before z = 100, and the matter "
                "power spectrum is not calibrated for that. Narrow the prior, or use the theory `camb`."
            )
        kinds = third > _EARLY, b.dark_energy.is_fluid, last > _SLIGHT
        if not isinstance(b.h, np.ndarray):
            return _from_dark_energy(b, self.rdrag, at, in_time, *kinds)
        change = np.empty((len(b.h), at.z.size, X.size))
        for rows in groups(*kinds):
            own = b if rows.size == len(b.h) else b[rows], self.rdrag[rows], at, pick(in_time, rows)
            change[rows] = _from_dark_energy(*own, *(pick(kind, rows.item(0)) for kind in kinds))
        return change

    def variance8(self, at: Redshifts) -> Array:
        """σ8² at each redshift."""
        return vecmat(self.window8, self.at(at).mT)

    def growth_rate(self, at: Redshifts) -> Array:
        """f = d ln D / d ln a."""
        rate: Array = self.growth.momentum(at) * at.dilution[1] / self.background.hubble(at)
        return np.asarray(rate / self._evolved(at)[2])

    def velocity_covariance8(self, at: Redshifts) -> Array:
        """The covariance in spheres of 8 Mpc/h of all matter's contrast with cold matter's −∇·v / aH."""
        _, spectrum, _, *terms = self._evolved(at)
        covariance = vecmat(self.window8, spectrum.mT)
        if self.corrected:
            amplitudes, shapes = corrections.fitted("velocity", *terms)
            covariance += np.vecdot(times(spectrum * self.window8[..., None, :], shapes.T), amplitudes)
        # Where neutrinos are smooth, they only dilute the contrast.
        return np.asarray(
            covariance * self.growth_rate(at) * column(self.background.ommh2 / self.background.omcbh2)
        )


def _from_dark_energy(
    b: Background, rdrag: Scalars, at: Redshifts, in_time: Array | None, *kind: bool
) -> Array:
    """`LinearSpectrum.dark_energy` for one `kind`: whether it is early, a fluid, and enough for the fit."""
    early, fluid, needs_fit = kind
    change = clustering(b, rdrag, at, early=early, fluid=fluid)
    if needs_fit and in_time is not None:
        terms = corrections.early_terms(b, corrections.early_dark_energy(b))
        change += times(*corrections.fitted("early_fluid" if fluid else "early_ppf", terms, in_time))
    return change
