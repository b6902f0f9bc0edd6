"""A monotone spline layer, which makes one direction Gaussian: for skew, heavy tails and sharp edges."""

from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.flow.training_set import TrainingSet
from cosmogain.stats.linalg import solve, unit
from cosmogain.stats.quantiles import quantiles

_MOST_TERMS = 9
_KNOT_SPACING = 0.1
_TURNS = 6


@dataclass(frozen=True, eq=False)
class MonotoneSpline:
    """A rising, piecewise linear map from t to a standard normal z.

    Its log-slope is a natural spline in the normal score, so that one term gives a log-normal.
    """

    t: Array
    z: Array
    slopes: Array
    basis: Array
    """The spline's terms (terms, segments)."""
    gain: float
    """In mean log-likelihood, over a Gaussian."""

    def __call__(self, t: Array) -> tuple[Array, Array]:
        """z, and the segment that each point lies in."""
        segment = self.t[1:-1].searchsorted(t)
        return self.z[segment] + self.slopes[segment] * (t - self.t[segment]), segment

    def inverse(self, z: Array) -> Array:
        """The t that maps to each z."""
        segment = self.z[1:-1].searchsorted(z)
        return np.asarray(self.t[segment] + (z - self.z[segment]) / self.slopes[segment])

    def gradient(self, t: Array) -> Array:
        """−d ln(density) / dt."""
        z, segment = self(t)
        bending = np.gradient(np.log(self.slopes), (self.t[1:] + self.t[:-1]) / 2)
        return np.asarray(z * self.slopes[segment] - bending[segment])


@dataclass(frozen=True, eq=False)
class SplineLayer:
    """Moves points along `shift` until t = projection · (x − centre) is standard normal."""

    centre: Array
    projection: Array
    shift: Array
    spline: MonotoneSpline
    others: Array
    """Projections on the directions that `projection` was free to turn to."""

    @property
    def size(self) -> int:
        return len(self.spline.basis) + len(self.others)

    def forward(self, x: Array) -> tuple[Array, Array]:
        t = self._project(x)
        z, segment = self.spline(t)
        return x + self.shift[:, None] * (z - t), np.log(self.spline.slopes)[segment]

    def inverse(self, x: Array) -> Array:
        z = self._project(x)
        return np.asarray(x + self.shift[:, None] * (self.spline.inverse(z) - z))

    def scores(self, x: Array) -> Array:
        t, spline = self._project(x), self.spline
        z, segment = spline(t)
        rises = spline.basis * np.diff(spline.z)
        basis = spline.basis[:, segment]
        moves = (np.cumsum(rises, axis=1) - rises)[:, segment] + basis * (z - spline.z[segment])
        return np.vstack([basis - moves * z, self.others @ (x - self.centre[:, None]) * spline.gradient(t)])

    def _project(self, x: Array) -> Array:
        """t = projection · (x − centre)."""
        return np.asarray(self.projection @ x - self.projection @ self.centre)


def marginal_spline(data: TrainingSet, axis: int) -> SplineLayer | None:
    """The layer for one parameter that leaves the others alone, if that parameter is not Gaussian."""
    spread = np.linalg.norm(data.factor[axis])
    spline = _fit_spline((data.x[axis] - data.mean[axis]) / spread, data)
    if spline is None or spline.gain < data.penalty(len(spline.basis)):
        return None
    along = np.eye(data.dim)[axis]
    return SplineLayer(data.mean, along / spread, along * spread, spline, np.empty((0, data.dim)))


def best_spline(data: TrainingSet, directions: Array) -> SplineLayer | None:
    """The layer along the least Gaussian direction, searched for from whitened unit vectors."""
    y, weights = data.white, data.weights
    t = (directions @ y).astype(np.float32)
    bell, light = np.exp(-t * t / 2), weights.astype(np.float32)
    # Hyvärinen's (1998) approximation of negentropy.
    contrast = 7.41 * ((t * bell) @ light) ** 2 + 33.7 * (bell @ light - 0.5**0.5) ** 2
    direction = directions[contrast.argmax()]
    spline = _fit_spline(direction @ y, data)
    if spline is None:
        return None
    for _ in range(_TURNS if data.dim > 1 and spline.gain > data.penalty(0) else 0):
        gradient = spline.gradient(direction @ y)
        score = y @ (weights * gradient)
        along = score @ direction
        # Newton's step of independent component analysis.
        turned = unit(direction - (score - along * direction) / max(weights @ gradient**2 - along, 1e-3))
        better = _fit_spline(turned @ y, data)
        if better is None or better.gain < spline.gain:
            break
        progress, direction, spline = better.gain - spline.gain, turned, better
        if progress < 1 / data.effective:
            break
    others = np.linalg.svd(direction[None])[2][1:] @ data.whitener
    return SplineLayer(data.mean, direction @ data.whitener, data.factor @ direction, spline, others)


