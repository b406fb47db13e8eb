"""Encode, decode or compare many chunks of a shard in one call.

Threads that returned to Python for each chunk would queue for the GIL. A chunk is one example's
Blosc frame, followed by its CRC32C.
"""

import numpy as np

from sns_fast.base.units import (
    Bytes,
    Cycles,
    Float32Array,
    Int64Array,
    RecordArray,
    Samples,
    UInt8Array,
)
from sns_fast.kernels.bank import Bank
from sns_fast.kernels.crc import crc32c
from sns_fast.kernels.decode import SLACK, decode_frame
from sns_fast.kernels.encode import HEADER, encode_rows, frame_bound, put_int32
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.mix import render_further
from sns_fast.kernels.simd import aligned_bytes
from sns_fast.kernels.trace import new_trace

SOUND, OTHER_TAG, BAD_CHECKSUM, BAD_FRAME, OTHER_VALUES = range(5)
"""The results of checking a chunk. `SOUND` means that it has no fault."""

_CRC_BYTES = 4
_CRC_RESIDUE = 0x48674BC7  # Any bytes that are followed by their own CRC32C have this CRC32C.
_SAMPLES_AT_ONCE = 40_000  # So many are mixed and encoded within the processor's own cache.


def chunk_bound(samples: Samples) -> Bytes:
    """The bytes of output that encoding one example may touch."""
    return frame_bound(samples) + _CRC_BYTES


@kernel
def encode_chunks(rows: Float32Array, period: Bytes, out: UInt8Array, sizes: Int64Array) -> Bytes:
    """Encode each row as a chunk, and return the size of all the chunks together.

    Args:
        rows: Amperes, of shape (examples, window).
        period: The distance within a bit plane at which a row repeats.
        out: Receives the chunks end to end. It has `chunk_bound` bytes for each row.
        sizes: Receives the bytes of each chunk, of shape (examples,).
    """
    encode_rows(rows, period, _CRC_BYTES, out, sizes)
    at = 0
    for row in range(len(rows)):
        put_int32(out, at + sizes[row], crc32c(out, at, at + sizes[row]))
        sizes[row] += _CRC_BYTES
        at += sizes[row]
    return at


@kernel
def mix_and_encode(
    bank: Bank,
    loads: RecordArray,
    cycles: Cycles,
    period: Bytes,
    bound: Bytes,
    out: UInt8Array,
    sizes: Int64Array,
) -> tuple[int, int]:
    """Render examples into chunks for as long as `out` surely has room for another.

    Args:
        bank: The library.
        loads: The recipes, of shape (examples, slots).
        cycles: The length of a window.
        period: As for `encode_chunks`.
        bound: The `chunk_bound` of a window.
        out: Receives the chunks end to end, of shape (bytes,).
        sizes: Receives the bytes of each chunk, of shape (examples,).

    Returns:
        The number of examples and the number of bytes that were written.
    """
    window = cycles * len(bank.voltage)
    step = max(_SAMPLES_AT_ONCE // window, 1)
    current = aligned_bytes(4 * step * window).view(np.float32).reshape(step, window)
    present, power = np.empty((0, 0), np.uint8), np.empty((0, 0), np.float32)
    traced = new_trace(bank, loads.shape[1], cycles)
    done = used = 0
    while done < len(loads) and used + bound <= len(out):
        count = min(step, len(loads) - done, (len(out) - used) // bound)
        render_further(bank, loads[done : done + count], traced, current, present, power)
        used += encode_chunks(current[:count], period, out[used:], sizes[done:])
        done += count
    return done, used


@inner_kernel
def _decode_chunk(
    data: UInt8Array, tag: UInt8Array, size: Bytes, planes: UInt8Array, out: UInt8Array
) -> int:
    """Check one row of `decode_chunks`, decode it into the bytes `out`, and return its fault."""
    begin, end = len(tag), len(tag) + size
    for at in range(len(tag)):
        if data[at] != tag[at]:
            return OTHER_TAG
    if size < HEADER + _CRC_BYTES or crc32c(data, begin, end) != _CRC_RESIDUE:
        return BAD_CHECKSUM
    return SOUND if decode_frame(data, begin, end - _CRC_BYTES, planes, out) else BAD_FRAME


@kernel
def decode_chunks(
    data: UInt8Array, tags: UInt8Array, sizes: Int64Array, out: Float32Array
) -> tuple[int, int]:
    """Check and decode chunks, and stop at the first that has a fault.

    Args:
        data: Of shape (chunks, bytes). A row holds the tag of the shard that it was read from, then
            the chunk, and then `LANES` or more bytes of anything.
        tags: The tag that each row should begin with, of shape (chunks, bytes in a tag).
        sizes: The bytes of each chunk, of shape (chunks,).
        out: Receives the values, of shape (chunks, values in a chunk).

    Returns:
        The first faulty row and its fault. If there is none, the number of rows and `SOUND`.
    """
    planes = np.empty(4 * out.shape[1] + SLACK, np.uint8)
    for row in range(len(out)):
        values = out[row].view(np.uint8)
        fault = _decode_chunk(data[row], tags[row], sizes[row], planes, values)
        if fault != SOUND:
            return row, fault
    return len(out), SOUND


@kernel
def compare_chunks(
    data: UInt8Array,
    tags: UInt8Array,
    sizes: Int64Array,
    bank: Bank,
    loads: RecordArray,
    cycles: Cycles,
) -> tuple[int, int]:
    """Check that stored chunks equal the mixtures of their recipes, bit for bit.

    `data`, `tags`, `sizes` and the result are as for `decode_chunks`. `loads` holds the recipes, of
    shape (chunks, slots), and `cycles` is the length of a window.
    """
    window = cycles * len(bank.voltage)
    stored, mixed = np.empty((1, window), np.float32), np.empty((1, window), np.float32)
    stored_bits, mixed_bits = stored[0].view(np.uint32), mixed[0].view(np.uint32)
    present, power = np.empty((0, 0), np.uint8), np.empty((0, 0), np.float32)
    traced = new_trace(bank, loads.shape[1], cycles)
    for row in range(len(loads)):
        _, fault = decode_chunks(data[row:], tags[row:], sizes[row:], stored)
        if fault != SOUND:
            return row, fault
        render_further(bank, loads[row : row + 1], traced, mixed, present, power)
        # A loop with no early exit compares whole vectors at once.
        different = np.uint32(0)
        for at in range(window):
            different |= stored_bits[at] ^ mixed_bits[at]
        if different:
            return row, OTHER_VALUES
    return len(loads), SOUND
