"""The significance of the Δχ² between the best fits of nested models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, gammaln, logsumexp, ndtri

from cosmogain.common.arrays import Array
from cosmogain.common.errors import listed
from cosmogain.common.results import Withheld
from cosmogain.parameters import PARAMETERS, canonical
from cosmogain.stats import thresholds

_ANGLES, _SPHERE, _NODES = 720, 2**11, 24
_MOST_BOUNDED, _MOST_DEFINED = 3, 2
_SPAN = 0.02  # Directions with less of the largest singular value hold under 0.1% of any signal.


@dataclass(frozen=True, eq=False)
class Nesting:
    """How an extended model holds the simple one.

    Attributes:
        null: The value of each extra parameter at which the two are the same.
        bounds: The limits (k, 2) of those parameters.
        responses: The change (D, k) of the whitened data for a unit of each, less what the shared parameters
            can absorb, so that RᵀR is their Fisher matrix. There is one for each value of the `undefined`.
        undefined: Further extra parameters, which have no effect at the null.
        interior: The number of yet others, whose null values are unknown and taken to be far from any bound.
    """

    null: Mapping[str, float]
    bounds: Array
    responses: Sequence[Array]
    undefined: tuple[str, ...] = ()
    interior: int = 0

    @property
    def room(self) -> Array:
        """The signed distance from each null value to a bound that is near it; infinite if none is."""
        offsets = self.bounds - np.array([*self.null.values()])[:, None]
        nearer = np.where(-offsets[:, 0] <= offsets[:, 1], np.minimum(offsets[:, 0], -1e-300), offsets[:, 1])
        return np.where(np.abs(nearer) < thresholds.NEAR_BOUND * np.ptp(self.bounds, axis=1), nearer, np.inf)


def extra_parameters(simple: Sequence[str], extended: Sequence[str]) -> list[str]:
    """The parameters that only the extended model samples, if it samples all of the simple one's."""
    first, second = ({canonical(name) for name in names} for names in (simple, extended))
    extra, lost = (
        [n for n in extended if canonical(n) not in first],
        [n for n in simple if canonical(n) not in second],
    )
    if lost and extra:
        raise Withheld(f"The models are not nested: only the first varies {listed(lost)}. So Δχ² has no σ.")
    if lost:
        raise Withheld(f"Only the first model varies {listed(lost)}. For a σ, give the simpler model first.")
    if not extra:
        raise Withheld("The models vary the same parameters, so neither extends the other, and Δχ² has no σ.")
    return extra


def null_value(name: str, fixed: Mapping[str, float]) -> float | None:
    """The value at which the simple model holds a parameter: as it states, or else as in flat ΛCDM."""
    known = PARAMETERS.get(canonical(name))
    return fixed.get(name, fixed.get(canonical(name), known.standard if known else None))


def require_within(null: Mapping[str, float], bounds: Array) -> None:
    """Raise `Withheld` if the extended model's prior leaves out the simple model."""
    for (name, value), (low, high) in zip(null.items(), bounds, strict=True):
        if not low <= value <= high:
            raise Withheld(f"The models are not nested: the prior of {name} leaves out {value:g}.")


def marginal_response(extra: Array, shared: Array, prior_cov: Array) -> Array:
    """The whitened data's slopes in the `extra` parameters, less what the `shared` ones can absorb."""
    basis = np.linalg.qr(np.vstack([shared @ np.linalg.cholesky(prior_cov), np.eye(len(prior_cov))]))[0]
    padded = np.vstack([extra, np.zeros((len(prior_cov), extra.shape[1]))])
    return np.asarray(padded - basis @ (basis.T @ padded))


def log_p_value(improvement: float, nesting: Nesting) -> tuple[float, str]:
    """ln of the chance that the extended model lowers χ² this much if the simple one is true; and the method.

    That is χ² with a degree of freedom for each extra parameter (Wilks 1938), unless a null value is on or
    near a bound (Chernoff 1954), or a parameter is undefined at the null (Davies 1977). Then the data are
    whitened noise z = r n, and the improvement is the largest 2 z·m − |m|² of any allowed signal m. It
    reaches c at r = min (c + |m|²) / (2 n·m), and p is the mean over directions n of the chance of a larger
    r. The model is taken to be linear about the null.
    """
    names, room, count = [*nesting.null], nesting.room, len(nesting.null) + nesting.interior
    require_within(nesting.null, nesting.bounds)
    if improvement < -thresholds.MOST_WORSE_FIT:
        raise Withheld("The extended model fits worse, so the two are not nested or a best fit was missed.")
    c = max(improvement, thresholds.BEST_FIT_TOLERANCE)
    if nesting.undefined:
        log_p = _searched(c, nesting.responses, room)
        method = f"allowing for the search over {listed(nesting.undefined)}, in a linear approximation"
    else:
        covariance = _covariance(nesting.responses[0])
        near = np.abs(room) < np.sqrt(c * np.diag(covariance))
        log_p = _bounded(c, covariance[np.ix_(near, near)], room[near], count - int(near.sum()))
        method = f"for {count} extra parameter{'s' * (count > 1)}"
        if near.any():
            method += f", allowing for the bound on {listed([names[i] for i in np.flatnonzero(near)])}"
    return (min(log_p, 0.0) if improvement > thresholds.BEST_FIT_TOLERANCE else 0.0), method


