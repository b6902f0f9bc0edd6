"""Building a cobaya model."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def independent_models() -> Iterator[None]:
    """Ranks build and call models on their own, so cobaya must not wait for the others."""
    from cobaya import mpi

    was_disabled = mpi.is_disabled()
    mpi.set_mpi_disabled()
    try:
        yield
    finally:
        mpi.set_mpi_disabled(was_disabled)
