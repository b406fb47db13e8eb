"""Run tasks on the workers of a dask.distributed cluster."""

import importlib.metadata
import itertools
import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import KilledWorker, as_completed

from sns_fast import __version__
from sns_fast.errors import ClusterError, without_secrets
from sns_fast.progress import Progress
from sns_fast.running import gpus
from sns_fast.running.runner import Item, Result, ignore
from sns_fast.store.files import Files, open_files
from sns_fast.store.layout import METADATA

_TASKS_TO_A_THREAD = 3
_RECOUNT_SECONDS = 2.0


class Cluster:
    """Waits for the first worker, and checks all that are there."""

    remote = True

    def __init__(self, client: Any, device: str, progress: Progress) -> None:
        self._client = client
        if not self._client.nthreads():
            progress("waiting for a worker", 0, 0)
            self._client.wait_for_workers(1)
        self.threads = sum(self._client.nthreads().values())
        # This is in the standard library, so that it runs on a worker with any version or none.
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
        client, remaining = self._client, iter(items)
        running: set[Any] = set()
        finishing: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
        counted = time.monotonic()
        try:
            while True:
                if time.monotonic() > counted + _RECOUNT_SECONDS:
                    self.threads = max(sum(client.nthreads().values()), 1)
                    counted = time.monotonic()
                room = max(_TASKS_TO_A_THREAD * self.threads - len(running), 0)
                if batch := list(itertools.islice(remaining, room)):
                    key = f"sns-fast-{secrets.token_hex(8)}"
                    futures = client.map(_Checked(function), batch, key=key, pure=False)
                    running.update(futures)
                    finishing.update(futures)
                if not running:
                    return
                finished = finishing.next_batch()
                for result in client.gather(finished, direct=bulky):
                    done(result)
                running.difference_update(finished)
        except KilledWorker as error:
            raise ClusterError(
                f"several workers died on one task, last {error.last_worker.address}: "
                "see their logs and memory limits, then run this again"
            ) from None
        except (OSError, CancelledError) as error:
            cause = without_secrets(str(error).partition("\n")[0])
            raise ClusterError(f"lost the cluster ({cause}); run this again to resume") from None
        finally:
            with suppress(Exception):
                if running and client.status == "running":
                    client.cancel(list(running))

    def check_store(self, files: Files, *, write: bool) -> None:
        # An equal path may be another disk there, so a worker must find what we have just written.
        key = f".{secrets.token_hex(8)}.partial" if write else METADATA
        with files.explain("cannot write the store"), files.left_as_found():
            try:
                if write:
                    files.write(key, b"probe")
                answers = self._ask(_probe, files.address, key, write)
                # An identical run that finishes meanwhile sweeps the probe away.
                with suppress(FileNotFoundError):
                    files.read_tail(key, 1)
                    for worker, answer in answers.items():
                        if answer is not None:
                            raise ClusterError(
                                f"{files.location}: the worker {worker} cannot see or use this "
                                f"path ({answer}); it must be shared by all workers"
                            )
            finally:
                files.remove([key] * write)

    def forget(self, clear: Callable[[], None]) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._ask(clear)

    def _ask(self, function: Callable[..., Any], *arguments: Any, **where: Any) -> dict[str, Any]:
        """Each worker's answer, or its exception."""
        return dict(self._client.run(function, *arguments, on_error="return", **where))

    def _share_gpus(self) -> None:
        """Workers that see the same GPUs take them in turn."""
        taken: Counter[Any] = Counter()
        for worker, view in sorted(self._ask(_view_of_gpus).items()):
            (answer,) = self._ask(gpus.take, taken[view], workers=[worker]).values()
            taken[view] += 1
            if isinstance(answer, Exception):
                raise ClusterError(f"the worker {worker}: {answer}")


class _Checked:
    """Workers that join later have not been asked for their version."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.version = function, __version__

    def __call__(self, item: Any) -> Any:
        if self.version != __version__:
            raise ClusterError(
                f"a worker on {socket.gethostname()} has sns-fast {__version__}, and this is "
                f"{self.version}"
            )
        return self.function(item)


def _probe(address: str, key: str, write: bool) -> str | None:
    files = open_files(address)
    try:
        files.read_tail(key, 1)
        if write:
            own = f".{secrets.token_hex(8)}.partial"
            with suppress(FileNotFoundError):
                files.write(own, b"probe")
            files.remove([own])
    except OSError as error:
        return error.strerror or str(error)
    return None


def _view_of_gpus() -> tuple[str, str | None]:
    return socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
