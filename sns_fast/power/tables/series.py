"""Divide a table into series, one for each thing that it measures.

A wide table has a column for each meter. A long table has a row for each reading of each meter, and
a column of entities, which names the meter of each row.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sns_fast.base.labels import words
from sns_fast.base.text.columns import distinct_cells, to_numbers
from sns_fast.base.text.numbers import usual_mark
from sns_fast.base.units import Float64Array, FloatArray, IntArray, Seconds
from sns_fast.kernels.power import count_steps
from sns_fast.power.config import ImportConfig
from sns_fast.power.gaps import date_of, without_strays
from sns_fast.power.meters import LOST, Meters
from sns_fast.power.tables.files import MAX_COLUMNS, Table
from sns_fast.power.tables.quantities import leg_of, quantity_of
from sns_fast.power.tables.times import Stamps, read_stamps

DOWN = ("unavailable", "unknown", "offline", "no ct")
"""What meters write while they are down."""
_ENTITIES = (
    "entity_id",
    "statistic_id",
    "entity",
    "name",
    "sensor",
    "device",
    "channel",
    "circuit",
    "appliance",
    "meter",
    "variable",
)
_HOUSES = re.compile(r"(data|lcl|house(hold)?_?|home_?|building_?|site_?|customer_?)id")
_HOUSES_OR_POWER = ("house", "household", "home", "building", "site")
_UNITS = ("unit", "units", "uom", "unit_of_measurement")
_ROW_NUMBERS = re.compile(r"|index|row|unnamed_\d+|index_level_\d+")
_BRIEF_OUTAGE: Seconds = 60
_SHORTEST_DAY: Seconds = 23 * 3600
_SAMPLED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Series:
    """One column or, in a long table, one entity's cells of a column."""

    table: Table
    """The part of the table that has this series' rows."""
    index: int
    """The number of its column."""
    entity: str
    """The name of its meter in a long table, and otherwise empty."""
    unit: str
    """The unit that a row or a column of units states."""
    times: Float64Array
    stamps_end: bool
    """Whether its header says that its times end their intervals."""
    lists_changes: bool
    """Whether its header says that it has a row for each change, as Home Assistant's does."""

    @property
    def name(self) -> str:
        return self.table.header.names[self.index]

    @property
    def cells(self) -> pl.Series:
        return self.table.cells[:, self.index]

    def has_cells(self, missing: list[str]) -> bool:
        """Whether it has any cell that is neither blank nor a lost reading."""
        cells = self.cells
        if cells.dtype.is_float():
            return cells.drop_nans().count() > 0
        if cells.dtype != pl.String:
            return cells.count() > 0
        # The first cells nearly always settle it, which saves searching the whole column.
        return any(len(_distinct_values(part, missing)) for part in (cells.head(100), cells))

    def is_text(self, missing: list[str]) -> bool:
        """Whether at least half of its cells are no numbers, apart from blank and lost ones."""
        if self.cells.dtype != pl.String:
            return not self.cells.dtype.is_numeric()
        cells = self.cells.drop_nulls()
        cells = cells.gather_every(len(cells) // 1000 + 1)
        cells = cells.filter(cells.is_in(_distinct_values(cells, missing).implode()))
        numbers = cells.str.contains(r"^[-+\u2212]?[.,]?\d").sum()
        return len(cells) > 0 and 2 * numbers <= len(cells)

    def numbers(self, missing: list[str], *, exact: bool = False) -> FloatArray:
        """Return its cells as numbers, with NaN for a blank and `LOST` for a lost reading.

        They are float32, or float64 if `exact` is true.
        """
        declared = [word.strip().lower() for word in missing]
        usual = usual_mark(self.table.header.separator)
        numbers = to_numbers(self.name, self.cells, self.table.cells, usual, [*DOWN, *declared])
        values = numbers.cast(pl.Float64 if exact else pl.Float32).to_numpy()
        if self.cells.dtype == pl.String and (values == LOST).any():
            # If a meter is down for just one short row, that is a blank and begins no gap.
            rows = 1 + np.flatnonzero(values[1:-1] == LOST)
            rows = rows[np.isfinite(values[rows - 1]) & np.isfinite(values[rows + 1])]
            rows = rows[np.abs(self.times[rows + 1] - self.times[rows - 1]) <= 2 * _BRIEF_OUTAGE]
            values = values.copy()
            is_declared = self.cells[rows].str.to_lowercase().is_in(declared).to_numpy()
            values[rows[~is_declared]] = np.nan
        marks = (
            pl.Series(declared, dtype=pl.String)
            .str.replace(",", ".")
            .cast(pl.Float64, strict=False)
        )
        for mark in marks.drop_nulls():
            values = np.where(values == mark, LOST, values)
        return np.asarray(values)


def _distinct_values(cells: pl.Series, missing: list[str]) -> pl.Series:
    distinct = distinct_cells(cells)
    return distinct.filter(~distinct.str.to_lowercase().is_in([*DOWN, *map(str.lower, missing)]))


def series_of(
    table: Table, house: str, config: ImportConfig, meters: Meters
) -> tuple[list[Series], str | None]:
    """Return the series of one house's table and its time zone, and add notes to `meters`."""
    if table.footer:
        meters.notes.append(
            f"Left out {len(table.footer):,} line(s) with no time under the table in "
            f"{table.path.name}, such as {table.footer[0][:50]!r}."
        )
    names = table.header.names
    with table.explained():
        stamps = read_stamps(table, config, meters.counts)
        taken = set(stamps.columns)
        if config.house_column:
            taken.add(table.find(config.house_column, "--house-column"))
        columns = [n for n, name in enumerate(names) if n not in taken]
        columns = [n for n in columns if not _ROW_NUMBERS.fullmatch(words(names[n]))]
        _check_one_house(table, columns)
        table, stamps = _without_strays(table, stamps, house, config, meters)
        unit = next((n for n in columns if words(names[n]) in _UNITS), None)
        columns = [n for n in columns if n != unit]
        entity, values = _long_layout(table, columns, config)
        for n in columns:
            if n != entity and n not in values:
                meters.left_out[names[n]] = "is beside the values of a long table"
        time_words = set(stamps.name.split("_"))
        ends = bool(time_words & {"end", "ending", "fin"}) and "start" not in time_words
        changes = stamps.name.startswith(("last_changed", "last_updated"))
        found = []
        for name, stated, part, rows in _groups(table, entity, unit):
            times = stamps.of_rows(rows, meters.counts)
            _check_one_row_each(part, times, columns)
            if entity is None and not config.house_column:
                _check_one_source(part, times, columns)
            for n in values:
                own = table.header.units[n] or (stated if quantity_of(names[n]).generic else "")
                found.append(Series(part, n, name, own, times, ends, changes))
    return found, stamps.timezone


def _check_one_house(table: Table, columns: list[int]) -> None:
    """Refuse a table in which a column names several houses."""
    has_aggregate = any(leg_of(quantity_of(name).label) for name in table.header.names)
    for n in columns:
        name, cells = table.header.names[n], table.cells[:, n]
        is_name = _HOUSES.fullmatch(words(name)) is not None
        if words(name) in _HOUSES_OR_POWER:
            names = as_names(cells.drop_nulls().head(_SAMPLED_ROWS))
            # If another column is the aggregate, small numbers under "house" are names too.
            pattern = r"^\p{L}|^\d\d?$" if has_aggregate else r"^\p{L}"
            is_name = names.str.contains(pattern).all()
        if is_name and cells.drop_nulls().n_unique() > 1:
            raise ValueError(
                f"the column {name!r} names several houses; add --house-column {shlex.quote(name)}"
            )


def _without_strays(
    table: Table, stamps: Stamps, house: str, config: ImportConfig, meters: Meters
) -> tuple[Table, Stamps]:
    """Drop the few rows whose times lie far from all others, and say so in a note."""
    times = stamps.seconds
    ordered = times if np.isfinite(times).all() else times[np.isfinite(times)]
    ordered = np.sort(ordered) if count_steps(ordered)[0] else ordered
    kept = ordered[without_strays(ordered, config.dates_of(house))]
    if len(kept) == len(ordered):
        return table, stamps
    stray = (times < kept[0]) | (times > kept[-1])
    row = int(stray.argmax())
    meters.notes.append(
        f"Left out {len(ordered) - len(kept):,} row(s) of {table.path.name} far from the others "
        f"in time, such as line {table.cells['line'][row]} at {date_of(times[row])}."
    )
    later = None if stamps.later is None else stamps.later[~stray]
    stamps = replace(stamps, seconds=times[~stray], later=later)
    return replace(table, cells=table.cells.filter(~stray)), stamps


def _long_layout(
    table: Table, columns: list[int], config: ImportConfig
) -> tuple[int | None, list[int]]:
    """Return the column of entities, or None if the table is wide, and the columns of values."""
    names = table.header.names
    quantities = {n: quantity_of(names[n]) for n in columns}
    generic = [n for n in columns if quantities[n].generic and not quantities[n].excluded]
    asked = {words(name) for name in (*config.aggregate, *config.column)}
    asked -= {spelling for n in columns for spelling in (words(names[n]), quantities[n].bare)}
    # A name in the options that is no column may be an entity, and so shows the column of those.
    for n in columns:
        cells = table.cells[:, n]
        if asked and cells.dtype == pl.String and n not in generic:
            distinct = cells.drop_nulls().unique().head(MAX_COLUMNS)
            if asked & set(map(words, distinct)):
                rest = [m for m in columns if m != n and not quantities[m].excluded]
                return n, generic or rest
    if not generic or any(
        leg_of(quantities[n].label) and quantities[n].label != "total" for n in columns
    ):
        return None, columns
    for name in _ENTITIES:
        for n in columns:
            if quantities[n].bare not in (name, f"{name}_name", f"{name}_id"):
                continue
            cells = table.cells[:, n]
            is_name = (
                cells.dtype == pl.String or quantities[n].bare.endswith("_id") or name == "channel"
            )
            if name.endswith("_id") or (is_name and cells.n_unique() > 1):
                return n, generic
    return None, columns


def _groups(
    table: Table, entity: int | None, unit: int | None
) -> Iterator[tuple[str, str, Table, IntArray | slice]]:
    """For each entity and unit, yield both names, its part of the table and its rows' numbers."""
    if entity is None and unit is None:
        yield "", "", table, slice(None)
        return
    keys = {
        key: pl.lit("") if n is None else as_names(table.cells[:, n]).fill_null("")
        for key, n in (("entity", entity), ("unit", unit))
    }
    keyed = table.cells.select("line").with_columns(**keys).with_row_index("row")
    by = [key for key, n in (("entity", entity), ("unit", unit)) if n is not None]
    groups = keyed.group_by(by, maintain_order=True).agg("row")
    if len(groups) > MAX_COLUMNS:
        raise ValueError(f"{len(groups):,} entities are past the limit of {MAX_COLUMNS:,}")
    cells = table.cells.rechunk()
    for at, rows in enumerate(groups["row"]):
        name, stated = (groups[key][at] if key in by else "" for key in ("entity", "unit"))
        yield name, stated, replace(table, cells=cells[rows]), rows.to_numpy()


def as_names(cells: pl.Series) -> pl.Series:
    """Convert cells to text, in which a whole number has no decimals."""
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def _check_one_source(table: Table, times: Float64Array, columns: list[int]) -> None:
    """Refuse a table in which a column of names shows several series that overlap in time."""
    for n in columns:
        names = table.cells[:, n]
        if names.dtype != pl.String or not str(names[0])[0].isalpha() or names.has_nulls():
            continue
        distinct = _distinct_values(names, [])
        count = len(distinct)
        if count < 2 or count > len(names) / 10 or not distinct.str.contains(r"^\p{L}").all():
            continue
        changes = np.flatnonzero((names != names.shift()).to_numpy()[1:])
        backward = (times[changes + 1] - times[changes]) * np.sign(times[1] - times[0]) < 0
        names_alternate = len(changes) > 0.9 * len(names)
        time_restarts_with_each_name = len(changes) == count - 1 and backward.all()
        if names_alternate or time_restarts_with_each_name:
            raise ValueError(f"its rows overlap in time, and {_differ_in(table.header.names[n])}")


def _differ_in(column: str) -> str:
    name = shlex.quote(column)
    return (
        f"differ in the column {name}. If that names houses, add --house-column {name}; "
        "if it names meters, add --aggregate with one of them"
    )


def _check_one_row_each(table: Table, times: Float64Array, columns: list[int]) -> None:
    """Refuse a table in which many rows share a time but have other values.

    A few such rows are a logger's mistake. Many mean that there are several meters, or that the
    column of times holds only the date.
    """
    earlier, repeated = count_steps(times)
    if earlier:
        repeated = count_steps(np.sort(times))[1]
    if 4 * repeated < len(times) or repeated < 3:
        return
    cells = table.cells.select(map(str, columns)).with_columns(time=times)
    distinct, rows = cells["time"].n_unique(), cells.n_unique()
    if 4 * (rows - distinct) < rows:
        return
    cause = f"{repeated:,} of its {len(times):,} rows repeat the time of another"
    for n in columns:
        if leg_of(quantity_of(table.header.names[n]).label):
            continue
        # A column that tells the rows of one time apart has a few values, which often recur.
        values = cells[str(n)].n_unique()
        has_few_values = values <= 2 * rows / distinct and rows > 2 * values
        if has_few_values and cells.n_unique(["time", str(n)]) >= 0.95 * rows:
            raise ValueError(f"{cause}, and {_differ_in(table.header.names[n])}")
    if earlier or np.nanmin(np.diff(np.unique(times)), initial=np.inf) >= _SHORTEST_DAY:
        raise ValueError(
            f"{cause}, with other values. Add --time COLUMN for each column that the time is in, "
            "--house-column COLUMN if the rows are from several houses, or --timezone ZONE if the "
            "clocks went back"
        )
