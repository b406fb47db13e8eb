"""What is commonly known about how each kind of appliance runs.

By its current, a heater is much like a hairdryer, but nobody dries their hair for an hour. The
limits are wide, and a label that is not listed has none.
"""

import math
from dataclasses import dataclass

from sns_fast.toolkit import Minutes, Seconds

_SOFTNESS = 0.35  # The standard deviation by which the logarithm of a length may pass a limit.


@dataclass(frozen=True)
class Kind:
    """How the devices of one label run."""

    shortest: Minutes = 0.0
    longest: Minutes = math.inf
    """The limits of a usual run."""
    settings: float = 3.0
    """The greatest ratio between the powers of two settings of one device."""
    varies: bool = True
    """Whether its power may step up and down many times within a run."""
    heats: bool = False
    """Whether a heating element switches on and off while its motor runs."""
    cools: bool = False
    """Whether a thermostat runs its compressor by day and by night."""
    two_motors: bool = False
    """Whether its settings run different motors, so that one says nothing of another's shape."""

    def likelihood(self, seconds: Seconds) -> float:
        """How well a run of this length fits: 1 within the limits, and towards 0 outside them."""
        minutes = max(seconds, 1) / 60
        excess = math.log(max(self.shortest / minutes, minutes / self.longest, 1))
        return math.exp(-((excess / _SOFTNESS) ** 2) / 2)


_ANY = Kind()
_LAMP = Kind(settings=1, varies=False)
_COOLING = Kind(shortest=3, longest=300, settings=1, varies=False, cools=True)
_WASHING = Kind(longest=180, settings=5, heats=True)
_KINDS = {
    "air_conditioner": Kind(shortest=5, settings=10, two_motors=True),
    "coffee_machine": Kind(longest=40),
    "compact_fluorescent_lamp": _LAMP,
    "dishwasher": _WASHING,
    "drill": Kind(longest=10),
    "fan": Kind(shortest=5, settings=2, varies=False),
    "fluorescent_lamp": _LAMP,
    "freezer": _COOLING,
    "fridge": _COOLING,
    "hairdryer": Kind(longest=12, settings=8, varies=False),
    "heater": Kind(shortest=12, settings=2.3, varies=False),
    "kettle": Kind(longest=7, settings=1, varies=False),
    "light_bulb": _LAMP,
    "microwave": Kind(longest=20),
    "toaster": Kind(longest=6, varies=False),
    "tumble_dryer": _WASHING,
    "vacuum_cleaner": Kind(longest=30, varies=False),
    "washing_machine": _WASHING,
}


def kind_of(label: str | None) -> Kind:
    """What is known of a label, which may be nothing."""
    return _KINDS.get(label or "", _ANY)
