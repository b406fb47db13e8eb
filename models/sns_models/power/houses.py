"""The houses that a run learns from: its store's, split in time, and those of other stores."""

import math
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from sns_fast import ConfigError, Household, Households, StoreError, open_households
from sns_fast.toolkit import rebin
from sns_models.power.config import Data
from sns_models.power.facts import KnownHouse
from sns_models.power.marks import compare
from sns_models.power.periods import coarse_meters, is_too_coarse, seconds_between_readings
from sns_models.power.recognition import known_houses, same_origin

_SPLIT_SHARE = 0.1
_DAY = 86_400


@dataclass(frozen=True)
class TrainingHouses:
    """The houses of a run, by name. A house from another store is called STORE/HOUSE."""

    whole: dict[str, Household]
    """The houses whose aggregate is learnt from, with all their dates, at the run's period."""
    lenders: dict[str, Household]
    """The houses of coarser stores, at their own period. They only lend appliances to remixing."""
    bounds: dict[str, tuple[int, int]]
    """For each house of both kinds, where its validation and test parts begin, in Unix seconds."""
    scored: list[str]
    held_out: list[str]
    known: dict[str, KnownHouse]
    borrowed: dict[str, str]
    """For each house of another store, that store's fingerprint."""
    simulated: bool

    @property
    def trained(self) -> dict[str, Household]:
        """The training part of each house in `whole`."""
        return {
            name: house.between(None, self.bounds[name][0]) for name, house in self.whole.items()
        }


def choose_training_houses(data: Households, settings: Data) -> TrainingHouses:
    """Choose the training houses from `data` and `settings.also`, and split each in time."""
    held_out = data.choose_houses(settings.held_out)
    own = {name: data[name] for name in data.choose_houses(settings.houses) if name not in held_out}
    own = {name: house for name, house in own.items() if np.isfinite(house.aggregate).any()}
    if not own:
        raise StoreError(f"{data.location}: no house with an aggregate is left to train on")
    own = {
        name: _without_slow_meters(data, name, house, data.period) for name, house in own.items()
    }
    scored = [name for name in data.choose_houses(settings.scored) if name in own]
    if not scored:
        raise ConfigError("data.scored names no house that is trained on")

    bounds = {name: _bounds(house, settings.fractions) for name, house in own.items()}
    if held_out and settings.scored is None:
        split = _houses_to_split(own, bounds, settings.whole_under_days)
        scored = [name for name in scored if name in split]
        bounds |= {name: _unsplit(house) for name, house in own.items() if name not in scored}

    known, whole = known_houses(data, own, held_out), dict(own)
    lenders, borrowed, simulated = {}, {}, data.simulated
    for location, wanted in settings.also.items():
        other = open_households(location)
        simulated = simulated or other.simulated
        if other.period > data.period and not settings.remix:
            raise ConfigError(
                f"{location}: its period of {other.period} s is longer than the run's, so it can "
                "only lend its appliances to remixing; set data.remix, or leave it out"
            )
        for name in _new_houses(other, wanted, data, [*own, *held_out], held_out):
            house, key = other[name], f"{PurePosixPath(other.location).stem}/{name}"
            if key in bounds:
                raise ConfigError(f"{location}: another store gives a {key} too; rename one")
            known[key], borrowed[key] = KnownHouse.of(other, name, house), other.fingerprint
            bounds[key] = _unsplit(house)
            if other.period > data.period:
                lenders[key] = house
            else:
                whole[key] = rebin(
                    _without_slow_meters(other, name, house, data.period), data.period
                )
    return TrainingHouses(whole, lenders, bounds, scored, held_out, known, borrowed, simulated)


def _without_slow_meters(store: Households, name: str, house: Household, period: int) -> Household:
    """Drop the appliances whose meters are too slow for `period`, and refuse such an aggregate."""
    seconds = seconds_between_readings(house)
    if is_too_coarse(seconds, period):
        raise StoreError(
            f"{store.location}: {name} is read every {seconds:g} s, which is too coarse "
            f"for a model of {period} s; import it with --period {math.ceil(seconds)}, or "
            "leave it out"
        )
    slow = coarse_meters(house, period)
    power = {label: watts for label, watts in house.power.items() if label not in slow}
    return replace(house, power=power)


def _bounds(house: Household, fractions: tuple[float, float, float]) -> tuple[int, int]:
    # The fractions may be rounded. Without scaling, a sum above 1 would make the parts overlap.
    total = sum(fractions)
    return house.time_at(fractions[0] / total), house.time_at(1 - fractions[2] / total)


def _unsplit(house: Household) -> tuple[int, int]:
    """Return bounds that leave the whole house for training."""
    return house.time_at(1), house.time_at(1)


def _houses_to_split(
    houses: dict[str, Household], bounds: dict[str, tuple[int, int]], days: float
) -> list[str]:
    """Choose the houses of `days` or more, or else the few whose later parts hold least energy.

    Splitting a short house is costly. The last fifth of a single day is its evening, when most of
    its dishes are washed.
    """
    spans = {name: house.time_at(1) - house.time_at(0) for name, house in houses.items()}
    if long := [name for name, span in spans.items() if span >= days * _DAY]:
        return long

    def energy_lost(name: str) -> float:
        later = houses[name].between(bounds[name][0], None)
        energy = sum(float(np.nansum(later.observed(label))) for label in later.power)
        # A part in which no appliance runs cannot validate, so it is chosen last.
        return energy or math.inf

    return sorted(houses, key=energy_lost)[: math.ceil(_SPLIT_SHARE * len(houses))]


def _new_houses(
    other: Households,
    wanted: list[str],
    data: Households,
    used: list[str],
    held_out: list[str],
) -> list[str]:
    """Return the `wanted` houses of `other`, or all, except those that are `used` in `data`.

    Those would bring validation or test data into training.
    """
    ours = {name: KnownHouse.of(data, name, data[name]) for name in used}
    marks = {name: house.marks for name, house in ours.items()}
    new = []
    for name in other.choose_houses(wanted or None):
        house, origin = other[name], other.origin_of(name)
        if not np.isfinite(house.aggregate).any() and other.period <= data.period:
            continue
        comparisons = compare(house, marks)
        same = {known: same_origin(origin, ours[known].origin) for known in used}
        if any(same[known] or comparisons[known].lags for known in used):
            continue
        undecided = name in held_out and same[name] is None and not comparisons[name].differs
        if undecided and not wanted:
            raise ConfigError(
                f"{other.location}: its {name} may be the held-out {name} on other dates. Name the "
                f"houses to learn from, as in --also {other.location}=HOUSE,HOUSE"
            )
        new.append(name)
    if not new:
        raise ConfigError(f"{other.location}: has no house to add to those of {data.location}")
    return new
