"""A theory's side of a batch: which points are rejected, and in which groups the rest are solved."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array, Scalars, groups, picked
from cosmogain.common.errors import InputError
from cosmogain.theory.cmb.coverage import Reach
from cosmogain.theory.cmb.products import CMB_PRODUCTS, CMBTheory
from cosmogain.theory.cosmology import Cosmology

State = dict[str, Any]
# Roughly how large one point's arrays are, and those of the points that are computed together may be.
_NUMBERS_FOR_EACH_Z = {"Pk_grid": 2000, "sigma8_z": 300, "fsigma8": 300}
_MOST_NUMBERS = 1_400_000


class BatchTheory(CMBTheory):
    """A theory whose `solve` takes a batch."""

    def calculate_batch(self, **given: Array) -> Iterator[tuple[Array, State | None]]:
        """Solve many points, each parameter an array (n,).

        Yields groups of rows, each with the state from which the getters serve it, or with None where the
        likelihood is zero. The other rows are rejected.
        """
        params = self._batch_params(given)
        rows, background = self._settings.backgrounds(params)
        if background is None:
            return
        admitted = self.admits(background, params := picked(params, rows)) & np.ones(rows.size, dtype=bool)
        yield rows[~admitted], None
        whole, most = self.solve(background, params), self._most_points()
        for alike in self._alike(whole, np.flatnonzero(admitted)):
            for part, state in self._solved_parts(whole, alike, most):
                yield rows[part], state
                self._watch_batch(part)

    def _batch_params(self, given: Mapping[str, Array]) -> dict[str, Scalars]:
        """What all points share is a number, so that work on it is done once. H0 or θ marks the batch."""
        params: dict[str, Scalars] = {self._names[name]: values for name, values in given.items()}
        zeros = np.zeros(len(next(iter(given.values()))))
        params |= {name: float(values[0]) for name, values in params.items() if (values == values[0]).all()}
        params |= self._settings.fixed
        return params | {name: params[name] + zeros for name in params.keys() & {"H0", "cosmomc_theta"}}

    @property
    def _has_spectra(self) -> bool:
        return bool(self._spectra) or any(product in self._must_provide for product in CMB_PRODUCTS)

    def _most_points(self) -> int:
        """How many are solved together, so that memory stays bounded whatever is requested."""
        numbers = 1
        for key, request in self._must_provide.items():
            product = key if isinstance(key, str) else key[0]
            numbers += _NUMBERS_FOR_EACH_Z.get(product, 1) * np.size((request or {}).get("z", ()))
            numbers += 10_000 + 2 * self._lmax if product in CMB_PRODUCTS else 0
        return max(_MOST_NUMBERS // numbers, 1)

    def _alike(self, whole: Cosmology, rows: Array) -> list[Array]:
        """These rows, in groups that have one grid of wavenumbers, and either Λ or another dark energy."""
        if not (rows.size and self._has_spectra):
            return [rows] if rows.size else []
        batch = _part_of(whole, rows)
        is_lambda = (batch.params.get("w", -1) == -1) & (batch.params.get("wa", 0) == 0)
        spans = (end for _, _, k_max in self._spectra for end in batch.span(k_max))
        return [rows[group] for group in groups(0 * rows + is_lambda, *spans)]

    def _solved_parts(self, whole: Cosmology, rows: Array, most: int) -> Iterator[tuple[Array, State]]:
        """Parts of these rows, with their states. Points that share a cosmology share its spectra."""
        distinct, which = rows, np.arange(rows.size)
        if self._has_spectra:
            table = np.transpose(
                [each[rows] for each in whole.params.values() if isinstance(each, np.ndarray)]
            )
            first, inverse = np.unique(table, axis=0, return_index=True, return_inverse=True)[1:]
            if first.size < rows.size:
                distinct, which = rows[first], inverse.ravel()
        for part in _split(np.arange(distinct.size), most):
            state: State = {}
            self._fill(state, _part_of(whole, distinct[part]), want_derived=True)
            state["derived"] = {name: value + 0.0 * part for name, value in state["derived"].items()}
            if distinct is rows:
                yield rows[part], state
                continue
            for own in _split(np.flatnonzero((which >= part[0]) & (which <= part[-1])), most):
                yield rows[own], self._repeated(state, which[own] - part[0])

    def _repeated(self, state: State, index: Array) -> State:
        """The state of a batch that holds these points of another."""
        derived, cosmology = picked(state["derived"], index), state["cosmology"][index]
        repeated = {"derived": derived, "cosmology": cosmology, "Cl": _RepeatedSpectra(self, state, index)}
        for key, _, _ in self._spectra:
            k, z, power = state[key]
            repeated[key] = k[index], z, power[index]
        return repeated

    def _watch_batch(self, rows: Array) -> None:
        """Once the likelihoods hold ln L at these rows, they are watched as single points are."""
        if self.gives_cmb and self._reach:
            reaches = Reach(*(field[rows] for field in self._reach)).points()
            try:
                for log_like, where in zip((self._log_like() + 0 * rows).tolist(), reaches, strict=True):
                    self._watch.record(log_like, where)
            except InputError as error:
                self._fault = (
                    error  # a batch that fails is evaluated again point by point, and must fail again
                )
                raise


class _RepeatedSpectra:
    """Stands for `Spectra`, with these points of those in another state."""

    def __init__(self, theory: CMBTheory, state: State, index: Array) -> None:
        self._theory, self._state, self._index = theory, state, index

    def __getattr__(self, name: str) -> Array:
        return self._theory._spectrum(self._state, name).take(self._index, axis=-2)


def _part_of(whole: Cosmology, rows: Array) -> Cosmology:
    return whole if np.array_equal(rows, np.arange(len(whole.background.h))) else whole[rows]


def _split(rows: Array, most: int) -> list[Array]:
    return np.array_split(rows, -(-rows.size // most))
