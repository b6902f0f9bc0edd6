"""SDSS DR16 (Alam et al. 2021), some of whose measurements are tables of a non-Gaussian likelihood."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import NdBSpline, make_interp_spline
from scipy.linalg import block_diag

from cosmogain.common.arrays import Array, Scalars
from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import read_numbers
from cosmogain.data.citations import entries
from cosmogain.probes.gaussian import GaussianData, gaussian_log_like
from cosmogain.probes.observables import Observables
from cosmogain.probes.table.file import read_measurements
from cosmogain.probes.table.likelihood import ObservablesProbe

_FOLDER = "sdss_dr16"


class LikelihoodTable:
    """ln L on a grid of one or two quantities, as a cubic spline. Past its edges it falls as a Gaussian.

    Attributes:
        gaussian: data with the mean and the covariance of the table.
    """

    def __init__(self, axes: Sequence[Array], log_like: Array) -> None:
        points = np.array(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)
        weights = np.exp(log_like - log_like.max()).ravel()
        mean = np.average(points, axis=1, weights=weights)
        self.gaussian = GaussianData(mean, np.cov(points, aweights=weights, ddof=0))
        self._ends = points[:, 0], points[:, -1]
        knots, terms = list[Array](), log_like
        for axis in reversed(axes):  # each spline brings the axis that it is along to the front
            spline = make_interp_spline(axis, terms, axis=terms.ndim - 1)
            knots, terms = [spline.t, *knots], spline.c
        self._spline = NdBSpline(tuple(knots), terms, 3)

    def excess(self, values: Array) -> Array:
        """ln L minus that of `gaussian`, for quantities along the last axis."""
        inside, whiten = np.clip(values, *self._ends), self.gaussian.whiten.T
        beyond, residual = (values - inside) @ whiten, (values - self.gaussian.values) @ whiten
        return np.asarray(self._spline(inside) + (residual * residual - beyond * beyond).sum(axis=-1) / 2)


def _read_table(block: Mapping[str, Any], path: Path) -> LikelihoodTable:
    """Rows of the quantities and L; or, with a `range`, χ² at even steps of one quantity over its `unit`."""
    rows = read_numbers(path)
    if "range" in block:
        low, high = block["range"]
        return LikelihoodTable([block["unit"] * np.linspace(low, high, rows.size)], -rows.ravel() / 2)
    axes = [np.unique(column) for column in rows.T[:-1]]
    return LikelihoodTable(axes, np.log(rows[:, -1]).reshape([axis.size for axis in axes]))


def downloads(blocks: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    """The registry's data sets that these blocks of data/bao.toml read."""
    return tuple(dict.fromkeys(block["download"] for block in blocks if "download" in block))


class SDSSProbe(ObservablesProbe):
    """A probe that can hold SDSS's blocks. In `data` and in the residual, a table stands as its Gaussian."""

    _tables: Sequence[tuple[slice, LikelihoodTable]] = ()

    def _read_sdss(self, blocks: Sequence[Mapping[str, Any]]) -> GaussianData:
        """Take on these blocks of data/bao.toml, which are independent."""
        z: list[float] = []
        names: list[str] = []
        parts, tables = [], []
        folders = {name: self.data_folder(name).parent for name in downloads(blocks)}
        for block in blocks:
            folder = folders[block["download"]] / _FOLDER
            if "table" in block:
                table = _read_table(block, folder / block["table"])
                tables.append((slice(len(z), len(z) + len(block["quantities"])), table))
                z, names = z + [block["z"]] * len(block["quantities"]), names + block["quantities"]
                parts.append(table.gaussian)
            else:
                measured = read_measurements(folder / block["file"], folder / block["covariance"])
                z, names = [*z, *measured.observables.z], [*names, *measured.observables.names]
                parts.append(measured.data)
        self._observables = Observables(np.array(z), names)
        self._surveys = [survey for block in blocks for survey in block["surveys"]]
        self._cite_only(entries({block["cite"] for block in blocks}))
        self._tables = () if self.mock else tables
        values = np.concatenate([part.values for part in parts])
        return GaussianData(values, block_diag(*(part.covariance for part in parts)), source="SDSS DR16")

    def initialize(self) -> None:
        super().initialize()
        for rows, _ in self._tables:
            if len(set(self.data.keep[rows])) > 1:
                raise InputError(f"Rows {rows.start + 1} and {rows.stop} are one table: `leave_out` both.")
        self._tables = [(rows, table) for rows, table in self._tables if self.data.keep[rows].all()]
        if self._tables:
            note = "Mock SDSS data take the tables of MGS, ELG and Lyα as Gaussians of the same moments."
            self.residual_approximation = " ".join(filter(None, (self.residual_approximation, note)))

    def _excess(self, prediction: Array) -> Scalars:
        """What the tables add to the Gaussian ln L."""
        return sum(table.excess(prediction[..., rows]) for rows, table in self._tables)

    def logp(self, **params: Any) -> Any:
        if not self._tables:
            return super().logp(**params)
        self._residual = self.data.residual(prediction := self.predict(**params))
        return gaussian_log_like(self._residual) + self._excess(prediction)
