"""Give each home its devices and its days, and turn these into events."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from sns_fast.base.digests import key_of
from sns_fast.base.errors import ConfigError
from sns_fast.base.units import EXACT_LIMIT, IntArray, RecordArray, Seconds
from sns_fast.homes.config import DAY, FIRST_MIDNIGHT, HOUR, HomesConfig, SplitName
from sns_fast.homes.devices import (
    Fit,
    RecordedDevice,
    fit_as_recorded,
    fit_levels,
    recorded_devices,
    steady_watts,
)
from sns_fast.homes.habits import default_stages, habit_of
from sns_fast.homes.records import BACKGROUND, DEFAULT, EVENT, HomeDevice, HomeInfo
from sns_fast.homes.schedules import HouseSchedule, Usage, is_weekend
from sns_fast.homes.stages import BASE, LARGE, SMALL
from sns_fast.kernels.bank import REACH
from sns_fast.mixtures.rendering import Renderer
from sns_fast.settings.config import SPLITS

_FILLING_ORDER: tuple[SplitName, ...] = ("train", "test", "validation")
_OWN_SHIFT = 0.25  # Each appliance is shifted further, by up to this share of homes.shift.
_RUN_SIZE = 0.015  # A run's power varies by this share, as it would with the mains voltage.
_BACKGROUND_FIT = np.log(1.25)  # A recorded device plays the background at a gain this near 1.
_FIT_TOLERANCE = 0.05  # Two fits are equal if they differ by this share of the meter's energy.
_TOUCHING: Seconds = 1e-3  # Two stages touch if they are no further apart.
_SEEDS = 2**31 - 1


@dataclass(frozen=True)
class _Appliance:
    described: HomeDevice
    fit: Fit
    usage: Usage | None


@dataclass(frozen=True)
class _Home:
    info: HomeInfo
    appliances: dict[str, _Appliance]
    background: list[RecordedDevice]


class Planner:
    """Plans homes. Their events are made when they are asked for, and are the same each time.

    Args:
        renderer: Over a library whose last signatures are the stand-ins.
        signature_split: For each signature but the stand-ins, its index into `SPLITS`.
        houses: The schedules, by the name of their house.
        config: The settings.
    """

    def __init__(
        self,
        renderer: Renderer,
        signature_split: IntArray,
        houses: dict[str, HouseSchedule],
        config: HomesConfig,
    ) -> None:
        self._library, self._peak = renderer.library, renderer.bank.peak
        self._houses, self._config, self._first_stand_in = houses, config, len(signature_split)
        self._watts = steady_watts(renderer)
        self._devices: dict[str, dict[str, list[RecordedDevice]]] = {}
        for number, split in enumerate(SPLITS):
            members = np.flatnonzero(signature_split == number)
            self._devices[split] = recorded_devices(self._library, members, self._watts)
        # The day before the first is planned too, so that a home begins with loads already on.
        self._lead_seconds = DAY + config.homes.start_hour * HOUR
        self._days = math.ceil((self._lead_seconds + config.homes.seconds) / DAY)
        self._uses: Counter[RecordedDevice] = Counter()
        self._fits: dict[tuple[RecordedDevice, Usage], Fit] = {}
        order = self._rng("houses").permutation(list(houses)).tolist()
        self._homes = [
            self._furnish(number, split, order[number % len(order)])
            for number, split in enumerate(_deal_splits(config))
        ]

    @property
    def homes(self) -> list[HomeInfo]:
        """Each home, with no rows of events yet."""
        return [home.info for home in self._homes]

    def events(self, number: int) -> RecordArray:
        """The events of a home, as records of the type `EVENT` in the order of their starts."""
        home, rng = self._homes[number], self._rng("days", number)
        house, most_shift = self._houses[home.info.house], self._config.homes.shift * HOUR
        weekend = is_weekend(FIRST_MIDNIGHT // DAY - 1 + np.arange(self._days))
        assert house.main_usage
        days = house.main_usage.draw_days(weekend, rng)
        shifts = rng.uniform(-most_shift, most_shift, self._days)

        parts = []
        if house.rest:
            parts += self._background_events(home, house.rest.replay(days, shifts), rng)
        for label, appliance in home.appliances.items():
            rng = self._rng("runs", number, label)
            if usage := appliance.usage:
                # It uses the home's days if it can, so that a kettle boils while the lights are on.
                same_house = appliance.described.schedule == home.info.house
                shared = np.isin(days, usage.days) & same_house
                own_days = np.where(shared, days, usage.draw_days(weekend, rng))
                own_shifts = _OWN_SHIFT * rng.uniform(-most_shift, most_shift, self._days)
                stages = usage.replay(own_days, shifts + own_shifts)
            else:
                stages = default_stages(habit_of(label), self._days, rng)
            parts += self._appliance_events(home, label, _without_overlaps(stages), rng)

        events = np.concatenate(parts)
        events["grid"] = home.info.grid
        end = self._config.homes.seconds * round(self._config.normalize.rate)
        events["stop"] = np.minimum(events["stop"], end)
        events = events[events["stop"] > np.maximum(events["start"], 0)]
        events = events[np.argsort(events["start"], kind="stable")]
        self._check_exactness(events)
        return np.asarray(events)

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(key_of(self._config.seed, "homes", *purpose))

    def _furnish(self, number: int, split: SplitName, house: str) -> _Home:
        """Choose a home's grid, and its devices for the appliances and for the background."""
        available, rng = self._devices[split], self._rng("devices", number)
        grid = int(rng.integers(_SEEDS))
        appliances = {
            label: self._choose_appliance(label, available[label], house, rng)
            for label in self._library.targets
            if label in available
        }
        if not appliances:
            raise ConfigError(
                f"the {split} split has no recording that runs steadily, so it can have no home: "
                "add devices, or choose another split with --split"
            )
        background = [
            available[label][rng.integers(len(available[label]))]
            for label in self._library.background
            if label in available
        ]
        info = HomeInfo(
            split=split,
            house=house,
            grid=grid if self._config.mix.grids else -1,
            # Only training gets varied devices, so that scores are of the devices as recorded.
            variety=self._config.variety if split == "train" else 0.0,
            devices={label: appliance.described for label, appliance in appliances.items()},
        )
        return _Home(info, appliances, background)

    def _choose_appliance(
        self, label: str, devices: list[RecordedDevice], house: str, rng: np.random.Generator
    ) -> _Appliance:
        """Of the devices that fit the meter's power, one that the fewest homes have so far."""
        metering = [name for name, other in self._houses.items() if label in other.appliances]
        shuffled = [devices[index] for index in rng.permutation(len(devices))]
        shuffled.sort(key=self._uses.__getitem__)
        usage, schedule, wanted = None, DEFAULT, None
        if metering:
            schedule = house if house in metering else metering[rng.integers(len(metering))]
            usage = self._houses[schedule].appliances[label]
            device, fit = self._best_fit(shuffled, usage, heats=habit_of(label).heats)
            wanted = round(float(usage.levels[0][fit.main] - fit.element[fit.main]), 1)
        else:
            device, fit = shuffled[0], fit_as_recorded(shuffled[0])
        self._uses[device] += 1
        described = HomeDevice(
            name=device.name,
            schedule=schedule,
            scheduled_watts=wanted,
            watts=round(float(fit.watts[fit.main]), 1),
            gain=round(float(fit.gains[fit.main][0]), 4),
            variant=_draw_variant(rng),
            held_back=fit.held_back,
        )
        return _Appliance(described, fit, usage)

    def _best_fit(
        self, devices: list[RecordedDevice], usage: Usage, *, heats: bool
    ) -> tuple[RecordedDevice, Fit]:
        """The first device that plays the meter's levels about as well as any."""
        for device in devices:
            if (device, usage) not in self._fits:
                limits = self._config.homes.gain
                self._fits[device, usage] = fit_levels(device, *usage.levels, limits, heats=heats)
        good_enough = min(self._fits[device, usage].miss for device in devices) + _FIT_TOLERANCE
        chosen = next(d for d in devices if self._fits[d, usage].miss <= good_enough)
        return chosen, self._fits[chosen, usage]

    def _appliance_events(
        self, home: _Home, label: str, stages: RecordArray, rng: np.random.Generator
    ) -> list[RecordArray]:
        described, fit = home.appliances[label].described, home.appliances[label].fit
        heating = stages.copy()
        heating["watts"] = fit.element[stages["level"]]
        element = self._stand_in_events(_joined(heating[heating["watts"] > 0]), LARGE, rng)

        stages["level"] = fit.played_as[stages["level"]]
        stages["watts"] = 0
        stages = _joined(stages[stages["level"] >= 0])
        events = self._new_events(stages, rng)
        sizes = rng.lognormal(0, _RUN_SIZE, len(events))
        for level, (signatures, gains) in enumerate(zip(fit.signatures, fit.gains, strict=True)):
            at = stages["level"] == level
            takes = rng.integers(len(signatures), size=at.sum())
            events["signature"][at] = signatures[takes]
            events["gain"][at] = np.clip(gains[takes] * sizes[at], *self._config.homes.gain)
        events["variety"] = home.info.variety
        for part in (events, element):
            part["label"], part["variant"] = self._library.targets.index(label), described.variant
        return [events, element]

    def _background_events(
        self, home: _Home, stages: RecordArray, rng: np.random.Generator
    ) -> list[RecordArray]:
        parts = []
        for level in (BASE, SMALL, LARGE):
            layer = _joined(_without_overlaps(stages[stages["level"] == level]))
            events = self._stand_in_events(layer, level, rng)
            events["label"], events["variant"] = BACKGROUND, _draw_variant(rng)
            # Each home's electronics are its own, while every heating element is a resistor.
            events["variety"] = 0 if level == LARGE else 1
            if level != BASE and home.background:
                signatures = np.concatenate([device.signatures for device in home.background])
                signatures = signatures[np.argsort(self._watts[signatures], kind="stable")]
                watts = self._watts[signatures]
                nearest = np.searchsorted(np.sqrt(watts[1:] * watts[:-1]), layer["watts"])
                gain = layer["watts"] / watts[nearest]
                fits = np.abs(np.log(gain)) <= _BACKGROUND_FIT
                events["signature"][fits] = signatures[nearest[fits]]
                events["gain"][fits], events["variety"][fits] = gain[fits], home.info.variety
            parts.append(events)
        return parts

    def _stand_in_events(
        self, stages: RecordArray, level: int, rng: np.random.Generator
    ) -> RecordArray:
        events, signature = self._new_events(stages, rng), self._first_stand_in + level
        events["signature"], events["gain"] = signature, stages["watts"] / self._watts[signature]
        return events

    def _new_events(self, stages: RecordArray, rng: np.random.Generator) -> RecordArray:
        """An event for each of these stages, which must not overlap. Each starts on a cycle."""
        settings, events = self._config.normalize, np.zeros(len(stages), EVENT)
        first_cycle = np.rint((stages["start"] - self._lead_seconds) * settings.frequency)
        start = first_cycle * settings.cycle
        stop = np.rint((stages["stop"] - self._lead_seconds) * settings.rate)
        following = np.append(start[1:], np.inf)
        events["start"] = start
        events["stop"] = np.where(stop > following - settings.cycle, following, stop)
        events["walk"] = rng.integers(_SEEDS, size=len(events))
        return events

    def _check_exactness(self, events: RecordArray) -> None:
        """Refuse a home whose loads could together pass the range of exact sums."""
        reach = (1 + REACH) * events["gain"] * self._peak[events["signature"]].astype(np.float64)
        order = np.argsort(np.append(events["stop"], events["start"]), kind="stable")
        total = np.cumsum(np.append(-reach, reach)[order]).max(initial=0)
        if total > EXACT_LIMIT:
            signature = events["signature"][reach.argmax()]
            largest = self._library.kept[signature]
            raise ConfigError(
                f"the loads of a home could reach {total:,.0f} A, and sums are exact only to "
                f"{EXACT_LIMIT:,.0f} A: check the scale of {largest.full_name} "
                f"({self._peak[signature]:,.0f} A), or lower homes.gain"
            )


