"""Turn a house's irregular readings into time-weighted means on a regular grid."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.labels import LabelNames
from sns_fast.base.units import BoolArray, Float32Array, Seconds
from sns_fast.kernels.power import time_weighted_means
from sns_fast.power.config import ImportConfig
from sns_fast.power.gaps import (
    Flagged,
    date_of,
    dead_spans,
    without_outages,
    without_strays,
)
from sns_fast.power.households import Household
from sns_fast.power.meters import ALWAYS, LOST, House, Meter, Meters, Readings, within

MAX_BINS = 2**28
MAX_YEARS = 20


@dataclass(frozen=True)
class _Binned:
    """One meter's mean watts in successive bins."""

    first: int
    """The number of the first bin, counted from 1970."""
    means: Float32Array
    spanned: int
    """The number of bins that its readings reach. The later bins only hold the last reading."""
    in_service: BoolArray
    """For each bin, whether the meter was then measuring its appliance. If not, the mean is NaN."""
    resolution: Seconds | None


def resample_house(
    house: House, meters: Meters, config: ImportConfig
) -> tuple[Household, list[Meter]] | None:
    """Return the house on the grid, and the meters from which its aggregate was taken.

    The result is None if the house has no reading in the chosen dates. The oddities that are found
    on the way are added to `meters.counts`.
    """
    flagged = Flagged(meters.flags)
    for chosen in (meters.mains, *meters.spare_mains):
        mains, down = _bin_mains(chosen, flagged, house, config, meters)
        if all(mains):
            break

    def read(meter: Meter) -> _Binned | None:
        readings = _read(meter, house, config, meters)
        return _bin(meter, readings, down, flagged, house, config, meters.counts, mains=False)

    channels = _bin_appliances(meters, read, config)
    found = [*filter(None, mains), *(bins for group in channels.values() for bins in group)]
    if not found:
        return None
    first = min(bins.first for bins in found)
    size = max(bins.first + bins.spanned for bins in found) - first
    _check_size(first, size, house, config)
    aggregate = np.full(size, np.nan, np.float32)
    if mains and all(mains):
        aggregate[:] = 0
        for leg in filter(None, mains):
            aggregate += _placed(leg.means, leg.first - first, size, np.nan)
    power, resolutions = {}, {}
    for label, group in sorted(channels.items()):
        meters.counts["meters added to another"] += len(group) - 1
        power[label] = _added(group, first, size)
        if resolution := _coarsest(group):
            resolutions[label] = resolution
    # UTC is also the default, and so says nothing of where a house is.
    given_zone = None if config.timezone == "UTC" else config.timezone
    household = Household(
        start=first * config.period,
        period=config.period,
        aggregate=aggregate,
        power=power,
        resolution=_coarsest(filter(None, mains)),
        resolutions=resolutions,
        timezone=meters.timezone or given_zone,
        notes=tuple(dict.fromkeys(meters.notes)),
    )
    return household, chosen


def _coarsest(group: Iterable[_Binned]) -> Seconds | None:
    return max((round(bins.resolution, 3) for bins in group if bins.resolution), default=None)


def _read(meter: Meter, house: House, config: ImportConfig, meters: Meters) -> Readings:
    """Read and tidy a meter, and drop its stray times. A table's reader has dropped its own."""
    readings = meter.read().tidied(meters.counts)
    if house.kind == "table" or readings.until_next:
        return readings
    times = readings.times
    kept = without_strays(times, config.dates_of(house.name))
    if strays := len(times) - len(times[kept]):
        meters.notes.append(
            f"Left out {strays:,} reading(s) of {meter.channel or meter.label} far from the others "
            f"in time, such as {date_of(times[0 if kept.start else -1])}."
        )
    return replace(readings, times=times[kept], watts=readings.watts[kept])


