"""How coarse the data may be that a power model is used on."""

from sns_fast import Household
from sns_fast.toolkit import Seconds

_COARSEST = 1.5
"""Readings may be this many periods apart. So a model of 6 s can read a meter of 8 s."""
_SECONDS_THAT_SHOW_A_RUN = 60


def seconds_between_readings(house: Household) -> Seconds:
    """Return the time within which a house's aggregate shows no detail."""
    return max(house.period, house.resolution or 0)


def is_too_coarse(seconds: Seconds, period: int) -> bool:
    """Whether readings so many seconds apart lack what a model of this period has learnt from."""
    return seconds > _COARSEST * period


def coarse_meters(house: Household, period: int) -> dict[str, Seconds]:
    """Find the appliances that are read too seldom to serve as the truth, and their intervals.

    A plug is often slower than the mains, as UK-DALE's are, and still shows every run.
    """
    return {
        label: seconds
        for label, seconds in house.resolutions.items()
        if is_too_coarse(seconds, period) and seconds > _SECONDS_THAT_SHOW_A_RUN
    }
