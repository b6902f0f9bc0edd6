"""The evidence from posterior samples and ln P at them, with no new likelihood call."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.stats.density.fitted import fit_density
from cosmogain.stats.marginal_likelihood.support import contrast, find_boundaries, within
from cosmogain.stats.marginal_likelihood.target import fit_surrogate
from cosmogain.stats.quantiles import quantiles
from cosmogain.stats.samples.adapters import as_samples
from cosmogain.stats.samples.convergence import effective_size, mean_error, r_minus_one
from cosmogain.stats.samples.folds import fold_labels, subset
from cosmogain.stats.samples.weighted import Samples, require_spread
from cosmogain.stats.tension.run import at_rows

MOST_PARAMETERS = 50
_DRAWS = 16_000
_BOUNDARY_DRAWS = 6000
_MOST_FITTED_ROWS = 20_000
_MOST_TESTED_ROWS = 100_000
# The share of the posterior, lowest in density, that the target leaves out.
_TAIL = 0.02
_TAIL_PER_MISFIT = 0.3
_WORST_R_MINUS_ONE = 1.0
_WORST_ERROR = 0.5
_WORST_MISFIT = 2.0
_WORST_LEAK = 0.125
# One missing Gaussian parameter makes ln P scatter by more than this.
_ROUGH = 0.3
# The allowances that make up the systematic error. One statistic shows only part of a leak.
_SEEN_LEAK = 1.5
# A rough model leaks mass that no row can show. On posteriors of known Z, about this × misfit² × the Pareto
# tail of φ / P, which is heavy if the misses are due to a thin feature.
_UNSEEN_LEAK, _LIGHT_TAIL = 2.0, 0.15
# With a Pareto tail above 0.5, φ / P has no variance and its mean comes out low. The rest allows for noise.
_WORST_TAIL = 0.55


@dataclass(frozen=True)
class Evidence:
    """ln Z and its total 1σ error, or None with a `reason`."""

    ln_z: float | None
    ln_z_err: float | None
    reason: str | None = None
    misfit: float | None = None
    """The scatter of ln P about its model, at rows that the model was not fitted to."""
    ln_z_sys_err: float | None = None
    """The systematic part of `ln_z_err`, in quadrature: allowances for mass of the model where P has none."""


@dataclass(frozen=True, eq=False)
class _Half:
    ln_ratios: Array
    """ln(φ / P) at each row."""
    misses: Array
    """The model of ln P, less ln P."""
    norm_error: float
    leak: float


def evidence(
    samples: Any, ln_posterior: ArrayLike, *, allowed: Callable[[Array], Array] | None = None, seed: int = 0
) -> Evidence:
    """ln ∫ P, from samples of P in all of its parameters and ln P = ln L + ln prior at their rows.

    For any normalised φ that is zero wherever P is, 1 / Z = ⟨φ / P⟩ (Gelfand & Dey 1994), and the nearer φ
    is to P / Z, the smaller the error. So φ is a regression on ln P, fitted to one half of the rows and
    averaged over the other. `allowed` says which points (n, d) pass the prior's cuts, if that is known.
    """
    source = as_samples(samples)
    ln_p = at_rows(source, ln_posterior, "ln_posterior")
    require_spread(source, "sample")
    try:
        return _estimate(source, ln_p, allowed, np.random.default_rng(seed))
    except Withheld as reason:
        return Evidence(None, None, str(reason))


def _estimate(
    source: Samples, ln_p: Array, allowed: Callable[[Array], Array] | None, rng: np.random.Generator
) -> Evidence:
    _require_enough(source)
    kept = _every_few(source.weights > 1e-9 * source.weights.max(), _MOST_TESTED_ROWS)
    source, offset = subset(source, kept), float(source.weights @ ln_p)
    ln_p = ln_p[kept] - offset
    folds = fold_labels(source, 2)
    ln_ratios, misses = np.empty((2, len(source)))
    variance = leak = 0.0
    for fold in (0, 1):
        fitted, tested = _every_few(folds != fold, _MOST_FITTED_ROWS), folds == fold
        half = _half(subset(source, fitted), ln_p[fitted], subset(source, tested), ln_p[tested], allowed, rng)
        ln_ratios[tested], misses[tested] = half.ln_ratios, half.misses
        variance += (source.weights[tested].sum() * half.norm_error) ** 2
        leak = max(leak, half.leak)
    inside = np.isfinite(ln_ratios)
    ratios = np.exp(ln_ratios - ln_ratios.max())
    mean = float(source.weights @ ratios)
    misfit = math.sqrt(np.cov(misses[inside], aweights=source.weights[inside], ddof=0))
    tail = _pareto_tail(ln_ratios[inside], source.weights[inside])
    systematic = math.hypot(_SEEN_LEAK * leak, _UNSEEN_LEAK * max(tail, _LIGHT_TAIL) * misfit**2)
    error = math.hypot(mean_error(source, ratios) / mean, math.sqrt(variance), systematic)
    is_poor = leak > _WORST_LEAK or error > _WORST_ERROR or tail > _WORST_TAIL
    # The other checks compare the samples with the model, and mean nothing unless that follows ln P.
    if (misfit > _ROUGH and is_poor) or _is_noise(subset(source, inside), misses[inside], misfit):
        raise _rough(misfit, source.dim)
    if leak > _WORST_LEAK:
        raise Withheld(
            "The samples avoid a region where the trend of ln P says they should be. Either the posterior "
            "has a hard edge too intricate to follow, or the run has not converged."
        )
    if is_poor:
        raise Withheld(
            "The posterior is thin and curved in a way that the model of ln P does not follow, so ln Z would "
            "come out high. Run the chain for longer, or use a nested sampler."
        )
    ln_z = offset - float(ln_ratios.max()) - math.log(mean)
    return Evidence(ln_z, error, misfit=misfit, ln_z_sys_err=systematic)


def _rough(misfit: float, dim: int) -> Withheld:
    return Withheld(
        f"ln P scatters by {misfit:.2g} about the best smooth function of the {dim} parameters. "
        "Either it depends on columns that are missing, or the run is too short for its shape."
    )


def _pareto_tail(logs: Array, weights: Array) -> float:
    """Hill's estimate of the tail's shape, from the highest tenth."""
    excess = logs - quantiles(logs, weights / weights.sum(), np.array([0.9]))[0]
    return float(np.average(excess[excess >= 0], weights=weights[excess >= 0]))


def _require_enough(source: Samples) -> None:
    if source.dim > MOST_PARAMETERS:
        raise Withheld(f"The evidence takes up to {MOST_PARAMETERS} parameters, not {source.dim}.")
    # The values of ln P correct for a slow direction, such as the hops between two modes.
    size = np.median([effective_size(source.select([name])) for name in source.names])
    if size < (needed := 40 + 4 * source.dim):
        raise Withheld(
            f"The rows are worth {size:.0f} independent samples, and {source.dim} parameters need {needed}. "
            "Run the chain for longer."
        )
    if (spread := r_minus_one(source) or 0) > _WORST_R_MINUS_ONE:
        raise Withheld(f"The chains have not converged: R − 1 is {spread:.2g}.")


def _every_few(mask: Array, most: int) -> Array:
    return np.asarray(mask & (np.cumsum(mask) % -(-np.count_nonzero(mask) // most) == 0))


def _half(
    fitted: Samples,
    ln_p: Array,
    tested: Samples,
    tested_ln_p: Array,
    allowed: Callable[[Array], Array] | None,
    rng: np.random.Generator,
) -> _Half:
    """φ from the fitted rows, at the tested ones."""
    # Without bounds to cut it, the density's normalisation is exact.
    density = fit_density(Samples(fitted.values, fitted.weights, names=fitted.names, lengths=fitted.lengths))
    ln_density = density.log_pdf(fitted.values)
    floor = quantiles(ln_p, fitted.weights, np.array([_TAIL]))[0] - 1e-3
    core = (ln_p > floor - 1) & np.isfinite(ln_density)
    fitted, ln_p, ln_density = subset(fitted, core), ln_p[core], ln_density[core]
    model = fit_surrogate(fitted, ln_p, density, ln_density)
    if model.misfit > _WORST_MISFIT:
        raise _rough(model.misfit, fitted.dim)
    # The worse the model, the more of the outskirts it must leave out, where it may have mass that P lacks.
    tail = min(_TAIL + _TAIL_PER_MISFIT * model.misfit, 0.3)
    floor = max(floor, quantiles(ln_p, fitted.weights, np.array([tail - _TAIL]))[0] - 1e-3)
    levels = np.array([tail, 2 * fitted.dim - tail]) / (2 * fitted.dim)
    low, high = np.array([quantiles(x, fitted.weights, levels) for x in fitted.values.T]).T
    # Where the model exceeds the density by more than ln P does at the samples, it is extrapolating.
    ceiling = quantiles(ln_p - ln_density, fitted.weights, np.array([1 - tail]))[0]

    def evaluate(points: Array) -> tuple[Array, Array, Array]:
        ln_density = density.log_pdf(points)
        valid = np.isfinite(ln_density) & ((points >= low) & (points <= high)).all(1)
        if allowed is not None:
            valid[valid] = allowed(points[valid])
        ln_model = np.full(len(points), -np.inf)
        ln_model[valid] = model(points[valid], ln_density[valid])
        return (
            np.where(ln_model > floor, np.minimum(ln_model, ln_density + ceiling), -np.inf),
            ln_model,
            ln_density,
        )

    draws = density.sample(_BOUNDARY_DRAWS + _DRAWS, rng)
    ln_target, _, ln_proposal = evaluate(draws)
    masses, white = np.exp(ln_target - ln_proposal - ceiling), model.basis.white
    inner = (ln_p > floor) & ((fitted.values >= low) & (fitted.values <= high)).all(axis=1)
    # The draws that place the fences cannot also measure what they leave.
    placing, measuring = slice(_BOUNDARY_DRAWS), slice(_BOUNDARY_DRAWS, None)
    boundaries = find_boundaries(
        white(fitted.values[inner]),
        fitted.weights[inner],
        white(draws[placing]),
        masses[placing],
        effective_size(fitted),
    )
    masses *= within(boundaries, white(draws))
    if not (masses[placing].any() and masses[measuring].any()):
        raise Withheld("No smooth density follows these samples.")
    inner &= within(boundaries, white(fitted.values))
    statistic = contrast(
        white(fitted.values[inner]), fitted.weights[inner], white(draws[placing]), masses[placing]
    )
    drawn, masses = Samples(statistic(white(draws[measuring])), masses[measuring]), masses[measuring]
    ln_target, ln_model, _ = evaluate(tested.values)
    ln_target = (
        np.where(within(boundaries, white(tested.values)), ln_target, -np.inf)
        - ceiling
        - math.log(masses.mean())
    )
    if not np.isfinite(ln_target).any():
        raise Withheld("The two halves of the samples do not overlap: the run has not converged.")
    ln_ratios = ln_target - tested_ln_p
    weights = tested.weights * np.exp(ln_ratios - ln_ratios.max())
    leak = _leak(Samples(statistic(white(tested.values)), weights, lengths=tested.lengths), drawn)
    return _Half(
        ln_ratios, ln_model - tested_ln_p, float(masses.std() / masses.mean() / math.sqrt(_DRAWS)), leak
    )


def _leak(reweighted: Samples, drawn: Samples) -> float:
    """Roughly how much of φ lies where P is zero, from one statistic.

    Unless φ leaks, that has the same mean over the rows reweighted to φ as over φ's own draws.
    """
    noise = sum(mean_error(samples, samples.values[:, 0]) ** 2 for samples in (reweighted, drawn))
    difference = abs(reweighted.mean[0] - drawn.mean[0])
    return difference / math.sqrt(drawn.cov[0, 0]) if difference > 4 * math.sqrt(noise) else 0.0


def _is_noise(samples: Samples, misses: Array, misfit: float) -> bool:
    """Whether neighbouring rows miss the model independently, as if by a parameter that is not there."""
    if misfit < _ROUGH or samples.dim > 8:
        return False
    from scipy.spatial import KDTree

    white = np.linalg.solve(np.linalg.cholesky(samples.cov), samples.values.T).T
    # A chain's own neighbours would share the missing parameter, so they come from its other half.
    middle = len(samples) // 2
    asked = np.arange(0, middle, -(-middle // 2000))
    nearest = middle + KDTree(white[middle:]).query(white[asked])[1]
    (one, both), (_, other) = np.cov(misses[asked], misses[nearest], aweights=samples.weights[asked])
    return bool(both < 0.15 * math.sqrt(one * other))
