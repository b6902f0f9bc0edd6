"""Linear growth of matter inside the horizon, where everything else is smooth."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dgesv

from cosmogain.common.arrays import (
    Array,
    Scalars,
    column,
)
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import Background, Redshifts

START = 2e-5
_COUNT = 9
# Separate panels in ln a keep the errors of late times, where D is large, out of early times.
_PANELS = [Chebyshev(*ends, _COUNT) for ends in pairwise([math.log(START), -7.3, -4.2, -1.7, -0.45, 0.0])]
NODES = Redshifts(np.expm1(-np.concatenate([panel.nodes for panel in _PANELS])))


@lru_cache(maxsize=256)
def integration(at: Redshifts) -> Array:
    """The matrix from values at `NODES` to their integrals over ln a, from `START` to each redshift."""
    return np.hstack([panel.integration(np.clip(at.ln_a, panel.low, panel.high)) for panel in _PANELS])


_INTEGRATE = integration(NODES)
_TRANSPOSED = _INTEGRATE.T.copy()
_WITHIN_PANELS = [
    -np.einsum("ij,jk->jik", own, own).reshape(_COUNT, -1)
    for own in (panel.integration(panel.nodes) for panel in _PANELS)
]
# Where negative dark energy cancels most of the matter before z = 4.5, D runs away faster than the nodes can
# follow. There Ω_m is held at 4, and D is merely far too large for any data.
_SLOWEST = 0.5 / np.sqrt(NODES.a) * (NODES.ln_a < -1.7)


def _solve(inertia: Array, drift: Array, free_motion: Array) -> Array:
    """The x for which inertia · x − ∫ drift ∫ x = free_motion, at `NODES`."""
    if drift.ndim == 1:
        # The transpose is in the order that LAPACK wants, so nothing is copied.
        system = _TRANSPOSED.dot(_TRANSPOSED * -drift[:, None])
        system.ravel()[:: drift.size + 1] += inertia
        return dgesv(system.T, free_motion, overwrite_a=True)[2]  # type: ignore[no-any-return]
    # Later panels do not act on earlier ones. For a batch it pays to solve each in turn.
    x, diagonal = np.zeros_like(drift), np.arange(_COUNT)
    for start in range(0, drift.shape[1], _COUNT):
        panel = slice(start, start + _COUNT)
        system = drift[:, panel].dot(_WITHIN_PANELS[start // _COUNT]).reshape(-1, _COUNT, _COUNT)
        system[:, diagonal, diagonal] += inertia[:, panel]
        known = free_motion[:, panel] + (drift * x.dot(_TRANSPOSED)).dot(_TRANSPOSED[:, panel])
        x[:, panel] = np.linalg.solve(system, known[..., None])[..., 0]
    return x


class Growth:
    """Solves D' = v / a²H and v' = 3 ω D / 2aH (primes in ln a) as one linear system on Chebyshev nodes.

    Args:
        hubble: H at `NODES`.
        matter: the density ω today of what clusters.
        first_factor, first_momentum: D and v at a = `START`.
    """

    def __init__(
        self, hubble: Array, matter: Scalars, first_factor: Scalars, first_momentum: Scalars
    ) -> None:
        matter, first_factor, first_momentum = column(matter), column(first_factor), column(first_momentum)
        self._first_factor, self._first_momentum = first_factor, first_momentum
        conformal = np.maximum(NODES.a * hubble, matter**0.5 * _SLOWEST)
        drift = 1 / (conformal * NODES.a)
        free_motion = first_factor + first_momentum * drift.dot(_TRANSPOSED)
        self._momentum_slope = _solve(conformal / (1.5 * matter), drift, free_motion)
        self._factor_slope = drift * (first_momentum + self._momentum_slope.dot(_TRANSPOSED))

    def factor(self, at: Redshifts) -> Array:
        """The growth factor D."""
        factor: Array = self._first_factor + self._factor_slope.dot(integration(at).T)
        return factor

    def momentum(self, at: Redshifts) -> Array:
        """v = a² H dD / d ln a."""
        momentum: Array = self._first_momentum + self._momentum_slope.dot(integration(at).T)
        return momentum


def cold_growth(background: Background) -> Growth:
    """The growth of baryons and cold dark matter, normalised so that D tends to a in the matter era."""
    matter, radiation = background.omcbh2, background.neutrinos.early_radiation
    # The growing mode of Mészáros (1974), D = a + 2 a_eq / 3, holds before dark energy matters.
    first = START + 2 / 3 * radiation / matter, START * (radiation + matter * START) ** 0.5
    return Growth(background.hubble(NODES), matter, *first)
