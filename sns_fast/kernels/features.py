"""The kernels of `sns_fast.features`. Each makes a single pass over the currents.

A frame is some whole mains cycles, and `frames` has the shape (frames, cycles, samples in a cycle).
"""

import numpy as np

from sns_fast.base.units import Float32Array
from sns_fast.kernels.jit import inner_kernel, kernel, summing_kernel

_POINTS_TO_A_PIXEL = 4


@kernel
def count_equal_cycles(voltage: Float32Array, tolerance: float) -> int:
    """Count the cycles of a voltage. The result is 0 unless they are whole, finite and alike.

    They are alike if none differs from the first by more than `tolerance` times its peak.
    """
    if len(voltage) == 0:
        return 0
    # The voltage turns negative once in each cycle. `&` has no branch, so the loop can use SIMD.
    count = int(voltage[0] < 0 and voltage[-1] >= 0)
    later = voltage[1:]
    for at in range(len(later)):
        count += (voltage[at] >= 0) & (later[at] < 0)
    if count == 0 or len(voltage) % count:
        return 0
    cycles = voltage.reshape(count, -1)
    limit = np.float32(tolerance * np.abs(cycles[0]).max())
    alike = 0
    for cycle in range(count):
        for at in range(cycles.shape[1]):
            # This is false for a sample that is NaN or infinite.
            alike += abs(cycles[cycle, at] - cycles[0, at]) <= limit
    return count if alike == len(voltage) else 0


@summing_kernel
def measure_power(
    frames: Float32Array, voltage: Float32Array, lagging: Float32Array, out: Float32Array
) -> None:
    """Write each frame's active power, reactive power and RMS current into `out[:, frame]`.

    `voltage` is one cycle, and `lagging` is its fundamental a quarter of a cycle later.
    """
    count, cycles, samples = frames.shape
    for frame in range(count):
        active = reactive = squares = np.float64(0)
        for cycle in range(cycles):
            # The sums of one cycle are short enough for float32, which is twice as fast.
            p = q = s = np.float32(0)
            for at in range(samples):
                value = frames[frame, cycle, at]
                p += value * voltage[at]
                q += value * lagging[at]
                s += value * value
            active += p
            reactive += q
            squares += s
        out[0, frame] = active / (cycles * samples)
        out[1, frame] = reactive / (cycles * samples)
        out[2, frame] = np.sqrt(squares / (cycles * samples))


@inner_kernel
def _sum_of_four(cycles: Float32Array, first: int, step: int, at: int) -> np.float32:
    """Add up the sample `at` of four cycles that lie `step` cycles apart."""
    front: np.float32 = cycles[first, at] + cycles[first + step, at]
    back: np.float32 = cycles[first + 2 * step, at] + cycles[first + 3 * step, at]
    return front + back


@kernel
def average_cycles(frames: Float32Array, out: Float32Array) -> None:
    """Write each frame's mean cycle into `out`, of shape (frames, samples in a cycle)."""
    count, cycles, samples = frames.shape
    eighth = cycles // 8
    # A long frame needs a total in float64. Adding several cycles first hides the cost of that.
    total = np.empty(samples)
    for frame in range(count):
        own = frames[frame]
        total[:] = 0
        # Memory delivers eight distant places at once nearly twice as fast as it delivers one.
        for cycle in range(eighth):
            for at in range(samples):
                first_half = _sum_of_four(own, cycle, eighth, at)
                second_half = _sum_of_four(own, cycle + 4 * eighth, eighth, at)
                total[at] += first_half + second_half
        done = 8 * eighth
        if cycles - done >= 4:
            for at in range(samples):
                total[at] += _sum_of_four(own, done, 1, at)
            done += 4
        for cycle in range(done, cycles):
            for at in range(samples):
                total[at] += own[cycle, at]
        for at in range(samples):
            out[frame, at] = total[at] / cycles


@summing_kernel
def split_active(
    frames: Float32Array, voltage: Float32Array, active: Float32Array, nonactive: Float32Array
) -> None:
    """Split each frame into the part that is in proportion to the voltage, and the rest.

    `voltage` is one cycle. `active` and `nonactive` have the shape of `frames`, and are filled.
    """
    count, cycles, samples = frames.shape
    squares = cycles * np.sum(voltage.astype(np.float64) ** 2)
    for frame in range(count):
        total = np.float64(0)
        for cycle in range(cycles):
            product = np.float32(0)
            for at in range(samples):
                product += frames[frame, cycle, at] * voltage[at]
            total += product
        conductance = np.float32(total / squares)
        for cycle in range(cycles):
            for at in range(samples):
                part = conductance * voltage[at]
                active[frame, cycle, at] = part
                nonactive[frame, cycle, at] = frames[frame, cycle, at] - part


@kernel
def draw_trajectories(cycles: Float32Array, voltage: Float32Array, out: Float32Array) -> None:
    """Add to each image the share of its cycle that the V-I curve spends in each pixel.

    `voltage` is one cycle from -1 to 1. The curve runs straight from each sample to the next.
    """
    count, samples = cycles.shape
    size = out.shape[1]
    half = size / 2
    for image in range(count):
        peak = total = 0.0
        for at in range(samples):
            peak = max(peak, abs(cycles[image, at]))
            total += cycles[image, at]
        if not np.isfinite(total):
            out[image] = np.nan
            continue
        scale = half / peak if peak else 0.0
        x, y = half + half * voltage[-1], half + scale * cycles[image, -1]
        for at in range(samples):
            dx, dy = half + half * voltage[at] - x, half + scale * cycles[image, at] - y
            points = _POINTS_TO_A_PIXEL * (int(max(abs(dx), abs(dy))) + 1)
            step = 1 / points
            for point in range(points):
                along = (point + 0.5) * step
                row, column = min(int(y + along * dy), size - 1), min(int(x + along * dx), size - 1)
                out[image, row, column] += step / samples
            x, y = x + dx, y + dy
