"""The linear Gaussian model of a probe's points, from posteriors that are sampled already."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from cosmogain.common.arrays import Array
from cosmogain.common.points import DataPoints
from cosmogain.common.results import Withheld
from cosmogain.models.points import data_points, predictions
from cosmogain.stats import Samples, thresholds
from cosmogain.stats.points.linearisation import Quadratic, fitted_quadratic
from cosmogain.stats.points.pulls import LinearData
from cosmogain.study.importance.posterior import TargetPosterior

# Of the joint posterior's width, in central differences. A draw may be near a bound, and takes the second.
_STEP, _SHORT_STEP = 0.2, 0.02
_BESIDE = 0.2  # in ln P
_CHECKS, _FITTED_DRAWS = 16, 1500
_FAR_WIDER = 1e6
NOT_GAUSSIAN = (
    "The posteriors are not Gaussian, so the prediction and the pulls hold only near the joint fit."
)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The points of each of a probe's likelihoods, and all of them against the other data's prediction."""

    points: dict[str, DataPoints]
    data: LinearData
    names: list[str]
    """The other data's parameters."""
    to_params: Array
    """How they change with x."""
    box: Quadratic | None
    """The box as a Gaussian in x, with a diagonal precision."""
    notes: list[str]


class _Tangent(NamedTuple):
    """A vector's value at u = 0, its slopes in u, and by how much it leaves that plane at a few draws."""

    value: Array
    slopes: Array
    misses: Array


def linear_model(
    box: TargetPosterior | None, base: TargetPosterior, other: TargetPosterior, joint: TargetPosterior
) -> LinearModel | None:
    """Of the likelihoods that `joint` adds to `other`; None unless they all have points.

    `base` is the prior under both. The predictions are replaced by their tangent in the joint posterior.
    """
    evaluator = joint.evaluator
    own = [name for name in evaluator.likelihoods if name not in other.evaluator.likelihoods]
    shared = [name for name in evaluator.names if name in other.evaluator.names]
    shared.sort(key=lambda name: name not in base.evaluator.names)
    nuisance, split = [name for name in evaluator.names if name not in shared], len(shared)
    samples = joint.samples([*shared, *nuisance])
    found = {name: data_points(evaluator, name, samples.select(evaluator.names).mean) for name in own}
    # The likelihoods of one probe are numbered, so their classes name them better, if those differ.
    classes = {name: type(evaluator.probes[name]).__name__ for name in own}
    titles = classes if 1 < len(own) == len({*classes.values()}) else {name: name for name in own}
    points = {titles[name]: each for name, each in found.items() if each}
    if len(points) < len(own):
        return None

    # With the shared parameters first, the first coordinates u depend on them alone.
    factor = np.linalg.cholesky(samples.cov)
    white = np.linalg.solve(factor, (samples.values - samples.mean).T).T
    predicted, residuals = _tangents(joint, own, samples, white)
    unmix = np.linalg.solve(factor, block_diag(factor[:split, :split], np.eye(len(nuisance))))
    shared_slopes, own_slopes = np.hsplit(predicted.slopes @ unmix, [split])
    priors = [evaluator.priors[name] for name in nuisance]
    own_means, own_widths = np.array([(prior.mean(), prior.std()) for prior in priors]).reshape(-1, 2).T
    if not np.isfinite(own_widths).all():
        raise Withheld("A nuisance parameter has a prior with no finite variance.")
    centre = predicted.value + own_slopes @ (own_means - samples.mean[split:])
    data = _stacked([*points.values()], centre, shared_slopes, own_slopes * own_widths)
    likelihood = data.subset().likelihood
    own_bend = replace(data, shared=predicted.misses, nuisance=data.free[:, :0]).subset().likelihood.precision
    bends = np.diag(own_bend) + sum(np.sum(each.misses**2, axis=0) for each in residuals.values())
    is_curved = np.mean(bends) > thresholds.MOST_CURVATURE**2

    def gaussian(run: TargetPosterior) -> Quadratic:
        mean, cov = _moments(run, joint, samples.select(shared))
        inverse = np.linalg.inv(factor[:split, :split])
        return Quadratic.of_moments(inverse @ (mean - samples.mean[:split]), inverse @ cov @ inverse.T)

    rows = _resampled(samples.weights, _FITTED_DRAWS)

    def near_joint(without: Sequence[str]) -> Quadratic:
        rest = joint.at_samples(_log_rest(joint, without, nuisance))
        return fitted_quadratic(white[rows, :split], rest[rows], gaussian(base))

    def misfit(candidate: Quadratic) -> float:
        return candidate.times(likelihood).misfit()

    # Moments allow for bounds, and the local shape for a curved degeneracy. The sampled joint posterior
    # decides, unless it is so curved that its own moments have lost its constraints.
    best = of_moments = gaussian(other)
    if (box or is_curved or misfit(best) > thresholds.GAUSSIAN_MISFIT) and rows.size > split * (split + 3):
        local = near_joint([*own, *residuals])
        for each in residuals.values():
            local = local.times(Quadratic.of_residuals(each.value, (each.slopes @ unmix)[:, :split]))
        best = local if is_curved and residuals else min(of_moments, local, key=misfit)

    axes, wide = np.linalg.inv(np.linalg.cholesky(best.precision)).T, None
    if box:
        # The box is approximated as the other data's posterior was, so that their ratio is the likelihood.
        prior = (
            near_joint(evaluator.likelihoods)
            if not base.target.stored and best is not of_moments
            else gaussian(box)
        )
        # The priors of the other data's nuisance parameters count as part of their likelihood.
        count = sum(name in base.evaluator.names for name in shared)
        precision = np.linalg.inv(np.linalg.inv(prior.precision)[:count, :count])
        left, turn = np.linalg.eigh(axes[:count].T @ precision @ axes[:count])
        axes, left = axes @ turn, np.clip(left, 1 / _FAR_WIDER**2, 1)
        wide = Quadratic(np.diag(left), left * np.linalg.solve(axes, prior.peak - best.peak))
    data = replace(data, offsets=data.offsets - shared_slopes @ best.peak, shared=shared_slopes @ axes)
    inexact = [name for name in own if getattr(evaluator.probes[name], "residual_approximation", None)]
    notes = [
        f"The points of {titles[name]} are a Gaussian approximation to its likelihood." for name in inexact
    ]
    if is_curved or max(misfit(best), misfit(of_moments)) > thresholds.POOR_MISFIT:
        notes.append(NOT_GAUSSIAN)
    return LinearModel(points, data, shared, factor[:split, :split] @ axes, wide, notes)


