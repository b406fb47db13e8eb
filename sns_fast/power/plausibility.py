"""Recognise a series that cannot be the watts of a home."""

import re
from collections import Counter

import numpy as np

from sns_fast.base.units import Float64Array, FloatArray
from sns_fast.power.meters import LOST, Readings

_SAMPLED_READINGS = 10_000
_MARK_OF_LOSS = re.compile(r"-9{2,}(\.9+)?|9{4,}(\.9+)?|-32768|65535|4294967295")


def sample_of(readings: Readings) -> Float64Array:
    """Return the known values in order of time. Of a long series, return an even sample."""
    every = len(readings.times) // _SAMPLED_READINGS + 1
    # A sparse column may have no value in the rows that are tried first.
    for step in (every, 1):
        values = Readings(readings.times[::step], readings.watts[::step]).tidied(Counter()).watts
        values = values[np.isfinite(values)]
        if len(values) >= _SAMPLED_READINGS // 20:
            break
    return values.astype(np.float64)


def only_rises(values: FloatArray, *, energy: bool) -> bool:
    """Whether a series moves as a register does, which falls only when it is reset.

    Power may rise for a little while. Less evidence is needed if the values are known to be energy.
    """
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), steps < 0
    is_reset = values[1:][falls] <= values[:-1][falls] / 10
    if not is_reset.all() or 10 * len(is_reset) > rises or not rises:
        return False
    starts_high = values[0] > steps[steps > 0].sum()
    if energy:
        return bool(rises >= 10 or (starts_high and rises >= 3))
    rises_for_long = rises >= max(48, 50 * len(is_reset))
    return bool(rises_for_long or (starts_high and rises >= 10 and not falls.any()))


def mark_of_loss(values: FloatArray, *, aggregate: bool) -> str | None:
    """Find a number such as -999 that is far from all others, and so marks a lost reading.

    An idle clamp may well read -1 W, but a whole house does not, unless it also exports more.
    """
    lowest = np.fmin.reduce(values)
    if lowest == LOST:
        lowest = values.min(where=values > LOST, initial=0)
    for extreme in (lowest, np.fmax.reduce(values)):
        text = np.format_float_positional(extreme, trim="-")
        if extreme == 2**32:
            text = "4294967295"  # float32 has rounded it up
        if _MARK_OF_LOSS.fullmatch(text) or (aggregate and text == "-1"):
            least_ratio = 0 if text == "-1" else 0.5
            near = np.isfinite(values) & (values / extreme > least_ratio)
            if (values[near] == extreme).all():
                return text
    return None


def too_small(values: FloatArray, most: float) -> bool:
    """Whether a series has decimals and stays under `most`, as kilowatts do."""
    return bool(len(values) > 2 and np.abs(values).max() < most and (values % 1).any())


def like_volts(values: FloatArray) -> bool:
    """Whether a series has decimals and stays near 230 or 120, which power never does for long."""
    if len(values) < 30 or len(np.unique(values)) < 3 or not (values % 1).any():
        return False
    return any(np.abs(values / nominal - 1).max() <= 0.1 for nominal in (120, 230))


def always_negative(watts: FloatArray) -> bool:
    """Whether a series is never positive, and more negative than the noise of an idle clamp."""
    return bool(len(watts) and watts.max() <= 0 and watts.mean() < -5)
