"""Every command from a cold start, on a small input and a large one, with its peak memory."""

import os
import shlex

from benchmarks.common import Row, run_command, scratch
from benchmarks.inputs import SIZES

FIRST = ["sns-fast generate demo", "sns-fast power import simulated --out demo-homes"]
# Each works on what those before it wrote.
COMMANDS = [
    "sns-fast --help",
    "sns-fast normalize source --out library",
    "sns-fast generate store --source library --examples N",
    "sns-fast info store",
    "sns-fast verify store",
    "sns-fast plot store",
    "sns-fast plot library",
    "sns-fast power import houses --out homes",
    "sns-fast power thresholds homes --plots plots",
    "sns-fast power concurrency homes",
    "models list",
    "models train harmonic store --out run --steps 20",
    "models evaluate run",
    "models predict run home.flac --voltage-scale 1000",
    "models tune harmonic store --out study --trials 2 --steps 5",
    "models train tcn homes --out tcn --steps 20",
    "models evaluate tcn",
    "models predict tcn meter.csv --out appliances.csv",
    "models sweep conv homes --out sweep --methods mp --weights 1 --steps 5",
]


def rows():
    with scratch() as folder:
        for command in FIRST:
            environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
            first, later = (
                run_command(*shlex.split(command + suffix), cwd=folder, env=environment)
                for suffix in ("", "-again")
            )
            yield Row(
                f"`{command}`", f"{later.seconds:.1f} s. The first time, {first.seconds:.1f} s"
            )

        def costs(name, size):
            size.write(folder / name)
            for command in COMMANDS:
                words = [size.examples if word == "N" else word for word in command.split()]
                yield run_command(*words, cwd=folder / name)

        list(costs("compiling", SIZES["small"]))
        for command, *both in zip(COMMANDS, *(costs(*size) for size in SIZES.items()), strict=True):
            yield Row(f"`{command}`", "; ".join(map(str, both)))
