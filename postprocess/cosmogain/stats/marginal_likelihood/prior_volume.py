"""The fraction of a prior box that survives cuts and failures of the theory."""

import math
from collections.abc import Callable

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import thresholds

_REPLICAS = 16
_MOST_DRAWS = 2**21
_LARGEST_STEP = 2**12
# The scatter of the replicas says little until this many draws have counted.
_LEAST_COUNTED = 400


def prior_fraction(
    dim: int,
    ln_cuts: Callable[[Array], Array] | None,
    computable: Callable[[Array], Array] | None = None,
    *,
    tolerance: float = 0.01,
    cut_tolerance: float = 0.001,
    seed: int = 0,
) -> Measured:
    """ln f, where f = ⟨exp(ln_cuts) × computable⟩ over the unit cube; both functions take points (n, dim).

    `ln_cuts` is 0 or −∞ for a cut, and may be any log-density, which f then normalises. `computable` is
    taken to be slow: it sees only points that pass the cuts, until its share is known to `tolerance`.
    """
    rng = np.random.default_rng(seed)
    cuts, peak = Measured(0.0, 0.0), -np.inf

    def weigh(cube: Array) -> tuple[Array, Array]:
        nonlocal peak
        assert ln_cuts is not None
        ln_weights = np.nan_to_num(ln_cuts(cube), nan=-np.inf, neginf=-np.inf)
        peak = max(peak, ln_weights.max())
        return ln_weights, np.ones(len(cube), dtype=bool)

    def compute(cube: Array) -> tuple[Array, Array]:
        """Which points the theory computes, of those that rejection sampling on the cuts lets it try."""
        assert computable is not None
        points, uniform = cube[:, :-1], cube[:, -1]
        tried = np.ones(len(cube), dtype=bool)
        if ln_cuts is not None:
            tried = ln_cuts(points) > peak + np.log(uniform)
        passed = tried.copy()
        if tried.any():
            passed[tried] = computable(points[tried])
        return np.where(passed, 0.0, -np.inf), tried

    if ln_cuts is not None:
        cuts = _ratio(weigh, dim, cut_tolerance, 256, rng, "pass the `prior:` functions")
    if computable is None:
        return cuts
    theory = _ratio(compute, dim + 1, tolerance, 32, rng, "can be computed by the theory")
    return cuts + theory


def _ratio(
    terms: Callable[[Array], tuple[Array, Array]],
    dim: int,
    tolerance: float,
    step: int,
    rng: np.random.Generator,
    what: str,
) -> Measured:
    """ln(Σ exp(first) / Σ second) of the `terms`, over Sobol' sequences whose scatter gives the error."""
    from scipy.special import logsumexp
    from scipy.stats import qmc

    sequences = [qmc.Sobol(dim, bits=52, rng=rng) for _ in range(_REPLICAS)]
    ln_sums, counts = np.full(_REPLICAS, -np.inf), np.zeros(_REPLICAS)
    drawn, error = 0, np.inf
    while drawn * _REPLICAS < _MOST_DRAWS and not (error <= tolerance and counts.sum() >= _LEAST_COUNTED):
        ln_terms, counted = terms(np.vstack([sequence.random(step) for sequence in sequences]))
        ln_sums = np.logaddexp(ln_sums, logsumexp(ln_terms.reshape(_REPLICAS, -1), axis=1))
        counts += counted.reshape(_REPLICAS, -1).sum(axis=1)
        drawn += step
        step = min(drawn, _LARGEST_STEP)
        if np.isfinite(ln_sums.max()):
            shares = np.exp(ln_sums - logsumexp(ln_sums))
            error = float(np.std(shares - counts / counts.sum(), ddof=1) * math.sqrt(_REPLICAS))
    if error > thresholds.WORST_PRIOR_FRACTION_ERROR:
        raise Withheld(
            f"Too few of {counts.sum():.0f} draws from the prior box {what} to measure the surviving "
            "fraction. Narrow the box, or make a narrow Gaussian the parameter's own prior."
        )
    return Measured(float(logsumexp(ln_sums) - math.log(counts.sum())), error)
