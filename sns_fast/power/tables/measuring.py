"""Read the values of the chosen series, and check that they can be a home's power or energy."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from shlex import quote

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.text.lines import CellError
from sns_fast.base.units import Float64Array
from sns_fast.power import plausibility
from sns_fast.power.config import ImportConfig
from sns_fast.power.gaps import date_of
from sns_fast.power.intervals import MOST_WATTS
from sns_fast.power.meters import Readings
from sns_fast.power.tables.quantities import Unit, quantity_of
from sns_fast.power.tables.roles import WATTS, Role

_NUMBER_WITH_UNIT = re.compile(r"[-+]?[\d.,]+\s*[kM]?(W|Wh|VA)", re.IGNORECASE)


@dataclass
class Doubt(Exception):
    """A series cannot be taken as it is. The caller either refuses the table or leaves it out."""

    role: Role
    cause: str
    """The rest of a sentence that begins with its name."""
    mild: bool = False
    """Whether it stops an import only if the series was asked for by name."""
    line: int | None = None

    def refusal(self, advice: str = "") -> SourceError:
        return self.role.series.table.error(f"{self.role.title!r} {self.cause}{advice}", self.line)


@dataclass(frozen=True)
class Measured:
    """One meter, from one series or from several that follow on from one another."""

    role: Role
    readings: Readings
    """They are in watts or watt-hours and in the files' order, until a `Converter` takes them."""

    @property
    def unit(self) -> Unit:
        return self.role.unit or WATTS


def grouped(roles: list[Role]) -> list[list[Role]]:
    """Group the series by meter. One meter may be in several files, or in several units."""
    groups, seen = defaultdict(list), Counter[object]()
    for role in roles:
        series, kind = role.series, (role.unit or WATTS).kind
        name = (
            role.request or role.quantity.bare,
            series.entity,
            quantity_of(series.name).bare,
            kind,
        )
        # Columns of one table that repeat a name are several meters.
        place = (name, series.table.path, series.unit)
        groups[name, seen[place]].append(role)
        seen[place] += 1
    return list(groups.values())


def measure(roles: list[Role], config: ImportConfig, *, trusted: bool) -> Measured:
    """Read one meter's values, which are checked unless they are `trusted`."""
    pieces = [Measured(role, _values(role, config, trusted=trusted)) for role in roles]
    if len({role.series.table.path for role in roles}) > 1:
        _check_one_meter(pieces)
    meter = _joined(pieces)
    if not trusted:
        _check_no_register(meter)
    return meter


def _values(role: Role, config: ImportConfig, *, trusted: bool) -> Readings:
    series, unit = role.series, role.unit or WATTS
    try:
        values = series.numbers(config.missing, exact=unit.kind != "power")
    except CellError as fault:
        cell, line = series.cells[fault.row][:50], series.table.cells["line"][fault.row]
        advice = f"if that marks a lost reading, add --missing {quote(cell)}"
        if _NUMBER_WITH_UNIT.fullmatch(cell):
            advice = "remove the unit from its cells, and give it once in the header or by --unit"
        raise Doubt(role, f"holds {cell!r}, not a plain number; {advice}", line=line) from None
    except ValueError as fault:
        raise Doubt(role, str(fault).removeprefix(f"the column {series.name!r} ")) from None
    mark = None if trusted else plausibility.mark_of_loss(values, aggregate=role.is_aggregate)
    if mark:
        cause = f"holds {mark}, which seems to mark a lost reading; add --missing {mark}"
        line = series.table.cells["line"][int(np.argmax(values == float(mark)))]
        raise Doubt(role, cause, line=line)
    if unit.factor != 1:
        values = values * unit.factor
    return Readings(series.times, values, sparse=bool(series.entity))


def _joined(pieces: list[Measured]) -> Measured:
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([piece.readings.times for piece in pieces])
    watts = np.concatenate([piece.readings.watts for piece in pieces])
    return Measured(pieces[0].role, replace(pieces[0].readings, times=times, watts=watts))


def _check_one_meter(pieces: list[Measured]) -> None:
    """Refuse files that overlap in time and disagree there, since they are not of one meter."""
    tidy = [(piece.role.series, piece.readings.tidied(Counter())) for piece in pieces]
    tidy = sorted((pair for pair in tidy if len(pair[1].times)), key=lambda pair: pair[1].times[0])
    for (first, before), (second, after) in pairwise(tidy):
        inside = after.times <= before.times[-1]
        if first.table.path == second.table.path or inside.sum() <= max(len(inside) / 10, 1):
            continue
        earlier = before.watts[before.times.searchsorted(after.times[inside], "right") - 1]
        if np.isclose(earlier, after.watts[inside], rtol=0.01).mean() < 0.5:
            raise second.table.error(
                f"{second.name!r} has other values than in {first.table.path.name} from "
                f"{date_of(after.times[0])} on, so they are not one meter. In --aggregate and "
                "--column, name each meter by its file; or import other houses without --join"
            )


