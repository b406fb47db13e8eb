"""Decode Blosc frames of four-byte values (bit shuffle, LZ4), whoever wrote them.

Every size and distance in a frame is checked, so a crafted one cannot reach outside the arrays.
The formats are c-blosc's README_CHUNK_FORMAT and LZ4's lz4_Block_format.md.
"""

import numpy as np

from sns_fast.base.units import Bytes, UInt8Array
from sns_fast.kernels.encode import BIT_SHUFFLE, HEADER, LZ4, MEMCPYED, ONE_STREAM
from sns_fast.kernels.jit import inner_kernel
from sns_fast.kernels.simd import LANES, UNTRANSPOSED, copy_bytes, untranspose_bits

SLACK: Bytes = 4 * UNTRANSPOSED + LANES
"""How much longer than the decoded values the scratch array for the bit planes must be."""

_LEAST_SPLIT: Bytes = 4 * 128  # A smaller block is one stream, whatever the flags say.


@inner_kernel
def _get_byte(data: UInt8Array, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))


@inner_kernel
def _get_int32(data: UInt8Array, at: int) -> int:
    """Read the unsigned little-endian number in the four bytes from `data[at]`."""
    value = 0
    for byte in range(4):
        value |= _get_byte(data, at + byte) << (8 * byte)
    return value


@inner_kernel
def _get_length(data: UInt8Array, at: int, end: int, length: int) -> tuple[int, int]:
    """Read the rest of an LZ4 length, of which a token held the first four bits, `length`.

    Returns the whole length, and the place after its bytes.
    """
    more = length == 15
    while more and at < end:
        byte = _get_byte(data, at)
        length += byte
        more = byte == 255
        at += 1
    return length, at


@inner_kernel
def _copy(source: UInt8Array, at: int, target: UInt8Array, to: int, count: int) -> None:
    """Copy `count` bytes from `source[at]` to `target[to]`. Up to `LANES` more are copied too."""
    copy_bytes(source, at, target, to)
    done = LANES
    while done < count:
        copy_bytes(source, at + done, target, to + done)
        done += LANES


@inner_kernel
def _decompress(
    data: UInt8Array, at: int, end: int, out: UInt8Array, begin: int, stop: int
) -> bool:
    """Decompress the LZ4 block `data[at:end]` into `out[begin:stop]`.

    Returns whether the block is valid and has exactly that size.
    """
    to = begin
    while at < end:
        # A sequence is a token, literal bytes, and a match. The last one has no match.
        token = _get_byte(data, at)
        count, at = _get_length(data, at + 1, end, token >> 4)
        if count > end - at or count > stop - to:
            return False
        _copy(data, at, out, to, count)
        at, to = at + count, to + count
        if at + 2 > end:
            break
        distance = _get_byte(data, at) | (_get_byte(data, at + 1) << 8)
        source = to - distance
        count, at = _get_length(data, at + 2, end, token & 15)
        last = to + count + 4
        if not begin <= source < to or last > stop:
            return False
        # A match that overlaps itself repeats, so each copy doubles what the next can take.
        while to < last:
            count = min(to - source, last - to)
            _copy(out, source, out, to, count)
            to += count
    return at == end and to == stop


@inner_kernel
def _unshuffle(planes: UInt8Array, size: Bytes, out: UInt8Array, to: int) -> None:
    """Turn the bit planes `planes[:size]` into values, and write these from the byte `out[to]`."""
    values = size // 4
    if size % 32:  # Blosc shuffles a block only if its planes are whole bytes.
        for at in range(size):
            out[to + at] = planes[at]
        return
    # A vector step would overrun `out` if there are too few values. Those are written to the slack
    # after the planes, and copied from there.
    target, begin = (out, to) if values >= UNTRANSPOSED else (planes, size)
    for group in range(0, values, UNTRANSPOSED):
        first = max(min(group, values - UNTRANSPOSED), 0)
        untranspose_bits(planes, first // 8, values // 8, target, begin + 4 * first)
    if values < UNTRANSPOSED:
        for at in range(size):
            out[to + at] = planes[size + at]


@inner_kernel
def decode_frame(
    data: UInt8Array, begin: int, end: int, planes: UInt8Array, out: UInt8Array
) -> bool:
    """Decode the frame `data[begin:end]`.

    Args:
        data: Bytes, of which at least `LANES` follow the frame.
        begin: The frame's first byte.
        end: The byte after its last.
        planes: Scratch bytes, `SLACK` more than `out` has.
        out: Receives the bytes of the values.

    Returns:
        Whether the frame is valid and holds exactly as many bytes as `out`.
    """
    # The header has the flags at byte 2 and the size of a value at byte 3. The sizes of all values,
    # of a block and of the frame follow at bytes 4, 8 and 12.
    if end - begin < HEADER or data[begin + 3] != 4:
        return False
    flags, block = data[begin + 2], _get_int32(data, begin + 8)
    if _get_int32(data, begin + 4) != len(out) or _get_int32(data, begin + 12) != end - begin:
        return False
    if flags & MEMCPYED:
        for at in range(min(len(out), end - begin - HEADER)):
            out[at] = data[np.uint64(begin + HEADER + at)]
        return bool(end - begin == HEADER + len(out))
    if (flags & ~ONE_STREAM) != (BIT_SHUFFLE | LZ4) or block == 0 or block % 4:
        return False
    blocks = -(-len(out) // block)
    if HEADER + 4 * blocks > end - begin:
        return False
    for number in range(blocks):
        size = min(block, len(out) - number * block)
        split = not flags & ONE_STREAM and size == block and size >= _LEAST_SPLIT
        part = size // 4 if split else size
        at = begin + _get_int32(data, begin + HEADER + 4 * number)
        for to in range(0, size, part):
            stream_end = at + 4 + (_get_int32(data, at) if at + 4 <= end else 0)
            if stream_end > end:
                return False
            if stream_end - at - 4 == part:  # A stream of full size is not compressed.
                _copy(data, at + 4, planes, to, part)
            elif not _decompress(data, at + 4, stream_end, planes, to, to + part):
                return False
            at = stream_end
        _unshuffle(planes, size, out, number * block)
    return True
