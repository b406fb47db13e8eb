"""Resample mains cycles with a tabulated low-pass filter."""

import numpy as np

from sns_fast.base.units import GRID, Amperes, Float32Array, Float64Array, FloatArray
from sns_fast.kernels.jit import kernel
from sns_fast.kernels.simd import blended_dot


@kernel
def _extend(signal: Float32Array, first: int, period: float, out: Float32Array) -> None:
    """Fill `out` from `signal[first:]`, which is continued past either end with its nearest cycle.

    `first` may be negative, and `period` is the length of a cycle in samples.
    """
    last = len(signal) - 1
    for tap in range(len(out)):
        at = float(first + tap)
        if at < 0:
            at += period * np.ceil(-at / period)
        elif at > last:
            at -= period * np.ceil((at - last) / period)
        below = min(max(int(at), 0), last - 1)
        out[tap] = signal[below] + (at - below) * (signal[below + 1] - signal[below])


@kernel
def resample_cpu(
    signal: Float32Array,
    begin: Float64Array,
    end: Float64Array,
    table: Float32Array,
    out: Float32Array,
) -> None:
    """Resample each cycle of a signal to the same number of evenly spaced samples.

    Args:
        signal: The recorded channel, of shape (samples,).
        begin: The fractional sample at which each cycle begins, of shape (cycles,).
        end: The fractional sample at which each ends, of the same shape.
        table: The filter, of shape (phases + 1, taps), where `taps` is a multiple of 16. Row p is
            for a point that lies p / phases of a sample past the tap `taps // 2 - 1`.
        out: Receives the cycles, of shape (cycles, samples in a cycle).
    """
    phases, taps, samples = len(table) - 1, table.shape[1], out.shape[1]
    edge, blends = np.empty(taps, np.float32), np.empty(samples, np.float32)
    shifts, rows = np.empty(samples, np.int32), np.empty(samples, np.int32)
    for cycle in range(len(out)):
        start, period = begin[cycle], end[cycle] - begin[cycle]
        step, origin = period / samples, np.floor(start)
        # The positions have a loop of their own, in 32 bits, so that it uses vector instructions.
        for sample in range(samples):
            position = start + np.int32(sample) * step
            whole = np.floor(position)
            phase = (position - whole) * phases
            row = min(np.floor(phase), phases - 1.0)
            shifts[sample], rows[sample], blends[sample] = whole - origin, row, phase - row
        earliest = int(origin) - taps // 2 + 1
        for sample in range(samples):
            first, lower, blend = earliest + shifts[sample], rows[sample], blends[sample]
            if 0 <= first <= len(signal) - taps:
                out[cycle, sample] = blended_dot(signal, first, table, lower, taps, blend)
            else:
                _extend(signal, first, period, edge)
                out[cycle, sample] = blended_dot(edge, 0, table, lower, taps, blend)


@kernel
def scale_to_grid(
    cycles: Float32Array, offset: Amperes, gain: FloatArray, out: Float32Array
) -> None:
    """Subtract an offset from the current, apply a gain, and round the result to the grid.

    Args:
        cycles: Amperes, of shape (cycles, samples in a cycle).
        offset: The sensor's reading at zero current.
        gain: The gain at each border of a cycle, of shape (cycles + 1,). It is linear in between.
        out: Receives amperes, of the shape of `cycles`.
    """
    samples = cycles.shape[1]
    for cycle in range(len(cycles)):
        first, slope = gain[cycle] / GRID, (gain[cycle + 1] - gain[cycle]) / GRID / samples
        for sample in range(samples):
            steps = np.rint((cycles[cycle, sample] - offset) * (first + slope * sample))
            # Adding zero turns -0.0 into 0.0, so that equal currents are equal bit for bit.
            out[cycle, sample] = steps * GRID + 0.0
