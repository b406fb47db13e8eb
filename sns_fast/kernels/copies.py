"""Fingerprints of a signature's noise, which a copy shares and a second recording does not."""

import numpy as np

from sns_fast.base.units import (
    Cycles,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt64Array,
)
from sns_fast.kernels.jit import kernel, summing_kernel

_BITS = 8  # Each cycle gives so many bits, so a key of 64 bits spans eight cycles.
_KEY_CYCLES = 64 // _BITS
_FEWEST_CYCLES = 4
_LONGEST_CAPTURE: Cycles = 32
_LONGEST_PATTERN: Cycles = 12
# A load has a pattern if cycles that lie a period apart differ by this share of the usual change.
_PATTERN_CHANGE = 1 / 6
_OWN_LAGS = 16  # A signature is compared with itself at so many shifts.
_COMPARED_KEYS = 8
# A copy's distance is under this share of the distance between a signature's own cycles.
_COPY_DISTANCE = 0.6
_FEWEST_SHARED_KEYS = 12  # These span 21 cycles.


@kernel
def _differing_bits(first: np.uint64, second: np.uint64) -> int:
    # LLVM turns this loop into one instruction.
    bits, count = first ^ second, 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count


@kernel
def _distance(first: UInt64Array, second: UInt64Array) -> float:
    """The mean number of bits in which two runs of keys differ, from a few evenly spread keys."""
    shared = min(len(first), len(second))
    total = count = 0
    for at in range(0, shared, max(shared // _COMPARED_KEYS, _KEY_CYCLES)):
        total += _differing_bits(first[at], second[at])
        count += 1
    return total / count


@kernel
def recorded_cycles(cycles: Float32Array) -> Cycles:
    """Count the cycles that were really recorded, of `cycles` of shape (cycles, samples).

    A short capture is repeated forwards and backwards, so it ends where a cycle exactly equals the
    one before it. Any other signature counts in full.
    """
    for cycle in range(1, min(len(cycles), _LONGEST_CAPTURE)):
        same = 0
        while same < cycles.shape[1] and cycles[cycle, same] == cycles[cycle - 1, same]:
            same += 1
        if same == cycles.shape[1]:
            return cycle
    return len(cycles)


@kernel
def _folded(cycles: Float32Array) -> Float32Array:
    """Add the two halves of each cycle, and sum the result in eight parts: (cycles, _BITS)."""
    samples = cycles.shape[1]
    sums = np.zeros((len(cycles), _BITS), np.float32)
    for cycle in range(len(cycles)):
        for part in range(2 * _BITS):
            total = np.float32(0)
            for at in range(part * samples // (2 * _BITS), (part + 1) * samples // (2 * _BITS)):
                total += cycles[cycle, np.uint64(at)]
            sums[cycle, part % _BITS] += total
    return sums


@summing_kernel
def _mean_change(values: Float32Array, lag: int) -> float:
    """The mean absolute difference between values that lie `lag` places apart."""
    earlier, later, total = values[:-lag], values[lag:], np.float32(0)
    for at in range(len(later)):
        total += abs(later[at] - earlier[at])
    return float(total / len(later))


@kernel
def _period(sums: Float32Array) -> Cycles:
    """The cycles after which a load repeats, given the result of `_folded`.

    This is 1, unless the load is switched on and off in a pattern of whole cycles.
    """
    values = sums.reshape(-1)
    usual = _mean_change(values, sums.shape[1])
    for period in range(2, min(_LONGEST_PATTERN, len(sums) // 4) + 1):
        if _mean_change(values, period * _BITS) < _PATTERN_CHANGE * usual:
            return period
    return 1


@kernel
def fingerprint(cycles: Float32Array) -> tuple[UInt64Array, float]:
    """Describe a signature's noise by a key of 64 bits for each run of eight cycles.

    Adding the two halves of a cycle cancels the odd harmonics, and with them most of a load. Each
    bit says whether one eighth of what is left lies above the mean of the cycles before and after.
    So the keys do not depend on the scale, or on the cycle at which the recording begins.

    Args:
        cycles: Amperes, of shape (cycles, samples in a cycle).

    Returns:
        The keys, of shape (keys,), and the number of bits by which a copy's keys may differ. A very
        short signature has no keys.
    """
    if len(cycles) < _FEWEST_CYCLES:
        return np.empty(0, np.uint64), 0.0
    sums = _folded(cycles)
    period = _period(sums)
    inner = len(cycles) - 2 * period
    spanned = min(inner, _KEY_CYCLES)
    keys, key = np.empty(inner + 1 - spanned, np.uint64), np.uint64(0)
    for cycle in range(inner):
        for bit in range(_BITS):
            around = sums[cycle, bit] + sums[cycle + 2 * period, bit]
            key = (key << np.uint64(1)) | np.uint64(2 * sums[cycle + period, bit] > around)
        if cycle + 1 >= spanned:
            keys[cycle + 1 - spanned] = key << np.uint64(64 - _BITS * spanned)
    # A load with a ripple, or with no noise at all, resembles itself at other times. It then also
    # resembles a second recording of it, so a copy must be closer than that.
    own = _BITS * spanned / 2
    for lag in range(1, min(_OWN_LAGS + 1, len(keys))):
        own = min(own, _distance(keys, keys[lag:]))
    return keys, _COPY_DISTANCE * own


@kernel
def match_neighbours(
    keys: UInt64Array,
    order: Int64Array,
    owner: Int32Array,
    bounds: Int64Array,
    allowed: Float64Array,
) -> Int32Array:
    """Find the pairs of signatures whose keys are close enough for one to be a copy.

    In sorted order, a key lies beside the one that shares the most leading bits with it. So only
    neighbours need to be compared.

    Args:
        keys: The keys of all signatures end to end, of shape (keys,).
        order: Indexes into `keys`, sorted by their key. It may be a part of the whole order.
        owner: The signature of each key, of shape (keys,).
        bounds: Where each signature's keys begin, and the last one's end; (signatures + 1,).
        allowed: The bits by which a copy's keys may differ, of shape (signatures,).

    Returns:
        An array of shape (matches, 4). A row holds two signatures, the cycle of the first at which
        the second starts, and their distance in bits.
    """
    found, count = np.empty((len(order), 4), np.int32), 0
    for rank in range(1, len(order)):
        here, there = min(order[rank - 1], order[rank]), max(order[rank - 1], order[rank])
        first, second = owner[here], owner[there]
        limit = min(allowed[first], allowed[second])
        if first == second or _differing_bits(keys[here], keys[there]) >= limit:
            continue
        start = (here - bounds[first]) - (there - bounds[second])
        ours = keys[bounds[first] : bounds[first + 1]]
        theirs = keys[bounds[second] : bounds[second + 1]]
        needed = min(len(ours), len(theirs), _FEWEST_SHARED_KEYS)
        ours, theirs = ours[max(start, 0) :], theirs[max(-start, 0) :]
        if min(len(ours), len(theirs)) < needed:
            continue
        distance = _distance(ours, theirs)
        if distance < limit:
            found[count, 0], found[count, 1] = first, second
            found[count, 2], found[count, 3] = start, int(distance)
            count += 1
    return found[:count]
