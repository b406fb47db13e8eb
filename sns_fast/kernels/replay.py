"""An appliance's readings, replayed as another device of its kind might run."""

import math
from typing import NamedTuple

import numpy as np

from sns_fast.base.units import (
    Float32Array,
    Float64Array,
    FloatArray,
    Int64Array,
    UInt8Array,
    UInt64Array,
    Watts,
)
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.power import activation_status
from sns_fast.kernels.stream import draw_integer, draw_log_uniform, draw_share, draw_uniform

OFF, LOW, HIGH = range(3)
"""The kinds of phase: the appliance is off, runs at a low power, or runs at a high power."""

# The rows of a stretch that is played. The last is 1 in its OFF phases, and otherwise 0.
_WATTS, _EXCESS, _IDLE = range(3)
# Each pair bounds a factor on the length of a kind of phase. Low phases lean long, since a
# programme that is much shortened no longer counts as ON.
_STRETCHES = ((0.5, 2.0), (0.65, 2.7), (0.5, 2.0))
_UNEVENNESS = 2.0  # A single phase departs from the factor of its kind by this factor at most.
# The ranges of the gain on the power up to `_MOTOR_WATTS`, and of the gain on the power above it.
_MOTOR_GAIN, _HEATER_GAIN = (0.55, 1.8), (0.75, 1.3)
_MOTOR_WATTS: Watts = 500.0
_EXCESS_GAIN = (0.0, 1.5)


class Traces(NamedTuple):
    """The readings of all appliances end to end, without gaps.

    A record is one appliance in one house, and a phase is a run of samples of one kind. Each array
    of starts closes with the end of its last item.
    """

    watts: FloatArray
    """Each sample's watts, less the standby while the appliance is OFF; (samples,)."""
    excess: FloatArray
    """The watts that the aggregate shows beyond the appliance's own meter; (samples,)."""
    phase_kinds: UInt8Array
    """OFF, LOW or HIGH, of shape (phases,)."""
    phase_starts: Int64Array
    """Each phase's first sample, of shape (phases + 1,)."""
    record_starts: Int64Array
    """Each record's first sample, of shape (records + 1,)."""
    activations: Int64Array
    """The middle sample of each run of ON. A record that is never ON has its first sample here."""
    activation_starts: Int64Array
    """Each record's first index into `activations`, of shape (records + 1,)."""
    appliance_starts: Int64Array
    """Each appliance's first record, of shape (appliances + 1,)."""
    rules: Float64Array
    """The threshold in watts, and `min_off` and `min_on` in samples, of shape (appliances, 3)."""
    chances: Float64Array
    """For each record, the chance that it or an earlier one of its appliance is drawn."""
    spreads: Float64Array
    """For each record, the exponent of the factors that vary it. At 0 it is played as it is."""
    active_share: float
    """The chance that a window is placed around an activation."""
    loops: bool
    """Whether a record that runs out begins again, so that a window holds only one device."""


class _Device(NamedTuple):
    """How a made-up device differs from the recorded one."""

    threshold: np.float32
    knee: np.float32
    """Watts between the threshold and this count as a motor's, and any more as a heater's."""
    motor_change: np.float32
    heater_change: np.float32
    excess_gain: np.float32
    stretches: tuple[float, float, float]
    """The factor on the length of each kind of phase."""
    unevenness: float
    """The most by which a single phase departs from that, as a logarithm."""


@kernel
def replay(
    stream: UInt64Array,
    traces: Traces,
    appliance: int,
    standby: Watts,
    power: Float32Array,
    status: Float32Array,
    aggregate: Float32Array,
) -> None:
    """Make up a new device of one appliance, and play it through a window.

    Args:
        stream: The state of the random draws, from `new_stream`.
        traces: The readings that the device is made from.
        appliance: The appliance's index in `traces`.
        standby: What the device draws while it is OFF.
        power: Receives the device's watts, of shape (size,).
        status: Receives 1 for ON and 0 for OFF, of shape (size,).
        aggregate: The watts that the device and its excess are added to, of shape (size,).
    """
    threshold, min_off, min_on = traces.rules[appliance]
    # The rule looks this far beyond a window to label it.
    context = math.ceil(min_off + min_on) + 1
    played = np.empty((3, len(power) + 2 * context), np.float32)
    labels = np.empty(played.shape[1], np.float32)
    motor_gain = draw_log_uniform(stream, _MOTOR_GAIN)
    heater_gain = draw_log_uniform(stream, _HEATER_GAIN)
    excess_gain = draw_uniform(stream, _EXCESS_GAIN)
    place = draw_integer(stream, context, context + len(power))
    stretches = (
        draw_log_uniform(stream, _STRETCHES[OFF]),
        draw_log_uniform(stream, _STRETCHES[LOW]),
        draw_log_uniform(stream, _STRETCHES[HIGH]),
    )
    unevenness = draw_share(stream) * math.log(_UNEVENNESS)
    record = _draw_record(stream, traces, appliance)
    spread = traces.spreads[record]
    device = _Device(
        threshold=np.float32(threshold),
        knee=np.float32(max(threshold, _MOTOR_WATTS)),
        motor_change=np.float32(motor_gain**spread - 1),
        heater_change=np.float32(heater_gain**spread - 1),
        excess_gain=np.float32(1 + spread * (excess_gain - 1)),
        stretches=(stretches[OFF] ** spread, stretches[LOW] ** spread, stretches[HIGH] ** spread),
        unevenness=spread * unevenness,
    )
    _play_phases(stream, traces, appliance, record, device, place, played)
    # Standby is added after the rule, since that of a house may lie over the threshold.
    activation_status(played[_WATTS], threshold, min_off, min_on, labels)

    watts, excess, idle = (
        played[_WATTS, context:],
        played[_EXCESS, context:],
        played[_IDLE, context:],
    )
    labels = labels[context:]
    for at in range(len(power)):
        power[at] = watts[at] + standby * idle[at]
        status[at] = labels[at]
        aggregate[at] += power[at] + excess[at]


