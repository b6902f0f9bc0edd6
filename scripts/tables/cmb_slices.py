"""A thin posterior as a `ConditionalGaussian`, from slices across it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from camb_runs import Point, background_of
from cmb_runs import on_degeneracy
from cmb_surrogate import SurrogateLikelihood, column
from numpy.polynomial.chebyshev import chebfit, chebpts1
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from cosmogain.common.arrays import Array
from cosmogain.stats import Samples
from cosmogain.stats.density.conditional_gaussian import ConditionalGaussian, log_transformed
from cosmogain.stats.density.gaussian import Normal
from cosmogain.stats.polynomials import count, gradient, monomials, terms
from cosmogain.theory.background.acoustic import cosmomc_theta

# The first runs along the degeneracy, and θ fixes the fourth.
VARIABLES = {
    "lcdm": ("H0", "ombh2", "omch2", "logA", "ns", "tau"),
    "olcdm": ("H0", "omch2", "ombh2", "omk", "ns", "logA", "tau"),
    "wcdm": ("w", "omch2", "ombh2", "H0", "ns", "logA", "tau"),
}
# CosmoMC's. Its other bounds are more than 9σ away.
BOUNDS = {"H0": (20.0, 100.0), "omk": (-0.3, 0.3), "w": (-3.0, -0.3), "tau": (0.01, 0.8)}
_LOWEST_H0 = 28.0  # in olcdm, θ puts omk below its bound there
_SIGNS = {"H0": 1.0, "omch2": 1.0, "ombh2": 1.0, "w": -1.0}
SLICES, DRAWS = 12, 2048
_FLAT_DRAWS = 8192
_INFLATION = 1.25


@dataclass(frozen=True)
class Analysis:
    likelihood: SurrogateLikelihood
    model: str
    flat_in_theta: bool

    @property
    def variables(self) -> tuple[str, ...]:
        return VARIABLES[self.model]

    @property
    def limits(self) -> Array:
        return np.array([BOUNDS.get(name, (-np.inf, np.inf)) for name in self.variables])

    def contains(self, rows: Array) -> Array:
        return np.asarray(((rows >= self.limits[:, 0]) & (rows <= self.limits[:, 1])).all(axis=1))

    def points(self, rows: Array) -> list[Point]:
        mnu = self.likelihood.experiment.mnu
        return [dict(zip(self.variables, row, strict=True), mnu=mnu) for row in rows.tolist()]

    def log_posterior(self, points: Sequence[Point]) -> Array:
        """In the theory's inputs, with no bounds and no normalisation."""
        return self.likelihood(points) + (log_slope(points, "H0") if self.flat_in_theta else 0.0)

    def flat_samples(self) -> Samples:
        rows, log_weight = self._slice(0.0, _FLAT_DRAWS)
        inside = self.contains(rows)
        return Samples(rows[inside], np.exp(log_weight - log_weight.max())[inside], names=self.variables)

    def ridge(self) -> ConditionalGaussian:
        signs = np.array([_SIGNS.get(name, 0.0) for name in self.variables])
        limits = self.limits
        if self.model == "olcdm":
            limits[0, 0] = _LOWEST_H0
        first, last = limits[0]
        nodes = chebpts1(SLICES)
        fits = []
        for node in nodes:
            rows, log_weight = self._slice(first * (last / first) ** ((node + 1) / 2), DRAWS)
            mass = logsumexp(log_weight)
            conditionals = _conditionals(log_transformed(rows, signs)[:, 1:], np.exp(log_weight - mass))
            fits.append((mass + math.log(abs(rows[0, 0])), *conditionals))
        log_marginal, centre, shift, log_width = (
            chebfit(nodes, table.reshape(SLICES, -1), SLICES - 1).reshape(table.shape)
            for table in map(np.array, zip(*fits, strict=True))
        )
        log_marginal[0] -= max(fit[0] for fit in fits)
        names, whole = self.variables, np.zeros(len(signs))
        uncut = ConditionalGaussian(
            names, names, limits, signs, whole, log_marginal, centre, shift, log_width
        )
        unit = sobol(len(names), 2**16)
        draws = uncut.from_standard(unit[:, 0], ndtri(unit[:, 1:]))
        inside = np.logical_and.accumulate((draws >= limits[:, 0]) & (draws <= limits[:, 1]), axis=1)
        return replace(uncut, log_norms=np.log(inside.mean(axis=0)))

    def _slice(self, along: float, size: int) -> tuple[Array, Array]:
        """Rows and their log weights, whose mean is the marginal density of the slice's first variable.

        They are drawn in the coordinates of the box, where the likelihood is nearly Gaussian. Every slice
        takes the same scores, so that its sampling error is smooth along the degeneracy.
        """
        proposal = self._laplace(along)
        draws = proposal.from_standard(ndtri(sobol(6, size)))
        points = self._from_box(along, draws)
        log_proposal = proposal.log_pdf(draws) + log_slope(points, "omk" if self.model == "olcdm" else "H0")
        rows = np.stack([column(points, name) for name in self.variables], axis=1)
        return rows, self.log_posterior(points) - log_proposal

    def _laplace(self, along: float) -> Normal:
        """A widened Gaussian from a quadratic fit to ln L: first over the box, then about that peak."""
        ends = np.array(list(self.likelihood.experiment.box.values()))
        normal = Normal(ends.mean(axis=1), np.diag(np.ptp(ends, axis=1) / 7) ** 2)
        scores = ndtri(sobol(6, 128))
        for _ in range(2):
            log_like = self.likelihood(self._from_box(along, normal.from_standard(scores)))
            slopes = gradient(np.linalg.lstsq(monomials(scores.T, 2).T, log_like)[0], 6, 2)
            cov, factor = np.linalg.inv(-slopes[:, 1:7]), np.linalg.cholesky(normal.cov)
            normal = Normal(normal.from_standard(cov @ slopes[:, 0]), _INFLATION * factor @ cov @ factor.T)
        return normal

    def _from_box(self, along: float, rows: Array) -> list[Point]:
        return [on_degeneracy(self.likelihood.experiment, self.model, along, row) for row in rows]


def sobol(dim: int, size: int) -> Array:
    return np.asarray(qmc.Sobol(dim, rng=0).random(size) + 2.0**-31)


def log_slope(points: Sequence[Point], name: str) -> Array:
    """ln |∂θ / ∂name|."""
    step = 1e-6
    before, after = (
        np.array([cosmomc_theta(background_of(point | {name: point[name] + shift})) for point in points])
        for shift in (0.0, step)
    )
    return np.asarray(np.log(np.abs(after - before) / step))


def _conditionals(v: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The centre of one slice, and each variable's regression on the earlier ones with its log scatter."""
    dim = v.shape[1]
    centre = weights @ v
    offsets = (v - centre).T
    design = monomials(offsets, 2) * np.sqrt(weights)
    sizes = np.linalg.norm(design, axis=1)
    shift, log_width = np.zeros((dim, count(dim, 2))), np.zeros(dim)
    for i in range(dim):
        earlier = [row for term, row in terms(dim, 2).items() if all(j < i for j in term)]
        fit, scatter, *_ = np.linalg.lstsq(design[earlier].T / sizes[earlier], design[1 + i])
        shift[i, earlier], log_width[i] = fit / sizes[earlier], math.log(scatter[0]) / 2
    return centre, shift, log_width
