"""A small and a large input of each kind, which `commands` and `functions` share.

Nothing in the product was tuned to either.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import sns_fast
from benchmarks.common import REAL, sized

RATE = 10_000  # of the recording to predict on
VOLTAGE_SCALE = 1000


@dataclass(frozen=True)
class Size:
    """How much there is of each kind of input."""

    recordings: int
    taught: int
    """The recordings that `adapt` gets."""
    examples: int
    house_days: int
    """The days of each of three simulated houses."""
    home_days: float
    """The days of one synthetic home."""
    seconds: int
    """The length of the recording to predict on."""

    @cached_property
    def _temporary(self):
        """It is deleted when the process ends."""
        return tempfile.TemporaryDirectory(prefix="sns-fast-")

    @cached_property
    def folder(self):
        """The folder of the inputs, which are written when it is first asked for."""
        folder = Path(self._temporary.name)
        self._write_recordings(folder)
        self._write_houses(folder)
        self._write_mains(folder)
        return folder

    def _write_recordings(self, folder):
        """Write the sources `recordings` and `my-devices`."""
        source, taught = folder / "recordings", folder / "my-devices"
        source.mkdir()
        taught.mkdir()
        real = real_recordings().head(self.recordings)

        def write_copies(index):
            """A copy has another size and noise of its own, as another device has."""
            row = real.row(index, named=True)
            original, rate = soundfile.read(row["file"], dtype="float32")
            rows = []
            for copy, number in enumerate(range(index, self.recordings, len(real))):
                samples = original.copy()
                if copy > 0:
                    noise = np.random.default_rng(number).random(len(samples), np.float32) - 0.5
                    samples[:, 1] = 0.8 * samples[:, 1] + noise * samples[:, 1].std() / 2
                soundfile.write(source / f"{number}.flac", samples, rate, subtype="PCM_16")
                scale = row["current_scale"] * (1 + copy / 50)
                device = f"{row['device']} {copy}"
                rows.append(
                    row | {"file": f"{number}.flac", "device": device, "current_scale": scale}
                )
            return rows

        with ThreadPoolExecutor() as pool:
            copies = list(pool.map(write_copies, range(len(real))))
        pl.DataFrame([row for rows in copies for row in rows]).write_csv(source / "manifest.csv")
        originals = [rows[0] for rows in copies[: self.taught]]
        for row in originals:
            (taught / row["file"]).hardlink_to(source / row["file"])
        pl.DataFrame(originals).write_csv(taught / "manifest.csv")

    def _write_houses(self, folder):
        """Write `simulated.zarr`, its houses as CSV files in `houses`, and `meter.csv`."""
        store = folder / "simulated.zarr"
        sns_fast.import_power("simulated", store, config={"days": self.house_days, "seed": 7})
        (folder / "houses").mkdir()
        for name, house in sns_fast.open_households(store).items():
            time = house.start + house.period * np.arange(len(house.aggregate))
            table = pl.DataFrame({"time": time, "aggregate": house.aggregate, **house.power})
            table = table.with_columns(pl.from_epoch("time"))
            table.write_csv(folder / "houses" / f"{name}.csv", float_precision=1)
        table.select("time", "aggregate").write_csv(folder / "meter.csv", float_precision=1)

    def _write_mains(self, folder):
        """Write `mains.flac` and `mains.wav`, whose load changes every 16 seconds."""
        angle = 2 * np.pi * 49.97 * np.arange(RATE * self.seconds) / RATE
        current = np.cos(angle - 0.3) * (1 + angle // 5000 % 3) / 8
        samples = np.column_stack([325 / VOLTAGE_SCALE * np.cos(angle), current])
        for name in ("mains.flac", "mains.wav"):
            soundfile.write(folder / name, samples, RATE)


@cache
def real_recordings():
    """The rows of the real sources' manifests, shuffled."""
    parts = []
    for source in REAL:
        part = pl.read_csv(source / "manifest.csv", infer_schema_length=None)
        part = part.select("file", "label", "device", "voltage_scale", "current_scale")
        parts.append(part.with_columns(file=f"{source}/" + pl.col("file")))
    return pl.concat(parts, how="vertical_relaxed").sample(fraction=1, shuffle=True, seed=0)


SMALL = Size(recordings=150, taught=10, examples=100, house_days=10, home_days=0.05, seconds=10)
LARGE = Size(
    recordings=10_000, taught=100, examples=100_000, house_days=1000, home_days=3, seconds=3000
)
SIZES = sized([SMALL, LARGE], [SMALL])
COLUMNS = ["Job", *sized(["Small input", "Large input"], ["Small input"])]
