"""Vector steps that Numba does not find by itself, written as LLVM IR that any CPU can run.

Each takes C-contiguous arrays as if they were flat, and positions in elements. None checks bounds.

A function under `@intrinsic` runs while a kernel is compiled. Its parameters are the types of the
arguments, and it returns the signature and a function, `emit`, that writes the instructions. There
`args` holds the arguments' values, in the order of the parameters after the first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sns_fast.base.units import GRID, Bytes, UInt8Array

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES: Bytes = 64
"""The size of a vector."""
FLOAT_LANES = 16
"""The float32 values in a vector."""
UNTRANSPOSED = 256
"""The values that `untranspose_bits` writes at once."""
WIDE, NARROW = 80, 8
"""The samples that `sum_wide` and `sum_narrow` write: the usual cycle, and the shortest."""

_AHEAD: Bytes = 2560
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_WORD = ir.IntType(64)


def aligned_bytes(size: Bytes, boundary: Bytes = LANES) -> UInt8Array:
    """Allocate bytes whose address is a multiple of `boundary`. Kernels may call this too."""
    raw = np.empty(size + boundary, np.uint8)
    return raw[-np.int64(raw.ctypes.data) % boundary :][:size]


extending.register_jitable(aligned_bytes)


def address(context: Any, builder: Any, kind: Any, array: Any, position: Any, of: Any) -> Any:
    """Emit a pointer to `array[position]`, as one to the type `of`. `kind` is the array's type."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), of.as_pointer())


def _prefetch(builder: Any, place: Any) -> None:
    """Ask for the bytes a little after `place`. The processor's own prefetch stops at each page."""
    small = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [place.type, small, small, small])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.gep(place, [_WORD(_AHEAD)]), small(0), small(3), small(1)])


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with the float `value` in every lane."""
    vector = builder.insert_element(ir.VectorType(ir.FloatType(), lanes)(None), value, _WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


def _summing(lanes: int, vectors: int) -> Callable[..., Any]:
    """Build the step that mixes so many `vectors` of so many `lanes` of samples."""

    @intrinsic
    def sum_slices(_: Any, library: Any, playing: Any, count: Any, where: Any, out: Any) -> Any:
        """Sum one slice of a cycle over the `count` loads that are on, and write it to `out`.

        `library` is `(Bank.current, Bank.shares)`.

        `playing` is `(Trace.source, Trace.change, rows, changed, gains)`. For each load that is on,
        `rows` says where its row of the source begins, and `changed` where its row of the change
        begins, or -1 if it is not varied. `gains` are in steps of the grid for each ampere.

        `where` is `(now, cycle, at, to)`: the window's cycle, the samples in a cycle, the slice's
        first sample in the cycle, and its first sample in `out`.

        A varied load adds its cycle's share of the change. Each load is then multiplied by its gain
        and rounded to whole steps of the grid.
        """

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            single, floats = ir.FloatType(), ir.VectorType(ir.FloatType(), lanes)
            rint = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(floats, [floats]), f"llvm.rint.v{lanes}f32"
            )
            cycles, shares = zip(library, cgutils.unpack_tuple(builder, args[0]), strict=True)
            source, changes, rows, changed, gains = zip(
                playing, cgutils.unpack_tuple(builder, args[1]), strict=True
            )
            now, cycle, at, to = cgutils.unpack_tuple(builder, args[3])
            # LLVM would split one vector of 80 floats into single ones.
            places = [_WORD(lanes * n) for n in range(vectors)]
            totals = [cgutils.alloca_once_value(builder, floats(None)) for _ in places]

            def load(array: Any, position: Any, of: Any) -> Any:
                kind, value = array
                return builder.load(address(context, builder, kind, value, position, of), align=4)

            def load_slice(array: Any, first: Any) -> list[Any]:
                return [load(array, builder.add(first, place), floats) for place in places]

            def add(parts: list[Any], gain: Any) -> None:
                for part, total in zip(parts, totals, strict=True):
                    steps = builder.call(rint, [builder.fmul(part, gain)])
                    builder.store(builder.fadd(builder.load(total), steps), total)

            with cgutils.for_range(builder, args[2]) as loop:
                row, change = load(rows, loop.index, _WORD), load(changed, loop.index, _WORD)
                gain = _splat(builder, load(gains, loop.index, single), lanes)
                played = builder.sext(load(source, builder.add(row, now), ir.IntType(32)), _WORD)
                first = builder.add(builder.mul(played, cycle), at)
                for place in places:
                    ahead = builder.add(first, place)
                    _prefetch(builder, address(context, builder, *cycles, ahead, ir.IntType(8)))
                parts = load_slice(cycles, first)
                with builder.if_else(builder.icmp_signed("<", change, _WORD(0))) as (plain, varied):
                    with plain:
                        add(parts, gain)
                    with varied:
                        share = _splat(builder, load(shares, played, single), lanes)
                        extra = load_slice(changes, builder.add(change, at))
                        pairs = zip(parts, extra, strict=True)
                        add([builder.fadd(p, builder.fmul(share, e)) for p, e in pairs], gain)
            for place, total in zip(places, totals, strict=True):
                target = address(context, builder, out, args[4], builder.add(to, place), floats)
                builder.store(builder.fmul(builder.load(total), floats([GRID] * lanes)), target, 4)

        return types.void(library, playing, types.int64, where, out), emit

    return sum_slices


sum_wide, sum_narrow = _summing(FLOAT_LANES, WIDE // FLOAT_LANES), _summing(NARROW, 1)


@intrinsic
def weigh_rows(_: Any, weights: Any, count: Any, table: Any, stride: Any, at: Any, out: Any) -> Any:
    """Set the `WIDE` floats at `out[at]` to the sum of `weights[n] * table[n * stride + at:]`.

    The `count` terms are added in order, and nothing is fused, so every processor agrees.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        weight_array, terms, table_array, row_length, first, out_array = args
        floats = ir.VectorType(ir.FloatType(), FLOAT_LANES)
        places = [builder.add(first, _WORD(n)) for n in range(0, WIDE, FLOAT_LANES)]
        totals = [cgutils.alloca_once_value(builder, floats(None)) for _ in places]
        with cgutils.for_range(builder, terms) as loop:
            weight = address(context, builder, weights, weight_array, loop.index, ir.FloatType())
            weight = _splat(builder, builder.load(weight), FLOAT_LANES)
            row = builder.mul(loop.index, row_length)
            for place, total in zip(places, totals, strict=True):
                position = builder.add(row, place)
                part = address(context, builder, table, table_array, position, floats)
                term = builder.fmul(builder.load(part, align=4), weight)
                builder.store(builder.fadd(builder.load(total), term), total)
        for place, total in zip(places, totals, strict=True):
            target = address(context, builder, out, out_array, place, floats)
            builder.store(builder.load(total), target, 4)

    return types.void(weights, types.int64, table, types.int64, types.int64, out), emit


