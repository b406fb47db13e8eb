"""Physical models of appliances, for the simulator.

A model draws the parameters of one device with `draw`. It returns the amperes that this device
takes from a supply, of shape (samples,), from the moment at which it is switched on. A rating in
watts holds at the supply's nominal voltage.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sns_fast.base.units import BoolArray, FloatArray, Hertz, Radians, Seconds, Volts, Watts
from sns_fast.kernels.circuits import bridge_rectifier, triac_and_coil

Draw: TypeAlias = Callable[[float, float], float]
"""Draws a parameter of one device from a range."""


@dataclass(frozen=True)
class Supply:
    """The mains from the moment of switching on."""

    time: FloatArray
    """The seconds since then, of shape (samples,)."""
    voltage: FloatArray
    """Volts, of the same shape."""
    phase: FloatArray
    """Radians from the fundamental's last positive peak."""
    nominal: Volts
    """The RMS voltage that the grid is meant to have."""
    frequency: Hertz
    step: Seconds
    """The time between two samples."""

    def decay(self, constant: Seconds) -> FloatArray:
        """An exponential fall from 1 to 0 with this time constant."""
        return np.asarray(np.exp(-np.minimum(self.time / constant, 50)))

    def after(self, moment: Seconds, width: Seconds) -> FloatArray:
        """A smooth step from 0 to 1, which is centred on `moment`."""
        return np.asarray(0.5 + 0.5 * np.tanh((self.time - moment) / width))


def _resistor(supply: Supply, watts: Watts | FloatArray) -> FloatArray:
    return np.asarray(supply.voltage * watts / supply.nominal**2)


def _coil(
    supply: Supply,
    watts: Watts,
    lag: Radians,
    resistance: FloatArray,
    gate: BoolArray | None = None,
) -> FloatArray:
    """A winding that takes `watts`, with a current that lags the voltage by `lag`.

    `resistance` is a factor on its ohms over time, which is 1 once it is steady. If `gate` is
    given, the winding is behind a triac.
    """
    ohms = (supply.nominal * np.cos(lag)) ** 2 / watts
    henries = float(ohms * np.tan(lag) / (2 * np.pi * supply.frequency))
    gate = np.ones(len(supply.time), bool) if gate is None else gate
    out = np.empty_like(supply.voltage)
    ohms_over_time = (ohms * resistance).astype(np.float32)
    triac_and_coil(supply.voltage, gate, supply.step, ohms_over_time, henries, out)
    return out


def _saturation(supply: Supply, watts: Watts, share: float) -> FloatArray:
    """Iron takes a peaked magnetising current, as its flux lags the voltage by a quarter cycle."""
    flux = np.sin(supply.phase)
    return np.asarray(share * watts / supply.nominal * flux * np.square(np.square(flux)))


def _induction_motor(
    supply: Supply, draw: Draw, watts: Watts, lag: Radians, inrush: float, run_up: Seconds
) -> FloatArray:
    """A motor that starts with `inrush` times its running power.

    The locked rotor is modelled as a second winding, which fades as the motor gets up to speed.
    """
    steady = np.ones_like(supply.time)
    running = _coil(supply, watts, lag, steady) + _saturation(supply, watts, draw(0.1, 0.5))
    locked = _coil(supply, watts * (inrush - 1), draw(0.6, 1.0), steady)
    return np.asarray(running + locked * (1 - supply.after(run_up, run_up / 3)))


def _universal_motor(
    supply: Supply, draw: Draw, watts: Watts, gate: BoolArray | None = None
) -> FloatArray:
    """Back EMF acts as a resistance that grows with speed, and falls where the field saturates."""
    speed = 1 - supply.decay(draw(0.1, 0.35))
    stall = draw(0.2, 0.35)
    field = 1 + draw(0.25, 0.6) * (0.75 - np.square(np.cos(supply.phase - 0.25)))
    ripple = 1 + 0.02 * np.sin(np.float32(draw(3000, 7000)) * supply.time)
    resistance = stall + (1 - stall) * speed * field * ripple
    return _coil(supply, watts, draw(0.15, 0.3), resistance, gate)


