"""Threads and processes on one machine: how many there are, and how they end."""

import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import dask
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

import sns_fast
from sns_fast.base import machine, threads
from sns_fast.base.errors import SourceError, WorkerError
from sns_fast.base.threads import Threads
from sns_fast.running import processes
from sns_fast.running.processes import Processes
from sns_fast.running.worker import Worker
from tests.support.signals import SMALL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups and signals")

# There is no `__main__` guard, so a worker that ran the script again would print twice.
UNGUARDED = """
import dask, numpy as np, psutil, sns_fast
print("the script runs")
turns = np.arange(12_000) * 2 * np.pi * 50 / 8_000
table = np.column_stack([325 * np.cos(turns), np.cos(turns) + np.cos(3 * turns) / 4])
arrays = [
    sns_fast.Recording(table[:, 0], table[:, 1], 8_000, "Hair Dryer", "columns"),
    sns_fast.Recording(table[:, 0].astype("f4"), (table[:, 1] * 9).astype(">i2"), 8_000, "fan"),
    sns_fast.Recording(table[:, 0], table[:, 1] * 0, 8_000, "dropped"),
]
np.save("files/a.npy", table * [1, 2])
np.savetxt("files/b.csv", table * [1, 3], "%.4f", ",", header="voltage,current", comments="")
for scheduler in ("threads", "processes"):
    with dask.config.set(scheduler=scheduler):
        config = {"simulator": {"devices": 1, "recordings": 1}}
        sns_fast.normalize(["simulated", "files", *arrays], scheduler, config=config, workers=2)
    print(scheduler, len(psutil.Process().children()) > 0)
"""


def test_processes_give_the_same_library_from_a_script_with_no_guard(tmp_path):
    (tmp_path / "files").mkdir()
    manifest = "file,label,sample_rate\na.npy,kettle,8000\nb.csv,heater,8000\n"
    (tmp_path / "files/manifest.csv").write_text(manifest)
    (tmp_path / "script.py").write_text(UNGUARDED)
    ended = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.splitlines() == ["the script runs", "threads False", "processes True"]

    def contents(store):
        return {p.relative_to(store): p.read_bytes() for p in store.rglob("*") if p.is_file()}

    assert contents(tmp_path / "threads") == contents(tmp_path / "processes")
    recordings = json.loads((tmp_path / "processes/signatures/zarr.json").read_bytes())
    kept = {r["file"] for r in recordings["attributes"]["recordings"] if r["reason"] is None}
    assert kept > {"a.npy", "b.csv", "recording 0", "recording 1"}


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.close()


def test_arrays_of_any_number_size_and_layout_cross_unchanged(worker):
    many = [np.arange(n % 70, dtype="i2") for n in range(1500)]
    grid = np.arange(3e6).reshape(-1, 3)
    for arrays in (many, [grid, grid.T, grid[::-2, 1], np.array(1.5)], many[:3]):
        returned = worker.call(list, arrays)
        worker.call(list, [np.zeros(10**6)])  # what was returned is ours, and must not change
        for theirs, ours in zip(returned, arrays, strict=True):
            np.testing.assert_array_equal(theirs, ours, strict=True)


def test_a_worker_gives_other_libraries_one_thread(worker):
    assert worker.call(eval, "__import__('polars').thread_pool_size()") == 1
    pools = worker.call(eval, "__import__('threadpoolctl').threadpool_info()")
    assert {pool["num_threads"] for pool in pools} <= {1}


@pytest.fixture
def children():
    """Lists the processes that the test has started, and that are still there."""
    processes._spare.close()
    before = set(psutil.Process().children())
    yield lambda: set(psutil.Process().children()) - before
    processes._spare.close()


@pytest.mark.parametrize(
    ("task", "error", "message"),
    [
        ("raise __import__('sns_fast').SourceError('a.csv: bad')", SourceError, "^a.csv: bad"),
        ("import os; os.kill(os.getpid(), 9)", WorkerError, "killed by signal 9; if memory"),
    ],
)
def test_an_error_or_a_killed_worker_ends_the_job_and_every_process(children, task, error, message):
    with dask.config.set(scheduler="processes"), pytest.raises(error, match=message):
        Processes(2).run(exec, ["pass", task, "pass"])
    assert not children()


