"""Cosmic shear."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.probes.base import GaussianProbe
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.lensing import Limber, Sources


@dataclass(frozen=True)
class ShearData:
    """The measurements run pair by pair, (1,1), (1,2), ..., (N,N); each has ξ+ at every θ, then ξ−."""

    sources: tuple[Sources, ...]
    theta: Array  # arcminutes
    gaussian: GaussianData


class ShearProbe(GaussianProbe):
    """ξ± in any number of redshift bins, by the Limber integral over the theory's non-linear spectrum."""

    type = "WL"
    speed: float = 5000
    k_max: float = 30.0

    def shear_data(self) -> ShearData:
        raise NotImplementedError

    def measurements(self) -> GaussianData:
        if not self.k_max >= 5:
            raise InputError(f"`k_max` is {self.k_max}, but shear needs at least 5 / Mpc.")
        shear = self.shear_data()
        pairs = list(combinations_with_replacement(range(len(shear.sources)), 2))
        self._limber = Limber(shear.sources, pairs, shear.theta)
        return shear.gaussian

    def get_requirements(self) -> dict[str, Any]:
        z = self._limber.z
        return {
            "Pk_grid": {"z": self._limber.z_power, "k_max": self.k_max, "nonlinear": True},
            "comoving_radial_distance": {"z": z},
            "Hubble": {"z": z},
            **dict.fromkeys(("H0", "omegam", "omk")),
        }

    def predict(self, **params: float) -> Array:
        limber, provider = self._limber, self.provider
        k, z, power = provider.get_Pk_grid()
        if len(z) > limber.z_power.size:  # other likelihoods asked for redshifts too
            power = power[np.abs(np.subtract.outer(limber.z_power, z)).argmin(axis=1)]
        spectra = limber.spectra(
            provider.get_comoving_radial_distance(limber.z),
            provider.get_Hubble(limber.z),
            k,
            power,
            h0=params["H0"],
            omegam=params["omegam"],
            omk=params["omk"],
        )
        return limber.correlations(spectra).ravel()


def read_cfhtlens_2d(folder: Path) -> ShearData:
    theta, plus, _, minus, _ = np.loadtxt(folder / "xi_pm.dat", unpack=True)
    # The first column holds lower edges, and the last row only closes the histogram.
    edges, counts = np.loadtxt(folder / "nz_sumpdf.hist", unpack=True)
    covariance = folder / "Cov_DMV.dat"
    gaussian = GaussianData(np.concatenate([plus, minus]), np.loadtxt(covariance), source=covariance)
    return ShearData((Sources(edges, counts[:-1]),), theta, gaussian)


class CFHTLenS(ShearProbe):
    r"""The 2D shear correlation functions of CFHTLenS \cite{Kilbinger:2012qz}, with no scale cuts and no
    nuisance parameters.
    """

    _data_sets = ("cfhtlens",)

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({"CFHTLenS"})

    def shear_data(self) -> ShearData:
        return read_cfhtlens_2d(self.data_folder("cfhtlens") / "CFHTLENS" / "2D")
