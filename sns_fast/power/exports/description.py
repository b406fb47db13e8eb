"""What an exported file says of itself, so that an import gives the same values again."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, PositiveFloat, PositiveInt

from sns_fast.base.errors import SourceError
from sns_fast.base.labels import LabelNames, words
from sns_fast.base.units import Float32Array, Int64Array
from sns_fast.power.days import zone_named
from sns_fast.power.meters import LOST, Meter, Meters, Readings

KEY = "sns_fast"
"""The description is stored as JSON under this key, in Parquet's metadata or HDF5's attributes."""

ReadSeries: TypeAlias = Callable[[str | None], tuple[Int64Array, Float32Array]]
"""It takes a label, or None for the aggregate, and returns Unix seconds and watts."""


class ExportedHouse(BaseModel):
    """What a store knows of a house, beside its values."""

    start: Annotated[int, Field(gt=-(2**40), lt=2**40)]
    length: Annotated[int, Field(gt=0, lt=2**40)]
    appliances: list[str]
    timezone: Annotated[str, AfterValidator(zone_named)] | None
    resolution: PositiveFloat | None
    resolutions: dict[str, PositiveFloat]
    mains_power: str | None
    origin: str | None


class Description(BaseModel):
    """The houses of an exported file, in their order there."""

    version: Literal[1] = 1
    name: str
    period: Annotated[PositiveInt, Field(le=86_400)]
    simulated: bool
    houses: dict[str, ExportedHouse]

    def appliances(self) -> list[str]:
        """Return the labels that any of the houses meters."""
        return sorted({label for house in self.houses.values() for label in house.appliances})

    def shared_timezone(self) -> str:
        """Return the zone that all houses share, or UTC if they differ or one is unknown."""
        zones = {house.timezone or "UTC" for house in self.houses.values()}
        return zones.pop() if len(zones) == 1 else "UTC"

    def meters(self, path: Path, name: str, read: ReadSeries) -> Meters:
        """List the meters of one house in the file. They hold bins, which need no cleaning."""
        house, counts = self.houses[name], Counter[str]()
        usual = LabelNames({})

        def readings(label: str | None) -> Readings:
            times, watts = read(label)
            if (np.diff(times) < self.period).any():
                raise SourceError(f"{path}: the times of {name} were changed after its export")
            known = np.isfinite(watts)
            counts["readings"] += int(np.count_nonzero(known))
            own = house.resolution if label is None else house.resolutions.get(label)
            times, watts = _with_gaps(times[known], watts[known], house, self.period)
            return Readings(times, watts, until_next=True, interval=max(own or 0, self.period))

        mains = Meter(
            "aggregate", partial(readings, None), power=house.mains_power, true_zeros=True
        )
        return Meters(
            mains=[mains],
            appliances=[
                Meter(words(label), partial(readings, label), true_zeros=True)
                for label in house.appliances
            ],
            counts=counts,
            origin=house.origin,
            timezone=house.timezone,
            simulated=self.simulated,
            # Only synonyms of the user's own can have kept a label that the built-in ones rename.
            synonyms={label: label for label in house.appliances if usual(label) != label},
        )


def _with_gaps(
    times: Int64Array, watts: Float32Array, house: ExportedHouse, period: int
) -> tuple[Int64Array, Float32Array]:
    """Add `LOST` to the known bins, where each gap begins and at both ends of the house."""
    ends = np.flatnonzero(np.diff(times, append=np.inf) > period)
    watts = np.insert(watts.astype(np.float32), ends + 1, LOST)
    times = np.insert(times, ends + 1, times[ends] + period)
    first = min([house.start, *times[:1]])
    last = max([house.start + house.length * period, *times[-1:]])
    return np.concatenate([[first], times, [last]]), np.pad(watts, 1, constant_values=LOST)