def _fit_spline(t: Array, data: TrainingSet) -> MonotoneSpline | None:
    """The most likely spline for values of unit variance, with as many terms as they support."""
    from scipy.special import ndtr, ndtri

    reach = int(-ndtri(1 / len(t)) / _KNOT_SPACING)
    scores = np.arange(-reach, reach + 1) * _KNOT_SPACING
    levels = np.r_[0, ndtr(scores[1:-1]), 1]
    # Repeated values would give segments of no width.
    knots, first = np.unique(quantiles(t, data.weights, levels).round(10), return_index=True)
    if len(knots) <= 2 * _MOST_TERMS:
        return None
    widths, mass = np.diff(knots), np.diff(np.r_[levels[first[:-1]], 1])
    middles = (scores[first][1:] + scores[first][:-1]) / 2
    log_slopes = np.zeros(len(widths))
    baseline = _loss(log_slopes, widths, mass)[0]
    best, best_penalised = None, -np.inf
    for size in (1, 2, 3, 4, 6, _MOST_TERMS):
        basis = _natural_spline(middles, size)
        log_slopes = _most_likely(basis, log_slopes, widths, mass, 0.05 / data.effective)
        loss, z, spread = _loss(log_slopes, widths, mass)
        penalised = baseline - loss - 2 * size / data.effective
        if penalised > best_penalised:
            best, best_penalised = (
                MonotoneSpline(knots, z, np.exp(log_slopes) / spread, basis, baseline - loss),
                penalised,
            )
        elif best is not None and size >= len(best.basis) + 2:
            break
    return best


def _loss(log_slopes: Array, widths: Array, mass: Array) -> tuple[float, Array, float]:
    """Minus the mean log-likelihood, z at the knots, and the spread that z was divided by."""
    rises = widths * np.exp(log_slopes)
    z = np.concatenate([[0], np.cumsum(rises)])
    z -= mass @ (z[1:] - rises / 2)
    spread = np.sqrt(mass @ (z[1:] - rises / 2) ** 2)
    return np.log(spread) - mass @ log_slopes, z / spread, spread


def _most_likely(basis: Array, start: Array, widths: Array, mass: Array, tolerance: float) -> Array:
    """The log-slopes in the span of `basis`, by Fisher scoring."""
    basis = np.vstack([np.ones(len(mass)), basis])
    information = (basis * mass) @ basis.T
    log_slopes = solve(information, basis @ (mass * start)) @ basis
    loss, z, _ = _loss(log_slopes, widths, mass)
    for _ in range(20):
        rises = basis * (z[1:] - z[:-1])
        moves = np.cumsum(rises, axis=1) - rises / 2
        moves -= (moves @ mass)[:, None]
        slope = basis @ mass - moves @ (mass * (z[1:] + z[:-1]) / 2)
        newton = solve(information + (moves * mass) @ moves.T, slope)
        if newton @ slope < tolerance:
            break
        step = newton @ basis
        step /= max(1, np.abs(step).max() / 2)
        while (trial := _loss(log_slopes + step, widths, mass))[0] > loss + tolerance:
            step /= 2
        log_slopes, (loss, z, _) = log_slopes + step, trial
    return np.asarray(log_slopes)


def _natural_spline(z: Array, size: int) -> Array:
    """The basis (size, n) of cubic splines that are linear beyond their evenly spaced knots."""
    cubics = np.maximum(z - np.linspace(-2.75, 2.75, size + 1)[:, None], 0) ** 3
    return np.vstack([z, np.diff(cubics, 2, axis=0)])
