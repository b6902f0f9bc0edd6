"""Baryon acoustic oscillations."""

import math
from typing import Any

import numpy as np
from scipy import constants

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.probes import bao_data
from cosmogain.probes.base import GaussianProbe
from cosmogain.probes.gaussian import GaussianData

RDRAG_RANGE = (100.0, 200.0)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
# Each distance is D_M^p · D_H^(1 − p), times a function of z.
_TRANSVERSE_POWER = {"DV": 2 / 3, "DM": 1.0, "DH": 0.0, "DA": 1.0}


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


class BAO(GaussianProbe):
    r"""BAO distances: 6dFGS \cite{Beutler:2011hx}, SDSS MGS \cite{Ross:2014qpa}, BOSS DR11
    \cite{Anderson:2013zyy} and WiggleZ \cite{Kazin:2014qga} by default, or DESI DR2 \cite{DESI:2025zgx}.
    """

    type = "BAO"
    speed: float = 20_000
    dataset: str | None = None
    table: str | None = None
    covariance: str | None = None
    free_rdrag: bool = False

    def measurements(self) -> GaussianData:
        if self.table and self.dataset:
            raise InputError("Give `dataset` or `table`, not both.")
        if self.covariance and not self.table:
            raise InputError("`covariance` belongs to a `table`, and none is given.")
        if self.table:
            covariance = self.data_file(self.covariance) if self.covariance else None
            measured = bao_data.from_table(self.data_file(self.table), covariance)
        else:
            measured = bao_data.published(self.dataset or "pre_desi")
        if self.free_rdrag:
            self.residual_approximation = (
                "Mock data for relative BAO take r_drag at its best fit, where the likelihood "
                "averages over it."
            )
        z, kinds = measured.z, np.array(measured.quantities)
        self._z, self._surveys = z, measured.surveys
        self._power = np.array([_TRANSVERSE_POWER[kind] for kind in measured.quantities])
        of_z = np.select([kinds == "DV", kinds == "DA"], [np.cbrt(z), 1 / (1 + z)], 1.0)
        self._scale = of_z * (1 + z) ** self._power * (constants.c / 1e3) ** (1 - self._power)
        return measured.gaussian

    def get_requirements(self) -> dict[str, Any]:
        distances = {"angular_diameter_distance": {"z": self._z}, "Hubble": {"z": self._z}}
        return distances if self.free_rdrag else {**distances, "rdrag": None}

    def distances(self) -> Array:
        """The measured distances in Mpc."""
        hubble = self.provider.get_Hubble(self._z)
        angular = self.provider.get_angular_diameter_distance(self._z)
        # Past the antipode of a closed universe D_A is negative, and angles depend on its size alone.
        distances: Array = self._scale * np.abs(angular * hubble) ** self._power / hubble
        return distances

    def predict(self, **params: float) -> Array:
        return self.distances() / params["rdrag"]

    def logp(self, **params: float) -> float:
        if self.free_rdrag:
            self._whitened = self.data.whiten.dot(self.distances())
            return log_mean_over_rdrag(self.data.whitened, self._whitened)
        return super().logp(**params)

    @property
    def last_residual(self) -> Array | None:
        if not self.free_rdrag:
            return super().last_residual
        data, distances = self.data.whitened, self._whitened
        best = np.clip(distances.dot(data) / distances.dot(distances), 1 / RDRAG_RANGE[1], 1 / RDRAG_RANGE[0])
        return np.asarray(best * distances - data)

    @property
    def surveys(self) -> frozenset[str]:
        return self._surveys
