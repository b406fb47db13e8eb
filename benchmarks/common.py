"""The timing, the data and the tables that all benchmarks share."""

import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import sns_fast

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SNS_FAST_TEST_DATA", ROOT.parent / "shared" / "data"))
REAL = [DATA / "bench", DATA / "plaid-currents"]
PAGES = [ROOT / "docs" / "benchmarks.md", ROOT / "docs" / "results.md"]

tiny = False
"""Whether the benchmarks are only being checked. It is set before their modules are imported."""


def sized(real, when_tiny):
    """The size of a benchmark's work."""
    return when_tiny if tiny else real


class Row(NamedTuple):
    """A line of a table in docs/benchmarks.md."""

    job: str
    ours: str
    baseline: str = ""
    limit: str = ""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e6:,.0f} MB"


def beaten(name, figure, factor):
    """A baseline's cell, with how many times faster ours is."""
    digits = 1 if factor < 20 else 0
    return f"{name}: {figure} (**{factor:.{digits}f}\N{MULTIPLICATION SIGN}**)"


def rounded(value, digits=2):
    """A number with so many significant digits, and with no exponent."""
    return f"{float(f'{value:.{digits}g}'):,.10f}".rstrip("0").rstrip(".")


@cache
def real_library():
    """The signatures of `SNS_FAST_LIBRARY`, a store, or else those of the real recordings."""
    if stored := os.environ.get("SNS_FAST_LIBRARY"):
        return sns_fast.open_library(stored)
    if not DATA.is_dir():
        print(f"{DATA}: no real recordings here, so the signatures are simulated", file=sys.stderr)
        return sns_fast.normalize("simulated")
    return sns_fast.normalize(REAL)


@contextmanager
def scratch():
    """An empty folder on the disk under test: `TMPDIR`'s."""
    with tempfile.TemporaryDirectory(prefix="sns-fast-") as folder:
        yield Path(folder)


def seconds(function, clock=time.perf_counter):
    began = clock()
    function()
    return clock() - began


def race(contenders, rounds=5, clock=time.perf_counter):
    """Each contender's median seconds. They take turns, so that noise falls on all alike."""
    for function in contenders.values():
        function()
    times = [
        {name: seconds(function, clock) for name, function in contenders.items()}
        for _ in range(sized(rounds, 1))
    ]
    return {name: statistics.median(run[name] for run in times) for name in contenders}


def seconds_to_disk(write, out):
    """Seconds until what `write(out)` wrote is on the disk, and its bytes. Then it is deleted."""
    os.sync()
    elapsed = seconds(lambda: (write(out), os.sync()))
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    shutil.rmtree(out)
    return elapsed, size


def run_command(program, *arguments, **options):
    """The cost of one command, start-up included."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE);"
        "done.returncode and sys.exit(done.stderr.decode() or done.returncode);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, Path(sys.executable).with_name(program)]
    elapsed, peak = subprocess.check_output([*command, *map(str, arguments)], **options).split()
    return Cost(float(elapsed), int(peak) * (1 if sys.platform == "darwin" else 1024))


def table(columns, rows):
    """A table in Markdown."""
    lines = itertools.chain([columns, ["---"] * len(columns)], rows)
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_tables(tables):
    """Put each table under its marker `<!-- name -->`, in place of the table that stands there."""
    texts = {page: page.read_text("utf-8") for page in PAGES}
    for name, new in tables.items():
        old = re.compile(rf"(?<=<!-- {name} -->\n)(\|.*\n)*")
        page = next((page for page, text in texts.items() if old.search(text)), None)
        if page is None:
            raise LookupError(f"no page has the marker <!-- {name} -->")
        begin, end = old.search(texts[page]).span()
        texts[page] = texts[page][:begin] + new + "\n" + texts[page][end:]
    for page, text in texts.items():
        page.write_text(text, "utf-8")
