"""Dark energy. Nothing else in the theory knows how it is parameterised."""

from typing import Protocol

import numpy as np

from cosmogain.common.arrays import Array, Rows, Scalars, column, every, pick
from cosmogain.theory.background.quadrature import Redshifts


class DarkEnergy(Protocol):
    """What the expansion and the growth of structure need to know of dark energy.

    Attributes:
        is_lambda: it is a cosmological constant.
        is_fluid: it is perturbed as a fluid of constant w whose sound speed is c, and not by PPF.
            In a batch, this may differ from point to point.
        refinement: how many times the usual number of nodes an integral over its history needs.
    """

    is_lambda: bool
    is_fluid: Scalars
    refinement: int

    @property
    def tangent(self) -> "W0Wa":
        """The w0-wa model that it follows today, which the non-linear models read, as in CAMB."""

    def density(self, at: Redshifts, today: Scalars = 1.0) -> Array:
        """ρ(a), where ρ(1) = `today`."""

    def enthalpy(self, at: Redshifts) -> Array:
        """(ρ + p)(a) / ρ(1)."""

    def __getitem__(self, index: Rows) -> "DarkEnergy":
        """One point of a batch, or some."""


class W0Wa:
    """w(a) = `w` + `wa` (1 − a), of Chevallier & Polarski (2001) and Linder (2003).

    With constant w it is a fluid, as in CAMB, unless `ppf`.
    """

    refinement = 1

    def __init__(self, w: Scalars = -1.0, wa: Scalars = 0.0, ppf: bool = False) -> None:
        self.w, self.wa, self._ppf = w, wa, ppf
        self._slopes = np.array([1 + w + wa, wa + 0 * w]).T
        self.is_lambda, self.is_fluid = every((wa == 0) & (w == -1)), (wa == 0) & (not ppf)

    def __getitem__(self, index: Rows) -> "W0Wa":
        return W0Wa(pick(self.w, index), pick(self.wa, index), self._ppf)

    def __str__(self) -> str:
        return f"w = {np.round(self.w, 3)}, wa = {np.round(self.wa, 3)}"

    @property
    def tangent(self) -> "W0Wa":
        """Itself."""
        return self

    def density(self, at: Redshifts, today: Scalars = 1.0) -> Array:
        """ρ(a) = `today` a^(−3 (1 + w + wa)) exp(−3 wa (1 − a))."""
        density: Array = np.exp(self._slopes.dot(at.w0wa_exponents)) * column(today)
        return density

    def enthalpy(self, at: Redshifts) -> Array:
        """(1 + w) ρ(a) / ρ(1)."""
        enthalpy: Array = (column(1 + self.w + self.wa) - column(self.wa) * at.a) * self.density(at)
        return enthalpy


LAMBDA = W0Wa()
