"""Run tasks on Dask's threads, in this process."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask.threaded
from dask.system import CPU_COUNT

from sns_fast.errors import ConfigError
from sns_fast.running.runner import Item, Result, batched, ignore
from sns_fast.store.files import Files

_TASKS_TO_A_GRAPH = 1024
_MAX_WORKERS = 1024
_USEFUL_CORES = 8  # these outrun any disk
_THREADS_AT_THE_DISK = 4


class Threads:
    """By default, a thread for each of up to eight cores and, for `writing`, some for the disk."""

    remote = False

    def __init__(self, workers: int | None = None, *, writing: bool = False) -> None:
        if workers is not None and not 1 <= workers <= _MAX_WORKERS:
            raise ConfigError(f"workers must be from 1 to {_MAX_WORKERS}, not {workers}")
        self.threads = workers or min(CPU_COUNT, _USEFUL_CORES) + writing * _THREADS_AT_THE_DISK

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None] = ignore,
        *,
        bulky: bool = False,
    ) -> None:
        def finished(key: Any, result: Any, *_: Any) -> None:
            done(result)

        # Leaving the pool waits for its tasks, so that nothing is written after an error.
        with ThreadPoolExecutor(self.threads) as pool:
            for batch in batched(items, _TASKS_TO_A_GRAPH):
                graph: Any = {f"task-{n:06}": (partial(function, i),) for n, i in enumerate(batch)}
                hooks = [(None, None, None, finished, None)]
                dask.threaded.get(graph, list(graph), pool=pool, callbacks=hooks)

    def check_store(self, files: Files, *, write: bool) -> None:
        """Threads see what we see."""

    def forget(self, clear: Callable[[], None]) -> None:
        """There is no other process."""
