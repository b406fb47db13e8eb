"""Run independent tasks on Dask."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol, TypeVar

import dask.threaded
from dask.system import CPU_COUNT

from sns_fast.errors import ConfigError

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_TO_A_GRAPH = 1024
_MAX_WORKERS = 1024
_USEFUL_CORES = 8  # these outrun any disk, and each thread holds a shard in memory


class Runner(Protocol):
    """Something that runs tasks."""

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None],
    ) -> None:
        """Call `function` on each item in parallel, and `done` here on each result, in any order.

        Only a bounded number of items is taken ahead, and no result is kept.
        """


class Threads:
    """Dask's threaded scheduler.

    By default there is a thread for each core, and `spare` more for those that wait.
    """

    def __init__(self, workers: int | None = None, *, spare: int = 0) -> None:
        if workers is not None and not 1 <= workers <= _MAX_WORKERS:
            raise ConfigError(f"workers must be from 1 to {_MAX_WORKERS}, not {workers}")
        self.workers = workers or min(CPU_COUNT, _USEFUL_CORES) + spare

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None],
    ) -> None:
        def finished(key: Any, result: Any, *_: Any) -> None:
            done(result)

        # Leaving the pool waits for its tasks, so that nothing is written after an error.
        with ThreadPoolExecutor(self.workers) as pool:
            for batch in batched(items, _TASKS_TO_A_GRAPH):
                graph: Any = {f"task-{n:06}": (partial(function, i),) for n, i in enumerate(batch)}
                hooks = [(None, None, None, finished, None)]
                dask.threaded.get(graph, list(graph), pool=pool, callbacks=hooks)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and then the rest."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch
