"""Finding the MPI ranks, and ending all of them when one cannot go on."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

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


Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    message: str


class MPIPool:
    def __init__(self, *, progress: bool = False) -> None:
        self._world = launched_world()
        self.size: int = self._world.size if self._world else 1
        self.rank: int = self._world.rank if self._world else 0
        self._progress = progress and self.rank == 0
        self._clock = time.perf_counter()
        self._rounds: list[dict[str, Any]] = []

    def together(self) -> AbstractContextManager[None]:
        """Within this, whatever stops one rank stops them all."""
        return ending_together(self._world, SharedError)

    def timings(self) -> dict[str, Any]:
        """For each list of tasks: the seconds that every rank spent before it, and those of each task."""
        return {"format_version": 1, "ranks": self.size, "rounds": self._rounds}

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str = ""
    ) -> list[Result | Failure]:
        """Every rank gets every result. A task that raises gives a Failure, so that no rank waits for it."""
        from tqdm import tqdm

        before = time.perf_counter() - self._clock
        mine = tasks[self.rank :: self.size]
        announced = self._progress and bool(label and tasks)
        if announced and not sys.stderr.isatty():
            print(f"{label} ({len(tasks)} pieces)", file=sys.stderr, flush=True)
        shown = tqdm(mine, label, leave=False, disable=None if announced else True)
        done = []
        for task in shown:
            start = time.perf_counter()
            done.append((_attempt(work, task), round(time.perf_counter() - start, 4)))
        wait_for_all(self._world)
        shares = self._world.allgather(done) if self._world else [done]
        timed = [shares[index % self.size][index // self.size] for index in range(len(tasks))]
        self._rounds.append({"label": label, "before": round(before, 4), "tasks": [t for _, t in timed]})
        self._clock = time.perf_counter()
        return [result for result, _ in timed]

    def all(self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str = "") -> list[Result]:
        """Like `map`, but if any task fails, every rank stops."""
        results = []
        for result in self.map(work, tasks, label):
            if isinstance(result, Failure):
                raise SharedError(result.message)
            results.append(result)
        return results

    def once(self, work: Callable[[], Result]) -> Result:
        """On the first rank."""
        return self.all(lambda _: work(), [None])[0]

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """On every rank."""
        results = self.all(lambda _: work(), range(self.size))
        last = self._rounds[-1]
        last.update(before=last["before"] + max(last["tasks"]), tasks=[])
        return results

    def agree(self, work: Callable[[], Result], identity: Callable[[Result], object]) -> Result:
        """Each rank's own result, which stays with it, provided that all have the same identity."""
        own: list[Result] = []

        def identify() -> object:
            own.append(work())
            return identity(own[0])

        first, *others = self.each(identify)
        if rank := next((rank for rank, other in enumerate(others, 1) if other != first), None):
            raise SharedError(
                f"Ranks 0 and {rank} see different studies, chains, code or output folders. Start all ranks "
                "in one folder, with the same arguments and installation."
            )
        return own[0]


def is_first_rank() -> bool:
    return MPIPool().rank == 0


def _attempt(work: Callable[[Task], Result], task: Task) -> Result | Failure:
    try:
        return work(task)
    except (InputError, OSError) as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:  # anything that somebody's plugin raises
        return Failure(f"{type(error).__name__}: {error}")
