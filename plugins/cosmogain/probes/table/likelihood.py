"""Measurements of standard observables, with no code."""

from collections.abc import Collection
from typing import Any

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.plugin import stop
from cosmogain.common.points import PointLabels
from cosmogain.probes.base import Batched
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe
from cosmogain.probes.observables import QUANTITIES, Observables
from cosmogain.probes.table.file import Measurements, read_measurements

_CAMB_REDSHIFTS = 256


class ObservablesProbe(Batched, GaussianProbe):
    """A Gaussian likelihood of standard observables. A subclass's `measurements` sets `_observables`."""

    speed: float = 20_000
    _observables: Observables

    def point_labels(self) -> PointLabels:
        return self._observables.labels()

    def get_requirements(self) -> dict[str, Any]:
        return self._observables.requirements()

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        # Past its limit camb fails at every point, which cobaya takes for zero likelihood.
        needs = self.get_requirements()
        z = {0.0, *(at for name in ("fsigma8", "sigma8_z") if name in needs for at in needs[name]["z"])}
        if len(z) > _CAMB_REDSHIFTS and "camb" in provider.model.theory:
            raise stop(
                self.get_name(),
                f"camb gives the growth at up to {_CAMB_REDSHIFTS} redshifts, and this needs {len(z)}. "
                "Use the theory cosmogain.theory.Fast.",
            )

    def predict(self, **params: float) -> Array:
        return self._observables.predict(self.provider, params)


class TableProbe(ObservablesProbe):
    """The options that `Table` and `BAO` share."""

    table: str | None = None
    covariance: str | None = None
    inverse_covariance: str | None = None
    r_fid: float | None = None
    ignore: list[str] | None = None

    def _read_table(
        self, quantities: Collection[str] = QUANTITIES, *, forecast: bool = False, bao: bool = False
    ) -> Measurements:
        """Read the table that the options name, and take over its observables and its approximation."""
        if not self.table:
            raise InputError("`table` must name a file with the columns z, quantity, value and error.")
        if self.covariance and self.inverse_covariance:
            raise InputError("Give `covariance` or `inverse_covariance`, not both.")
        matrix = self.covariance or self.inverse_covariance
        measured = read_measurements(
            self.data_file(self.table),
            self.data_file(matrix) if matrix else None,
            inverse=bool(self.inverse_covariance),
            r_fid=self.r_fid,
            ignore=self.ignore or (),
            quantities=quantities,
            forecast=forecast,
            bao=bao,
        )
        self.approximation = measured.approximation
        if measured.approximation:
            self.mpi_info("%s", measured.approximation)
        self._observables = measured.observables
        self._surveys = [str(self.data_file(self.table).resolve())]
        self._cite_only("")
        return measured


class Table(TableProbe):
    """Your own table of distances, H(z), BAO ratios, growth rates or parameters.

    Args:
        table: a file with the columns z, quantity, value and error.
        covariance, inverse_covariance: a file with that matrix, in the order of the rows.
        r_fid: the fiducial r_drag of all rows, in Mpc.
        ignore: columns to pass over, or "comments".
        forecast: whether the values may be left out, for the prediction in Planck 2018's cosmology.
    """

    forecast: bool = False

    def measurements(self) -> GaussianData:
        measured = self._read_table(forecast=self.forecast)
        if not measured.has_values and self.mock is None:
            self.mock = True
        return measured.data
