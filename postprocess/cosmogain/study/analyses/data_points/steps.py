"""The pulls of a probe's points, and its tension with each group of them left out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.points import DataPoints, PointLabels
from cosmogain.common.results import Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.points.linearisation import Quadratic
from cosmogain.stats.points.pulls import Fit, LinearData
from cosmogain.stats.points.tension import group_log_p, of_several, surprise_log_p, suspiciousness_log_p
from cosmogain.stats.tension.significance import log_chi2_tail, sigma_from_log_p
from cosmogain.study.analyses.data_points.linear import LinearModel, linear_model
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.schema import Study

MOST_LISTED = 3000
_MOST_UNBINNED, _BINS, _REDSHIFT_BINS = 80, 36, 20
_WEAK = 10.0  # times the errors, for a prediction's uncertainty


@dataclass(frozen=True)
class Group:
    """A group of `size` points: the tension without it, and its own χ² given all other data and points."""

    name: str
    size: int
    n_sigma: float | None
    p_value: float | None
    chi2: float
    dof: int
    chi2_p_value: float
    """Corrected for the number of groups."""


@dataclass(frozen=True)
class Points:
    """A column for each property of the points, in their labels' units. A pull may be NaN."""

    number: list[int]
    label: list[str]
    value: list[float]
    error: list[float]
    predicted: list[float]
    predicted_err: list[float]
    pull: list[float]
    conditional_pull: list[float]


@dataclass(frozen=True)
class Panel:
    """One quantity as it is drawn. Long ones are in bins, and `rows` are those of `Points` at `places`."""

    quantity: str
    unit: str
    axis: str
    x: list[float]
    pair: list[str]
    predicted: list[float]
    residual: list[float]
    error: list[float]
    residual_err: list[float]
    predicted_err: list[float]
    rows: list[int]
    places: list[float]
    is_binned: bool


@dataclass(frozen=True)
class Located:
    """The tension of all `size` points in the linear model, and where it lies."""

    size: int
    n_sigma: float | None
    p_value: float | None
    groups: list[Group]
    points: Points
    pull_p_value: float | None
    """The chance of a pull as large as the largest, among so many."""
    panels: list[Panel]
    notes: list[str]


def by_surprise(
    base: TargetPosterior, other: TargetPosterior, joint: TargetPosterior, study: Study
) -> Located | Withheld | None:
    """For an update, with the tension from the surprise in the parameters of its gain."""

    def located(model: LinearModel) -> Located:
        compared = [name in base.evaluator.names and name not in study.marginalise for name in model.names]
        rows = model.to_params[compared]
        axes = np.linalg.qr((rows / np.linalg.norm(rows, axis=1, keepdims=True)).T)[0].T
        return _located(model, lambda likelihood: surprise_log_p(likelihood, axes))

    return _unless_withheld(located, None, base, other, joint)


def by_suspiciousness(
    box: TargetPosterior, base: TargetPosterior, other: TargetPosterior, joint: TargetPosterior, study: Study
) -> Located | Withheld | None:
    """For data sets in one box, with the tension from the suspiciousness."""

    def located(model: LinearModel) -> Located:
        prior = model.box
        assert prior is not None
        return _located(model, lambda likelihood: suspiciousness_log_p(likelihood, prior))

    return _unless_withheld(located, box, base, other, joint)


def _unless_withheld(
    located: Callable[[LinearModel], Located], box: TargetPosterior | None, *runs: TargetPosterior
) -> Located | Withheld | None:
    """What the linear model of these runs gives, or why there is none. None if the probe has no points."""
    try:
        model = linear_model(box, *runs)
        return located(model) if model else None
    except Withheld as refusal:
        return refusal
    except np.linalg.LinAlgError:
        return Withheld("A posterior is too thin in some direction for a Gaussian approximation.")


def _located(model: LinearModel, tension: Callable[[Quadratic], float | None]) -> Located:
    """Everything that is said of one comparison."""
    data, blocks, notes = model.data, [*model.points.values()], [*model.notes]
    whole, masks, groups = data.subset(), _groups(model.points), []
    for name, mask in masks.items():
        rest = data.subset(mask)
        own = math.exp(of_several(group_log_p(whole, rest), len(masks)))
        n_sigma, p_value = _significance(tension(rest.likelihood))
        chi2 = max(whole.chi2 - rest.chi2, 0.0)
        groups.append(Group(name, int(mask.sum()), n_sigma, p_value, chi2, whole.dof - rest.dof, own))

    fit = _fit(model)
    scale = np.concatenate([np.asarray(block.labels.scale) for block in blocks])
    values, band = np.concatenate([block.values for block in blocks]), np.linalg.norm(fit.spread, axis=1)
    if np.median(band / data.errors) > _WEAK:
        notes.append("The prediction is far less precise than the points, so the conditional pulls say more.")
    sizes = np.nan_to_num(np.abs(fit.pulls))
    listed = np.sort(np.argsort(-sizes)[:MOST_LISTED])
    columns = (
        np.concatenate([block.numbers for block in blocks]),
        np.concatenate([block.names() for block in blocks]),
        *(scale * column for column in (values, data.errors, values - fit.residuals, band)),
        *(fit.pulls, data.conditional_pulls()),
    )
    points = Points(*(column[listed].tolist() for column in columns))
    tries = int(np.isfinite(fit.pulls).sum())
    largest = math.exp(of_several(log_chi2_tail([1.0], sizes.max() ** 2), tries)) if tries else None
    panels = _panels(blocks, data, fit, listed)
    return Located(
        values.size, *_significance(tension(whole.likelihood)), groups, points, largest, panels, notes
    )


