"""The devices of a home, as far as they were taught or have been seen, and how a step fits them."""

import statistics
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sns_fast.toolkit import Amperes, BoolArray, FloatArray, Seconds, Volts, Watts
from sns_models.waveforms.facts import TaughtDevice
from sns_models.waveforms.states import HARMONICS, amplitudes_of, replugged

MATCH = 25.0
"""The cost under which two currents are taken for the same. About 3 is usual for one device."""
SAME_SHAPE = 12.0
"""The cost under which a shape is one device's, at whatever size."""

# From one run of a device to another, these are the standard deviations.
_HARMONIC_SPREAD = 0.08  # A share of each harmonic.
_ANGLE_SPREAD = 0.03  # In radians.
_GRID_DISTORTION = 0.006  # A share of the fundamental, in each harmonic.
_NOISE: Amperes = 0.001
_SIZE_SPREAD = 0.04  # A share of the size. The mains voltage alone moves it by half of that.

_DISTINCT = 0.08  # With under this share of anything but power, a shape is like that of any heater.
_LEAST_ELEMENT: Watts = 700.0
_MOST_DEVICES = 256  # The untaught device that was seen longest ago makes room for a further one.
_MOST_STATES = 8  # Of each untaught device.
_STEADY_STATES = 2
_MEMORY = 10  # So many of a device's runs are remembered.
_LONG_PAUSE: Seconds = 3 * 3600  # No fridge rests for so long.


class Fit(NamedTuple):
    """How a measured current differs from each of some expected ones, in squared deviations."""

    shape: FloatArray
    size: FloatArray
    gain: FloatArray
    """The measured size over the expected one."""

    @property
    def cost(self) -> FloatArray:
        return np.asarray(self.shape + self.size)


def compare(measured: FloatArray, expected: FloatArray, variance: FloatArray) -> Fit:
    """Hold phasors, (phasors,), against each row of `expected`, with noise of this `variance`."""
    amplitudes = amplitudes_of(measured)
    spread = (_HARMONIC_SPREAD * amplitudes) ** 2 + (_GRID_DISTORTION * amplitudes[0]) ** 2
    spread[0] = (_ANGLE_SPREAD * amplitudes[0]) ** 2
    weights = 1 / (np.concatenate([spread, spread]) + variance + _NOISE**2)
    # The size is fitted with no weight on the spread of shapes, which would favour the harmonics.
    trust = expected / (variance + spread[0] + _NOISE**2)
    norm = (trust * expected).sum(axis=1) + 1e-12
    gain = np.maximum(trust @ measured / norm, 1e-6)
    shape = ((measured - gain[:, None] * expected) ** 2 * weights).sum(axis=1)
    doubt = (trust**2 * variance).sum(axis=1) / norm**2
    return Fit(shape, (gain - 1) ** 2 / (_SIZE_SPREAD**2 * np.minimum(gain, 1) + doubt), gain)


def is_distinct(phasors: FloatArray, variance: FloatArray) -> bool:
    """Whether a shape says which device draws it, even at another size."""
    # Only what passes three standard deviations of the noise counts.
    marks = np.maximum(phasors[1:] ** 2 - 9 * variance[1:], 0).sum()
    return bool(marks > (_DISTINCT * phasors[0]) ** 2)


def is_element(phasors: FloatArray, variance: FloatArray, volts: Volts) -> bool:
    """Whether a current could be a washer's heating element. `volts` turns it into watts."""
    return bool(phasors[0] * volts > _LEAST_ELEMENT) and not is_distinct(phasors, variance)


class History:
    """How a device's runs have ended so far.

    A run is *confirmed* if it stopped by a step of its own, and *whole* if it also had one level.
    An appliance's runs mostly are. A step that only happens to look like one seldom comes back.
    """

    def __init__(self) -> None:
        self.ended = self.confirmed = self.whole = 0
        self._lengths: deque[Seconds] = deque(maxlen=_MEMORY)
        self._last_end: Seconds = 0.0
        self._absent: Seconds = 0.0

    def add_run(self, start: Seconds, end: Seconds, changes: int) -> None:
        """Count a confirmed run, which took so many steps between its start and its stop."""
        self.ended += 1
        self.confirmed += 1
        if not changes:
            self.whole += 1
        self._lengths.append(end - start)
        self._absent, self._last_end = self.absent_until(start), end

    def add_doubtful_run(self) -> None:
        self.ended += 1

    @property
    def repeats(self) -> bool:
        return self.whole >= 2

    @property
    def usual_seconds(self) -> Seconds:
        """The median length of its latest confirmed runs, of which it must have one."""
        return statistics.median(self._lengths)

    def absent_until(self, time: Seconds) -> Seconds:
        """The sum of its pauses that lasted for hours."""
        pause = time - self._last_end
        return self._absent + pause if pause > _LONG_PAUSE else self._absent


