"""Follow loads through a window: which of the library's cycles each one plays in each cycle."""

import numpy as np

from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import kernel
from sns_fast.units import Array

BEGIN, END = 2, 3
"""The columns of `spans` after a signature's first cycle and its length: its steady stretch."""


@kernel
def _follow(span: Array, rewind: Array, start: int, stop: int, walk: int, out: Array) -> None:
    """Play one load as recorded and then, if sustained, to and fro in its steady stretch.

    It turns at random cycles, so it has no period. Every step is one that the recording makes, or
    one of `rewind`, so a level that drifts wanders and never jumps.
    """
    first, begin, end = span[0], span[BEGIN], span[END]
    sustained = walk >= 0 and end > begin
    now, last = start + (end if sustained else span[1]), min(stop, len(out))
    for at in range(max(start, 0), min(now, last)):
        out[np.uint64(at)] = first - start + at
    cycle, turns = end - 1, 0
    while sustained and now < last:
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


@kernel
def trace(spans: Array, rewind: Array, loads: Array, out: Array) -> None:
    """Fill `out[example, slot, cycle]` with a cycle of the library, or -1 while the load is off.

    `loads[example, slot]` is a signature, its start and its stop in cycles, and its walk.
    """
    flat = out.reshape(-1)
    for at in range(len(flat)):
        flat[at] = -1
    for example in range(len(loads)):
        for slot in range(loads.shape[1]):
            load = loads[example, slot]
            if load[0] >= 0:
                _follow(spans[load[0]], rewind, load[1], load[2], load[3], out[example, slot])


@kernel
def played_span(source: Array) -> tuple[int, int]:
    """The first cycle in which a traced load is on, and the first after its last."""
    count, first = np.int32(0), 0
    for at in range(len(source)):
        count = np.int32(count + (source[at] >= 0))
    while count and source[np.uint64(first)] < 0:
        first += 1
    return first, first + np.int64(count)  # type: ignore[return-value]


@kernel
def sum_traced(values: Array, source: Array, out: Array) -> None:
    """Set `out[example, slot]` to the sum of `values` over the cycles that it plays, or NaN."""
    for example in range(len(source)):
        for slot in range(source.shape[1]):
            row, total = source[example, slot], 0.0
            on, off = played_span(row)
            for at in range(on, off):
                total += values[np.uint32(row[np.uint64(at)])]
            out[example, slot] = total if off > on else np.nan


@kernel
def power_cut_off(current: Array, voltage: Array, source: Array, stop: Array, out: Array) -> None:
    """Set `out[example, slot]` to the watts that a stop within its last cycle takes from that."""
    for example in range(len(source)):
        for slot in range(source.shape[1]):
            now, cut = divmod(stop[example, slot], len(voltage))
            total = 0.0
            if cut and source[example, slot, now] >= 0:
                for at in range(cut, len(voltage)):
                    total += current[source[example, slot, now] * len(voltage) + at] * voltage[at]
            out[example, slot] = total / len(voltage)
