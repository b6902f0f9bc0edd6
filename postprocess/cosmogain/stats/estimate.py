"""What every estimator of the relative entropy returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """D and its 1σ error in nats."""

    nats: float
    error: float
    notes: tuple[str, ...] = ()


class NoEstimate(Exception):
    """The samples are valid, but cannot support a number. The message is the reason."""