def _tangents(
    joint: TargetPosterior, own: Sequence[str], samples: Samples, white: Array
) -> tuple[_Tangent, dict[str, _Tangent]]:
    """Of the predictions of the likelihoods `own`, and of the others' residuals.

    They touch at the joint mean, or at a central draw if the mean lies beside a curved degeneracy.
    """
    evaluator, stored, dim = joint.evaluator, joint.target.stored, samples.dim
    factor, order = np.linalg.cholesky(samples.cov), [*map(samples.names.index, evaluator.names)]

    def params(at: Array) -> Array:
        return np.asarray((samples.mean + at @ factor.T)[:, order])

    central = white[np.argmax(joint.at_samples(joint.log_like) - np.vecdot(white, white))]
    found = evaluator(both := params(np.array([0 * central, central])))
    heights = found.log_like + found.log_priors.sum(axis=1)
    if stored:
        heights += stored.density.log_pdf(both[:, [*map(evaluator.names.index, stored.names)]])
    start, step = (central, _SHORT_STEP) if heights[1] > heights[0] + _BESIDE else (0 * central, _STEP)
    checks = white[_resampled(samples.weights, _CHECKS)]
    stencil = start + step * np.vstack([np.zeros(dim), np.eye(dim), -np.eye(dim)])
    predicted, residuals = predictions(evaluator, own, params(np.vstack([stencil, checks])))

    def tangent(values: Array) -> _Tangent:
        (at_start,), above, below, checked = np.split(values, [1, 1 + dim, 1 + 2 * dim])
        slopes = (above - below) / (2 * step)
        return _Tangent(value := at_start - start @ slopes, slopes.T, (checked - value - checks @ slopes).T)

    return tangent(predicted), {name: tangent(values) for name, values in residuals.items()}


def _stacked(blocks: Sequence[DataPoints], predicted: Array, shared: Array, nuisance: Array) -> LinearData:
    """Independent sets of points as one."""
    values, errors = (np.concatenate([getattr(each, key) for each in blocks]) for key in ("values", "errors"))
    precisions = [each.precision for each in blocks]
    is_sparse = any(map(sparse.issparse, precisions))
    precision = sparse.block_diag(precisions, "csr") if is_sparse else block_diag(*precisions)
    free = block_diag(*(each.free for each in blocks))
    return LinearData(values - predicted, errors, precision, shared, nuisance, free)


def _resampled(weights: Array, count: int) -> Array:
    """The distinct rows that systematic resampling takes."""
    return np.unique(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count))


def _moments(run: TargetPosterior, joint: TargetPosterior, shared: Samples) -> tuple[Array, Array]:
    """A run's mean and covariance. A parameter that it lacks has its own prior, or else a very wide one."""
    mean, cov = shared.mean.copy(), np.diag(np.diag(shared.cov)) * _FAR_WIDER
    known = [
        i for i, name in enumerate(shared.names) if name in (*run.evaluator.names, *run.evaluator.derived)
    ]
    stored = joint.target.stored.names if joint.target.stored else ()
    for i, name in enumerate(shared.names):
        if i not in known and name not in stored:
            mean[i], cov[i, i] = joint.evaluator.priors[name].stats("mv")
    samples = run.samples([shared.names[i] for i in known])
    mean[known], cov[np.ix_(known, known)] = samples.mean, samples.cov
    return mean, cov


def _log_rest(joint: TargetPosterior, likelihoods: Sequence[str], nuisance: Sequence[str]) -> Array:
    """The joint log-density at its draws, without these likelihoods and the priors of these parameters."""
    evaluator = joint.evaluator
    kept = [name not in likelihoods for name in evaluator.likelihoods]
    total = joint.log_prior() + joint.draws.evaluated.log_likes[:, kept].sum(axis=1)
    for name in nuisance:
        total = total - evaluator.priors[name].logpdf(joint.columns([name])[:, 0])
    return np.asarray(total)
