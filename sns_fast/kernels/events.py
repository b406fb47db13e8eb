"""Turn a table of events, which may last for years, into the recipes of windows."""

from typing import Any

import numpy as np

from sns_fast.base.units import Cycles, Int32Array, Int64Array, RecordArray, Samples
from sns_fast.kernels.bank import BEGIN, END, OFFSET, Bank
from sns_fast.kernels.jit import kernel
from sns_fast.kernels.trace import BOOKMARK_SIZE, follow

SHORTEST_LOOP: Cycles = 2**16
"""The walk of a long event repeats, but never sooner than this."""


@kernel
def _find_loop(bank: Bank, event: Any, cycles: Cycles) -> tuple[Cycles, Cycles]:
    """Find two windows, each of so many `cycles`, at whose starts an event plays the same cycle.

    Returns how many cycles the event has played by each of the two. It can jump from the second
    back to the first without a seam. That keeps a recipe's start within 32 bits, and makes any
    window as quick to render as one of the first hour.
    """
    span, start = bank.spans[event.signature], event.start // len(bank.voltage)
    first_met = np.full(span[END], -1, np.int64)
    bookmark, playing = np.full(BOOKMARK_SIZE, -1, np.int64), np.empty(1, np.int32)
    # The search begins with the first window that starts after the walk has begun.
    played = span[END] + -(start + span[END]) % cycles
    while True:
        follow(span, bank.rewind, 1 - played, 1, event.walk, bookmark, playing)
        cycle = playing[0] - span[OFFSET]
        if first_met[cycle] < 0:
            first_met[cycle] = played
        elif played - first_met[cycle] >= SHORTEST_LOOP:
            return first_met[cycle], played
        played += cycles


@kernel
def assign_slots(events: RecordArray, window: Samples, slots: Int64Array) -> int:
    """Give each event a slot that no other event has in any of its windows.

    Args:
        events: A home's events in the order of their starts, of shape (events,).
        window: The length of a window.
        slots: Receives each event's slot, of shape (events,).

    Returns:
        The number of slots that were needed.
    """
    free_from = np.empty(len(events), np.int64)
    count = 0
    for number in range(len(events)):
        slot = 0
        while slot < count and free_from[slot] > events[number].start // window:
            slot += 1
        slots[number], free_from[slot] = slot, -(-events[number].stop // window)
        count = max(count, slot + 1)
    return count


@kernel
def fill_windows(
    bank: Bank,
    events: RecordArray,
    slots: Int64Array,
    cycles: Cycles,
    first: int,
    loads: RecordArray,
    labels: Int32Array,
) -> None:
    """Write events into the recipes of consecutive windows.

    Args:
        bank: The library.
        events: The events that reach into these windows, of shape (events,).
        slots: Each event's slot, from `assign_slots`.
        cycles: The length of a window.
        first: The number of the first of these windows in the home.
        loads: Empty recipes, which receive the events, of shape (windows, slots).
        labels: Receives each load's label, of shape (windows, slots).
    """
    cycle = len(bank.voltage)
    window = cycles * cycle
    for number in range(len(events)):
        event = events[number]
        span = bank.spans[event.signature]
        begin = max(event.start // window, first)
        end = min(-(-event.stop // window), first + len(loads))
        loop_begin = loop_end = 0
        if end * window - event.start > SHORTEST_LOOP * cycle and span[END] > span[BEGIN]:
            loop_begin, loop_end = _find_loop(bank, event, cycles)
        for now in range(begin, end):
            played = (now * window - event.start) // cycle
            if loop_end > 0 and played >= loop_end:
                played = loop_begin + (played - loop_begin) % (loop_end - loop_begin)
            load = loads[now - first, slots[number]]
            load.signature, load.gain, load.walk = event.signature, event.gain, event.walk
            load.start, load.stop = -played * cycle, min(event.stop - now * window, window)
            load.grid, load.variant, load.variety = event.grid, event.variant, event.variety
            labels[now - first, slots[number]] = event.label
