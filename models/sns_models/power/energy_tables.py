"""The tables of a power model's prediction, and what their columns mean."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sns_fast.toolkit import Column, Table
from sns_models.power.energy import Activation, Day
from sns_models.power.rows import METHODS

_TOTAL = Column("total", "What the meter drew from the grid.", "kWh", ",.2f")
_EXPORTED = Column("exported", "What the meter fed into the grid.", "kWh", ",.2f")
_READ = Column("read", "The hours with readings. The energies cover only these.", "h", ",.1f")


def totals(found: dict[str, Any], rest: str) -> Table:
    """Tabulate each appliance over the whole series. `found` is from `Disaggregation.totals`."""
    columns = [
        Column("appliance", f'"{rest}" is all that the model does not explain.'),
        Column("method", f"The rule by which it counts as ON or OFF. {METHODS}"),
        Column("energy", "Its estimated energy over the whole series.", "kWh", ",.2f"),
        Column("share", "That energy as a share of the meter's total.", format=".1%"),
        Column("time on", "How long it was ON in all.", "h", ",.1f"),
        Column("runs", "The number of times that it was ON."),
    ]
    total = found["total_kwh"]

    def share(kwh: float) -> float | None:
        return kwh / total if total else None

    rows = [
        [name, row["method"], row["kwh"], share(row["kwh"]), row["hours_on"], row["activations"]]
        for name, row in found["appliances"].items()
    ]
    rows.append([rest, None, found["other_kwh"], share(found["other_kwh"]), None, None])
    rows.append(["total", None, total, share(total), None, None])
    return Table("Energy by appliance", columns, rows)


def by_day(days: Sequence[Day], names: Sequence[str]) -> Table:
    """Tabulate the energy of each day. `names` are the appliances and the rest."""
    return _energies("day", {day.date.isoformat(): [day] for day in days}, names)


def by_month(days: Sequence[Day], names: Sequence[str]) -> Table:
    """Tabulate the energy of each month. `names` are the appliances and the rest."""
    months = defaultdict(list)
    for day in days:
        months[f"{day.date:%Y-%m}"].append(day)
    return _energies("month", months, names)


def _energies(span: str, spans: dict[str, list[Day]], names: Sequence[str]) -> Table:
    exports = any(day.exported_kwh for days in spans.values() for day in days)
    columns = [Column(span), *(Column(name, unit="kWh", format=",.2f") for name in names), _TOTAL]
    if exports:
        columns.append(_EXPORTED)
    rows = []
    for title, days in spans.items():
        energies: list[float | None] = [None] * (len(columns) - 1)
        if read := [day for day in days if day.kwh]:
            energies = [sum(day.kwh[name] for day in read) for name in names]
            energies.append(sum(day.total_kwh or 0 for day in read))
            if exports:
                energies.append(sum(day.exported_kwh or 0 for day in read))
        rows.append([title, *energies, sum(day.hours for day in days), _coverage(span, days)])
    return Table(f"Energy by {span}", [*columns, _READ, Column("")], rows)


def _coverage(span: str, days: list[Day]) -> str:
    complete = sum(day.complete for day in days)
    if not any(day.kwh for day in days):
        return "no readings"
    if span == "month":
        return f"whole days: {complete}"
    return "" if complete else "partial"


def runs(title: str, shown: Sequence[Activation], notes: Sequence[str] = ()) -> Table:
    """Tabulate runs with their clock times and energies."""
    columns = [
        Column("appliance"),
        Column("from", "When it came ON."),
        Column("to", "When it went OFF."),
        Column("length", "How long it was ON.", "min", ",.1f"),
        Column("energy", "Its estimated energy in that time.", "kWh"),
        Column(""),
    ]
    rows = []
    for run in shown:
        end = f"{run.end:%H:%M:%S}"
        if run.end.date() != run.start.date():
            end = f"{run.end:%Y-%m-%d} {end}"
        note = "" if run.complete else "meets a gap or an end of the readings"
        start = f"{run.start:%Y-%m-%d %H:%M:%S}"
        rows.append([run.appliance, start, end, run.minutes, run.kwh, note])
    return Table(title, columns, rows, notes)
