"""Find where a signature runs steadily, and how to step back within that without a seam."""

import numpy as np

from sns_fast.kernels.jit import kernel, summing_kernel
from sns_fast.units import Array

FEWEST_STEADY = 20
"""The cycles in the shortest steady stretch."""

_BAND = 0.08  # of the level, either way; a change of state is larger
_SETTLED = 0.01
_JITTERS = 4.0
_DWARFS = 2.0
_RUNNING = 0.1
_INRUSH = 10.0  # a locked rotor draws up to 8 times its running current
_FARTHEST_REWIND = 8
_SEAM, _SEAM_WEIGHT = 2, 4.0  # the last samples of a cycle, and how they count against all of it


@summing_kernel
def _squared_distance(first: Array, second: Array) -> float:
    total = 0.0
    for at in range(len(first)):
        total += np.float64(first[at] - second[at]) ** 2
    return total


@kernel
def _median(values: Array) -> float:
    """By bisection, since Numba takes seconds to compile its own."""
    low, high = 0.0, 0.0
    for value in values:
        high = max(high, value)
    for _ in range(24):
        middle, below = (low + high) / 2, 0
        for value in values:
            below += value < middle
        low, high = (middle, high) if 2 * below < len(values) else (low, middle)
    return high


@kernel
def _final_state(level: Array, on: Array, jitter: float) -> tuple[int, int]:
    """The last long run of cycles with one level, unless an earlier one dwarfs it as standby."""
    found, strongest, end = (0, 0), 0.0, len(level)
    while end > 0:
        begin, low, high, total, running = end, np.inf, 0.0, 0.0, 0
        while begin > 0:
            low, high = min(low, level[begin - 1]), max(high, level[begin - 1])
            if high - low > (_BAND + _JITTERS * jitter) * (high + low):
                break
            begin -= 1
            total, running = total + level[begin], running + on[begin]
        # A small load hovers about the threshold, so not all of its cycles count as on.
        long = end - begin >= FEWEST_STEADY and running >= _RUNNING * (end - begin)
        if long and total / (end - begin) > _DWARFS * strongest:
            found, strongest = (begin, end), total / (end - begin)
        end = min(begin, end - 1)
    return found


@kernel
def _steady_stretch(level: Array, on: Array) -> tuple[int, int]:
    """The final state, less the cycles in which it still settles or already fades."""
    scratch = np.empty(len(level))
    for at in range(1, len(level)):
        scratch[at] = abs(level[at] - level[at - 1]) / max(level[at] + level[at - 1], 1e-9)
    begin, end = _final_state(level, on, min(2 * _median(scratch[1:]), _BAND))
    late = max(end - max((end - begin) // 3, FEWEST_STEADY), begin)
    centre = _median(level[late:end])
    for at in range(begin, end):
        scratch[at] = abs(level[at] - centre)
    allowed = max(_JITTERS * _median(scratch[late:end]), _SETTLED * centre)
    while begin < end and scratch[begin] > allowed:
        begin += 1
    while begin < end and scratch[end - 1] > allowed:
        end -= 1
    working = 0
    for value in level:
        working += value > _INRUSH * centre
    # After work that never settles, the steady tail is standby or silence, and not the load.
    return (begin, end) if end - begin >= FEWEST_STEADY > working else (0, 0)


@kernel
def find_steady(
    cycles: Array, on: Array, bounds: Array, begin: Array, end: Array, rewind: Array
) -> None:
    """Fill in each signature's steady stretch, in its own cycles, and `rewind` within that.

    Signature s is `cycles[bounds[s]:bounds[s + 1]]`. Cycle c may be followed by c - rewind[c]: of
    those shortly before it, the one that in the recording followed the cycle most like c.
    """
    silence = np.zeros(cycles.shape[1], np.float32)
    for index in range(len(bounds) - 1):
        first, last = bounds[index], bounds[index + 1]
        level = np.empty(last - first)
        for at in range(len(level)):
            level[at] = _squared_distance(cycles[first + at], silence) ** 0.5
        begin[index], end[index] = _steady_stretch(level, on[first:last])
        for cycle in range(first + begin[index] + 2, first + end[index]):
            least = np.inf
            for back in range(1, min(_FARTHEST_REWIND + 1, cycle - first - begin[index])):
                now, then = cycles[cycle], cycles[cycle - back - 1]
                seam = _squared_distance(now[-_SEAM:], then[-_SEAM:]) * len(now) / _SEAM
                distance = _squared_distance(now, then) + _SEAM_WEIGHT * seam
                if distance < least:
                    least, rewind[cycle] = distance, back
