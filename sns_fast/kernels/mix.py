"""Sum the library's cycles into mixtures."""

import numpy as np

from sns_fast.kernels.jit import kernel
from sns_fast.kernels.simd import NARROW, WIDE, sum_narrow, sum_wide
from sns_fast.kernels.trace import played_span
from sns_fast.units import GRID, Array


@kernel
def mix_cpu(current: Array, source: Array, gain: Array, stop: Array, out: Array) -> None:
    """Fill `out[example, time]` with the cycles `source[example, slot, cycle]` of `current`.

    Each load is scaled by `gain[example, slot]` and rounded to the grid, so the sum is exact.
    It ends at the sample `stop[example, slot]`, if that is in a cycle that it plays.
    Between two switching times the same loads are on, so each output sample is summed in a
    register and written once.
    """
    slots, cycles = source.shape[1:]
    cycle = out.shape[1] // cycles
    on, off, rows = np.empty(slots, np.int64), np.empty(slots, np.int64), np.empty(slots, np.int64)
    gains = np.empty(slots, np.float32)
    for example in range(len(out)):
        for slot in range(slots):
            on[slot], off[slot] = played_span(source[example, slot])
        since = 0
        while since < cycles:
            until, count = cycles, 0
            for slot in range(slots):
                if since < on[slot]:
                    until = min(until, on[slot])
                elif since < off[slot]:
                    until = min(until, off[slot])
                    rows[count] = (example * slots + slot) * cycles
                    gains[count] = gain[example, slot] * np.float32(1 / GRID)
                    count += 1
            for now in range(since, until):
                to = (example * cycles + now) * cycle
                if cycle >= WIDE:
                    for step in range(0, cycle, WIDE):
                        at = min(step, cycle - WIDE)
                        sum_wide(
                            current, source, rows, gains, count, (now, cycle, at, to + at), out
                        )
                else:
                    for step in range(0, cycle, NARROW):
                        at = min(step, cycle - NARROW)
                        where = (now, cycle, at, to + at)
                        sum_narrow(current, source, rows, gains, count, where, out)
            since = until
        # Exact sums allow taking the rest of a last cycle out again.
        for slot in range(slots):
            now, cut = divmod(stop[example, slot], cycle)
            if cut and on[slot] <= now < off[slot]:
                base, steps = (source[example, slot, now] - now) * cycle, gain[example, slot]
                for at in range(stop[example, slot], (now + 1) * cycle):
                    term = np.rint(current[base + at] * (steps * np.float32(1 / GRID)))
                    out[example, at] -= term * np.float32(GRID)
