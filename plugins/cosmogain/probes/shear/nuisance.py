"""The nuisance parameters of cosmic shear: their names, their default priors and what they stand for."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import read_numbers
from cosmogain.stats.linalg import covariance_factor

_ALIGNMENTS = {"none": (), "nla": ("A_IA",), "nla_z": ("A_IA", "eta_IA")}
_LABELS = {"A_IA": r"A_\mathrm{IA}", "eta_IA": r"\eta_\mathrm{IA}", "dz": r"\Delta z", "m": "m"}
_KEYS = ("mean", "sigma", "covariance")


def alignment_params(prefix: str, model: object, limit: float) -> dict[str, Any]:
    """The `params` block of a model of intrinsic alignments, with flat priors between ±`limit`."""
    if (name := str(model).lower().replace("-", "_")) not in _ALIGNMENTS:
        raise unknown("alignments", model, _ALIGNMENTS)
    return {
        prefix + symbol: {
            "prior": {"min": -limit, "max": limit},
            "ref": {"dist": "norm", "loc": 0.0, "scale": 0.3},
            "proposal": 0.3,
            "latex": _label(prefix, _LABELS[symbol]),
        }
        for symbol in _ALIGNMENTS[name]
    }


class PerBin:
    """A quantity with a Gaussian prior in each redshift bin, from an option with `mean` and its errors.

    With a `covariance` L Lᵀ it is mean + L u, and each u has its own unit Gaussian prior.
    """

    def __init__(self, option: str, symbol: str, prefix: str, prior: Any) -> None:
        self._option, self._symbol, self._prefix = option, symbol, prefix
        if not isinstance(prior, Mapping) or ("sigma" in prior) == ("covariance" in prior):
            raise InputError(f"`{option}` must be a mapping with `mean`, and `sigma` or `covariance`.")
        for key in prior:
            if key not in _KEYS:
                raise unknown(f"key of `{option}`", key, _KEYS)
        self._prior, self._is_correlated = prior, "covariance" in prior
        self._mean = self._numbers("mean", 1)
        stem = f"{prefix}{symbol}{'_u' * self._is_correlated}"
        self._names = [f"{stem}{number + 1}" for number in range(self._mean.size)]

    def _numbers(self, key: str, dimensions: int) -> Array:
        """One entry of the prior, as an array with so many `dimensions` and values within ±0.5."""
        try:
            numbers = np.array(self._prior.get(key), dtype=float)
            if numbers.ndim == dimensions and (np.abs(numbers) < 0.5).all():
                return numbers
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"{self._option}: `{key}` must list a number for each redshift bin, between −0.5 and 0.5, "
            f"but is {self._prior.get(key)!r}."
        )

    def params(self) -> dict[str, Any]:
        """A cobaya `params` block."""
        label, mean = _LABELS[self._symbol], self._mean
        if self._is_correlated:
            label, mean, sigma = f"u_{{{label}}}", np.zeros_like(mean), np.ones_like(mean)
        elif (sigma := self._numbers("sigma", 1)).shape != mean.shape or (sigma < 0).any():
            raise InputError(f"{self._option}: `sigma` must be as long as `mean`, and not negative.")
        block: dict[str, Any] = {}
        for number, name in enumerate(self._names):
            loc, scale = mean.item(number), sigma.item(number)
            sampled = {"prior": {"dist": "norm", "loc": loc, "scale": scale}, "proposal": scale}
            block[name] = sampled if scale else {"value": loc}
            block[name]["latex"] = _label(self._prefix, f"{{{label}}}_{{{number + 1}}}")
        return block

    def reader(self, bins: int, locate: Callable[[str], Path]) -> Callable[[Mapping[str, float]], Array]:
        """The function from cobaya's parameters to the quantity in each bin."""
        names, mean = self._names, self._mean
        if mean.size != bins:
            raise InputError(f"{self._option}: `mean` has {mean.size} numbers, but there are {bins} bins.")
        if not self._is_correlated:
            return lambda params: np.array([params[name] for name in names]).T
        file = self._prior["covariance"]
        covariance = read_numbers(locate(file)) if isinstance(file, str) else self._numbers("covariance", 2)
        factor = covariance_factor(covariance, bins, self._option)
        return lambda params: mean + factor.dot([params[name] for name in names]).T


class MassAlignments:
    """NLA-M (Wright et al. 2025, Section 2.4.4): A_IA = A f_red (M / 10^13.5 M☉/h)^β in each redshift bin.

    (A, β, log₁₀ M₁, …) is mean + L u, where L Lᵀ is their covariance and each u has a unit Gaussian prior.
    """

    _LOG_PIVOT = 13.5

    def __init__(self, prefix: str, mean: Array, red_fractions: Array, covariance: Array) -> None:
        self._names, self._mean, self._red = (
            list(self.params(prefix, red_fractions.size)),
            mean,
            red_fractions,
        )
        self._factor = covariance_factor(covariance, mean.size, "the prior of the alignments")

    @staticmethod
    def params(prefix: str, bins: int) -> dict[str, Any]:
        """A cobaya `params` block."""
        return {
            f"{prefix}IA_u{number}": {
                "prior": {"dist": "norm", "loc": 0.0, "scale": 1.0},
                "proposal": 1.0,
                "latex": _label(prefix, rf"{{u_\mathrm{{IA}}}}_{{{number}}}"),
            }
            for number in range(1, bins + 3)
        }

    def amplitudes(self, params: Mapping[str, float]) -> Array:
        """A_IA, as a column with a row for each bin."""
        values = self._mean + np.array([params[name] for name in self._names]).T.dot(self._factor.T)
        amplitude, slope, log_mass = values[..., :1], values[..., 1:2], values[..., 2:]
        return np.asarray(amplitude * self._red * 10 ** (slope * (log_mass - self._LOG_PIVOT)))[..., None]


def _label(prefix: str, symbol: str) -> str:
    """A LaTeX label, with the survey's prefix as a superscript."""
    survey = "".join(filter(str.isalnum, prefix))
    return rf"{symbol}^\mathrm{{{survey}}}" if survey else symbol
