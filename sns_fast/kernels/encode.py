"""Compress phase-locked waveforms to Blosc frames (bit shuffle, LZ4) that any Blosc decodes.

A general LZ4 encoder spends its time searching for repeats. In the bit planes of these waveforms
the repeats lie one mains cycle or one plane back, so two vector comparisons replace the search.
The formats are c-blosc's README_CHUNK_FORMAT and LZ4's lz4_Block_format.md.
"""

import numpy as np

from sns_fast.base.units import Bytes, Float32Array, Int64Array, Samples, UInt8Array, UInt64Array
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.simd import (
    LANES,
    copy_bytes,
    count_ones,
    equal_bytes,
    lowest_one,
    transpose_bits,
)

HEADER: Bytes = 16
MEMCPYED, BIT_SHUFFLE, ONE_STREAM, LZ4 = 0x02, 0x04, 0x10, 0x20
"""The flags of a frame."""

_SHUFFLED_LZ4 = BIT_SHUFFLE | ONE_STREAM | LZ4
_STORED = _SHUFFLED_LZ4 | MEMCPYED
_PLANES = 32
_ALIKE_FROM = 26  # The planes from this one on hold the exponent's high bits, which move together.
_FARTHEST: Bytes = 65535  # An LZ4 distance has 16 bits.
_LITERAL_TAIL: Bytes = 12  # LZ4 allows no match this near the end of a block.


def frame_bound(samples: Samples) -> Bytes:
    """The bytes of output that encoding one row may touch."""
    return 4 * samples + samples // 32 + 4 * LANES


@inner_kernel
def put_int32(out: UInt8Array, at: int, value: int) -> None:
    """Write `value` as four little-endian bytes from `out[at]`."""
    for byte in range(4):
        out[at + byte] = (value >> (8 * byte)) & 0xFF


@inner_kernel
def _put_length(out: UInt8Array, at: int, length: int) -> int:
    """Write the part of a length that a token's four bits cannot hold, and return where it ends."""
    length -= 15
    while length >= 255:
        out[np.uint64(at)] = 255
        at += 1
        length -= 255
    # A length under 15 needs no byte. One is written anyway and not counted, since a branch here
    # would often be mispredicted.
    out[np.uint64(at)] = length & 0xFF
    return at + (length >= 0)


@inner_kernel
def _put_literals(
    planes: UInt8Array, begin: int, end: int, match: int, out: UInt8Array, at: int
) -> int:
    """Write an LZ4 token and the literal bytes `planes[begin:end]`, and return where they end.

    `match` is the length of the match that follows, less the 4 bytes that every match has.
    """
    count = end - begin
    out[np.uint64(at)] = (min(count, 15) << 4) | min(match, 15)
    at = _put_length(out, at + 1, count)
    copy_bytes(planes, begin, out, at)
    for done in range(LANES, count, LANES):
        copy_bytes(planes, begin + done, out, at + done)
    return at + count


@inner_kernel
def _mark_repeats(
    planes: UInt8Array, begin: int, end: int, distance: Bytes, marks: UInt64Array
) -> int:
    """Set bit k of `marks` where byte `begin + k` equals the one `distance` before it.

    Returns about how many bits were set. The count includes some past `end`.
    """
    words = (end - begin) >> 6
    total = 0
    for word in range(words + 1):
        at = begin + word * LANES
        marks[word] = equal_bytes(planes, at, at - distance)
        total += count_ones(marks[word])
    marks[words] &= (np.uint64(1) << np.uint64((end - begin) & 63)) - np.uint64(1)
    marks[words + 1] = 0
    return total


@inner_kernel
def _find_edges(marks: UInt64Array, words: int, edges: Int64Array) -> int:
    """List the runs of 8 or more set bits in `marks[:words]`, which is overwritten.

    For each run, `edges` receives where it begins and then the place 7 bits before its end. Returns
    the number of edges.
    """
    # Three shifts leave only those bits set that are followed by 7 more.
    anywhere = np.uint64(0)
    for word in range(words):
        here, following = marks[word], marks[word + 1]
        for shift in (np.uint64(1), np.uint64(2), np.uint64(4)):
            here &= (here >> shift) | (following << (np.uint64(LANES) - shift))
            following &= following >> shift
        marks[word] = here
        anywhere |= here
    if not anywhere:
        return 0
    count, carry = np.uint64(0), np.uint64(0)
    for word in range(words):
        flips = marks[word] ^ ((marks[word] << np.uint64(1)) | carry)
        carry = marks[word] >> np.uint64(LANES - 1)
        at, count = count, count + np.uint64(count_ones(flips))
        # Edges are written four at a time, whether or not they exist, since a branch for each
        # would be mispredicted. The next word overwrites those that do not.
        while True:
            for _ in range(4):
                edges[at] = word * LANES + lowest_one(flips)
                flips &= flips - np.uint64(1)
                at += np.uint64(1)
            if not flips:
                break
    return int(count)


