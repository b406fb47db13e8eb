"""`sns_fast.features` on one core, beside NumPy and the memory's bandwidth."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import sns_fast
from benchmarks.common import Row, beaten, race, real_library, sized
from sns_fast import features

EXAMPLES = sized(4096, 256)
BATCH = 256
CYCLE = 80
HARMONICS = 15
SIZE = 32
# The baselines draw each step of a V-I curve with so many points, which is about our mean.
POINTS = 8


def framed(current, cycles):
    return current.reshape(len(current), -1, (cycles or current.shape[1] // CYCLE) * CYCLE)


def mean_cycles(current):
    cycles = current.reshape(len(current), -1, CYCLE)
    return np.full(cycles.shape[1], 1 / cycles.shape[1], np.float32) @ cycles


def numpy_power(current, voltage, cycles=None):
    frames = framed(current, cycles)
    samples = frames.shape[2]
    rows = frames.reshape(-1, samples)
    both = np.stack([voltage, np.roll(voltage, CYCLE // 4)])[:, :samples] / samples
    return np.stack([rows @ both[0], rows @ both[1], np.sqrt(np.vecdot(rows, rows) / samples)])


def numpy_harmonics(current, voltage, cycles=None):
    """A product with the few waves that are wanted, which beats an FFT."""
    turns = np.outer(np.arange(CYCLE) / CYCLE, np.arange(1, HARMONICS + 1))
    waves = (np.exp(-2j * np.pi * turns) * 2 / CYCLE).astype(np.complex64).view(np.float32)
    rows = current.reshape(-1, CYCLE) if cycles == 1 else mean_cycles(current)
    return (rows @ waves).view(np.complex64)


def numpy_fryze(current, voltage):
    rows, cycle = current.reshape(-1, CYCLE), voltage[:CYCLE]
    active = (rows @ (cycle / (cycle @ cycle)))[:, None] * cycle
    return active, rows - active


def numpy_image(current, voltage):
    def pixels(cycle):
        cycle = cycle / np.maximum(abs(cycle).max(-1, keepdims=True), 1e-30)
        along = (np.arange(POINTS, dtype=np.float32) + 0.5) / POINTS
        line = cycle[..., None] + (np.roll(cycle, -1, -1) - cycle)[..., None] * along
        return np.minimum(((line + 1) * (SIZE / 2)).astype(np.int32), SIZE - 1)

    first = np.arange(len(current))[:, None, None] * SIZE**2
    index = first + pixels(mean_cycles(current)) * SIZE + pixels(voltage[:CYCLE])
    counts = np.bincount(index.ravel(), minlength=len(current) * SIZE**2)
    return counts.astype(np.float32) / (CYCLE * POINTS)


JOBS = {
    "Active power, reactive power and RMS": (features.power, numpy_power),
    "Those three for each cycle": (
        partial(features.power, cycles=1),
        partial(numpy_power, cycles=1),
    ),
    "15 harmonics": (features.harmonics, numpy_harmonics),
    "15 harmonics for each cycle": (
        partial(features.harmonics, cycles=1),
        partial(numpy_harmonics, cycles=1),
    ),
    "The Fryze split": (features.fryze, numpy_fryze),
    "V-I images": (features.vi_image, numpy_image),
}


def rows():
    dataset = sns_fast.plan(real_library(), examples=EXAMPLES)
    current, voltage = dataset["train"][:].current, dataset.voltage
    batches = np.split(current, EXAMPLES // BATCH)

    def through(function):
        for batch in batches:
            function(batch, voltage)

    for name, (ours, plain) in JOBS.items():
        found, expected = (np.ravel(function(batches[0], voltage)) for function in (ours, plain))
        # Two ways to draw a line part at the edges of pixels.
        share = 0.1 if ours is features.vi_image else 1e-4
        assert abs(found - expected).sum() <= share * abs(expected).sum(), name
        with threadpool_limits(1):
            times = race(
                {
                    "ours": partial(through, ours),
                    "NumPy": partial(through, plain),
                    "read": lambda: current @ voltage,
                }
            )
        speed = {contender: EXAMPLES / seconds for contender, seconds in times.items()}
        yield Row(
            name,
            f"{speed['ours']:,.0f}/s",
            beaten("NumPy", f"{speed['NumPy']:,.0f}/s", speed["ours"] / speed["NumPy"]),
            f"Reading the examples once: {speed['read']:,.0f}/s",
        )
