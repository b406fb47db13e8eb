"""Run tasks that spend their time in Python: on threads, or in processes if that is faster."""

import atexit
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic

import dask.config

from sns_fast.base.machine import cores, room_for
from sns_fast.base.tasks import Item, Result, ignore
from sns_fast.base.threads import Threads
from sns_fast.base.units import Bytes, Seconds
from sns_fast.running.worker import Worker

PROCESS_BYTES: Bytes = 300_000_000
"""The memory that is counted for each process."""

_FEWEST_PROCESSES = 3  # On two cores, threads do nearly as well and take no time to start.
_USEFUL_THREADS = 4  # More threads than these only wait for the GIL.
_FEWEST_TASKS_PER_PROCESS = 4
# Processes are started if this much work is left. It is about twice the time that they take.
_WORTH_SECONDS: Seconds = 3.0
_KEPT_SECONDS: Seconds = 10.0


class Processes(Threads):
    """Dask's threads, which hand their tasks to a process each once the job proves long enough.

    Tasks must be able to be pickled, and must give the same result in either place. If Dask's
    setting `scheduler` is "threads" or "processes", it decides instead.
    """

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None] = ignore,
        *,
        bulky: bool = False,
    ) -> None:
        """As `Runner.run`."""
        tasks = list(items)
        scheduler = dask.config.get("scheduler", None)
        count = min(self.threads, cores(), max(room_for(PROCESS_BYTES), _spare.count()))
        if not _use_processes(scheduler, count, len(tasks)):
            super().run(function, tasks, done)
            return
        workers = _spare.take(count)
        at_once = scheduler == "processes" or len(workers) == count
        dispatcher = _Dispatcher(function, len(tasks), workers, at_once)
        try:
            Threads(count).run(dispatcher.call, tasks, done)
        except BaseException:
            _close(dispatcher.workers)
            raise
        _spare.keep(dispatcher.workers)


def _use_processes(scheduler: object, processes: int, tasks: int) -> bool:
    """Whether so many processes can be started here, and may be worth it for so many tasks."""
    # A frozen application has no interpreter that could be started again.
    if os.name != "posix" or not sys.executable or hasattr(sys, "frozen"):
        return False
    if scheduler in ("threads", "processes"):
        return scheduler == "processes"
    return processes >= _FEWEST_PROCESSES and tasks >= _FEWEST_TASKS_PER_PROCESS * processes


class _Dispatcher(Generic[Item, Result]):
    """Runs a job's tasks on threads at first, and in processes once enough work is left."""

    def __init__(
        self, function: Callable[[Item], Result], tasks: int, workers: list[Worker], at_once: bool
    ) -> None:
        self.workers = workers
        self._function, self._tasks_left = function, tasks
        self._free = deque(workers)
        self._in_processes = at_once
        self._thread_slots = threading.Semaphore(_USEFUL_THREADS)
        self._timing = threading.Lock()
        # The first task of each thread loads the kernels, so one more is timed.
        self._seconds: deque[float] = deque(maxlen=_USEFUL_THREADS + 1)

    def call(self, item: Item) -> Result:
        with self._thread_slots:
            if not self._in_processes:
                return self._call_here(item)
        try:
            worker = self._free.pop()
        except IndexError:
            worker = Worker()
            self.workers.append(worker)
        result = worker.call(self._function, item)
        self._free.append(worker)
        return result

    def _call_here(self, item: Item) -> Result:
        """Run a task on this thread, and switch to processes if much work seems to be left."""
        began = time.perf_counter()
        result = self._function(item)
        with self._timing:
            self._tasks_left -= 1
            self._seconds.append(time.perf_counter() - began)
            seconds_left = min(self._seconds) * self._tasks_left / _USEFUL_THREADS
            if len(self._seconds) == self._seconds.maxlen and seconds_left > _WORTH_SECONDS:
                self._in_processes = True
        return result


class _Spare:
    """The processes of the last job, kept for a little while in case another follows."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start again with no processes, and without closing the earlier ones."""
        self._lock = threading.Lock()
        self._workers: list[Worker] = []
        self._timer = threading.Timer(_KEPT_SECONDS, self.close)

    def count(self) -> int:
        return len(self._workers)

    def take(self, most: int) -> list[Worker]:
        """Hand over up to `most` of the processes, and close the rest."""
        with self._lock:
            self._timer.cancel()
            workers, self._workers = self._workers, []
        taken = [worker for worker in workers if worker.is_alive()][:most]
        _close([worker for worker in workers if worker not in taken])
        return taken

    def keep(self, workers: list[Worker]) -> None:
        """Keep these processes, and close them if no job takes them in time."""
        if not workers:
            return
        with self._lock:
            self._workers += workers
            self._timer.cancel()
            self._timer = threading.Timer(_KEPT_SECONDS, self.close)
            self._timer.daemon = True
            self._timer.start()

    def close(self) -> None:
        self.take(0)


def _close(workers: list[Worker]) -> None:
    # All are killed before any is awaited, so that they end side by side.
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.close()


_spare = _Spare()
atexit.register(_spare.close)
if sys.platform != "win32":
    # A forked child, such as a DataLoader's, must leave its parent's processes alone.
    os.register_at_fork(after_in_child=_spare.forget)
