"""Make houses of tables: one of each file, one of all files, or one for each name in a column."""

import re
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from sns_fast.base.errors import ConfigError
from sns_fast.base.labels import LabelNames
from sns_fast.base.text.lines import CellError
from sns_fast.power.config import ImportConfig
from sns_fast.power.meters import ALWAYS, House, Meter, Meters, Readings
from sns_fast.power.readers import refit
from sns_fast.power.tables.conversion import Converter
from sns_fast.power.tables.files import Table, read_table, stem_of
from sns_fast.power.tables.headers import time_name
from sns_fast.power.tables.measuring import (
    Doubt,
    Measured,
    check_sizes,
    grouped,
    join_alternating,
    measure,
)
from sns_fast.power.tables.roles import WATTS, Role, roles_of
from sns_fast.power.tables.selection import leave_out, select
from sns_fast.power.tables.series import Series, as_names, series_of

_REFIT = re.compile(r"(?:clean_)?house_?(\d+)", re.IGNORECASE)


def table_houses(
    paths: list[Path], config: ImportConfig, *, only_aggregate: bool
) -> Iterator[House]:
    """List the houses in these files. With `only_aggregate`, the other columns are not read."""
    if config.join and config.house_column:
        raise ConfigError("--join makes one house and --house-column several; give one of them")
    parts: list[tuple[str, Path, list[Callable[[], Table]]]]
    if config.house_column:
        parts = [(name, paths[0], tables) for name, tables in _split(paths, config).items()]
    elif config.join:
        parts = [(config.join, paths[0], [partial(read_table, path, config) for path in paths])]
    else:
        parts = [(_house_name(path), path, [partial(read_table, path, config)]) for path in paths]
    is_only_source = len(paths) == 1 or bool(config.join or config.house_column)
    for name, path, tables in parts:
        read = partial(_open_house, name, tables, config, only_aggregate, is_only_source)
        yield House(name, path.absolute().parent.name, "table", read)


def _house_name(path: Path) -> str:
    stem = stem_of(path)
    match = _REFIT.fullmatch(stem)
    return f"house_{match[1]}" if match and stem.lower().startswith("clean") else stem


class _PartsOnDisk:
    """Keeps parts of tables in a temporary folder, for as long as a house may ask for them."""

    def __init__(self) -> None:
        self._folder, self._count = Path(tempfile.mkdtemp(prefix="sns-fast-")), 0
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def keep(self, table: Table) -> Callable[[], Table]:
        self._count += 1
        table.cells.write_ipc(self._folder / str(self._count), compression="lz4")
        return partial(self._take, replace(table, cells=pl.DataFrame()), self._count)

    def _take(self, table: Table, number: int) -> Table:
        return replace(table, cells=pl.read_ipc((self._folder / str(number)).read_bytes()))


def _split(paths: list[Path], config: ImportConfig) -> dict[str, list[Callable[[], Table]]]:
    """Divide the tables' rows among the houses. Only one file is in memory at a time."""
    on_disk, parts = _PartsOnDisk(), defaultdict(list)
    for path in paths:
        table = read_table(path, config)
        with table.explained():
            column = table.find(config.house_column or "", "--house-column")
            names = as_names(table.cells[:, column])
            if names.has_nulls():
                raise CellError("the row names no house", names.is_null().arg_true()[0])
            groups = names.to_frame("house").with_row_index("row").group_by("house").agg("row")
            for name, rows in zip(groups["house"], groups["row"], strict=True):
                parts[name].append(on_disk.keep(replace(table, cells=table.cells[rows])))
    return parts


