"""Sum the library's cycles into mixtures, and their power into targets."""

from typing import Any

import numpy as np

from sns_fast.base.units import (
    GRID,
    Cycles,
    Float32Array,
    Int32Array,
    Int64Array,
    RecordArray,
    Samples,
    UInt8Array,
    Watts,
)
from sns_fast.kernels.bank import Bank
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.simd import NARROW, WIDE, sum_narrow, sum_wide
from sns_fast.kernels.trace import Trace, changed_sample, new_trace, samples_in_last_cycle, trace
from sns_fast.kernels.vary import is_varied

_TO_STEPS = np.float32(1 / GRID)


@inner_kernel
def _mix(
    bank: Bank,
    loads: RecordArray,
    traced: Trace,
    rows: Int64Array,
    changed: Int64Array,
    gains: Float32Array,
    out: Float32Array,
) -> None:
    """Fill `out`, of shape (window,), with the amperes of one example.

    Each load is scaled by its gain and rounded to the grid, so the sum is exact. Between two
    switching times the same loads are on, so each sample is summed in a register and written once.

    `loads` has the shape (slots,), and so have the scratch arrays `rows`, `changed` and `gains`.
    These describe the loads that are on, as `simd.sum_wide` reads them.
    """
    cycle, cycles = len(bank.voltage), traced.source.shape[1]
    library = bank.current, bank.shares
    playing = traced.source, traced.change, rows, changed, gains
    since = 0
    while since < cycles:
        # List the loads that are on, and find the next cycle at which any load switches.
        until, count = cycles, 0
        for slot in range(len(loads)):
            if since < traced.on[slot]:
                until = min(until, traced.on[slot])
            elif since < traced.off[slot]:
                until = min(until, traced.off[slot])
                rows[count], gains[count] = slot * cycles, traced.gain[slot] * _TO_STEPS
                changed[count] = slot * traced.change.shape[1] if is_varied(loads[slot]) else -1
                count += 1
        # The last vector of a cycle overlaps the one before it, if the cycle is no multiple of it.
        for now in range(since, until):
            if cycle >= WIDE:
                for step in range(0, cycle, WIDE):
                    at = min(step, cycle - WIDE)
                    sum_wide(library, playing, count, (now, cycle, at, now * cycle + at), out)
            else:
                for step in range(0, cycle, NARROW):
                    at = min(step, cycle - NARROW)
                    sum_narrow(library, playing, count, (now, cycle, at, now * cycle + at), out)
        since = until
    # A load may stop within a cycle. Sums are exact, so the rest of that cycle can be subtracted.
    for slot in range(len(loads)):
        off = traced.off[slot]
        if off > 0:
            played, steps = traced.source[slot, off - 1], traced.gain[slot] * _TO_STEPS
            for at in range(samples_in_last_cycle(bank, loads[slot], off), cycle):
                term = np.rint(changed_sample(bank, played, traced.change[slot], at) * steps)
                out[np.uint64((off - 1) * cycle + at)] -= term * np.float32(GRID)


@inner_kernel
def _corrections(bank: Bank, load: Any, traced: Trace, slot: int) -> tuple[Watts, Watts]:
    """The watts that a load's change adds to a cycle, and those that its stop cuts off the last."""
    cycle, change, off = len(bank.voltage), traced.change[slot], traced.off[slot]
    added = lost = 0.0
    if is_varied(load):
        for at in range(cycle):
            added += change[at] * bank.voltage[at]
    for at in range(samples_in_last_cycle(bank, load, off), cycle):
        lost += changed_sample(bank, traced.source[slot, off - 1], change, at) * bank.voltage[at]
    return added / cycle, lost / cycle


@inner_kernel
def _watts_between(
    bank: Bank, traced: Trace, slot: int, begin: Cycles, end: Cycles, added: Watts
) -> float:
    """The sum of a load's watts over these cycles, before its gain. Its change adds `added`."""
    watts = shares = 0.0
    for now in range(begin, end):
        played = np.uint32(traced.source[np.uint64(slot), np.uint64(now)])
        watts += bank.watts[played]
        shares += bank.shares[played]
    return watts + shares * added


@inner_kernel
def _add_targets(
    bank: Bank, loads: RecordArray, traced: Trace, present: UInt8Array, power: Float32Array
) -> None:
    """Add one example's `loads`, of shape (slots,), to its targets, of shape (labels,)."""
    for slot in range(len(loads)):
        label = bank.label[loads[slot].signature]
        if not traced.off[slot] or label >= len(present):
            continue
        added, lost = _corrections(bank, loads[slot], traced, slot)
        watts = _watts_between(bank, traced, slot, traced.on[slot], traced.off[slot], added)
        present[label] = 1
        power[label] += (watts - lost) * traced.gain[slot] / traced.source.shape[1]


