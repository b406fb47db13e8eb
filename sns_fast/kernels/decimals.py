"""Parse lines of plain decimal numbers that have single spaces between them."""

import numpy as np

from sns_fast.base.units import Array, Float32Array, UInt8Array
from sns_fast.kernels.jit import inner_kernel, kernel

_ZERO, _NINE, _POINT, _SPACE, _RETURN, _LINE_FEED = b"09. \r\n"
_MOST_DIGITS = 15
"""A number with so many digits is exact in float64, and so is its power of ten.

Their quotient is then rounded correctly, as Python's `float` would round it.
"""
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])


@kernel
def count_lines(text: UInt8Array) -> int:
    """Count the line feeds in the ASCII bytes `text`, of shape (bytes,)."""
    lines = 0
    for at in range(len(text)):
        lines += text[at] == _LINE_FEED  # Without a branch, the loop uses vector instructions.
    return lines


@kernel
def parse_lines(
    text: UInt8Array, columns: int, wanted: int, times: Array, values: Float32Array
) -> bool:
    """Read the first number and one other number from each line.

    Args:
        text: ASCII, of shape (bytes,).
        columns: How many numbers a line has.
        wanted: The column that `values` is read from, counted from 0.
        times: Receives the first column, of shape (lines,). It holds integers or floats.
        values: Receives the column `wanted`, of shape (lines,).

    Returns:
        Whether `text` is exactly so many whole lines of plain numbers, and `times` could hold the
        first column without loss. If not, the caller must use a general parser.
    """
    # No scan can pass the end, since each stops at a line feed.
    if len(text) == 0 or text[-1] != _LINE_FEED:
        return False
    at = 0
    for line in range(len(times)):
        if at == len(text):
            return False
        time, at = _read_number(text, at)
        if time < 0:
            return False
        times[line] = time
        if times[line] != time:
            return False
        for column in range(1, columns):
            if text[np.uint64(at)] != _SPACE:
                return False
            value, at = _read_number(text, at + 1)
            if value < 0:
                return False
            if column == wanted:
                values[line] = value
        if text[np.uint64(at)] == _RETURN:
            at += 1
        if text[np.uint64(at)] != _LINE_FEED:
            return False
        at += 1
    return at == len(text)


@inner_kernel
def _read_number(text: UInt8Array, begin: int) -> tuple[float, int]:
    """Read the number at `begin`. Returns it, or -1 if it is not plain, and the place after it."""
    digits, point = _read_digits(text, begin, 0)
    if not 0 < point - begin <= _MOST_DIGITS:
        return -1.0, point
    if text[np.uint64(point)] != _POINT:
        return float(digits), point
    digits, end = _read_digits(text, point + 1, digits)
    if end - begin - 1 > _MOST_DIGITS:
        return -1.0, end
    return digits / _POWERS_OF_TEN[end - point - 1], end


@inner_kernel
def _read_digits(text: UInt8Array, at: int, number: int) -> tuple[int, int]:
    """Append the digits from `at` to `number`. Returns it, and the place after them."""
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        number = 10 * number + (text[np.uint64(at)] - _ZERO)
        at += 1
    return number, at
