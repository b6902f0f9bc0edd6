"""cobaya theories for the late universe."""

from cosmogain.theory.ccl import CCL
from cosmogain.theory.fast import Fast

__all__ = ["CCL", "Fast"]
