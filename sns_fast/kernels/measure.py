"""Measurements that take a single pass over one channel of a raw recording.

`signal` is always that channel, of shape (samples,).
"""

import numpy as np

from sns_fast.base.units import ComplexArray, Float32Array, Float64Array, Int64Array
from sns_fast.kernels.jit import kernel, summing_kernel


@summing_kernel
def mean_and_spread(signal: Float32Array) -> tuple[float, float]:
    """The signal's mean, and its RMS about that mean. They are not finite if a sample is not."""
    total = squares = 0.0
    for at in range(len(signal)):
        value = np.float64(signal[at])
        total += value
        squares += value * value
    mean = total / len(signal)
    return mean, np.sqrt(abs(squares / len(signal) - mean * mean))


@kernel
def rising_edges(signal: Float32Array, low: float, high: float) -> Int64Array:
    """The samples at which the signal passes `high` after having been under `low`; (edges,).

    With two levels, ripple near one of them cannot add an edge.
    """
    edges = np.empty(len(signal) // 2 + 1, np.int64)
    count = at = 0
    while True:
        while at < len(signal) and not signal[np.uint64(at)] < low:
            at += 1
        while at < len(signal) and not signal[np.uint64(at)] > high:
            at += 1
        if at == len(signal):
            return edges[:count]
        edges[count] = at
        count += 1


@summing_kernel
def correlate(
    signal: Float32Array,
    starts: Int64Array,
    cosine: Float32Array,
    sine: Float32Array,
    out: ComplexArray,
) -> None:
    """Take the complex dot product of windows of the signal with `cosine - 1j * sine`.

    Args:
        signal: The channel.
        starts: The first sample of each window, of shape (windows,).
        cosine: Of shape (samples in a window,).
        sine: Of the same shape.
        out: Receives the products, of shape (windows,).
    """
    for window in range(len(starts)):
        part = signal[starts[window] :]
        real = imaginary = np.float32(0)
        for at in range(len(cosine)):
            real += part[at] * cosine[at]
            imaginary += part[at] * sine[at]
        out[window] = complex(real, -imaginary)


@summing_kernel
def cycle_spreads(signal: Float32Array, peaks: Float64Array, out: Float64Array) -> None:
    """Fill `out`, of shape (cycles,), with each cycle's RMS about its own mean.

    `peaks` are the fractional samples between which the cycles lie, of shape (cycles + 1,).
    """
    for cycle in range(len(out)):
        part = signal[max(int(peaks[cycle] + 0.5), 0) : int(peaks[cycle + 1] + 0.5)]
        out[cycle] = mean_and_spread(part)[1]


@summing_kernel
def count_equal(signal: Float32Array, level: np.float32) -> tuple[int, int]:
    """Count the samples that equal `level`, and those among them that follow two more such."""
    # The loop has no branch, so that it uses vector instructions.
    equal = in_runs = 0
    for at in range(len(signal) - 2):
        here = signal[at + 2] == level
        equal += here
        in_runs += here & (signal[at + 1] == level) & (signal[at] == level)
    return equal, in_runs


@kernel
def next_level(signal: Float32Array, extreme: np.float32) -> np.float32:
    """The sample that is nearest to `extreme` on the side of zero, or zero if there is none."""
    # Floats of one sign sort like their bits, and integer maxima use SIMD.
    bits = signal.view(np.uint32)
    limit = np.float32(extreme).view(np.uint32)
    nearest = np.uint32(limit & 0x80000000)
    for at in range(len(bits)):
        nearest = max(nearest, bits[at] if bits[at] < limit else np.uint32(0))
    return np.uint32(nearest).view(np.float32)
