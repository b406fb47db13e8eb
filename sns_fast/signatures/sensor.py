"""Tell what a current sensor added from what the appliance drew."""

import numpy as np

from sns_fast.base.units import Amperes, BoolArray, Float32Array, Float64Array, FloatArray, Samples
from sns_fast.kernels.measure import count_equal, cycle_spreads, next_level
from sns_fast.kernels.resample import resample_cpu
from sns_fast.signatures.phase import ResampleKernel, resample

_IDLE_CYCLES = 3


def read_cycles(
    current: Float32Array,
    peaks: Float64Array,
    cycle: Samples,
    on_threshold: Amperes,
    kernel: ResampleKernel = resample_cpu,
) -> tuple[Float32Array, FloatArray, Amperes]:
    """Cut a current into cycles, and find the sensor's offset.

    Args:
        current: Amperes as recorded, of shape (samples,).
        peaks: The voltage's peaks in fractional samples, of shape (cycles + 1,).
        cycle: The number of samples that each cycle is resampled to.
        on_threshold: The RMS current above which a load may be on.
        kernel: Resamples the current, on the CPU or on a GPU.

    Returns:
        The amperes with the offset still in them, of shape (cycles, cycle); each cycle's RMS
        without the offset, of shape (cycles,); and the offset.
    """
    cycles = resample(current, peaks[:-1], peaks[1:], cycle, kernel)
    means, spreads = cycles.sum(axis=1) / cycle, np.empty(len(cycles))
    cycle_spreads(current, peaks, spreads)
    offset = sensor_offset(cycles, means, idle=spreads < on_threshold / 2)
    # A reading that does not alternate at all is no load, whatever its level.
    rms = np.where(spreads > max(on_threshold / 2, 1e-5), np.hypot(spreads, means - offset), 0)
    return cycles, rms, offset


def sensor_offset(cycles: Float32Array, means: FloatArray, idle: BoolArray) -> Amperes:
    """The sensor's reading at zero current, from the `cycles` and the `means` of each.

    Idle cycles show it directly. If there are too few, the direct current (DC) is taken for the
    offset, unless the load conducts in one direction only. Such a load has DC of its own, and also
    the even harmonics that come with it.
    """
    if np.count_nonzero(idle) >= _IDLE_CYCLES:
        return _upper_median(means[idle])
    samples = cycles.shape[1]
    shape = cycles.sum(axis=0, dtype=np.float64) / len(cycles)
    spectrum = np.fft.rfft(shape) / samples
    energy = np.abs(spectrum) ** 2
    if energy[2::2].sum() > 0.1 * energy[1:].sum():
        # Half a cycle from its peak a pure half-wave load is blocked: the current is flat, at zero.
        opposite = np.abs(shape - spectrum[0].real).argmax() + samples // 2
        blocked = shape.take(opposite + np.arange(-(samples // 10), samples // 10 + 1), mode="wrap")
        if np.ptp(blocked) < 0.02 * np.ptp(shape):
            return _upper_median(blocked)
    # A current in one direction has from 1 (narrow pulses) to 3 (half sines) times as much DC as
    # second harmonic. That harmonic peaks in the direction of the DC, at the peak of either the
    # voltage or the fundamental.
    dc, second = spectrum[0].real, spectrum[2]
    aligned = dc * second.real > 0 or dc * (second * spectrum[1].conjugate() ** 2).real > 0
    one_way = aligned and 0.8 * abs(second) < abs(dc) < 4 * abs(second)
    if one_way and energy[2] > 1e-3 * energy[1]:
        return 0.0
    # An inrush moves the mean, and bursts of half cycles move the median. An offset moves both, so
    # the smaller of the two is the safer estimate.
    return min(float(dc), _upper_median(means), key=abs)


def is_clipped(current: Float32Array) -> bool:
    """Whether the raw current sits at its extreme far more often than at the next level."""
    extremes = current.max(), current.min()
    for level in extremes:
        # A half-wave load rests at zero, which is its extreme on one side.
        if abs(level) < max(map(abs, extremes)) / 2:
            continue
        hits, in_runs = count_equal(current, level)
        # A coarsely quantised crest is flat too, but at most 2.4 times as long as the next step.
        if in_runs > 0 and hits > 4 * count_equal(current, next_level(current, level))[0]:
            return True
    return False


def _upper_median(values: FloatArray) -> float:
    """The upper median, at a tenth of the cost of `np.median` on so few values."""
    return float(np.sort(values)[len(values) // 2])
