"""The first command after an install, which compiles its kernels, beside the same command later."""

import os

from benchmarks import common
from benchmarks.common import run_command, scratch

COLUMNS = ["Command", "The first time", "Later"]
COMMANDS = ["sns-fast generate demo.zarr", "sns-fast power import simulated --out houses.zarr"]


def rows():
    for command in COMMANDS:
        with scratch() as kernels, scratch() as first, scratch() as later:
            environment = dict(os.environ)
            if not common.tiny:
                environment["NUMBA_CACHE_DIR"] = str(kernels)
            costs = [run_command(*command.split(), cwd=f, env=environment) for f in (first, later)]
        yield [f"`{command}`", *map(str, costs)]
