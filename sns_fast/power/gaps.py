"""Find false readings, which come from a dead meter, an outage, a wrong clock or flagged rows."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np

from sns_fast.base.stretches import stretches
from sns_fast.base.units import Float32Array, Seconds
from sns_fast.power.config import NO_LIMIT, ImportConfig
from sns_fast.power.meters import Readings, Span, UnixTimes, within

_DEAD_AFTER: Seconds = 45 * 86_400
"""It is longer than a holiday. A plug that shows 0 W for so long may have no appliance in it."""
_LAG_OF_SENSORS: Seconds = 30
_STRAY_AFTER: Seconds = 30 * 86_400


def date_of(time: Seconds) -> str:
    """Write a Unix time as a date for a message, or as a number if it is too large for a date."""
    if not abs(time) < 1e10:
        return f"{time:g}"
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(time)):%Y-%m-%d %H:%M}"


def without_strays(times: UnixTimes, dates: Span) -> slice:
    """Return the slice of sorted times that leaves out the strays of a wrong clock at each end.

    There are at most 3 strays at an end, or 2% of all times. The gap between them and the other
    times is longer than a month, and longer than the span of those others. If the user has chosen a
    start or an end in `dates`, that decides instead.
    """
    count = len(times)
    few = min(max(3, count // 50), (count - 1) // 3)
    if few < 1:
        return slice(0, count)
    far = max(_STRAY_AFTER, times[-few - 1] - times[few])
    early = np.flatnonzero(np.diff(times[: few + 1]) > far)
    late = np.flatnonzero(np.diff(times[-few - 1 :]) > far)
    begin = early[-1] + 1 if len(early) and dates[0] <= -NO_LIMIT else 0
    end = count - few + late[0] if len(late) and dates[1] >= NO_LIMIT else count
    return slice(int(begin), int(end))


def dead_spans(times: UnixTimes, watts: Float32Array, hold: Seconds) -> list[Span]:
    """Find the spans in which a meter showed only 0 W for too long. Gaps do not count as time."""
    if times[-1] - times[0] < _DEAD_AFTER:
        return []
    runs = stretches((watts == 0) | np.isnan(watts))
    spans = []
    for begin, end in runs[times[runs[:, 1] - 1] - times[runs[:, 0]] >= _DEAD_AFTER]:
        lasted = np.minimum(np.diff(times[begin:end]), hold)
        if lasted[watts[begin : end - 1] == 0].sum() >= _DEAD_AFTER:
            spans.append((float(times[begin]), float(times[end]) if end < len(times) else math.inf))
    return spans


class Flagged:
    """The times whose readings a publisher says to discard.

    They are gaps, but the reading before a brief run of them holds across it. REFIT's sensors are
    not synchronised, so a kettle is often flagged in the row that it starts in. A gap there would
    cut the very windows that hold an activation.
    """

    def __init__(self, flags: Readings | None) -> None:
        spans = np.empty((0, 2))
        if flags is not None:
            flags = flags.tidied(Counter())
            spans = np.append(flags.times, np.inf)[stretches(flags.watts > 0)]
        brief = spans[:, 1] - spans[:, 0] <= _LAG_OF_SENSORS
        self._brief, self._long = spans[brief], spans[~brief]
        self._times: UnixTimes | None = None

    def discard(self, times: UnixTimes, watts: Float32Array) -> tuple[UnixTimes, Float32Array]:
        """Return sorted readings without the flagged ones."""
        if not len(self._brief) and not len(self._long):
            return times, watts
        # The columns of a table share their times, so this is computed once for all of them.
        if times is not self._times:
            self._times, self._kept = times, ~within(times, self._brief)
            self._kept_times = times[self._kept]
            self._gaps = np.flatnonzero(within(self._kept_times, self._long))
        watts = watts[self._kept]
        watts[self._gaps] = np.nan
        return self._kept_times, watts


def without_outages(readings: Readings, legs: list[Readings], config: ImportConfig) -> Float32Array:
    """Return the watts, with NaN for each 0 W that was read while all the mains' legs read 0 W."""
    gaps = np.flatnonzero(readings.watts == 0)
    for leg in legs:
        times = readings.times[gaps]
        latest = leg.times.searchsorted(times, "right") - 1
        hold = math.inf if leg.until_next else max(config.hold, leg.period())
        recent = (latest >= 0) & (times - leg.times[latest] < hold)
        gaps = gaps[recent & (leg.watts[latest] == 0)]
    watts = readings.watts.copy()
    watts[gaps] = np.nan
    return watts
