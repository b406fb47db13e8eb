"""Shuffled batches from a store, beside zarr-python's `oindex` on the same store."""

import numpy as np
import zarr

import sns_fast
import sns_models
from benchmarks.common import race, real_library, scratch, show

EXAMPLES = 50_000
BATCH = 64
BATCHES = 20


def main():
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
        times = race(
            {
                "`Mixtures`, stored waveforms": reading(
                    sns_models.Mixtures(folder / "stored").batch
                ),
                "`Mixtures`, from recipes": reading(sns_models.Mixtures(folder / "recipes").batch),
                "`Mixtures`, fresh": reading(
                    sns_models.Mixtures(folder / "recipes", fresh=True).batch
                ),
                "`oindex`, the same three arrays": reading(
                    lambda rows: [a.oindex[rows] for a in arrays]
                ),
                "`oindex`, currents alone": reading(lambda rows: arrays[0].oindex[rows]),
            }
        )
    baseline = times["`oindex`, the same three arrays"]
    show(
        f"Shuffled batches of {BATCH} with their targets",
        ["Path", "Examples/s", "Against `oindex`"],
        [
            [name, f"{BATCH * BATCHES / time:,.0f}", f"{baseline / time:.1f}"]
            for name, time in times.items()
        ],
    )
