"""Worker processes beside threads, the scheduler's cost, and memory at scale."""

import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from distributed import Client

import sns_fast
from benchmarks.common import (
    Row,
    real_library,
    rounded,
    run_command,
    scratch,
    seconds_to_disk,
    sized,
)
from benchmarks.generating import CONFIG
from sns_fast.pipelines import tasks
from sns_fast.pipelines.tasks import MOST_SHARDS_PER_TASK

EXAMPLES = sized(100_000, 300)
ROUNDS = sized(3, 1)
TINY_TASKS = sized(2000, 20)
LARGEST_TASK = MOST_SHARDS_PER_TASK * 2048  # a shard has at most so many examples of 5 s
# Of each pair, the second is ten times the first. That shows how time and memory grow.
LARGE_RUNS = [
    f"--examples {sized(300_000, 30)} --recipes-only",
    f"--examples {sized(3_000_000, 300)} --recipes-only",
    f"--examples {sized(20_000, 30)}",
    f"--examples {sized(200_000, 300)}",
    f"--examples {10**9} --dry-run",
]


@contextmanager
def two_workers(folder):
    """A client of two workers. The scheduler has a process of its own, so that it can be timed."""
    file = folder / "scheduler.json"
    shared = ("--scheduler-file", file, "--host", "127.0.0.1")
    shared += ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        for role in (("scheduler", "--port", "0"), worker, worker):
            command = [sys.executable, "-m", "dask", *role, *shared]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, **quiet))
            stack.callback(process.kill)
        client = stack.enter_context(Client(scheduler_file=file, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client


def scheduler_seconds_per_task(client, folder):
    """The processor time of the scheduler, and of the client, for each of our real tasks."""
    config = CONFIG | {
        "mix": {"examples": TINY_TASKS, "window": 0.1},
        "store": {"shard_examples": 1},
    }
    readings = []

    def read(stage, done, total):
        if stage == "generating" and done in (0, total):
            readings.append((client.run_on_scheduler(time.process_time), time.process_time()))

    tasks.MOST_SHARDS_PER_TASK = 1
    try:
        sns_fast.generate(
            folder / "tiny", real_library(), config=config, scheduler=client, progress=read
        )
    finally:
        tasks.MOST_SHARDS_PER_TASK = MOST_SHARDS_PER_TASK
    return [
        (end - begin) / TINY_TASKS for begin, end in zip(readings[0], readings[-1], strict=True)
    ]


def dask_rows(library, folder):
    def rate(scheduler, examples=EXAMPLES):
        def write(out):
            sns_fast.generate(out, library, config=CONFIG, examples=examples, scheduler=scheduler)

        return examples / seconds_to_disk(write, folder / "out")[0]

    with two_workers(folder) as cluster:
        # A short run loads the kernels, here and on both workers.
        rate(None, EXAMPLES // 10)
        rate(cluster, EXAMPLES // 10)
        runs = [(rate(None), rate(cluster)) for _ in range(ROUNDS)]
        scheduler, client = scheduler_seconds_per_task(cluster, folder)
    threads, processes = map(statistics.median, zip(*runs, strict=True))
    yield Row(
        "`generate` on two Dask workers",
        f"{processes:,.0f}/s",
        f"Ours, on threads: {threads:,.0f}/s (**{processes / threads:.0%}**)",
    )
    task = LARGEST_TASK / (processes / 2)
    yield Row(
        f"The largest task, of {LARGEST_TASK:,} examples",
        f"{task:.1f} s on a worker",
        limit=f"The scheduler spends {1e3 * scheduler:.1f} ms and the client "
        f"{1e3 * client:.1f} ms, so they can feed {rounded(task / max(scheduler, client))} workers",
    )


def large_rows(library, folder):
    sns_fast.normalize(library, folder / "library")
    out, source = folder / "out", ("--source", folder / "library", "--preset", "paper")
    for options in LARGE_RUNS:
        cost = run_command("sns-fast", "generate", out, *source, *options.split())
        size = f"; writes {sns_fast.info(out).bytes / 1e9:.2f} GB" if out.exists() else ""
        yield Row(f"`generate --preset paper {options}`", f"{cost}{size}")
        shutil.rmtree(out, ignore_errors=True)


def tables():
    with scratch() as folder:
        yield "cluster", dask_rows(real_library(), folder)
        yield "large", large_rows(real_library(), folder)
