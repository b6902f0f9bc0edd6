"""Array types."""

from typing import Any

from numpy.typing import NDArray

# numpy's stubs widen float64 in most arithmetic, so a narrower type would only add casts.
Array = NDArray[Any]
