"""Add made-up loads that are none of the appliances, so that a network learns to ignore them."""

import math

from sns_fast.base.units import FloatArray, Seconds, UInt64Array, Watts
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.stream import (
    draw_log_uniform,
    draw_normal,
    draw_poisson,
    draw_share,
    draw_uniform,
)

# Each pair is the range that a value is drawn from.
_SWITCHED_WATTS, _SWITCHED_SECONDS = (30.0, 3000.0), (60.0, 7200.0)
_HEATER_WATTS, _HEATER_SECONDS = (500.0, 3000.0), (900.0, 9000.0)
_CYCLE_SECONDS, _DUTY, _WARM_UP_SECONDS = (70.0, 900.0), (0.2, 0.8), (0.0, 900.0)
_CYCLE_SPREAD = 0.12  # The standard deviation of the logarithm of one heater's cycle lengths.


@kernel
def add_distractors(
    stream: UInt64Array, counts: tuple[float, float], period: Seconds, aggregate: FloatArray
) -> None:
    """Add loads that are switched once, and heaters on a thermostat, to one window.

    Args:
        stream: The state of the random draws, from `new_stream`.
        counts: The mean number of switched loads in a window, and that of heaters.
        period: The length of a bin.
        aggregate: The watts that the loads are added to, of shape (bins,).
    """
    switched, thermostats = counts
    for _ in range(draw_poisson(stream, switched)):
        begin = draw_share(stream) * len(aggregate)
        end = begin + draw_log_uniform(stream, _SWITCHED_SECONDS) / period
        add_pulse(begin, end, draw_log_uniform(stream, _SWITCHED_WATTS), aggregate)
    for _ in range(draw_poisson(stream, thermostats)):
        _add_thermostat(stream, period, aggregate)


@inner_kernel
def _add_thermostat(stream: UInt64Array, period: Seconds, aggregate: FloatArray) -> None:
    """Add an oven, a hob or an iron, which is on until it is warm and then runs in cycles."""
    watts, duty = draw_log_uniform(stream, _HEATER_WATTS), draw_uniform(stream, _DUTY)
    usual_cycle = draw_log_uniform(stream, _CYCLE_SECONDS) / period
    warm_up = draw_uniform(stream, _WARM_UP_SECONDS) / period
    begin = draw_share(stream) * len(aggregate)
    switched_off = begin + draw_log_uniform(stream, _HEATER_SECONDS) / period
    while begin < switched_off:
        cycle = usual_cycle * math.exp(_CYCLE_SPREAD * draw_normal(stream))
        add_pulse(begin, begin + warm_up + duty * cycle, watts, aggregate)
        begin += warm_up + cycle
        warm_up = 0.0


@kernel
def add_pulse(begin: float, end: float, watts: Watts, aggregate: FloatArray) -> None:
    """Add a rectangular pulse to `aggregate`, which holds the mean watts of each bin.

    `begin` and `end` are counted in bins. They may have a fraction, and are not negative.
    """
    for at in range(int(begin), min(math.ceil(end), len(aggregate))):
        aggregate[at] += watts * (min(end, at + 1) - max(begin, at))
