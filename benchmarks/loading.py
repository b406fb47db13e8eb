"""Shuffled batches from a store, beside zarr-python's `oindex` on the same store."""

import numpy as np
import zarr
from numcodecs import blosc

import sns_fast
import sns_models
from benchmarks.common import Row, beaten, race, real_library, scratch

EXAMPLES = 50_000
BATCH = 64
BATCHES = 20


def rows():
    rng = np.random.default_rng(0)

    def reading(read):
        def run():
            for _ in range(BATCHES):
                read(rng.choice(EXAMPLES, BATCH, replace=False))

        return run

    with scratch() as folder:
        for name in ("stored", "recipes"):
            options = {"preset": "paper", "examples": EXAMPLES, "recipes_only": name == "recipes"}
            sns_fast.generate(folder / name, real_library(), **options)
        sns_fast.verify(folder / "stored")  # so that all contenders read from the page cache
        group = zarr.open_group(folder / "stored", mode="r")
        arrays = [group[f"train/{name}"] for name in ("current", "labels", "power")]
        ours = {
            "stored": sns_models.Mixtures(folder / "stored"),
            "from recipes": sns_models.Mixtures(folder / "recipes"),
            "fresh": sns_models.Mixtures(folder / "recipes", fresh=True),
        }
        frames = [blosc.compress(row, b"lz4", 5, blosc.BITSHUFFLE) for row in arrays[0][:BATCH]]
        readers = {name: data.batch for name, data in ours.items()} | {
            "oindex": lambda rows: [array.oindex[rows] for array in arrays],
            "decoding": lambda _: list(map(blosc.decompress, frames)),
        }
        times = race({name: reading(read) for name, read in readers.items()})
    rates = {name: f"{BATCH * BATCHES / time:,.0f}/s" for name, time in times.items()}
    for name in ours:
        yield Row(
            f"Shuffled batches, {name}, one thread",
            rates[name],
            beaten("zarr-python's `oindex`", rates["oindex"], times["oindex"] / times[name]),
            f"Blosc alone decodes {rates['decoding']}" * (name == "stored"),
        )
