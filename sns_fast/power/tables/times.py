"""Find the columns that hold a table's times, and convert them to Unix seconds."""

import re
from collections import Counter
from dataclasses import dataclass
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from sns_fast.base.labels import words
from sns_fast.base.text.dates import parse_dates
from sns_fast.base.text.lines import CellError
from sns_fast.base.units import Float64Array, IntArray
from sns_fast.power.config import ImportConfig
from sns_fast.power.tables.abbreviations import parse_times
from sns_fast.power.tables.files import Table
from sns_fast.power.tables.headers import CLOCK, DATE, TIMES, UNIX, time_name

_EARLIEST, _LATEST = 1e8, 1e10
_MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
_TIME_OF_DAY = r":|\d{9}|\d[ _T]\d|[Ee]\+"
_UNTIL = r" ?- ?(\d\d?:\d\d)$"
_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class Stamps:
    """The times of a table's rows."""

    seconds: Float64Array
    """Unix seconds, with NaN for a blank. Where the clocks repeat an hour, it is the first pass."""
    later: Float64Array | None
    """The same with the second pass of that hour, or None if the times were not local."""
    name: str
    """The name of the column of times, as words."""
    columns: list[int]
    """All the columns that hold dates or times."""
    timezone: str | None

    def of_rows(self, rows: IntArray | slice, counts: Counter[str]) -> Float64Array:
        """Return one meter's times. A repeated hour's second pass begins where time goes back."""
        early = self.seconds[rows]
        if self.later is None:
            return early
        late = self.later[rows]
        twice = np.flatnonzero(late > early)
        if not len(twice):
            return early
        early = early.copy()
        counts["times in a repeated hour"] += len(twice)
        is_newest_first = np.nansum(np.sign(np.diff(early))) < 0
        if is_newest_first:
            twice = twice[::-1]
        new_years = np.flatnonzero(np.abs(np.diff(early[twice])) > 86_400) + 1
        for hour in np.split(twice, new_years):
            steps = np.diff(early[hour])
            if len(steps) and steps.min() < 0:
                second = hour[steps.argmin() + 1 :]
            else:
                # In a sorted table, the two passes of each time lie side by side.
                second = hour[1:][steps == 0]
            early[second] = late[second]
        return early


