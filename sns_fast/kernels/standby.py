"""Tell the cycles in which an appliance works from those of its standby or warm-up."""

import numpy as np

from sns_fast.base.units import BoolArray, Cycles, Float32Array, Float64Array
from sns_fast.kernels.jit import kernel, summing_kernel

BLOCK: Cycles = 10
"""A level counts once it has held for this many cycles, which no inrush into a capacitor does."""
STANDBY = 1 / 4
"""Standby draws less than this share of the working power."""

# A motor that starts also draws far more than it does later. But its start is over within so many
# blocks, and takes at most so many times its running power.
_BLOCKS_PAST_A_START = 8
_MOST_IN_A_START = 15
# A motor that takes three blocks to start runs on more than 40 W.
_BLOCKS_OF_A_SLOW_START, _LEAST_AFTER_A_SLOW_START = 3, 40.0
_BLOCKS_AFTER_A_WARM_UP = 4  # A later level must hold for so many blocks to count as the work.
_SAME_LEVEL = 1.25  # Two powers within this factor are one level.
_PRECISION = 2.0**-16  # A median is found to this share of the largest value.
_LEAST_POWER_FACTOR = 0.1


@summing_kernel
def measure_cycles(
    cycles: Float32Array, voltage: Float32Array
) -> tuple[Float64Array, Float64Array]:
    """Measure the size of each cycle.

    Args:
        cycles: Amperes, of shape (cycles, samples in a cycle).
        voltage: One cycle in volts that begins at its peak, of shape (samples in a cycle,).

    Returns:
        The RMS amperes and the watts, each of shape (cycles,). The watts are at least a tenth of
        the apparent power, so that a capacitor has a level too.
    """
    rms, power = np.empty(len(cycles)), np.empty(len(cycles))
    for cycle in range(len(cycles)):
        squares = product = np.float32(0)
        for at in range(len(voltage)):
            squares += cycles[cycle, at] * cycles[cycle, at]
            product += cycles[cycle, at] * voltage[at]
        rms[cycle] = (squares / len(voltage)) ** 0.5
        apparent = rms[cycle] * voltage[0] / 2**0.5
        power[cycle] = max(abs(product) / len(voltage), _LEAST_POWER_FACTOR * apparent)
    return rms, power


@kernel
def median(values: Float64Array) -> float:
    """The upper median of values that are not negative.

    It is found by bisection, since Numba takes seconds to compile its own.
    """
    low, high = 0.0, 0.0
    for value in values:
        high = max(high, value)
    precision = high * _PRECISION
    while high - low > precision:
        middle, below = (low + high) / 2, 0
        for value in values:
            below += value < middle  # Without a branch, the loop uses vector instructions.
        if 2 * below <= len(values):
            low = middle
        else:
            high = middle
    return high


@kernel
def _block_levels(power: Float64Array) -> Float64Array:
    """The median power of each block of cycles. A last, short block overlaps the one before it."""
    levels = np.empty((len(power) + BLOCK - 1) // BLOCK)
    for block in range(len(levels)):
        end = min((block + 1) * BLOCK, len(power))
        levels[block] = median(power[max(end - BLOCK, 0) : end])
    return levels


@kernel
def least(values: Float64Array) -> float:
    """The smallest of the values. This compiles much faster than Numba's own `min` of an array."""
    smallest = np.inf
    for value in values:
        smallest = min(smallest, value)
    return smallest


@kernel
def _highest_held(levels: Float64Array) -> Float64Array:
    """Element n of the result is the highest level that n blocks in a row reach.

    `levels` has the shape (blocks,), and the result the shape (_BLOCKS_PAST_A_START + 1,).
    """
    highest = np.zeros(_BLOCKS_PAST_A_START + 1)
    for first in range(len(levels)):
        lowest = np.inf
        for blocks in range(1, min(len(highest), len(levels) - first + 1)):
            lowest = min(lowest, levels[first + blocks - 1])
            highest[blocks] = max(highest[blocks], lowest)
    return highest


@kernel
def find_standby(power: Float64Array) -> tuple[BoolArray, Float64Array]:
    """Find the cycles of a signature that are standby or warm-up.

    Args:
        power: The watts of each cycle, of shape (cycles,).

    Returns:
        Whether each cycle is standby, and the working power in watts that it was compared with.
        Both have the shape (cycles,). The working power is a level that outlasts a motor's start,
        or one that the load rises to later.
    """
    levels = _block_levels(power)
    held = _highest_held(levels)
    working, later, waiting = np.empty(len(power)), 0.0, 0.0
    for block in range(len(levels) - 1, -1, -1):
        later = max(later, least(levels[block : block + _BLOCKS_AFTER_A_WARM_UP]))
        for at in range(block * BLOCK, min((block + 1) * BLOCK, len(power))):
            working[at] = max(held[_BLOCKS_PAST_A_START], later)
        if block == 0 and levels[0] < STANDBY * later:
            waiting = levels[0]

    # A power under this is standby wherever in the signature it occurs.
    anywhere = max(
        held[1] / _MOST_IN_A_START,
        min(STANDBY * held[_BLOCKS_OF_A_SLOW_START], _LEAST_AFTER_A_SLOW_START),
        _SAME_LEVEL * waiting,  # The load may go back to the level at which it waited.
    )
    standby, run = np.zeros(len(power), np.bool_), 0
    for at in range(len(power)):
        run = run + 1 if power[at] < max(STANDBY * working[at], anywhere) else 0
        # Shorter dips belong to the work, as those of an induction cooker do.
        if run >= BLOCK:
            first_unmarked = at + 1 - BLOCK if run == BLOCK else at
            for marked in range(first_unmarked, at + 1):
                standby[marked] = True
    return standby, working


@kernel
def states(
    rms: Float64Array, power: Float64Array, on: BoolArray, standby: BoolArray
) -> Float64Array:
    """Summarise the states of a signature, given four arrays of shape (cycles,).

    Returns:
        Median watts and RMS amperes, of shape (1 + blocks of standby, 2). The first row is for the
        cycles in which the load works, and each further row for one block of standby.
    """
    found = np.empty((1 + len(power) // BLOCK, 2))
    watts, amperes, count = np.empty(len(power)), np.empty(len(power)), 0
    rows, run = 1, 0
    for at in range(len(power)):
        if on[at] and not standby[at]:
            watts[count], amperes[count] = power[at], rms[at]
            count += 1
        run = run + 1 if standby[at] else 0
        if run == BLOCK:
            block = slice(at + 1 - BLOCK, at + 1)
            found[rows, 0], found[rows, 1] = median(power[block]), median(rms[block])
            rows, run = rows + 1, 0
    found[0, 0], found[0, 1] = median(watts[:count]), median(amperes[:count])
    return found[:rows]
