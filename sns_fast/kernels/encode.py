"""Compress phase-locked waveforms to Blosc frames (bit shuffle, LZ4) that any Blosc decodes.

A general LZ4 encoder spends its time searching for repeats. In the bit planes of these waveforms
the repeats lie one mains cycle or one plane back, so two vector comparisons replace the search.
The formats are c-blosc's README_CHUNK_FORMAT and LZ4's lz4_Block_format.md.
"""

import numpy as np

from sns_fast.kernels.jit import kernel
from sns_fast.kernels.simd import (
    LANES,
    copy_bytes,
    count_ones,
    equal_bytes,
    lowest_one,
    transpose_bits,
)
from sns_fast.units import Array

_HEADER = 16
_SHUFFLED_LZ4 = 0x04 | 0x10 | 0x20  # bit shuffle, one stream to a block, LZ4
_STORED = _SHUFFLED_LZ4 | 0x02
_PLANES = 32
_FARTHEST = 65535  # LZ4 distances have 16 bits
_LITERAL_TAIL = 12  # LZ4 allows no match this near the end
_SHORTEST = 8  # shorter matches cost more time than they save space


def frame_bound(samples: int) -> int:
    """The bytes of output that encoding one row may touch."""
    return 4 * samples + samples // 32 + 4 * LANES


@kernel
def _put_int32(out: Array, at: int, value: int) -> None:
    for byte in range(4):
        out[at + byte] = (value >> (8 * byte)) & 0xFF


@kernel
def _put_length(out: Array, at: int, length: int) -> int:
    """Write what a token's four bits cannot hold of a length."""
    length -= 15
    while length >= 255:
        out[np.uint64(at)] = 255
        at += 1
        length -= 255
    out[np.uint64(at)] = length & 0xFF
    return at + (length >= 0)


@kernel
def _put_literals(planes: Array, begin: int, end: int, match: int, out: Array, at: int) -> int:
    count = end - begin
    out[np.uint64(at)] = min(count, 15) << 4 | min(match, 15)
    at = _put_length(out, at + 1, count)
    copy_bytes(planes, begin, out, at)
    for done in range(LANES, count, LANES):
        copy_bytes(planes, begin + done, out, at + done)
    return at + count


@kernel
def _mark_repeats(planes: Array, begin: int, end: int, distance: int, marks: Array) -> int:
    """Set bit k of `marks` where byte `begin + k` equals the one `distance` before it."""
    words, rest = divmod(end - begin, LANES)
    total = 0
    for word in range(words + 1):
        at = begin + word * LANES
        marks[word] = equal_bytes(planes, at, at - distance)
        total += count_ones(marks[word])
    marks[words] &= (np.uint64(1) << np.uint64(rest)) - np.uint64(1)
    marks[words + 1] = 0
    return total


@kernel
def _compress(planes: Array, size: int, period: int, marks: Array, out: Array, at: int) -> int:
    """Write `planes[:size]` as an LZ4 block, and return where it ends."""
    stride = size // _PLANES
    written = 0
    for plane in range(_PLANES):
        begin = max(plane * stride, period)
        end = min((plane + 1) * stride, size - _LITERAL_TAIL)
        if end <= begin:
            continue
        distance, choice = period, 0
        found = _mark_repeats(planes, begin, end, period, marks[0])
        reachable = plane > 0 and stride <= _FARTHEST
        if reachable and _mark_repeats(planes, begin, end, stride, marks[1]) > found:
            distance, choice = stride, 1
        repeats = marks[choice]
        for word in range((end - begin) // LANES + 1):
            base = begin + word * LANES
            if written >= base + LANES:
                continue
            here, following = repeats[word], repeats[word + 1]
            starts = here
            for shift in range(1, _SHORTEST):
                starts &= here >> np.uint64(shift) | following << np.uint64(LANES - shift)
            starts &= ~np.uint64(0) << np.uint64(max(written - base, 0))
            while starts:
                first = lowest_one(starts)
                last_word = word
                misses = ~here & ~np.uint64(0) << np.uint64(first)
                while not misses:
                    last_word += 1
                    misses = ~repeats[np.uint64(last_word)]
                stop = begin + last_word * LANES + lowest_one(misses)
                match = stop - base - first - 4
                at = _put_literals(planes, written, base + first, match, out, at)
                out[np.uint64(at)] = distance & 0xFF
                out[np.uint64(at + 1)] = distance >> 8
                at = _put_length(out, at + 2, match)
                written = stop
                if last_word > word:
                    break
                starts &= ~np.uint64(0) << np.uint64(stop - base)
    return _put_literals(planes, written, size, 0, out, at)


@kernel
def _encode_row(row: Array, period: int, planes: Array, marks: Array, out: Array) -> int:
    raw = row.view(np.uint8)
    shuffled = len(row) // 8 * 8  # Blosc shuffles whole bytes of a plane; the rest is a last block
    size = 4 * shuffled
    end = len(raw) + _HEADER
    if shuffled >= LANES:
        for group in range(0, shuffled, LANES):
            first = min(group, shuffled - LANES)
            transpose_bits(row, first, planes, first // 8, shuffled // 8)
        block = _HEADER + (8 if size < len(raw) else 4)
        end = _compress(planes, size, period, marks, out, block + 4)
        _put_int32(out, _HEADER, block)
        _put_int32(out, block, end - block - 4)
        if size < len(raw):
            _put_int32(out, _HEADER + 4, end)
            _put_int32(out, end, len(raw) - size)
            end += 4
            for at in range(size, len(raw)):
                out[end] = raw[at]
                end += 1
    flags = _SHUFFLED_LZ4
    if end >= len(raw) + _HEADER:
        flags, end, size = _STORED, len(raw) + _HEADER, len(raw)
        for at in range(len(raw)):
            out[_HEADER + at] = raw[at]
    out[0], out[1], out[2], out[3] = 2, 1, flags, 4  # Blosc and LZ4 versions, bytes to a value
    _put_int32(out, 4, len(raw))
    _put_int32(out, 8, size)
    _put_int32(out, 12, end)
    return end


@kernel
def encode_rows(rows: Array, period: int, gap: int, out: Array, sizes: Array) -> int:
    """Write each float32 row as a Blosc frame into `out`, leaving `gap` bytes after each.

    `period` is the distance in bytes, within a bit plane, at which a row repeats; `sizes` receives
    each frame's bytes. `out` holds `frame_bound + gap` bytes for each row. Returns the bytes used.
    """
    samples = rows.shape[1]
    planes = np.empty(4 * samples + 2 * LANES, np.uint8)
    marks = np.empty((2, samples // 8 // LANES + 2), np.uint64)
    at = 0
    for row in range(len(rows)):
        sizes[row] = _encode_row(rows[row], min(period, _FARTHEST), planes, marks, out[at:])
        at += sizes[row] + gap
    return at