def read_stamps(table: Table, config: ImportConfig, counts: Counter[str]) -> Stamps:
    """Read the times of a table's rows, or raise a ValueError that says what is wrong."""
    chosen, columns = _choose(table, config)
    column = table.cells[:, chosen[0]]
    if len(chosen) > 1:
        # A spreadsheet may write a midnight after each date.
        dates = column.cast(pl.String).str.replace(_MIDNIGHT, "")
        column = dates + " " + table.cells[:, chosen[1]].cast(pl.String)
    if column.dtype == pl.String and column.head(_SAMPLED_ROWS).str.extract(_UNTIL).n_unique() > 3:
        # Offsets do not change from row to row, so these are intervals such as 00:00-00:30.
        column = column.str.replace(_UNTIL, "")
    name = " ".join(f"{table.header.names[n]} {table.header.units[n]}" for n in chosen)
    zone = _zone_in(name)
    # UTC is the default, so it does not show that the user has chosen a zone.
    zone_is_known = zone is not None or config.timezone != "UTC"
    times = _parse(column, config.date_order, zone_is_known=zone_is_known)
    if not isinstance(times.dtype, pl.Datetime):
        return Stamps(times.to_numpy(), None, words(name), columns, zone)
    own = times.dtype.time_zone or zone or config.timezone
    place = None if own == "UTC" or own.startswith("Etc/") else own
    if times.dtype.time_zone or own == "UTC":
        return Stamps(_seconds(times), None, words(name), columns, place)
    early, late = (
        _seconds(times.dt.replace_time_zone(own, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    counts["times that the clocks skipped"] += int(np.isnan(early).sum()) - times.null_count()
    return Stamps(early, late, words(name), columns, place)


def _choose(table: Table, config: ImportConfig) -> tuple[list[int], list[int]]:
    """Return the columns to read the times from, and all columns that hold dates or times.

    The first list has one column, or that of the date and then that of the time of day.
    """
    names = [time_name(name) for name in table.header.names]
    dates, clocks, days = [], [], []
    for n, column in enumerate(table.cells.head(_SAMPLED_ROWS).drop("line")):
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            continue
        cells = column.drop_nulls().cast(pl.String)
        first = cells[0] if len(cells) else ""
        # A large number may be a register's.
        is_unix = UNIX.match(first) and (n == 0 or re.search("time|ts|unix|epoch|utc", names[n]))
        if CLOCK.match(first):
            clocks.append(n)
        elif names[n] in TIMES or DATE.match(first) or is_unix:
            dates.append(n)
            if not cells.str.replace(_MIDNIGHT, "").str.contains(_TIME_OF_DAY).any():
                days.append(n)

    def rank(n: int) -> tuple[bool, bool, int, bool]:
        """Prefer a full time to a date, a start to an end, a known name, and UTC, in that order."""
        known = TIMES.index(names[n]) if names[n] in TIMES else len(TIMES)
        is_utc = words(table.header.names[n]).endswith("utc")
        return n in days and not clocks, "end" in names[n].split("_"), known, not is_utc

    chosen = [table.find(name, "--time") for name in config.time] or sorted(dates, key=rank)[:1]
    if not chosen:
        raise ValueError("no column has dates or Unix times; add --time COLUMN")
    if len(chosen) == 1 and chosen[0] in (*days, *clocks):
        chosen += sorted(clocks if chosen[0] in days else days, key=rank)[:1]
    return sorted(chosen[:2], key=clocks.__contains__), [*dates, *clocks, *chosen]


def _zone_in(name: str) -> str | None:
    """Find the zone that a column's name states, as "Time (America/Denver)" or "Time UTC" do."""
    if stated := re.search(
        r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]) ?([-+]\d\d?)?(:?00)?([\d:])?", name
    ):
        if stated[1] and stated[3]:
            raise ValueError(f"{name.strip()!r} has no whole hour; rename it, and add --timezone")
        # These zones' names have the opposite sign.
        return f"Etc/GMT{-int(stated[1]):+}" if stated[1] else "UTC"
    if not (places := re.findall(r"[(\[](\w+(?:/[\w-]+)+)", name.lower())):
        return None
    return next((zone for zone in available_timezones() if zone.lower() in places), None)


def _seconds(column: pl.Series) -> Float64Array:
    return np.asarray(column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _parse(column: pl.Series, order: str | None, *, zone_is_known: bool) -> pl.Series:
    """Parse a column as datetimes or, if it holds Unix times in any unit, as seconds."""
    if not column.count():
        raise ValueError("it has no times; name their column with --time COLUMN")
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime) if column.dtype == pl.Date else column
    first = str(column.drop_nulls()[0])
    # This is a date such as 20240331. No Unix time from 1976 to 2029 begins with 19 or 20.
    if re.fullmatch(r"(19|20)[0-9]{6}([0-9]{2}){0,3}", first):
        padded = column.cast(pl.String).str.pad_end(14, "0")
        return parse_dates(padded.str.slice(0, 8) + " " + padded.str.slice(8), order)
    if not re.fullmatch(r"[0-9]+([.,][0-9]*)?([eE]\+?[0-9]+)?|nan", first):
        return parse_times(column.cast(pl.String), order, zone_is_known=zone_is_known)
    is_text = column.dtype == pl.String
    if is_text and re.match(r"\d([.,]\d*)?[eE]", first) and column.str.len_bytes().le(12).all():
        raise ValueError(
            f"a spreadsheet has rounded the times, as in {first!r}; "
            "format the original column as whole numbers, and save it again"
        )
    if is_text and column.head(_SAMPLED_ROWS).str.contains(",").any():
        column = column.str.replace(",", ".", literal=True)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        row = (numbers.is_null() & column.is_not_null()).arg_true()[0]
        raise CellError(f"cannot read the time {column[row][:50]!r}", row)
    # For any date since 1973, the size of the number shows its unit.
    sample = numbers.drop_nulls().drop_nans().gather_every(len(numbers) // 10_000 + 1).to_numpy()
    typical = float(np.median(sample)) if len(sample) else 0.0
    for unit in (1, 1e3, 1e6, 1e9):
        if _EARLIEST <= typical / unit < _LATEST:
            return numbers / unit
    raise ValueError(
        f"the time {typical:g} is not a date, or Unix time in s, ms, us or ns; in a spreadsheet, "
        "format the column as dates, or name another column with --time COLUMN"
    )
