"""Draw when each load of a mixture starts and stops."""

import numpy as np

from sns_fast.base.units import Cycles, Int64Array, RecordArray, Samples, UInt64Array
from sns_fast.kernels.bank import BEGIN, END, LENGTH, OFFSET
from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import inner_kernel, kernel

_ATTEMPTS = 16
_DRAWS_TO_A_LOAD = 64
# Of eight loads that switch in a window, three start, one starts and stops, three stop, and one is
# played as it was recorded. A number in [0, 1) chooses among these by the following bounds.
_STARTS_BELOW, _STOPS_FROM, _RECORDED_FROM = 4 / 8, 3 / 8, 7 / 8


@inner_kernel
def _start_as_recorded(
    key: np.uint64, row: int, draws: int, on_before: Int64Array, window: Cycles, min_on: Cycles
) -> Cycles:
    """Draw a start that leaves a load on for `min_on` cycles, or else for as many as it can be.

    `draws` is the number of the first draw to use. `on_before` is the signature's part of the array
    that `choose_times` takes, of shape (its cycles + 1,).
    """
    length = len(on_before) - 1
    overlap = min(min_on, length, window)
    wanted = min(overlap, on_before[length] - on_before[0])
    earliest = overlap - length
    choices = window - overlap - earliest + 1
    most, best, choice = -1, 0, 0
    # Only a signature with pauses needs a second attempt. If all random attempts fail, which takes
    # a signature that is mostly off, every start is tried in turn.
    for attempt in range(_ATTEMPTS + choices):
        if attempt < _ATTEMPTS:
            choice = int(uniform(key, row, draws + attempt) * choices)
        else:
            choice = (choice + 1) % choices
        start = earliest + choice
        seen = on_before[min(window - start, length)] - on_before[max(-start, 0)]
        if seen > most:
            most, best = seen, start
        if seen >= wanted:
            break
    return best


@inner_kernel
def _between(key: np.uint64, row: int, draw: int, low: int, high: int) -> int:
    """Draw an integer from `low` to `high`, both included."""
    return low + int(uniform(key, row, draw) * (high + 1 - low))


@kernel
def count_lead_ins(
    spans: Int64Array, on_before: Int64Array, min_on: Cycles, out: Int64Array
) -> None:
    """Count the cycles that each sustained load must play to have been on for `min_on` of them.

    `spans` and `on_before` are as for `choose_times`. `out` has the shape (signatures,).
    """
    for signature in range(len(spans)):
        first, end, needed = spans[signature, OFFSET], spans[signature, END], min_on
        while True:
            as_recorded = on_before[first + min(needed, end)] - on_before[first]
            sustained = max(needed - end, 0)
            if as_recorded + sustained >= min_on:
                break
            needed += 1
        out[signature] = needed


@kernel
def choose_times(
    keys: UInt64Array,
    rows: Int64Array,
    spans: Int64Array,
    on_before: Int64Array,
    lead_ins: Int64Array,
    window: Cycles,
    min_on: Cycles,
    cycle: Samples,
    sustain: bool,
    steady: float,
    switching: float,
    out: RecordArray,
) -> None:
    """Draw the start, the stop and the walk of each load.

    Args:
        keys: The keys of the draws for steady examples and for the times, of shape (2,).
        rows: Each example's index in its split, of shape (examples,).
        spans: `Bank.spans`.
        on_before: For each of the library's cycles, the number of earlier cycles in which a load is
            on, of shape (cycles + 1,).
        lead_ins: The result of `count_lead_ins`, of shape (signatures,).
        window: The length of a window.
        min_on: How long each load must be on within the window.
        cycle: The length of a cycle.
        sustain: Whether a load may stay on for longer than its recording.
        steady: The chance that all sustained loads of an example run through the whole window.
        switching: In the other examples, the chance that a load switches within the window.
        out: The loads, of shape (examples, slots), whose signatures are set. They receive `start`
            and `stop` in samples, and `walk`.
    """
    key = keys[1]
    for at in range(len(rows)):
        row = rows[at]
        chance = 0.0 if uniform(keys[0], row, 0) < steady else switching
        for slot in range(out.shape[1]):
            load = out[at, slot]
            load.start, load.stop, load.walk = 0, 0, -1
            if load.signature < 0:
                continue
            signature, draws = np.uint64(load.signature), slot * _DRAWS_TO_A_LOAD
            begin, end = spans[signature, BEGIN], spans[signature, END]
            switches, kind = uniform(key, row, draws) < chance, uniform(key, row, draws + 1)
            # With `|` and `&` this is one branch, where `or` and `and` would make four.
            if (not sustain) | (begin == end) | (switches & (kind >= _RECORDED_FROM)):
                first, length = spans[signature, OFFSET], spans[signature, LENGTH]
                counts = on_before[first : first + length + 1]
                on = _start_as_recorded(key, row, draws + 8, counts, window, min_on)
                load.start, load.stop = on * cycle, (on + length) * cycle
                continue
            # Every time is drawn, whether it is used or not, and the conditions are joined by `&`.
            # A branch on a random number would be mispredicted half the time.
            needed = lead_ins[signature]
            switches &= min_on < window
            starts = switches & (kind < _STARTS_BELOW) & (needed < window)
            earlier = -_between(key, row, draws + 2, begin, end - 1)
            inside = _between(key, row, draws + 3, 1, window - needed)
            earliest = inside + needed if starts else min_on
            stops = switches & (kind >= _STOPS_FROM) & (earliest < window)
            off = _between(key, row, draws + 4, earliest * cycle, window * cycle - 1)
            load.start = (inside if starts else earlier) * cycle
            load.stop = off if stops else window * cycle
            load.walk = int(uniform(key, row, draws + 5) * 2**31)
