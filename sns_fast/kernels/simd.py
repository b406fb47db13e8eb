"""Vector steps that Numba does not find by itself, as LLVM IR that any CPU can run.

Each takes flat C-contiguous arrays and positions in elements, and checks no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sns_fast.units import GRID

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES = 64
FLOAT_LANES = 16
WIDE, NARROW = 80, 8  # the usual cycle, and the shortest
_AHEAD = 2560
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_WORD = ir.IntType(64)


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any, of: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), of.as_pointer())


def _prefetch(builder: Any, address: Any) -> None:
    """Ask for the bytes a little further on. The processor's own guess stops at each page."""
    small = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, small, small, small])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.gep(address, [_WORD(_AHEAD)]), small(0), small(3), small(1)])


def _summing(lanes: int, vectors: int) -> Callable[..., Any]:
    @intrinsic
    def sum_slices(
        _: Any, cycles: Any, source: Any, rows: Any, gains: Any, count: Any, where: Any, out: Any
    ) -> Any:
        """Sum `count` loads into `out[to:]`, where `where` is (now, cycle, at, to).

        Each term is `cycles[source[row + now] * cycle + at:]` times its gain, in whole steps of
        the grid.
        """

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            floats = ir.VectorType(ir.FloatType(), lanes)
            first_lane = ir.VectorType(ir.IntType(32), lanes)(None)
            rint = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(floats, [floats]), f"llvm.rint.v{lanes}f32"
            )

            def load(kind: Any, array: Any, position: Any, of: Any) -> Any:
                return builder.load(_address(context, builder, kind, array, position, of), align=4)

            now, cycle, at, to = cgutils.unpack_tuple(builder, args[5])
            # LLVM would split one vector of 80 floats into single ones.
            places = [_WORD(lanes * n) for n in range(vectors)]
            totals = [cgutils.alloca_once_value(builder, floats(None)) for _ in places]
            with cgutils.for_range(builder, args[4]) as loop:
                row = load(rows, args[2], loop.index, _WORD)
                played = load(source, args[1], builder.add(row, now), ir.IntType(32))
                base = builder.add(builder.mul(builder.sext(played, _WORD), cycle), at)
                gain = load(gains, args[3], loop.index, ir.FloatType())
                gain = builder.insert_element(floats(None), gain, _WORD(0))
                gain = builder.shuffle_vector(gain, gain, first_lane)
                for place, total in zip(places, totals, strict=True):
                    _prefetch(
                        builder,
                        _address(
                            context,
                            builder,
                            cycles,
                            args[0],
                            builder.add(base, place),
                            ir.IntType(8),
                        ),
                    )
                    part = load(cycles, args[0], builder.add(base, place), floats)
                    steps = builder.call(rint, [builder.fmul(part, gain)])
                    builder.store(builder.fadd(builder.load(total), steps), total)
            for place, total in zip(places, totals, strict=True):
                target = _address(context, builder, out, args[6], builder.add(to, place), floats)
                builder.store(builder.fmul(builder.load(total), floats([GRID] * lanes)), target, 4)

        return types.void(cycles, source, rows, gains, types.int64, where, out), emit

    return sum_slices


sum_wide, sum_narrow = _summing(FLOAT_LANES, WIDE // FLOAT_LANES), _summing(NARROW, 1)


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
            address = _address(context, builder, kind, array, builder.add(base, tap), floats)
            return builder.load(address, align=4)

        first_row = builder.mul(args[3], args[4])
        rows = (first_row, builder.add(first_row, args[4]))
        sums = [cgutils.alloca_once_value(builder, floats(None)) for _ in rows]
        with cgutils.for_range_slice(builder, _WORD(0), args[4], _WORD(FLOAT_LANES)) as (tap, _):
            samples = load(signal, args[0], args[1], tap)
            for base, total in zip(rows, sums, strict=True):
                product = builder.fmul(samples, load(table, args[2], base, tap), **fused)
                builder.store(builder.fadd(builder.load(total), product, **fused), total)
        low, high = map(builder.load, sums)
        weight = builder.insert_element(floats(None), args[5], _WORD(0))
        weight = builder.shuffle_vector(weight, weight, lanes(None))
        total = builder.fadd(low, builder.fmul(weight, builder.fsub(high, low), **fused), **fused)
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
        values = builder.load(_address(context, builder, source, args[0], args[1], block), align=1)
        for byte in range(4):
            lanes = ir.VectorType(ir.IntType(32), LANES)(list(range(byte, 4 * LANES, 4)))
            column = builder.shuffle_vector(values, values, lanes)
            for bit in range(8):
                masked = builder.and_(column, _BYTES([1 << bit] * LANES))
                word = builder.bitcast(builder.icmp_unsigned("!=", masked, _BYTES(None)), _WORD)
                position = builder.add(args[3], builder.mul(args[4], _WORD(8 * byte + bit)))
                target = _address(context, builder, planes, args[2], position, _WORD)
                builder.store(word, target, align=1)

    return types.void(source, types.int64, planes, types.int64, types.int64), emit


@intrinsic
def equal_bytes(_: Any, data: Any, first: Any, second: Any) -> Any:
    """A word whose bit k says whether `data[first + k] == data[second + k]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            builder.load(_address(context, builder, data, args[0], at, _BYTES), align=1)
            for at in args[1:]
        )
        return builder.bitcast(builder.icmp_unsigned("==", left, right), _WORD)

    return types.uint64(data, types.int64, types.int64), emit


@intrinsic
def copy_bytes(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy 64 bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = builder.load(_address(context, builder, source, args[0], args[1], _BYTES), align=1)
        builder.store(block, _address(context, builder, target, args[2], args[3], _BYTES), align=1)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_one(_: Any, word: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    defined_at_zero = ir.IntType(1)(0)
    return types.int64(types.uint64), lambda _, b, __, args: b.cttz(args[0], defined_at_zero)
