"""Random draws that depend only on a key and an example's index, so any worker gets the same."""

import numpy as np

from sns_fast.kernels.jit import kernel
from sns_fast.units import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FURTHER_CHANCE = 0.25


@kernel
def _split_mix(state: np.uint64, index: int) -> np.uint64:
    """Output number `index` of SplitMix64 (Steele, Lea and Flood, 2014)."""
    value = state + np.uint64(index + 1) * _GOLDEN
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def uniform(key: np.uint64, row: int, draw: int) -> float:
    """A number in [0, 1)."""
    return float(_split_mix(_split_mix(key, row), draw) >> np.uint64(11)) * 2.0**-53


@kernel
def fill_uniform(key: np.uint64, rows: Array, out: Array) -> None:
    """Fill `out[row, draw]` with numbers in [0, 1)."""
    for row in range(len(rows)):
        for draw in range(out.shape[1]):
            out[row, draw] = uniform(key, rows[row], draw)


@kernel
def choose_labels(key: np.uint64, rows: Array, loads: Array, weights: Array, out: Array) -> None:
    """Draw `loads[row]` labels in turn, by weight and without replacement; pad with -1."""
    left = np.empty(len(weights))
    for row in range(len(rows)):
        for label in range(len(left)):
            left[label] = weights[label]
        for slot in range(out.shape[1]):
            chosen = -1
            if slot < loads[row]:
                total = 0.0
                for weight in left:
                    total += weight
                target = uniform(key, rows[row], slot) * total
                for label in range(len(left)):
                    if left[label] > 0:
                        chosen = label
                        target -= left[label]
                        if target < 0:
                            break
                left[chosen] = 0
            out[row, slot] = chosen


@kernel
def choose_distinct(key: np.uint64, sizes: Array, counts: Array, out: Array) -> None:
    """For each group in turn, draw `counts[group]` distinct integers under `sizes[group]`.

    Floyd's algorithm. A plan has at most some thousands to a group, so a scan finds repeats.
    """
    first = 0
    for group in range(len(sizes)):
        chosen = out[first : first + counts[group]]
        for draw in range(len(chosen)):
            top = sizes[group] - len(chosen) + draw
            value = int(uniform(key, group, draw) * (top + 1))
            taken = False
            for earlier in range(draw):
                taken |= chosen[earlier] == value
            chosen[draw] = top if taken else value
        first += len(chosen)


@kernel
def add_devices(
    key: np.uint64, rows: Array, members: Array, peers: Array, device: Array, slots: int, out: Array
) -> None:
    """Fill some of the slots after the first `slots` with other devices of the labels in those.

    `members[peers[s, 0]:peers[s, 1]]` are the signatures with the label of s. A device that is on
    already is not added, so a label with a single device stays single.
    """
    for row in range(len(rows)):
        present = 0
        while present < slots and out[row, present] >= 0:
            present += 1
        for slot in range(slots, out.shape[1] if present else 0):
            if uniform(key, rows[row], 3 * slot) >= _FURTHER_CHANCE:
                continue
            first, end = peers[out[row, int(uniform(key, rows[row], 3 * slot + 1) * present)]]
            chosen = members[first + int(uniform(key, rows[row], 3 * slot + 2) * (end - first))]
            taken = False
            for other in out[row, :slot]:
                taken |= other >= 0 and device[other] == device[chosen]
            out[row, slot] = -1 if taken else chosen
