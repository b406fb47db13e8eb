"""A real scheduler and worker processes on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap

import dask
import numpy as np
import psutil
import pytest

import sns_fast
from sns_fast.base import threads
from sns_fast.base.progress import silent
from sns_fast.pipelines.tasks import MOST_SHARDS_PER_TASK, list_tasks
from sns_fast.running import cluster as cluster_module
from sns_fast.running import jobqueue
from sns_fast.running.cluster import Cluster
from sns_fast.store.reader import StoreReader
from tests.support.homes import CONFIG, plain_day, plain_library, write_schedule
from tests.support.processes import DaskCluster, finish, shards_in, start, wait_until
from tests.support.signals import SMALL, files_of, load, recordings, write_audio

MANY_SHARDS = {"mix": {"examples": 4000, "window": 0.5}, "store": {"shard_examples": 8}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


@pytest.fixture
def own_cluster(tmp_path):
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask") as cluster:
        yield cluster


@pytest.fixture
def lab(tmp_path):
    rows = ["file,label,device,voltage_scale,current_scale"]
    for number in range(24):
        voltage, current = load(amps=1 + number / 8, seconds=4)
        noise = np.random.default_rng(number).normal(0, 0.01, len(current))
        write_audio(tmp_path / f"lab/{number}.flac", [voltage / 400, current / 10 + noise])
        rows.append(f"{number}.flac,l{number % 4},d{number},400,10")
    (tmp_path / "lab/manifest.csv").write_text("\n".join(rows))
    return tmp_path / "lab"


@pytest.mark.parametrize("how", ["address", "file"])
def test_the_commands_give_on_a_cluster_what_they_give_on_threads(cli, cluster, lab, tmp_path, how):
    where = ("--scheduler", cluster.file if how == "file" else cluster.client.scheduler.address)
    for name, options in (("threads", ()), ("cluster", where)):
        cli("normalize", "lab", "--out", f"{name}/library", *options)
        cli("generate", f"{name}/set", "--source", "lab", "--examples", 600, *options)
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")
    (tmp_path / "cluster/set/train/current/c/1/0").write_bytes(b"")
    (tmp_path / "cluster/set/test/start/c/0/0").unlink()
    assert len(cli("verify", "cluster/set", *where, "--json", status=1)["problems"]) == 2
    cli("verify", "cluster/set", "--repair", *where)
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")


def test_homes_are_on_a_cluster_what_they_are_on_threads(cluster, tmp_path):
    schedule = write_schedule(tmp_path, {"house_1": plain_day()})
    for name, scheduler in (("threads", None), ("cluster", cluster.client)):
        options = {"schedule": schedule, "days": 0.02, "config": CONFIG, "scheduler": scheduler}
        sns_fast.generate_homes(tmp_path / name, plain_library(), **options)
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")
    (tmp_path / "cluster/current/c/2").write_bytes(b"")
    (tmp_path / "cluster/power/c/0/0").unlink()
    result = sns_fast.verify(tmp_path / "cluster", repair=True, scheduler=cluster.client)
    assert len(result.repaired) == 2
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")


def test_a_client_with_arrays_and_the_papers_plan(cluster, tmp_path):
    sources = recordings(dict.fromkeys("abcde", 6))
    for name, scheduler in (("threads", None), ("cluster", cluster.client)):
        sns_fast.generate(tmp_path / name, sources, preset="paper", scheduler=scheduler)
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")
    assert cluster.client.status == "running"


def test_no_waveform_passes_the_scheduler_and_signatures_load_once(own_cluster, lab, tmp_path):
    def count_traffic():
        import distributed.comm.tcp as tcp

        decode, tcp.received = tcp.from_frames, 0

        def counting(frames, **options):
            tcp.received += sum(memoryview(frame).nbytes for frame in frames)
            return decode(frames, **options)

        tcp.from_frames = counting

    def count_loads():
        from sns_fast.store.files import LocalFiles

        read, LocalFiles.keys = LocalFiles.read_ranges, []
        LocalFiles.read_ranges = lambda s, key, ranges: (s.keys.append(key), read(s, key, ranges))[
            1
        ]

    own_cluster.add_worker()
    client = own_cluster.client
    client.run_on_scheduler(count_traffic)
    client.run(count_loads)
    sns_fast.generate(tmp_path / "out", lab, config=MANY_SHARDS, scheduler=client)
    received = client.run_on_scheduler(lambda: sys.modules["distributed.comm.tcp"].received)
    assert 0 < received < sns_fast.open_library(tmp_path / "out").current.nbytes / 5
    (keys,) = client.run(lambda: sys.modules["sns_fast.store.files"].LocalFiles.keys).values()
    assert keys.count("signatures/current/c/0") == 1


def test_submission_is_bounded_and_nothing_is_kept(cluster):
    taken, ahead, held = 0, [], []

    def items():
        nonlocal taken
        while taken < 200:
            taken += 1
            yield taken

    def done(result):
        ahead.append(taken - len(ahead))
        held.append(len(cluster.client.futures))

    Cluster(cluster.client, "cpu", silent).run(abs, items(), done)
    assert len(ahead) == 200
    assert max(ahead) <= 6
    assert max(held) <= 18


def test_tasks_cover_every_shard_once_and_shrink_towards_the_end(cluster, store):
    header = StoreReader(store).header.model_copy(deep=True)
    header.splits["train"].examples = 16_001
    tasks = list(list_tasks(header, Cluster(cluster.client, "cpu", silent)))
    train = [task.shards for task in tasks if task.waveforms and task.split == "train"]
    assert [shard for shards in train for shard in shards] == list(range(1001))
    assert (len(train[0]), len(train[-1])) == (MOST_SHARDS_PER_TASK, 1)


def test_a_killed_worker_costs_nothing(own_cluster, library, tmp_path):
    victim = own_cluster.add_worker()
    own_cluster.add_worker()

    def kill(stage, done, total):
        if stage == "generating" and 0 < done < total / 2:
            victim.kill()

    options = {"config": MANY_SHARDS, "scheduler": own_cluster.client, "progress": kill}
    sns_fast.generate(tmp_path / "cluster", library, **options)
    assert victim.wait(10) == -9
    sns_fast.generate(tmp_path / "threads", library, config=MANY_SHARDS)
    assert files_of(tmp_path / "cluster") == files_of(tmp_path / "threads")


@pytest.mark.parametrize("victim", ["client", "scheduler"])
def test_a_killed_client_or_scheduler_is_resumed(own_cluster, library_store, tmp_path, victim):
    (tmp_path / "c.toml").write_text(
        "[mix]\nexamples = 4000\nwindow = 0.5\n[store]\nshard_examples = 4"
    )
    own_cluster.add_worker()
    scheduler = psutil.Process(own_cluster.client.run_on_scheduler(lambda: psutil.Process().pid))
    out = tmp_path / "out"
    command = ("generate", out, "--source", library_store, "--config", tmp_path / "c.toml")
    quick = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    process = start(*command, "--scheduler", own_cluster.file, env=os.environ | quick)
    own_cluster.client.close()
    wait_until(lambda: shards_in(out))
    if victim == "client":
        process.kill()
        process.communicate()
    else:
        scheduler.kill()
        assert "lost the cluster" in finish(process, status=1)
    finish(start(*command))
    assert sns_fast.verify(out).examples == 4800


def test_a_worker_of_another_version_fails_the_run_at_the_start(
    own_cluster, store, library, tmp_path
):
    (tmp_path / "other/sns_fast-9.9.dist-info").mkdir(parents=True)
    (tmp_path / "other/sns_fast-9.9.dist-info/METADATA").write_text(
        "Name: sns-fast\nVersion: 9.9\n"
    )
    own_cluster.add_worker(PYTHONPATH=str(tmp_path / "other"))
    before = files_of(store)
    with pytest.raises(sns_fast.ClusterError, match=r"worker tcp://127.0.0.1:\d+ has sns-fast 9.9"):
        sns_fast.generate(store, library, scheduler=own_cluster.client, overwrite=True)
    assert files_of(store) == before


def test_a_worker_that_sees_another_disk_fails_the_run_at_the_start(
    own_cluster, library, lab, tmp_path
):
    unshare = shutil.which("unshare")
    if not unshare or subprocess.run([unshare, "-rm", "true"], capture_output=True).returncode:
        pytest.skip("giving a worker its own disk needs Linux's mount namespaces")
    sns_fast.generate(lab / "old", library, config=SMALL)
    before = sorted(lab.rglob("*")), files_of(lab)
    own_cluster.add_worker(
        prefix=(unshare, "-rm", "sh", "-c", f'mount -t tmpfs x {lab} && exec "$@"', "sh")
    )
    remote = {"scheduler": own_cluster.client}
    for attempt in (
        lambda: sns_fast.generate(lab / "new", library, **remote),
        lambda: sns_fast.generate(lab / "old", library, overwrite=True, **remote),
        lambda: sns_fast.verify(lab / "old", **remote),
        lambda: sns_fast.normalize(lab, **remote),
    ):
        with pytest.raises(sns_fast.SnsError, match=r"lab.*the worker .* cannot see"):
            attempt()
    assert (sorted(lab.rglob("*")), files_of(lab)) == before


def test_workers_bounds_this_machine_beside_a_cluster(cluster, tmp_path, monkeypatch):
    sizes, pool = [], threads.ThreadPoolExecutor

    def counted(size, **options):
        sizes.append(size)
        return pool(size, **options)

    monkeypatch.setattr(threads, "ThreadPoolExecutor", counted)
    sources = recordings(dict.fromkeys("ab", 2))
    sns_fast.normalize(sources, tmp_path / "out", scheduler=cluster.client, workers=1)
    assert set(sizes) == {1}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Stand-ins for Slurm's commands, which run a job as a local process group."""
    scripts = {
        "sbatch": f"""
            if grep -q -e '-p wrong' "$1"; then echo 'invalid partition specified' >&2; exit 1; fi
            if rm {tmp_path}/doomed.once 2>/dev/null || [ -e {tmp_path}/doomed ]; then
                echo "9$$000 NODE_FAIL" >> {tmp_path}/ended; echo "Submitted batch job 9$$000"; exit
            fi
            cp "$1" {tmp_path}/job.$$
            setsid bash {tmp_path}/job.$$ >/dev/null 2>&1 &
            echo $! >> {tmp_path}/submitted; echo "Submitted batch job $!"
        """,
        "squeue": f"cat {tmp_path}/ended",
        "scancel": f"""
            grep -qx "$1" {tmp_path}/submitted && kill -9 -- "-$1"
            echo "$1" >> {tmp_path}/cancelled
        """,
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text("#!/bin/bash\n" + textwrap.dedent(script))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    options = {
        "cores": 1,
        "memory": "2GB",
        "scheduler_options": {"host": "127.0.0.1"},
        "worker_extra_args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
        "job_script_prologue": ["export MY_TOKEN=hunter2-in-the-config"],
    }
    return SMALL | {"cluster": {"kind": "slurm", "jobs": 2, "options": options}}


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins need setsid")
def test_a_config_starts_an_encrypted_cluster_and_closes_it(slurm, store, library, tmp_path):
    sns_fast.generate(tmp_path / "out", library, config=slurm)
    assert files_of(tmp_path / "out") == files_of(store)
    submitted, cancelled = (
        set((tmp_path / n).read_text().split()) for n in ("submitted", "cancelled")
    )
    assert len(submitted) == 2
    assert submitted == cancelled
    assert all("tls://127.0.0.1" in job.read_text() for job in tmp_path.glob("job.*"))


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins need setsid")
@pytest.mark.parametrize(
    "shape", [{"cores": 2, "processes": 2}, {"cores": 2}, {"cores": 1}], ids=str
)
def test_a_job_that_is_taken_away_is_replaced(slurm, library, tmp_path, shape):
    # Tasks are submitted only a few ahead, so most are still to come when the job is killed.
    stages = []

    def preempt(stage, done, total):
        if stage == "generating" and done and "killed" not in stages:
            os.killpg(int((tmp_path / "submitted").read_text()), signal.SIGKILL)
            stages.append("killed")
        stages.append(stage)

    config = {"mix": {"examples": 400, "window": 0.5}, "store": {"shard_examples": 8}}
    queue = slurm["cluster"] | {"jobs": 1}
    queue["options"] |= shape
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1s"}):
        sns_fast.generate("out", library, config=config | {"cluster": queue}, progress=preempt)
    assert "waiting for a worker" in stages[stages.index("killed") :]
    submitted, cancelled = ((tmp_path / n).read_text().split() for n in ("submitted", "cancelled"))
    assert len(submitted) == 2
    assert set(submitted) == set(cancelled)
    sns_fast.generate("threads", library, config=config)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "threads")


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins need setsid")
def test_a_job_that_ends_before_it_has_a_worker_is_replaced(slurm, store, tmp_path, monkeypatch):
    monkeypatch.setattr(jobqueue, "_QUEUE_SECONDS", 0)
    (tmp_path / "doomed.once").touch()
    assert sns_fast.verify(store, config={"cluster": slurm["cluster"] | {"jobs": 1}}).ok
    assert len((tmp_path / "cancelled").read_text().split()) == 2


