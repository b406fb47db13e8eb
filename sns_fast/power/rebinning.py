"""Bring a house that is on one grid of time onto another."""

from dataclasses import replace

import numpy as np

from sns_fast.base.units import Float32Array
from sns_fast.kernels.power import time_weighted_means
from sns_fast.power.households import Household


def rebin(house: Household, period: int) -> Household:
    """Resample a house into bins of another length, by the same rule as an import.

    Args:
        house: Its bins may be of any length, which need not divide `period`.
        period: The seconds in a new bin.

    Returns:
        A house with the time-weighted mean watts of each new bin, or NaN where under half of the
        bin is known. Its `resolution` is no finer than the old bins.

    Examples:
        >>> import sns_fast.toolkit
        >>> import numpy as np
        >>> house = sns_fast.Household(0, 30, np.float32([100, 300, 50, 50]), {})
        >>> sns_fast.toolkit.rebin(house, 60).aggregate.tolist()
        [200.0, 50.0]
    """
    if period == house.period:
        return house
    times = house.time.view(np.int64)
    start = house.start // period * period
    end = house.start + len(times) * house.period
    size = (end - start + period - 1) // period

    def means(watts: Float32Array) -> Float32Array:
        out = np.empty(size, np.float32)
        watts = np.ascontiguousarray(watts, np.float32)
        time_weighted_means(times, watts, float(house.period), float(start), float(period), out)
        return out

    return replace(
        house,
        start=start,
        period=period,
        aggregate=means(house.aggregate),
        power={label: means(watts) for label, watts in house.power.items()},
        resolution=max(house.resolution or 0, house.period),
    )
