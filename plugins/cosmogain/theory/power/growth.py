"""Linear growth of matter inside the horizon, where everything else is smooth."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dgesv

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import Background, Redshifts

START = 2e-5
# Separate panels in ln a keep the errors of late times, where D is large, out of early times.
_PANELS = [Chebyshev(*ends, 9) for ends in pairwise([math.log(START), -7.3, -4.2, -1.7, -0.45, 0.0])]
NODES = Redshifts(np.expm1(-np.concatenate([panel.nodes for panel in _PANELS])))


@lru_cache(maxsize=256)
def integration(at: Redshifts) -> Array:
    """The matrix from values at `NODES` to their integrals over ln a, from `START` to each redshift."""
    return np.hstack([panel.integration(np.clip(at.ln_a, panel.low, panel.high)) for panel in _PANELS])


_INTEGRATE = integration(NODES)
_TRANSPOSED = _INTEGRATE.T.copy()
# Where negative dark energy cancels most of the matter before z = 4.5, D runs away faster than the nodes can
# follow. There Ω_m is held at 4, and D is merely far too large for any data.
_SLOWEST = 0.5 / np.sqrt(NODES.a) * (NODES.ln_a < -1.7)


class Growth:
    """Solves D' = v / a²H and v' = 3 ω D / 2aH (primes in ln a) as one linear system on Chebyshev nodes.

    Args:
        hubble: H at `NODES`.
        matter: the density ω today of what clusters.
        first_factor, first_momentum: D and v at a = `START`.
    """

    def __init__(self, hubble: Array, matter: float, first_factor: float, first_momentum: float) -> None:
        self._first_factor, self._first_momentum = first_factor, first_momentum
        conformal = np.maximum(NODES.a * hubble, math.sqrt(matter) * _SLOWEST)
        drift = 1 / (conformal * NODES.a)
        # The unknown is v'. The transpose is in the order that LAPACK wants, so nothing is copied.
        system = _TRANSPOSED.dot(_TRANSPOSED * -drift[:, None])
        system.ravel()[:: drift.size + 1] += conformal / (1.5 * matter)
        free_motion = first_factor + first_momentum * _INTEGRATE.dot(drift)
        self._momentum_slope = dgesv(system.T, free_motion, overwrite_a=True)[2]
        self._factor_slope = drift * (first_momentum + _INTEGRATE.dot(self._momentum_slope))

    def factor(self, at: Redshifts) -> Array:
        """The growth factor D."""
        factor: Array = self._first_factor + integration(at).dot(self._factor_slope)
        return factor

    def momentum(self, at: Redshifts) -> Array:
        """v = a² H dD / d ln a."""
        momentum: Array = self._first_momentum + integration(at).dot(self._momentum_slope)
        return momentum


def cold_growth(background: Background) -> Growth:
    """The growth of baryons and cold dark matter, normalised so that D tends to a in the matter era."""
    matter, radiation = background.omcbh2, background.neutrinos.early_radiation
    # The growing mode of Mészáros (1974), D = a + 2 a_eq / 3, holds before dark energy matters.
    first = START + 2 / 3 * radiation / matter, START * math.sqrt(radiation + matter * START)
    return Growth(background.hubble(NODES), matter, *first)
