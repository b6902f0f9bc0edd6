"""The significance of ΔᵀW⁻¹Δ for a shift Δ ~ N(0, V), where Δ, V and W all come from noisy samples.

With exact matrices, it is a sum of χ² variables weighted by the eigenvalues λ of W⁻¹V. Noise spreads the
measured λ over a band that can be wider than all that a weak probe adds. Two numbers decide the tail, and
are measured without that bias: the variance along the observed shift, and the sum of the rest. The tail is
averaged over their errors, as Student's t averages over the error of a variance.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import TooFewSamples, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.samples.jackknife import Jackknife
from cosmogain.stats.tension.significance import Significance, log_chi2_tail, log_mean, sigma_from_log_p

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(10)


@dataclass(frozen=True, eq=False)
class Modes:
    """The eigenvectors of V against W, largest eigenvalue first."""

    axes: Array
    """Rows that project parameters on the modes, so that W becomes the identity."""
    values: Array
    noise: Array
    """The sampling variance of each element of W^-½ V W^-½ in this basis."""

    @property
    def edges(self) -> Array:
        """For each eigenvalue, the edge of the band that noise makes of it and the smaller ones.

        That is Wigner's, 2 (Σⱼ var Mᵢⱼ)^½, with 1.5 errors of the eigenvalue for its scatter.
        """
        return np.asarray(2 * np.sqrt(np.triu(self.noise).sum(axis=1)) + 1.5 * np.sqrt(np.diag(self.noise)))

    def resolved(self, least: float = 0.0) -> int:
        """How many eigenvalues exceed both `least` and the noise."""
        return int(np.cumprod(self.values > np.maximum(self.edges, least)).sum())

    def denoised(self) -> Array:
        """The eigenvalues without their repulsion by noise, with the unresolved ones at their mean."""
        gaps = self.values[:, None] - self.values
        values = self.values - (self.noise * gaps / (gaps**2 + 2 * self.noise + 1e-300)).sum(axis=1)
        reverse = Modes(self.axes[::-1], -self.values[::-1], self.noise[::-1, ::-1])
        band = slice(self.resolved(), len(values) - reverse.resolved())
        if values[band].size:
            values[band] = values[band].mean()
        return np.asarray(values)


def modes(variance: Array, metric: Array, jackknife: Jackknife) -> Modes:
    """The modes of replicas (replica, d, d) of V and W."""
    whiten = _whitening(metric[0])
    values, vectors = np.linalg.eigh(whiten @ variance[0] @ whiten.T)
    values, axes = values[::-1], vectors.T[::-1] @ whiten
    return Modes(axes, values, jackknife.variance(_ratio(axes @ variance @ axes.T, axes @ metric @ axes.T)))


def _whitening(metric: Array) -> Array:
    """The rows that make W the identity, whatever the parameters' scales."""
    scale = np.sqrt(np.diag(metric))
    return np.asarray(np.linalg.inv(np.linalg.cholesky(metric / np.outer(scale, scale))) / scale)


def _ratio(variance: Array, metric: Array) -> Array:
    """Replicas of W^-½ V W^-½, to first order about W = 1."""
    product = (metric - metric[0]) @ variance[0]
    return np.asarray(variance - (product + product.mT) / 2)


def significance(shift: Array, variance: Array, metric: Array, jackknife: Jackknife) -> Significance:
    """The chance of so large a ΔᵀW⁻¹Δ, from replicas of Δ (replica, d), V and W.

    Raises `Withheld` if V is negative along the shift, or if W hangs on a few samples.
    """
    whiten = _whitening(metric[0])
    if (observed := float(np.sum((whiten @ shift[0]) ** 2))) < 1e-20:
        return Significance.from_log_p(0.0, 0.0)
    # In this basis W is the identity, and the shift lies along the first axis.
    axes = np.linalg.qr((whiten @ shift[0])[:, None], mode="complete")[0].T @ whiten
    shift, variance, metric = shift @ axes.T, axes @ variance @ axes.T, axes @ metric @ axes.T
    try:
        np.linalg.cholesky(metric)
    except np.linalg.LinAlgError:
        raise TooFewSamples("The covariances hang on a few samples. Run the chains for longer.") from None
    inverse = np.linalg.inv(metric)
    pulls = inverse @ shift[0]
    # Each replica is scaled to the observed statistic, so that the noise of W counts too.
    scales = observed / (pulls @ shift[0])
    along = np.einsum("ri,rij,rj->r", pulls, variance, pulls) * scales**2 / observed
    replicas = np.c_[along, np.sum(inverse * variance, axis=(1, 2)) * scales - along]
    best, covariance = jackknife.unbiased(replicas), jackknife.covariance(replicas)
    covariance += 1e-18 * np.eye(2)
    if best[0] < -thresholds.NEGATIVE_VARIANCE * math.sqrt(covariance[0, 0]):
        raise Withheld(
            "The posterior is wider than the prior along its shift, which added data cannot do to a Gaussian."
        )
    matrix = _denoised(variance, metric, jackknife) * jackknife.unbiased(scales)
    null = _Null(observed, matrix, jackknife.covariance(shift), best, covariance)
    # However narrow the null, the means are only known to their Monte Carlo error.
    log_p = max(null.log_p(), log_chi2_tail(np.linalg.eigvalsh(null.mean_noise), observed))
    return Significance.from_log_p(log_p, null.error(sigma_from_log_p(log_p)))


