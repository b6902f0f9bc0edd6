"""Tension from the likelihood's values: the suspiciousness and Q_DMAP."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.quantiles import quantiles
from cosmogain.stats.samples.convergence import effective_size, mean_error
from cosmogain.stats.samples.jackknife import moments
from cosmogain.stats.samples.weighted import Samples
from cosmogain.stats.tension.gaussian_metrics import Tension
from cosmogain.stats.tension.gaussianity import Term, is_gaussian, with_misfit
from cosmogain.stats.tension.quadratic_form import modes
from cosmogain.stats.tension.run import Run, Runs
from cosmogain.stats.tension.shared_prior import SharedPrior
from cosmogain.stats.tension.significance import Significance, log_chi2_tail, log_mean, sigma_from_log_p

_REDRAWS = 4
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_NOTHING_SHARED = "The runs show no direction that the data sets constrain in common."


def ln_s(runs: Runs) -> Measured:
    """The suspiciousness ln S = ⟨ln L⟩₁₂ − ⟨ln L⟩₁ − ⟨ln L⟩₂ (Handley & Lemos 2019)."""
    return _combined(runs, _ln_l)


def dimensionality(runs: Runs) -> Measured:
    """d₁ + d₂ − d₁₂ with dᵢ = 2 var(ln L): how many directions the data sets constrain in common."""
    return _combined(runs, lambda run: -2 * _offsets(run) ** 2)


@dataclass(frozen=True, eq=False)
class NullLaw:
    """The distribution of Q = Σ wᵢ χ²ᵢ for data that agree. −2 ln S is Q less its mean, and Q_DMAP is Q.

    `draws` holds the weights w and the degrees of freedom of each χ²: first the best, and then others that
    the chains allow, which have the probabilities `shares`.
    """

    draws: Sequence[tuple[Array, float]]
    shares: Array
    excess: float = 0.0
    """The degrees of freedom that the likelihood's values show beyond those of the Gaussian model."""

    @property
    def mean(self) -> float:
        """⟨Q⟩, which is the number of degrees of freedom under a wide prior."""
        weights, dof = self.draws[0]
        return float(weights.sum() * dof)

    def significance(self, value: float, error: float, *, centred: bool) -> Significance:
        """The chance of a Q at least as large as a measured one, which is less its mean if `centred`."""

        def log_p(weights: Array, dof: float, offset: float = 0.0, noise: float = 0.0) -> float:
            return log_chi2_tail(
                weights, value + offset + centred * dof * weights.sum(), dof=dof, noise=noise
            )

        best = self.draws[0]
        # The margin is for the error of the mean, and for shapes that are not Gaussian.
        if all(log_p(*draw, offset=1.0, noise=error) > -thresholds.TOO_GOOD for draw in self.draws):
            raise Withheld(
                "The data would fit better together than apart. Check the sign of each run's likelihood."
            )
        log_ps = [log_p(*draw, noise=error) for draw in self.draws[1:]]
        sigmas = np.array([*map(sigma_from_log_p, log_ps)])
        lower, central, upper = (sigma_from_log_p(log_p(*best, offset)) for offset in (-error, 0, error))
        mean = log_mean(log_ps, self.shares)
        n_sigma = sigma_from_log_p(mean)
        of_law = math.sqrt(np.average((sigmas - n_sigma) ** 2, weights=self.shares))
        found = Significance.from_log_p(
            mean, abs(central - n_sigma) + math.hypot((upper - lower) / 2, of_law)
        )
        if not self.excess:
            return found
        dof = max(self.mean, thresholds.LEAST_DIMENSIONALITY)
        with_excess, without = (
            sigma_from_log_p(log_p(np.ones(1), max(dof + more, 1.0))) for more in (self.excess, 0)
        )
        return with_misfit(found, abs(with_excess - without))


