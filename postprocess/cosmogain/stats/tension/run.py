"""What the concordance statistics need to know about one run."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.samples.weighted import Samples, as_floats


@dataclass(frozen=True, eq=False)
class Run:
    """A posterior's samples, with ln L at their rows and the evidence where those are known."""

    samples: Samples
    ln_likelihood: Array | None = None
    ln_z: float | None = None
    """For the normalised prior."""
    ln_z_err: float = 0.0
    ln_posterior: Array | None = None
    """Up to a constant. It locates the peak, and is only needed where the prior is not flat."""
    ln_z_sys_err: float = 0.0
    """The systematic part of `ln_z_err`."""

    def __post_init__(self) -> None:
        if not isinstance(self.samples, Samples):
            raise InputError(f"A run holds Samples, not {type(self.samples).__name__}: use as_samples.")
        for name in ("ln_likelihood", "ln_posterior"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, at_rows(self.samples, values, name))
        if not math.isfinite((self.ln_z or 0) + self.ln_z_err):
            raise InputError(f"ln Z must be finite, got {self.ln_z} ± {self.ln_z_err}.")


def at_rows(samples: Samples, values: ArrayLike, what: str) -> Array:
    """One finite number for each row. A row without weight may hold anything."""
    column = as_floats(values, f"values of {what}")
    if column.shape != (len(samples),):
        raise InputError(f"Expected {what} of shape ({len(samples)},), got {column.shape}.")
    counted = samples.weights > 0
    if (bad := np.flatnonzero(counted & ~np.isfinite(column))).size:
        raise InputError(f"Sample {bad[0]} has {what} = {column[bad[0]]}.")
    return np.where(counted, column, column[counted].min())
