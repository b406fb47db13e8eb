"""Run a job's tasks. A cluster's worker gets only the store's address, and loads the job once."""

import socket
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Generic

from sns_fast.base.errors import ClusterError, StoreError
from sns_fast.base.tasks import Result, ignore
from sns_fast.pipelines.home_tasks import HomesJob
from sns_fast.pipelines.tasks import BaseJob, Job, Task
from sns_fast.running.runner import Runner
from sns_fast.settings.config import Device
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.reader import StoreReader

_loading = threading.Lock()


def job_of(store: StoreReader, *, replan: bool) -> BaseJob:
    """Make the job of a begun store. With `replan`, a data set's recipes are planned again."""
    if isinstance(store.header, HomesHeader):
        return HomesJob.of_store(store, store.header)
    return Job.of_store(store, replan=replan)


def run_tasks(
    runner: Runner,
    job: BaseJob,
    action: Callable[[BaseJob, Task], Result],
    tasks: Iterable[Task],
    done: Callable[[Result], None] = ignore,
    *,
    device: Device = "cpu",
) -> None:
    """Call `action(job, task)` for every task, and call `done` in this process on each result."""
    if not runner.remote:
        runner.run(partial(action, job), tasks, done)
        return
    reference = _Reference(job.files.address, job.fingerprint, job.planned, device)
    try:
        runner.run(_Call(reference, action), tasks, done)
    finally:
        runner.forget(_unload)


@dataclass(frozen=True)
class _Reference:
    """All that a worker needs to load a job from its store."""

    address: str
    fingerprint: str
    replan: bool
    device: Device


@dataclass(frozen=True)
class _Call(Generic[Result]):
    """An action that can be sent to a cluster, because it holds no job but a reference to one."""

    reference: _Reference
    action: Callable[[BaseJob, Task], Result]

    def __call__(self, task: Task) -> Result:
        with _loading:
            job = _load(self.reference)
        return self.action(job, task)


@lru_cache(maxsize=2)
def _load(reference: _Reference) -> BaseJob:
    try:
        store = StoreReader(reference.address, unfinished_too=True)
    except StoreError as error:
        raise ClusterError(
            f"a worker on {socket.gethostname()} cannot see the store: {error}"
        ) from None
    if store.fingerprint != reference.fingerprint:
        raise StoreError(
            f"{reference.address}: a worker on {socket.gethostname()} sees another store"
        )
    job = job_of(store, replan=reference.replan)
    job.move_to(reference.device)
    return job


def _unload() -> None:
    _load.cache_clear()
