"""Circuits that the simulator steps through time."""

from sns_fast.base.units import BoolArray, Float32Array, FloatArray, Seconds, Volts
from sns_fast.kernels.jit import kernel

_CONVERTER_STARTS: Volts = 60


@kernel
def bridge_rectifier(
    voltage: FloatArray,
    step: Seconds,
    resistance: float,
    inductance: float,
    capacitance: float,
    power: Float32Array,
    out: FloatArray,
) -> None:
    """Simulate a diode bridge that charges a capacitor through a resistor and a coil.

    A converter draws power from the capacitor once that is charged. The integration is backward
    Euler, which is stable at any step.

    Args:
        voltage: The mains in volts, of shape (samples,).
        step: The time between two samples.
        resistance: In ohms.
        inductance: In henries.
        capacitance: In farads.
        power: The watts that the converter draws, of shape (samples,).
        out: Receives the amperes drawn from the mains, of shape (samples,).
    """
    current = capacitor_volts = 0.0
    for at in range(len(voltage)):
        drain = power[at] / capacitor_volts if capacitor_volts > _CONVERTER_STARTS else 0.0
        capacitor_volts -= drain * step / capacitance
        push = abs(voltage[at]) - capacitor_volts + inductance / step * current
        current = max(push / (resistance + inductance / step + step / capacitance), 0.0)
        capacitor_volts += current * step / capacitance
        out[at] = current if voltage[at] >= 0 else -current


@kernel
def triac_and_coil(
    voltage: FloatArray,
    gate: BoolArray,
    step: Seconds,
    resistance: Float32Array,
    inductance: float,
    out: FloatArray,
) -> None:
    """Simulate a resistor and a coil behind a triac.

    The triac conducts from when its gate is driven until the current passes through zero.

    Args:
        voltage: The mains in volts, of shape (samples,).
        gate: Whether the gate is driven, of shape (samples,).
        step: The time between two samples.
        resistance: In ohms, of shape (samples,).
        inductance: In henries.
        out: Receives amperes, of shape (samples,).
    """
    current = 0.0
    for at in range(len(voltage)):
        following = (voltage[at] + inductance / step * current) / (
            resistance[at] + inductance / step
        )
        current = following if gate[at] or following * current > 0 else 0.0
        out[at] = current
