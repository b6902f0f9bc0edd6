"""Spherical collapse and the ages of haloes, as HMcode-2020 takes them."""

import math

import numpy as np

from cosmogain.common.arrays import (
    Array,
    column,
    dot,
    entries,
    interpolate,
)
from cosmogain.theory.background import Background, Redshifts
from cosmogain.theory.power.growth import NODES, START, Growth, integration

# Where the growth is normalised, where its integral starts, and where dark energy is taken not to matter.
_ANCHORS = Redshifts(np.array([9999.0, 999.0, 10.0]))
_HISTORY = Redshifts(np.linspace(0.01, 1, 100) ** -2 - 1)
# Mead (2017, MNRAS 464, 1282, Appendix A). Rows multiply 1, 1 − g/a, its square and 1 − G/a.
_FITS = np.array(
    [
        [-0.0069, 0.0001, -0.79, -1.89],
        [-0.0208, -0.0647, -10.17, 0.38],
        [0.0312, -0.0417, 2.51, 18.8],
        [0.0021, 0.0646, 6.51, -15.87],
    ]
)[..., None]
_LEAST_THRESHOLD, _LEAST_OVERDENSITY = 0.5, 10.0  # far from any data, the fits would pass through zero


class Collapse:
    """As in CAMB, the universe here has no radiation, all matter clusters, and dark energy is its tangent.

    Attributes:
        growth: the growth factor g at each redshift, which tends to a at early times.
        threshold: the linear contrast δ_c at which a sphere collapses.
        overdensity: Δ_v, the density of a virialised halo over the mean.
    """

    def __init__(self, background: Background, at: Redshifts) -> None:
        b, self._at = background, at
        matter = self._matter(b, NODES)
        first_matter, ommh2 = entries(matter[..., :1])[0], column(b.ommh2)
        hubble, early = np.sqrt(ommh2 * NODES.dilution[0] / matter), 1 - 0.6 * (1 - first_matter)
        solved = Growth(hubble, b.ommh2, 1.0, early * (b.ommh2 * START / first_matter) ** 0.5)
        first, second, third = map(column, entries(solved.factor(_ANCHORS)))
        norm = _ANCHORS.a.item(0) ** column(early) / first
        self._factor, self._history = solved.factor(at), solved.factor(_HISTORY)
        self.growth = norm * self._factor
        on_nodes, since = solved.factor(NODES), integration(_ANCHORS)
        accumulated = norm * (on_nodes.dot(integration(at).T) + (second - column(dot(on_nodes, since[1]))))

        lag = 1 - self.growth / at.a
        constant, linear, square, integral = _FITS[..., None] if lag.ndim > 1 else _FITS
        f1, f2, f3, f4 = constant + integral * (1 - accumulated / at.a) + lag * (linear + lag * square)
        log_matter, neutrinos = np.log10(self._matter(b, at)), column(b.omnuh2 / b.ommh2)
        threshold = (1 + f1 * log_matter + f2) * (0.15 * (12 * math.pi) ** (2 / 3) * (1 - 0.041 * neutrinos))
        overdensity = (1 + log_matter * (f3 + f4 * log_matter)) * (18 * math.pi**2 * (1 + 0.763 * neutrinos))
        self.threshold = np.maximum(threshold, _LEAST_THRESHOLD)
        self.overdensity = np.maximum(overdensity, _LEAST_OVERDENSITY)

        # Dolag et al. (2004): haloes are denser if growth since z = 10 was slower than in flat ΛCDM.
        flat_rate = np.abs(1 + column(b.h**2 / b.ommh2 - 1) / NODES.dilution[0]) ** -0.55
        flat_growth = flat_rate.dot(integration(at).T) - column(dot(flat_rate, since[2]))
        self._ln_dolag = (flat_growth - np.log(self._factor / third)) * (at.z < 10)

    @staticmethod
    def _matter(b: Background, at: Redshifts) -> Array:
        """Ω_m at each redshift."""
        rest = column(b.h**2 - b.ommh2 - b.omdeh2) * at.dilution[1] + b.dark_energy.tangent.density(
            at, b.omdeh2
        )
        share: Array = 1 / np.maximum(1 + rest / (column(b.ommh2) * at.dilution[0]), 1e-3)
        return share

    def ln_concentration(self, peak: Array) -> Array:
        """ln(c / B)[z, R] = ln (1 + z_f) / (1 + z), after Bullock et al. (2001), with Dolag's factor.

        A halo forms at the z_f when a hundredth of its mass, whose ν is now `peak`, collapsed.
        """
        formed = interpolate(self._factor[..., None] * np.minimum(peak, 1.0), self._history, _HISTORY.a)
        ln_c: Array = (self._at.ln_a + self._ln_dolag)[..., None] - np.log(formed)
        return ln_c