def _rectifier(
    supply: Supply, watts: Watts, load: FloatArray, sag: float, damping: float
) -> FloatArray:
    """A diode bridge with a capacitor, from which `watts` times `load` are drawn.

    `sag` is the share of its voltage that the capacitor would lose in half a cycle. `damping` is
    the resistance in series, as a share of the load's.
    """
    ohms = supply.nominal**2 / watts
    farads = 1 / (4 * supply.frequency * sag * ohms)
    power, out = (watts * load).astype(np.float32), np.empty_like(supply.voltage)
    bridge_rectifier(supply.voltage, supply.step, damping * ohms, 1e-6 * ohms, farads, power, out)
    return out


def _triac_gate(supply: Supply, angle: Radians) -> BoolArray:
    """A triac's gate, from `angle` radians after each zero of the voltage."""
    since_zero = (supply.phase + np.float32(np.pi / 2)) % np.float32(np.pi)
    return np.asarray((since_zero > angle) & (since_zero < 3.0))


def kettle(supply: Supply, draw: Draw) -> FloatArray:
    """Nichrome, whose resistance rises a few percent as it warms."""
    return _resistor(supply, draw(1200, 2400) * (1 + draw(0.01, 0.04) * supply.decay(draw(1, 3))))


def light_bulb(supply: Supply, draw: Draw) -> FloatArray:
    """Tungsten, with a tenth of its resistance when cold."""
    return _resistor(
        supply, draw(40, 100) / (1 - draw(0.88, 0.92) * supply.decay(draw(0.02, 0.05)))
    )


def heater(supply: Supply, draw: Draw) -> FloatArray:
    """A ceramic element that overshoots before it limits itself, and a small fan."""
    surge = draw(0.3, 0.7) * (supply.decay(draw(1.5, 2.5)) - supply.decay(draw(0.3, 0.6)))
    blower = _induction_motor(supply, draw, draw(20, 40), 0.9, 1.5, 0.8)
    return _resistor(supply, draw(800, 1600) * (1 + surge)) + blower


def hairdryer(supply: Supply, draw: Draw) -> FloatArray:
    """At low heat a diode passes one half wave to the element, so the current has a real DC."""
    element = np.maximum(_resistor(supply, draw(1000, 1800)), 0)
    return np.asarray(element + _universal_motor(supply, draw, draw(20, 50)))


def dimmed_lamp(supply: Supply, draw: Draw) -> FloatArray:
    """A filament behind a phase-cut dimmer."""
    filament = 1 - 0.8 * supply.decay(draw(0.05, 0.12))
    return _coil(supply, draw(150, 400), 0.02, filament, _triac_gate(supply, draw(1.1, 2.0)))


def fan(supply: Supply, draw: Draw) -> FloatArray:
    """A shaded-pole motor: a poor power factor, and little inrush."""
    return _induction_motor(supply, draw, draw(30, 70), draw(0.7, 1.0), draw(1.2, 1.6), draw(1, 2))


def fridge(supply: Supply, draw: Draw) -> FloatArray:
    """A compressor, and a start winding that a thermistor cuts off."""
    watts = draw(80, 180)
    starter = _resistor(supply, watts * draw(4, 7) * (1 - supply.after(draw(0.4, 1.0), 0.06)))
    return starter + _induction_motor(supply, draw, watts, draw(0.6, 0.95), draw(3, 5), 0.15)


def air_conditioner(supply: Supply, draw: Draw) -> FloatArray:
    """A large compressor with a run capacitor, whose load grows as pressure builds."""
    motor = _induction_motor(
        supply, draw, draw(600, 1300), draw(0.15, 0.4), draw(3, 5), draw(0.1, 0.3)
    )
    return np.asarray(motor * (1 - draw(0.1, 0.25) * supply.decay(draw(2, 4))))


