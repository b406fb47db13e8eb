"""Plain loads and a plain house, whose homes can be worked out by hand."""

from functools import cache

import numpy as np

import sns_fast
from tests.support.signals import load

WATTS = {"kettle": 2000, "fridge": 100, "washing_machine": 200, "fan": 40}
CONFIG = {"normalize": {"rate": 800}, "store": {"shard_examples": 50}}
"""At 16 samples to a cycle, hours of waveform cost little."""

MONDAY = 1_420_416_000
DAY = 1440


@cache
def plain_library():
    """Five devices of each label, from 0.8 to 1.2 times its `WATTS`, each recorded three times."""
    chance, recordings = np.random.default_rng(0), []
    for label, watts in WATTS.items():
        for device in range(5):
            for _ in range(3):
                amps = watts * (0.8 + device / 10) / 220 / np.cos(0.3)
                voltage, current = load(amps=amps, lag=0.3, volts=220, rate=2000)
                drift = 1 + np.linspace(0, chance.uniform(0.01, 0.02), len(current))
                current = current * drift + chance.normal(0, 0.004, len(current))
                name = f"{label}_{device}"
                recordings.append(sns_fast.Recording(voltage, current, 2000, label, name))
    return sns_fast.normalize(recordings, config=CONFIG, workers=1)


def plain_day():
    """The watts of each meter in each minute of a day."""
    day = {name: np.zeros(DAY) for name in ("kettle", "fridge", "washing_machine", "dishwasher")}
    day["fridge"][np.arange(DAY) % 60 // 20 == 1] = 90
    day["kettle"][420:424] = [600, 2400, 2400, 1200]  # 2 min 45 s from 07:00:45
    day["washing_machine"][600:680] = np.repeat([150, 2150, 150, 330], [10, 20, 40, 10])
    day["dishwasher"][1200:1230] = 1800
    return {"aggregate": 70 + sum(day.values()), **day}


def write_schedule(folder, houses, period=60):
    """Import houses, each a mapping from its meters to their watts in each minute from a Monday."""
    (folder / "tables").mkdir()
    for name, meters in houses.items():
        minutes = np.arange(len(next(iter(meters.values()))))
        rows = np.column_stack([MONDAY + 60 * minutes, *meters.values()])
        rows = rows[~np.isnan(rows[:, 1:]).all(axis=1)]
        header = ",".join(["time", *meters])
        path = folder / f"tables/{name}.csv"
        np.savetxt(path, rows, fmt="%.0f", delimiter=",", header=header, comments="")
    sns_fast.import_power(folder / "tables", folder / "schedule.zarr", period=period)
    return folder / "schedule.zarr"
