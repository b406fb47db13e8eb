"""Random draws that depend only on a key and an example's index, so any worker gets the same."""

import numpy as np

from sns_fast.kernels.jit import kernel
from sns_fast.units import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_RANDOM_STARTS = 16


@kernel
def _split_mix(state: np.uint64, index: int) -> np.uint64:
    """Output number `index` of SplitMix64 (Steele, Lea and Flood, 2014)."""
    value = state + np.uint64(index + 1) * _GOLDEN
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def _uniform(key: np.uint64, row: int, draw: int) -> float:
    return float(_split_mix(_split_mix(key, row), draw) >> np.uint64(11)) * 2.0**-53


@kernel
def fill_uniform(key: np.uint64, rows: Array, out: Array) -> None:
    """Fill `out[row, draw]` with numbers in [0, 1)."""
    for row in range(len(rows)):
        for draw in range(out.shape[1]):
            out[row, draw] = _uniform(key, rows[row], draw)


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
                target = _uniform(key, rows[row], slot) * total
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
            value = int(_uniform(key, group, draw) * (top + 1))
            taken = False
            for earlier in range(draw):
                taken |= chosen[earlier] == value
            chosen[draw] = top if taken else value
        first += len(chosen)


@kernel
def choose_starts(
    key: np.uint64,
    rows: Array,
    signature: Array,
    first_cycle: Array,
    on_before: Array,
    window: int,
    min_on: int,
    out: Array,
) -> None:
    """Draw each load's start, in cycles, so that it is on for `min_on` cycles of the window.

    Signature s spans the library's cycles `first_cycle[s:s + 2]`, and `on_before[c]` counts the
    cycles before c in which a load is on. A load that is never on for so long gets the most it can.
    """
    for row in range(len(rows)):
        for slot in range(signature.shape[1]):
            out[row, slot] = 0
            if signature[row, slot] < 0:
                continue
            first, end = first_cycle[signature[row, slot]], first_cycle[signature[row, slot] + 1]
            overlap = min(min_on, end - first, window)
            wanted = min(overlap, on_before[end] - on_before[first])
            earliest = overlap - (end - first)
            choices = window - overlap - earliest + 1
            best, choice = -1, 0
            # Only a signature with pauses needs a second try, and only a sparse one the scan.
            for attempt in range(_RANDOM_STARTS + choices):
                if attempt < _RANDOM_STARTS:
                    choice = int(
                        _uniform(key, rows[row], slot * _RANDOM_STARTS + attempt) * choices
                    )
                else:
                    choice = (choice + 1) % choices
                start = earliest + choice
                seen = (
                    on_before[min(first - start + window, end)] - on_before[first - min(start, 0)]
                )
                if seen > best:
                    best, out[row, slot] = seen, start
                if seen >= wanted:
                    break
