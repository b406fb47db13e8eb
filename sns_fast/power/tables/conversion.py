"""Convert the values of one house's meters to power."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from sns_fast.base.units import Seconds
from sns_fast.power import intervals
from sns_fast.power.config import ImportConfig
from sns_fast.power.meters import Meters, Readings
from sns_fast.power.tables.measuring import Doubt, Measured


@dataclass
class Converter:
    """Converts one house's meters. Give it the aggregate first, which shows the outages."""

    config: ImportConfig
    meters: Meters
    """The counts and the notes are added to this."""
    last_time: Seconds
    """The time of the house's last row."""
    _aggregate: Readings | None = None

    def to_watts(self, meter: Measured) -> Measured:
        role, kind = meter.role, meter.unit.kind
        ends = role.series.stamps_end
        if self.config.stamps:
            ends = self.config.stamps == "end"
        if kind != "power" or ends:
            try:
                readings = self._means(meter, ends=ends)
            except ValueError as error:
                raise Doubt(role, f"{error}; check {role.option('unit', meter.unit)}") from None
        elif held := self._held(meter):
            return Measured(role, held)
        else:
            readings = meter.readings
        if role.is_aggregate and self._aggregate is None:
            self._aggregate = meter.readings.tidied(Counter())
        return Measured(role, readings)

    def _means(self, meter: Measured, *, ends: bool) -> Readings:
        """Return the mean power in each interval, from a register or from values of intervals."""
        role, kind, counts = meter.role, meter.unit.kind, self.meters.counts
        tidy, unit = meter.readings.tidied(counts), str(meter.unit).removesuffix("-total")
        if kind == "register":
            until = self.last_time if role.series.lists_changes else None
            readings = intervals.from_register(tidy, self.config.hold, counts, silent_until=until)
            self.meters.notes.append(f"{role.title!r} was read as a register of {unit}.")
            if role.is_aggregate:
                return readings
            # An appliance's register moves only while it runs, so its moves do not show its pace.
            return replace(readings, interval=None if until else tidy.pace()[0])
        readings = intervals.from_intervals(tidy, energy=kind == "energy", ends=ends)
        if kind == "energy":
            self.meters.notes.append(f"{role.title!r} was read as {unit} in each interval.")
        return readings

    def _held(self, meter: Measured) -> Readings | None:
        """Hold each reading until the next if the meter reports only changes, or return None."""
        role, readings, hold = meter.role, meter.readings, self.config.hold
        pace = 1.0
        if self._aggregate:
            pace = self._aggregate.pace()[0] or pace
        if not role.series.lists_changes:
            # Among means over long intervals, a missing row is no sign of a steady load.
            may_skip_rows = readings.sparse or self.config.join or np.isnan(readings.watts).any()
            if role.is_aggregate or pace > hold or not may_skip_rows:
                return None
        counts = Counter[str]()
        tidy, end = readings.tidied(counts), self.last_time + min(pace, hold)
        expected = role.series.lists_changes and not role.is_aggregate
        if not intervals.reports_changes(tidy, hold, end, expected=expected):
            return None
        del counts["blank readings"]
        self.meters.counts.update(counts)
        self.meters.notes.append(f"{role.title!r} reports only changes, so each value was held.")
        outages = np.empty((0, 2))
        if self._aggregate:
            outages = intervals.outages_of(self._aggregate, hold)
        held = intervals.held(tidy, hold, end, outages)
        return replace(held, interval=tidy.pace()[0] or None) if role.is_aggregate else held
