"""A direct measurement of the Hubble constant."""

import numpy as np

from cosmogain.common.arrays import Array, Scalars
from cosmogain.common.errors import InputError
from cosmogain.common.points import PointLabels
from cosmogain.probes.base import Batched
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe


class H0(Batched, GaussianProbe):
    r"""A Gaussian likelihood on H0, by default 70.6 ± 3.3 km/s/Mpc \cite{Efstathiou:2013via}.

    Args:
        mean, sigma: in km/s/Mpc. ln L = −(H0 − mean)² / 2 sigma².
    """

    type = "H0"
    speed: float = 50_000
    mean: float = 70.6
    sigma: float = 3.3

    def measurements(self) -> GaussianData:
        if not (self.mean > 10 and 0 < self.sigma < np.inf):
            raise InputError(f"`mean` and `sigma` are positive, in km/s/Mpc. Got {self.mean} ± {self.sigma}.")
        if (self.mean, self.sigma) != (type(self).mean, type(self).sigma):
            self._cite_only("")
        self._surveys = [f"H0 = {self.mean:g} ± {self.sigma:g}"]
        return GaussianData(self.mean, self.sigma**2, source="`mean`")

    def point_labels(self) -> PointLabels:
        return PointLabels("H0", units={"H0": "km/s/Mpc"})

    def get_requirements(self) -> dict[str, None]:
        return {"H0": None}

    def predict(self, **params: Scalars) -> Array:
        return np.asarray(params["H0"])[..., None]


class SH0ES(H0):
    r"""H0 = 73.04 ± 1.04 km/s/Mpc, from the Cepheid distance ladder \cite{Riess:2021jrx}."""

    mean: float = 73.04
    sigma: float = 1.04
