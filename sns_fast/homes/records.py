"""What defines a home: its devices, its grid and its events."""

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from sns_fast.base.units import Watts
from sns_fast.homes.config import SplitName
from sns_fast.mixtures.recipes import COLUMNS, LOAD

BACKGROUND = -1
"""The label of an event that belongs to no appliance."""

DEFAULT = "default"
"""The schedule of a device that no house meters."""

_TIMES = ("start", "stop")
EVENT = np.dtype(
    [
        *((name, np.int64) for name in _TIMES),
        ("label", np.int32),
        *((name, LOAD[name]) for name in COLUMNS if name not in _TIMES),
    ],
    align=True,
)
"""One stage of a run: a load of a recipe with its label, and times in samples of its home."""

EVENT_COLUMNS: tuple[str, ...] = EVENT.names or ()


class HomeDevice(BaseModel):
    """One appliance of a home."""

    name: str
    """The device's name in the library or, if its source names none, its recording's."""
    schedule: str
    """The house whose meter it follows, or "default"."""
    scheduled_watts: Watts | None
    """The watts of that meter's main stage, or None if it follows no meter."""
    watts: Watts
    """The power at which it plays that stage, or its recordings' median if it has no meter."""
    gain: float
    """The factor on its recording that gives `watts`."""
    variant: int
    """The seed of the changes that make it differ from the recorded device."""
    held_back: int | None
    """The index of a signature that no home plays, of the setting that this home plays most.

    It is None if the device has no such recording to spare.
    """


class HomeInfo(BaseModel):
    """One home, without its events."""

    split: SplitName
    """The split that all its devices are from."""
    house: str
    """The house of the schedule whose days it draws."""
    grid: int
    """The seed of its grid, or -1."""
    variety: float
    """How far its devices are changed from the recorded ones."""
    devices: dict[str, HomeDevice]
    """By label."""
    first_event: NonNegativeInt = 0
    events: NonNegativeInt = 0
    """Its rows in the store's table of events."""
