"""Predict each appliance's power and status from a meter's readings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast, get_args

import numpy as np

from sns_fast import Household, open_households
from sns_fast.toolkit import (
    ConfigLike,
    Progress,
    TableOptions,
    kind_of,
    read_aggregate,
    rebin,
    zone_named,
)
from sns_models.power.disaggregation import Disaggregation as Disaggregation
from sns_models.power.disaggregation import Rows
from sns_models.power.estimates import estimate
from sns_models.power.facts import PowerFacts
from sns_models.power.periods import is_too_coarse, seconds_between_readings
from sns_models.runs import Run, RunError
from sns_models.tasks import Options


@dataclass(frozen=True)
class PredictOptions(Options):
    """See `sns_models.predict`. `sns_fast.import_power` describes `config` and those after it."""

    rows: Rows = "samples"
    house: str | int | None = None
    config: ConfigLike = None
    time: str | Sequence[str] | None = None
    aggregate: str | Sequence[str] | None = None
    column: Mapping[str, str] | None = None
    unit: Mapping[str, str] | None = None
    stamps: Literal["start", "end"] | None = None
    missing: str | float | Sequence[str | float] | None = None
    house_column: str | None = None
    join: str | None = None
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None

    def of_tables(self) -> TableOptions:
        """Return the options that say how to read a table."""
        return cast(TableOptions, {key: getattr(self, key) for key in TableOptions.__annotations__})

    def check_only(self, allowed: Sequence[str], data: str) -> None:
        """Refuse the options that would have no effect on such data."""
        for field in fields(self):
            if field.name not in ("rows", *allowed) and getattr(self, field.name) is not None:
                raise RunError(f"{field.name} does not apply to {data}")


def predict(run: Run, data: Any, options: PredictOptions, progress: Progress) -> Disaggregation:
    """Do the work of `sns_models.predict` for a power model."""
    if options.rows not in get_args(Rows):
        raise RunError(f"rows is one of {', '.join(get_args(Rows))}, not {options.rows!r}")
    facts, sources = run.facts_as(PowerFacts), _sources_of(data)
    house = _read(run, sources, options) if sources else _from_memory(run, data, options)
    where = ", ".join(sources) or "the aggregate"
    if not np.isfinite(house.aggregate).any():
        raise RunError(f"{where}: has no readings")
    seconds = seconds_between_readings(house)
    if is_too_coarse(seconds, facts.period):
        raise RunError(
            f"{where}: is read every {seconds:g} s, which is too seldom for {run.path}, trained at "
            f"{facts.period} s; train on houses imported with --period {seconds:.0f}"
        )
    house = rebin(replace(house, power={}), facts.period)
    found = estimate(run, house.aggregate)
    return Disaggregation(
        time=house.time,
        aggregate=house.aggregate,
        power=dict(zip(facts.appliances, found.best_power.T, strict=True)),
        status=dict(zip(facts.appliances, found.best_status.T, strict=True)),
        methods={name: fitted.method for name, fitted in facts.appliances.items()},
        period=facts.period,
        notes=_notes(run, house),
        sources=tuple(sources),
        simulated=facts.simulated,
        timezone=house.timezone,
        rows=options.rows,
    )


def _sources_of(data: Any) -> list[str]:
    """List the paths that `data` names. There are none if it is in memory."""
    items = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | PathLike) for item in items):
        return list(map(str, items))
    return []


def _read(run: Run, sources: list[str], options: PredictOptions) -> Household:
    facts = run.facts_as(PowerFacts)
    # A store of homes holds no bins yet, so it is read as any other source is.
    if len(sources) == 1 and kind_of(sources[0]) not in (None, "homes"):
        options.check_only(["house", "timezone"], f"{sources[0]}, which is imported already")
        store = open_households(sources[0])
        first, *others = store.choose_houses(None if options.house is None else [options.house])
        if others:
            raise RunError(f"{sources[0]}: holds {first} and {others[0]}; choose one with --house")
        house = _in_zone(store[first], options.timezone)
        if (store.origin_of(first) or "").startswith("simulated/"):
            return replace(house, notes=("The data is simulated.", *house.notes))
        return house
    # An older run does not say. It was trained on a folder's channel 1, or on HDF5's active power.
    power = facts.mains_power or ("apparent" if Path(sources[0]).is_dir() else "active")
    resampling = facts.resampling | {"mains_power": power}
    house, _ = read_aggregate(
        sources, resampling, config=options.config, house=options.house, **options.of_tables()
    )
    return house


def _from_memory(run: Run, data: Any, options: PredictOptions) -> Household:
    if isinstance(data, Household):
        options.check_only(["timezone"], "a house in memory")
        house = replace(data, aggregate=np.asarray(data.aggregate, np.float32))
        return _in_zone(house, options.timezone)
    options.check_only([], "an array, which has no times or columns")
    watts = np.asarray(data)
    if watts.ndim != 1 or watts.dtype.kind not in "fiu":
        raise RunError(f"the aggregate must be a row of numbers, not {watts.dtype} {watts.shape}")
    watts = watts.astype(np.float32)
    # As in an import, an aggregate of exactly 0 W is an outage.
    watts[(watts == 0) | np.isinf(watts)] = np.nan
    return Household(0, run.facts_as(PowerFacts).period, watts, {})


def _in_zone(house: Household, timezone: str | None) -> Household:
    return replace(house, timezone=zone_named(timezone)) if timezone else house


def _notes(run: Run, house: Household) -> list[str]:
    notes, weight = list(house.notes), run.record.config["targets"]["weight"]
    if run.facts.simulated:
        notes.append("The model was trained on simulated houses.")
    if weight == 1:
        notes.append("Power is reconstructed from status: the power head was not trained.")
    if weight == 0:
        notes.append("Status is thresholded from power: the status head was not trained.")
    if exporting := np.count_nonzero(house.aggregate < 0):
        notes.append(
            f"The house feeds the grid for {exporting * house.period / 3600:,.1f} h. What it uses "
            "of its own generation is not on the meter, and so is in none of these figures."
        )
    return notes
