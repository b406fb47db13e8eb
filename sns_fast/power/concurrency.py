"""Count how many appliances run at once, as Tables II and III of the COLD paper do."""

import math
from collections import Counter

import numpy as np
from pydantic import BaseModel

from sns_fast.base.errors import SourceError
from sns_fast.base.progress import Progress, counter
from sns_fast.base.units import Int64Array, Seconds, Watts
from sns_fast.kernels.power import count_on, count_values
from sns_fast.power.meters import ALWAYS, House, Meter, within

ON_ABOVE: Watts = 5.0
_LONGEST_GAP: Seconds = 60.0
_BANDS = (slice(1, 2), slice(2, 6), slice(6, 10), slice(10, None))
_MAX_METERS, _MAX_SECONDS = 255, 2**30


class HouseConcurrency(BaseModel):
    """How many appliances run at once in one house."""

    meters: int
    percent: list[float]
    """How often 1, 2 to 5, 6 to 9, and 10 or more loads are on, out of the time in which any is."""
    max: int
    """The most loads that were on at once."""
    seconds: list[int]
    """The time with 1 load on, with 2, with 3 and so on."""


def seconds_by_count(house: House, meters: list[Meter], progress: Progress) -> Int64Array:
    """Return the seconds in which 0, 1, 2 and so on of these meters are on.

    Only one meter is in memory at a time, beside one byte for each second of the house.
    """
    if len(meters) > _MAX_METERS:
        raise SourceError(f"{house.name}: {len(meters)} meters are past the limit of {_MAX_METERS}")
    advance = counter(progress, house.name, len(meters))
    start, counts = None, np.zeros(0, np.uint8)
    for meter in meters:
        readings = meter.read().tidied(Counter())
        if len(readings.times):
            # A meter that reports once a minute or less often has no gap between its readings.
            period = readings.period()
            gap, duration = _LONGEST_GAP, 1.0
            if period >= _LONGEST_GAP:
                gap, duration = 1.5 * period, period
            first, end = math.floor(readings.times[0]), math.ceil(readings.times[-1] + duration)
            if start is None:
                start = first
            margins = max(start - first, 0), max(end - start - len(counts), 0)
            if len(counts) + sum(margins) > _MAX_SECONDS:
                raise SourceError(f"{house.name}: the times of {meter.label} span over 34 years")
            if any(margins):
                counts = np.pad(counts, margins)
            start = min(start, first)
            threshold = ON_ABOVE if meter.on_threshold is None else meter.on_threshold
            watts = readings.watts
            if meter.dates != ALWAYS:
                watts = np.where(within(readings.times, meter.dates), watts, np.float32(0))
            count_on(readings.times, watts, threshold, gap, duration, start, counts)
            del watts
        del readings  # or it would stay in memory while the next meter is read
        advance(1)
    seconds = np.zeros(_MAX_METERS + 1, np.int64)
    count_values(counts, seconds)
    return seconds


def describe_counts(meters: int, seconds: Int64Array) -> HouseConcurrency:
    """Summarise the seconds in which 0, 1, 2 and so on of a house's meters are on."""
    active = np.trim_zeros(seconds[1:], "b").tolist()
    percent = [100 * float(seconds[band].sum()) / max(sum(active), 1) for band in _BANDS]
    return HouseConcurrency(meters=meters, percent=percent, max=len(active), seconds=active)
