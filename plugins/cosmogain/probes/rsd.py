"""Redshift-space distortions."""

from typing import Any

import numpy as np
from getdist import IniFile
from scipy import constants

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.probes.base import GaussianProbe
from cosmogain.probes.gaussian import GaussianData

_ANALYSES = ("samushia", "beutler")
_LIGHT: float = constants.c / 1e3


class RSD(GaussianProbe):
    r"""D_V / r_drag, F_AP and fσ8 of BOSS CMASS DR11 at z = 0.57, from the correlation function
    \cite{Samushia:2013yga} or from the power spectrum \cite{Beutler:2013yhm}.
    """

    type = "RSD"
    speed: float = 20_000
    dataset: str = "samushia"
    _data_sets = ("rsd",)

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({"BOSS CMASS"})

    def measurements(self) -> GaussianData:
        if self.dataset.lower() not in _ANALYSES:
            raise unknown("RSD dataset", self.dataset, _ANALYSES)
        folder = self.data_folder("rsd")
        # Both files hold the three quantities in one order, and neither rescales CAMB's r_drag.
        described = IniFile(str(folder / f"sdss_DR11CMASS_RSD_bao_{self.dataset.capitalize()}.dataset"))
        self._z = np.array([described.float("zeff")])
        inverse = folder / described.string("bao_invcov_file")
        covariance = np.linalg.inv(np.loadtxt(inverse))
        return GaussianData(described.float_list("bao_measurement"), covariance, source=inverse)

    def get_requirements(self) -> dict[str, Any]:
        products = ("angular_diameter_distance", "Hubble", "fsigma8")
        return {**{product: {"z": self._z} for product in products}, "rdrag": None}

    def predict(self, **params: float) -> Array:
        provider, z = self.provider, self._z[0]
        transverse = (1 + z) * abs(provider.get_angular_diameter_distance(self._z)[0])
        radial = _LIGHT / provider.get_Hubble(self._z)[0]
        volume = (z * transverse**2 * radial) ** (1 / 3)
        return np.array([volume / params["rdrag"], transverse / radial, provider.get_fsigma8(self._z)[0]])
