"""The cosmological parameters: one name, unit, label and range for each. To add one, see `registry`."""

from cosmogain.parameters.conversions import (
    CONVERSIONS,
    CONVERTIBLE,
    completed,
    conversion,
    convert,
    theta_arguments,
)
from cosmogain.parameters.parameter import Conversion, Parameter, Unit, plain
from cosmogain.parameters.registry import (
    EXTENSIONS,
    FAMILIES,
    FREED,
    LABELS,
    MODELS,
    PARAMETERS,
    THEORY_INPUTS,
    canonical,
    default_priors,
    family,
    lookup,
)

__all__ = [
    "CONVERSIONS",
    "CONVERTIBLE",
    "EXTENSIONS",
    "FAMILIES",
    "FREED",
    "LABELS",
    "MODELS",
    "PARAMETERS",
    "THEORY_INPUTS",
    "Conversion",
    "Parameter",
    "Unit",
    "canonical",
    "completed",
    "conversion",
    "convert",
    "default_priors",
    "family",
    "lookup",
    "plain",
    "theta_arguments",
]  # fmt: skip
