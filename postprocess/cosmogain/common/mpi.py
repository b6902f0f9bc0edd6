"""The MPI pool: sharing work between ranks, and ending all of them when one cannot go on."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from cosmogain.common.errors import InputError
from cosmogain.common.progress import Report, progress_line

# How MPICH and Intel MPI, Open MPI, and srun tell a process how many they started.
_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_SECONDS_TO_PRINT = 0.2

Task = TypeVar("Task")
Result = TypeVar("Result")
Batch = Callable[[str, Any], Any]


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


@dataclass(frozen=True)
class Failure:
    """What a task that raised gives in place of its result."""

    message: str


class MPIPool:
    """The ranks of the communicator that `find_world` gives, or one process if it gives None.

    Either all ranks run the same program and share out its tasks (`map`), or one runs it (`lead`).
    """

    def __init__(self, find_world: Callable[[], Any] = launched_world, *, progress: bool = False) -> None:
        self._world = find_world()
        self.size: int = self._world.size if self._world else 1
        self.rank: int = self._world.rank if self._world else 0
        self._progress = progress and self.rank == 0
        self._clock = time.perf_counter()
        self._rounds: list[dict[str, Any]] = []

    def together(self, shared: type[Exception] = SharedError) -> AbstractContextManager[None]:
        """Within this, whatever stops one rank stops them all, but for errors that they all know of."""
        return ending_together(self._world, shared)

    @contextmanager
    def fair_threads(self) -> Iterator[None]:
        """Divide the cores between the ranks that share them, unless OMP_NUM_THREADS says how many to use."""
        from threadpoolctl import threadpool_limits

        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {*range(os.cpu_count() or 1)}
        host = socket.gethostname()
        sharing = sum(other == host and bool(cores & its) for other, its in self._exchange((host, cores)))
        limited = sharing > 1 and not os.environ.get("OMP_NUM_THREADS")
        with threadpool_limits(max(1, len(cores) // sharing) if limited else None):
            yield

    def timings(self) -> dict[str, Any]:
        """For each list of tasks: the seconds that every rank spent before it, and those of each task."""
        return {"format_version": 1, "ranks": self.size, "rounds": self._rounds}

    def progress(self, label: str) -> AbstractContextManager[Report]:
        """The line of progress, which only the first rank shows."""
        return progress_line(label, shown=self._progress and bool(label))

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str = "",
        report: Report | None = None,
    ) -> list[Result | Failure]:
        """Every rank gets every result. A task that raises gives a Failure, so that no rank waits for it.

        Progress goes to `report`, or else to a line of its own.
        """
        before = time.perf_counter() - self._clock
        mine, done = tasks[self.rank :: self.size], list[tuple[Result | Failure, float]]()
        with nullcontext(report) if report else self.progress(label if tasks else "") as show:
            for task in mine:
                show(len(done) / len(mine), f"{len(done) * self.size} of {len(tasks)} done")
                start = time.perf_counter()
                done.append((_attempt(work, task), round(time.perf_counter() - start, 4)))
        shares = self._exchange(done)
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
        """Run `work` on the first rank, and give every rank its result."""
        return self.all(lambda _: work(), [None])[0]

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank, and give every rank all the results."""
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

    def lead(self, program: Callable[[Batch], None], functions: Mapping[str, Callable[[Any], Any]]) -> None:
        """Run `program(batch)` on the first rank, while the others serve it.

        `batch(name, rows)` gives each rank some of the rows, and joins what that function returns for them.
        An exception in a function is raised on its own rank, once no other is left waiting.
        """
        import numpy as np
        from cobaya.mpi import OtherProcessError

        errors: list[Exception] = []

        def work(name: str, rows: Any) -> list[Any]:
            part = None
            try:
                part = functions[name](np.array_split(rows, self.size)[self.rank])
            except Exception as error:
                errors.append(error)
            return self._exchange(part)

        def batch(name: str, rows: Any) -> Any:
            self._exchange((name, rows))
            parts = work(name, rows)
            if any(part is None for part in parts):
                raise errors[0] if errors else OtherProcessError("The model raised an error on another rank.")
            return np.concatenate([part for part in parts if len(part)])

        if self.rank:
            while order := self._exchange(None)[0]:
                work(*order)
        else:
            # Not `finally`: after an interrupt or an exit the others may be amid a batch, and take no order.
            try:
                program(batch)
            except Exception as error:
                errors.insert(0, error)
            self._exchange(None)
        if errors:
            raise errors[0]

    def _exchange(self, own: Result) -> list[Result]:
        """Every rank's value. The wait leaves the core free and lets signals through, unlike MPI's own."""
        if self._world is None:
            return [own]
        request = self._world.Ibarrier()
        while not request.Test():
            time.sleep(2e-4)
        return list(self._world.allgather(own))


def is_first_rank() -> bool:
    """Whether this process is the one that prints."""
    return MPIPool().rank == 0


def _attempt(work: Callable[[Task], Result], task: Task) -> Result | Failure:
    """The result of one task, or its exception as a Failure."""
    try:
        return work(task)
    except (InputError, OSError) as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:  # anything that somebody's plugin raises
        return Failure(f"{type(error).__name__}: {error}")
