"""The linear Gaussian model of a probe's points, from posteriors that are sampled already."""

from collections.abc import Sequence
from dataclasses import dataclass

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

_STEP = 0.2  # of the joint posterior's width, in central differences
_CHECKS, _FITTED_DRAWS = 8, 1500
_FAR_WIDER = 1e6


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


def linear_model(
    box: TargetPosterior | None, base: TargetPosterior, other: TargetPosterior, joint: TargetPosterior
) -> LinearModel | None:
    """Of the likelihoods that `joint` adds to `other`; None unless they all have points.

    `base` is the prior under both. The predictions are replaced by their tangent at the joint mean.
    """
    evaluator = joint.evaluator
    own = [name for name in evaluator.likelihoods if name not in other.evaluator.likelihoods]
    shared = [name for name in evaluator.names if name in other.evaluator.names]
    names, split = [*shared, *(name for name in evaluator.names if name not in shared)], len(shared)
    samples, order = joint.samples(names), [names.index(name) for name in evaluator.names]
    found = {name: data_points(evaluator, name, samples.mean[order]) for name in own}
    points = {name: each for name, each in found.items() if each}
    if len(points) < len(own):
        return None

    # With the shared parameters first, the first coordinates depend on them alone.
    factor, dim = np.linalg.cholesky(samples.cov), len(names)
    white = np.linalg.solve(factor, (samples.values - samples.mean).T).T
    checks = white[_resampled(samples.weights, _CHECKS)]
    steps = np.vstack([np.zeros(dim), _STEP * np.eye(dim), -_STEP * np.eye(dim), checks])
    predicted, residuals = predictions(evaluator, own, (samples.mean + steps @ factor.T)[:, order])

    def tangent(values: Array) -> tuple[Array, Array]:
        return values[0], (values[1 : 1 + dim] - values[1 + dim : 1 + 2 * dim]).T / (2 * _STEP)

    # Here the slopes in the shared coordinates are at fixed nuisance parameters.
    unmix = np.linalg.solve(factor, block_diag(factor[:split, :split], np.eye(dim - split)))
    centre, slopes = tangent(predicted)
    misses = (predicted[-len(checks) :] - centre - checks @ slopes.T).T
    shared_slopes, own_slopes = np.hsplit(slopes @ unmix, [split])
    priors = [evaluator.priors[name] for name in names[split:]]
    own_means, own_widths = np.array([(prior.mean(), prior.std()) for prior in priors]).reshape(-1, 2).T
    if not np.isfinite(own_widths).all():
        raise Withheld("A nuisance parameter has a prior with no finite variance.")
    centre = centre + own_slopes @ (own_means - samples.mean[split:])
    values, errors = (
        np.concatenate([getattr(each, key) for each in points.values()]) for key in ("values", "errors")
    )
    blocks = [each.precision for each in points.values()]
    precision = sparse.block_diag(blocks, "csr") if len(blocks) > 1 else blocks[0]
    free = block_diag(*(each.free for each in points.values()))
    about_joint = LinearData(values - centre, errors, precision, shared_slopes, own_slopes * own_widths, free)
    likelihood = about_joint.subset().likelihood

    def gaussian(run: TargetPosterior) -> Quadratic:
        mean, cov = _moments(run, joint, samples.select(shared))
        inverse = np.linalg.inv(factor[:split, :split])
        return Quadratic.of_moments(inverse @ (mean - samples.mean[:split]), inverse @ cov @ inverse.T)

    def misfit(candidate: Quadratic) -> float:
        return candidate.times(likelihood).misfit()

    # Moments allow for bounds, and the local shape for a curved degeneracy. The sampled joint posterior decides.
    best = of_moments = gaussian(other)
    rows = _resampled(samples.weights, _FITTED_DRAWS)
    if (box or misfit(best) > thresholds.GAUSSIAN_MISFIT) and rows.size > split * (split + 3):
        rest = joint.at_samples(_log_rest(joint, [*own, *residuals], names[split:]))
        local = fitted_quadratic(white[rows, :split], rest[rows], gaussian(base))
        for residual, jacobian in map(tangent, residuals.values()):
            local = local.times(Quadratic.of_residuals(residual, (jacobian @ unmix)[:, :split]))
        best = min(of_moments, local, key=misfit)

    axes, wide = np.linalg.inv(np.linalg.cholesky(best.precision)).T, None
    if box:
        prior = gaussian(box)
        left, turn = np.linalg.eigh(axes.T @ prior.precision @ axes)
        axes, left = axes @ turn, np.clip(left, 1 / _FAR_WIDER**2, 1)
        wide = Quadratic(np.diag(left), left * np.linalg.solve(axes, prior.peak - best.peak))
    offsets = about_joint.offsets - shared_slopes @ best.peak
    data = LinearData(offsets, errors, precision, shared_slopes @ axes, about_joint.nuisance, free)

    notes = []
    if misfit(best) > thresholds.POOR_MISFIT:
        notes.append("The posteriors are far from Gaussian, so the prediction and the pulls are rough.")
    elif misfit(of_moments) > thresholds.POOR_MISFIT:
        notes.append("The other data's posterior is far from Gaussian. Its shape near the joint fit is used.")
    flat = LinearData(offsets, errors, precision, misses, free[:, :0], free).subset().likelihood.precision
    if (curvature := np.sqrt(np.diag(flat).mean())) > thresholds.MOST_CURVATURE:
        notes.append(f"The predictions leave their linear approximation by {curvature:.1f}σ over all points.")
    inexact = [name for name in own if getattr(evaluator.probes[name], "residual_approximation", None)]
    notes += [f"The points of {name} are a Gaussian approximation to its likelihood." for name in inexact]
    return LinearModel(points, data, shared, factor[:split, :split] @ axes, wide, notes)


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
