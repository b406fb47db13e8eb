"""Shuffled batches from a store, beside tensorstore and zarr-python on the same store."""

import numpy as np
import tensorstore
import zarr
from numcodecs import blosc

import sns_fast
import sns_models
from benchmarks.common import Row, beaten, race, real_library, scratch, sized

EXAMPLES = sized(50_000, 200)
BATCH = 64
BATCHES = sized(20, 1)
CACHE_BYTES = 2**24  # it holds every shard's index
STORED = "Reading stored waveforms"


def with_tensorstore(store):
    """One thread decodes and one reads. The small tables are held in memory, as ours are."""
    context = {
        "data_copy_concurrency": {"limit": 1},
        "file_io_concurrency": {"limit": 1},
        "cache_pool": {"total_bytes_limit": CACHE_BYTES},
    }

    def opened(name):
        spec = {"driver": "zarr3", "kvstore": f"file://{store}/train/{name}/", "context": context}
        return tensorstore.open(spec | {"recheck_cached_data": False}).result()

    current = opened("current")
    labels, power = (opened(name).read().result() for name in ("labels", "power"))
    return lambda rows: (current[rows].read().result(), labels[rows], power[rows])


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
        current, labels, power = (
            group["train/current"],
            group["train/labels"][:],
            group["train/power"][:],
        )
        ours = {
            STORED: sns_models.Mixtures(folder / "stored"),
            "Rendering stored recipes": sns_models.Mixtures(folder / "recipes"),
            "Rendering fresh mixtures": sns_models.Mixtures(folder / "recipes", fresh=True),
        }
        frames = [blosc.compress(row, b"lz4", 5, blosc.BITSHUFFLE) for row in current[:BATCH]]
        readers = {name: data.batch for name, data in ours.items()} | {
            "tensorstore": with_tensorstore(folder / "stored"),
            "zarr-python": lambda rows: (
                current.oindex[rows],
                labels[rows],
                power[rows],
            ),
            "decoding": lambda _: list(map(blosc.decompress, frames)),
        }
        times = race({name: reading(read) for name, read in readers.items()})
    rates = {name: f"{BATCH * BATCHES / time:,.0f}/s" for name, time in times.items()}

    def against(baseline, name):
        return beaten(baseline, rates[baseline], times[baseline] / times[name])

    limit = f"Blosc alone decodes {rates['decoding']}"
    for baseline in ("tensorstore", "zarr-python"):
        yield Row(STORED, rates[STORED], against(baseline, STORED), limit)
    for name in ours:
        if name != STORED:
            yield Row(name, rates[name], against("tensorstore", name))