@intrinsic
def blended_dot(_: Any, signal: Any, at: Any, table: Any, row: Any, taps: Any, blend: Any) -> Any:
    """The dot product of `signal[at:]` with a blend of `table`'s rows `row` and `row + 1`.

    A row has `taps` floats, a multiple of 16.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), FLOAT_LANES)
        lanes = ir.VectorType(ir.IntType(32), FLOAT_LANES)
        fused = {"flags": ("contract",)}

        def load(kind: Any, array: Any, base: Any, tap: Any) -> Any:
            place = address(context, builder, kind, array, builder.add(base, tap), floats)
            return builder.load(place, align=4)

        signal_array, first_sample, table_array, lower_row, row_length, fraction = args
        first_row = builder.mul(lower_row, row_length)
        rows = (first_row, builder.add(first_row, row_length))
        sums = [cgutils.alloca_once_value(builder, floats(None)) for _ in rows]
        with cgutils.for_range_slice(builder, _WORD(0), row_length, _WORD(FLOAT_LANES)) as (tap, _):
            samples = load(signal, signal_array, first_sample, tap)
            for base, total in zip(rows, sums, strict=True):
                product = builder.fmul(samples, load(table, table_array, base, tap), **fused)
                builder.store(builder.fadd(builder.load(total), product, **fused), total)
        low, high = map(builder.load, sums)
        weight = _splat(builder, fraction, FLOAT_LANES)
        total = builder.fadd(low, builder.fmul(weight, builder.fsub(high, low), **fused), **fused)
        # Adding each lane to a partner four times leaves the sum of all sixteen in every lane.
        for half in (8, 4, 2, 1):
            partners = lanes([lane ^ half for lane in range(FLOAT_LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, _WORD(0))

    return types.float32(signal, types.int64, table, types.int64, types.int64, types.float32), emit


@intrinsic
def transpose_bits(_: Any, source: Any, at: Any, planes: Any, to: Any, stride: Any) -> Any:
    """Write bit b of the 64 four-byte values at `source[at]` to `planes[to + b * stride]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = ir.VectorType(ir.IntType(8), 4 * LANES)
        values = builder.load(address(context, builder, source, args[0], args[1], block), align=1)
        for byte in range(4):
            lanes = ir.VectorType(ir.IntType(32), LANES)(list(range(byte, 4 * LANES, 4)))
            column = builder.shuffle_vector(values, values, lanes)
            for bit in range(8):
                masked = builder.and_(column, _BYTES([1 << bit] * LANES))
                word = builder.bitcast(builder.icmp_unsigned("!=", masked, _BYTES(None)), _WORD)
                position = builder.add(args[3], builder.mul(args[4], _WORD(8 * byte + bit)))
                target = address(context, builder, planes, args[2], position, _WORD)
                builder.store(word, target, align=1)

    return types.void(source, types.int64, planes, types.int64, types.int64), emit


def _swap_bits(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose the bits of eight vectors, byte by byte: bit k of row i becomes bit i of row k."""
    rows = [*rows]
    for distance, byte in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        shift, mask = rows[0].type(distance), rows[0].type(byte * 0x0101010101010101)
        for low in (row for row in range(8) if not row & distance):
            moved = builder.xor(builder.lshr(rows[low], shift), rows[low + distance])
            moved = builder.and_(moved, mask)
            rows[low + distance] = builder.xor(rows[low + distance], moved)
            rows[low] = builder.xor(rows[low], builder.shl(moved, shift))
    return rows


def _swap_bytes(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose the 16 by 16 bytes in each half of 16 vectors, by interleaving four times."""
    orders = [
        ir.VectorType(ir.IntType(32), 32)(
            [half + part + n + side for half in (0, 16) for n in range(8) for side in (0, 32)]
        )
        for part in (0, 8)
    ]
    for _ in range(4):
        rows = [builder.shuffle_vector(rows[n], rows[n + 8], o) for n in range(8) for o in orders]
    return rows


@intrinsic
def untranspose_bits(_: Any, planes: Any, at: Any, stride: Any, target: Any, to: Any) -> Any:
    """The inverse of `transpose_bits`: write `UNTRANSPOSED` values at the byte `target[to]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, octets = ir.VectorType(_WORD, 4), ir.VectorType(ir.IntType(8), 32)

        def load_plane(bit: int) -> Any:
            position = builder.add(args[1], builder.mul(args[2], _WORD(bit)))
            source = address(context, builder, planes, args[0], position, words)
            return builder.load(source, align=1)

        by_byte = [
            _swap_bits(builder, [load_plane(8 * byte + bit) for bit in range(8)])
            for byte in range(4)
        ]
        # Column j of these rows is now the 32 bytes of the values from 8 j on.
        rows = [builder.bitcast(by_byte[n % 4][n // 4], octets) for n in range(32)]
        for first in (0, 16):
            for column, row in enumerate(_swap_bytes(builder, rows[first : first + 16])):
                for half in (0, 16):
                    lanes = ir.VectorType(ir.IntType(32), 16)([*range(half, half + 16)])
                    part = builder.shuffle_vector(row, row, lanes)
                    position = builder.add(args[4], _WORD(32 * (half + column) + first))
                    place = address(context, builder, target, args[3], position, part.type)
                    builder.store(part, place, align=1)

    return types.void(planes, types.int64, types.int64, target, types.int64), emit


@intrinsic
def equal_bytes(_: Any, data: Any, first: Any, second: Any) -> Any:
    """A word whose bit k says whether `data[first + k] == data[second + k]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            builder.load(address(context, builder, data, args[0], at, _BYTES), align=1)
            for at in args[1:]
        )
        return builder.bitcast(builder.icmp_unsigned("==", left, right), _WORD)

    return types.uint64(data, types.int64, types.int64), emit


@intrinsic
def copy_bytes(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy `LANES` bytes from `source[at]` to `target[to]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = builder.load(address(context, builder, source, args[0], args[1], _BYTES), align=1)
        builder.store(block, address(context, builder, target, args[2], args[3], _BYTES), align=1)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The number of set bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


@intrinsic
def lowest_one(_: Any, word: Any) -> Any:
    """The index of the lowest set bit, or 64 if no bit is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        undefined_at_zero = ir.IntType(1)(0)
        return builder.cttz(args[0], undefined_at_zero)

    return types.int64(types.uint64), emit
