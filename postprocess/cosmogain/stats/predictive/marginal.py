"""Each data set's likelihood of the cosmology θ, marginalised over nuisance parameters ν of any kind.

The model is followed over the whole prior. For mocks it is simplified within one posterior, about its peak:

    f(θ, ν) ≈ f(θ, ν̂) + f(θ̂, ν) − f(θ̂, ν̂).

Those ν that act linearly there are integrated in closed form, and the others by importance sampling.
A single data set can afford the model itself at each of those draws, and gets it.
ν is held as normal scores, so that its prior is a unit Gaussian without bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.distribution import sobol
from cosmogain.stats.linalg import chunks
from cosmogain.stats.polynomials import products
from cosmogain.stats.predictive.emulated import EmulatedPrior
from cosmogain.stats.predictive.emulator import slopes_of
from cosmogain.stats.predictive.laplace import NEIGHBOUR_DIMENSIONS, POINTS, LaplaceSampler, Likelihoods
from cosmogain.stats.predictive.mock_posteriors import Divergences, from_own_draws

_SCORES = np.linspace(-7, 7, 1401)
_STEP_LENGTHS = np.array([1, 0.5, 0.15, 0.03, 0])[:, None]
_MOCK_STEPS, _DATA_STEPS = 4, 40  # of Gauss and Newton, from the truth and from the best draw
_CONVERGED = 0.01  # in χ²
_LINEAR = 0.1  # the most that a linear parameter departs from its tangent, in σ of the data
_MOST_SAMPLED, _FEWEST_DRAWS, _MOST_DRAWS = 4, 128, 512
_TAIL_FREEDOM, _PRIOR_SHARE = 3, 4  # Student's t about the peak, with one draw in four from the prior
_NEAR_DRAWS = 64
_TREE_DRAWS = 1024
_SETS, _CELLS = 128, 131_072  # at a time


@dataclass(frozen=True, eq=False)
class _Polynomials:
    """For each data set, polynomials in θ with these `terms`: arrays are (sets, terms, outputs)."""

    terms: tuple[tuple[int, ...], ...]
    all_linear: Array
    """The whitened residuals, if every nuisance parameter were linear."""

    def residuals(self, points: Array) -> Array:
        return np.asarray(self._monomials(points) @ self.all_linear)

    def _monomials(self, points: Array) -> Array:
        values = products(np.ascontiguousarray(points.reshape(-1, points.shape[2]).T), self.terms)
        return values.T.reshape(*points.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class _OneLikelihood(_Polynomials):
    """That of one data set, as a sum over draws of the non-linear ν."""

    at_draws: Array
    """The whitened residuals (draws, terms, outputs), with the linear ones marginalised."""
    log_weights: Array

    def log_like(self, points: Array) -> Array:
        from scipy.special import logsumexp

        monomials = self._monomials(points)[0]
        residuals = (monomials @ each for each in self.at_draws)
        logs = np.array([-0.5 * np.vecdot(each, each) for each in residuals])
        return np.asarray(logsumexp(logs + self.log_weights[:, None], axis=0))[None]


@dataclass(frozen=True, eq=False)
class _AdditiveLikelihoods(_Polynomials):
    """Those of many data sets, in which the effects of θ and of the non-linear ν add."""

    at_peak: Array
    """The whitened residuals, with the linear ν marginalised and the others at the peak."""
    exponents: Array
    """For each draw of the others, what it adds to ln L, with its importance weight."""

    def log_like(self, points: Array) -> Array:
        monomials = self._monomials(points)
        residuals = monomials @ self.at_peak
        total = -0.5 * np.vecdot(residuals, residuals)
        # These passes take most of the time, so they are in single precision and stay in the cache.
        single, exponents = monomials.mT.astype(np.float32), self.exponents.mT.astype(np.float32)
        for rows in chunks(len(total), max(1, _CELLS // (total.shape[1] * exponents.shape[1]))):
            logs = exponents[rows] @ single[rows]
            logs -= (peak := logs.max(axis=1))[:, None]
            total[rows] += peak + np.log(np.exp(np.maximum(logs, -40, out=logs), out=logs).sum(axis=1))
        return np.asarray(total)


class Marginaliser:
    """An emulated prior, whose last parameters have these scipy distributions and are marginalised."""

    def __init__(self, prior: EmulatedPrior, nuisance: Sequence[Any]) -> None:
        from scipy.special import ndtr

        self.prior, self.dim = prior, len(prior.factor)
        values = np.array([each.ppf(ndtr(_SCORES)) for each in nuisance])
        self._tables = (values - prior.mean[self.dim :, None]) / prior.scale[self.dim :, None]
        # Only to place the peak and the proposals, the prior of θ is taken for a Gaussian.
        self._precision = np.eye(prior.points.shape[1])
        self._precision[: self.dim, : self.dim] = np.linalg.inv(prior.factor.T @ prior.factor)

    def mocks(self, truths: Array, noise: Array) -> "DataSets":
        """Data from these draws. They are made by the emulator, so that only its slopes' errors matter."""
        points = self.prior.points[truths]
        data = self.prior.model(points) + noise
        starts = self._scored(points)
        peaks = [self._peaks(starts[rows], data[rows], _MOCK_STEPS) for rows in chunks(len(data), _SETS)]
        return DataSets(self, data, np.vstack(peaks), points[:, : self.dim])

    def observed(self, data: Array) -> "DataSets":
        """Real data (k,), less what the emulator misses at the draws that fit them best."""
        prior = self.prior
        logs = np.log(prior.weights + 1e-300) - 0.5 * np.sum((prior.y - data) ** 2, axis=1)
        near = np.argsort(-logs)[:_NEAR_DRAWS]
        misses = prior.y[near] - prior.model(prior.points[near])
        data = (data - np.average(misses, axis=0, weights=np.exp(logs[near] - logs[near[0]])))[None]
        return DataSets(
            self, data, self._peaks(self._scored(prior.points[near[:1]]), data, _DATA_STEPS), None
        )

    def noiseless(self, draw: int) -> "DataSets":
        """The prediction at one draw's θ, with the nuisance parameters at their medians."""
        point = np.r_[self.prior.points[draw, : self.dim], np.zeros(len(self._tables))][None]
        return DataSets(self, self._model(point), point, None)

    def likelihoods(
        self, data: Array, peaks: Array, count: int, rng: np.random.Generator, *, additive: bool
    ) -> Likelihoods:
        """Those of data sets (sets, k) with these joint peaks, from `count` draws of the non-linear ν."""
        dim, peaks = self.dim, peaks[:, None]
        values, slopes = slopes_of(self._model, peaks, np.eye(peaks.shape[2]))
        covariance = np.linalg.inv(slopes @ slopes.mT + self._precision)[:, dim:, dim:]
        covariance, slopes = (covariance + covariance.mT) / 2, slopes[:, dim:]
        terms, coefficients = self._residuals(data, peaks)
        all_linear, whiten = _marginalised(coefficients, peaks[..., dim:], slopes)
        departures = self._departures(peaks, covariance, slopes, whiten)
        chosen = np.argsort(-departures, axis=1)[:, :_MOST_SAMPLED]
        is_sampled = np.take_along_axis(departures, chosen, axis=1) > _LINEAR
        # Rows that pick the sampled parameters; those of zeros fill the places that a data set does not need.
        pick = np.eye(departures.shape[1])[chosen] * is_sampled[..., None]
        is_linear, centres = (1 - pick.sum(axis=1))[..., None], peaks[..., dim:] @ pick.mT
        scores, log_weights = _draws(centres, pick @ covariance @ pick.mT, is_sampled, count, rng)
        moved = peaks + np.pad((scores - centres) @ pick, ((0, 0), (0, 0), (dim, 0)))
        if not additive:
            each = moved[0, :, None]
            slopes = slopes_of(self._model, each, np.eye(each.shape[2]))[1][:, dim:] * is_linear
            at_draws, whiten = _marginalised(self._residuals(data, each)[1], each[..., dim:], slopes)
            return _OneLikelihood(
                terms, _narrow(all_linear), _narrow(at_draws), log_weights[0] + whiten.log_det
            )
        at_peak, whiten = _marginalised(coefficients, peaks[..., dim:], slopes * is_linear)
        shifts = whiten(self._model(moved) - values)
        exponents = -at_peak @ shifts.mT
        exponents[:, 0] += log_weights - 0.5 * np.vecdot(shifts, shifts)
        return _AdditiveLikelihoods(terms, _narrow(all_linear), _narrow(at_peak), exponents)

    def _residuals(self, data: Array, points: Array) -> tuple[tuple[tuple[int, ...], ...], Array]:
        """The terms in θ, and the residuals' coefficients with ν as at each of the points (n, 1, d)."""
        terms, coefficients = self.prior.model.in_first(self.dim, self._values(points)[:, 0, self.dim :])
        coefficients[:, 0] -= data
        return terms, coefficients

    @cached_property
    def main_axes(self) -> Array:
        """Takes predictions to the few combinations that tell most of θ, where ν is at its median."""
        centre = np.zeros((1, 1, len(self._precision)))
        whiten = _Whitener(slopes_of(self._model, centre, np.eye(centre.size))[1][:, self.dim :])
        matrix = whiten(np.eye(self.prior.y.shape[1])[None])[0]
        found = self.at_medians(self.prior.points[:_TREE_DRAWS, : self.dim]) @ matrix
        axes = np.linalg.svd(found - found.mean(axis=0), full_matrices=False)[2]
        return np.asarray(matrix @ axes[:NEIGHBOUR_DIMENSIONS].T)

    def at_medians(self, points: Array) -> Array:
        """The predictions at values of θ (n, d), with the nuisance parameters at their medians."""
        return self._model(np.pad(points, ((0, 0), (0, len(self._tables)))))

    def _departures(self, peaks: Array, covariance: Array, slopes: Array, whiten: "_Whitener") -> Array:
        """How far a step of 1σ in each ν is from its tangent, on either side of the posterior, in σ."""
        dim, count = self.dim, slopes.shape[1]
        sigmas = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        side = np.linalg.cholesky(covariance + 1e-12 * np.eye(count)).sum(axis=2)[:, None]
        steps = np.eye(count + 1, count, -1) * np.copysign(sigmas[:, None], side)
        found = []
        for sign in (1, -1):
            values = self._model(peaks + np.pad(sign * (side + steps), ((0, 0), (0, 0), (dim, 0))))
            misses = whiten(values[:, 1:] - values[:, :1] - sign * steps[:, 1:] @ slopes)
            found.append(np.linalg.norm(misses, axis=2))
        return np.asarray(np.maximum(*found))

    def _peaks(self, starts: Array, data: Array, steps: int) -> Array:
        """The joint peak for each data set, by Gauss-Newton steps that are shortened until they climb."""
        peaks, data = starts[:, None], data[:, None]
        for _ in range(steps):
            values, slopes = slopes_of(self._model, peaks, np.eye(peaks.shape[2]))
            gradient = (values - data) @ slopes.mT + peaks @ self._precision
            step = np.linalg.solve(slopes @ slopes.mT + self._precision, gradient.mT).mT
            trials = peaks - _STEP_LENGTHS * step
            misses = self._model(trials) - data
            losses = np.vecdot(misses, misses) + np.vecdot(trials, trials @ self._precision)
            peaks = np.take_along_axis(trials, losses.argmin(axis=1)[:, None, None], axis=1)
            if np.max(losses[:, -1] - losses.min(axis=1)) < _CONVERGED:
                break
        return peaks[:, 0]

    def _model(self, points: Array) -> Array:
        """The predictions at θ and the scores of ν."""
        return self.prior.model(self._values(points))

    def _values(self, points: Array) -> Array:
        """The points with the standardised values of ν in place of their scores."""
        values = points.copy()
        for column, table in enumerate(self._tables, self.dim):
            values[..., column] = np.interp(points[..., column], _SCORES, table)
        return values

    def _scored(self, values: Array) -> Array:
        """The inverse of `_values`."""
        points = values.copy()
        for column, table in enumerate(self._tables, self.dim):
            points[..., column] = np.interp(values[..., column], table, _SCORES)
        return points


