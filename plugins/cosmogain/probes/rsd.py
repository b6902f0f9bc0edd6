"""Redshift-space distortions."""

import numpy as np
from getdist import IniFile

from cosmogain.common.errors import unknown
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import Observables
from cosmogain.probes.table.likelihood import ObservablesProbe

_ANALYSES = ("samushia", "beutler")


class RSD(ObservablesProbe):
    r"""D_V / r_drag, F_AP and fσ8 of BOSS CMASS DR11 at z = 0.57, from the correlation function
    \cite{Samushia:2013yga} or from the power spectrum \cite{Beutler:2013yhm}.
    """

    type = "RSD"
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
        self._observables = Observables(np.full(3, described.float("zeff")), ("DV/rd", "F_AP", "fsigma8"))
        inverse = folder / described.string("bao_invcov_file")
        covariance = np.linalg.inv(np.loadtxt(inverse))
        return GaussianData(described.float_list("bao_measurement"), covariance, source=inverse)
