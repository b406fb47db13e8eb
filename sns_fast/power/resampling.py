"""From a house's irregular readings to time-weighted means on a grid."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from sns_fast.errors import SourceError
from sns_fast.kernels.power import time_weighted_means
from sns_fast.power.config import ImportConfig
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


def resample_house(house: House, meters: Meters, config: ImportConfig) -> Household | None:
    """None if it has no reading in the chosen dates. What is met is added to `meters.counts`."""
    name, counts = LabelNames(config.synonyms), meters.counts
    wanted = set(map(name, config.appliances or ()))
    legs = [meter.read().tidied(counts) for meter in meters.mains]
    zeros = [int(np.count_nonzero(leg.watts == 0)) for leg in legs]
    counts["aggregate readings of 0 W"] += sum(zeros)
    # One leg of two may well read 0 W; all at once mean that the logger was down.
    down = legs if all(zeros) else []
    mains = [_bin(leg, down, house, config, counts, mains=True) for leg in legs]
    del legs
    channels: dict[str, list[_Bins]] = defaultdict(list)
    for meter in meters.appliances:
        if (label := name(meter.label)) in wanted or not wanted:
            bins = _bin(meter.read().tidied(counts), down, house, config, counts, mains=False)
            if bins:
                channels[label].append(bins)
    found = [*filter(None, mains), *(bins for group in channels.values() for bins in group)]
    if not found:
        return None
    first = min(bins.first for bins in found)
    size = max(bins.first + bins.spanned for bins in found) - first
    _check_size(size, house, config)

    def placed(bins: _Bins | None, values: Array | None = None, fill: float = np.nan) -> Array:
        out = np.full(size, fill, np.float32)
        if bins:
            values = bins.means if values is None else values
            out[bins.first - first :][: len(values)] = values[: size + first - bins.first]
        return out

    def added(group: list[_Bins]) -> Array:
        """Each counts from its first reading to its last, so that one can replace another."""
        counts["meters added to another"] += len(group) - 1
        total = sum(placed(bins, bins.means[: bins.spanned], 0) for bins in group)
        reached = sum(placed(bins, np.ones(bins.spanned), 0) for bins in group)
        return np.where(reached, total, np.float32(np.nan))

    aggregate = sum(map(placed, mains[1:]), placed(mains[0] if mains else None))
    power = {
        label: added(group) if group[1:] else placed(group[0])
        for label, group in sorted(channels.items())
    }
    return Household(first * config.period, config.period, aggregate, power)


def _bin(
    readings: Readings,
    down: list[Readings],
    house: House,
    config: ImportConfig,
    counts: Counter[str],
    *,
    mains: bool,
) -> _Bins | None:
    times, watts, period = readings.times, readings.watts, config.period
    if not len(times):
        return None
    own = readings.period()
    hold = max(config.hold, own)
    start, end = config.dates_of(house.name)
    first = max(math.floor(times[0] / period), math.ceil(start / period))
    spanned, held = (
        math.ceil(min(times[-1] + last, end) / period) - first for last in (own or 1, hold)
    )
    if spanned <= 0:
        return None
    _check_size(held, house, config)

    lowest = watts.min()
    if lowest < 0:
        counts["negative readings"] += int(np.count_nonzero(watts < 0))
    if down:
        watts = _without_outages(readings, down, config)
    # A house can export power, and an appliance cannot.
    floor = config.floor if mains else config.floor or 0
    if floor is not None and lowest < floor:
        watts = np.where(watts < floor, np.float32(0), watts)
    if config.ceiling is not None:
        watts = np.minimum(watts, np.float32(config.ceiling))
    means = np.empty(held, np.float32)
    time_weighted_means(times, watts, hold, float(first * period), float(period), means)
    return _Bins(first, means, spanned)


def _without_outages(readings: Readings, legs: list[Readings], config: ImportConfig) -> Array:
    """The watts, with NaN for each 0 W that was read while every leg of the mains read 0 W."""
    gaps = np.flatnonzero(readings.watts == 0)
    for leg in legs:
        latest = leg.times.searchsorted(times := readings.times[gaps], "right") - 1
        recent = (latest >= 0) & (times - leg.times[latest] < max(config.hold, leg.period()))
        gaps = gaps[recent & (leg.watts[latest] == 0)]
    watts = readings.watts.copy()
    watts[gaps] = np.nan
    return watts


def _check_size(bins: int, house: House, config: ImportConfig) -> None:
    if bins > MAX_BINS:
        raise SourceError(
            f"{house.source}/{house.name}: spans {bins * config.period / 86_400:,.0f} days, "
            f"past the limit of {MAX_BINS:,} bins; choose dates, or a longer period"
        )
