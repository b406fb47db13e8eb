"""The cores and the memory that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

from sns_fast.base.errors import ConfigError
from sns_fast.base.units import Bytes

POOL_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
)
"""The variables that size the thread pools of other libraries. Each is read once, on import."""

worker_limit: ContextVar[int | None] = ContextVar("worker_limit", default=None)
"""The `workers` of the job that is running, if it was given."""

_MAX_WORKERS = 1024
_MEMBERSHIPS = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def check_workers(workers: int | None) -> None:
    """Raise a `ConfigError` if the number of workers is given and out of range."""
    if workers is not None and not 1 <= workers <= _MAX_WORKERS:
        raise ConfigError(f"workers must be from 1 to {_MAX_WORKERS}, not {workers}")


@contextmanager
def limited_to(workers: int | None) -> Iterator[None]:
    """Hold every pool of threads or processes that the block starts to `workers`, if given."""
    check_workers(workers)
    if workers is None:
        yield
        return
    from numcodecs import blosc  # It is imported late, since worker processes never need it.

    # Any of the workers may call Blosc or BLAS, so these get no threads of their own.
    token, blosc_threads = worker_limit.set(workers), blosc.set_nthreads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        blosc.set_nthreads(blosc_threads)
        worker_limit.reset(token)


@contextmanager
def pools_of(threads: int) -> Iterator[None]:
    """Limit the thread pools of the libraries that are first imported within the block.

    Those libraries keep the limit after the block, but the environment is restored.
    """
    before = {name: os.environ.pop(name, "") for name in POOL_VARIABLES}
    for name, value in before.items():
        already_lower = value.isdigit() and 0 < int(value) < threads
        os.environ[name] = value if already_lower else str(threads)
    try:
        yield
    finally:
        for name in POOL_VARIABLES:
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if value})


def cores() -> int:
    """The cores that the process's affinity, its CPU quota and the running job's limit allow."""
    if hasattr(os, "sched_getaffinity"):
        counts = [len(os.sched_getaffinity(0))]
    else:
        counts = [os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        # Version 2 of cgroups has the quota and its period in one file, and version 1 in two.
        limit = _numbers(group / "cpu.max")
        limit += _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        if len(limit) == 2:
            quota, period = limit
            counts.append(math.ceil(quota / period))
    if workers := worker_limit.get():
        counts.append(workers)
    return min(counts)


def free_memory() -> Bytes:
    """The bytes that this process and its children may still take."""
    held = psutil.Process().memory_info().rss
    amounts = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            amounts += [limit - held for limit in _numbers(group / name)]
    return int(max(min(amounts), 0))


def room_for(bytes_each: Bytes) -> int:
    """How many workers fit in half of the free memory, and at least one.

    The other half is left for what they make.
    """
    return max(free_memory() // 2 // bytes_each, 1)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup, of version 1 or 2, and of all the groups above it.

    Slurm and systemd set a job's limits on a group above the process's own.
    """
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    yield _CONTROL_GROUPS / controllers / group


def _numbers(path: Path) -> list[int]:
    """The numbers in a cgroup's file. `max` and -1 stand for no limit, and are left out."""
    try:
        return [int(word) for word in path.read_bytes().split() if word.isdigit()]
    except OSError:
        return []