@inner_kernel
def _draw_record(stream: UInt64Array, traces: Traces, appliance: int) -> int:
    """Draw one of an appliance's records, by their chances."""
    first, end = traces.appliance_starts[appliance], traces.appliance_starts[appliance + 1]
    chances = traces.chances[first : end - 1]
    return int(first + np.searchsorted(chances, draw_share(stream), side="right"))


@inner_kernel
def _draw_anchor(stream: UInt64Array, traces: Traces, record: int) -> int:
    """Draw a sample of the record that the window must hold. It is often within an activation."""
    if draw_share(stream) < traces.active_share:
        return int(traces.activations[_draw_member(stream, traces.activation_starts, record)])
    return _draw_member(stream, traces.record_starts, record)


@inner_kernel
def _draw_member(stream: UInt64Array, starts: Int64Array, group: int) -> int:
    """Draw an index from `starts[group]` up to the start of the next group."""
    return draw_integer(stream, starts[group], starts[group + 1])


@inner_kernel
def _play_phases(
    stream: UInt64Array,
    traces: Traces,
    appliance: int,
    record: int,
    device: _Device,
    place: int,
    played: Float32Array,
) -> None:
    """Fill `played`, (3, places), with a stretch of the appliance's phases, each at a new length.

    One sample of the record is drawn as an anchor. Its phase is laid over `place`, and the
    neighbouring phases are laid outwards from there.
    """
    starts, kinds = traces.phase_starts, traces.phase_kinds
    stretches, unevenness = device.stretches, device.unevenness

    def draw_length(phase: int) -> int:
        length = int(starts[phase + 1] - starts[phase])
        if length < 3:
            return length
        uneven = math.exp(draw_uniform(stream, (-unevenness, unevenness)))
        return max(int(length * stretches[kinds[phase]] * uneven + 0.5), 2)

    def play(phase: int, begin: int, end: int) -> None:
        samples = starts[phase], starts[phase + 1]
        _play_phase(traces.watts, traces.excess, samples, kinds[phase], device, begin, end, played)

    anchor = _draw_anchor(stream, traces, record)
    earliest = latest = int(np.searchsorted(starts, anchor, side="right")) - 1
    length, recorded = draw_length(latest), starts[latest + 1] - starts[latest]
    begin = place - (anchor - starts[latest]) * length // recorded
    end = begin + length
    play(latest, begin, end)

    first_record, end_record = record, record + 1
    if not traces.loops:
        first_record = traces.appliance_starts[appliance]
        end_record = traces.appliance_starts[appliance + 1]
    first_phase = int(np.searchsorted(starts, traces.record_starts[first_record]))
    last_phase = int(np.searchsorted(starts, traces.record_starts[end_record])) - 1
    while begin > 0 and (traces.loops or earliest > first_phase):
        earliest = earliest - 1 if earliest > first_phase else last_phase
        length = draw_length(earliest)
        play(earliest, begin - length, begin)
        begin -= length
    while end < played.shape[1] and (traces.loops or latest < last_phase):
        latest = latest + 1 if latest < last_phase else first_phase
        length = draw_length(latest)
        play(latest, end, end + length)
        end += length

    # Where the appliance's readings run out, the outermost one continues.
    for row in played:
        for at in range(begin):
            row[at] = row[begin]
        for at in range(end, len(row)):
            row[at] = row[end - 1]


@inner_kernel
def _play_phase(
    watts: FloatArray,
    excess: FloatArray,
    samples: tuple[int, int],
    kind: int,
    device: _Device,
    begin: int,
    end: int,
    played: Float32Array,
) -> None:
    """Lay the range `samples` of one phase over the places from `begin` to `end` of `played`.

    Places outside `played` are skipped. Resampling would blur the phase's edges and slow its
    ripple. So the phase is played inwards from both ends, and its inside is cut short or repeated.
    """
    first_sample, end_sample = samples
    length, middle = end_sample - first_sample, (begin + end + 1) // 2

    def copy(from_sample: int, to_place: int, count: int) -> None:
        for place in range(max(to_place, 0), min(to_place + count, played.shape[1])):
            # Unsigned indexes need no test for a negative one, which would rule out SIMD.
            at, sample = np.uint64(place), np.uint64(from_sample + place - to_place)
            played[_WATTS, at] = _scaled(watts[sample], device)
            played[_EXCESS, at] = device.excess_gain * excess[sample]
            played[_IDLE, at] = kind == OFF

    # The first pass from either end takes the edge with it, and each later one only the inside.
    skipped = 0
    while begin < middle:
        count = min(max(length - 1 - skipped, 1), middle - begin)
        copy(first_sample + skipped, begin, count)
        begin, skipped = begin + count, 1
    skipped = 0
    while end > middle:
        count = min(max(length - 1 - skipped, 1), end - middle)
        copy(end_sample - skipped - count, end - count, count)
        end, skipped = end - count, 1


@inner_kernel
def _scaled(watts: np.float32, device: _Device) -> np.float32:
    """The power that the new device draws where the recorded one drew `watts`.

    Only what lies over the threshold is scaled, so that ON stays ON.
    """
    motor = min(max(watts, device.threshold), device.knee) - device.threshold
    heater = max(watts, device.knee) - device.knee
    return watts + device.motor_change * motor + device.heater_change * heater