@dataclass(eq=False)
class Device:
    """One device, with all that its runs have shown."""

    states: FloatArray
    """The phasors of the levels that it draws, of shape (states, phasors)."""
    variance: FloatArray
    """That of the first state, as it was measured."""
    taught: str | None = None
    """Its label, if `adapt` was shown it."""
    predictions: list[FloatArray] = field(default_factory=list)
    """The network's probabilities at its first runs, each of shape (labels + 1,)."""
    runs: int = 0
    """How often it has started."""
    last_seen: Seconds = 0.0
    """When it last started or stopped."""
    history: History = field(default_factory=History)

    @property
    def is_steady(self) -> bool:
        """Whether its levels are known, so that a step of another size is hardly its own."""
        if self.taught is not None:
            return True
        return self.history.repeats and len(self.states) <= _STEADY_STATES


class Names:
    """Numbers the devices of each label as they come, and those that were taught first."""

    def __init__(self, taught: list[Device]) -> None:
        self._counts: Counter[str] = Counter()
        # A device that is forgotten takes its names with it, so that memory stays flat.
        self._names: WeakKeyDictionary[Device, dict[str, str]] = WeakKeyDictionary()
        for device in taught:
            self.of(device, device.taught)

    def of(self, device: Device, label: str | None) -> str:
        """A device's own name under a label, such as kettle_1, or unknown_1 under None."""
        names, word = self._names.setdefault(device, {}), label or "unknown"
        if word not in names:
            self._counts[word] += 1
            names[word] = f"{word}_{self._counts[word]}"
        return names[word]


class Devices:
    """The memory of one home's devices. It stays bounded, however long the home is followed."""

    def __init__(self, taught: list[TaughtDevice]) -> None:
        self.taught: list[Device] = []
        for device in taught:
            states = np.array(device.states)
            either_way = np.vstack([states, replugged(states)])
            self.taught.append(Device(either_way, np.zeros(2 * HARMONICS), device.label))
        self._seen: list[Device] = []
        self._gather()

    def add(self, device: Device) -> None:
        """Remember a device, unless it is already known."""
        if device.taught or device in self._seen:
            return
        if len(self._seen) >= _MOST_DEVICES:
            self._seen.remove(min(self._seen, key=lambda old: (old.runs > 1, old.last_seen)))
        self._seen.append(device)
        self._gather()

    def states_of(self, devices: list[Device]) -> BoolArray:
        """For each row of `states`, whether it belongs to one of these devices."""
        return np.array([owner in devices for owner in self.owners], bool)

    def taught_that_draws(self, phasors: FloatArray, variance: FloatArray) -> Device | None:
        """The taught device that has a level like this current, if there is one."""
        cost = np.where(self.is_taught, compare(phasors, self.states, variance).cost, np.inf)
        return self.owners[cost.argmin()] if cost.min(initial=MATCH) < MATCH else None

    def learn(self, device: Device, phasors: FloatArray, variance: FloatArray) -> None:
        """Take in a level that a device drew. What was taught stays as it is."""
        if device.taught:
            return
        cost = compare(phasors, device.states, variance).cost
        if cost.min() < MATCH:
            nearest = device.states[cost.argmin()]
            nearest += (phasors - nearest) / min(device.runs + 1, _MEMORY)
        elif len(device.states) < _MOST_STATES:
            device.states = np.vstack([device.states, phasors])
        self._gather()

    def _gather(self) -> None:
        devices = self.taught + self._seen
        self.states = np.vstack([np.empty((0, 2 * HARMONICS)), *(one.states for one in devices)])
        self.owners = [device for device in devices for _ in device.states]
        """The device of each row of `states`."""
        self.is_taught = np.array([device.taught is not None for device in self.owners], bool)