@dataclass(frozen=True, eq=False)
class DataSets:
    """Data sets (sets, k), with their joint peaks, and for mocks the θ that made them."""

    model: Marginaliser
    data: Array
    peaks: Array
    truths: Array | None

    def reweighted(self, count: int, rng: np.random.Generator) -> Divergences:
        """Each one's D, from `count` of the prior's draws of θ."""
        prior, found = self.model.prior, []
        for rows in chunks(len(self.data), _SETS // 2):
            likelihoods = self._likelihoods(np.arange(len(self.data))[rows], count, rng)
            points = self._of_prior(count, rng)[None].repeat(len(self.data[rows]), axis=0)
            if self.truths is not None:
                points[:, 0] = self.truths[rows]
            quantities = prior.quantities(points) if prior.quantities.coefficients.size else points[..., :0]
            found.append(
                from_own_draws(likelihoods.log_like(points), 0.0, quantities, self.truths is not None)
            )
        return Divergences.join(found)

    def sampler(self, rng: np.random.Generator) -> LaplaceSampler:
        """New draws of θ, for posteriors that are too narrow for `reweighted`."""
        from scipy.spatial import KDTree

        model, points = self.model, self._of_prior(_TREE_DRAWS, rng)
        tree = KDTree(model.at_medians(points) @ model.main_axes)
        keys = model.at_medians(self.peaks[:, : model.dim]) @ model.main_axes
        return LaplaceSampler(
            model.prior, points, np.ones(len(points)), tree, keys, self._likelihoods, self.truths
        )

    def log_like(self, points: Array, rng: np.random.Generator) -> Array:
        """The first data set's ln L at values of θ (n, d)."""
        return np.asarray(self._likelihoods(np.arange(1), POINTS, rng).log_like(points[None])[0])

    def _likelihoods(self, rows: Array, count: int, rng: np.random.Generator) -> Likelihoods:
        """With draws of ν to suit `count` of θ."""
        are_mocks = self.truths is not None
        draws = int(np.clip(2 ** int(np.log2(count / (8 if are_mocks else 2))), _FEWEST_DRAWS, _MOST_DRAWS))
        return self.model.likelihoods(self.data[rows], self.peaks[rows], draws, rng, additive=are_mocks)

    def _of_prior(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of θ with equal weights, by systematic resampling in a random order."""
        prior = self.model.prior
        order = rng.permutation(len(prior.points))
        rows = np.searchsorted(np.cumsum(prior.weights[order]), (np.arange(count) + rng.random()) / count)
        return np.asarray(prior.points[order[rows.clip(max=len(order) - 1)], : self.model.dim])


class _Whitener:
    """Multiplies rows (sets, n, k) by (1 + BᵀB)^(−1/2), for slopes B (sets, ν, k)."""

    def __init__(self, slopes: Array) -> None:
        variances, axes = np.linalg.eigh(slopes @ slopes.mT)
        root = np.sqrt(1 + np.maximum(variances, 0))
        self.log_det: Array = -np.log(root).sum(axis=1)
        self._rows = axes.mT @ slopes / np.sqrt(root * (1 + root))[..., None]

    def __call__(self, rows: Array) -> Array:
        return np.asarray(rows - rows @ self._rows.mT @ self._rows)


def _marginalised(coefficients: Array, scores: Array, slopes: Array) -> tuple[Array, _Whitener]:
    """Residuals' coefficients at these scores, with each ν that has slopes at zero and in the errors."""
    shifted, whiten = coefficients.copy(), _Whitener(slopes)
    shifted[:, :1] -= scores @ slopes
    return whiten(shifted), whiten


def _narrow(coefficients: Array) -> Array:
    """A triangular factor, which has the same χ² in fewer columns."""
    return np.asarray(np.linalg.qr(coefficients.mT, mode="r")).mT


def _draws(
    centres: Array, covariance: Array, is_sampled: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Scores (sets, count, u) about each centre, and ln (prior / proposal) in those that are sampled."""
    from scipy.special import gammaln, ndtri, stdtrit

    width, used = centres.shape[2], is_sampled[:, None]
    if not used.any():
        return centres, np.zeros((len(centres), 1))
    factor = np.linalg.cholesky(covariance + np.eye(width) * (~used + 1e-12))
    uniform, of_prior = sobol(count, width, rng), count // _PRIOR_SHARE
    scores = centres + stdtrit(_TAIL_FREEDOM, uniform) @ factor.mT
    scores[:, :of_prior] = ndtri(uniform[:of_prior])
    white = (scores - centres) @ np.linalg.inv(factor).mT
    log_t = -(_TAIL_FREEDOM + 1) / 2 * np.log1p(white**2 / _TAIL_FREEDOM) - np.log(np.pi * _TAIL_FREEDOM) / 2
    log_t += gammaln((_TAIL_FREEDOM + 1) / 2) - gammaln(_TAIL_FREEDOM / 2)
    log_t -= np.log(np.diagonal(factor, axis1=1, axis2=2))[:, None]
    log_ratio = np.sum((log_t + scores**2 / 2 + np.log(2 * np.pi) / 2) * used, axis=2)
    return scores, -np.logaddexp(np.log1p(-1 / _PRIOR_SHARE) + log_ratio, -np.log(_PRIOR_SHARE))
