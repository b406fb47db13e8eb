"""What a store of household power holds: all houses end to end, on one grid of time."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from sns_fast.base.units import Seconds, Watts
from sns_fast.store.layout import ArraySpec, BaseHeader

_CHUNK_CELLS = 2**18
_CHUNKS_TO_A_SHARD = 32


class MeterInfo(BaseModel):
    """What is known of one appliance in one house."""

    coverage: float
    """The share of the house's bins in which its power is known."""
    mean: Watts | None
    """Its mean power over those bins."""
    resolution: Seconds | None
    """The usual time between its own readings, or None if they do not come regularly."""


class HouseInfo(BaseModel):
    """One house's rows, and what was met in its readings."""

    start: int
    """The time at which its first bin begins, in Unix seconds."""
    offset: NonNegativeInt
    """Its first row in the store's arrays."""
    length: PositiveInt
    """The number of its rows."""
    appliances: list[str]
    """The appliances that it meters."""
    missing: float
    """The share of its aggregate that is missing."""
    counts: dict[str, int]
    mains: list[str] = []
    """The files, tables or columns that add up to its aggregate."""
    mains_power: str | None = None
    """Whether that is "active" or "apparent" power, or "mixed"; None if its source does not say."""
    origin: str | None = None
    """The published set, and the house in it if that is certain, as in "REFIT/house_2"."""
    mean: Watts | None = None
    """The mean of its aggregate, over the bins that are not missing."""
    resolution: Seconds | None = None
    """The usual time between the aggregate's own readings, or None if that is unknown."""
    timezone: str | None = None
    """The time zone of its clocks, or None if that is unknown."""
    meters: dict[str, MeterInfo] = {}
    """What is known of each of its appliances."""
    left_out: dict[str, str] = {}
    """The columns of its tables that were not imported, each with the reason."""
    notes: list[str] = []


class PowerHeader(BaseHeader):
    """The header of a store of household power."""

    kind: Literal["power"] = "power"
    period: PositiveInt
    appliances: list[str]
    houses: dict[str, HouseInfo]

    def arrays(self) -> dict[str, ArraySpec]:
        rows = {"sample": sum(house.length for house in self.houses.values())}

        def spec(
            path: str, dimensions: dict[str, int], dtype: str, units: str, meaning: str
        ) -> ArraySpec:
            chunk = min(_CHUNK_CELLS // dimensions.get("appliance", 1), rows["sample"])
            shard = chunk * min(-(-rows["sample"] // chunk), _CHUNKS_TO_A_SHARD)
            return ArraySpec(path, dimensions, dtype, units, meaning, chunk, shard)

        specs = [
            spec("time", rows, "int64", "seconds since 1970-01-01", "start of the bin, UTC"),
            spec("house", rows, "int32", "1", "index into the houses"),
            spec("aggregate", rows, "float32", "W", "mean power of the house"),
        ]
        if self.appliances:
            cells = rows | {"appliance": len(self.appliances)}
            specs.append(spec("power", cells, "float32", "W", "mean power of the appliance"))
        return {spec.path: spec for spec in specs}
