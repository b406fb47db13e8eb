"""The small steps of locking a recording to its voltage.

A stream takes them for each short block, where NumPy's calls would cost more than the work.
"""

import numpy as np

from sns_fast.base.units import (
    Amperes,
    Float32Array,
    Float64Array,
    FloatArray,
    Int64Array,
    Samples,
)
from sns_fast.kernels.jit import kernel


@kernel
def multiply(signal: Float32Array, scale: float) -> Float32Array:
    """A channel times its scale. What float32 cannot hold becomes infinite."""
    out, factor = np.empty(len(signal), np.float32), np.float32(scale)
    for at in range(len(signal)):
        out[at] = signal[at] * factor
    return out


@kernel
def zero_missing(voltage: Float32Array, current: Float32Array, counted: Samples) -> int:
    """Set both channels to zero where either is not finite.

    Returns how many of the first `counted` samples were so.
    """
    # The first loop has no branch, so that it uses vector instructions.
    finite = True
    for at in range(len(voltage)):
        finite &= (abs(voltage[at]) < np.float32(np.inf)) & (abs(current[at]) < np.float32(np.inf))
    if finite:
        return 0
    missing = 0
    for at in range(len(voltage)):
        if not (np.isfinite(voltage[at]) and np.isfinite(current[at])):
            voltage[at] = current[at] = 0
            if at < counted:
                missing += 1
    return missing


@kernel
def usual_gap(edges: Int64Array) -> float:
    """The mean of the gaps between rising `edges`, without those that are unlike their median."""
    gaps = len(edges) - 1
    # The upper median is found by bisection, since Numba takes seconds to compile a sort.
    median, above = 0, edges[-1] - edges[0]
    while median < above:
        middle, shorter = (median + above) // 2, 0
        for at in range(gaps):
            shorter += edges[at + 1] - edges[at] <= middle
        if shorter > gaps // 2:
            above = middle
        else:
            median = middle + 1
    total = count = 0
    for at in range(gaps):
        gap = edges[at + 1] - edges[at]
        if abs(gap - median) <= 1 + median // 25:
            total, count = total + gap, count + 1
    return total / count


@kernel
def spread_windows(samples: Samples, width: Samples, period: float) -> Int64Array:
    """The starts of even windows from one end of a signal to the other, at most `period` apart."""
    starts = np.empty(int(np.ceil((samples - width) / period)) + 1, np.int64)
    for window in range(len(starts)):
        starts[window] = window * (samples - width) // (len(starts) - 1)
    return starts


@kernel
def unwrap_turns(
    angles: Float64Array, starts: Int64Array, width: Samples, period: float
) -> tuple[Float64Array, Float64Array, Float64Array, float]:
    """Count the turns of the phase from window to window. A turn is one whole cycle.

    The angles repeat with each turn. They are unwrapped by adding up the turns that are expected
    between two windows, and the slip against those, which is under half a turn.

    Args:
        angles: The phase at the centre of each window in radians, of shape (windows,).
        starts: Those of `spread_windows`, of which there must be two.
        width: The samples in a window.
        period: The samples in a usual cycle.

    Returns:
        The fractional samples of the signal's start, of each centre and of the signal's end, of
        shape (windows + 2,); the turns at these; the slips, of shape (windows - 1,); and the
        greatest slip minus the least.
    """
    knots, turns = np.empty(len(starts) + 2), np.empty(len(starts) + 2)
    for window in range(len(starts)):
        knots[window + 1] = starts[window] + (width - 1) / 2
    knots[0], knots[-1] = -0.5, starts[-1] + width + 0.5

    slips = np.empty(len(starts) - 1)
    turns[1] = angles[0] / (2 * np.pi)
    gained, least, greatest = 0.0, np.inf, -np.inf
    for window in range(len(slips)):
        expected = (starts[window + 1] - starts[window]) / period
        measured = angles[window + 1] / (2 * np.pi) - angles[window] / (2 * np.pi)
        slip = (measured - expected + 0.5) % 1 - 0.5
        gained += expected + slip
        slips[window], turns[window + 2] = slip, turns[1] + gained
        least, greatest = min(least, slip), max(greatest, slip)

    # No window is centred on the first or the last cycle, so the nearest frequency is used there.
    before = (knots[1] - knots[0]) * (turns[2] - turns[1]) / (starts[1] - starts[0])
    after = (knots[-1] - knots[-2]) * (turns[-2] - turns[-3]) / (starts[-1] - starts[-2])
    turns[0], turns[-1] = turns[1] - before, turns[-2] + after
    return knots, turns, slips, greatest - least


@kernel
def count_directions(
    in_phase: FloatArray, rms: FloatArray, least: Amperes, power_factor: float
) -> tuple[int, int]:
    """Count the cycles that clearly draw power, and those that clearly feed it back.

    A cycle is clear if it has over `least` amperes RMS, and more than this power factor.
    `in_phase` is the part of each cycle's `rms` that is power. Both are of shape (cycles,).
    """
    drawing = feeding = 0
    limit = rms.dtype.type(least)
    for cycle in range(len(rms)):
        if rms[cycle] > limit and abs(in_phase[cycle]) > power_factor * rms[cycle]:
            if in_phase[cycle] > 0:
                drawing += 1
            else:
                feeding += 1
    return drawing, feeding