def _bin_mains(
    chosen: list[Meter], flagged: Flagged, house: House, config: ImportConfig, meters: Meters
) -> tuple[list[_Binned | None], list[Readings]]:
    """Return the bins of each leg of the mains, and their readings if these may hold an outage."""
    legs = [_read(meter, house, config, meters) for meter in chosen]
    zeros = [
        0 if meter.true_zeros else int(np.count_nonzero(leg.watts == 0))
        for meter, leg in zip(chosen, legs, strict=True)
    ]
    meters.counts["aggregate readings of 0 W"] += sum(zeros)
    # One leg of two may well read 0 W; all at once mean that the logger was down.
    down = legs if all(zeros) else []
    binned = [
        _bin(meter, leg, down, flagged, house, config, meters.counts, mains=True)
        for meter, leg in zip(chosen, legs, strict=True)
    ]
    return binned, down


def _bin_appliances(
    meters: Meters, read: Callable[[Meter], _Binned | None], config: ImportConfig
) -> dict[str, list[_Binned]]:
    """Bin the meters of each chosen label, so that no watt is counted under two labels."""
    name = LabelNames(meters.synonyms | config.synonyms)
    wanted = set(map(name, config.appliances or ()))
    counted = _without_repeats(meters, name)
    done: dict[int, _Binned | None] = {}

    def bins_of(index: int) -> _Binned | None:
        if index not in done:
            done[index] = read(counted[index])
        return done[index]

    channels: dict[str, list[_Binned]] = defaultdict(list)
    for index, meter in enumerate(counted):
        if wanted and name(meter.label) not in wanted:
            continue
        if not meter.dates:
            meters.counts["meters that recorded nothing"] += 1
            continue
        if (bins := bins_of(index)) is None or not bins.in_service[: bins.spanned].any():
            continue
        submeters = {other.number for other in counted if other.behind == meter.number}
        if meter.number is not None and submeters:
            meters.counts["submeters taken from the meter before them"] += len(submeters)
            rest = bins.means - _watts_behind([meter.number], bins, counted, bins_of)
            bins = replace(bins, means=np.maximum(rest, 0))
        if meter.power == "apparent":
            meters.counts["appliance meters of apparent power"] += 1
        channels[name(meter.label)].append(bins)
    return channels


def _watts_behind(
    chain: list[int | None],
    outer: _Binned,
    counted: list[Meter],
    bins_of: Callable[[int], _Binned | None],
) -> Float32Array:
    """Add up the meters behind the last one of `chain`, in the bins of `outer`.

    Where one of them is unknown, the meters that are in turn behind it are taken instead.
    """
    size, inner = len(outer.means), defaultdict(list)
    for index, meter in enumerate(counted):
        if meter.behind == chain[-1] and meter.number not in chain:
            inner[meter.number].append(bins_of(index))
    total = np.zeros(size, np.float32)
    for number, parts in inner.items():
        watts = _watts_behind([*chain, number], outer, counted, bins_of)
        for part in filter(None, parts):
            own = _placed(part.means, part.first - outer.first, size, np.nan)
            watts = np.where(np.isnan(own), watts, own)
        total += watts
    return total


def _without_repeats(meters: Meters, name: LabelNames) -> list[Meter]:
    """Return the appliances' meters, without any that is behind another of the same label."""
    labels = defaultdict(set)
    for meter in meters.appliances:
        labels[meter.number].add(name(meter.label))
    kept, repeats = [], {}
    for meter in meters.appliances:
        same = len(labels[meter.number]) == 1 and labels[meter.number] == labels[meter.behind]
        if meter.behind is not None and same:
            repeats[meter.number] = meter.behind
        else:
            kept.append(meter)
    meters.counts["submeters already in another of their label"] += len(repeats)
    # What was behind a repeat is behind the meter that it repeats, and so on up the wiring.
    for _ in repeats:
        kept = [replace(meter, behind=repeats.get(meter.behind, meter.behind)) for meter in kept]
    return kept


def _placed(values: Float32Array | BoolArray, offset: int, size: int, fill: float) -> Float32Array:
    """Put `values` at `offset` in a new array of `size`, and cut off what lies outside it."""
    out = np.full(size, fill, np.float32)
    begin, end = max(offset, 0), min(offset + len(values), size)
    if begin < end:
        out[begin:end] = values[begin - offset : end - offset]
    return out


