"""Baryon acoustic oscillations."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cosmogain.common.arrays import Array, Scalars, clip, column, dot, functions
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.points import DataPoints
from cosmogain.data import load_figures
from cosmogain.data.citations import entries
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import BAO_RATIOS, Observables
from cosmogain.probes.sdss import SDSSProbe, downloads
from cosmogain.probes.table.likelihood import TableProbe

RDRAG_RANGE = (100.0, 200.0)
_INVERSE_RANGE = (1 / RDRAG_RANGE[1], 1 / RDRAG_RANGE[0])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def published_blocks(name: str, sets: str = "sets") -> list[dict[str, Any]]:
    """The entries of data/bao.toml that make up a data set. Each is independent of the others."""
    figures = load_figures("bao")
    if name.lower() not in figures[sets]:
        raise unknown("BAO dataset", name, figures[sets])
    return [figures["blocks"][block] for block in figures[sets][name.lower()]]


def published(name: str) -> tuple[Observables, GaussianData]:
    """A data set, as distances over r_drag."""
    blocks = published_blocks(name)
    rows = [row for block in blocks for row in block["rows"]]
    values = [row[2] / block.get("r_fid", 1) for block in blocks for row in block["rows"]]
    covariance = block_diag(*(_covariance(block) / block.get("r_fid", 1) ** 2 for block in blocks))
    observables = Observables(np.array([row[0] for row in rows]), [f"{row[1]}/rd" for row in rows])
    return observables, GaussianData(values, covariance, source=name)


def _covariance(block: Mapping[str, Any]) -> Array:
    """A block's covariance, from its inverse or from its errors and correlations."""
    if "inverse_covariance" in block:
        return np.asarray(np.linalg.inv(block["inverse_covariance"]))
    errors = np.array([row[3] for row in block["rows"]])
    correlation = np.eye(errors.size)
    for i, j, coefficient in block.get("correlations", ()):
        correlation[i, j] = correlation[j, i] = coefficient
    return np.asarray(correlation * np.outer(errors, errors))


def log_mean_over_rdrag(
    data: Array, distances: Array, excess: Callable[[Array], Scalars] | None = None
) -> Scalars:
    """ln ⟨exp(−|distances / r − data|² / 2)⟩ for r uniform in RDRAG_RANGE; both vectors are whitened.

    `excess` is a modest term to add to ln L, as a function of 1 / r.
    """
    precision = dot(distances, distances)
    best, maths = dot(distances, data) / precision, functions(precision)
    floor = dot(data, data) - precision * best * best
    # The likelihood is Gaussian in u = 1 / r. Integrate where it is within e⁻²⁵ of its highest in the range.
    gap = precision * (best - clip(best, *_INVERSE_RANGE)) ** 2
    reach = maths.sqrt((gap + 50) / precision)
    low, high = clip(best - reach, *_INVERSE_RANGE), clip(best + reach, *_INVERSE_RANGE)
    u = (column((high + low) / 2) + column((high - low) / 2) * _NODES).T
    exponent = 0.5 * (gap - precision * (u - best) ** 2)
    if excess:
        exponent = exponent + excess(u)
        floor, exponent = floor - 2 * exponent.max(axis=0), exponent - exponent.max(axis=0)
    integral = (high - low) / 2 * _WEIGHTS.dot(np.exp(exponent) / (u * u))
    return -0.5 * (floor + gap) + maths.log(integral / (RDRAG_RANGE[1] - RDRAG_RANGE[0]))


class BAO(TableProbe, SDSSProbe):
    r"""BAO distances: 6dFGS \cite{Beutler:2011hx}, SDSS MGS \cite{Ross:2014qpa}, BOSS DR11
    \cite{Anderson:2013zyy} and WiggleZ \cite{Kazin:2014qga} by default; or SDSS DR16 \cite{eBOSS:2020yzd},
    or DESI DR2 \cite{DESI:2025zgx}.

    Args:
        dataset: one of the sets in data/bao.toml. In its place, the options of `Table` give your own.
        free_rdrag: whether to average L over a flat prior on r_drag, from 100 to 200 Mpc.
    """

    type = "BAO"
    dataset: str | None = None
    free_rdrag: bool = False
    _data_sets = ("sdss_dr16",)

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return cls._data_sets if str(options.get("dataset")).lower() == "sdss_dr16" else ()

    def measurements(self) -> GaussianData:
        if self.table and self.dataset:
            raise InputError("Give `dataset` or `table`, not both.")
        for option in ("covariance", "inverse_covariance", "r_fid", "ignore"):
            if getattr(self, option) is not None and not self.table:
                raise InputError(f"`{option}` belongs to a `table`, and none is given.")
        self._distances: Array | None = None
        if self.free_rdrag:
            self.residual_approximation = (
                "Mock data for relative BAO take r_drag at its best fit, where the likelihood averages "
                "over it."
            )
        if self.table:
            # The integral over r_drag needs every row to fall as 1 / r_drag.
            others = () if self.free_rdrag else ("H*rd", "F_AP", "fsigma8")
            return self._read_table([*BAO_RATIOS, *others], bao=True).data
        blocks = published_blocks(name := self.dataset or "pre_desi")
        if downloads(blocks):
            return self._read_sdss(blocks)
        self._surveys = [survey for block in blocks for survey in block["surveys"]]
        self._cite_only(entries({block["cite"] for block in blocks}))
        self._observables, data = published(name)
        return data

    def get_requirements(self) -> dict[str, Any]:
        needs = super().get_requirements()
        return {name: need for name, need in needs.items() if name != "rdrag" or not self.free_rdrag}

    def _mock_options(self) -> dict[str, Any]:
        return super()._mock_options() | {"free_rdrag": False}

    def _over_rdrag(self, products: Any) -> tuple[Scalars, Array]:
        """ln L averaged over r_drag, and the whitened prediction for r_drag = 1 Mpc."""
        distances = self._observables.predict(products, {"rdrag": 1.0})
        whitened = self.data.whiten_prediction(distances)
        excess = (lambda inverse: self._excess(inverse[..., None] * distances)) if self._tables else None
        return log_mean_over_rdrag(self.data.whitened, whitened, excess), whitened

    def logp(self, **params: Any) -> Any:
        if not self.free_rdrag:
            return super().logp(**params)
        log_like, self._distances = self._over_rdrag(self.provider)
        return log_like

    def data_points(self) -> DataPoints:
        points = super().data_points()
        return replace(points, free=points.values[:, None]) if self.free_rdrag else points

    def predicted_points(self) -> Array:
        """With `free_rdrag`, at the r_drag that fits best."""
        if (distances := self._distances) is None:
            return super().predicted_points()
        rdrag = dot(distances, distances) / dot(distances, self.data.whitened)
        return np.asarray(self._observables.predict(self.provider, {"rdrag": rdrag})[self.data.keep])

    @property
    def chi2_points(self) -> int:
        """The measurements behind `last_residual`, less the r_drag that it has fitted."""
        return int(self.data.keep.sum()) - self.free_rdrag

    @property
    def last_residual(self) -> Array | None:
        """The last point's whitened residual; with `free_rdrag`, at the r_drag that fits best."""
        data, distances = self.data.whitened, self._distances
        if distances is None:
            return super().last_residual
        best = clip(dot(distances, data) / dot(distances, distances), *_INVERSE_RANGE)
        return np.asarray(column(best) * distances - data)