def _check_no_register(meter: Measured) -> None:
    """Doubt a series that behaves as a register but is not declared one, or energy with no unit."""
    role, unit = meter.role, meter.unit
    if unit.kind == "register" or (role.unit_is_given and unit.kind == "power"):
        return
    values = plausibility.sample_of(meter.readings)
    if plausibility.only_rises(values, energy=role.kind == "energy"):
        cause = "only rises, as a register of energy does; add"
        if unit.kind == "energy":
            raise Doubt(role, f"{cause} {role.option('unit', f'{unit}-total')}", mild=True)
        raise Doubt(role, f"{cause} {role.option('unit', 'kWh-total')} or Wh-total, or W for power")
    if role.kind == "energy" and not role.unit:
        raise Doubt(
            role,
            f"is energy, in no stated unit; add {role.option('unit', 'kWh')} or Wh for that of "
            "each interval, or kWh-total or Wh-total for a register",
        )


def check_sizes(legs: list[Measured], *, beside_other_unit: bool = False) -> None:
    """Doubt power that is negative, too large or too small for a home.

    `legs` holds one appliance, or the parts of the aggregate. `beside_other_unit` says that the
    aggregate was not in watts, which makes a small appliance more likely to be in kilowatts.
    """
    samples = [plausibility.sample_of(leg.readings) for leg in legs]
    for leg, watts in zip(legs, samples, strict=True):
        role, unit = leg.role, leg.unit
        # One phase may export for as long as a short file lasts.
        is_phase = not all(map(plausibility.always_negative, samples))
        if plausibility.always_negative(watts) and not (is_phase and role.unit_is_given):
            advice = f"; if this phase exports, add {role.option('unit', unit)}" if is_phase else ""
            cause = "is always negative, so it is generation or its clamp is reversed"
            raise Doubt(role, cause + advice)
        vouched = role.unit_is_given and unit.kind == "power"
        if len(watts) and watts.mean() > MOST_WATTS and not vouched:
            what = f"is in {unit}" if unit.kind == "power" else f"is energy in {unit}"
            advice = f"{role.option('unit', 'UNIT')}, where a register is in kWh-total or Wh-total"
            cause = f"{what}, which gives a mean of {watts.mean():,.0f} W; add {advice}"
            raise Doubt(role, cause, mild=True)
    _check_unit_is_watts(legs[0].role, samples, beside_other_unit=beside_other_unit)


def _check_unit_is_watts(
    role: Role, samples: list[Float64Array], *, beside_other_unit: bool
) -> None:
    """Doubt values that look like volts or kilowatts. `samples` has those of each leg."""
    watts = np.concatenate(samples)
    if role.unit_is_given or (role.unit and not role.is_aggregate) or not watts.any():
        return
    if role.is_aggregate and not role.unit and plausibility.like_volts(watts):
        advice = f"if it is watts, add {role.option('unit', 'W')}"
        raise Doubt(role, f"stays near {watts.mean():.0f}, as the mains' voltage does; {advice}")
    mean = sum(np.abs(sample).mean() for sample in samples if len(sample))
    if role.is_aggregate:
        small = mean < 1 or (mean < 10 and plausibility.too_small(watts, 50))
    else:
        small = plausibility.too_small(watts, 20 if beside_other_unit else 1)
    if small:
        advice = f"{role.option('unit', 'kW')}, or kWh for the energy of each interval, or W"
        raise Doubt(
            role, f"has a mean of {mean:.3g}, too little for watts; add {advice}", mild=True
        )


def join_alternating(legs: list[Measured]) -> list[Measured]:
    """Join parts of the aggregate that never have readings at once, such as months or tariffs."""
    if len(legs) < 2 or len({leg.unit.kind for leg in legs}) > 1:
        return legs
    tidy = [leg.readings.tidied(Counter()) for leg in legs]
    spans = sorted((own.times[0], own.times[-1]) for own in tidy if len(own.times) > 1)
    apart = len(spans) == len(legs) and all(a[1] <= b[0] for a, b in pairwise(spans))
    joined, counts = _joined(legs), Counter[str]()
    if not apart and legs[0].unit.kind == "energy":
        # Merged tariffs keep their pace. Phases that are stamped a moment apart do not.
        pace = joined.readings.tidied(counts).pace()[0]
        apart = not counts["repeated times"] and pace >= 0.9 * min(own.pace()[0] for own in tidy)
    return [joined] if apart else legs
