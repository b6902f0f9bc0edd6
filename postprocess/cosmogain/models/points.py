"""The data points of a model's likelihoods and their predictions, through their optional attributes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from cosmogain.common.arrays import Array
from cosmogain.common.points import DataPoints, PointLabels
from cosmogain.common.results import Withheld
from cosmogain.models.evaluator import Evaluator


def has_points(like: Any) -> bool:
    """Whether a likelihood gives `data_points`, or at least `last_residual`."""
    return (
        hasattr(like, "data_points") or hasattr(type(like), "last_residual") or "last_residual" in vars(like)
    )


def data_points(evaluator: Evaluator, name: str, point: Iterable[float]) -> DataPoints | None:
    """A likelihood's points. One that has only a `last_residual` gets a numbered point for each element."""
    like = evaluator.probes[name]
    if hasattr(like, "data_points"):
        points: DataPoints = like.data_points()
        return points
    evaluator.log_like(point, cached=False)
    if (residual := getattr(like, "last_residual", None)) is None:
        return None
    count = np.size(residual)
    labels = PointLabels.numbered(count, "whitened data").of(np.ones(count, dtype=bool))
    unit = sparse.eye_array(count, format="csr")
    return DataPoints(
        labels, np.arange(1, count + 1), np.zeros(count), np.ones(count), unit, np.empty((count, 0))
    )


def predictions(evaluator: Evaluator, names: Sequence[str], points: Array) -> tuple[Array, dict[str, Array]]:
    """At each point, what these likelihoods predict, and the others' whitened residuals where given."""
    predicted, residuals = [], dict[str, list[Array]]()
    for point in points:
        if not np.isfinite(evaluator.log_like(point, cached=False)):
            raise Withheld(
                "The likelihood is zero beside the joint posterior's mean, so it has no tangent there."
            )
        own = (evaluator.probes[name] for name in names)
        predicted.append(
            np.hstack(
                [
                    like.predicted_points() if hasattr(like, "data_points") else like.last_residual
                    for like in own
                ]
            )
        )
        for name, like in evaluator.probes.items():
            if name not in names and (residual := getattr(like, "last_residual", None)) is not None:
                residuals.setdefault(name, []).append(np.array(residual, ndmin=1))
    return np.array(predicted), {name: np.array(rows) for name, rows in residuals.items()}
