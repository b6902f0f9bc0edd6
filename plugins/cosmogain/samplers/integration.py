"""Importance nested sampling with nautilus (Lange 2023), on arrays and one batch at a time."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import brief

# nautilus's own networks take longer to train than a cheap likelihood takes to sample.
_NETWORK = {"hidden_layer_sizes": (48, 24), "max_iter": 40, "n_iter_no_change": 4, "batch_size": 400}
# Of Z, in the live points. On a plateau no bound can shrink, and it falls only as one over the calls.
_LAST_SHARE, _LAST_SHARE_ON_A_PLATEAU = 0.01, 0.1
_LEAST_WEIGHT = 1e-30
_CALLS_WITHOUT_A_FINITE_VALUE = 1_000_000


@brief("ln_z", "calls")
@dataclass(frozen=True, eq=False)
class Draws:
    """Independent, importance-weighted draws from a posterior, and its evidence."""

    points: Array
    weights: Array
    """They sum to one."""
    ln_likelihood: Array
    extras: Array
    """The further columns (n, k) that the likelihood returned."""
    ln_z: float
    ln_z_err: float
    calls: int


class Integration:
    """The evidence Z = ∫ L(transform(u)) du over the unit cube, and samples of the posterior.

    It is importance nested sampling with nautilus (Lange 2023). The draws that built the bounds are
    discarded, since keeping them would bias Z.

    Args:
        transform: From points (n, dim) of the unit cube to the parameters.
        ln_likelihood: From parameters (n, dim) to ln L (n,), or to (n, 1 + k) with k further columns to keep.
        dim: The number of parameters.
        seed: The seed of all draws.
        n_live: The number of live points.
        n_eff: The effective draws at which it ends. The error of ln Z is about 1 / √n_eff.
        n_networks: The neural networks that tighten each bound.
        n_batch: The points in each call of the functions.
        saved: A file that `save` wrote, to continue from.
    """

    def __init__(
        self,
        transform: Callable[[Array], Array],
        ln_likelihood: Callable[[Array], Array],
        dim: int,
        *,
        seed: int = 0,
        n_live: int = 1000,
        n_eff: float = 10_000,
        n_networks: int = 1,
        n_batch: int = 256,
        saved: Path | None = None,
    ) -> None:
        from nautilus import Sampler

        if n_live < 2 * (dim + 50):
            raise InputError(f"n_live is {n_live}, but {dim} parameters need at least {2 * (dim + 50)}.")
        self._ln_likelihood, self._n_eff = ln_likelihood, n_eff
        self._sampler = Sampler(
            lambda cube: transform(cube[:, :dim]),
            self._evaluate,
            # nautilus needs two dimensions; an idle one changes nothing.
            n_dim=max(dim, 2),
            n_live=n_live,
            # Building a bound is most of nautilus's own time, and this halves their number.
            n_update=3 * n_live,
            n_networks=n_networks,
            neural_network_kwargs=_NETWORK,
            n_batch=n_batch,
            vectorized=True,
            seed=seed,
            filepath=saved,
        )
        # nautilus would update the file in place, which a kill could corrupt.
        self._sampler.filepath = None

    @property
    def calls(self) -> int:
        """The evaluations of the likelihood so far."""
        return int(self._sampler.n_like)

    def run(self) -> Draws:
        """Integrate to the end, and return the weighted draws with ln Z."""
        while not self.step():
            pass
        return self.draws()

    def step(self) -> bool:
        """Evaluate one more batch, unless the run is over. True once it is."""
        sampler = self._sampler
        outermost = sampler.bounds[:1]
        with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
            warnings.filterwarnings("ignore", module="sklearn")
            done = sampler.run(
                f_live=_LAST_SHARE_ON_A_PLATEAU if self._on_a_plateau() else _LAST_SHARE,
                n_eff=self._n_eff,
                n_like_max=self.calls + 1,
                discard_exploration=True,
            )
        if outermost and sampler.bounds[0] is not outermost[0]:
            # nautilus drops a shell that holds no point, but reads its first bound back as the whole cube.
            sampler.bounds[0] = outermost[0]
        if self.calls > _CALLS_WITHOUT_A_FINITE_VALUE and not np.isfinite(sampler.log_z):
            raise InputError(f"The likelihood is zero at all {self.calls} points drawn from the prior.")
        return bool(done)

    def progress(self) -> str:
        """The run's progress, as a line for the log."""
        sampler = self._sampler
        if sampler.explored:
            return f"{self.calls} calls, sampling: {sampler.n_eff:.0f} of {self._n_eff:.0f} effective draws"
        with np.errstate(invalid="ignore"):
            live = sampler.f_live
        return f"{self.calls} calls, exploring: the live points hold {live:.1%} of Z, and must fall to 1%"

    def evaluated(self, count: int) -> tuple[Array, Array]:
        """Up to `count` of the points so far, and the rows that the likelihood gave for them.

        They are drawn without replacement: the best, and then by turns from the posterior and from all alike.
        """
        sampler, rng = self._sampler, np.random.default_rng(self.calls)
        ln_l = np.concatenate(sampler.log_l)
        sizes = np.array([len(shell) for shell in sampler.log_l])
        ln_volumes = np.repeat(np.nan_to_num(sampler.shell_log_v) - np.log(np.maximum(sizes, 1)), sizes)
        # Sorting with Gumbel noise draws in proportion to the weights.
        by_weight = np.argsort(-(ln_l + ln_volumes + rng.gumbel(size=ln_l.size)))
        turns = np.column_stack([by_weight, rng.permutation(ln_l.size)]).ravel()
        rows = list(dict.fromkeys([int(ln_l.argmax()), *turns[: 2 * count].tolist()]))[:count]
        table = np.concatenate(sampler.blobs).reshape(ln_l.size, -1)
        return sampler.prior(np.concatenate(sampler.points)[rows]), table[rows]

    def save(self, path: Path) -> None:
        """Write an HDF5 file from which `saved=path` continues as if there had been no break."""
        self._sampler.write(path, overwrite=True)

    def draws(self) -> Draws:
        """The result so far."""
        points, ln_weights, ln_l, table = self._sampler.posterior(return_blobs=True)
        kept = ln_weights > ln_weights.max() + math.log(_LEAST_WEIGHT)
        return Draws(
            points=points[kept],
            weights=np.exp(ln_weights[kept]),
            ln_likelihood=ln_l[kept],
            extras=table.reshape(len(points), -1)[kept, 1:],
            ln_z=float(self._sampler.log_z),
            ln_z_err=_ln_z_error(self._sampler),
            calls=self.calls,
        )

    def _on_a_plateau(self) -> bool:
        """Whether all live points have the same likelihood."""
        if self._sampler.explored or not self.calls:
            return False
        ln_l = np.concatenate(self._sampler.log_l)
        return bool(np.count_nonzero(ln_l == ln_l.max()) >= self._sampler.n_live)

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        """ln L for nautilus, and the whole rows to keep."""
        table = np.asarray(self._ln_likelihood(points), dtype=float).reshape(len(points), -1)
        if np.isposinf(table[:, 0]).any():
            raise InputError(f"The likelihood is infinite at {points[np.isposinf(table[:, 0])][0].tolist()}.")
        # As in a Metropolis chain, which never accepts NaN.
        return np.where(np.isnan(table[:, 0]), -np.inf, table[:, 0]), table


def _ln_z_error(sampler: Any) -> float:
    """The error of ln Z. Each shell's share is a mean over its draws, times a volume found by counting."""
    shares = np.exp(sampler.shell_log_l + sampler.shell_log_v - sampler.log_z)
    # The mean square of L stands in for its variance, which rare high values in outer shells would exceed.
    variances = 1 / sampler.shell_n_eff
    for shell, bound in enumerate(sampler.bounds[1:], 1):
        for counted in (bound, bound.outer_bound):
            variances[shell] += 1 / (counted.n_sample - counted.n_reject) - 1 / counted.n_sample
    return math.sqrt(shares**2 @ variances)
