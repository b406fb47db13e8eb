"""Simulated raw recordings: modelled appliances on imperfect grids, through imperfect sensors."""

from dataclasses import dataclass

import numpy as np

from sns_fast.base.digests import digest_of, key_of
from sns_fast.base.units import Hertz, Volts
from sns_fast.recordings.appliances import APPLIANCES, Supply
from sns_fast.recordings.source import Entry, Source, Waveform
from sns_fast.settings.config import Simulation

SIMULATED = "simulated"
# The devices of a kind take these RMS volts and mains frequencies in turn, and these sample rates.
_GRIDS: tuple[tuple[Volts, Hertz], ...] = ((230.0, 50.0), (120.0, 60.0))
_RATES: tuple[Hertz, ...] = (8_000.0, 10_000.0, 12_800.0)
_HARMONICS = {3: 0.02, 5: 0.03, 7: 0.015}  # The largest share of each harmonic in the voltage.


def simulate(settings: Simulation) -> Source:
    """List the simulated recordings, each of which is made when it is read."""
    takes = [
        _Take(settings.seed, kind, device, take)
        for kind in APPLIANCES
        for device in range(settings.devices)
        for take in range(settings.recordings)
    ]
    return Source(SIMULATED, SIMULATED, [take.entry() for take in takes])


@dataclass(frozen=True)
class _Take:
    """One recording of one device. Calling it simulates it."""

    seed: int
    kind: str
    device: int
    take: int

    def entry(self) -> Entry:
        device = f"{SIMULATED}/{self.seed}/{self.kind}_{self.device}"
        name = f"{device}/{self.take}"
        return Entry(name, self.kind, device, self, digest_of(name))

    def __call__(self) -> Waveform:
        identity = (self.seed, int(key_of(self.kind)), self.device)
        device_rng = np.random.default_rng((*identity, 0))
        rng = np.random.default_rng((*identity, 1 + self.take))
        nominal, frequency = _GRIDS[self.device % len(_GRIDS)]
        rate = _RATES[self.device % len(_RATES)]

        time = np.arange(int(rng.uniform(3, 6.5) * rate)) / rate
        offset, drift = rng.uniform(-0.1, 0.1), rng.uniform(-0.01, 0.01)
        turns = rng.random() + time * (frequency + offset + drift * time)
        phase = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        shape = np.cos(phase)
        for order, most in _HARMONICS.items():
            shape += rng.uniform(0, most) * np.cos(order * phase + rng.uniform(2.5, 3.8))
        voltage = shape * (nominal * 2**0.5 * rng.uniform(0.96, 1.04))

        on = int(rng.uniform(0.2, 0.6) * rate)
        since = time[:-on].astype(np.float32)
        supply = Supply(since, voltage[on:], phase[on:], nominal, frequency, 1 / rate)
        current = np.zeros_like(voltage)
        current[on:] = APPLIANCES[self.kind](supply, device_rng.uniform)
        voltage -= rng.uniform(0.05, 0.2) * current  # This is the drop along the wiring.

        # The sensors add noise, and the current's sensor adds an offset.
        voltage += 0.15 * rng.standard_normal(len(time), np.float32)
        current += 0.003 * rng.standard_normal(len(time), np.float32)
        return Waveform(voltage, current + rng.uniform(-0.008, 0.008), rate)