def null_law(runs: Runs) -> NullLaw:
    """The law of ln S and Q_DMAP for these runs.

    For Gaussian posteriors the weights follow from the covariances, exactly for any Gaussian prior. For
    others under a flat prior it is χ² with the measured dimensionality (Handley & Lemos 2019), which gives
    the right mean and variance whatever their shape.
    """
    try:
        shared = runs.shared(runs.sampled)[:-1]
        prior = SharedPrior.of(shared[0], runs.draws)
    except InputError as error:
        raise Withheld(f"It needs every shared parameter. {error}") from None
    singles = [_Constraint.of(samples, prior.precision) for samples in shared]
    weights = null_weights([single.fisher(single.shares) for single in singles], prior.precision)
    # 2 cov(ln L, ln P) is 2 var(ln L) without what a pull against the prior adds. For Gaussians it is Σ w.
    flat = prior.flat.all()
    dof = _combined(runs, lambda run: -2 * _offsets(run) * _offsets(run, None if flat else run.ln_posterior))
    is_measured = flat or all(run.ln_posterior is not None for run in runs.labelled.values())
    excess = dof.value - weights.sum() if is_measured else 0.0
    noise = math.hypot(dof.error, *(np.linalg.norm(single.errors) for single in singles))
    gaussian = abs(excess) < thresholds.DETECTED * noise + 0.1 and all(is_gaussian([s.term]) for s in singles)
    if not gaussian and not prior.competes_with(shared):
        if dof.value > max(thresholds.LEAST_DIMENSIONALITY, 2 * dof.error):
            dofs = np.maximum(dof.value + dof.error * _NODES, thresholds.LEAST_DIMENSIONALITY)
            return NullLaw([(np.ones(1), float(each)) for each in (dof.value, *dofs)], _NODE_WEIGHTS)
        if dof.value + 2 * dof.error < 1:
            raise Withheld(
                f"The shared dimensionality is {dof.value:.2f} ± {dof.error:.2f}. {_NOTHING_SHARED}"
            )
    resolved = null_weights(
        [single.fisher(single.shares * single.resolved) for single in singles], prior.precision
    )
    if resolved.max() < thresholds.DETECTED / math.sqrt(min(map(effective_size, shared))):
        found = ln_s(runs)
        if weights.max() < thresholds.LEAST_WEIGHT or abs(found.value) < thresholds.DETECTED * found.error:
            raise Withheld(_NOTHING_SHARED)
    signs = np.random.default_rng(0).choice([-1, 1], (_REDRAWS, len(singles), shared[0].dim))
    redrawn = [
        null_weights(
            [s.fisher(s.shares + sign * s.errors) for s, sign in zip(singles, draw, strict=True)],
            prior.precision,
        )
        for draw in (*signs, *-signs)
    ]
    # Only what noise cannot explain.
    excess = 0.0 if gaussian else math.copysign(math.sqrt(max(excess**2 - noise**2, 0)), excess)
    return NullLaw([(each, 1.0) for each in (weights, *redrawn)], np.ones(len(redrawn)), excess)


def significance(runs: Runs, law: NullLaw) -> Significance:
    """The chance of so low a suspiciousness if the data agree."""
    loss = ln_s(runs).scaled(-2)
    return law.significance(loss.value, loss.error, centred=True)


def q_dmap(runs: Runs, law: NullLaw) -> Tension:
    """The loss in χ² at the posterior's peak on joining the data (Raveri & Hu 2019)."""
    peaks, errors = np.array([_at_peak(run) for run in runs.labelled.values()]).T
    value, error = 2 * float(peaks[:-1].sum() - peaks[-1]), 2 * float(np.linalg.norm(errors))
    found = law.significance(value, error, centred=False)
    return Tension(**asdict(found), value=value, error=error, dof=round(law.mean, 6))


@dataclass(frozen=True, eq=False)
class _Constraint:
    """What one data set adds to the prior, in modes that have unit variance in its posterior."""

    term: Term
    axes: Array
    shares: Array
    """The fraction of each mode's precision that the data supply."""
    errors: Array
    resolved: Array
    """Which shares stand out of the noise."""

    @classmethod
    def of(cls, samples: Samples, precision: Array) -> "_Constraint":
        """From a posterior's covariance C and the prior's precision Π: the Fisher matrix is C⁻¹ − Π."""
        replicas = moments(samples)
        cov = replicas.covs[0]
        found = modes(cov - cov @ precision @ cov, cov, replicas.jackknife)
        shares = np.clip(found.denoised(), 0, 1)
        errors = np.sqrt(np.diag(found.noise))
        resolved = np.arange(len(shares)) < found.resolved()
        errors[~resolved] /= math.sqrt(np.sum(~resolved) or 1)  # only their mean is measured
        return cls(Term(samples, found.axes * np.sqrt(shares)[:, None]), found.axes, shares, errors, resolved)

    def fisher(self, shares: Array) -> Array:
        """R with the Fisher matrix RᵀR, if the data supply these shares."""
        return np.asarray(self.axes * np.sqrt(np.maximum(shares, 0))[:, None])


