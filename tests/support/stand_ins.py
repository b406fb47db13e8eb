"""Simulated stand-ins for the files that the manual and the docstrings take a reader to have."""

import numpy as np
import polars as pl
import soundfile

import sns_fast
import sns_models
from tests.support.manual import blocks
from tests.support.signals import load

SMALL_BATCHES = {"training": {"batch_size": 4, "validation_examples": 16}}


class StandIns:
    """A folder of stand-ins, each of which is made when it is first asked for."""

    def __init__(self, folder):
        self.folder = folder
        self.makers = {
            "demo.zarr": self.make_demo,
            "library.zarr": self.make_library,
            "houses.zarr": self.make_houses,
            "homes.zarr": self.make_homes,
            "run": self.make_waveform_run,
            "tcn": self.make_power_run,
            "my-lab": self.make_lab,
            "kitchen.flac": write_recording,
            "my-meter.csv": self.make_meter,
            "logger.csv": self.make_logger,
            "ukdale": self.make_tables,
            "plaid": lambda path: write_small_library(path, seed=0),
            "WHITED": lambda path: write_small_library(path, seed=1),
            "mine.py": write_own_network,
        }

    def __iter__(self):
        return iter(self.makers)

    def __getitem__(self, name):
        path = self.folder / name
        if not path.exists():
            self.makers[name](path)
        return path

    def make_library(self, path):
        sns_fast.normalize(out=path, workers=1)

    def make_demo(self, path):
        """It reads as the store of `sns-fast generate demo.zarr` does, but is far smaller."""
        sns_fast.generate(path, self["library.zarr"], recipes_only=True, workers=1)

    def make_homes(self, path):
        sns_fast.generate_homes(path, self["library.zarr"], recipes_only=True, workers=1)

    def make_houses(self, path):
        sns_fast.import_power("simulated", path)

    def make_waveform_run(self, path):
        sns_models.train("harmonic", self["demo.zarr"], path, config=SMALL_BATCHES, steps=2)

    def make_power_run(self, path):
        config = {"training": {"batch_size": 4}}
        sns_models.train("tcn", self["houses.zarr"], path, config=config, steps=2)

    def make_lab(self, path):
        (manifest,) = blocks("docs/recordings.md", "csv")
        for amps, row in enumerate(manifest.splitlines()[1:], 1):
            write_recording(path / row.split(",")[0], amps)
        (path / "manifest.csv").write_text(manifest)

    def make_tables(self, path):
        path.mkdir()
        for name, house in sns_fast.open_households(self["houses.zarr"]).items():
            time = house.start + house.period * np.arange(len(house.aggregate))
            table = pl.DataFrame({"time": time, "aggregate": house.aggregate, **house.power})
            table.head(15 * 86_400 // house.period).write_csv(path / f"{name}.csv")

    def make_meter(self, path):
        last_house = max(self["ukdale"].iterdir())
        pl.read_csv(last_house, columns=["time", "aggregate"]).write_csv(path)

    def make_logger(self, path):
        half = pl.col("aggregate") / 2000
        pl.read_csv(self["my-meter.csv"]).select(Zeit="time", L1=half, L2=half).write_csv(path)


def write_recording(path, amps=3):
    """Six seconds of a linear load, with the voltage and current scales of the manual."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.column_stack(load(amps=amps, seconds=6)) / [1823, 34], 10_000)


def write_small_library(path, seed):
    config = {"simulator": {"seed": seed, "devices": 3, "recordings": 1}}
    sns_fast.normalize(out=path, config=config)


def write_own_network(path):
    (code,) = (block for block in blocks("docs/models.md", "python") if "class Mine(" in block)
    path.write_text(code)
