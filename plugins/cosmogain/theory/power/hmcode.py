"""HMcode-2020 (Mead, Brieden, Tröster & Heymans 2021, MNRAS 502, 1401), with CAMB's choices of detail.

It is a halo model whose one-halo term is ∫ dν f(ν) (M / ρ) W²(k, M), with parameters fitted to simulations.
Arrays are indexed [z], [z, R] or [z, k], where R is the radius that holds the mass M at the mean density.
A batch adds a leading axis.
"""

import math
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import sici

from cosmogain.common.arrays import (
    Array,
    block,
    clip,
    column,
    matmul,
    some,
    times,
    where,
)
from cosmogain.theory.background import Redshifts
from cosmogain.theory.background.neutrinos import T_CMB
from cosmogain.theory.limits import require
from cosmogain.theory.power.collapse import Collapse
from cosmogain.theory.power.linear import LinearSpectrum
from cosmogain.theory.power.wavenumbers import LN_X, WEIGHTS, X, top_hat

# Radii are in units of r_drag. A hundredth of a halo's mass, which sets its age, is _YOUNGER radii back.
_YOUNGER = 7
_STEP = math.log(100) / 3 / _YOUNGER
_LN_RADII = math.log(1e-4) + _STEP * np.arange(-_YOUNGER, 46)
_LN_HALOES = _LN_RADII[_YOUNGER:]
_VOLUMES = 4 * math.pi / 3 * np.exp(3 * _LN_HALOES)
# Haloes add nothing to the one-halo term below this radius, or above this ν.
_SMALLEST, _RAREST = int(_LN_HALOES.searchsorted(math.log(4e-4))), 7.0

# The one-halo term is smooth, so it is found at these ln(k r_drag) and interpolated.
_STRIDE, _TABLE_STEP = 20, 0.03
_LN_NODES = math.log(1.5) + _STRIDE * _TABLE_STEP * np.arange(19)
# The table of windows is [c, fine, coarse], with ln(k r_v) the sum of the last two.
_LN_C = np.arange(math.log(0.3), math.log(300), _TABLE_STEP)
_FINE, _COARSE = _TABLE_STEP * np.arange(_STRIDE + 1), _STRIDE * _TABLE_STEP * np.arange(-20, 25)
_TO_DIMENSIONLESS = X**3 / (2 * math.pi**2)
_CORNERS = _COARSE.size * np.array([0, 1, _FINE.size, _FINE.size + 1])


@cache
def _filters() -> Array:
    """The matrix from Δ²(k) to σ²(R), and then to −dσ² / d ln R."""
    at, below, above = (top_hat(X[:, None] * np.exp(_LN_RADII + shift)) for shift in (0, -1e-2, 1e-2))
    return np.asarray(WEIGHTS[:, None] * np.hstack([at, (below - above)[:, _YOUNGER:] / 2e-2]))


@cache
def _smoothing() -> Array:
    """The matrix of a Gaussian of width 0.25 in ln k, which removes the acoustic oscillations."""
    kernel = WEIGHTS[:, None] * np.exp(-np.minimum(8 * np.subtract.outer(LN_X, LN_X) ** 2, 100))
    return np.asarray(kernel / kernel.sum(axis=0))


@cache
def _from_nodes(count: int) -> Array:
    """The spline from the first `count` of `_LN_NODES` to the whole grid."""
    nodes = _LN_NODES[:count]
    return np.asarray(CubicSpline(nodes, np.eye(count))(np.clip(LN_X, nodes[0], nodes[-1])).T.copy())


@cache
def _nfw_table() -> Array:
    """The Fourier transform of an NFW halo of unit mass, by concentration and by k times its radius."""
    c, kr = np.exp(_LN_C)[:, None, None], np.exp(_FINE[:, None] + _COARSE)
    inner = kr / c
    (si, ci), (si_outer, ci_outer) = sici(inner), sici(inner + kr)
    window = np.cos(inner) * (ci_outer - ci) + np.sin(inner) * (si_outer - si) - np.sin(kr) / (inner + kr)
    return np.asarray(window / (np.log1p(c) - c / (1 + c))).ravel()


@cache
def _nfw_runs(count: int) -> Array:
    """Every run of `count` entries of the table, as a view."""
    return np.lib.stride_tricks.sliding_window_view(_nfw_table(), count)


