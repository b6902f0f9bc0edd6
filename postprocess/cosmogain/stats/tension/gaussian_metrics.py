"""Tension between Gaussian posteriors from their means: the surprise's p-value, Q_DM and Q_UDM."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import TooFewSamples, Withheld
from cosmogain.stats.divergence.gaussian import gaussian_gain, gaussian_replicas
from cosmogain.stats.samples.jackknife import Jackknife, Moments, moments
from cosmogain.stats.samples.weighted import Samples
from cosmogain.stats.tension.gaussianity import Term, tested
from cosmogain.stats.tension.quadratic_form import Modes, modes, significance
from cosmogain.stats.tension.shared_prior import SharedPrior
from cosmogain.stats.tension.significance import Significance, log_chi2_tail, sigma_from_log_p

# Raveri & Hu's cut on the share of a direction's variance that the data must decide.
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Tension(Significance):
    """A statistic whose mean is `dof` if the data agree, with its error and its significance."""

    value: float
    error: float
    dof: float


@dataclass(frozen=True)
class Surprise(Significance):
    """The Gaussian surprise of one update, and the chance of one at least as large."""

    bits: float
    bits_err: float


def surprise_of(old: Samples, new: Samples, scheme: str) -> Surprise:
    """S = D − ⟨D⟩ in bits between the Gaussians of two runs, with its `surprise` significance."""
    replicas = moments(old, new)
    found = surprise(old, new, scheme, replicas)
    bits = gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme=scheme).surprise_bits
    error = np.sqrt(replicas.jackknife.variance(gaussian_replicas(replicas, scheme)))[2]
    return Surprise(**asdict(found), bits=bits, bits_err=float(error))


def surprise(old: Samples, new: Samples, scheme: str, replicas: Moments) -> Significance:
    """The chance of a Gaussian surprise as large as that from `old` to `new` (Seehars et al. 2014).

    The statistic is Δᵀ Σ₁⁻¹ Δ. The shift Δ has the covariance Σ₁ − Σ₂ if data were added, and Σ₁ + Σ₂ if
    they were replaced. Raises `Withheld` where the posteriors' shapes would make it mislead.
    """
    (mean1, mean2), (cov1, cov2) = replicas.means, replicas.covs
    variance = cov1 - cov2 if scheme == "add" else cov1 + cov2
    found = significance(mean2 - mean1, variance, cov1, replicas.jackknife)
    spectrum = modes(variance, cov1, replicas.jackknife)
    values, shift = spectrum.denoised(), spectrum.axes @ (mean2 - mean1)[0]
    if scheme == "replace":
        return tested(found, *_difference(old, new, spectrum.axes / np.sqrt(spectrum.values)[:, None]))
    felt = values > max(_LEAST_SHARE * values.max(), 0)
    if not felt.any():
        return found
    return tested(found, *_update(old, new, spectrum.axes[felt], values[felt], shift[felt]))


def q_dm(a: Samples, b: Samples, prior: SharedPrior) -> Tension:
    """The difference in means, against C₁ + C₂ − C₁ Π C₂ − C₂ Π C₁ for the prior's precision Π.

    From Raveri & Hu 2019. Directions in which the prior decides both posteriors are left out.
    """
    replicas = moments(a, b)
    (mean1, mean2), (cov1, cov2) = replicas.means, replicas.covs
    common = cov1 @ prior.precision @ cov2
    variance = cov1 + cov2 - common - common.mT
    spectrum = modes(variance, cov1 + cov2, replicas.jackknife)
    if not (dof := spectrum.resolved(_LEAST_SHARE)):
        raise Withheld("Neither data set constrains any direction measurably better than the prior.")
    found = _chi2(mean2 - mean1, variance, spectrum, _LEAST_SHARE, replicas.jackknife)
    return tested(found, *_difference(a, b, spectrum.axes[:dof]))


def q_udm(base: Samples, joint: Samples) -> Tension:
    """The update difference in means, against C₁ − C₁₂ (Raveri & Hu 2019).

    It uses the directions that the update narrows by a factor of 1.05 in variance, and beyond the noise.
    """
    replicas = moments(base, joint)
    (mean1, mean2), (cov1, cov2) = replicas.means, replicas.covs
    spectrum = modes(cov1 - cov2, cov1, replicas.jackknife)
    least = _LEAST_SHARE / (1 + _LEAST_SHARE)
    if not (dof := spectrum.resolved(least)):
        raise Withheld("The joint run is nowhere measurably narrower than the tighter single run.")
    found = _chi2(mean2 - mean1, cov1 - cov2, spectrum, least, replicas.jackknife)
    axes = spectrum.axes[:dof]
    return tested(found, *_update(base, joint, axes, spectrum.values[:dof], axes @ (mean2 - mean1)[0]))


def _chi2(shift: Array, variance: Array, spectrum: Modes, least: float, jackknife: Jackknife) -> Tension:
    """Δᵀ V⁻¹ Δ in the modes that are resolved, and whose eigenvalue is above `least`."""
    axes, denoised = spectrum.axes[: spectrum.resolved(least)], spectrum.denoised()
    kept, within = shift @ axes.T, axes @ variance @ axes.T
    found = significance(kept, within, within, jackknife)
    values = np.vecdot(kept, np.linalg.solve(within, kept[..., None])[..., 0])
    # Longer chains might resolve more modes, and shrink one that noise has only just lifted over the edge.
    errors, is_kept = np.sqrt(np.diag(spectrum.noise)), np.arange(len(denoised)) < len(axes)
    marginal = is_kept & (spectrum.values < spectrum.edges + 2 * errors)
    if marginal[0]:
        raise TooFewSamples("Its directions barely stand out of the chains' noise. Run them for longer.")
    if (changed := marginal | ~is_kept & (denoised > least)).any():
        variances = np.where(changed, np.maximum(denoised - marginal * errors, least), spectrum.values)
        terms = ((spectrum.axes @ shift[0]) ** 2 / variances)[is_kept | changed]
        moved = sigma_from_log_p(log_chi2_tail([1.0], terms.sum(), dof=len(terms))) - found.n_sigma
        found = replace(found, n_sigma_err=math.hypot(found.n_sigma_err, moved))
    error = math.sqrt(jackknife.variance(values))
    return Tension(**asdict(found), value=float(values[0]), error=error, dof=len(axes))


def _difference(a: Samples, b: Samples, axes: Array) -> tuple[list[Term], Array]:
    """The terms of θ_A − θ_B along axes that whiten it. Zero lies at minus its mean."""
    return [Term(a, axes), Term(b, -axes)], axes @ (b.mean - a.mean)


def _update(old: Samples, new: Samples, axes: Array, values: Array, shift: Array) -> tuple[list[Term], Array]:
    """The terms of an update's shift: in a mode of variance λ, it is correlated by √λ with the prior."""
    loadings = axes * np.sqrt(values)[:, None]
    return [Term(old, loadings), Term(new, -loadings)], shift / np.sqrt(values)