@inner_kernel
def _compress(
    planes: UInt8Array,
    size: Bytes,
    period: Bytes,
    marks: UInt64Array,
    edges: Int64Array,
    out: UInt8Array,
    at: int,
) -> int:
    """Write `planes[:size]` as an LZ4 block from `out[at]`, and return where it ends.

    Each plane is matched either with itself one `period` earlier, or with the plane before it.
    `marks` and `edges` are the scratch arrays of `encode_rows`.
    """
    stride = size // _PLANES
    written = 0
    by_period, by_plane = marks[0], marks[1]
    for plane in range(_PLANES):
        begin = max(plane * stride, period)
        end = min((plane + 1) * stride, size - _LITERAL_TAIL)
        if end <= begin:
            continue
        words = (end - begin) // LANES + 1
        found = _mark_repeats(planes, begin, end, period, by_period)
        reachable = plane >= _ALIKE_FROM and stride <= _FARTHEST
        if reachable and _mark_repeats(planes, begin, end, stride, by_plane) > found:
            distance, count = stride, _find_edges(by_plane, words, edges)
        else:
            distance, count = period, _find_edges(by_period, words, edges)
        for run in range(count // 2):
            first, stop = begin + edges[2 * run], begin + edges[2 * run + 1] + 7
            at = _put_literals(planes, written, first, stop - first - 4, out, at)
            out[np.uint64(at)] = distance & 0xFF
            out[np.uint64(at + 1)] = distance >> 8
            at = _put_length(out, at + 2, stop - first - 4)
            written = stop
    return _put_literals(planes, written, size, 0, out, at)


@inner_kernel
def _encode_row(
    row: Float32Array,
    period: Bytes,
    planes: UInt8Array,
    marks: UInt64Array,
    edges: Int64Array,
    out: UInt8Array,
) -> Bytes:
    """Write one row as a Blosc frame at the start of `out`, and return the frame's size.

    The three arrays before `out` are the scratch arrays of `encode_rows`.
    """
    raw = row.view(np.uint8)
    # Blosc shuffles only as many values as fill whole bytes of a plane. The rest is a last block.
    shuffled = len(row) // 8 * 8
    size = 4 * shuffled
    end = len(raw) + HEADER
    if shuffled >= LANES:
        for group in range(0, shuffled, LANES):
            first = min(group, shuffled - LANES)
            transpose_bits(row, first, planes, first // 8, shuffled // 8)
        # The header is followed by the start of each block, and a block begins with its size.
        block = HEADER + (8 if size < len(raw) else 4)
        end = _compress(planes, size, period, marks, edges, out, block + 4)
        put_int32(out, HEADER, block)
        put_int32(out, block, end - block - 4)
        if size < len(raw):
            put_int32(out, HEADER + 4, end)
            put_int32(out, end, len(raw) - size)
            end += 4
            for at in range(size, len(raw)):
                out[end] = raw[at]
                end += 1
    flags = _SHUFFLED_LZ4
    if end >= len(raw) + HEADER:  # Compression gained nothing, so the row is stored as it is.
        flags, end, size = _STORED, len(raw) + HEADER, len(raw)
        for at in range(len(raw)):
            out[HEADER + at] = raw[at]
    # The header begins with the versions of Blosc and of LZ4, the flags and the size of a value.
    out[0], out[1], out[2], out[3] = 2, 1, flags, 4
    put_int32(out, 4, len(raw))
    put_int32(out, 8, size)
    put_int32(out, 12, end)
    return end


@kernel
def encode_rows(
    rows: Float32Array, period: Bytes, gap: Bytes, out: UInt8Array, sizes: Int64Array
) -> None:
    """Encode each row as a Blosc frame.

    Args:
        rows: The values, of shape (rows, samples).
        period: The distance within a bit plane at which a row repeats.
        gap: The room that is left free after each frame.
        out: Receives the frames end to end. It has `frame_bound + gap` bytes for each row.
        sizes: Receives the bytes of each frame, of shape (rows,).
    """
    samples = rows.shape[1]
    planes = np.empty(4 * samples + 2 * LANES, np.uint8)
    planes[samples // 8 * 32 :] = 0  # Comparisons run past the end, and must see no stray bytes.
    marks = np.empty((2, samples // 8 // LANES + 2), np.uint64)
    edges = np.empty(samples // 32 + 8, np.int64)
    at = 0
    for row in range(len(rows)):
        sizes[row] = _encode_row(rows[row], min(period, _FARTHEST), planes, marks, edges, out[at:])
        at += sizes[row] + gap
