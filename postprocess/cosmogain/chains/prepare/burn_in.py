"""Whether rows are a Markov chain, and how many of them it spent finding the posterior."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.common.arrays import Array
from cosmogain.parameters import PARAMETERS, canonical

_PASSES = 3
# Cosmological parameters are watched first, and the log-posterior speaks for the rest.
_MOST_WATCHED = 20


def is_sorted(chain: Chain) -> bool:
    """Whether the rows are in order of probability, as a nested run's are. The first are then no burn-in."""
    return any(ln is not None and _monotonic(ln) for ln in (chain.log_posterior, chain.log_likelihood))


def _monotonic(values: Array) -> bool:
    """Whether many values only rise, or only fall."""
    steps = np.diff(values)
    return len(steps) > 20 and bool(steps.any()) and bool((steps >= 0).all() or (steps <= 0).all())


def is_correlated(chain: Chain, *, beyond_drift: bool) -> bool:
    """Whether, in some parameter, successive rows lie closer together than rows far apart.

    The draws of a nested run drift from the prior to the peak. To see `beyond_drift`, far is 100 rows.
    """
    lag = min(100, len(chain) // 10) if beyond_drift else len(chain) // 2
    weights = np.sqrt(chain.weights / chain.weights.max())
    near, far = weights[1:] * weights[:-1], weights[lag:] * weights[: len(chain) - lag]
    if not (lag and near.any() and far.any()):
        return False
    noise = 8 * np.sqrt(near @ near) / near.sum()
    for values in islice(_varying(chain), _MOST_WATCHED):
        apart = np.average((values[lag:] - values[:-lag]) ** 2, weights=far)
        if np.average(np.diff(values) ** 2, weights=near) < (1 - np.clip(noise, 0.1, 0.5)) * apart:
            return True
    return False


def find_burn_in(chain: Chain) -> tuple[int, ...]:
    """The rows to cut from each file: none, unless its start is unlike anything in the later halves.

    For the log-posterior and each watched parameter, the distance from the later halves' mean, less its
    usual size and scatter, is summed along the file. The transient ends where that sum peaks (a CUSUM).
    It counts only if the peak is twice any that the later halves reach, so slow mixing, heavy tails and
    visits to another mode are left alone.
    """
    ends = np.cumsum(chain.lengths)
    first = starts = ends - chain.lengths
    for _ in range(_PASSES):
        later = np.concatenate([np.arange((a + b) // 2, b) for a, b in zip(starts, ends, strict=True)])
        cuts = np.zeros(len(ends), dtype=int)
        for distance in _distances(chain, later):
            cuts = np.maximum(cuts, _transients(distance, later, starts, ends))
        if not cuts.any():
            break
        # The last of a transient is hidden in the scatter, so as much again goes, up to a tenth of the rest.
        starts = starts + cuts + np.minimum(cuts, (ends - starts - cuts) // 10)
    return tuple((starts - first).tolist())


def _varying(chain: Chain) -> Iterator[Array]:
    """The sampled columns that wander, cosmological ones first."""
    for name in sorted(chain.sampled, key=lambda name: canonical(name) not in PARAMETERS):
        values = chain.columns[name]
        if np.isfinite(values).all() and np.ptp(values) > 0 and not _monotonic(values):
            yield values


def _distances(chain: Chain, later: Array) -> Iterator[Array]:
    """Measures of how far each row is from the `later` rows: one overall, and one for each parameter."""
    series = list(islice(_varying(chain), _MOST_WATCHED))
    log_posterior = chain.log_likelihood if chain.log_posterior is None else chain.log_posterior
    if log_posterior is not None and np.ptp(log_posterior) > 0:
        yield np.minimum(np.abs(log_posterior - log_posterior[later].mean()), 1e30)
    elif len(series) > 1 and len(later) > 10 * len(series):
        # A start can be far across a narrow degeneracy, and yet ordinary in each parameter.
        offsets = np.column_stack([(v - v[later].mean()) / (v[later].std() or 1) for v in series])
        precision = np.linalg.pinv(np.cov(offsets[later].T), rcond=1e-10, hermitian=True)
        yield np.einsum("ij,ij->i", offsets @ precision, offsets)
    for values in series:
        yield (values - values[later].mean()) ** 2


def _transients(distance: Array, later: Array, starts: Array, ends: Array) -> Array:
    """The rows at each file's start over which this distance is unusually large."""
    usual = distance[later]
    cuts = np.zeros(len(ends), dtype=int)
    if len(usual) < 20 or not (scatter := usual.std()) > 0:
        return cuts
    excess = np.minimum((distance - usual.mean()) / scatter - 1, 1e6)
    running = np.cumsum(excess[later])
    threshold = 2 * np.max(running - np.minimum.accumulate(np.minimum(running, 0)))
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        running = np.cumsum(excess[start:end])
        peak = int(running.argmax()) if end > start else 0
        # A later excursion is no burn-in: the sum has to rise from the first row on.
        if end > start and running[peak] > threshold and running[: peak + 1].min() > -threshold / 10:
            cuts[index] = peak + 1
    return cuts
