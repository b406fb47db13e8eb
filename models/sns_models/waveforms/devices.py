"""The devices of a home, as far as they were taught or have been seen, and how a step fits them."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sns_fast.toolkit import Array
from sns_models.waveforms.facts import TaughtDevice
from sns_models.waveforms.states import HARMONICS, amplitudes_of, replugged

MATCH = 25.0
"""The cost under which two currents are taken for the same. About 3 is usual for one device."""

_HARMONIC_SPREAD = 0.08  # of each harmonic, from one run of a device to another
_ANGLE_SPREAD = 0.03  # radians
_GRID_DISTORTION = 0.006  # of the fundamental, in each harmonic
_NOISE = 0.001  # amperes
_SIZE_SPREAD = 0.04  # of a device's size; the mains voltage alone moves it by half of that
_DISTINCT = 0.08  # of the fundamental; with less of anything else, a shape is that of any heater
_MOST_DEVICES = 256  # that were not taught; the one that was seen longest ago makes room
_MOST_STATES = 8  # likewise, of each
_STEADY_STATES = 2
_MOST_TOGETHER = 3  # taught devices in one level
_FURTHER_DEVICE = 6.0  # the cost of each but the first
_MEMORY = 10  # runs


class Fit(NamedTuple):
    """How a measured current differs from each of some expected ones, in squared deviations."""

    shape: Array
    size: Array
    gain: Array
    """The measured size over the expected one."""

    @property
    def cost(self) -> Array:
        return np.asarray(self.shape + self.size)


def compare(measured: Array, expected: Array, variance: Array) -> Fit:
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


def is_distinct(phasors: Array, variance: Array) -> bool:
    """Whether a shape says which device draws it, even at another size."""
    marks = np.maximum(phasors[1:] ** 2 - 9 * variance[1:], 0).sum()
    return bool(marks > (_DISTINCT * phasors[0]) ** 2)


@dataclass(eq=False)
class Device:
    """One device, with all that its runs have shown."""

    states: Array
    """The phasors of the levels that it draws, of shape (states, phasors)."""
    taught: str | None = None
    """Its label, if `adapt` was shown it."""
    predictions: list[Array] = field(default_factory=list)
    """The network's probabilities at its first runs, each of shape (labels + 1,)."""
    runs: int = 0
    last_seen: float = 0.0
    """When it last started or stopped."""
    names: dict[str | None, str] = field(default_factory=dict)
    whole_runs: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_MEMORY))
    """The start and the end of its latest runs that had one level."""

    @property
    def is_steady(self) -> bool:
        """Whether its levels are known, so that a step of another size is hardly its own."""
        repeats = len(self.whole_runs) >= 2 and len(self.states) <= _STEADY_STATES
        return self.taught is not None or repeats

    def note_run(self, start: float, end: float, *, whole: bool) -> None:
        if whole:
            self.whole_runs.append((start, end))


class Devices:
    """The memory of one home's devices. It stays bounded, however long the home is followed."""

    def __init__(self, taught: list[TaughtDevice]) -> None:
        self._devices = [
            Device(np.vstack([device.states, replugged(np.array(device.states))]), device.label)
            for device in taught
        ]
        self._taught = len(taught)
        self._numbers: Counter[str | None] = Counter()
        for device in self._devices:
            self.name_of(device, device.taught)
        self._gather()

    def name_of(self, device: Device, label: str | None) -> str:
        """A device's own name under a label, such as kettle_1, or unknown_1 under None."""
        if label not in device.names:
            kind = label or "unknown"
            self._numbers[kind] += 1
            device.names[label] = f"{kind}_{self._numbers[kind]}"
        return device.names[label]

    def add(self, device: Device) -> None:
        """Remember a device, unless it is already known."""
        if device in self._devices:
            return
        seen = self._devices[self._taught :]
        if len(seen) >= _MOST_DEVICES:
            self._devices.remove(min(seen, key=lambda old: (old.runs > 1, old.last_seen)))
        self._devices.append(device)
        self._gather()

    def states_of(self, devices: list[Device]) -> Array:
        """For each row of `states`, whether it is one of these devices'."""
        return np.array([owner in devices for owner in self.owners], bool)

    def taught_parts(self, phasors: Array, variance: Array) -> list[tuple[Device, Array]]:
        """The few taught devices that together draw this current, each with its part; or none."""
        taught = np.flatnonzero(self.is_taught)
        cost = compare(phasors, self.states[taught], variance).cost
        if cost.min(initial=MATCH) < MATCH:
            return [(self.owners[taught[cost.argmin()]], phasors)]
        # In company, each is tried only at its usual level, and only if the current has room.
        devices = self._devices[: self._taught]
        devices = [device for device in devices if device.states[0, 0] < phasors[0]]
        best, parts = MATCH, []
        for count in range(2, min(_MOST_TOGETHER, len(devices)) + 1):
            groups = np.array(list(combinations(range(len(devices)), count)))
            usual = np.array([device.states[0] for device in devices])[groups]
            fit = compare(phasors, usual.sum(axis=1), variance)
            cost = fit.cost + _FURTHER_DEVICE * (count - 1)
            if cost.min() < best:
                row, best = cost.argmin(), cost.min()
                members = [devices[number] for number in groups[row]]
                parts = list(zip(members, fit.gain[row] * usual[row], strict=True))
        return parts

    def learn(self, device: Device, phasors: Array, variance: Array) -> None:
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
        self.owners = [device for device in self._devices for _ in device.states]
        """The device of each row of `states`."""
        self.states = np.vstack(
            [np.empty((0, 2 * HARMONICS)), *(device.states for device in self._devices)]
        )
        self.is_taught = np.array([device.taught is not None for device in self.owners], bool)
