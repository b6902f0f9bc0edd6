"""What every estimator of the relative entropy returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """D and its total 1σ error in nats."""

    nats: float
    error: float
    notes: tuple[str, ...] = ()
    systematic: float = 0.0
    """The part of `error`, in quadrature, that allows for the estimator's misfit."""


class NoEstimate(Exception):
    """The samples are valid, but cannot support a number. The message is the reason."""
