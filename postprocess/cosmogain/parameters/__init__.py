"""The cosmological parameters: one name, unit, label and range for each."""

from cosmogain.parameters.parameter import Conversion, Parameter, Unit, plain
from cosmogain.parameters.registry import MODELS, PARAMETERS, lookup

__all__ = ["MODELS", "PARAMETERS", "Conversion", "Parameter", "Unit", "lookup", "plain"]