def _open_house(
    name: str,
    tables: list[Callable[[], Table]],
    config: ImportConfig,
    only_aggregate: bool,
    is_only_source: bool,
) -> Meters:
    meters, found, zone = Meters([], []), [], None
    for read in tables:
        table = read()
        series, zone = series_of(table, name, config, meters)
        found += series
    flags = _flags([series for series in found if time_name(series.name) == "issues"], meters)
    found = [series for series in found if time_name(series.name) != "issues"]
    if not found:
        raise table.error("it has no column beside its times")
    roles, named = roles_of(found, config)
    house, plugs = _refit_plugs(table, roles)
    roles = select(
        roles, named, config, meters, is_only_source=is_only_source, only_aggregate=only_aggregate
    )
    times = {id(series.times): series.times for series in found}
    last_time = np.fmax.reduce([np.fmax.reduce(own) for own in times.values()])
    converter = Converter(config, meters, last_time)
    mains = _read_aggregate(roles, converter, trusted=bool(plugs))
    others = [role for role in roles if not role.is_aggregate and not only_aggregate]
    appliances = _read_appliances(others, converter, mains, trusted=bool(plugs))

    def meter(measured: Measured) -> Meter:
        role, readings = measured.role, measured.readings
        power = "apparent" if role.kind == "apparent" else None
        return Meter(
            role.label,
            lambda: readings,
            channel=role.title,
            power="active" if plugs else power,
            dates=refit.DATES.get(house, {}).get(plugs.get(role, 0), ALWAYS),
            true_zeros=role.is_aggregate and measured.unit.kind != "power",
        )

    return replace(
        meters,
        mains=[*map(meter, mains)],
        appliances=[*map(meter, appliances)],
        flags=flags,
        origin=f"REFIT/house_{house}" if plugs else None,
        timezone="Europe/London" if plugs else zone,
        named=frozenset(named),
    )


def _read_aggregate(roles: list[Role], converter: Converter, *, trusted: bool) -> list[Measured]:
    groups = grouped([role for role in roles if role.is_aggregate])
    try:
        legs = join_alternating(
            [measure(group, converter.config, trusted=trusted) for group in groups]
        )
        legs = [converter.to_watts(leg) for leg in legs]
        if legs and not trusted:
            check_sizes(legs)
    except Doubt as doubt:
        raise doubt.refusal() from None
    return legs


def _read_appliances(
    roles: list[Role], converter: Converter, mains: list[Measured], *, trusted: bool
) -> Iterator[Measured]:
    """Read the appliances' meters.

    A doubtful meter is refused if the user asked for it, or has chosen no columns at all. Otherwise
    it is left out, and so is one that is only mildly doubtful and was not asked for.
    """
    config, label_of = converter.config, LabelNames(converter.config.synonyms)
    wanted = set(map(label_of, config.appliances or ()))
    for group in grouped(roles):
        role = group[0]
        if wanted and label_of(role.label) not in wanted:
            # It is not read, but an error about a misspelt label can still suggest this one.
            yield Measured(role, Readings(np.empty(0), np.empty(0, np.float32)))
            continue
        try:
            meter = converter.to_watts(measure(group, config, trusted=trusted))
            if not trusted:
                check_sizes([meter], beside_other_unit=any(leg.unit != WATTS for leg in mains))
        except Doubt as doubt:
            if wanted or role.request or role.unit_is_given:
                raise doubt.refusal() from None
            if not (config.aggregate or config.column or doubt.mild):
                raise doubt.refusal(". Or choose the other columns with --appliances") from None
            place = f" (line {doubt.line})" if doubt.line else ""
            leave_out(role, doubt.cause + place, converter.meters)
        else:
            yield meter


def _flags(columns: list[Series], meters: Meters) -> Readings | None:
    """Read the columns called "Issues", in which REFIT marks the rows to discard."""
    columns = [series for series in columns if not series.is_text([])]
    if not columns:
        return None
    flags = []
    for series in columns:
        with series.table.explained():
            flags.append(series.numbers([]) > 0)
    values = np.concatenate(flags)
    meters.counts["rows flagged by the publisher"] += int(np.count_nonzero(values))
    return Readings(np.concatenate([series.times for series in columns]), values.astype(np.float32))


def _refit_plugs(table: Table, roles: list[Role]) -> tuple[int, dict[Role, int]]:
    """If the table is a house of REFIT, give its plugs their labels.

    Return the house's number and each plug's number. For any other table, return 0 and no plugs.
    """
    plugs = {
        role: int(role.quantity.bare[-1])
        for role in roles
        if re.fullmatch("appliance[1-9]", role.quantity.bare)
    }
    match = _REFIT.search(table.path.name)
    house = int(match[1]) if match else 0
    has_unix = "unix" in map(time_name, table.header.names)
    if len(plugs) < 9 or not has_unix or house not in refit.APPLIANCES:
        return 0, {}
    for role, number in plugs.items():
        if not role.request:
            role.label = refit.APPLIANCES[house].split()[number - 1]
    return house, plugs
