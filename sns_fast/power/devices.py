"""Simulate appliances by the programmes that they run, with new random numbers for each device.

A few measured houses hold only a few devices of each kind, so these stand for all the others. They
follow how such machines work, within wide ranges, and replay no measured reading. Power is a
complex number here. Its real part is the watts, and its imaginary part is the vars, which a current
clamp on the mains counts too.
"""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from sns_fast.base.units import (
    BoolArray,
    ComplexArray,
    Float32Array,
    Float64Array,
    Minutes,
    Seconds,
    Watts,
)

_TICK: Seconds = 2.0
_MINUTE: Seconds = 60.0
_RECORD_LENGTH: Seconds = 8 * 3600
_APPARENT_SHARE = 0.65
"""The share of mains meters that read apparent power."""


class _Programme:
    """One device's power in each tick, written phase by phase."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.phases: list[Float64Array | ComplexArray] = []
        self.seconds = 0.0

    def between(self, low: float, high: float) -> float:
        """Draw a number whose logarithm is uniformly distributed."""
        return float(low * (high / low) ** self.rng.random())

    def minutes(self, low: Minutes, high: Minutes) -> Seconds:
        """Draw a duration between these minutes, and return it in seconds."""
        return _MINUTE * self.between(low, high)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def times(self, least: int, most: int) -> range:
        """Draw how often something is repeated."""
        return range(self.rng.integers(least, most + 1))

    def motor(self, low: Watts, high: Watts, most_vars: float = 1.0) -> complex:
        """Draw a motor's power, with up to `most_vars` vars for each watt."""
        return self.between(low, high) * complex(1, self.rng.uniform(0, most_vars))

    def add(self, power: Float64Array | ComplexArray) -> None:
        self.phases.append(power)
        self.seconds += _TICK * len(power)

    def hold(self, seconds: Seconds, power: complex, ripple: float = 0.0) -> None:
        self.add(power * self.ripple(seconds, ripple))

    def ripple(self, seconds: Seconds, size: float) -> Float64Array:
        """Draw a factor around 1 for each tick, with the standard deviation `size`."""
        if not size:
            return np.ones(_ticks(seconds))
        return np.abs(1 + size * self.rng.standard_normal(_ticks(seconds)))

    def cycles(self, seconds: Seconds, on: Seconds, off: Seconds) -> BoolArray:
        """Say for each tick whether a load is on that is switched on and off in turn."""
        count = int(1.5 * seconds / (on + off)) + 2
        lengths = np.tile([on, off], count) * self.rng.uniform(0.8, 1.2, 2 * count)
        times = _TICK * np.arange(_ticks(seconds))
        return np.asarray(lengths.cumsum().searchsorted(times) % 2 == 0)

    def rest(self) -> None:
        """Stay off for the rest of the record."""
        self.hold(max(_RECORD_LENGTH - self.seconds, _RECORD_LENGTH / 8), 0)


def _ticks(seconds: Seconds) -> int:
    return max(round(seconds / _TICK), 1)


def _kettle(run: _Programme) -> None:
    element = run.rng.triangular(1900, 2800, 3150)
    for _ in run.times(2, 5):
        run.hold(run.minutes(10, 150), 0)
        run.hold(run.rng.triangular(30, 110, 290), element * run.between(0.97, 1.03), 0.005)
        if run.chance(0.15):  # boiled again
            run.hold(run.minutes(0.5, 10), 0)
            run.hold(run.between(10, 45), element)
    run.rest()


def _microwave(run: _Programme) -> None:
    magnetron = run.rng.triangular(850, 1300, 1700) * complex(1, run.rng.uniform(0.1, 0.55))
    fan = run.motor(30, 110)
    for _ in run.times(4, 8):
        run.hold(run.minutes(8, 120), 0)
        # An inverter lowers the magnetron's power, where others switch it.
        setting = run.between(0.5, 1) if run.chance(0.1) else 1
        for _ in run.times(1, 3 if run.chance(0.5) else 1):
            seconds = run.between(20, 330)
            on = np.ones(_ticks(seconds), bool)
            if run.chance(0.15):  # a lower setting switches the magnetron on and off
                seconds, cycle, duty = 1.5 * seconds, run.between(18, 32), run.between(0.3, 0.8)
                on = run.cycles(seconds, duty * cycle, (1 - duty) * cycle)
            warming = 1 - run.between(0.02, 0.1) * (1 - np.exp(-_TICK * np.arange(len(on)) / 150))
            run.hold(2, fan)
            run.add(np.where(on, setting * magnetron * warming * run.ripple(seconds, 0.008), fan))
            run.hold(run.between(6, 150), 0)
    run.rest()


