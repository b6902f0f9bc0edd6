"""Laplace importance sampling: new draws around the peak of a posterior too narrow for the prior's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.density.fitted import fit_density
from cosmogain.stats.predictive.emulator import Emulator, fit_emulator
from cosmogain.stats.predictive.mock_posteriors import Divergences, evidence_gap
from cosmogain.stats.predictive.prior_predictive import LogDensity, Predictive
from cosmogain.stats.samples.weighted import Samples, require_spread

_TRAINING_ROWS = 3000
_MISS_LENGTH = 0.5  # of the prior's σ: the distance over which the emulator's misses change
_POINTS = 8192  # at a time
_NEIGHBOURS, _NEIGHBOUR_DIMENSIONS = 200, 5
_NEWTON_STEPS = 8
_STEP_LENGTHS = np.array([1, 0.5, 0.2, 0.05, 0.01, 0])[:, None]
_SMALL_STEP = 3.0  # of the posterior's σ
_TAIL_FREEDOM = 10  # of Student's t


@dataclass(frozen=True, eq=False)
class LaplaceSampler:
    """Draws around each mock's peak, on an emulator of the model. All points are standardised."""

    points: Array
    weights: Array
    factor: Array
    """The upper Cholesky factor of their covariance."""
    tree: Any
    """Of the predictions at `points`."""
    model: Emulator
    log_prior: LogDensity
    truths: Array | None
    """None for real data."""
    data: Array
    bias: float
    """An allowance for the emulator's misses, in bits."""
    notes: tuple[str, ...]

    def divergences(self, rows: Array, count: int, rng: np.random.Generator) -> Divergences:
        """The D of each of these mocks, from `count` new draws."""
        blocks = np.array_split(rows, -(-len(rows) * count // _POINTS))
        with np.errstate(all="ignore"):
            found = [self._divergences(block, count, rng) for block in blocks if len(block)]
        return Divergences(*map(np.concatenate, zip(*found, strict=True)))

    def observed(self, data: Array, rng: np.random.Generator) -> Divergences:
        """The D of one real data set, which can afford many draws."""
        return replace(self, truths=None, data=data[None]).divergences(np.arange(1), _POINTS, rng)

    def _divergences(self, rows: Array, count: int, rng: np.random.Generator) -> Divergences:
        """`divergences` for as many mocks as fit in memory."""
        points, log_proposal = self._draw(rows, count, rng)
        log_like = np.fmax(-0.5 * np.sum((self.model(points) - self.data[rows, None]) ** 2, axis=2), -1e30)
        log_prior = self.log_prior(points.reshape(-1, points.shape[2])).reshape(log_like.shape)
        logs = np.fmin(np.fmax(log_like + log_prior - log_proposal, -1e30), 1e30)
        peak = logs.max(axis=1)
        weights = np.exp(logs - peak[:, None])
        total = weights.sum(axis=1)
        gap = evidence_gap(weights[:, 0] / total, 1 / count) * (self.truths is not None)
        weights /= total[:, None]
        mean_log_like = np.vecdot(weights, log_like)
        influence = weights * (log_like - mean_log_like[:, None] - 1) + 1 / count
        nats = mean_log_like - peak - np.log(total / count)
        return Divergences(
            nats + gap / 2, gap, 1 / np.vecdot(weights, weights), np.vecdot(influence, influence)
        )

    def _draw(self, rows: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points (mocks, count, d) and their log-density. The first of each mock is its truth.

        Precise data confine a posterior to a thin, curved sheet. So its axes are drawn one at a time, the
        widest first, and Newton steps move the narrower ones back to the sheet. Those shears keep volumes.
        """
        from scipy.special import betaln

        centres, factors = self._prior_nearby(rows)
        data = self.data[rows, None]
        peak, slopes = self._peak(centres, factors, data)
        local_axes = self._axes(factors, slopes)
        axes, slopes = local_axes @ factors, (local_axes @ slopes).mT
        start, prior_precision = centres + peak @ factors, local_axes @ local_axes.mT

        def gradient(at: Array) -> Array:
            """Minus the gradient of ln P, with the slopes of the peak."""
            of_prior = peak @ local_axes.mT + at @ prior_precision
            return np.asarray((self.model(start + at @ axes) - data) @ slopes + of_prior)

        truth = None
        if self.truths is not None:
            truth = np.linalg.solve(axes.mT, (self.truths[rows, None] - start).mT)[..., 0]
        position = np.zeros((len(rows), count, axes.shape[1]))
        noise = rng.standard_t(_TAIL_FREEDOM, position.shape)
        for axis in range(position.shape[2]):
            if axis and np.sum(slopes[..., axis] ** 2, axis=1).max() > 0.1:
                _settle(position, axis, gradient)
            if truth is not None:
                noise[:, 0, axis] = truth[:, axis] - position[:, 0, axis]
            position[..., axis] += noise[..., axis]
        log_noise = -(_TAIL_FREEDOM + 1) / 2 * np.log1p(noise**2 / _TAIL_FREEDOM)
        log_norm = betaln(0.5, _TAIL_FREEDOM / 2) + np.log(_TAIL_FREEDOM) / 2
        log_density = np.sum(log_noise - log_norm, axis=2) - np.linalg.slogdet(axes)[1][:, None]
        return start + position @ axes, log_density

    def _prior_nearby(self, rows: Array) -> tuple[Array, Array]:
        """The mean (mocks, 1, d) and upper Cholesky factor of the draws that predict the nearest data."""
        dim = self.points.shape[1]
        count = min(max(_NEIGHBOURS, 3 * dim**2), len(self.points) // 2)
        nearest = self.tree.query(self.data[rows, -self.tree.m :], count)[1]
        weights = np.maximum(self.weights[nearest], 1e-300)[:, None]
        weights /= weights.sum(axis=2, keepdims=True)
        centres = weights @ self.points[nearest]
        offsets = self.points[nearest] - centres
        return centres, np.linalg.cholesky((offsets.mT * weights) @ offsets + 1e-10 * np.eye(dim)).mT

    def _peak(self, centres: Array, factors: Array, data: Array) -> tuple[Array, Array]:
        """Each posterior's peak, and the model's slopes there, in units that whiten the nearby prior.

        Each Gauss-Newton step is shortened until it climbs. A whole one can leave the prior's draws, and
        beyond them the polynomial means nothing.
        """
        peak = np.zeros_like(centres)
        values, slopes = self.model.slopes(centres, factors)
        for _ in range(_NEWTON_STEPS):
            step = _ridge_solve(slopes, values - data, peak)
            trials = peak - _STEP_LENGTHS * step
            misses = self.model(centres + trials @ factors) - data
            losses = np.nan_to_num(np.vecdot(misses, misses) + np.vecdot(trials, trials), nan=np.inf)
            peak = np.take_along_axis(trials, losses.argmin(axis=1)[:, None, None], axis=1)
            values, slopes = self.model.slopes(centres + peak @ factors, factors)
        return peak, slopes

    def _axes(self, factors: Array, slopes: Array) -> Array:
        """Rows, in those units, along which the posterior is white. The last are the most constrained.

        They are judged against the whole prior: the nearby draws are thin in just those directions.
        """
        whole = self.factor @ np.linalg.inv(factors)
        directions = np.linalg.svd(whole @ slopes)[0].mT @ whole
        stacked = np.concatenate([directions @ slopes, directions], axis=2)
        triangle = np.asarray(np.linalg.qr(stacked.mT, mode="r"))
        return np.asarray(np.linalg.solve(triangle.mT, directions)[:, ::-1].copy())


def _ridge_solve(slopes: Array, misses: Array, offsets: Array | float = 0.0) -> Array:
    """The steps s (n, 1, d) that minimise |misses − s slopes|² + |offsets − s|².

    By the slopes' singular values: the normal equations lose their unit matrix to rounding beside steep ones.
    """
    axes, strengths, _ = np.linalg.svd(slopes, full_matrices=slopes.shape[2] < slopes.shape[1])
    strengths = np.pad(strengths, ((0, 0), (0, slopes.shape[1] - strengths.shape[1])))
    return np.asarray((misses @ slopes.mT + offsets) @ axes / (1 + strengths[:, None] ** 2) @ axes.mT)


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


def laplace_sampler(
    prior: Predictive, truths: Array, noise: Array, rng: np.random.Generator
) -> LaplaceSampler:
    """The sampler for mocks made from the draws `truths` and this noise.

    The data are made from the emulator too, so that only the errors of its slopes matter.
    """
    from scipy.spatial import KDTree

    assert prior.points is not None
    draws = Samples(prior.points, np.exp(prior.log_weights))
    if draws.dim > (most := thresholds.MOST_REDRAWN_PARAMETERS):
        raise Withheld(f"New draws are made in up to {most} parameters, not {draws.dim}.")
    require_spread(draws, "prior")
    scale = np.sqrt(np.diag(draws.cov))
    x = (draws.values - draws.mean) / scale
    # Gumbel's trick: a weighted sample without replacement.
    shuffled = np.argsort(-prior.log_weights - rng.gumbel(size=len(x)))
    train, test = np.array_split(shuffled[: _TRAINING_ROWS * 5 // 4], [min(_TRAINING_ROWS, len(x) * 4 // 5)])
    model = fit_emulator(x[train], prior.y[train])
    bias = _spurious_bits(model, x[test], prior.y[test])
    if bias > thresholds.MOST_EMULATOR_BITS:
        raise Withheld(f"No polynomial follows the predictions: the best may be {bias:.1g} bits off.")
    notes = [f"{len(truths):,} mocks used a polynomial in place of the predictions. Errors allow for that."]
    density = prior.log_prior or fit_density(draws).log_pdf
    if prior.log_prior is None:
        notes.append("The prior is approximated by a density fitted to its draws.")
    return LaplaceSampler(
        points=x,
        weights=draws.weights,
        factor=np.linalg.cholesky(draws.cov / np.outer(scale, scale)).T,
        tree=KDTree(prior.y[:, -_NEIGHBOUR_DIMENSIONS:]),
        model=model,
        log_prior=lambda points: density(draws.mean + scale * points) + np.log(scale).sum(),
        truths=x[truths],
        data=model(x[truths]) + noise,
        bias=bias,
        notes=tuple(notes),
    )


def _spurious_bits(model: Emulator, points: Array, outputs: Array) -> float:
    """Roughly what the misses at held-out points add to a gain.

    A miss counts in so far as no small step of the parameters makes up for it.
    """
    values, slopes = model.slopes(points[:, None], np.eye(points.shape[1]))
    misses = values - outputs[:, None]
    steps = _ridge_solve(slopes, misses)
    squares = np.sum((misses - steps @ slopes) ** 2, axis=(1, 2)) + np.sum(steps**2, axis=(1, 2))
    return float(np.mean(np.log2(1 + squares / _MISS_LENGTH**2)) / 2)
