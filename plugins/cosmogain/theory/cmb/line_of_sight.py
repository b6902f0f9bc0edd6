"""Distances and growth between here and last scattering, which lensing and the largest angles both need."""

import numpy as np

from cosmogain.common.arrays import (
    entries,
    functions,
    where,
)
from cosmogain.theory.background import Background, redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE
from cosmogain.theory.power.growth import Growth

_LAST_SCATTERING = 1090.0
# Gauss-Legendre nodes in √a, which in the matter era is linear in distance.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_HALF_RANGE = (1 - (1 + _LAST_SCATTERING) ** -0.5) / 2
ROOT_A = 1 - _HALF_RANGE * (1 + _NODES)
PATH = redshifts(ROOT_A**-2 - 1)
_WITH_SOURCE = redshifts(np.append(PATH.z, _LAST_SCATTERING))
_STEP_TIMES_HUBBLE = 2 * HUBBLE_DISTANCE * _HALF_RANGE * _WEIGHTS / ROOT_A**3


class LineOfSight:
    """A cosmology at the redshifts `PATH`, which run from today to last scattering.

    Attributes:
        comoving, transverse: χ and f_K(χ) in Mpc.
        source: χ at last scattering.
        steps: the weights of an integral over χ.
        growth: the growth factor D.
        focusing: cos(√K χ) − 1 at last scattering, which is 0 in flat space.
    """

    def __init__(self, background: Background, growth: Growth) -> None:
        distances = background.comoving(_WITH_SOURCE)
        self.comoving, self.source = distances[..., :-1], entries(distances[..., -1:])[0]
        self.transverse = np.abs(background.transverse(self.comoving))
        self.hubble = background.hubble(PATH)
        self.steps = _STEP_TIMES_HUBBLE / self.hubble
        self.growth = growth.factor(PATH)
        maths, angle = functions(self.source), abs(background.curvature) ** 0.5 * self.source
        self.focusing = where(background.omk > 0, maths.cosh(angle), maths.cos(angle)) - 1
