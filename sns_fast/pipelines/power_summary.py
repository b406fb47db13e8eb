"""What a store of household power holds."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel

from sns_fast.reports.tables import Column, Table
from sns_fast.store.power_layout import HouseInfo, PowerHeader

_COARSE = 1.5
_HOUSE_COLUMNS = (
    Column("house"),
    Column("from", "The start of its first bin.", "UTC"),
    Column("days", "From its first bin to its last.", format=",.1f"),
    Column("missing", "The share of its bins with no aggregate.", format=".1%"),
    Column("appliances", "The appliances that have a meter."),
)
_METER_COLUMNS = (
    Column("house"),
    Column("meter"),
    Column("coverage", "The share of the house's bins in which its power is known.", format=".1%"),
    Column("mean", "Its power over those bins.", "W", ",.1f"),
    Column("read every", "The usual time between its own readings.", "s", ",g"),
)


class PowerSummary(BaseModel):
    """The report of `import_power`, and of `info` on its store."""

    store: str
    kind: Literal["power"] = "power"
    simulated: bool
    period: int
    appliances: list[str]
    houses: dict[str, HouseInfo]
    notes: list[str]
    bytes: int
    config: dict[str, Any]

    def tables(self) -> list[Table]:
        """Give the summary as tables.

        Returns:
            A table of the houses, and a table of their meters. An older store has only the first.
        """
        houses, meters = [], []
        for name, house in self.houses.items():
            start = f"{datetime.fromtimestamp(house.start, UTC):%Y-%m-%d %H:%M}"
            days = house.length * self.period / 86_400
            houses.append([name, start, days, house.missing, ", ".join(house.appliances)])
            if house.mean is not None:
                meters.append([name, "aggregate", 1 - house.missing, house.mean, house.resolution])
            for label, meter in house.meters.items():
                meters.append([name, label, meter.coverage, meter.mean, meter.resolution])
        tables = [Table("", _HOUSE_COLUMNS, houses), Table("", _METER_COLUMNS, meters)]
        return [table for table in tables if table.rows]


def summarize_power(store: str, header: PowerHeader, size: int) -> PowerSummary:
    """Summarise a store of `size` bytes, with notes on all that the user should check."""
    notes = ["Simulated houses, not measured ones."] if header.simulated else []
    aggregates = defaultdict(list)
    for name, house in header.houses.items():
        if house.mains_power:
            aggregates[house.mains_power, " and ".join(house.mains)].append(name)
    for (power, meters), names in aggregates.items():
        notes.append(f"The aggregate is {power} power, from {meters}, in {', '.join(names)}.")
    for name, house in header.houses.items():
        oddities = [f"{n:,} {what}" for what, n in house.counts.items() if what != "readings"]
        if oddities:
            notes.append(f"{name}: {', '.join(oddities)}.")
        notes += [f"{name}: {note}" for note in house.notes]
        notes += _about_left_out(name, house)
        notes += _about_resolution(name, house, header.period)
        if house.missing == 1:
            notes.append(f"{name} has no aggregate, so no model can be trained or scored on it.")
    tables = {s.name: header.houses[s.name] for s in header.sources if s.kind == "table"}
    if any(not house.mains for house in tables.values()):
        notes.append(
            "A table's aggregate is its column named aggregate, mains, main or total, or the sum "
            "of those named like mains_1 or mains_L1. Name any other with --aggregate COLUMN."
        )
    if not header.config.get("house_column") and _follow_on(list(tables.values()), header.period):
        notes.append(
            "The files follow on from one another. If they are from one house, add --join NAME."
        )
    fields = header.model_dump(include={"simulated", "period", "appliances", "houses", "config"})
    return PowerSummary(store=store, notes=notes, bytes=size, **fields)


def _about_left_out(name: str, house: HouseInfo) -> list[str]:
    by_reason = defaultdict(list)
    for column, reason in house.left_out.items():
        by_reason[reason].append(repr(column))
    notes = []
    for reason, columns in by_reason.items():
        which = "each of which" if len(columns) > 1 else "which"
        notes.append(f"{name}: left out {', '.join(columns)}, {which} {reason}.")
    return notes


def _about_resolution(name: str, house: HouseInfo, period: int) -> list[str]:
    paces = {"the aggregate": house.resolution}
    paces |= {label: meter.resolution for label, meter in house.meters.items()}
    coarse = {label: pace for label, pace in paces.items() if pace and pace > _COARSE * period}
    if not coarse:
        return []
    longest = max(coarse.values())
    return [
        f"{name}: the readings of {', '.join(coarse)} are up to {longest:,.0f} s apart, so bins of "
        f"{period} s only repeat them, and no model of that period may use them; "
        f"--period {min(longest, 86_400):.0f} suits them."
    ]


def _follow_on(houses: list[HouseInfo], period: int) -> bool:
    """Whether houses with the same meters each begin about where another ends."""
    ordered = sorted(houses, key=lambda house: house.start)
    return len(houses) > 1 and all(
        before.appliances == after.appliances
        and abs(after.start - before.start - before.length * period) < before.length * period / 10
        for before, after in pairwise(ordered)
    )
