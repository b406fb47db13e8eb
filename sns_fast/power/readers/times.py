"""A table's column of times, however it is spelt, as Unix seconds."""

import re
from collections import Counter

import numpy as np
import polars as pl

from sns_fast.power.config import PowerConfig
from sns_fast.recordings.labels import words
from sns_fast.units import Array

_YEAR_FIRST = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d")
_NAMED_MONTH = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S")
_NUMERIC_DATE = re.compile(r"\d{1,2}([-/.])\d{1,2}\1(\d{4}|\d{2})\b")
_EARLIEST, _LATEST = 1e8, 1e10


def unix_seconds(column: pl.Series, config: PowerConfig, counts: Counter[str]) -> Array:
    """float64, with NaN for a blank. A ValueError says what cannot be read."""
    if column.dtype.is_integer() and _compact(column.cast(pl.String)) is not None:
        column = column.cast(pl.String)
    if column.dtype == pl.String:
        column = _parse(column.str.strip_chars().replace("", None), config.date_order)
    if column.dtype.is_numeric():
        return _from_numbers(column.cast(pl.Float64).to_numpy())
    if column.dtype == pl.Date:
        column = column.cast(pl.Datetime)
    if not isinstance(column.dtype, pl.Datetime):
        raise ValueError(f"the times are of type {column.dtype}")
    if column.dtype.time_zone or config.timezone == "UTC" or words(column.name).endswith("utc"):
        return _seconds(column)
    early, late = (
        _seconds(column.dt.replace_time_zone(config.timezone, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    counts["times that the clocks skipped"] += int(np.isnan(early).sum()) - column.null_count()
    twice = np.flatnonzero(late > early)
    counts["times in a repeated hour"] += len(twice)
    # In the hour that the clocks repeat, its second pass begins where time stops going forward.
    backwards = np.nanmedian(np.diff(early)) < 0
    twice = twice[::-1] if backwards else twice
    for hour in np.split(twice, np.flatnonzero(np.abs(np.diff(early[twice])) > 86_400) + 1):
        if len(steps := np.diff(early[hour])) and steps.min() <= 0:
            second = hour[steps.argmin() + 1 :]
            early[second] = late[second]
    return early


def _seconds(column: pl.Series) -> Array:
    return np.asarray(column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _from_numbers(numbers: Array) -> Array:
    """Any date since 1973 tells seconds from their thousandths by its size."""
    typical = np.nanmedian(numbers)
    for unit in (1, 1e3, 1e6, 1e9):
        if _EARLIEST <= typical / unit < _LATEST:
            return np.asarray(numbers / unit)
    raise ValueError(f"the time {typical:g} is not a date, or Unix time in s, ms, us or ns")


def _compact(text: pl.Series) -> pl.Series | None:
    """Times such as 201305220000. No Unix time since 1976 and before 2030 begins with 19 or 20."""
    if not text.str.contains(r"^(19|20)\d{6}(\d\d){0,3}$").all():
        return None
    parsed = text.str.pad_end(14, "0").str.to_datetime("%Y%m%d%H%M%S", strict=False)
    return parsed if parsed.null_count() == text.null_count() else None


def _parse(text: pl.Series, order: str | None) -> pl.Series:
    if text.null_count() == len(text):
        raise ValueError("it has no times")
    first = text.drop_nulls()[0]
    if (compact := _compact(text)) is not None:
        return compact
    if re.fullmatch(r"\d{9,}([.,]\d*)?", first):
        return _whole(text, text.str.replace(",", ".").cast(pl.Float64, strict=False))
    text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r"\s*(Z|UTC|GMT)$", "+00:00")
    dates: dict[str, tuple[str, ...]] = {"": (*_YEAR_FIRST, *_NAMED_MONTH)}
    if match := _NUMERIC_DATE.match(first):
        year = "%Y" if len(match[2]) == 4 else "%y"
        both = {"dmy": ("%d", "%m", year), "mdy": ("%m", "%d", year)}
        dates = {
            key: (match[1].join(parts),) for key, parts in both.items() if order in (None, key)
        }
    readings = [_parse_as(text, formats) for formats in dates.values()]
    whole = [reading for reading in readings if reading.null_count() == text.null_count()]
    if len(whole) == 2 and not whole[0].equals(whole[1]):
        raise ValueError(
            f"in {first!r}, either the day or the month may be first: give --date-order"
        )
    return _whole(text, min(readings, key=pl.Series.null_count))


def _parse_as(text: pl.Series, dates: tuple[str, ...]) -> pl.Series:
    """Spreadsheets leave out the clock at midnight, so one column may need several formats."""
    tails = [f" {clock}{zone}" for clock in _CLOCKS for zone in ("", "%#z", " %#z")] + [""]
    formats = [date + tail for date in dates for tail in tails]
    parsed = None
    left = text.drop_nulls()
    while len(left):
        fitting = (
            f for f in formats if left.head(1).str.to_datetime(f, strict=False).is_not_null().all()
        )
        if (form := next(fitting, None)) is None:
            break
        more = text.str.to_datetime(form, time_unit="us", strict=False)
        if parsed is not None and parsed.dtype != more.dtype:
            break
        parsed = more if parsed is None else parsed.fill_null(more)
        formats.remove(form)
        left = text.filter(parsed.is_null()).drop_nulls()
    return text.clear(len(text)) if parsed is None else parsed


def _whole(text: pl.Series, parsed: pl.Series) -> pl.Series:
    if len(bad := text.filter(parsed.is_null()).drop_nulls()):
        raise ValueError(f"cannot read the time {bad[0]!r}")
    return parsed
