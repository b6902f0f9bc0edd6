"""What every probe shares."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from cobaya.likelihood import Likelihood

from cosmogain.chains.checks import surveys
from cosmogain.chains.formats.record import plain_data
from cosmogain.common.arrays import Array, Scalars
from cosmogain.common.errors import InputError
from cosmogain.common.plugin import StopsClearly, stop
from cosmogain.data import registry
from cosmogain.data.citations import bibtex

_OFTEN_READ = {
    "Hubble",
    "angular_diameter_distance",
    "comoving_radial_distance",
    "fsigma8",
    "sigma8_z",
    "Pk_grid",
}


class Probe(StopsClearly, Likelihood):
    """A likelihood that finds its own data, and never turns a fault into zero likelihood."""

    stop_at_error: bool = True
    _data_sets: tuple[str, ...] = ()
    _surveys: Collection[str] = ()
    _in_batch = False

    def set_instance_defaults(self) -> None:
        """Attributes that are no options, which cobaya would take class attributes for."""
        super().set_instance_defaults()
        self.files: list[Path] = []
        """The data files that it has read."""
        self.approximation: str | None = None
        """How it differs from the published likelihood, to be shown beside any result."""
        self.residual_approximation: str | None = None
        """Why −|last_residual|² / 2 is not ln L plus a constant, if it is not."""

    @property
    def surveys(self) -> frozenset[str]:
        """Names for its measurements. Probes that share one are not independent."""
        return frozenset(self._surveys)

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        # cobaya's provider searches for a getter on every call, unless it has it as an attribute.
        for getter in (f"get_{product}" for product in _OFTEN_READ):
            if hasattr(provider, getter):
                setattr(provider, getter, getattr(provider, getter))
        likelihoods = provider.model.likelihood
        others = {name: like for name, like in likelihoods.items() if like is not self and name != "one"}
        options = plain_data(provider.model.info()["likelihood"]) if others else {}
        mine = surveys.of_likelihood(self.get_name(), self, options[self.get_name()]) if others else ()
        for name, other in others.items():
            if shared := surveys.shared(mine, surveys.of_likelihood(name, other, options[name])):
                raise stop(self.get_name(), f"This and {name} would count {', '.join(sorted(shared))} twice.")

    def data_folder(self, name: str) -> Path:
        """The folder of one of the registry's data sets, which is downloaded on first use."""
        folder = registry.locate(name, self.packages_path)
        for remote in registry.data_set(name).files:
            self.data_file(folder / remote.file)
        return folder / name

    def data_root(self, *names: str) -> Path:
        """The one folder that holds all of these data sets."""
        roots = {self.data_folder(name).parent for name in names}
        if len(roots) > 1:
            raise InputError(
                f"The data sets {', '.join(names)} are spread over {' and '.join(sorted(map(str, roots)))}. "
                "Run `cobaya-install` on this input, which puts them all in one."
            )
        return roots.pop()

    def data_file(self, name: str | Path) -> Path:
        """The path of a file that is about to be read, which a study then records with its checksum."""
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"Cannot read {path}: there is no such file.")
        if path.resolve() not in self.files:
            self.files.append(path.resolve())
        return path

    def calculate(self, state: dict[str, Any], want_derived: bool = True, **params: float) -> None:
        try:
            state["logp"] = logp = float(self.logp(**params))
        except InputError as error:
            raise stop(self.get_name(), error) from None
        if math.isnan(logp) or logp == math.inf:
            point = ", ".join(f"{name} = {value}" for name, value in self.provider.params.items())
            raise stop(self.get_name(), f"ln L is {logp} at {point}.")

    @classmethod
    def get_bibtex(cls) -> str | None:
        return bibtex(cls.__doc__) or super().get_bibtex()

    def _cite_only(self, entries: str) -> None:
        """The class cites every data set that it offers, and an instance the one that it uses."""
        self.get_bibtex = lambda: entries or None  # type: ignore[method-assign]

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        """The data sets that a probe with these options can use."""
        return cls._data_sets

    @classmethod
    def is_installed(cls, path: str | None = None, data: bool = True, **_: Any) -> bool:
        """For `cobaya-install`, as is `install`."""
        names = cls._downloads(_options_being_installed()) if data else ()
        return not any(registry.data_set(name).missing(registry.home(path)) for name in names)

    @classmethod
    def install(
        cls, path: str | None = None, data: bool = True, no_progress_bars: bool = False, **_: Any
    ) -> bool:
        try:
            for name in cls._downloads(_options_being_installed()) if data else ():
                registry.data_set(name).fetch(registry.home(path), progress=not no_progress_bars)
        except InputError as error:
            stop(cls.__name__, error)  # logs it; cobaya-install then reports the failure
            return False
        return True


class Batched:
    """A base that declares that a probe's `logp`, or `predict`, also takes a batch of points."""

    logp: Callable[..., Scalars]
    _in_batch = False

    def __init_subclass__(cls) -> None:
        """A class that names this base answers for its own methods. Its subclasses do not."""
        super().__init_subclass__()
        if Batched in cls.__bases__ and "logp_batch" not in vars(cls):
            cls.logp_batch = Batched.logp_batch  # type: ignore[method-assign]

    def logp_batch(self, **params: Array) -> Array:
        """ln L at n points: each parameter, each product and `last_residual` has a leading axis of n."""
        self._in_batch = True
        try:
            return np.asarray(self.logp(**params))
        finally:
            self._in_batch = False


def _options_being_installed() -> Mapping[str, Any]:
    """cobaya's installer holds a component's options in `info`, and passes them to no method of its class.

    Where they are not found, all of the class's data sets are installed.
    """
    options = local_of_caller("cobaya.install", "install", "info")
    return options if isinstance(options, Mapping) else {}


def local_of_caller(module: str, function: str, name: str) -> Any:
    """A variable of that function, or None if this was not called from within it."""
    frame = inspect.currentframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != (module, function):
        frame = frame.f_back
    return frame.f_locals.get(name) if frame else None
