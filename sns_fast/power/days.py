"""The calendar days that a house's bins fall on, by its own clocks."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from sns_fast.base.units import Array, Float64Array, Int64Array
from sns_fast.power.config import ImportConfig
from sns_fast.power.households import Household
from sns_fast.settings.sections import load_settings


@dataclass(frozen=True)
class Days:
    """Successive days. A bin belongs to the day on which it starts."""

    dates: list[date]
    edges: Int64Array
    """The first bin of each day, and then the number of all bins. Its shape is (days + 1,)."""
    lengths: Int64Array
    """The number of bins in each whole day, even if the series covers only a part of it. A day on
    which the clocks change is shorter or longer."""

    def numbers(self) -> Int64Array:
        """Return the number of each bin's day, counted from 0."""
        return np.repeat(np.arange(len(self.dates)), np.diff(self.edges))

    def sums(self, values: Array) -> Float64Array:
        """Add up `values`, which has one value for each bin, for each day. NaN counts as 0."""
        known = np.where(np.isnan(values), 0, values)
        return np.asarray(np.add.reduceat(known, self.edges[:-1], dtype=np.float64))


def zone_of(timezone: str | None) -> tzinfo:
    """Look up a time zone.

    Args:
        timezone: Its exact name, such as "Europe/London", or None if it is unknown.

    Returns:
        That zone, or UTC for None.

    Examples:
        >>> import sns_fast.toolkit
        >>> sns_fast.toolkit.zone_of(None)
        datetime.timezone.utc
    """
    return ZoneInfo(timezone) if timezone else UTC


def zone_named(name: str) -> str:
    """Check the name of a time zone that a user has typed.

    Args:
        name: The name, in any letter case. An unknown one raises a `ConfigError`.

    Returns:
        The zone's exact name.

    Examples:
        >>> import sns_fast.toolkit
        >>> sns_fast.toolkit.zone_named("america/new york")
        'America/New_York'
    """
    return load_settings(ImportConfig, timezone=name).timezone


def days_of(house: Household) -> Days:
    """Find the calendar days that a house's bins fall on.

    Args:
        house: Its days are those of its time zone, or of UTC if that is unknown.

    Returns:
        The `dates`, and the `edges` between them as numbers of bins, of shape (days + 1,).

    Examples:
        >>> import sns_fast.toolkit
        >>> import numpy as np
        >>> house = sns_fast.Household(0, 3600, np.ones(30, np.float32), {})
        >>> sns_fast.toolkit.days_of(house).edges.tolist()
        [0, 24, 30]
    """
    zone, size = zone_of(house.timezone), len(house.aggregate)
    first = datetime.fromtimestamp(house.start, zone).date()
    last = datetime.fromtimestamp(house.start + (size - 1) * house.period, zone).date()
    dates = [first + timedelta(days) for days in range((last - first).days + 2)]
    midnights = np.array([datetime.combine(day, time(), zone).timestamp() for day in dates])
    starts = np.ceil((midnights - house.start) / house.period).astype(np.int64)
    edges = starts.clip(0, size)
    used = np.flatnonzero(np.diff(edges))
    return Days([dates[day] for day in used], np.append(edges[used], size), np.diff(starts)[used])