def _fridge(run: _Programme) -> None:
    compressor = run.rng.triangular(55, 85, 140) if run.chance(0.8) else run.between(110, 220)
    power = compressor * complex(1, run.rng.uniform(0, 0.9))
    on, duty = run.minutes(9, 60), run.rng.uniform(0.2, 0.62)
    overshoot, settling = run.between(0.05, 0.45), run.minutes(0.5, 7)
    sag, unevenness = run.rng.uniform(0, 0.1), run.between(1.03, 1.3)
    inrush = run.between(400, 1300) if run.chance(0.7) else 0
    defrost = run.between(120, 320) if run.chance(0.3) else 0
    while run.seconds < 1.5 * _RECORD_LENGTH:
        seconds = on * run.between(1 / unevenness, unevenness)
        if defrost and run.chance(on / duty / _RECORD_LENGTH / 2):
            run.hold(run.minutes(10, 25), defrost, 0.005)
            run.hold(run.minutes(3, 10), 0)
            seconds *= 2
        elif run.chance(0.08):  # the door was open
            seconds *= run.between(1.2, 2.5)
        times = _TICK * np.arange(_ticks(seconds))
        shape = 1 + overshoot * np.exp(-times / settling) - sag * times / seconds
        if inrush and run.chance(0.5):
            run.hold(_TICK, inrush)
        run.add(power * shape * run.ripple(seconds, 0.008))
        run.hold(on * (1 - duty) / duty * run.between(1 / unevenness, unevenness), 0)


def _dishwasher(run: _Programme) -> None:
    heater = run.rng.triangular(1500, 2000, 2450) if run.chance(0.9) else run.between(750, 1400)
    pump, drain = run.motor(35, 170, 0.7), run.motor(15, 60)
    ripple, heating = run.between(0.01, 0.15), run.minutes(9, 21)

    def wash(low: float, high: float) -> None:
        run.hold(run.minutes(low, high), pump, ripple)

    def heat(low: float, high: float) -> None:
        seconds = heating * run.between(low, high)
        run.add(heater * run.ripple(seconds, 0.004) + pump * run.ripple(seconds, ripple))

    def change_water() -> None:
        run.hold(run.between(25, 70), drain, 0.1)
        run.hold(run.between(30, 130), run.between(2, 9))

    change_water()
    if run.chance(0.5):
        wash(3, 18)
        change_water()
    wash(0.2, 6)
    heat(0.6, 1.35)
    if run.chance(0.25):
        wash(2, 15)
        heat(0.15, 0.6)
    wash(4, 55)
    for _ in run.times(0, 2):
        change_water()
        if run.chance(0.15):
            heat(0.2, 0.7)
        wash(3, 10)
    change_water()
    wash(0.5, 5)
    heat(0.6, 1.35)
    if run.chance(0.15):
        wash(1, 6)
        heat(0.1, 0.4)
    wash(0.1, 5)
    run.hold(run.between(25, 70), drain, 0.1)
    if run.chance(0.3):  # it dries, and drains once more
        run.hold(run.minutes(3, 40), run.between(1, 6))
        run.hold(run.between(20, 60), drain, 0.1)
    run.rest()


def _washing_machine(run: _Programme) -> None:
    heater, drain = run.rng.triangular(1600, 2050, 2400), run.motor(20, 50)
    # A motor behind a triac takes far more current than its watts need, and an inverter does not.
    vars_per_watt = run.between(1.5, 3.2) if run.chance(0.65) else run.between(0.3, 1.2)
    drum, fastest = run.between(70, 280), run.between(250, 650)
    turning, resting, pace = run.between(7, 28), run.between(3, 12), run.between(0.6, 1.4)

    def tumble(seconds: Seconds, heat: Watts = 0.0) -> None:
        motor = drum * run.between(0.8, 1.25) * complex(1, vars_per_watt)
        turns = run.cycles(seconds, turning * run.between(0.7, 1.4), resting)
        run.add(heat + 4 + motor * turns * run.ripple(seconds, 0.25))

    def spin(seconds: Seconds, watts: Watts) -> None:
        run.hold(run.between(20, 70), drain, 0.1)
        speed = np.linspace(run.between(0.25, 0.7), run.between(1, 1.8), _ticks(seconds)).clip(0, 1)
        motor = watts * (speed + 0.25j * vars_per_watt)
        run.add(drain + motor * run.ripple(seconds, run.between(0.03, 0.2)))

    run.hold(run.minutes(0.5, 3), run.between(4, 14))
    tumble(run.minutes(1.5, 14))
    if run.chance(0.9):
        tumble(run.minutes(4, 24), heater)
        for _ in run.times(0, 4 if run.chance(0.45) else 0):
            tumble(run.minutes(1.5, 9))
            tumble(run.minutes(0.5, 3.5), heater)
    tumble(pace * run.minutes(8, 55))
    for _ in run.times(2, 3):
        spin(run.minutes(1, 4), fastest * run.between(0.4, 0.9))
        run.hold(run.between(30, 130), run.between(5, 14))
        tumble(pace * run.minutes(3, 9))
    spin(pace * run.minutes(4, 11), fastest)
    tumble(run.minutes(0.3, 3))
    run.rest()


