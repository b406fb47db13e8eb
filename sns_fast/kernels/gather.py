"""Read parts of many files in one call, through POSIX's `open` and `pread`."""

import os

import numpy as np
from numba import types

from sns_fast.base.units import Int64Array, UInt8Array
from sns_fast.kernels.jit import kernel

_FLAGS = os.O_RDONLY | getattr(os, "O_CLOEXEC", 0)
_open = types.ExternalFunction("open", types.intc(types.uintp, types.intc))
_pread = types.ExternalFunction(
    "pread", types.intp(types.intc, types.uintp, types.uintp, types.int64)
)
_close = types.ExternalFunction("close", types.intc(types.intc))


@kernel
def gather_parts(paths: UInt8Array, places: Int64Array, out: UInt8Array) -> bool:
    """Read some parts of one file into each row of `out`.

    Args:
        paths: The path for each row, end to end. A zero byte ends each path.
        places: The offset and the size of each part in bytes, of shape (rows, parts, 2).
        out: Receives each row's parts end to end, of shape (rows, bytes).

    Returns:
        Whether every part was read in full.
    """
    descriptor, all_read = -1, True
    begin = earlier = 0
    for row in range(len(places)):
        # A file stays open for as long as the rows have the same path.
        end, same = begin, row > 0
        while paths[end]:
            same = same and paths[end] == paths[earlier + end - begin]
            end += 1
        if not same or paths[earlier + end - begin]:
            if descriptor >= 0:
                _close(np.intc(descriptor))
            descriptor = _open(paths.ctypes.data + np.uintp(begin), np.intc(_FLAGS))
        earlier, begin, to = begin, end + 1, 0
        for part in range(places.shape[1]):
            offset, size = places[row, part, 0], places[row, part, 1]
            target = out[row].ctypes.data + np.uintp(to)
            to += size
            if descriptor < 0 or size < 0 or to > out.shape[1]:
                all_read = False
            if all_read:
                all_read = _pread(np.intc(descriptor), target, np.uintp(size), offset) == size
    if descriptor >= 0:
        _close(np.intc(descriptor))
    return all_read
