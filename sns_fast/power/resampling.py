"""From a house's irregular readings to time-weighted means on a grid."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from sns_fast.errors import SourceError
from sns_fast.kernels.power import time_weighted_means
from sns_fast.power.config import PowerConfig
from sns_fast.power.households import Household
from sns_fast.power.meters import House, Meters, Readings
from sns_fast.recordings.labels import LabelNames
from sns_fast.units import Array

MAX_BINS = 2**28


@dataclass(frozen=True)
class _Bins:
    """One meter's means, from bin number `first` since 1970."""

    first: int
    means: Array
    spanned: int
    """How many of them its readings reach; the rest only hold the last reading."""
    zeros: Array | None
    """For mains: the bins that are missing because it read exactly 0 W."""


def resample_house(house: House, meters: Meters, config: PowerConfig) -> Household | None:
    """None if it has no reading in the chosen dates. What is met is added to `meters.counts`."""
    name, counts = LabelNames(config.synonyms), meters.counts
    wanted = config.appliances and set(map(name, config.appliances))
    channels: dict[str | None, list[_Bins | None]] = defaultdict(list)
    for label, meter in [(None, m) for m in meters.mains] + [
        (name(m.label), m) for m in meters.appliances
    ]:
        if label is None or not wanted or label in wanted:
            channels[label].append(
                _bin(meter.read().tidied(counts), house, label is None, config, counts)
            )
    mains = channels.pop(None, [])
    found = [bins for group in (mains, *channels.values()) for bins in group if bins]
    if not found:
        return None
    first = min(bins.first for bins in found)
    size = max(bins.first + bins.spanned for bins in found) - first
    _check_size(size, house, config)

    def placed(bins: _Bins | None, values: Array | None, fill: float) -> Array:
        out = np.full(size, fill, np.float32)
        if bins and values is not None:
            out[bins.first - first :][: len(values)] = values[: size + first - bins.first]
        return out

    legs = [placed(bins, bins.means if bins else None, np.nan) for bins in mains]
    aggregate = sum(legs[1:], legs[0]) if legs else placed(None, None, np.nan)
    if legs:
        # One leg of two may well read 0 W; all at once mean that the logger was down.
        outage = np.all([placed(bins, bins.zeros if bins else None, 0) for bins in mains], axis=0)
        aggregate[outage] = np.nan
    power = {}
    for label, group in sorted(channels.items()):
        if present := [bins for bins in group if bins]:
            # A meter counts from its first reading to its last, so that one can replace another.
            total = sum(placed(bins, bins.means, 0) for bins in present)
            reached = np.any(
                [placed(bins, np.ones(len(bins.means)), 0) for bins in present], axis=0
            )
            down = outage & (total == 0) if legs else False
            power[str(label)] = np.where(reached & ~down, total, np.float32(np.nan))
            counts["meters added to another"] += len(present) - 1
    return Household(first * config.period, config.period, aggregate, power)


def _bin(
    readings: Readings, house: House, mains: bool, config: PowerConfig, counts: Counter[str]
) -> _Bins | None:
    times, watts, period = readings.times, readings.watts, config.period
    if not len(times):
        return None
    own = readings.period()
    hold = max(config.hold, own)
    dates = config.dates.get(house.name, (None, None))
    start, end = config.start or dates[0], config.end or dates[1]
    first = max(
        math.floor(times[0] / period), math.ceil(start.timestamp() / period) if start else -MAX_BINS
    )
    limit = math.ceil(end.timestamp() / period) if end else math.inf
    spanned, held = (
        int(min(math.ceil((times[-1] + last) / period), limit)) - first for last in (own or 1, hold)
    )
    if spanned <= 0:
        return None
    _check_size(held, house, config)

    def means(values: Array) -> Array:
        out = np.empty(held, np.float32)
        time_weighted_means(times, values, hold, float(first * period), float(period), out)
        return out

    lowest = watts.min()
    if lowest < 0:
        counts["negative readings"] += int(np.count_nonzero(watts < 0))
    zero = watts == 0 if mains and lowest <= 0 else None
    # A house can export power, and an appliance cannot.
    floor = config.floor if mains else config.floor or 0
    if floor is not None and lowest < floor:
        watts = np.where(watts < floor, np.float32(0), watts)
    if config.ceiling is not None:
        watts = np.minimum(watts, np.float32(config.ceiling))
    if zero is None or not zero.any():
        return _Bins(first, means(watts), spanned, None)
    counts["aggregate readings of 0 W"] += int(np.count_nonzero(zero))
    with_zeros, without = means(watts), means(np.where(zero, np.float32(np.nan), watts))
    zeros = np.isnan(without) & ~np.isnan(with_zeros)
    return _Bins(first, np.where(zeros, with_zeros, without), spanned, zeros)


def _check_size(bins: int, house: House, config: PowerConfig) -> None:
    if bins > MAX_BINS:
        raise SourceError(
            f"{house.source}/{house.name}: spans {bins * config.period / 86_400:,.0f} days, "
            f"past the limit of {MAX_BINS:,} bins; choose dates, or a longer period"
        )
