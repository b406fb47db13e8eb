"""Sum signatures into mixtures."""

import numpy as np

from sns_fast.kernels.jit import kernel
from sns_fast.kernels.simd import LANES, sum_slices
from sns_fast.units import Array


@kernel
def mix_cpu(
    current: Array, offset: Array, length: Array, signature: Array, start: Array, out: Array
) -> None:
    """Fill `out[example, time]` from the recipes `signature` and `start`, both [example, slot].

    Between two switching times the same loads are on, so each output sample is summed in a
    register and written once.
    """
    slots, window = signature.shape[1], out.shape[1]
    bases = np.empty(slots, np.int64)
    for example in range(len(out)):
        row = out[example]
        now = 0
        while now < window:
            until, running = window, 0
            for slot in range(slots):
                index, begin = signature[example, slot], start[example, slot]
                if index < 0 or begin + length[index] <= now:
                    continue
                if begin > now:
                    until = min(until, begin)
                else:
                    until = min(until, begin + length[index])
                    bases[running] = offset[index] - begin
                    running += 1
            if until - now >= LANES:
                for at in range(now, until, LANES):
                    sum_slices(current, bases, running, row, min(at, until - LANES))
            else:
                for at in range(now, until):
                    row[at] = 0
                    for load in range(running):
                        row[at] += current[bases[load] + at]
            now = until
