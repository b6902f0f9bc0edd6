"""Cosmic shear."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.probes.base import GaussianProbe
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.lensing import Geometry, Hankel, Limber, Sources
from cosmogain.probes.matter_power import power_grid
from cosmogain.probes.scale_cuts import kept_angles

# Heymans et al. 2013 estimated their covariance from simulations, which biases its inverse by this factor.
_HARTLAP_FACTOR = 0.873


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
    cuts: str | dict[str, Any] | None = None

    def shear_data(self) -> ShearData:
        raise NotImplementedError

    def measurements(self) -> GaussianData:
        if not self.k_max >= 5:
            raise InputError(f"`k_max` is {self.k_max}, but shear needs at least 5 / Mpc.")
        shear = self.shear_data()
        pairs = list(combinations_with_replacement(range(len(shear.sources)), 2))
        self._hankel = Hankel(shear.theta)
        self._limber = Limber(shear.sources, pairs, self._hankel.ell)
        keep = np.tile(kept_angles(self.cuts, shear.theta), len(pairs))
        return GaussianData(shear.gaussian.values, shear.gaussian.covariance, keep=keep, source="cuts")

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
        comoving, hubble = provider.get_comoving_radial_distance(limber.z), provider.get_Hubble(limber.z)
        geometry = Geometry(comoving, hubble, h0=params["H0"], omk=params["omk"])
        kernels = limber.kernels(geometry, params["omegam"])
        spectra = limber.spectra(geometry, kernels, *power_grid(provider, limber.z_power))
        return self._hankel.correlations(spectra).ravel()


def read_cfhtlens_2d(folder: Path) -> ShearData:
    theta, plus, _, minus, _ = np.loadtxt(folder / "xi_pm.dat", unpack=True)
    # The first column holds lower edges, and the last row only closes the histogram.
    edges, counts = np.loadtxt(folder / "nz_sumpdf.hist", unpack=True)
    covariance = folder / "Cov_DMV.dat"
    gaussian = GaussianData(np.concatenate([plus, minus]), np.loadtxt(covariance), source=covariance)
    return ShearData((Sources(edges, counts[:-1]),), theta, gaussian)


def read_cfhtlens_tomographic(folder: Path) -> ShearData:
    # The rows are ξ+ at each θ, then ξ−; the columns are θ, then the pairs.
    rows = np.loadtxt(folder / "cfhtlens_xipm_6bin_blu.dat")
    covariance = folder / "covariance_matrix_blu.dat"
    gaussian = GaussianData(
        rows[:, 1:].T.ravel(), np.loadtxt(covariance) / _HARTLAP_FACTOR, source=covariance
    )
    sources = []
    for number in range(1, 7):
        # These hold bin centres, between a first and a last row that hold the ends.
        z, counts = np.loadtxt(folder / "nofz_blu" / f"nofz_{number}blu.hist", unpack=True)
        sources.append(Sources(np.linspace(z[0], z[-1], z.size - 1), counts[1:-1]))
    return ShearData(tuple(sources), rows[: len(rows) // 2, 0], gaussian)


_CFHTLENS = {"2D": (read_cfhtlens_2d, "2D"), "tomographic": (read_cfhtlens_tomographic, "blu_sample")}


class CFHTLenS(ShearProbe):
    r"""The shear correlation functions of CFHTLenS, in 2D \cite{Kilbinger:2012qz} or for blue galaxies in six
    redshift bins \cite{Heymans:2013fya}, with no nuisance parameters.
    """

    dataset: str = "2D"
    _data_sets = ("cfhtlens",)

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({"CFHTLenS"})

    def shear_data(self) -> ShearData:
        for name, (read, folder) in _CFHTLENS.items():
            if name.lower() == self.dataset.lower():
                return read(self.data_folder("cfhtlens") / "CFHTLENS" / folder)
        raise unknown("CFHTLenS dataset", self.dataset, _CFHTLENS)