def _denoised(variance: Array, metric: Array, jackknife: Jackknife) -> Array:
    """V across the shift and between it and the rest, with what noise can explain taken out."""
    matrix: Array = np.zeros_like(variance[0])
    if len(matrix) > 1:
        across = modes(variance[:, 1:, 1:], metric[:, 1:, 1:], jackknife)
        matrix[1:, 1:] = (across.axes.T * across.denoised()) @ across.axes
        between = _ratio(variance, metric)[:, 0, 1:]
        # James and Stein's shrinkage.
        kept = 1 - jackknife.variance(between).sum() / (between[0] @ between[0] or 1)
        matrix[0, 1:] = matrix[1:, 0] = between[0] * max(kept, 0)
    return matrix


@dataclass(frozen=True, eq=False)
class _Null:
    """The distribution of the statistic for data that agree, with the shift along the first axis."""

    observed: float
    matrix: Array
    mean_noise: Array
    best: Array
    """The variance along the shift, and the sum of the others."""
    covariance: Array

    def log_p(self) -> float:
        """ln p, averaged over the errors of `best`."""
        along = NormalDist(self.best[0], math.sqrt(self.covariance[0, 0]))
        low, high = max(0, along.mean - 3.5 * along.stdev), max(0, along.mean) + 5.5 * along.stdev
        nodes = (low + high + (high - low) * _NODES) / 2
        shares = _NODE_WEIGHTS * np.exp(-(((nodes - along.mean) / along.stdev) ** 2) / 2)
        shares *= (1 - along.cdf(low)) / shares.sum()
        nodes, shares = np.r_[nodes, along.inv_cdf(along.cdf(low) / 2)], np.r_[shares, along.cdf(low)]
        log_p = log_mean([self._log_tail(node, *self._rest(node)) for node in nodes], shares)
        if len(self.matrix) > 1:
            return log_p
        # With no other variance to make up for it, allowing a negative one makes p too small, and ruling it
        # out too large. Their geometric mean is nearly uniform.
        return min(0.0, log_p - math.log(1 - along.cdf(0)) / 2)

    def error(self, n_sigma: float) -> float:
        """The error of `n_sigma`: its distance to the far end of the 68% interval for endless chains."""
        value, error = self.best[0], math.sqrt(self.covariance[0, 0])
        measured, ends = NormalDist(value, error), []
        for side, share in ((-1, 0.1587), (1, 0.8413)):
            # No variance is negative. Most directions have none at all, so the rest is cut and not shifted.
            along = measured.inv_cdf(measured.cdf(0) + (1 - measured.cdf(0)) * share)
            rest, scatter = self._rest(along)
            rest = max(rest + side * scatter, min(0, rest + thresholds.NEGATIVE_VARIANCE * scatter))
            ends.append(sigma_from_log_p(self._log_tail(along, rest, 0.0)))
        of_means = n_sigma * math.sqrt(self.mean_noise[0, 0] / self.observed)
        return math.hypot(max(abs(end - n_sigma) for end in ends), of_means)

    def _rest(self, along: float) -> tuple[float, float]:
        """The sum of the other variances and its error, given that along the shift."""
        (variance, common), (_, other) = self.covariance
        mean = self.best[1] + common / variance * (along - self.best[0])
        return mean, math.sqrt(max(other - common**2 / variance, 0))

    def _log_tail(self, along: float, rest: float, scatter: float) -> float:
        """ln p for these two variances, if the second has this error."""
        others = len(self.matrix) - 1
        offset = (rest - np.trace(self.matrix)) / max(others, 1)
        weights = np.linalg.eigvalsh(self.matrix + np.diag([along, *[offset] * others]) + self.mean_noise)
        return log_chi2_tail(weights, self.observed, noise=scatter if others else 0.0)
