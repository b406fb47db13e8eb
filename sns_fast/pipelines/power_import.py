"""Import sources of household power into one store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Unpack

import numpy as np

from sns_fast import __version__
from sns_fast.base.digests import digest_of
from sns_fast.base.errors import ConfigError, SourceError
from sns_fast.base.labels import LabelNames
from sns_fast.base.progress import Progress, counter, silent
from sns_fast.base.units import Float32Array, PathName, Seconds
from sns_fast.pipelines.home_meters import houses_of_homes
from sns_fast.pipelines.power_summary import PowerSummary, summarize_power
from sns_fast.power.config import ImportConfig, TableOptions, choose_appliances
from sns_fast.power.households import Household
from sns_fast.power.meters import House, Meter, Meters
from sns_fast.power.resampling import resample_house
from sns_fast.power.sources import PowerSources, as_list, find_houses
from sns_fast.recordings.source import SourceInfo
from sns_fast.settings.sections import ConfigLike, load_settings
from sns_fast.store.locations import open_files
from sns_fast.store.power_layout import HouseInfo, MeterInfo, PowerHeader
from sns_fast.store.power_spool import PowerSpool
from sns_fast.store.writer import StoreWriter, check_target

MAX_CELLS = 2**31
_BYTES_TO_A_CELL = 2


def import_power(
    sources: PowerSources,
    out: PathName,
    *,
    preset: Literal["default", "paper"] | None = None,
    config: ConfigLike = None,
    houses: Sequence[str | int] | None = None,
    appliances: Sequence[str] | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    period: int | None = None,
    timezone: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    time: str | Sequence[str] | None = None,
    aggregate: str | Sequence[str] | None = None,
    column: Mapping[str, str] | None = None,
    unit: Mapping[str, str] | None = None,
    stamps: Literal["start", "end"] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    house_column: str | None = None,
    join: str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> PowerSummary:
    r"""Resample houses onto one grid of time, and write them to the Zarr store `out`.

    Args:
        sources: One source or several. A source is a table or a folder of tables, a folder of
            UK-DALE or REDD, an HDF5 file of NILMTK, a store of `generate_homes`, or "simulated".
        out: The store to write. It is a folder, or a URL that starts with s3:// or gs://.
        preset: "paper" chooses the houses, appliances, dates, mains and limits of the thresholding
            paper.
        config: A TOML file, or a mapping of the same shape. The arguments below override it.
        houses: The houses to import, where 2 stands for house_2. By default, all.
        appliances: The labels to import. By default, all.
        start: The first moment to import. It is in UTC unless it has an offset.
        end: The moment after the last.
        period: The seconds in a bin. By default, 60.
        timezone: The zone of a table's times, such as "Europe/London", if they have no offset.
        date_order: Whether the day or the month is first in a date such as 01/02/2024.
        time: The column of times, or the two columns of the date and of the time of day.
        aggregate: The column of the whole house, or several that add up to it. Here and below, you
            may name an entity of a long table, or a joined file, in place of a column.
        column: For each column, the label of the appliance that it meters.
        unit: For each column, its unit: "W" or "kW" for power, "Wh" or "kWh" for the energy of each
            interval, and "Wh-total" or "kWh-total" for a register. In a name, * means any text.
        stamps: Whether a row's time is the "start" or the "end" of its interval.
        missing: Words or numbers that mark a lost reading.
        house_column: The column that says which house each row is from.
        join: A name for the house, if all the files are from one house.
        seed: The seed of the simulated houses.
        overwrite: Whether to replace a different store of ours at `out`.
        progress: A function that is called with a stage, the units done and the units in all.

    Returns:
        Each house's dates, the coverage and mean watts of its meters, and what was left out.

    Examples:
        >>> import sns_fast
        >>> summary = sns_fast.import_power("simulated", "two-days.zarr", config={"days": 2})
        >>> list(summary.houses), summary.houses["house_1"].length
        (['house_1', 'house_2', 'house_5'], 2880)

        Options say what the header of a meter's export does not:

        >>> from pathlib import Path
        >>> rows = ["Zeit;Netz", "01.02.2024 10:00;0,4", "01.02.2024 10:01;2,5"]
        >>> _ = Path("flat.csv").write_text("\n".join(rows))
        >>> summary = sns_fast.import_power(
        ...     "flat.csv", "flat.zarr", aggregate="Netz", unit={"Netz": "kW"}, date_order="dmy"
        ... )
        >>> sns_fast.open_households("flat.zarr")["flat"].aggregate.tolist()
        [400.0, 2500.0]
    """
    settings = load_settings(
        ImportConfig,
        config,
        preset=preset,
        houses=houses or None,
        appliances=appliances or None,
        start=start,
        end=end,
        period=period,
        timezone=timezone,
        date_order=date_order,
        time=time,
        aggregate=aggregate,
        column=column,
        unit=unit,
        stamps=stamps,
        missing=missing,
        house_column=house_column,
        join=join,
        seed=seed,
    )
    files, places = open_files(out), as_list(sources)
    found = find_houses(places, settings, stored=houses_of_homes)
    check_target(files, places)
    advance = counter(progress, "importing", len(found))
    with PowerSpool() as spool:
        imported = _Imported(settings, spool)
        for house in found:
            imported.add(house)
            advance(1)
            if imported.cells > MAX_CELLS:
                raise SourceError(
                    f"{out}: {imported.cells:,} values by {house.name} are past the limit of "
                    f"{MAX_CELLS:,}; choose houses, appliances, dates or a longer period"
                )
        _check_named(settings, imported.named, places)
        choose_appliances(settings.appliances, imported.metered, settings.synonyms)
        if not imported.houses:
            raise SourceError(
                f"{', '.join(places)}: no readings of what was chosen, in those dates"
            )
        header = imported.header()
        writer = StoreWriter(files, header)
        writer.check(_BYTES_TO_A_CELL * imported.cells, overwrite=overwrite)
        with writer.begin({}, overwrite=overwrite) as resumed:
            spool.write(writer, header, resumed=resumed)
            summary = summarize_power(files.location, header, writer.finish())
    if empty := [house.name for house in found if house.name not in header.houses]:
        summary.notes.append(f"Left out, with no readings in the chosen dates: {', '.join(empty)}.")
    return summary


class _Imported:
    """Describes the houses imported so far. Their values wait in the spool, and not in memory."""

    def __init__(self, settings: ImportConfig, spool: PowerSpool) -> None:
        self._settings, self._spool = settings, spool
        self._sources: list[SourceInfo] = []
        self._labels: set[str] = set()
        self._rows = 0
        self._simulated = False
        self.houses: dict[str, HouseInfo] = {}
        self.metered: set[str] = set()
        self.named: set[str] = set()

    @property
    def cells(self) -> int:
        return self._rows * (len(self._labels) + 1)

    def add(self, house: House) -> None:
        meters = house.open()
        label_of = LabelNames(meters.synonyms | self._settings.synonyms)
        self.metered.update(label_of(meter.label) for meter in meters.appliances)
        self.named.update(meters.named)
        if not (resampled := resample_house(house, meters, self._settings)):
            return
        household, mains = resampled
        self.houses[house.name] = _describe(household, meters, mains, self._rows)
        self._spool.add(household)
        self._simulated |= meters.simulated or house.kind in ("simulated", "homes")
        self._rows += len(household.aggregate)
        self._labels.update(household.power)
        named = f"{house.name} {household.start} {list(household.power)}"
        digest = digest_of(named, household.aggregate, *household.power.values())
        readings, absent = meters.counts["readings"], meters.counts["absent channels"]
        self._sources.append(SourceInfo(house.name, house.kind, digest, readings, absent, 0))

    def header(self) -> PowerHeader:
        return PowerHeader(
            software_version=__version__,
            simulated=self._simulated,
            config=self._settings.model_dump(mode="json"),
            sources=self._sources,
            period=self._settings.period,
            appliances=sorted(self._labels),
            houses=self.houses,
        )


def _describe(household: Household, meters: Meters, mains: list[Meter], offset: int) -> HouseInfo:
    kinds = {meter.power for meter in mains} or {None}
    coverage, mean = _coverage_and_mean(household.aggregate)
    appliances = {}
    for label, watts in household.power.items():
        known, level = _coverage_and_mean(watts)
        resolution = household.resolutions.get(label)
        appliances[label] = MeterInfo(coverage=known, mean=level, resolution=resolution)
    length = len(household.aggregate)
    return HouseInfo(
        start=household.start,
        offset=offset,
        length=length,
        appliances=list(household.power),
        missing=(length - round(coverage * length)) / length,
        counts=+meters.counts,
        mains=[meter.channel or meter.label for meter in mains],
        mains_power=kinds.pop() if len(kinds) == 1 else "mixed",
        origin=meters.origin,
        mean=mean,
        resolution=household.resolution,
        timezone=household.timezone,
        meters=appliances,
        left_out=meters.left_out,
        notes=list(household.notes),
    )


def _coverage_and_mean(watts: Float32Array) -> tuple[float, float | None]:
    is_known = np.isfinite(watts)
    known = watts if is_known.all() else watts[is_known]
    mean = round(float(known.mean(dtype=np.float64)), 3) if len(known) else None
    return len(known) / len(watts), mean


def _check_named(settings: ImportConfig, named: Collection[str], places: list[str]) -> None:
    """Refuse a misspelt name, since its column would otherwise be read in some other way."""
    for option in ("aggregate", "column", "unit"):
        for name in getattr(settings, option):
            if name not in named:
                raise ConfigError(
                    f"{', '.join(places)}: --{option} names {name!r}, "
                    "and no table has such a column of readings"
                )


def read_aggregate(
    file: PowerSources,
    resampling: Mapping[str, Any],
    *,
    config: ConfigLike = None,
    house: str | int | None = None,
    **options: Unpack[TableOptions],
) -> tuple[Household, Seconds]:
    """Read the aggregate of one house, with the options and the checks of `import_power`.

    Args:
        file: A source as `import_power` takes it, or several with `join`. If a table has only one
            column of readings, that column may have any name.
        resampling: The period and the other settings of a store, as `Households.resampling` gives
            them. They override `config`.
        config: An import's TOML file, or a mapping of the same shape.
        house: The house to read, if the source holds several.
        options: The options for tables, as `import_power` takes them. They override `config`.

    Returns:
        The house, whose `aggregate` is watts of shape (time,) and which has no appliances. The
        second value is the seconds between the meter's own readings, or 0 if that is unknown.

    Examples:
        >>> import sns_fast.toolkit
        >>> house, seconds = sns_fast.toolkit.read_aggregate("my-meter.csv", {"period": 300})
        >>> house.period, house.power
        (300, {})
    """
    houses = None if house is None else [house]
    settings = load_settings(ImportConfig, config, **{**resampling, **options, "houses": houses})
    places = as_list(file)
    source = ", ".join(places)
    found, *others = find_houses(places, settings, only_aggregate=True, stored=houses_of_homes)
    if others:
        raise SourceError(
            f"{source}: expected one house, but holds {found.name} and {others[0].name}; give the "
            "one to use with --house, or add --join NAME if all the files are one house"
        )
    meters = found.open()
    _check_named(settings, meters.named, places)
    if not meters.mains:
        raise SourceError(f"{source}: expected one house, with a meter of its aggregate")
    if meters.simulated or found.kind == "simulated":
        meters.notes.insert(0, "The data is simulated.")
    resampled = resample_house(found, replace(meters, appliances=[]), settings)
    if resampled is None:
        raise SourceError(f"{source}: has no readings")
    return resampled[0], resampled[0].resolution or 0.0