def null_weights(roots: Sequence[Array], precision: Array) -> Array:
    """The eigenvalues of Q as a quadratic form in the true parameters and each data set's noise.

    Whitened data are Rθ + n. A run's peak misses θ by e = C (Rᵀn − Πθ), and there χ² = |Re − n|².
    """
    dim = len(precision)
    # Parameters may differ in scale by many powers of ten.
    scale = np.sqrt(np.diag(precision) + sum(np.sum(root**2, axis=0) for root in roots))
    roots = [root / scale for root in roots]
    values, vectors = np.linalg.eigh(precision / np.outer(scale, scale))
    prior = vectors.T * np.sqrt(np.maximum(values, 0))[:, None]
    size = dim * (1 + len(roots))

    def chi2(chosen: Sequence[int]) -> Array:
        design = np.vstack([prior, *(root * (index in chosen) for index, root in enumerate(roots))])
        basis, lengths, _ = np.linalg.svd(design, full_matrices=False)
        basis = basis[:, lengths > 1e-9]
        rows = np.concatenate([dim * (1 + index) + np.arange(dim) for index in chosen])
        residuals = (basis @ basis.T - np.eye(size))[rows]
        return np.asarray(residuals.T @ residuals)

    everything = range(len(roots))
    weights = np.linalg.eigvalsh(chi2(everything) - sum(chi2([index]) for index in everything))
    return np.asarray(weights[np.abs(weights) >= min(1e-6, np.abs(weights).max())])


def _ln_l(run: Run) -> Array:
    """ln L at the rows of a run that is known to have it."""
    assert run.ln_likelihood is not None
    return run.ln_likelihood


def _offsets(run: Run, values: Array | None = None) -> Array:
    """Values at the rows, by default ln L, less their mean."""
    values = _ln_l(run) if values is None else values
    return np.asarray(values - run.samples.weights @ values)


def _combined(runs: Runs, quantity: Callable[[Run], Array]) -> Measured:
    """The mean of a quantity in the joint run, less its means in the separate ones."""
    values = [(run.samples, quantity(run)) for run in runs.labelled.values()]
    *separate, joint = (Measured(float(run.weights @ each), mean_error(run, each)) for run, each in values)
    return joint - sum(separate[1:], separate[0])


def _at_peak(run: Run) -> tuple[float, float]:
    """ln L at the posterior's peak, approximately, and its error.

    In many dimensions no sample comes near the peak. For a Gaussian the fall of ln P from it has a gamma
    distribution of shape var(ln P), which gives the distance from the samples' upper tail.
    """
    from scipy.special import gammaincinv

    weights, ln_l = run.samples.weights, _ln_l(run)
    ln_p = ln_l if run.ln_posterior is None else run.ln_posterior
    offset = ln_p - weights @ ln_p
    if (shape := float(weights @ offset**2)) < 1e-9:
        return float(weights @ ln_l), 0.0
    count = float(np.clip(0.01 * (size := effective_size(run.samples)), 20, 100))
    levels = np.minimum(count / size * np.array([1, 4]), [0.25, 0.5])
    heights = quantiles(offset, weights, 1 - levels) + gammaincinv(shape, levels)
    gap = gammaincinv(shape, levels[0])
    from_shape = gammaincinv(shape + mean_error(run.samples, offset**2), levels[0]) - gap
    from_count = gammaincinv(shape, levels[0] * (1 + count**-0.5)) - gap
    # The second level would give the same height if the tail had that shape.
    error = math.hypot(from_shape, from_count, heights[0] - heights[1])
    slope = float(weights @ (offset * (ln_l - weights @ ln_l))) / shape
    height = max(heights[0], offset[weights > 0].max())
    # A pull against the prior gives ln L a part that ln P does not predict, and which averages out slowly.
    residuals = ln_l - weights @ ln_l - slope * offset
    of_regression = mean_error(run.samples, residuals * (1 + offset * height / shape))
    return float(weights @ ln_l + slope * height), math.hypot(slope * error, of_regression)
