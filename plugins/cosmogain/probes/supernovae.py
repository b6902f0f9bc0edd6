"""Type Ia supernovae."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.probes.alpha_beta import AlphaBetaPlane, UnconstrainedError
from cosmogain.probes.base import Probe
from cosmogain.probes.hubble_diagram import HubbleDiagram
from cosmogain.probes.supernova_data import Supernovae, read_dataset, read_moduli


class SupernovaProbe(Probe):
    """The absolute magnitudes are integrated out, and so are α and β unless they are sampled."""

    type = "SN"
    speed: float = 20_000
    dataset: str | None = None
    sample_alpha_beta: bool = False
    _alpha_range: tuple[float, float]
    _beta_range = (0.9, 5.6)

    def published(self) -> Supernovae:
        raise NotImplementedError

    @property
    def surveys(self) -> frozenset[str]:
        """Every published compilation has the same nearby supernovae."""
        own = self.dataset and Path(self.dataset).expanduser().is_file()
        return frozenset({str(self.dataset) if own else "the nearby supernovae"})

    def supernovae(self) -> Supernovae:
        return read_dataset(Path(self.dataset).expanduser()) if self.dataset else self.published()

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
        supernovae = self.supernovae()
        self._diagram = HubbleDiagram(supernovae)
        self._plane: AlphaBetaPlane | None = None
        if supernovae.is_standardised:
            if self.sample_alpha_beta:
                raise InputError("These magnitudes are already standardised: there is no α or β to sample.")
            self._form = self._diagram.form()
        elif self.sample_alpha_beta:
            with suppress(UnconstrainedError):
                self._plane = AlphaBetaPlane(self._diagram)
        else:
            self._plane = AlphaBetaPlane(self._diagram)

    def get_requirements(self) -> dict[str, Any]:
        return {"angular_diameter_distance": {"z": self._diagram.z}}

    def logp(self, **params: float) -> float:
        v = self._diagram.vector(self.provider.get_angular_diameter_distance(self._diagram.z))
        if self.sample_alpha_beta:
            point = params["alpha"], params["beta"]
            chi2 = self._plane.chi2(v, *point) if self._plane else None
            return -0.5 * float(v @ self._diagram.form(*point) @ v if chi2 is None else chi2)
        return self._plane.log_integral(v) if self._plane else -0.5 * float(self._form.dot(v).dot(v))


def _flat(latex: str, low: float, high: float) -> dict[str, Any]:
    step = (high - low) / 50
    start = {"dist": "norm", "loc": (low + high) / 2, "scale": step}
    return {"prior": {"min": low, "max": high}, "ref": start, "proposal": step, "latex": latex}


class SNLS(SupernovaProbe):
    r"""The 472 supernovae of the SNLS three-year compilation \cite{Conley:2011ku}."""

    _data_sets = ("snls",)
    _alpha_range = (0.3, 2.6)

    def published(self) -> Supernovae:
        return read_dataset(self.data_folder("snls") / "snls_3rdyear.dataset")


class JLA(SupernovaProbe):
    r"""The 740 supernovae of the Joint Light-curve Analysis \cite{Betoule:2014frx}, or with `dataset: binned`
    their approximation by 31 distance moduli.
    """

    _data_sets = ("jla_binned", "jla")
    _alpha_range = (0.01, 0.27)

    def published(self) -> Supernovae:
        return read_dataset(self.data_folder("jla") / "jla.dataset")

    def supernovae(self) -> Supernovae:
        if self.dataset == "binned":
            folder = self.data_folder("jla_binned")
            return read_moduli(folder / "jla_mub.txt", folder / "jla_mub_covmatrix.dat")
        return super().supernovae()
