"""Follow loads through a window: which of the library's cycles each one plays in each cycle."""

from typing import Any, NamedTuple

import numpy as np

from sns_fast.base.units import (
    Cycles,
    Float32Array,
    Int32Array,
    Int64Array,
    RecordArray,
    Samples,
    UInt8Array,
)
from sns_fast.kernels.bank import BEGIN, END, HARMONICS, LENGTH, OFFSET, Bank
from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.simd import aligned_bytes
from sns_fast.kernels.vary import change_cycle, is_varied, rescale_noise

BOOKMARK_SIZE = 5
"""A bookmark says where a walk last turned, so that the next window can go on from there."""

# It holds the signature's offset, the walk's seed, the number of cycles that had been played, the
# cycle that the walk was at, and the number of its turns so far.
_SIGNATURE, _SEED, _PLAYED, _CYCLE, _TURNS = range(BOOKMARK_SIZE)


class Trace(NamedTuple):
    """What the loads of one example play. It is filled again for each example."""

    source: Int32Array
    """The library's cycle that each load plays in each cycle, of shape (slots, cycles).

    Only the cycles from `on` to `off` are filled.
    """
    on: Int64Array
    """The first cycle in which each load is on, of shape (slots,)."""
    off: Int64Array
    """The cycle after each load's last, of shape (slots,). It is 0 if the load is never on."""
    change: Float32Array
    """The amperes that each load adds to a steady cycle, of shape (slots, width of `Bank.waves`).
    """
    gain: Float32Array
    """The factor on each load's changed cycles, of shape (slots,)."""
    harmonics: Float32Array
    """Scratch room for the spectrum of one change, of shape (2 * HARMONICS,)."""
    bookmarks: Int64Array
    """Where each slot's walk last turned, of shape (slots, BOOKMARK_SIZE)."""


@kernel
def new_trace(bank: Bank, slots: int, cycles: Cycles) -> Trace:
    """Make an empty trace for examples with so many `slots` and windows of so many `cycles`."""
    width = bank.waves.shape[1]
    return Trace(
        np.empty((slots, cycles), np.int32),
        np.empty(slots, np.int64),
        np.empty(slots, np.int64),
        aligned_bytes(4 * slots * width).view(np.float32).reshape(slots, width),
        np.zeros(slots, np.float32),
        np.empty(2 * HARMONICS, np.float32),
        np.full((slots, BOOKMARK_SIZE), -1, np.int64),
    )


@inner_kernel
def follow(
    span: Int64Array,
    rewind: UInt8Array,
    start: Cycles,
    last: Cycles,
    walk: int,
    bookmark: Int64Array,
    out: Int32Array,
) -> Cycles:
    """Play one load as recorded and then, if it is sustained, to and fro in its steady stretch.

    The walk turns at random cycles, so it has no period. Every step is one that the recording
    makes, or one of `rewind`, so a level that drifts wanders and never jumps.

    Args:
        span: The signature's row of `Bank.spans`.
        rewind: `Bank.rewind`.
        start: The window's cycle at which the signature starts. It is negative if that is earlier.
        last: The window's cycle at which the load is switched off, at most the window's end.
        walk: The seed of the walk, or -1 if the load ends with its recording.
        bookmark: Of shape (BOOKMARK_SIZE,). It changes no result, and only saves going over the
            same walk again from its beginning.
        out: Receives the library's cycle that is played in each cycle, of shape (cycles,).

    Returns:
        The window's cycle after the last one that is played.
    """
    first, begin, end = span[OFFSET], span[BEGIN], span[END]
    sustained = walk >= 0 and end > begin
    now = start + (end if sustained else span[LENGTH])
    for at in range(max(start, 0), min(now, last)):
        out[np.uint64(at)] = first - start + at
    cycle, turns = end - 1, 0
    same_walk = sustained and bookmark[_SIGNATURE] == first and bookmark[_SEED] == walk
    if same_walk and start + bookmark[_PLAYED] <= 0:
        now, cycle, turns = start + bookmark[_PLAYED], bookmark[_CYCLE], bookmark[_TURNS]
    latest = now, cycle, turns
    while sustained and now < last:
        latest = now, cycle, turns
        # Step back to a random cycle of the steady stretch, and then play on for a random time.
        turn = begin + int(uniform(np.uint64(walk), turns, 0) * (cycle - begin))
        while cycle > turn and rewind[np.uint64(first + cycle)] and now < last:
            cycle -= rewind[np.uint64(first + cycle)]
            if now >= 0:
                out[np.uint64(now)] = first + cycle
            now += 1
        ahead = 1 + int(uniform(np.uint64(walk), turns, 1) * (end - 1 - cycle))
        for at in range(max(now, 0), min(now + ahead, last)):
            out[np.uint64(at)] = first + cycle + 1 - now + at
        cycle, now, turns = cycle + ahead, now + ahead, turns + 1
    now_at_turn, bookmark[_CYCLE], bookmark[_TURNS] = latest
    bookmark[_SIGNATURE], bookmark[_SEED], bookmark[_PLAYED] = first, walk, now_at_turn - start
    return int(min(now, last))


@inner_kernel
def trace(bank: Bank, loads: RecordArray, out: Trace) -> None:
    """Fill `out` for the `loads` of one example, which have the shape (slots,)."""
    cycle, cycles = len(bank.voltage), out.source.shape[1]
    for slot in range(len(loads)):
        load = loads[slot]
        out.on[slot] = out.off[slot] = 0
        if load.signature < 0:
            continue
        start = load.start // cycle
        last = min(-(-max(load.stop, 0) // cycle), cycles)  # The division rounds up.
        span, source = bank.spans[load.signature], out.source[slot]
        off = follow(span, bank.rewind, start, last, load.walk, out.bookmarks[slot], source)
        if off <= max(start, 0):
            continue
        out.on[slot], out.off[slot] = max(start, 0), off
        if is_varied(load):
            change_cycle(bank, load, out.harmonics, out.change[slot])
            out.gain[slot] = rescale_noise(bank, load, out.change[slot])
        else:
            out.gain[slot] = load.gain
            for at in range(cycle):
                out.change[slot, at] = 0


@inner_kernel
def samples_in_last_cycle(bank: Bank, load: Any, off: Cycles) -> Samples:
    """How many samples a load plays of its last cycle, `off - 1`."""
    cycle = len(bank.voltage)
    return int(min(load.stop - (off - 1) * cycle, cycle))


@inner_kernel
def changed_sample(bank: Bank, played: int, change: Float32Array, at: int) -> Any:
    """The amperes of sample `at` in the library's cycle `played`, with its share of `change`."""
    sample = bank.current[np.uint64(played * len(bank.voltage) + at)]
    return sample + bank.shares[np.uint64(played)] * change[np.uint64(at)]
