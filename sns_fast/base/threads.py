"""Run tasks on Dask's threads, in this process."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask.threaded
import numpy as np

from sns_fast.base.machine import check_workers, cores, room_for, worker_limit
from sns_fast.base.tasks import Item, Result, batched, ignore
from sns_fast.base.units import Array, Bytes

THREAD_BYTES: Bytes = 100_000_000
"""The memory that is counted for each thread."""

_TASKS_PER_GRAPH = 1024
_EXTRA_WRITING_THREADS = 4
_FEWEST_SHARED_SAMPLES = 2**22  # A smaller array is joined faster by one thread.


class Threads:
    """A `Runner` that runs tasks on threads of this process.

    Args:
        workers: The number of threads. By default it is the limit of the running job. If that has
            none, there is one thread for each core, as far as the memory allows.
        writing: Whether the tasks write files. The default then has some more threads, since these
            mostly wait for the disk.
    """

    remote = False

    def __init__(self, workers: int | None = None, *, writing: bool = False) -> None:
        check_workers(workers)
        if given := workers or worker_limit.get():
            self.threads = given
        else:
            wanted = cores() + _EXTRA_WRITING_THREADS if writing else cores()
            self.threads = min(wanted, room_for(THREAD_BYTES))

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None] = ignore,
        *,
        bulky: bool = False,
    ) -> None:
        """As `Runner.run`."""

        def finished(key: Any, result: Any, *_: Any) -> None:
            done(result)

        inherit_limit = partial(worker_limit.set, worker_limit.get())
        # Leaving the pool waits for its tasks, so that nothing is written after an error.
        with ThreadPoolExecutor(self.threads, initializer=inherit_limit) as pool:
            for batch in batched(items, _TASKS_PER_GRAPH):
                graph: Any = {
                    f"task-{number:06}": (partial(function, item),)
                    for number, item in enumerate(batch)
                }
                # Of Dask's five callbacks, the fourth is called after each task.
                hooks = [(None, None, None, finished, None)]
                dask.threaded.get(graph, list(graph), pool=pool, callbacks=hooks)

    def check_store(self, files: object, *, write: bool) -> None:
        """There is nothing to check, since threads see the same files as their process."""

    def forget(self, clear: Callable[[], None]) -> None:
        """There is nothing to clear, since no other process has run a task."""


def concatenate(arrays: list[Array]) -> Array:
    """Do what NumPy's `concatenate` does, on threads that share the cost of touching new memory."""
    edges = np.cumsum([0, *map(len, arrays)])
    joined = np.empty((edges[-1], *arrays[0].shape[1:]), arrays[0].dtype)
    if joined.size < _FEWEST_SHARED_SAMPLES:
        return np.concatenate(arrays, out=joined)

    def copy(part: range) -> None:
        out = joined[edges[part.start] : edges[part.stop]]
        np.concatenate(arrays[part.start : part.stop], out=out)

    threads = Threads()
    size = math.ceil(len(arrays) / threads.threads)
    indexes = range(len(arrays))
    threads.run(copy, [indexes[first : first + size] for first in indexes[::size]])
    return joined