def washing_machine(supply: Supply, draw: Draw) -> FloatArray:
    """An induction motor whose load swings as the drum turns."""
    motor = _induction_motor(supply, draw, draw(200, 450), draw(0.7, 1.1), draw(2, 3), 0.25)
    return np.asarray(motor * (1 + draw(0.1, 0.3) * np.sin(draw(4, 7) * supply.time)))


def vacuum_cleaner(supply: Supply, draw: Draw) -> FloatArray:
    """A universal motor."""
    return _universal_motor(supply, draw, draw(600, 1400))


def drill(supply: Supply, draw: Draw) -> FloatArray:
    """A universal motor behind a phase-cut speed control."""
    return _universal_motor(supply, draw, draw(300, 700), _triac_gate(supply, draw(0.9, 1.7)))


def laptop(supply: Supply, draw: Draw) -> FloatArray:
    """A bridge rectifier with a large capacitor, under a wandering load."""
    wander = 1 + 0.2 * np.sin(draw(2, 9) * supply.time) * np.sin(draw(1, 3) * supply.time)
    load = wander * supply.after(0.05, 0.03)
    return _rectifier(supply, draw(35, 75), load, draw(0.03, 0.07), draw(0.004, 0.01))


def compact_fluorescent_lamp(supply: Supply, draw: Draw) -> FloatArray:
    """A bridge rectifier with a small capacitor, so that its pulses lead the voltage."""
    load = 1 + draw(0.1, 0.3) * supply.decay(draw(0.3, 1))
    return _rectifier(supply, draw(18, 32), load, draw(0.2, 0.35), draw(0.005, 0.012))


def fluorescent_lamp(supply: Supply, draw: Draw) -> FloatArray:
    """An arc behind a choke, which takes more while the cathodes preheat."""
    arc = 0.25 + 0.75 * supply.after(draw(0.5, 1.5), 0.01)
    watts = draw(25, 60)
    return _coil(supply, watts, draw(1.0, 1.15), arc) + _saturation(supply, watts, draw(0.3, 0.6))


def desktop_pc(supply: Supply, draw: Draw) -> FloatArray:
    """Active power-factor correction: a dead band at each zero, and a filter capacitor."""
    watts = draw(70, 220) * (1 + 0.25 * supply.after(draw(0.5, 2), 0.05))
    dead = draw(0.1, 0.25) * supply.nominal
    shaped = np.sign(supply.voltage) * np.maximum(np.abs(supply.voltage) - dead, 0)
    leading = -draw(10, 30) / supply.nominal * np.sin(supply.phase)
    return np.asarray(shaped * watts / supply.nominal**2 + leading)


def microwave(supply: Supply, draw: Draw) -> FloatArray:
    """A saturating transformer, and a doubler that feeds the magnetron once its cathode is hot.

    The doubler's two half waves differ, which gives even harmonics, but no DC passes the iron.
    """
    watts, knee = draw(1000, 1500), draw(0.25, 0.4)
    wave = np.cos(supply.phase + np.float32(draw(0.2, 0.45)))
    doubler = wave - np.clip(wave, -knee, knee) + draw(0.05, 0.15) * np.cos(2 * supply.phase)
    magnetron = 2.3 * watts / supply.nominal * doubler * supply.after(draw(0.8, 1.8), 0.12)
    idle = _resistor(supply, 0.12 * watts) + _saturation(supply, watts, draw(0.7, 1.2))
    return np.asarray(idle * (1 + 2 * supply.decay(0.03)) + magnetron)


APPLIANCES: dict[str, Callable[[Supply, Draw], FloatArray]] = {
    model.__name__: model
    for model in (
        air_conditioner,
        compact_fluorescent_lamp,
        desktop_pc,
        dimmed_lamp,
        drill,
        fan,
        fluorescent_lamp,
        fridge,
        hairdryer,
        heater,
        kettle,
        laptop,
        light_bulb,
        microwave,
        vacuum_cleaner,
        washing_machine,
    )
}
