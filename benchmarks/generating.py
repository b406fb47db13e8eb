"""From a library in memory to examples on the disk, beside the alternatives."""

import mmap
import os
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import tensorstore
import zarr

import sns_fast
from benchmarks.common import Row, beaten, real_library, scratch, seconds_to_disk, sized
from benchmarks.mixing import slice_sums
from sns_fast.store.layout import ArraySpec

EXAMPLES = sized(50_000, 600)
ROWS = 512
ROUNDS = sized(3, 1)
CORES = os.cpu_count()
# Training examples only, with the paper's 3 to 10 loads.
CONFIG = {"preset": "paper", "split": {"fractions": [1, 0, 0]}, "mix": {"examples": EXAMPLES}}


class Alternatives:
    """Other ways to write the same currents. They get the plan for free, and write no labels."""

    def __init__(self, dataset):
        self.library, self.renderer = dataset.library, dataset.renderer
        self.recipes = dataset["train"].recipes()
        self.shape = (EXAMPLES, self.renderer.window)

    def each_block(self, write, render=None, threads=CORES):
        local = threading.local()

        def task(first):
            if not hasattr(local, "block"):
                pages = mmap.mmap(-1, 4 * ROWS * self.shape[1], flags=mmap.MAP_PRIVATE)
                local.block = np.frombuffer(pages, np.float32).reshape(ROWS, -1)
            recipes = self.recipes[first : first + ROWS]
            write(first, (render or self.renderer.current)(recipes, local.block[: len(recipes)]))

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(task, range(0, EXAMPLES, ROWS)))

    def baseline(self, out):
        array = zarr.create_array(out, shape=self.shape, chunks=(ROWS, self.shape[1]), dtype="f4")

        def write(first, block):
            array[first : first + len(block)] = block

        self.each_block(write, partial(slice_sums, self.library))

    def tensorstore(self, out):
        dimensions = dict(zip(("example", "time"), self.shape, strict=True))
        metadata = ArraySpec("", dimensions, "float32", "A", "mixture", 1, ROWS).metadata()
        spec = {"driver": "zarr3", "kvstore": f"file://{out}/", "metadata": metadata}
        array = tensorstore.open(spec, create=True).result()

        def write(first, block):
            part = array[first : first + len(block)]
            part.write(block, can_reference_source_data_indefinitely=True).result()

        self.each_block(write)

    def raw(self, out):
        out.mkdir()
        self.each_block(lambda first, block: block.tofile(out / str(first)))

    def raw_direct(self, out):
        out.mkdir()

        def write(first, block):
            file = os.open(out / str(first), os.O_WRONLY | os.O_CREAT | getattr(os, "O_DIRECT", 0))
            os.write(file, block)
            os.close(file)

        self.each_block(write, threads=CORES + 2)


def rows():
    library = real_library()
    others = Alternatives(sns_fast.plan(library, config=CONFIG))
    baselines = {
        "NumPy and zarr-python": others.baseline,
        "Our mixer and tensorstore": others.tensorstore,
        "Our mixer and raw files": others.raw,
    }
    contenders = baselines | {
        "disk": others.raw_direct,
        "ours": lambda out: sns_fast.generate(out, library, config=CONFIG),
    }
    # A contender's runs follow one another, since the page cache is fastest once it is warm.
    # Ours runs before, between and after them.
    order = ["ours"]
    for name in (*baselines, "disk"):
        order += [name] * ROUNDS + ["ours"]
    runs = {name: [] for name in contenders}
    with scratch() as folder:
        sns_fast.generate(folder / "warm", library, preset="paper", examples=10)
        for name in order:
            runs[name].append(seconds_to_disk(contenders[name], folder / "out"))
    rates = {name: [EXAMPLES / time for time, _ in run] for name, run in runs.items()}
    sizes = {name: run[0][1] / (4 * np.prod(others.shape)) for name, run in runs.items()}
    # The page cache makes some runs of the alternatives far slower, so they count at their best.
    ours, disk = statistics.median(rates["ours"]), max(rates["disk"])
    for name in baselines:
        best = max(rates[name])
        yield Row(
            "`generate`, with the paper's mixtures",
            f"{ours:,.0f}/s at {sizes['ours']:.0%} of raw size",
            beaten(name, f"{best:,.0f}/s at {sizes[name]:.0%}", ours / best),
            f"The disk takes {disk / sizes['ours']:,.0f}/s at our size",
        )