def _bounded(c: float, covariance: Array, room: Array, free: int) -> float:
    """ln p for these bounded parameters, whose improvement adds to the χ² of the `free` ones."""
    if not room.size:
        return float(_log_tail(free, np.array(c)))
    if room.size > _MOST_BOUNDED:
        raise Withheld(f"More than {_MOST_BOUNDED} extra parameters have their null values at a bound.")
    units = _directions(room.size)
    reach, cosines = _reach(units @ np.linalg.cholesky(covariance).T, room), units @ units.T
    if not free:
        return _log_chance(c, cosines, reach, room.size)
    # The free parameters gain t = c sin²φ, which makes both ends of the convolution smooth.
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    angle = (nodes + 1) * math.pi / 4
    t, steps = c * np.sin(angle) ** 2, c * np.sin(2 * angle) * weights * math.pi / 4
    density = (free / 2 - 1) * np.log(t / 2) - t / 2 - gammaln(free / 2) - math.log(2)
    rest = np.array([_log_chance(c - each, cosines, reach, room.size) for each in t])
    return float(np.logaddexp(logsumexp(density + rest, b=steps), _log_tail(free, np.array(c))))


def _searched(c: float, responses: Sequence[Array], room: Array) -> float:
    """ln p where the signal can be that of any of these responses."""
    if room.size > _MOST_DEFINED:
        raise Withheld("Some of its parameters have no effect at the null, and the others are too many.")
    units, signals, reaches = _directions(room.size)[:: 8 if room.size > 1 else 1], [], []
    for response in responses:
        steps = units @ np.linalg.cholesky(_covariance(response)).T
        signals.append(steps @ response.T)
        reaches.append(_reach(steps, room))
    left, sizes, _ = np.linalg.svd(np.vstack(signals), full_matrices=False)
    spanned = (left * sizes)[:, sizes > _SPAN * sizes[0]]
    spanned /= np.linalg.norm(spanned, axis=1, keepdims=True).clip(1e-150)
    dim = spanned.shape[1]
    noise = _directions(dim, 4 * _SPHERE)
    return _log_chance(c, noise @ spanned.T, np.concatenate(reaches), dim)


def _covariance(response: Array) -> Array:
    """The inverse of the Fisher matrix RᵀR, which is huge along what the data cannot see."""
    fisher = response.T @ response
    return np.asarray(np.linalg.inv(fisher + np.diag(1e-9 * np.diag(fisher) + 1e-100)))


def _reach(steps: Array, room: Array) -> Array:
    """How many of each step (n, k) from the null stay within the bounds."""
    towards = np.where(np.signbit(room), -steps, steps)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.where(towards > 0, np.abs(room) / towards, np.inf).min(axis=1))


def _log_chance(c: float, cosines: Array, reach: Array, dim: int) -> float:
    """ln p from the cosines between directions of the noise (rows) and of signals that have this reach."""
    length = np.minimum(reach, math.sqrt(c))
    inverse_radius = (cosines * (2 * length / (c + length**2))).max(axis=1).clip(1e-100)
    return float(logsumexp(_log_tail(dim, inverse_radius**-2)) - math.log(len(cosines)))


def _log_tail(dof: int, chi2: Array) -> Array:
    """ln Pr(χ²_dof > chi2), by its asymptotic series where the probability is too small for a float."""
    a, x = dof / 2, chi2 / 2
    tail = gammaincc(a, x)
    far = (a - 1) * np.log(x) - x - gammaln(a) + (a - 1) / x
    return np.asarray(np.where(tail > 1e-300, np.log(tail.clip(1e-300)), far))


def _directions(dim: int, count: int = _SPHERE) -> Array:
    """Unit vectors that cover a sphere evenly."""
    if dim == 1:
        return np.array([[1.0], [-1.0]])
    if dim == 2:
        angles = (np.arange(_ANGLES) + 0.5) * 2 * math.pi / _ANGLES
        return np.column_stack([np.cos(angles), np.sin(angles)])
    from scipy.stats import qmc

    normal = ndtri(qmc.Sobol(dim, rng=0).random(count).clip(1e-12))
    return np.asarray(normal / np.linalg.norm(normal, axis=1, keepdims=True))
