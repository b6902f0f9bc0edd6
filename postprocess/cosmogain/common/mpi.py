"""Ending every MPI rank when one of them cannot go on."""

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

_SECONDS_TO_PRINT = 0.2


@contextmanager
def ending_together(world: Any, shared: type[BaseException]) -> Iterator[None]:
    """Abort all ranks of the communicator `world` if this one is interrupted or raises.

    An exception of the class `shared` is one that the other ranks know of, and passes. With no `world`,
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
