"""Laplace importance sampling: new draws around the peak of a posterior too narrow for the prior's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.predictive.emulated import EmulatedPrior
from cosmogain.stats.predictive.emulator import Emulator, ridge_solve, slopes_of
from cosmogain.stats.predictive.mock_posteriors import Divergences, from_own_draws, posterior_weights

POINTS = 8192
"""The most that are evaluated at a time."""
NEIGHBOUR_DIMENSIONS = 5
_NEIGHBOURS = 200
_NEWTON_STEPS = 8
_STEP_LENGTHS = np.array([1, 0.5, 0.2, 0.05, 0.01, 0])[:, None]
_SMALL_STEP = 3.0  # of the posterior's σ
# Of Student's t. Many draws can afford the tails that reach a posterior which is cut, skewed or split.
_TAIL_FREEDOM, _WIDE_TAIL_FREEDOM, _MANY_DRAWS = 10, 3, 1024


class Likelihoods(Protocol):
    """The likelihoods of some data sets, each at its own standardised points (sets, n, d)."""

    def residuals(self, points: Array) -> Array:
        """Whitened residuals (sets, n, k), whose χ² is about −2 ln L."""

    def log_like(self, points: Array) -> Array:
        """ln L (sets, n), but for a constant in each set."""


@dataclass(frozen=True, eq=False)
class GaussianLikelihoods:
    """Data sets (sets, 1, k) with unit errors."""

    model: Emulator
    data: Array

    def residuals(self, points: Array) -> Array:
        return self.model(points) - self.data

    def log_like(self, points: Array) -> Array:
        residuals = self.residuals(points)
        return np.asarray(-0.5 * np.vecdot(residuals, residuals))


@dataclass(frozen=True, eq=False)
class LaplaceSampler:
    """Draws around each data set's peak, on an emulator of the model. All points are standardised."""

    prior: EmulatedPrior
    points: Array
    weights: Array
    tree: Any
    """Of the main components of the predictions at `points`."""
    keys: Array
    """The same components of each data set."""
    likelihoods: Callable[[Array, int, np.random.Generator], Likelihoods]
    """Those of some of the data sets, about as precise as so many draws."""
    truths: Array | None
    """None for real data."""

    def divergences(self, rows: Array, count: int, rng: np.random.Generator) -> Divergences:
        """The D of each of these data sets, from `count` new draws."""
        found = []
        for block in np.array_split(rows, min(-(-len(rows) * count // POINTS), len(rows))):
            with np.errstate(all="ignore"):
                points, log_like, log_ratio = self._evaluated(block, count, rng)
                quantities = self.prior.quantities(points)
                found.append(from_own_draws(log_like, log_ratio, quantities, self.truths is not None))
        return Divergences.join(found)

    def posterior(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The prior's `quantities` at many draws for the first data set, and their weights."""
        with np.errstate(all="ignore"):
            points, log_like, log_ratio = self._evaluated(np.arange(1), 2 * POINTS, rng)
            weights = posterior_weights(log_like, log_ratio)[0][0]
        kept = weights > 1e-12
        return self.prior.quantities(points[0, kept]), weights[kept]

    def _evaluated(self, rows: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """New points (sets, count, d), with ln L and ln (prior / proposal)."""
        likelihoods = self.likelihoods(rows, count, rng)
        points, log_proposal = self._draw(rows, likelihoods.residuals, count, rng)
        log_prior = self.prior.log_prior(points.reshape(-1, points.shape[2])).reshape(log_proposal.shape)
        return points, likelihoods.log_like(points), log_prior - log_proposal

    def _draw(
        self, rows: Array, residuals: Callable[[Array], Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Points (mocks, count, d) and their log-density. The first of each mock is its truth.

        Precise data confine a posterior to a thin, curved sheet. So its axes are drawn one at a time, the
        widest first, and Newton steps move the narrower ones back to the sheet. Those shears keep volumes.
        """
        from scipy.special import betaln

        centres, factors = self._prior_nearby(rows)
        peak, slopes = _peak(residuals, centres, factors)
        local_axes = self._axes(factors, slopes)
        axes, slopes = local_axes @ factors, (local_axes @ slopes).mT
        start, prior_precision = centres + peak @ factors, local_axes @ local_axes.mT

        def gradient(at: Array) -> Array:
            """Minus the gradient of ln P, with the slopes of the peak."""
            of_prior = peak @ local_axes.mT + at @ prior_precision
            return np.asarray(residuals(start + at @ axes) @ slopes + of_prior)

        truth = None
        if self.truths is not None:
            truth = np.linalg.solve(axes.mT, (self.truths[rows, None] - start).mT)[..., 0]
        position = np.zeros((len(rows), count, axes.shape[1]))
        freedom = _TAIL_FREEDOM if count < _MANY_DRAWS else _WIDE_TAIL_FREEDOM
        noise = rng.standard_t(freedom, position.shape)
        for axis in range(position.shape[2]):
            if axis and np.sum(slopes[..., axis] ** 2, axis=1).max() > 0.1:
                _settle(position, axis, gradient)
            if truth is not None:
                noise[:, 0, axis] = truth[:, axis] - position[:, 0, axis]
            position[..., axis] += noise[..., axis]
        log_noise = -(freedom + 1) / 2 * np.log1p(noise**2 / freedom)
        log_norm = betaln(0.5, freedom / 2) + np.log(freedom) / 2
        log_density = np.sum(log_noise - log_norm, axis=2) - np.linalg.slogdet(axes)[1][:, None]
        return start + position @ axes, log_density

    def _prior_nearby(self, rows: Array) -> tuple[Array, Array]:
        """The mean (mocks, 1, d) and upper Cholesky factor of the draws that predict the nearest data."""
        dim = self.points.shape[1]
        count = min(max(_NEIGHBOURS, 3 * dim**2), len(self.points) // 2)
        nearest = self.tree.query(self.keys[rows], count)[1]
        weights = np.maximum(self.weights[nearest], 1e-300)[:, None]
        weights /= weights.sum(axis=2, keepdims=True)
        centres = weights @ self.points[nearest]
        offsets = self.points[nearest] - centres
        return centres, np.linalg.cholesky((offsets.mT * weights) @ offsets + 1e-10 * np.eye(dim)).mT

    def _axes(self, factors: Array, slopes: Array) -> Array:
        """Rows, in those units, along which the posterior is white. The last are the most constrained.

        They are judged against the whole prior: the nearby draws are thin in just those directions.
        """
        whole = self.prior.factor @ np.linalg.inv(factors)
        directions = np.linalg.svd(whole @ slopes)[0].mT @ whole
        stacked = np.concatenate([directions @ slopes, directions], axis=2)
        triangle = np.asarray(np.linalg.qr(stacked.mT, mode="r"))
        return np.asarray(np.linalg.solve(triangle.mT, directions)[:, ::-1].copy())


def _peak(residuals: Callable[[Array], Array], centres: Array, factors: Array) -> tuple[Array, Array]:
    """Each posterior's peak, and the model's slopes there, in units that whiten the nearby prior.

    Each Gauss-Newton step is shortened until it climbs. A whole one can leave the prior's draws, and
    beyond them the polynomial means nothing.
    """
    peak = np.zeros_like(centres)
    values, slopes = slopes_of(residuals, centres, factors)
    for _ in range(_NEWTON_STEPS):
        trials = peak - _STEP_LENGTHS * ridge_solve(slopes, values, peak)
        misses = residuals(centres + trials @ factors)
        losses = np.nan_to_num(np.vecdot(misses, misses) + np.vecdot(trials, trials), nan=np.inf)
        peak = np.take_along_axis(trials, losses.argmin(axis=1)[:, None, None], axis=1)
        values, slopes = slopes_of(residuals, centres + peak @ factors, factors)
    return peak, slopes


def _settle(position: Array, first: int, gradient: Callable[[Array], Array]) -> None:
    """Move the axes from `first` on to where the gradient vanishes, by Newton steps with secant lengths."""
    length, last = np.ones((*position.shape[:2], 1)), None
    for _ in range(_NEWTON_STEPS):
        step = np.nan_to_num(gradient(position)[..., first:])
        if last is not None:
            change = np.vecdot(last, last - step) / np.vecdot(last, last)
            length = np.clip(length / np.nan_to_num(change, nan=1.0)[..., None], 0.2, 5)
        position[..., first:] -= length * step
        last = step
        if np.mean(np.vecdot(step, step) > _SMALL_STEP**2) < 0.03:
            break


def laplace_sampler(prior: EmulatedPrior, data: Array, truths: Array | None) -> LaplaceSampler:
    """The sampler for data sets (sets, k) without nuisance parameters. `truths` made them, if mocks."""
    from scipy.spatial import KDTree

    return LaplaceSampler(
        prior,
        prior.points,
        prior.weights,
        KDTree(prior.y[:, -NEIGHBOUR_DIMENSIONS:]),
        data[:, -NEIGHBOUR_DIMENSIONS:],
        lambda rows, _count, _rng: GaussianLikelihoods(prior.model, data[rows, None]),
        None if truths is None else prior.points[truths],
    )
