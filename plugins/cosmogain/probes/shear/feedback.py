"""Baryonic feedback, as a factor on the theory's non-linear spectrum."""

import numpy as np
from scipy.interpolate import CubicSpline

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.data import load_table

STRONGEST, NO_FEEDBACK = 2.0, 3.13
LN_K = np.linspace(np.log(0.01), np.log(100), 200)  # h/Mpc
Z = (0.0, 0.3, 0.7, 1.2, 2.0, 3.0)


class Feedback:
    """HMcode 2016's ratio of P(k) at A_bary to that of dark matter alone, at one fixed cosmology.

    It is 1 + a x + b x² with x = 3.13 − A_bary. scripts/tables/late_times.py fits a and b to CAMB.
    """

    def __init__(self, z: Array) -> None:
        spline = CubicSpline(Z, load_table("feedback")["terms"], axis=1)
        self._terms = spline(np.minimum(z, Z[-1])).reshape(2, -1)
        self._rows = LN_K.size * np.arange(z.size)[:, None]

    def terms(self, ln_k: Array) -> Array:
        """a and b at each redshift's own ln k, in h/Mpc."""
        position = np.minimum(np.maximum((ln_k - LN_K[0]) / (LN_K[1] - LN_K[0]), 0.0), LN_K.size - 1.001)
        cell = position.astype(int)
        position -= cell
        cell += self._rows
        before = self._terms.take(cell, axis=1)
        terms: Array = before + position * (self._terms.take(cell + 1, axis=1) - before)
        return terms


def suppression(terms: Array, strength: float) -> Array:
    """The factor on P(k) at A_bary = `strength`, from `Feedback.terms`."""
    if not STRONGEST <= strength <= NO_FEEDBACK:
        raise InputError(f"A_bary is {strength:g}, but must lie between {STRONGEST:g} and {NO_FEEDBACK:g}.")
    x = NO_FEEDBACK - strength
    factor: Array = 1.0 + x * (terms[0] + x * terms[1])
    return factor
