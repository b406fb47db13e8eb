"""CRC32C inside kernels. It uses the processor's instruction where there is one, or else tables.

"The register" is the running value of the checksum. A strand is a block of bytes that is summed
side by side with two others.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sns_fast.base.units import Bytes, UInt8Array, UInt32Array
from sns_fast.kernels.jit import inner_kernel
from sns_fast.kernels.simd import address, intrinsic

_POLYNOMIAL = 0x82F63B78
_ALL_ONES = np.uint64(0xFFFFFFFF)
_STRAND: Bytes = 512
_INT, _WORD = ir.IntType(32), ir.IntType(64)


def _tables() -> tuple[UInt32Array, UInt32Array]:
    """Tabulate what each value of a byte leaves in the register when zeros follow it.

    Returns:
        Two tables. The first, of shape (8, 256), is for 0 to 7 following zeros. The second, of
        shape (4, 256), carries each of the register's four bytes past a whole strand.
    """
    one = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        one = np.where(one & 1, (one >> 1) ^ np.uint32(_POLYNOMIAL), one >> 1)
    after = [one]
    for _ in range(_STRAND - 1):
        after.append((after[-1] >> 8) ^ one[after[-1] & 255])
    return np.array(after[:8]), np.array(after[:-5:-1])


_AFTER_BYTES, _AFTER_STRAND = _tables()


def emit_instruction(builder: Any, triple: str, features: str, crc: Any, word: Any) -> Any:
    """Emit the instruction that adds the 8 bytes of `word` to the register `crc`.

    Returns the new register, or None if the processor that LLVM's `triple` and `features` describe
    has no such instruction.
    """
    offered = features.split(",")

    def call(name: str, register: Any) -> Any:
        kind = ir.FunctionType(register.type, [register.type, _WORD])
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [register, word])

    if triple.startswith("x86_64") and "+sse4.2" in offered and "-crc32" not in offered:
        return call("llvm.x86.sse42.crc32.64.64", crc)
    if triple.startswith(("aarch64", "arm64")) and "+crc" in offered:
        return builder.zext(call("llvm.aarch64.crc32cx", builder.trunc(crc, _INT)), _WORD)
    return None


def _word_by_tables(crc: np.uint64, word: np.uint64) -> np.uint64:
    """The register `crc` after the 8 bytes of `word`, for processors without the instruction."""
    word, crc = word ^ crc, np.uint64(0)
    for byte in range(8):
        crc ^= _AFTER_BYTES[7 - byte, (word >> np.uint64(8 * byte)) & np.uint64(255)]
    return crc


@intrinsic
def _add_word(_: Any, crc: Any, data: Any, at: Any) -> Any:
    """The register `crc` after the 8 bytes at `data[at]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(address(context, builder, data, args[1], args[2], _WORD), align=1)
        triple, _, features = context.codegen().magic_tuple()
        result = emit_instruction(builder, triple, features, args[0], word)
        if result is None:
            kind = types.uint64(types.uint64, types.uint64)
            result = context.compile_internal(builder, _word_by_tables, kind, [args[0], word])
        return result

    return types.uint64(types.uint64, data, types.int64), emit


@inner_kernel
def _skip_strand(crc: np.uint64) -> np.uint64:
    """The register after a strand of zeros."""
    result = np.uint64(0)
    for byte in range(4):
        result ^= _AFTER_STRAND[byte, (crc >> np.uint64(8 * byte)) & np.uint64(255)]
    return result


@inner_kernel
def crc32c(data: UInt8Array, begin: int, end: int) -> int:
    """The checksum of the bytes `data[begin:end]`."""
    crc = _ALL_ONES
    # A step waits for the one before it, so three strands are summed side by side.
    while begin + 3 * _STRAND <= end:
        second = third = np.uint64(0)
        for at in range(begin, begin + _STRAND, 8):
            crc = _add_word(crc, data, at)
            second = _add_word(second, data, at + _STRAND)
            third = _add_word(third, data, at + 2 * _STRAND)
        crc = _skip_strand(_skip_strand(crc) ^ second) ^ third
        begin += 3 * _STRAND
    while begin + 8 <= end:
        crc = _add_word(crc, data, begin)
        begin += 8
    for at in range(begin, end):
        crc = (crc >> np.uint64(8)) ^ _AFTER_BYTES[0, (crc ^ data[at]) & np.uint64(255)]
    return int(np.int64(crc ^ _ALL_ONES))
