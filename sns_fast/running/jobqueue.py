"""Start a Dask cluster of batch jobs with dask-jobqueue."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sns_fast.config import JobQueue
from sns_fast.errors import ClusterError, without_secrets

_QUEUES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "lsf": "LSFCluster",
    "sge": "SGECluster",
    "htcondor": "HTCondorCluster",
}


@contextmanager
def submit_jobs(queue: JobQueue) -> Iterator[Any]:
    """A cluster that replaces the jobs that it loses, and cancels them all afterwards."""
    import dask_jobqueue

    kind = getattr(dask_jobqueue, _QUEUES[queue.kind])
    if not shutil.which(command := kind.job_cls.submit_command.split()[0]):
        raise ClusterError(f"cluster.kind is {queue.kind}, but {command} is not installed here")
    refusals: list[str] = []

    class Job(kind.job_cls):  # type: ignore[misc, name-defined]
        """dask-jobqueue only logs a refused job, and then waits for it for ever."""

        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:
                refusals.append(str(error))
                await super(dask_jobqueue.core.Job, self).start()

        async def close(self) -> None:
            # A cluster that closes asserts that all its jobs say they are closed.
            await super().close()
            await super(dask_jobqueue.core.Job, self).close()

    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(kind(job_cls=Job, **_options(queue)))
            cluster.scale(jobs=queue.jobs)
            cluster.sync(_submitted, cluster)
            if len(refusals) >= queue.jobs:
                raise RuntimeError(refusals[0])
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            # The rest of these messages is the job's script or options, which may hold keys.
            cause = str(error).rpartition("stderr:")[2].partition("job_kwargs=")[0].strip()
            raise ClusterError(f"cannot start the cluster: {without_secrets(cause)}") from None
        cluster.adapt(minimum_jobs=queue.jobs, maximum_jobs=queue.jobs)
        yield cluster


def _options(queue: JobQueue) -> dict[str, Any]:
    # Whoever reaches an open scheduler can run code as this user, and clusters are shared.
    options = {"security": True, "shared_temp_directory": os.getcwd(), **queue.options}
    scheduler = {"dashboard_address": "127.0.0.1:0", **options.get("scheduler_options", {})}
    return options | {"security": options["security"] or None, "scheduler_options": scheduler}


async def _submitted(cluster: Any) -> None:
    await cluster
