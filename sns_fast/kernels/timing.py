"""Draw when each load of a mixture starts and stops."""

import numpy as np

from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import kernel
from sns_fast.kernels.trace import BEGIN, END
from sns_fast.units import Array

_ATTEMPTS = 16
_DRAWS_TO_A_LOAD = 64
# Of the loads that switch, in eighths: three start, one does both, three stop, one is as recorded.
_STARTS_BELOW, _STOPS_FROM, _RECORDED_FROM = 4 / 8, 3 / 8, 7 / 8


@kernel
def _start_as_recorded(
    key: np.uint64, row: int, draws: int, on_before: Array, window: int, min_on: int
) -> int:
    """A start that leaves the load on for `min_on` cycles, or for the most that it can be."""
    length = len(on_before) - 1
    overlap = min(min_on, length, window)
    wanted = min(overlap, on_before[length] - on_before[0])
    earliest = overlap - length
    choices = window - overlap - earliest + 1
    most, best, choice = -1, 0, 0
    # Only a signature with pauses needs a second try, and only a sparse one the scan.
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


@kernel
def _between(key: np.uint64, row: int, draw: int, low: int, high: int) -> int:
    return low + int(uniform(key, row, draw) * (high + 1 - low))


@kernel
def choose_times(
    key: np.uint64,
    rows: Array,
    signature: Array,
    spans: Array,
    on_before: Array,
    window: int,
    min_on: int,
    cycle: int,
    sustain: bool,
    switching: Array,
    start: Array,
    stop: Array,
    walk: Array,
) -> None:
    """Fill `start`, `stop` and `walk`, so that each load is on for `min_on` cycles of the window.

    `start` and `stop` are in samples, `cycle` to a cycle; the other times are in cycles.
    A load switches in the window with the chance `switching[row]`, and otherwise runs through it.
    `on_before[c]` counts the library's cycles before c in which a load is on.
    """
    for at in range(len(rows)):
        for slot in range(signature.shape[1]):
            start[at, slot], stop[at, slot], walk[at, slot] = 0, 0, -1
            if signature[at, slot] < 0:
                continue
            row, draws, span = rows[at], slot * _DRAWS_TO_A_LOAD, spans[signature[at, slot]]
            counts, begin, end = on_before[span[0] : span[0] + span[1] + 1], span[BEGIN], span[END]
            switches, kind = uniform(key, row, draws) < switching[at], uniform(key, row, draws + 1)
            if not sustain or begin == end or (switches and kind >= _RECORDED_FROM):
                on = _start_as_recorded(key, row, draws + 8, counts, window, min_on)
                start[at, slot], stop[at, slot] = on * cycle, (on + span[1]) * cycle
                continue
            on, off = -_between(key, row, draws + 2, begin, end - 1), window * cycle
            if switches and min_on < window:
                # The cycles from its start until it has been on for long enough, pauses aside.
                needed = min_on
                while counts[min(needed, end)] - counts[0] + max(needed - end, 0) < min_on:
                    needed += 1
                if kind < _STARTS_BELOW and needed < window:
                    on = _between(key, row, draws + 3, 1, window - needed)
                earliest = on + needed if on > 0 else min_on
                if kind >= _STOPS_FROM and earliest < window:
                    off = _between(key, row, draws + 4, earliest * cycle, window * cycle - 1)
            start[at, slot], stop[at, slot] = on * cycle, off
            walk[at, slot] = int(uniform(key, row, draws + 5) * 2**31)