@kernel
def render(
    bank: Bank,
    loads: RecordArray,
    cycles: Cycles,
    current: Float32Array,
    present: UInt8Array,
    power: Float32Array,
) -> None:
    """Render mixtures, their targets, or both. An output that has no rows is not computed.

    Args:
        bank: The library.
        loads: The recipes, of shape (examples, slots).
        cycles: The length of a window.
        current: Receives amperes, of shape (examples, window).
        present: Zeros of shape (examples, labels). It receives 1 for each label that is on.
        power: Zeros of the same shape. It receives each label's mean watts.
    """
    render_further(bank, loads, new_trace(bank, loads.shape[1], cycles), current, present, power)


@kernel
def render_further(
    bank: Bank,
    loads: RecordArray,
    traced: Trace,
    current: Float32Array,
    present: UInt8Array,
    power: Float32Array,
) -> None:
    """As `render`, with a trace that the caller keeps from one batch to the next."""
    slots = loads.shape[1]
    gains = np.empty(slots, np.float32)
    rows, changed = np.empty(slots, np.int64), np.empty(slots, np.int64)
    for example in range(len(loads)):
        trace(bank, loads[example], traced)
        if len(current):
            _mix(bank, loads[example], traced, rows, changed, gains, current[example])
        if len(present):
            _add_targets(bank, loads[example], traced, present[example], power[example])


@kernel
def render_timelines(
    bank: Bank, loads: RecordArray, times: Int64Array, played: Int64Array, power: Float32Array
) -> None:
    """Find what each load does over time. The three outputs must begin as zeros.

    Args:
        bank: The library.
        loads: The recipes, of shape (examples, slots).
        times: Receives the samples at which each load goes on and off; (examples, slots, 2).
        played: Receives the lowest and the highest of the library's cycles that each load plays, of
            shape (examples, slots, 2).
        power: Receives each load's watts in each cycle, of shape (examples, slots, cycles).
    """
    cycle, traced = len(bank.voltage), new_trace(bank, loads.shape[1], power.shape[2])
    for example in range(len(loads)):
        trace(bank, loads[example], traced)
        for slot in range(loads.shape[1]):
            load, on, off = loads[example, slot], traced.on[slot], traced.off[slot]
            if not off:
                continue
            added, lost = _corrections(bank, load, traced, slot)
            lowest = highest = traced.source[slot, on]
            for now in range(on, off):
                source = traced.source[slot, now]
                lowest, highest = min(lowest, source), max(highest, source)
                watts = bank.watts[source] + bank.shares[source] * added
                if now == off - 1:
                    watts -= lost
                power[example, slot, now] = watts * traced.gain[slot]
            times[example, slot, 0] = on * cycle
            times[example, slot, 1] = min(off * cycle, load.stop)
            played[example, slot, 0], played[example, slot, 1] = lowest, highest


@kernel
def render_power(
    bank: Bank,
    loads: RecordArray,
    columns: Int32Array,
    cycles: Cycles,
    period: Cycles,
    power: Float32Array,
) -> None:
    """Add the mean watts of each load in each period to `power`.

    Args:
        bank: The library.
        loads: The recipes of consecutive windows, of shape (examples, slots).
        columns: The row of `power` that each load is added to, of shape (examples, slots).
        cycles: The length of a window, which is a whole number of periods.
        period: The length of a period.
        power: Watts, of shape (rows, periods in all the windows).
    """
    traced, periods = new_trace(bank, loads.shape[1], cycles), cycles // period
    for example in range(len(loads)):
        trace(bank, loads[example], traced)
        for slot in range(loads.shape[1]):
            on, off = traced.on[slot], traced.off[slot]
            if not off:
                continue
            added, lost = _corrections(bank, loads[example, slot], traced, slot)
            out, scale = power[columns[example, slot]], traced.gain[slot] / period
            for number in range(on // period, -(-off // period)):
                end = min((number + 1) * period, off)
                watts = _watts_between(bank, traced, slot, max(number * period, on), end, added)
                if end == off:
                    watts -= lost
                out[example * periods + number] += watts * scale


@kernel
def find_fault(loads: RecordArray, signatures: int, cycle: Samples, most_variety: float) -> int:
    """Check that `loads`, of shape (examples, slots), can be rendered.

    Returns 0 if they can. Otherwise it returns 1 for a bad signature, 2 for a bad start, 3 for a
    bad gain or 4 for a bad variety.
    """
    known = whole = positive = moderate = True
    flat = loads.reshape(-1)
    # Every batch is checked, so the loop has no branch and no integer division, which are slow.
    for at in range(len(flat)):
        load = flat[at]
        known &= (load.signature >= -1) & (load.signature < signatures)
        whole &= np.rint(load.start * (1 / cycle)) * cycle == load.start
        positive &= (load.gain > 0) & (load.gain < np.inf)
        moderate &= (load.variety >= 0) & (load.variety <= most_variety)
    for number, holds in enumerate((known, whole, positive, moderate)):
        if not holds:
            return number + 1
    return 0
