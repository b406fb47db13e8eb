"""Simulate households, in which appliances run over a base load and meters lose some readings."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import numpy as np

from sns_fast.base.units import Float64Array
from sns_fast.power.config import ImportConfig
from sns_fast.power.meters import House, Meter, Meters, Readings

_STEP = 20  # seconds between readings
_DAY = 86_400 // _STEP  # readings in a day
# The houses are named and dated as in the thresholding paper, so that its presets run on them.
_STARTS = {1: (2013, 4, 12), 2: (2013, 5, 22), 5: (2014, 4, 29)}
_UNMETERED = {5: "microwave"}

# Each appliance has a mean number of uses in a day, and the stages of a run as (minutes, watts).
_PROGRAMMES: dict[str, tuple[float, list[tuple[float, int]]]] = {
    "dishwasher": (0.7, [(10, 110), (16, 2100), (35, 110), (14, 2100), (15, 30)]),
    "washing_machine": (0.6, [(6, 90), (17, 1950), (45, 170), (10, 450)]),
    "kettle": (4.0, [(2.7, 2700)]),
    "microwave": (1.5, [(3, 1250)]),
}
_OTHERS: list[tuple[float, list[tuple[float, int]]]] = [
    (0.5, [(12, 2300), *[(4, 0), (3, 2300)] * 4]),
    (2.0, [(120, 140)]),
    (3.0, [(90, 60)]),
]


def simulate_houses(config: ImportConfig) -> Iterator[House]:
    for number in _STARTS:
        yield House(f"house_{number}", "simulated", "simulated", partial(_simulate, number, config))


def _simulate(number: int, config: ImportConfig) -> Meters:
    rng, size = np.random.default_rng((config.seed, number)), config.days * _DAY
    loads = {name: _programmes(rng, size, *programme) for name, programme in _PROGRAMMES.items()}
    loads["fridge"] = _thermostat(rng, size)
    aggregate = rng.uniform(60, 160) + sum(loads.values()) + rng.normal(0, 4, size)
    aggregate += sum(_programmes(rng, size, *other) for other in _OTHERS)

    times = int(datetime(*_STARTS[number], tzinfo=UTC).timestamp()) + _STEP * np.arange(size)
    logged = np.ones(size, bool)
    for outage in rng.integers(0, size, config.days // 20):
        logged[outage : outage + rng.integers(_DAY // 24, _DAY // 4)] = False

    def meter(label: str, watts: Float64Array) -> Meter:
        kept = logged & (rng.random(size) > 0.02)
        return Meter(label, partial(Readings, times[kept], watts[kept].round().astype(np.float32)))

    loads.pop(_UNMETERED.get(number, ""), None)
    return Meters([meter("aggregate", aggregate)], [meter(*load) for load in loads.items()])


def _programmes(
    rng: np.random.Generator, size: int, uses: float, stages: list[tuple[float, int]]
) -> Float64Array:
    """Simulate a device that keeps its own rating and pace, and is used mostly by day."""
    watts = np.zeros(size)
    minutes, levels = np.array(stages).T * rng.uniform(0.85, 1.15, (2, 1))
    count = rng.poisson(uses * size / _DAY)
    days, hours = rng.integers(0, size // _DAY, count), rng.normal(15, 4.5, count) % 24
    for start in (days * _DAY + hours * _DAY / 24).astype(int):
        steps = minutes * 60 / _STEP * rng.uniform(0.8, 1.2, len(minutes))
        lengths = steps.round().astype(int)
        run = np.repeat(levels, lengths)[: size - start]
        watts[start : start + len(run)] = run * rng.normal(1, 0.02, len(run))
    return watts


def _thermostat(rng: np.random.Generator, size: int) -> Float64Array:
    """Simulate a compressor that runs and rests in turn, and takes more just after it starts."""
    minutes = rng.uniform((28, 16), (45, 26)) * rng.uniform(0.8, 1.2, (size // 60, 2))
    lengths = (minutes.ravel() * 60 / _STEP).astype(int)
    running = np.repeat(np.arange(len(lengths)) % 2, lengths)[:size]
    since = np.arange(size) - np.repeat(np.cumsum(lengths) - lengths, lengths)[:size]
    return np.asarray(running * rng.uniform(80, 115) * (1 + 0.3 * np.exp(-since / 6)))