# The worker says that it is in a task, and stays there until the test has sent its signal.
WAITING = """
import dask
from sns_fast.running.processes import Processes
task = "import os; print(os.getpid(), flush=True); open('gate').read()"
try:
    with dask.config.set(scheduler="processes"):
        Processes(1).run(exec, [task])
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_workers_end_quietly_with_an_interrupted_or_killed_parent(tmp_path, number, status):
    os.mkfifo(tmp_path / "gate")
    script = "import signal; signal.signal(2, signal.default_int_handler)" + WAITING
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, process_group=0, **pipes
    ) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        with open(tmp_path / "gate", "w"):
            os.killpg(parent.pid, number)  # as a terminal does
        # The worker holds these pipes too, so they close only once it has ended.
        assert parent.communicate(timeout=100) == (b"", b"")
    assert parent.returncode == status


class StandIn:
    """A worker that needs no start."""

    def call(self, function, item):
        return "process"

    def is_alive(self):
        return True

    kill = close = is_alive


@pytest.mark.parametrize(
    ("cores", "workers", "memory", "task_seconds", "expected"),
    [
        (16, None, 64e9, 1.0, 16),
        (16, 5, 64e9, 1.0, 5),
        (16, None, 2e9, 1.0, 3),
        (16, None, 64e9, 1e-4, 0),
        (2, None, 64e9, 1.0, 0),
        (2, 16, 64e9, 1.0, 0),
    ],
)
def test_processes_start_only_where_they_pay(
    monkeypatch, children, cores, workers, memory, task_seconds, expected
):
    clock = threading.local()

    def task(_):
        clock.now = fake_time.perf_counter() + task_seconds
        return "thread"

    class Waiting(StandIn):
        """No call returns until as many are made at once as there should be processes."""

        def __init__(self):
            started.append(self)
            together.wait(timeout=100)

    started, together = [], threading.Barrier(max(expected, 1))
    fake_time = SimpleNamespace(perf_counter=lambda: vars(clock).setdefault("now", 0.0))
    monkeypatch.setattr(processes, "time", fake_time)
    monkeypatch.setattr(processes, "Worker", Waiting)
    monkeypatch.setattr(processes, "_KEPT_SECONDS", 1000)
    pretend(monkeypatch, cores, memory)
    places = []
    Processes(workers).run(task, range(200), places.append)
    assert (len(started), len(places)) == (expected, 200)
    assert places.count("thread") <= 8 if expected else places == ["thread"] * 200

    again = []
    Processes(workers).run(task, range(200), again.append)
    assert len(started) == expected
    assert set(again) == {"process" if expected else "thread"}


def pretend(monkeypatch, cores, memory):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(machine, "_control_groups", lambda _: [])
    monkeypatch.setattr(machine, "free_memory", lambda: int(memory))


def test_threads_take_every_core_that_the_memory_allows(monkeypatch):
    pretend(monkeypatch, 96, 64e9)
    assert (Threads().threads, Threads(writing=True).threads) == (96, 100)
    pretend(monkeypatch, 96, 1e9)
    assert (Threads().threads, Threads(writing=True).threads) == (5, 5)
    pretend(monkeypatch, 96, 0)
    assert (Threads().threads, Threads(7).threads) == (1, 7)


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            "0::/job/step\n",
            {
                "job/cpu.max": "250000 100000\n",
                "job/memory.max": "3000000000\n",
                "job/step/cpu.max": "max 100000\n",
                "job/step/memory.max": "max\n",
            },
        ),
        (
            # A container sees its own group as the root, whatever its path is outside.
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n1:name=systemd:/\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
                "cpu,cpuacct/docker/cpu.cfs_quota_us": "-1\n",
                "cpu,cpuacct/docker/cpu.cfs_period_us": "100000\n",
                "memory/memory.limit_in_bytes": "3000000000\n",
            },
        ),
    ],
)
def test_the_limits_of_a_cgroup_and_of_those_above_it(tmp_path, monkeypatch, memberships, files):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**12))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=10**9))
    assert (machine.cores(), machine.free_memory()) == (3, 2 * 10**9)


def test_workers_bounds_every_pool(tmp_path, monkeypatch, library):
    sizes, blas, pool = [], set(), threads.ThreadPoolExecutor

    def counted(size, **options):
        sizes.append(size)
        blas.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        return pool(size, **options)

    pretend(monkeypatch, 16, 64e9)
    monkeypatch.setattr(threads, "ThreadPoolExecutor", counted)
    turns = np.arange(8_000) * 2 * np.pi / 160
    recording = sns_fast.Recording(325 * np.cos(turns), np.cos(turns), 8_000, "fan")
    sns_fast.normalize([recording, replace(recording, rate=8_001)], tmp_path / "a", workers=3)
    sns_fast.generate(tmp_path / "b", library, config=SMALL, workers=3)
    sns_fast.verify(tmp_path / "b", repair=True, workers=3)
    assert max(sizes) == 3
    assert blas <= {1}
    assert machine.cores() == 16


@pytest.mark.parametrize("cores", [1, 3, 64])
def test_arrays_are_joined_on_threads(monkeypatch, cores):
    pretend(monkeypatch, cores, 64e9)
    monkeypatch.setattr(threads, "_FEWEST_SHARED_SAMPLES", 10)
    arrays = [np.full((n % 7, 3), n, np.float32) for n in range(50)]
    np.testing.assert_array_equal(threads.concatenate(arrays), np.concatenate(arrays), strict=True)


def test_the_command_bounds_polars(tmp_path):
    turns = np.arange(8_000) * 2 * np.pi / 160
    table = np.column_stack([325 * np.cos(turns), np.cos(turns)])
    (tmp_path / "in").mkdir()
    np.savetxt(tmp_path / "in/a.csv", table, "%.4f", ",", header="voltage,current", comments="")
    (tmp_path / "in/manifest.csv").write_text("file,label,sample_rate\na.csv,fan,8000\n")
    script = (
        "import sys; from sns_cli.main import main\n"
        "main('normalize in --out out --workers 1'.split(), standalone_mode=False)\n"
        "print(sys.modules['polars'].thread_pool_size())"
    )
    environment = os.environ | {"POLARS_MAX_THREADS": "5"}
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (ended.returncode, ended.stdout.split()[-1]) == (0, b"1")
