"""What the tension statistics know about one run, and about the runs that they compare."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from string import ascii_uppercase

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import TooFewSamples, Withheld, brief
from cosmogain.stats import thresholds
from cosmogain.stats.samples.adapters import matched
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.weighted import Samples, as_floats, require_spread
from cosmogain.stats.tension.shared_prior import SharedPrior

LABELS = ("A", "B", "JOINT")


def labels_for(count: int) -> tuple[str, ...]:
    """A, B, … for so many runs. Of three or more, the last is JOINT."""
    return LABELS[:count] if count < 3 else (*ascii_uppercase[: count - 1], "JOINT")


@brief("samples", "ln_z")
@dataclass(frozen=True, eq=False)
class Run:
    """A posterior's samples, with whatever else is known of it.

    Attributes:
        samples: The weighted rows.
        ln_likelihood: ln L at each row, with the priors of this data set's own nuisance parameters.
        ln_z: The evidence for the normalised prior, with its total error and the systematic part of that.
        ln_posterior: ln P at each row, up to a constant. It is only needed where the prior is not flat.
    """

    samples: Samples
    ln_likelihood: Array | None = None
    ln_z: float | None = None
    ln_z_err: float = 0.0
    ln_posterior: Array | None = None
    ln_z_sys_err: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.samples, Samples):
            raise InputError(f"A run holds Samples, not {type(self.samples).__name__}: use as_samples.")
        for name in ("ln_likelihood", "ln_posterior"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, at_rows(self.samples, values, name))
        if not math.isfinite((self.ln_z or 0) + self.ln_z_err):
            raise InputError(f"ln Z must be finite, got {self.ln_z} ± {self.ln_z_err}.")


class Need(Enum):
    """What a statistic rests on."""

    SEPARATE = auto()
    """Sound runs of independent data."""
    JOINT = auto()
    EVIDENCES = auto()
    LIKELIHOODS = auto()
    PAIR = auto()
    """Just two data sets."""


@dataclass(frozen=True, eq=False)
class Runs:
    """Any number of runs of separate data sets under one prior, and perhaps their joint run.

    Attributes:
        draws: Samples of the prior. Without them it is flat within the runs' bounds.
        params: The parameters that are compared; by default all that the runs share.
        sampled: All parameters that the likelihoods may have in common; by default the same.
        objections: The caller's reasons why a need is not met.
        also_in: Other parametrisations with as good a claim as `params`. The shift's error spans them.
    """

    separate: Sequence[Run]
    joint: Run | None
    draws: Samples | None = None
    params: Sequence[str] | None = None
    sampled: Sequence[str] | None = None
    objections: Mapping[Need, str] = field(default_factory=dict)
    also_in: Sequence[Sequence[str]] = ()

    @property
    def labelled(self) -> dict[str, Run]:
        """The runs by their labels: A, B, … and then JOINT."""
        runs = dict(zip(ascii_uppercase, self.separate, strict=False))
        return runs | {"JOINT": self.joint} if self.joint else runs

    def shared(self, names: Sequence[str] | None) -> list[Samples]:
        """Each run's samples of these parameters, or of all that the separate ones have in common."""
        first, *others = (run.samples for run in self.labelled.values())
        for other in others[: len(self.separate) - 1]:
            first, _ = matched(first, other, names)
        # Columns without names are matched by position.
        shared = [first, *(matched(first, other)[1].select(first.names) for other in others)]
        for label, samples in zip(self.labelled, shared, strict=True):
            require_spread(samples, f"run {label}")
        return shared

    @cached_property
    def compared(self) -> list[Samples]:
        """Each run's samples of `params`."""
        return self.shared(self.params)

    @cached_property
    def constrained(self) -> tuple[Samples, Samples, SharedPrior]:
        """A, B and the prior in those compared parameters that can show a tension between the two."""
        a, b = self.compared[:2]
        if not (names := SharedPrior.of(a, self.draws).constrained(a, b)):
            raise Withheld("No parameter is constrained by both runs.")
        return a.select(names), b.select(names), SharedPrior.of(a.select(names), self.draws)

    def require(self, *needs: Need) -> None:
        """Raise `Withheld` unless the separate runs are sound and these needs are met."""
        for need in (Need.SEPARATE, *needs):
            if need in self.objections:
                raise Withheld(self.objections[need])
            if need is Need.JOINT and not self.joint:
                raise Withheld("It needs the joint run.")
            if need is Need.PAIR and len(self.separate) > 2:
                raise Withheld("It compares two data sets only.")
        used = [*self.labelled.items()][: len(self.separate) + (Need.JOINT in needs)]
        for (label, run), size in zip(used, self._sizes, strict=False):
            if Need.EVIDENCES in needs:  # which bring their own errors
                if run.ln_z is None:
                    raise Withheld(f"Run {label} has no evidence.")
            elif Need.LIKELIHOODS in needs and run.ln_likelihood is None:
                raise Withheld(f"Run {label} has no likelihood values.")
            elif size < thresholds.TENSION_LEAST_SAMPLES:
                raise TooFewSamples(f"Run {label} is worth only {size:.0f} independent samples.")

    @cached_property
    def _sizes(self) -> list[float]:
        """Each run's number of independent samples."""
        return [effective_size(samples) for samples in self.compared]


def at_rows(samples: Samples, values: ArrayLike, what: str) -> Array:
    """These values as one finite number for each row. A row without weight may hold anything."""
    column = as_floats(values, f"values of {what}")
    if column.shape != (len(samples),):
        raise InputError(f"Expected {what} of shape ({len(samples)},), got {column.shape}.")
    counted = samples.weights > 0
    if (bad := np.flatnonzero(counted & ~np.isfinite(column))).size:
        raise InputError(f"Sample {bad[0]} has {what} = {column[bad[0]]}.")
    return np.where(counted, column, column[counted].min())
