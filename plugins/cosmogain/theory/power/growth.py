"""Linear growth of cold matter inside the horizon, where radiation, neutrinos and dark energy are smooth."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dgesv

from cosmogain.common.arrays import Array
from cosmogain.common.chebyshev import Chebyshev
from cosmogain.theory.background import Background, Redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE

_START = 2e-5
# Separate panels in ln a keep the errors of late times, where D is large, out of early times.
_PANELS = [Chebyshev(*ends, 9) for ends in pairwise([math.log(_START), -7.3, -4.2, -1.7, -0.45, 0.0])]
_LN_A = np.concatenate([panel.nodes for panel in _PANELS])


@lru_cache(maxsize=256)
def _to_redshifts(at: Redshifts) -> Array:
    """The matrix from values at the nodes to their integrals over ln a, up to each redshift."""
    return np.hstack([panel.integration(np.clip(at.ln_a, panel.low, panel.high)) for panel in _PANELS])


_NODES = Redshifts(np.expm1(-_LN_A))
_INTEGRATE = _to_redshifts(_NODES)
_TRANSPOSED = _INTEGRATE.T.copy()


class Growth:
    """Solves D' = v / a²H and v' = 3 ω D / 2aH (primes in ln a) as one linear system on Chebyshev nodes."""

    def __init__(self, background: Background) -> None:
        self._background = background
        matter, radiation = background.omcbh2, background.neutrinos.early_radiation
        self._slowness = 1 / (_NODES.a * background.hubble(_NODES))
        # The growing mode of Mészáros (1974), D = a + 2 a_eq / 3, holds before dark energy matters.
        early_rate = math.sqrt(radiation + matter * _START)
        self._first_factor = _START + 2 / 3 * radiation / matter
        self._first_momentum = _START * early_rate
        self._first_horizon = 2 * (early_rate - math.sqrt(radiation)) / matter

        pull, drift = 1.5 * matter * self._slowness, self._slowness / _NODES.a
        # The unknown is v' = pull · D. The transpose is in the order that LAPACK wants, so nothing is copied.
        system = _TRANSPOSED.dot(_TRANSPOSED * -drift[:, None])
        system.ravel()[:: pull.size + 1] += 1 / pull
        free_motion = self._first_factor + self._first_momentum * _INTEGRATE.dot(drift)
        self._momentum_slope = dgesv(system.T, free_motion, overwrite_a=True)[2]
        self._factor_slope = drift * (self._first_momentum + _INTEGRATE.dot(self._momentum_slope))

    def factor(self, at: Redshifts) -> Array:
        """D, which tends to a in the matter era."""
        factor: Array = self._first_factor + _to_redshifts(at).dot(self._factor_slope)
        return factor

    def rate(self, at: Redshifts) -> Array:
        """f = d ln D / d ln a."""
        momentum = self._first_momentum + _to_redshifts(at).dot(self._momentum_slope)
        drag = at.a**2 * self._background.hubble(at)
        rate: Array = momentum / (drag * self.factor(at))
        return rate

    def horizon(self, at: Redshifts) -> Array:
        """Conformal time in Mpc."""
        elapsed: Array = self._first_horizon + _to_redshifts(at).dot(self._slowness)
        return HUBBLE_DISTANCE * elapsed
