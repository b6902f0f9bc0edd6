"""Redshift-space distortions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmogain.common.errors import unknown
from cosmogain.data.citations import entries
from cosmogain.probes.bao import published_blocks
from cosmogain.probes.cosmomc import DatasetFile
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import Observables
from cosmogain.probes.sdss import SDSSProbe, downloads

_SDSS = "sdss_dr16"
ANALYSES = {"samushia": "Samushia:2013yga", "beutler": "Beutler:2013yhm", _SDSS: "eBOSS:2020yzd"}


class RSD(SDSSProbe):
    r"""D_V / r_drag, F_AP and fσ8 of BOSS CMASS DR11 at z = 0.57, from the correlation function
    \cite{Samushia:2013yga} or from the power spectrum \cite{Beutler:2013yhm}; or the distances and fσ8 of
    SDSS DR16 \cite{eBOSS:2020yzd}.

    Args:
        dataset: "samushia", "beutler" or "sdss_dr16".
    """

    type = "RSD"
    dataset: str = "samushia"
    _data_sets = ("rsd", "sdss_dr16", "sdss_mgs_rsd")

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        is_sdss = str(options.get("dataset")).lower() == _SDSS
        return downloads(published_blocks(_SDSS, "growth_sets")) if is_sdss else ("rsd",)

    def measurements(self) -> GaussianData:
        if self.dataset.lower() not in ANALYSES:
            raise unknown("RSD dataset", self.dataset, ANALYSES)
        if self.dataset.lower() == _SDSS:
            self.approximation = "RSD's sdss_dr16 has the BAO distance of the ELGs, but not their fσ8."
            return self._read_sdss(published_blocks(_SDSS, "growth_sets"))
        self._surveys = ["BOSS CMASS"]
        self._cite_only(entries({ANALYSES[self.dataset.lower()]}))
        folder = self.data_folder("rsd")
        # Both files hold the three quantities in one order, and neither rescales CAMB's r_drag.
        keys = DatasetFile(folder / f"sdss_DR11CMASS_RSD_bao_{self.dataset.capitalize()}.dataset")
        self._observables = Observables(np.full(3, float(keys["zeff"])), ("DV/rd", "F_AP", "fsigma8"))
        values, inverse = np.array(keys["bao_measurement"].split(), float), keys.file("bao_invcov_file")
        return GaussianData(values, np.linalg.inv(np.loadtxt(inverse)), source=inverse)
