"""Polynomials that stand in for CAMB, and the CMB likelihoods on whole arrays of cosmologies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from camb_runs import Point, background_of
from cmb_runs import PLANCK, WMAP, Experiment, design, spectra
from numpy.polynomial.chebyshev import chebvander
from scipy.special import logsumexp

from cosmogain.common.arrays import Array
from cosmogain.probes import WMAP9, Planck2015Lite
from cosmogain.probes.cmb.plik_lite import CALIBRATION_SIGMA
from cosmogain.probes.cmb.wmap9 import SZ_RANGE
from cosmogain.stats.polynomials import monomials
from cosmogain.theory.background.acoustic import cosmomc_theta

# Degrees along the degeneracy: of the spectra themselves, and of their slopes in the other parameters.
ALONG, ACROSS = 6, 2
_CHUNK = 512


def column(points: Sequence[Point], name: str, default: float = 0.0) -> Array:
    return np.array([point.get(name, default) for point in points])


def acoustic(points: Sequence[Point], experiment: Experiment) -> Array:
    """The coordinates of the experiment's box, (points, 6)."""
    derived = {
        "theta": np.array([100 * cosmomc_theta(background_of(point)) for point in points]),
        "amplitude": column(points, "logA") - 2 * column(points, "tau"),
    }
    return np.stack([derived[n] if n in derived else column(points, n) for n in experiment.box], axis=1)


def features(points: Sequence[Point], experiment: Experiment) -> Array:
    """At fixed θ the three models differ little, so they share the terms of second order."""
    values, ends = acoustic(points, experiment), np.array(list(experiment.box.values())).T
    for table in values, ends:
        table[:, :2] = np.log(table[:, :2])
    unit = (values - ends.mean(axis=0)) / np.ptp(ends, axis=0) * 2
    curved = np.array(["omk" in point for point in points])[:, None]
    along_omk = chebvander(np.log(column(points, "H0") / 54) / 0.66, ALONG) * curved
    along_w = np.vander(np.log(-column(points, "w", -1.0)), ALONG + 1, increasing=True)[:, 1:]
    slopes = np.hstack([along_omk[:, : ACROSS + 1], along_w[:, :ACROSS]])
    crossed = (unit[:, :, None] * slopes[:, None, :]).reshape(len(points), -1)
    terms = np.hstack([monomials(unit.T, 2).T, along_omk, along_w, crossed])
    return np.asarray(terms * np.exp(values[:, -1:]))


class SurrogateLikelihood:
    """ln L, with its nuisance parameter integrated out, from what `compress` keeps of the spectra."""

    experiment: Experiment

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        points = design(self.experiment)
        self._coefficients = np.linalg.lstsq(features(points, self.experiment), self._from_camb(points))[0]

    def __call__(self, points: Sequence[Point]) -> Array:
        chunks = (points[start : start + _CHUNK] for start in range(0, len(points), _CHUNK))
        return np.concatenate(
            [
                self.log_like(features(c, self.experiment) @ self._coefficients, column(c, "tau"))
                for c in chunks
            ]
        )

    def exact(self, points: Sequence[Point]) -> Array:
        return self.log_like(self._from_camb(points), column(points, "tau"))

    def _from_camb(self, points: Sequence[Point]) -> Array:
        return self.compress(np.array([spectra(self._cache, self.experiment, point) for point in points]))

    def compress(self, runs: Array) -> Array:
        raise NotImplementedError

    def log_like(self, compressed: Array, tau: Array) -> Array:
        raise NotImplementedError


class WMAPLikelihood(SurrogateLikelihood):
    experiment = WMAP

    def __init__(self, cache: Path) -> None:
        self._spectra = WMAP9().spectra
        super().__init__(cache)

    def compress(self, runs: Array) -> Array:
        return runs.reshape(len(runs), -1)

    def log_like(self, compressed: Array, tau: Array) -> Array:
        tt, te, ee = np.split(compressed, 3, axis=1)
        nodes, weights = np.polynomial.legendre.leggauss(3)
        each = [self._spectra.log_like(tt, te, ee, tau, sz) for sz in np.interp(nodes, (-1, 1), SZ_RANGE)]
        return np.asarray(logsumexp(each, axis=0, b=weights[:, None] / 2))


class PlanckLikelihood(SurrogateLikelihood):
    experiment = PLANCK

    def __init__(self, cache: Path, choice: str) -> None:
        self._probe = Planck2015Lite({"spectra": choice})
        super().__init__(cache)

    def compress(self, runs: Array) -> Array:
        band_powers = self._probe.band_powers(dict(zip(("tt", "te", "ee"), runs.swapaxes(0, 1), strict=True)))
        return np.asarray(band_powers @ self._probe.data.whiten[:-1, :-1].T)

    def log_like(self, compressed: Array, tau: Array) -> Array:
        """The likelihood is Gaussian in 1 / A_planck², and so is that prior to 1% at 1σ."""
        data = self._probe.data
        residual = compressed - data.whitened[:-1]
        precision = np.vecdot(compressed, compressed) + (2 * CALIBRATION_SIGMA) ** -2
        chi2 = np.vecdot(residual, residual) - np.vecdot(residual, compressed) ** 2 / precision
        chi2 += (tau * data.whiten[-1, -1] - data.whitened[-1]) ** 2
        return np.asarray(-0.5 * (chi2 + np.log(precision * (2 * CALIBRATION_SIGMA) ** 2)))
