"""From a meter's readings to stages: stretches of time at one of a few levels of power."""

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.base.stretches import stretches
from sns_fast.base.units import Array, BoolArray, FloatArray, IntArray, RecordArray, Seconds, Watts

STAGE = np.dtype(
    [
        ("start", np.float64),
        ("stop", np.float64),
        ("run", np.float64),
        ("level", np.int32),
        ("watts", np.float32),
    ]
)
"""Times are in seconds. `run` is the start of the run that the stage is a part of."""

BASE, SMALL, LARGE = range(3)
"""The levels of the unmetered rest: what is always on, lights and electronics, and heating."""

_SURELY_STANDBY: Watts = 30.0
_LEAST_STEP: Watts = 8.0  # An appliance that runs draws at least so much more than its standby.
_LEAST_STEP_SHARE = 0.02  # The same, as a share of its high power.
_MOST_LEVELS = 4
_LEVEL_WIDTH = 1.3  # The readings of one level lie within this ratio of each other.
_LEVEL_DISTANCE = 1.45  # Readings within this ratio of a level cannot make another.
_RARE = 0.04  # A further level needs this share of the time, or twice this share of the energy.
_FULL_BIN = 0.75  # A bin with under this share of its level was on for a part of its time.
_LEAST_REST, _LARGE_REST, _MOST_REST = 20.0, 600.0, 15_000.0  # In watts.
_REST_STEP = 1.25  # The rest is followed in steps of this ratio in power.
_SHORTEST_REST: Seconds = 30.0


def new_stages(
    start: FloatArray | IntArray,
    stop: FloatArray | IntArray,
    *,
    run: ArrayLike,
    level: ArrayLike,
    watts: ArrayLike,
) -> RecordArray:
    """Records of the type `STAGE` with these columns."""
    stages = np.empty(len(start), STAGE)
    stages["start"], stages["stop"], stages["run"] = start, stop, run
    stages["level"], stages["watts"] = level, watts
    return stages


def is_running(watts: FloatArray) -> BoolArray:
    """Whether each reading lies clearly over the appliance's standby. NaN does not."""
    known = watts[np.isfinite(watts)]
    if not len(known):
        return np.zeros(len(watts), bool)
    floor = np.percentile(known, 10)
    above = known[known > floor + _LEAST_STEP]
    high = np.percentile(above, 95) if len(above) else floor
    always_on = floor > np.maximum(_SURELY_STANDBY, high / 4)
    standby = 0 if always_on else floor
    return np.asarray(watts > standby + np.maximum(_LEAST_STEP, _LEAST_STEP_SHARE * high))


def appliance_stages(
    watts: FloatArray, running: BoolArray, period: int, *, one_level: bool
) -> RecordArray:
    """The stages of an appliance that runs at some time, in seconds from its first bin.

    A bin at either end of a run holds only a part of the power. It becomes a shorter time at the
    full power, so the energy stays, and a kettle does not boil at a third of its rating.
    """
    first = running & ~np.append(False, running[:-1])
    last = running & ~np.append(running[1:], False)
    inside = running & ~first & ~last
    typical = watts[inside] if inside.any() else watts[running]
    levels = _find_levels(typical, 1 if one_level else _MOST_LEVELS)

    level = np.where(running, np.searchsorted((levels[1:] + levels[:-1]) / 2, watts), -1)
    level = np.where(inside, _running_median(level, 3), level)
    neighbours = np.maximum(np.append(-1, level[:-1]), np.append(level[1:], -1))
    level = np.where(first | last, np.maximum(level, neighbours), level)
    share = np.where(running, watts / levels[level], 0)
    may_be_partial = running if one_level else first | last
    share = np.where(may_be_partial & (share < _FULL_BIN), share, running.astype(share.dtype))

    begins, ends = _constant_stretches(level)
    start = begins + np.where(first[begins], 1 - share[begins], 0)
    stop = start + _sums(share, begins, ends)
    # Rounding must not open a gap between the stages of a run.
    stop = np.where(last[ends - 1], stop, ends)
    run = np.maximum.accumulate(np.where(first[begins], start, 0))
    level = level[begins]
    return new_stages(
        start * period, stop * period, run=run * period, level=level, watts=levels[level]
    )


