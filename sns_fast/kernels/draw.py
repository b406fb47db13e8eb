"""Random draws that depend only on a key and an example's index, so any worker gets the same."""

import numpy as np

from sns_fast.base.units import Float64Array, Int64Array
from sns_fast.kernels.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64 steps its state by 2**64 / the golden ratio.


@kernel
def split_mix(state: np.uint64, index: int) -> np.uint64:
    """Output number `index` of SplitMix64 (Steele, Lea and Flood, 2014)."""
    value = state + np.uint64(index + 1) * _GOLDEN
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def uniform(key: np.uint64, row: int, draw: int) -> float:
    """The random number in [0, 1) that the example `row` gets as its draw number `draw`."""
    return float(np.int64(split_mix(split_mix(key, row), draw) >> np.uint64(11))) * 2.0**-53


@kernel
def fill_uniform(key: np.uint64, rows: Int64Array, out: Float64Array) -> None:
    """Fill `out`, of shape (examples, draws), with numbers in [0, 1) for the examples `rows`."""
    for row in range(len(rows)):
        for draw in range(out.shape[1]):
            out[row, draw] = uniform(key, rows[row], draw)


@kernel
def choose_distinct(key: np.uint64, sizes: Int64Array, counts: Int64Array, out: Int64Array) -> None:
    """Draw distinct integers for each group, by Floyd's algorithm.

    Args:
        key: The key of the draws.
        sizes: Each group's integers are under this, of shape (groups,).
        counts: How many integers each group gets, of shape (groups,).
        out: Receives the integers of all groups end to end, of shape (counts.sum(),).
    """
    first = 0
    for group in range(len(sizes)):
        chosen = out[first : first + counts[group]]
        for draw in range(len(chosen)):
            top = sizes[group] - len(chosen) + draw
            value = int(uniform(key, group, draw) * (top + 1))
            # A group has a few thousand integers at most, so a scan is enough to find a repeat.
            # It has no branch, so that it uses vector instructions.
            taken = False
            for earlier in range(draw):
                taken |= chosen[earlier] == value
            chosen[draw] = top if taken else value
        first += len(chosen)