def _nfw(ln_c: Array, ln_radius: Array, count: int) -> Array:
    """W[z, R, k] at `count` nodes. They are whole steps of the table apart, so they share their weights."""
    down, row = np.modf(clip((ln_c - _LN_C[0]) / _TABLE_STEP, 0, _LN_C.size - 2))
    steps = (ln_radius + (_LN_NODES[0] - _COARSE[0])) / (_STRIDE * _TABLE_STEP)
    rest, coarse = np.modf(clip(steps, 0, _COARSE.size - count))
    across, fine = np.modf(_STRIDE * rest)
    first = ((row * _FINE.size + fine) * _COARSE.size + coarse).astype(int)
    both = down * across
    weights = np.array([1 - down - across + both, across - both, down - both, both])
    corners = _nfw_runs(count)[first.reshape(-1, 1) + _CORNERS]
    window: Array = np.vecmat(weights.reshape(4, -1).T, corners)
    return window.reshape(*first.shape, count)


def _cold_share(spectrum: LinearSpectrum, growth: Array) -> Array | float:
    """The power of cold matter over that of all matter (Eisenstein & Hu 1999, ApJ 511, 5, Eqs. 11 to 14)."""
    b, theta_squared = spectrum.background, (T_CMB / 2.7) ** 2
    if not some(massive := b.omnuh2 / b.ommh2 >= 1e-6):
        return 1.0
    f, ommh2 = block(where(massive, b.omnuh2 / b.ommh2, 1e-30)), block(b.ommh2)
    p = (5 - (25 - 24 * f) ** 0.5) / 4 + 1e-30
    streaming = 17.2 * (1 + 0.488 * f ** (-7 / 6)) / f * (b.neutrinos.massive * theta_squared / ommh2) ** 2
    clustered = (2.5e4 * ommh2 / theta_squared**2 * growth[..., None]) ** 0.7
    clustered = clustered * (1 + streaming * spectrum.k[..., None, :] ** 2) ** -0.7
    share: Array = ((1 + clustered) / ((1 - f) ** (0.7 / p) + clustered)) ** (2 * p / 0.7)
    return share


class _Haloes:
    """The population of haloes at each redshift, and Δ² of its one-halo term on `stop` wavenumbers."""

    def __init__(self, spectrum: LinearSpectrum, at: Redshifts, linear: Array, stop: int) -> None:
        collapse = Collapse(spectrum.background, at)
        cold = linear * _cold_share(spectrum, collapse.growth)
        self.sigma8 = np.sqrt(matmul(cold, spectrum.window8[..., None]))
        moments = times(cold, _filters())
        variance = moments[..., : _LN_RADII.size]
        peak = collapse.threshold[..., None] / np.sqrt(variance)
        self._ln_nu = np.log(nu := peak[..., _YOUNGER:])
        self._slope = np.abs(moments[..., _LN_RADII.size :]) / variance[..., _YOUNGER:]

        # Sheth & Tormen's (1999) f(ν) dν, times the volume M / ρ.
        ends = clip(np.add.reduce(np.minimum.reduce(nu, -2) < _RAREST, -1), _SMALLEST, nu.size) + 1
        used = slice(_SMALLEST, int(ends.max() if nu.ndim > 2 else ends))
        self.volumes, q_nu2 = _VOLUMES[used], 0.707 * np.square(nu[..., used])
        abundance = (1 + q_nu2**-0.3) * np.exp(-0.5 * np.minimum(q_nu2, 400)) * (nu * self._slope)[..., used]
        self._weights = abundance * (0.21616 * _STEP / 2 * self.volumes)
        if nu.ndim > 2:  # each point keeps the haloes that it would have alone
            self._weights *= np.arange(_LN_HALOES.size)[used] < block(ends)
        self.ln_peak = self._ln_nu[..., used]
        self._ln_c = collapse.ln_concentration(peak[..., :-_YOUNGER][..., used])
        self._ln_radius = _LN_HALOES[used] - np.log(collapse.overdensity)[..., None] / 3

        self._count = min(max(int(_LN_NODES.searchsorted(LN_X[stop - 1])) + 1, 8), _LN_NODES.size)
        # On large scales the term is damped, so that it does not exceed the linear spectrum.
        k4 = np.square(np.square(spectrum.k[..., None, :stop] / block(spectrum.background.h)))
        self._damped = _TO_DIMENSIONLESS[:stop] * k4 / (k4 + 0.05618**4 * self.sigma8**-4.052)

    def effective_index(self) -> Array:
        """n_eff = −3 − d ln σ² / d ln R where ν = 1."""
        before, after = self._ln_nu[..., :-1], self._ln_nu[..., 1:]
        passed = clip(-before / (np.abs(after - before) + 1e-12), 0, 1)
        slope: Array = self._slope[..., 0] + np.vecdot(passed, self._slope[..., 1:] - self._slope[..., :-1])
        return slope[..., None] - 3

    def window(self, ln_least_concentration: Array | float, ln_bloating: Array | float = 0.0) -> Array:
        """W[z, R, node] of NFW haloes."""
        return _nfw(self._ln_c + ln_least_concentration, self._ln_radius + ln_bloating, self._count)

    def one_halo(self, window: Array) -> Array:
        """Δ²[z, k] for haloes with this window."""
        ln_nodes = np.log(np.vecmat(self._weights, window * window))
        term: Array = self._damped * np.exp(
            times(ln_nodes, _from_nodes(self._count)[:, : self._damped.shape[-1]])
        )
        return term


