"""What a prior predicts for data with Gaussian errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.predictive.span import MOST_COLUMNS, Span, widened
from cosmogain.stats.samples.weighted import Samples, as_floats

_BLOCK = 64

LogDensity = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Predictive:
    """Weighted draws of the prior, with their whitened predictions in the few directions that vary."""

    y: Array
    log_weights: Array
    """Normalised."""
    centre: Array
    axes: Array
    points: Array | None
    log_prior: LogDensity | None
    """Of the points without their nuisance parameters."""
    nuisance: tuple[Any, ...]
    """A scipy distribution for each of the last columns of `points`, which are marginalised."""
    quantities: Array
    """Functions (n, q) of the other columns, with unit variance, whose posterior variances are wanted."""
    kept: Array
    """Which of the given draws have weight."""


def predictive(
    predictions: ArrayLike,
    log_weights: ArrayLike | None,
    points: ArrayLike | None,
    log_prior: LogDensity | None,
    nuisance: Sequence[Any] = (),
) -> Predictive:
    """Check the arguments of `forecast`, and project the predictions on their principal components."""
    y = as_floats(predictions, "predictions")
    if y.ndim != 2 or y.size == 0:
        raise InputError(f"Expected predictions of shape (draws, data), got {y.shape}.")
    logs = np.zeros(len(y)) if log_weights is None else as_floats(log_weights, "log weights")
    if logs.shape != (len(y),):
        raise InputError(f"Expected log weights of shape ({len(y)},), got {logs.shape}.")
    kept = logs > -np.inf
    if not (logs < np.inf).all() or kept.sum() < 2 or not np.isfinite(y.sum(axis=1)[kept]).all():
        raise InputError("Log weights must be finite or -inf, and predictions finite where they have weight.")
    if points is not None:
        points = as_floats(points, "points")
        if points.shape[:1] != (len(y),):
            raise InputError(f"Expected points of shape ({len(y)}, parameters), got {points.shape}.")
        points = Samples(points[kept]).values
    elif log_prior is not None:
        raise InputError("`log_prior` is a function of the `points`, and none are given.")
    if nuisance and (points is None or points.shape[1] <= len(nuisance)):
        raise InputError("`nuisance` has the priors of the last columns of `points`, which needs others too.")
    logs = logs[kept] - np.logaddexp.reduce(logs[kept])
    span = Span()
    if y.shape[1] > MOST_COLUMNS:
        blocks = np.array_split(np.flatnonzero(kept), -(-kept.sum() // _BLOCK))
        parts = [span.coordinates(y[rows]) for rows in blocks]
        y = np.vstack([widened(part, len(span.axes)) for part in parts])
    else:
        y = y[kept]
    spread = Samples(y, np.exp(logs))
    variances, axes = np.linalg.eigh(spread.cov)
    axes = axes[:, variances >= min(max(1e-5, 1e-15 * variances[-1]), variances[-1])]
    y, centre = (spread.values - spread.mean) @ axes, spread.mean
    if span.axes.size:
        centre, axes = centre @ span.axes, span.axes.T @ axes
    return Predictive(y, logs, centre, axes, points, log_prior, tuple(nuisance), y[:, :0], kept)
