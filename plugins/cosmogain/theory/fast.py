"""A stand-in for camb at late times."""

from collections.abc import Mapping

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.data.citations import bibtex
from cosmogain.theory import limits
from cosmogain.theory.background import Background
from cosmogain.theory.base import LateTheory
from cosmogain.theory.universe import Universe

_TRANSFER_FUNCTIONS = ("corrected", "eisenstein_hu")


class Fast(LateTheory):
    r"""Distances, and an approximate matter power spectrum: Eisenstein & Hu \cite{Eisenstein:1997ik}
    corrected to match CAMB \cite{Lewis:1999bs}, with Halofit \cite{Takahashi:2012em}.
    """

    speed: float = 5000
    transfer_function: str = "corrected"

    @classmethod
    def get_bibtex(cls) -> str:
        return bibtex(cls.__doc__)

    def initialize(self) -> None:
        super().initialize()
        if self.transfer_function not in _TRANSFER_FUNCTIONS:
            raise unknown("transfer_function", self.transfer_function, _TRANSFER_FUNCTIONS)

    def check_request(self, z: Array, k_max: float) -> None:
        limits.require("the matter power spectrum", "z", float(z.max()), 0, limits.POWER_REDSHIFT)
        limits.require("the matter power spectrum", "k_max", k_max, 0, limits.POWER_WAVENUMBER)

    def solve(self, background: Background, primordial: Mapping[str, float]) -> Universe:
        return Universe(background, primordial, corrected=self.transfer_function == "corrected")
