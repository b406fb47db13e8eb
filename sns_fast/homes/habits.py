"""How each kind of appliance is commonly used: the plain default where no meter says.

The figures are round guesses, and are not fitted to any data.
"""

from dataclasses import dataclass

import numpy as np

from sns_fast.base.units import Minutes, RecordArray
from sns_fast.homes.config import DAY, HOUR
from sns_fast.homes.stages import new_stages

_SPREAD_OF_USES = (0.7, 1.3)
_SPREAD_OF_LENGTHS = 0.4  # The standard deviation of their logarithm.
_SPREAD_OF_CYCLES = (0.8, 1.2)


@dataclass(frozen=True)
class Habit:
    """The use of one kind of appliance."""

    uses: float
    """Runs in a day."""
    minutes: Minutes
    """The length of a run."""
    hours: tuple[float, ...] = (10.0, 15.0, 19.0)
    """The times of day around which runs begin. With none, a thermostat runs it all day."""
    one_level: bool = False
    """Whether it is either on or off, so that a lower reading means a part of a bin."""
    heats: bool = False
    """Whether it has a heating element, which a recording of its motor does not show."""


_COOLING = Habit(26, 20, hours=(), one_level=True)
_LAMP = Habit(3, 60, hours=(7, 19, 21))
_MEALS = (8.0, 12.5, 18.5)
_HABITS = {
    "air_conditioner": Habit(3, 35, hours=(14, 17, 21)),
    "charger": Habit(1.5, 90, hours=(18, 22)),
    "coffee_machine": Habit(2, 3, hours=(7, 9, 15)),
    "compact_fluorescent_lamp": _LAMP,
    "desktop_pc": Habit(1.5, 150, hours=(10, 19)),
    "dimmed_lamp": _LAMP,
    "dishwasher": Habit(0.7, 80, hours=(13, 20), heats=True),
    "drill": Habit(0.5, 1, hours=(11, 16)),
    "fan": Habit(2, 60, hours=(14, 21)),
    "flat_iron": Habit(0.5, 10, hours=(7.5,)),
    "fluorescent_lamp": _LAMP,
    "freezer": _COOLING,
    "fridge": _COOLING,
    "hairdryer": Habit(1.5, 5, hours=(7, 8, 21)),
    "heater": Habit(2, 30, hours=(7, 19)),
    "induction_cooker": Habit(2, 15, hours=_MEALS),
    "kettle": Habit(4, 3, hours=(7, 8, 15, 20), one_level=True),
    "laptop": Habit(2, 120, hours=(10, 14, 20)),
    "light_bulb": _LAMP,
    "microwave": Habit(2, 2.5, hours=_MEALS, one_level=True),
    "monitor": Habit(1.5, 150, hours=(10, 19)),
    "range_hood": Habit(1.5, 20, hours=_MEALS),
    "rice_cooker": Habit(1, 30, hours=(12, 18)),
    "toaster": Habit(1, 2.5, hours=(7.5,), one_level=True),
    "tumble_dryer": Habit(0.4, 70, heats=True),
    "tv": Habit(1.5, 120, hours=(13, 19, 20)),
    "vacuum_cleaner": Habit(0.7, 12, hours=(11, 16)),
    "washing_machine": Habit(0.6, 70, hours=(9, 14, 18), heats=True),
    "water_dispenser": Habit(16, 6, hours=()),
    "water_heater": Habit(2, 30, hours=(6.5, 20)),
}
_ANY_OTHER = Habit(1, 15)


def habit_of(label: str) -> Habit:
    """The habit of a label, which need not be a known one."""
    return _HABITS.get(label, _ANY_OTHER)


def default_stages(habit: Habit, days: int, rng: np.random.Generator) -> RecordArray:
    """Runs of one stage each over so many days, in seconds from the first midnight."""
    uses = habit.uses * rng.uniform(*_SPREAD_OF_USES)
    if habit.hours:
        day = np.repeat(np.arange(days), rng.poisson(uses, days))
        hour = rng.normal(rng.choice(habit.hours, len(day)), 1) % 24
        start = np.sort(day * DAY + hour * HOUR)
        length = 60 * habit.minutes * rng.lognormal(0, _SPREAD_OF_LENGTHS, len(day))
    else:
        count = int(uses * days / _SPREAD_OF_CYCLES[0]) + 1
        start = np.cumsum(DAY / uses * rng.uniform(*_SPREAD_OF_CYCLES, count))
        length = 60 * habit.minutes * rng.uniform(*_SPREAD_OF_CYCLES, count)
    return new_stages(start, start + length, run=start, level=0, watts=np.nan)
