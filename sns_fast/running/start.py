"""Choose a runner, starting and closing whatever it needs."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from sns_fast.base.errors import ClusterError, ConfigError, suggest, without_secrets
from sns_fast.base.machine import limited_to
from sns_fast.base.progress import Progress
from sns_fast.base.threads import Threads
from sns_fast.base.units import PathName, Seconds
from sns_fast.kernels.cuda import require_gpu
from sns_fast.running.runner import Runner
from sns_fast.settings.config import JobQueue

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = Union[PathName, "Client", None]

_CONNECT_SECONDS: Seconds = 30
_SCHEDULER_FILE_SECONDS: Seconds = 5


@contextmanager
def start_runner(
    workers: int | None,
    scheduler: Scheduler,
    queue: JobQueue | None,
    device: str,
    progress: Progress,
) -> Iterator[Runner]:
    """Start what runs a job's tasks, and close it when the block ends.

    Args:
        workers: The most threads or processes that any pool on this machine has within the block.
            If it is given, `queue` is not used.
        scheduler: A dask.distributed `Client`, address or scheduler file. It is used if it is
            given.
        queue: A batch queue to start a cluster on.
        device: "cpu" or "cuda". With "cuda", every worker must have a GPU.
        progress: Told when the cluster has no worker yet.

    Yields:
        The `Runner` of the scheduler or of the queue, or else of threads in this process.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import silent, start_runner
        >>> results = []
        >>> with start_runner(2, None, None, "cpu", silent) as runner:
        ...     runner.run(abs, [-1, -2, 3], results.append)
        >>> sorted(results)
        [1, 2, 3]
    """
    if device not in ("cpu", "cuda"):
        raise ConfigError(f"unknown device {device!r}: {suggest(device, ('cpu', 'cuda'))}")
    with limited_to(workers):
        uses_queue = queue is not None and workers is None
        if scheduler is None and not uses_queue:
            if device == "cuda":
                require_gpu()
            yield Threads()
        else:
            with _start_cluster(scheduler, queue, device, progress) as cluster:
                yield cluster


@contextmanager
def _start_cluster(
    scheduler: Scheduler, queue: JobQueue | None, device: str, progress: Progress
) -> Iterator[Runner]:
    try:
        from sns_fast.running.cluster import Cluster
        from sns_fast.running.jobqueue import submit_jobs
    except ImportError:
        raise ClusterError("a cluster needs sns-fast installed with the extra cluster") from None
    with ExitStack() as stack:
        if scheduler is None and queue is not None:
            jobs = stack.enter_context(submit_jobs(queue))
            yield Cluster(stack.enter_context(_connect(jobs.cluster)), device, progress, jobs.tend)
        elif isinstance(scheduler, str | os.PathLike):
            yield Cluster(stack.enter_context(_connect(os.fspath(scheduler))), device, progress)
        else:
            yield Cluster(scheduler, device, progress)


def _connect(target: Any) -> Any:
    """Make a client for a scheduler's address, a scheduler file or a cluster object."""
    from distributed import Client

    where = {"address": target}
    if isinstance(target, str) and (":" not in target or Path(target).is_file()):
        # A scheduler that was started a moment ago may not have written its file yet.
        deadline = time.monotonic() + _SCHEDULER_FILE_SECONDS
        while not Path(target).is_file():
            if time.monotonic() > deadline:
                raise ClusterError(f"{target}: neither a scheduler file nor a HOST:PORT")
            time.sleep(0.1)
        where = {"scheduler_file": target}
    try:
        return Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, KeyError, TypeError, AssertionError) as error:
        raise ClusterError(
            without_secrets(f"{target}: no Dask scheduler answers: {error}")
        ) from None
