"""Read a store of homes as a source of household power."""

from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from sns_fast.base.errors import StoreError
from sns_fast.base.units import Float32Array, IntArray
from sns_fast.power.meters import LOST, House, Meter, Meters, Readings
from sns_fast.store.reader import kind_of

if TYPE_CHECKING:
    from sns_fast.store.homes import Home, Homes

_SECONDS_AT_ONCE = 2**17


def houses_of_homes(source: str) -> list[House]:
    """List a house for each home in the store at `source`. Any other source gives an empty list."""
    try:
        if kind_of(source) != "homes":
            return []
    except StoreError:
        return []  # the readers of files say what is wrong with it
    from sns_fast.store.homes import open_homes  # other sources need no renderer

    homes = open_homes(source)
    store = PurePath(homes.location).stem
    return [House(name, store, "homes", partial(_meters, homes, name)) for name in homes]


def _meters(homes: "Homes", name: str) -> Meters:
    home = homes[name]

    def meter(label: str, column: int | None) -> Meter:
        read = partial(_readings, home, homes.start, column)
        return Meter(label, read, power="active", true_zeros=True)

    return Meters(
        [meter("aggregate", None)],
        [meter(label, homes.labels.index(label)) for label in home.devices],
        notes=[f"A synthetic home of {home.split} devices."],
        origin=f"homes-{homes.fingerprint[:8]}/{name}",
    )


def _readings(home: "Home", start: int, column: int | None) -> Readings:
    """Read the watts of a label's column, or with None those of the aggregate.

    Only the seconds in which the power changes are kept.
    """
    times: list[IntArray] = []
    values: list[Float32Array] = []
    for first in range(0, home.seconds, _SECONDS_AT_ONCE):
        power = home.power(first, min(first + _SECONDS_AT_ONCE, home.seconds))
        watts = power.aggregate if column is None else power.power[:, column]
        changes = np.flatnonzero(np.append(True, watts[1:] != watts[:-1]))
        times.append(start + first + changes)
        values.append(watts[changes])
    times.append(np.array([start + home.seconds]))
    values.append(np.array([LOST], np.float32))
    return Readings(np.concatenate(times), np.concatenate(values), until_next=True, interval=1)
