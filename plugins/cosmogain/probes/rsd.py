"""Redshift-space distortions."""

import numpy as np

from cosmogain.common.errors import unknown
from cosmogain.probes.cosmomc import DatasetFile
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import Observables
from cosmogain.probes.table.likelihood import ObservablesProbe

_ANALYSES = ("samushia", "beutler")


class RSD(ObservablesProbe):
    r"""D_V / r_drag, F_AP and fσ8 of BOSS CMASS DR11 at z = 0.57, from the correlation function
    \cite{Samushia:2013yga} or from the power spectrum \cite{Beutler:2013yhm}.

    Args:
        dataset: "samushia" or "beutler".
    """

    type = "RSD"
    dataset: str = "samushia"
    _data_sets = ("rsd",)
    _surveys = ("BOSS CMASS",)

    def measurements(self) -> GaussianData:
        if self.dataset.lower() not in _ANALYSES:
            raise unknown("RSD dataset", self.dataset, _ANALYSES)
        folder = self.data_folder("rsd")
        # Both files hold the three quantities in one order, and neither rescales CAMB's r_drag.
        keys = DatasetFile(folder / f"sdss_DR11CMASS_RSD_bao_{self.dataset.capitalize()}.dataset")
        self._observables = Observables(np.full(3, float(keys["zeff"])), ("DV/rd", "F_AP", "fsigma8"))
        values, inverse = np.array(keys["bao_measurement"].split(), float), keys.file("bao_invcov_file")
        return GaussianData(values, np.linalg.inv(np.loadtxt(inverse)), source=inverse)
