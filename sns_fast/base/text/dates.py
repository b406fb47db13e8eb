"""Parse dates and times. One cell shows the format, and polars reads all cells that share it."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from sns_fast.base.text.lines import CellError

MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
WEEKDAY = "mon|tue|wed|thu|fri|sat|sun"
# In these formats, a space stands for whatever punctuation the cell has at that place.
_DATES = ("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %H %M %S %Y")
_DATES_BY_ORDER = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%y %m %d"}
_CLOCKS = ("%H %M %S", "%H %M", "%H%M%S", "")
_FIELD = re.compile(rf"(?i)[0-9]+|{MONTH}")
_WORD = re.compile(rf"(?i)({MONTH}|{WEEKDAY})[a-z]*|t|h|at|st|nd|rd|th")
_AFTER_CLOCK = re.compile(
    r"(?:(?<=:\d)|(?<=:\d\d)|(?<=[ _T]\d{6})|(?=\s?[ap]m$)|$)"
    r"(?P<fraction>\.\d+)?(?P<noon>\s?[ap]m)?(?P<zone>(\s?(z|utc|gmt))?"
    r"(\s?(?P<sign>[-+])(?P<hours>0?\d|1[0-4]):?(?P<minutes>[0-5]\d)?( [a-z]{3,5}| \(.*\))?)?)$",
    re.IGNORECASE | re.ASCII,
)
# No format of polars can express these spellings, so they are replaced first.
_RESPELLINGS = {
    r"[\u00a0\u202f]": " ",
    r"(:\d\d),(\d)": "${1}.${2}",
    r"(?i)([ap])\.m\.?": "${1}m",
    r"上午 ?(.+)": "${1} AM",
    r"下午 ?(.+)": "${1} PM",
}
_YEARS_1900_TO_2261 = (-2_208_988_800 * 10**6, 9_214_646_400 * 10**6)
_MOST_FORMATS = 500


def parse_dates(text: pl.Series, order: str | None) -> pl.Series:
    """Parse a column of text as datetimes, which are in UTC if the text has offsets.

    `order` is "dmy" or "mdy" if the user has said whether the day or the month comes first.
    Otherwise each order is tried, and a column that can be read in two ways is refused.
    """
    first, tidy = text.drop_nulls()[0], text
    for pattern, replacement in _RESPELLINGS.items():
        if re.search(pattern, first) or "午" in first:
            tidy = tidy.str.replace_all(pattern, replacement)
    unclear_order = re.match(r"\D*\d\d?[-/. ]+\d\d?[-/. ]+(\d{4}|(\d\d))\b", first)
    if order or not unclear_order:
        return _parse(tidy, order)
    found, faults = {}, []
    has_short_year = unclear_order[2] is not None
    for trial in ("dmy", "mdy", "ymd") if has_short_year else ("dmy", "mdy"):
        try:
            found[trial] = _parse(tidy, trial)
        except CellError as fault:
            faults.append(fault)
    year_first = found.pop("ymd", None)
    if len(found) == 2 and not found["dmy"].equals(found["mdy"]):
        cause = "either the day or the month may be first: add --date-order dmy or --date-order mdy"
        raise ValueError(f"in {first!r}, {cause}")
    parsed = next(iter(found.values()), None)
    # If the year is wrongly taken to be last, 24-03-13 and 24-03-14 lie a year apart. So the order
    # that gives the shorter span is the likely one.
    if year_first is not None and (parsed is None or _span(year_first) < _span(parsed)):
        cause = "the year may be first: write it with four digits or, if it is last, add"
        raise ValueError(f"in {first!r}, {cause} --date-order dmy or --date-order mdy")
    if parsed is None:
        raise _unreadable(text, max(fault.row for fault in faults), None)
    return parsed


def _span(times: pl.Series) -> int:
    return int(np.ptp(times.drop_nulls().dt.epoch("s").to_numpy()))


def _unreadable(text: pl.Series, row: int, order: str | None) -> CellError:
    under = f" under --date-order {order}" if order else ""
    advice = "write all times like 2024-03-31 23:59:00"
    return CellError(f"cannot read the time {text[row][:50]!r}{under}; {advice}", row)


def _parse(text: pl.Series, order: str | None) -> pl.Series:
    """Parse with one format after another, since spreadsheets leave out the clock at midnight."""
    parsed = np.full(len(text), "NaT", "datetime64[us]")
    rows, zoned = text.is_not_null().arg_true().to_numpy(), set()
    for _ in range(_MOST_FORMATS):
        left = text if len(rows) == len(text) else text.gather(rows)
        fitting = (f for f in _formats(left[0], order) if _microseconds(left.head(1), f[0]).count())
        form, shift, has_zone = next(fitting, ("", 0, False))
        zoned.add(has_zone)
        if not form or len(zoned) > 1:
            break
        microseconds = _microseconds(left, form)
        good = microseconds.is_not_null().to_numpy()
        parsed[rows[good]] = microseconds.drop_nulls().to_numpy() + shift * 10**6
        rows = rows[~good]
        if not len(rows):
            return pl.Series(parsed).dt.replace_time_zone("UTC" if has_zone else None)
    raise _unreadable(text, int(rows[0]), order)


def _microseconds(text: pl.Series, form: str) -> pl.Series:
    """Return Unix microseconds, or null where a cell does not have this format.

    Unlikely years are null too, because %Y would take 24 for a year of the first century.
    """
    microseconds = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch(
        "us"
    )
    return microseconds.set(~microseconds.is_between(*_YEARS_1900_TO_2261).fill_null(True), None)


def _formats(cell: str, order: str | None) -> Iterator[tuple[str, int, bool]]:
    """Yield each format that a cell may have, the seconds to add, and whether the result is UTC.

    What polars cannot parse stays in the format as plain text, and the added seconds make up for
    it. That is so for an offset, and for the 24:00 that ends a meter's day. The letters after the
    first three of a name stay too, so "Sept" and "Thurs" are read.
    """
    end = next(_AFTER_CLOCK.finditer(cell))
    body, digits = cell[: end.start()], len(end["fraction"] or ".") - 1
    if "%" in cell or not all(map(_WORD.fullmatch, re.findall("[A-Za-z]+", body))):
        return
    shift = 3600 * int(end["hours"] or 0) + 60 * int(end["minutes"] or 0)
    if end["sign"] == "+":
        shift = -shift
    tail = "%.f" if digits else ""
    if digits in (3, 6, 9):
        tail = f".%{digits}f"  # polars reads a stated number of digits several times faster
    tail += re.sub(r"\w+", "%p", end["noon"] or "") + end["zone"]
    if late := re.search(r"(?<=[ _T])24([:.]?00){1,2}$", body):
        body, tail, shift = body[: late.start()], cell[late.start() :], shift + 86_400
    between = _FIELD.split(re.sub(f"(?i){WEEKDAY}", "%a", body))
    dates = [*_DATES, _DATES_BY_ORDER[order]] if order else list(_DATES)
    dates += [date[:-1] + "y" for date in dates if date.endswith("%Y")]
    for date, clock in product(dates, _CLOCKS):
        fields = f"{date} {clock}".replace("%H", "%I" if end["noon"] else "%H").split()
        if len(fields) == len(between) - 1:
            form = "".join(map("".join, zip(between, [*fields, tail], strict=True)))
            yield form, shift, bool(end["zone"])
