"""Timing, data and printing for all benchmarks."""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import sns_fast

DATA = Path(os.environ.get("SNS_FAST_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
REAL = [DATA / "bench", DATA / "plaid-currents"]
COMMAND = str(Path(sys.executable).with_name("sns-fast"))


@cache
def real_library():
    return sns_fast.normalize(REAL)


@contextmanager
def scratch():
    """An empty folder on the disk under test: `TMPDIR`'s."""
    with tempfile.TemporaryDirectory(prefix="sns-fast-") as folder:
        yield Path(folder)


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def race(contenders, rounds=5):
    """Each contender's median seconds. They take turns, so that noise falls on all alike."""
    for function in contenders.values():
        function()
    times = [
        {name: seconds(function) for name, function in contenders.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(run[name] for run in times) for name in contenders}


def seconds_to_disk(write, out):
    """Seconds until what `write(out)` wrote is on the disk, and its bytes. Then it is deleted."""
    os.sync()
    elapsed = seconds(lambda: (write(out), os.sync()))
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    shutil.rmtree(out)
    return elapsed, size


def run_command(*arguments):
    """Seconds and peak resident bytes of one `sns-fast` command, start-up included."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, COMMAND, *map(str, arguments)]
    elapsed, peak = subprocess.check_output(command).split()
    return float(elapsed), int(peak) * (1 if sys.platform == "darwin" else 1024)


def table(columns, rows):
    """In Markdown."""
    lines = itertools.chain([columns, ["---"] * len(columns)], rows)
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def show(title, columns, rows):
    print(f"\n### {title}\n\n{table(columns, rows)}", flush=True)
