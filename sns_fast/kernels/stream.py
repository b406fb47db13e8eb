"""One example's random draws in turn, for kernels that cannot tell beforehand how many they need.

A stream is three uint64: a key, the example's row, and the number of draws made so far.
"""

import numpy as np

from sns_fast.base.units import UInt64Array
from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import inner_kernel, kernel


@kernel
def new_stream(key: np.uint64, row: int) -> UInt64Array:
    stream = np.empty(3, np.uint64)
    stream[0], stream[1], stream[2] = key, row, 0
    return stream


@inner_kernel
def draw_share(stream: UInt64Array) -> float:
    """A number in [0, 1)."""
    stream[2] += np.uint64(1)
    return uniform(stream[0], stream[1], stream[2])


@inner_kernel
def draw_integer(stream: UInt64Array, first: int, end: int) -> int:
    """An integer from `first` up to, but not including, `end`."""
    return first + int(draw_share(stream) * (end - first))


@inner_kernel
def draw_uniform(stream: UInt64Array, bounds: tuple[float, float]) -> float:
    low, high = bounds
    return low + (high - low) * draw_share(stream)


@inner_kernel
def draw_log_uniform(stream: UInt64Array, bounds: tuple[float, float]) -> float:
    """A number between the bounds whose logarithm is drawn evenly."""
    low, high = bounds
    return float(low * (high / low) ** draw_share(stream))


@inner_kernel
def draw_normal(stream: UInt64Array) -> float:
    """A standard normal number, by the transform of Box and Muller."""
    radius = np.sqrt(-2 * np.log(1 - draw_share(stream)))
    return float(radius * np.cos(2 * np.pi * draw_share(stream)))


@inner_kernel
def draw_poisson(stream: UInt64Array, mean: float) -> int:
    """By Knuth's method, which suits a small mean."""
    count, product = 0, draw_share(stream)
    while product > np.exp(-mean):
        count += 1
        product *= draw_share(stream)
    return count
