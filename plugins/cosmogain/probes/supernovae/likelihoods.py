"""Type Ia supernovae."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array, Scalars, picked
from cosmogain.common.errors import InputError
from cosmogain.common.points import DataPoints
from cosmogain.probes.base import Batched, Probe
from cosmogain.probes.cosmomc import DatasetFile
from cosmogain.probes.gaussian import gaussian_log_like
from cosmogain.probes.supernovae import samples
from cosmogain.probes.supernovae.alpha_beta import AlphaBetaPlane, UnconstrainedError
from cosmogain.probes.supernovae.hubble_diagram import HubbleDiagram
from cosmogain.probes.supernovae.points import hubble_points
from cosmogain.probes.supernovae.samples import Supernovae


class SupernovaProbe(Batched, Probe):
    """Standardised magnitudes: ln L = −χ²/2, with the absolute magnitude integrated out."""

    type = "SN"
    speed: float = 20_000
    _surveys: Collection[str] = ("the nearby supernovae",)  # every published compilation has them
    _read: Callable[[Path], Supernovae]

    def supernovae(self) -> Supernovae:
        """The sample. By default `_read` reads it from the folder of the class's data set."""
        return self._read(self.data_folder(self._data_sets[0]))

    def initialize(self) -> None:
        self._diagram = HubbleDiagram(self.supernovae())
        self._factor: Array | None = None
        self._last: Array | None = None
        if self._diagram.supernovae.is_standardised:
            self._factor, self._log_det = self._diagram.factor()

    def get_requirements(self) -> dict[str, Any]:
        return {"angular_diameter_distance": {"z": self._diagram.z}}

    def _vector(self, products: Any) -> Array:
        """The theory's Hubble diagram, as `HubbleDiagram.vector` gives it."""
        return self._diagram.vector(products.get_angular_diameter_distance(self._diagram.z))

    def _log_like_of(self, v: Array, params: Mapping[str, Scalars]) -> Scalars:
        """ln L of a Hubble diagram, or of a batch of them."""
        assert self._factor is not None
        return gaussian_log_like(v.dot(self._factor.T))

    def logp(self, **params: Scalars) -> Scalars:
        self._last = self._vector(self.provider)
        return self._log_like_of(self._last, params)

    def data_points(self) -> DataPoints:
        """Each supernova, with the absolute magnitudes free."""
        return hubble_points(self._diagram)

    def predicted_points(self) -> Array:
        """Their distance moduli at the parameters that cobaya evaluated last."""
        return self._diagram.moduli(self.provider.get_angular_diameter_distance(self._diagram.z))

    @property
    def chi2_points(self) -> int | None:
        """The supernovae less the absolute magnitudes, if |`last_residual`|² is the χ² of them all."""
        sample = self._diagram.supernovae
        return sample.offsets.shape[0] - sample.offsets.shape[1] if sample.is_standardised else None

    @property
    def last_residual(self) -> Array | None:
        """The whitened residual, in the few dimensions in which a smooth Hubble diagram can move."""
        return None if self._factor is None or self._last is None else self._last.dot(self._factor.T)


class PantheonPlus(SupernovaProbe):
    r"""The 1,590 light curves of Pantheon+ above z = 0.01 \cite{Brout:2022vxf}, without the Cepheids."""

    _data_sets = ("pantheon_plus",)
    _read = staticmethod(samples.read_pantheon_plus)


class PantheonPlusSH0ES(SupernovaProbe):
    r"""Pantheon+ \cite{Brout:2022vxf} with the Cepheid distances of SH0ES \cite{Riess:2021jrx} and their
    joint covariance: 1,657 light curves, which measure H0.
    """

    _data_sets = ("pantheon_plus",)
    _surveys = ("the nearby supernovae", "SH0ES", "H0 = 73.04 ± 1.04")

    def supernovae(self) -> Supernovae:
        return samples.read_pantheon_plus(self.data_folder("pantheon_plus"), cepheids=True)


class DESDovekie(SupernovaProbe):
    r"""The 1,820 supernovae of the DES five-year sample, recalibrated \cite{DES:2025sig}."""

    _data_sets = ("des_dovekie",)
    _read = staticmethod(samples.read_dovekie)


class Union3(SupernovaProbe):
    r"""The supernovae of Union3, as distance moduli at 22 redshifts \cite{Rubin:2023ovl}."""

    _data_sets = ("union3",)
    _read = staticmethod(samples.read_union3)


