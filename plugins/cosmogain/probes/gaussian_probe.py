"""What every probe with Gaussian errors shares: χ², masks and mock data."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array, Scalars
from cosmogain.common.errors import InputError
from cosmogain.common.plugin import stop
from cosmogain.common.points import DataPoints, PointLabels
from cosmogain.common.results import Withheld
from cosmogain.models.fiducial import COSMOLOGY, centre, fiducial_model
from cosmogain.probes.base import Probe
from cosmogain.probes.gaussian import GaussianData, gaussian_log_like

# cobaya adds these to a component's options when it builds a model.
_ADDED_OPTIONS = ("input_params", "output_params", "params", "prior", "version")


class GaussianProbe(Probe):
    """The base of a likelihood with Gaussian errors: ln L = −χ²/2, with no normalising constant.

    A subclass gives `measurements`, `get_requirements` and `predict`, and may give `point_labels`.

    Args:
        leave_out: measurements to mask, counted from 1.
        mock: parameters at which the prediction replaces the data; true for Planck 2018's.
        mock_seed: the seed of the mock data's noise. Without it they have none.
    """

    leave_out: list[int] | None = None
    mock: bool | dict[str, float] | None = None
    mock_seed: int | None = None

    def measurements(self) -> GaussianData:
        """The data and their errors. A subclass defines it."""
        raise InputError(f"{type(self).__name__} must define `measurements`, which returns a GaussianData.")

    def predict(self, **params: float) -> ArrayLike:
        """The prediction for every measurement, left out or not."""
        raise InputError(f"{type(self).__name__} must define `predict`.")

    def point_labels(self) -> PointLabels:
        """What each measurement is, left out or not. By default they are numbered."""
        return PointLabels.numbered(self.data.values.size)

    def data_points(self) -> DataPoints:
        """The measurements that enter χ², from which studies find where a tension lies."""
        data, keep = self.data, self.data.keep
        whiten = data.whiten if keep.all() else data.whiten[:, keep]
        numbers = np.flatnonzero(keep) + 1
        labels, free = self.point_labels().of(keep), np.empty((numbers.size, 0))
        return DataPoints(labels, numbers, data.values[keep], data.errors[keep], whiten.T @ whiten, free)

    def predicted_points(self) -> Array:
        """The prediction for `data_points` at the parameters that cobaya evaluated last."""
        if type(self).predict is GaussianProbe.predict:
            raise Withheld(f"{type(self).__name__} has no `predict`.")
        return np.array(self.predict(**self.current_state["params"]), dtype=float, ndmin=1)[self.data.keep]

    def initialize(self) -> None:
        self.data = self.measurements()
        self._residual: Array | None = None
        if not isinstance(self.data, GaussianData):
            raise InputError("`measurements` must return a GaussianData.")
        if self.leave_out:
            numbers = np.arange(1, self.data.values.size + 1)
            if not np.isin(self.leave_out, numbers).all():
                raise InputError(f"`leave_out` is {self.leave_out}, but counts from 1 to {numbers.size}.")
            self.data = self.data.cut(~np.isin(numbers, self.leave_out))
        if self.mock_seed is not None and (not self.mock or self.mock_seed < 0):
            raise InputError("`mock_seed` is a whole number from 0 up, and needs `mock`.")

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        if self.mock:
            try:
                prediction = self._predict_at({} if self.mock is True else self.mock, provider.model)
            except InputError as error:
                raise stop(self.get_name(), f"`mock`: {error}") from None
            rng = None if self.mock_seed is None else np.random.default_rng(self.mock_seed)
            self.data = self._mock_data(prediction, rng)
            note = f"These are mock data, {'without' if rng is None else 'with'} noise."
            self.approximation = " ".join(filter(None, (note, self.approximation)))
            self.mpi_info("%s", note)

    def _mock_data(self, prediction: ArrayLike, rng: np.random.Generator | None) -> GaussianData:
        """The prediction as data. A probe whose errors depend on it overrides this."""
        return self.data.mock(prediction, rng)

    def _mock_options(self) -> dict[str, Any]:
        """The options that differ in the copy of this probe that makes the mock data."""
        return {"mock": False, "mock_seed": None}

    def _predict_at(self, truth: dict[str, float], run: Any) -> ArrayLike:
        """The mock data, from a model of their own: they do not depend on what the run varies or fixes."""
        from cosmogain.posteriors.late_model import unless_given

        info, name = run.info(), self.get_name()
        options = _as_given(info["likelihood"][name]) | self._mock_options()
        theory = {key: unless_given(_as_given(code), truth) for key, code in info.get("theory", {}).items()}
        shared = {param for code in run.theory.values() for param in code.input_params}
        shared.update(param for code in run.theory.values() for param in code.get_can_provide_params())
        own = {param: info["params"][param] for param in self.input_params if param not in shared}
        model = fiducial_model({name: options}, theory, truth, own | COSMOLOGY, self.packages_path)
        if model.log_like(centre(model)) == -math.inf:
            raise InputError(f"the theory has no prediction at {truth}.")
        twin: GaussianProbe = model.probes[name]
        return twin.predict(**twin.current_state["params"])

    @property
    def last_residual(self) -> Array | None:
        """The whitened residual at the point that was computed last, from which studies draw mock data."""
        return self._residual

    def logp(self, **params: Scalars) -> Scalars:
        self._residual = residual = self.data.residual(prediction := self.predict(**params))
        if residual.ndim > 1 and not self._in_batch:  # a slip in broadcasting must not pass for a batch
            expected = self.data.values.shape
            raise InputError(f"Expected a prediction of shape {expected}, got {np.shape(prediction)}.")
        return gaussian_log_like(residual)


def _as_given(options: dict[str, Any]) -> dict[str, Any]:
    """A component's options as the user gave them, without those that cobaya adds."""
    return {name: value for name, value in options.items() if name not in _ADDED_OPTIONS}
