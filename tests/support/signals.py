"""Signals with known physics, and files that hold them."""

from functools import cache

import numpy as np
import soundfile
import zarr

import sns_fast

UNVARIED = {"grids": False, "variety": 0}
PLAIN = UNVARIED | {
    "sustain": False,
    "gain": [1, 1],
    "empty": 0,
    "further_devices": 0,
    "background": 0,
}
SMALL = {"mix": {"examples": 100, "window": 2.0}, "store": {"shard_examples": 16}}


@cache
def small_library():
    return sns_fast.normalize(config={"simulator": {"devices": 4, "recordings": 1}})


def mains_angle(*, rate=10_000, frequency=50.0, seconds=2.0, drift=0.0, phase=0.7):
    time = np.arange(round(rate * seconds)) / rate
    return phase + 2 * np.pi * (frequency * time + drift * time**2 / 2)


def load(*, amps=2.0, lag=0.5, volts=230.0, **grid):
    """Voltage and current of a linear load, which takes volts * amps * cos(lag) watts."""
    angle = mains_angle(**grid)
    return volts * 2**0.5 * np.cos(angle), amps * 2**0.5 * np.cos(angle - lag)


def normalize_one(voltage, current, rate=10_000, /, **settings):
    """The outcome of one recording, and its signature as (cycles, samples) if it was kept."""
    recordings = [
        sns_fast.Recording(voltage, current, rate, "a"),
        sns_fast.Recording(*load(amps=1.234, seconds=6), 10_000, "z"),
    ]
    library = sns_fast.normalize(recordings, config={"normalize": settings}, workers=1)
    (outcome,) = [outcome for outcome in library.recordings if outcome.label == "a"]
    return outcome, None if outcome.reason else library[0].reshape(-1, library.settings.cycle)


def phasors(cycles, harmonic=1):
    """Each cycle's complex amplitude."""
    return np.fft.rfft(cycles.astype(float))[:, harmonic] * 2 / cycles.shape[1]


def watts(current):
    """The mean power of a current that starts on a peak of the 311 V reference."""
    flat = np.ravel(current)
    return np.mean(flat * 311 * np.cos(2 * np.pi * np.arange(len(flat)) / 80))


def recordings(devices_by_label, takes=1):
    """Distinct linear loads: `takes` recordings of each device of each label."""
    return [
        sns_fast.Recording(
            *load(amps=1 + number + device / 64 + take / 4096, rate=2000, seconds=1.2),
            2000,
            label,
            f"{label}{device}",
        )
        for number, (label, devices) in enumerate(devices_by_label.items())
        for device in range(devices)
        for take in range(takes)
    ]


def write_audio(path, channels, rate=10_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.column_stack(channels), rate, subtype="PCM_24")


def arrays_of(store):
    """Every array of a store, as plain zarr reads it."""
    members = zarr.open_group(store, mode="r").members(max_depth=None)
    return {path: node[:] for path, node in members if isinstance(node, zarr.Array)}


def assert_same_values(first, second):
    first, second = arrays_of(first), arrays_of(second)
    assert first.keys() == second.keys()
    for path, values in first.items():
        assert values.tobytes() == second[path].tobytes(), path


def files_of(store):
    return {str(p.relative_to(store)): p.read_bytes() for p in store.rglob("*") if p.is_file()}
