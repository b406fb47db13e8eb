"""Every job's rate on 1, 2, 4 and up to all cores, with the same work on each."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import sns_fast
from benchmarks.common import real_library, rounded, scratch, seconds, sized
from sns_fast.base.machine import cores

CORES = cores()
WORKERS = sorted({CORES, *(2**n for n in range(CORES.bit_length()))})
COLUMNS = ["Job, each second", *map(str, WORKERS), "Gain"]
# The work grows with the machine, so that its fastest run still takes about a second.
EXAMPLES = sized(2**14, 256) * CORES
RECORDINGS = sized(1000, 10) * CORES
PIECE, BATCH = 256, 64
RATE, SECONDS = 30_000, 2


def on_threads(function, items, workers):
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def mixing(dataset, workers):
    """Plan, mix, encode and checksum, and write nothing."""
    local = threading.local()

    def encode(first):
        if not hasattr(local, "out"):
            local.out = np.empty(5 * PIECE * dataset.renderer.window, np.uint8)
        recipes = dataset["train"].recipes(slice(first, first + PIECE))
        count, _ = dataset.renderer.encode(recipes, local.out, np.empty(PIECE, np.int64))
        assert count == PIECE

    on_threads(encode, range(0, EXAMPLES, PIECE), workers)


def reading(split, workers):
    """Each thread reads its own share of one shuffled epoch."""
    batches = np.random.default_rng(0).permutation(EXAMPLES).reshape(-1, BATCH)

    def read(share):
        for batch in share:
            split[batch]

    on_threads(read, np.array_split(batches, workers), workers)


def simulated_recordings():
    """Loads with noise of their own, so that none is a copy of another."""
    angle = 2 * np.pi * 49.97 * np.arange(RATE * SECONDS) / RATE
    voltage, shape = np.float32([325 * np.cos(angle), np.cos(angle - 0.3) + np.cos(3 * angle) / 5])

    def recording(number):
        noise = np.random.default_rng(number).random(len(angle), np.float32) - 0.5
        current = (1 + number / 1000) * shape + noise / 20
        return sns_fast.Recording(voltage, current, RATE, f"label {number % 20}", str(number))

    return on_threads(recording, range(RECORDINGS), CORES)


def row(job, units, run, before=lambda: None):
    """The fastest run of each size counts. Short runs are repeated, since they vary the most."""
    rates = []
    for workers in WORKERS:
        times = []
        for _ in range(max(3 * workers // CORES, 1)):
            before()
            times.append(seconds(lambda workers=workers: run(workers)))
        rates.append(units / min(times))
    gain = f"**{max(rates) / rates[0]:.1f}\N{MULTIPLICATION SIGN}**"
    return [job, *(rounded(rate, 3) for rate in rates), gain]


def rows():
    library = real_library()
    config = {"split": {"fractions": [1, 0, 0]}, "mix": {"examples": EXAMPLES}}
    dataset = sns_fast.plan(library, config=config)
    with scratch() as folder:
        sns_fast.generate(folder / "warm", library, config=config, examples=10)
        sns_fast.verify(folder / "warm")
        yield row("Examples mixed and encoded", EXAMPLES, lambda n: mixing(dataset, n))
        store = folder / "store"
        yield row(
            "Examples of `generate`",
            EXAMPLES,
            lambda n: sns_fast.generate(store, library, config=config, workers=n),
            before=lambda: shutil.rmtree(store, ignore_errors=True),
        )
        sns_fast.verify(store)  # so that every run reads from the page cache
        yield row("Examples of `verify`", EXAMPLES, lambda n: sns_fast.verify(store, workers=n))
        train = sns_fast.open_dataset(store)["train"]
        train[0]
        yield row(f"Examples in shuffled batches of {BATCH}", EXAMPLES, lambda n: reading(train, n))
    recordings = simulated_recordings()
    sns_fast.normalize(recordings[:20])
    yield row(
        "Recordings of `normalize`", RECORDINGS, lambda n: sns_fast.normalize(recordings, workers=n)
    )