def _significance(log_p: float | None) -> tuple[float | None, float | None]:
    """σ and p."""
    return (None, None) if log_p is None else (sigma_from_log_p(log_p), math.exp(log_p))


def _groups(blocks: dict[str, DataPoints]) -> dict[str, Array]:
    """The groups of each likelihood, as masks of all points. Of several likelihoods, each is a group too."""
    owner = np.concatenate([[name] * block.values.size for name, block in blocks.items()])
    own = {name: block.groups() for name, block in blocks.items()}
    found = {}
    for name, groups in own.items():
        for label, mask in (groups if any(map(np.all, groups.values())) else {**groups, name: True}).items():
            is_shared = sum(label in others for others in own.values()) > 1
            found[key := f"{name}: {label}" if is_shared else label] = owner == name
            found[key][owner == name] = mask
    return {name: mask for name, mask in found.items() if not mask.all()}


def _fit(model: LinearModel) -> Fit:
    """What the other data leave open in the box is fitted to the points, unless that would absorb them."""
    data = model.data
    if model.box is None:
        return data.fit()
    is_open = np.diag(model.box.precision) > thresholds.UNPREDICTED_VARIANCE
    nuisance = np.column_stack([data.nuisance, data.shared[:, is_open]])
    fit = replace(data, shared=data.shared[:, ~is_open], nuisance=nuisance).fit()
    return fit if fit.absorbed < data.offsets.size / 2 else data.fit()


def _panels(blocks: list[DataPoints], data: LinearData, fit: Fit, listed: Array) -> list[Panel]:
    """A panel for each quantity of each likelihood."""
    scale, x = (np.concatenate([getattr(block.labels, key) for block in blocks]) for key in ("scale", "x"))
    pair = np.concatenate([np.asarray(block.labels.pair) for block in blocks])
    predicted = scale * (np.concatenate([block.values for block in blocks]) - fit.residuals)
    bins, start, parts = np.zeros(x.size, dtype=int), 0, list[tuple[str, PointLabels, Array]]()
    for block in blocks:
        quantities = np.asarray(block.labels.quantity)
        for quantity in dict.fromkeys(quantities.tolist()):
            rows = start + np.flatnonzero(quantities == quantity)
            own = np.arange(rows.size) if pair[rows].any() else _bins(x[rows], block.labels.axis)
            bins[rows] = own + (bins.max() + 1 if parts else 0)
            parts.append((quantity, block.labels, rows))
        start += quantities.size

    columns = np.column_stack([fit.residuals, fit.spread, fit.taken])
    singles = scale[:, None] * columns, scale * data.errors
    binned = data.binned(columns, bins, 1 / scale) if bins.max() + 1 < x.size else singles
    weights = (scale * data.errors) ** -2
    centres, means = (
        np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (x, predicted)
    )
    panels = []
    for quantity, labels, rows in parts:
        own, first = np.unique(bins[rows], return_index=True)
        is_binned = own.size < rows.size
        shown, error = (each[own] for each in binned) if is_binned else (each[rows] for each in singles)
        band, taken = (
            np.linalg.norm(each, axis=1) for each in np.hsplit(shown[:, 1:], [fit.spread.shape[1]])
        )
        left = np.sqrt(np.maximum(error**2 - taken**2, 0))
        among = np.flatnonzero(np.isin(listed, rows))
        unit = labels.units.get(labels.axis)
        panels.append(
            Panel(
                quantity=quantity,
                unit=labels.units.get(quantity, ""),
                axis=labels.axis + f" [{unit}]" * bool(unit),
                x=centres[own].tolist(),
                pair=[f"{i}×{j}" * bool(i) for i, j in pair[rows[first]]],
                predicted=means[own].tolist(),
                residual=shown[:, 0].tolist(),
                error=error.tolist(),
                residual_err=left.tolist(),
                predicted_err=band.tolist(),
                rows=among.tolist(),
                places=x[listed[among]].tolist(),
                is_binned=is_binned,
            )
        )
    return panels


def _bins(x: Array, axis: str) -> Array:
    """Each point's bin, counted from 0: its own if they are few; else even in ln z, or of equal numbers."""
    if x.size <= _MOST_UNBINNED or np.isnan(x).any():
        return np.arange(x.size)
    if axis == "z" and x.min() > 0:
        edges = np.geomspace(x.min(), x.max(), _REDSHIFT_BINS + 1)[1:-1]
        return np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    return np.asarray(np.argsort(np.argsort(x)) * _BINS // x.size)