class LightCurveProbe(SupernovaProbe):
    """Light curves, with magnitudes m + α stretch − β colour (Conley et al. 2011, Appendix C).

    Args:
        dataset: a `.dataset` file in CosmoMC's layout, in place of the published sample.
        sample_alpha_beta: whether α and β are parameters. Otherwise L is integrated over them.
    """

    dataset: str | None = None
    sample_alpha_beta: bool = False
    _alpha_range: tuple[float, float]
    _beta_range = (0.9, 5.6)
    _published: tuple[str, str]  # the data set, and its .dataset file

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return () if options.get("dataset") else cls._data_sets

    def supernovae(self) -> Supernovae:
        if self.dataset:
            self._surveys = [self.dataset]
            settings = DatasetFile(self.data_file(self.dataset))
        else:
            settings = DatasetFile(self.data_folder(self._published[0]) / self._published[1])
        supernovae = samples.read_dataset(settings)
        for path in settings.files:
            self.data_file(path)
        return supernovae if self.sample_alpha_beta else supernovae.standardised()

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Mapping[str, Any]
    ) -> dict[str, Any]:
        if input_options.get("sample_alpha_beta") is True:
            defaults["params"] = {
                "alpha": _flat(r"\alpha", *cls._alpha_range),
                "beta": _flat(r"\beta", *cls._beta_range),
            }
        return defaults

    def initialize(self) -> None:
        super().initialize()
        self._plane: AlphaBetaPlane | None = None
        if self._diagram.supernovae.is_standardised:
            if self.sample_alpha_beta:
                raise InputError("These magnitudes are already standardised: there is no α or β to sample.")
        elif self.sample_alpha_beta:
            with suppress(UnconstrainedError):
                self._plane = AlphaBetaPlane(self._diagram)
        else:
            self._plane = AlphaBetaPlane(self._diagram)
            self._factor = self._plane.gaussian_factor()
            self.residual_approximation = (
                "Mock supernovae come from a Gaussian approximation, in the distance moduli, to the "
                "likelihood with α and β integrated out."
            )

    def _centre(self) -> Array:
        """α and β at their best fit, or without one in the middle of their ranges."""
        return self._plane.centre if self._plane else np.mean([self._alpha_range, self._beta_range], axis=1)

    def data_points(self) -> DataPoints:
        """Each supernova at the best α and β, which are free too unless they are parameters."""
        points = hubble_points(self._diagram, *self._centre())
        self._slopes = points.free[:, -2:]
        return replace(points, free=points.free[:, :-2]) if self.sample_alpha_beta else points

    def predicted_points(self) -> Array:
        moduli, params = super().predicted_points(), self.current_state["params"]
        if not self.sample_alpha_beta:
            return moduli
        return np.asarray(moduli - self._slopes @ ((params["alpha"], params["beta"]) - self._centre()))

    def _log_like_of(self, v: Array, params: Mapping[str, Scalars]) -> Scalars:
        if not (self._plane or self.sample_alpha_beta):
            return super()._log_like_of(v, params) - self._log_det / 2
        if self._plane and not self.sample_alpha_beta:
            return self._plane.log_integral(v)
        if v.ndim > 1:  # sampled α and β take a batch point by point
            return np.array([self._log_like_of(row, picked(params, index)) for index, row in enumerate(v)])
        point = params["alpha"], params["beta"]
        chi2 = self._plane.chi2(v, *point) if self._plane else None
        return -0.5 * (v @ self._diagram.form(*point) @ v if chi2 is None else chi2)


def _flat(latex: str, low: float, high: float) -> dict[str, Any]:
    """cobaya's entry for a parameter with a flat prior."""
    step = (high - low) / 50
    start = {"dist": "norm", "loc": (low + high) / 2, "scale": step}
    return {"prior": {"min": low, "max": high}, "ref": start, "proposal": step, "latex": latex}


class SNLS(LightCurveProbe):
    r"""The 472 supernovae of the SNLS three-year compilation \cite{Conley:2011ku}."""

    _data_sets = ("snls",)
    _alpha_range = (0.3, 2.6)
    _published = ("snls", "snls_3rdyear.dataset")


def _is_binned(dataset: object) -> bool:
    """Whether the option `dataset` asks for binned JLA."""
    return str(dataset).lower() == "binned"


class JLA(LightCurveProbe):
    r"""The 740 supernovae of the Joint Light-curve Analysis \cite{Betoule:2014frx}, or with `dataset: binned`
    their approximation by 31 distance moduli.
    """

    _data_sets = ("jla_binned", "jla")
    _alpha_range = (0.01, 0.27)
    _published = ("jla", "jla.dataset")

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return ("jla_binned",) if _is_binned(options.get("dataset")) else super()._downloads(options)

    def supernovae(self) -> Supernovae:
        if _is_binned(self.dataset):
            self.approximation = "Binned JLA approximates the 740 light curves by 31 distance moduli."
            folder = self.data_folder("jla_binned")
            return samples.read_moduli(folder / "jla_mub.txt", folder / "jla_mub_covmatrix.dat")
        return super().supernovae()
