"""The MPI ranks of a study. All run the same program, and share out its lists of tasks."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from cosmogain.common.errors import InputError
from cosmogain.common.mpi import SharedError, ending_together, launched_world, wait_for_all

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    message: str


class Team:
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
    return Team().rank == 0


def _attempt(work: Callable[[Task], Result], task: Task) -> Result | Failure:
    try:
        return work(task)
    except (InputError, OSError) as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:  # anything that somebody's plugin raises
        return Failure(f"{type(error).__name__}: {error}")
