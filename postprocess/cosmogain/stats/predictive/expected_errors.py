"""Each parameter's expected error, and the figure of merit of a pair, from the mocks' posteriors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.linalg import whitener
from cosmogain.stats.predictive.mock_gains import MockGains
from cosmogain.stats.predictive.prior_predictive import Predictive
from cosmogain.stats.samples.weighted import Samples, as_floats, default_names

_DARK_ENERGY = ("w", "wa")
_CONSTANT = 1e-10  # a relative spread that is only rounding
_MOST_CORRELATION = 1 - 1e-8


@dataclass(frozen=True, eq=False)
class Quantities:
    """The prior's draws of the parameters that get errors, of which the first `sampled` are not derived."""

    prior: Samples
    sampled: int
    pair: tuple[str, str] | None

    @cached_property
    def _scale(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.prior.cov)))

    @cached_property
    def columns(self) -> Array:
        """The parameters standardised, and then the whitened pair and its sum, which give its covariance."""
        columns: Array = (self.prior.values - self.prior.mean) / self._scale
        if self.pair is None:
            return columns
        pair = self.prior.select(self.pair)
        white = (pair.values - pair.mean) @ whitener(pair.cov).T
        return np.column_stack([columns, white, white.sum(axis=1)])

    @property
    def central_draw(self) -> int:
        """The draw that is nearest to the prior's mean."""
        return int(np.sum(self.columns[:, : self.sampled] ** 2, axis=1).argmin())

    def before(self) -> dict[str, Any]:
        """The prior's fields of a `Forecast`."""
        merit = float(np.linalg.det(self.prior.select(self.pair).cov) ** -0.5) if self.pair else None
        return {"errors_before": self._named(self._scale), "figure_of_merit_before": merit, "pair": self.pair}

    def after(self, mocks: MockGains) -> dict[str, Any]:
        """The posteriors' fields. From n samples, σ is low by 1 / 4n, and ln det of a pair by 3 / n."""
        sizes = np.maximum(mocks.sizes, 3)
        ratios = np.sqrt(mocks.spreads[:, : self.prior.dim]) * (1 + 0.25 / sizes[:, None])
        found: dict[str, Any] = {"errors": self._named(ratios.mean(axis=0) * self._scale)}
        if self.pair:
            first, second, both = mocks.spreads[:, -3:].T
            determinant = first * second - (both - first - second) ** 2 / 4
            # A posterior that rests on one or two draws has no area.
            log_area = (np.log(np.maximum(determinant, 1e-300)) + 3 / sizes)[mocks.sizes > 3] / 2
            merit = self.before()["figure_of_merit_before"] * math.exp(-log_area.mean())
            # One bit is at most a factor of 2 in the area.
            error = math.hypot(mocks.error(log_area), math.sqrt(mocks.pool_noise), LN2 * mocks.bias)
            found |= {"figure_of_merit": merit, "figure_of_merit_err": merit * error}
        return found

    def samples(self, columns: Array, weights: Array) -> Samples:
        """Weighted rows of `columns`, as values of the parameters."""
        values = self.prior.mean + self._scale * columns[:, : self.prior.dim]
        return Samples(values, weights, names=self.prior.names)

    def _named(self, values: Array) -> dict[str, float]:
        return dict(zip(self.prior.names, values.tolist(), strict=True))


def quantities_of(
    prior: Predictive,
    names: Sequence[str] | None,
    derived: Mapping[str, ArrayLike] | None,
    pair: Sequence[str] | None,
) -> Quantities | None:
    """Check these arguments of `forecast`. Parameters that do not vary are left out."""
    points = prior.y[:, :0] if prior.points is None else prior.points
    sampled = points[:, : points.shape[1] - len(prior.nuisance)].T
    if len(labels := default_names(len(sampled)) if names is None else names) != len(sampled):
        raise InputError(f"Expected {len(sampled)} names for the columns of `points`, got {len(labels)}.")
    columns = dict(zip(labels, sampled, strict=True))
    for name, given in (derived or {}).items():
        if (values := as_floats(given, name)).shape != prior.kept.shape:
            raise InputError(f"Expected {name} of shape {prior.kept.shape}, got {values.shape}.")
        columns.setdefault(name, values[prior.kept])
    columns = {name: x for name, x in columns.items() if np.ptp(x) > _CONSTANT * np.abs(x).max()}
    chosen = checked_pair(pair, [*columns])
    if not columns:
        return None
    samples = Samples(np.column_stack([*columns.values()]), np.exp(prior.log_weights), names=[*columns])
    if (
        chosen
        and np.linalg.det(cov := samples.select(chosen).cov) < (1 - _MOST_CORRELATION) * cov.diagonal().prod()
    ):
        raise InputError(f"{chosen[0]} fixes {chosen[1]}, so they have no figure of merit.")
    return Quantities(samples, len(columns.keys() & labels), chosen)


def checked_pair(pair: Sequence[str] | None, names: Sequence[str]) -> tuple[str, str] | None:
    """The two parameters of a figure of merit, which must be among these."""
    if pair is None:
        return _DARK_ENERGY if {*_DARK_ENERGY} <= {*names} else None
    if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"A figure of merit is of two different parameters, not {pair!r}.")
    for name in pair:
        if name not in names:
            raise unknown("parameter for the figure of merit", name, names)
    return pair[0], pair[1]
