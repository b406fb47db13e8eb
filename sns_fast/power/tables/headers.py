"""Recognise the names, the units and the rows of a table of power."""

import re

from sns_fast.base.labels import words
from sns_fast.base.text.dates import MONTH, WEEKDAY
from sns_fast.base.text.headers import Kind
from sns_fast.power.tables.quantities import MAINS, quantity_of, units_in

TIMES = (
    *("unix", "unix_time", "unix_timestamp", "timestamp", "time_stamp", "datetime", "date_time"),
    *("time", "date", "epoch", "ts"),
)
"""The names of a column of times, in order of preference."""
DATE = re.compile(
    rf"(?i)(({WEEKDAY})\w*\W+)?(\d+([-/.年] ?)\d\d?[-/.月] ?\d|\d{{8}}[ _T]\d"
    rf"|(\d+\w?\w?\W*({MONTH})|{MONTH})[a-z]*\W*\d)"
)
CLOCK = re.compile(r"\d\d?:\d\d")
UNIX = re.compile(r"\d{8,19}([.,]\d*)?$|\d([.,]\d*)?[eE]\+?(0?9|1\d)$")


def time_name(column: str) -> str:
    """Return a column's name as words, without the zone or the unit that a time may have."""
    return re.sub(r"^(utc|local)_|_(utc|local|s|ms)$", "", words(column))


def is_moment(cell: str) -> bool:
    """Whether a cell begins as a date or a Unix time does."""
    return bool(DATE.match(cell) or UNIX.match(cell))


def _time_in(cells: list[str]) -> list[int]:
    """Return the index of a row's first time, in a list that is empty if the line is no row."""
    if len(cells) < 2:
        return []
    return [n for n, cell in enumerate(cells) if is_moment(cell)][:1]


def _is_names(cells: list[str]) -> bool:
    known = (time_name(cell) in TIMES or quantity_of(cell).label in MAINS for cell in cells)
    return not _time_in(cells) and any(known)


def _is_units(cells: list[str]) -> bool:
    stated = any(units_in(cell) and not quantity_of(f" {cell}").bare for cell in cells)
    return not _is_names(cells) and (stated or not words("".join(cells)))


POWER = Kind(_is_names, _is_units, _time_in)
