"""Redraw locked cycles of current as an undistorted voltage would have drawn them."""

import numpy as np

from sns_fast.base.units import GRID, Float32Array, Float64Array, Samples
from sns_fast.kernels.jit import kernel, summing_kernel
from sns_fast.kernels.simd import blended_dot


@kernel
def read_displaced(
    signal: Float32Array,
    first: Samples,
    offsets: Float32Array,
    table: Float32Array,
    out: Float32Array,
) -> None:
    """Set `out[n]` to the value of `signal` at the fractional sample `first + n + offsets[n]`.

    `offsets` and `out` have the same shape, (samples,). `table` is an interpolating filter, laid
    out as for `resample_cpu`. The signal must reach half of the filter's taps past every position.
    """
    phases, taps = len(table) - 1, table.shape[1]
    for sample in range(len(out)):
        if offsets[sample] == 0:
            out[sample] = signal[first + sample]
            continue
        whole = np.floor(offsets[sample])
        phase = (offsets[sample] - whole) * phases
        row = min(int(phase), phases - 1)
        at = first + sample + int(whole) - taps // 2 + 1
        out[sample] = blended_dot(signal, at, table, row, taps, phase - row)


@summing_kernel
def _amplitude(cycle: Float32Array, wave: Float32Array) -> np.float32:
    """How much of `wave`, one period of a sine at any phase, is in `cycle`."""
    total = np.float32(0)
    for at in range(len(cycle)):
        total += cycle[at] * wave[at]
    return np.float32(total * 2 / len(cycle))


@kernel
def undistort_cycles(
    signal: Float32Array,
    first: Samples,
    supplies: Float32Array,
    places: Float64Array,
    table: Float32Array,
    out: Float32Array,
) -> None:
    """Correct each cycle of a current for the distortion of its voltage, and round it to the grid.

    Args:
        signal: The cycles end to end in amperes, with some spare ones at both ends; (samples,).
        first: The sample of `signal` at which the first true cycle begins.
        supplies: The corrections for some shapes of the voltage, of shape (shapes, 3, samples in a
            cycle). The first row holds the offsets at which the current is read. The others hold
            the error of that reading for each ampere of the fundamental's cosine, and of its sine.
        places: Each cycle's fractional index into `supplies`, of shape (cycles,). The cycle takes a
            blend of the two nearest.
        table: The interpolating filter, as for `read_displaced`.
        out: Receives amperes, of shape (cycles, samples in a cycle).
    """
    samples = out.shape[1]
    cosine, sine = np.empty(samples, np.float32), np.empty(samples, np.float32)
    for at in range(samples):
        cosine[at], sine[at] = np.cos(2 * np.pi * at / samples), np.sin(2 * np.pi * at / samples)
    supply = np.empty(supplies.shape[1:], np.float32)
    for cycle in range(len(out)):
        below = int(places[cycle])
        above, blend = min(below + 1, len(supplies) - 1), np.float32(places[cycle] - below)
        for row in range(len(supply)):
            for at in range(samples):
                low = supplies[below, row, at]
                supply[row, at] = low + blend * (supplies[above, row, at] - low)

        begin, drawn = first + cycle * samples, out[cycle]
        recorded = signal[begin : begin + samples]
        active, reactive = _amplitude(recorded, cosine), _amplitude(recorded, sine)
        read_displaced(signal, begin, supply[0], table, drawn)
        for at in range(samples):
            drawn[at] -= active * supply[1, at] + reactive * supply[2, at]
        # A pulse that has moved would draw a little more or less power than was measured.
        lost = active - _amplitude(drawn, cosine)
        # Adding zero turns -0.0 into 0.0, so that equal currents are equal bit for bit.
        for at in range(samples):
            drawn[at] = np.rint((drawn[at] + lost * cosine[at]) / GRID) * GRID + 0.0
