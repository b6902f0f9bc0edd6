"""Finding the MPI ranks, and ending all of them when one cannot go on."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cosmogain.common.errors import InputError

# How MPICH and Intel MPI, Open MPI, and srun tell a process how many they started.
_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_SECONDS_TO_PRINT = 0.2


class SharedError(InputError):
    """Every rank raises it at the same step, so none is left waiting."""


def launched_world() -> Any:
    """The communicator, or None without a launcher: mpi4py crashes where there is no MPI library."""
    launched = next((int(os.environ[name]) for name in _LAUNCHED if name in os.environ), 1)
    if launched == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{launched} processes were started, but MPI cannot be loaded ({str(error).splitlines()[0]}). "
            "Install cosmogain with the extra `mpi`, or `mpi-local` where there is no MPI library."
        ) from None
    if MPI.COMM_WORLD.size != launched:
        raise InputError(
            f"{launched} processes were started, but MPI sees {MPI.COMM_WORLD.size}: the launcher does not "
            f"belong to mpi4py's library, {' '.join(map(str, MPI.get_vendor()))}. Use that library's mpiexec."
        )
    return MPI.COMM_WORLD


@contextmanager
def ending_together(world: Any, *shared: type[BaseException]) -> Iterator[None]:
    """Abort all ranks of the communicator `world` if this one is interrupted or raises.

    An exception of a class in `shared` is one that the other ranks know of, and passes. With no `world`,
    nothing changes.
    """
    if world is None:
        yield
        return

    def abort(reason: str, status: int) -> None:
        os.write(2, f"Error on rank {world.rank}, which ends all ranks: {reason}\n".encode())
        # The launcher drops the output that it has not yet passed on.
        time.sleep(_SECONDS_TO_PRINT)
        world.Abort(status)

    def interrupted(number: int, _: object) -> None:
        # Not by an exception, which somebody's likelihood might catch.
        abort(f"it received {signal.Signals(number).name}.", 128 + number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, interrupted) for number in numbers}
    try:
        yield
    except shared:
        raise
    except BaseException as error:
        sys.stdout.flush()
        abort(str(error) if isinstance(error, InputError | OSError) else traceback.format_exc(), 1)
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def wait_for_all(world: Any) -> None:
    """A barrier that leaves the core free and lets signals through, which a blocking call would not."""
    if world is not None:
        request = world.Ibarrier()
        while not request.Test():
            time.sleep(2e-4)