def _added(group: list[_Binned], first: int, size: int) -> Float32Array:
    """Add up meters. Each counts only while it is in service, so that one can replace another."""
    if len(group) == 1:
        return _placed(group[0].means, group[0].first - first, size, np.nan)
    total, reached = np.zeros((2, size), np.float32)
    for bins in group:
        in_service = bins.in_service[: bins.spanned]
        means = np.where(in_service, bins.means[: bins.spanned], np.float32(0))
        total += _placed(means, bins.first - first, size, 0)
        reached += _placed(in_service, bins.first - first, size, 0)
    return np.where(reached, total, np.float32(np.nan))


def _bin(
    meter: Meter,
    readings: Readings,
    down: list[Readings],
    flagged: Flagged,
    house: House,
    config: ImportConfig,
    counts: Counter[str],
    *,
    mains: bool,
) -> _Binned | None:
    """Clean one meter's readings and average them. The result is None if the dates hold none.

    `down` has the readings of the mains' legs if they may show an outage, and is otherwise empty.
    """
    times, watts, period = readings.times, readings.watts, config.period
    if not len(times):
        return None
    # The last reading counts towards the house's length for `usual` seconds, and holds for `most`.
    hold, usual, most = math.inf, 0.0, 0.0
    if not readings.until_next:
        own_period = readings.period()
        hold = max(config.hold, own_period)
        usual, most = own_period or 1, hold
    start, end = config.dates_of(house.name)
    first = max(math.floor(times[0] / period), math.ceil(start / period))
    spanned = math.ceil(min(times[-1] + usual, end) / period) - first
    held = math.ceil(min(times[-1] + most, end) / period) - first
    if spanned <= 0:
        return None
    _check_size(first, held, house, config)

    if down and not meter.true_zeros:
        watts = without_outages(readings, down, config)
    lowest = readings.watts.min()
    if lowest == LOST:
        watts = np.where(watts == LOST, np.float32(np.nan), watts)
    if lowest < 0:
        counts["negative readings"] += int(np.count_nonzero(watts < 0))
    # A phase that a house has never used is truly at 0 W.
    unused = mains and not readings.watts.any()
    dead = [] if unused or meter.true_zeros else dead_spans(times, watts, hold)
    # A house can export power, and an appliance cannot.
    floor = config.floor
    if floor is None and not mains:
        floor = 0
    if floor is not None and lowest < floor:
        watts = np.where(watts < floor, np.float32(0), watts)
    if config.ceiling is not None:
        watts = np.minimum(watts, np.float32(config.ceiling))
    times, watts = flagged.discard(times, watts)
    means = np.empty(held, np.float32)
    time_weighted_means(times, watts, hold, float(first * period), float(period), means)

    in_service = np.ones(held, bool)
    if dead or meter.dates != ALWAYS:
        middles = (first + 0.5 + np.arange(held)) * period
        in_dates, at_zero = within(middles, meter.dates), within(middles, dead)
        days = np.count_nonzero(in_dates & at_zero) * period / 86_400
        counts["days unknown of meters long at 0 W"] += round(days)
        in_service = in_dates & ~at_zero
        means[~in_service] = np.nan
    return _Binned(first, means, spanned, in_service, readings.resolution())


def _check_size(first: int, bins: int, house: House, config: ImportConfig) -> None:
    if bins * config.period > MAX_YEARS * 365.25 * 86_400:
        begin, end = (date_of(index * config.period) for index in (first, first + bins))
        raise SourceError(
            f"{house.source}/{house.name}: runs from {begin} to {end}, past the limit of "
            f"{MAX_YEARS} years; if its clock was wrong for a while, add --start or --end"
        )
    if bins > MAX_BINS:
        raise SourceError(
            f"{house.source}/{house.name}: spans {bins * config.period / 86_400:,.0f} days, "
            f"past the limit of {MAX_BINS:,} bins; choose dates, or a longer period"
        )
