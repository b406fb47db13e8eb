"""Start a Dask cluster of batch jobs with dask-jobqueue."""

import itertools
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import SchedulerPlugin

from sns_fast.base.errors import ClusterError, without_secrets
from sns_fast.base.units import Seconds
from sns_fast.settings.config import JobQueue

_QUEUES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "lsf": "LSFCluster",
    "sge": "SGECluster",
    "htcondor": "HTCondorCluster",
}
_SLURM_ENDINGS = (
    "COMPLETED",
    "CANCELLED",
    "PREEMPTED",
    "TIMEOUT",
    "DEADLINE",
    "FAILED",
    "BOOT_FAIL",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
)
_QUEUE_SECONDS: Seconds = 30.0  # Many users share the queue, so we ask it no more often than this.
_TRIES = 3


@contextmanager
def submit_jobs(queue: JobQueue) -> Iterator["Jobs"]:
    """Start a scheduler and submit the jobs, and cancel them all afterwards."""
    import dask_jobqueue

    kind = getattr(dask_jobqueue, _QUEUES[queue.kind])
    command = kind.job_cls.submit_command.split()[0]
    if not shutil.which(command):
        raise ClusterError(f"cluster.kind is {queue.kind}, but {command} is not installed here")

    class Job(kind.job_cls):  # type: ignore[misc, name-defined]
        """A job that remembers why the queue refused it.

        dask-jobqueue only logs a refused job, and then waits for it for ever.
        """

        refusal: str | None = None

        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:
                self.refusal = _cause(error)
                await super(dask_jobqueue.core.Job, self).start()

        async def close(self) -> None:
            # A cluster that closes asserts that all its jobs say they are closed.
            await super().close()
            await super(dask_jobqueue.core.Job, self).close()

    with ExitStack() as stack:
        try:
            jobs = Jobs(stack.enter_context(kind(job_cls=Job, **_options(queue))), queue)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise ClusterError(f"cannot start the cluster: {_cause(error)}") from None
        yield jobs


class Jobs:
    """Keeps a number of jobs in the queue.

    Dask's own `adapt` never misses a job of several processes, as it looks for one worker with the
    job's name (dask/distributed#9102).
    """

    def __init__(self, cluster: Any, queue: JobQueue) -> None:
        self.cluster, self._queue = cluster, queue
        self._names = (f"job{number}" for number in itertools.count())
        self._tracker = _WorkerTracker()
        self._asked = time.monotonic()
        self._failures = 0
        cluster.scheduler.add_plugin(self._tracker)
        cluster.sync(self._replace, [])
        refusals = [job.refusal for job in cluster.workers.values()]
        if all(refusals):
            raise RuntimeError(refusals[0])

    def tend(self) -> None:
        """Replace the jobs that have ended, or fail if jobs keep ending with no worker at all."""
        patience = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
        present, left = self._tracker.present(), self._tracker.left.copy()
        absent = [name for name in self.cluster.worker_spec if name not in present]
        # A worker that has only crashed is started again within its job, so it is given time.
        lost = [
            name for name in absent if name in left and time.monotonic() > left[name] + patience
        ]
        failed = self._failed([name for name in absent if name not in left])
        if present or lost:
            self._failures = 0
        else:
            self._failures += len(failed)
        if failed and self._failures >= _TRIES * self._queue.jobs:
            raise ClusterError(
                f"{self._failures} jobs in a row gave no worker; the last {failed.popitem()[1]}"
            )
        if lost or failed:
            self.cluster.sync(self._replace, [*lost, *failed])

    def _failed(self, names: list[str]) -> dict[str, str]:
        """Among jobs that have had no worker yet, find those that never will, with the reason."""
        if not names or time.monotonic() < self._asked + _QUEUE_SECONDS:
            return {}
        self._asked = time.monotonic()
        jobs = {name: self.cluster.workers[name] for name in names}
        queued = [job.job_id for job in jobs.values() if job.job_id]
        endings = _slurm_endings(queued) if self._queue.kind == "slurm" and queued else {}
        failed = {}
        for name, job in jobs.items():
            if job.refusal:
                failed[name] = f"was refused: {job.refusal}"
            elif job.job_id in endings:
                failed[name] = (
                    f"was {job.job_id}, which ended as {endings[job.job_id]}: see its log"
                )
        return failed

    async def _replace(self, names: list[str]) -> None:
        """Cancel these jobs, and submit as many as are lacking."""
        specs = self.cluster.worker_spec
        for name in names:
            del specs[name]
        while len(specs) < self._queue.jobs:
            specs[next(self._names)] = self.cluster.new_spec
        await self.cluster


class _WorkerTracker(SchedulerPlugin):
    """Tracks which jobs have workers. As a plugin, it sees even a worker that soon leaves again."""

    def __init__(self) -> None:
        self.left: dict[str, float] = {}
        """When each job last lost a worker."""
        self._job_of: dict[str, str] = {}

    def present(self) -> set[str]:
        """The names of the jobs that have a worker now."""
        return set(self._job_of.copy().values())

    def add_worker(self, scheduler: Any, worker: str) -> None:
        # The processes of job7 are job7-0, job7-1 and so on.
        self._job_of[worker] = str(scheduler.workers[worker].name).partition("-")[0]

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        if worker in self._job_of:
            self.left[self._job_of[worker]] = time.monotonic()
            del self._job_of[worker]


def _slurm_endings(jobs: list[str]) -> dict[str, str]:
    """The state of each job that has ended. Slurm remembers that for five minutes by default."""
    command = ["squeue", "--noheader", "--format=%i %T", "--states=all"]
    try:
        answer = subprocess.run(
            [*command, f"--jobs={','.join(jobs)}"], capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}  # A controller that is too busy to answer does not mean that jobs have ended.
    rows = (line.partition(" ") for line in os.fsdecode(answer.stdout).splitlines())
    return {job: state for job, _, state in rows if state in _SLURM_ENDINGS}


def _cause(error: Exception) -> str:
    """The error's cause alone, since the rest of its message is a script that may hold secrets."""
    cause = str(error).rpartition("stderr:")[2].partition("job_kwargs=")[0].strip()
    return without_secrets(cause) or "no reason was given"


def _options(queue: JobQueue) -> dict[str, Any]:
    """The arguments of dask-jobqueue's cluster: the user's own, over our safe defaults."""
    # Whoever reaches an open scheduler can run code as this user, and clusters are shared.
    options = {"security": True, "shared_temp_directory": os.getcwd(), **queue.options}
    scheduler = {"dashboard_address": "127.0.0.1:0", **options.get("scheduler_options", {})}
    return options | {"security": options["security"] or None, "scheduler_options": scheduler}
