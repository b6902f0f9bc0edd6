"""A cobaya model at many points."""

from typing import NamedTuple

from cosmogain.common.arrays import Array


class Evaluated(NamedTuple):
    """At each point. A point that the prior or the theory rejects has `log_like` −∞."""

    log_like: Array
    log_cuts: Array
    """The sum of the `prior` block."""
    derived: Array
    residuals: Array
    """Whitened. It has no columns unless every likelihood has Gaussian errors."""
    log_likes: Array
    """A column for each likelihood."""