def rest_stages(watts: FloatArray, period: int, day: IntArray) -> RecordArray:
    """The stages of a house's unmetered rest, of which up to three are on at once.

    `day` numbers the day of each bin. Meters never switch in quite the same bin as the aggregate,
    so spikes are taken out first.
    """
    known = np.isfinite(watts)
    width = 2 * max(round(_SHORTEST_REST / period), 1) + 1
    watts = _running_median(np.where(known, watts, 0).clip(0, _MOST_REST), width)
    base = np.zeros(len(watts))
    for begin, end in zip(*_constant_stretches(day), strict=True):
        if known[begin:end].any():
            base[begin:end] = np.percentile(watts[begin:end][known[begin:end]], 5)
    above = watts - base
    large = above > _LARGE_REST
    # Lights stay on while an oven heats.
    small = np.where(known, above[_latest_where(~large)].clip(0, _LARGE_REST), 0)
    layers = {BASE: base, SMALL: small, LARGE: np.where(large, above - small, 0)}

    found = []
    for level, power in layers.items():
        step = np.floor(np.log(power.clip(1) / _LEAST_REST) / np.log(_REST_STEP)).astype(np.int64)
        if level == BASE:
            step = np.where(power >= 1, day, -1)
        begins, ends = _constant_stretches(_running_median(step.clip(-1), width))
        mean = _sums(power, begins, ends) / (ends - begins)
        start, stop = begins * period, ends * period
        found.append(new_stages(start, stop, run=start, level=level, watts=mean)[mean >= 1])
    return np.concatenate(found)


def bridged(watts: FloatArray, longest: int) -> FloatArray:
    """The readings, with each gap of at most `longest` bins filled by the reading before it."""
    missing = np.isnan(watts)
    gaps = stretches(missing)
    lengths = gaps[:, 1] - gaps[:, 0]
    short = np.zeros(len(watts), bool)
    short[missing] = np.repeat(lengths <= longest, lengths)
    return np.asarray(watts[_latest_where(~short)])


def _latest_where(holds: BoolArray) -> IntArray:
    """For each place, the latest one up to it where `holds` is True, or else 0."""
    return np.maximum.accumulate(np.where(holds, np.arange(len(holds)), 0))


def _find_levels(watts: FloatArray, most: int) -> FloatArray:
    """Rising levels of power, each the mean of the band with the most energy that is left."""
    left = np.sort(watts).astype(np.float64)
    levels: list[Watts] = []
    while len(left) and len(levels) < most:
        ends = left.searchsorted(left * _LEVEL_WIDTH, side="right")
        best = _sums(left, np.arange(len(left)), ends).argmax()
        band = left[best : ends[best]]
        is_common = len(band) >= _RARE * len(watts)
        has_energy = band.sum() >= 2 * _RARE * watts.sum()
        if not levels or is_common or has_energy:
            levels.append(band.mean())
        left = left[(left < band.mean() / _LEVEL_DISTANCE) | (left > band.mean() * _LEVEL_DISTANCE)]
    return np.sort(levels)


def _running_median(values: Array, width: int) -> Array:
    padded = np.pad(values, width // 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, width)
    # It is done in pieces, since partitioning copies each window.
    pieces = np.array_split(windows, len(values) * width // 2**22 + 1)
    return np.concatenate([np.partition(p, width // 2)[:, width // 2].copy() for p in pieces])


def _constant_stretches(values: IntArray) -> tuple[IntArray, IntArray]:
    """Where each stretch of one value begins and ends, leaving out those of -1."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1, [len(values)]])
    kept = values[edges[:-1]] >= 0
    return edges[:-1][kept], edges[1:][kept]


def _sums(values: FloatArray, begins: IntArray, ends: IntArray) -> FloatArray:
    totals = np.append(0, np.cumsum(values, dtype=np.float64))
    return np.asarray(totals[ends] - totals[begins])