def _thermostat(run: _Programme) -> None:
    """Simulate an oven, a hob, an iron, a tumble dryer or a heater."""
    element = run.between(700, 3000)
    fan = run.motor(30, 280) if run.chance(0.5) else 0
    cycle, duty = run.between(25, 700), run.rng.uniform(0.15, 0.8)
    seconds = run.minutes(8, 110)
    run.hold(run.minutes(1, 14 if run.chance(0.8) else 60), element + fan, 0.005)
    on = run.cycles(seconds, duty * cycle, (1 - duty) * cycle)
    # The element has just warmed up, so it begins with a rest.
    run.add(element * ~on + fan * run.ripple(seconds, 0.04))
    run.rest()


def _element(run: _Programme) -> None:
    """Simulate a toaster, a shower, a water heater, a hair dryer or a vacuum cleaner."""
    # Each kind has a range of watts and a range of minutes.
    kinds = [
        ((650, 1150), (1.5, 4)),
        ((1500, 2100), (2, 6)),
        ((6500, 10000), (3, 14)),
        ((2400, 3200), (7, 70)),
        ((400, 2200), (0.3, 25)),
    ]
    watts, minutes = kinds[run.rng.integers(len(kinds))]
    power, ripple = run.between(*watts), run.between(0.002, 0.04)
    for _ in run.times(1, 3):
        run.hold(run.minutes(*minutes), power, ripple)
        run.hold(run.minutes(2, 240), 0)
    run.rest()


def _small_load(run: _Programme) -> None:
    """Simulate lights, a television, a computer or a boiler's pump, which keep no rhythm."""
    power, ripple = run.motor(15, 260, 0.5), run.between(0.002, 0.15)
    usual = run.minutes(2, 120)
    while run.seconds < _RECORD_LENGTH:
        seconds = usual * run.between(0.25, 4)
        slow = np.repeat(run.ripple(seconds / 20 + _TICK, ripple), 20)[: _ticks(seconds)]
        run.add(power * slow)
        run.hold(run.minutes(4, 300), 0)


DEVICES: Mapping[str, Callable[[_Programme], None]] = {
    "dishwasher": _dishwasher,
    "fridge": _fridge,
    "kettle": _kettle,
    "microwave": _microwave,
    "washing_machine": _washing_machine,
}
"""The appliances that can be simulated."""

_OTHERS = (_thermostat, _element, _small_load, _small_load, _small_load)


@lru_cache(len(DEVICES) + 1)
def simulate_devices(
    label: str | None, count: int, period: Seconds
) -> list[tuple[Float32Array, Float32Array]]:
    """Simulate some hours of each of many devices. The same arguments give the same devices.

    Args:
        label: One of `DEVICES`, or None for loads that are none of them.
        count: How many devices.
        period: The seconds in a sample.

    Returns:
        For each device, the watts on its own meter and what it adds to the mains meter. Each is
        float32 of shape (time,), and can be played in a loop.
    """
    rng = np.random.default_rng(zlib.crc32(str(label).encode()))
    return [_simulate(label, rng, period) for _ in range(count)]


def _simulate(
    label: str | None, rng: np.random.Generator, period: Seconds
) -> tuple[Float32Array, Float32Array]:
    run = _Programme(rng)
    write = DEVICES[label] if label else _OTHERS[rng.integers(len(_OTHERS))]
    write(run)
    power = np.concatenate(run.phases)
    shown = power.real
    if run.chance(_APPARENT_SHARE):
        shown = np.abs(power) * run.between(0.9, 1.12)
        if label == "fridge" and run.chance(0.25):
            shown *= run.between(0.3, 0.9)  # the house's own vars cancel the compressor's
    # The two meters take their readings at different moments, and a plug's tend to come late.
    interval = min(run.between(4, 12), period)
    own = _metered(power.real, interval, rng.uniform(-0.3, 1.2) * interval, period)
    return own, _metered(shown, interval, 0, period)


def _metered(
    watts: Float64Array, interval: Seconds, delay: Seconds, period: Seconds
) -> Float32Array:
    """Return each bin's mean, as a meter gives it that takes a reading every `interval`."""
    seconds = _TICK * len(watts)
    times = np.arange(0, seconds + interval, interval)
    readings = watts.take(((times[:-1] - delay) / _TICK).astype(int), mode="wrap")
    energy = np.append(0, readings.cumsum()) * interval
    edges = period * np.arange(max(seconds // period, 1) + 1)
    return np.asarray(np.diff(np.interp(edges, times, energy)) / period, np.float32)
