"""Compute from estimated watts the energy of each day, and of each run of an appliance."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from sns_fast import Household
from sns_fast.toolkit import Float32Array, Minutes, days_of, stretches, zone_of

JOULES_TO_A_KWH = 3.6e6


@dataclass(frozen=True)
class Day:
    """One calendar day. Its energies cover the hours with readings, and are never scaled up."""

    date: date
    hours: float
    """The hours that have readings."""
    complete: bool
    """Whether all of it has readings. Where the clocks change, that is 23 or 25 hours."""
    kwh: dict[str, float]
    """The energy of each appliance, and last that of the rest as "other". These add up to
    `total_kwh`. It is empty on a day with no readings."""
    total_kwh: float | None
    """The energy that was drawn from the grid, or None on a day with no readings."""
    exported_kwh: float | None
    """The energy that was fed into the grid, while the aggregate was negative."""


@dataclass(frozen=True)
class Activation:
    """One run of an appliance, from when it came ON until it went OFF."""

    appliance: str
    start: datetime
    end: datetime
    minutes: Minutes
    kwh: float
    complete: bool
    """False if it touches a gap or an end of the readings, and so may have been longer."""


def name_of_the_rest(labels: Collection[str]) -> str:
    """Name the energy that no appliance explains. No label has a space, so "all other" is free."""
    return "all other" if "other" in labels else "other"


def daily_energy(house: Household) -> list[Day]:
    """Add up each day of a house. Its appliances must never add up to more than its aggregate."""
    days, to_kwh = days_of(house), house.period / JOULES_TO_A_KWH
    known = days.sums(np.isfinite(house.aggregate))
    drawn = days.sums(np.maximum(house.aggregate, 0)) * to_kwh
    exported = np.abs(days.sums(np.minimum(house.aggregate, 0))) * to_kwh
    energies = {name: days.sums(watts) * to_kwh for name, watts in house.power.items()}
    energies[name_of_the_rest(house.power)] = np.maximum(drawn - sum(energies.values()), 0)
    result = []
    for index, day in enumerate(days.dates):
        if not known[index]:
            result.append(Day(day, 0.0, False, {}, None, None))
            continue
        result.append(
            Day(
                date=day,
                hours=float(known[index]) * house.period / 3600,
                complete=bool(known[index] == days.lengths[index]),
                kwh={name: float(kwh[index]) for name, kwh in energies.items()},
                total_kwh=float(drawn[index]),
                exported_kwh=float(exported[index]),
            )
        )
    return result


def activations(house: Household, status: dict[str, Float32Array]) -> list[Activation]:
    """List the runs of all appliances in the order of their starts, by the house's own clocks."""
    zone = zone_of(house.timezone)
    runs: list[tuple[int, int, str, float, bool]] = []
    known = np.pad(np.isfinite(house.aggregate), 1)
    for name, watts in house.power.items():
        begins, ends = stretches(status[name] == 1).T
        before = np.append(0.0, np.nancumsum(watts, dtype=np.float64))
        kwh = (before[ends] - before[begins]) * house.period / JOULES_TO_A_KWH
        complete = known[begins] & known[ends + 1]
        runs += zip(begins.tolist(), ends.tolist(), [name] * len(kwh), kwh, complete, strict=True)
    return [
        Activation(
            appliance=name,
            start=datetime.fromtimestamp(house.start + begin * house.period, zone),
            end=datetime.fromtimestamp(house.start + end * house.period, zone),
            minutes=(end - begin) * house.period / 60,
            kwh=float(energy),
            complete=bool(whole),
        )
        for begin, end, name, energy, whole in sorted(runs)
    ]
