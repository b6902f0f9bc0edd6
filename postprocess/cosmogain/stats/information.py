"""The information gain between two sets of samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from cosmogain.common.errors import unknown
from cosmogain.stats.gaussian import Direction, gaussian_errors, gaussian_gain
from cosmogain.stats.interop import matched
from cosmogain.stats.samples import require_spread

ESTIMATORS = ("auto", "gaussian")


@dataclass(frozen=True)
class Gain:
    """The relative entropy of an update and its Gaussian surprise, in bits, with 1σ sampling errors.

    `dataclasses.asdict` of it is ready for JSON.
    """

    bits: float | None
    """D(posterior ‖ prior), or None with a `reason`."""
    bits_err: float | None
    estimator: str
    """The estimator that gave `bits`; never "auto"."""
    reason: str | None
    gaussian_bits: float
    gaussian_bits_err: float | None
    expected_bits: float
    expected_bits_err: float | None
    surprise_bits: float
    surprise_bits_err: float | None
    sigma_bits: float
    sigma_bits_err: float | None
    surprise_ratio: float | None
    """S / σ(D), which is not a significance."""
    p_value: float | None
    """The chance of a Gaussian surprise at least as large, or None with the reason among the `notes`."""
    n_sigma: float | None
    """The two-sided Gaussian equivalent of `p_value`."""
    n_sigma_err: float | None
    gaussian_reliable: bool | None
    """False if the samples are too far from Gaussian for the surprise; the `notes` say how."""
    directions: tuple[Direction, ...]
    """The combinations of parameters that carry the surprise, largest first."""
    params: tuple[str, ...]
    scheme: str
    notes: tuple[str, ...]


def gain(
    prior: Any,
    posterior: Any,
    *,
    scheme: str = "add",
    estimator: str = "auto",
    params: Sequence[str] | None = None,
    log_likelihood: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
) -> Gain:
    """How many bits the update from `prior` to `posterior` gained, and how surprising it was.

    Each is `Samples`, an array (rows, parameters), a getdist `MCSamples` or an anesthetic object.
    `scheme` is "add" if the posterior includes the prior's data and "replace" if it has independent data.
    `log_likelihood` is the update's ln L at the rows of the prior and at those of the posterior.
    """
    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    old, new = matched(prior, posterior, params)
    require_spread(old, "prior")
    require_spread(new, "posterior")
    normal = gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme=scheme, names=old.names)
    errors = {key: None if math.isnan(err) else err for key, err in gaussian_errors(old, new, scheme).items()}
    notes = []
    if normal.p_value is None:
        notes.append("There is no p-value, because the posterior is nowhere narrower than the prior.")
    return Gain(
        bits=normal.bits,
        bits_err=errors["bits"],
        estimator="gaussian",
        reason=None,
        gaussian_bits=normal.bits,
        gaussian_bits_err=errors["bits"],
        expected_bits=normal.expected_bits,
        expected_bits_err=errors["expected_bits"],
        surprise_bits=normal.surprise_bits,
        surprise_bits_err=errors["surprise_bits"],
        sigma_bits=normal.sigma_bits,
        sigma_bits_err=errors["sigma_bits"],
        surprise_ratio=normal.surprise_bits / normal.sigma_bits if normal.sigma_bits > 1e-9 else None,
        p_value=normal.p_value,
        n_sigma=normal.n_sigma,
        n_sigma_err=errors["n_sigma"],
        gaussian_reliable=None,
        directions=normal.directions,
        params=old.names,
        scheme=scheme,
        notes=tuple(notes),
    )
