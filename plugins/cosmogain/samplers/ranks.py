"""Sharing batches of points between MPI ranks. With one rank it is a plain call."""

import os
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from cobaya import mpi
from threadpoolctl import threadpool_limits

from cosmogain.common.arrays import Array
from cosmogain.common.mpi import ending_together, wait_for_all


class Ranks:
    """Rank 0 calls `map` inside `leading`, while the others `serve`. All of them evaluate."""

    def __init__(self, tasks: Mapping[str, Callable[[Array], Array]]) -> None:
        self._tasks = tasks
        self._error: Exception | None = None
        self._world = mpi.get_mpi_comm() if mpi.more_than_one_process() else None

    def together(self) -> AbstractContextManager[None]:
        """Within this, an interrupt or an exit on one rank ends them all. cobaya passes errors on."""
        return ending_together(self._world, Exception)

    @contextmanager
    def leading(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            # After an interrupt or an exit the others may be amid a batch, and could take no order.
            self._order(None)
            raise
        self._order(None)

    def map(self, task: str, points: Array) -> Array:
        self._order((task, points))
        parts = self._work(task, points)
        if self._error:
            raise self._error
        if any(part is None for part in parts):
            raise mpi.OtherProcessError("The model raised an error on another rank.")
        return np.concatenate([part for part in parts if part is not None and len(part)])

    def serve(self) -> None:
        while order := self._order(None):
            self._work(*order)
        if self._error:
            raise self._error

    def _order(self, order: tuple[str, Array] | None) -> tuple[str, Array] | None:
        wait_for_all(self._world)
        shared: tuple[str, Array] | None = mpi.share(order)
        return shared

    def _work(self, task: str, points: Array) -> list[Array | None]:
        mine = np.array_split(points, mpi.size())[mpi.rank()]
        part = None
        try:
            part = self._tasks[task](mine)
        except Exception as error:
            # It is raised once every rank has left the exchange, so that none waits for ever.
            self._error = error
        wait_for_all(self._world)
        parts: list[Array | None] = mpi.gather(part)
        return parts


@contextmanager
def fair_threads() -> Iterator[None]:
    """Divide the cores between the ranks that share them, unless OMP_NUM_THREADS says how many to use."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    host = socket.gethostname()
    sharing = sum(other == host and bool(cores & theirs) for other, theirs in mpi.allgather((host, cores)))
    limited = sharing > 1 and not os.environ.get("OMP_NUM_THREADS")
    with threadpool_limits(max(1, len(cores) // sharing) if limited else None):
        yield
