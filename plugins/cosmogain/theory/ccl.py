"""The same products from pyccl."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.data.citations import bibtex
from cosmogain.theory.background import TODAY, Background, Redshifts
from cosmogain.theory.background.neutrinos import STANDARD_NNU, T_CMB
from cosmogain.theory.base import LateTheory
from cosmogain.theory.cosmology import Cosmology

_ANALYTIC = ("eisenstein_hu", "eisenstein_hu_nowiggles", "bbks")
_TRANSFER_FUNCTIONS = ("boltzmann_camb", "boltzmann_class", "boltzmann_isitgr", *_ANALYTIC)
_MATTER_POWER_SPECTRA = ("halofit", "camb", "linear")


class CCL(LateTheory):
    r"""Distances and matter power from the Core Cosmology Library \cite{LSSTDarkEnergyScience:2018yem}."""

    speed: float = 2
    transfer_function: str = "boltzmann_camb"
    matter_power_spectrum: str = "halofit"
    extra_parameters: dict[str, Any] | None = None

    @classmethod
    def get_bibtex(cls) -> str:
        return bibtex(cls.__doc__)

    def get_version(self) -> str:
        return version("pyccl")

    def initialize(self) -> None:
        super().initialize()
        if find_spec("pyccl") is None:
            raise InputError("This theory needs pyccl: pip install 'cosmogain[ccl]'")
        if self.transfer_function not in _TRANSFER_FUNCTIONS:
            raise unknown("transfer_function", self.transfer_function, _TRANSFER_FUNCTIONS)
        if self.matter_power_spectrum not in _MATTER_POWER_SPECTRA:
            raise unknown("matter_power_spectrum", self.matter_power_spectrum, _MATTER_POWER_SPECTRA)

    def solve(self, background: Background, params: Mapping[str, float]) -> Cosmology:
        return _CCLCosmology(background, params, self)


@contextmanager
def _explained() -> Iterator[None]:
    import pyccl

    try:
        yield
    except (pyccl.CCLError, ValueError, NotImplementedError, ImportError) as error:
        raise InputError(f"pyccl failed: {error}") from None


class _CCLCosmology(Cosmology):
    """pyccl has no recombination, so θ_MC and r_drag stay ours."""

    def __init__(self, background: Background, params: Mapping[str, float], options: CCL) -> None:
        super().__init__(background, params)
        self._options = options
        self._cosmologies: dict[bool, Any] = {}

    def _cosmology(self, *, with_power: bool = False) -> Any:
        import pyccl

        if with_power not in self._cosmologies:
            b, options = self.background, self._options
            self._cosmologies[with_power] = pyccl.Cosmology(
                h=b.h,
                Omega_b=b.ombh2 / b.h**2,
                Omega_c=b.omch2 / b.h**2,
                Omega_k=b.omk,
                w0=b.dark_energy.tangent.w,
                wa=b.dark_energy.tangent.wa,
                Neff=b.neutrinos.nnu,
                m_nu=[b.neutrinos.mnu / b.neutrinos.massive] * b.neutrinos.massive
                if b.neutrinos.mnu
                else 0.0,
                T_CMB=T_CMB,
                T_ncdm=(4 / 11) ** (1 / 3) * (STANDARD_NNU / 3) ** 0.25,
                transfer_function=options.transfer_function,
                matter_power_spectrum=options.matter_power_spectrum,
                extra_parameters=self._extra_parameters(),
                # pyccl demands a primordial spectrum even for distances.
                **(self._primordial() if with_power else {"n_s": 1.0, "sigma8": 1.0}),
            )
        return self._cosmologies[with_power]

    def _extra_parameters(self) -> dict[str, Any]:
        """What `extra_args` says of CAMB reaches it too. pyccl's default fluid cannot cross w = −1."""
        arguments, own = self._options.extra_args or {}, self._options.extra_parameters or {}
        camb = {
            name: arguments[name] for name in ("dark_energy_model", "halofit_version") if name in arguments
        }
        crossing = {"dark_energy_model": "ppf"} if self.background.dark_energy.tangent.wa else {}
        return {**own, "camb": crossing | camb | dict(own.get("camb") or {})}

    def _primordial(self) -> dict[str, float]:
        given = {"n_s": self.params["ns"]}
        if "sigma8" in self.params:
            return {**given, "sigma8": self.params["sigma8"]}
        if self._options.transfer_function in _ANALYTIC:
            # pyccl can normalise a fitting formula only by σ8, so take the σ8 that CAMB gives this A_s.
            return {**given, "sigma8": float(super().sigma8(TODAY)[0])}
        return {**given, "A_s": self.params["As"]}

    def hubble(self, at: Redshifts) -> Array:
        with _explained():
            return np.asarray(self.background.h * self._cosmology().h_over_h0(at.a))

    def comoving(self, at: Redshifts) -> Array:
        with _explained():
            return np.asarray(self._cosmology().comoving_radial_distance(at.a))

    def sigma8(self, at: Redshifts) -> Array:
        with _explained():
            cosmology = self._cosmology(with_power=True)
            return np.array([cosmology.sigmaR(8 / self.background.h, a) for a in at.a])

    def growth_rate(self, at: Redshifts) -> Array:
        with _explained():
            return np.asarray(self._cosmology().growth_rate(at.a))

    def power(self, at: Redshifts, k_max: float, *, nonlinear: bool) -> tuple[Array, Array]:
        k = np.exp(np.arange(math.log(1e-4), math.log(max(k_max, 0.1)) + 0.04, 0.04))
        with _explained():
            cosmology = self._cosmology(with_power=True)
            spectrum = cosmology.nonlin_matter_power if nonlinear else cosmology.linear_matter_power
            return k, np.atleast_2d(spectrum(k, at.a))
