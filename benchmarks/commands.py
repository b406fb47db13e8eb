"""Every command in a new process, on a small input and a large one, with its peak memory."""

import os
import shutil
import subprocess
from pathlib import Path

import numba

import sns_fast
from benchmarks import common, inputs
from benchmarks.common import run_command
from benchmarks.inputs import SIZES, SMALL, VOLTAGE_SCALE

COLUMNS = inputs.COLUMNS
# For each table, its commands. Each works on what those before it wrote.
TOPICS = {
    "commands-mixtures": [
        "sns-fast --help",
        "sns-fast normalize recordings --out library.zarr",
        "sns-fast plot library.zarr",
        "sns-fast audit library.zarr",
        "sns-fast generate mixtures.zarr --source library.zarr --examples EXAMPLES",
        "sns-fast info mixtures.zarr",
        "sns-fast info mixtures.zarr --card card.md",
        "sns-fast verify mixtures.zarr",
        "sns-fast plot mixtures.zarr",
    ],
    "commands-waveform-models": [
        "models list",
        "models train harmonic mixtures.zarr --out run --steps 20",
        "models evaluate run",
        "models tune harmonic mixtures.zarr --out study --trials 2 --steps 5",
        "models sweep harmonic mixtures.zarr --out sweep --folds 2 --steps 5",
        "models export run --out run.onnx",
    ],
    "commands-power": [
        "sns-fast power import houses --out houses.zarr",
        "sns-fast power thresholds houses.zarr --plots plots",
        "sns-fast power concurrency houses.zarr",
        "sns-fast power export houses.zarr --out houses.parquet",
        "sns-fast power export houses.zarr --out houses.h5",
        "models train tcn houses.zarr --out tcn --steps 20",
        "models evaluate tcn",
        "models predict tcn meter.csv --out appliances.csv",
        "models predict tcn meter.csv --out energy.html",
    ],
    "commands-homes": [
        "sns-fast homes homes.zarr --source library.zarr --homes 1 --split test --days DAYS",
        "sns-fast plot homes.zarr",
        "models evaluate run homes.zarr",
        "models adapt run my-devices --out adapted",
        f"models predict run mains.flac --voltage-scale {VOLTAGE_SCALE}",
        f"models predict run - --voltage-scale {VOLTAGE_SCALE} < mains.wav",
    ],
}
# What these do is the same for any size of data, so they run on the small input alone.
OF_ONE_SIZE = ("sns-fast --help", "models list", "models export")


def run(command, size):
    """The cost of a command in the folder of an input."""
    command, _, piped = command.partition(" < ")
    values = {"EXAMPLES": size.examples, "DAYS": size.home_days}
    words = [values.get(word, word) for word in command.split()]
    with open(size.folder / piped if piped else os.devnull, "rb") as stdin:
        return run_command(*words, cwd=size.folder, stdin=stdin)


def compiled_kernels():
    return set(Path(numba.config.CACHE_DIR or Path(sns_fast.__file__).parent).rglob("*.nbc"))


def run_compiled(command, size):
    """The cost without compiling. A command that had to compile a kernel is run again."""
    kernels, files = compiled_kernels(), set(size.folder.iterdir())
    cost = run(command, size)
    if common.tiny or compiled_kernels() == kernels:
        return cost
    for path in set(size.folder.iterdir()) - files:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return run(command, size)


def topic_rows(commands, failed):
    """A command that fails is added to `failed`, and the others are still measured."""
    for command in commands:
        row = [f"`{command}`"]
        for size in SIZES:
            if size is not SMALL and command.startswith(OF_ONE_SIZE):
                row.append("The same")
                continue
            try:
                row.append(str(run_compiled(command, size)))
            except subprocess.CalledProcessError:
                row.append("It failed")
                failed.append(command)
        yield row


def tables():
    failed = []
    for name, commands in TOPICS.items():
        yield name, topic_rows(commands, failed)
    if failed:
        raise RuntimeError(f"these commands failed: {failed}")


def provide(size, *names):
    """The paths of these outputs. Their commands are run, unless that has been done."""
    commands = [command for commands in TOPICS.values() for command in commands]
    for name in names:
        if not (size.folder / name).exists():
            # The first command that names an output is the one that writes it.
            run(next(command for command in commands if name in command.split()), size)
    return [size.folder / name for name in names]
