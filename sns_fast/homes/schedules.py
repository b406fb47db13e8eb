"""The days of real or simulated houses, from which homes draw their own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from sns_fast.base.labels import LabelNames
from sns_fast.base.units import BoolArray, FloatArray, IntArray, RecordArray, Seconds, Watts
from sns_fast.homes.config import DAY, HOUR
from sns_fast.homes.habits import habit_of
from sns_fast.homes.stages import BASE, appliance_stages, bridged, is_running, rest_stages
from sns_fast.power.config import ImportConfig
from sns_fast.power.households import Household
from sns_fast.power.readers.simulator import simulate_houses
from sns_fast.power.resampling import resample_house

LONGEST_PERIOD = 300
"""The seconds in the longest bins that still show when appliances run."""

LEAST_COVER = 0.9
"""The share of a day that a meter must have readings for, or that day is never drawn."""

_LONGEST_BRIDGED_GAP: Seconds = 900
_ALL_DAY: Seconds = 12 * HOUR
_SHORTEST_RUN = 0.1  # A run under this share of the usual length, such as a fridge's lamp, is none.
_ONLY_STANDBY = 1 / 6  # A meter that stays under this share of the usual power shows only standby.
_SIMULATED_PERIOD = 20


@dataclass(frozen=True, eq=False)
class Usage:
    """The days of one meter. They are counted from `origin`, a whole hour of its own clock."""

    origin: int
    days: IntArray
    """The days that may be drawn."""
    stages: RecordArray
    """The stages of the runs that begin on these days, run by run, in seconds from `origin`."""
    pinned: BoolArray
    """For each stage, whether it is an hour of a run that lasts all day, and so is not shifted."""

    @cached_property
    def levels(self) -> tuple[FloatArray, FloatArray]:
        """An appliance's watts at each level, and the energy that it takes there."""
        stages = self.stages
        energy = np.bincount(stages["level"], (stages["stop"] - stages["start"]) * stages["watts"])
        watts = np.ones(len(energy))
        watts[stages["level"]] = stages["watts"]
        return watts, np.asarray(energy, np.float64)

    def draw_days(self, weekend: BoolArray, rng: np.random.Generator) -> IntArray:
        """Draw one of the meter's days for each day of a home.

        `weekend` says which of the home's days are at a weekend. Each gets a day of the same kind,
        if the meter has one.
        """
        drawn = rng.choice(self.days, len(weekend))
        own_weekend = is_weekend((self.origin + DAY // 2) // DAY + self.days)
        for kind in (False, True):
            if (own_weekend == kind).any():
                wanted = weekend == kind
                drawn[wanted] = rng.choice(self.days[own_weekend == kind], wanted.sum())
        return drawn

    def replay(self, days: IntArray, shifts: FloatArray) -> RecordArray:
        """The stages of `days`, one after another, in seconds from the first one's midnight.

        Each run stays whole, and keeps its time of day, moved by that day's seconds in `shifts`.
        """
        first, end = self.stages["run"].searchsorted([days * DAY, (days + 1) * DAY])
        place = np.repeat(np.arange(len(days)), end - first)
        rows = _ranges(first, end - first)
        stages = self.stages[rows]
        shift = np.where(self.pinned[rows], 0, shifts[place])
        moved = place * DAY + (self.origin % DAY + stages["run"] + shift) % DAY - stages["run"]
        for column in ("start", "stop", "run"):
            stages[column] += moved
        return np.asarray(stages[np.argsort(stages["run"], kind="stable")])


@dataclass(frozen=True)
class HouseSchedule:
    """What one house gives to homes."""

    appliances: dict[str, Usage]
    """The usage of each wanted label that the house meters, and that runs on some whole day."""
    rest: Usage | None
    """The usage of everything else in the house."""
    others: list[str]
    """The labels of its meters that are part of the rest."""

    @property
    def main_usage(self) -> Usage | None:
        """The meter whose days a home draws. A house with none cannot give a schedule."""
        return self.rest or next(iter(self.appliances.values()), None)


def is_weekend(days: IntArray) -> BoolArray:
    """Whether each day is at a weekend. Day 0 is 1 January 1970, which was a Thursday."""
    return np.asarray((days + 3) % 7 >= 5)


def simulated_households(seed: int) -> Iterator[tuple[str, Household]]:
    """The houses that `power import simulated` gives, at the simulator's own period."""
    config = ImportConfig(seed=seed, period=_SIMULATED_PERIOD)
    for house in simulate_houses(config):
        if resampled := resample_house(house, house.open(), config):
            yield house.name, resampled[0]


def schedule_of(house: Household, usual: Mapping[str, Watts], name: LabelNames) -> HouseSchedule:
    """Find the stages of a house's meters, and those of all that is left.

    `usual` has the labels that are wanted, each with the watts that its recordings commonly draw.
    """
    calendar = _Calendar(house)
    meters: dict[str, FloatArray] = {}
    for label in house.power:
        if house.resolutions.get(label, 0) > LONGEST_PERIOD:
            continue
        watts = calendar.bridged(house.observed(label))
        meters[name(label)] = meters.get(name(label), 0) + watts
    rest = calendar.bridged(house.aggregate)
    if (house.resolution or 0) > LONGEST_PERIOD:
        rest[:] = np.nan
    if np.isnan(rest).all() and meters:
        rest = _sum_of_known(meters.values())

    appliances = {}
    channels = _channels(meters, usual, name)
    for label, channel in sorted(channels.items()):
        watts, habit = meters[channel], habit_of(label)
        running = is_running(watts)
        if not running.any():
            continue
        stages = appliance_stages(watts, running, house.period, one_level=habit.one_level)
        if stages["watts"].max() < _ONLY_STANDBY * usual[label]:
            continue
        if habit.one_level:
            stages = stages[stages["stop"] - stages["start"] >= _SHORTEST_RUN * 60 * habit.minutes]
        if usage := calendar.usage(watts, stages, _lasts_all_day(stages)):
            appliances[label] = usage
            rest = rest - np.where(running, watts, 0)

    stages = rest_stages(rest, house.period, calendar.day)
    pinned = (stages["level"] == BASE) | (stages["stop"] - stages["start"] > _ALL_DAY)
    others = sorted(meters.keys() - set(channels.values()))
    return HouseSchedule(appliances, calendar.usage(rest, stages, pinned), others)


class _Calendar:
    """The days of a house. They begin at the hour of its first reading, and not at midnight."""

    def __init__(self, house: Household) -> None:
        self._period = house.period
        first = house.time_at(0)
        offset = datetime.fromtimestamp(first, ZoneInfo(house.timezone or "UTC")).utcoffset()
        ahead = int(offset.total_seconds()) if offset else 0
        self._origin = (first + ahead) // HOUR * HOUR
        self._lead = house.start + ahead - self._origin
        self.day = (self._lead + house.period * np.arange(len(house.aggregate))).clip(0) // DAY
        """The day of each bin."""

    def bridged(self, watts: FloatArray) -> FloatArray:
        return bridged(watts, int(_LONGEST_BRIDGED_GAP // self._period))

    def usage(self, watts: FloatArray, stages: RecordArray, pinned: BoolArray) -> Usage | None:
        """The whole days of a meter with their stages, or None if these have no stage."""
        covered = np.bincount(self.day, np.isfinite(watts)) * self._period
        days = np.flatnonzero(covered >= LEAST_COVER * DAY)
        stages = stages.copy()
        for column in ("start", "stop", "run"):
            stages[column] += self._lead
        hours = _cut_into_hours(stages[pinned])
        stages = np.concatenate([stages[~pinned], hours])
        pinned = np.arange(len(stages)) >= len(stages) - len(hours)
        order = np.argsort(stages["run"], kind="stable")
        order = order[np.isin(stages["run"][order] // DAY, days)]
        return Usage(self._origin, days, stages[order], pinned[order]) if len(order) else None


def _channels(meters: Iterable[str], wanted: Iterable[str], name: LabelNames) -> dict[str, str]:
    """The meter of each wanted label. Of `microwave_1` and `microwave_2`, the first is used."""
    channels = {meter: meter for meter in meters}
    for meter in sorted(channels):
        channels.setdefault(name(re.sub(r"_\d+$", "", meter)), meter)
    return {label: channels[label] for label in wanted if label in channels}


def _lasts_all_day(stages: RecordArray) -> BoolArray:
    last_of_run = stages["run"].searchsorted(stages["run"], side="right") - 1
    return np.asarray(stages["stop"][last_of_run] - stages["run"] > _ALL_DAY)


def _cut_into_hours(stages: RecordArray) -> RecordArray:
    """Cut stages at each whole hour, so that a run of many days can be drawn day by day."""
    first = (stages["start"] // HOUR).astype(np.int64)
    counts = np.ceil(stages["stop"] / HOUR).astype(np.int64) - first
    pieces, hour = np.repeat(stages, counts), _ranges(first, counts)
    pieces["start"] = pieces["run"] = np.maximum(pieces["start"], hour * HOUR)
    pieces["stop"] = np.minimum(pieces["stop"], (hour + 1) * HOUR)
    return pieces


def _ranges(first: IntArray, counts: IntArray) -> IntArray:
    """`counts[0]` whole numbers from `first[0]` on, then `counts[1]` from `first[1]`, and so on."""
    return np.asarray(
        np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    )


def _sum_of_known(meters: Iterable[FloatArray]) -> FloatArray:
    table = np.array(list(meters))
    return np.where(np.isnan(table).all(axis=0), np.nan, np.nansum(table, axis=0))