def test_jobs_that_never_give_a_worker_end_the_run(slurm, library, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(jobqueue, "_QUEUE_SECONDS", 0)
    monkeypatch.setattr(cluster_module, "_FIRST_WARNING_SECONDS", 0)
    (tmp_path / "doomed").touch()
    with pytest.raises(sns_fast.ClusterError, match=r"6 jobs in a row gave no worker.*NODE_FAIL"):
        sns_fast.generate("out", library, config=slurm)
    assert caplog.text.count("The cluster has no workers") == 1


@pytest.mark.parametrize("deaths", [2, 3])
def test_a_task_is_blamed_for_dead_workers_only_after_several_tries(cluster, tmp_path, deaths):
    def task(number):
        from types import SimpleNamespace

        from distributed import KilledWorker

        if number == 3 and len(tries := os.listdir(tmp_path)) < deaths:
            (tmp_path / str(len(tries))).touch()
            raise KilledWorker("task", SimpleNamespace(address="tcp://127.0.0.1:1"), 3)
        return number

    runner, results = Cluster(cluster.client, "cpu", silent), []
    if deaths == 3:
        with pytest.raises(sns_fast.ClusterError, match="several workers died on one task"):
            runner.run(task, range(10))
    else:
        runner.run(task, range(10), results.append)
        assert sorted(results) == list(range(10))


@pytest.mark.parametrize(
    ("option", "cause"), [({"queue": "wrong"}, "invalid partition"), ({"corse": 1}, "corse")]
)
def test_a_cluster_that_cannot_start_is_an_error_with_no_secret(
    slurm, library, option, cause, capfd, caplog
):
    slurm["cluster"]["options"] |= option
    with pytest.raises(sns_fast.ClusterError, match=cause) as error:
        sns_fast.generate("out", library, config=slurm)
    assert "hunter2" not in str(error.value) + capfd.readouterr().err + caplog.text
