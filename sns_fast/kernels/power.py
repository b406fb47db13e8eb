"""Passes over household power readings.

`times` are in seconds, and may be integers or floats. All arrays have a single axis.
"""

import numpy as np

from sns_fast.base.units import (
    Array,
    Float32Array,
    FloatArray,
    Int64Array,
    IntArray,
    Seconds,
    Watts,
)
from sns_fast.kernels.jit import kernel, summing_kernel


@kernel
def count_steps(times: Array) -> tuple[int, int]:
    """Count the times that are earlier than the one before them, and those that are equal to it."""
    # The loop has no branch, so that it uses vector instructions.
    earlier = equal = 0
    for at in range(len(times) - 1):
        earlier += times[at + 1] < times[at]
        equal += times[at + 1] == times[at]
    return earlier, equal


@kernel
def time_weighted_means(
    times: Array, watts: FloatArray, hold: Seconds, start: Seconds, period: Seconds, out: FloatArray
) -> None:
    """Average readings over bins, each reading weighted by the time that it lasts.

    Args:
        times: The sorted times of the readings, of shape (readings,).
        watts: The readings, of the same shape. A reading that is NaN covers no time.
        hold: A reading lasts until the next one, but no longer than this.
        start: When the first bin begins.
        period: The length of a bin.
        out: Receives watts, of shape (bins,). A bin that is less than half covered gets NaN.
    """
    reading, last = 0, len(times) - 1
    for index in range(len(out)):
        low = start + index * period
        high, energy, covered = low + period, 0.0, 0.0
        while reading <= last:
            at = np.uint64(reading)
            begin, end = float(times[at]), times[at] + hold
            if reading < last:
                end = min(end, float(times[at + np.uint64(1)]))
            overlap = min(end, high) - max(begin, low)
            if overlap > 0 and not np.isnan(watts[at]):
                energy += overlap * watts[at]
                covered += overlap
            if end > high:
                break
            reading += 1
        out[index] = energy / covered if 2 * covered >= period else np.nan


@kernel
def count_on(
    times: Array,
    watts: FloatArray,
    threshold: Watts,
    gap: Seconds,
    own: Seconds,
    start: int,
    out: IntArray,
) -> None:
    """Add one to the count of each second in which a meter reads above a threshold.

    Args:
        times: The sorted times of the readings, of shape (readings,).
        watts: The readings, of the same shape.
        threshold: A reading above this counts as on.
        gap: A reading lasts until the next one, if that is at most this far away.
        own: How long a reading lasts otherwise.
        start: The time of the first second in `out`.
        out: The counts, of shape (seconds,).
    """
    for at in range(len(times)):
        if watts[at] > threshold:
            begin = float(times[at])
            near = at + 1 < len(times) and times[at + 1] - begin <= gap
            end = float(times[at + 1]) if near else begin + own
            first_second = int(np.ceil(begin)) - start
            end_second = min(int(np.ceil(end)) - start, len(out))
            for second in range(first_second, end_second):
                out[np.uint64(second)] += 1


@kernel
def count_values(values: IntArray, out: Int64Array) -> None:
    """Add one to `out[value]` for each value. `np.bincount` would first copy them all to int64."""
    for value in values:
        out[value] += 1


@summing_kernel
def moments(values: FloatArray, about: float) -> tuple[float, float]:
    """The mean of the values, and their RMS distance from `about`."""
    total = squares = 0.0
    for at in range(len(values)):
        total += values[at] - about
        squares += (values[at] - about) ** 2
    return about + total / len(values), np.sqrt(squares / len(values))


@kernel
def best_split(ordered: FloatArray, mean: float) -> int:
    """Count the sorted values that form the lower of the two best clusters, or 0 if all are equal.

    The split with the least spread within the clusters has the most spread between them. With k of
    the n values in the lower cluster, that is in proportion to d^2 / (k (n - k)), where d is the
    sum of their deviations from `mean`, the mean of all values.
    """
    best, split, deviation = 0.0, 0, 0.0
    for count in range(1, len(ordered)):
        deviation += ordered[count - 1] - mean
        pairs = float(count) * (len(ordered) - count)
        if deviation * deviation > best * pairs and ordered[count] != ordered[count - 1]:
            best, split = deviation * deviation / pairs, count
    return split


@kernel
def activation_status(
    watts: FloatArray, threshold: Watts, min_off: float, min_on: float, out: Float32Array
) -> None:
    """Label each sample as ON or OFF. Short gaps are bridged first, and short runs dropped then.

    Args:
        watts: The power, of shape (samples,). A run never goes on across a NaN.
        threshold: A sample is on from this power up.
        min_off: A gap of fewer samples than this is bridged.
        min_on: A run of fewer samples than this, with its bridged gaps, is dropped.
        out: Receives 1 for ON, 0 for OFF and NaN for NaN, of shape (samples,).
    """
    # The open run is `first:end`. One step past the last sample closes the last run.
    first = end = -1
    for at in range(len(watts) + 1):
        missing = at == len(watts) or np.isnan(watts[at])
        on = not missing and watts[at] >= threshold
        if at < len(watts):
            out[at] = np.nan if missing else 0
        if first >= 0 and (missing or (on and at > end and at - end >= min_off)):
            if end - first >= min_on:
                out[first:end] = 1
            first = -1
        if on:
            if first < 0:
                first = at
            end = at + 1


@summing_kernel
def levels_and_error(watts: FloatArray, status: Float32Array) -> tuple[Watts, Watts, Watts, float]:
    """Describe a series by two levels of power, one for OFF and one for ON.

    Args:
        watts: The power, of shape (samples,).
        status: 1, 0 or NaN, of the same shape. Samples with NaN are left out.

    Returns:
        The mean power when off, the mean power when on, the mean absolute error of replacing the
        power by these two, and the share of the samples that are on.
    """
    off_sum = on_sum = 0.0
    off_count = on_count = 0
    # Both loops add to every sum at every sample, so that they use vector instructions.
    for at in range(len(watts)):
        off_sum += watts[at] if status[at] == 0 else 0.0
        on_sum += watts[at] if status[at] == 1 else 0.0
        off_count += status[at] == 0
        on_count += status[at] == 1
    count = off_count + on_count
    overall = (off_sum + on_sum) / count
    off = off_sum / off_count if off_count else overall
    on = on_sum / on_count if on_count else overall
    error = 0.0
    for at in range(len(watts)):
        level = on if status[at] == 1 else off
        error += abs(watts[at] - level) if status[at] >= 0 else 0.0
    return off, on, error / count, on_count / count
