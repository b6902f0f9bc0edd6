"""Baryon acoustic oscillations."""

import math
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.data.citations import entries
from cosmogain.probes.bao_data import published
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import BAO_RATIOS
from cosmogain.probes.table.likelihood import TableProbe

RDRAG_RANGE = (100.0, 200.0)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def log_mean_over_rdrag(data: Array, distances: Array) -> float:
    """ln ⟨exp(−|distances / r − data|² / 2)⟩ for r uniform in RDRAG_RANGE; both vectors are whitened."""
    precision = float(distances.dot(distances))
    best = float(distances.dot(data)) / precision
    floor = float(data.dot(data)) - precision * best * best
    # The likelihood is Gaussian in u = 1 / r. Integrate where it is within e⁻²⁵ of its highest in the range.
    least, most = 1 / RDRAG_RANGE[1], 1 / RDRAG_RANGE[0]
    gap = precision * (best - min(max(best, least), most)) ** 2
    reach = math.sqrt((gap + 50) / precision)
    low, high = max(best - reach, least), min(best + reach, most)
    u = (high + low) / 2 + (high - low) / 2 * _NODES
    integral = (high - low) / 2 * _WEIGHTS.dot(np.exp(0.5 * (gap - precision * (u - best) ** 2)) / (u * u))
    return -0.5 * (floor + gap) + math.log(integral / (RDRAG_RANGE[1] - RDRAG_RANGE[0]))


class BAO(TableProbe):
    r"""BAO distances: 6dFGS \cite{Beutler:2011hx}, SDSS MGS \cite{Ross:2014qpa}, BOSS DR11
    \cite{Anderson:2013zyy} and WiggleZ \cite{Kazin:2014qga} by default, or DESI DR2 \cite{DESI:2025zgx}.
    """

    type = "BAO"
    dataset: str | None = None
    free_rdrag: bool = False

    def measurements(self) -> GaussianData:
        if self.table and self.dataset:
            raise InputError("Give `dataset` or `table`, not both.")
        for option in ("covariance", "inverse_covariance", "r_fid", "ignore"):
            if getattr(self, option) is not None and not self.table:
                raise InputError(f"`{option}` belongs to a `table`, and none is given.")
        self._distances: Array | None = None
        if self.free_rdrag:
            self.residual_approximation = (
                "Mock data for relative BAO take r_drag at its best fit, where the likelihood averages "
                "over it."
            )
        if self.table:
            # The integral over r_drag needs every row to fall as 1 / r_drag.
            others = () if self.free_rdrag else ("H*rd", "F_AP", "fsigma8")
            return self._read_table([*BAO_RATIOS, *others], bao=True).data
        self._observables, data, self._surveys, cites = published(self.dataset or "pre_desi")
        self._cite_only(entries(cites))
        return data

    def get_requirements(self) -> dict[str, Any]:
        needs = super().get_requirements()
        return {name: need for name, need in needs.items() if name != "rdrag" or not self.free_rdrag}

    def _mock_options(self) -> dict[str, Any]:
        return super()._mock_options() | {"free_rdrag": False}

    def logp(self, **params: float) -> float:
        if not self.free_rdrag:
            return super().logp(**params)
        self._distances = distances = self.data.whiten.dot(self.predict(rdrag=1.0))
        return log_mean_over_rdrag(self.data.whitened, distances)

    @property
    def last_residual(self) -> Array | None:
        data, distances = self.data.whitened, self._distances
        if distances is None:
            return super().last_residual
        best = np.clip(distances.dot(data) / distances.dot(distances), 1 / RDRAG_RANGE[1], 1 / RDRAG_RANGE[0])
        return np.asarray(best * distances - data)
