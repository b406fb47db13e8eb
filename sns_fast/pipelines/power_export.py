"""Write a store of household power as one file for other tools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Literal

from sns_fast.base.errors import ConfigError, SnsError, cause_of
from sns_fast.base.outputs import Output
from sns_fast.base.progress import Progress, counter, silent
from sns_fast.base.units import PathName
from sns_fast.power.days import zone_named
from sns_fast.power.exports.appliance_types import appliance_type
from sns_fast.power.exports.description import Description, ExportedHouse
from sns_fast.power.households import Household
from sns_fast.reports.tables import Column, Table
from sns_fast.store.households import Households, open_households
from sns_fast.store.power_layout import PowerHeader
from sns_fast.store.reader import BaseReader

_PARQUET, _HDF5 = (".parquet", ".pq"), (".h5", ".hdf5", ".hdf")


@dataclass(frozen=True)
class HouseInFile:
    """One exported house."""

    samples: int
    appliances: list[str]
    timezone: str | None
    building: int | None
    """Its number in NILMTK's file, or None in Parquet."""


@dataclass(frozen=True)
class PowerExport:
    """What `export_power` wrote."""

    file: str
    format: Literal["parquet", "nilmtk"]
    bytes: int
    period: int
    simulated: bool
    houses: dict[str, HouseInFile]
    notes: list[str]

    def tables(self) -> list[Table]:
        """Give the report as tables.

        Returns:
            One table with a row for each house, which has its number if the file is for NILMTK.
        """
        columns = [Column("house"), Column("samples"), Column("appliances"), Column("time zone")]
        rows: list[list[object]] = [
            [name, house.samples, len(house.appliances), house.timezone or "unknown"]
            for name, house in self.houses.items()
        ]
        if self.format == "nilmtk":
            columns.append(Column("building", "Its number in NILMTK."))
            for row, house in zip(rows, self.houses.values(), strict=True):
                row.append(house.building)
        return [Table("", columns, rows)]


def export_power(
    store: PathName,
    out: PathName,
    *,
    houses: Sequence[str | int] | None = None,
    appliances: Sequence[str] | None = None,
    timezone: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> PowerExport:
    """Write a store of household power as one file, which `import_power` reads back unchanged.

    Args:
        store: A store that `import_power` wrote. Only one house is in memory at a time.
        out: The file to write. It ends in .parquet, or in .h5 for NILMTK, which needs the extra
            `nilmtk`.
        houses: The houses to export, where 2 stands for house_2. By default, all.
        appliances: The labels to export. By default, all.
        timezone: The zone of the houses for which the store has none. It changes the clock by
            which the times are shown, and never the moments themselves.
        overwrite: Whether to replace a file at `out` that is not an earlier export.
        progress: A function that is called with a stage, the houses done and the houses in all.

    Returns:
        The file's format and its size in bytes, and each house's samples, appliances and zone.

    Examples:
        >>> import sns_fast
        >>> export = sns_fast.export_power(
        ...     "houses.zarr", "fridge.parquet", houses=[2], appliances=["fridge"]
        ... )
        >>> export.format, export.houses["house_2"].appliances
        ('parquet', ['fridge'])
    """
    suffix = Path(out).suffix.lower()
    if suffix not in (*_PARQUET, *_HDF5):
        raise ConfigError(f"{out}: an export is written as .parquet, or as .h5 for NILMTK")
    if suffix in _HDF5 and not (find_spec("h5py") and find_spec("hdf5plugin")):
        raise SnsError(f"{out}: HDF5 needs the extra nilmtk: in a clone, pip install '.[nilmtk]'")
    data = open_households(store)
    description = _describe(data, houses or None, appliances or None, timezone)
    output = Output(out, "power export", inputs=[store], overwrite=overwrite)
    # polars and h5py are slow to import.
    if suffix in _HDF5:
        from sns_fast.power.exports.hdf5 import building_numbers, write

        buildings = building_numbers(description)
    else:
        from sns_fast.power.exports.parquet import write

        buildings = {}
    advance = counter(progress, "exporting", len(description.houses))

    def read(name: str) -> Household:
        house, labels = data[name], description.houses[name].appliances
        advance(1)
        return replace(house, power={label: house.power[label] for label in labels})

    with output.replacing() as temporary:
        try:
            write(temporary, description, read)
        except (OSError, RuntimeError) as error:
            raise SnsError(f"{out}: cannot write: {cause_of(error)}") from None
    return PowerExport(
        file=str(out),
        format="nilmtk" if buildings else "parquet",
        bytes=Path(out).stat().st_size,
        period=data.period,
        simulated=data.simulated,
        houses={
            name: HouseInFile(house.length, house.appliances, house.timezone, buildings.get(name))
            for name, house in description.houses.items()
        },
        notes=_notes(description, for_nilmtk=bool(buildings)),
    )


def _describe(
    data: Households,
    houses: Sequence[str | int] | None,
    appliances: Sequence[str] | None,
    timezone: str | None,
) -> Description:
    header = BaseReader(data.location).header
    assert isinstance(header, PowerHeader)
    names = data.choose_houses(houses)
    labels = data.choose_appliances(appliances, names)
    zone = zone_named(timezone) if timezone else None
    described = {}
    for name in names:
        info = header.houses[name]
        described[name] = ExportedHouse(
            start=info.start,
            length=info.length,
            appliances=[label for label in info.appliances if label in labels],
            timezone=info.timezone or zone,
            resolution=info.resolution,
            resolutions={label: m.resolution for label, m in info.meters.items() if m.resolution},
            mains_power=data.mains_power_of(name),
            origin=data.origin_of(name),
        )
    name = PurePath(data.location).stem
    return Description(name=name, period=data.period, simulated=data.simulated, houses=described)


def _notes(description: Description, *, for_nilmtk: bool) -> list[str]:
    notes = []
    if description.simulated:
        notes.append("The data is simulated.")
    if any(house.timezone is None for house in description.houses.values()):
        notes.append("Where a house's time zone is unknown, times show UTC; --timezone gives it.")
    unknown = [label for label in description.appliances() if appliance_type(label) == "unknown"]
    if for_nilmtk and unknown:
        notes.append(
            f'These have the type "unknown" in NILMTK, and their label as original_name: '
            f"{', '.join(unknown)}."
        )
    return notes
