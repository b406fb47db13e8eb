"""Real processes for the tests: the command, and a Dask cluster on loopback."""

import glob
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

BIN = Path(sys.executable).parent


def start(*arguments, program="sns-fast", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([BIN / program, *map(str, arguments)], **options)


_PAUSING = """
import os, runpy, signal, sys
_, awaited, *sys.argv = sys.argv
once = iter([True])
def pause(event, _):
    if event == "os.rename" and os.path.exists(awaited) and next(once, False):
        os.kill(os.getpid(), signal.SIGSTOP)
sys.addaudithook(pause)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@contextmanager
def paused(awaited, *arguments, program="sns-fast", **options):
    """A command that stands still, in every thread, at its first rename after a file appeared.

    It stops itself, since a signal from here could come too late or land amid a write.
    """
    script = ("-c", _PAUSING, awaited, BIN / program)
    with start(*script, *arguments, program="python", **options) as process:
        try:
            event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert event.si_code == os.CLD_STOPPED, process.communicate()
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    """Wait for a command, check how it ended, and return its standard error."""
    _, errors = process.communicate(timeout=200)
    assert process.returncode == status, errors
    assert "Traceback" not in errors, errors
    return errors


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def shards_in(store):
    return [store / key for key in glob.glob("train/current/c/*/0", root_dir=store)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(*arguments, program, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with start(*arguments, program=program, **quiet, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class DaskCluster(ExitStack):
    """A scheduler process, to which worker processes are added."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "scheduler.json"
        self._run("scheduler", "--port", 0)
        self.client = self.enter_context(Client(scheduler_file=self.file, set_as_default=False))

    def add_worker(self, prefix=(), **environment):
        count = len(self.client.nthreads())
        arguments = ("--no-nanny", "--nthreads", 1, "--local-directory", self.folder)
        worker = self._run("worker", *arguments, prefix=prefix, env=os.environ | environment)
        self.client.wait_for_workers(count + 1, timeout=120)
        return worker

    def _run(self, role, *arguments, prefix=(), **options):
        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        program, *command = (
            *prefix,
            sys.executable,
            "-m",
            "dask",
            role,
            "--scheduler-file",
            self.file,
        )
        process = running(
            *command, *loopback, *arguments, program=program, cwd=self.folder, **options
        )
        return self.enter_context(process)
