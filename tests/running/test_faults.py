"""Real processes that are killed, interrupted, starved of disk, or run twice."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import sns_cli
import sns_fast
from sns_fast.pipelines.tasks import Job, Task
from sns_fast.store.reader import StoreReader
from tests.support.processes import finish, paused, shards_in, start, wait_until
from tests.support.signals import SMALL, files_of, recordings

CONFIG = "[mix]\nexamples = 3000\nwindow = 0.5\n[store]\nshard_examples = 8\n"
EARLY_SHARD = "train/current/c/5/0"


@pytest.fixture(scope="module")
def options(tmp_path_factory, library_store):
    config = tmp_path_factory.mktemp("config") / "config.toml"
    config.write_text(CONFIG)
    return ("--source", library_store, "--config", config)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, options):
    out = tmp_path_factory.mktemp("unbroken")
    finish(start("generate", out, *options))
    return files_of(out)


def identities(paths):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def assert_refused_or_right(out, *right):
    try:
        sns_fast.open_dataset(out)
    except sns_fast.StoreError:
        return
    assert {k: v for k, v in files_of(out).items() if not k.endswith(".partial")} in right


@pytest.mark.parametrize("overwrite", [False, True])
def test_sigkill_at_random_moments_loses_nothing(store, options, unbroken, overwrite):
    chance, old = random.Random(overwrite), files_of(store)
    out = store if overwrite else store.with_name("new")
    command = ("generate", out, *options, *["--overwrite"] * overwrite)
    finished = {}
    for attempt in range(6):
        before = list(os.walk(out))
        with start(*command) as process:
            # The first kills fall among the first writes, and the later ones among the shards.
            if attempt < 3:
                wait_until(
                    lambda seen=before: list(os.walk(out)) != seen or process.poll() is not None
                )
            else:
                wait_until(lambda least=30 * attempt: len(shards_in(out)) > least)
            time.sleep(chance.uniform(0, 0.02 * attempt))
            process.kill()
        assert_refused_or_right(out, old, unbroken)
        assert identities(finished) == finished
        ours = [p for p in shards_in(out) if p.read_bytes() == unbroken[str(p.relative_to(out))]]
        finished = identities(ours)
    assert finished
    finish(start(*command))
    assert identities(finished) == finished
    assert files_of(out) == unbroken


def test_ctrl_c_stops_cleanly_and_the_same_command_resumes(tmp_path, options, unbroken):
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    command = ("generate", tmp_path, *options)
    with paused(tmp_path / EARLY_SHARD, *command, preexec_fn=hear_interrupts) as process:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        assert "resumes" in finish(process, status=130)
    assert not list(tmp_path.rglob("*.partial"))
    with pytest.raises(sns_fast.StoreError, match="unfinished"):
        sns_fast.open_dataset(tmp_path)
    finish(start("generate", tmp_path, *options))
    assert files_of(tmp_path) == unbroken


def test_a_write_that_fails_half_way_leaves_no_partial_file(tmp_path, options, unbroken):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    errors = finish(start("generate", tmp_path, *options, preexec_fn=limit_files), status=1)
    assert "cannot write signatures/current/c/0: File too large" in errors
    assert not list(tmp_path.rglob("*.partial"))
    finish(start("generate", tmp_path, *options))
    assert files_of(tmp_path) == unbroken


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_disk_that_fills_up(small_disk, options, unbroken):
    out, ballast = small_disk / "out", small_disk / "ballast"
    with paused(out / EARLY_SHARD, "generate", out, *options) as process:
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 200_000))
        process.send_signal(signal.SIGCONT)
        assert "No space left on device" in finish(process, status=1)
    assert "the disk is too small" in finish(start("generate", out, *options), status=1)
    finished = identities(shards_in(out))
    ballast.unlink()
    finish(start("generate", out, *options))
    assert identities(finished) == finished
    assert files_of(out) == unbroken


@pytest.mark.parametrize("overwrite", [False, True])
def test_identical_runs_at_one_path_do_not_harm_each_other(store, options, unbroken, overwrite):
    out = store if overwrite else store.with_name("new")
    for process in [
        start("generate", out, *options, *["--overwrite"] * overwrite) for _ in range(3)
    ]:
        finish(process)
    assert files_of(out) == unbroken


def test_of_different_runs_at_one_path_exactly_one_wins(tmp_path, options):
    runs = [start("generate", tmp_path, *options, "--seed", seed) for seed in (0, 1)]
    winner = [run.wait() for run in runs].index(0)
    assert f"seed is {winner} there" in finish(runs[1 - winner], status=1)
    assert sns_fast.info(tmp_path).seed == winner
    assert sns_fast.verify(tmp_path)


def test_a_live_run_is_not_overwritten_and_its_lock_dies_with_it(tmp_path, options):
    other = ("generate", tmp_path, *options, "--examples", 10, "--overwrite")
    with paused(tmp_path / EARLY_SHARD, "generate", tmp_path, *options):
        assert "another run is writing" in finish(start(*other), status=1)
    finish(start(*other))
    assert sns_fast.verify(tmp_path).examples == 12


def test_a_task_run_twice_changes_nothing_and_a_stale_one_writes_nothing(store, library):
    before = files_of(store)
    job, task = Job.of_store(StoreReader(store), replan=True), Task("train", True, range(5))
    job.write(task)
    job.write(Task("train", False, range(1)))
    assert files_of(store) == before
    sns_fast.generate(store, library, config=SMALL, seed=1, overwrite=True)
    with pytest.raises(sns_fast.StoreError, match="replaced"):
        job.write(task)
    assert sns_fast.verify(store)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_matching_finished_store_is_left_alone(store, library, overwrite):
    before = identities(path for path in store.rglob("*") if path.is_file())
    sns_fast.generate(store, library, config=SMALL, overwrite=overwrite, workers=1)
    assert identities(before) == before


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"examples": 101}, "mix.examples is 100 there, 101 here"),
        ({"split_by": "recording"}, 'split.by is "device" there, "recording" here'),
        ({"sources": recordings({"a": 3})}, "the sources are simulated .* there, arrays .* here"),
    ],
)
def test_another_request_is_refused_with_the_difference(store, library, change, difference):
    with pytest.raises(sns_fast.StoreError, match=difference):
        sns_fast.generate(store, **{"sources": library, "config": SMALL} | change)


def test_resuming_on_a_processor_that_rounds_otherwise_keeps_the_first_signatures(store, library):
    before = files_of(store)
    (store / "train/current/c/1/0").unlink()
    outcomes = [replace(o, signature_digest=o.signature_digest[::-1]) for o in library.recordings]
    rounded = replace(library, current=library.current + 2**-13, recordings=outcomes)
    sns_fast.generate(store, rounded, config=SMALL, overwrite=True)
    assert files_of(store) == before


@pytest.mark.parametrize(
    "mistake",
    [
        {"sources": "nowhere"},
        {"config": {"mix": {"loads": [30]}}},
        {"examples": 10**12},
        {"scheduler": "no-such-file.json"},
        {"device": "tpu"},
    ],
)
def test_a_failed_overwrite_leaves_the_old_store(store, library, mistake):
    before = files_of(store)
    with pytest.raises(sns_fast.SnsError):
        sns_fast.generate(store, **{"sources": library, "overwrite": True} | mistake)
    assert files_of(store) == before


def copy_install(folder):
    for package in (sns_fast, sns_cli):
        source = Path(package.__file__).parent
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    return {"PYTHONPATH": str(folder), "PATH": os.environ["PATH"]}


def test_a_read_only_install_with_no_writable_home(tmp_path):
    environment = copy_install(tmp_path / "install") | {"HOME": os.devnull}
    environment["NUMBA_OPT"] = "0"  # every kernel is compiled anew, and need not be fast
    # Root may write anywhere, but nobody can make a folder where a file is.
    for folder in [path for path in (tmp_path / "install").rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    before = files_of(tmp_path / "install")
    script = (
        "import sns_fast as s; assert 'install' in s.__file__;"
        "s.generate('out', examples=10); assert s.verify('out'); s.plot('out', 'out.png')"
    )
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, check=True)
    assert files_of(tmp_path / "install") == before


def test_processes_that_fill_the_kernel_cache_at_once_get_their_own_signatures(tmp_path):
    environment = copy_install(tmp_path)
    script = (
        "import sys, numpy as np; from sns_fast.kernels.measure import mean_and_spread as f;"
        "assert f(np.array([1, 3], sys.argv[1])) == (2, 1); print(len(f.stats.cache_hits))"
    )
    for hits in "01":
        runs = [
            start("-c", script, kind, program="python", env=environment, cwd=tmp_path)
            for kind in ("f4", "f8", "i2", "i8")
        ]
        assert [run.communicate()[0].strip() for run in runs] == [hits] * 4


def test_every_folder_is_synced_before_the_store_is_marked_complete(tmp_path, library, monkeypatch):
    store, fsync, replace_file = tmp_path / "new/store", os.fsync, os.replace
    unsynced, at_completion = set(), []

    def rename(source, target):
        if Path(target) == store / "zarr.json":
            at_completion.append(set(unsynced))
        replace_file(source, target)
        folders = [folder for folder in Path(target).parents if folder.is_relative_to(tmp_path)]
        unsynced.update(folder.stat().st_ino for folder in folders)

    def sync(descriptor):
        unsynced.discard(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "replace", rename)
    monkeypatch.setattr(os, "fsync", sync)
    sns_fast.generate(store, library, config=SMALL)
    assert at_completion == [set()]
