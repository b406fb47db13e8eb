"""A library as the rendering kernels read it."""

from typing import NamedTuple

import numpy as np

from sns_fast.base.units import GRID, BoolArray, Float32Array, Int32Array, Int64Array, UInt8Array
from sns_fast.kernels.jit import kernel, summing_kernel

OFFSET, LENGTH, BEGIN, END = range(4)
"""The columns of `Bank.spans`, all in cycles.

They give where a signature starts in the library, how long it is, and where within it the steady
stretch begins and ends.
"""

HARMONICS = 40
"""The harmonics that can be varied. Those that the sampling rate cannot hold stay 0."""

PULSE, ROOT = 2 * HARMONICS, 2 * HARMONICS + 1
"""The last two columns of `Bank.harmonics`: how far the load is a rectifier, from 0 to 1, and the
square root of its fundamental's amplitude."""

# The harmonics from this one on show a rectifier's pulse. Motors and lamps have a third one too.
_FIRST_PULSE_HARMONIC = 4
# A load is wholly a rectifier if those harmonics carry this share of its RMS current.
_RECTIFIER_SHARE = 0.6
_NOISE_MARGIN = 3  # Noise is stronger at low frequencies, and we measure it only roughly.

REACH = 3
"""A change moves no sample by more than this many times its signature's peak."""


class Bank(NamedTuple):
    """The signatures, and all that rendering derives from them. Every array is contiguous."""

    current: Float32Array
    """The amperes of all signatures end to end, of shape (samples,)."""
    spans: Int64Array
    """The columns `OFFSET`, `LENGTH`, `BEGIN` and `END`, of shape (signatures, 4)."""
    rewind: UInt8Array
    """How many cycles a walk steps back from each cycle, or 0 if it cannot; (cycles,)."""
    watts: Float32Array
    """The active power of each cycle, of shape (cycles,)."""
    shares: Float32Array
    """How much of its signature's mean cycle each cycle holds, of shape (cycles,).

    It is about 1 in a steady stretch, where the part that is only noise has been taken out.
    """
    mean: Float32Array
    """Each signature's mean cycle in amperes, of shape (signatures, samples in a cycle)."""
    harmonics: Float32Array
    """The spectrum of each mean cycle, of shape (signatures, 2 * HARMONICS + 2).

    A row holds the amplitudes of the cosines, then those of the sines, then `PULSE` and `ROOT`.
    """
    peak: Float32Array
    """Each signature's largest current in amperes, of shape (signatures,)."""
    limit: Float32Array
    """The amperes by which each mean cycle may change and keep within `REACH`; (signatures,)."""
    label: Int32Array
    """Each signature's column in the targets, or a greater number for background; (signatures,)."""
    voltage: Float32Array
    """One cycle of the reference voltage in volts, of shape (samples in a cycle,)."""
    waves: Float32Array
    """One cycle of each harmonic's cosine, then of each one's sine; (2 * HARMONICS, width).

    The rows are padded with zeros, so that the width is a multiple of `simd.WIDE`.
    """
    profile: Float32Array
    """How strongly each harmonic varies, as `vary.profile` gives it; (9, HARMONICS)."""


@summing_kernel
def measure_watts(cycles: Float32Array, voltage: Float32Array, out: Float32Array) -> None:
    """Measure the active power of each cycle.

    Args:
        cycles: Amperes, of shape (cycles, samples in a cycle).
        voltage: Volts, of shape (samples in a cycle,).
        out: Receives watts, of shape (cycles,).
    """
    for row in range(len(cycles)):
        energy = 0.0
        for at in range(len(voltage)):
            energy += np.float64(cycles[row, at]) * voltage[at]
        out[row] = energy / len(voltage)


@kernel
def _fill_pulse_and_root(harmonics: Float32Array) -> None:
    """Fill in the last two columns of one row of `Bank.harmonics` from its amplitudes."""
    low = high = 0.0
    for n in range(HARMONICS):
        cosine, sine = np.float64(harmonics[n]), np.float64(harmonics[HARMONICS + n])
        power = cosine * cosine + sine * sine
        if n == 0:
            harmonics[ROOT] = np.sqrt(np.sqrt(power))
        if n + 1 < _FIRST_PULSE_HARMONIC:
            low += power
        else:
            high += power
    harmonics[PULSE] = min(np.sqrt(high / (low + high)) / _RECTIFIER_SHARE, 1) if high else 0


@kernel
def measure_shapes(
    cycles: Float32Array,
    spans: Int64Array,
    on: BoolArray,
    waves: Float32Array,
    shares: Float32Array,
    means: Float32Array,
    harmonics: Float32Array,
    peak: Float32Array,
    limit: Float32Array,
) -> None:
    """Measure each signature's mean cycle, and all that follows from it.

    The mean cycle is that of the steady stretch. In a signature without one, it is that of the
    cycles in which the load is on. Currents are summed as whole steps of the grid, so the order of
    a sum does not matter and every processor gets the same bits.

    Args:
        cycles: The library's amperes, of shape (cycles, samples in a cycle).
        spans: `Bank.spans`.
        on: Whether the load runs in each cycle, of shape (cycles,).
        waves: `Bank.waves`.
        shares: Receives `Bank.shares`.
        means: Receives `Bank.mean`.
        harmonics: Receives `Bank.harmonics`.
        peak: Receives `Bank.peak`.
        limit: Receives `Bank.limit`.
    """
    cycle, to_steps = cycles.shape[1], np.float32(1 / GRID)
    total, mean = np.empty(cycle, np.int64), np.empty(cycle, np.int32)
    for signature in range(len(spans)):
        first, length = spans[signature, OFFSET], spans[signature, LENGTH]
        begin, end = first + spans[signature, BEGIN], first + spans[signature, END]

        # Find the mean cycle and its harmonics.
        for at in range(cycle):
            total[at] = 0
        count = 0
        for row in range(first, first + length):
            if begin <= row < end or (begin == end and on[row]):
                count += 1
                for at in range(cycle):
                    total[at] += np.int32(cycles[np.uint64(row), at] * to_steps)
        mean_energy = 0
        for at in range(cycle):
            mean[at] = np.rint(total[at] / max(count, 1))
            means[signature, at] = mean[at] * GRID
            mean_energy += np.int64(mean[at]) * mean[at]
        for wave in range(len(waves)):
            amplitude = 0.0
            for at in range(cycle):
                amplitude += mean[at] * np.float64(waves[wave, at])
            harmonics[signature, wave] = amplitude * (2 * GRID / cycle)
        _fill_pulse_and_root(harmonics[signature])

        # Project each cycle on the mean cycle. What the projection leaves over is noise.
        highest, largest_share, swing, noise = np.int32(0), 1.0, 0.0, 0.0
        for row in range(first, first + length):
            product = energy = 0
            for at in range(cycle):
                steps = np.int32(cycles[np.uint64(row), at] * to_steps)
                product += np.int64(steps) * mean[at]
                energy += np.int64(steps) * steps
                highest = max(highest, np.int32(abs(steps)))
            share = shares[row] = product / max(mean_energy, 1)
            if begin <= row < end:
                swing += (share - 1) * (share - 1) * mean_energy
                noise += (energy - share * product) / cycle
            largest_share = max(largest_share, abs(shares[row]))

        # If a steady load's size swings no more than noise explains, the swing is noise as well.
        true_swing = max(1 - _NOISE_MARGIN * noise / swing, 0.0) if swing else 0.0
        for row in range(begin, end):
            shares[row] = 1 + true_swing * (shares[row] - 1)
        peak[signature] = highest * GRID
        limit[signature] = REACH * highest * GRID / largest_share
