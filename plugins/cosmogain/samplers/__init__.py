"""cobaya samplers."""

from cosmogain.samplers.integration import Draws, Integration
from cosmogain.samplers.nested import Nested

__all__ = ["Draws", "Integration", "Nested"]