def _without_feedback(spectrum: LinearSpectrum, haloes: _Haloes, linear: Array, stop: int) -> Array:
    """Δ² of gravity alone, with the parameters of their Table 2."""
    b, k, sigma8 = spectrum.background, spectrum.k[..., None, :stop], haloes.sigma8
    window = haloes.window(math.log(5.196), 0.1281 * sigma8**-0.3644 * haloes.ln_peak)
    one_halo = haloes.one_halo(window) * block(b.omcbh2 / b.ommh2) ** 2

    # Bulk flows of dispersion σ_v wash out the acoustic oscillations.
    broad = (np.square(spectrum.smooth_transfer) * spectrum.k ** column(3 + spectrum.params["ns"]))[
        ..., None, :
    ]
    smoothed = times(linear / broad, _smoothing()[:, :stop]) * broad[..., :stop]
    dispersion = matmul(linear, (WEIGHTS / (3 * spectrum.k**2))[..., None])
    two_halo = smoothed + (linear[..., :stop] - smoothed) * np.exp(-np.minimum(dispersion * (k * k), 50))
    scale = (k / (0.05699 * block(b.h))) ** 2.85
    damping = clip(0.2696 * sigma8**0.9403, 1e-3, 0.99)
    two_halo *= 1 - damping * scale / (scale + sigma8 ** (-1.089 * 2.85))

    alpha = clip(1.875 * 1.603 ** haloes.effective_index(), 0.5, 2)
    total: Array = (np.abs(two_halo) ** alpha + one_halo**alpha) ** (1 / alpha)
    return total


def hmcode(spectrum: LinearSpectrum, at: Redshifts, linear: Array, stop: int) -> Array:
    """The non-linear Δ²[z, k] for the first `stop` wavenumbers, from the linear one on the whole grid."""
    return _without_feedback(spectrum, _Haloes(spectrum, at, linear, stop), linear, stop)


def hmcode_feedback(spectrum: LinearSpectrum, at: Redshifts, linear: Array, stop: int) -> Array:
    """`hmcode` times the response of a plain halo model to gas expulsion and star formation (their §6).

    The strength is the parameter `HMCode_logT_AGN`, log10 of the heating temperature in K (7.8).
    """
    b, z, haloes = spectrum.background, at.z[:, None], _Haloes(spectrum, at, linear, stop)
    heating = block(spectrum.params.get("HMCode_logT_AGN", 7.8) - 7.8)
    require("HMcode's feedback", "HMCode_logT_AGN", heating + 7.8, 6, 10)
    ln_concentration = np.log(3.44 - 0.496 * heating) - math.log(10) * (0.0671 + 0.0371 * heating) * z
    baryons = block(b.ombh2 / b.ommh2)
    stars = np.minimum((0.0201 - 0.003 * heating) * 10 ** ((0.409 + 0.0224 * heating) * z), baryons)
    # Haloes below this mass, in M☉/h, have lost most of their gas.
    threshold = 10 ** (13.87 + 1.81 * heating + (0.195 * heating - 0.108) * z)
    mass = block(2.775e11 * b.ommh2 * b.h * spectrum.rdrag**3) * haloes.volumes
    bound = block(b.omch2 / b.ommh2) + (baryons - stars) / (1 + np.square(threshold / mass))

    with_gas = haloes.one_halo(haloes.window(ln_concentration) * bound[..., None] + stars[..., None])
    gravity = haloes.one_halo(haloes.window(math.log(4.0))) * block(b.omcbh2 / b.ommh2) ** 2
    response = (linear[..., :stop] + with_gas) / (linear[..., :stop] + gravity)
    total: Array = _without_feedback(spectrum, haloes, linear, stop) * response
    return total
