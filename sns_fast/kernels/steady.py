"""Find where a signature runs steadily, and how to step back within that without a seam."""

import numpy as np

from sns_fast.base.units import BoolArray, Cycles, Float32Array, Float64Array, UInt8Array
from sns_fast.kernels.jit import kernel, summing_kernel
from sns_fast.kernels.standby import least, median

FEWEST_STEADY: Cycles = 20
"""The cycles in the shortest steady stretch."""

# One state stays within this share of its level, up or down. A change of state is larger.
_BAND = 0.08
_SETTLED = 0.01  # A cycle within this share of the final level has settled.
_JITTERS = 4.0  # A noisy load may stray by so many times its usual step between two cycles.
_WORKING = 0.5  # A state under this share of the working power is not sustained.
_LAST_CYCLES = 3
_RUNNING = 0.1  # At least this share of a steady stretch's cycles must count as on.
_FARTHEST_REWIND: Cycles = 8
# The seam is the last samples of a cycle. A mismatch there weighs more than one in the whole cycle.
_SEAM, _SEAM_WEIGHT = 2, 4.0


@summing_kernel
def _squared_distance(first: Float32Array, second: Float32Array) -> float:
    total = 0.0
    for at in range(len(first)):
        total += np.float64(first[at] - second[at]) ** 2
    return total


@kernel
def _final_state(
    rms: Float64Array,
    power: Float64Array,
    working: Float64Array,
    on: BoolArray,
    standby: BoolArray,
    jitter: float,
) -> tuple[Cycles, Cycles]:
    """Find the last long run of cycles at one level in which the load works, or return (0, 0).

    The arrays are those of `steady_stretch`. `jitter` is the usual step of the RMS current between
    two cycles, as a share of its level.
    """
    # A recording that ends on its way up has not yet shown the work.
    ending = least(power[-_LAST_CYCLES:])
    end = len(rms)
    while end > 0:
        begin, low, high, watts, running = end, np.inf, 0.0, 0.0, 0
        while begin > 0 and not standby[begin - 1]:
            low, high = min(low, rms[begin - 1]), max(high, rms[begin - 1])
            if high - low > (_BAND + _JITTERS * jitter) * (high + low):
                break
            begin -= 1
            watts += power[begin]
            if on[begin]:
                running += 1
        # A small load hovers about the threshold, so not all of its cycles count as on.
        long = end - begin >= FEWEST_STEADY and running >= _RUNNING * (end - begin)
        if long and watts / (end - begin) >= _WORKING * max(working[end - 1], ending):
            return begin, end
        end = min(begin, end - 1)
    return 0, 0


@kernel
def steady_stretch(
    rms: Float64Array, power: Float64Array, working: Float64Array, on: BoolArray, standby: BoolArray
) -> tuple[Cycles, Cycles]:
    """Find a signature's final state, without the cycles in which it still settles or fades.

    Args:
        rms: The RMS amperes of each cycle. All five arrays have the shape (cycles,).
        power: The watts, which like `rms` come from `measure_cycles`.
        working: The working power in watts, from `find_standby`.
        on: Whether the load runs.
        standby: Whether it is in standby, from `find_standby`.

    Returns:
        The first cycle of the stretch and the one after its last, or (0, 0) if there is none.
    """
    scratch, steps = np.empty(len(rms)), 0
    for at in range(1, len(rms)):
        if not standby[at]:
            scratch[steps] = abs(rms[at] - rms[at - 1]) / max(rms[at] + rms[at - 1], 1e-9)
            steps += 1
    jitter = min(2 * median(scratch[:steps]), _BAND)
    begin, end = _final_state(rms, power, working, on, standby, jitter)

    # The last third of that state gives its level. Trim the cycles at both ends that stray from it.
    late = max(end - max((end - begin) // 3, FEWEST_STEADY), begin)
    centre = median(rms[late:end])
    for at in range(begin, end):
        scratch[at] = abs(rms[at] - centre)
    allowed = max(_JITTERS * median(scratch[late:end]), _SETTLED * centre)
    while begin < end and scratch[begin] > allowed:
        begin += 1
    while begin < end and scratch[end - 1] > allowed:
        end -= 1
    return (begin, end) if end - begin >= FEWEST_STEADY else (0, 0)


@kernel
def find_rewinds(cycles: Float32Array, begin: Cycles, end: Cycles) -> UInt8Array:
    """Find how far each cycle of the steady stretch may step back without a seam.

    Cycle c may be followed by cycle `c - rewind[c]`. Of the cycles shortly before c, we find the
    one that is most like c, and step to the cycle that followed it in the recording.

    Args:
        cycles: One signature's amperes, of shape (cycles, samples in a cycle).
        begin: The first cycle of its steady stretch.
        end: The cycle after the last.

    Returns:
        `rewind`, of shape (cycles,). It is 0 for a cycle that cannot step back.
    """
    rewind = np.zeros(len(cycles), np.uint8)
    for cycle in range(begin + 2, end):
        nearest = np.inf
        for back in range(1, min(_FARTHEST_REWIND + 1, cycle - begin)):
            now, then = cycles[cycle], cycles[cycle - back - 1]
            seam = _squared_distance(now[-_SEAM:], then[-_SEAM:]) * len(now) / _SEAM
            distance = _squared_distance(now, then) + _SEAM_WEIGHT * seam
            if distance < nearest:
                nearest, rewind[cycle] = distance, back
    return rewind
