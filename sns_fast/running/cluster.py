"""Run tasks on the workers of a dask.distributed cluster."""

import asyncio
import concurrent.futures
import importlib.metadata
import itertools
import logging
import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import KilledWorker, as_completed
from distributed.comm.core import CommClosedError

from sns_fast import __version__
from sns_fast.base.errors import ClusterError, without_secrets
from sns_fast.base.progress import Progress
from sns_fast.base.tasks import Item, Result, ignore
from sns_fast.base.units import Seconds
from sns_fast.kernels import gpus
from sns_fast.store.files import Files, temporary_name
from sns_fast.store.layout import METADATA
from sns_fast.store.locations import open_files

_TASKS_PER_THREAD = 3
_TRIES = 3
_RECOUNT_SECONDS: Seconds = 1.0
_FIRST_WARNING_SECONDS: Seconds = 10.0
_WARNING_SECONDS: Seconds = 600.0

_log = logging.getLogger("sns_fast")


class Cluster:
    """A `Runner` on a cluster. Making one waits for a worker, and checks the workers' versions.

    Args:
        client: The dask.distributed `Client`.
        device: "cpu" or "cuda". With "cuda", each worker is given a GPU.
        progress: Told when the cluster has no worker.
        tend: Called about once a second while we wait or run, so that a batch queue can replace its
            lost jobs. It may end the run by raising an error.
    """

    remote = True

    def __init__(
        self, client: Any, device: str, progress: Progress, tend: Callable[[], None] = lambda: None
    ) -> None:
        self._client, self._progress, self._tend = client, progress, tend
        self._next_warning: float | None = None
        with _explained():
            while not self._count_threads():
                time.sleep(_RECOUNT_SECONDS / 5)
        # This function is in the standard library, so it runs even on a worker without sns-fast.
        for worker, found in self._ask(importlib.metadata.version, "sns-fast").items():
            if found != __version__:
                has = "no sns-fast" if isinstance(found, Exception) else f"sns-fast {found}"
                raise ClusterError(f"the worker {worker} has {has}, and this is {__version__}")
        if device == "cuda":
            self._share_gpus()

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None] = ignore,
        *,
        bulky: bool = False,
    ) -> None:
        """As `Runner.run`. A task whose worker dies is tried again, a few times."""
        client, remaining = self._client, iter(items)
        running: dict[Any, tuple[Item, int]] = {}
        finishing: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]

        def submit(batch: list[Item], attempt: int) -> None:
            key = f"sns-fast-{secrets.token_hex(8)}"
            futures = client.map(_VersionChecked(function), batch, key=key, pure=False)
            for future, item in zip(futures, batch, strict=True):
                running[future] = item, attempt
            finishing.update(futures)

        try:
            with _explained():
                while True:
                    room = max(_TASKS_PER_THREAD * self.threads - len(running), 0)
                    if batch := list(itertools.islice(remaining, room)):
                        submit(batch, attempt=1)
                    if not running:
                        return
                    for future, result in self._wait_for(_next_results(client, finishing, bulky)):
                        item, attempt = running.pop(future)
                        if not isinstance(result, KilledWorker):
                            done(result)
                        elif attempt < _TRIES:
                            # When jobs end together, Dask hands a task from one dying worker to
                            # the next, and then blames the task.
                            submit([item], attempt + 1)
                        else:
                            raise result
        finally:
            with suppress(Exception):
                if running and client.status == "running":
                    client.cancel(list(running))

    def check_store(self, files: Files, *, write: bool) -> None:
        """As `Runner.check_store`."""
        # The same path may be another disk on a worker, so it must find a file that we just wrote.
        key = temporary_name() if write else METADATA
        with files.explain("cannot write the store"), files.left_as_found():
            try:
                if write:
                    files.write(key, b"probe")
                answers = self._ask(_probe, files.address, key, write)
                # An identical run that finishes meanwhile removes the probe. The workers' answers
                # then say nothing, so they count only if we can still read it ourselves.
                with suppress(FileNotFoundError):
                    files.read_tail(key, 1)
                    for worker, answer in answers.items():
                        if answer is not None:
                            raise ClusterError(
                                f"{files.location}: the worker {worker} cannot see or use this "
                                f"path ({answer}); it must be shared by all workers"
                            )
            finally:
                if write:
                    files.remove([key])

    def forget(self, clear: Callable[[], None]) -> None:
        """As `Runner.forget`. A cluster that has gone needs no clearing, so errors are ignored."""
        with suppress(Exception):
            if self._client.status == "running":
                self._ask(clear)

    def _ask(self, function: Callable[..., Any], *arguments: Any, **where: Any) -> dict[str, Any]:
        """Call a function on each worker, and return its answer or its exception by its address.

        A worker that is lost meanwhile is left out.
        """
        with _explained():
            answers = self._client.run(function, *arguments, on_error="return", **where)
            present = self._client.nthreads()
        return {
            worker: answer
            for worker, answer in answers.items()
            if worker in present and not isinstance(answer, CommClosedError)
        }

    def _wait_for(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        """Wait for a coroutine's result. The workers are counted meanwhile, to warn of none."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)
        try:
            while True:
                if time.monotonic() > self._counted + _RECOUNT_SECONDS:
                    self._count_threads()
                if concurrent.futures.wait([future], _RECOUNT_SECONDS).done:
                    return future.result()
        finally:
            future.cancel()

    def _count_threads(self) -> int:
        """Count the workers' threads, and say so if there are none."""
        try:
            threads = int(sum(self._client.nthreads().values()))
        except (RuntimeError, AttributeError):  # A client that has closed itself raises these.
            raise OSError("the scheduler is gone") from None
        self.threads, self._counted = max(threads, 1), time.monotonic()
        if threads:
            self._next_warning = None
        elif self._next_warning is None:
            self._progress("waiting for a worker", 0, 0)
            self._next_warning = self._counted + _FIRST_WARNING_SECONDS
        elif self._counted > self._next_warning:
            _log.warning("The cluster has no workers. The run goes on once one joins.")
            self._next_warning = self._counted + _WARNING_SECONDS
        self._tend()
        return threads

    def _share_gpus(self) -> None:
        """Give each worker a GPU. Workers that see the same GPUs take them in turn."""
        taken: Counter[Any] = Counter()
        for worker, view in sorted(self._ask(_view_of_gpus).items()):
            answer = self._ask(gpus.take, taken[view], workers=[worker]).get(worker)
            taken[view] += 1
            if isinstance(answer, Exception):
                raise ClusterError(f"the worker {worker}: {answer}")


class _VersionChecked:
    """A task that first checks the worker's version, since workers can join at any time."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.version = function, __version__

    def __call__(self, item: Any) -> Any:
        if self.version != __version__:
            raise ClusterError(
                f"a worker on {socket.gethostname()} has sns-fast {__version__}, and this is "
                f"{self.version}"
            )
        return self.function(item)


async def _next_results(client: Any, finishing: Any, bulky: bool) -> list[tuple[Any, Any]]:
    """Wait until a task has finished. Returns each finished one with its result or its death.

    A task whose worker died has a `KilledWorker` as its result.
    """
    finished = [await anext(finishing), *finishing.next_batch(block=False)]
    with suppress(KilledWorker):
        results = await client.gather(finished, direct=bulky, asynchronous=True)
        return list(zip(finished, results, strict=True))
    # One of them has lost its worker, so fetch them singly to find out which.
    pairs = []
    for future in finished:
        try:
            pairs.append((future, await client.gather(future, direct=bulky, asynchronous=True)))
        except KilledWorker as error:
            pairs.append((future, error))
    return pairs


@contextmanager
def _explained() -> Iterator[None]:
    """Turn Dask's errors into a `ClusterError` that says what to do."""
    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"several workers died on one task, last {error.last_worker.address}: "
            "see their logs and memory limits, then run this again"
        ) from None
    except (OSError, concurrent.futures.CancelledError) as error:
        cause = without_secrets(str(error).partition("\n")[0])
        raise ClusterError(f"lost the cluster ({cause}); run this again to resume") from None


def _probe(address: str, key: str, write: bool) -> str | None:
    """On a worker, read the file `key` and try writing if asked. Returns what failed, or None."""
    files = open_files(address)
    try:
        files.read_tail(key, 1)
        if write:
            own = temporary_name()
            with suppress(FileNotFoundError):
                files.write(own, b"probe")
            files.remove([own])
    except OSError as error:
        return error.strerror or str(error)
    return None


def _view_of_gpus() -> tuple[str, str | None]:
    """A value that is equal on workers that see the same GPUs."""
    return socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