def _deal_splits(config: HomesConfig) -> list[SplitName]:
    """Each split gets a home, and each further home goes to the split that is furthest behind."""
    if config.homes.split:
        return [config.homes.split] * config.homes.count
    shares = dict(zip(SPLITS, config.split.fractions, strict=True))
    counts = {split: 0 for split in _FILLING_ORDER if split in config.split.names}
    dealt = []
    for _ in range(config.homes.count):
        empty = [split for split, count in counts.items() if not count]
        split = empty[0] if empty else max(counts, key=lambda s: shares[s] / (counts[s] + 0.5))
        counts[split] += 1
        dealt.append(split)
    return dealt


def _draw_variant(rng: np.random.Generator) -> int:
    """A seed for a device. It is negative, which keeps its noise the same in all windows."""
    return -1 - int(rng.integers(2, _SEEDS))


def _without_overlaps(stages: RecordArray) -> RecordArray:
    """Cut the beginning off each stage that overlaps an earlier one, as where two days meet."""
    busy_until = np.maximum.accumulate(np.append(-np.inf, stages["stop"]))[:-1]
    stages["start"] = np.maximum(stages["start"], busy_until)
    return np.asarray(stages[stages["stop"] > stages["start"] + _TOUCHING])


def _joined(stages: RecordArray) -> RecordArray:
    """Make one stage of those that follow each other at one level and power."""
    before, after = stages[:-1], stages[1:]
    goes_on = after["start"] <= before["stop"] + _TOUCHING
    goes_on &= (after["level"] == before["level"]) & (after["watts"] == before["watts"])
    joined = stages[np.append(True, ~goes_on)[: len(stages)]]
    joined["stop"] = stages["stop"][np.append(~goes_on, True)[: len(stages)]]
    return np.asarray(joined)
